"""The streams and graphs of a stream phase. The host queues all its work before any of it runs."""

from collections.abc import Callable
from types import GeneratorType
from typing import Any, NamedTuple

from shmemtest.backends import wire
from shmemtest.backends.mailbox import FINISHED
from shmemtest.backends.python.interpreter import CONDITIONS, JUMP, Interpreter, Lane, Prepared
from shmemtest.backends.reference.library import Reference

_BY_THE_HOST = (wire.Op.CALC, wire.Op.REPEAT, wire.Op.NEXT, *CONDITIONS)


class Work(NamedTuple):
    """A queued step, with the arguments that it had when the host queued it."""

    position: int
    act: Callable[..., Any]
    arguments: list[Any]
    result_size: int = 0
    replay: int = 0  # how often its graph has been launched, this time included


class Streams:
    """One PE's streams and graphs in one phase. A graph's work runs in the order of its capture."""

    def __init__(self, interpreter: Interpreter, library: Reference, phase: wire.WirePhase) -> None:
        self._interpreter, self._library, self._phase = interpreter, library, phase
        self._graphs: dict[int, list[Work]] = {}
        self._launches = [0] * phase.graphs
        self._queues: list[list[Work]] = []
        self._recorded: set[object] = set()
        self._running = 0

    def lanes(self, lane: wire.WireLane, prepared: dict[int, Prepared]) -> list[Lane]:
        """Return a lane for each stream. The first is also the host."""
        self._running, start = self._phase.streams, object()
        self._queues = [[] for _ in range(self._running)]

        def first() -> Lane:
            self._queue(lane, prepared)
            self._record(start)
            yield from self._run(0)

        def other(number: int) -> Lane:
            yield from self._wait(start)
            yield from self._run(number)

        return [first(), *map(other, range(1, self._running))]

    def _queue(self, lane: wire.WireLane, prepared: dict[int, Prepared]) -> None:
        steps, stream, position = self._interpreter.program.steps, 0, 0
        captured: list[Work] | None = None
        while position < lane.steps:
            step, following = steps[lane.first_step + position], position + 1
            self._interpreter.positions[0] = position
            work = Work(position, *self._interpreter.resolved(lane.first_step + position, prepared))
            if step.op in _BY_THE_HOST:
                following = step.jump if work.act(*work.arguments) is JUMP else following
            elif step.op == wire.Op.STREAM:
                stream, after, _ = work.arguments  # nothing runs yet, so no stream is drained
                if after >= 0 and captured is None:
                    event = object()
                    self._queues[after].append(Work(position, self._record, [event]))
                    self._queues[stream].append(Work(position, self._wait, [event]))
            elif step.op == wire.Op.CAPTURE and work.arguments[0] in self._graphs:
                following = step.jump
            elif step.op == wire.Op.CAPTURE:
                captured = self._graphs[work.arguments[0]] = []
            elif step.op == wire.Op.CAPTURED:
                captured = None
            elif step.op == wire.Op.REPLAY:
                self._replay(work.arguments[0], stream)
            else:
                (self._queues[stream] if captured is None else captured).append(work)
            position = following

    def _replay(self, graph: int, stream: int) -> None:
        self._launches[graph] = number = self._launches[graph] + 1
        self._queues[stream] += (work._replace(replay=number) for work in self._graphs[graph])

    def _run(self, stream: int) -> Lane:
        interpreter, caller = self._interpreter, self._library.caller
        for position, act, arguments, result_size, replay in self._queues[stream]:
            interpreter.positions[0], caller.stream, caller.replay = position, stream, replay
            outcome = act(*arguments[:-1]) if result_size else act(*arguments)
            if type(outcome) is GeneratorType:
                outcome = yield from outcome
            if result_size:
                interpreter.store(arguments[-1], result_size, outcome or 0)
            interpreter.control.progress += 1
            yield None
        self._running -= 1
        if not self._running:
            interpreter.positions[0] = FINISHED

    def _record(self, event: object) -> None:
        self._library.fabric.arrive(event)
        self._recorded.add(event)

    def _wait(self, event: object) -> Lane:
        yield lambda: event in self._recorded
        self._library.fabric.depart(event)
