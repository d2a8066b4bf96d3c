"""Tells a mistake in a user's tester from a fault of the library, by asking our reference one."""

from contextlib import closing
from dataclasses import replace

from shmemtest.backends.base import Backend, Settings
from shmemtest.backends.registry import open_backend
from shmemtest.execute.execution import Execution, Setup
from shmemtest.execute.options import RunOptions
from shmemtest.execute.scheduler import execute
from shmemtest.results.records import FAILURES, Failure, Result
from shmemtest.suite.tester import Case

_REFERENCES = ("sim", "shm")  # the first is quicker; the second also runs timed and long cases
_ADVICE = {
    "stray": "the tester's own steps change {}, but no expectation says so; "
    "name it in plan.expect, or in plan.ignore",
    "guard": "the tester's own steps write outside {}",
}


def with_testers_mistake(setup: Setup, execution: Execution) -> Result:
    """Its result. A stray write that the reference library makes too is the tester's `error`."""
    result, failure = execution.result, execution.result.failure
    if execution.case.tester.built_in or not failure or failure.kind not in _ADVICE:
        return result
    if not _is_reference(setup.backend):
        theirs = _on_reference(execution.case, execution.seed).failure
        if not theirs or theirs.kind not in _ADVICE or _where(theirs) != _where(failure):
            return result
    return replace(
        result,
        status="error",
        rule="",
        message=_ADVICE[failure.kind].format(f"{failure.buffer} on PE {failure.pe}"),
        details=(result.message, "The reference library does just the same."),
        failure=replace(failure, kind="error", during="check"),
    )


def doubts_about_tester(setup: Setup, case: Case, seed: int) -> list[str]:
    """For a user's case that has failed: a warning, if a sound library does not pass it either."""
    if case.tester.built_in:
        return []
    if _is_reference(setup.backend) or _on_reference(case, seed).status in (*FAILURES, "error"):
        return ["Suspect the tester: the reference library, with no fault, does not pass it."]
    return []


def _is_reference(backend: Backend) -> bool:
    return backend.name in _REFERENCES and "fault" not in backend.settings.options


def _where(failure: Failure) -> tuple[str, int | None]:
    return failure.buffer, failure.pe


def _on_reference(case: Case, seed: int) -> Result:
    options = RunOptions(seed, iterations=1, skip_oversized=True)
    for name in _REFERENCES:
        with closing(open_backend(name, Settings())) as backend:
            *_, last = execute(Setup(backend, backend.probe(), options), [case])
        if last.result.status != "unsupported":
            break
    return last.result
