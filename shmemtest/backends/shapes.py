"""A lane's wire steps without their sizes and addresses. Lanes of one shape share their code."""

from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

ANY_ROUTINE = -1
"""For an `op`: the routine is called through a pointer, so that it is no part of the shape."""
NONE, IN_MEMORY = -1, -2


class Operand(NamedTuple):
    """A loop is known by the position of its first step."""

    number: tuple[int, ...]  # its value, if that is part of the shape
    counter: int  # the open loop whose counter it is, or NONE
    has_pointer: bool
    indexer: int  # the open loop whose counter indexes it, IN_MEMORY for another register, or NONE
    load: int


class Step(NamedTuple):
    op: int
    scope: int
    jump: int
    operands: tuple[Operand, ...]


Shape = tuple[Step, ...]


class Kernel(NamedTuple):
    """One phase on one PE."""

    unit: str
    free: bool
    shapes: tuple[Shape, ...]


@lru_cache(256)
def key(of: Shape | Kernel) -> int:
    """A positive number that is the same in every process."""
    return int.from_bytes(blake2b(repr(of).encode(), digest_size=7).digest()) + 1
