"""Slices and other views of an array, passed to a binding just as a user would pass them."""

from collections.abc import Callable

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Seen, Tester, Unsupported, View

from ..common import only_pes
from ..one_sided import types_of

_SIDE = 6
_VIEWS: dict[str, Callable[[View], View]] = {
    "whole": lambda array: array,
    "first_rows": lambda array: array[:2],
    "later_rows": lambda array: array[3:5],
    "columns": lambda array: array[:, :2],
    "block": lambda array: array[1:4, 2:5],
    "every_second": lambda array: array[::2],
    "transposed": lambda array: array.along(1),
}


def require_binding(plan: Plan, family: str = "array_put", dtype: str = "int") -> None:
    if not plan.contract.offers(family, dtype, plan.level):
        raise Unsupported("the library takes no such arrays: this is for a binding to Python")


class ArrayViews(Tester):
    """Given views of two arrays, a binding moves just their elements, or raises an exception."""

    name = "array_views"
    subjects = ("array_*",)
    levels = ("host", "stream")
    axes = Axes(
        call=Axis(("array_put", "array_get", "array_put_nbi", "array_broadcast"), routine=True),
        dtype=types_of("array_put", "int", "double"),
        view=Axis(
            (*_VIEWS, "one_transposed"),
            hard=("whole", "first_rows"),
            meaning="which view of each 6x6 array is passed",
        ),
        memory=Axis(
            ("allocated", "heap"),
            meaning="whether each array is an allocation of its own, or lies within a larger one",
        ),
        pes=only_pes(2, 3),
    )

    def build(self, plan: Plan, case: Case) -> None:
        require_binding(plan, case.call, case.dtype)
        rule = "ARRAY-2" if case.view == "one_transposed" else "ARRAY-1"
        of_dest = _VIEWS["whole" if case.view == "one_transposed" else case.view]
        of_source = _VIEWS[case.view.removeprefix("one_")]
        kept = [plan.buffer(name, case.dtype, (_SIDE, _SIDE)) for name in ("dest", "source")]
        arrays, blocks = kept, []
        if case.memory == "allocated":
            host = plan.host().everyone
            blocks = [host.malloc(each.nbytes) for each in kept]
            arrays = [self.filled(host, *pair) for pair in zip(blocks, kept, strict=True)]
            host.barrier_all()

        everyone = plan.group().everyone
        refused = self.move(everyone, case.call, of_dest(arrays[0]), of_source(arrays[1]))
        everyone.quiet()
        everyone.barrier_all()

        for block, array, copy in zip(blocks, arrays, kept, strict=False):
            host = plan.host().everyone
            host.overwrite(copy, array)
            host.free(block)
        plan.expect(
            of_dest(kept[0]),
            on=plan.world,
            equals=lambda pe: of_source(kept[1]).of(self.origin(plan, case.call, pe)),
            rule=rule,
        )

        def describe(seen: Seen) -> str:
            return "the library refused these views" if any(seen.values()) else ""

        plan.observe(describe, refused, on=plan.world, rule=rule)

    def filled(self, host: Callers, block: View, contents: View) -> View:
        """Return the block as an array like `contents`, with their data."""
        host.require(block, "ne", 0, "the library refused an allocation, as it may")
        memory = block.pointee(contents.dtype.name, contents.size)
        array = View(memory.buffer, 0, contents.shape, contents.strides)
        host.overwrite(array, contents)
        return array

    def origin(self, plan: Plan, call: str, pe: int) -> int:
        """The PE whose source a PE gets."""
        return {"array_broadcast": 1 % plan.pes, "array_get": plan.next_pe(pe)}.get(
            call, plan.previous_pe(pe)
        )

    def move(self, everyone: Callers, call: str, dest: View, source: View) -> View:
        """Make the call, and return whether it was refused.

        If it was, plain calls move the elements, so that the same is expected in either case.
        """
        plan, refused = everyone.plan, everyone.plan.register(name="refused")

        def peer(pe: int) -> int:
            return plan.next_pe(pe) if "put" in call else self.origin(plan, call, pe)

        team = [plan.team()] if call == "array_broadcast" else []
        everyone.call(call, *team, dest, source, peer, into=refused, may_fail=True)
        plain, size = "put" if "put" in call else "get", dest.dtype.size
        run = dest.shape[1] if dest.strides[1] == source.strides[1] == 1 else 1
        with everyone.when(refused, "ne", 0), everyone.repeat(len(dest)) as row:
            for column in range(0, dest.shape[1], run):
                ends = dest[:, column][row], source[:, column][row]
                everyone.call(plain, *ends, run * size, peer, dtype="mem")
        return refused
