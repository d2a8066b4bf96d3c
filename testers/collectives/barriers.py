"""Barriers and syncs. In every round, a late member's data must have arrived when they return."""

from collections.abc import Sequence
from typing import Any

from shmemtest.api import Axes, Axis, Callers, Case, Group, Plan, Team, View

from ..common import MANY_PES, TEAMS, MemberTester, be_late, cell, context_via, each_of, team_via

_LATE_MICROSECONDS = 500
_LISTED_BYTES = 20 << 20
_AXES = Axes(
    rounds=Axis((6, 48), quick=(6,), full=(2000,), low=1, high=100_000),
    carry=Axis(
        ("put", "put_nbi", "store"),
        hard=("put", "store"),
        meaning="what members do before each call: put, or store for others to get",
    ),
    payload=Axis(
        (8, 4099, 1048579),
        low=1,
        high=1 << 24,
        quick=(8, 4099),
        meaning="bytes that each member carries in a round",
    ),
    memory=Axis(("heap", "static"), meaning="where the carried data lies"),
    late=Axis(
        ("each", "nobody", "each_computing", "each_polling"),
        quick=("each", "nobody"),
        meaning="who comes late: each member in turn, or nobody",
    ),
)
_TEAM_AXES = Axes(**_AXES, team=TEAMS)


class BarrierTester(MemberTester):
    """The base of testers of barriers and syncs. A subclass's `name` is also its routine's."""

    foundation = True
    timings: tuple[str, ...] = ("latency",)
    axes = _AXES
    forms: tuple[str, ...] = ()
    completes: bool
    """Whether the routine completes puts, as a barrier does. Before a sync, members call quiet."""

    def crossings(self, level: str) -> list[dict[str, Sequence[Any]]]:
        many: dict[str, Sequence[Any]] = {"pes": MANY_PES, "rounds": (8,)}  # each is late once
        if not self.forms:
            return [many]
        many["via"] = ("team", "set") if level == "host" else ("team",)
        return [many, many | {"pes": (8,), "team": ("tail", "odd")}]

    def synchronize(self, members: Callers, team: Team, ctx: View | None) -> None:
        members.call(self.name)

    def build(self, plan: Plan, case: Case) -> None:
        self.race(plan.group(), Team(plan.world, "world"), case, None)

    def measure(self, plan: Plan, case: Case) -> None:
        self.build(plan, case)  # a timed loop alone would not show that it waits
        plan.timed(0)[0].everyone.call(self.name)

    def listed(self, case: Case) -> bool:
        if case.level == "stream" and case.carry == "put_nbi":
            return False
        limit = _LISTED_BYTES if case.memory == "heap" else _LISTED_BYTES // 4
        nbytes = case.rounds * case.payload * case.pes * case.groups
        return nbytes <= limit and super().listed(case)

    def race(self, group: Group, team: Team, case: Case, ctx: View | None) -> None:
        """In each round, members send data, synchronize, and at once read what the others sent."""
        plan, members, size = group.plan, group.on(team), len(team)
        plan.rounds, rule = case.rounds, "ORD-6" if self.completes else "ORD-8"
        shape, stores = (case.rounds, case.payload), case.carry == "store"
        source, slots = (
            plan.source("mem", shape),
            plan.dest("mem", (size, *shape), space=case.memory),
        )
        stored = plan.buffer("stored", "mem", shape if stores else 0, space=case.memory)
        seen = slots if stores else plan.record("mem", slots.shape)
        peers = range(size) if ctx else team.members  # a team's context counts in ranks

        with members.repeat(case.rounds) as turn:
            if case.late != "nobody":
                late = members.calc(members.calc(turn, "add", group.number), "mod", size)
                with members.when(late, "eq", team.rank):
                    be_late(members, case.late, _LATE_MICROSECONDS)
            if stores:
                members.overwrite(stored[turn], source[turn])
            for _, peer in () if stores else each_of(members, peers):
                members.call(
                    case.carry,
                    lambda pe: slots[team.rank(pe)][turn],
                    source[turn],
                    case.payload,
                    peer,
                    ctx=ctx,
                )
            if not self.completes:
                members.quiet(ctx=ctx)
            self.synchronize(members, team, ctx)
            for rank, peer in each_of(members, peers):
                slot = cell(members, slots, rank, turn)
                if stores:
                    members.get(slot, stored[turn], case.payload, peer, ctx=ctx)
                else:
                    members.snapshot(slot, into=cell(members, seen, rank, turn))

        for rank, pe in enumerate(team):
            plan.expect(seen[rank], on=team, equals=source.of(pe), rule=rule)
            if not stores:
                plan.expect(slots[rank], on=team, equals=source.of(pe), rule=rule)
        if stores:
            plan.expect(stored, on=team, equals=source.of, rule="API-2")


class TeamBarrierTester(BarrierTester):
    """The base of testers of barriers and syncs that take a team or an active set."""

    concurrent = True
    axes = _TEAM_AXES
    forms = MemberTester.forms

    def synchronize(self, members: Callers, team: Team, ctx: View | None) -> None:
        members.call(self.name, team, ctx=ctx)

    def build(self, plan: Plan, case: Case) -> None:
        self._races(plan, case)

    def measure(self, plan: Plan, case: Case) -> None:
        teams = self._races(plan, case)
        for group, team in zip(plan.timed(0), teams, strict=True):
            self.synchronize(group.on(team), team, None)

    def _races(self, plan: Plan, case: Case) -> list[Team]:
        plan.checks("COL-18")
        if case.groups > 1:
            plan.checks("COL-8")
        teams = [team_via(plan, case) for _ in range(case.groups)]
        for group, team in zip(plan.groups(), teams, strict=True):
            with context_via(group.on(team), team, case) as ctx:
                self.race(group, team, case, ctx)
        return teams


class BarrierAll(BarrierTester):
    """Nobody leaves barrier_all before all have entered, and all their puts are then complete."""

    name = "barrier_all"
    surrounded = True
    completes = True
    aliases = {"barrier_all_on_stream": "stream"}


class SyncAll(BarrierTester):
    """Nobody leaves sync_all before all have entered."""

    name = "sync_all"
    surrounded = True
    completes = False
    aliases = {"sync_all_on_stream": "stream"}


class TeamBarrier(TeamBarrierTester):
    """A barrier of a team or active set waits for every member, and completes their puts."""

    name = "team_barrier"
    surrounded = True
    subjects = ("team_barrier", "set_barrier")
    completes = True
    aliases = {"TeamWAVEBarrier": "wave", "TeamWGBarrier": "wg", "HostTeamSyncBarrier": "host"}


class TeamSync(TeamBarrierTester):
    """Nobody leaves a sync of a team or active set before every member has entered."""

    name = "team_sync"
    surrounded = True
    subjects = ("team_sync", "set_sync")
    completes = False
    aliases = {"TeamWAVESync": "wave", "TeamWGSync": "wg"}

    def plain_family(self, case: Case) -> str:
        return "team_sync" if case.via == "team" else "set_sync"
