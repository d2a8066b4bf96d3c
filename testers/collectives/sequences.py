"""Collectives in combination: one after another, on several teams at once, and entered late."""

from dataclasses import replace
from itertools import cycle

from shmemtest.api import Axes, Axis, Case, Group, Plan, Team, Tester, Unsupported, team_members

from ..common import LATE, MemberTester, arrive, hold_back, only_pes
from ..one_sided import BOTH_MEMORIES
from .calls import Buffers, CollectiveCall
from .collect import CollectCall
from .kinds import KINDS, collective_of_kind
from .reduce import ReduceCall

_SUBJECTS = ("broadcast", "*collect", "*alltoall*", "???_reduce", "set_broadcast", "set_*_reduce")
_TEAM_SETS = {
    "world": ("world",),
    "tail": ("tail",),
    "twins": ("world", "copy"),
    "halves": ("even", "odd"),
    "overlapping": ("head", "tail"),
}
_MIXED = ("broadcast", "reduce", "allgather", "broadcast", "alltoall")  # most libraries have these
_TURN_MICROSECONDS = 5000
_COUNTS = Axis((3, 1025, 4099), high=1 << 24)


def in_a_row(group: Group, teams: list[Team], case: Case) -> None:
    """The teams take turns, with no sync between their calls. Each call has its own buffers."""
    plan = group.plan
    plan.rounds = case.rounds
    plan.checks("COL-7")
    kinds = cycle(_MIXED if case.call == "mixed" else (case.call,))
    for turn, kind in zip(range(case.rounds), kinds, strict=False):
        for team in teams:
            collective = collective_of_kind(
                kind, Buffers(plan, "int"), team, case.count, turn + group.number
            )
            if turn % 4 == 1:  # the others may run several calls ahead
                hold_back(group.on(team), team, case.late)
            collective.check(group.on(team))


class BackToBack(MemberTester):
    """Collectives follow each other with no sync, on one team or on several in turn."""

    name = "back_to_back"
    size_per_pe = True
    subjects = _SUBJECTS
    concurrent = True
    forms = ("team", "set")
    axes = Axes(
        call=Axis(("mixed", *KINDS), quick=("mixed",)),
        teams=Axis(
            tuple(_TEAM_SETS),
            quick=("world", "overlapping"),
            meaning="the team, or the two that take turns",
        ),
        count=_COUNTS,
        rounds=Axis((6,), full=(200,), low=1, high=1000),
        late=LATE,
    )

    def objection(self, case: Case) -> str | None:
        if not all(team_members(shape, case.pes) for shape in _TEAM_SETS[case.teams]):
            return f"teams={case.teams} needs at least 2 PEs"
        return super().objection(case)

    def listed(self, case: Case) -> bool:
        slow = case.call == "alltoalls" and case.count > _COUNTS.default
        return case.pes > 1 and case.groups <= 2 and not slow and super().listed(case)

    def build(self, plan: Plan, case: Case) -> None:
        shapes = _TEAM_SETS[case.teams]
        if case.groups > 1:
            plan.checks("COL-8")
        for group in plan.groups():
            in_a_row(group, [plan.team(s, active_set=case.via == "set") for s in shapes], case)


class SimilarCollectives(MemberTester):
    """A collective goes by its own arguments, though all but one are those of the call before."""

    name = "similar_collectives"
    size_per_pe = True
    subjects = _SUBJECTS
    levels = ("host", "stream", "wg")
    forms = ("team", "set")
    min_pes = 3
    in_quick = False
    axes = Axes(
        call=Axis((*KINDS, "reduce_in_place"), routine=True),
        differs=Axis(
            ("count", "width", "members", "root", "op", "first_share", "last_share"),
            routine=True,
            meaning="what the second call changes; a share is one member's count",
        ),
        pes=only_pes(3),
    )
    _ONLY_OF = {
        "root": "broadcast",
        "op": "reduce",
        "first_share": "collect",
        "last_share": "collect",
    }
    _COUNT = 100

    def objection(self, case: Case) -> str | None:
        if not case.call.startswith(self._ONLY_OF.get(case.differs, "")):
            return f"{case.call} has no {case.differs}"
        return super().objection(case)

    def listed(self, case: Case) -> bool:
        return bool(case.values.get("threads", 64) == 64)

    def build(self, plan: Plan, case: Case) -> None:
        plan.checks("COL-7")
        shapes = ("head", "even") if case.differs == "members" else ("world",)
        teams = [plan.team(shape, active_set=case.via == "set") for shape in shapes]
        group = plan.group()
        for team, differs in ((teams[0], ""), (teams[-1], case.differs)):
            self._collective(plan, case.call, team, differs).check(group.on(team))

    def _collective(self, plan: Plan, call: str, team: Team, differs: str) -> CollectiveCall:
        buffers = Buffers(plan, "long" if differs == "width" else "int")
        count = 2 * self._COUNT if differs == "count" else self._COUNT
        if call == "collect":
            shares = [count] * len(team)
            if differs.endswith("share"):
                shares[0 if differs == "first_share" else -1] += 3
            return CollectCall(buffers, team, shares)
        if call.startswith("reduce"):
            op = "max" if differs == "op" else "sum"
            return ReduceCall(buffers, team, count, op=op, in_place=call == "reduce_in_place")
        return collective_of_kind(call, buffers, team, count, turn=int(differs == "root"))


