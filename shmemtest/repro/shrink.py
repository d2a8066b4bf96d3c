"""Looks for the plainest case that fails as a given one does. It knows axes, and no tester."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from math import ceil, inf, log2
from typing import Any

from shmemtest.backends.base import Backend, Library
from shmemtest.errors import Unsupported
from shmemtest.run.options import AFTER_HANG, Observer, RunOptions
from shmemtest.run.supervisor import Supervisor
from shmemtest.suite.axes import Axis
from shmemtest.suite.result import FAILURES, Result
from shmemtest.suite.tester import Case
from shmemtest.text import counted

_STEADY = 3  # launches that must all fail before a failure is taken to be steady
_TRIES, _TRYING_SECONDS = 5, 15
_FIRST_PORTION = 8  # of the candidates: a run tells nothing until its whole batch has ended
_MOST_COPIES = 256
_NEAREST = 12  # of the shorter programs: those that get a launch of their own
_QUICK_SECONDS = 10
_PE_WEIGHT = 4  # a PE less is worth more than a halved count
_Change = frozenset[tuple[str, Any]]  # the axes in which a candidate differs, with their values


def _numbers_below(axis: Axis, number: int, default: int) -> set[int]:
    """Zero is an edge of its own, so it is tried only where it is the default."""
    size = abs(number)
    steps = [size >> shift for shift in range(size.bit_length())]
    sizes = {*range(5), *steps, *(size - step for step in steps)}
    sizes |= {(1 << bit) + extra for bit in range(size.bit_length()) for extra in (0, 1)}
    signed = {sign * each for each in sizes for sign in (1, -1 if number < 0 else 1)}
    return {each for each in signed if axis.low <= each <= axis.high and (each or not default)}


def _weight(axis: Axis, value: Any) -> float:
    if isinstance(value, tuple):
        return sum(_weight(axis, extent) + 0.25 for extent in value)
    if isinstance(value, int) and not isinstance(value, bool):
        return log2(1 + abs(value)) + (value < 0)
    listed = axis.listed(2)
    return log2(1 + (listed.index(value) if value in listed else len(listed)))


def plainer(axis: Axis, value: Any) -> list[Any]:
    """The values to try in place of one, the plainest first."""
    default, values = axis.default, set(axis.listed(2))
    if isinstance(value, tuple):
        values = {each for each in values if 0 not in each or each == default}
        for place, extent in enumerate(value):
            for number in _numbers_below(axis, extent, min(default)):
                values.add((*value[:place], number, *value[place + 1 :]))
        values.add(tuple(min(extent, 1) for extent in value))
    elif isinstance(value, int) and not isinstance(value, bool):
        values = {each for each in values if each or not default}
        values |= _numbers_below(axis, value, default)
    lighter = (each for each in values if _weight(axis, each) < _weight(axis, value))
    return sorted(lighter, key=lambda each: (_weight(axis, each), each))


def weight(case: Case) -> float:
    axes = case.tester.axes_at(case.level)
    weights = {name: _weight(axes[name], value) for name, value in case.values.items()}
    return sum(weights.values()) + (_PE_WEIGHT - 1) * weights["pes"]


def candidates(case: Case, *, halving: bool = False) -> list[Case]:
    """Legal cases of the same routine that are plainer, the plainest first.

    With `halving`, a program's halves and larger parts come before its smaller ones.
    """
    if case.tester.generated:
        return list({each.id: each for each in case.tester._smaller(case, halving)}.values())
    axes = case.tester.axes_at(case.level)
    options = {
        name: found
        for name, value in case.values.items()
        if not axes[name].routine and (found := plainer(axes[name], value))
    }
    if "threads" in options:  # fewer make no program shorter, and only meet other defects
        options["threads"] = [min(case.threads, axes["threads"].default)]
    plainest = {name: found[0] for name, found in options.items()}
    changes = [plainest]
    for name, found in options.items():
        changes += [{name: value} for value in found]
        # One axis often holds the fault, or is tied to the PE count, and the rest can all go.
        for pes in dict.fromkeys((plainest.get("pes", case.pes), min(2, case.pes), case.pes)):
            for value in (*found, case.values[name]):
                changes.append(plainest | {"pes": pes} | {name: value})
    made = (Case(case.tester, case.level, case.values | change) for change in changes)
    limit = weight(case)
    legal = {c.id: c for c in made if weight(c) < limit and not c.tester.objection(c)}
    return sorted(legal.values(), key=weight)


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
        case, stepped = start.case, time.monotonic()
        end = stepped + seconds
        rate = start.failures / len(start.results)
        repeats = 1 if rate == 1 else min(_MOST_COPIES, ceil(_STEADY / rate))
        options = replace(self._options, fail_fast=True, skip_oversized=True)
        if start.result.status == "timeout":  # `confirm` waits in full
            options = replace(options, timeout=options.timeout * AFTER_HANG)

        def tried(cases: Iterable[Case], times: int = repeats) -> _Round:
            deadline = min(end, stepped + patience)
            attempt = _Round(start.result.cause, deadline, self._observer, "shrinking")
            copies = [one for each in cases for one in self._repeated(each, times)]
            try:
                Supervisor(self._backend, self._library, options, attempt).run(copies)
            except _OutOfTime:
                self.out_of_time = True
            return attempt

        def change(other: Case) -> _Change:
            return frozenset(other.values.items() - case.values.items())

        settled: set[str] = set()
        passed_once: set[str] = set()  # of those: a race may yet show in them
        misleading: set[_Change] = set()  # with these, a case failed only after others
        portion = first = _FIRST_PORTION * (8 if case.tester.generated else 1)
        # Each of a program's many candidates is a new chance for a race, so all run once first.
        times = fewest = 1 if case.tester.generated else repeats
        nearest = filter(admits, self._nearest(case))
        while not self.out_of_time:
            every = candidates(case, halving=bool(misleading))
            untried = (c for c in every if c.id not in settled and change(c) not in misleading)
            waiting = {each.id: each for each in islice(filter(admits, untried), portion)}
            attempt = tried(waiting.values(), times)
            if not attempt.settled and times < repeats:
                times, portion = repeats, first
                self.tried -= len(passed_once)
                settled -= passed_once
                passed_once.clear()
                continue
            if not attempt.settled:
                # Others can also hide a failure: they move blocks, and bring the PEs into step.
                waiting = {each.id: each for each in islice(nearest, 1)}
                if not waiting:
                    return
                attempt = tried(waiting.values())
            self.tried += len(attempt.settled.keys() - settled)
            settled.update(attempt.settled)
            if times < repeats:
                passed_once |= {k for k, ran in attempt.settled.items() if ran[0].status == "pass"}
            portion = first if attempt.found else 4 * portion
            if not attempt.found:
                continue
            found = waiting[attempt.found]
            if len(waiting) > 1 and not tried([found]).found:
                # It fed on what others left, as most small candidates would.
                misleading.add(change(found))
                continue
            case, nearest, times = found, filter(admits, self._nearest(found)), fewest
            stepped = time.monotonic()
            yield Finding(case, attempt.settled[case.id], start.seconds)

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
