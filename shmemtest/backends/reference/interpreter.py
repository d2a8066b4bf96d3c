"""Takes a program's steps on the reference library, whose routines work on addresses."""

from collections.abc import Callable, Iterable
from types import GeneratorType
from typing import Any

from shmemtest.backends import wire
from shmemtest.backends.mailbox import FINISHED, Mailbox
from shmemtest.backends.python.interpreter import (
    CONDITIONS,
    JUMP,
    TYPES,
    Bound,
    Interpreter,
    Lane,
    Prepared,
    polling,
)
from shmemtest.backends.reference.core import Caller
from shmemtest.backends.reference.library import WAVE_SIZE, Reference, routine_name
from shmemtest.backends.reference.memory import Region
from shmemtest.backends.reference.streams import Streams
from shmemtest.backends.reference.waves import Wave, Workgroup
from shmemtest.plan.dtypes import DType
from shmemtest.plan.memory import SPACES
from shmemtest.plan.routines import LEVELS, Routine
from shmemtest.plan.values import COMBINE
from shmemtest.suite.axes import MAX_GROUPS

_THREAD = LEVELS.index("thread")
_CONTROL_FLOW = (wire.Op.REPEAT, wire.Op.NEXT, *CONDITIONS)
_SHARED_OUT = (wire.Op.COPY, wire.Op.COMBINE)
_BY_ONE_THREAD = (int(wire.Op.CALC), int(wire.Op.SHARED))  # an enum's member is slow to look up


