"""Takes the cases of one launch through it in batches, and starts it again after an incident."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from shmemtest.backends.incident import Incident
from shmemtest.backends.mailbox import STATIC_BYTES, Footprint
from shmemtest.plan.contract import Contract
from shmemtest.plan.memory import GUARD
from shmemtest.plan.steps import Call
from shmemtest.run import timing
from shmemtest.run.batch import Request
from shmemtest.run.blame import Blame
from shmemtest.run.launch import Launch
from shmemtest.run.options import RunOptions
from shmemtest.run.prepare import Prepared, first_request
from shmemtest.run.results import ResultMaker, steps_in_progress, suspect
from shmemtest.suite.result import Failure, Result

Outcome = tuple[Prepared, Result]
_BATCH_CASES, _BATCH_STEPS, _BATCH_BYTES = 128, 50_000, 4 << 20
_SLOWEST_BYTES_PER_SECOND = 20e6  # one large step may take this long without being stuck
_AFTER_HANG = 0.3  # of the timeout
_FAILED_STARTS = 2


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


class Driver:
    def __init__(
        self,
        launch: Launch,
        contract: Contract,
        maker: ResultMaker,
        blame: Blame,
        options: RunOptions,
        waited: Callable[[float], None],
    ) -> None:
        self._launch, self._contract, self._maker = launch, contract, maker
        self._blame, self._options, self._waited = blame, options, waited
        self._failed_starts: list[Result] = []

    def run(self, items: Sequence[Prepared], footprint: Footprint) -> Iterator[Outcome]:
        queue = deque(items)
        while queue:
            if skipped := self._skipped(queue[0]):
                yield queue.popleft(), skipped
                continue
            batch = self._next_batch(queue, footprint)
            outcomes = self._attempt(batch)
            settled = {id(item) for item, _ in outcomes}
            queue.extendleft(item for item in reversed(batch) if id(item) not in settled)
            yield from outcomes

    def _skipped(self, item: Prepared) -> Result | None:
        if len(self._failed_starts) >= _FAILED_STARTS:
            return self.not_run(item, "the library does not start", self._failed_starts[0])
        if barred := self._blame.barred(item):
            routine, cause = barred
            if cause.status == "unsupported":
                return self._maker.result(item, "unsupported", cause.message)
            name = self._contract.names[routine]
            return self.not_run(item, f"{name} keeps crashing or hanging", cause)
        if crash := self._blame.barred_as_empty(item):
            return self.not_run(item, "calls with a count of 0 keep crashing", crash)
        return None

    def not_run(self, item: Prepared, reason: str, cause: Result) -> Result:
        result = self._maker.result(item, "not_run", f"{reason}: see {cause.id}")
        result.caused_by = cause.id
        return result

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
            if not fits or steps > _BATCH_STEPS or not alike:
                break
            batch.append(queue.popleft())
        queue.extendleft(reversed(passed_over))
        return batch

    def _attempt(self, batch: list[Prepared]) -> list[Outcome]:
        """Settles at least one of the cases."""
        first = batch[0]
        try:
            workers = self._launch.workers()
        except Incident as incident:
            self._waited(incident.waited)
            self._failed_starts.append(self._maker.outside_case(first, incident, "start"))
            return [(first, self._failed_starts[-1])]
        self._failed_starts.clear()
        if first.startup.threads and not workers.threads:
            reason = "the library did not grant the thread level that was asked for"
            return [(item, self._maker.result(item, "unsupported", reason)) for item in batch]
        requests = [first_request(item.case, self._options) for item in batch]
        self._launch.history += [request.id for request in requests]
        try:
            if first.case.timed:
                return [(first, self._measure(first, requests))]
            inspections = list(zip(*workers.run(requests, self._patience(batch)), strict=True))
        except Incident as incident:
            if first.startup.exit_codes and incident.kind == "crash":
                return [(first, self._exited(first, incident))]
            return self._after(incident, batch, requests)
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
        share = _AFTER_HANG if self._blame.has_hung(batch[0]) else 1
        largest: int = max(sum(item.footprint) * item.case.pes for item in batch)
        return self._options.timeout * share + round(largest / _SLOWEST_BYTES_PER_SECOND)

    def _measure(self, item: Prepared, requests: list[Request]) -> Result:
        """Repeats the case with more iterations until its samples are long enough."""
        while True:
            request = requests[0]
            inspections = [
                own[0] for own in self._launch.workers().run(requests, self._patience([item]))
            ]
            result = self._maker.checked(item, request, inspections)
            if result.status != "pass":
                return result
            samples = timing.slowest(inspections)
            iterations = timing.better_iterations(samples, request.iterations, self._options)
            if iterations is None:
                loop = request.plan(self._contract).timing
                assert loop, "`measure` builds on `plan.timed`"
                mode = item.case.timing
                result.measurement = timing.measurement(mode, loop, samples, request.iterations)
                return result
            requests[0] = request._replace(iterations=iterations)

    def _finished(self, item: Prepared, passed: Result) -> Result:
        if item.startup.exit_codes:
            return self._maker.failure(item, Failure("exit"), "the job did not end", "GEN-10")
        try:
            self._launch.finish()
        except Incident as incident:
            self._waited(incident.waited)
            return self._maker.outside_case(item, incident, "stop")
        return passed

    def _exited(self, item: Prepared, incident: Incident) -> Result:
        status, wanted = self._launch.workers().release(), item.startup.exit_codes
        self._launch.close()
        if status in wanted:
            return self._maker.result(item, "pass")
        got = "some PEs kept running" if status is None else f"the job ended with status {status}"
        message = f"{got}; expected status {' or '.join(map(str, wanted))}"
        result = self._maker.failure(item, Failure("exit"), message, "GEN-10")
        result.output = incident.output
        return result

    def _after(
        self, incident: Incident, batch: list[Prepared], requests: list[Request]
    ) -> list[Outcome]:
        self._launch.close()
        self._waited(incident.waited)
        place = suspect(incident)
        item, plan = batch[place], requests[place].plan(self._contract)
        result = self._maker.interrupted(item, plan, place, incident)
        steps = steps_in_progress(plan, place, incident)
        calling = {step.routine for step in steps if isinstance(step, Call)}
        places = {position.plan for at in incident.positions.values() for position in at}
        clear = bool(incident.culprits and calling & item.subjects) or (
            len(places) == 1 and all(incident.positions.values())
        )
        if incident.kind in ("crash", "error") and len(batch) > 1 and not clear:
            # A PE can die of what another does to it in a different case: go one by one.
            outcomes = [outcome for each in batch for outcome in self._alone(each)]
            if all(again.status != incident.kind for _, again in outcomes):
                outcomes[place] = (item, result)
            return outcomes
        if incident.kind == "refused":
            self._blame.strike(item.subjects, result)
        elif incident.kind == "crash" and calling:
            if not self._blame.strike_empty(item, result):
                self._blame.strike(calling, result)
        elif incident.kind != "error":
            self._blame.strike(calling & item.subjects or item.subjects, result)
        return [(item, result)]

    def _alone(self, item: Prepared) -> list[Outcome]:
        skipped = self._skipped(item)
        return [(item, skipped)] if skipped else self._attempt([item])
