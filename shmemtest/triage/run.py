"""A whole run: judges the cases, collects their results in a report, and looks into failures."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from math import inf

from shmemtest.backends.base import Progress
from shmemtest.execute.execution import Execution, Setup, Totals
from shmemtest.execute.outline import blank_result
from shmemtest.execute.scheduler import no_progress
from shmemtest.execute.survey import survey_of
from shmemtest.results.records import FAILURES, Report, Result, Signature
from shmemtest.results.repeats import merged
from shmemtest.suite.tester import Case
from shmemtest.text import counted, some
from shmemtest.triage.beneath import with_layer_at_fault
from shmemtest.triage.budget import in_order_of_worth
from shmemtest.triage.coverage import Coverage
from shmemtest.triage.defects import with_good_calls
from shmemtest.triage.judging import judged
from shmemtest.triage.known_failures import KnownFailures, KnownList
from shmemtest.triage.localisation import with_suspected_routines
from shmemtest.triage.reference_check import doubts_about_tester

_PREDECESSORS_NAMED = 3
_MOST_RUN_ALONE = 20
_IN_TIME = 0.75  # of a budget; later than this, doubtful cases are not timed again
MOST_TIMED_AGAIN = 20  # further launches of a case whose timing is in doubt


def new_report(setup: Setup) -> Report:
    notes = [setup.library.caveat] if setup.library.caveat else []
    seconds = {"total": 0.0, "build": 0.0, "hangs": 0.0}
    return Report(setup.environment(), notes=notes, seconds=seconds)


def add_totals(report: Report, totals: Totals, seconds: float) -> None:
    report.environment["hosts"] = totals.hosts
    spent = {"total": seconds, "build": totals.build_seconds, "hangs": totals.hang_seconds}
    report.seconds = {name: round(value, 2) for name, value in spent.items()}


class Run:
    """`report` holds what is known so far, also once `fill` has raised KeyboardInterrupt."""

    def __init__(
        self, setup: Setup, progress: Progress = no_progress, *, for_drafting: bool = False
    ) -> None:
        """With `for_drafting`, the report can also tell the conditions of its known failures."""
        self._explained = (*FAILURES, "xfail") if for_drafting else FAILURES
        self.report = new_report(setup)
        self._setup, self._progress = setup, progress
        self._totals, self._coverage = Totals(), Coverage(setup.library.contract)
        self._results: dict[str, Result] = {}
        self._executions: dict[str, Execution] = {}  # for each case, the one that it stands for
        self._first_failures: dict[tuple[str, Signature | None], Execution] = {}

    def fill(
        self,
        cases: Sequence[Case],
        listed: KnownList | None = None,
        show: Callable[[Result], None] = lambda result: None,
        to_time_again: Callable[[Report], Collection[str]] = lambda report: (),
    ) -> Report:
        """A failure that is `listed` becomes `xfail` at once, so it does not trip --fail-fast.

        `to_time_again` names the cases that need one more launch, and is asked again after it.
        """
        setup, report, started = self._setup, self.report, time.monotonic()
        listed = listed or KnownList()

        def take(execution: Execution) -> Result:
            result = self._keep(execution._replace(result=listed.excused(execution.result)))
            show(result)
            return result

        known = KnownFailures(setup.library.contract, listed)
        executions = in_order_of_worth(setup, cases, self._progress, self._totals, known)
        stopped = False
        try:
            with closing(executions):
                for execution in executions:
                    result = take(execution)
                    if setup.options.fail_fast and result.status in FAILURES:
                        self._stop_at(result, cases)
                        stopped = True
                        break
            if setup.options.duration:
                first, repeats = setup.options.seed, self._totals.repeats
                seeds = f"seeds {first} to {first + repeats - 1}"
                report.notes.append(f"Ran {counted(repeats, 'time')}, with {seeds}.")
            self._note_stalls()
            if setup.options.budget < inf and not stopped:
                self._note_share(cases)
            if not stopped and time.monotonic() - started < setup.options.budget * _IN_TIME:
                self._time_again(cases, to_time_again, take)
            if time.monotonic() - started < setup.options.budget:
                self._run_failures_alone(take)
                told = with_layer_at_fault(setup, list(self._results.values()), self._progress)
                self._results |= {result.id: result for result in told}
            report.complete = True
        except KeyboardInterrupt:
            self._note_interrupt(cases)
            raise
        finally:
            self._write_results(self._results, cases)
            report.coverage = self._coverage.to_record()
            add_totals(report, self._totals, time.monotonic() - started)
            # This comes last, so that an interrupt in it loses no result.
            contract = setup.library.contract
            results = with_suspected_routines(self._results, self._executions, contract)
            if report.complete:
                results = with_good_calls(results, self._executions, contract, self._explained)
            self._write_results(results, cases)
        return report

    def _write_results(self, known: Mapping[str, Result], cases: Sequence[Case]) -> None:
        of_launches = [result for result in known.values() if result.of_launch]
        self.report.results = of_launches + [known[case.id] for case in cases if case.id in known]

    def _keep(self, execution: Execution) -> Result:
        result = execution.result
        self._coverage.add(execution)
        if result.status in FAILURES and not (result.of_launch or result.unbuilt):
            kind = (result.tester, result.signature)
            if self._first_failures.setdefault(kind, execution) is execution:
                doubts = doubts_about_tester(self._setup, execution.case, execution.seed)
                result = replace(result, details=(*result.details, *doubts))
        earlier = self._results.get(result.id)
        self._results[result.id] = merged(earlier, result) if earlier else result
        if not earlier or self._results[result.id].status != earlier.status:
            self._executions[result.id] = execution._replace(launch=())
        return result

    def _stop_at(self, failure: Result, cases: Sequence[Case]) -> None:
        backend, message = self._setup.backend.name, f"stopped at {failure.id}"
        for case in cases:
            if case.id not in self._results:
                self._results[case.id] = blank_result(
                    case, backend, "not_run", message, caused_by=failure.id, stopped=True
                )
        if self._setup.options.repeat > 1:  # a case that has a result may still lack repeats
            self.report.cut_short = True
            self.report.notes.append("A failure stopped the run before all its repeats were done.")

    def _note_stalls(self) -> None:
        """Our own load may have stalled them, but so may a race in the library."""
        stalled = map(self._results.get, dict.fromkeys(self._totals.stalled_beside_others))
        if ids := [result.id for result in stalled if result and result.status == "pass"]:
            told = "Stalled beside other launches, but passed alone"
            self.report.notes.append(f"{told}: {some(ids)}. To look for a race, use -j 1 --repeat.")

    def _note_share(self, cases: Sequence[Case]) -> None:
        ended = sum(case.id in self._results for case in cases)
        if ended < len(cases):
            share = f"{ended:,} of {counted(len(cases), 'case')} ({100 * ended // len(cases)}%)"
            lacked = sum(result.status == "unsupported" for result in self._results.values())
            told = f", of which {lacked:,} are unsupported" if lacked else ""
            self.report.notes.append(f"The budget allowed {share}{told}.")
            self.report.environment["budget"] = {"ran": ended, "selected": len(cases)}

    def _note_interrupt(self, cases: Sequence[Case]) -> None:
        """A tester that has begun gets results for all its cases, so that it shows as no pass."""
        ran = (result for result in self._results.values() if result.status != "unsupported")
        begun, backend = {(result.tester, result.level) for result in ran}, self._setup.backend.name
        for case in cases:
            if case.id not in self._results and (case.tester.name, case.level) in begun:
                left = blank_result(case, backend, "not_run", "interrupted", stopped=True)
                self._results[case.id] = left

    def _time_again(
        self,
        cases: Sequence[Case],
        wanted: Callable[[Report], Collection[str]],
        take: Callable[[Execution], object],
    ) -> None:
        for _ in range(MOST_TIMED_AGAIN):
            self._write_results(self._results, cases)
            if not (ids := wanted(self.report)):
                return
            # A pair of PEs is judged against the other pairs, so those are timed again with it.
            keys = {case.id: repr(survey_of(case) or case.id) for case in cases}
            chosen = {keys[case_id] for case_id in ids}
            again = [case for case in cases if keys[case.id] in chosen]
            for execution in self._launched_again(again, self._setup.options.seed, "timing again"):
                take(execution)

    def _run_failures_alone(self, take: Callable[[Execution], object]) -> None:
        """One case can spoil the next, so run the first failure of each kind again by itself."""
        firsts = self._first_failures.values()
        in_company = [each for each in firsts if len(each.launch) > 1 and not each.result.race]
        for execution in in_company[:_MOST_RUN_ALONE]:
            again = self._launched_again([execution.case], execution.seed, "running failures alone")
            for each in again:
                if each.result.of_launch:
                    take(each)
            result = self._results[execution.case.id]
            if any(each.result.signature == result.signature for each in again):
                self._results[result.id] = replace(result, fails_alone=True)
            elif any(each.result.status == "pass" for each in again):
                before = execution.before
                last = ", ".join(before[-_PREDECESSORS_NAMED:]) or "none"
                told = (
                    "It passed when run alone: a race, or harm from another case. "
                    f"{len(before)} ran before it; the last: {last}"
                )
                details = (*result.details, told)
                self._results[result.id] = replace(result, race=True, details=details)

    def _launched_again(self, cases: Sequence[Case], seed: int, activity: str) -> list[Execution]:
        """Runs these cases once more, without the others and whatever the quarantine holds."""

        def progress(_: str, done: int, total: int) -> None:
            self._progress(activity, done, total)

        options = replace(self._setup.options, seed=seed, repeat=1, duration=0, jobs=1)
        once = replace(self._setup, options=options)
        return list(judged(once, cases, progress, self._totals))
