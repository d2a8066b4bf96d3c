"""Making, querying and destroying teams."""

from dataclasses import replace
from typing import Any

from shmemtest.api import (
    HANDLE_KINDS,
    TEAM_SHAPES,
    Agreed,
    Axes,
    Axis,
    Callers,
    Case,
    Each,
    Group,
    Plan,
    Seen,
    Team,
    Tester,
    View,
    team_members,
)

from ..collectives.allgather import AllgatherCall
from ..collectives.calls import Buffers
from ..common import LATE, MAX_PES_IN_PAIRS, each_of, hold_back, only_pes
from ..pools import expect_no_leak, expect_recovery

NO_CONFIG = -1
_REFUSED = "the library refused a team, as it may"
_FAILS = Each("the status of a call that cannot succeed", "ne", 0)
_PARENTS = Axis(("world", "tail", "even"), meaning="the team that is split")
_CHILDREN = Axis(("copy", "tail", "head", "even"), meaning="the parent's members that it takes")
_SHAPES_SINCE_1_6 = ("reversed", "reversed_even", "unit_stride_0")


def ranks_in(shape: str, size: int) -> range:
    """The parent's ranks that make up a team of this shape."""
    if shape.startswith("reversed"):
        return range(0, size, 2 if shape == "reversed_even" else 1)[::-1]
    return team_members("last" if shape == "unit_stride_0" else shape, size)


def members_of(parent: range, ranks: range) -> range:
    """The world's numbers of the PEs that have these ranks in the parent."""
    first, stride = parent[ranks.start], parent.step * ranks.step
    return range(first, first + len(ranks) * stride, stride)


def split(group: Callers, parent: Team, shape: str, config: int = NO_CONFIG) -> Team:
    """Split a parent, and expect the invalid team on its PEs that stay outside."""
    plan, ranks, callers = group.plan, ranks_in(shape, len(parent)), group.only(parent)
    plan.checks("TEAM-2")
    if shape in _SHAPES_SINCE_1_6:
        plan.checks("TEAM-3")
    team = Team(members_of(parent.members, ranks), handle := plan.handle())
    triplet = (ranks.start, 0 if shape == "unit_stride_0" else ranks.step, len(ranks))
    status = callers.team_split_strided(parent, *triplet, config, handle, may_fail=True)
    callers.require(status, "eq", 0, _REFUSED)
    expect_invalid(plan, handle, [pe for pe in parent if pe not in team], "TEAM-2")
    return team


def expect_invalid(plan: Plan, handle: View, pes: Any, rule: str) -> None:
    plan.expect(handle[-1], on=pes, equals=HANDLE_KINDS["invalid"], rule=rule)


def expect_refusal(plan: Plan, status: View, pes: Any, rule: str) -> None:
    plan.expect_that(_FAILS, status, on=pes, rule=rule)


def check_numbering(group: Callers, team: Team, rule: str, handle: View | None = None) -> None:
    """Check that the members know their ranks, the team's size, and each rank's world number."""
    plan, members, named = group.plan, group.only(team), handle or team
    plan.expect(members.team_my_pe(named), on=team, equals=team.rank, rule=rule)
    plan.expect(members.team_n_pes(named), on=team, equals=len(team), rule=rule)
    translated = plan.register("int64", len(team), name="translated")
    for rank, _ in each_of(members, team.members):
        members.team_translate_pe(named, rank, "world", into=translated[rank])
    plan.expect(translated, on=team, equals=team.members, rule=rule)


def check_membership(group: Callers, team: Team) -> None:
    """Run an allgather, which shows who is really in the team, and in what order."""
    allgather, members = AllgatherCall(Buffers(group.plan, "int"), team, 3), group.only(team)
    allgather.call(members)
    allgather.expect(group.plan, members.snapshot(allgather.dest))


class TeamTester(Tester):
    """The base of testers of teams, which only the host makes and destroys."""

    levels: tuple[str, ...] = ("host",)


class SplitTester(TeamTester):
    """The base of testers that split a `parent` team: the world, or a team split from that."""

    def parent(self, everyone: Callers, case: Case) -> Team:
        world = Team(everyone.plan.world, "world")
        return world if case.parent == "world" else split(everyone, world, case.parent)

    def destroy(self, everyone: Callers, *teams: Team) -> None:
        for team in teams:
            if team.handle != "world":
                everyone.only(team).team_destroy(team)

    def objection(self, case: Case) -> str | None:
        if not ranks_in(case.parent, case.pes):
            return f"parent {case.parent} has no members among {case.pes} PEs"
        return super().objection(case)


