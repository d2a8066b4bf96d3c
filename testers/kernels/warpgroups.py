"""Calls that a warpgroup makes. That is four waves that call together."""

from shmemtest.api import Axes, Axis, Case, Plan, Tester

from ..collectives.barriers import TeamBarrierTester
from ..common import only_pes

_WARPGROUP = Axis((128,), low=128, high=128)
"""The `threads` of a workgroup that is exactly one warpgroup."""


class WarpgroupBarrier(TeamBarrierTester):
    """A barrier that four waves call together waits for every member, and completes their puts."""

    name = "warpgroup_barrier"
    levels = ("wg",)
    completes = True
    foundation = False
    forms = ("team",)
    timings = ()
    axes = Axes(**TeamBarrierTester.axes, threads=_WARPGROUP)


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
        everyone.call(f"tile_warpgroup_{case.call}", dest, source, plan.next_pe)
        everyone.barrier_all()
        plan.expect(
            everyone.snapshot(dest),
            on=plan.world,
            equals=lambda pe: source.of((pe + (1 if gets else -1)) % plan.pes),
            rule="TILE-2" if gets else "TILE-1",
        )
