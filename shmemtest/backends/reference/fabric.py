"""The transport beneath the reference library, through which it makes every memory access."""

import time
from collections.abc import Callable, Generator, Hashable, Sequence
from random import Random
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shmemtest.backends.reference.memory import AddressSpace, Region
from shmemtest.plan.dtypes import Array

T = TypeVar("T")
Ready = Callable[[], bool]
Blocking = Generator[Ready, None, T]
"""A call that may block. It yields a condition, and is resumed once that holds."""


class Misuse(Exception):
    """The plan did something that the rules forbid."""


def explain(error: Exception) -> str:
    return str(error) if isinstance(error, Misuse) else f"the reference library raised {error!r}"


class Update(NamedTuple):
    """An atomic access to a region. `apply` performs it, and returns the old value."""

    region: Region
    kind: str  # updates of one kind exclude each other; a `watch` only reads
    apply: Callable[[], int]


class Fabric:
    """A transport that completes every operation at once. `sim` overrides it with `Network`.

    The methods that do nothing here tell `Network` what it needs to find races. `ctx` is a
    context's number, which is unique over all PEs.
    """

    def __init__(self, memory: AddressSpace, seed: int) -> None:
        self.memory = memory
        self.random = Random(seed)

    # Plain loads and stores, complete on return

    def copy(self, dest: Region, source: Region) -> None:
        self.memory.copy(dest, source)

    def read(self, region: Region, dtype: np.dtype[Any]) -> Array:
        """Return a view of the region, which must be used before the caller next blocks."""
        return self.memory.view(region, dtype)

    def write(self, region: Region, values: Array) -> None:
        self.memory.view(region, values.dtype)[...] = values

    def load(self, address: int, size: int, signed: bool = False) -> int:
        """Load an integer operand."""
        return self.memory.load(address, size, signed)

    def store(self, address: int, size: int, value: int) -> None:
        """Store an integer result."""
        self.memory.store(address, size, value)

    # One-sided operations

    def put(
        self, ctx: int, dest: Region, source: Region, nbi: bool, signal: Update | None = None
    ) -> None:
        self.memory.copy(dest, source)
        if signal:
            self.atomic(ctx, signal)

    def put_value(self, ctx: int, dest: Region, value: int) -> None:
        self.memory.store(dest.address, dest.size, value)

    def get(self, ctx: int, dest: Region, source: Region, nbi: bool) -> None:
        self.memory.copy(dest, source)

    def atomic(self, ctx: int, update: Update) -> int:
        return update.apply()

    def post(self, ctx: int, update: Update, fetch: int | None = None) -> None:
        """Start an atomic that may complete later. The old value is stored at `fetch`."""
        old = self.atomic(ctx, update)
        if fetch is not None:
            self.memory.store(fetch, update.region.size, old)

    def fence(self, ctx: int) -> None:
        """Order the caller's updates to each PE."""

    def quiet(self, ctx: int) -> None:
        """Complete the caller's operations."""

    def quiet_towards(self, ctx: int, pes: Sequence[int]) -> None:
        """Complete the caller's operations on these PEs."""
        self.quiet(ctx)

    # Synchronisation

    def announce(self, address: int, count: int) -> None:
        """Raise a counter that only the caller writes."""
        self.memory.words[address >> 3] = count

    def heard(self, addresses: tuple[int, ...], count: int) -> None:
        """Note that the caller has seen these counters reach `count`."""

    def arrive(self, meeting: Hashable) -> None:
        """Note that a wave has reached a sync of its workgroup."""

    def depart(self, meeting: Hashable) -> None:
        """Note that a wave has seen all the others reach that sync."""

    def watched(self, region: Region) -> None:
        """Note that the caller acts on this variable: a branch loads it, or a wait or test
        holds."""

    def delay(self, microseconds: int) -> Ready:
        end = time.perf_counter() + microseconds / 1e6
        return lambda: time.perf_counter() >= end

    # Choices that the rules leave to a library, and preconditions that they put on its caller

    def any_of(self, indices: Sequence[int]) -> int:
        return self.random.choice(indices)

    def in_any_order(self, items: Sequence[int]) -> Sequence[int]:
        return items

    def entered(self, call: Hashable, signature: tuple[Any, ...]) -> None:
        """Note that a member has entered a collective, to which all must bring one signature."""

    def may_touch(self, region: Region, kind: str = "write") -> None:
        """Note that the rules would allow a library to use this memory now."""

    def has_touched(self, region: Region, kind: str) -> None:
        """Note that the rules would have allowed a library to use this memory until now."""