class TeamSplit(SplitTester):
    """A strided split counts in its parent's ranks, and both teams can sync at once."""

    name = "team_split"
    surrounded = True
    subjects: tuple[str, ...] = ("team_split_strided", "team_destroy")
    foundation = True
    axes = Axes(
        child=replace(_CHILDREN, values=(*TEAM_SHAPES[1:], *_SHAPES_SINCE_1_6)),
        parent=replace(_PARENTS, values=("world", "tail", "even", "odd", "reversed")),
        late=LATE,
    )

    def objection(self, case: Case) -> str | None:
        if not ranks_in(case.child, len(ranks_in(case.parent, case.pes))):
            return f"child {case.child} of parent {case.parent} has no members"
        return super().objection(case)

    def listed(self, case: Case) -> bool:
        return bool(case.parent == "world" or case.pes >= 4)  # else strides have nothing to skip

    def build(self, plan: Plan, case: Case) -> None:
        plan.checks("TEAM-7")
        everyone = plan.group().everyone
        parent = self.parent(everyone, case)
        hold_back(everyone, parent, case.late)
        child = split(everyone, parent, case.child)
        self.first_use(everyone, child)
        self.first_use(everyone, parent)
        check_numbering(everyone, child, "TEAM-2")
        self.destroy(everyone, child, parent)

    def first_use(self, everyone: Callers, team: Team) -> None:
        everyone.only(team).sync(team)


class SplitThenGather(TeamSplit):
    """Right after a split the new team runs a collective, while the rest enter the parent's."""

    # Not a foundation: a library that fails here can still serve every test that needs a team.
    name = "split_then_gather"
    subjects = ("fcollect",)
    foundation = surrounded = False
    axes = Axes(child=_CHILDREN, parent=_PARENTS, late=LATE)

    def first_use(self, everyone: Callers, team: Team) -> None:
        check_membership(everyone, team)


class TeamSplit2d(SplitTester):
    """A 2-D split gives each member its row and its column, the short last row included."""

    name = "team_split_2d"
    surrounded = True
    axes = Axes(
        xrange=Axis((2, 1, 3, 4, 9), low=1, high=1 << 20, meaning="members in a row"),
        parent=_PARENTS,
    )

    def build(self, plan: Plan, case: Case) -> None:
        everyone = plan.group().everyone
        parent, width = self.parent(everyone, case), case.xrange
        members, grid = everyone.only(parent), parent.members
        row, column = plan.handle("row"), plan.handle("column")
        status = members.team_split_2d(
            parent, width, NO_CONFIG, row, NO_CONFIG, column, may_fail=True
        )
        members.require(status, "eq", 0, _REFUSED)
        rows = [Team(grid[first : first + width], row) for first in range(0, len(grid), width)]
        columns = [Team(grid[x::width], column) for x in range(min(width, len(grid)))]
        for team in (*rows, *columns):
            check_numbering(everyone, team, "TEAM-6")
            check_membership(everyone, team)
        self.destroy(everyone, *rows, *columns, parent)


class TeamQuery(TeamTester):
    """Ranks and sizes are right, and translation gives -1 for a PE outside the other team."""

    name = "team_query"
    subjects = ("team_my_pe", "team_n_pes", "team_translate_pe")
    levels = ("host", "thread")
    axes = Axes(
        team=TEAM_SHAPES,
        other=Axis(("world", "tail", "even"), meaning="the team into which ranks are translated"),
    )

    def objection(self, case: Case) -> str | None:
        if not team_members(case.other, case.pes):
            return f"team {case.other} has no members among {case.pes} PEs"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        host, world = plan.host().everyone, Team(plan.world, "world")
        team, other = (
            world if shape == "world" else split(host, world, shape)
            for shape in (case.team, case.other)
        )
        everyone = plan.group().everyone
        check_numbering(everyone, team, "TEAM-2")
        translated = plan.register("int64", len(team), name="translated")
        for rank, _ in each_of(everyone, team.members):
            everyone.team_translate_pe(team, rank, other, into=translated[rank])

        def answers(caller: int) -> list[int]:
            """A caller outside a team holds the invalid handle for it."""
            in_both = caller in team and caller in other
            return [other.rank(pe) if in_both and pe in other else -1 for pe in team]

        plan.expect(translated, on=world, equals=answers, rule="TEAM-8")
        host = plan.host().everyone
        for made in (team, other):
            if made is not world:
                host.only(made).team_destroy(made)


