"""One start of the library, with real processes or simulated ones."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from shmemtest.backends.base import Backend, Job, Library, Processes, Simulation
from shmemtest.backends.launch_failure import LaunchFailure
from shmemtest.backends.mailbox import Footprint, Mailbox
from shmemtest.execute.batch import LoadedBatch, Request
from shmemtest.execute.inspection import Inspection
from shmemtest.execute.interrupts import uninterrupted
from shmemtest.execute.options import RunOptions
from shmemtest.execute.workers import Workers
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import Startup
from shmemtest.suite.factory import modules_of
from shmemtest.suite.tester import Tester

if TYPE_CHECKING:
    from shmemtest.execute.diagnosis import Diagnosis

_DIAGNOSIS_SECONDS = 5  # for each minimal program, after a start that hung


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
    threads = True

    def __init__(
        self, simulation: Simulation, job: Job, contract: Contract, tick: Callable[[int], None]
    ) -> None:
        self._simulation, self._contract, self._tick = simulation, contract, tick
        self._mailboxes = [Mailbox(job.footprint, pe, job.pes) for pe in range(job.pes)]
        self._status: int | None = None
        self.host_names = ["simulated"] * job.pes

    def run(self, requests: Sequence[Request], patience: float) -> list[list[Inspection]]:
        plans = [request.plan(self._contract) for request in requests]
        with _as_a_worker("load"):
            batches = [
                LoadedBatch(mailbox, plans, pe) for pe, mailbox in enumerate(self._mailboxes)
            ]
        try:
            self._simulation.execute(self._mailboxes, self._tick)
        except LaunchFailure as launch_failure:
            launch_failure.positions = dict(enumerate(map(Mailbox.positions, self._mailboxes)))
            self._status = next((ending.code for ending in launch_failure.culprits.values()), None)
            raise
        with _as_a_worker("check"):
            return [batch.inspections() for batch in batches]

    def finish(self) -> None:
        pass

    def release(self) -> int | None:
        return self._status

    def close(self) -> None:
        for mailbox in self._mailboxes:
            mailbox.close()


@dataclass
class Starts:
    """What is known from all launches of a run."""

    hosts: int = 1
    waited: float = 0.0  # for hangs
    succeeded: bool = False
    ahead: int = 0  # cases that have run, but whose results wait for others
    diagnoses: "list[Diagnosis | None]" = field(default_factory=list)  # one, once it is made


class Launch:
    """Starts the library when a batch needs it, and so again after a launch failure."""

    def __init__(
        self,
        backend: Backend,
        library: Library,
        shape: tuple[int, Footprint, Startup],
        testers: Collection[Tester],
        options: RunOptions,
        tick: Callable[..., None],
        starts: Starts,
    ) -> None:
        self._backend, self._library, self._shape = backend, library, shape
        self._contract, self.starts = library.contract, starts
        self._options, self._tick, self._modules = options, tick, modules_of(testers)
        self._stack = ExitStack()
        self._workers: Workers | _SimulatedWorkers | None = None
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
            self.starts.succeeded = True
            simulated = _SimulatedWorkers(started, job, self._contract, self._tick)
            self._stack.callback(simulated.close)
            return simulated
        workers = Workers(job, self._options.timeout, self._tick)
        self._stack.callback(workers.close)
        environment = self._backend.with_env(started.environment, job.startup)
        started = replace(started, environment=environment)
        workers.start(started, self._contract, self._options.listen, self._modules)
        settings = self._backend.settings
        if "LD_PRELOAD" in settings.env or "LD_PRELOAD=" in (settings.wrap or ""):
            workers.require_preloads()
        self.starts.hosts, self.starts.succeeded = max(self.starts.hosts, workers.hosts), True
        return workers

    def finish(self) -> None:
        """End the library in the usual way, if it is running. Raises `LaunchFailure`."""
        try:
            if self._workers:
                self._workers.finish()
                self._backend.ended_well()
        finally:
            self.close()

    def explain(self, launch_failure: LaunchFailure) -> list[str]:
        """For a start that failed: what minimal programs show, which may clear the library."""
        if self.starts.succeeded or launch_failure.ours:
            return []
        if not self.starts.diagnoses:
            from shmemtest.execute.diagnosis import diagnose  # it needs the build machinery

            seconds = launch_failure.waited and min(launch_failure.waited, _DIAGNOSIS_SECONDS)
            self.starts.diagnoses.append(
                diagnose(self._backend, self._library, self._shape[0], seconds=seconds)
            )
        if not (found := self.starts.diagnoses[0]):
            return []
        if found.party in ("compiler", "launcher"):
            launch_failure.kind = "error"
        return [found.text]

    def close(self, launch_failure: LaunchFailure | None = None) -> None:
        self.starts.waited += launch_failure.waited if launch_failure else 0
        with uninterrupted():
            self._workers = None
            self._stack.close()
