"""Finds what a plan does with each buffer, so that a program declares no more than it needs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import assert_never

from shmemtest.plan import steps as s
from shmemtest.plan.data import PlanData
from shmemtest.plan.memory import Buffer, View
from shmemtest.plan.routines import INTEGER_KINDS
from shmemtest.plan.steps import Call, Copy, Step

BY_VALUE = ("value", *INTEGER_KINDS)
"""The kinds of argument for which a view stands for its content, not its address."""
_HANDLES = {"team": "team", "team_out": "team", "ctx": "ctx", "ctx_out": "ctx"}


class Unprintable(Exception):
    """The plan cannot be written as a program. The message says why, in a line."""


def is_assignment(step: Copy) -> bool:
    """Whether the copy moves one element, so that `=` can do it."""
    dtype = step.dest.dtype
    return dtype.numpy == step.source.dtype.numpy and step.nbytes == dtype.size


def cached_reads(plan: PlanData) -> set[Step]:
    """Returns the copies of free-running kernels: a later read may find what they cached."""
    free = (step for phase in plan.phases if phase.free for step in phase.steps())
    return {step for step in free if isinstance(step, Copy)}


def _addressing(view: View) -> list[Buffer]:
    """Returns the registers that hold a view's index or base address."""
    registers = (view.index[0] if view.index else None, view.buffer.pointer)
    return [each for view in registers if view for each in (view.buffer, *_addressing(view))]


def _reads(step: Step) -> list[Buffer]:
    read, written = s.accesses(step)
    registers = [register for view in (*read, *written) for register in _addressing(view)]
    return [view.buffer for view in read] + registers


class Usage:
    """Knows which steps read and write each buffer, given the buffers that the program checks.

    A register, in the space `cells`, is a small local buffer for a result, a handle or a counter.
    """

    def __init__(self, plan: PlanData, checked: Iterable[Buffer]) -> None:
        self._checked = set(checked)
        self._live = set(self._checked)
        self._cached = cached_reads(plan)
        steps, known = list(plan.steps()), -1
        while known < len(self._live):
            known = len(self._live)
            self._live.update(read for step in steps if self.matters(step) for read in _reads(step))
        self.handles: dict[Buffer, str] = {}
        self.writers: dict[Buffer, set[str]] = {}
        """For each register, what assigns to it: a kind of result, or copy, calc or repeat."""
        self.addressed: set[Buffer] = set()
        self.locks: set[Buffer] = set()
        self.copied: set[Buffer] = set()
        self.pointees: dict[Buffer, set[str]] = {}
        self._outside_loop = set(self._checked)
        self._uncompared = set(self._checked)
        self._read: set[Buffer] = set()
        self._calls: Counter[tuple[int, Buffer]] = Counter()
        for phase in plan.phases:
            for (pe, _), lane in phase.lanes.items():
                self._follow(pe, lane)

    def matters(self, step: Step) -> bool:
        """Whether the step must be printed. A copy or sum that nothing reads need not be."""
        if not isinstance(step, Copy | s.Calc):
            return True
        dest = step.dest.buffer
        # With no checks, the program is after a crash, which a load through a pointer may be.
        may_crash = (
            not self._checked and isinstance(step, Copy) and bool(step.source.buffer.pointer)
        )
        shared = dest.space != "cells" and (dest.fill is not None or dest.pointer is not None)
        warms = isinstance(step, Copy) and step in self._cached and step.source.buffer in self._live
        return shared or dest in self._live or may_crash or warms

    def is_read(self, buffer: Buffer) -> bool:
        return buffer in self._live or buffer.space != "cells"

    def is_constant(self, view: View) -> bool:
        buffer = view.buffer
        fixed = buffer.space == "cells" and buffer.fill is not None and not view.index
        return fixed and buffer not in self.writers and buffer not in self.addressed

    def is_loop_variable(self, buffer: Buffer) -> bool:
        return self.writers.get(buffer) == {"repeat"} and buffer not in self._outside_loop

    def is_only_compared(self, buffer: Buffer) -> bool:
        """Whether a result is used just once, by the step after its call."""
        return buffer in self._live and buffer not in self._uncompared

    def is_only_checked(self, buffer: Buffer, pe: int) -> bool:
        """Whether one call on this PE sets it, and no step reads it."""
        unshared = self.writers.get(buffer, set()).isdisjoint(("copy", "calc", "repeat", "pointer"))
        return unshared and buffer not in self._read and self._calls[pe, buffer] == 1

    def _follow(self, pe: int, steps: Sequence[Step], within: tuple[s.Block, ...] = ()) -> None:
        counters = [
            block.counter.buffer for block in within if isinstance(block, s.Repeat | s.Deal)
        ]
        result = None  # of the step before
        for step in filter(self.matters, steps):
            reads = Counter(_reads(step))
            self._read.update(reads)
            self._outside_loop.update(read for read in reads if read not in counters)
            if (
                isinstance(step, s.Require | s.When | s.Leave)
                and result
                and step.condition.a is result
            ):
                reads[result.buffer] -= 1
            self._uncompared.update(+reads)
            result = step.result if isinstance(step, Call) else None
            for view in chain(*s.accesses(step)):
                if view.buffer.pointer:
                    self.pointees.setdefault(view.buffer.pointer.buffer, set()).add(view.dtype.name)
            self._note(step, pe, once=not within)
            if isinstance(step, s.Block):
                self._follow(pe, step.body, (*within, step))

    def _note(self, step: Step, pe: int, *, once: bool) -> None:
        match step:
            case Call(routine, result=result):
                self._note_arguments(step)
                if result:
                    self._assigns(result, routine.result or "")
                    # A block may run many times or never; only a status is the same each time.
                    self._calls[pe, result.buffer] += 1 if once or routine.result == "status" else 2
            case Copy(dest, source) if is_assignment(step):
                self._assigns(dest, "copy")
                self.copied.add(source.buffer)
            case Copy(dest, source) | s.Combine(dest, source):
                self.addressed |= {dest.buffer, source.buffer}
            case s.Calc(dest):
                self._assigns(dest, "calc")
            case s.Repeat(counter) | s.Deal(counter):
                self._assigns(counter, "repeat")
            case s.SharedMemory(pointer):
                self._assigns(pointer, "pointer")
            case s.UseStream() | s.Capture() | s.Replay():
                pass
            case s.Delay() | s.Require() | s.Leave() | s.Until() | s.When() | s.SyncGroup():
                pass
            case _:
                assert_never(step)

    def _note_arguments(self, call: Call) -> None:
        for name, kind, arg in call.arguments():
            if name == "lock":
                self.locks.add(arg.buffer)
            if not isinstance(arg, View) or kind in (*BY_VALUE, "tile"):
                continue
            if kind == "config_out":
                self._assigns(arg, "copy")
            elif kind in _HANDLES:
                self.handles[arg.buffer] = _HANDLES[kind]
            elif kind != "pointer" or arg.buffer.space != "cells":
                self.addressed.add(arg.buffer)

    def _assigns(self, view: View, writer: str) -> None:
        self.writers.setdefault(view.buffer, set()).add(writer)
