"""Runs generated cases launch after launch, and keeps a report that does not grow."""

import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice, takewhile
from math import ceil

from shmemtest.config.expectations import Expectations
from shmemtest.execute.execution import Execution, Setup, Totals
from shmemtest.execute.interrupts import uninterrupted
from shmemtest.fuzz import reach
from shmemtest.fuzz.draws import Draws
from shmemtest.fuzz.isolation import isolated
from shmemtest.fuzz.sequences import sequences
from shmemtest.fuzz.steering import Steering
from shmemtest.fuzz.tester import operations, series
from shmemtest.report.progress import ProgressLine
from shmemtest.report.text import clock
from shmemtest.repro.shrink import Shrinker
from shmemtest.results.records import FAILURES, Result
from shmemtest.suite.factory import parse_case
from shmemtest.suite.query import Query
from shmemtest.suite.tester import Case
from shmemtest.text import counted
from shmemtest.triage.beneath import with_layer_at_fault
from shmemtest.triage.causes import causes
from shmemtest.triage.coverage import Coverage
from shmemtest.triage.defects import calls_in
from shmemtest.triage.judging import judged
from shmemtest.triage.known_failures import KnownFailures
from shmemtest.triage.run import add_totals, new_report

_MOST_FINDINGS, _MOST_REASONS = 50, 8
_SHRINKING_SECONDS, _SECONDS_A_STEP = 180, 60
_LAUNCH_SECONDS, _LONGEST_LAUNCH = 5.0, 30.0  # they grow, once each PE count has had its turn
_FIRST_PACE = 120  # cases a second, divided among the PEs, until a launch has shown the real one
_MOST_CASES = 1000  # of one launch, whose plans are all kept
_BARREN_ROUNDS, _TURNS = 20, 3
_PASSES_KEPT = 150  # the latest passing cases, with whose calls a finding's are compared