class TeamInvalid(TeamTester):
    """Queries of the invalid team give -1, nothing is made from it, and destroy ignores it."""

    name = "team_invalid"
    subjects = ("team_*",)
    axes = Axes(
        call=("query", "get_config", "destroy", "create_ctx", "split_strided", "split_2d"),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        everyone, world = plan.group().everyone, plan.world
        first, second = plan.handle(), plan.handle()
        if case.call == "query":
            for answer in (
                everyone.team_my_pe("invalid"),
                everyone.team_n_pes("invalid"),
                everyone.team_translate_pe("invalid", 0, "world"),
                everyone.team_translate_pe("world", 0, "invalid"),
            ):
                plan.expect(answer, on=world, equals=-1, rule="TEAM-8")
        elif case.call == "get_config":
            status = everyone.team_get_config("invalid", plan.register(), may_fail=True)
            expect_refusal(plan, status, world, "TEAM-9")
        elif case.call == "destroy":
            plan.checks("TEAM-9")
            everyone.team_destroy("invalid")
        elif case.call == "create_ctx":
            status = everyone.team_create_ctx("invalid", "none", first, may_fail=True)
            expect_refusal(plan, status, world, "CTX-3")
            expect_invalid(plan, first, world, "CTX-3")
        else:
            flat = case.call == "split_strided"
            shape = (
                (0, 1, 1, NO_CONFIG, first) if flat else (1, NO_CONFIG, first, NO_CONFIG, second)
            )
            status = everyone.call(f"team_{case.call}", "invalid", *shape, may_fail=True)
            expect_refusal(plan, status, world, "TEAM-4")
            for handle in (first,) if flat else (first, second):
                expect_invalid(plan, handle, world, "TEAM-4")
        check_membership(everyone, Team(world, "world"))


class TeamEmpty(TeamTester):
    """A split into no members is expected to be refused; what happens is only noted."""

    # Other bad triplets run past the parent's end. That is undefined, so they are not tried.
    name = "team_empty"
    subjects = ("team_split_strided",)
    axes = Axes(pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        everyone, handle = plan.group().everyone, plan.handle()
        status = everyone.team_split_strided("world", 0, 1, 0, NO_CONFIG, handle, may_fail=True)
        check_membership(everyone, Team(plan.world, "world"))
        plan.observe(lambda seen: _FAILS(seen) or "", status, on=plan.world, rule="TEAM-5")


class TeamConfig(TeamTester):
    """A team reports a configuration. Whether it is the one that was asked for is only noted."""

    name = "team_config"
    subjects = ("team_get_config",)
    axes = Axes(
        contexts=Axis((0, 1, 3), high=1024, meaning="the num_contexts asked for"), pes=only_pes(2)
    )

    def build(self, plan: Plan, case: Case) -> None:
        everyone = plan.group().everyone
        team = split(everyone, Team(plan.world, "world"), "copy", case.contexts)
        everyone.team_get_config(team, reported := plan.register(name="num_contexts"))
        everyone.team_destroy(team)

        def difference(counts: Seen) -> str:
            others = sorted({int(count) for count in counts.values()} - {case.contexts})
            return f"asked for {case.contexts} contexts, and got {others[0]}" if others else ""

        plan.expect_that(Each("num_contexts", "ge", 0), reported, on=plan.world, rule="API-4")
        plan.observe(difference, reported, on=plan.world, rule="TEAM-10")


class TeamShared(TeamTester):
    """The shared teams partition the world, and their collectives mix with the world's."""

    name = "team_shared"
    max_pes = MAX_PES_IN_PAIRS
    subjects = ("team_my_pe", "team_n_pes", "team_translate_pe", "fcollect")
    axes = Axes(
        world_calls=Axis((2, 0, 1), high=64, meaning="collectives on the world that come first")
    )

    def build(self, plan: Plan, case: Case) -> None:
        everyone, world = plan.group().everyone, Team(plan.world, "world")
        ranks = plan.register("int64", plan.pes, name="shared_rank")
        own, gathered = (
            plan.source("int", 1, fill=lambda pe: pe),
            plan.dest("int", plan.pes, fill=-1),
        )
        for pe in world:
            everyone.team_translate_pe("world", pe, "shared", into=ranks[pe])
        for _ in range(case.world_calls):
            check_membership(everyone, world)
        everyone.fcollect("shared", gathered, own, 1)
        seen = everyone.snapshot(gathered)
        check_membership(everyone, world)
        answers = (everyone.team_my_pe("shared"), everyone.team_n_pes("shared"), ranks, seen)
        plan.expect_that(shared_team_fault, *answers, on=world, rule="API-4")


def shared_team_fault(my_ranks: Seen, sizes: Seen, ranks: Seen, gathered: Seen) -> str | None:
    """How the PEs' answers about their shared teams disagree, if they do.

    `ranks` has every world PE's rank in the caller's shared team, or -1.
    """
    teams = {
        pe: sorted((peer for peer in ranks if own[peer] != -1), key=own.__getitem__)
        for pe, own in ranks.items()
    }
    for pe, team in teams.items():
        if [ranks[pe][peer] for peer in team] != list(range(sizes[pe])):
            return f"PE {pe}: its shared team of {sizes[pe]} has the ranks {ranks[pe].tolist()}"
        if pe not in team or team.index(pe) != my_ranks[pe]:
            return f"PE {pe} has rank {my_ranks[pe]} in its shared team, which is {team}"
        if other := [peer for peer in team if teams[peer] != team]:
            return f"PE {pe}'s shared team is {team}, but PE {other[0]}'s is {teams[other[0]]}"
        if gathered[pe].tolist() != team + [-1] * (len(teams) - len(team)):
            return f"PE {pe}: fcollect on its shared team {team} gave {gathered[pe].tolist()}"
    return None


class TeamExhaustion(TeamTester):
    """When teams run out, every PE is refused alike; destroying them makes room again."""

    name = "team_exhaustion"
    subjects = ("team_split_strided", "team_destroy")
    axes = Axes(pes=only_pes(2, 3))

    def build(self, plan: Plan, case: Case) -> None:
        everyone, world = plan.group().everyone, Team(plan.world, "world")
        made = plan.register("int64", 2, name="teams")
        # Had the library no limit, this would still be the kind of a refused handle.
        refused = plan.register(name="refused_handle", fill=HANDLE_KINDS["invalid"])
        for turn, limit in enumerate((2 * plan.contract.max_teams + 1, 2)):
            handles = plan.handle("teams", limit)
            with everyone.repeat(limit) as count:
                status = everyone.team_split_strided(
                    world, 0, 1, plan.pes, NO_CONFIG, handles[count], may_fail=True
                )
                with everyone.when(status, "ne", 0):
                    everyone.calc(handles[count][-1], "add", 0, into=refused)
                everyone.leave_if(status, "ne", 0)
            everyone.calc(count, "add", 0, into=made[turn])
            check_membership(everyone, world)
            with everyone.repeat(count) as number:
                everyone.team_sync(handles[number])
                everyone.team_destroy(handles[number])
        plan.expect(refused, on=world, equals=HANDLE_KINDS["invalid"], rule="TEAM-4")
        plan.expect_that(Agreed("teams made"), made, on=world, rule="TEAM-4")
        expect_recovery(plan, "teams", made, "TEAM-12")


class TeamReuse(TeamTester):
    """A team can be made, used and destroyed over and over."""

    name = "team_reuse"
    subjects = ("team_split_strided", "team_destroy")
    axes = Axes(
        team=("copy", "tail"),
        rounds=Axis((100,), full=(2000,), low=4, high=100_000),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        everyone, ranks = plan.group().everyone, team_members(case.team, plan.pes)
        team = Team(ranks, handle := plan.handle())
        members, plan.rounds = everyone.only(team), case.rounds
        granted = plan.register("int64", case.rounds, name="granted", fill=0)
        with everyone.repeat(case.rounds) as turn:
            status = everyone.team_split_strided(
                "world", ranks.start, ranks.step, len(ranks), NO_CONFIG, handle, may_fail=True
            )
            with everyone.when(status, "eq", 0):
                everyone.calc(1, "add", 0, into=granted[turn])
                members.sync(team)
                members.team_destroy(team)
        expect_no_leak(plan, "teams", granted, "TEAM-12")


class TeamInit(Tester):
    """PEs that share a unique id make a team by themselves, with the ranks that they ask for."""

    name = "team_init"
    subjects = ("team_get_uniqueid", "team_init")
    levels = ("host",)
    axes = Axes(
        members=Axis(
            ("copy", "reversed", "tail", "even", "last"),
            meaning="which PEs join, and in which order",
        ),
        late=LATE,
        pes=only_pes(2, 3, 4),
    )

    def objection(self, case: Case) -> str | None:
        if not ranks_in(case.members, case.pes):
            return f"team {case.members} has no members among {case.pes} PEs"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        group = plan.group()
        team = Team(ranks_in(case.members, plan.pes), handle := plan.handle())
        members = group.on(team)
        shared_id = self.shared_id(group, team)
        hold_back(members, team, case.late)
        members.team_init(shared_id, len(team), team.rank, handle)
        check_numbering(members, team, "TEAM-13")
        check_membership(members, team)
        members.team_destroy(team)
        group.everyone.barrier_all()

    def shared_id(self, group: Group, team: Team) -> View:
        """Make an id, and send it to each member. Some networks have no `g` to fetch it with."""
        plan, maker = group.plan, group.on(team[0])
        made, shown = plan.register("long", name="id"), plan.buffer("shown", "long", ())
        plan.ignore(shown)
        maker.team_get_uniqueid(made)
        for pe in team:
            maker.p(shown, made, pe)
        group.everyone.barrier_all()
        group.on(team).overwrite(received := plan.register("long", name="shared_id"), shown)
        return received
