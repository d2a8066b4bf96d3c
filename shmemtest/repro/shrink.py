"""Looks for the plainest case that fails as a given one does."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil, inf
from typing import Any

from shmemtest.backends.base import Progress
from shmemtest.errors import Unsupported
from shmemtest.execute.execution import Setup, Totals
from shmemtest.execute.options import AFTER_HANG
from shmemtest.repro.candidates import candidates
from shmemtest.repro.search import Pass, ShrinkSearch
from shmemtest.results.records import FAILURES, Result
from shmemtest.suite.tester import Case
from shmemtest.text import counted
from shmemtest.triage.judging import judged

_STEADY = 3  # launches that must all fail before a failure is taken to be steady
_TRIES, _TRYING_SECONDS = 5, 15
_FIRST_BATCH = 8  # of the candidates: a run tells nothing until its whole batch has ended
_MOST_COPIES = 256
_NEAREST = 12  # of the shorter programs: those that get a launch of their own
_LONG = 30  # steps
_QUICK_SECONDS = 10
Admits = Callable[[Case, Result], bool]
"""Says whether a candidate's failure may be taken for the same defect, and not for a known one."""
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
    """How long its first launch took, less any wait for a hang."""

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

    def fails_like(self, other: Result) -> bool:
        """Whether another result is the same failure as this finding's."""
        own, theirs = self.result.failure, other.failure
        if not (own and theirs) or (other.status, theirs.during) != (
            self.result.status,
            own.during,
        ):
            return False
        # In a random program, a later call may be the one that shows what an earlier one did.
        if self.case.tester.generated and other.status != "crash":
            return (own.symptom == "stray") == (theirs.symptom == "stray")
        families = {call["family"] for call in theirs.calls}
        same_call = not own.calls or own.calls[0]["family"] in families
        return same_call and (theirs.may_be([own.symptom]) or own.may_be([theirs.symptom]))


class Shrinker:
    """Runs a failing case alone, and then ever plainer cases, for as long as they fail alike."""

    def __init__(self, setup: Setup, progress: Progress) -> None:
        self._setup, self._progress = setup, progress
        self.contract = setup.library.contract
        self.tried = 0
        self.out_of_time = False

    def examine(self, finding: Finding, tries: int | None) -> Finding:
        """Runs its case alone, until the tries are used up or it has proved to fail every time.

        While it passes quickly, each launch runs it more often than the last.
        """
        copies = 1
        for _ in attempts(tries, lambda: finding.failures):
            totals, started = Totals(), time.monotonic()
            cases = _repeated(self._setup, finding.case, copies)
            with closing(judged(self._setup, cases, self._progress, totals)) as executions:
                for execution in executions:
                    if execution.result.status != "not_run":
                        finding.results.append(execution.result)
            busy = time.monotonic() - started - totals.build_seconds - totals.hang_seconds
            finding.seconds = finding.seconds or busy
            steady = finding.failures == len(finding.results) >= _STEADY
            if steady or finding.result.status not in ("pass", *FAILURES):
                break
            if not finding.failures and busy < finding.seconds + 2 < _QUICK_SECONDS:
                copies = min(_MOST_COPIES, 4 * copies)
        return finding

    def steps(
        self,
        start: Finding,
        seconds: float,
        admits: Admits = lambda case, failure: True,
        patience: float = inf,
    ) -> Iterator[Finding]:
        """Ever plainer cases that fail in the same way, with no other case in the launch.

        It ends after `seconds`, or after `patience` without a step.
        """
        search = ShrinkSearch(start.case, seconds, patience)

        def progress(activity: str, done: int, total: int) -> None:
            search.check_time()
            self._progress("shrinking", done, total)

        options = replace(self._setup.options, skip_oversized=True)
        if start.result.status == "timeout":  # `confirm` waits in full
            options = replace(options, timeout=options.timeout * AFTER_HANG)
        trials = _Trials(replace(self._setup, options=options), progress, start, admits)
        for case in search.steps(*trials.passes()):
            yield Finding(case, trials.results[case.id], start.seconds)
        self.tried += len(trials.results)
        self.out_of_time = search.out_of_time

    def first_failing(self, like: Finding, cases: list[Case], admits: Admits) -> Case | None:
        """Runs the cases in one launch, and stops at the first that fails as `like` does."""
        return _Trials(self._setup, self._progress, like, admits).first_failing(cases, 1)

    def confirm(self, start: Finding, trail: Sequence[Finding], tries: int | None) -> Finding:
        """The last case of the trail that also fails alone."""
        for step in reversed(trail):
            finding = self.examine(Finding(step.case), tries)
            if start.fails_like(finding.result):
                return finding
        return start


