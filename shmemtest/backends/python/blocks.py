"""Gives addresses to the arrays that a library allocates, and makes views from such addresses."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shmemtest.backends.mailbox import Mailbox
from shmemtest.backends.python.backend import PythonBackend
from shmemtest.backends.python.methods import Array
from shmemtest.errors import Unsupported
from shmemtest.plan.memory import GUARD, SPACES

BYTE = np.dtype(np.uint8)
_OUTSIDE = 1 << 56
"""This is added to an array's real address. A cell's address is its offset in the mailbox."""


class Block(NamedTuple):
    """An array of bytes, and the addresses that it covers."""

    array: Array
    start: int
    end: int


def _block_of(array: Array) -> Block:
    if hasattr(array, "data_ptr"):
        address = array.data_ptr()
    elif hasattr(array, "__cuda_array_interface__"):
        address = array.__cuda_array_interface__["data"][0]
    else:
        address = np.frombuffer(array, BYTE).ctypes.data
    return Block(
        array, _OUTSIDE + address, _OUTSIDE + address + getattr(array, "nbytes", len(array))
    )


class Blocks:
    """One PE's memory: its heap and private spaces, what it has allocated since, and its cells."""

    def __init__(self, backend: PythonBackend, mailbox: Mailbox) -> None:
        self._backend, self._mailbox = backend, mailbox
        self._mailed = np.frombuffer(mailbox.memory, BYTE)
        self._owned: list[Block] = []
        self._borrowed: list[Block] = []  # other PEs' memory, the latest first
        self.bases = list(mailbox.control.offset)
        self._allocators = {"heap": backend.allocate, "private": backend.allocate_local}
        for space, allocate in self._allocators.items():
            size = len(mailbox.spaces[space]) + 2 * GUARD
            start = self.add(array := allocate(size))
            if self._owned[-1].end - start < size:
                raise ValueError(f"{allocate.__name__} gave {len(array)} bytes, and not {size}")
            self.bases[SPACES.index(space)] = start + GUARD - start % GUARD

    def add(self, array: Array, *, borrowed: bool = False) -> int:
        """Return the address of a new array of bytes, or 0 for None."""
        if array is None:
            return 0
        block = _block_of(array)
        if borrowed:
            self._borrowed.insert(0, block)
        else:
            self._owned.append(block)
        return block.start

    def remove(self, address: int) -> Array:
        """Forget the block that begins at this address, and return its array."""
        place = [block.start for block in self._owned].index(address)
        return self._owned.pop(place).array

    def rest(self, address: int) -> int:
        """Return how many bytes lie between an address and the end of its block."""
        return self._find(address).end - address

    def view(
        self,
        address: int,
        dtype: np.dtype[Any],
        shape: Sequence[int],
        strides: Sequence[int] = (1,),
    ) -> Array:
        """Return one of the library's arrays. None is null, so 0 stands for the heap's start."""
        if 0 < address < _OUTSIDE:
            if "stream" in self._backend.levels:
                raise Unsupported(
                    "the call takes a register as an array, which is not on the device"
                )
            return np.ndarray(shape, dtype, self._mailed, address)
        address = address or self.bases[0]
        block = self._find(address)
        return self._backend.view(block.array, address - block.start, dtype, shape, strides)

    def read(self, address: int, size: int) -> Any:
        """Return some bytes as a numpy array."""
        if address < _OUTSIDE:
            return self._mailed[address : address + size]
        return self._backend.read(self.view(address, BYTE, (size,)))

    def write(self, address: int, data: Any) -> None:
        if address < _OUTSIDE:
            self._mailed[address : address + len(data)] = data
        else:
            self._backend.write(self.view(address, BYTE, (len(data),)), data)

    def copy(self, dest: int, source: int, size: int) -> None:
        if size and min(dest, source) < _OUTSIDE:
            self.write(dest, self.read(source, size))
        elif size:
            self._backend.copy(self.view(dest, BYTE, (size,)), self.view(source, BYTE, (size,)))

    def load(self, address: int, size: int, signed: bool = False) -> int:
        memory = self._mailbox.memory
        data = memory[address : address + size] if address < _OUTSIDE else self.read(address, size)
        return int.from_bytes(bytes(data), "little", signed=signed)

    def store(self, address: int, size: int, value: int) -> None:
        data = (value % (1 << 8 * size)).to_bytes(size, "little")
        if address < _OUTSIDE:
            self._mailbox.memory[address : address + size] = data
        else:
            self.write(address, np.frombuffer(bytearray(data), BYTE))

    def transfer(self, *, inwards: bool) -> None:
        """Copy a batch's memory from the mailbox, or back."""
        self._borrowed.clear()
        control = self._mailbox.control
        for number in map(SPACES.index, self._allocators):
            ends = self.bases[number], control.offset[number]
            self.copy(*(ends if inwards else ends[::-1]), size=control.used[number])
        self._backend.mark()()

    def _find(self, address: int) -> Block:
        for blocks in (self._owned, self._borrowed):
            for block in blocks:
                if block.start <= address < block.end:
                    return block
        raise ValueError("a step names memory that the library has not allocated")
