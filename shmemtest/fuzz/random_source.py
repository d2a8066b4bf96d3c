"""Random choices that are the same on every machine and in every version of Python."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


class RandomSource:
    """Builds its choices on `Random.random()`, whose sequence Python promises to keep.

    That promise does not cover `choice` or `randint`, nor numpy's generators. With those, a fuzz id
    could name another program on a colleague's machine.
    """

    def __init__(self, seed: str) -> None:
        self._draw = Random(seed).random

    def chance(self, probability: float) -> bool:
        return self._draw() < probability

    def between(self, low: int, high: int) -> int:
        """Returns an integer from `low` to `high`, both included."""
        return low + int(self._draw() * (high - low + 1))

    def pick(self, items: Sequence[T]) -> T:
        return items[int(self._draw() * len(items))]

    def weighted(self, weights: Mapping[T, int]) -> T:
        left = int(self._draw() * sum(weights.values()))
        return next(item for item, weight in weights.items() if (left := left - weight) < 0)

    def some(self, items: Sequence[T], most: int) -> tuple[T, ...]:
        return tuple(self.pick(items) for _ in range(self.between(1, most)))

    def word(self) -> int:
        return self.between(0, (1 << 32) - 1) << 32 | self.between(0, (1 << 32) - 1)

    def near(self, bits: int) -> int:
        """Returns a size near 2**bits: at or beside that edge, or in the half below it."""
        edge = 1 << bits
        within = self.between(edge // 2 + 1, edge)
        rounded = (max(4, within & -4), max(8, within & -8))
        return self.pick((edge, edge + 1, max(1, edge - 1), *rounded, within, within, within))
