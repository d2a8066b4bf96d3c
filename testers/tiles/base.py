"""The axes and base classes of the tile testers.

A tile is a block of a strided tensor, of up to four dimensions, that one call moves or reduces.
"""

from contextlib import nullcontext
from math import prod
from typing import Any

from shmemtest.api import (
    DEVICE_LEVELS,
    LAYOUTS,
    TILE_TYPES,
    Axes,
    Axis,
    Callers,
    Case,
    Group,
    Plan,
    Team,
    Tester,
    View,
)

from ..common import arrive, starting_with, switch

TILES = Axis(
    (
        (8, 8),
        (1, 1),
        (0, 4),
        (3, 5),
        (1, 65),
        (33, 1),
        (7, 31),
        (5, 257),
        (67, 16),
        (17,),
        (2, 3, 5),
        (2, 3, 2, 5),
    ),
    hard=((3, 5), (6, 34)),
    quick=((0, 4), (7, 31), (17,), (2, 3, 2, 5)),
)
TILE_AXES = Axes(
    dtype=Axis(starting_with(("float", "int32", "uint8"), TILE_TYPES), routine=True),
    tile=TILES,
    source_layout=Axis(
        LAYOUTS, hard=("padded", "dense"), meaning="the strides of the source's tensor"
    ),
    dest_layout=Axis(
        LAYOUTS, hard=("dense", "padded"), meaning="the strides of the destination's tensor"
    ),
    start=Axis(
        ((0, 0), (1, 2), (0, 3), (1, 2, 1, 0)),
        hard=((1, 2), (0, 0)),
        high=4096,
        meaning="the tile's first coordinate in its tensor",
    ),
    # For libraries that move a tile through an on-chip one. 0x0 leaves its shape to them.
    staging=Axis(
        ((0, 0), (2, 32)),
        high=4096,
        meaning="the on-chip tile that it moves through; 0x0 leaves that to the library",
    ),
    ping_pong=switch("whether there is a second staging tile"),
)
OWN_CONTEXT = switch(
    "whether each group calls on a context made from a split team, which for the world is a copy"
)


class TileTester(Tester):
    """The base of testers of tile routines. `--size` sets the tile's shape."""

    levels = ("host", *DEVICE_LEVELS)
    concurrent = True
    size_axis = "tile"
    timings: tuple[str, ...] = ("latency",)

    def crossings(self, level: str) -> list[dict[str, Any]]:
        """A wave that is not whole gets more rows, and more elements, than it has threads."""
        part_wave = {"threads": (24,), "tile": ((67, 16),), "source_layout": ("padded", "column")}
        return [part_wave] if level == "wave" else []

    def tile(self, plan: Plan, case: Case, side: str, stacked: int = 1, **fill: Any) -> View:
        """Allocate the `source` or `dest` tile, or `stacked` of them along the first dimension."""
        shape = (stacked * case.tile[0], *case.tile[1:])
        layout = case.values[f"{side}_layout"]
        return plan.buffer(side, case.dtype, shape, layout=layout, start=case.start, **fill)

    def staging(self, case: Case) -> dict[str, Any]:
        """The call's options for libraries that move a tile through on-chip memory."""
        return {"staging": case.staging, "ping_pong": case.ping_pong}

    def tile_bytes(self, plan: Plan, case: Case) -> int:
        return int(prod(case.tile)) * plan.dtype(case.dtype).size

    def objection(self, case: Case) -> str | None:
        if len(case.staging) != 2:
            return "a staging tile has rows and columns"
        return super().objection(case)


class TileCollective(TileTester):
    """Checks or times a tile collective on each group's own team.

    A subclass allocates the tiles, makes the call and states the result in `collective`.
    """

    has_tile_per_member = False
    """Whether one side holds a tile for each member. All of them then count as the payload."""

    def collective(
        self, members: Callers, team: Team, case: Case, *, snapshot: bool, ctx: View | None = None
    ) -> None:
        """Write one call. With `snapshot`, check the destination as soon as the call returns.

        A timed loop takes no snapshot, so its destination is checked after the last iteration.
        """
        raise NotImplementedError

    def family(self, case: Case) -> str:
        return self.name

    def listed(self, case: Case) -> bool:
        """Only the host or a whole workgroup can make a context."""
        shares_workgroup = case.values.get("callers", 1) > 1
        return not (case.own_context and shares_workgroup) and super().listed(case)

    def build(self, plan: Plan, case: Case) -> None:
        for group in plan.groups():
            if case.own_context:
                self.on_own_context(plan, group, case)
            else:
                team = plan.team(case.team)
                arrive(group.on(team), team, case.late)
                self.collective(group.on(team), team, case, snapshot=True)

    def on_own_context(self, plan: Plan, group: Group, case: Case) -> None:
        """Make the call on a context of a team that the host has split.

        The whole workgroup makes the context, even if only one of its threads or waves then calls.
        A library without contexts makes the call without one, and a library that cannot split teams
        makes it on the world itself.
        """
        offers, family = group.everyone.offers, self.family(case)
        has_contexts = offers("team_create_ctx")
        # OpenSHMEM wants to be told of a team's contexts when it is split. Kernels need not say.
        announced = 1 if has_contexts and case.level == "host" else 0
        copies_world = case.team == "world" and plan.contract.offers("team_split_strided")
        team = plan.team("copy" if copies_world else case.team, contexts=announced)
        members = group.on(team)
        # Testing the library's own call without a context is worth more than testing a
        # context form that we compose from its gets and syncs.
        only_plain = offers(family, case.dtype) and not offers(family, case.dtype, ctx=True)
        with members.context("private", team) if has_contexts else nullcontext() as ctx:
            if case.late != "nobody":  # else no sync: the buffers are ready before the case starts
                arrive(members, team, case.late)
            self.collective(members, team, case, snapshot=True, ctx=None if only_plain else ctx)
            if case.level == "wg":
                members.sync(team, ctx)

    def measure(self, plan: Plan, case: Case) -> None:
        teams = [plan.team(case.team) for _ in range(case.groups)]
        size = len(teams[0])
        tiles, bus_factor = (size, (size - 1) / size) if self.has_tile_per_member else (1, 1.0)
        groups = plan.timed(tiles * self.tile_bytes(plan, case), bus_factor=bus_factor)
        for group, team in zip(groups, teams, strict=True):
            group.on(team).sync(team)
            self.collective(group.on(team), team, case, snapshot=False)
