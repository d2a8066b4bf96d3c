"""The memory and socket that a worker shares with its runner. See `struct control` in wire.h.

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
REFUSED = b"R"  # a `require` step failed; the position says which
BROKEN = b"E"  # a fault of the runner's own, told in `text`
FINISHED = -1
"""The position of a lane that is not in any step."""
REACHED = ("nothing", "main", "end")
"""How far the runner has got: it tells an exit that is early, or not its own, from its last."""
STATIC_BYTES = 16 << 20
_NAME = "shmemtest-mailbox"
_PROGRAM_BYTES = 1 << 30  # address space only: pages are taken as they are written
_PAGE = 1 << 16
_LANES_NAMED = 4


class Footprint(NamedTuple):
    """Bytes in each of SPACES."""

    heap: int
    static: int
    private: int
    cells: int


class Control(ctypes.Structure):
    _fields_ = (
        ("progress", ctypes.c_int64),
        ("phase", ctypes.c_int64),  # the wire phase being run; -1 before and after a batch
        ("reached", ctypes.c_int64),  # a place in REACHED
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
    def __init__(self, footprint: Footprint, rank: int, ranks: int, name: str = "") -> None:
        offsets = [_PAGE + _PROGRAM_BYTES]
        for size in footprint:
            offsets.append(offsets[-1] + -(-size // _PAGE) * _PAGE)
        self.descriptor = memory_file(_NAME + name)
        os.ftruncate(self.descriptor, offsets[-1])
        self._memory = mmap.mmap(self.descriptor, offsets[-1])
        self.control = control = Control.from_buffer(self._memory)
        control.phase, control.rank, control.ranks, control.program = -1, rank, ranks, _PAGE
        control.offset[:], control.capacity[:] = offsets[:-1], footprint
        self.program = memoryview(self._memory)[_PAGE : _PAGE + _PROGRAM_BYTES]
        self.spaces: dict[str, Array] = {
            space: np.frombuffer(self._memory, np.uint8, size, offset)
            for space, size, offset in zip(SPACES, footprint, offsets, strict=False)
        }

    def positions(self) -> list[Position]:
        return positions_in(self._memory)

    def close(self) -> None:
        """The mapping itself goes with the last view of it."""
        os.close(self.descriptor)


def positions_in(memory: mmap.mmap) -> list[Position]:
    """Where the first few lanes of a mailbox's runner are."""
    control = Control.from_buffer_copy(memory)
    if control.phase < 0:
        return []
    phase = wire.phase_at(memoryview(memory)[_PAGE:], control.phase)
    steps = enumerate(control.position[: phase.lanes])
    busy = [(group, step) for group, step in steps if step != FINISHED] or [(0, FINISHED)]
    return [Position(phase.plan, phase.number, *lane) for lane in busy[:_LANES_NAMED]]


def look_into(pid: int, descriptor: int, name: str) -> mmap.mmap | None:
    """A worker's mailbox, if that is on this host. It outlasts a worker that is killed."""
    path = f"/proc/{pid}/fd/{descriptor}"
    with suppress(OSError):
        if _NAME + name in os.readlink(path):
            with open(path, "rb") as file:
                return mmap.mmap(file.fileno(), _PAGE + _PROGRAM_BYTES, prot=mmap.PROT_READ)
    return None
