"""Tile collectives: parts of strided tensors, moved between the members of a team."""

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
    Operands,
    Plan,
    Team,
    Tester,
    View,
    fold,
)

from ..common import LATE, ROOTS, TEAMS, arrive, led_by, switch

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
    dtype=Axis(led_by(("float", "int32", "uint8"), TILE_TYPES), routine=True),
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
    levels = ("host", *DEVICE_LEVELS)
    concurrent = True
    size_axis = "tile"
    timings: tuple[str, ...] = ("latency",)

    def tile(self, plan: Plan, case: Case, side: str, stacked: int = 1, **fill: Any) -> View:
        """The `source` or `dest` tile; `stacked` of them along the first dimension."""
        shape = (stacked * case.tile[0], *case.tile[1:])
        layout = case.values[f"{side}_layout"]
        return plan.buffer(side, case.dtype, shape, layout=layout, start=case.start, **fill)

    def staging(self, case: Case) -> dict[str, Any]:
        return {"staging": case.staging, "ping_pong": case.ping_pong}

    def tile_bytes(self, plan: Plan, case: Case) -> int:
        return int(prod(case.tile)) * plan.dtype(case.dtype).size

    def objection(self, case: Case) -> str | None:
        if len(case.staging) != 2:
            return "a staging tile has rows and columns"
        return super().objection(case)


class TileCollective(TileTester):
    """A subclass makes its call in `collective`, and states what each member must then hold."""

    stacks = False
    """One side holds a tile for each member, and all of them count as the payload."""

    def collective(
        self, members: Callers, team: Team, case: Case, *, look: bool, ctx: View | None = None
    ) -> None:
        """With `look`, check the destination at the moment that the call returns."""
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
                self.collective(group.on(team), team, case, look=True)

    def on_own_context(self, plan: Plan, group: Group, case: Case) -> None:
        """The host splits a team. The workgroup makes a context from it, even if only one of its
        threads or waves then calls. A library without contexts makes the call without one, and
        one that cannot split teams makes it on the world itself.
        """
        offers, family = group.everyone.offers, self.family(case)
        has_contexts = offers("team_create_ctx")
        # OpenSHMEM wants to be told of a team's contexts when it is split. Kernels need not say.
        announced = 1 if has_contexts and case.level == "host" else 0
        copies_world = case.team == "world" and plan.contract.offers("team_split_strided")
        team = plan.team("copy" if copies_world else case.team, contexts=announced)
        members = group.on(team)
        # The library's own plain form tells more than a context form that is composed.
        only_plain = offers(family, case.dtype) and not offers(family, case.dtype, ctx=True)
        with members.context("private", team) if has_contexts else nullcontext() as ctx:
            if case.late != "nobody":  # else no sync: the buffers are ready before the case starts
                arrive(members, team, case.late)
            self.collective(members, team, case, look=True, ctx=None if only_plain else ctx)
            if case.level == "wg":
                members.sync(team, ctx)

    def measure(self, plan: Plan, case: Case) -> None:
        teams = [plan.team(case.team) for _ in range(case.groups)]
        size = len(teams[0])
        tiles, bus_factor = (size, (size - 1) / size) if self.stacks else (1, 1.0)
        groups = plan.timed(tiles * self.tile_bytes(plan, case), bus_factor=bus_factor)
        for group, team in zip(groups, teams, strict=True):
            group.on(team).sync(team)
            self.collective(group.on(team), team, case, look=False)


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
        if level == "wg":
            return {"founding": {"workgroups": 4, "team": "copy", "own_context": True}}
        return {"founding": {"own_context": True}} if level in DEVICE_LEVELS else {}

    def collective(
        self, members: Callers, team: Team, case: Case, *, look: bool, ctx: View | None = None
    ) -> None:
        plan = members.plan
        source, dest = self.tile(plan, case, "source"), self.tile(plan, case, "dest")
        members.tile_broadcast(team, dest, source, case.root, ctx=ctx, **self.staging(case))
        seen = members.snapshot(dest) if look else dest
        receivers = team if plan.contract.tile_writes_root else team.without(case.root)
        plan.expect(seen, on=receivers, equals=source.of(team[case.root]), rule="TILE-3")


