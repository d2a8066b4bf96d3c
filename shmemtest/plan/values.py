"""Expected values, read a chunk at a time, so that a large computed one never fills memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, runtime_checkable

import numpy as np

from shmemtest.plan.dtypes import Array

COMBINE: dict[str, Any] = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@runtime_checkable
class Values(Protocol):
    """Expected values, which can be asked for a chunk at a time."""

    def chunk(self, start: int, stop: int) -> Array:
        """Elements `start` to `stop`, in row-major order."""


@dataclass(frozen=True)
class Literal:
    """Values that the tester computed. A single one stands for every element."""

    content: Array

    def chunk(self, start: int, stop: int) -> Array:
        if self.content.size == 1:
            return self.content.repeat(stop - start)
        return self.content[start:stop]


@dataclass(frozen=True)
class Fold:
    """The element-wise reduction of several PEs' values."""

    op: str
    parts: tuple[Values, ...]

    def chunk(self, start: int, stop: int) -> Array:
        return reduce(COMBINE[self.op], (part.chunk(start, stop) for part in self.parts))


def fold(op: str, parts: Iterable[Values]) -> Fold:
    """Return the element-wise reduction of `parts` with `op`, such as `sum`."""
    return Fold(op, tuple(parts))
