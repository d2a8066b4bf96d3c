"""Axes are a tester's parameters, such as the element type. A case has one value of each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import prod
from typing import Any

from shmemtest.errors import BadInput, unknown
from shmemtest.plan.dtypes import ALIASES
from shmemtest.plan.memory import MAX_DIMENSIONS
from shmemtest.plan.routines import SPELLINGS
from shmemtest.plan.surroundings import SURROUNDINGS
from shmemtest.suite.sizes import MAX_BYTES, format_size, parse_size

MAX_PES = 4096
FEW_PES = 16
"""Up to so many, a case costs little even if it has steps or data for each pair of PEs."""
MAX_GROUPS = 4096
MAX_LANES = 1 << 16  # a plan holds the steps of every group on every PE
_SWITCHES = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}

USUAL_MEANINGS = {
    "pes": "how many PEs the job has",
    "threads": "threads in each workgroup",
    "workgroups": "workgroups that call at once on each PE",
    "call": "what is called",
    "op": "the operation",
    "dtype": "the element type",
    "count": "how many elements the data has",
    "tile": "the tile's extent in each dimension",
    "rounds": "how often it is done, one round after another",
    "team": "which PEs are members: the world, a copy of it, or a part (tail lacks the first PE, "
    "and head the last)",
    "root": "the root's rank in the team",
}


@dataclass(frozen=True)
class Axis:
    """One parameter of a tester, with the values that the suites give it.

    The values are all numbers, all names, all booleans or all shapes (tuples). The first is the
    default. Case ids leave the default out, so it may never change. Users may give any number or
    shape from `low` to `high`, but only the names that are listed here.
    """

    values: tuple[Any, ...] | Callable[[int], Iterable[Any]]
    """The values, or a function that makes them from the largest PE count in the run."""
    routine: bool = False
    """Whether the axis chooses the routine under test. Suites take the product of such axes. Put
    first the values that most libraries have, since the pairwise cases use only the first few."""
    hard: tuple[Any, ...] = ()
    """Awkward values that every routine gets. A routine's n-th case has the n-th of each axis."""
    full: tuple[Any, ...] = ()
    """Costly values, each run once in the `full` suite."""
    low: int = 0
    high: int = MAX_BYTES
    quick: tuple[Any, ...] = ()
    """If given, the `quick` suite takes only these."""
    carriers: int = 0
    """If given, the pairwise cases use only this many leading values of a routine axis."""
    oldest: tuple[Any, ...] = ()
    """The values that even an OpenSHMEM 1.4 library has. On the host, the `quick` suite combines
    them with each value of the other axes, so that such a library can run a case for each."""
    shown: bool = False
    """Whether case ids name the axis even when it has its default value."""
    meaning: str = ""
    """A phrase for `show` and `list --axes`. The names in `USUAL_MEANINGS` need none."""

    def listed(self, pes: int) -> tuple[Any, ...]:
        """Returns `values` for a run on at most this many PEs."""
        return tuple(self.values(pes)) if callable(self.values) else self.values

    def every(self) -> tuple[Any, ...]:
        """Returns all values that some suite uses, the default first."""
        return tuple(dict.fromkeys((*self.listed(max(PES.listed(0))), *self.hard, *self.full)))

    @property
    def default(self) -> Any:
        return self.listed(2)[0]

    def parse(self, name: str, text: str) -> Any:
        """Parses a value as a user types it. `name` is the axis's, for error messages."""
        text, default = text.strip().lower(), self.default
        if isinstance(default, bool):
            if text not in _SWITCHES:
                raise BadInput(f"{name} takes yes or no, not {text!r}")
            return _SWITCHES[text]
        if isinstance(default, int):
            return self._number(name, text)
        if isinstance(default, tuple):
            if text.count("x") >= MAX_DIMENSIONS:
                raise BadInput(f"{name} has at most {MAX_DIMENSIONS} dimensions")
            shape = tuple(self._number(name, part) for part in text.split("x"))
            if prod(shape) > MAX_BYTES:
                raise BadInput(f"{name}={text} is past the limit of {format_size(MAX_BYTES)}")
            return shape
        choices = (*self.listed(MAX_PES), *self.hard, *self.full)
        text = ALIASES.get(text, text) if name == "dtype" else text
        if text not in choices:
            raise unknown(name, text, dict.fromkeys(choices))
        return text

    def _number(self, name: str, text: str) -> int:
        try:
            number = -parse_size(text[1:]) if text.startswith("-") else parse_size(text)
        except BadInput:
            number = None
        if number is None or not self.low <= number <= self.high:
            raise BadInput(f"{name} takes a number from {self.low} to {self.high}, not {text!r}")
        return number


class Axes(dict[str, Axis]):
    """A tester's axes by name. A plain sequence stands for an `Axis` of those values."""

    def __init__(self, **axes: Axis | Iterable[Any]) -> None:
        super().__init__(
            (name, axis if isinstance(axis, Axis) else Axis(tuple(axis)))
            for name, axis in axes.items()
        )


def meaning_of(name: str, axis: Axis) -> str:
    return axis.meaning or USUAL_MEANINGS.get(name, "")


def format_value(value: Any) -> str:
    """Writes a value as it appears in a case id."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)


PES = Axis((2, 1, 3, 4), hard=(2, 3), quick=(2, 3), low=1, high=MAX_PES)
SPELLING = Axis(SPELLINGS, meaning="by which of its names the routine is called")
AMID = Axis(("nothing",), full=tuple(SURROUNDINGS), meaning="what else goes on in the process")
THREADS = Axis((64, 256, 96), quick=(64, 256), low=1, high=1024)
WORKGROUPS = Axis((1, 4), low=1, high=MAX_GROUPS)
CALLERS = Axis((1, 2), low=1, high=1024, meaning="waves or threads of a workgroup that each call")