class TileAllgather(TileCollective):
    """Every member holds all members' tiles, stacked in team order, when the call returns."""

    name = "tile_allgather"
    axes = Axes(**TILE_AXES, team=TEAMS, late=LATE, own_context=OWN_CONTEXT)
    stacks = True

    def collective(
        self, members: Callers, team: Team, case: Case, *, look: bool, ctx: View | None = None
    ) -> None:
        plan = members.plan
        source, dest = self.tile(plan, case, "source"), self.tile(plan, case, "dest", len(team))
        members.tile_allgather(team, dest, source, ctx=ctx, **self.staging(case))
        seen = members.snapshot(dest) if look else dest
        for rank, pe in enumerate(team):
            plan.expect(seen.block(rank, len(team)), on=team, equals=source.of(pe), rule="TILE-4")


class TileGather(TileCollective):
    """The root, and only the root, holds all members' tiles, stacked in team order."""

    name = "tile_gather"
    axes = Axes(**TILE_AXES, team=TEAMS, root=ROOTS, late=LATE, own_context=OWN_CONTEXT)
    stacks = True

    def collective(
        self, members: Callers, team: Team, case: Case, *, look: bool, ctx: View | None = None
    ) -> None:
        plan, size = members.plan, len(team)
        source, dest = self.tile(plan, case, "source"), self.tile(plan, case, "dest", size)
        members.tile_gather(team, dest, source, case.root, ctx=ctx, **self.staging(case))
        seen, root = members.snapshot(dest) if look else dest, team[case.root]
        for rank, pe in enumerate(team):
            plan.expect(seen.block(rank, size), on=root, equals=source.of(pe), rule="TILE-6")


class TileScatter(TileCollective):
    """Member i holds the i-th of the root's stacked tiles when the call returns."""

    name = "tile_scatter"
    axes = Axes(**TILE_AXES, team=TEAMS, root=ROOTS, late=LATE, own_context=OWN_CONTEXT)
    stacks = True

    def collective(
        self, members: Callers, team: Team, case: Case, *, look: bool, ctx: View | None = None
    ) -> None:
        plan, size = members.plan, len(team)
        source, dest = self.tile(plan, case, "source", size), self.tile(plan, case, "dest")
        members.tile_scatter(team, dest, source, case.root, ctx=ctx, **self.staging(case))
        seen, root = members.snapshot(dest) if look else dest, team[case.root]
        for rank, pe in enumerate(team):
            plan.expect(seen, on=pe, equals=source.block(rank, size).of(root), rule="TILE-7")


class TileReduce(TileCollective):
    """The root, and only the root, holds the element-wise result of all members' tiles."""

    name = "tile_reduce"
    subjects = ("tile_*_reduce",)
    axes = Axes(
        **TILE_AXES,
        op=Axis(("sum", "max", "min"), routine=True),
        team=TEAMS,
        root=ROOTS,
        late=LATE,
        own_context=OWN_CONTEXT,
    )

    def family(self, case: Case) -> str:
        return f"tile_{case.op}_reduce"

    def presets(self, level: str) -> dict[str, dict[str, Any]]:
        staging = [(64, 64), (24, 64)]  # in one pass, and in chunks of which the last is ragged
        founding = {"dtype": "int32", "tile": (64, 64), "staging": staging}
        return {"founding": founding | {"op": ["sum", "max", "min"]}}

    def collective(
        self, members: Callers, team: Team, case: Case, *, look: bool, ctx: View | None = None
    ) -> None:
        plan = members.plan
        source = self.tile(plan, case, "source", fill=Operands(case.op, team.members))
        dest = self.tile(plan, case, "dest")
        members.call(
            self.family(case), team, dest, source, case.root, ctx=ctx, **self.staging(case)
        )
        seen = members.snapshot(dest) if look else dest
        result = fold(case.op, (source.of(pe) for pe in team))
        plan.expect(seen, on=team[case.root], equals=result, rule="TILE-5")
