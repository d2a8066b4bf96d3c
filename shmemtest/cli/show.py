"""Implements `show`, which prints a case's axes, rules, buffers, steps and checks."""

from contextlib import closing
from textwrap import wrap

import click

from shmemtest.backends.base import Library
from shmemtest.backends.openshmem.names import NEWEST, owed_contract
from shmemtest.cli.arguments import Given, backend_from, typed_parameters
from shmemtest.errors import BadInput, Unavailable, Unsupported
from shmemtest.execute.interrupts import catch_interrupts
from shmemtest.plan.rules import RULES
from shmemtest.plan.sites import mistake
from shmemtest.report.console import new_console
from shmemtest.report.outline import Pseudocode
from shmemtest.results.records import LAUNCH
from shmemtest.suite.axes import format_value, meaning_of
from shmemtest.suite.factory import case_from
from shmemtest.suite.tester import Case
from shmemtest.text import printable


def show_case(given: Given) -> None:
    if (last := given["case"][-1]).startswith(f"{LAUNCH}@"):
        raise BadInput(f"{last} is a launch's own failure, not a case; it has no steps")
    case, page = case_from(given["case"]), _Page()
    catch_interrupts()  # probing compiles, and no compiler may outlive us
    with closing(backend_from(given)) as backend:
        library = backend.probe(to_run=False)
    if "backend" not in typed_parameters() and (
        case.tester.compiles or case.calls_spelled != "typed"  # the reference has no headers
    ):
        library = Library("OpenSHMEM", NEWEST, owed_contract())
    click.secho(printable(case.id), bold=True)
    page.line(case.tester.summary)
    page.heading("Axes")
    axes = case.tester.axes_at(case.level)
    page.table({f"{n}={format_value(case.values[n])}": meaning_of(n, a) for n, a in axes.items()})
    try:
        _print_plan(page, case, library, given["seed"])
    except Unsupported as reason:
        raise Unavailable(f"{library.name} cannot run it: {reason}") from None
    except Exception as error:  # its fills and expected values are worked out late
        raise Unavailable(mistake(error) or f"the tester failed: {error!r}") from None


def _print_plan(page: "_Page", case: Case, library: Library, seed: int) -> None:
    if case.level not in library.contract.levels:
        raise Unsupported(f"the library has no {case.level} level")
    outline = Pseudocode(plan := case.plan(library.contract, seed))
    page.heading("Rules")
    cited = {name: rule for name, rule in RULES.items() if name in plan.cited}
    page.table({n: r.text if r.binding else f"{r.text} Only observed." for n, r in cited.items()})
    click.echo()
    name = f"{library.name} {library.version}".strip()
    page.line(" ".join((f"What follows is for {name} and seed {seed}.", *outline.remarks())))
    if memory := outline.memory():
        page.heading("Memory, on each PE")
        page.table(memory)
    for title, lines in outline.sections():
        page.heading(title)
        for depth, text in lines:
            page.line(text, 2 + 2 * depth, hang=4)


class _Page:
    """Prints wrapped lines without rich, which takes too long for the thousands in a sweep."""

    def __init__(self) -> None:
        self._width = max(40, new_console().width)

    def heading(self, text: str) -> None:
        click.secho(f"\n{printable(text)}", bold=True)

    def line(self, text: str, indent: int = 0, hang: int = 0) -> None:
        self._wrapped(" " * indent, text, indent + hang)

    def table(self, rows: dict[str, str]) -> None:
        column = min(max(map(len, rows), default=0), self._width // 3) + 4
        for name, text in rows.items():
            self._wrapped(f"  {printable(name)}  ".ljust(column), text, column)

    def _wrapped(self, head: str, text: str, indent: int) -> None:
        lines = wrap(
            printable(text),
            self._width,
            initial_indent=head,
            subsequent_indent=" " * indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
        click.echo("\n".join(lines) or head.rstrip())
