"""What the size sweeps of `rma` and `collectives` share.

A sweep calls one routine in one type many times in one plan, with counts on either side of every
size at which a library might change its method.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from shmemtest.api import Axes, Axis, Case, Plan, Tester, View

# Every count up to this is tried. The narrowest types go on past two vectors of 16 bytes.
SMALL_COUNTS_END = 17
_OF_EACH_WIDTH = ("int", "mem", "schar", "short", "half", "uint64", "double", "bits128")
FEW_COUNTS = (1, 2, 3, 4, 5, 8, 16, 33, 257, 4099)
STRIDED_CALLS = ("iput", "iget", "alltoalls")
_STRIDED_ELEMENTS = 1025  # libraries move strided data an element at a time
FILLER = 0x5A  # what a destination starts as: noise would double the cost of a check
BYTES_APART = 256  # bytes between the starts of two calls' data, so that none has another's
SIZE_AXES = Axes(
    up_to=Axis((1 << 20,), low=1, high=1 << 30, meaning="bytes near which the counts end"),
    # Shrinking lowers this, to leave a reproducer fewer calls.
    last=Axis((255,), low=1, high=255, meaning="only so many of the largest counts are tried"),
)


def swept_counts(case: Case) -> list[int]:
    """The counts that a case tries, in rising order.

    They are all the small ones, and then each power of two, its two neighbours, and an odd count
    between it and the one before.
    """
    size = Plan.dtype(case.dtype).size
    most = case.up_to // size + 1
    if case.values.get("call") in STRIDED_CALLS:
        most = min(most, _STRIDED_ELEMENTS)
    small = range(1, max(SMALL_COUNTS_END, 33 // size) + 1)
    powers = [1 << shift for shift in range(small[-1].bit_length(), most.bit_length() + 1)]
    edges = [count for n in powers for count in (n * 11 // 16 | 1, n - 1, n, n + 1)]
    choices = {"all": (*small, *edges), "small": small, "few": FEW_COUNTS}
    counts = choices[case.values.get("sizes", "all")]
    return [count for count in counts if count <= most][-case.last :]


class Sweep(Tester):
    """The base of the size sweeps. `--size` sets the size at which the counts end."""

    in_quick = False
    size_axis = "up_to"

    def axes_at(self, level: str) -> dict[str, Axis]:
        """Off the host, only `full` lists more than one type of each width, to bound the cost."""
        axes = super().axes_at(level)
        if level == "host":
            return axes
        every = axes["dtype"].listed(0)
        few = tuple(name for name in every if name in _OF_EACH_WIDTH)
        rest = tuple(name for name in every if name not in few)
        return axes | {"dtype": replace(axes["dtype"], values=few, full=rest)}

    def sized(self, values: dict[str, Any], nbytes: int) -> int:
        return max(1, nbytes)

    def _element_size(self, values: dict[str, Any]) -> int:
        return 1


class SweptTransfer(NamedTuple):
    """The count, offsets and strides of one call of a sweep. Its text labels a failure."""

    nelems: int
    source_offset: int = 0
    dest_offset: int = 0
    with_self: bool = False
    source_stride: int = 1
    dest_stride: int = 1

    def source(self, memory: View) -> View:
        return self._part(memory, self.source_offset, self.source_stride)

    def dest(self, memory: View) -> View:
        return self._part(memory, self.dest_offset, self.dest_stride)

    def _part(self, memory: View, offset: int, stride: int) -> View:
        return memory[offset : offset + self.nelems * stride : stride]

    @property
    def room(self) -> int:
        """How many elements a buffer needs to hold either the source or the destination."""
        offset = max(self.source_offset, self.dest_offset)
        return offset + self.nelems * max(self.source_stride, self.dest_stride)

    def arguments(self, call: str) -> tuple[int, ...]:
        if call in STRIDED_CALLS:
            return (self.dest_stride, self.source_stride, self.nelems)
        return (self.nelems,)

    def __str__(self) -> str:
        fields = zip(
            self._fields, self, SweptTransfer(self.nelems, with_self=self.with_self), strict=True
        )
        odd = [f"{name}={value}" for name, value, usual in fields if value != usual]
        return ", ".join((f"count={self.nelems}", *odd))


# A count picks one by its remainder: the two offsets, and whether the peer is the caller itself.
# Their number is odd, so that even counts and powers of two meet them all.
PLACEMENTS = ((0, 1, False), (1, 0, False), (0, 0, True), (3, 3, False), (2, 1, True))
