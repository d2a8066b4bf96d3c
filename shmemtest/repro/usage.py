"""What a plan does with each buffer, so that the program declares no more than it needs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from shmemtest.plan.memory import Buffer, View
from shmemtest.plan.plan import Plan
from shmemtest.plan.routines import FAMILIES, Routine
from shmemtest.plan.steps import BLOCKS, Step
from shmemtest.plan.teams import Team

BY_VALUE = ("value", "size", "int", "stride", "signal_value", "config")
"""The kinds of argument for which a view stands for its content, not its address."""
_HANDLES = {"team": "team", "team_out": "team", "ctx": "ctx", "ctx_out": "ctx"}
_COMPARING = ("require", "when", "leave")


class Unprintable(Exception):
    """The plan cannot be written as a program. The message says why, in a line."""


def arguments(step: Step) -> Iterator[tuple[str, str, Any]]:
    """A routine's: the name, kind and value of each."""
    assert isinstance(step.op, Routine)
    if step.op.ctx:
        yield "ctx", "ctx", step.ctx
    for (name, kind), arg in zip(FAMILIES[step.op.family].params, step.args, strict=True):
        yield name, kind, arg.handle if isinstance(arg, Team) else arg


def is_assignment(step: Step) -> bool:
    """Whether a `copy` moves one element."""
    dest, source, nbytes = step.args
    return bool(dest.dtype.numpy == source.dtype.numpy and nbytes == dest.dtype.size)


def _addressing(view: View) -> list[Buffer]:
    """The registers that say where a view lies."""
    registers = (view.index[0] if view.index else None, view.buffer.pointer)
    return [each for view in registers if view for each in (view.buffer, *_addressing(view))]


def _reads(step: Step) -> list[Buffer]:
    if isinstance(step.op, Routine):
        read = [arg for _, kind, arg in arguments(step) if kind not in ("tile", "config_out")]
        written = [step.result]
    else:
        split = step.op in ("copy", "calc", "repeat")
        read, written = list(step.args[split:]), list(step.args[:split])
    found = [arg.buffer for arg in read if isinstance(arg, View)]
    views = [arg for arg in read + written if isinstance(arg, View)]
    return found + [register for view in views for register in _addressing(view)]


class Usage:
    def __init__(self, plan: Plan, checked: Iterable[Buffer]) -> None:
        self._checked = set(checked)
        self._live = set(self._checked)
        steps, known = list(plan.steps()), -1
        while known < len(self._live):
            known = len(self._live)
            self._live.update(read for step in steps if self.matters(step) for read in _reads(step))
        self.handles: dict[Buffer, str] = {}
        self.writers: dict[Buffer, set[str]] = {}
        """For a register: the kinds of result, and the steps of our own, that assign to it."""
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
                self._follow(pe, [step for step in lane if self.matters(step)])

    def matters(self, step: Step) -> bool:
        """False for a snapshot or a sum that nothing looks at."""
        if step.op not in ("copy", "calc"):
            return True
        dest = step.args[0].buffer
        # With no checks, the program is after a crash, which a load through a pointer may be.
        may_crash = not self._checked and step.op == "copy" and bool(step.args[1].buffer.pointer)
        shared = dest.space != "cells" and (dest.fill is not None or dest.pointer is not None)
        return shared or dest in self._live or may_crash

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

    def _follow(self, pe: int, lane: Sequence[Step]) -> None:
        counters: list[Buffer | None] = []
        previous = Step("end")
        for step in lane:
            reads = Counter(_reads(step))
            self._read.update(reads)
            if isinstance(step.op, Routine) and step.result:
                # In a block it may be set many times or never; only a status is the same each time.
                once = not counters or FAMILIES[step.op.family].result == "status"
                self._calls[pe, step.result.buffer] += 1 if once else 2
            self._outside_loop.update(read for read in reads if read not in counters)
            if step.op in _COMPARING and previous.result and step.args[0] is previous.result:
                reads[previous.result.buffer] -= 1
            self._uncompared.update(+reads)
            if step.op in BLOCKS:
                counters.append(step.args[0].buffer if step.op == "repeat" else None)
            elif step.op == "end":
                counters.pop()
            self._note(step)
            previous = step

    def _note(self, step: Step) -> None:
        for view in (*step.args, step.result):
            if isinstance(view, View) and view.buffer.pointer:
                self.pointees.setdefault(view.buffer.pointer.buffer, set()).add(view.dtype.name)
        if isinstance(step.op, Routine):
            for name, kind, arg in arguments(step):
                if name == "lock":
                    self.locks.add(arg.buffer)
                if not isinstance(arg, View) or kind in (*BY_VALUE, "tile"):
                    continue
                if kind == "config_out":
                    self.writers.setdefault(arg.buffer, set()).add("copy")
                elif kind in _HANDLES:
                    self.handles[arg.buffer] = _HANDLES[kind]
                elif kind != "pointer" or arg.buffer.space != "cells":
                    self.addressed.add(arg.buffer)
            if step.result:
                result = FAMILIES[step.op.family].result or ""
                self.writers.setdefault(step.result.buffer, set()).add(result)
        elif step.op == "combine" or (step.op == "copy" and not is_assignment(step)):
            self.addressed.update(view.buffer for view in step.args[:2])
        elif step.op in ("copy", "calc", "repeat"):
            self.writers.setdefault(step.args[0].buffer, set()).add(step.op)
            self.copied.update([step.args[1].buffer] if step.op == "copy" else [])
