"""The reference library's state on one PE: its teams and contexts, and how a team synchronises."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

from shmemtest.backends.reference.fabric import Blocking, Fabric, Misuse
from shmemtest.backends.reference.memory import Region
from shmemtest.plan.dtypes import DType
from shmemtest.plan.memory import HANDLE_KINDS, HANDLE_WORDS
from shmemtest.plan.routines import CONSTANTS, Routine

MAX_TEAMS = MAX_CONTEXTS = 64
_WORLD_SLOT, _SHARED_SLOT, _JOB_SLOT, _INIT_SLOT, _FIRST_SET_SLOT = range(MAX_TEAMS, MAX_TEAMS + 5)
_NOTE = 24
_SLOT = 64  # bytes: a member's arrival counter, and two notes that `exchange` uses in turn
_FIRST_ADDRESS = 16
"""A team or context operand below this is a named constant, and not a handle's address."""


def sync_area_bytes(pes: int) -> int:
    """Return the size of a PE's sync area, which has a slot for each team and each active set."""
    return _SLOT * (_FIRST_SET_SLOT + pes * pes * pes.bit_length())


@dataclass(eq=False)
class TeamState:
    """One PE's record of a team or active set that it belongs to."""

    members: Sequence[int]
    rank: int
    slot: int
    count: int = 0  # of this member's arrivals; a reused slot starts above its last team's
    contexts: int = 0
    exchanges: int = 0
    number: int = 0
    busy: bool = False  # a thread of this PE is in a collective on it


class ContextState(NamedTuple):
    """A communication context. Its number is unique over all PEs."""

    number: int
    team: TeamState


class CallInfo(NamedTuple):
    """The first argument of each routine's method: its type, operator and context."""

    routine: Routine
    dtype: DType
    op: str
    nbi: bool
    ctx: ContextState | None  # None for the invalid context


@dataclass
class Caller:
    """Where a call comes from. The library itself does not care, but injected faults do."""

    threads: int = 1
    block: tuple[int, int] = (1, 1)  # this and the next are the extents in y and z
    grid: tuple[int, int] = (1, 1)
    shared: list[tuple[int, int]] = field(default_factory=list)  # addresses and sizes
    deal: int = 0  # while the threads of a lockstep group call at once: their counter's address
    stream: int = 0
    replay: int = 0  # in a graph: how often that has been launched, this time included


