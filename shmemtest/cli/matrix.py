"""What `matrix` does."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import count

import click

from shmemtest.backends.base import Backend, Library
from shmemtest.backends.registry import backend_class, open_backend
from shmemtest.cli import arguments, run
from shmemtest.cli.arguments import Given
from shmemtest.cli.gate import Gate
from shmemtest.config.matrix import Section, fill_cells, matrix_path, read_matrix
from shmemtest.config.settings import SETTINGS
from shmemtest.errors import Exit, Unavailable, Unusable
from shmemtest.execute.execution import Setup
from shmemtest.execute.interrupts import catch_interrupts, hold_interrupts
from shmemtest.report import terminal
from shmemtest.report.limits import enforce
from shmemtest.report.merge import join
from shmemtest.report.progress import ProgressLine
from shmemtest.results.records import FAILURES, Report
from shmemtest.suite.selection import Selection, in_shard, select
from shmemtest.suite.tester import Case
from shmemtest.text import counted, printable, some
from shmemtest.triage.run import Run

Opened = tuple[Backend, Library] | Unavailable
_STYLED_CELLS = 200  # wrapping and styling a line takes a millisecond


def run_matrix(given: Given) -> Exit:
    shard, typed = arguments.parse_shard(given["shard"]), arguments.typed_parameters()
    arguments.run_options_from(given)  # a dry run refuses what a real one would
    overrides = {key: value for key, value in typed.items() if key in SETTINGS}
    if "backend" in overrides:
        overrides["backend"] = backend_class(given["backend"]).name
    sections = read_matrix(given["file"], overrides, arguments.settings_from(given))
    allowed = all(section.allow_unavailable for section in sections)
    lists = {path for section in sections for path in section.lists}
    gate = Gate({**given, "allow_unavailable": allowed}, [matrix_path(given["file"])], lists)
    if not given["dry_run"]:
        return run_sections(sections, gate, given)
    catch_interrupts()
    cases = _Cases()
    fill_cells(sections, lambda _, selection: cases(selection, None))
    _keep_shard(sections, shard)
    _print_cells(sections)
    return Exit.OK


def run_sections(
    sections: list[Section],
    gate: Gate,
    given: Given,
    gaps: Callable[[Report], Iterable[str]] = lambda _: (),
) -> Exit:
    """`gaps` says what the results leave unanswered, which makes the run incomplete."""
    shard, cases = arguments.parse_shard(given["shard"]), _Cases()
    duration = arguments.run_options_from(given).duration
    reports: list[Report] = []
    interrupted, progress = False, gate.progress()
    try:
        catch_interrupts()
        with ExitStack() as stack:
            opened, closers = _open_all(sections, stack)
            fill_cells(sections, lambda section, selection: cases(selection, opened[id(section)]))
            _keep_shard(sections, shard)
            for section in sections:
                section.options = replace(section.options, duration=duration / len(sections))
                progress.setup = section.name if sections[1:] else ""
                if not _run(section, opened[id(section)], progress, reports, given):
                    break
                if id(section) in closers:  # a long sweep must not keep a daemon for each setup
                    closers[id(section)].close()
    except KeyboardInterrupt:
        interrupted = True
    finally:
        hold_interrupts()
        progress.clear()
    merged = join(reports or [Report({})])
    merged.shards = run.shard_names(shard)
    merged.complete &= not interrupted
    if rest := sections[len(reports) :]:
        merged.complete = False
        merged.notes.append(f"Stopped before {some(section.name for section in rest)}.")
    for gap in list(gaps(merged)):
        merged.complete = False
        merged.notes.append(gap)
    code = gate.conclude(merged)
    return Exit.INTERRUPTED if interrupted else code


def _open_all(
    sections: list[Section], stack: ExitStack
) -> tuple[dict[int, Opened], dict[int, ExitStack]]:
    """By each section's id: its backend, and if it is the last to use that, what closes it.

    Sections that differ only in seeds and the like share one backend.
    """
    backends: dict[str, tuple[Opened, ExitStack]] = {}
    opened, last_users = {}, {}
    for section in sections:
        selections = [cell.selection for cell in section.cells]
        if (key := repr((section.backend, section.settings, selections))) not in backends:
            closer = stack.enter_context(ExitStack())
            backends[key] = _open(section, closer), closer
        opened[id(section)], last_users[key] = backends[key][0], id(section)
    return opened, {user: backends[key][1] for key, user in last_users.items()}


def _open(section: Section, stack: ExitStack) -> Opened:
    try:
        backend = stack.enter_context(closing(open_backend(section.backend, section.settings)))
        return backend, backend.probe()
    except Unavailable as reason:
        return reason


class _Cases:
    """Lists a selection once for each library, however many cells have it."""

    def __init__(self) -> None:
        self._listed: dict[tuple[str, int], list[Case]] = {}

    def __call__(self, selection: Selection, opened: Opened | None) -> list[Case]:
        if (key := (repr(selection), id(opened))) not in self._listed:
            self._listed[key] = (
                run.cases_for(selection, opened[1], opened[0].settings.launcher)
                if isinstance(opened, tuple)
                else select(selection)
            )
        return self._listed[key]


def _keep_shard(sections: list[Section], shard: tuple[int, int]) -> None:
    for cell in (cell for section in sections for cell in section.cells):
        cell.cases = [case for case in cell.cases if in_shard(case.id, shard)]


def _untested(section: Section, report: Report, reason: object) -> None:
    report.complete = section.allow_unavailable and not isinstance(reason, Unusable)
    report.notes.append(
        f"{'Skipped' if report.complete else 'Not tested'}: {section.name}: {reason}"
    )


def _run(
    section: Section, opened: Opened, progress: ProgressLine, reports: list[Report], given: Given
) -> bool:
    """Adds the section's report, also when interrupted. Returns whether to go on."""
    if isinstance(opened, Unavailable):
        reports.append(Report({"backend": section.backend, "setup": section.name}))
        _untested(section, reports[-1], opened)
        return True
    judging = Run(Setup(*opened, section.options), progress.progress)
    report = judging.report
    reports.append(report)
    report.environment["setup"] = section.name
    run.describe(report, [cell.selection for cell in section.cells], section.options)
    try:
        run.run_cases(judging, section.cases, progress, section.expectations)
    except Unavailable as reason:
        report.notes.append(f"Not tested: {section.name}: {reason}")
    whole = arguments.parse_shard(given["shard"])[1] == 1  # a shard may get such cases by chance
    if whole and {result.status for result in report.results} == {"unsupported"}:
        _untested(section, report, "every case is unsupported")
    for cell in (cell for cell in section.cells if any(cell.limits)):
        enforce(cell.limits, report, {case.id for case in cell.cases}, strict=given["strict"])
    section.expectations.mark(report)
    return not (section.options.fail_fast and any(r.status in FAILURES for r in report.results))


def _print_cells(sections: list[Section]) -> None:
    console = terminal.new_console()
    plain = sum(len(section.cells) for section in sections) > _STYLED_CELLS

    def say(text: str, style: str, indent: int = 0) -> None:
        if plain:
            click.echo(" " * indent + printable(text))
        else:
            terminal.say(console, text, style, indent)

    numbers = count(1)
    for section in sections:
        say(f"{section.name}: {counted(len(section.cases), 'case')}", "bold")
        for cell in section.cells:
            size = f"skipped: {cell.skipped}" if cell.skipped else counted(len(cell.cases), "case")
            text = cell.describe(without=("backend", "name"), named=section.name) or "every tester"
            say(f"cell {next(numbers)}: {text} ({size})", "dim" * bool(cell.skipped), indent=2)
    cells = [cell for section in sections for cell in section.cells]
    total = sum(len(section.cases) for section in sections)
    text = f"{counted(total, 'case')} in all, before a library narrows the levels."
    if shared := sum(len(cell.cases) for cell in cells) - total:
        text += f" The cells list {shared:,} more, but a setup runs each case once."
    terminal.say(console, text)
