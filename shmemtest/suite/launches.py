"""The axes that say how a case's work reaches the GPU, and the values that suites give them.

Suites do not pair these with a tester's own axes. They repeat a few cases of each call instead.
"""

from collections.abc import Iterator, Mapping
from math import prod
from typing import Any

from shmemtest.plan.launch import DIMENSIONS, GRAPH_ROUNDS, MAX_STREAMS, Launch
from shmemtest.plan.routines import DEVICE_LEVELS
from shmemtest.suite.axes import Axis
from shmemtest.suite.cover import Columns, Row
from shmemtest.suite.sizes import PAST_THRESHOLDS

_OF_KERNELS = {
    "block_dims": Axis(DIMENSIONS, meaning="the dimensions that a workgroup's threads lie in"),
    "grid_dims": Axis(DIMENSIONS, meaning="the dimensions that the workgroups lie in"),
}
_OF_STREAMS = {
    "streams": Axis((1, 2, 3), low=1, high=MAX_STREAMS, meaning="streams that share the work"),
    "graph": Axis(tuple(GRAPH_ROUNDS), meaning="how the work is replayed from a captured graph"),
}

_ROWS = {"block_dims": "xy", "threads": 256, "grid_dims": "xy", "workgroups": 4}  # 32x8 and 2x2
_PLANES = {"block_dims": "xyz", "threads": 210, "grid_dims": "xyz", "workgroups": 4}  # 10x7x3
_VARIATIONS: dict[str, tuple[tuple[str, dict[str, Any]], ...]] = {
    "stream": (
        ("large", {"graph": "replayed"}),
        ("small", {"graph": "mixed"}),
        ("large", {"graph": "once"}),
        ("small", {"graph": "before"}),
        ("large", {"streams": 2}),
        ("small", {"streams": 3}),
        ("small", {"streams": 2, "graph": "replayed"}),
        ("large", {"graph": "beside"}),
        ("tiny", {"graph": "replayed"}),  # a library may pass so few bytes by value
        ("huge", {"graph": "replayed"}),  # or share so many out among several workgroups
    ),
    "thread": (("small", _PLANES),),
    "wave": (
        ("large", _ROWS),
        ("large", _PLANES | {"callers": 4, "workgroups": 1}),  # the last of 64 is not whole
        ("large", {"block_dims": "xz", "threads": 24}),
    ),
    "wg": (
        ("large", _ROWS),
        ("large", _PLANES | {"workgroups": 2}),
        ("small", {"block_dims": "y", "threads": 33}),
        ("tiny", _ROWS),
    ),
}
"""By level: a case's size, and its values. A `small` case takes the tester's first size or a hard
one, a `large` case the largest hard one, a `tiny` case the least, and a `huge` one 72 kB.

A value is left out if the tester's axis of that name does not take it.
"""
_FIRST_ONLY = ("dtype", "op", "ctx", "via", "rounds")
_MODEST_ELEMENTS, _MOST_THREADS = 5000, 256


def launch_axes(level: str) -> dict[str, Axis]:
    return _OF_KERNELS if level in DEVICE_LEVELS else _OF_STREAMS if level == "stream" else {}


def launch_of(level: str, values: Mapping[str, Any], own: Mapping[str, Axis]) -> Launch:
    """Return a case's launch. A tester's `own` axis of such a name means something else."""
    return Launch(**{name: values[name] for name in launch_axes(level) if name not in own})


def objection_to_launch(launch: Launch, *, timed: bool, concurrent: bool) -> str | None:
    if timed and (launch.streams > 1 or launch.graph not in ("none", "replayed")):
        return "one stream is timed, with graph=none or graph=replayed"
    if concurrent and launch.streams > 1 and launch.graph != "none":
        return "PEs may run a graph's branches in different orders, so none may wait for a peer"
    return None


class Variations:
    """Makes the rows of one tester's varied cases. `own` has the axes that it defines itself."""

    def __init__(
        self, level: str, own: Mapping[str, Axis], axes: Mapping[str, Axis], size_axis: str
    ) -> None:
        self._level, self._own, self._axes, self._size_axis = level, own, axes, size_axis
        self._picking = [name for name, axis in axes.items() if axis.routine]

    def one_form(self, columns: Columns) -> Columns:
        """Narrow the columns to one routine for each value of the axis `call`."""
        narrowed = {name: columns[name][:1] for name in self._picking if name != "call"}
        if self._level == "stream" and "mem" in columns.get("dtype", ()):  # some have no other
            narrowed["dtype"] = ("mem",)
        return columns | narrowed

    def of(self, hard: Row, columns: Columns, given: Columns) -> Iterator[Row]:
        """Yield a row for each variation. Those have the `hard` values and the first in turn."""
        firsts = {name: values[0] for name, values in self.one_form(columns).items()}
        kept = {name: hard.get(name, firsts[name]) for name in (*self._picking, *given)}
        kept |= {name: firsts[name] for name in _FIRST_ONLY if name in firsts}
        turning = {n: columns[n] for n in self._picking if n not in (*_FIRST_ONLY, "call")}
        turning["pes"] = given.get("pes") or self._axes["pes"].hard or columns["pes"][:1]
        for turn, (size, values) in enumerate(_VARIATIONS[self._level]):
            varied = {name: value for name, value in values.items() if self._takes(name, value)}
            if size != "small" and (axis := self._axes.get(self._size_axis)):
                sizes = {"tiny": _least(axis), "large": _largest(axis), "huge": PAST_THRESHOLDS}
                varied[self._size_axis] = sizes[size]
            turned = {name: each[turn % len(each)] for name, each in turning.items()}
            yield firsts | (hard if turn % 2 else {}) | varied | kept | turned

    def _takes(self, name: str, value: Any) -> bool:
        if name not in self._axes:
            return name in launch_axes(self._level)
        axis = self._axes[name]
        return name not in self._own or (name == "threads" and axis.low <= value <= axis.high)


def _elements(size: Any) -> int:
    return int(prod(size) if isinstance(size, tuple) else size)


def _least(axis: Axis) -> Any:
    """Return the least of an axis's sizes that has more than one element."""
    sizes = [each for each in axis.every() if _elements(each) > 1]
    return min(sizes, key=_elements, default=axis.default)


def _largest(axis: Axis) -> Any:
    """Return the largest of an axis's hard sizes, or else of its other ones, that is modest.

    A hard size must give every thread an element, or a mistake in sharing them out might not show.
    """
    sizes = {each: _elements(each) for each in axis.every()}
    modest = [each for each, size in sizes.items() if size <= _MODEST_ELEMENTS]
    hard = [each for each in modest if each in axis.hard and sizes[each] > _MOST_THREADS]
    return max(hard or modest, key=sizes.__getitem__, default=axis.default)
