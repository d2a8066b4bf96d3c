"""Faults in what a library keeps from earlier calls: room, refusals, operands and messages."""

from typing import Any, ClassVar

from shmemtest.backends.reference.core import CallInfo, TeamState
from shmemtest.backends.reference.fabric import Blocking
from shmemtest.backends.reference.faults.catalogue import fault
from shmemtest.backends.reference.library import Reference
from shmemtest.backends.reference.memory import Region

_NO_REFUSAL = 1 << 63


@fault("leaks", "align", near={"alignment": 4096, "rounds": 600})
class AlignKeepsItsPadding(Reference):
    """The padding of a block that is aligned to a page or more is never released."""

    def align(self, call: CallInfo, alignment: int, size: int) -> Blocking[int]:
        if alignment >= 4096:
            self.reserve(alignment)
        return super().align(call, alignment, size)


@fault("leaks", "realloc", near={"resized": "smaller"})
class ShrinkingLosesAHeader(Reference):
    """Each realloc to a smaller size loses 16 bytes of the heap."""

    def carry_over(self, moved: int, block: int, size: int) -> None:
        if size < self.size_of(block):
            self.reserve(16)
        super().carry_over(moved, block, size)


@fault("leaks", "realloc", near={"room_by": "to_zero"})
class RefusalOutlastsRealloc(Reference):
    """A size that was refused is refused until the next free, though realloc has made room."""

    _refused = _NO_REFUSAL

    def reserve(self, size: int, alignment: int = 16) -> int:
        block = super().reserve(size, alignment) if size < self._refused else 0
        if size > 0 and not block:
            self._refused = min(size, self._refused)
        return block

    def free(self, call: CallInfo, block: int) -> Blocking[None]:
        self._refused = _NO_REFUSAL
        return super().free(call, block)


class _RemembersACall(Reference):
    """Remembers the operands of its last call of some kind, until a fence or a completion."""

    _last: tuple[int, ...] = ()

    def repeats(self, *operands: int) -> bool:
        last, self._last = self._last, operands
        return last == operands

    def fence(self, call: CallInfo) -> None:
        self._last = ()
        super().fence(call)

    def complete(self, ctx: int) -> None:
        self._last = ()
        super().complete(ctx)


@fault("history", "atomic_set", near={"call": "atomic_set", "changed_by": "caller"})
class RepeatedSetIsDropped(_RemembersACall):
    """An atomic set that is just like the last one is dropped."""

    def atomic(self, call: CallInfo, dest: int, *operands: int) -> None:
        if call.op != "set" or not self.repeats(dest, *operands):
            super().atomic(call, dest, *operands)


@fault("history", "g", near={"call": "g", "changed_by": "peer"})
class RepeatedGetIsAnsweredFromCache(_RemembersACall):
    """A g that is just like the last one gives the same value, though the caller has waited."""

    _value = 0

    def g(self, call: CallInfo, source: int, pe: int) -> int:
        if not self.repeats(source, pe):
            self._value = super().g(call, source, pe)
        return self._value


@fault("history", "broadcast", near={"call": "broadcast", "count": 200, "level": "host"})
class RepeatedBroadcastIsSkipped(Reference):
    """A broadcast that is just like the last one moves nothing."""

    _last: tuple[int, ...] = ()

    def broadcast(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int, root: int
    ) -> Blocking[None]:
        last, self._last = self._last, (dest, source, count, root)
        return super().broadcast(call, team, dest, source, 0 if last == self._last else count, root)

    def barrier(self) -> Blocking[None]:
        self._last = ()
        return super().barrier()


@fault("late_pe", "broadcast", near={"call": "broadcast", "calls": 300})
class BroadcastRingOverflows(Reference):
    """A root that is 256 broadcasts ahead of a member loses what it then sends."""

    def broadcast(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int, root: int
    ) -> Blocking[None]:
        entered = min(self.memory.load(self._counter(team, pe), 8) for pe in team.members)
        is_full = team.rank == root and team.count - entered >= 256
        return super().broadcast(call, team, dest, source, 0 if is_full else count, root)


@fault("late_pe", "put_signal", near={"call": "put_signal", "calls": 300})
class SignalRingOverflows(Reference):
    """The 280th put-with-signal of over 64 bytes since the last quiet delivers only its signal."""

    _queued = 0

    def put_signal(self, call: CallInfo, dest: int, source: int, count: int, *signal: int) -> None:
        self._queued += count * call.dtype.size > 64
        super().put_signal(call, dest, source, 0 if self._queued == 280 else count, *signal)

    def complete(self, ctx: int) -> None:
        self._queued = 0
        super().complete(ctx)


@fault("counts", "atomic_xor", near={"call": "atomic_xor", "quiet": "last"})
class XorQueueDropsOne(Reference):
    """The 256th xor since the last quiet is lost."""

    _queued = 0

    def atomic(self, call: CallInfo, dest: int, *operands: int) -> None:
        self._queued += call.op == "xor"
        if call.op != "xor" or self._queued != 256:
            super().atomic(call, dest, *operands)

    def complete(self, ctx: int) -> None:
        self._queued = 0
        super().complete(ctx)


@fault("counts", "align", near={"objects": "aligned_blocks"})
class AlignedTableFills(Reference):
    """With 256 blocks alive, align gives out the latest one again."""

    def reserve(self, size: int, alignment: int = 16) -> int:
        if alignment > 16 and len(self.blocks) >= 256:
            return max(self.blocks)
        return super().reserve(size, alignment)


