"""Tells a mistake in a user's tester from a fault of the library, by asking the reference."""

from contextlib import closing
from dataclasses import replace

from shmemtest.backends.base import Backend, Settings
from shmemtest.backends.registry import open_backend
from shmemtest.execute.options import RunOptions
from shmemtest.results.records import FAILURES, Failure, Result
from shmemtest.suite.tester import Case

_REFERENCES = ("sim", "shm")  # the first is quicker; the second also runs timed and long cases
_ADVICE = {
    "stray": "the tester's own steps change {}, but no expectation says so; "
    "name it in plan.expect, or in plan.ignore",
    "guard": "the tester's own steps write outside {}",
}


def blame_tester(result: Result, case: Case, backend: Backend, options: RunOptions) -> None:
    """Makes an unexpected write the tester's `error`, if the reference library makes it too."""
    failure = result.failure
    if case.tester.built_in or not failure or failure.kind not in _ADVICE:
        return
    if _is_reference(backend):
        theirs: Failure | None = failure
    else:
        other = _on_reference(case, options)
        theirs = other.failure if other.status == "error" else None
    if theirs and _where(theirs) == _where(failure):
        result.details = [result.message, "The reference library does just the same."]
        result.message = _ADVICE[failure.kind].format(f"{failure.buffer} on PE {failure.pe}")
        result.status, result.rule = "error", ""
        result.cause = f"{result.tester}: {failure.kind} write of its own"
        result.failure = replace(failure, kind="error", during="check")


def doubt(case: Case, backend: Backend, options: RunOptions) -> list[str]:
    """For a case that has failed: a warning, if a library that is right does not pass it either."""
    if case.tester.built_in:
        return []
    if _is_reference(backend) or _on_reference(case, options).status in (*FAILURES, "error"):
        return ["Suspect the tester: the reference library, with no fault, does not pass it."]
    return []


def _is_reference(backend: Backend) -> bool:
    return backend.name in _REFERENCES and "fault" not in backend.settings.options


def _where(failure: Failure) -> tuple[str, int | None]:
    return failure.buffer, failure.pe


def _on_reference(case: Case, options: RunOptions) -> Result:
    from shmemtest.triage.supervisor import Supervisor  # it imports this module

    alone = RunOptions(options.seed, iterations=1, skip_oversized=True, isolate=False)
    for name in _REFERENCES:
        with closing(open_backend(name, Settings())) as backend:
            result = Supervisor(backend, backend.probe(), alone).run([case]).results[-1]
        if result.status != "unsupported":
            break
    return result