class ThreadedCollectives(Tester):
    """Host threads run collectives at the same time, each on a team of its own."""

    name = "threaded_collectives"
    size_per_pe = True
    subjects = _SUBJECTS
    levels = ("host",)
    min_pes = 2
    axes = Axes(
        call=("mixed", "broadcast", "reduce"),
        team=("world", "tail"),
        host_threads=Axis((2, 3), low=1, high=64, meaning="threads on each PE"),
        count=Axis((3, 4099), high=1 << 24),
        rounds=Axis((6,), full=(200,), low=1, high=1000),
        late=Axis(("nobody", "last"), meaning="which member comes late"),
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.checks("COL-8")
        for group in plan.host_threads(case.host_threads):
            team = plan.team(case.team)
            if team.is_active_set:
                raise Unsupported("only teams are promised to run collectives at the same time")
            in_a_row(group, [team], case)


class CrossedTeams(Tester):
    """Teams with the same members stay apart, though each PE enters them in another order."""

    name = "crossed_teams"
    size_per_pe = True
    subjects = _SUBJECTS
    levels = ("thread", "wave", "wg")
    min_pes = 2
    axes = Axes(
        call=Axis(("reduce", "broadcast", "allgather", "alltoall"), routine=True),
        count=Axis((2, 33, 4096), hard=(2, 33), quick=(2,), high=1 << 24),
        workgroups=Axis((2, 3), quick=(2,), low=2, high=64),
        pes=only_pes(2, 4),
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.checks("COL-8")
        for group in plan.groups():
            team = plan.team("world")
            members = group.on(team)
            members.sync(team)
            for rank, pe in enumerate(team):
                if turn := (group.number + rank) % case.workgroups:
                    members.only(pe).delay(turn * _TURN_MICROSECONDS)
            collective_of_kind(case.call, Buffers(plan, "int"), team, case.count).check(members)


class FreshSource(Tester):
    """A collective uses what a late member wrote into its source just before it entered."""

    name = "fresh_source"
    size_per_pe = True
    subjects = _SUBJECTS
    min_pes = 2
    axes = Axes(
        call=Axis(KINDS, quick=("broadcast", "reduce")),
        team=("world", "tail"),
        count=(3, 1025),
        late=Axis(("first", "last"), meaning="which member comes late"),
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.checks("COL-3")
        team = plan.team(case.team)
        members, late_rank = plan.group().on(team), 0 if case.late == "first" else len(team) - 1
        collective = collective_of_kind(
            case.call, Buffers(plan, "int"), team, case.count, late_rank
        )
        source = collective.source
        fresh = members.snapshot(source, final=False)
        members.overwrite(source, plan.buffer("stale", "int", source.size))
        arrive(members, team, case.late)
        members.overwrite(source, fresh)
        collective.call(members)
        collective.expect(plan, members.snapshot(collective.dest))


class Psync(Tester):
    """An active-set call leaves pSync as it found it, so that a later call can use it again."""

    name = "psync"
    size_per_pe = True
    subjects = ("set_barrier", "set_sync", *_SUBJECTS[-2:], "set_*collect", "set_alltoall*")
    levels = ("host",)
    axes = Axes(
        call=Axis(("barrier", "sync", *KINDS), routine=True),
        team=("world", "tail", "even"),
        count=Axis((3, 4099), hard=(3, 4099), high=1 << 24),
        late=Axis(("nobody", "last"), meaning="which member comes late"),
        memory=replace(BOTH_MEMORIES, meaning="where pSync lies"),
    )

    def listed(self, case: Case) -> bool:
        return (case.call != "alltoalls" or case.count == 3) and super().listed(case)

    def build(self, plan: Plan, case: Case) -> None:
        family = {"allgather": "fcollect", "reduce": "sum_reduce"}.get(case.call, case.call)
        team = plan.team(case.team, active_set=True)
        psync = plan.psync(f"set_{family}", space=case.memory)
        members = plan.group().on(team)
        for turn in range(2):
            arrive(members, team, case.late)  # this uses another pSync, so ours is then free
            collective = None
            if case.call in KINDS:
                collective = collective_of_kind(
                    case.call, Buffers(plan, "long"), team, case.count, turn
                )
                collective.call(members, psync=psync)
            else:
                members.call(f"team_{case.call}", team, psync=psync)
            restored = members.snapshot(psync)
            plan.expect(restored, on=team, equals=plan.contract.sync_value, rule="COL-17")
            if collective:
                collective.expect(plan, members.snapshot(collective.dest))
