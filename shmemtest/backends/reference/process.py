"""Models the process around the reference library: what it holds, its children, alarms and MPI."""

from shmemtest.backends.reference.core import CallInfo
from shmemtest.backends.reference.fabric import Blocking, Misuse
from shmemtest.backends.reference.heap import Heap

_RECORD_BYTES, _PAGE_BYTES = 64, 4096


class Process(Heap):
    """Its gauges count the library's own records, since one process may hold every PE."""

    children = 0
    alarm_period = 0
    mpi_has_started = mpi_has_ended = False
    mpi_in_flight: int | None = None

    def allocated_bytes(self, call: CallInfo) -> int:
        return _RECORD_BYTES * (len(self.blocks) + len(self.teams) + len(self.contexts))

    def mapped_bytes(self, call: CallInfo) -> int:
        return _PAGE_BYTES * len(self.teams)

    def device_bytes(self, call: CallInfo) -> int:
        return sum(self.blocks.values())

    def open_files(self, call: CallInfo) -> int:
        return len(self.contexts)

    def running_threads(self, call: CallInfo) -> int:
        return 1

    def malloc_address(self, call: CallInfo) -> int:
        """Like `stack_address`, it lies in the unused page after the library's own area."""
        return self.memory.base("sync", self.pe) + len(self.memory.areas["sync"])

    def stack_address(self, call: CallInfo) -> int:
        return self.malloc_address(call) + _PAGE_BYTES // 2

    def start_child(self, call: CallInfo) -> int:
        self.children += 1
        return self.children

    def end_child(self, call: CallInfo, child: int) -> None:
        self.children -= 1

    def set_alarms(self, call: CallInfo, microseconds: int) -> None:
        self.alarm_period = microseconds

    def mpi_initialized(self, call: CallInfo) -> int:
        return self.mpi_has_started or self.memory.startup.mpi_first

    def mpi_finalized(self, call: CallInfo) -> int:
        return self.mpi_has_ended

    def mpi_init(self, call: CallInfo) -> None:
        if self.mpi_initialized(call):
            raise Misuse("MPI has been started already")
        self.mpi_has_started = True

    def mpi_total(self, call: CallInfo, own: int) -> Blocking[int]:
        if self.mpi_has_ended or not self.mpi_initialized(call):
            raise Misuse("MPI is not running")
        return sum((yield from self.exchange(self.job, own)))

    def mpi_start_ring(self, call: CallInfo, own: int) -> None:
        self.mpi_in_flight = own

    def mpi_finish_ring(self, call: CallInfo) -> Blocking[int]:
        if self.mpi_in_flight is None:
            raise Misuse("no MPI message is in flight")
        own, self.mpi_in_flight = self.mpi_in_flight, None
        return (yield from self.exchange(self.job, own))[self.pe - 1]

    def mpi_finalize(self, call: CallInfo) -> Blocking[None]:
        yield from self.mpi_total(call, 0)
        self.mpi_has_ended = True