class Core:
    """The base of the library's classes: addresses, handles, teams and contexts.

    A public method that takes a `CallInfo` implements a routine. One that is a generator may block.
    """

    def __init__(self, fabric: Fabric, pe: int) -> None:
        self.fabric, self.memory = fabric, fabric.memory
        self.pe, self.pes = pe, fabric.memory.pes
        self.world, self.shared, self.job = (
            TeamState(range(self.pes), pe, slot) for slot in (_WORLD_SLOT, _SHARED_SLOT, _JOB_SLOT)
        )
        self.caller = Caller()
        self.default = ContextState(pe, self.world)
        self.teams: dict[int, TeamState] = {}
        self.contexts: dict[int, ContextState] = {}
        self.queue_pairs: dict[int, ContextState] = {}
        self.free_slots = (1 << MAX_TEAMS) - 1
        self.free_contexts = MAX_CONTEXTS
        self._sets: dict[int, TeamState] = {}
        self._generation = 0
        self._last_number = pe
        self._sync_area = self.memory.areas["sync"].start

    # Addresses and handles

    def on(self, pe: int, region: Region) -> Region:
        """Return the same region on another PE."""
        return region.moved((pe - self.pe) * self.memory.segment)

    def target(self, call: CallInfo, pe: int, region: Region) -> Region:
        """Check and return the remote region of a one-sided call. `pe` is a rank in its team."""
        if call.ctx is None:
            raise Misuse("the context is the invalid one (GEN-8)")
        members = call.ctx.team.members
        if not 0 <= pe < len(members):
            raise Misuse(f"there is no PE {pe} among {len(members)} (GEN-8)")
        if not self.memory.is_symmetric(region.address) and region.nbytes:
            raise Misuse("the remote address is not symmetric (GEN-8)")
        return region.moved((members[pe] - self.pe) * self.memory.segment)

    @staticmethod
    def channel(call: CallInfo) -> int:
        """Return the number of the call's context, by which the fabric orders operations."""
        return call.ctx.number if call.ctx else -1

    def team(self, operand: int) -> TeamState | None:
        constants = {"world": self.world, "shared": self.shared, "invalid": None}
        team: TeamState | None = self._look_up("team", operand, constants, self.teams)
        return team

    def context(self, operand: int) -> ContextState | None:
        constants = {"default": self.default, "invalid": None}
        ctx: ContextState | None = self._look_up("ctx", operand, constants, self.contexts)
        return ctx

    def _look_up(
        self, kind: str, operand: int, constants: dict[str, Any], made: dict[int, Any]
    ) -> Any:
        if operand < _FIRST_ADDRESS:
            return constants[CONSTANTS[kind][operand]]
        number, *_, marker = self.memory.words[operand >> 3 : (operand >> 3) + HANDLE_WORDS]
        for name, constant in constants.items():
            if marker == HANDLE_KINDS[name]:
                return constant
        if number not in made:
            raise Misuse(f"the {kind} handle was never set, or is stale (GEN-8)")
        return made[number]

    def _set_handle(self, address: int, kind: str, number: int = 0) -> None:
        self.memory.store(address, 8, number)
        self.memory.store(address + 8 * (HANDLE_WORDS - 1), 8, HANDLE_KINDS[kind])

    def set_team_handle(self, address: int, team: TeamState | None) -> None:
        kind = {None: "invalid", self.world: "world", self.shared: "shared"}.get(team, "new")
        self._set_handle(address, kind, team.number if team else 0)

    def _new_number(self) -> int:
        self._last_number += self.pes
        return self._last_number

    def active_set(self, start: int, log_stride: int, size: int) -> TeamState:
        if size <= 1:  # the stride means nothing, and must not pick another slot
            log_stride = 0
        members = range(start, start + (size << log_stride), 1 << log_stride)
        if self.pe not in members or start < 0 or members[-1] >= self.pes:
            raise Misuse("the active set lacks the caller, or does not fit the job (COL-15)")
        slot = _FIRST_SET_SLOT + (log_stride * self.pes + start) * self.pes + size - 1
        return self._sets.setdefault(slot, TeamState(members, members.index(self.pe), slot))

    # Synchronisation within a team

    def _counter(self, team: TeamState, pe: int) -> int:
        return pe * self.memory.segment + self._sync_area + team.slot * _SLOT

    def meet(self, team: TeamState, awaited: Iterable[int] | None = None) -> Blocking[None]:
        """Count this PE's arrival, and wait for the `awaited` ranks to arrive; by default, all."""
        team.count = count = team.count + 1
        words, members = self.memory.words, team.members
        self.fabric.announce(self._counter(team, self.pe), count)
        pes = members if awaited is None else [members[rank] for rank in awaited]
        first, segment = self._counter(team, 0), self.memory.segment
        counters = tuple([first + pe * segment for pe in pes])
        for counter in counters:
            if words[counter >> 3] < count:
                yield lambda word=counter >> 3: words[word] >= count  # type: ignore[misc]
        self.fabric.heard(counters, count)

    def exchange(self, team: TeamState, note: int) -> Blocking[list[int]]:
        """Show a number to the team, and return every member's number by rank."""
        team.exchanges += 1
        place = 8 + team.exchanges % 2 * _NOTE
        self.memory.store(self._counter(team, self.pe) + place, _NOTE, note)
        yield from self.meet(team)
        return [self.memory.load(self._counter(team, pe) + place, _NOTE) for pe in team.members]

    def complete(self, ctx: int) -> None:
        """Complete a context's operations. Every call that implies a quiet passes through here."""
        self.fabric.quiet(ctx)

    def barrier(self) -> Blocking[None]:
        self.complete(self.default.number)
        yield from self.meet(self.job)

    # Teams

    def split(
        self, parent: TeamState, members: Sequence[int], config: int, out: int
    ) -> Blocking[int]:
        """Make a team, in a slot that every PE of the parent has free.

        The teams that one call makes on different PEs are disjoint, so they can share that slot.
        """
        self.set_team_handle(out, None)
        while True:
            notes = yield from self.exchange(
                parent, self._generation << MAX_TEAMS | self.free_slots
            )
            generation = (max(notes) >> MAX_TEAMS) + 1
            self._generation = max(self._generation, generation)
            common = (1 << MAX_TEAMS) - 1
            for note in notes:
                common &= note
            if not common:
                return self.out_of_teams()
            slot = common.bit_length() - 1
            taken = self.free_slots & 1 << slot  # unless another thread's split came between
            self.free_slots ^= taken
            agreed = all((yield from self.exchange(parent, taken)))
            if not agreed or self.pe not in members:
                self.free_slots |= taken
            if agreed:
                break
        if self.pe in members:
            self._join_team(members, slot, generation, config, out)
        return 0

    def _join_team(
        self, members: Sequence[int], slot: int, generation: int, config: int, out: int
    ) -> TeamState:
        team = TeamState(members, members.index(self.pe), slot, generation << 32, max(config, 0))
        team.number = self._new_number()
        self.teams[team.number] = team
        self.set_team_handle(out, team)
        return team

    def team_get_uniqueid(self, call: CallInfo, out: int) -> int:
        self.fabric.store(out, 8, self._new_number())
        return 0

    def team_init(self, call: CallInfo, key: int, size: int, rank: int, out: int) -> Blocking[int]:
        """Make a team with no parent: each member publishes its rank and free slots, then the
        id."""
        load, store = self.memory.load, self.memory.store
        first = self._sync_area + _INIT_SLOT * _SLOT
        places = [first + pe * self.memory.segment for pe in range(self.pes)]
        for word, value in enumerate((rank, self._generation, self.free_slots), 1):
            store(places[self.pe] + 8 * word, 8, value)
        store(places[self.pe], 8, key)

        def arrived() -> list[int]:
            return [pe for pe, place in enumerate(places) if load(place, 8) == key]

        yield lambda: len(arrived()) == size
        members = sorted(arrived(), key=lambda pe: load(places[pe] + 8, 8))
        self._generation = 1 + max(load(places[pe] + 16, 8) for pe in members)
        common = reduce(and_, (load(places[pe] + 24, 8) for pe in members))
        if not common:
            self.set_team_handle(out, None)
            return self.out_of_teams()
        slot = common.bit_length() - 1
        self.free_slots ^= 1 << slot
        yield from self.meet(self._join_team(members, slot, self._generation, 0, out))
        return 0

    def out_of_teams(self) -> int:
        return 1

    def strided_members(self, parent: TeamState, ranks: Sequence[int]) -> Sequence[int]:
        return [parent.members[rank] for rank in ranks]

    def team_split_strided(
        self,
        call: CallInfo,
        parent: TeamState | None,
        start: int,
        stride: int,
        size: int,
        *made: int,
    ) -> Blocking[int]:
        config, out = made
        ends = (start, start + (size - 1) * stride)
        possible = size == 1 or (size > 1 and stride != 0)
        if not parent or not possible or not all(0 <= end < len(parent.members) for end in ends):
            self.set_team_handle(out, None)
            return 1
        members = self.strided_members(parent, [start + i * stride for i in range(size)])
        return (yield from self.split(parent, members, config, out))

    def team_split_2d(
        self, call: CallInfo, parent: TeamState | None, xrange: int, *made: int
    ) -> Blocking[int]:
        x_config, x_out, y_config, y_out = made
        self.set_team_handle(x_out, None)
        self.set_team_handle(y_out, None)
        if not parent or xrange < 1:
            return 1
        y, x = divmod(parent.rank, xrange)
        row, column = parent.members[y * xrange : (y + 1) * xrange], parent.members[x::xrange]
        status = yield from self.split(parent, row, x_config, x_out)
        status = status or (yield from self.split(parent, column, y_config, y_out))
        if status:
            yield from self.team_destroy(call, self.team(x_out))
            self.set_team_handle(x_out, None)
        return status

    def team_destroy(self, call: CallInfo, team: TeamState | None) -> Blocking[None]:
        if team is None:
            return
        if team.number not in self.teams:
            raise Misuse("a predefined team cannot be destroyed (TEAM-11)")
        if any(ctx.team is team for ctx in self.contexts.values()):
            raise Misuse("the team still has a context (TEAM-11)")
        yield from self.meet(team)  # after this, nobody reads the slot's notes
        del self.teams[team.number]
        self.free_slots |= 1 << team.slot

    def team_my_pe(self, call: CallInfo, team: TeamState | None) -> int:
        return team.rank if team else -1

    def team_n_pes(self, call: CallInfo, team: TeamState | None) -> int:
        return len(team.members) if team else -1

    def team_translate_pe(
        self, call: CallInfo, source: TeamState | None, pe: int, dest: TeamState | None
    ) -> int:
        if not source or not dest or not 0 <= pe < len(source.members):
            return -1
        return dest.members.index(source.members[pe]) if source.members[pe] in dest.members else -1

    def team_get_config(self, call: CallInfo, team: TeamState | None, out: int) -> int:
        if team:
            self.memory.store(out, 8, team.contexts)
        return int(team is None)

    # Contexts

    def ctx_create(self, call: CallInfo, options: int, out: int) -> int:
        return self.team_create_ctx(call, self.world, options, out)

    def team_create_ctx(
        self, call: CallInfo, team: TeamState | None, options: int, out: int
    ) -> int:
        if not team or not self.free_contexts:
            self._set_handle(out, "invalid")
            return 1
        self.free_contexts -= 1
        ctx = ContextState(self._new_number(), team)
        self.contexts[ctx.number] = ctx
        self._set_handle(out, "new", ctx.number)
        return 0

    def ctx_destroy(self, call: CallInfo, ctx: ContextState | None) -> None:
        if ctx is self.default:
            raise Misuse("the default context cannot be destroyed")
        if ctx:
            self.complete(ctx.number)
            self.release_context(ctx)

    def release_context(self, ctx: ContextState) -> None:
        del self.contexts[ctx.number]
        self.free_contexts += 1

    def ctx_get_team(self, call: CallInfo, ctx: ContextState | None, out: int) -> int:
        self.set_team_handle(out, ctx.team if ctx else None)
        return int(ctx is None)
