"""Plans as the 64-bit words that a runner executes. runner/wire.h declares the same layout.

A program is four counts, then four tables: phases, lanes, steps and operands. A plan's step and
its wire step correspond one to one, so a runner's position names a step of the plan.
"""

from array import array
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.memory import GUARD, SPACES, View
from shmemtest.plan.plan import Plan
from shmemtest.plan.routines import CONSTANTS, FAMILIES, LEVELS, REDUCE_OPS, Routine
from shmemtest.plan.steps import BLOCKS, CALC_OPS, Phase, Step
from shmemtest.plan.teams import Team

OWN_OPS = ("nothing", "copy", "combine", "delay", "calc", "require", "repeat", "next", "branch")
"""Operands: copy(dest, source, bytes), combine(dest, source, count, op, type), delay(us),
calc(dest, width, a, op, b), require(a, cmp, b), repeat(counter, times), next(counter, times),
branch(a, cmp, b). `repeat` zeroes its counter and jumps if there is nothing to do; `next` adds
one and jumps while it is below `times`; `branch` jumps if the comparison holds."""
FIRST_ROUTINE = 16
PHASE_KINDS = ("host", "stream", "kernel")
_FAMILIES, _TYPES = tuple(FAMILIES), ("", *DTYPES)
ROUTINE_LIMIT = FIRST_ROUTINE + len(_FAMILIES) * len(_TYPES) * 2 * len(LEVELS)
_INTEGER_KINDS = ("size", "int", "stride", "signal_value", "config")
_OPPOSITE = {"eq": "ne", "ne": "eq", "gt": "le", "le": "gt", "lt": "ge", "ge": "lt"}
_CMP = CONSTANTS["cmp"]


class WirePhase(NamedTuple):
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


class WireLane(NamedTuple):
    first_step: int
    steps: int


class WireStep(NamedTuple):
    op: int
    scope: int
    first_operand: int
    operands: int  # a routine's are: its context if any, its parameters, its result's address
    jump: int  # counted from the lane's first step
    counts: int  # whether it is progress; polling is not


class WireOperand(NamedTuple):
    space: int  # -1 for a number, or for an address that counts from `pointer`
    value: int  # the number, or a byte offset
    pointer: int  # a cell holding a base address, or -1
    register: int  # a cell holding an index, or -1
    scale: int  # bytes per step of that index
    load: int  # 0 for the address itself; else the width of the integer there, negative if signed


class Program(NamedTuple):
    phases: list[WirePhase]
    lanes: list[WireLane]
    steps: list[WireStep]
    operands: list[WireOperand]


@cache
def routine_number(routine: Routine) -> int:
    number = _FAMILIES.index(routine.family) * len(_TYPES) + _TYPES.index(routine.type)
    return FIRST_ROUTINE + (number * 2 + routine.ctx) * len(LEVELS) + LEVELS.index(routine.level)


