"""Composition: replaces a call that a library lacks with that library's gets, puts and syncs."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

from shmemtest.errors import Unsupported
from shmemtest.plan.contract import Contract
from shmemtest.plan.memory import View
from shmemtest.plan.plan import Callers, Plan, written
from shmemtest.plan.routines import DEVICE_LEVELS, FAMILIES
from shmemtest.plan.steps import Block, Call, Deal, Phase, Repeat, Step, SyncGroup, walk
from shmemtest.plan.teams import Team

_Act = Callable[[Callers, View, View], Any]
_THREAD_BYTES = 16  # what one thread moves in one access


def compose(plan: Plan) -> None:
    """Rewrite the plan in place, and record which calls replaced each missing routine."""
    needs_composing = partial(_needs_composing, plan.contract)
    for phase in written(plan).phases:
        for (pe, group), lane in phase.lanes.items():
            if any(map(needs_composing, walk(lane))):
                phase.lanes[pe, group] = list(_rewritten(plan, phase, pe, group, lane))


def _rewritten(
    plan: Plan, phase: Phase, pe: int, group: int, lane: Iterable[Step]
) -> Iterator[Step]:
    for step in lane:
        if isinstance(step, Deal):
            if any(_needs_composing(plan.contract, each) for each in walk(step.body)):
                raise Unsupported("a call that is dealt out to threads or waves is never composed")
            yield step
        elif isinstance(step, Block):
            yield replace(step, body=tuple(_rewritten(plan, phase, pe, group, step.body)))
        elif isinstance(step, Call) and _needs_composing(plan.contract, step):
            draft, plan._operation = replace(phase, lanes={}), step.operation
            composer = _Composer(Callers(plan, draft, group, (pe,), step.routine.level), step)
            _METHODS[step.routine.family](composer, *step.args)
            parts = list(_rewritten(plan, phase, pe, group, draft.lanes.get((pe, group), [])))
            calls = {part.routine for part in walk(parts) if isinstance(part, Call)}
            plan._data.composed.setdefault(step.routine, set()).update(calls)
            yield from (SyncGroup(), *_in_lockstep(parts)) if phase.free else parts
        else:
            yield step


def _in_lockstep(steps: Iterable[Step]) -> Iterator[Step]:
    """Add a group sync after every step, which a free-running kernel would not do by itself."""
    for step in steps:
        if isinstance(step, Repeat):
            yield replace(step, body=tuple(_in_lockstep(step.body)))
        else:
            yield step
        yield SyncGroup()


def _needs_composing(contract: Contract, step: Step) -> bool:
    if not isinstance(step, Call) or (routine := step.routine).family not in _METHODS:
        return False
    if routine in contract.names:
        return routine.traits.tiled and not _fits_native_tile(contract, step)
    if routine.traits.on_team and not isinstance(step.args[0], Team):
        return False  # a bare handle: its members are not known
    if routine.family == "put_signal":
        level = "thread" if routine.level in DEVICE_LEVELS else routine.level
        has_signals = contract.offers("signal_op", level=level) and not routine.ctx
        has_put = routine._replace(family="put") in contract.names
        return has_signals and has_put and not contract.why_withheld(routine)
    if routine.family == "team_sync" and not routine.ctx:
        has_barrier = contract.offers("team_barrier", level=routine.level)
        return has_barrier or step.args[0].handle == "world"
    return routine.type in contract.types and not contract.why_withheld(routine)


def _fits_native_tile(contract: Contract, step: Call) -> bool:
    dest, source = (arg for name, _, arg in step.arguments() if name in ("dest", "source"))
    if len(source.shape) not in contract.tile_dimensions:
        return False
    if isinstance(step.args[0], Team) and len(step.args[0]) < contract.tile_min_members:
        return False
    if contract.tile_unit_stride == "any":
        return True
    unit = _shared_unit_dimension(dest, source)
    if unit is None or (contract.tile_unit_stride == "last" and unit != len(source.shape) - 1):
        return False
    others = [s for view in (dest, source) for d, s in enumerate(view.strides) if d != unit]
    counts = (min(dest.shape[unit], source.shape[unit]), dest.offset, source.offset, *others)
    return all(count * source.dtype.size % contract.tile_row_multiple == 0 for count in counts)


def _shared_unit_dimension(dest: View, source: View) -> int | None:
    dimensions = reversed(range(len(source.shape)))
    return next((d for d in dimensions if dest.strides[d] == source.strides[d] == 1), None)


def _run(view: View, first: int, count: int, stride: int = 1) -> View:
    """Return `count` elements, from index `first` of the array that begins where `view` does."""
    return View(view.buffer, view.offset + first * stride, (count,), (stride,), index=view.index)


def _makes_context(call: Call, ctx: View) -> bool:
    makes_one = call.routine.traits.kinds[-1:] == ("ctx_out",)
    return makes_one and call.args[-1].buffer is ctx.buffer


class _Composer:
    """Writes the steps that replace one call on one PE. It has a method for each kind of call.

    In a collective, the members sync, get what they need on the call's context, and sync again.
    """

    def __init__(self, callers: Callers, step: Call) -> None:
        self.callers, self.plan, self.pe = callers, callers.plan, callers.pes[0]
        self.ctx, self.dtype, self.op = step.ctx, step.routine.type, step.routine.traits.op

    def rows(self, dest: View, source: View, act: _Act, levels: Collection[str]) -> None:
        """Call `act` on each row that is contiguous in both views, by callers at one of
        `levels`."""
        if source.size == 0:
            return
        if dest.contiguous and source.contiguous:
            act(self.callers, dest, source)
            return
        unit = _shared_unit_dimension(dest, source)
        outer = [d for d in range(len(source.shape)) if d != unit]
        dest, source = dest.along(outer[0]), source.along(outer[0])
        if len(outer) > 1 or dest.index or source.index:
            for number in range(len(source)):
                self.rows(dest[number], source[number], act, levels)
        elif level := self.level_for_rows(len(source), source[0].nbytes, levels):
            with self.callers.deal(len(source), level) as (callers, row):
                act(callers, dest[row], source[row])
        else:
            with self.callers.repeat(len(source)) as row:
                act(self.callers, dest[row], source[row])

    def level_for_rows(self, rows: int, nbytes: int, levels: Collection[str]) -> str | None:
        """Return the level to share rows out to, or None if one row keeps the whole group busy."""
        scope, threads = self.callers.scope, self.callers.phase.threads
        if scope in ("wave", "wg") and nbytes <= _THREAD_BYTES and "thread" in levels:
            return "thread"
        waves = threads // self.plan.contract.wave_size
        if scope == "wg" and waves > 1 and "wave" in levels:
            return "wave" if rows >= waves or nbytes < _THREAD_BYTES * threads else None
        return None

    def transfer(self, verb: str, dest: View, source: View, pe: int) -> None:
        """Put or get a tile on the call's context. `pe` is a rank in that context's team."""
        ctx = self.ctx

        def move(callers: Callers, to: View, start: View) -> None:
            callers.call(verb, to, start, start.nbytes, pe, dtype="mem", ctx=ctx)

        offers = self.plan.contract.offers
        levels = [level for level in DEVICE_LEVELS if offers(verb, "mem", level, ctx is not None)]
        self.rows(dest, source, move, levels)

    def get_from_member(self, dest: View, source: View, world_pe: int) -> None:
        numbered = self.pes_of_context
        if world_pe not in numbered:
            raise Unsupported("a collective is not composed on a context that lacks its members")
        self.transfer("get", dest, source, numbered.index(world_pe))

    @cached_property
    def pes_of_context(self) -> range:
        """The world PEs that the call's context reaches, in the order in which it numbers them."""
        if not isinstance(self.ctx, View):
            return self.plan.world
        teams: set[range | None] = set()
        for phase in written(self.plan).phases:
            lanes = (phase.lanes.get((self.pe, group), ()) for group in range(phase.groups))
            for step in walk(chain.from_iterable(lanes)):
                if isinstance(step, Call) and _makes_context(step, self.ctx):
                    team = step.args[0] if step.routine.traits.on_team else "world"
                    if isinstance(team, Team):
                        teams.add(team.members)
                    else:
                        teams.add(self.plan.world if team == "world" else None)
        members = teams.pop() if len(teams) == 1 else None
        if members is None:
            raise Unsupported("a collective is not composed on a context of an unknown team")
        return members

    def pull(self, team: Team, moves: list[tuple[View, View, int]]) -> None:
        """Get each (dest, source, PE) of `moves`, between two syncs of the team."""
        self.callers.sync(team, self.ctx)
        for dest, source, pe in moves:
            self.get_from_member(dest, source, pe)
        self.callers.sync(team, self.ctx)

    def fold(self, team: Team, dest: View, source: View, wanted: bool = True) -> None:
        """Reduce into scratch first, since `dest` may be `source`."""
        self.callers.sync(team, self.ctx)
        if wanted:
            total, part = (self.plan.scratch(source.dtype.name, source.shape) for _ in range(2))
            self.get_from_member(total, source, team[0])
            for pe in team.without(0):
                self.get_from_member(part, source, pe)
                self.callers.combine(total, part, self.op)
        self.callers.sync(team, self.ctx)
        if wanted:
            self.rows(dest, total, Callers.overwrite, DEVICE_LEVELS)

    def put_signal(self, dest: View, source: View, count: int, *signal_and_pe: Any) -> None:
        self.callers.put(dest, source, count, signal_and_pe[-1], dtype=self.dtype)
        self.callers.quiet()
        self.callers.signal_op(*signal_and_pe)

    def team_sync(self, team: Team) -> None:
        if self.ctx is not None:
            self.callers.sync(team)
        elif self.plan.contract.offers("team_barrier", level=self.callers.scope):
            self.callers.barrier(team)
        else:
            self.callers.sync_all()

    def team_barrier(self, team: Team) -> None:
        self.callers.quiet(ctx=self.ctx)
        self.callers.sync(team)

    def team_wait(self, team: Team) -> None:
        self.callers.quiet()
        self.callers.barrier(team)

    def broadcast(self, team: Team, dest: View, source: View, count: int, root: int) -> None:
        skipped = team.is_active_set and self.pe == team[root]
        move = (_run(dest, 0, count), _run(source, 0, count), team[root])
        self.pull(team, [] if skipped else [move])

    def fcollect(self, team: Team, dest: View, source: View, count: int) -> None:
        own = _run(source, 0, count)
        self.pull(team, [(_run(dest, i * count, count), own, pe) for i, pe in enumerate(team)])

    def alltoall(self, team: Team, dest: View, source: View, count: int) -> None:
        mine = _run(source, team.rank(self.pe) * count, count)
        self.pull(team, [(_run(dest, i * count, count), mine, pe) for i, pe in enumerate(team)])

    def alltoallv(self, team: Team, dest: View, counts: View, places: View, *sent: View) -> None:
        """The counts and displacements are read from their initial contents, not at run time."""
        source, _, origins = sent
        moves = []
        for rank, pe in enumerate(team):
            count, place = (int(view.of(self.pe).array()[rank]) for view in (counts, places))
            origin = int(origins.of(pe).array()[team.rank(self.pe)])
            moves.append((_run(dest, place, count), _run(source, origin, count), pe))
        self.pull(team, moves)

    def reduce(self, team: Team, dest: View, source: View, count: int) -> None:
        self.fold(team, _run(dest, 0, count), _run(source, 0, count))

    def reducescatter(self, team: Team, dest: View, source: View, count: int) -> None:
        self.fold(team, _run(dest, 0, count), _run(source, team.rank(self.pe) * count, count))

    def tile_put(self, dest: View, source: View, _: View, pe: int) -> None:
        self.transfer("put", dest, source, pe)

    def tile_get(self, dest: View, source: View, _: View, pe: int) -> None:
        self.transfer("get", dest, source, pe)

    def tile_broadcast(self, team: Team, dest: View, source: View, _: View, root: int) -> None:
        skipped = self.pe == team[root] and not self.plan.contract.tile_writes_root
        self.pull(team, [] if skipped else [(dest, source, team[root])])

    def tile_allgather(self, team: Team, dest: View, source: View, _: View) -> None:
        self.pull(team, [(dest.block(i, len(team)), source, pe) for i, pe in enumerate(team)])

    def tile_gather(self, team: Team, dest: View, source: View, tile: View, root: int) -> None:
        if self.pe == team[root]:
            self.tile_allgather(team, dest, source, tile)
        else:
            self.pull(team, [])

    def tile_scatter(self, team: Team, dest: View, source: View, _: View, root: int) -> None:
        self.pull(team, [(dest, source.block(team.rank(self.pe), len(team)), team[root])])

    def tile_reduce(self, team: Team, dest: View, source: View, _: View, root: int) -> None:
        self.fold(team, dest, source, self.pe == team[root])


_METHODS: dict[str, Callable[..., None]] = {
    family.name: getattr(_Composer, name)
    for family in FAMILIES.values()
    if not (family.on_set or family.nbi or family.op == "add")
    and hasattr(_Composer, name := f"tile_{family.verb}" if family.tiled else family.verb)
}
