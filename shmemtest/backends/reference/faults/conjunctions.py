"""Faults that need several conditions at once, such as a type, a size, a PE count or a history."""

from collections.abc import Sequence
from typing import Any

from shmemtest.backends.reference.core import CallInfo, TeamState
from shmemtest.backends.reference.fabric import Blocking
from shmemtest.backends.reference.faults.catalogue import fault
from shmemtest.backends.reference.faults.ordering import (
    UNTRACKED_CONTEXT,
    FetchAddIsNotAtomic,
    untracked,
)
from shmemtest.backends.reference.library import Reference
from shmemtest.backends.reference.memory import Region
from shmemtest.plan.dtypes import Array


@fault("one_type", "set_sum_reduce", near={"dtype": "longdouble", "op": "sum", "pes": 3})
class OddMemberKeepsOperand(Reference):
    """In a long double sum of up to 8 elements on 3 members, the third keeps its own operand."""

    def total(self, call: CallInfo, team: TeamState, source: Region) -> Array:
        total = super().total(call, team, source)
        if (call.op, call.dtype.name, len(team.members), team.rank) == ("sum", "longdouble", 3, 2):
            return total if len(total) > 8 else self.fabric.read(source, total.dtype).copy()
        return total


@fault("one_type", "get_nbi", near={"dtype": "ushort", "call": "get_nbi"})
class OwnGetRoundsDown(Reference):
    """ushort_get_nbi from the caller itself rounds a misaligned destination down to 4 bytes."""

    def get(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        own = call.routine[:2] == ("get_nbi", "ushort") and pe == self.pe and self.pes > 1
        super().get(call, dest - dest % 4 if own else dest, source, count, pe)


@fault("one_type", "atomic_fetch_add", near={"dtype": "ptrdiff", "op": "fetch_add"})
class OneTypeIsNotAtomic(FetchAddIsNotAtomic):
    """Fetch-and-add takes two steps, for ptrdiff_t alone."""

    def fetching_atomic(self, call: CallInfo, dest: int, *operands: int) -> Any:
        if call.dtype.name == "ptrdiff":
            return super().fetching_atomic(call, dest, *operands)
        return Reference.fetching_atomic(self, call, dest, *operands)


@fault("one_type", "fence", needs_delays=True, near={"dtype": "float", "call": "p"})
class FenceSkipsOneType(Reference):
    """A fence does not order float_p; only a quiet finishes it."""

    def p(self, call: CallInfo, dest: int, value: int, pe: int) -> None:
        super().p(untracked(call) if call.dtype.name == "float" else call, dest, value, pe)

    def complete(self, ctx: int) -> None:
        super().complete(ctx)
        super().complete(UNTRACKED_CONTEXT)


@fault("size_bands", "put", near={"dtype": "uint32", "call": "put"})
class BandDropsLastElement(Reference):
    """A uint32_put of over 20 and under 32 KiB leaves out its last element."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        in_band = call.dtype.name == "uint32" and 20 << 10 < 4 * count < 32 << 10
        super().put(call, dest, source, count - 1 if in_band else count, pe)


@fault("size_bands", "min_reduce", near={"dtype": "int16", "op": "min"})
class VectorMinIsMax(Reference):
    """The minimum of int16 values, if they come in whole vectors of 8, is their maximum."""

    def combine(self, call: CallInfo, parts: Sequence[Array]) -> Array:
        vector = (call.op, call.dtype.name) == ("min", "int16") and parts[0].size % 8 == 0
        return super().combine(call._replace(op="max") if vector else call, parts)


@fault("many_members", "sum_reduce", near={"pes": 7})
class DoublingForgetsExtras(Reference):
    """A reduction over 5 to 7 members leaves out the last."""

    def combine(self, call: CallInfo, parts: Sequence[Array]) -> Array:
        return super().combine(call, parts[:-1] if 4 < len(parts) < 8 else parts)


@fault("many_members", "set_barrier", near={"pes": 8, "team": "tail"})
class LateSetBarrierIsShort(Reference):
    """The barrier of a set that starts past PE 0 waits only for its first five members."""

    def team_barrier(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        self.complete(self.channel(call))
        short = call.routine.traits.on_set and team.members[0] > 0
        return self.meet(team, range(len(team.members))[:5] if short else None)


@fault("history", "put", near={"call": "put", "up_to": 1 << 20})
class SourceIsRemembered(Reference):
    """A put from the last put's address sends that one's first element again."""

    _last = (0, 0)

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        address, element = self._last
        if source == address and count:
            self.p(call, dest, element, pe)
            super().put(call, dest + call.dtype.size, source + call.dtype.size, count - 1, pe)
            return
        if count:
            self._last = source, self.memory.load(source, call.dtype.size)
        super().put(call, dest, source, count, pe)


@fault("history", "put_nbi", near={"rounds": 1000})
class QueueWrapsRound(Reference):
    """The 1024th put since the last quiet is lost."""

    _queued = 0

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        self._queued += 1
        super().put(call, dest, source, 0 if self._queued == 1024 else count, pe)

    def complete(self, ctx: int) -> None:
        self._queued = 0
        super().complete(ctx)


@fault("history", "clear_lock")
class UnlockTakesOldest(Reference):
    """clear_lock releases the oldest lock that the caller holds, whichever is named."""

    _held: tuple[int, ...] = ()

    def set_lock(self, call: CallInfo, lock: int) -> Blocking[None]:
        yield from super().set_lock(call, lock)
        self._held += (lock,)

    def clear_lock(self, call: CallInfo, lock: int) -> None:
        oldest, self._held = (*self._held, lock)[0], self._held[1:]
        super().clear_lock(call, oldest)


@fault("late_pe", "broadcast", near={"late": "last_polling"})
class PollingMemberLosesData(Reference):
    """A broadcast clears the last byte for a member that has polled since its last sync."""

    _polled = False

    def test(self, call: CallInfo, ivar: int, cmp: int, value: int) -> int:
        self._polled = True
        return super().test(call, ivar, cmp, value)

    def team_sync(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        self._polled = False
        return super().team_sync(call, team)

    def spread(
        self, call: CallInfo, team: TeamState, dest: Region, source: Region, root: int
    ) -> Blocking[None]:
        yield from super().spread(call, team, dest, source, root)
        if self._polled and team.rank != root and dest.nbytes:
            self.memory.store(dest.end - 1, 1, 0)
