"""Faults of ordering, completion and synchronisation."""

from collections.abc import Callable, Sequence
from typing import Any

from shmemtest.backends.reference.collectives import SYNC_SIZES, SYNC_VALUE
from shmemtest.backends.reference.core import CallInfo, ContextState, TeamState
from shmemtest.backends.reference.fabric import Blocking, Update
from shmemtest.backends.reference.faults.catalogue import fault
from shmemtest.backends.reference.library import Reference
from shmemtest.backends.reference.memory import Region

UNTRACKED_CONTEXT = -2  # a context that no fence or quiet reaches


def untracked(call: CallInfo) -> CallInfo:
    """Return the call as if it were made on UNTRACKED_CONTEXT."""
    return call._replace(ctx=call.ctx and call.ctx._replace(number=UNTRACKED_CONTEXT))


@fault("ordering", "put_signal*", needs_delays=True)
class SignalBeforeData(Reference):
    """A put-with-signal does not order its signal after its data."""

    def send(
        self, call: CallInfo, dest: Region, source: Region, pe: int, signal: Update | None = None
    ) -> None:
        super().send(call, dest, source, pe)
        if signal:
            self.fabric.post(self.channel(call), signal)


@fault("ordering", "fence", needs_delays=True)
class FenceDoesNothing(Reference):
    """A fence orders nothing."""

    def fence(self, call: CallInfo) -> None:
        pass


@fault("ordering", "fence", needs_delays=True)
class FenceSkipsNonblocking(Reference):
    """A fence does not order non-blocking puts; only a quiet finishes them."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        super().put(untracked(call) if call.nbi else call, dest, source, count, pe)

    def complete(self, ctx: int) -> None:
        super().complete(ctx)
        super().complete(UNTRACKED_CONTEXT)


@fault("ordering", "broadcast", needs_delays=True)
class BroadcastFlagBeforeData(Reference):
    """A broadcast's root tells the members that their data has come, before it has."""

    def push(
        self, call: CallInfo, team: TeamState, rank: int, dest: Region, source: Region
    ) -> None:
        if call.routine.family == "broadcast" and rank != team.rank:
            self.fabric.put(self.default.number, self.on(team.members[rank], dest), source, False)
        else:
            super().push(call, team, rank, dest, source)


