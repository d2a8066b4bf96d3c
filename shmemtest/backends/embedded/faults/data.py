"""Faults that move the wrong bytes."""

from shmemtest.backends.embedded.core import Call
from shmemtest.backends.embedded.faults.catalogue import fault
from shmemtest.backends.embedded.library import Reference
from shmemtest.backends.embedded.memory import Crash, Region
from shmemtest.plan.dtypes import DTYPES


@fault("A", "put")
class OneWrongByte(Reference):
    """A put to the last PE delivers its last byte inverted."""

    def put(self, call: Call, dest: int, source: int, count: int, pe: int) -> None:
        size = count * call.dtype.size
        if pe != self.pes - 1 or not size:
            return super().put(call, dest, source, count, pe)
        super().put(call._replace(dtype=DTYPES["mem"]), dest, source, size - 1, pe)
        last = self.memory.load(source + size - 1, 1)
        return self.p(call._replace(dtype=DTYPES["mem"]), dest + size - 1, ~last, pe)


@fault("A", "put")
class PutOverrun(Reference):
    """A put writes one byte past the end of its destination."""

    def put(self, call: Call, dest: int, source: int, count: int, pe: int) -> None:
        super().put(call, dest, source, count, pe)
        if count:
            beyond = self.target(call, pe, Region(dest, 1)).address + count * call.dtype.size
            self.memory.store(beyond, 1, self.memory.load(beyond, 1) + 1)


@fault("A", "put")
class PutCrashes(Reference):
    """A put on PE 1 dies of a segmentation fault."""

    def put(self, call: Call, dest: int, source: int, count: int, pe: int) -> None:
        if self.pe == 1:
            raise Crash
        super().put(call, dest, source, count, pe)
