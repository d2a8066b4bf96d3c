"""Runs the most telling cases first, for a run that has a budget or that stops at a failure.

To plan all cases would itself take much of the time, so they are planned and run in portions.
"""

import time
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from math import inf

from shmemtest.backends.base import Progress
from shmemtest.errors import OutOfTime
from shmemtest.execute.execution import Execution, Setup, Totals
from shmemtest.suite.priority import most_telling_first
from shmemtest.suite.tester import Case
from shmemtest.triage.judging import judged
from shmemtest.triage.known_failures import KnownFailures

_FIRST_PORTION = 1500
_GROWTH = 4  # each portion costs a launch for each number of PEs, so there must be few
_FOR_CASES = 0.97  # of the budget; the rest is for ending the library and for the report


def in_order_of_worth(
    setup: Setup, cases: Sequence[Case], progress: Progress, totals: Totals, known: KnownFailures
) -> Generator[Execution, None, None]:
    """As `judged`, but it ends when the budget is spent, and leaves the other cases out."""
    options = setup.options
    stops_early = options.fail_fast and len(cases) > _FIRST_PORTION and not options.duration
    if options.budget == inf and not stops_early:
        yield from judged(setup, cases, progress, totals, known)
        return
    end, left = time.monotonic() + options.budget * _FOR_CASES, most_telling_first(cases)
    size = _FIRST_PORTION

    def tick(activity: str, done: int, total: int) -> None:
        if time.monotonic() >= end:
            raise OutOfTime
        if activity == "running":
            done += (len(cases) - len(left)) * options.repeat
            total = len(cases) * options.repeat
        progress(activity, done, total)

    setup = replace(setup, options=replace(options, until=end))
    with suppress(OutOfTime):
        while left and (started := time.monotonic()) < end:
            with closing(judged(setup, left[:size], tick, totals, known)) as executions:
                yield from executions
            left, now = left[size:], time.monotonic()
            # Cases run by their number of PEs, so a portion that is cut off would be one-sided.
            fitting = size * (end - now) / (now - started)
            size = int(max(_FIRST_PORTION, min(_GROWTH * size, fitting)))
