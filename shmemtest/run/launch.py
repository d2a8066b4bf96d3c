"""One start of the library, with real processes or simulated ones."""

import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from shmemtest.backends.base import Backend, Halt, Job, Processes, Simulation
from shmemtest.backends.stage import Footprint, Stage
from shmemtest.plan.contract import Contract
from shmemtest.plan.expectations import Startup
from shmemtest.run.batch import Incident, Request, StagedBatch
from shmemtest.run.crew import Crew
from shmemtest.run.interrupts import uninterrupted
from shmemtest.run.options import RunOptions
from shmemtest.run.verdict import Verdict


@contextmanager
def _as_a_worker() -> Iterator[None]:
    """A tester's fills and expected values run here: a fault in them is that case's `error`."""
    try:
        yield
    except Exception as error:
        raise Incident("error", f"{type(error).__name__}: {error}") from error


class _SimulatedCrew:
    threads = True

    def __init__(
        self, simulation: Simulation, job: Job, contract: Contract, tick: Callable[[int], None]
    ) -> None:
        self._simulation, self._contract, self._tick = simulation, contract, tick
        self._stages = [Stage(job.footprint, pe, job.pes) for pe in range(job.pes)]
        self._batches: list[StagedBatch] = []
        self._status: int | None = None

    def run(self, requests: Sequence[Request], patience: float) -> list[list[Verdict]]:
        plans = [request.plan(self._contract) for request in requests]
        with _as_a_worker():
            self._batches = [StagedBatch(stage, plans, pe) for pe, stage in enumerate(self._stages)]
        self._raise_for(self._simulation.execute(self._stages, self._tick))
        with _as_a_worker():
            return [batch.verdicts() for batch in self._batches]

    def finish(self) -> None:
        self._raise_for(self._simulation.finalize())

    def release(self) -> int | None:
        return self._status

    def close(self) -> None:
        for stage in self._stages:
            stage.close()

    def _raise_for(self, halt: Halt | None) -> None:
        if halt is None:
            return
        kind, how = halt.kind, "stopped"
        if kind == "exit":
            kind, how, self._status = "crash", f"exited with status {halt.code}", halt.code
        elif kind == "crash" and halt.code:
            how = f"was killed by {signal.Signals(-halt.code).name}"
        positions = {pe: batch.positions() for pe, batch in enumerate(self._batches)}
        raise Incident(kind, halt.text, positions, dict.fromkeys(halt.pes, how))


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
        self._crew: Crew | _SimulatedCrew | None = None
        self.hosts = 1
        self.history: list[str] = []
        """The cases that this start of the library has been given."""

    def crew(self) -> Crew | _SimulatedCrew:
        if self._crew is None:
            self.history = []
            try:
                self._crew = self._start()
            except BaseException:
                self.close()
                raise
        return self._crew

    def _start(self) -> Crew | _SimulatedCrew:
        with uninterrupted():
            scratch = Path(tempfile.mkdtemp(prefix="shmemtest-"))
            self._stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        job = Job(*self._shape, scratch, self._options.seed)
        started = self._stack.enter_context(self._backend.launch(job))
        if not isinstance(started, Processes):
            simulated = _SimulatedCrew(started, job, self._contract, self._tick)
            self._stack.callback(simulated.close)
            return simulated
        crew = Crew(job, self._options.timeout, self._tick)
        self._stack.callback(crew.close)
        crew.start(started, self._contract, self._options.listen)
        self.hosts = crew.hosts
        return crew

    def finish(self) -> None:
        """End the library in the usual way, if it is running. Raises `Incident`."""
        try:
            if self._crew:
                self._crew.finish()
                self._backend.ended_well()
        finally:
            self.close()

    def close(self) -> None:
        with uninterrupted():
            self._crew = None
            self._stack.close()
