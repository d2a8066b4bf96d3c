"""Looks for the plainest case that fails as a given one does."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from math import ceil, inf
from typing import Any

from shmemtest.backends.base import Backend, Library
from shmemtest.errors import Unsupported
from shmemtest.execute.options import AFTER_HANG, Observer, RunOptions
from shmemtest.repro.candidates import candidates
from shmemtest.results.records import FAILURES, Result
from shmemtest.suite.tester import Case
from shmemtest.text import counted
from shmemtest.triage.supervisor import Supervisor

_STEADY = 3  # launches that must all fail before a failure is taken to be steady
_TRIES, _TRYING_SECONDS = 5, 15
_FIRST_PORTION = 8  # of the candidates: a run tells nothing until its whole batch has ended
_MOST_COPIES = 256
_NEAREST = 12  # of the shorter programs: those that get a launch of their own
_QUICK_SECONDS = 10
_Change = frozenset[tuple[str, Any]]  # the axes in which a candidate differs, with their values


def attempts(tries: int | None, failures: Callable[[], int]) -> Iterator[int]:
    """Counts from 1: to `tries`, or by default to a few, of which slow ones get fewer.

    Tries beyond those few are for a rare failure, and end once its rate is roughly known.
    """
    started = time.monotonic()
    for number in range(1, (tries or _TRIES) + 1):
        yield number
        if tries is None and time.monotonic() - started > _TRYING_SECONDS:
            return
        if number >= _TRIES and failures() >= _STEADY:
            return


@dataclass
class Finding:
    """A case, and what became of each run of it, away from other cases."""

    case: Case
    results: list[Result] = field(default_factory=list)
    seconds: float = 0
    """Its first launch, less any wait for a hang."""

    @property
    def result(self) -> Result:
        """Its first failure, if it had one; or else its first error."""
        return min(
            self.results, key=lambda each: (each.status not in FAILURES, each.status != "error")
        )

    @property
    def rate(self) -> str:
        return f"{self.failures:,} of {counted(len(self.results), 'run')}"

    @property
    def failures(self) -> int:
        return sum(result.status in FAILURES for result in self.results)

    @property
    def intermittent(self) -> bool:
        return 0 < self.failures < len(self.results)


class _Tally(Observer):
    def __init__(self, finding: Finding, shown: Observer) -> None:
        self._finding, self._shown = finding, shown

    def progress(self, activity: str, done: int, total: int) -> None:
        self._shown.progress(activity, done, total)

    def result(self, result: Result) -> None:
        if result.status != "not_run":
            self._finding.results.append(result)


class _OutOfTime(BaseException):
    """Like an interrupt, it passes through the supervisor, which ends its PEs."""


class _Round(Observer):
    """Lets a run of candidates stop at the first one that fails in the right way."""

    def __init__(self, cause: str, deadline: float, shown: Observer, activity: str) -> None:
        self._cause, self._deadline, self._shown, self._activity = cause, deadline, shown, activity
        self.found: str | None = None
        self.settled: dict[str, list[Result]] = {}

    def progress(self, activity: str, done: int, total: int) -> None:
        if time.monotonic() > self._deadline:
            raise _OutOfTime
        self._shown.progress(self._activity, done, total)

    def result(self, result: Result) -> None:
        if result.status != "not_run":
            self.settled.setdefault(result.id, []).append(result)
        if result.status in FAILURES and result.cause == self._cause:
            self.found = self.found or result.id
        elif result.status in FAILURES:
            result.status = "xfail"


def _change(case: Case, other: Case) -> _Change:
    return frozenset(other.values.items() - case.values.items())


class _Search:
    """Which candidates to try next. `run` tries some, each so many times."""

    def __init__(
        self,
        start: Finding,
        run: Callable[[Iterable[Case], int], _Round],
        admits: Callable[[Case], bool],
        nearest: Callable[[Case], Iterator[Case]],
    ) -> None:
        self._run, self._admits, self._nearest_to = run, admits, nearest
        rate, generated = start.failures / len(start.results), start.case.tester.generated
        self._repeats = 1 if rate == 1 else min(_MOST_COPIES, ceil(_STEADY / rate))
        # Each of a program's many candidates is a new chance for a race, so all run once first.
        self._fewest = 1 if generated else self._repeats
        self._first_portion = self._portion = _FIRST_PORTION * (8 if generated else 1)
        self.settled: set[str] = set()
        self._passed_once: set[str] = set()  # of those: a race may yet show in them
        self._misleading: set[_Change] = set()  # with these, a case failed only after others
        self.exhausted = False
        self._move_to(start.case)

    def _move_to(self, case: Case) -> None:
        self._case, self._times = case, self._fewest
        self._nearest = filter(self._admits, self._nearest_to(case))

    def advance(self) -> Finding | None:
        """Tries one portion. Returns the plainer case that failed, if one did."""
        waiting = self._untried()
        attempt = self._run(waiting, self._times)
        if not attempt.settled and self._times < self._repeats:
            self._times, self._portion = self._repeats, self._first_portion
            self.settled -= self._passed_once
            self._passed_once.clear()
            return None
        if not attempt.settled:
            # Others can also hide a failure: they move blocks, and bring the PEs into step.
            if not (waiting := list(islice(self._nearest, 1))):
                self.exhausted = True
                return None
            attempt = self._run(waiting, self._repeats)
        self._note(attempt)
        if not attempt.found:
            return None
        found = next(each for each in waiting if each.id == attempt.found)
        if len(waiting) > 1 and not self._run([found], self._repeats).found:
            # It fed on what others left, as most small candidates would.
            self._misleading.add(_change(self._case, found))
            return None
        self._move_to(found)
        return Finding(found, attempt.settled[found.id])

    def _untried(self) -> list[Case]:
        untried = (
            each
            for each in candidates(self._case, halving=bool(self._misleading))
            if each.id not in self.settled and _change(self._case, each) not in self._misleading
        )
        return list(islice(filter(self._admits, untried), self._portion))

    def _note(self, attempt: _Round) -> None:
        self.settled.update(attempt.settled)
        if self._times < self._repeats:
            passed = (id_ for id_, ran in attempt.settled.items() if ran[0].status == "pass")
            self._passed_once.update(passed)
        self._portion = self._first_portion if attempt.found else 4 * self._portion


class Shrinker:
    def __init__(
        self, backend: Backend, library: Library, options: RunOptions, observer: Observer
    ) -> None:
        self._backend, self._library, self._observer = backend, library, observer
        self._options = replace(options, isolate=False)
        self.tried = 0
        self.out_of_time = False

    def examine(self, finding: Finding, tries: int | None) -> Finding:
        """Runs its case alone, until the tries are used up or it has proved to fail every time.

        While it passes quickly, each launch runs it more often than the last.
        """
        case, copies = finding.case, 1
        for _ in attempts(tries, lambda: finding.failures):
            tally = _Tally(finding, self._observer)
            cases = self._repeated(case, copies)
            seconds = (
                Supervisor(self._backend, self._library, self._options, tally).run(cases).seconds
            )
            busy = seconds["total"] - seconds["build"] - seconds["hangs"]
            finding.seconds = finding.seconds or busy
            steady = finding.failures == len(finding.results) >= _STEADY
            if steady or finding.result.status not in ("pass", *FAILURES):
                break
            if not finding.failures and busy < finding.seconds + 2 < _QUICK_SECONDS:
                copies = min(_MOST_COPIES, 4 * copies)
        return finding

    def _repeated(self, case: Case, times: int) -> list[Case]:
        """So many of it for one launch, unless it needs a launch to itself."""
        try:
            shares = times > 1 and not case.plan(self._library.contract, 0).startup.alone
        except Unsupported:
            shares = False
        return [case] * (times if shares else 1)

    def steps(
        self,
        start: Finding,
        seconds: float,
        admits: Callable[[Case], bool] = bool,
        patience: float = inf,
    ) -> Iterator[Finding]:
        """Ever plainer cases that fail in the same way, with no other case in the launch.

        It ends after `seconds`, or after `patience` without a step.
        """
        stepped, tried_before = time.monotonic(), self.tried
        end = stepped + seconds
        options = replace(self._options, fail_fast=True, skip_oversized=True)
        if start.result.status == "timeout":  # `confirm` waits in full
            options = replace(options, timeout=options.timeout * AFTER_HANG)

        def run(cases: Iterable[Case], times: int) -> _Round:
            deadline = min(end, stepped + patience)
            attempt = _Round(start.result.cause, deadline, self._observer, "shrinking")
            copies = [one for each in cases for one in self._repeated(each, times)]
            try:
                Supervisor(self._backend, self._library, options, attempt).run(copies)
            except _OutOfTime:
                self.out_of_time = True
            return attempt

        search = _Search(start, run, admits, self._nearest)
        while not (self.out_of_time or search.exhausted):
            found = search.advance()
            self.tried = tried_before + len(search.settled)
            if found:
                stepped = time.monotonic()
                yield replace(found, seconds=start.seconds)

    def _nearest(self, case: Case) -> Iterator[Case]:
        """The candidates of a program that save the fewest steps, and so most likely still fail."""
        lengths = {}
        for each in (case, *candidates(case)) if case.tester.generated else ():
            with suppress(Unsupported):
                lengths[each] = each.plan(self._library.contract, self._options.seed).length()
        shorter = [each for each in lengths if lengths[each] < lengths[case]]
        yield from sorted(shorter, key=lambda each: -lengths[each])[:_NEAREST]

    def confirm(self, start: Finding, trail: Sequence[Finding], tries: int | None) -> Finding:
        """The last case of the trail that also fails alone."""
        for step in reversed(trail):
            finding = self.examine(Finding(step.case), tries)
            if finding.failures and finding.result.cause == start.result.cause:
                return finding
        return start
