"""Runs one PE's wire program on the reference library. Each lane is a generator."""

import operator
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from types import GeneratorType
from typing import Any

from shmemtest.backends import wire
from shmemtest.backends.embedded.fabric import Ready
from shmemtest.backends.embedded.library import Reference, routine_name
from shmemtest.backends.embedded.memory import Region
from shmemtest.backends.embedded.waiting import COMPARISONS
from shmemtest.backends.stage import FINISHED, Stage
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.memory import SPACES
from shmemtest.plan.routines import FAMILIES, REDUCE_OPS
from shmemtest.plan.steps import CALC_OPS
from shmemtest.plan.values import COMBINE

Lane = Generator[Ready | None, None, None]
"""Yields None between steps, `polling` when a polling loop goes round, or what it waits for."""
_Prepared = tuple[Callable[..., Any], list[Any], list[tuple[int, Callable[[], Any]]], int]
_TYPES = tuple(DTYPES.values())
_CELLS = SPACES.index("cells")
_JUMP = object()


def _remainder(a: int, b: int) -> int:
    """As in C, it has the sign of `a`."""
    return a % abs(b) if a >= 0 else -(-a % abs(b))


_CALC = [
    {"mod": _remainder, "and": operator.and_}.get(op) or getattr(operator, op) for op in CALC_OPS
]


class Refused(Exception):
    """A `require` step failed."""


def polling() -> bool:
    """Holds at once, but tells the scheduler that the lane is only looking again."""
    return True


