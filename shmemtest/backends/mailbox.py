"""The memory and messages that a worker shares with its runner. See `struct control` in wire.h.

The worker writes a batch's program and first contents here and says LOAD; the runner copies them
to the library's memory. After EXECUTE it keeps the library progressing until it hears STORE, and
copies that memory back to be checked. It answers each command with one byte.
"""

import ctypes
import mmap
import os
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from shmemtest.backends import wire
from shmemtest.backends.launch_failure import Position
from shmemtest.backends.memory_file import memory_file
from shmemtest.plan.dtypes import Array
from shmemtest.plan.memory import SPACES
from shmemtest.suite.axes import MAX_GROUPS

LOAD, EXECUTE, STORE, QUIT = b"L", b"X", b"S", b"Q"
DONE = b"D"
STARTED = b"H"  # `pe`, `pes` and `threads` are set
SHARE_ID = b"I"  # the runner waits for the same byte, and then finds rank 0's `unique_id`
REFUSED = b"R"  # a `require` step failed, as the position shows; or `text` says why
BROKEN = b"E"  # a fault of the runner's own, told in `text`
FINISHED = -1
"""The position of a lane that is not in any step."""
REACHED = ("nothing", "main", "end")
"""How far the runner has got. It tells a normal exit from an early one, or from a wrapper's."""
STATIC_BYTES = 16 << 20
_NAME = "shmemtest-mailbox"
_PROGRAM_BYTES = 1 << 30  # address space only: pages are taken as they are written
_PAGE = 1 << 16
_LANES_NAMED = 4


class Footprint(NamedTuple):
    """The bytes that a launch needs in each memory space, in the order of SPACES."""

    heap: int
    static: int
    private: int
    cells: int


class Control(ctypes.Structure):
    """The first page of a mailbox: the runner's progress, and where everything else lies."""

    _fields_ = (
        ("progress", ctypes.c_int64),
        ("phase", ctypes.c_int64),  # the wire phase being run; -1 before and after a batch
        ("reached", ctypes.c_int64),  # an index into REACHED
        ("rank", ctypes.c_int64),
        ("ranks", ctypes.c_int64),
        ("pe", ctypes.c_int64),
        ("pes", ctypes.c_int64),
        ("threads", ctypes.c_int64),  # asked for by the worker, then granted by the runner
        ("program", ctypes.c_int64),
        ("offset", ctypes.c_int64 * len(SPACES)),
        ("capacity", ctypes.c_int64 * len(SPACES)),
        ("used", ctypes.c_int64 * len(SPACES)),
        ("unique_id", ctypes.c_uint8 * 256),
        ("text", ctypes.c_char * 1024),
        ("position", ctypes.c_int64 * MAX_GROUPS),  # each lane's step
    )


class Mailbox:
    """One PE's shared memory: a `Control`, the batch's program, and a copy of each space."""

    def __init__(self, footprint: Footprint, rank: int, ranks: int, name: str = "") -> None:
        offsets = [_PAGE + _PROGRAM_BYTES]
        for size in footprint:
            offsets.append(offsets[-1] + -(-size // _PAGE) * _PAGE)
        self.descriptor = memory_file(_NAME + name)
        os.ftruncate(self.descriptor, offsets[-1])
        control = Control(phase=-1, rank=rank, ranks=ranks, program=_PAGE)
        control.offset[:], control.capacity[:] = offsets[:-1], footprint
        os.pwrite(self.descriptor, bytes(control)[: Control.used.offset], 0)
        self._map()

    @classmethod
    def attached(cls, descriptor: int) -> "Mailbox":
        """Return the mailbox that this process's worker has made."""
        mailbox = cls.__new__(cls)
        mailbox.descriptor = descriptor
        mailbox._map()
        return mailbox

    def _map(self) -> None:
        self.memory = mmap.mmap(self.descriptor, 0)
        self.control = control = Control.from_buffer(self.memory)
        self.program = memoryview(self.memory)[_PAGE : _PAGE + _PROGRAM_BYTES]
        self.spaces: dict[str, Array] = {
            space: np.frombuffer(self.memory, np.uint8, size, offset)
            for space, size, offset in zip(SPACES, control.capacity, control.offset, strict=True)
        }

    def positions(self) -> list[Position]:
        return positions_in(self.memory)

    def close(self) -> None:
        """Close the file. The memory stays mapped until the last array that views it is freed."""
        os.close(self.descriptor)


def positions_in(memory: mmap.mmap) -> list[Position]:
    """Return the positions of the first few busy lanes of a mailbox's runner."""
    control = Control.from_buffer_copy(memory)
    if control.phase < 0:
        return []
    phase = wire.phase_at(memoryview(memory)[_PAGE:], control.phase)
    steps = enumerate(control.position[: phase.lanes])
    busy = [(group, step) for group, step in steps if step != FINISHED] or [(0, FINISHED)]
    return [Position(phase.plan, phase.number, *lane) for lane in busy[:_LANES_NAMED]]


def look_into(pid: int, descriptor: int, name: str) -> mmap.mmap | None:
    """Map a local worker's mailbox read-only, so that it can be read even after a kill."""
    path = f"/proc/{pid}/fd/{descriptor}"
    with suppress(OSError):
        if _NAME + name in os.readlink(path):
            with open(path, "rb") as file:
                return mmap.mmap(file.fileno(), _PAGE + _PROGRAM_BYTES, prot=mmap.PROT_READ)
    return None
