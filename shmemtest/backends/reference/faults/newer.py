"""Faults in the routines that OpenSHMEM 1.6 added."""

from collections.abc import Sequence

from shmemtest.backends.reference.core import CallInfo, ContextState, TeamState
from shmemtest.backends.reference.fabric import Blocking, Update
from shmemtest.backends.reference.faults.catalogue import fault
from shmemtest.backends.reference.library import Reference
from shmemtest.backends.reference.memory import Region


@fault("operands", "ibput")
class IbputPacksBlocks(Reference):
    """ibput packs the blocks at their destination, whatever its stride."""

    def ibput(self, call: CallInfo, *operands: int) -> None:
        dest, source, _, sst, block, count, pe = operands
        super().ibput(call, dest, source, block, sst, block, count, pe)


@fault("completion", "ibget", needs_delays=True)
class IbgetReturnsEarly(Reference):
    """ibget starts its blocks, and does not wait for them."""

    def ibget(self, call: CallInfo, *operands: int) -> None:
        super().ibget(call._replace(nbi=True), *operands)


@fault("no_ops", "sum_exscan")
class ExscanSkipsFirstMember(Reference):
    """An exclusive scan leaves the first member's destination as it was."""

    def scan(
        self, call: CallInfo, team: TeamState, dest: Region, source: Region, summed: Sequence[int]
    ) -> Blocking[None]:
        return super().scan(call, team, dest if summed else Region(dest.address, 0), source, summed)


@fault("numbering", "sum_inscan")
class ScanCountsWorldPes(Reference):
    """A scan leaves out the members whose world number is not below the team's size."""

    def scan(
        self, call: CallInfo, team: TeamState, dest: Region, source: Region, summed: Sequence[int]
    ) -> Blocking[None]:
        kept = [pe for pe in summed if pe < len(team.members)]
        return super().scan(call, team, dest, source, kept)


@fault("numbering", "signal_set")
class SignalSetIgnoresTeam(Reference):
    """signal_set takes its PE as a world number on a team's context too."""

    def signal_set(self, call: CallInfo, address: int, value: int, pe: int) -> None:
        in_world = call.ctx and call.ctx._replace(team=self.world)
        super().signal_set(call._replace(ctx=in_world), address, value, pe)


@fault("shared_state", "signal_add", needs_delays=True)
class SignalAddIsNotAtomic(Reference):
    """signal_add reads the signal, and then sets it to the sum."""

    def signal_add(self, call: CallInfo, address: int, value: int, pe: int) -> None:
        found = self.memory.load(self.target(call, pe, Region(address, 8)).address, 8)
        self.signal_set(call, address, found + value, pe)


@fault("numbering", "team_ptr")
class TeamPtrTakesWorldPe(Reference):
    """team_ptr takes its rank as a world number."""

    def team_ptr(self, call: CallInfo, team: TeamState | None, address: int, rank: int) -> int:
        return super().team_ptr(call, team and self.world, address, rank)


@fault("completion", "pe_quiet", needs_delays=True)
class PeQuietTakesOne(Reference):
    """pe_quiet completes only the first PE of its list."""

    def pe_quiet(self, call: CallInfo, listed: int, count: int) -> None:
        super().pe_quiet(call, listed, min(count, 1))


@fault("completion", "pe_quiet", needs_delays=True)
class PeQuietIgnoresContext(Reference):
    """pe_quiet completes the default context, whichever it is given."""

    def pe_quiet(self, call: CallInfo, listed: int, count: int) -> None:
        super().pe_quiet(call._replace(ctx=self.default), listed, count)


class _Batching(Reference):
    """Remembers the context of the open session, and how many puts were announced for it."""

    batched: ContextState | None = None
    room = -1

    def ctx_session_start(
        self, call: CallInfo, ctx: ContextState | None, option: int, total: int
    ) -> None:
        self.batched, self.room = ctx, total

    def ctx_session_stop(self, call: CallInfo, ctx: ContextState | None) -> None:
        self.batched = None


@fault("leaks", "ctx_session_*")
class SessionDropsExcess(_Batching):
    """Puts beyond a session's total_ops are lost."""

    def send(
        self, call: CallInfo, dest: Region, source: Region, pe: int, signal: Update | None = None
    ) -> None:
        if call.ctx is self.batched:
            if self.room == 0:
                return
            self.room -= 1
        super().send(call, dest, source, pe, signal)


@fault("ordering", "ctx_session_*", needs_delays=True)
class SessionIgnoresFence(_Batching):
    """A fence orders nothing within a session."""

    def fence(self, call: CallInfo) -> None:
        if call.ctx is not self.batched:
            super().fence(call)


@fault("completion", "ctx_session_*", needs_delays=True)
class SessionIgnoresQuiet(_Batching):
    """A quiet completes nothing within a session."""

    def quiet(self, call: CallInfo) -> None:
        if call.ctx is not self.batched:
            super().quiet(call)


@fault("shared_state", "inner_finalize")
class InnerFinalizeReleases(Reference):
    """An inner finalize releases the heap, teams and contexts, as the last one does."""

    def inner_finalize(self, call: CallInfo) -> Blocking[None]:
        yield from super().inner_finalize(call)
        self.release_all()


@fault("completion", "inner_finalize")
class InnerFinalizeOnlyCounts(Reference):
    """An inner finalize is no barrier."""

    def inner_finalize(self, call: CallInfo) -> Blocking[None]:
        self.starts -= 1
        yield from ()


@fault("no_ops", "query_initialized")
class StaysInitialized(Reference):
    """query_initialized still gives nonzero after the last finalize."""

    def query_initialized(self, call: CallInfo, out: int) -> None:
        self.fabric.store(out, 4, 1)


@fault("numbering", "init_again")
class RestartForgetsNumber(Reference):
    """A start after the last finalize leaves the PE's number unset."""

    forgotten = False

    def release_all(self) -> None:
        super().release_all()
        self.forgotten = True

    def my_pe(self, call: CallInfo) -> int:
        return -1 if self.forgotten else super().my_pe(call)
