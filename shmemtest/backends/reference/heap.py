"""The reference library's symmetric allocator. Every PE makes the same calls, so all agree."""

import numpy as np

from shmemtest.backends.reference.core import CallInfo, Core, TeamState
from shmemtest.backends.reference.fabric import Blocking, Fabric, Misuse
from shmemtest.backends.reference.memory import Region

_ALIGNMENT = 16
_POISON = np.full(4096, 0xA5, np.uint8)  # fresh memory must not pass for zeroed memory


class Heap(Core):
    """malloc and its relatives, and the routines that give the address of remote memory."""

    def __init__(self, fabric: Fabric, pe: int) -> None:
        super().__init__(fabric, pe)
        self.blocks: dict[int, int] = {}
        """The size of each allocated block, by its address."""

    def reserve(self, size: int, alignment: int = _ALIGNMENT) -> int:
        """Allocate by first fit, or return null. A size of 2^63 or more arrives as a negative
        one."""
        start = self.memory.base("pool", self.pe)
        end = start + len(self.memory.areas["pool"])
        for taken, length in (*sorted(self.blocks.items()), (end, 0)):
            start += -start % alignment
            if 0 < size <= taken - start:
                self.blocks[start] = size
                poison = _POISON[:size]
                self.fabric.write(Region(start, poison.size), poison)
                return start
            start = taken + length
        return 0

    def size_of(self, block: int) -> int:
        if block not in self.blocks:
            raise Misuse("the pointer is not a block that is allocated (MEM-1)")
        return self.blocks[block]

    def release(self, block: int) -> None:
        self.size_of(block)
        del self.blocks[block]

    def clear(self, block: int, size: int) -> None:
        self.fabric.write(Region(block, size), np.zeros((), np.uint8))

    def _collective_barrier(self, call: CallInfo, *terms: int) -> Blocking[None]:
        self.fabric.entered((self.job.slot, 0, self.job.count), (call.routine.family, *terms))
        return self.barrier()

    def align(self, call: CallInfo, alignment: int, size: int) -> Blocking[int]:
        if size == 0:
            return 0
        block = self.reserve(size, max(alignment, _ALIGNMENT))
        if block and call.routine.family == "calloc":
            self.clear(block, size)
        yield from self._collective_barrier(call, size)
        return block

    def malloc(self, call: CallInfo, size: int) -> Blocking[int]:
        return self.align(call, _ALIGNMENT, size)

    def malloc_with_hints(self, call: CallInfo, size: int, hints: int) -> Blocking[int]:
        return self.malloc(call, size)

    def calloc(self, call: CallInfo, count: int, size: int) -> Blocking[int]:
        return self.malloc(call, count % (1 << 64) * (size % (1 << 64)))

    def free(self, call: CallInfo, block: int) -> Blocking[None]:
        if block:
            yield from self._collective_barrier(call)
            self.release(block)

    def realloc(self, call: CallInfo, block: int, size: int) -> Blocking[int]:
        if not block:
            return (yield from self.malloc(call, size))
        yield from self._collective_barrier(call)
        moved = self.reserve(size)
        if moved:
            self.carry_over(moved, block, min(size, self.size_of(block)))
        if moved or size == 0:
            self.release(block)
        yield from self._collective_barrier(call, size)
        return moved

    def carry_over(self, moved: int, block: int, size: int) -> None:
        self.fabric.copy(Region(moved, size), Region(block, size))

    def addr_accessible(self, call: CallInfo, address: int, pe: int) -> int:
        return 0 <= pe < self.pes and self.memory.is_symmetric(address)

    def ptr(self, call: CallInfo, address: int, pe: int) -> int:
        reachable = self.addr_accessible(call, address, pe)
        return self.on(pe, Region(address, 0)).address if reachable else 0

    def team_ptr(self, call: CallInfo, team: TeamState | None, address: int, rank: int) -> int:
        return self.ptr(call, address, team.members[rank]) if team else 0
