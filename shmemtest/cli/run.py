"""Implements `run` and `bench`, which are a matrix of one cell, and `build`."""

from contextlib import closing

from shmemtest.cli.arguments import (
    Given,
    backend_from,
    run_options_from,
    selection_from,
    settings_from,
)
from shmemtest.cli.gate import Gate
from shmemtest.cli.sections import SectionRunner, cases_for
from shmemtest.config.sections import MatrixCell, Section
from shmemtest.errors import Exit
from shmemtest.execute.execution import Setup, Totals
from shmemtest.execute.interrupts import catch_interrupts
from shmemtest.execute.options import RunOptions
from shmemtest.execute.scheduler import build
from shmemtest.report.console import new_console, say
from shmemtest.report.progress import ProgressLine
from shmemtest.results.records import Report
from shmemtest.suite.selection import validate
from shmemtest.text import counted


def run_one_cell(given: Given, runner: type[SectionRunner] = SectionRunner) -> Exit:
    """Runs the selection that the command line gives, as one section without a name."""
    selection = selection_from(given)
    validate(selection)
    gate = Gate(given)
    section = Section(
        name="",
        backend=given["backend"],
        settings=settings_from(given),
        options=run_options_from(given),
        expectations=gate.expectations,
        allow_unavailable=given["allow_unavailable"],
        cells=[MatrixCell(selection)],
    )
    return runner([section], gate, given).run()


def fill_cache(given: Given) -> Exit:
    """Builds the runner for the selected cases, and reports what does not build."""
    catch_interrupts()
    selection = selection_from(given)
    validate(selection)
    console, progress = new_console(), ProgressLine()
    with closing(backend_from(given)) as backend:
        library = backend.probe(to_run=False)
        cases = cases_for(selection, library)
        setup, totals = Setup(backend, library, RunOptions(skip_oversized=True)), Totals()
        try:
            with_runner = [case for case in cases if not case.tester.compiles]
            settled = [each.result for each in build(setup, with_runner, progress.progress, totals)]
        finally:
            progress.clear()
    broken = [result for result in settled if result.status != "unsupported"]
    for message in dict.fromkeys(result.message for result in broken):
        say(console, message, "red")
    seconds = totals.build_seconds
    ready = f"{library.name} {library.version}".strip()
    say(console, f"Built for {counted(len(cases), 'case')} on {ready} in {seconds:.1f} s.")
    return Report({}, broken).exit_code(allow_unavailable=True)
