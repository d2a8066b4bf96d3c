"""Faults that show only where the library is used as applications use it."""

import signal
from collections.abc import Callable
from typing import Any

from shmemtest.backends.reference.core import CallInfo, ContextState, TeamState
from shmemtest.backends.reference.fabric import Blocking, Update
from shmemtest.backends.reference.faults.catalogue import fault
from shmemtest.backends.reference.library import Reference
from shmemtest.backends.reference.memory import POOL_BYTES, Crash, Region


def _forever() -> Blocking[None]:
    yield lambda: False


@fault("process", "finalize", near={"ends_first": "library"})
class FinalizeEndsMpi(Reference):
    """Finalize also ends an MPI that the program has started."""

    def release_all(self) -> None:
        super().release_all()
        self.mpi_has_ended = True


@fault("process", "sync_all", near={"amid": "mpi"})
class SyncTakesMpiMessage(Reference):
    """sync_all passes tokens on the program's communicator, and swaps one for a pending message."""

    def sync_all(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        if self.mpi_in_flight is not None:
            self.mpi_in_flight = 0
        return self.meet(team)


@fault("process", "get", near={"amid": "fork"})
class GetMissesPagesAfterFork(Reference):
    """While a child lives, a get writes to the pages that the child has kept."""

    def receive(self, call: CallInfo, dest: Region, source: Region, pe: int) -> None:
        if not self.children:
            super().receive(call, dest, source, pe)


@fault("process", "put", near={"event": "fork", "call": "put"})
class ForkShutsContexts(Reference):
    """A fork shuts the send queues of the contexts that are alive, and never opens them again."""

    is_shut = False

    def start_child(self, call: CallInfo) -> int:
        self.is_shut = bool(self.contexts)
        return super().start_child(call)

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        super().put(call, dest, source, 0 if self.is_shut and call.routine.ctx else count, pe)


@fault("process", "sync_all", near={"amid": "signals"})
class InterruptedSyncReturns(Reference):
    """sync_all takes a signal's interruption for its peers' arrival."""

    def sync_all(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        return self.meet(team, () if self.alarm_period else None)


@fault("process", "atomic_fetch_add", near={"amid": "signals", "call": "atomic_fetch_add"})
class InterruptedAddIsResent(Reference):
    """A signal lands in one fetch-add in a thousand, which is then sent again."""

    made = 0

    def fetching_atomic(self, call: CallInfo, dest: int, *operands: int) -> int:
        self.made += call.op == "add" and bool(self.alarm_period)
        if self.made == 1000:
            super().fetching_atomic(call, dest, *operands)
        return super().fetching_atomic(call, dest, *operands)


@fault("meeting", "query_thread", near={"about": "thread_level"})
class ContextLowersTheThreadLevel(Reference):
    """While a context is alive, query_thread gives that context's mode as the thread level."""

    def query_thread(self, call: CallInfo, provided: int) -> None:
        super().query_thread(call, provided)
        if self.contexts:
            self.fabric.store(provided, 4, 0)


class _LeakingReduction(Reference):
    """Loses a block of memory in each reduction for which `leaks` holds."""

    lost = 0

    def leaks(self, dest: int, source: int, count: int) -> bool:
        raise NotImplementedError

    def collective(
        self,
        method: Callable[..., Blocking[Any]],
        call: CallInfo,
        team: TeamState | None,
        *operands: int,
    ) -> Blocking[Any]:
        if call.routine.traits.verb == "reduce" and self.leaks(*operands[:3]):
            self.lost += 1
        return super().collective(method, call, team, *operands)

    def allocated_bytes(self, call: CallInfo) -> int:
        return super().allocated_bytes(call) + 32 * self.lost


@fault("leaks", "sum_reduce", near={"gauge": "all", "count": 0})
class EmptyReductionLeaks(_LeakingReduction):
    """A reduction of no elements never frees its work buffer."""

    def leaks(self, dest: int, source: int, count: int) -> bool:
        return count == 0


@fault("leaks", "*_reduce", near={"gauge": "all", "operands": "in_place"})
class ReductionInPlaceLeaks(_LeakingReduction):
    """A reduction in place never frees its copy of the source."""

    def leaks(self, dest: int, source: int, count: int) -> bool:
        return dest == source


@fault("leaks", "get", near={"level": "stream", "gauge": "all", "call": "get"})
class StreamGetLeaksDeviceMemory(Reference):
    """A get on a stream never frees its staging block on the device."""

    lost = 0

    def receive(self, call: CallInfo, dest: Region, source: Region, pe: int) -> None:
        self.lost += call.routine.level == "stream"
        super().receive(call, dest, source, pe)

    def device_bytes(self, call: CallInfo) -> int:
        return super().device_bytes(call) + 256 * self.lost


@fault("leaks", "ctx_destroy", near={"gauge": "all", "call": "ctx_create"})
class ContextKeepsDescriptor(Reference):
    """A destroyed context leaves its descriptor open."""

    lost = 0

    def release_context(self, ctx: ContextState) -> None:
        super().release_context(ctx)
        self.lost += 1

    def open_files(self, call: CallInfo) -> int:
        return super().open_files(call) + self.lost


@fault("counts", "alltoall", near={"quiet": "each", "call": "alltoall"})
class AlltoallCounterWraps(Reference):
    """The 256th alltoall hangs, as its number has 8 bits."""

    made = 0

    def alltoall(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        self.made += 1
        return _forever() if self.made == 256 else super().alltoall(call, team, dest, source, count)


@fault("counts", "get_nbi", near={"call": "get_nbi", "level": "host"})
class ByteCounterWraps(Reference):
    """A get of over 1 MiB is lost if a 24-bit count of the bytes asked for wraps within it."""

    asked = 0

    def receive(self, call: CallInfo, dest: Region, source: Region, pe: int) -> None:
        before, self.asked = self.asked, (self.asked + dest.nbytes) % (1 << 24)
        if self.asked >= before or dest.nbytes <= 1 << 20:
            super().receive(call, dest, source, pe)


@fault("meeting", "g", near={"call": "g", "level": "host"})
class RefusalTakesReplyBuffers(Reference):
    """Before it refuses a block, the heap takes the reply buffers of the live contexts."""

    is_robbed = False

    def reserve(self, size: int, alignment: int = 16) -> int:
        block = super().reserve(size, alignment)
        self.is_robbed |= bool(size and not block and self.contexts)
        return block

    def g(self, call: CallInfo, source: int, pe: int) -> int:
        return 0 if self.is_robbed and call.routine.ctx else super().g(call, source, pe)


@fault("leaks", "get", near={"gauge": "all", "operands": "static", "call": "get"})
class StaticGetLeaks(Reference):
    """A get of static data registers it each time, and never releases that."""

    lost = 0

    def receive(self, call: CallInfo, dest: Region, source: Region, pe: int) -> None:
        self.lost += source.address % self.memory.segment in self.memory.areas["static"]
        super().receive(call, dest, source, pe)

    def allocated_bytes(self, call: CallInfo) -> int:
        return super().allocated_bytes(call) + 32 * self.lost


@fault("leaks", "iput", near={"gauge": "all", "call": "iput"})
class PackedPutLeaks(Reference):
    """A put with gaps never frees the buffer that it packs its data into."""

    lost = 0

    def iput(
        self, call: CallInfo, dest: int, source: int, dst: int, sst: int, count: int, pe: int
    ) -> None:
        self.lost += sst > 1 and count > 1
        super().iput(call, dest, source, dst, sst, count, pe)

    def allocated_bytes(self, call: CallInfo) -> int:
        return super().allocated_bytes(call) + 32 * self.lost


@fault("counts", "malloc", near={"objects": "blocks"})
class BlockTableFills(Reference):
    """With 256 blocks alive, malloc gives out the latest one again."""

    def reserve(self, size: int, alignment: int = 16) -> int:
        return max(self.blocks) if len(self.blocks) >= 256 else super().reserve(size, alignment)


@fault("large", "put_signal", near={"amid": "far_heap"})
class SignalOffsetIsNarrow(Reference):
    """A signal's place in the heap travels in 32 bits."""

    def signal(self, call: CallInfo, address: int, value: int, sig_op: int, pe: int) -> Update:
        if address % self.memory.segment >> 32:
            raise Crash(signal.SIGSEGV)
        return super().signal(call, address, value, sig_op, pe)


@fault("large", "put", near={"calls": "blocking"})
class PutStopsAtSeam(Reference):
    """The heap is registered in pieces of 512 MiB, and a put that leaves its piece is dropped."""

    def send(
        self, call: CallInfo, dest: Region, source: Region, pe: int, signal: Update | None = None
    ) -> None:
        first = dest.address - self.memory.base("pool", self.pe) + (1 << 20)
        if first < 0 or first >> 29 == (first + dest.nbytes - 1) >> 29:
            super().send(call, dest, source, pe, signal)


@fault("process", "malloc", near={"started": "after_mpi"})
class SettingsIgnoredAfterMpi(Reference):
    """If MPI was started first, the heap has its default size, whatever its setting says."""

    def reserve(self, size: int, alignment: int = 16) -> int:
        if self.memory.startup.mpi_first and size + sum(self.blocks.values()) > POOL_BYTES:
            return 0
        return super().reserve(size, alignment)


@fault("meeting", "barrier_all", near={"amid": "live_objects"})
class BarrierWaitsForContexts(Reference):
    """barrier_all waits for every other context to be destroyed."""

    def barrier_all(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        return _forever() if self.contexts else super().team_barrier(call, team)


@fault("meeting", "collect", near={"amid": "exhaustion"})
class CollectNeedsHeap(Reference):
    """collect takes a work array from the program's heap, and does not check that it got one."""

    def collect(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        if not (work := self.reserve(1 << 13)):
            raise Crash(signal.SIGSEGV)
        self.release(work)
        return super().collect(call, team, dest, source, count)


@fault("meeting", "atomic_*", near={"amid": "other_thread"})
class SerializedFetchCrashes(Reference):
    """At the thread level SERIALIZED, a fetching atomic takes a lock that was never made."""

    def fetching_atomic(self, call: CallInfo, dest: int, *operands: int) -> int:
        if self.memory.startup.thread_level == "serialized":
            raise Crash(signal.SIGSEGV)
        return super().fetching_atomic(call, dest, *operands)


@fault("late_pe", "barrier_all", needs_delays=True, near={"lag": 2, "pieces": 2048})
class BarrierSkipsLongQueue(Reference):
    """barrier_all completes nothing if more than 255 puts are outstanding."""

    queued = 0

    def send(
        self, call: CallInfo, dest: Region, source: Region, pe: int, signal: Update | None = None
    ) -> None:
        self.queued += 1
        super().send(call, dest, source, pe, signal)

    def complete(self, ctx: int) -> None:
        self.queued = 0
        super().complete(ctx)

    def barrier_all(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        return self.meet(team) if self.queued > 255 else self.team_barrier(call, team)


@fault("shared_state", "tile_put_add", needs_delays=True, near={"rounds": 8})
class TileAddIsNotAtomic(Reference):
    """An adding tile put reads its destination, and then puts the sums."""

    def tile_put_add(self, call: CallInfo, dest: int, source: int, tile: int, pe: int) -> None:
        to, start = self.tiles(call, dest, source, tile)
        there, dtype = self.target(call, pe, to), call.dtype.numpy
        sums = self.memory.view(there, dtype) + self.memory.view(start, dtype)

        def store() -> int:
            self.memory.view(there, dtype)[...] = sums
            return 0

        self.fabric.post(self.channel(call), Update(there, "tile add", store))


@fault("no_ops", "pe_accessible")
class NegativePeIsAccessible(Reference):
    """pe_accessible checks only the upper end of the PE numbers."""

    def pe_accessible(self, call: CallInfo, pe: int) -> int:
        return pe < self.pes


@fault("no_ops", "addr_accessible", near={"call": "addr_accessible"})
class SmallBlockIsAccessible(Reference):
    """addr_accessible takes the small blocks of the C library's malloc for static data."""

    def addr_accessible(self, call: CallInfo, address: int, pe: int) -> int:
        return address == self.malloc_address(call) or super().addr_accessible(call, address, pe)


@fault("late_pe", "put", near={"call": "put", "behind": "last"})
class QueuedPutKeepsItsSource(Reference):
    """After 255 puts with no quiet, a blocking put is queued with only its source's address."""

    queued = 0
    waiting: tuple[int, int, int, int] | None = None

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        self.queued += call.routine.family == "put"
        self._send_waiting(call)
        if self.queued > 255:
            self.waiting = dest, source, count * call.dtype.size, pe
        else:
            super().put(call, dest, source, count, pe)

    def _send_waiting(self, call: CallInfo) -> None:
        if self.waiting:
            (dest, source, size, pe), self.waiting = self.waiting, None
            self.send(call, Region(dest, size), Region(source, size), pe)

    def quiet(self, call: CallInfo) -> None:
        self.queued = 0
        self._send_waiting(call)
        super().quiet(call)


class _WritesWiderWords(Reference):
    """Makes a narrow update by reading a word of twice its size, and writing that back later."""

    def widened(self, call: CallInfo, update: Update) -> Blocking[None]:
        self.complete(self.channel(call))
        size = update.region.size
        neighbour = update.region.address ^ size
        earlier = self.memory.load(neighbour, size)
        yield lambda: True
        self.memory.store(neighbour, size, earlier)
        update.apply()
        yield lambda: True  # the call takes a while to return


@fault("shared_state", "atomic_xor", near={"op": "xor", "rounds": 1000})
class NarrowXorRestoresItsNeighbour(_WritesWiderWords):
    """A xor of 32 bits writes a word of 64, with the other half as it was at the call."""

    def atomic(self, call: CallInfo, dest: int, *operands: int) -> Any:
        if call.op != "xor" or call.dtype.size != 4:
            return super().atomic(call, dest, *operands)
        *values, pe = operands
        return self.widened(call, self.atomic_update(call, dest, values, pe))


@fault("shared_state", "p", near={"call": "p", "rounds": 1000})
class NarrowStoreRestoresItsNeighbour(_WritesWiderWords):
    """A p of 16 bits writes a word of 32, with the other half as it was at the call."""

    def p(self, call: CallInfo, dest: int, value: int, pe: int) -> Any:
        if call.dtype.size != 2:
            return super().p(call, dest, value, pe)
        word = self.target(call, pe, Region(dest, 2))
        return self.widened(call, self.update(word, "p", lambda _: value & 0xFFFF))
