"""Runs one PE's encoded program in Python, as the C runner does for a library in C."""

import operator
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from types import GeneratorType
from typing import Any, NamedTuple, assert_never

from shmemtest.backends import wire
from shmemtest.backends.mailbox import FINISHED, Mailbox
from shmemtest.plan.dtypes import DTYPES, DType
from shmemtest.plan.memory import SPACES
from shmemtest.plan.routines import CONSTANTS, REDUCE_OPS, Routine
from shmemtest.plan.steps import CALC_OPS

Ready = Callable[[], bool]
Lane = Generator[Ready | None, None, None]
"""A running lane. It yields None between steps, `polling` each time that a polling loop goes round,
and otherwise the condition that it waits for."""
Prepared = tuple[Callable[..., Any], list[Any], list[tuple[int, Callable[[], Any]]], int]
"""A step's function, its arguments, how to work out those that vary, and its result's size."""
COMPARISONS: list[Callable[[int, int], bool]] = [getattr(operator, c) for c in CONSTANTS["cmp"]]
JUMP = object()
"""What a step returns if its lane is to go on at the step's `jump`."""
TYPES = tuple(DTYPES.values())
CONDITIONS = (wire.Op.BRANCH, wire.Op.REQUIRE)


def _remainder(a: int, b: int) -> int:
    """Return C's `a % b`, which has the sign of `a`; or `a` itself if `b` is 0."""
    return abs(a) % abs(b) * (-1 if a < 0 else 1) if b else a


_CALC = [{"mod": _remainder, "and": operator.and_}.get(o) or getattr(operator, o) for o in CALC_OPS]


class Refused(Exception):
    """A `require` step failed."""


def _no_streams(*operands: int) -> None:
    raise NotImplementedError("this interpreter has one stream, and no graphs")


def polling() -> bool:
    """A condition that always holds. It tells the scheduler that a lane is only polling."""
    return True


class Bound(NamedTuple):
    """How an interpreter makes the calls of one routine."""

    act: Callable[..., Any]
    """It returns the result as an integer. If it is a generator, its lane waits as it says."""
    leading: tuple[Any, ...] = ()
    """The arguments that go before the step's own operands."""
    readers: Mapping[int, Callable[[int], Any]] = {}
    """By its place among the arguments: what makes an operand into its argument at each call."""
    result_size: int = 0


