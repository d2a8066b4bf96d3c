"""The commands that describe testers, cases and backends: `list`, `show` and `backends`."""

from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from shmemtest.cli import options
from shmemtest.errors import BadInput, Exit, Unavailable
from shmemtest.execute.interrupts import catch_interrupts

if TYPE_CHECKING:
    from shmemtest.suite.selection import Selection
    from shmemtest.suite.tester import Case


@click.command("list")
@options.selecting
@options.library
@click.option("--testers", is_flag=True, help="Print the testers, each with what it checks.")
@click.option("--cases", is_flag=True, help="Print case ids, even for a chapter or no selector.")
@click.option("--axes", "show_axes", is_flag=True, help="Print each axis's values and meaning.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array of the same.")
def list_(**given: Any) -> None:
    """List the chapters, a chapter's testers, or the selected cases.

    With --backend, the cases and the names of routines are that library's.
    """
    from shmemtest.cli.arguments import selection_from
    from shmemtest.report import catalogue
    from shmemtest.suite.chapters import chapter_named
    from shmemtest.suite.selection import selected_testers, validate

    if given["as_json"]:  # `--json -`, as the other commands have it
        given["selectors"] = tuple(each for each in given["selectors"] if each != "-")
        for name in given["selectors"]:
            if name.lower().endswith(".json"):
                raise BadInput(f"list --json only prints; to keep it, use `--json > {name}`")
    selection = selection_from(given)
    validate(selection)
    wants_cases = given["cases"] or not all(map(chapter_named, given["selectors"]))
    if wants_cases and not (given["show_axes"] or given["testers"]):
        cases = _cases(selection, given)
        if given["as_json"]:
            _print_array(map(catalogue.case_record, cases))
        else:
            click.echo("".join(f"{case.id}\n" for case in cases), nl=False)
        return
    testers = selected_testers(selection)
    if given["as_json"]:
        _print_array(catalogue.tester_record(tester, selection.levels) for tester in testers)
    elif given["show_axes"]:
        catalogue.print_axes(testers, selection.levels)
    elif given["selectors"] or given["testers"]:
        catalogue.print_testers(testers)
    else:
        catalogue.print_chapters(testers)


def _cases(selection: "Selection", given: dict[str, Any]) -> "list[Case]":
    """Without --backend, those for a library that has all of OpenSHMEM, at every level."""
    from shmemtest.backends.openshmem.names import owed_contract
    from shmemtest.cli.arguments import backend_from, typed_parameters
    from shmemtest.cli.sections import cases_for
    from shmemtest.suite.selection import select

    if typed_parameters().keys().isdisjoint(("backend", "option")):
        return select(selection, contract=owed_contract())
    catch_interrupts()
    with closing(backend_from(given)) as backend:
        return cases_for(selection, backend.probe(to_run=False))


def _print_array(records: Iterable[dict[str, Any]]) -> None:
    import json

    click.echo("[\n" + ",\n".join(json.dumps(each, default=str) for each in records) + "\n]")


@click.command()
@click.argument("case", nargs=-1, required=True, metavar="[FILE.py] CASE")
@options.library
@options.launching
def show(**given: Any) -> None:
    """Say what a case does: its axes, rules, memory, steps and checks.

    With --backend, the calls are that library's. Nothing is launched.
    """
    from shmemtest.cli.show import show_case

    show_case(given)


@click.command()
@click.argument("name", required=False)
@click.option("--option", multiple=True, metavar="KEY=VALUE", help="A setting of that backend.")
@click.option("--check", is_flag=True, help="Build and launch a minimal program with it.")
@options.starting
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
    from shmemtest.execute.diagnosis import diagnose
    from shmemtest.report.catalogue import print_diagnosis

    with closing(backend_from(given)) as backend:
        library = backend.probe()
        found = diagnose(backend, library, min(2, library.max_pes[0]) if library.max_pes else 2)
    if found is None:
        name = backend.name
        advice = f"try `shmemtest run init --backend {name}`"
        raise Unavailable(f"backend {name} has no stand-alone program to check; {advice}")
    print_diagnosis(backend.name, library, found)
    return {"shmemtest": Exit.OK, "library": Exit.FAILED}.get(found.party, Exit.UNTESTED)