class Campaign:
    """A fuzzing run. `report` holds what is known so far, also after a KeyboardInterrupt."""

    def __init__(
        self, setup: Setup, known: Expectations, line: ProgressLine, asked: Sequence[Query]
    ) -> None:
        """The report keeps a result for each of `asked` that has run, to show that it has."""
        self._asked = asked
        library, options = setup.library, setup.options
        self._backend, self._library, self._line = setup.backend, library, line
        self._options = replace(options, duration=0, skip_oversized=True)
        self.report = new_report(setup)
        self._totals, self._coverage = Totals(), Coverage(library.contract)
        self._listed = known.applying(self.report.environment)
        self._steering = Steering(self._listed, library.contract, options.seed)
        self._seconds, self._started = options.duration, time.monotonic()
        self._kept: dict[tuple[object, ...], Result] = {}
        self._findings: list[Result] = []
        self._shrinking = False
        self._pairs: set[str] = set()
        self._sequences: set[str] = set()
        self._passed: deque[Case] = deque(maxlen=_PASSES_KEPT)
        self._passes_by_family = Counter[str]()
        self._owed: set[int] = set()  # the PE counts that were asked for, and have not been checked
        self._paces: dict[object, float] = {}  # cases a second
        self._cases = self._programs = self._points = self._calls = self._causes = 0

    def run(self, draws: Draws) -> None:
        try:
            self._build(draws.levels)
            barren, self._owed = 0, set(draws.asked_pes)
            turns_owed = _TURNS * len(self._owed)
            for shape, cases in draws.rounds():
                checked = self._checked()
                has_had_a_round = barren > 0 or checked > 0
                if self._left() <= 0 and has_had_a_round:
                    # A PE count that was asked for gets its turn even when the time is up.
                    if not (self._owed and turns_owed):
                        break
                    if shape[0] not in self._owed:
                        continue
                    turns_owed -= 1
                self._round(shape, cases)
                barren = barren + 1 if self._checked() == checked else 0
                if self._must_stop(barren):
                    break
            self.report.complete = True
        finally:
            with uninterrupted():
                self._conclude()

    def _checked(self) -> int:
        """How many cases have passed, or have shown a new failure."""
        return self._cases + len(self._findings)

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
        started, before = time.monotonic(), self._cases
        length = min(_LONGEST_LAUNCH, max(_LAUNCH_SECONDS, (self._seconds - self._left()) / 20))
        length = min(length, max(1, self._left() / max(1, len(self._owed))))
        wanted = ceil(self._paces.get(shape, _FIRST_PACE / shape[0]) * length)
        drawn = islice(drawn, min(wanted, _MOST_CASES))
        # Steering plans each case. If that is slow, the rest would get no time to run either.
        drawn = takewhile(lambda _: time.monotonic() < started + length / 2, drawn)
        cases = [case for each in drawn for case in self._steering.steered(each)]
        until = min(started + self._left(), time.monotonic() + 2 * length)
        setup = Setup(self._backend, self._library, replace(self._options, until=until))
        if failure := self._first_new_failure(setup, cases):
            self._findings.append(failure.result)
            self._investigate(failure)
        elif passed := self._cases - before:
            self._paces[shape] = passed / (time.monotonic() - started)

    def _first_new_failure(self, setup: Setup, cases: list[Case]) -> Execution | None:
        """Runs the cases and counts their results, until one fails that no list excuses."""
        known = KnownFailures(self._library.contract, self._listed)
        with closing(judged(setup, cases, self._progress, self._totals, known)) as executions:
            for execution in executions:
                result = self._listed.excused(execution.result)
                self._coverage.add(execution)
                if execution.ran:
                    self._owed.discard(result.pes)
                if result.status in FAILURES and not result.of_launch:
                    return execution._replace(result=result)
                if result.status != "not_run":
                    self._line.tell(result)
                    self._count(result)
                if result.status == "pass":
                    self._note_pass(execution)
                elif result.status in FAILURES:
                    break
        return None

    def _note_pass(self, execution: Execution) -> None:
        assert execution.outline
        case, called = execution.case, {routine.family for routine in execution.outline.calls}
        self._cases += 1
        self._calls += execution.result.calls
        self._passed.append(case)
        self._passes_by_family.update(called)
        if not case.tester.generated:
            self._points += 1
            return
        self._programs += len(series(case))
        ops = operations(case)
        made = [op for op in ops if {op.call, f"set_{op.call}"} & called]
        self._pairs.update(reach.pairs(made, case))
        self._sequences |= sequences(ops, case.pes, called)

    def _progress(self, activity: str, done: int, total: int) -> None:
        def line() -> str:
            parts = [f"{clock(max(0, self._left()))} left", counted(self._programs, "program")]
            if self._points:
                parts.append(counted(self._points, "point"))
            parts += [counted(self._calls, "call"), counted(self._causes, "cause")]
            if self._shrinking:
                parts.append("shrinking")
            return ", ".join(parts)

        self._line.show(line)

    def _count(self, result: Result) -> None:
        """Keeps the first result of each kind, and only counts the others in it."""
        answers = tuple(query.includes(result.id) for query in self._asked)
        kind = (result.tester, result.level, result.pes, result.status, result.reason, answers)
        why: object = result.id if result.of_launch else result.signature or result.message
        if sum(key[:-1] == kind for key in self._kept if why) >= _MOST_REASONS:
            why = next(key[-1] for key in self._kept if key[:-1] == kind and key[-1])
        if first := self._kept.get((*kind, why)):
            result = replace(first, more=first.more + 1, calls=first.calls + result.calls)
        self._kept[(*kind, why)] = result

    def _investigate(self, failed: Execution) -> None:
        """Shrinks the latest finding, and steers later cases round it."""
        self._shrinking = True
        setup, first = Setup(self._backend, self._library, self._options), failed.result
        shrinker = Shrinker(setup, self._progress)
        trail, admits = [], self._steering.admits
        start = best = isolated(shrinker, first, failed.before, admits)
        if start.failures and not self._listed.excusing(start.result):
            for step in shrinker.steps(start, _SHRINKING_SECONDS, admits, _SECONDS_A_STEP):
                trail.append(step)
                self._findings[-1] = step.result
            best = shrinker.confirm(start, trail, None)
        if self._listed.excusing(best.result):  # a known failure must not stand for the new one
            result, case, race = first, parse_case(first.id), True
            alone = "Alone it shows only a known failure: a race, or harm from an earlier case."
        else:
            result, case = best.result if best.failures else first, best.case
            race = best.failures < len(best.results)
            rare = "." if best.failures else ": a rare race, or harm from an earlier case."
            alone = f"It failed in {best.rate} alone{rare}"
        details, steps = [*result.details, alone], 0
        with suppress(Exception):  # a case that does not build has no plan
            steps = case.plan(self._library.contract, self._options.seed).length()
        if case.id != first.id:
            details.append(f"Shrunk to {counted(steps, 'step')} from {first.id}")
        result = replace(result, race=race, steps=steps, details=tuple(details))
        result = self._avoided(result, [first, *(step.result for step in trail)])
        (result,) = with_layer_at_fault(setup, [result], self._progress) or [result]
        self._line.tell(result)
        self._findings[-1], self._shrinking = result, False
        self._causes = len(causes(self._findings))

    def _avoided(self, finding: Result, trail: list[Result]) -> Result:
        """Blames the suspect that has passed least often, and steers later cases round it."""
        if not (finding.failure and finding.failure.calls):
            return finding
        calls = sorted(
            finding.failure.calls, key=lambda call: self._passes_by_family[call["family"]]
        )
        name, family = calls[0]["routine"], calls[0]["family"]
        failing = [calls[0]]
        for failure in filter(None, (step.failure for step in trail)):
            failing += [call for call in failure.calls if call["routine"] == name][:1]
        contract = self._library.contract
        passing = [call for case in self._passed for call in calls_in(case, contract, family)]
        self._steering.avoid(finding.status, failing, passing)
        failure = replace(finding.failure, routine=name, family=family, calls=tuple(calls))
        return replace(finding, failure=failure, good_calls=(*finding.good_calls, *passing))

    def _conclude(self) -> None:
        report = self.report
        report.results = list(
            {each.id: each for each in (*self._kept.values(), *self._findings)}.values()
        )
        report.results.sort(key=lambda result: (result.tester, result.level))
        report.coverage = self._coverage.to_record() | {
            "pairs_reached": sorted(self._pairs),
            "sequences_reached": sorted(self._sequences),
        }
        totals = replace(self._totals, build_seconds=report.seconds["build"])
        add_totals(report, totals, time.monotonic() - self._started)
        for reason, number in self._steering.avoided.most_common():
            report.notes.append(f"Steered round {number:,} times: {reason}")
