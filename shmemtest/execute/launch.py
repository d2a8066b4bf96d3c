"""One start of the library, with real processes or simulated ones."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import inf
from pathlib import Path

from shmemtest.backends.base import Job, Processes, Simulation
from shmemtest.backends.launch_failure import LaunchFailure
from shmemtest.backends.mailbox import STATIC_BYTES, Footprint, Mailbox
from shmemtest.execute.batch import LoadedBatch, Request
from shmemtest.execute.execution import Setup, Totals
from shmemtest.execute.inspection import Inspection
from shmemtest.execute.interrupts import uninterrupted
from shmemtest.execute.outline import Outline
from shmemtest.execute.workers import HangTest, Workers
from shmemtest.plan.contract import Contract
from shmemtest.plan.memory import GUARD
from shmemtest.suite.factory import modules_of

_DIAGNOSIS_SECONDS = 5  # for each minimal program, after a start that hung
_SLOW_START = 4  # times as long as the backend's usual start
_BATCH_BYTES = 4 << 20


def _room_for(outlines: Sequence[Outline]) -> Footprint:
    """In each kind of memory, room for the largest case, or for a batch of small ones."""
    room = []
    for sizes in zip(*(outline.footprint for outline in outlines), strict=True):
        together = sum(size + GUARD for size in sizes if size)
        room.append(max(*sizes, min(_BATCH_BYTES, together)) + GUARD if together else 0)
    footprint = Footprint(*room)
    return footprint._replace(static=min(footprint.static, STATIC_BYTES))


def _do_nothing() -> None:
    pass


@contextmanager
def _as_a_worker(during: str) -> Iterator[None]:
    """A tester's fills and expected values run here: a fault in them is that case's `error`."""
    try:
        yield
    except Exception as error:
        raise LaunchFailure(
            "error", f"{type(error).__name__}: {error}", during=during, ours=True
        ) from error


class _SimulatedWorkers:
    """Does what `Workers` does, for a backend whose PEs all run inside this process."""

    threads = True

    def __init__(
        self, simulation: Simulation, job: Job, contract: Contract, tick: Callable[[int], None]
    ) -> None:
        self._simulation, self._contract, self._tick = simulation, contract, tick
        self._mailboxes = [Mailbox(job.footprint, pe, job.pes) for pe in range(job.pes)]
        for pe, mailbox in enumerate(self._mailboxes):
            mailbox.spaces = simulation.spaces(pe)
        self._status: int | None = None
        self.host_names = ["simulated"] * job.pes

    def run(
        self, requests: Sequence[Request], patience: float, is_known_hang: HangTest
    ) -> list[list[Inspection]]:
        plans = [request.plan(self._contract) for request in requests]
        with _as_a_worker("load"):
            batches = [
                LoadedBatch(mailbox, plans, pe) for pe, mailbox in enumerate(self._mailboxes)
            ]
        try:
            self._simulation.execute(self._mailboxes, self._tick)
        except LaunchFailure as ending:
            ending.positions = dict(enumerate(map(Mailbox.positions, self._mailboxes)))
            self._status = next((ending.code for ending in ending.culprits.values()), None)
            raise
        with _as_a_worker("check"):
            return [batch.inspections() for batch in batches]

    def limit_in_output(self) -> LaunchFailure | None:
        return None

    def finish(self) -> None:
        pass

    def release(self) -> int | None:
        return self._status

    def close(self) -> None:
        for mailbox in self._mailboxes:
            mailbox.close()


class Launch:
    """The cases that share a start of the library. It starts that when a batch needs it."""

    def __init__(
        self, setup: Setup, outlines: Sequence[Outline], tick: Callable[[int], None], totals: Totals
    ) -> None:
        """`tick` is called often, with the number of cases that have run but have no result yet."""
        self.setup, self.outlines, self.footprint = setup, outlines, _room_for(outlines)
        self._backend, self._library, self._options = setup.backend, setup.library, setup.options
        self._tell_progress, self._totals = tick, totals
        self._stack = ExitStack()
        self._workers: Workers | _SimulatedWorkers | None = None
        self.history: list[str] = []
        """The cases that this start of the library has been given."""
        self.cases_ahead = 0
        """Those of earlier batches whose results wait for later ones."""
        self.on_new_scratch: Callable[[Path], object] = lambda folder: None
        self._slow_from, self._on_slow_start = inf, _do_nothing

    def _tick(self, within_batch: int = 0) -> None:
        if time.monotonic() > self._slow_from:
            self._slow_from = inf
            self._on_slow_start()
        self._tell_progress(self.cases_ahead + within_batch)

    def workers(
        self, on_slow_start: Callable[[], None] = _do_nothing
    ) -> Workers | _SimulatedWorkers:
        if self._workers is None:
            self.history, self._on_slow_start = [], on_slow_start
            self._slow_from = time.monotonic() + _SLOW_START * self._backend.start_seconds
            try:
                self._workers = self._start()
            except BaseException:
                self.close()
                raise
            finally:
                self._slow_from = inf
        return self._workers

    def _start(self) -> Workers | _SimulatedWorkers:
        with uninterrupted():
            scratch = Path(tempfile.mkdtemp(prefix="shmemtest-"))
            self._stack.callback(shutil.rmtree, scratch, ignore_errors=True)
            self.on_new_scratch(scratch)
        first, contract = self.outlines[0], self._library.contract
        job = Job(first.case.pes, self.footprint, first.startup, scratch, self._options.seed)
        started = self._stack.enter_context(self._backend.launch(job))
        if not isinstance(started, Processes):
            self._totals.has_started = True
            simulated = _SimulatedWorkers(started, job, contract, self._tick)
            self._stack.callback(simulated.close)
            return simulated
        workers = Workers(job, self._options.timeout, self._tick)
        self._stack.callback(workers.close)
        environment = self._backend.with_env(started.environment, job.startup)
        started = replace(started, environment=environment)
        modules = modules_of({outline.case.tester for outline in self.outlines})
        workers.start(started, contract, self._options.listen, modules)
        settings = self._backend.settings
        if "LD_PRELOAD" in settings.env or "LD_PRELOAD=" in (settings.wrap or ""):
            workers.require_preloads()
        self._totals.hosts, self._totals.has_started = max(self._totals.hosts, workers.hosts), True
        return workers

    def finish(self) -> None:
        """End the library in the usual way, if it is running. Raises `LaunchFailure`."""
        try:
            if self._workers:
                self._workers.finish()
                self._backend.ended_well()
        finally:
            self.close()

    def explain(self, ending: LaunchFailure) -> list[str]:
        """For a start that failed: what minimal programs show, which may clear the library."""
        if self._totals.has_started or ending.ours or ending.machine_limit:
            return []
        if not self._totals.diagnoses:
            from shmemtest.execute.diagnosis import diagnose  # it needs the build machinery

            seconds = ending.waited and min(ending.waited, _DIAGNOSIS_SECONDS)
            self._totals.diagnoses.append(
                diagnose(self._backend, self._library, self.outlines[0].case.pes, seconds=seconds)
            )
        if not (found := self._totals.diagnoses[0]):
            return []
        if found.party in ("compiler", "launcher", "machine"):
            ending.kind = "error"
        return [found.text]

    def close(self, ending: LaunchFailure | None = None) -> None:
        if ending and ending.waited:
            now = time.monotonic()
            self._totals.hangs.append((now - ending.waited, now))
        with uninterrupted():
            self._workers = None
            self._stack.close()
