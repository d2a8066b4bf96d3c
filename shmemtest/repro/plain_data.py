"""Replaces a plan's random data with a one-line pattern, wherever any data would do."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from shmemtest.plan.data import PlanData
from shmemtest.plan.dtypes import HALF_TYPES, Array, DType
from shmemtest.plan.memory import Buffer, Initial, View
from shmemtest.plan.patterns import Given, Noise, Operands
from shmemtest.plan.steps import Call, Copy, Step, accesses
from shmemtest.plan.values import Fold, Values
from shmemtest.repro.focus import Focus

_CARRIERS = ("transfer", "signal", "collective")  # these never act on the values that they move
_COMPARED = 1 << 16  # so many elements of each buffer are compared before and after
_MOST_NUMBERS = 8  # so that a float holds the sum over any number of PEs


@dataclass(frozen=True)
class Pattern:
    """A fill with the values of the C function `pattern` in templates/helpers.c.j2."""

    number: int
    needed: bool = True  # if not, a program may leave the memory as it finds it

    def values(self, dtype: DType, key: int, pe: int, start: int, stop: int) -> Array:
        return (1000 * self.number + 100 * pe + np.arange(start, stop) % 97).astype(dtype.numpy)


def simplify(plan: PlanData, focus: Focus, *, runs: bool = True) -> set[Buffer]:
    """Changes the fills of buffers whose data is only moved, and only compared with its source.

    Returns the buffers whose contents matter to nothing. `runs` is false for a program that does
    not build, whose reductions then need no operands either.
    """
    flow = _Flow()
    for step in plan.steps():
        flow.follow(step)
    for view, pes, values, _ in focus.expectations:
        assert values
        sources = [source for pe in pes for source in sources_of(values(pe))]
        flow.link([view, *filter(None, sources)])
        if None in sources:
            flow.fixed.add(view.buffer)
    flow.fixed.update(view.buffer for predicate in focus.predicates for view in predicate.views)
    checked, number, idle = set(focus.buffers), 0, set[Buffer]()
    fills, derived = {buffer: buffer.fill for buffer in plan.buffers}, _derived(plan, focus)
    for group in flow.groups(plan.buffers):
        if flow.fixed.isdisjoint(group) and all(map(_takes_pattern, group)):
            looked_at = not checked.isdisjoint(group)
            idle.update(() if looked_at else group)
            for buffer in (each for each in group if each.fill):
                summed = runs and buffer.count and isinstance(buffer.fill, Operands)
                needed = looked_at or summed or buffer.space not in ("heap", "static")
                buffer.refill(Pattern(number % _MOST_NUMBERS + 1, bool(needed)))
                number += bool(needed)
    if _derived(plan, focus) == derived:
        return idle
    for buffer, fill in fills.items():
        if fill:
            buffer.refill(fill)
    return set()


def _derived(plan: PlanData, focus: Focus) -> list[bytes]:
    """Evaluates the tester's own fills and expectations, which may read any buffer's data."""
    found = [
        buffer.fill.values(buffer.dtype, buffer.key, pe, 0, min(buffer.count, _COMPARED))
        for buffer in plan.buffers
        if isinstance(buffer.fill, Given)
        for pe in plan.world
    ]
    for view, pes, values, _ in focus.expectations:
        stated = (values(pe) for pe in pes if values)
        found += (v.chunk(0, min(view.size, _COMPARED)) for v in stated if None in sources_of(v))
    return [each.tobytes() for each in found]


def _takes_pattern(buffer: Buffer) -> bool:
    dtype, fill = buffer.dtype, buffer.fill
    if dtype.name in HALF_TYPES or (dtype.size > 8 and not dtype.digits):
        return False
    if isinstance(fill, Operands):
        return fill.op != "prod" and dtype.size >= 4
    return fill is None or isinstance(fill, Noise)


def sources_of(values: Values) -> Iterator[View | None]:
    """Yields the views whose first data make up the values, or None for what a tester computed."""
    if isinstance(values, Fold):
        yield from chain.from_iterable(map(sources_of, values.parts))
    else:
        yield values.view if isinstance(values, Initial) else None


class _Flow:
    """Records which buffers exchange data, and which hold values that a step acts on."""

    def __init__(self) -> None:
        self.fixed: set[Buffer] = set()
        self._links: defaultdict[Buffer, set[Buffer]] = defaultdict(set)
        self._pointed: list[View] = []  # any two of these may be the same memory

    def follow(self, step: Step) -> None:
        moved: list[View] = []
        if isinstance(step, Copy):
            moved = [step.dest, step.source]
        elif isinstance(step, Call) and step.routine.traits.kind in _CARRIERS:
            data = (arg for name, _, arg in step.arguments() if name in ("dest", "source", "value"))
            fetched = step.result if step.routine.result == "value" else None
            moved = [each for each in (*data, fetched) if isinstance(each, View)]
        if isinstance(step, Call):
            self._pointed += (a for _, kind, a in step.arguments() if kind == "pointer" and a)
        self.link(moved)
        for view in chain(*accesses(step)):
            if view not in moved:
                self.fixed.add(view.buffer)
            if view.index:
                self.fixed.add(view.index[0].buffer)
            if view.buffer.pointer:
                self._pointed.append(view)

    def link(self, views: list[View]) -> None:
        for view in views:
            self._links[views[0].buffer].add(view.buffer)
            self._links[view.buffer].add(views[0].buffer)

    def groups(self, buffers: Iterable[Buffer]) -> Iterator[list[Buffer]]:
        """Yields the sets of buffers that exchange data, of those that a step or a check names."""
        self.link([view for view in self._pointed if view.buffer.space != "cells"])
        order = {buffer: place for place, buffer in enumerate(buffers)}
        seen: set[Buffer] = set()
        for first in (buffer for buffer in order if buffer in self._links and buffer not in seen):
            group = [first]
            seen.add(first)
            for buffer in group:
                group += self._links[buffer] - seen
                seen |= self._links[buffer]
            yield sorted(group, key=lambda each: order.get(each, -1))
