"""Runs the most telling cases first, for a run that has a budget or that stops at a failure.

To plan all cases would itself take much of the time, so they are planned and run in portions.
A case that is costly for what it can show waits for the next portion. The first portion is small,
and starts the library only a few times. It finds the plain failures, and shows the pace.
"""

import time
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from math import inf

from shmemtest.backends.base import Progress
from shmemtest.errors import OutOfTime
from shmemtest.execute.execution import Execution, Setup, Totals
from shmemtest.execute.outline import Outline
from shmemtest.execute.room import launches
from shmemtest.suite.priority import most_telling_first
from shmemtest.suite.tester import Case
from shmemtest.triage.judging import judged
from shmemtest.triage.known_failures import KnownFailures

_LEAST_PORTION = 1500
_FOR_STARTS = 0.25  # of the time that is left, a portion may spend on starting the library
_FEWEST_LAUNCHES = 4
_GROWTH = 8  # each portion costs a launch for each number of PEs, so there must be few
_FOR_CASES = 0.97  # of the budget; the rest is for ending the library and for the report


def in_order_of_worth(
    setup: Setup, cases: Sequence[Case], progress: Progress, totals: Totals, known: KnownFailures
) -> Generator[Execution, None, None]:
    """As `judged`, but it ends when the budget is spent, and leaves the other cases out."""
    options = setup.options
    stops_early = options.fail_fast and len(cases) > _LEAST_PORTION and not options.duration
    if options.budget == inf and not stops_early:
        yield from judged(setup, cases, progress, totals, known)
        return
    end, left = time.monotonic() + options.budget * _FOR_CASES, most_telling_first(cases)
    size, most_launches = _LEAST_PORTION, float(_FEWEST_LAUNCHES)
    waiting: list[Case] = []

    def choose(outlines: Sequence[Outline]) -> list[Outline]:
        is_last = len(left) <= size
        chosen = _worth_a_launch(outlines, inf if is_last else most_launches) or list(outlines)
        ids = {each.case.id for each in chosen}
        waiting.extend(each.case for each in outlines if each.case.id not in ids)
        return chosen

    def tick(activity: str, done: int, total: int) -> None:
        # A case that has stalled gets its verdict. Meanwhile no other batch begins.
        if time.monotonic() >= end and not known.stalled:
            raise OutOfTime
        if activity == "running":
            done += (len(cases) - len(left) - len(waiting)) * options.repeat
            total = len(cases) * options.repeat
        progress(activity, done, total)

    setup = replace(setup, options=replace(options, until=end))
    with suppress(OutOfTime):
        while left and (started := time.monotonic()) < end:
            with closing(judged(setup, left[:size], tick, totals, known, choose)) as executions:
                yield from executions
            left, waiting, now = waiting + left[size:], [], time.monotonic()
            # Cases run by their number of PEs, so a portion that is cut off would be one-sided.
            fitting = size * (end - now) / (now - started)
            size = int(max(_LEAST_PORTION, min(_GROWTH * size, fitting)))
            if len(left) <= min(2 * size, fitting):  # the rest is not worth a portion of its own
                size = len(left)
            starts = _FOR_STARTS * (end - now) / setup.backend.start_seconds
            most_launches = max(_FEWEST_LAUNCHES, starts)


def _worth_a_launch(outlines: Sequence[Outline], most: float) -> list[Outline]:
    """The cases of the fullest launches, less those that would only meet a known crash or hang."""
    sound = [each for each in outlines if not each.may_end_launch]
    fullest = sorted(launches(sound), key=len, reverse=True)
    return [each for number, launch in enumerate(fullest, 1) if number <= most for each in launch]
