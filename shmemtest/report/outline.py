"""Puts a plan into words for `show`: its memory, its steps as calls, and its checks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, assert_never

from shmemtest.execute.inspection import show
from shmemtest.plan import steps as s
from shmemtest.plan.data import PlanData
from shmemtest.plan.dtypes import Array, DType
from shmemtest.plan.memory import GUARD, Buffer, Initial, Tile, View
from shmemtest.plan.patterns import Given, Operands
from shmemtest.plan.values import Fold, Literal, Values
from shmemtest.text import counted

Line = tuple[int, str]
"""A line's depth of indentation, and its text."""
_SIGNS = {"eq": "==", "ne": "!=", "gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_SIGNS |= {"add": "+", "sub": "-", "mul": "*", "mod": "%", "and": "&"}
_SPACES = {"heap": "on the heap", "static": "static", "private": "private"}
_SHOWN_VALUES = 6


class Pseudocode:
    """Describes one plan as pseudocode, with the library's own names for its routines."""

    def __init__(self, plan: PlanData) -> None:
        self._plan = plan
        self._written = {view.buffer for step in plan.steps() for view in s.accesses(step)[1]}
        self._names: dict[Buffer, str] = {}
        seen = Counter[str]()
        for buffer in plan.buffers:
            seen[buffer.name] += 1
            number = seen[buffer.name]
            self._names[buffer] = f"{buffer.name}#{number}" if number > 1 else buffer.name

    def remarks(self) -> Iterator[str]:
        plan, startup = self._plan, self._plan.startup
        for routine in plan.composed:
            yield f"It lacks {routine} here, so that is composed from its other calls."
        if startup.alone:
            yield "The case has a launch to itself."
        if startup.threads:
            level = (startup.thread_level or "multiple").upper()
            yield f"The library is started for several threads, at the level {level}."
        if startup.mpi_first:
            yield "MPI is started before the library."
        if startup.heap_skip:
            yield f"The buffers lie {startup.heap_skip >> 30} GiB into the heap."
        if startup.heap_size:
            yield f"The heap's size is set to {startup.heap_size}."

    def memory(self) -> dict[str, str]:
        """Describes each buffer. Registers are left out, since the steps show them."""
        return {
            self._names[buffer]: f"{buffer.dtype.name}[{buffer.count}], {_SPACES[buffer.space]}, "
            + self._contents(buffer)
            for buffer in self._plan.buffers
            if buffer.space != "cells"
        }

    def sections(self) -> Iterator[tuple[str, list[Line]]]:
        if snippet := self._plan.snippet:
            language = {"c": "C", "cpp": "C++"}[snippet.suffix]
            code = [f"#include <{snippet.header}>", *snippet.code.splitlines()]
            dialect = f"strict {language}" if snippet.strict else language
            yield f"This must compile as {dialect}", [(0, line) for line in code]
            return
        for number, phase in enumerate(self._plan.phases, 1):
            if any(phase.lanes.values()):
                yield f"Phase {number}: {_place(phase)}", list(self._lanes(phase))
        yield (
            "At the end",
            [(0, text) for text in self._checks()] or [(0, "All calls have returned.")],
        )

    def _contents(self, buffer: Buffer) -> str:
        if buffer.fill is None:
            return "for snapshots"
        if isinstance(buffer.fill, Operands):
            return f"seeded operands for {buffer.fill.op}"
        if not isinstance(buffer.fill, Given):
            return "seeded noise"
        count = min(buffer.count, _SHOWN_VALUES + 1)
        texts = [_values(buffer.initial(pe, 0, count), buffer.dtype) for pe in self._plan.world]
        return f"at first {texts[0]} on PE 0" if len(set(texts)) > 1 else f"at first {texts[0]}"

    def _lanes(self, phase: s.Phase) -> Iterator[Line]:
        """Lists the steps of a phase, once for all the PEs whose steps read the same."""
        alike: defaultdict[tuple[int, tuple[Line, ...]], list[int]] = defaultdict(list)
        for pe, group in sorted(phase.lanes, key=lambda lane: lane[::-1]):
            if lane := phase.lanes[pe, group]:
                alike[group, tuple(self._steps(lane, pe, 1))].append(pe)
        for (group, lines), pes in alike.items():
            yield 0, f"{_pes(pes)}, group {group}:" if phase.groups > 1 else f"{_pes(pes)}:"
            yield from lines

    def _steps(self, steps: Iterable[s.Step], pe: int, depth: int) -> Iterator[Line]:
        for step in steps:
            yield depth, self._step(step, pe)
            if isinstance(step, s.Block):
                yield from self._steps(step.body, pe, depth + 1)

    def _step(self, step: s.Step, pe: int) -> str:
        def text(operand: Any) -> str:
            return self._operand(operand, pe)

        def holds(condition: s.Condition) -> str:
            return f"{text(condition.a)} {_SIGNS[condition.cmp]} {text(condition.b)}"

        match step:
            case s.Call():
                return self._call(step, pe)
            case s.Copy(dest, source, nbytes):
                whole = nbytes == source.span * source.dtype.size
                part = "" if whole else f"{nbytes} bytes of "
                return f"copy {part}{text(source)} to {text(dest)}"
            case s.Combine(dest, source, op):
                return f"{text(dest)} = {op}({text(dest)}, {text(source)})"
            case s.Delay(microseconds, busy):
                return f"{'compute' if busy else 'pause'} for {text(microseconds)} us"
            case s.Calc(dest, a, op, b):
                return f"{text(dest)} = {text(a)} {_SIGNS[op]} {text(b)}"
            case s.Require(condition, reason):
                return f"unless {holds(condition)}, it is unsupported: {reason}"
            case s.Leave(condition):
                return f"leave the loop if {holds(condition)}"
            case s.Repeat(counter, times):
                return f"for {text(counter)} in range({text(times)}):"
            case s.Until():
                return "poll:"
            case s.When(condition):
                return f"if {holds(condition)}:"
            case s.Deal(counter, times, to, among):
                return f"for {text(counter)} in range({times}), dealt to the {among}'s {to}s:"
            case s.SyncGroup():
                return "sync the group's threads"
            case s.SharedMemory(pointer, _, stand_in):
                return f"{text(pointer)} = {stand_in.nbytes} bytes of shared memory"
            case s.UseStream(number, drained=True):
                return f"wait until stream {number} is idle"
            case s.UseStream(number, after):
                waiting = "" if after is None else f", behind all that stream {after} holds"
                return f"go on in stream {number}{waiting}"
            case s.Capture(graph):
                return f"capture graph {graph}:"
            case s.Replay(graph):
                return f"replay graph {graph}"
            case _:
                assert_never(step)

    def _call(self, call: s.Call, pe: int) -> str:
        words = []
        for name, kind, argument in call.arguments():
            if kind == "tile":
                tile = Tile.from_words(argument.of(pe).array().tolist())
                words.append(f"{name}={_shape(tile.extent)}")
            else:
                text = self._operand(argument, pe)
                words.append(text if text.startswith(name) else f"{name}={text}")
        result = "" if call.result is None else f"{self._view(call.result)} = "
        return f"{result}{self._plan.contract.names[call.routine]}({', '.join(words)})"

    def _operand(self, operand: Any, pe: int) -> str:
        if not isinstance(operand, View):
            return "NULL" if operand is None else str(operand)
        buffer = operand.buffer
        constant = buffer.space == "cells" and buffer.fill and buffer not in self._written
        if constant and not operand.index:
            return self._expected(operand.of(pe), operand, plainly=True)
        return self._view(operand)

    def _view(self, view: View) -> str:
        """Writes a view as a slice, in elements from the buffer's start whatever its shape."""
        buffer = view.buffer
        name = f"(*{self._view(buffer.pointer)})" if buffer.pointer else self._names[buffer]
        first = str(view.offset)
        if view.index:
            register, stride = view.index
            index = self._view(register) if stride == 1 else f"{stride}*{self._view(register)}"
            first = f"{view.offset}+{index}" if view.offset else index
        if not view.contiguous:
            return f"{name}[{first}: {_shape(view.shape)} by strides {_shape(view.strides, ',')}]"
        if view.size == buffer.count and not view.index:
            return name
        if view.size == 1:
            return f"{name}[{first}]"
        return f"{name}[{first}:{f'+{view.size}' if view.index else view.offset + view.size}]"

    def _expected(self, values: Values, view: View, *, plainly: bool = False) -> str:
        if isinstance(values, Initial) and not plainly and values.view.buffer.space != "cells":
            return f"PE {values.pe}'s initial {self._view(values.view)}"
        if isinstance(values, Fold):
            return f"{values.op}({', '.join(self._expected(part, view) for part in values.parts)})"
        uniform = isinstance(values, Literal) and values.content.size == 1
        return _values(
            values.chunk(0, 1 if uniform else min(view.size, _SHOWN_VALUES + 1)), view.dtype
        )

    def _checks(self) -> Iterator[str]:
        plan = self._plan
        if codes := plan.startup.exit_codes:
            yield f"The job has ended, with status {' or '.join(map(str, codes))}."
            return
        alike: defaultdict[str, list[int]] = defaultdict(list)
        for view, pes, values, rule in plan.expectations:
            for pe in pes if values and view.size else ():
                assert values
                alike[f"{self._view(view)} == {self._expected(values(pe), view)} ({rule})"].append(
                    pe
                )
        yield from (f"{_pes(pes)}: {text}" for text, pes in alike.items())
        for each in plan.predicates:
            how = f"{'judged' if each.binding else 'observed'} ({each.rule})"
            views = ", ".join(map(self._view, each.views))
            yield f"{_pes(each.pes)}: {views}: {f'counted as {each.title}' if each.title else how}"
        free = (each.view for each in plan.expectations if not each.values)
        judged = {view.buffer for each in plan.predicates for view in each.views}
        names = [
            self._view(v) for v in free if v.buffer.space != "cells" and v.buffer not in judged
        ]
        if names:
            yield f"Not checked: {', '.join(dict.fromkeys(names))}."
        if any(buffer.space != "cells" for buffer in plan.buffers):
            yield f"All else is unchanged, as are {GUARD} bytes on each side of a buffer (API-2)."


def _place(phase: s.Phase) -> str:
    text = f"on {phase.streams} streams" if phase.streams > 1 else "on a stream"
    if phase.kind == "host":
        text = f"on the host, in {phase.groups} threads" if phase.groups > 1 else "on the host"
    elif phase.kind == "kernel":
        text = "a free-running kernel" if phase.free else "a kernel"
        text += f" of {counted(phase.workgroups, 'workgroup')}"
        text += _extents(phase.workgroups, *phase.grid)
        text += f" of {counted(phase.threads, 'thread')}{_extents(phase.threads, *phase.block)}"
        if phase.callers > 1:
            text += f", {phase.callers} {phase.level}s calling in each"
    return f"{text}, timed" if phase.times else text


def _extents(total: int, y: int, z: int) -> str:
    return "" if y == z == 1 else f" ({_shape((total // (y * z), y, z))})"


def _pes(pes: Iterable[int]) -> str:
    numbers = sorted(set(pes))
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    spans = ([pe for _, pe in run] for _, run in runs)
    text = ", ".join(f"{each[0]}-{each[-1]}" if each[1:] else str(each[0]) for each in spans)
    return f"PE {text}" if len(numbers) == 1 else f"PEs {text}"


def _shape(numbers: Iterable[int], between: str = "x") -> str:
    return between.join(map(str, numbers))


def _values(values: Array, dtype: DType) -> str:
    """Lists the first few values, with an ellipsis if it is given more than that."""
    texts = [show(values[n : n + 1], dtype) for n in range(min(len(values), _SHOWN_VALUES))]
    if len(texts) == 1:
        return texts[0]
    if len(values) > _SHOWN_VALUES:
        texts.append("...")
    return f"[{', '.join(texts)}]"
