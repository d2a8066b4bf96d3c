"""Tile broadcast: the members of a team receive the root's tile.

`collective` has the buffers, the call and the expected result. For each case, base.py makes the
team and any context, and then calls it once for each group.
"""

from typing import Any

from shmemtest.api import DEVICE_LEVELS, Axes, Callers, Case, Team, View

from ..common import LATE, ROOTS, TEAMS
from .base import OWN_CONTEXT, TILE_AXES, TileCollective


class TileBroadcast(TileCollective):
    """Every member holds the root's tile when the call returns, and nothing outside it changes."""

    name = "tile_broadcast"
    axes = Axes(
        **TILE_AXES,
        team=TEAMS,
        root=ROOTS,
        late=LATE,
        own_context=OWN_CONTEXT,
    )

    def presets(self, level: str) -> dict[str, dict[str, Any]]:
        """`tile_broadcast@founding` is rocSHMEM's own test: an 8x8 tile, sent on a context."""
        if level == "wg":
            return {"founding": {"workgroups": 4, "team": "copy", "own_context": True}}
        return {"founding": {"own_context": True}} if level in DEVICE_LEVELS else {}

    def collective(
        self, members: Callers, team: Team, case: Case, *, snapshot: bool, ctx: View | None = None
    ) -> None:
        plan = members.plan
        # Each tile lies within a larger tensor, and every PE's data is different.
        source = plan.source(case.dtype, case.tile, layout=case.source_layout, start=case.start)
        dest = plan.dest(case.dtype, case.tile, layout=case.dest_layout, start=case.start)

        members.tile_broadcast(team, dest, source, case.root, ctx=ctx, **self.staging(case))

        # A snapshot is a copy made right behind the call. All that no expectation names, such as
        # the rest of the tensor, must stay as it was.
        seen = members.snapshot(dest) if snapshot else dest
        receivers = team if plan.contract.tile_writes_root else team.without(case.root)
        plan.expect(seen, on=receivers, equals=source.of(team[case.root]), rule="TILE-3")
