"""Objects that were made before something befell the process, and are used afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Tester, View

from ..common import only_pes
from ..memory.full_heap import full_heap
from .uses import ON_CONTEXTS, Round, families_of

_ON_A_CONTEXT = (*ON_CONTEXTS, "get_nbi", "iget", "p", "g", "put_signal", "atomic_compare_swap")
_ON_A_TEAM = ("team_barrier", "team_sync", "broadcast", "fcollect", "alltoall", "sum_reduce")


@contextmanager
def _child(everyone: Callers) -> Iterator[View]:
    child = everyone.start_child()
    everyone.require(child, "gt", 0, "the machine refused a process")
    yield child
    everyone.end_child(child)


class Survivor(Tester):
    """A context or a team works as before while the heap is full or a child lives, and afterwards.

    A library that is short of memory, or is told of a fork, may take back what its objects need.
    """

    name = "survivor"
    subjects = tuple(name for call in (*_ON_A_CONTEXT, *_ON_A_TEAM) for name in families_of(call))
    levels = ("host",)
    in_quick = False
    axes = Axes(
        call=Axis((*_ON_A_CONTEXT, *_ON_A_TEAM), routine=True),
        event=Axis(
            ("full_heap", "fork"), routine=True, meaning="what happens in the object's life"
        ),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        if case.event == "full_heap":
            plan.checks("MEM-3")
        plan.tests(*families_of(case.call))
        everyone = plan.group().everyone
        team = plan.team("copy") if case.call in _ON_A_TEAM else None
        ctx = None if team else everyone.new_context()

        def use() -> None:
            with everyone.repeat(1) as turn:
                Round(everyone, case.call, turn=turn, ctx=ctx, team=team).write()
            everyone.barrier_all()

        use()
        with full_heap(everyone) if case.event == "full_heap" else _child(everyone):
            use()
        use()
        if ctx:
            everyone.ctx_destroy(ctx)
