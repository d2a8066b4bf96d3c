"""The reference library's collectives, on teams and active sets.

A member writes to its peers' destinations as soon as it enters, and leaves once the data that it
needs has come. That is as little synchronisation as the rules allow.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from shmemtest.backends.reference.core import CallInfo, TeamState
from shmemtest.backends.reference.fabric import Blocking, Misuse
from shmemtest.backends.reference.memory import Region
from shmemtest.backends.reference.one_sided import OneSidedRoutines, strided
from shmemtest.plan.dtypes import Array
from shmemtest.plan.values import COMBINE

SYNC_VALUE = 0
SYNC_SIZES = {"BARRIER_SYNC_SIZE": 1, "ALLTOALL_SYNC_SIZE": 2}  # less than the rest, as is usual


def _block(region: Region, number: int) -> Region:
    """Return the region `number` places further on, in a stack along the first dimension."""
    extent = region.shape[0] * region.strides[0] if region.shape else region.size
    return region.moved(number * extent)


def _runs(call: CallInfo, dest: int, source: int, count: int) -> tuple[Region, Region]:
    return Region(dest, count * call.dtype.size), Region(source, count * call.dtype.size)


def _ranks(team: TeamState) -> range:
    return range(len(team.members))


class Collectives(OneSidedRoutines):
    """Barriers, syncs, broadcasts, gathers, all-to-alls, reductions and scans."""

    def collective(
        self,
        method: Callable[..., Blocking[Any]],
        call: CallInfo,
        team: TeamState | None,
        *operands: int,
    ) -> Blocking[Any]:
        """Check the team, and run `method`. Every collective call passes through here."""
        if team is None:
            raise Misuse("the team is the invalid one (COL-9)")
        if call.ctx is None:
            raise Misuse("the context is the invalid one (GEN-8)")
        if team.busy:
            raise Misuse("another thread or group is in a collective on this team (COL-1)")
        self.fabric.entered((team.slot, team.members[0], team.count), call.routine[:2])
        team.busy = True
        result = yield from method(call, team, *operands)
        team.busy = False
        return result

    def on_active_set(
        self, method: Callable[..., Blocking[Any]], call: CallInfo, *operands: int
    ) -> Blocking[None]:
        """Run a team's collective on an active set, and check the use of its pSync."""
        *rest, psync = operands
        if call.op:
            rest.pop()  # pWrk
        if self.memory.load(psync, 8) != SYNC_VALUE:
            raise Misuse("pSync does not hold its initial value (COL-15)")
        team, work = self.active_set(*rest[-3:]), Region(psync, 8)
        # Only barriers and syncs on one set may follow each other on a pSync at once (COL-16).
        use = f"pSync {team.slot} {team.count if call.routine.type else ''}"
        for pe in team.members:
            self.fabric.may_touch(self.on(pe, work), use)
        yield from self.collective(method, call, team, *rest[:-3])
        self.fabric.has_touched(work, use)

    def on_job(self, method: Callable[..., Blocking[Any]], call: CallInfo) -> Blocking[None]:
        """Run a collective that takes no team, such as barrier_all, on all PEs."""
        return self.collective(method, call, self.job)

    # Synchronisation

    def team_sync(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        return self.meet(team)

    def team_barrier(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        self.complete(self.channel(call))
        yield from self.meet(team)

    sync_all = team_sync
    barrier_all = team_wait = team_barrier

    # Moving data

    def push(
        self, call: CallInfo, team: TeamState, rank: int, dest: Region, source: Region
    ) -> None:
        self.fabric.copy(self.on(team.members[rank], dest), source)

    def _agree(self, team: TeamState, *terms: int) -> None:
        """Have the simulator check that all members passed the same `terms`."""
        self.fabric.entered((team.slot, team.members[0], team.count, "terms"), terms)

    def _rooted(self, team: TeamState, root: int) -> bool:
        if root not in _ranks(team):
            raise Misuse(f"root {root} is outside a team of {len(team.members)} (COL-1)")
        self._agree(team, root)
        return team.rank == root

    def receivers(self, call: CallInfo, team: TeamState, root: int) -> Iterable[int]:
        return [rank for rank in _ranks(team) if rank != root or not call.routine.traits.on_set]

    def spread(
        self, call: CallInfo, team: TeamState, dest: Region, source: Region, root: int
    ) -> Blocking[None]:
        """Broadcast a region from the root."""
        if self._rooted(team, root):
            for rank in self.receivers(call, team, root):
                self.push(call, team, rank, dest, source)
        yield from self.meet(team, [root])

    def _join(
        self, call: CallInfo, team: TeamState, place: Region, source: Region
    ) -> Blocking[None]:
        for rank in _ranks(team):
            self.push(call, team, rank, place, source)
        yield from self.meet(team)

    def _transpose(
        self, call: CallInfo, team: TeamState, dest: Region, source: Region
    ) -> Blocking[None]:
        self._agree(team, dest.nbytes)
        for rank in _ranks(team):
            self.push(call, team, rank, _block(dest, team.rank), _block(source, rank))
        yield from self.meet(team)

    def broadcast(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int, root: int
    ) -> Blocking[None]:
        return self.spread(call, team, *_runs(call, dest, source, count), root)

    def fcollect(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        self._agree(team, count)
        to, start = _runs(call, dest, source, count)
        return self._join(call, team, _block(to, team.rank), start)

    def collect(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        to, start = _runs(call, dest, source, count)
        sizes = yield from self.exchange(team, start.size)
        yield from self._join(call, team, to.moved(sum(sizes[: team.rank])), start)

    def alltoall(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        return self._transpose(call, team, *_runs(call, dest, source, count))

    def alltoalls(
        self,
        call: CallInfo,
        team: TeamState,
        dest: int,
        source: int,
        dst: int,
        sst: int,
        count: int,
    ) -> Blocking[None]:
        to, start = strided(call, dest, dst, count), strided(call, source, sst, count)
        return self._transpose(call, team, to, start)

    def placed(
        self, call: CallInfo, team: TeamState, base: int, counts: int, places: int
    ) -> list[Region]:
        """Return each rank's block on one side of an alltoallv."""
        load, size = self.fabric.load, call.dtype.size
        return [
            Region(base + load(places + 8 * rank, 8) * size, load(counts + 8 * rank, 8) * size)
            for rank in _ranks(team)
        ]

    def alltoallv(
        self, call: CallInfo, team: TeamState, dest: int, counts: int, places: int, *sent: int
    ) -> Blocking[None]:
        """Only a receiver knows where its blocks go, so the members first swap their arrays."""
        notes = yield from self.exchange(team, (dest << 64 | counts) << 64 | places)
        for rank, source in enumerate(self.placed(call, team, *sent)):
            theirs = (notes[rank] >> shift & (1 << 64) - 1 for shift in (128, 64, 0))
            to = self.placed(call, team, *theirs)[team.rank]
            if to.size != source.size:
                raise Misuse("a sender and its receiver disagree on a count (COL-1)")
            self.fabric.copy(to, source)
        yield from self.meet(team)

    def tile_broadcast(
        self, call: CallInfo, team: TeamState, dest: int, source: int, tile: int, root: int
    ) -> Blocking[None]:
        return self.spread(call, team, *self.tiles(call, dest, source, tile), root)

    def tile_allgather(
        self, call: CallInfo, team: TeamState, dest: int, source: int, tile: int
    ) -> Blocking[None]:
        to, start = self.tiles(call, dest, source, tile)
        return self._join(call, team, _block(to, team.rank), start)

    def tile_gather(
        self, call: CallInfo, team: TeamState, dest: int, source: int, tile: int, root: int
    ) -> Blocking[None]:
        to, start = self.tiles(call, dest, source, tile)
        is_root = self._rooted(team, root)
        self.push(call, team, root, _block(to, team.rank), start)
        yield from self.meet(team, None if is_root else [])

    def tile_scatter(
        self, call: CallInfo, team: TeamState, dest: int, source: int, tile: int, root: int
    ) -> Blocking[None]:
        to, start = self.tiles(call, dest, source, tile)
        if self._rooted(team, root):
            for rank in _ranks(team):
                self.push(call, team, rank, to, _block(start, rank))
        yield from self.meet(team, [root])

    # Reductions

    def combine(self, call: CallInfo, parts: Sequence[Array]) -> Array:
        total = parts[0].copy()
        for part in parts[1:]:
            COMBINE[call.op](total, part, out=total)
        return total

    def total(self, call: CallInfo, team: TeamState, source: Region) -> Array:
        places = [self.on(pe, source) for pe in self.fabric.in_any_order(team.members)]
        return self.combine(call, [self.fabric.read(place, call.dtype.numpy) for place in places])

    def fold(
        self,
        call: CallInfo,
        team: TeamState,
        dest: Region,
        source: Region,
        receivers: Sequence[int],
    ) -> Blocking[None]:
        """Reduce `source` on the `receivers`. They write once all have read, as it may be in
        place."""
        for rank in receivers:
            self.fabric.may_touch(self.on(team.members[rank], dest))
        receives = team.rank in receivers
        yield from self.meet(team, None if receives else [])
        total = self.total(call, team, source) if receives else None
        yield from self.meet(team, receivers)
        if total is not None:
            self.fabric.write(dest, total)

    def reduce(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        self._agree(team, count)
        return self.fold(call, team, *_runs(call, dest, source, count), _ranks(team))

    def scan(
        self, call: CallInfo, team: TeamState, dest: Region, source: Region, summed: Sequence[int]
    ) -> Blocking[None]:
        """Give the caller the sum of `source` over the PEs in `summed`."""
        self._agree(team, source.nbytes)
        for pe in team.members:
            self.fabric.may_touch(self.on(pe, dest))
        yield from self.meet(team)
        parts = [self.fabric.read(self.on(pe, source), call.dtype.numpy) for pe in summed]
        total = self.combine(call, parts) if parts else np.zeros((), call.dtype.numpy)
        yield from self.meet(team, range(team.rank, len(team.members)))
        self.fabric.write(dest, total)

    def inscan(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        summed = team.members[: team.rank + 1]
        return self.scan(call, team, *_runs(call, dest, source, count), summed)

    def exscan(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        return self.scan(call, team, *_runs(call, dest, source, count), team.members[: team.rank])

    def reducescatter(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        self._agree(team, count)
        to, start = _runs(call, dest, source, count)
        return self.fold(call, team, to, _block(start, team.rank), _ranks(team))

    def tile_reduce(
        self, call: CallInfo, team: TeamState, dest: int, source: int, tile: int, root: int
    ) -> Blocking[None]:
        self._rooted(team, root)
        return self.fold(call, team, *self.tiles(call, dest, source, tile), [root])
