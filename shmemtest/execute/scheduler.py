"""`execute`: plans cases, builds what they call, and runs them launch by launch."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count, filterfalse
from math import inf
from typing import TYPE_CHECKING

from shmemtest.backends.base import Progress
from shmemtest.execute.cost import launch_seconds
from shmemtest.execute.driver import Driver
from shmemtest.execute.execution import Advisor, Execution, Setup, Totals
from shmemtest.execute.launch import Launch
from shmemtest.execute.outline import Outline
from shmemtest.execute.planning import plan_all
from shmemtest.execute.room import Room, launches
from shmemtest.execute.verification import Verifier
from shmemtest.results.records import Result
from shmemtest.suite.tester import Case

if TYPE_CHECKING:
    from shmemtest.execute.side_by_side import Breakdown

Choice = Callable[[Sequence[Outline]], list[Outline]]
_FAILED_SHAPES = 3  # kinds of launch that must all fail to start, before no other is tried


def no_progress(activity: str, done: int, total: int) -> None:
    """For a caller that shows none."""


def execute(
    setup: Setup,
    cases: Sequence[Case],
    progress: Progress = no_progress,
    advisor: Advisor | None = None,
    totals: Totals | None = None,
    choose: Choice = list,
) -> Generator[Execution, None, None]:
    """Runs the cases, and yields what became of each as soon as that is known.

    A case is yielded once for each repeat. To stop early, close the generator, which ends the PEs.
    Of the cases that can run, only those that `choose` returns are run and yielded.
    """
    totals, advisor = totals or Totals(), advisor or Advisor()
    outlines = choose((yield from build(setup, cases, progress, totals, advisor)))
    room, launcher = Room(setup, outlines), _Launcher(advisor, totals, progress)
    for repeat in _repeats(setup, totals):
        launcher.total = len(outlines) * max(totals.repeats, setup.options.repeat)
        stages, alone = room.stages(outlines)
        if stages:
            alone[:0] = yield from launcher.side_by_side(repeat, room, stages)
        yield from launcher.in_turn(repeat, launches(alone))
        yield from launcher.unexplained_crashes(repeat)


class _Launcher:
    """Starts the launches of a run, and counts the cases that have ended."""

    def __init__(self, advisor: Advisor, totals: Totals, progress: Progress) -> None:
        self._advisor, self._totals, self._progress = advisor, totals, progress
        self._failed_starts: list[Result] = []
        self._crashes: list[Breakdown] = []  # beside other launches, and not yet seen again
        self._done = self.total = 0

    def in_turn(self, setup: Setup, groups: list[list[Outline]]) -> Iterator[Execution]:
        for group in groups:
            if self._is_late(setup):
                return
            with closing(Launch(setup, group, self._tick, self._totals)) as launch:
                driver = Driver(launch, self._advisor)
                if self._nothing_starts():
                    executions = driver.skip_all("nothing starts", self._failed_starts[0])
                else:
                    executions = driver.run()
                yield from self._counted(executions)

    def side_by_side(
        self, setup: Setup, room: Room, stages: list[list[list[Outline]]]
    ) -> Generator[Execution, None, list[Outline]]:
        """Returns the cases that are left to be run in turn."""
        from shmemtest.execute.side_by_side import SideBySide  # multiprocessing is slow to import

        left: list[Outline] = []

        def due(stage: list[list[Outline]]) -> Iterator[list[Outline]]:
            for group in stage:
                if self._is_late(setup) or self._nothing_starts() or children.has_given_up:
                    left.extend(group)
                else:
                    yield group

        outlines = [outline for stage in stages for group in stage for outline in group]
        with closing(SideBySide(setup, outlines, room, self._advisor, self._totals)) as children:
            for stage in stages:
                yield from self._counted(children.run(due(stage), self._tick))
        self._crashes += children.crashes
        # These run even if time is up, or a hang would go unreported.
        stalled = list(filter(self._advisor.has_stalled, children.returned))
        left[:0] = filterfalse(self._advisor.has_stalled, children.returned)
        self._totals.stalled_beside_others += (each.case.id for each in stalled)
        unhurried = replace(setup, options=replace(setup.options, until=inf))
        yield from self.in_turn(unhurried, launches(stalled))
        return left

    def unexplained_crashes(self, setup: Setup) -> Iterator[Execution]:
        """A crash that has not recurred may be a race in the library, so the run is not green."""
        told = "a launch crashed beside others, but not again in turn; try -j 1 with --repeat"
        while self._crashes:
            outline, ending, _ = self._crashes.pop()
            ending = replace(ending, kind="error", text=told, during="check")
            yield Verifier(setup).of_launch(outline, ending)

    def _counted(self, executions: Iterator[Execution]) -> Iterator[Execution]:
        for execution in executions:
            if execution.result.status in ("crash", "timeout", "error"):
                case_id = execution.case.id
                self._crashes = [each for each in self._crashes if case_id not in each.suspects]
            if execution.result.of_launch:
                self._failed_starts.append(execution.result)
            else:
                self._done += 1
            yield execution
            self._tick()

    def _tick(self, within_batch: int = 0) -> None:
        self._progress("running", self._done + within_batch, self.total)

    def _is_late(self, setup: Setup) -> bool:
        return self._done > 0 and time.monotonic() >= setup.options.until

    def _nothing_starts(self) -> bool:
        """Whether the library has never come up, though tried in several ways or waited for."""
        if self._totals.has_started or not self._failed_starts:
            return False
        shapes = {each.id for each in self._failed_starts}
        return len(shapes) >= _FAILED_SHAPES or self._totals.hang_seconds > 0


def build(
    setup: Setup,
    cases: Sequence[Case],
    progress: Progress,
    totals: Totals,
    advisor: Advisor | None = None,
) -> Generator[Execution, None, list[Outline]]:
    """Plans the cases and builds their runner. Returns those that are left to be run.

    It yields the others: unsupported cases, checks of headers, and calls that do not build.
    """
    verifier, seed = Verifier(setup), setup.options.seed
    outlines = []
    with closing(plan_all(setup, cases, progress, advisor)) as planned:
        for case, found in zip(cases, planned, strict=True):
            if isinstance(found, Outline):
                outlines.append(found)
            else:
                yield Execution(case, found, seed=seed)

    if snippets := [(each, each.snippet) for each in outlines if each.snippet]:
        started = time.monotonic()
        progress("checking headers", 0, len(snippets))
        refusals = setup.backend.refusals([snippet for _, snippet in snippets])
        totals.build_seconds += time.monotonic() - started
        for outline, snippet in snippets:
            yield verifier.compiled(outline, snippet, refusals.get(snippet))

    if not (outlines := [each for each in outlines if not each.snippet]):
        return []
    started = time.monotonic()
    needed = frozenset().union(*{each.calls for each in outlines})
    timed = frozenset().union(*{each.calls for each in outlines if each.case.timed})
    kernels = frozenset().union(*{each.kernels for each in outlines})
    broken = setup.backend.get_ready(needed, timed, progress, kernels)
    totals.build_seconds += time.monotonic() - started
    for outline in outlines:
        if unbuilt := outline.calls.intersection(broken):
            yield verifier.unbuilt(outline, min(unbuilt), broken[min(unbuilt)])
    return [each for each in outlines if each.calls.isdisjoint(broken)]


def _repeats(setup: Setup, totals: Totals) -> Iterator[Setup]:
    """Each with the next seed: first those that were asked for, then more while time is left."""
    options, end = setup.options, time.monotonic() + setup.options.duration
    for number in count():
        if number >= options.repeat:
            if not totals.has_started or time.monotonic() >= end:
                return
            options = replace(options, until=end)
        totals.repeats = number + 1
        yield replace(setup, options=replace(options, seed=options.seed + number))


def estimate(setup: Setup, outlines: Sequence[Outline]) -> tuple[int, float]:
    """How many launches one repeat of these cases takes, and roughly how many seconds."""
    room, backend = Room(setup, outlines), setup.backend
    stages, alone = room.stages(outlines)
    beside, in_turn = [group for stage in stages for group in stage], launches(alone)
    seconds = sum(launch_seconds(group, backend) for group in beside) / room.width
    seconds += sum(launch_seconds(group, backend) for group in in_turn)
    return len(beside) + len(in_turn), seconds
