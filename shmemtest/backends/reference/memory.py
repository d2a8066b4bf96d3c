"""One flat address space that holds a segment for every PE. An address is an offset into it."""

import mmap
import os
import re
import signal
from functools import cache
from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np

from shmemtest.backends.base import Job
from shmemtest.backends.memory_file import memory_file
from shmemtest.plan.dtypes import Array
from shmemtest.plan.memory import SPACES

POOL_BYTES = 256 << 20
"""What malloc can give out, unless the heap-size setting asks for more."""
_PAGE = 1 << 16
_SEGMENT_ALIGNMENT = 1 << 30  # so that a block is aligned on every PE if it is on one


class Crash(Exception):
    """Raised where a real library would die of a signal."""

    def __init__(self, number: signal.Signals = signal.SIGSEGV) -> None:
        self.signal = number


class Region(NamedTuple):
    """`size` bytes at an address or, with a shape, an array of elements of that size."""

    address: int
    size: int
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()  # in bytes

    @property
    def nbytes(self) -> int:
        return self.size * prod(self.shape) if self.shape else self.size

    @property
    def end(self) -> int:
        if not self.shape:
            return self.address + self.size
        steps = zip(self.shape, self.strides, strict=True)
        return self.address + self.size + sum((count - 1) * stride for count, stride in steps)

    def moved(self, distance: int) -> "Region":
        address, size, shape, strides = self
        return tuple.__new__(Region, (address + distance, size, shape, strides))  # twice as quick


@cache
def _opaque(size: int) -> np.dtype[Any]:
    return np.dtype(f"u{size}" if size in (1, 2, 4, 8) else f"V{size}")


def _setting_bytes(setting: str) -> int:
    match = re.match(r"(\d*\.?\d+)([kmgt]?)", setting.lower())
    return ceil(float(match[1]) * 1024 ** " kmgt".index(match[2] or " ")) if match else 0


class AddressSpace:
    """The memory of all PEs, which forked processes share. A page is allocated once written."""

    def __init__(self, job: Job, sync_area_bytes: int) -> None:
        self.pes, self.startup = job.pes, job.startup
        pool = max(POOL_BYTES + job.startup.heap_room, _setting_bytes(job.startup.heap_size))
        sizes = {"sync": sync_area_bytes, "unused": job.startup.heap_skip, "pool": pool}
        sizes |= job.footprint._asdict()
        self.areas: dict[str, range] = {}
        """Offsets within a segment. `sync` is the library's own, and `pool` is malloc's."""
        end = 0
        for name, size in sizes.items():
            self.areas[name] = range(end + _PAGE, end + _PAGE + size)
            end += _PAGE + -(-size // _PAGE) * _PAGE
        self.segment = (end // _SEGMENT_ALIGNMENT + 1) * _SEGMENT_ALIGNMENT
        self.descriptor = memory_file("shmemtest-heap")
        os.ftruncate(self.descriptor, self.segment * job.pes)
        self._map = mmap.mmap(self.descriptor, self.segment * job.pes)
        self.bytes = memoryview(self._map)
        self.words = self.bytes.cast("q")
        cast = self.bytes.cast
        self._sized = {1: self.bytes, 2: cast("H"), 4: cast("I"), 8: cast("Q")}

    def close(self) -> None:
        """Give back the pages. They stay mapped, as zeros, until the last view of them is freed."""
        os.ftruncate(self.descriptor, 0)
        os.ftruncate(self.descriptor, len(self._map))
        os.close(self.descriptor)

    def base(self, area: str, pe: int) -> int:
        return pe * self.segment + self.areas[area].start

    def locate(self, address: int) -> str:
        pe, offset = divmod(address, self.segment)
        area = next((name for name, span in self.areas.items() if offset in span), "unmapped")
        return f"the {area} memory of PE {pe}"

    def is_symmetric(self, address: int) -> bool:
        offset, areas = address % self.segment, self.areas
        return offset in areas["heap"] or offset in areas["static"] or offset in areas["pool"]

    def load(self, address: int, size: int, signed: bool = False) -> int:
        """Load an integer. An aligned one is read in one access, so no other process can tear
        it."""
        if size > 8 or address % size:
            return int.from_bytes(self.bytes[address : address + size], "little", signed=signed)
        value = self._sized[size][address // size]
        return value - (1 << 8 * size) if signed and value >> (8 * size - 1) else value

    def store(self, address: int, size: int, value: int) -> None:
        value &= (1 << 8 * size) - 1
        if size > 8 or address % size:
            self.bytes[address : address + size] = value.to_bytes(size, "little")
        else:
            self._sized[size][address // size] = value

    def view(self, region: Region, dtype: np.dtype[Any] | None = None) -> Array:
        address, size, shape, strides = region
        if address < _PAGE and region.nbytes:
            raise Crash
        if shape:
            return np.ndarray(shape, dtype or _opaque(size), self._map, address, strides)
        dtype = dtype or _opaque(1)
        return np.ndarray(size // dtype.itemsize, dtype, self._map, address)

    def window(self, region: Region) -> Any:
        """Return what `view` does, or for plain bytes a memoryview, which is quicker to make."""
        address, size, shape, _ = region
        if shape or not _PAGE <= address <= address + size <= len(self.bytes):
            return self.view(region)
        return self.bytes[address : address + size]

    def copy(self, dest: Region, source: Region) -> None:
        if dest.shape:
            self.view(dest)[...] = self.view(source)
        elif dest.size:
            if dest.address < _PAGE or source.address < _PAGE:
                raise Crash
            self._map.move(dest.address, source.address, dest.size)

    def spaces(self, pe: int) -> dict[str, Array]:
        """Return the bytes of each space in which a PE keeps the buffers of plans."""
        return {s: self.view(Region(self.base(s, pe), len(self.areas[s]))) for s in SPACES}
