"""Runs generated cases launch after launch, and keeps a report that does not grow."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import ceil

from shmemtest.backends.base import Backend, Library
from shmemtest.config.expectations import Expectations
from shmemtest.execute.interrupts import uninterrupted
from shmemtest.execute.options import Observer, RunOptions
from shmemtest.fuzz import reach
from shmemtest.fuzz.draws import Draws
from shmemtest.fuzz.steering import Steering
from shmemtest.fuzz.tester import changed, operations
from shmemtest.plan.routines import FAMILIES
from shmemtest.report.merge import pooled_coverage
from shmemtest.report.progress import ProgressLine
from shmemtest.report.text import clock
from shmemtest.repro.shrink import Finding, Shrinker
from shmemtest.results.records import FAILURES, Report, Result
from shmemtest.suite.factory import parse_case
from shmemtest.suite.tester import Case
from shmemtest.text import counted
from shmemtest.triage.causes import causes
from shmemtest.triage.supervisor import Supervisor

_MOST_FINDINGS, _MOST_REASONS = 50, 8
_SHRINKING_SECONDS, _SECONDS_A_STEP = 180, 60
_LAUNCH_SECONDS, _LONGEST_LAUNCH = 5.0, 30.0  # they grow, once each PE count has had its turn
_FIRST_PACE = 120  # cases a second, divided among the PEs, until a launch has shown the real one
_MOST_CASES = 2000  # of one launch
_BARREN_ROUNDS = 20


class Campaign(Observer):
    """`report` holds what is known so far, also once `run` has raised KeyboardInterrupt."""

    def __init__(
        self,
        backend: Backend,
        library: Library,
        options: RunOptions,
        known: Expectations,
        line: ProgressLine,
    ) -> None:
        self._backend, self._library, self._line = backend, library, line
        self._options = replace(options, duration=0, isolate=False, skip_oversized=True)
        self.report: Report = Supervisor(backend, library, options).report
        self._listed = known.applying(self.report.environment)
        self._steering = Steering(self._listed.entries, library.contract)
        self._seconds, self._started = options.duration, time.monotonic()
        self._kept: dict[tuple[object, ...], Result] = {}
        self._findings: list[Result] = []
        self._failure: Result | None = None
        self._pairs: set[str] = set()
        self._paces: dict[object, float] = {}  # cases a second
        self._programs = self._points = self._calls = self._causes = 0

    def run(self, draws: Draws) -> None:
        try:
            self._build(draws.levels)
            barren = 0
            for shape, cases in draws.rounds():
                checked = self._programs + self._points + len(self._findings)
                self._round(shape, cases)
                barren = (barren + 1) * (
                    checked == self._programs + self._points + len(self._findings)
                )
                if self._left() <= 0 or self._must_stop(barren):
                    break
            self.report.complete = True
        finally:
            with uninterrupted():
                self._conclude()

    def _left(self) -> float:
        return self._seconds - (time.monotonic() - self._started - self.report.seconds["build"])

    def _build(self, levels: set[str]) -> None:
        """Once for all launches, and before the clock starts."""
        names = self._library.contract.names
        routines = [each for each in names if each.level in levels and each.spelling == "typed"]
        self._backend.get_ready(frozenset(routines), frozenset(), self._line.progress)
        self.report.seconds["build"] = time.monotonic() - self._started

    def _must_stop(self, barren: int) -> bool:
        red = [each for each in (*self._findings, *self._kept.values()) if each.status in FAILURES]
        unborn = not self._calls and any(each.of_launch for each in self._kept.values())
        if unborn or (red and self._options.fail_fast):
            return True
        if len(self._findings) >= _MOST_FINDINGS:
            self.report.notes.append(f"Stopped early, after {_MOST_FINDINGS} findings.")
        elif barren >= _BARREN_ROUNDS:
            self.report.notes.append("Stopped early, since nothing is left that can run.")
        else:
            return False
        return True

    def _round(self, shape: tuple[int, bool], drawn: Iterator[Case]) -> None:
        """One launch, which the first new failure ends."""
        started, before = time.monotonic(), self._programs + self._points
        length = min(_LONGEST_LAUNCH, max(_LAUNCH_SECONDS, (self._seconds - self._left()) / 20))
        length = min(length, max(1, self._left()))
        wanted = ceil(self._paces.get(shape, _FIRST_PACE / shape[0]) * length)
        cases = list(
            filter(None, map(self._steering.steered, islice(drawn, min(wanted, _MOST_CASES))))
        )
        until = min(started + self._left(), time.monotonic() + 2 * length)
        options = replace(self._options, fail_fast=True, until=until)
        supervisor, self._failure = Supervisor(self._backend, self._library, options, self), None
        try:
            supervisor.run(cases)
        finally:
            report, part = self.report, supervisor.report
            report.coverage = pooled_coverage([report.coverage, part.coverage])
            report.seconds["hangs"] += part.seconds["hangs"]
            report.environment["hosts"] = max(
                report.environment["hosts"], part.environment["hosts"]
            )
        if self._failure:
            self._investigate(self._failure)
        elif passed := self._programs + self._points - before:
            self._paces[shape] = passed / (time.monotonic() - started)

    def progress(self, activity: str, done: int, total: int) -> None:
        def line() -> str:
            parts = (
                f"{clock(max(0, self._left()))} left",
                counted(self._programs, "program"),
                counted(self._points, "point") * bool(self._points),
                counted(self._calls, "call"),
                counted(self._causes, "cause"),
                "shrinking" * bool(self._failure),
            )
            return ", ".join(filter(None, parts))

        self._line.show(line)

    def result(self, result: Result) -> None:
        generated = not result.of_launch and (case := parse_case(result.id)).tester.generated
        if not generated:  # a whole program calls too much for an entry to tell
            self._listed.excuse(result)
        if result.status in FAILURES and not result.of_launch:
            if not self._failure:
                self._failure = result
                self._findings.append(result)
        elif result.status != "not_run":
            self._line.tell(result)
            self._count(result)
        if result.status == "pass":
            self._calls += result.calls
            self._programs, self._points = (
                self._programs + generated,
                self._points + (not generated),
            )
            if generated:
                names, called = self._steering.names, set(result.routines)
                made = [op for op in operations(case) if not called.isdisjoint(names(op))]
                self._pairs.update(reach.pairs(made, case))

    def _count(self, result: Result) -> None:
        """The first of its kind stands for the rest."""
        kind = (result.tester, result.level, result.status, result.reason)
        why: object = result.id if result.of_launch else result.cause or result.message
        if sum(key[:-1] == kind for key in self._kept if why) >= _MOST_REASONS:
            why = next(key[-1] for key in self._kept if key[:-1] == kind and key[-1])
        if (first := self._kept.setdefault((*kind, why), result)) is not result:
            first.more, first.calls = first.more + 1, first.calls + result.calls

    def _investigate(self, first: Result) -> None:
        """Puts the plainest failure in its place among the findings, and steers round it."""
        shrinker = Shrinker(self._backend, self._library, self._options, _Quietly(self))
        start = best = _alone(shrinker, first)
        if start.failures:
            trail, admits = [], self._steering.admits
            for step in shrinker.steps(start, _SHRINKING_SECONDS, admits, _SECONDS_A_STEP):
                trail.append(step)
                self._findings[-1] = step.result
            best = shrinker.confirm(start, trail, None)
        result, case = best.result if best.failures else first, best.case
        result.race = best.failures < len(best.results)
        result.details.append(
            f"It failed in {best.rate} alone"
            + ("." if best.failures else ": a rare race, or harm from an earlier case.")
        )
        with suppress(Exception):  # a case that does not build has no plan
            result.steps = case.plan(self._library.contract, self._options.seed).length()
        if case.id != first.id:
            result.details.append(f"Shrunk to {counted(result.steps, 'step')} from {first.id}")
        culprit = None
        if case.tester.generated and result.failure:
            culprit = self._steering.culprit(case, result.failure, shrunk=best is not start)
            names = [name for name in self._steering.names(culprit) if name in result.routines]
            if names and culprit.call in FAMILIES:
                result.failure = replace(result.failure, routine=names[0], family=culprit.call)
        self._listed.excuse(result)
        self._line.tell(result)
        self._findings[-1], self._failure = result, None
        self._steering.avoid(case, culprit)
        self._causes = len(causes(self._findings))

    def _conclude(self) -> None:
        report = self.report
        report.results = list(
            {each.id: each for each in (*self._kept.values(), *self._findings)}.values()
        )
        report.results.sort(key=lambda result: (result.tester, result.level))
        report.coverage["pairs_reached"] = sorted(self._pairs)
        report.seconds["total"] = time.monotonic() - self._started
        report.seconds = {name: round(value, 2) for name, value in report.seconds.items()}
        for reason, number in self._steering.avoided.most_common():
            report.notes.append(f"Steered round {number:,} times: {reason}")


def _alone(shrinker: Shrinker, first: Result) -> Finding:
    """Often all that the cases before it did was to make a PE late, which a program can do too."""
    case = parse_case(first.id)
    found = shrinker.examine(Finding(case), None)
    if 2 * found.failures >= len(found.results) or not case.tester.generated:
        return found
    for pe in range(case.pes):
        late = shrinker.examine(Finding(changed(case, late=pe)), 2)
        steadier = late.failures * len(found.results) > found.failures * len(late.results)
        if steadier and late.result.cause == first.cause:
            return shrinker.examine(late, None)
    return found


class _Quietly(Observer):
    """Shows the run's progress, and counts nothing."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign = campaign

    def progress(self, activity: str, done: int, total: int) -> None:
        self._campaign.progress(activity, done, total)
