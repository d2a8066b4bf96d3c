"""Encodes plans as the 64-bit words that a runner executes. The C structs are generated from here.

A program is four counts, then four tables: phases, lanes, steps and operands.
"""

from array import array
from collections.abc import Sequence
from enum import IntEnum
from functools import cache, lru_cache, partial, reduce
from operator import iconcat
from typing import Any, NamedTuple, assert_never

from shmemtest.backends import shapes
from shmemtest.plan import steps as s
from shmemtest.plan.data import PlanData
from shmemtest.plan.dtypes import DTYPES, signed
from shmemtest.plan.memory import GUARD, SPACES, View
from shmemtest.plan.routines import (
    CONSTANTS,
    FAMILIES,
    INTEGER_KINDS,
    LEVELS,
    REDUCE_OPS,
    SPELLINGS,
    Routine,
)
from shmemtest.plan.steps import CALC_OPS, Condition, Phase, Step
from shmemtest.plan.teams import Team


class Op(IntEnum):
    """The steps that are not library calls, with their operands. Blocks are encoded as jumps."""

    COPY = 0  # dest, source, bytes
    COMBINE = 1  # dest, source, count, op, type
    DELAY = 2  # microseconds
    CALC = 3  # dest, width, a, op, b
    REQUIRE = 4  # a, cmp, b
    REPEAT = 5  # counter, times: zeroes the counter, and jumps if there is nothing to do
    NEXT = 6  # counter, times: adds one, and jumps while it is below `times`
    BRANCH = 7  # a, cmp, b: jumps if the comparison holds
    SYNC = 8
    DEAL = 9  # counter, times, the members' level; like a REPEAT, it has its NEXT
    SHARED = 10  # pointer, offset, the address and the bytes of its stand-in
    STREAM = 11  # its number, that of the one to wait for or -1, and whether the host waits for it
    CAPTURE = 12  # graph: jumps if that has been captured
    CAPTURED = 13  # graph: ends its CAPTURE
    REPLAY = 14  # graph


FIRST_ROUTINE = 16
_COMPILED_IN: dict[int, tuple[int, ...]] = {
    Op.COMBINE: (3, 4),
    Op.CALC: (1, 3),
    Op.REQUIRE: (1,),
    Op.BRANCH: (1,),
    Op.DEAL: (2,),
}
"""The operands that pick what a step does, and so belong to its shape."""
_SPACES = {name: number for number, name in enumerate(SPACES)}
_LEVELS = {name: number for number, name in enumerate(LEVELS)}
_CELLS = _SPACES["cells"]
PHASE_KINDS = ("host", "stream", "kernel")
_FAMILIES, _TYPES = tuple(FAMILIES), ("", *DTYPES)
_FORMS = (*((level, "typed") for level in LEVELS), *(("host", each) for each in SPELLINGS[1:]))
ROUTINE_LIMIT = FIRST_ROUTINE + len(_FAMILIES) * len(_TYPES) * 2 * len(_FORMS)


class WirePhase(NamedTuple):
    """A row of the phase table: one phase of one plan, on this PE."""

    kind: int
    plan: int  # its place in the batch
    number: int  # its place in `plan.phases`
    first_lane: int
    lanes: int  # one per group, empty where this PE's group has no steps
    workgroups: int
    threads: int
    callers: int
    level: int
    samples: int  # 0 unless it is timed
    times: int  # where in the cells each sample's nanoseconds go
    free: int
    kernel: int  # the key of its `Kernel`, or 0 if it is interpreted
    block_y: int
    block_z: int
    grid_y: int
    grid_z: int
    shared: int  # the bytes of shared memory that a workgroup's steps use
    streams: int
    graphs: int


class WireLane(NamedTuple):
    """A row of the lane table: the range of steps that one group runs."""

    first_step: int
    steps: int
    shape: int  # the key of its shape, if its phase has a kernel


class WireStep(NamedTuple):
    """A row of the step table. `op` is an `Op`, or a routine's number."""

    op: int
    scope: int
    first_operand: int
    operands: int  # a routine's are: its context if any, its parameters, its result's address
    jump: int  # counted from the lane's first step
    counts: int  # whether it is progress; polling is not


_JUMP = WireStep._fields.index("jump")