class Interpreter(ABC):
    """Turns each lane of one PE's program into a generator, for a scheduler to run.

    It knows loops, branches and operands. A subclass knows a library and its memory.
    """

    words: memoryview
    """The 64-bit words of the memory that holds the cells, by their address divided by 8."""
    load: Callable[[int, int, bool], int]
    """It takes an address and a size, and whether the integer there is signed."""
    load_for_branch: Callable[[int, int, bool], int]
    store: Callable[[int, int, int], None]
    """It takes an address, a size and an integer."""

    def __init__(self, mailbox: Mailbox, bases: Sequence[int], *, always_yield: bool) -> None:
        """`bases` has the address of each of SPACES."""
        self.control = mailbox.control
        self.positions = memoryview(self.control.position).cast("B").cast("q")
        """The same memory as `control.position`, but quicker to reach."""
        self.program = wire.Tables([], [], [], [])
        self._mailbox, self._always_yield = mailbox, always_yield
        self._bases, self._cells = bases, bases[SPACES.index("cells")]
        self._bound: dict[int, Bound] = {}

    @abstractmethod
    def bind(self, routine: Routine) -> Bound:
        """Return how to call a routine. It is asked once for each."""

    @abstractmethod
    def barrier(self) -> Lane:
        """Line the PEs up before a timed sample."""

    @abstractmethod
    def copy(self, dest: int, source: int, size: int) -> None: ...

    @abstractmethod
    def combine(self, dest: int, source: int, count: int, op: str, dtype: DType) -> None: ...

    @abstractmethod
    def delay(self, microseconds: int, busy: int) -> Lane | None: ...

    def decode(self) -> None:
        self.program = wire.decode(self._mailbox.program)

    def run(self, phases: Iterable[int]) -> Iterator[dict[int, Lane]]:
        """Yield each phase's lanes, which run concurrently and must all end before the next phase.

        A lane's key is its group, plus MAX_GROUPS for each further wave of a free-running group.
        """
        for index in phases:
            phase = self.program.phases[index]
            self.control.position[: phase.lanes] = [FINISHED] * phase.lanes
            self.control.phase = index
            prepared: dict[int, Prepared] = {}
            if not phase.samples:
                yield self._lanes(phase, prepared)
            for sample in range(phase.samples):
                lanes = self._lanes(phase, prepared)
                yield {0: self.barrier()}
                start = time.perf_counter_ns()
                yield lanes
                elapsed = time.perf_counter_ns() - start
                self.words[(self._cells + phase.times >> 3) + sample] = elapsed
        self.control.phase = -1

    def _lanes(self, phase: wire.WirePhase, prepared: dict[int, Prepared]) -> dict[int, Lane]:
        busy = self._busy(phase)
        yields = self._always_yield or len(busy) > 1
        return {group: self._lane(group, lane, prepared, yields) for group, lane in busy.items()}

    def _busy(self, phase: wire.WirePhase) -> dict[int, wire.WireLane]:
        """Return the lanes that have steps, by their group."""
        lanes = self.program.lanes[phase.first_lane : phase.first_lane + phase.lanes]
        return {group: lane for group, lane in enumerate(lanes) if lane.steps}

    def _lane(
        self, group: int, lane: wire.WireLane, prepared: dict[int, Prepared], yields: bool
    ) -> Lane:
        control, positions, steps = self.control, self.positions, self.program.steps
        (first, length, _), position = lane, 0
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
                self.store(arguments[-1], result_size, outcome or 0)
            if step.counts:
                control.progress += 1
            if outcome is not JUMP:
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

    def resolved(
        self, index: int, prepared: dict[int, Prepared]
    ) -> tuple[Callable[..., Any], list[Any], int]:
        """Return the function of the program's step `index`, its arguments now, and its result's
        size."""
        ready = prepared.get(index)
        if ready is None:
            ready = prepared[index] = self._prepare(self.program.steps[index])
        act, arguments, varying, result_size = ready
        for place, evaluate in varying:
            arguments[place] = evaluate()
        return act, list(arguments), result_size

    def _operands(self, step: wire.WireStep) -> list[wire.WireOperand]:
        return self.program.operands[step.first_operand : step.first_operand + step.operands]

    def _prepare(self, step: wire.WireStep) -> Prepared:
        if step.op not in self._bound:
            is_call = step.op >= wire.FIRST_ROUTINE
            self._bound[step.op] = (
                self.bind(wire.routine_with_number(step.op))
                if is_call
                else Bound(self._own(wire.Op(step.op)))
            )
        act, leading, readers, result_size = self._bound[step.op]
        arguments: list[Any] = [*leading]
        varying: list[tuple[int, Callable[[], Any]]] = []
        bases = self._bases
        for place, operand in enumerate(self._operands(step), len(arguments)):
            space, value, pointer, indexer, _, width = operand
            if space >= 0:
                value += bases[space]
            arguments.append(value)
            if width or pointer >= 0 or indexer >= 0:
                varying.append((place, self._evaluator(step, operand, value, readers.get(place))))
            elif place in readers:
                varying.append((place, partial(readers[place], value)))
        return act, arguments, varying, result_size

    def _evaluator(
        self, step: wire.WireStep, operand: wire.WireOperand, start: int, reader: Any
    ) -> Callable[[], Any]:
        """Return a function that works out an operand, which `start` is the constant part of."""
        _, _, pointer, register, scale, width = operand
        cells, load = self._cells, self.load
        fetch = self.load_for_branch if step.op in CONDITIONS else load
        size, signed = abs(width), width < 0

        def evaluate() -> Any:
            value = start
            if pointer >= 0:
                value += load(cells + pointer, 8, True)
            if register >= 0:
                value += scale * load(cells + register, 8, True)
            if size:
                value = fetch(value, size, signed)
            return reader(value) if reader else value

        return evaluate

    # The plan language's own steps

    def _own(self, op: wire.Op) -> Callable[..., Any]:
        match op:
            case wire.Op.COPY:
                return self.copy
            case wire.Op.COMBINE:
                return lambda to, start, count, how, dtype: self.combine(
                    to, start, count, REDUCE_OPS[how], TYPES[dtype]
                )
            case wire.Op.DELAY:
                return self.delay
            case wire.Op.CALC:
                return lambda to, width, a, how, b: self.store(to, width, _CALC[how](a, b))
            case wire.Op.REQUIRE:
                return self._require
            case wire.Op.SYNC:
                return lambda: None  # in lockstep, a group is one lane
            case wire.Op.DEAL:
                return lambda counter, times, level: self._repeat(counter, times)
            case wire.Op.REPEAT:
                return self._repeat
            case wire.Op.NEXT:
                return self._next
            case wire.Op.BRANCH:
                return lambda a, cmp, b: JUMP if COMPARISONS[cmp](a, b) else None
            case wire.Op.SHARED:
                return lambda pointer, offset, stand_in, size: self.store(pointer, 8, stand_in)
            case wire.Op.STREAM | wire.Op.CAPTURE | wire.Op.CAPTURED | wire.Op.REPLAY:
                return _no_streams
            case _:
                assert_never(op)

    def _require(self, a: int, cmp: int, b: int) -> None:
        if not COMPARISONS[cmp](a, b):
            raise Refused

    def _repeat(self, counter: int, times: int) -> object:
        self.words[counter >> 3] = 0
        return JUMP if times <= 0 else None

    def _next(self, counter: int, times: int) -> object:
        self.words[counter >> 3] = done = self.words[counter >> 3] + 1
        return JUMP if done < times else None
