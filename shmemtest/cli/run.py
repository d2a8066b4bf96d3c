"""What `run`, `bench` and `build` do."""

import gc
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from hashlib import blake2b
from typing import TYPE_CHECKING

from shmemtest.backends.base import Backend, Library
from shmemtest.cli.arguments import (
    Given,
    backend_from,
    command_line,
    run_options_from,
    selection_from,
)
from shmemtest.cli.gate import Gate
from shmemtest.errors import Exit, Unavailable, Unusable
from shmemtest.execute.execution import Setup, Totals
from shmemtest.execute.interrupts import catch_interrupts, hold_interrupts
from shmemtest.execute.options import RunOptions
from shmemtest.execute.scheduler import build
from shmemtest.report import terminal
from shmemtest.report.progress import ProgressLine
from shmemtest.results.records import Report
from shmemtest.suite.factory import testers
from shmemtest.suite.selection import Selection, select, validate
from shmemtest.suite.tester import Case
from shmemtest.text import counted
from shmemtest.triage.run import Run

if TYPE_CHECKING:
    from shmemtest.config.expectations import Expectations


def cases_for(selection: Selection, library: Library, launcher: str | None = None) -> list[Case]:
    """`launcher` is the user's own, if there is one."""
    contract = library.contract
    cases = select(selection, contract.levels, contract, launched_by_user=bool(launcher))
    if library.timed == "none" and not selection.bench:
        return [case for case in cases if not case.timed] or cases
    return cases


def describe(report: Report, selections: Sequence[Selection], options: RunOptions) -> None:
    """Add what the supervisor does not know: what was asked for."""
    asked = sorted({repr(replace(selection, shard=(1, 1))) for selection in selections})
    report.environment |= {
        "command": command_line(),
        "selection": blake2b(str(asked).encode(errors="replace"), digest_size=6).hexdigest(),
        "bench": options.bench,
        "iterations": options.iterations,
    }
    if files := {name: tester.file for name, tester in testers().items() if tester.file}:
        report.environment["tester_files"] = files


def shard_names(shard: tuple[int, int]) -> list[str]:
    return [f"{shard[0]}/{shard[1]}"] * (shard[1] > 1)


def run_cases(
    run: Run, cases: Sequence[Case], progress: ProgressLine, known: "Expectations | None"
) -> None:
    """Known failures are excused as they come, so that they do not trip --fail-fast."""
    if known:
        run.fill(cases, known.applying(run.report.environment).excused, progress.result)
    else:
        run.fill(cases, show=progress.result)


Work = tuple[Report, Callable[[], None]]
"""A report that is valid at every moment, and what fills it."""
Job = Callable[[Backend, Library, Gate, ProgressLine], Work]


def execute(given: Given, *, bench: bool) -> Exit:
    selection, options = selection_from(given, bench=bench), run_options_from(given, bench=bench)

    def job(backend: Backend, library: Library, gate: Gate, progress: ProgressLine) -> Work:
        cases = cases_for(selection, library, backend.settings.launcher)
        run = Run(Setup(backend, library, options), progress.progress)
        return run.report, lambda: run_cases(run, cases, progress, gate.expectations)

    return gated(given, selection, options, job)


def gated(given: Given, selection: Selection, options: RunOptions, job: Job) -> Exit:
    validate(selection)
    gc.freeze()  # all is imported now, and none of it is garbage
    gate = Gate(given)
    progress, shards = gate.progress(), shard_names(selection.shard)
    report = Report({"backend": given["backend"], "seed": options.seed}, shards=shards)
    try:
        catch_interrupts()
        with closing(backend_from(given)) as backend:
            report, fill = job(backend, backend.probe(), gate, progress)
            describe(report, [selection], options)
            report.shards = shards
            terminal.print_heading(gate.console, report)
            fill()
    except Unavailable as reason:
        report.notes.append(f"Not tested: {reason}")
        absent = "library" not in report.environment and not isinstance(reason, Unusable)
        report.complete = given["allow_unavailable"] and absent
        with gate.saving(report, None, gate.verdict(report)):
            if not report.complete:
                raise
            terminal.say(gate.console, f"Skipped: {reason}", "yellow")
        return gate.code
    except KeyboardInterrupt:
        pass
    finally:
        hold_interrupts()  # the report is moments away
        progress.clear()
    if gate.expectations:
        gate.expectations.mark(report)
    code = gate.conclude(report, headed=True)
    return code if report.complete else Exit.INTERRUPTED


def fill_cache(given: Given) -> Exit:
    catch_interrupts()
    selection = selection_from(given, bench=given["bench"])
    validate(selection)
    console, progress = terminal.new_console(), ProgressLine()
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
        terminal.say(console, message, "red")
    seconds = totals.build_seconds
    ready = f"{library.name} {library.version}".strip()
    terminal.say(console, f"Built for {counted(len(cases), 'case')} on {ready} in {seconds:.1f} s.")
    return Report({}, broken).exit_code(allow_unavailable=True)