class ReferenceInterpreter(Interpreter):
    """Makes every access through the library's fabric, and emulates free-running kernels."""

    def __init__(self, library: Reference, mailbox: Mailbox, *, always_yield: bool = False) -> None:
        self.library, self.fabric, self.memory = library, library.fabric, library.memory
        self.words, self.load, self.store = self.memory.words, self.fabric.load, self.fabric.store
        self.load_for_branch = self._watch
        self._streams: Streams | None = None
        bases = [self.memory.base(space, library.pe) for space in SPACES]
        super().__init__(mailbox, bases, always_yield=always_yield)

    def fingerprint(self, phases: Iterable[int]) -> int:
        """Return a hash of these phases that does not depend on their place in the batch."""
        program, words = self.program, []
        for phase in map(program.phases.__getitem__, phases):
            for lane in program.lanes[phase.first_lane : phase.first_lane + phase.lanes][:1]:
                for step in program.steps[lane.first_step : lane.first_step + lane.steps]:
                    operands = self._operands(step)
                    words += [step.op, *(each.value for each in operands if each.space < 0)]
        return hash(tuple(words))

    def describe(self, phase: int, group: int, position: int) -> str:
        spec = self.program.phases[phase]
        op = self.program.steps[
            self.program.lanes[spec.first_lane + group].first_step + position
        ].op
        own = op < wire.FIRST_ROUTINE
        name = wire.Op(op).name.lower() if own else routine_name(wire.routine_with_number(op))
        place = f"phase {spec.number + 1}, "
        if spec.lanes > 1:
            place += f"group {group}, "
        return f"{name} on PE {self.library.pe} ({place}step {position + 1})"

    def bind(self, routine: Routine) -> Bound:
        library, family = self.library, routine.traits
        act, call = library.bind(routine)
        by_kind: dict[str, Callable[[int], Any]] = {
            "value": lambda address: self.fabric.load(address, call.dtype.size),
            "team": library.team,
            "ctx": library.context,
        }
        kinds = enumerate((param.kind for param in family.params), 1)
        readers = {place: by_kind[kind] for place, kind in kinds if kind in by_kind}
        if routine.ctx:
            readers[0] = lambda handle: call._replace(ctx=library.context(handle))
        result_size = call.dtype.size if family.result == "value" else 8
        leading = () if routine.ctx else (call,)
        return Bound(act, leading, readers, result_size if routine.result else 0)

    def barrier(self) -> Lane:
        return self.library.barrier()

    def copy(self, dest: int, source: int, size: int) -> None:
        self.fabric.copy(Region(dest, size), Region(source, size))

    def combine(self, dest: int, source: int, count: int, op: str, dtype: DType) -> None:
        regions = Region(dest, count * dtype.size), Region(source, count * dtype.size)
        parts = (self.fabric.read(region, dtype.numpy) for region in regions)
        self.fabric.write(regions[0], COMBINE[op](*parts))

    def delay(self, microseconds: int, busy: int) -> Lane:
        if microseconds > 0:
            yield self.fabric.delay(microseconds)

    def _watch(self, address: int, size: int, signed: bool) -> int:
        value = self.memory.load(address, size, signed)
        self.fabric.watched(Region(address, size))
        return value

    def _own(self, op: wire.Op) -> Callable[..., Any]:
        """Also tell the library where its callers stand."""
        act = super()._own(op)

        def share(pointer: int, offset: int, stand_in: int, size: int) -> None:
            self.library.caller.shared.append((stand_in, size))
            act(pointer, offset, stand_in, size)

        def deal(counter: int, times: int, level: int) -> Any:
            self.library.caller.deal = counter if level == _THREAD else 0
            return act(counter, times, level)

        def next_round(counter: int, times: int) -> Any:
            if (outcome := act(counter, times)) is not JUMP:
                self.library.caller.deal = 0
            return outcome

        told: dict[int, Any] = {wire.Op.SHARED: share, wire.Op.DEAL: deal, wire.Op.NEXT: next_round}
        return act if type(self.library) is Reference else told.get(op, act)

    # Streams, and free-running kernels

    def _lanes(self, phase: wire.WirePhase, prepared: dict[int, Prepared]) -> dict[int, Lane]:
        block, grid = (phase.block_y, phase.block_z), (phase.grid_y, phase.grid_z)
        self.library.caller = Caller(phase.threads, block, grid)
        if (phase.streams > 1 or phase.graphs) and (busy := self._busy(phase)):
            if not (self._streams and prepared):  # the samples of a timed phase share its graphs
                self._streams = Streams(self, self.library, phase)
            lanes = self._streams.lanes(busy[0], prepared)
            return {stream * MAX_GROUPS: lane for stream, lane in enumerate(lanes)}
        if not phase.free:
            return super()._lanes(phase, prepared)
        return {
            group + wave.number * MAX_GROUPS: self._free_lane(group, lane, prepared, wave)
            for group, lane in self._busy(phase).items()
            for wave in Workgroup(self.fabric, phase.threads, WAVE_SIZE).waves
        }

    def _free_lane(
        self, group: int, lane: wire.WireLane, prepared: dict[int, Prepared], wave: Wave
    ) -> Lane:
        steps, words = (
            self.program.steps[lane.first_step : lane.first_step + lane.steps],
            self.memory.words,
        )
        counters: dict[int, int] = {}  # the wave's own, which it puts in their cells for each step

        def resolved(at: int) -> tuple[Callable[..., Any], list[Any], int]:
            self.positions[group] = at
            self.control.progress += steps[at].counts
            for cell, count in counters.items():
                words[cell] = count
            return self.resolved(lane.first_step + at, prepared)

        def dealt_round(at: int, end: int, first: int) -> Lane:
            while at < end:
                if steps[at].op == wire.Op.BRANCH:
                    act, arguments, _ = resolved(at)
                    at = steps[at].jump if act(*arguments) is JUMP else at + 1
                else:
                    yield from self._wave_step(wave, steps[at], resolved, at, first)
                    at += 1

        position = 0
        while position < lane.steps:
            step, following = steps[position], position + 1
            if step.op == wire.Op.DEAL:
                counter, times, level = resolved(position)[1]
                for turn, first in wave.dealt(times, level, step.scope):
                    counters[counter >> 3] = turn
                    yield from dealt_round(position + 1, step.jump - 1, first)
                following = step.jump
            elif step.op in _CONTROL_FLOW:
                act, arguments, _ = resolved(position)
                if act(*arguments) is JUMP:
                    following = step.jump
                if step.op in (wire.Op.REPEAT, wire.Op.NEXT):
                    counters[arguments[0] >> 3] = words[arguments[0] >> 3]
                elif following <= position:
                    yield polling
            elif step.op == wire.Op.SYNC:
                resolved(position)
                yield from wave.sync()
            else:
                yield from self._wave_step(wave, step, resolved, position, 0)
            position = following
        wave.group.running -= 1
        if not wave.group.running:
            self.control.position[group] = FINISHED

    def _wave_step(
        self, wave: Wave, step: wire.WireStep, resolve: Any, at: int, first: int
    ) -> Lane:
        """Do one wave's part of a step, whose threads begin at thread `first`."""
        scope = _THREAD if step.op in _BY_ONE_THREAD else step.scope
        if not wave.takes_part(scope, first):
            return
        shared, routine = wave.spans_waves(scope), None
        if shared and step.op >= wire.FIRST_ROUTINE:
            routine = wire.routine_with_number(step.op)
            yield from self.library.enter_together(routine, wave)
        if not routine or wave.number == 0:
            act, arguments, result_size = resolve(at)
            if shared and step.op in _SHARED_OUT:
                size = 1 if step.op == wire.Op.COPY else TYPES[arguments[4]].size
                part = wave.share(arguments[2])
                arguments[:3] = *(each + part.start * size for each in arguments[:2]), len(part)
            outcome = act(*arguments[:-1]) if result_size else act(*arguments)
            if type(outcome) is GeneratorType:
                outcome = yield from outcome
            if result_size:
                self.fabric.store(arguments[-1], result_size, outcome or 0)
        if routine:
            yield from self.library.leave_together(routine, wave)
        yield None
