"""Tells a binding's failures from those of the C library beneath it, by running both."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from shmemtest.backends.base import Progress
from shmemtest.backends.python.signatures import REFUSABLE
from shmemtest.errors import Unavailable
from shmemtest.execute.execution import Setup
from shmemtest.execute.scheduler import no_progress
from shmemtest.results.records import FAILURES, Result
from shmemtest.suite.factory import parse_case
from shmemtest.triage.judging import judged

_MOST_CASES = 200


def with_layer_at_fault(
    setup: Setup, results: Sequence[Result], progress: Progress = no_progress
) -> list[Result]:
    """Run the failed cases on the C library, if there is one. Return the results that now say more.

    A crash or hang costs a launch, so only the first of each kind is run.
    """
    failed = [each for each in results if each.status in FAILURES and not each.of_launch]
    kinds = {each.id if each.status == "fail" else each.signature: each for each in failed[::-1]}
    chosen = list(kinds.values())[::-1][:_MOST_CASES]
    if not chosen or not (backend := setup.backend.beneath()):
        return []
    found: dict[str, Result] = {}
    try:
        with closing(backend):
            library = backend.probe()
            for seed in {each.seed for each in chosen}:
                options = replace(setup.options, repeat=1, duration=0)
                options = options if seed is None else replace(options, seed=seed)
                cases = [parse_case(each.id) for each in chosen if each.seed == seed]
                runs = judged(Setup(backend, library, options), cases, _renamed(progress))
                found |= {each.case.id: each.result for each in runs}
    except Unavailable as reason:
        return [_told(each, "", f"It was not run on the C library: {reason}") for each in chosen]
    name = f"{library.name} {library.version}".strip()
    return [_compared(each, found[each.id], setup.library.name, name) for each in chosen]


def _renamed(progress: Progress) -> Progress:
    return lambda _, done, total: progress("running failures on the C library", done, total)


def _compared(own: Result, in_c: Result, binding: str, library: str) -> Result:
    if in_c.status in FAILURES:
        alike = own.signature and in_c.signature and own.signature[1:] == in_c.signature[1:]
        if alike:
            return _told(
                own, "beneath", f"Not {binding}'s fault: it fails so in C too, on {library}."
            )
        return _told(own, "", f"In C it fails in another way, on {library}: {in_c.message}")
    if own.signature and own.signature.call.startswith(REFUSABLE):
        return _told(
            own, "binding", f"The fault is {binding}'s: it takes the views, and C does not."
        )
    if in_c.status != "pass":
        return _told(own, "", f"In C it is {in_c.status}, on {library}: {in_c.message}")
    if "composed" in in_c.labels and "composed" not in own.labels:
        return _told(own, "", f"In C it passes, but {library} lacks the call, which was composed.")
    if own.race:
        return _told(own, "", f"In C it passed once, on {library}; for a race that proves little.")
    return _told(own, "binding", f"The fault is {binding}'s: in C it passes, on {library}.")


def _told(result: Result, layer: str, text: str) -> Result:
    return replace(result, fault_in=layer, details=(*result.details, text))
