"""Runs cases in batches on one set of PEs, and restarts those after a crash or a hang."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import filterfalse

from shmemtest.backends.launch_failure import LaunchFailure
from shmemtest.execute.batch import Request
from shmemtest.execute.cost import case_seconds
from shmemtest.execute.execution import Advisor, Execution, Skip
from shmemtest.execute.inspection import Inspection
from shmemtest.execute.launch import Launch
from shmemtest.execute.outline import Outline, first_request
from shmemtest.execute.survey import Survey, TimedRun, take_survey
from shmemtest.execute.timing import Stopwatch, Times
from shmemtest.execute.verification import Verifier, amended, places
from shmemtest.plan.memory import GUARD
from shmemtest.results.records import FAILURES, Failure, Result
from shmemtest.text import counted

_BATCH_CASES, _BATCH_STEPS = 128, 50_000
_SLOWEST_BYTES_PER_SECOND = 20e6  # one large step may take this long without being stuck
_MOST_FAILURES_IN_A_ROW = 3  # of the launch, outside any case; then the remaining cases are not run


@dataclass
class _NotPassed(Exception):
    """Ends the timing of a case whose data was wrong."""

    execution: Execution


class Driver:
    """Runs the cases of one `Launch`."""

    def __init__(self, launch: Launch, advisor: Advisor) -> None:
        self._launch, self._advisor = launch, advisor
        self._options, self._contract = launch.setup.options, launch.setup.library.contract
        self._verifier = Verifier(launch.setup)
        self._launch_failures: list[Execution] = []  # failures outside any case, not yet yielded
        self._failed_in_a_row: list[Result] = []
        self._last: Outline | None = None
        self._timed: TimedRun | None = None  # the latest case that gave a measurement
        self._surveying = False
        self._refused_once: set[str] = set()

    def run(self) -> Iterator[Execution]:
        queue = deque(self._launch.outlines)
        while queue and (not self._last or time.monotonic() < self._options.until):
            if skipped := self._skipped(queue[0]):
                queue.popleft()
                yield skipped
                continue
            started = time.monotonic()
            if pairs := take_survey(queue):
                executions = self._survey(pairs)
            else:
                batch = self._next_batch(queue)
                executions = self._clear_of_late_data(self._attempt(batch), is_last=not queue)
                settled = {id(execution.outline) for execution in executions}
                queue.extendleft(each for each in reversed(batch) if id(each) not in settled)
            yield from self._reported(self._charged(executions, time.monotonic() - started))
        self._finish()
        yield from self._reported([])

    def skip_all(self, reason: str, cause: Result) -> Iterator[Execution]:
        """Runs nothing, and gives every case as skipped for this reason."""
        return (self._verifier.skipped(each, Skip(reason, cause)) for each in self._launch.outlines)

    def _charged(self, executions: list[Execution], seconds: float) -> list[Execution]:
        """Shares a batch's time, with any start of the library, among its cases by their cost."""
        backend = self._launch.setup.backend
        costs = [case_seconds(each.outline, backend) if each.outline else 0 for each in executions]
        scale = seconds / (sum(costs) or 1)
        return [
            each._replace(result=replace(each.result, seconds=round(cost * scale, 5)))
            for each, cost in zip(executions, costs, strict=True)
        ]

    def _reported(self, executions: list[Execution]) -> Iterator[Execution]:
        """The launch's own failures come first, since the cases after them may name them."""
        executions, self._launch_failures = [*self._launch_failures, *executions], []
        any_failed = any(each.result.status in FAILURES for each in executions)
        history = tuple(self._launch.history) if any_failed else ()
        return (execution._replace(launch=history) for execution in executions)

    def _skipped(self, outline: Outline) -> Execution | None:
        skip = None
        if len(self._failed_in_a_row) >= _MOST_FAILURES_IN_A_ROW:
            skip = Skip("the launch keeps failing", self._failed_in_a_row[-1])
        elif not self._surveying:  # what befalls one pair of PEs says nothing of the others
            skip = self._advisor.reason_to_skip(outline)
        return self._verifier.skipped(outline, skip) if skip else None

    def _next_batch(self, queue: deque[Outline]) -> list[Outline]:
        """Takes from the queue as many cases as can be loaded and run together."""
        batch = [queue.popleft()]
        used, steps = list(batch[0].footprint), batch[0].steps
        passed_over = []
        while queue and len(batch) < _BATCH_CASES and not batch[0].case.timed:
            outline = queue[0]
            if self._skipped(outline):  # it waits, so as not to cut the batch short
                passed_over.append(queue.popleft())
                continue
            used = [_aligned(a) + b for a, b in zip(used, outline.footprint, strict=True)]
            steps += outline.steps
            fits = all(_aligned(a) <= b for a, b in zip(used, self._launch.footprint, strict=True))
            # A PE that ran ahead into a polling loop may stall its peers in their earlier case.
            if not fits or steps > _BATCH_STEPS or outline.case.timed or outline.polls:
                break
            if outline.may_end_launch and not batch[0].may_end_launch:
                break  # or the cases before it would have to run again
            batch.append(queue.popleft())
        queue.extendleft(reversed(passed_over))
        return batch

    def _attempt(self, batch: list[Outline]) -> list[Execution]:
        """Runs a batch. If the launch fails, some or all of its cases are left for another try."""
        first = batch[0]
        try:
            workers = self._launch.workers(lambda: self._advisor.note_slow_start(first))
        except LaunchFailure as ending:
            return self._after_failed_start(first, ending)
        self._last = batch[-1]
        if first.startup.threads and not workers.threads:
            reason = "the library did not grant the thread level that was asked for"
            refusals = (self._verifier.ended(each, "unsupported", reason) for each in batch)
            return [refusal._replace(refused="threads") for refusal in refusals]
        requests = [first_request(each.case, self._options) for each in batch]
        self._launch.history += [request.id for request in requests]
        try:
            if first.case.timed:
                measured = self._measure(first, requests)
                self._failed_in_a_row.clear()
                return [measured]
            inspections = list(zip(*self._run(batch, requests), strict=True))
        except LaunchFailure as ending:
            is_meant_to_exit = first.startup.exit_codes and ending.during == "case"
            if is_meant_to_exit and ending.kind in ("crash", "aborted"):
                return [self._check_exit(first, ending)]
            return self._after_failure(ending, batch, requests)
        self._failed_in_a_row.clear()
        executions = list(map(self._verifier.checked, batch, requests, inspections))
        any_failed = any(each.result.status == "fail" for each in executions)
        if any_failed and (limit := workers.limit_in_output()):
            return self._after_complaint(limit, batch, executions)
        if first.startup.alone and executions[0].result.status == "pass":
            if first.startup.exit_codes:
                return [self._wrong_exit(first, "the job did not end")]
            return [self._finish() or executions[0]]
        if any(found.get("overrun") for by_pe in inspections for found in by_pe):
            return self._rerun_after_overrun(batch, executions)
        return executions

    def _alone(self, outline: Outline) -> Execution:
        """Runs one case in a batch of its own, trying again until it has a result."""
        executions: list[Execution] = []
        while not executions:
            skipped = self._skipped(outline)
            executions = [skipped] if skipped else self._attempt([outline])
        return executions[0]

    def _run(self, batch: list[Outline], requests: list[Request]) -> list[list[Inspection]]:
        """Has the PEs run a batch, and returns each one's inspections. Raises `LaunchFailure`."""

        def is_known_hang(stall: LaunchFailure) -> bool:
            place = _blamed_place(stall)
            plan = requests[place].plan(self._contract)
            stalled = self._verifier.interrupted(batch[place], plan, place, stall)
            return self._advisor.is_known_hang(stalled)

        largest = max(sum(each.footprint) * each.case.pes for each in batch)
        patience = self._options.timeout + round(largest / _SLOWEST_BYTES_PER_SECOND)
        return self._launch.workers().run(requests, patience, is_known_hang)

    def _after_complaint(
        self, limit: LaunchFailure, batch: list[Outline], executions: list[Execution]
    ) -> list[Execution]:
        """Some cases went wrong in a batch in which the library met a limit of the machine."""
        self._launch.close()  # what the library lacked may have left it in disorder
        return [
            self._limited(limit, batch, outline) if each.result.status == "fail" else each
            for outline, each in zip(batch, executions, strict=True)
        ]

    def _limited(self, limit: LaunchFailure, batch: list[Outline], outline: Outline) -> Execution:
        """Makes a failure an error, unless another case met the limit and this one fails alone."""
        if batch[1:] and (again := self._alone(outline)).result.status != "pass":
            return again
        failure = Failure("error", machine_limit=limit.machine_limit)
        return self._verifier.failed(outline, failure, limit.text, output=limit.output)

    def _clear_of_late_data(self, executions: list[Execution], *, is_last: bool) -> list[Execution]:
        """Data that is still on its way would land in a later case, so this ends the launch.

        Within a batch only allocated blocks are used twice. So a later case that allocates and has
        failed is left out here, to be run again.
        """
        for place, execution in enumerate(executions, 1):
            if execution.result.status == "fail" and self._advisor.is_known_to_come_late(execution):
                kept = executions[:place] + list(filterfalse(_may_be_spoilt, executions[place:]))
                if not is_last or len(kept) < len(executions):
                    self._launch.close()
                return kept
        return executions

    def _rerun_after_overrun(
        self, batch: list[Outline], executions: list[Execution]
    ) -> list[Execution]:
        """A write past a guard lands in the next cases' buffers, so run each failure alone."""
        failed = [place for place, each in enumerate(executions) if each.result.status == "fail"]
        if len(failed) < 2:
            return executions
        again = {place: self._alone(batch[place]) for place in failed}
        if all(each.result.status == "pass" for each in again.values()):
            return executions  # with no culprit, nobody is cleared
        return [again.get(place, each) for place, each in enumerate(executions)]

    # Timing

    def _measure(self, outline: Outline, requests: list[Request]) -> Execution:
        """Times a case. It leaves the latest request in `requests`, to place a failure in."""
        workers, passed = self._launch.workers(), []

        def run(request: Request) -> Times:
            requests[0] = request
            inspections = [own[0] for own in self._run([outline], requests)]
            execution = self._verifier.checked(outline, request, inspections)
            if execution.result.status != "pass":
                raise _NotPassed(execution)
            passed.append(execution)
            return [inspection["times"] for inspection in inspections]

        case = outline.case
        watch = Stopwatch(run, requests[0], requests[0].plan(self._contract), self._options)
        try:
            samples = watch.calibrated(brief=case.timing == "overlap" or bool(case.named_pairs))
            timed = watch.measurement(case.timing, samples, workers.host_names)
        except _NotPassed as stop:
            return stop.execution
        self._timed = TimedRun(amended(passed[-1], measurement=timed), samples, workers.host_names)
        return self._timed.execution

    def _survey(self, pairs: list[Outline]) -> list[Execution]:
        """Times many pairs of PEs. Failures come last, so that --fail-fast loses no result."""
        options = self._options

        def attempt(outline: Outline, iterations: int | None) -> TimedRun:
            self._launch.cases_ahead, self._timed = survey.timed, None
            self._options = replace(
                options, bench=True, iterations=options.iterations or iterations
            )
            execution = self._alone(outline)
            evidence = execution.evidence._replace(ended_launch=False)
            return self._timed or TimedRun(execution._replace(evidence=evidence), None, ())

        survey = Survey(pairs, attempt, options.pair_slowdown, fail_fast=options.fail_fast)
        self._surveying = True
        found = survey.run()
        self._options, self._surveying, self._launch.cases_ahead = options, False, 0
        settled = [execution for execution in found if execution]
        settled.sort(key=lambda each: each.result.status in (*FAILURES, "error"))
        skip = Skip("other pairs keep failing", settled[-1].result)
        left = (outline for outline, each in zip(pairs, found, strict=True) if not each)
        return settled + [self._verifier.skipped(outline, skip) for outline in left]

    # The end of a launch, in the usual way or not

    def _finish(self) -> Execution | None:
        """Ends the library. Returns the failure, if that is the last case's own result."""
        ran = len(self._launch.history)
        try:
            self._launch.finish()
        except LaunchFailure as ending:
            assert self._last
            self._close(ending, self._start_and_finish)
            told = f"The launch had run {counted(ran, 'case')}."
            execution = self._outside_cases(self._last, ending, told)
            return None if execution.result.of_launch else execution
        return None

    def _start_and_finish(self) -> None:
        self._launch.workers()
        self._launch.finish()

    def _close(self, ending: LaunchFailure, try_again: Callable[[], object]) -> None:
        """Closes a failed launch. If the launcher ended it, that is a crash only if it recurs."""
        self._launch.close(ending)
        if ending.kind == "aborted":
            ending.kind = "error"
            try:
                try_again()
            except LaunchFailure as second:
                ending.kind = "crash" if second.kind in ("aborted", "crash") else "error"
                self._launch.close(second)
            if ending.kind == "error":
                ending.text += ", but not on a second try"

    def _outside_cases(self, outline: Outline, ending: LaunchFailure, *details: str) -> Execution:
        execution = amended(self._verifier.of_launch(outline, ending), *details)
        if execution.result.of_launch:
            self._launch_failures.append(execution)
        return execution

    def _check_exit(self, outline: Outline, ending: LaunchFailure) -> Execution:
        """For a case that is meant to end the job, with one of certain statuses."""
        status, wanted = self._launch.workers().release(), outline.startup.exit_codes
        self._launch.close()
        got = "some PEs kept running" if status is None else f"the job ended with status {status}"
        killed = [f"PE {pe} {how}" for pe, how in ending.culprits.items() if how.signal]
        # A user's launcher may report any failure by a status of its own, as torchrun does.
        own_launcher = self._launch.setup.backend.settings.launcher
        of_pes = [how.code for how in ending.culprits.values()] if status and own_launcher else []
        if status == 0 and killed:  # a worker passes on no status for a signal
            got = killed[0]
        elif status in wanted or any(code and code in wanted for code in of_pes):
            return self._verifier.ended(outline, "pass")
        message = f"{got}; expected status {' or '.join(map(str, wanted))}"
        return amended(self._wrong_exit(outline, message), output=ending.output)

    def _wrong_exit(self, outline: Outline, message: str) -> Execution:
        return self._verifier.failed(outline, Failure("exit"), message, rule="GEN-10")

    def _after_failed_start(self, outline: Outline, ending: LaunchFailure) -> list[Execution]:
        self._close(ending, self._launch.workers)
        execution = self._outside_cases(outline, ending, *self._launch.explain(ending))
        times = (
            _MOST_FAILURES_IN_A_ROW if ending.waited else 1
        )  # a start that hangs is not tried again
        self._failed_in_a_row += [execution.result] * times
        return [] if execution.result.of_launch else [execution]

    def _after_failure(
        self, ending: LaunchFailure, batch: list[Outline], requests: list[Request]
    ) -> list[Execution]:
        """Finds the case that is to blame for a failed launch, running some again if unsure."""
        place = _blamed_place(ending)
        outline, request = batch[place], requests[place]
        self._close(ending, lambda: self._run([outline], [request]))
        if ending.during != "case":
            return self._after_failure_between_cases(ending, batch, requests)
        is_unexplained = ending.kind == "refused" and not ending.text
        lacked_room = is_unexplained or (ending.ours and ending.machine_limit)
        if lacked_room and request.id not in self._refused_once:
            # Another case may have taken what the library lacked, or a peer may have been dying.
            self._refused_once.add(request.id)
            return [self._alone(outline)]
        if ending.machine_limit and batch[1:]:
            return [self._limited(ending, batch, outline)]
        execution = self._verifier.interrupted(outline, request.plan(self._contract), place, ending)
        if ending.machine_limit:
            self._failed_in_a_row.append(execution.result)
        cases_by_pe = [{position.plan for position in at} for at in ending.positions.values()]
        if ending.kind == "crash" and batch[1:] and any(at != {place} for at in cases_by_pe):
            return self._find_crashing_case(ending, batch, execution)
        evidence = execution.evidence._replace(
            ended_launch=ending.kind != "error", deadline_shortened=ending.deadline_shortened
        )
        return [execution._replace(evidence=evidence)]

    def _find_crashing_case(
        self, ending: LaunchFailure, batch: list[Outline], crashed: Execution
    ) -> list[Execution]:
        """A PE can die of what another does to it in another case. So run those, each alone."""
        at_work = {position.plan for at in ending.positions.values() for position in at}
        executions = []
        for place in dict.fromkeys((*places(ending), *sorted(at_work), *range(len(batch)))):
            executions.append(self._alone(batch[place]))
            if executions[-1].result.status == "crash":
                return executions
        if not places(ending):  # the dead PE was in no case, and none crashes again
            ending.during = "check"
            self._outside_cases(batch[0], ending)
            return executions
        told = "It did not crash when run alone: a race, or harm from another case."
        crashed = amended(crashed, told, race=True)
        return [crashed if each.case.id == crashed.case.id else each for each in executions]

    def _after_failure_between_cases(
        self, ending: LaunchFailure, batch: list[Outline], requests: list[Request]
    ) -> list[Execution]:
        """The launch ended while the batch's memory was being filled or checked."""
        first = batch[0]
        if not ending.ours:
            self._failed_in_a_row.append(self._outside_cases(first, ending).result)
        if batch[1:]:
            return [self._alone(each) for each in batch]
        if ending.ours:  # a tester's fill or expected values raised
            return [self._verifier.interrupted(first, requests[0].plan(self._contract), 0, ending)]
        return [self._verifier.skipped(first, Skip("the launch ended", self._failed_in_a_row[-1]))]


def _blamed_place(ending: LaunchFailure) -> int:
    return next(iter(places(ending)), 0)


def _may_be_spoilt(execution: Execution) -> bool:
    calls = execution.outline.calls if execution.outline else ()
    return execution.result.status == "fail" and any(each.result == "pointer" for each in calls)


def _aligned(size: int) -> int:
    return -(-size // GUARD) * GUARD