class WireOperand(NamedTuple):
    """A row of the operand table: a number, an address, or an integer to load from an address."""

    space: int  # -1 for a number, or for an address that counts from `pointer`
    value: int  # the number, or a byte offset
    pointer: int  # a cell holding a base address, or -1
    indexer: int  # a cell holding an index, or -1
    scale: int  # bytes per step of that index
    load: int  # 0 for the address itself; else the width of the integer there, negative if signed


RECORDS: dict[str, Any] = {
    "phase": WirePhase,
    "lane": WireLane,
    "step": WireStep,
    "operand": WireOperand,
}


class Tables(NamedTuple):
    """A decoded program."""

    phases: list[WirePhase]
    lanes: list[WireLane]
    steps: list[WireStep]
    operands: list[WireOperand]


@cache
def routine_number(routine: Routine) -> int:
    number = _FAMILIES.index(routine.family) * len(_TYPES) + _TYPES.index(routine.type)
    return FIRST_ROUTINE + (number * 2 + routine.ctx) * len(_FORMS) + _FORMS.index(routine[3:])


@cache
def routine_with_number(number: int) -> Routine:
    rest, form = divmod(number - FIRST_ROUTINE, len(_FORMS))
    family, dtype = divmod(rest // 2, len(_TYPES))
    return Routine(_FAMILIES[family], _TYPES[dtype], bool(rest % 2), *_FORMS[form])


def place(plans: Sequence[PlanData]) -> list[dict[str, int]]:
    """Return each plan's offset in each space. A last entry gives the end of the last plan."""
    bases = [dict.fromkeys(SPACES, 0)]
    for plan in plans:
        bases.append({s: bases[-1][s] + -(-plan.sizes[s] // GUARD) * GUARD for s in SPACES})
    return bases


def encode(plans: Sequence[PlanData], pe: int) -> bytes:
    """Return the program that one PE runs for a batch of plans."""
    encoder = _Encoder()
    for number, (plan, bases) in enumerate(zip(plans, place(plans), strict=False)):
        encoder.bases = bases
        for index, phase in enumerate(plan.phases):
            encoder.phase(phase, pe, number, index)
    tables: list[Any] = [encoder.phases, encoder.lanes, encoder.steps, encoder.operands]
    words = array("q", map(len, tables))
    for table in tables:
        words.fromlist(reduce(iconcat, table, []))
    return words.tobytes()


def kernels(plan: PlanData) -> set[shapes.Kernel]:
    """Return the kernels that a GPU's runner must have compiled in to run this plan."""
    encoder = _Encoder()
    for phase in plan.phases:
        for pe in plan.world if phase.compiled else ():
            encoder.phase(phase, pe, 0, 0)
    return encoder.kernels


def decode(program: memoryview) -> Tables:
    words, start, tables = program.cast("q"), len(RECORDS), []
    for count, record in zip(words[:start], RECORDS.values(), strict=True):
        width = len(record._fields)
        flat = iter(words[start : start + count * width].tolist())
        make = partial(tuple.__new__, record)  # twice as quick as `_make`
        tables.append(list(map(make, zip(*[flat] * width, strict=True))))
        start += count * width
    return Tables(*tables)


def phase_at(program: memoryview, number: int) -> WirePhase:
    width = len(WirePhase._fields)
    return WirePhase(*program.cast("q")[len(RECORDS) + number * width :][:width])


def _is_brief(op: int) -> bool:
    """Whether a step is inlined in a kernel that is not timed.

    A call through a pointer is slow enough to hide a race, so short calls are inlined. Calls that
    wait, and tile calls, would take too long to compile.
    """
    if op < FIRST_ROUTINE:
        return True
    family = routine_with_number(op).traits
    return not (family.waits or family.tiled)


@lru_cache(4096)
def _number(value: int) -> tuple[int, ...]:
    return (-1, signed(value), -1, -1, 0, 0)


def step_at(lane: Sequence[Step], position: int) -> Step | None:
    """Return the step at a runner's position. For a polling loop, return the call that it
    repeats."""
    encoder = _Encoder()
    encoder.lane(lane, "host")
    if not 0 <= position < len(encoder.origins):
        return None
    step = encoder.origins[position]
    before = reversed(encoder.origins[:position]) if isinstance(step, s.Leave | s.Until) else ()
    return next((each for each in before if isinstance(each, s.Call)), step)


class _Encoder:
    def __init__(self) -> None:
        self.phases: list[tuple[int, ...]] = []
        self.lanes: list[tuple[int, ...]] = []
        self.steps: list[list[int]] = []
        self.operands: list[tuple[int, ...]] = []
        self.origins: list[Step] = []  # the plan's step behind each wire step of the last lane
        self.bases = dict.fromkeys(SPACES, 0)
        self.kernels: set[shapes.Kernel] = set()

    def phase(self, phase: Phase, pe: int, plan: int, number: int) -> None:
        lanes = [phase.lanes.get((pe, group), ()) for group in range(phase.groups)]
        if not any(lanes) and not phase.times:
            return
        timing = (phase.times.size, self._cell(phase.times)) if phase.times else (0, 0)
        shape = (phase.workgroups, phase.threads, phase.callers, LEVELS.index(phase.level))
        kind = PHASE_KINDS.index(phase.kind)
        row, key = (kind, plan, number, len(self.lanes), len(lanes), *shape, *timing), 0
        forms, unit, compiled = set(), phase.unit, phase.compiled
        for lane in lanes:
            first, form = self.lane(lane, unit), None
            if compiled and lane:
                form = self._shape(first, timed=phase.times is not None)
                forms.add(form)
            self.lanes.append((first, len(self.origins), shapes.key(form) if form else 0))
        if forms:
            kernel = shapes.Kernel(unit, phase.free, tuple(sorted(forms)))
            self.kernels.add(kernel)
            key = shapes.key(kernel)
        launch = (*phase.block, *phase.grid, max(phase.shared.values(), default=0))
        self.phases.append((*row, phase.free, key, *launch, phase.streams, phase.graphs))

    def _shape(self, first: int, *, timed: bool) -> shapes.Shape:
        """Return the shape of the lane that was encoded last, which begins at step `first`."""
        form: list[shapes.Step] = []
        loops: list[tuple[int, int]] = []  # where each open one begins, and its counter's cell
        for step in map(WireStep._make, self.steps[first:]):
            given = self.operands[step.first_operand : step.first_operand + step.operands]
            operands, fixed = [], _COMPILED_IN.get(step.op, ())
            begins = {cell: start for start, cell in loops}
            for place, (space, value, pointer, indexer, _, load) in enumerate(given):
                own = begins.get(value, -1) if space == _CELLS and indexer < 0 else -1
                index = begins.get(indexer, shapes.NONE if indexer < 0 else shapes.IN_MEMORY)
                number = (value,) if place in fixed else ()
                operands.append(shapes.Operand(number, own, pointer >= 0, index, load))
            if step.op in (Op.REPEAT, Op.DEAL):
                loops.append((len(form), given[0][1]))
            elif step.op == Op.NEXT:
                loops.pop()
            op = step.op if timed or _is_brief(step.op) else shapes.ANY_ROUTINE
            form.append(shapes.Step(int(op), step.scope, step.jump, tuple(operands)))
        return tuple(form)

    def lane(self, lane: Sequence[Step], unit: str) -> int:
        """Encode a lane, and return the index of its first step."""
        first, self.origins, self._unit = len(self.steps), [], unit
        if lane and self._block(lane, counts=True):
            raise ValueError("leave_if is outside any loop")
        return first

    def _block(self, steps: Sequence[Step], *, counts: bool) -> list[list[int]]:
        """Encode steps. Return their `Leave` branches, whose target the enclosing loop sets."""
        address, integer, leaves = self._address, self._integer, []

        def emit(op: int, *operands: tuple[int, ...], jump: int = 0, level: str = "") -> list[int]:
            scope = _LEVELS[level or self._unit]
            progress = counts and type(step) is not s.Until
            self.steps.append([op, scope, len(self.operands), len(operands), jump, progress])
            self.operands += operands
            self.origins.append(step)
            return self.steps[-1]

        for step in steps:
            if isinstance(step, s.Call):  # most steps are, and `match` is slow
                emit(routine_number(step.routine), *self._call(step), level=step.routine.level)
                continue
            start, past = len(self.origins), []
            match step:
                case s.Copy(dest, source, nbytes):
                    emit(Op.COPY, address(dest), address(source), integer(nbytes))
                case s.Combine(dest, source, op):
                    dtype = dest.dtype.numpy_name if dest.dtype.untyped else dest.dtype.name
                    how = dest.size, REDUCE_OPS.index(op), list(DTYPES).index(dtype)
                    emit(Op.COMBINE, address(dest), address(source), *map(_number, how))
                case s.Delay(microseconds, busy):
                    emit(Op.DELAY, integer(microseconds), integer(int(busy)))
                case s.Calc(dest, a, op, b):
                    values = (dest.dtype.size, a, CALC_OPS.index(op), b)
                    emit(Op.CALC, address(dest), *map(integer, values))
                case s.Require(condition):
                    emit(Op.REQUIRE, *self._condition(condition))
                case s.Leave(condition):
                    leaves.append(emit(Op.BRANCH, *self._condition(condition)))
                case s.When(condition, body):
                    past = [emit(Op.BRANCH, *self._condition(condition.opposite))]
                    leaves += self._block(body, counts=counts)
                case s.Repeat(counter, times, body):
                    past = [emit(Op.REPEAT, address(counter), integer(times))]
                    past += self._block(body, counts=counts)
                    emit(Op.NEXT, address(counter), integer(times), jump=start + 1)
                case s.Deal(counter, times, to, among, body):
                    loop = address(counter), _number(times)
                    past = [emit(Op.DEAL, *loop, _number(LEVELS.index(to)), level=among)]
                    unit, self._unit = self._unit, to
                    self._block(body, counts=counts)
                    self._unit = unit
                    emit(Op.NEXT, *loop, jump=start + 1)
                case s.SyncGroup():
                    emit(Op.SYNC)
                case s.SharedMemory(pointer, offset, stand_in):
                    memory = address(stand_in), _number(stand_in.nbytes)
                    emit(Op.SHARED, address(pointer), _number(offset), *memory)
                case s.UseStream(number, after, drained):
                    awaited = -1 if after is None else after
                    emit(Op.STREAM, _number(number), _number(awaited), _number(int(drained)))
                case s.Capture(graph, body):
                    past = [emit(Op.CAPTURE, _number(graph))]
                    self._block(body, counts=counts)
                    emit(Op.CAPTURED, _number(graph))
                case s.Replay(graph):
                    emit(Op.REPLAY, _number(graph))
                case s.Until(body):
                    past = self._block(body, counts=False)
                    emit(Op.BRANCH, *self._condition(Condition(0, "eq", 0)), jump=start)
                case _:
                    assert_never(step)
            for branch in past:
                branch[_JUMP] = len(self.origins)
        return leaves

    def _condition(self, condition: Condition) -> list[tuple[int, ...]]:
        a, cmp, b = condition
        return [self._integer(a), _number(CONSTANTS["cmp"].index(cmp)), self._integer(b)]

    def _call(self, call: s.Call) -> list[tuple[int, ...]]:
        """Return a call's operands."""
        kinds, args, operands = FAMILIES[call.routine.family].kinds, call.args, []
        if call.routine.ctx:
            kinds, args = ("ctx", *kinds), (call.ctx, *args)
        for kind, arg in zip(kinds, args, strict=True):
            if type(arg) is Team:
                arg = arg.handle
            if type(arg) is View:
                loaded = kind in INTEGER_KINDS or (
                    kind == "pointer" and arg.buffer.space == "cells"
                )
                operands.append(self._integer(arg) if loaded else self._address(arg))
            elif isinstance(arg, str):
                operands.append(_number(CONSTANTS[kind].index(arg)))
            elif arg is None or kind in INTEGER_KINDS:
                operands.append(_number(arg or 0))
            else:
                raise TypeError(f"{call.routine.family} takes a view where it was given {arg!r}")
        if call.result is not None:
            operands.append(self._address(call.result))
        return operands

    def _integer(self, arg: int | View) -> tuple[int, ...]:
        if not isinstance(arg, View):
            return _number(arg)
        dtype = arg.buffer.dtype
        return self._address(arg, -dtype.size if dtype.signed or dtype.size == 8 else dtype.size)

    def _address(self, view: View, load: int = 0) -> tuple[int, ...]:
        buffer = view.buffer
        size = buffer.dtype.size
        indexer, scale = -1, 0
        if view.index:
            indexer, scale = self._cell(view.index[0]), view.index[1] * size
        if buffer.pointer:
            return (-1, view.offset * size, self._cell(buffer.pointer), indexer, scale, load)
        offset = self.bases[buffer.space] + buffer.offset + view.offset * size
        return (_SPACES[buffer.space], offset, -1, indexer, scale, load)

    def _cell(self, view: View) -> int:
        if view.buffer.space != "cells" or view.dtype.size != 8 or view.index:
            raise ValueError(f"{view} is not a plain 64-bit register")
        return self.bases["cells"] + view.buffer.offset + 8 * view.offset
