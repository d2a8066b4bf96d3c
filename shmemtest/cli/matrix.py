"""Implements `matrix`, and its `--dry-run`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import click

from shmemtest.backends.registry import backend_class
from shmemtest.cli.arguments import Given, settings_from, typed_parameters
from shmemtest.cli.gate import Gate
from shmemtest.cli.sections import SectionRunner, cases_for
from shmemtest.config.matrix import describe, fill_cells, matrix_path, read_matrix
from shmemtest.config.sections import MatrixCell, Section
from shmemtest.config.settings import SETTINGS
from shmemtest.errors import Exit
from shmemtest.execute.interrupts import catch_interrupts
from shmemtest.report.console import new_console, say
from shmemtest.suite.routine_selectors import names_routines
from shmemtest.suite.selection import Selection, select, validate
from shmemtest.suite.tester import Case
from shmemtest.text import counted, printable

_STYLED_CELLS = 200  # wrapping and styling a line takes a millisecond


class _MatrixRunner(SectionRunner):
    """Lists cases by a matrix's rules, which skip a cell that has none."""

    def list_cases(self) -> None:
        listed: dict[tuple[str, int], list[Case]] = {}  # many cells may have one selection

        def cases(section: Section, selection: Selection) -> list[Case]:
            opened = self.opened.get(section)
            if (key := (selection.key, id(opened))) not in listed:
                if isinstance(opened, tuple):
                    listed[key] = cases_for(selection, opened[1], section.settings.launcher)
                else:  # a dry run, or a missing library; mistakes in the cell are still found
                    listed[key] = select(selection)
            return listed[key]

        fill_cells(self.sections, cases)
        self.sections = [s for s in self.sections if not all(c.is_excluded for c in s.cells)]


def run_matrix(given: Given) -> Exit:
    overrides = {key: value for key, value in typed_parameters().items() if key in SETTINGS}
    if "backend" in overrides:
        overrides["backend"] = backend_class(given["backend"]).name
    sections = read_matrix(given["file"], overrides, settings_from(given))
    validate(Selection(excluded=given["exclude"]))
    for cell in (cell for section in sections for cell in section.cells):
        excluded = (*cell.selection.excluded, *given["exclude"])
        cell.selection = replace(cell.selection, excluded=excluded)
    allowed = all(section.allow_unavailable for section in sections)
    lists = {path for section in sections for path in section.lists}
    gate = Gate({**given, "allow_unavailable": allowed}, [matrix_path(given["file"])], lists)
    runner = _MatrixRunner(sections, gate, given)
    if not given["dry_run"]:
        return runner.run()
    catch_interrupts()
    runner.list_cases()
    runner.keep_shard()
    _print_cells(sections)
    return Exit.OK


def _size_text(cell: MatrixCell) -> str:
    if cell.skipped:
        return f"skipped: {cell.skipped}"
    text = counted(len(cell.cases), "case")
    if any(map(names_routines, (*cell.selection.selectors, *cell.selection.excluded))):
        return f"some of {text}; only a run looks up the library's routines"
    return text


def _print_cells(sections: Sequence[Section]) -> None:
    console = new_console()
    plain = sum(len(section.cells) for section in sections) > _STYLED_CELLS

    def print_line(text: str, style: str, indent: int = 0) -> None:
        if plain:
            click.echo(" " * indent + printable(text))
        else:
            say(console, text, style, indent)

    numbers = count(1)
    for section in sections:
        print_line(f"{section.name}: {counted(len(section.cases), 'case')}", "bold")
        for cell in section.cells:
            size = _size_text(cell)
            text = describe(cell, without=("backend", "name"), named=section.name) or "every tester"
            print_line(
                f"cell {next(numbers)}: {text} ({size})", "dim" if cell.skipped else "", indent=2
            )
    cells = [cell for section in sections for cell in section.cells]
    total = sum(len(section.cases) for section in sections)
    text = f"{counted(total, 'case')} in all, before a library narrows the levels."
    if shared := sum(len(cell.cases) for cell in cells) - total:
        text += f" The cells list {shared:,} more, but a setup runs each case once."
    say(console, text)
