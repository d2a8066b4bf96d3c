"""Judges each execution as it comes, and so tells `execute` what to skip."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace

from shmemtest.backends.base import Progress
from shmemtest.backends.variables import assignment
from shmemtest.execute.execution import Execution, Setup, Totals
from shmemtest.execute.options import RunOptions
from shmemtest.execute.scheduler import Choice, execute, no_progress
from shmemtest.execute.verification import Verifier
from shmemtest.redaction import looks_secret, shell_argument
from shmemtest.results.records import FAILURES
from shmemtest.suite.tester import Case
from shmemtest.triage.failing_calls import with_failing_calls
from shmemtest.triage.known_failures import KnownFailures
from shmemtest.triage.localisation import with_evident_routine
from shmemtest.triage.reference_check import with_testers_mistake


def judged(
    setup: Setup,
    cases: Sequence[Case],
    progress: Progress = no_progress,
    totals: Totals | None = None,
    known: KnownFailures | None = None,
    choose: Choice = list,
) -> Generator[Execution, None, None]:
    """As `execute`, but it skips what keeps crashing, and completes each failure's record.

    `known` serves only to tell what to skip. Its list is not applied to the results.
    """
    contract = setup.library.contract
    known = known or KnownFailures(contract)
    with closing(execute(setup, cases, progress, known, totals, choose)) as executions:
        for execution in executions:
            result = with_testers_mistake(setup, execution)
            if result is not execution.result:
                execution = execution._replace(result=result, ran=False)
            execution, calls = with_failing_calls(execution, contract)
            known.quarantine.note(execution, calls)
            known.note_witness(execution)
            known.stalled.discard(execution.result.id)
            outline, result = execution.outline, execution.result
            failed_while_running = result.status in FAILURES and not result.unbuilt
            if outline and failed_while_running and not result.of_launch:
                broken = known.unless_unlisted(known.quarantine.broken_support(outline, calls))
                if skip := broken or known.note_hang(execution):
                    result = Verifier(setup).skipped(outline, skip).result
                else:
                    result = with_evident_routine(execution, contract)
            if result.status in (*FAILURES, "error"):
                words = case_arguments(setup, execution.case, execution.seed)
                repro = f"shmemtest repro {words} -o repro" if result.status in FAILURES else ""
                rerun = f"shmemtest run {words}"
                result = replace(result, rerun=rerun, repro=repro, seed=execution.seed)
            yield execution._replace(result=result)


def case_arguments(setup: Setup, case: Case, seed: int) -> str:
    """What a command needs, in a shell, to meet the same library in the same way."""
    backend, settings = setup.backend, setup.backend.settings
    words = [case.tester.file, case.id] if case.tester.file else [case.id]
    if backend.name != "shm":
        words += ["--backend", backend.name]
    for key, value in settings.options.items():
        words += ["--option", f"{key}={value}"]
    given = {
        "--launcher": settings.launcher,
        "--wrap": settings.wrap,
        "--listen": setup.options.listen,
    }
    for flag, text in given.items():
        if text:
            words += [flag, text]
    if seed != RunOptions.seed:
        words += ["--seed", str(seed)]
    if setup.options.timeout > RunOptions.timeout:  # or a slow library would seem to hang
        words += ["--timeout", f"{setup.options.timeout:g}"]
    variables = {n: v for n, v in backend.inherited.items() if not looks_secret(n, v)}
    variables |= settings.env
    settings_text = "".join(f" --env {assignment(*each)}" for each in variables.items())
    return " ".join(map(shell_argument, words)) + settings_text
