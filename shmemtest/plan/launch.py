"""How a case's work reaches the GPU: the shape of its kernels, and its streams and graphs.

None of this changes what a tester writes or expects, so every tester has these axes.
"""

from math import isqrt
from typing import NamedTuple

DIMENSIONS = ("x", "xy", "xyz", "y", "xz")
"""The dimensions over which a block's threads, or a grid's blocks, can be spread."""
DIRECT, ELSEWHERE = -1, -2
GRAPH_ROUNDS: dict[str, tuple[int, ...]] = {
    "none": (),
    "replayed": (0, 0, 0),
    "once": (0,),
    "mixed": (0, DIRECT, 1, 0),
    "before": (0, DIRECT),
    "beside": (0, ELSEWHERE, 0),
}
"""For each value of the axis `graph`: the graph that each round replays, or `DIRECT` if the round
makes ordinary calls, or `ELSEWHERE` if those have other arguments. All rounds but the last work on
other data."""
MAX_STREAMS = 8
_USUAL_ROWS, _USUAL_PLANES, _MOST_PLANES = 8, 4, 64


class Launch(NamedTuple):
    """A case's values of the axes of these names."""

    block_dims: str = "x"
    grid_dims: str = "x"
    streams: int = 1
    graph: str = "none"


def rows_and_planes(total: int, dimensions: str) -> tuple[int, int]:
    """Spread threads or blocks over some dimensions, and return the extents in y and z.

    256 becomes 32x8 over `xy`, 8x8x4 over `xyz`, and 1x256 over `y`.
    """
    if "x" not in dimensions:
        return total, 1
    planes = _divisor(total, _USUAL_PLANES) if "z" in dimensions else 1
    if planes > _MOST_PLANES:
        planes = 1
    return _divisor(total // planes, _USUAL_ROWS) if "y" in dimensions else 1, planes


def _divisor(number: int, most: int) -> int:
    """Return its largest divisor up to `most` and its square root. Failing that, return itself."""
    divisors = (each for each in range(2, min(most, isqrt(number)) + 1) if number % each == 0)
    return max(divisors, default=number)
