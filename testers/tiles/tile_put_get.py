"""Tile puts and gets, which move part of a strided tensor to or from another PE."""

from typing import Any

from shmemtest.api import DEVICE_LEVELS, Axes, Axis, Case, Operands, Plan, View, fold

from ..common import PEERS, context_if, objection_to_context, origin_of, peer_of
from ..one_sided import RaceTester, rounds_axis, start_together
from .base import TILE_AXES, TileTester

_SHAPES = {
    "contiguous": "source_layout=dense,dest_layout=dense,start=0x0",
    "rowmajor": "source_layout=padded,dest_layout=padded",
    "rowmajor_start_coord": "source_layout=padded,dest_layout=padded,start=1x2",
    "colmajor": "source_layout=column,dest_layout=column",
    "columnmajor": "source_layout=column,dest_layout=column",
    "arbitrary": "source_layout=strided,dest_layout=strided",
    "1d": "tile=17",
    "3d": "tile=2x3x5",
    "4d": "tile=2x3x2x5",
}
_AXES = Axes(**TILE_AXES, peer=PEERS)
_CONTEXTS = Axis(
    ("default", "created"), routine=True, carriers=1, meaning="the context of the calls"
)


def shape_aliases(name: str) -> dict[str, str]:
    """rocSHMEM's names, such as `tile_put_wg_rowmajor`. One without a level means a thread."""
    return {
        f"{name}_{level.replace('thread', '')}_{shape}".replace("__", "_"): f"{level}/{axes}"
        for level in DEVICE_LEVELS
        for shape, axes in _SHAPES.items()
    }


class TileTransfer(TileTester):
    """The base of testers in which every PE moves a tile to or from its peer."""

    axes = Axes(**_AXES, ctx=_CONTEXTS)
    timings: tuple[str, ...] = ("latency", "bandwidth")
    spreads = True
    rule: str

    def objection(self, case: Case) -> str | None:
        return objection_to_context(case, self.has_context(case)) or super().objection(case)

    def listed(self, case: Case) -> bool:
        # Where the host has tile calls, they take no context.
        return not (self.has_context(case) and case.level == "host") and super().listed(case)

    def has_context(self, case: Case) -> bool:
        return bool(case.values.get("ctx") == "created")

    def tiles(self, plan: Plan, case: Case) -> tuple[View, View]:
        return self.tile(plan, case, "dest"), self.tile(plan, case, "source")

    def outcome(self, plan: Plan, case: Case, dest: View, source: View, pe: int) -> Any:
        """What `pe` holds once every PE has made the call."""
        raise NotImplementedError

    def build(self, plan: Plan, case: Case) -> None:
        for group in plan.groups():
            everyone, (dest, source) = group.everyone, self.tiles(plan, case)
            with context_if(everyone, self.has_context(case)) as ctx:
                everyone.call(
                    self.name,
                    dest,
                    source,
                    lambda pe: peer_of(plan, case, pe),
                    ctx=ctx,
                    **self.staging(case),
                )
                everyone.quiet(ctx=ctx)
                if self.name == "tile_get":
                    seen = everyone.snapshot(dest)
                elif case.groups == 1:
                    everyone.sync(plan.team())
                    seen = everyone.snapshot(dest)
                else:  # a team for each group would shut out libraries that can only transfer
                    seen = dest
            for pe in plan.world:
                outcome = self.outcome(plan, case, dest, source, pe)
                plan.expect(seen, on=pe, equals=outcome, rule=self.rule)

    def measure(self, plan: Plan, case: Case) -> None:
        nbytes, peer = self.tile_bytes(plan, case), peer_of(plan, case, 0)
        window, receiver = plan.window(nbytes), 0 if self.name == "tile_get" else peer
        for group in plan.timed(nbytes, operations=window):
            caller, (dest, source) = group.on(0), self.tiles(plan, case)
            with caller.repeat(window):
                caller.call(self.name, dest, source, peer, **self.staging(case))
            caller.quiet()
            outcome = self.outcome(plan, case, dest, source, receiver)
            plan.expect(dest, on=receiver, equals=outcome, rule=self.rule)


class TilePut(TileTransfer):
    """After a quiet the target holds the tile, laid out by its own strides, and nothing more."""

    name = "tile_put"
    surrounded = True
    rule = "TILE-1"
    aliases = shape_aliases(name)

    def outcome(self, plan: Plan, case: Case, dest: View, source: View, pe: int) -> Any:
        return source.of(origin_of(plan, case, pe))


class TileGet(TileTransfer):
    """After a quiet the caller holds the peer's tile, laid out by its own strides."""

    name = "tile_get"
    surrounded = True
    rule = "TILE-2"
    aliases = shape_aliases(name)

    def outcome(self, plan: Plan, case: Case, dest: View, source: View, pe: int) -> Any:
        return source.of(peer_of(plan, case, pe))


class TilePutAdd(TileTransfer):
    """After a quiet each element of the target's tile has grown by the source's, exactly once."""

    name = "tile_put_add"
    rule = "TILE-8"
    axes = _AXES
    timings = ()

    def tiles(self, plan: Plan, case: Case) -> tuple[View, View]:
        addends = Operands("sum", range(max(2, plan.pes)))
        return (
            self.tile(plan, case, "dest", fill=addends),
            self.tile(plan, case, "source", fill=addends),
        )

    def outcome(self, plan: Plan, case: Case, dest: View, source: View, pe: int) -> Any:
        return fold("sum", (dest.of(pe), source.of(origin_of(plan, case, pe))))


class TileAddContention(RaceTester):
    """Tiles that every group of every PE adds to one destination at once are all counted."""

    name = "tile_add_contention"
    subjects = ("tile_put_add",)
    levels = TileTester.levels
    in_quick = False
    axes = Axes(dtype=("int32", "float"), rounds=rounds_axis(8, 100))

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds = case.rounds
        source = plan.source(case.dtype, (4, 16), fill=lambda pe: pe % 8 + 1)  # sums stay exact
        dest = plan.dest(case.dtype, (4, 16), fill=0)
        start_together(plan)
        for group in plan.groups():
            with group.everyone.repeat(case.rounds):
                group.everyone.tile_put_add(dest, source, 0)
            group.everyone.quiet()
        total = case.groups * case.rounds * sum(pe % 8 + 1 for pe in plan.world)
        plan.expect(dest, on=0, equals=total, rule="TILE-9")
