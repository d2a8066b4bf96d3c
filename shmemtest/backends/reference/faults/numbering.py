"""Faults of roots, teams and PE numbers, and of the pools that teams and contexts come from."""

import signal
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from shmemtest.backends.reference.core import CallInfo, ContextState, TeamState
from shmemtest.backends.reference.fabric import Blocking
from shmemtest.backends.reference.faults.catalogue import fault
from shmemtest.backends.reference.library import Reference
from shmemtest.backends.reference.memory import Crash, Region


@fault("numbering", "broadcast")
class BroadcastSkipsRoot(Reference):
    """A team broadcast leaves the root's own destination alone."""

    def receivers(self, call: CallInfo, team: TeamState, root: int) -> Iterable[int]:
        skipped = root if call.routine.family == "broadcast" else None
        return [rank for rank in super().receivers(call, team, root) if rank != skipped]


@fault("numbering", "set_broadcast")
class SetBroadcastWritesRoot(Reference):
    """An active-set broadcast writes the root's destination too."""

    def receivers(self, call: CallInfo, team: TeamState, root: int) -> Iterable[int]:
        return range(len(team.members))


@fault("numbering", "tile_broadcast")
class TileRootIsWorldPe(Reference):
    """A tile broadcast takes its root for a world PE, if the team has that PE."""

    def tile_broadcast(
        self, call: CallInfo, team: TeamState, dest: int, source: int, tile: int, root: int
    ) -> Blocking[None]:
        rank = team.members.index(root) if root in team.members else root
        return super().tile_broadcast(call, team, dest, source, tile, rank)


@fault(
    "numbering",
    "tile_broadcast tile_*gather tile_scatter tile_*_reduce",
    near={"own_context": True},
)
class ContextTileReversesTeam(Reference):
    """The context form of a tile collective counts the team's members from the last one."""

    def collective(
        self,
        method: Callable[..., Blocking[Any]],
        call: CallInfo,
        team: TeamState | None,
        *operands: int,
    ) -> Blocking[Any]:
        if not (team and call.routine.ctx and call.routine.traits.tiled):
            return (yield from super().collective(method, call, team, *operands))
        last = len(team.members) - 1
        backwards = replace(team, members=team.members[::-1], rank=last - team.rank)
        result = yield from super().collective(method, call, backwards, *operands)
        team.count = backwards.count
        return result


@fault("numbering", "broadcast")
class LoneRootHangs(Reference):
    """A broadcast in a team of one waits for a parent that does not exist."""

    def broadcast(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int, root: int
    ) -> Blocking[None]:
        yield lambda: len(team.members) > 1
        yield from super().broadcast(call, team, dest, source, count, root)


@fault("numbering", "alltoall")
class AlltoallUsesWorldRank(Reference):
    """Alltoall places a member's block by its world number."""

    def alltoall(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        shift = (self.pe - team.rank) * count * call.dtype.size
        return super().alltoall(call, team, dest + shift, source, count)


@fault("numbering", "alltoallv")
class AlltoallvIndexesByPe(Reference):
    """Alltoallv looks up a displacement by its member's world number, wrapped to the team."""

    def placed(
        self, call: CallInfo, team: TeamState, base: int, counts: int, places: int
    ) -> list[Region]:
        right = super().placed(call, team, base, counts, places)
        pairs = zip(right, team.members, strict=True)
        return [block._replace(address=right[pe % len(right)].address) for block, pe in pairs]


@fault("numbering", "team_create_ctx")
class ContextIgnoresTeam(Reference):
    """PE numbers on a team's context count in the world."""

    def target(self, call: CallInfo, pe: int, region: Region) -> Region:
        return super().target(call._replace(ctx=self.default), pe, region)


@fault("numbering", "team_split_strided")
class NestedStrideNotComposed(Reference):
    """A split applies its stride to world numbers, whatever the parent's own stride."""

    def strided_members(self, parent: TeamState, ranks: Sequence[int]) -> Sequence[int]:
        return [(parent.members[ranks[0]] + rank - ranks[0]) % self.pes for rank in ranks]


@fault("leaks", "team_split_*")
class OutOfTeamsAborts(Reference):
    """Running out of teams ends the program."""

    def out_of_teams(self) -> int:
        raise Crash(signal.SIGABRT)


@fault("leaks", "ctx_create team_create_ctx")
class OutOfContextsSucceeds(Reference):
    """When the contexts run out, creation still returns zero."""

    def team_create_ctx(
        self, call: CallInfo, team: TeamState | None, options: int, out: int
    ) -> int:
        super().team_create_ctx(call, team, options, out)
        return int(team is None)


@fault("leaks", "ctx_destroy")
class ContextsLeak(Reference):
    """A destroyed context never returns to the pool."""

    def release_context(self, ctx: ContextState) -> None:
        del self.contexts[ctx.number]


@fault("leaks", "team_destroy")
class TeamsLeak(Reference):
    """A destroyed team never returns to the pool."""

    def team_destroy(self, call: CallInfo, team: TeamState | None) -> Blocking[None]:
        yield from super().team_destroy(call, team)
        if team:
            self.free_slots &= ~(1 << team.slot)


@fault("leaks", "free")
class FreeLeaks(Reference):
    """A freed block never returns to the heap."""

    def release(self, block: int) -> None:
        pass
