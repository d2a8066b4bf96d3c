"""Generates device code for timed and free-running kernels, which must not be interpreted.

The code of a lane depends only on its shape (see `shapes`). It finds its sizes and addresses in
`o`, the lane's operands, and calls the methods of `lane_context` in gpu_lanes.h.
"""

from typing import NamedTuple, assert_never

from shmemtest.backends import shapes
from shmemtest.backends.shapes import Kernel, Shape, Step
from shmemtest.backends.wire import FIRST_ROUTINE, Op, routine_number, routine_with_number
from shmemtest.plan.routines import LEVELS, Routine

_THREAD = LEVELS.index("thread")
_BY_ONE_THREAD = (Op.CALC, Op.REQUIRE, Op.REPEAT, Op.NEXT, Op.BRANCH, Op.DELAY, Op.SHARED)
_INLINED_CALLS = 8  # a lane with more bulky calls counts as long
_SHARED_OPERANDS = 256  # more would take shared memory that bounds how many workgroups run at once


class LaneSource(NamedTuple):
    """The generated statements of one lane shape."""

    key: int
    level: str
    statements: list[str]


class KernelSource(NamedTuple):
    """What the template gpu_straight.cu.j2 needs to write one kernel."""

    key: int
    unit: str
    waits: bool
    shared_steps: int  # how much of its lane a workgroup keeps in shared memory, if any
    shared_operands: int
    lanes: list[LaneSource]


def calls(shape: Shape) -> list[Routine]:
    """Return the routine of each step that calls one directly, and not through a pointer."""
    return [routine_with_number(step.op) for step in shape if step.op >= FIRST_ROUTINE]


def inlined(kernel: Kernel) -> set[Routine]:
    """Return the routines whose code the kernel's unit must hold."""
    return {routine for shape in kernel.shapes for routine in calls(shape)}


def is_bulky(routine: Routine) -> bool:
    """Whether it moves any number of elements, and so is a lot of code to inline."""
    return "size" in routine.traits.kinds


def not_inlined(shape: Shape, kernel: Kernel) -> set[Routine]:
    """Return the routines that a long lane calls as functions, to save many seconds of compiling.

    The lane must wait for other PEs, since a call's cost then does not show in its time. It must
    not run free, since a call's delay may hide a race.
    """
    bulky = list(filter(is_bulky, calls(shape)))
    waits = any(routine.traits.waits for routine in calls(shape))
    return set(bulky) if len(bulky) > _INLINED_CALLS and waits and not kernel.free else set()


def source(kernel: Kernel) -> KernelSource:
    steps = max(map(len, kernel.shapes))
    operands = max(sum(len(step.operands) for step in shape) for shape in kernel.shapes)
    shared = kernel.unit == "wg" and operands <= _SHARED_OPERANDS
    polls = any(step.op == Op.BRANCH for shape in kernel.shapes for step in shape)
    waits = kernel.free or polls or any(routine.traits.waits for routine in inlined(kernel))
    lanes = [_LaneGenerator(shape, kernel).source() for shape in kernel.shapes]
    sizes = (steps, max(1, operands)) if shared else (0, 0)
    return KernelSource(shapes.key(kernel), kernel.unit, waits, *sizes, lanes)


def _level(scope: int) -> str:
    return f"LEVEL_{LEVELS[scope].upper()}"


def _is_call(step: Step) -> bool:
    return step.op >= FIRST_ROUTINE or step.op == shapes.ANY_ROUTINE


def _block(head: str, body: list[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"    {line}" for line in body), "}"]


