"""Routines that few libraries have: flush, lent memory, warpgroups, multicast, teams by id."""

from shmemtest.api import (
    DEVICE_LEVELS,
    LEVELS,
    Agreed,
    Axes,
    Axis,
    Callers,
    Case,
    Group,
    Plan,
    Seen,
    Team,
    Tester,
    View,
)

from ..collectives.barriers import TeamMeeting
from ..common import LATE, TEAMS, hold_back, only_pes
from ..one_sided import SCALAR_LEVELS
from ..ordering.fence_quiet import Fence, Messages, Quiet
from ..teams.teams import check_numbering, ranks_in, use

_GROUP_LEVELS = ("wave", "wg")
_WARPGROUP = Axis((128,), low=128, high=128)
"""A workgroup that is exactly one warpgroup."""
_GROUP_MESSAGES = Axes(
    call=Axis(("put_nbi", "put", "put_signal_nbi"), routine=True, quick=("put_nbi",)),
    ctx=Axis(("default",), meaning="the context of the calls"),
)


def _from_previous(plan: Plan, source: View) -> object:
    return lambda pe: source.of((pe - 1) % plan.pes)


class GroupFence(Fence):
    """A fence that a whole wave or workgroup calls orders that group's puts to a PE."""

    name = "group_fence"
    levels = _GROUP_LEVELS
    axes = Axes(**Fence.axes | _GROUP_MESSAGES)
    aliases = {}

    def order(self, writer: Callers, ctx: View | None) -> None:
        writer.group_fence()


class GroupQuiet(Quiet):
    """A quiet that a whole wave or workgroup calls completes that group's puts."""

    name = "group_quiet"
    levels = _GROUP_LEVELS
    foundation = False
    axes = Axes(**Quiet.axes | _GROUP_MESSAGES)
    aliases = {}

    def send(
        self, writer: Callers, rows: Messages, dest: View, source: View, pe: int, ctx: View | None
    ) -> None:
        rows.send(writer, dest, source, pe, ctx)
        writer.group_quiet()


class Flush(Tester):
    """After a flush, the source of a non-blocking put may be overwritten."""

    name = "flush"
    levels = LEVELS
    axes = Axes(count=Axis((4099, 1, 16, 1048576), quick=(4099,)), pes=only_pes(2, 3))

    def build(self, plan: Plan, case: Case) -> None:
        everyone = plan.group().everyone
        source, litter = plan.source("mem", case.count), plan.source("mem", case.count)
        dest = plan.dest("mem", case.count)
        everyone.put_nbi(dest, source, case.count, lambda pe: (pe + 1) % plan.pes)
        everyone.flush()
        everyone.overwrite(source, litter)
        everyone.quiet()
        plan.expect(dest, on=plan.world, equals=_from_previous(plan, source), rule="RMA-9")
        plan.expect(source, on=plan.world, equals=litter.of, rule="API-2")


class LentMemory(Tester):
    """Puts and gets keep their rules while the library holds a workgroup's shared memory."""

    name = "lent_memory"
    subjects = ("give_smem", "release_smem", "put*", "get*")
    levels = DEVICE_LEVELS
    axes = Axes(
        call=Axis(("put", "put_nbi", "get", "get_nbi"), routine=True),
        # A copy engine takes multiples of 16 bytes, in chunks that fit the memory.
        count=Axis((4096, 16, 0, 17, 32768, 65552, 1048592), hard=(65552, 16), quick=(65552,)),
        offset=Axis(
            (0, 16, 3),
            hard=(0, 16),
            high=4096,
            meaning="bytes by which both buffers are misaligned",
        ),
        pes=only_pes(2, 1),
    )

    def build(self, plan: Plan, case: Case) -> None:
        everyone, gets = plan.group().everyone, case.call.startswith("get")
        source = plan.source("mem", case.count, offset=case.offset)
        dest = plan.dest("mem", case.count, offset=case.offset)
        everyone.give_smem()
        everyone.call(case.call, dest, source, case.count, lambda pe: (pe + 1) % plan.pes)
        if case.call != "get":
            everyone.call("quiet" if case.level == "thread" else "group_quiet")
        if not gets:
            everyone.sync_all()
        seen = everyone.snapshot(dest)
        everyone.release_smem()
        plan.expect(
            seen,
            on=plan.world,
            equals=lambda pe: source.of((pe + (1 if gets else -1)) % plan.pes),
            rule="LEVEL-5",
        )