@cache
def routine_with_number(number: int) -> Routine:
    rest, level = divmod(number - FIRST_ROUTINE, len(LEVELS))
    family, dtype = divmod(rest // 2, len(_TYPES))
    return Routine(_FAMILIES[family], _TYPES[dtype], bool(rest % 2), LEVELS[level])


def has_result(routine: Routine) -> bool:
    result = FAMILIES[routine.family].result
    return result is not None and (result, routine.level) != ("signal_value", "stream")


def place(plans: Sequence[Plan]) -> list[dict[str, int]]:
    """Where each plan's part of each space begins; one more entry says where the last ends."""
    bases = [dict.fromkeys(SPACES, 0)]
    for plan in plans:
        bases.append({s: bases[-1][s] + -(-plan.sizes[s] // GUARD) * GUARD for s in SPACES})
    return bases


def encode(plans: Sequence[Plan], pe: int) -> bytes:
    encoder = _Encoder()
    for number, (plan, bases) in enumerate(zip(plans, place(plans), strict=False)):
        encoder.bases = bases
        for index, phase in enumerate(plan.phases):
            encoder.phase(phase, pe, number, index)
    tables = (encoder.phases, encoder.lanes, encoder.steps, encoder.operands)
    words = array("q", map(len, tables))
    for table in tables:
        words.extend([word for row in table for word in row])
    return words.tobytes()


def decode(program: memoryview) -> Program:
    words = program.cast("q")
    tables: list[Any] = []
    start = 4
    records: tuple[Any, ...] = (WirePhase, WireLane, WireStep, WireOperand)
    for count, record in zip(words[:4], records, strict=True):
        width = len(record._fields)
        flat = iter(words[start : start + count * width].tolist())
        tables.append(list(map(record._make, zip(*[flat] * width, strict=True))))
        start += count * width
    return Program(*tables)


def decode_phases(program: memoryview) -> list[WirePhase]:
    """The first table alone, which is enough to read a position."""
    words, width = program.cast("q"), len(WirePhase._fields)
    return [WirePhase(*words[4 + n * width : 4 + (n + 1) * width]) for n in range(words[0])]


def _number(value: int) -> tuple[int, ...]:
    return (-1, (int(value) + (1 << 63)) % (1 << 64) - (1 << 63), -1, -1, 0, 0)


class _Encoder:
    def __init__(self) -> None:
        self.phases: list[tuple[int, ...]] = []
        self.lanes: list[tuple[int, ...]] = []
        self.steps: list[tuple[int, ...]] = []
        self.operands: list[tuple[int, ...]] = []
        self.bases: dict[str, int] = {}

    def phase(self, phase: Phase, pe: int, plan: int, number: int) -> None:
        lanes = [phase.lanes.get((pe, group), []) for group in range(phase.groups)]
        if not any(lanes) and not phase.times:
            return
        timing = (phase.times.size, self._cell(phase.times)) if phase.times else (0, 0)
        shape = (phase.workgroups, phase.threads, phase.callers, LEVELS.index(phase.level))
        kind = PHASE_KINDS.index(phase.kind)
        self.phases.append((kind, plan, number, len(self.lanes), len(lanes), *shape, *timing))
        for lane in lanes:
            self.lanes.append((len(self.steps), len(lane)))
            self._lane(lane)

    def _lane(self, lane: list[Step]) -> None:
        ends = _block_ends(lane)
        heads: list[int] = []
        for position, step in enumerate(lane):
            if step.op in BLOCKS:
                heads.append(position)
            counts = all(lane[head].op != "until" for head in heads)
            jump = 0
            if isinstance(step.op, Routine):
                op, operands = routine_number(step.op), self._call(step, step.op)
            else:
                name, operands, jump = self._own(step, lane, heads, ends)
                op = OWN_OPS.index(name)
            scope = LEVELS.index(step.scope)
            self.steps.append((op, scope, len(self.operands), len(operands), jump, counts))
            self.operands += operands
            if step.op == "end":
                heads.pop()

    def _own(
        self, step: Step, lane: list[Step], heads: list[int], ends: dict[int, int]
    ) -> tuple[str, list[tuple[int, ...]], int]:
        args, address, integer = step.args, self._address, self._integer
        match step.op:
            case "copy":
                return "copy", [address(args[0]), address(args[1]), integer(args[2])], 0
            case "combine":
                how = args[2], REDUCE_OPS.index(args[3]), list(DTYPES).index(args[0].dtype.name)
                return "combine", [address(args[0]), address(args[1]), *map(_number, how)], 0
            case "delay":
                return "delay", [integer(args[0])], 0
            case "calc":
                values = (args[0].dtype.size, args[1], CALC_OPS.index(args[2]), args[3])
                return "calc", [address(args[0]), *map(integer, values)], 0
            case "require":
                return "require", self._comparison(*args[:3]), 0
            case "repeat":
                return "repeat", [address(args[0]), integer(args[1])], ends[heads[-1]] + 1
            case "when":
                unless = self._comparison(args[0], _OPPOSITE[args[1]], args[2])
                return "branch", unless, ends[heads[-1]] + 1
            case "leave":
                loop = next(head for head in reversed(heads) if lane[head].op != "when")
                return "branch", self._comparison(*args), ends[loop] + 1
            case "end" if lane[heads[-1]].op == "repeat":
                counter, times = lane[heads[-1]].args
                return "next", [address(counter), integer(times)], heads[-1] + 1
            case "end" if lane[heads[-1]].op == "until":
                return "branch", self._comparison(0, "eq", 0), heads[-1] + 1
        return "nothing", [], 0

    def _comparison(self, a: int | View, cmp: str, b: int | View) -> list[tuple[int, ...]]:
        return [self._integer(a), _number(_CMP.index(cmp)), self._integer(b)]

    def _call(self, step: Step, routine: Routine) -> list[tuple[int, ...]]:
        operands = [self._argument(step.ctx, "ctx")] if routine.ctx else []
        for arg, param in zip(step.args, FAMILIES[routine.family].params, strict=True):
            operands.append(self._argument(arg, param.kind))
        return [*operands, self._address(step.result)] if step.result else operands

    def _argument(self, arg: Any, kind: str) -> tuple[int, ...]:
        if isinstance(arg, Team):
            arg = arg.handle
        if isinstance(arg, str):
            return _number(CONSTANTS[kind].index(arg))
        if arg is None:
            return _number(0)
        if kind in _INTEGER_KINDS or (kind == "pointer" and arg.buffer.space == "cells"):
            return self._integer(arg)
        return self._address(arg)

    def _integer(self, arg: int | View) -> tuple[int, ...]:
        if not isinstance(arg, View):
            return _number(arg)
        return self._address(arg, -arg.dtype.size if arg.dtype.signed else arg.dtype.size)

    def _address(self, view: View, load: int = 0) -> tuple[int, ...]:
        buffer = view.buffer
        size = buffer.dtype.size
        index = (self._cell(view.index[0]), view.index[1] * size) if view.index else (-1, 0)
        if buffer.pointer:
            return (-1, view.offset * size, self._cell(buffer.pointer), *index, load)
        offset = self.bases[buffer.space] + buffer.offset + view.offset * size
        return (SPACES.index(buffer.space), offset, -1, *index, load)

    def _cell(self, view: View) -> int:
        if view.buffer.space != "cells" or view.dtype.size != 8 or view.index:
            raise ValueError(f"{view} is not a plain 64-bit register")
        return self.bases["cells"] + view.buffer.offset + 8 * view.offset


def _block_ends(lane: list[Step]) -> dict[int, int]:
    ends, heads = {}, []
    for position, step in enumerate(lane):
        if step.op in BLOCKS:
            heads.append(position)
        elif step.op == "end":
            ends[heads.pop()] = position
    return ends
