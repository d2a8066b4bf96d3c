"""A toy SHMEM library: each PE has a block of shared memory, which all the others map."""

import os
from contextlib import suppress
from multiprocessing import resource_tracker
from multiprocessing.shared_memory import SharedMemory

import numpy as np

HEADER = 64  # bytes: a block begins with its PE's count of barriers
resource_tracker.register = resource_tracker.unregister = lambda *_: None  # `Job` cleans up


class Job:
    def __init__(self, name, pe, pes, nbytes):
        self.pe, self.segments = pe, []
        own = SharedMemory(f"{name}-{pe}", create=True, size=HEADER + nbytes)
        while len(self.segments) < pes:
            with suppress(FileNotFoundError, ValueError):  # that PE has not made it yet
                segment = SharedMemory(f"{name}-{len(self.segments)}")
                self.segments += [segment] if segment.size else []
        self.blocks = [np.ndarray(each.size, np.uint8, each.buf) for each in self.segments]
        self.counts = [block[:8].view(np.int64) for block in self.blocks]
        self.heap = self.blocks[pe][HEADER:]
        self.barrier()
        own.unlink()

    def on(self, pe, array):
        """Return the array that lies on another PE where this one does here."""
        offset = array.ctypes.data - self.blocks[self.pe].ctypes.data
        return np.ndarray(array.shape, array.dtype, self.blocks[pe], offset, array.strides)

    def put(self, dest, source, pe):
        self.on(pe, dest)[...] = source

    def get(self, dest, source, pe):
        dest[...] = self.on(pe, source)

    def barrier(self):
        self.counts[self.pe] += 1
        while min(count[0] for count in self.counts) < self.counts[self.pe][0]:
            os.sched_yield()