class _LaneGenerator:
    """Generates one lane's code. `at` is a step's position; `loops` are those of the open loops."""

    def __init__(self, shape: Shape, kernel: Kernel) -> None:
        self._shape, self._free = shape, kernel.free
        self._not_inlined = set(map(routine_number, not_inlined(shape, kernel)))
        self._firsts = [0]
        for step in shape:
            self._firsts.append(self._firsts[-1] + len(step.operands))
        scopes = (step.scope for step in shape if step.op not in _BY_ONE_THREAD)
        # Threads that no step needs leave at once, so that the others do not sync with them.
        self._unit = LEVELS.index(kernel.unit) if kernel.free else max(scopes, default=_THREAD)
        self._sync = [] if kernel.free else ["lane.sync();"]
        self._targets = {step.jump for step in shape if step.op == Op.BRANCH}
        polls = any(step.op == Op.BRANCH and step.jump <= at for at, step in enumerate(shape))
        self._cached = kernel.free and not polls

    def source(self) -> LaneSource:
        statements = self._steps(0, len(self._shape), ())
        return LaneSource(shapes.key(self._shape), LEVELS[self._unit], statements)

    def _steps(self, at: int, end: int, loops: tuple[int, ...]) -> list[str]:
        lines = []
        while True:
            if at in self._targets:
                lines.append(f"step_{at}:;")
            if at == end:
                return lines
            step = self._shape[at]
            lines += self._step(at, loops)
            at = step.jump if step.op in (Op.REPEAT, Op.DEAL) else at + 1

    def _step(self, at: int, loops: tuple[int, ...]) -> list[str]:
        step, a = self._shape[at], self._operands(at)
        if _is_call(step):
            return [*self._report_position(at, loops), *self._plain(at, "lane.rank()"), *self._sync]
        match op := Op(step.op):
            case Op.COPY | Op.COMBINE | Op.DELAY:
                lines = self._plain(at, "lane.rank()")
                if op == Op.COPY and not self._free:
                    lines.append("__threadfence_system();")
                return [*lines, *self._sync]
            case Op.CALC:
                value = f"calculate({', '.join(a[2:])})"
                return [f"if (lane.leads()) store_integer((void *){a[0]}, {a[1]}, {value});",
                        *self._sync]  # fmt: skip
            case Op.SHARED:
                store = f"*(char **){a[0]} = shared_memory() + {a[1]};"
                return [f"if (lane.leads()) {store}", *self._sync]
            case Op.REQUIRE:
                met = self._decided(f"holds({', '.join(a)})")
                return [f"if (!{met}) return lane.refuse({at});"]
            case Op.BRANCH:
                return self._branch(at, loops)
            case Op.SYNC:
                return ["lane.sync();"]
            case Op.REPEAT:
                return self._repeat(at, loops)
            case Op.DEAL:
                return self._deal(at, loops)
            case Op.NEXT:
                raise AssertionError("its loop has written it")
            case Op.STREAM | Op.CAPTURE | Op.CAPTURED | Op.REPLAY:
                raise AssertionError("only the host queues work")
            case _:
                assert_never(op)

    def _operands(self, at: int) -> list[str]:
        texts = []
        for place, operand in enumerate(self._shape[at].operands, self._firsts[at]):
            own, text = f"o[{place}]", f"o[{place}].value"
            if operand.has_pointer:
                text += f" + lane.cell({own}.pointer)"
            if operand.indexer != shapes.NONE:
                held = operand.indexer == shapes.IN_MEMORY
                index = f"lane.cell({own}.indexer)" if held else f"i{operand.indexer}"
                text += f" + {index} * {own}.scale"
            if operand.load:
                text = f"load_integer((const void *)({text}), {operand.load})"
                text = text if operand.counter == shapes.NONE else f"i{operand.counter}"
            texts.append(str(*operand.number) if operand.number else f"({text})")
        return texts

    def _arguments(self, at: int) -> str:
        return f"const int64_t a[] = {{{', '.join(self._operands(at)) or 0}}};"

    def _plain(self, at: int, rank: str, *, dealt: bool = False) -> list[str]:
        """Generate a call, copy, combination or delay, which the threads of its level perform."""
        head, threads = self._guard(at, rank, dealt=dealt), f"threads_at({self._scope(at)})"
        step, arguments = self._shape[at], self._arguments(at)
        if _is_call(step):
            return _block(head, [arguments, *self._call(at)])
        # Shift each thread's part by half a group, so that a wave handles another wave's data.
        half = f"{threads} / 2"
        across = f"({rank} < {half} ? {rank} + {threads} - {half} : {rank} - {half})"
        place = across if self._free else rank
        copy = "copy_row" if dealt and not self._free else f"copy_part<{int(self._cached)}>"
        work: dict[int, str] = {
            Op.COPY: f"{copy}(a, {place}, {threads});",
            Op.COMBINE: f"combine_part<COMBINES_IN_FLIGHT>(a, {place}, {threads});",
            Op.DELAY: "delay(a[0]);",
        }
        return _block(head, [arguments, work[step.op]])

    def _scope(self, at: int) -> str:
        return _level(min(self._shape[at].scope, self._unit))

    def _guard(self, at: int, rank: str, *, dealt: bool = False) -> str:
        everyone = self._shape[at].scope >= self._unit and not dealt
        return "" if everyone else f"if ({rank} < width_at({self._scope(at)}))"

    def _call(self, at: int) -> list[str]:
        op = self._shape[at].op
        function = f"((device_call *)s[{at}].op)" if op == shapes.ANY_ROUTINE else f"call_{op}"
        if op in self._not_inlined:
            function = f"not_inlined<{function}>"
        return [f"{function}(a);", "KEEP_CALLS_APART();"]

    def _report_position(self, at: int, loops: tuple[int, ...]) -> list[str]:
        """Tell the host which step this is. That is slow, so a loop does it only in round 0."""
        first = "".join(f" && !i{loop}" for loop in loops)
        return [f"if (lane.leads(){first}) lane.name({at});"]

    def _decided(self, condition: str) -> str:
        return f"({condition})" if self._free else f"lane.agree(lane.leads() && {condition})"

    def _branch(self, at: int, loops: tuple[int, ...]) -> list[str]:
        jump, taken = self._shape[at].jump, self._decided(f"holds({', '.join(self._operands(at))})")
        if loops and jump == self._shape[loops[-1]].jump:
            return [f"if ({taken}) break;"]
        goto = f"if ({taken}) goto step_{jump};"
        if jump > at:
            return [goto]
        # A polling loop ends by itself once its process is gone.
        return [f"if ({self._decided('lane.abandoned()')}) return;", goto]

    def _repeat(self, at: int, loops: tuple[int, ...]) -> list[str]:
        step, (cell, times), i = self._shape[at], self._operands(at), f"i{at}"
        inside, keep = range(at + 1, step.jump - 1), f"if (lane.leads()) *(int64_t *){cell} = {i};"
        more = self._decided(f"{i} < {times}") if step.operands[1].load else f"{i} < {times}"
        head = f"for (; {more}; {i}++)"
        if loops and self._is_window(at):
            call = [self._arguments(at + 1), "#pragma unroll 1"]
            call += _block(f"for (int64_t left = {times}; left > 0; left--)", self._call(at + 1))
            lines = [
                *self._report_position(at + 1, loops),
                *_block(self._guard(at + 1, "lane.rank()"), call),
            ]
            last = f"if (lane.leads()) *(int64_t *){cell} = {times} > 0 ? {times} : 0;"
            return [*lines, last, *self._sync]
        body = self._steps(inside.start, inside.stop, (*loops, at))
        operands = [each for place in inside for each in self._shape[place].operands]
        if any(each.counter == at and not each.load for each in operands):  # it is read as data
            body = [keep, *self._sync, *body]
        if not loops:
            calls = [place for place in inside if _is_call(self._shape[place])]
            later = calls[0] if len(calls) == 1 or self._is_transfer(calls) else at
            body.append(f"if (lane.leads()) lane.report({i}, {times}, {later});")
        loop = ["#pragma unroll 1", *_block(head, body)]
        return _block("", [f"int64_t {i} = 0;", *loop, keep, *self._sync])

    def _is_transfer(self, calls: list[int]) -> bool:
        """Whether these are one call and its quiet. A hang in their loop is blamed on the call."""
        ops = [self._shape[place].op for place in calls]
        known = len(ops) == 2 and ops[1] >= FIRST_ROUTINE
        return known and routine_with_number(ops[1]).traits.kind == "ordering"

    def _is_window(self, at: int) -> bool:
        """Whether the loop repeats a single call, whose operands can then stay in registers."""
        loop, call = self._shape[at], self._shape[at + 1]
        fixed = all(
            not each.load and not each.has_pointer and each.indexer == each.counter == shapes.NONE
            for each in (*loop.operands, *call.operands)
        )
        return loop.jump == at + 3 and _is_call(call) and fixed and not self._free

    def _deal(self, at: int, loops: tuple[int, ...]) -> list[str]:
        step, i = self._shape[at], f"i{at}"
        width = f"width_at({_level(*step.operands[2].number)})"
        members = f"threads_at({_level(step.scope)}) / {width}"
        inside = range(at + 1, step.jump - 1)
        body = self._dealt(inside.start, inside.stop, f"lane.rank() % {width}")
        member = f"lane.rank() / {width}"
        head = f"for (int64_t {i} = {member}; {i} < {self._operands(at)[1]}; {i} += {members})"
        named = next((place for place in inside if _is_call(self._shape[place])), at)
        loop = _block(f"if ({member} < {members})", ["#pragma unroll 1", *_block(head, body)])
        return [*self._report_position(named, loops), *loop, *self._sync]

    def _dealt(self, at: int, end: int, rank: str) -> list[str]:
        """Generate these steps of a dealt round, in which each member takes its own branches."""
        lines = []
        while at < end:
            if (step := self._shape[at]).op == Op.BRANCH:
                head = f"if (!holds({', '.join(self._operands(at))}))"
                lines += _block(head, self._dealt(at + 1, step.jump, rank))
                at = step.jump
            else:
                lines += self._plain(at, rank, dealt=True)
                at += 1
        return lines
