"""The cases that are plainer than a given one. It knows axes, and no tester."""

from math import log2
from typing import Any

from shmemtest.suite.axes import Axis
from shmemtest.suite.tester import Case

_PE_WEIGHT = 4  # a PE less is worth more than a halved count


def _numbers_below(axis: Axis, number: int, default: int) -> set[int]:
    """Zero is an edge of its own, so it is tried only where it is the default."""
    size = abs(number)
    steps = [size >> shift for shift in range(size.bit_length())]
    sizes = {*range(5), *steps, *(size - step for step in steps)}
    sizes |= {(1 << bit) + extra for bit in range(size.bit_length()) for extra in (0, 1)}
    signed = {sign * each for each in sizes for sign in (1, -1 if number < 0 else 1)}
    return {each for each in signed if axis.low <= each <= axis.high and (each or not default)}


def _weight(axis: Axis, value: Any) -> float:
    if isinstance(value, tuple):
        return sum(_weight(axis, extent) + 0.25 for extent in value)
    if isinstance(value, int) and not isinstance(value, bool):
        return log2(1 + abs(value)) + (value < 0)
    listed = axis.listed(2)
    return log2(1 + (listed.index(value) if value in listed else len(listed)))


def plainer(axis: Axis, value: Any) -> list[Any]:
    """The values to try in place of one, the plainest first."""
    default, values = axis.default, set(axis.listed(2))
    if isinstance(value, tuple):
        values = {each for each in values if 0 not in each or each == default}
        for place, extent in enumerate(value):
            for number in _numbers_below(axis, extent, min(default)):
                values.add((*value[:place], number, *value[place + 1 :]))
        values.add(tuple(min(extent, 1) for extent in value))
    elif isinstance(value, int) and not isinstance(value, bool):
        values = {each for each in values if each or not default}
        values |= _numbers_below(axis, value, default)
    lighter = (each for each in values if _weight(axis, each) < _weight(axis, value))
    return sorted(lighter, key=lambda each: (_weight(axis, each), each))


def weight(case: Case) -> float:
    axes = case.tester.axes_at(case.level)
    weights = {name: _weight(axes[name], value) for name, value in case.values.items()}
    return sum(weights.values()) + (_PE_WEIGHT - 1) * weights["pes"]


def candidates(case: Case, *, halving: bool = False) -> list[Case]:
    """Legal cases of the same routine that are plainer, the plainest first.

    With `halving`, a program's halves and larger parts come before its smaller ones.
    """
    if case.tester.generated:
        return list({each.id: each for each in case.tester._smaller(case, halving)}.values())
    axes = case.tester.axes_at(case.level)
    options = {
        name: found
        for name, value in case.values.items()
        if not axes[name].routine and (found := plainer(axes[name], value))
    }
    if "threads" in options:  # fewer make no program shorter, and only meet other defects
        options["threads"] = [min(case.threads, axes["threads"].default)]
    plainest = {name: found[0] for name, found in options.items()}
    changes = [plainest]
    for name, found in options.items():
        changes += [{name: value} for value in found]
        # One axis often holds the fault, or is tied to the PE count, and the rest can all go.
        for pes in dict.fromkeys((plainest.get("pes", case.pes), min(2, case.pes), case.pes)):
            for value in (*found, case.values[name]):
                changes.append(plainest | {"pes": pes} | {name: value})
    made = (Case(case.tester, case.level, case.values | change) for change in changes)
    limit = weight(case)
    legal = {c.id: c for c in made if weight(c) < limit and not c.tester.objection(c)}
    return sorted(legal.values(), key=weight)
