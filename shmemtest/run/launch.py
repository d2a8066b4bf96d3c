"""One start of the library, with real processes or simulated ones."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from shmemtest.backends.base import Backend, Job, Processes, Simulation
from shmemtest.backends.incident import Incident
from shmemtest.backends.mailbox import Footprint, Mailbox
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import Startup
from shmemtest.run.batch import LoadedBatch, Request
from shmemtest.run.inspection import Inspection
from shmemtest.run.interrupts import uninterrupted
from shmemtest.run.options import RunOptions
from shmemtest.run.workers import Workers


@contextmanager
def _as_a_worker() -> Iterator[None]:
    """A tester's fills and expected values run here: a fault in them is that case's `error`."""
    try:
        yield
    except Exception as error:
        raise Incident("error", f"{type(error).__name__}: {error}") from error


class _SimulatedWorkers:
    threads = True

    def __init__(
        self, simulation: Simulation, job: Job, contract: Contract, tick: Callable[[int], None]
    ) -> None:
        self._simulation, self._contract, self._tick = simulation, contract, tick
        self._mailboxes = [Mailbox(job.footprint, pe, job.pes) for pe in range(job.pes)]
        self._status: int | None = None

    def run(self, requests: Sequence[Request], patience: float) -> list[list[Inspection]]:
        plans = [request.plan(self._contract) for request in requests]
        with _as_a_worker():
            batches = [
                LoadedBatch(mailbox, plans, pe) for pe, mailbox in enumerate(self._mailboxes)
            ]
        try:
            self._simulation.execute(self._mailboxes, self._tick)
        except Incident as incident:
            incident.positions = {pe: batch.positions() for pe, batch in enumerate(batches)}
            self._status = next((ending.code for ending in incident.culprits.values()), None)
            raise
        with _as_a_worker():
            return [batch.inspections() for batch in batches]

    def finish(self) -> None:
        pass

    def release(self) -> int | None:
        return self._status

    def close(self) -> None:
        for mailbox in self._mailboxes:
            mailbox.close()


class Launch:
    """Starts the library when a batch needs it, and so again after an incident."""

    def __init__(
        self,
        backend: Backend,
        contract: Contract,
        shape: tuple[int, Footprint, Startup],
        options: RunOptions,
        tick: Callable[..., None],
    ) -> None:
        self._backend, self._contract, self._shape = backend, contract, shape
        self._options, self._tick = options, tick
        self._stack = ExitStack()
        self._workers: Workers | _SimulatedWorkers | None = None
        self.hosts = 1
        self.history: list[str] = []
        """The cases that this start of the library has been given."""

    def workers(self) -> Workers | _SimulatedWorkers:
        if self._workers is None:
            self.history = []
            try:
                self._workers = self._start()
            except BaseException:
                self.close()
                raise
        return self._workers

    def _start(self) -> Workers | _SimulatedWorkers:
        with uninterrupted():
            scratch = Path(tempfile.mkdtemp(prefix="shmemtest-"))
            self._stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        job = Job(*self._shape, scratch, self._options.seed)
        started = self._stack.enter_context(self._backend.launch(job))
        if not isinstance(started, Processes):
            simulated = _SimulatedWorkers(started, job, self._contract, self._tick)
            self._stack.callback(simulated.close)
            return simulated
        workers = Workers(job, self._options.timeout, self._tick)
        self._stack.callback(workers.close)
        workers.start(started, self._contract, self._options.listen)
        self.hosts = workers.hosts
        return workers

    def finish(self) -> None:
        """End the library in the usual way, if it is running. Raises `Incident`."""
        try:
            if self._workers:
                self._workers.finish()
                self._backend.ended_well()
        finally:
            self.close()

    def close(self) -> None:
        with uninterrupted():
            self._workers = None
            self._stack.close()
