"""The commands that only tell: what there is to run, and on what."""

from contextlib import closing
from typing import Any

import click

from shmemtest.cli import options
from shmemtest.errors import BadInput, Unavailable


@click.command("list")
@options.selecting
@click.option("--cases", is_flag=True, help="Print case ids, even with no selector.")
@click.option("--axes", "show_axes", is_flag=True, help="Print the testers' axes and values.")
def list_(**given: Any) -> None:
    """List the testers, or the selected testers' cases."""
    from shmemtest.cli.arguments import selection_from
    from shmemtest.report import catalogue
    from shmemtest.suite.selection import select, selected_testers, validate

    selection = selection_from(given)
    validate(selection)
    if given["show_axes"]:
        catalogue.print_axes(selected_testers(selection))
    elif given["selectors"] or given["cases"]:
        click.echo("".join(f"{case.id}\n" for case in select(selection)), nl=False)
    else:
        catalogue.print_testers(selected_testers(selection))


@click.command()
@click.argument("name", required=False)
@click.option("--option", multiple=True, metavar="KEY=VALUE", help="A setting of that backend.")
def backends(name: str | None, option: tuple[str, ...]) -> None:
    """Show which libraries are usable here. With a NAME, also its options."""
    from shmemtest.backends.registry import backend_names
    from shmemtest.cli.arguments import backend_from
    from shmemtest.report import catalogue

    if option and not name:
        raise BadInput("--option needs a backend's name, as in `shmemtest backends openshmem`")
    for each in [name] if name else backend_names():
        try:
            backend = backend_from({"backend": each, "option": option})
        except Unavailable as reason:
            catalogue.print_backend(each, None, reason, with_options=False)
            continue
        with closing(backend):
            try:
                catalogue.print_backend(each, backend, backend.probe(), with_options=bool(name))
            except Unavailable as reason:
                catalogue.print_backend(each, backend, reason, with_options=bool(name))
