"""Covering arrays: few rows of axis values that contain every value, or every pair of values."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, islice, product
from random import Random
from typing import Any

Row = dict[str, Any]
Columns = dict[str, tuple[Any, ...]]
_CANDIDATES, _ATTEMPTS = 3, 60


class Cover:
    """Builds a covering array greedily, from the rows that the function `admits` accepts.

    It uses only `Random.random`, which is stable across Python versions, so that a suite lists the
    same cases everywhere.
    """

    def __init__(self, columns: Columns, admits: Callable[[Row], bool], seed: str) -> None:
        self._columns, self._admits = columns, admits
        self._random = Random(seed).random

    def completions(self, fixed: Row, preferred: Row | None = None) -> Iterator[Row]:
        """Yields admitted rows that contain `fixed`.

        The other axes start at `preferred`, and each attempt draws more of them at random.
        """
        free = any(values[1:] for name, values in self._columns.items() if name not in fixed)
        random, columns = self._random, self._columns.items()
        for attempt in range(_ATTEMPTS if free else 1):
            row = dict(preferred or ())
            for name, values in columns:
                if preferred is None or random() * _ATTEMPTS < 2 * attempt:
                    row[name] = values[int(random() * len(values))]
            row |= fixed
            if self._admits(row):
                yield row

    def _drop_values_never_admitted(self) -> None:
        """Drops values that are in no legal row, as each of their pairs would cost a search."""
        admitted: set[tuple[str, Any]] = set()
        for name, values in self._columns.items():
            for value in values:
                if (name, value) not in admitted:
                    admitted.update(next(self.completions({name: value}), {}).items())
        self._columns = {
            name: tuple(value for value in values if (name, value) in admitted)
            for name, values in self._columns.items()
        }

    def rows(self, strength: int, held: Iterable[Row] = ()) -> Iterator[Row]:
        """Yields rows until they and `held` contain each legal combination of `strength` axes."""
        self._drop_values_never_admitted()
        if not all(self._columns.values()):
            return
        varied = [name for name, values in self._columns.items() if len(values) > 1]
        strength = min(strength, len(varied))
        wanted = [
            want
            for names in combinations(varied, strength)
            for want in product(*([(n, value) for value in self._columns[n]] for n in names))
        ]
        missing = set(wanted)

        def gains(row: Row) -> set[Any]:
            return missing.intersection(combinations([(n, row[n]) for n in varied], strength))

        for row in held:
            missing -= gains(row)
        # The widest axes first: the narrow ones then come almost for free.
        wanted.sort(key=lambda want: -sum(len(self._columns[name]) for name, _ in want))
        for want in wanted:
            if want in missing:
                found = self.completions(dict(want))
                if candidates := list(islice(found, _CANDIDATES)):
                    row, gained = max(((r, gains(r)) for r in candidates), key=lambda c: len(c[1]))
                    missing -= gained
                    yield row
