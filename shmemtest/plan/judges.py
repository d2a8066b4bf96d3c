"""Ready-made checks for `expect_that`. They are data, so `shmemtest repro` can write them in C.

`what` names the values in a message. Any function is a judge too, but a stand-alone program can
only print what such a function would have been given.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shmemtest.plan.data import Seen
from shmemtest.plan.memory import View
from shmemtest.plan.values import COMBINE
from shmemtest.text import counted

_WORDS = {
    "eq": "",
    "ne": "not ",
    "gt": "above ",
    "ge": "at least ",
    "lt": "below ",
    "le": "at most ",
}
_VALUES_NAMED = 8


@dataclass(frozen=True)
class Each:
    """Every element compares with `value` as `cmp` says: eq, ne, gt, ge, lt or le."""

    what: str
    cmp: str
    value: int

    @property
    def wanted(self) -> str:
        return f"{_WORDS[self.cmp]}{self.value}"

    def __call__(self, seen: Seen) -> str | None:
        for pe, values in seen.items():
            for value in values.reshape(-1).tolist():
                if not getattr(operator, self.cmp)(value, self.value):
                    return f"PE {pe}: {self.what} is {value}, expected {self.wanted}"
        return None


@dataclass(frozen=True)
class Among:
    """Every element is one of `values`. With `all_occur`, each of those is also seen."""

    what: str
    values: Sequence[Any]
    all_occur: bool = False

    @property
    def wanted(self) -> str:
        named = ", ".join(map(str, self.values[:_VALUES_NAMED]))
        if len(self.values) > _VALUES_NAMED:
            named += ", ..."
        return f"one of {named}" if len(self.values) > 1 else named

    def __call__(self, seen: Seen) -> str | None:
        for pe, values in seen.items():
            found = set(values.reshape(-1).tolist())
            if strange := found.difference(self.values):
                return f"PE {pe}: {self.what} is {min(strange)}, expected {self.wanted}"
            if self.all_occur and (missing := set(self.values) - found):
                return f"PE {pe}: {self.what} is never {min(missing)}, in {values.size} values"
        return None


@dataclass(frozen=True)
class Subset:
    """A list holds one or more of `values`, none twice. Give it two views: list and length."""

    what: str
    values: Sequence[int]

    def __call__(self, seen: Seen, lengths: Seen) -> str | None:
        for pe, values in seen.items():
            length, most = lengths[pe].item(), len(self.values)
            if not 1 <= length <= most:
                return f"PE {pe}: the number of {self.what} is {length}, expected 1 to {most}"
            listed = values.reshape(-1)[:length]
            if wrong := Among(f"one of the {self.what}", self.values)({pe: listed}):
                return wrong
            ((value, times),) = Counter(listed.tolist()).most_common(1)
            if times > 1:
                return f"PE {pe}: {value} is {times} times among the {self.what}, expected once"
        return None


@dataclass(frozen=True)
class Nonzero:
    """At least `at_least` elements are not zero, except on a PE whose second view is all zeros."""

    what: str
    at_least: int = 1

    def __call__(self, seen: Seen, provided: Seen | None = None) -> str | None:
        for pe, values in seen.items():
            count = np.count_nonzero(values)
            if count < self.at_least and (provided is None or provided[pe].any()):
                wanted = f"at least {self.at_least}"
                return f"PE {pe}: the number of {self.what} is {count}, expected {wanted}"
        return None


@dataclass(frozen=True)
class Agreed:
    """All PEs hold the same values."""

    what: str

    def __call__(self, seen: Seen) -> str | None:
        (first, model), *others = ((pe, values.tolist()) for pe, values in seen.items())
        for pe, values in others:
            if values != model:
                return f"{self.what}: {model} on PE {first}, but {values} on PE {pe}"
        return None


@dataclass(frozen=True)
class Serial:
    """Atomic updates of one word took effect one after another. Give it two views: the word, and
    the value that each update fetched.

    `op` is `swap` or a reduction's, and `operands` has an element for each update, or is a number.
    The word is on PE `home`, and starts as `first`.
    """

    op: str = "sum"
    operands: View | int = 1
    first: Any = 0
    home: int = 0

    def __call__(self, word: Seen, seen: Seen) -> str | None:
        updates: list[tuple[Any, Any]] = []
        for pe, values in seen.items():
            found = values.reshape(-1)
            if isinstance(self.operands, View):
                operands = self.operands.of(pe).array().reshape(-1)
            else:
                operands = np.full_like(found, self.operands)
            left = operands if self.op == "swap" else COMBINE[self.op](found, operands)
            updates += zip(found.tolist(), left.tolist(), strict=True)
        return why_not_serializable(self.first, word[self.home].item(), updates)


def why_not_serializable(first: Any, last: Any, updates: Iterable[tuple[Any, Any]]) -> str | None:
    """Say why no order of the updates, each (old, new), leads from `first` to `last`; or None.

    Such an order is a path that takes every edge of a graph once, so Euler's two conditions decide.
    """
    found, left, successors = Counter([last]), Counter([first]), defaultdict(list)
    for old, new in updates:
        found[old] += 1
        left[new] += 1
        successors[old].append(new)
    calls = found.total() - 1
    if surplus := found - left:
        value = min(surplus)
        return (
            f"no order of the {calls} updates fits: {value} was found "
            f"{counted(found[value], 'time')}, the final value included, but written "
            f"{counted(left[value], 'time')} ({counted(surplus.total(), 'value')} too many in all)"
        )
    pending = [first]
    while pending:
        pending += successors.pop(pending.pop(), ())
    if successors:
        return f"no order of the {calls} updates fits: none leads from {first} to {min(successors)}"
    return None