class Interpreter:
    def __init__(self, library: Reference, stage: Stage, *, always_yield: bool = False) -> None:
        self.library, self.fabric, self.memory = library, library.fabric, library.memory
        self.control = stage.control
        self.program = wire.Program([], [], [], [])
        self._stage, self._always_yield = stage, always_yield
        self._bases = [self.memory.base(space, library.pe) for space in SPACES]
        self._cells = self._bases[_CELLS]
        self._routines: dict[int, tuple[Any, ...]] = {}
        self._own = [getattr(self, f"_{name}") for name in wire.OWN_OPS]

    def load(self) -> None:
        self.memory.load_stage(self._stage, self.library.pe)
        self.program = wire.decode(self._stage.program)

    def store(self) -> None:
        self.memory.store_stage(self._stage, self.library.pe)

    def run(self, phases: Iterable[int]) -> Iterator[dict[int, Lane]]:
        """Yields lanes by group. They run concurrently, and must all end before the next."""
        for index in phases:
            phase = self.program.phases[index]
            self.control.position[: phase.lanes] = [FINISHED] * phase.lanes
            self.control.phase = index
            prepared: dict[int, _Prepared] = {}
            if not phase.samples:
                yield self._lanes(phase, prepared)
            for sample in range(phase.samples):
                lanes = self._lanes(phase, prepared)
                yield {0: self.library.barrier()}
                start = time.perf_counter_ns()
                yield lanes
                elapsed = time.perf_counter_ns() - start
                self.memory.store(self._cells + phase.times + 8 * sample, 8, elapsed)
        self.control.phase = -1

    def fingerprint(self, phases: Iterable[int]) -> int:
        """A number for these phases that does not depend on their place in the batch."""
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
        name = wire.OWN_OPS[op] if own else routine_name(wire.routine_with_number(op))
        place = f"phase {spec.number}, " + f"group {group}, " * (spec.lanes > 1)
        return f"{name} on PE {self.library.pe} ({place}step {position})"

    def _lanes(self, phase: wire.WirePhase, prepared: dict[int, _Prepared]) -> dict[int, Lane]:
        lanes = self.program.lanes[phase.first_lane : phase.first_lane + phase.lanes]
        busy = {group: lane for group, lane in enumerate(lanes) if lane.steps}
        yields = self._always_yield or len(busy) > 1
        return {group: self._lane(group, lane, prepared, yields) for group, lane in busy.items()}

    def _lane(
        self, group: int, lane: wire.WireLane, prepared: dict[int, _Prepared], yields: bool
    ) -> Lane:
        control, positions, steps = self.control, self.control.position, self.program.steps
        (first, length), position = lane, 0
        while position < length:
            positions[group] = position
            step = steps[first + position]
            ready = prepared.get(first + position)
            if ready is None:
                ready = prepared[first + position] = self._prepare(step)
            act, arguments, varying, result_size = ready
            for place, evaluate in varying:
                arguments[place] = evaluate()
            outcome = act(*arguments[:-1]) if result_size else act(*arguments)
            if type(outcome) is GeneratorType:
                outcome = yield from outcome
            if result_size:
                self.memory.store(arguments[-1], result_size, outcome or 0)
            if step.counts:
                control.progress += 1
            if outcome is not _JUMP:
                position += 1
            elif step.counts or step.jump > position:
                position = step.jump
            else:
                position = step.jump
                yield polling
            if yields and step.op >= wire.FIRST_ROUTINE:
                yield None
        positions[group] = FINISHED

    # Operands. What is the same on every pass through a loop is worked out once.

    def _operands(self, step: wire.WireStep) -> list[wire.WireOperand]:
        return self.program.operands[step.first_operand : step.first_operand + step.operands]

    def _prepare(self, step: wire.WireStep) -> _Prepared:
        arguments: list[Any] = []
        varying: list[tuple[int, Callable[[], Any]]] = []
        if step.op < wire.FIRST_ROUTINE:
            act, readers, result_size = self._own[step.op], {}, 0
        else:
            if step.op not in self._routines:
                self._routines[step.op] = self._bind(step.op)
            act, call, readers, result_size = self._routines[step.op]
            if not call.routine.ctx:
                arguments.append(call)
        for place, operand in enumerate(self._operands(step), len(arguments)):
            space, value, pointer, register, _, load = operand
            arguments.append(value + self._bases[space] if space >= 0 else value)
            fixed = pointer < 0 and register < 0
            if place in readers and fixed and not load:
                varying.append((place, partial(readers[place], arguments[-1])))
            elif fixed and load and space == _CELLS and place not in readers:
                varying.append(
                    (place, partial(self.memory.load, arguments[-1], abs(load), load < 0))
                )
            elif load or not fixed:
                evaluate = partial(self._evaluate, operand, arguments[-1], readers.get(place))
                varying.append((place, evaluate))
        return act, arguments, varying, result_size

    def _evaluate(
        self, operand: wire.WireOperand, value: int, reader: Callable[[int], Any] | None
    ) -> Any:
        space, _, pointer, register, scale, load = operand
        if pointer >= 0:
            value += self.memory.words[self._cells + pointer >> 3]
        if register >= 0:
            value += scale * self.memory.words[self._cells + register >> 3]
        if load:
            address, value = value, self.memory.load(value, abs(load), load < 0)
            if space != _CELLS:
                self.fabric.polled(Region(address, abs(load)))
        return reader(value) if reader else value

    def _bind(self, op: int) -> tuple[Any, ...]:
        routine, library = wire.routine_with_number(op), self.library
        family = FAMILIES[routine.family]
        act, call = library.bind(routine)
        by_kind: dict[str, Callable[[int], Any]] = {
            "value": lambda address: self.memory.load(address, call.dtype.size),
            "team": library.team,
            "ctx": library.context,
        }
        kinds = enumerate((param.kind for param in family.params), 1)
        readers = {place: by_kind[kind] for place, kind in kinds if kind in by_kind}
        if routine.ctx:
            readers[0] = lambda handle: call._replace(ctx=library.context(handle))
        result_size = call.dtype.size if family.result == "value" else 8
        return act, call, readers, result_size * wire.has_result(routine)

    # The plan language's own steps

    def _nothing(self) -> None:
        pass

    def _copy(self, dest: int, source: int, size: int) -> None:
        self.fabric.copy(Region(dest, size), Region(source, size))

    def _combine(self, dest: int, source: int, count: int, op: int, dtype: int) -> None:
        element = _TYPES[dtype]
        regions = Region(dest, count * element.size), Region(source, count * element.size)
        parts = (self.fabric.read(region, element.numpy) for region in regions)
        self.fabric.write(regions[0], COMBINE[REDUCE_OPS[op]](*parts))

    def _delay(self, microseconds: int) -> Lane:
        if microseconds > 0:
            yield self.fabric.delay(microseconds)

    def _calc(self, dest: int, width: int, a: int, op: int, b: int) -> None:
        self.memory.store(dest, width, _CALC[op](_signed(a), _signed(b)))

    def _require(self, a: int, cmp: int, b: int) -> None:
        if not self._branch(a, cmp, b):
            raise Refused

    def _repeat(self, counter: int, times: int) -> object:
        self.memory.words[counter >> 3] = 0
        return _JUMP if times <= 0 else None

    def _next(self, counter: int, times: int) -> object:
        self.memory.words[counter >> 3] = done = self.memory.words[counter >> 3] + 1
        return _JUMP if done < times else None

    def _branch(self, a: int, cmp: int, b: int) -> object:
        return _JUMP if COMPARISONS[cmp](_signed(a), _signed(b)) else None


def _signed(value: int) -> int:
    return value - (1 << 64) if value >= 1 << 63 else value