class WarpgroupBarrier(TeamMeeting):
    """A barrier that four waves call together waits for every member, and completes their puts."""

    name = "warpgroup_barrier"
    levels = ("wg",)
    completes = True
    foundation = False
    forms = ("team",)
    timings = ()
    axes = Axes(**TeamMeeting.axes, threads=_WARPGROUP)


class WarpgroupTile(Tester):
    """A tile put or get that four waves call together has placed its tile after a barrier."""

    name = "warpgroup_tile"
    subjects = ("tile_warpgroup_*",)
    levels = ("wg",)
    axes = Axes(
        call=Axis(("put", "get"), routine=True),
        dtype=Axis(("float", "half", "bfloat16"), routine=True, quick=("float",)),
        tile=Axis(((8, 8), (1, 2), (3, 6), (67, 16), (5, 258)), quick=((3, 6),)),
        start=Axis(
            ((0, 0), (1, 2)), high=4096, meaning="the tile's first coordinate in its tensor"
        ),
        threads=_WARPGROUP,
        pes=only_pes(2, 3),
    )

    def objection(self, case: Case) -> str | None:
        if len(case.tile) != 2 or len(case.start) != 2 or case.tile[1] % 2 or case.start[1] % 2:
            return "a tile has rows, and starts and ends at an even column"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        everyone, gets = plan.group().everyone, case.call == "get"
        source = plan.source(case.dtype, case.tile, start=case.start)
        dest = plan.dest(case.dtype, case.tile, start=case.start)
        everyone.call(f"tile_warpgroup_{case.call}", dest, source, lambda pe: (pe + 1) % plan.pes)
        everyone.barrier_all()
        plan.expect(
            everyone.snapshot(dest),
            on=plan.world,
            equals=lambda pe: source.of((pe + (1 if gets else -1)) % plan.pes),
            rule="TILE-2" if gets else "TILE-1",
        )


class MulticastPointer(Tester):
    """mc_ptr gives null for private memory, and for the heap an address on all members or none."""

    name = "mc_ptr"
    levels = SCALAR_LEVELS
    axes = Axes(team=TEAMS, pes=only_pes(2, 3))

    def build(self, plan: Plan, case: Case) -> None:
        team = plan.team(case.team)
        members = plan.group().on(team)
        shared, own = plan.source("mem", 64), plan.source("mem", 64, space="private")
        plan.expect(members.mc_ptr(team, own), on=team, equals=0, rule="MEM-10")
        first, later = members.mc_ptr(team, shared), members.mc_ptr(team, shared[40:])
        distance, offered = plan.register(fill=40), plan.register(name="offered", fill=0)
        with members.when(first, "ne", 0):
            members.calc(1, "add", 0, into=offered)
        with members.when(later, "ne", 0):
            members.calc(later, "sub", first, into=distance)
        plan.expect(distance, on=team, equals=40, rule="MEM-10")
        plan.expect_that(Agreed("whether there is multicast"), offered, on=team, rule="MEM-10")

        def describe(offers: Seen) -> str:
            return "" if offers[team[0]] else "mc_ptr gives null: the team has no multicast"

        plan.observe(describe, offered, on=team, rule="MEM-10")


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
        use(members, team)
        members.team_destroy(team)
        group.everyone.barrier_all()

    def shared_id(self, group: Group, team: Team) -> View:
        plan, maker = group.plan, group.on(team[0])
        made, shown = plan.register("long", name="id"), plan.buffer("shown", "long", ())
        plan.ignore(shown)
        maker.team_get_uniqueid(made)
        maker.p(shown, made, team[0])
        group.everyone.barrier_all()
        return group.on(team).g(shown, team[0])