class _Trials:
    """Proposes plainer cases and runs them, remembering what became of each."""

    def __init__(self, setup: Setup, progress: Progress, start: Finding, admits: Admits) -> None:
        self._setup, self._progress, self._start, self._admits = setup, progress, start, admits
        rate = start.failures / len(start.results)
        self._repeats = 1 if rate == 1 else min(_MOST_COPIES, ceil(_STEADY / rate))
        self._generated, self._best = start.case.tester.generated, start.case
        self.results: dict[str, list[Result]] = {}
        self._settled: dict[str, float] = {}  # by id: for how many runs its outcome stands
        self._misleading: set[_Change] = set()  # with these, a case failed only after others

    def passes(self) -> list[Pass[Case]]:
        # Each of a program's many candidates is a new chance for a race, so all run once first.
        counts = sorted({1, self._repeats}) if self._generated else [self._repeats]
        batched = [Pass(partial(self._untried, n), partial(self._in_batches, n)) for n in counts]
        return [*batched, Pass(self._nearest, self._one_by_one)]

    def _untried(self, times: int, case: Case) -> Iterator[Case]:
        """The candidates that have not had so many runs. It goes round until there are none."""
        self._best, found_one = case, True
        while found_one:
            found_one, misleading = False, len(self._misleading)
            for each in candidates(case, halving=bool(self._misleading)):
                if len(self._misleading) > misleading:
                    break  # the order has changed
                is_new = self._settled.get(each.id, 0) < times
                if is_new and self._change(each) not in self._misleading:
                    found_one = True
                    yield each

    def _in_batches(self, times: int, proposed: Iterator[Case]) -> Case | None:
        size = first_size = 8 * _FIRST_BATCH if self._generated else _FIRST_BATCH
        while batch := _take_distinct(proposed, size):
            if not (found := self.first_failing(batch, times)):
                size *= 4
            elif len(batch) == 1 or self.first_failing([found], self._repeats):
                return found
            else:  # it fed on what other cases had left, as most small candidates would
                self._misleading.add(self._change(found))
                size = first_size
        return None

    def _nearest(self, case: Case) -> list[Case]:
        """The candidates of a program that save the fewest steps, and so most likely still fail.

        A long program would shrink too slowly by those, so some that save up to half come first.
        """
        contract, seed, lengths = self._setup.library.contract, self._setup.options.seed, {}
        for each in (case, *candidates(case)) if self._generated else ():
            with suppress(Unsupported):
                lengths[each] = each.plan(contract, seed).length()
        shorter = [each for each in lengths if lengths[each] < lengths[case]]
        shorter.sort(key=lambda each: -lengths[each])
        large = [
            each for each in shorter[_NEAREST:] if lengths[each] >= max(_LONG, lengths[case] / 2)
        ]
        return large[:: -1 - len(large) // _NEAREST] + shorter[:_NEAREST]

    def _one_by_one(self, proposed: Iterator[Case]) -> Case | None:
        """Other cases can also hide a failure: they move blocks, and bring the PEs into step."""
        return next((each for each in proposed if self.first_failing([each], self._repeats)), None)

    def first_failing(self, batch: list[Case], times: int) -> Case | None:
        """Runs each case so many times, and stops at the first that fails in the right way."""
        copies = [copy for each in batch for copy in _repeated(self._setup, each, times)]
        results: dict[str, list[Result]] = {}
        found = None
        with closing(judged(self._setup, copies, self._progress)) as executions:
            for case, result, *_ in executions:
                if result.status != "not_run":
                    results.setdefault(case.id, []).append(result)
                if self._start.fails_like(result) and self._admits(case, result):
                    found = case
                    break
        self.results |= results
        for case_id, own in results.items():
            self._settled[case_id] = times if own[0].status == "pass" else inf
        if not results:
            self._settled |= {each.id: inf for each in batch}
        return found

    def _change(self, candidate: Case) -> _Change:
        return frozenset(candidate.values.items() - self._best.values.items())


def _take_distinct(cases: Iterator[Case], most: int) -> list[Case]:
    """The next cases, up to the first that comes again."""
    taken: dict[str, Case] = {}
    for case in cases:
        if case.id in taken:
            break
        taken[case.id] = case
        if len(taken) == most:
            break
    return list(taken.values())


def _repeated(setup: Setup, case: Case, times: int) -> list[Case]:
    """So many copies of a case for one launch; but just one, if it needs a launch to itself."""
    with suppress(Unsupported):
        if times > 1 and not case.plan(setup.library.contract, 0).startup.alone:
            return [case] * times
    return [case]
