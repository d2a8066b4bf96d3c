"""What `matrix` does."""

from contextlib import ExitStack, closing
from pathlib import Path

from shmemtest.backends.base import Backend, Library
from shmemtest.backends.registry import backend_class, open_backend
from shmemtest.cli import arguments, execute
from shmemtest.cli.arguments import Given
from shmemtest.cli.gate import Gate
from shmemtest.config.matrix import Batch, fill_cells, read_matrix
from shmemtest.config.settings import SETTINGS
from shmemtest.errors import Exit, Unavailable
from shmemtest.report import terminal
from shmemtest.report.limits import enforce
from shmemtest.report.merge import merge
from shmemtest.report.progress import ProgressLine
from shmemtest.run.interrupts import catch_interrupts, hold_interrupts
from shmemtest.run.supervisor import Supervisor
from shmemtest.suite.result import FAILURES, Report
from shmemtest.suite.selection import Selection, in_shard, select
from shmemtest.suite.tester import Case
from shmemtest.text import counted

Opened = tuple[Backend, Library] | Unavailable


def run_matrix(given: Given) -> Exit:
    shard, typed = arguments.parse_shard(given["shard"]), arguments.typed_parameters()
    arguments.run_options_from(given)  # for its checks
    overrides = {key: value for key, value in typed.items() if key in SETTINGS}
    if "backend" in overrides:
        overrides["backend"] = backend_class(given["backend"]).name
    batches = read_matrix(given["file"], overrides, arguments.settings_from(given).options)
    allowed = all(batch.allow_unavailable for batch in batches)
    gate = Gate({**given, "allow_unavailable": allowed}, (Path(given["file"]),))
    if given["dry_run"]:
        catch_interrupts()
        fill_cells(batches, lambda _, selection: select(selection))
        _keep_shard(batches, shard)
        _print_cells(batches)
        return Exit.OK
    reports: list[Report] = []
    interrupted, progress = False, ProgressLine()
    try:
        catch_interrupts()
        with ExitStack() as stack:
            opened = {id(batch): _open(batch, stack) for batch in batches}
            fill_cells(batches, lambda batch, selection: _cases(opened[id(batch)], selection))
            _keep_shard(batches, shard)
            for batch in batches:
                if not _run(batch, opened[id(batch)], progress, reports, given):
                    break
    except KeyboardInterrupt:
        interrupted = True
    finally:
        hold_interrupts()
        progress.clear()
    for report in reports:
        report.shards = execute.shard_names(shard)
    merged = merge(reports or [Report({})])
    merged.complete &= not interrupted
    if rest := batches[len(reports) :]:
        merged.complete = False
        merged.notes.append(f"Stopped before {', '.join(dict.fromkeys(b.name for b in rest))}.")
    code = gate.conclude(merged)
    return Exit.INTERRUPTED if interrupted else code


def _open(batch: Batch, stack: ExitStack) -> Opened:
    try:
        backend = stack.enter_context(closing(open_backend(batch.backend, batch.settings)))
        return backend, backend.probe()
    except Unavailable as reason:
        return reason


def _cases(opened: Opened, selection: Selection) -> list[Case]:
    if isinstance(opened, Unavailable):
        return select(selection)
    return execute.cases_for(selection, opened[1])


def _keep_shard(batches: list[Batch], shard: tuple[int, int]) -> None:
    for cell in (cell for batch in batches for cell in batch.cells):
        cell.cases = [case for case in cell.cases if in_shard(case.id, shard)]


def _untested(batch: Batch, reason: object) -> str:
    return f"{'Skipped' if batch.allow_unavailable else 'Not tested'}: {batch.name}: {reason}"


def _run(
    batch: Batch, opened: Opened, progress: ProgressLine, reports: list[Report], given: Given
) -> bool:
    """Adds the batch's report, also when interrupted. Returns whether to go on."""
    if isinstance(opened, Unavailable):
        facts = {"backend": batch.backend, "setup": batch.name}
        notes = [_untested(batch, opened)]
        reports.append(Report(facts, complete=batch.allow_unavailable, notes=notes))
        return True
    supervisor = Supervisor(*opened, batch.options, progress)
    report = supervisor.report
    reports.append(report)
    report.environment["setup"] = batch.name
    execute.describe(report, [cell.selection for cell in batch.cells], batch.options)
    execute.watch_for(progress, batch.expectations, report)
    try:
        supervisor.run(batch.cases)
    except Unavailable as reason:
        report.notes.append(f"Not tested: {batch.name}: {reason}")
    whole = arguments.parse_shard(given["shard"])[1] == 1  # a shard may get such cases by chance
    if whole and {result.status for result in report.results} == {"unsupported"}:
        report.complete = batch.allow_unavailable
        report.notes.append(_untested(batch, "every case is unsupported"))
    results = {result.id: result for result in report.results}
    for cell in (cell for cell in batch.cells if any(cell.limits)):
        own = [results[case.id] for case in cell.cases if case.id in results]
        report.notes += enforce(cell.limits, own, strict=given["strict"])
    batch.expectations.judge(report)
    return not (batch.options.fail_fast and any(r.status in FAILURES for r in report.results))


def _print_cells(batches: list[Batch]) -> None:
    console = terminal.new_console()
    for batch in batches:
        terminal.say(console, f"{batch.name}: {counted(len(batch.cases), 'case')}", "bold")
        for cell in batch.cells:
            size = f"skipped: {cell.skipped}" if cell.skipped else counted(len(cell.cases), "case")
            text = cell.describe(without=("backend", "name")) or "every tester"
            terminal.say(console, f"{text} ({size})", "dim" if cell.skipped else "", indent=2)
    cells = counted(sum(len(batch.cells) for batch in batches), "cell")
    cases = counted(sum(len(batch.cases) for batch in batches), "case")
    terminal.say(console, f"{cells} with {cases}, before a library narrows the levels.")
