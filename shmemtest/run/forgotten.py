"""Tells a tester that forgot an expectation from a library that writes where it must not."""

from contextlib import closing
from dataclasses import replace

from shmemtest.backends.base import Backend, Settings
from shmemtest.backends.registry import open_backend
from shmemtest.run.options import RunOptions
from shmemtest.suite.result import Failure, Result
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
    is_reference = backend.name in _REFERENCES and "fault" not in backend.settings.options
    theirs = failure if is_reference else _on_reference(case, options)
    if theirs and _where(theirs) == _where(failure):
        result.details = [result.message, "The reference library does just the same."]
        result.message = _ADVICE[failure.kind].format(f"{failure.buffer} on PE {failure.pe}")
        result.status, result.rule = "error", ""
        result.cause = f"{result.tester}: {failure.kind} write of its own"
        result.failure = replace(failure, kind="error", during="check")


def _where(failure: Failure) -> tuple[str, int | None]:
    return failure.buffer, failure.pe


def _on_reference(case: Case, options: RunOptions) -> Failure | None:
    """The write that this module blames on the tester there, if any."""
    from shmemtest.run.supervisor import Supervisor  # it imports this module

    alone = RunOptions(options.seed, iterations=1, skip_oversized=True, isolate=False)
    for name in _REFERENCES:
        with closing(open_backend(name, Settings())) as backend:
            result = Supervisor(backend, backend.probe(), alone).run([case]).results[-1]
        if result.status != "unsupported":
            return result.failure if result.status == "error" else None
    return None