@fault("process", "set_lock", near={"amid": "signals"})
class InterruptedSetLockReturns(Reference):
    """set_lock takes a signal's interruption for the lock's release."""

    def set_lock(self, call: CallInfo, lock: int) -> Blocking[None]:
        for condition in super().set_lock(call, lock):
            if not self.alarm_period:
                yield condition


@fault("counts", "get", near={"level": "stream", "call": "get", "quiet": "last"})
class StreamGetRingWraps(Reference):
    """The 256th get that is queued on a stream since the last quiet moves nothing."""

    _queued = 0

    def get(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        self._queued += call.routine.level == "stream"
        super().get(call, dest, source, 0 if self._queued == 256 else count, pe)

    def complete(self, ctx: int) -> None:
        self._queued = 0
        super().complete(ctx)


@fault("shared_state", "atomic_fetch_add", near={"rivals": "swapping", "op": "fetch_add"})
class FetchAddExcludesOnlyItself(Reference):
    """Fetch-add reads and writes under a lock that no other kind of atomic takes."""

    _adding: ClassVar[set[int]] = set()  # the words that some PE is adding to

    def fetching_atomic(self, call: CallInfo, dest: int, *operands: int) -> Any:
        if call.op != "add":
            return super().fetching_atomic(call, dest, *operands)
        return self._under_lock(call, dest, *operands)

    def _under_lock(self, call: CallInfo, dest: int, value: int, pe: int) -> Blocking[int]:
        word = self.target(call, pe, Region(dest, call.dtype.size)).address
        while word in self._adding:
            yield lambda: word not in self._adding
        self._adding.add(word)
        old = super().fetching_atomic(call._replace(op="fetch"), dest, pe)
        yield lambda: True
        total = (old + value) % (1 << 8 * call.dtype.size)
        super().fetching_atomic(call._replace(op="swap"), dest, total, pe)
        self._adding.remove(word)
        return old


@fault("meeting", "broadcast", near={"amid": "exhaustion"})
class LargeBroadcastNeedsHeap(Reference):
    """A broadcast of 64 KiB or more stages its data in the program's heap, or else moves none."""

    def broadcast(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int, root: int
    ) -> Blocking[None]:
        if count * call.dtype.size >= 1 << 16:
            if staging := self.reserve(1 << 16):
                self.release(staging)
            else:
                count = 0
        return super().broadcast(call, team, dest, source, count, root)


@fault("history", "iget", near={"call": "iget", "differs": "dest_stride"})
class StridedGetKeepsItsPlan(Reference):
    """A strided get with the last one's source, stride and count takes its other stride too."""

    _last: tuple[int, ...] = ()
    _dst = 0

    def iget(
        self, call: CallInfo, dest: int, source: int, dst: int, sst: int, count: int, pe: int
    ) -> None:
        if (source, sst, count, pe) != self._last:
            self._last, self._dst = (source, sst, count, pe), dst
        super().iget(call, dest, source, min(dst, self._dst), sst, count, pe)


@fault("history", "put_nbi", near={"call": "put_nbi", "differs": "continued_pe"})
class ContinuedPutKeepsItsPe(_RemembersACall):
    """A non-blocking put that continues the last one on both sides is sent to that one's PE."""

    _pe = 0

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        if call.routine.family != "put_nbi" or not self.repeats(dest, source):
            self._pe = pe
        self._last = dest + count * call.dtype.size, source + count * call.dtype.size
        super().put(call, dest, source, count, self._pe)


@fault("history", "addr_accessible", near={"call": "addr_accessible"})
class RegisteredBufferIsAccessible(Reference):
    """addr_accessible accepts the buffer of the last large get, since that is registered."""

    _registered = -1

    def receive(self, call: CallInfo, dest: Region, source: Region, pe: int) -> None:
        if dest.nbytes >= 1 << 16:
            self._registered = dest.address
        super().receive(call, dest, source, pe)

    def addr_accessible(self, call: CallInfo, address: int, pe: int) -> int:
        return address == self._registered or super().addr_accessible(call, address, pe)


@fault("history", "ptr", near={"after": "other_pe"})
class PointerIsCachedByAddress(Reference):
    """ptr for the same address as the last one leads to that one's PE."""

    _last = 0, 0

    def ptr(self, call: CallInfo, address: int, pe: int) -> int:
        if address != self._last[0]:
            self._last = address, pe
        return super().ptr(call, *self._last)


@fault(
    "history",
    "broadcast set_broadcast",
    near={"differs": "width", "call": "broadcast", "level": "host"},
)
class BroadcastKeepsItsLength(Reference):
    """A broadcast with the last one's count and root moves no more bytes than that one did."""

    _last: tuple[int, ...] = ()
    _size = 0

    def broadcast(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int, root: int
    ) -> Blocking[None]:
        if (count, root) != self._last:
            self._last, self._size = (count, root), call.dtype.size
        moved = min(count, count * self._size // call.dtype.size)
        return super().broadcast(call, team, dest, source, moved, root)


@fault("history", "g", near={"meeting": "sync_all"})
class SyncLeavesTheCache(RepeatedGetIsAnsweredFromCache):
    """A kernel's g is answered from a cache that waits and quiets empty, but a sync does not."""

    def g(self, call: CallInfo, source: int, pe: int) -> int:
        if call.routine.level == "host":
            self._last = ()
        return super().g(call, source, pe)

    def wait_until(self, call: CallInfo, ivar: int, cmp: int, value: int) -> Blocking[None]:
        self._last = ()
        return super().wait_until(call, ivar, cmp, value)
