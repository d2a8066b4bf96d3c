"""Block-strided puts and gets: ibput and ibget."""

from shmemtest.api import Axes, Axis, Callers, Case, Plan, View

from ..common import origin_of, peer_of
from ..one_sided import OneSidedTester, context_for, types_of
from .put_get import PLACEMENT


class BlockStrided(OneSidedTester):
    """The base of testers that move `count` blocks of `block` elements, with gaps between them."""

    levels = ("host",)
    remote_side: str
    axes = Axes(
        dtype=types_of("ibput", "int", "double", "char"),
        count=Axis((3, 0, 1, 2, 17, 65), hard=(17, 3), quick=(3, 0), meaning="how many blocks"),
        block=Axis(
            (5, 1, 16, 257, 4099), hard=(5, 257), quick=(5, 1), low=1, meaning="elements in a block"
        ),
        source_gap=Axis(
            (2, 0, 1, 64), hard=(2, 0), quick=(2, 0), meaning="elements between the source's blocks"
        ),
        dest_gap=Axis(
            (3, 0, 1, 65),
            hard=(3, 1),
            quick=(3, 0),
            meaning="elements between the destination's blocks",
        ),
        **PLACEMENT,
    )

    def plain_family(self, case: Case) -> str:
        return self.name

    def rows(self, plan: Plan, case: Case, side: str) -> View:
        """Allocate the `source` or `dest`, with a row for each block and the gap after it."""
        shape = (case.count, case.block + case.values[f"{side}_gap"])
        space = case.remote if side == self.remote_side else case.local
        return plan.buffer(
            side, case.dtype, shape, space=space, offset=case.values[f"{side}_offset"]
        )

    def transfer(
        self, everyone: Callers, case: Case, dest: View, source: View, ctx: View | None
    ) -> None:
        plan, strides = everyone.plan, (dest.shape[1], source.shape[1])
        if case.count == 0:
            plan.checks("GEN-6")
        arguments = (*strides, case.block, case.count, lambda pe: peer_of(plan, case, pe))
        everyone.call(self.name, dest, source, *arguments, ctx=ctx)


def without_gaps(rows: View, case: Case) -> View:
    return rows.along(1)[: case.block].along(1)


class BlockPut(BlockStrided):
    """A block-strided put places each block by the two strides, and frees its source on return."""

    name = "ibput"
    surrounded = True
    remote_side = "dest"

    def build(self, plan: Plan, case: Case) -> None:
        everyone = plan.group().everyone
        source, dest = self.rows(plan, case, "source"), self.rows(plan, case, "dest")
        junk = plan.buffer("junk", case.dtype, source.shape)
        with context_for(everyone, case) as ctx:
            self.transfer(everyone, case, dest, source, ctx)
            everyone.overwrite(source, junk)
            everyone.quiet(ctx=ctx)
        sent, arrived = without_gaps(source, case), without_gaps(dest, case)
        for pe in plan.world:
            plan.expect(arrived, on=pe, equals=sent.of(origin_of(plan, case, pe)), rule="RMA-10")
        plan.expect(source, on=plan.world, equals=junk.of, rule="API-2")


class BlockGet(BlockStrided):
    """A block-strided get has placed each block by the two strides when it returns."""

    name = "ibget"
    surrounded = True
    remote_side = "source"

    def build(self, plan: Plan, case: Case) -> None:
        everyone = plan.group().everyone
        source, dest = self.rows(plan, case, "source"), self.rows(plan, case, "dest")
        with context_for(everyone, case) as ctx:
            self.transfer(everyone, case, dest, source, ctx)
            seen = everyone.snapshot(without_gaps(dest, case))
        wanted = without_gaps(source, case)
        for pe in plan.world:
            plan.expect(seen, on=pe, equals=wanted.of(peer_of(plan, case, pe)), rule="RMA-10")