@fault("completion", "put", needs_delays=True, near={"call": "put", "count": 4099})
class PutReadsSourceLate(Reference):
    """A blocking put of over 64 bytes returns before it has read its source."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        late = call.nbi or count * call.dtype.size > 64
        super().put(call._replace(nbi=late), dest, source, count, pe)


@fault("completion", "quiet put put_nbi", needs_delays=True)
class QuietSkipsSelf(Reference):
    """A quiet does not complete puts that are aimed at the caller; only a barrier does."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        to_self = call.ctx is self.default and pe == self.pe
        super().put(untracked(call) if to_self else call, dest, source, count, pe)

    def barrier_all(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        self.complete(UNTRACKED_CONTEXT)
        return super().barrier_all(call, team)


@fault("completion", "quiet", needs_delays=True)
class QuietIgnoresContext(Reference):
    """A quiet on any context completes the default one."""

    def quiet(self, call: CallInfo) -> None:
        super().quiet(call._replace(ctx=self.default))


@fault("completion", "barrier_all", needs_delays=True)
class BarrierSkipsQuiet(Reference):
    """barrier_all only synchronises, and completes nothing."""

    def barrier_all(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        return self.sync_all(call, team)


@fault("completion", "barrier_all")
class BarrierHangs(Reference):
    """The last PE never leaves barrier_all."""

    def barrier_all(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        yield from super().barrier_all(call, team)
        yield lambda: self.pe != self.pes - 1


@fault("completion", "ctx_destroy", needs_delays=True)
class DestroySkipsQuiet(Reference):
    """A context is destroyed without being completed."""

    def ctx_destroy(self, call: CallInfo, ctx: ContextState | None) -> None:
        if ctx:
            self.release_context(ctx)


@fault("completion", "clear_lock", needs_delays=True)
class UnlockSkipsQuiet(Reference):
    """clear_lock releases the lock while the holder's puts are still on their way."""

    def clear_lock(self, call: CallInfo, lock: int) -> None:
        self.release_lock(call, lock)


@fault("completion", "finalize")
class FinalizeSkipsBarrier(Reference):
    """finalize returns without waiting for the other PEs."""

    def finalize(self, call: CallInfo) -> Blocking[None]:
        yield from ()
        self.quiet(call)


@fault("completion", "free")
class FreeSkipsBarrier(Reference):
    """free releases a block without waiting for the other PEs."""

    def free(self, call: CallInfo, block: int) -> Blocking[None]:
        yield from ()
        if block:
            self.release(block)


@fault("shared_state", "team_sync team_barrier", near={"workgroups": 4})
class TeamsShareSyncState(Reference):
    """Every new team syncs through one counter, so teams that sync at once release each other."""

    syncs = 0

    def team_sync(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        if not team.number:
            return super().team_sync(call, team)
        self.syncs += 1
        return self.meet(TeamState(team.members, team.rank, 0, self.syncs - 1))


@fault("shared_state", "*_reduce")
class ReduceReturnsEarly(Reference):
    """A reduction returns while other members may still be reading the caller's source."""

    def fold(
        self,
        call: CallInfo,
        team: TeamState,
        dest: Region,
        source: Region,
        receivers: Sequence[int],
    ) -> Blocking[None]:
        if dest == source or dest.shape:
            yield from super().fold(call, team, dest, source, receivers)
        else:
            yield from self.meet(team)
            self.fabric.write(dest, self.total(call, team, source))


@fault("shared_state", "set_lock test_lock")
class LockIsNotAtomic(Reference):
    """set_lock sees the lock free, and then takes it in a second step."""

    def set_lock(self, call: CallInfo, lock: int) -> Blocking[None]:
        yield lambda: not self.memory.load(self.on(0, Region(lock, 8)).address, 8)
        yield lambda: True
        self.test_lock(call, lock)

    def release_lock(self, call: CallInfo, lock: int) -> None:
        self.change_lock(call, lock, lambda old: 0)


@fault("shared_state", "atomic_fetch_add atomic_fetch_inc")
class FetchAddIsNotAtomic(Reference):
    """Fetch-and-add reads and writes in two steps, so contenders lose updates."""

    def fetching_atomic(self, call: CallInfo, dest: int, *operands: int) -> Any:
        if call.op not in ("add", "inc"):
            return super().fetching_atomic(call, dest, *operands)
        return self.in_two_steps(call, dest, *operands)

    def in_two_steps(self, call: CallInfo, dest: int, *operands: int) -> Blocking[int]:
        *values, pe = operands
        old = super().fetching_atomic(call._replace(op="fetch"), dest, pe)
        yield lambda: True
        super().fetching_atomic(call._replace(op="swap"), dest, old + sum(values or [1]), pe)
        return old


@fault("shared_state", "set_*")
class PsyncNotRestored(Reference):
    """An active-set collective with data leaves a count in the last word that it used of pSync."""

    def on_active_set(
        self, method: Callable[..., Blocking[Any]], call: CallInfo, *operands: int
    ) -> Blocking[None]:
        yield from super().on_active_set(method, call, *operands)
        if call.routine.type:
            self.memory.store(operands[-1] + 8, 8, 1)


@fault("shared_state", "set_alltoall")
class PsyncOverrun(Reference):
    """An active-set alltoall resets one more word of pSync than the header asks for."""

    def on_active_set(
        self, method: Callable[..., Blocking[Any]], call: CallInfo, *operands: int
    ) -> Blocking[None]:
        yield from super().on_active_set(method, call, *operands)
        if call.routine.family == "set_alltoall":
            self.memory.store(operands[-1] + 8 * SYNC_SIZES["ALLTOALL_SYNC_SIZE"], 8, SYNC_VALUE)
