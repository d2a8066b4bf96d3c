"""The commands that only tell: what there is to run, and on what."""

from contextlib import closing
from typing import Any

import click

from shmemtest.cli import options
from shmemtest.errors import BadInput, Exit, Unavailable
from shmemtest.run.interrupts import catch_interrupts


@click.command("list")
@options.selecting
@click.option("--cases", is_flag=True, help="Print case ids, even with no selector.")
@click.option("--axes", "show_axes", is_flag=True, help="Print the testers' axes and values.")
def list_(**given: Any) -> None:
    """List the testers, or the selected testers' cases."""
    from shmemtest.backends.openshmem.names import owed_contract
    from shmemtest.cli.arguments import selection_from
    from shmemtest.report import catalogue
    from shmemtest.suite.selection import select, selected_testers, validate

    selection = selection_from(given)
    validate(selection)
    if given["show_axes"]:
        catalogue.print_axes(selected_testers(selection))
    elif given["selectors"] or given["cases"]:
        cases = select(selection, contract=owed_contract())
        click.echo("".join(f"{case.id}\n" for case in cases), nl=False)
    else:
        catalogue.print_testers(selected_testers(selection))


@click.command()
@click.argument("name", required=False)
@click.option("--option", multiple=True, metavar="KEY=VALUE", help="A setting of that backend.")
@click.option("--check", is_flag=True, help="Build and launch a minimal program with it.")
@click.option("--launcher", metavar="'CMD {pes}'", help="The command that starts the PEs.")
@click.option("--wrap", metavar="'CMD'", help="A tool to run around each PE.")
@options.env
def backends(name: str | None, check: bool, **given: Any) -> Exit:
    """Show which libraries are usable here. With a NAME, also its options.

    --check exits 1 if the library is at fault, and 3 if the compiler or the launcher is.
    """
    from shmemtest.backends.registry import backend_names

    for flag, value in {"check": check, **given}.items():
        if value and not name:
            raise BadInput(f"--{flag} needs a backend's name, as in `shmemtest backends openshmem`")
    catch_interrupts()  # probing compiles, and no compiler may outlive us
    if name and check:
        return _check({"backend": name, **given})
    for each in [name] if name else backend_names():
        _describe({"backend": each, **given}, with_options=bool(name))
    return Exit.OK


def _describe(given: dict[str, Any], *, with_options: bool) -> None:
    from shmemtest.cli.arguments import backend_from
    from shmemtest.report.catalogue import print_backend

    backend = None
    try:
        with closing(backend := backend_from(given)):
            print_backend(given["backend"], backend, backend.probe(), with_options=with_options)
    except Unavailable as reason:
        print_backend(given["backend"], backend, reason, with_options=with_options)


def _check(given: dict[str, Any]) -> Exit:
    from shmemtest.cli.arguments import backend_from
    from shmemtest.report.catalogue import print_diagnosis
    from shmemtest.run.diagnosis import diagnose

    with closing(backend_from(given)) as backend:
        library = backend.probe()
        found = diagnose(backend, library, min(2, library.max_pes[0]) if library.max_pes else 2)
    if found is None:
        name = backend.name
        advice = f"try `shmemtest run init --backend {name}`"
        raise Unavailable(f"backend {name} has no stand-alone program to check; {advice}")
    print_diagnosis(backend.name, library, found)
    return {"shmemtest": Exit.OK, "library": Exit.FAILED}.get(found.party, Exit.UNTESTED)
