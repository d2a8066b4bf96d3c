"""What `run`, `bench` and `build` do."""

from contextlib import closing

from shmemtest.backends.base import Library
from shmemtest.cli.arguments import Given, backend_from, run_options_from, selection_from
from shmemtest.errors import Exit, Unavailable
from shmemtest.report import files, terminal
from shmemtest.report.progress import ProgressLine
from shmemtest.report.text import counted
from shmemtest.run.interrupts import catch_interrupts, uninterrupted
from shmemtest.run.options import RunOptions
from shmemtest.run.supervisor import Supervisor
from shmemtest.suite.result import Report
from shmemtest.suite.selection import Selection, select, validate
from shmemtest.suite.tester import Case


def cases_for(selection: Selection, library: Library) -> list[Case]:
    cases = select(selection, library.contract.levels, library.contract.bench_workgroups)
    if library.timed == "none" and not selection.bench:
        return [case for case in cases if not case.timed] or cases
    return cases


def execute(given: Given, *, bench: bool) -> Exit:
    catch_interrupts()
    selection, options = selection_from(given, bench=bench), run_options_from(given, bench=bench)
    validate(selection)
    if given["json_path"]:
        files.check_writable(given["json_path"])
    console, progress = terminal.new_console(), ProgressLine()
    report = Report({"backend": given["backend"], "seed": options.seed})
    try:
        with closing(backend_from(given)) as backend:
            library = backend.probe()
            cases = cases_for(selection, library)
            supervisor = Supervisor(backend, library, options, progress)
            report = supervisor.report
            terminal.print_heading(console, report)
            supervisor.run(cases)
    except Unavailable as reason:
        report.notes.append(f"Not tested: {reason}")
        _save(given, report)
        if not given["allow_unavailable"] or "library" in report.environment:
            raise
        terminal.say(console, f"Skipped: {reason}", "yellow")
        return Exit.OK
    except KeyboardInterrupt:
        pass
    finally:
        progress.clear()
    _save(given, report)
    terminal.print_report(console, report, bench=bench)
    if not report.complete:
        return Exit.INTERRUPTED
    return report.exit_code(allow_unavailable=given["allow_unavailable"])


def _save(given: Given, report: Report) -> None:
    with uninterrupted():
        if given["json_path"]:
            files.write_json(given["json_path"], report)


def fill_cache(given: Given) -> Exit:
    catch_interrupts()
    selection = selection_from(given, bench=given["bench"])
    validate(selection)
    console, progress = terminal.new_console(), ProgressLine()
    with closing(backend_from(given)) as backend:
        library = backend.probe(to_run=False)
        cases = cases_for(selection, library)
        supervisor = Supervisor(backend, library, RunOptions(skip_oversized=True), progress)
        try:
            broken = supervisor.build(cases)
        finally:
            progress.clear()
    for message in dict.fromkeys(result.message for result in broken):
        terminal.say(console, message, "red")
    seconds = supervisor.report.seconds["build"]
    ready = f"{library.name} {library.version}".strip()
    terminal.say(console, f"Built for {counted(len(cases), 'case')} on {ready} in {seconds:.1f} s.")
    return Report({}, broken).exit_code(allow_unavailable=True)
