"""Takes the cases of one launch through it in batches, and starts it again after an incident."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from shmemtest.backends.incident import Incident
from shmemtest.backends.mailbox import STATIC_BYTES, Footprint
from shmemtest.plan.contract import Contract
from shmemtest.plan.memory import GUARD
from shmemtest.plan.steps import Call
from shmemtest.run.batch import Request
from shmemtest.run.blame import Blame
from shmemtest.run.launch import Launch
from shmemtest.run.options import AFTER_HANG, RunOptions
from shmemtest.run.prepare import Prepared, first_request
from shmemtest.run.results import ResultMaker, places, steps_in_progress
from shmemtest.run.survey import Survey, Trial, take_survey
from shmemtest.run.timing import Stopwatch, Times
from shmemtest.suite.result import FAILURES, Failure, Result
from shmemtest.text import counted

Outcome = tuple[Prepared, Result]
_BATCH_CASES, _BATCH_STEPS, _BATCH_BYTES = 128, 50_000, 4 << 20
_SLOWEST_BYTES_PER_SECOND = 20e6  # one large step may take this long without being stuck
_FAILED_LAUNCHES = 3  # in a row, outside any case; then the remaining cases are not run


def footprint_for(items: Sequence[Prepared]) -> Footprint:
    """Room for the largest case, or for a batch of small ones."""
    sizes = [
        max(max(column), min(_BATCH_BYTES, sum(size + GUARD for size in column if size))) + GUARD
        if any(column)
        else 0
        for column in zip(*(item.footprint for item in items), strict=True)
    ]
    footprint = Footprint(*sizes)
    return footprint._replace(static=min(footprint.static, STATIC_BYTES))


@dataclass
class _NotPassed(Exception):
    result: Result


class Driver:
    """`keep` is given each failure that is the launch's own, with a case that it befell."""

    def __init__(
        self,
        launch: Launch,
        contract: Contract,
        maker: ResultMaker,
        blame: Blame,
        options: RunOptions,
        keep: Callable[[Prepared, Result], None],
    ) -> None:
        self._launch, self._contract, self._maker = launch, contract, maker
        self._blame, self._options, self._keep = blame, options, keep
        self._failed: list[Result] = []
        self._last: Prepared | None = None
        self._timed: Trial | None = None  # the latest case that gave a measurement

    def run(self, items: Sequence[Prepared], footprint: Footprint) -> Iterator[Outcome]:
        queue = deque(items)
        while queue and (not self._last or time.monotonic() < self._options.until):
            if skipped := self._skipped(queue[0]):
                yield queue.popleft(), skipped
                continue
            if pairs := take_survey(queue):
                yield from self._surveyed(pairs)
                continue
            batch = self._next_batch(queue, footprint)
            outcomes = self._attempt(batch)
            settled = {id(item) for item, _ in outcomes}
            queue.extendleft(item for item in reversed(batch) if id(item) not in settled)
            yield from outcomes

    def finish(self) -> Result | None:
        """End the library. Returns the failure, if its last case is to answer for it."""
        ran = len(self._launch.history)
        try:
            self._launch.finish()
        except Incident as incident:
            assert self._last
            self._settle(incident, self._restart)
            result = self._of_launch(
                self._last, incident, f"The launch had run {counted(ran, 'case')}."
            )
            return None if result.of_launch else result
        return None

    def _restart(self) -> None:
        self._launch.workers()
        self._launch.finish()

    def _settle(self, incident: Incident, again: Callable[[], object]) -> None:
        """Close the launch. A job that the launcher ended is the library's crash if that recurs."""
        self._launch.close(incident)
        if incident.kind == "aborted":
            incident.kind = "error"
            try:
                again()
            except Incident as second:
                incident.kind = "crash" if second.kind in ("aborted", "crash") else "error"
                self._launch.close(second)
            incident.text += ", but not on a second try" * (incident.kind == "error")

    def _of_launch(self, item: Prepared, incident: Incident, *details: str) -> Result:
        result = self._maker.of_launch(item, incident)
        result.details += details
        if result.of_launch:
            self._keep(item, result)
        return result

    def _skipped(self, item: Prepared) -> Result | None:
        if len(self._failed) >= _FAILED_LAUNCHES:
            return self._maker.not_run(item, "the launch keeps failing", self._failed[-1])
        if barred := self._blame.barred(item):
            routine, cause = barred
            if cause.status == "unsupported":
                return self._maker.result(item, "unsupported", cause.message)
            name = self._contract.names[routine]
            return self._maker.not_run(item, f"{name} keeps crashing or hanging", cause)
        if crash := self._blame.barred_as_empty(item):
            return self._maker.not_run(item, "calls with a count of 0 keep crashing", crash)
        return None

    def _next_batch(self, queue: deque[Prepared], capacity: Footprint) -> list[Prepared]:
        batch = [queue.popleft()]
        used, steps = list(batch[0].footprint), batch[0].steps
        hung = self._blame.has_hung(batch[0])
        passed_over = []
        while queue and len(batch) < _BATCH_CASES and not batch[0].case.timed:
            item = queue[0]
            if self._skipped(item):  # it waits, so as not to cut the batch short
                passed_over.append(queue.popleft())
                continue
            used = [-(-a // GUARD) * GUARD + b for a, b in zip(used, item.footprint, strict=True)]
            steps += item.steps
            fits = all(-(-a // GUARD) * GUARD <= b for a, b in zip(used, capacity, strict=True))
            alike = not item.case.timed and self._blame.has_hung(item) == hung
            # A PE that ran ahead into a polling loop may stall its peers in their earlier case.
            if not fits or steps > _BATCH_STEPS or not alike or item.polls:
                break
            batch.append(queue.popleft())
        queue.extendleft(reversed(passed_over))
        return batch

    def _attempt(self, batch: list[Prepared]) -> list[Outcome]:
        """Settles some of the cases; or none, if the next attempt is in a better place to."""
        first = batch[0]
        try:
            workers = self._launch.workers()
        except Incident as incident:
            return self._after_start(first, incident)
        self._last, fresh = batch[-1], not self._launch.history
        if first.startup.threads and not workers.threads:
            reason = "the library did not grant the thread level that was asked for"
            return [(item, self._maker.result(item, "unsupported", reason)) for item in batch]
        requests = [first_request(item.case, self._options) for item in batch]
        self._launch.history += [request.id for request in requests]
        try:
            if first.case.timed:
                measured = self._measure(first, requests)
                self._failed.clear()
                return [(first, measured)]
            inspections = list(zip(*workers.run(requests, self._patience(batch)), strict=True))
        except Incident as incident:
            exits = first.startup.exit_codes and incident.during == "case"
            if exits and incident.kind in ("crash", "aborted"):
                return [(first, self._exited(first, incident))]
            return self._after(incident, batch, requests, fresh=fresh)
        self._failed.clear()
        results = list(map(self._maker.checked, batch, requests, inspections))
        if first.startup.alone and results[0].status == "pass":
            results = [self._finished(first, results[0])]
        outcomes = list(zip(batch, results, strict=True))
        overrun = any(inspection.get("overrun") for by_pe in inspections for inspection in by_pe)
        return self._without_victims(outcomes) if overrun else outcomes

    def _without_victims(self, outcomes: list[Outcome]) -> list[Outcome]:
        """A write past a guard lands in the next cases' buffers, so judge each failure alone."""
        failed = [item for item, result in outcomes if result.status == "fail"]
        if len(failed) < 2:
            return outcomes
        again = {id(item): result for each in failed for item, result in self._alone(each)}
        if all(result.status == "pass" for result in again.values()):
            return outcomes  # with no culprit, nobody is cleared
        return [(item, again.get(id(item), result)) for item, result in outcomes]

    def _patience(self, batch: list[Prepared]) -> float:
        share = AFTER_HANG if self._blame.has_hung(batch[0]) else 1
        largest: int = max(sum(item.footprint) * item.case.pes for item in batch)
        return self._options.timeout * share + round(largest / _SLOWEST_BYTES_PER_SECOND)

    def _measure(self, item: Prepared, requests: list[Request]) -> Result:
        """Leaves the latest request in `requests`, for an incident to be placed in."""
        workers, passed = self._launch.workers(), []

        def run(request: Request) -> Times:
            requests[0] = request
            inspections = [own[0] for own in workers.run(requests, self._patience([item]))]
            result = self._maker.checked(item, request, inspections)
            if result.status != "pass":
                raise _NotPassed(result)
            passed.append(result)
            return [inspection["times"] for inspection in inspections]

        watch = Stopwatch(run, requests[0], requests[0].plan(self._contract), self._options)
        try:
            samples = watch.calibrated(
                brief=item.case.timing == "overlap" or bool(item.case.named_pairs)
            )
            timed = watch.measurement(item.case.timing, samples, workers.host_names)
        except _NotPassed as stop:
            return stop.result
        self._timed = Trial(replace(passed[-1], measurement=timed), samples, workers.host_names)
        return self._timed.result

    def _surveyed(self, items: list[Prepared]) -> list[Outcome]:
        """Failures come last, so that --fail-fast loses no result."""
        options, starts = self._options, self._launch.starts

        def attempt(item: Prepared, iterations: int | None) -> Trial:
            starts.ahead = survey.timed
            return self._trial(item, iterations)

        survey = Survey(items, attempt, options.pair_slowdown, fail_fast=options.fail_fast)
        found, starts.ahead = survey.run(), 0
        settled = [(item, result) for item, result in found if result]
        settled.sort(key=lambda outcome: outcome[1].status in (*FAILURES, "error"))
        return settled + [
            (item, self._maker.not_run(item, "other pairs keep failing", settled[-1][1]))
            for item, result in found
            if not result
        ]

    def _trial(self, item: Prepared, iterations: int | None) -> Trial:
        """With a blame of its own: what befalls one pair says nothing of the others."""
        iterations = self._options.iterations or iterations
        options = replace(self._options, bench=True, iterations=iterations)
        blame = self._blame.deadlines_only()
        driver = Driver(self._launch, self._contract, self._maker, blame, options, self._keep)
        driver._failed, self._last = self._failed, item
        ((_, result),) = driver._alone(item)
        return driver._timed or Trial(result, None, ())

    def _finished(self, item: Prepared, passed: Result) -> Result:
        if item.startup.exit_codes:
            return self._maker.failure(item, Failure("exit"), "the job did not end", "GEN-10")
        return self.finish() or passed

    def _exited(self, item: Prepared, incident: Incident) -> Result:
        status, wanted = self._launch.workers().release(), item.startup.exit_codes
        self._launch.close()
        got = "some PEs kept running" if status is None else f"the job ended with status {status}"
        killed = [f"PE {pe} {how}" for pe, how in incident.culprits.items() if how.signal]
        if status == 0 and killed:  # a worker passes on no status for a signal
            got = killed[0]
        elif status in wanted:
            return self._maker.result(item, "pass")
        message = f"{got}; expected status {' or '.join(map(str, wanted))}"
        result = self._maker.failure(item, Failure("exit"), message, "GEN-10")
        result.output = incident.output
        return result

    def _after_start(self, item: Prepared, incident: Incident) -> list[Outcome]:
        self._settle(incident, self._launch.workers)
        result = self._of_launch(item, incident, *self._launch.explain(incident))
        self._failed += [result] * (_FAILED_LAUNCHES if incident.waited else 1)
        return [] if result.of_launch else [(item, result)]

    def _after(
        self, incident: Incident, batch: list[Prepared], requests: list[Request], *, fresh: bool
    ) -> list[Outcome]:
        """`fresh`: no case had run in the launch before."""
        place, alone = next(iter(places(incident)), 0), len(batch) == 1
        item, request = batch[place], requests[place]
        self._settle(
            incident, lambda: self._launch.workers().run([request], self._patience([item]))
        )
        if incident.during != "case":
            return self._after_gap(incident, batch, requests)
        plan = request.plan(self._contract)
        result = self._maker.interrupted(item, plan, place, incident)
        if incident.kind == "refused" and not (fresh and place == 0):
            return self._alone(item)  # what the library lacked, another case may have taken
        everywhere = [{p.plan for p in at} for at in incident.positions.values()]
        if incident.kind == "crash" and not alone and any(at != {place} for at in everywhere):
            return self._after_crash(incident, batch, result)
        steps = steps_in_progress(plan, place, incident)
        calling = {step.routine for step in steps if isinstance(step, Call)}
        if incident.kind == "crash" and calling:
            self._blame.strike(item, calling & item.subjects or calling, result)
        elif incident.kind != "error":
            self._blame.strike(item, calling & item.subjects or item.subjects, result)
        return [(item, result)]

    def _after_crash(
        self, incident: Incident, batch: list[Prepared], result: Result
    ) -> list[Outcome]:
        """A PE can die of what another does to it in another case. So try those, each alone."""
        at_work = {position.plan for at in incident.positions.values() for position in at}
        order = dict.fromkeys((*places(incident), *sorted(at_work), *range(len(batch))))
        outcomes: list[Outcome] = []
        for place in order:
            outcomes += self._alone(batch[place])
            if outcomes and outcomes[-1][1].status == "crash":
                return outcomes
        if not places(incident):  # the dead PE was in no case, and none does it again
            incident.during = "check"
            self._of_launch(batch[0], incident)
            return outcomes
        result.race = True
        result.details.append("It did not crash when run alone: a race, or harm from another case.")
        return [(item, result if item.case.id == result.id else again) for item, again in outcomes]

    def _after_gap(
        self, incident: Incident, batch: list[Prepared], requests: list[Request]
    ) -> list[Outcome]:
        """The launch ended while its memory was filled or checked."""
        item = batch[0]
        if incident.ours and len(batch) == 1:  # a tester's fill or expected values raised
            return [
                (item, self._maker.interrupted(item, requests[0].plan(self._contract), 0, incident))
            ]
        if not incident.ours:
            self._failed.append(self._of_launch(item, incident))
        if len(batch) > 1:
            return [outcome for each in batch for outcome in self._alone(each)]
        return [(item, self._maker.not_run(item, "the launch ended", self._failed[-1]))]

    def _alone(self, item: Prepared) -> list[Outcome]:
        """Its one outcome."""
        outcomes: list[Outcome] = []
        while not outcomes:
            skipped = self._skipped(item)
            outcomes = [(item, skipped)] if skipped else self._attempt([item])
        return outcomes
