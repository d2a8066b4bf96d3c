"""Backend `sim`: the reference library in one process, under a seeded, adversarial scheduler."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from shmemtest.backends.base import Job, Settings, Simulation
from shmemtest.backends.launch_failure import Ending, LaunchFailure
from shmemtest.backends.mailbox import Mailbox
from shmemtest.backends.python.interpreter import Lane, Refused, polling
from shmemtest.backends.reference.backend import FAULT_HELP, ReferenceBackend
from shmemtest.backends.reference.core import sync_area_bytes
from shmemtest.backends.reference.fabric import Misuse, Ready, explain
from shmemtest.backends.reference.interpreter import ReferenceInterpreter
from shmemtest.backends.reference.library import GlobalExitCalled, Reference
from shmemtest.backends.reference.memory import AddressSpace, Crash
from shmemtest.backends.reference.network import Network
from shmemtest.backends.reference.races import Actor, Clock, Place, RaceDetector, merge
from shmemtest.errors import BadInput
from shmemtest.plan.dtypes import Array
from shmemtest.suite.axes import MAX_GROUPS

_EAGERNESS = (0, 0, 0, 0.1, 0.9)  # the chance, after each call, that something is delivered
_PACES = (1, 1, 3, 1000)  # how many calls a PE's lanes make in one turn
_LATE_START = 0.2  # the chance that a PE begins a phase only when the others are stuck
_OVERTAKING = (0, 0, 0.3)  # the chance that the latest operation lands first, while its lane rests
_IMPATIENCE = 0.03  # the chance that a stall both delivers something and ends a delay
_POLLS, _POLLS_PER_LANE = 20_000, 200  # polling loops that go round this often alone are stuck
_LANES_PER_NUDGE = 64
_PROGRESS = attrgetter("progress")


class Sim(ReferenceBackend):
    """Simulates every PE, takes each freedom that the rules allow, and reports races in plans."""

    name = "sim"
    summary = "the built-in reference library under a seeded scheduler; it tests the testers"
    options = {"fault": FAULT_HELP, "schedule": "a number: another schedule for the same --seed"}
    harmless_options = ("fault", "schedule")
    defers = True
    simulates = True
    max_steps = 500_000  # one process takes the steps of all PEs, and remembers each

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._schedule = settings.options.get("schedule", "0")
        if not self._schedule.isdecimal():
            raise BadInput(f"option schedule takes a whole number, not {self._schedule!r}")

    def cores_needed(self, pes: int) -> float:
        return 1

    @contextmanager
    def launch(self, job: Job) -> Iterator[Simulation]:
        with closing(AddressSpace(job, sync_area_bytes(job.pes))) as memory:
            yield _Simulator(memory, self.implementation, f"{job.seed} {self._schedule}")


@dataclass(eq=False, slots=True)
class _Task:
    lane: Lane
    actor: Actor
    ready: Ready | None


class _Simulator(Simulation):
    """Runs a batch plan by plan, so that a case has the same schedule when it is rerun alone."""

    def __init__(self, memory: AddressSpace, implementation: type[Reference], seed: str) -> None:
        self._memory, self._seed = memory, seed
        self._network = Network(memory)
        self._libraries = [implementation(self._network, pe) for pe in range(memory.pes)]
        self._checks_plan = implementation is Reference  # with a fault, the plan is not to blame
        self._pes: list[ReferenceInterpreter] = []

    def spaces(self, pe: int) -> dict[str, Array]:
        return self._memory.spaces(pe)

    def execute(self, mailboxes: Sequence[Mailbox], ran: Callable[[int], None]) -> None:
        pairs = zip(self._libraries, mailboxes, strict=True)
        self._pes = [
            ReferenceInterpreter(library, mailbox, always_yield=True) for library, mailbox in pairs
        ]
        plans: defaultdict[int, list[list[int]]] = defaultdict(lambda: [[] for _ in mailboxes])
        for pe, interpreter in enumerate(self._pes):
            interpreter.decode()
            for index, phase in enumerate(interpreter.program.phases):
                plans[phase.plan][pe].append(index)
        for number, phases in sorted(plans.items()):
            ran(number)
            self._attempt(phases)

    def _attempt(self, phases: list[list[int]]) -> None:
        network, pairs = self._network, list(zip(self._pes, phases, strict=True))
        shape = [interpreter.fingerprint(own) for interpreter, own in pairs]
        races = RaceDetector(self._describe, self._memory.locate) if self._checks_plan else None
        network.begin(f"{self._seed} {shape}", races)
        try:
            with np.errstate(all="ignore"):
                known = _Scheduler(network, self._pes).run([pe.run(own) for pe, own in pairs])
                while network.deliver_some():
                    pass
        except LaunchFailure:
            raise
        except Refused:
            raise self._ended("refused") from None
        except GlobalExitCalled as leaving:
            raise self._ended("crash", code=leaving.code) from None
        except Crash as crash:
            raise self._ended("crash", code=-crash.signal) from None
        except Exception as error:
            misled = isinstance(error, Misuse) and not self._checks_plan
            raise self._ended("crash" if misled else "error", explain(error)) from None
        finally:
            if races:
                races.close()
        if self._checks_plan and (access := network.unfinished(known)):
            pe, phase, group, position = access.place
            control = self._pes[pe].control
            control.phase, control.position[group] = phase, position
            text = f"the plan ends, but nothing has completed {self._describe(access.place)}"
            raise LaunchFailure("error", text, culprits={pe: Ending()})

    def _ended(self, kind: str, text: str = "", code: int | None = None) -> LaunchFailure:
        return LaunchFailure(kind, text, culprits={self._network.actor.pe: Ending(code)})

    def _describe(self, place: Place) -> str:
        return self._pes[place[0]].describe(*place[1:])


class _Scheduler:
    """Runs one plan. It draws how eager and how fast each part is, then runs lanes at random."""

    def __init__(self, network: Network, pes: list[ReferenceInterpreter]) -> None:
        self._network, self._random = network, network.random
        self._pes, self._controls = pes, [pe.control for pe in pes]
        self._eagerness = self._random.choice(_EAGERNESS)
        self._overtaking = self._random.choice(_OVERTAKING)
        self._paces = [self._random.choice(_PACES) for _ in pes]
        self._unblockers = [network.deliver_some, network.wake]
        if self._random.random() < 0.3:
            self._unblockers.reverse()
        self._clocks: list[Clock] = [{} for _ in pes]  # what each PE's finished lanes know
        self._running = [0] * len(pes)
        self._tasks: dict[_Task, None] = {}
        self._programs: list[Iterator[dict[int, Lane]]] = []

    def run(self, programs: list[Iterator[dict[int, Lane]]]) -> Clock:
        """Run every PE's phases to their end, and return the merged clocks of all lanes."""
        self._programs = programs
        for pe in range(len(programs)):
            self._next_phase(pe)
        polls, progress = 0, self._progress()
        while self._tasks:
            before, order = progress, list(self._tasks)
            self._random.shuffle(order)
            turns = [self._turn(task) for task in order if task.ready is None or task.ready()]
            if turns and (progress := self._progress()) != before:
                polls = 0
            elif not turns:
                if not self._nudge():
                    raise LaunchFailure(
                        "timeout", "deadlock: every lane waits, and nothing is on its way"
                    )
            elif any(turns):
                polls += sum(turns)
                self._nudge()
                if polls > _POLLS + _POLLS_PER_LANE * len(order):
                    raise LaunchFailure(
                        "timeout", "livelock: only polling loops still run, and none of them ends"
                    )
        known: Clock = {}
        for clock in self._clocks:
            merge(known, clock.items())
        return known

    def _progress(self) -> int:
        return sum(map(_PROGRESS, self._controls))

    def _nudge(self) -> bool:
        """Deliver something or end a delay, since no lane can go on. Return whether that worked."""
        if self._random.random() < _IMPATIENCE:  # a polling loop could starve one of the two
            return self._network.deliver_some() | self._network.wake()
        backlog = range(len(self._network.in_flight) // 16)
        delivered = sum(self._network.deliver_some() for _ in backlog)
        if delivered:
            return True
        for unblock in self._unblockers:
            if unblock():
                for _ in range(len(self._tasks) // _LANES_PER_NUDGE):  # each stall asks every lane
                    unblock()
                return True
        return False

    def _turn(self, task: _Task) -> bool:
        """Let a lane take its steps for one turn, and return whether it is polling."""
        network = self._network
        network.actor = task.actor
        try:
            for _ in range(self._paces[task.actor.pe]):
                task.ready = next(task.lane)
                if self._eagerness and self._random.random() < self._eagerness:
                    network.deliver_some()
                overtakes = self._overtaking and self._random.random() < self._overtaking
                if overtakes and task.ready is None and network.overtake():
                    task.ready = network.delay(1)
                if task.ready is not None:
                    break
        except StopIteration:
            self._finish(task)
            return False
        return task.ready is polling

    def _finish(self, task: _Task) -> None:
        del self._tasks[task]
        actor = task.actor
        merge(self._clocks[actor.pe], [*actor.clock.items(), (actor.number, self._network.tick)])
        self._running[actor.pe] -= 1
        if not self._running[actor.pe]:
            self._next_phase(actor.pe)

    def _next_phase(self, pe: int) -> None:
        lanes = next((lanes for lanes in self._programs[pe] if lanes), {})
        late = lanes and self._random.random() < _LATE_START
        ready, clock = self._network.delay(1) if late else None, dict(self._clocks[pe])
        self._running[pe] = len(lanes)
        phase, positions = self._controls[pe].phase, self._pes[pe].positions
        for key, lane in lanes.items():
            number = key * len(self._programs) + pe
            actor = Actor(number, pe, phase, key % MAX_GROUPS, positions, clock)
            self._tasks[_Task(lane, actor, ready)] = None
