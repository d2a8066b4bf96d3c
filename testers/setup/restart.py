"""Initializing a library that is already running, or that has been finalized."""

from shmemtest.api import Axes, Axis, Callers, Case, Each, Plan, Tester, View

from ..common import only_pes
from ..memory.heap import acting_as_barrier, expect_from_previous, granted, put_to_next

_BYTES = 4099
_STARTS = Axis(("init", "init_thread"), routine=True)


def start(everyone: Callers, call: str) -> None:
    if call == "init":
        everyone.init_again()
    else:
        everyone.init_thread_again("single", everyone.plan.register("int", name="provided"))


def expect_running(everyone: Callers, running: bool) -> None:
    plan = everyone.plan
    answer = plan.register("int", name="initialized", fill=int(not running))
    everyone.query_initialized(answer)
    judge = Each("what query_initialized gives", "ne" if running else "eq", 0)
    plan.expect_that(judge, answer, on=plan.world, rule="GEN-13")


def use_and_free(everyone: Callers, block: View) -> None:
    """Check that a put into this heap block arrives, and then free the block."""
    source, memory = (
        everyone.plan.source("mem", _BYTES, space="static"),
        block.pointee("mem", _BYTES),
    )
    put_to_next(everyone, memory, source)
    everyone.barrier_all()
    expect_from_previous(everyone, memory, source, "GEN-12")
    everyone.free(block)


class Initialized(Tester):
    """query_initialized gives nonzero in any thread while the library runs, and then zero."""

    name = "query_initialized"
    levels = ("host",)
    axes = Axes(
        moment=Axis(("running", "threads", "ended"), meaning="when it is asked"), pes=only_pes(2)
    )

    def build(self, plan: Plan, case: Case) -> None:
        for group in plan.host_threads(3) if case.moment == "threads" else plan.groups():
            if case.moment == "ended":
                plan.own_launch()
                group.everyone.finalize()
            expect_running(group.everyone, case.moment != "ended")


class NestedInit(Tester):
    """An inner finalize is a barrier, and heap blocks, teams and contexts outlive it."""

    name = "nested_init"
    subjects = ("init*_again", "inner_finalize")
    levels = ("host",)
    axes = Axes(
        call=_STARTS,
        depth=Axis((1, 3), hard=(3,), low=1, high=100, meaning="how many inner starts there are"),
        pes=only_pes(2, 3),
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.own_launch()
        team, everyone = plan.team("copy", contexts=1), plan.group().everyone
        source, dest = plan.source("long", 9), plan.dest("long", 9)
        for _ in range(case.depth):
            start(everyone, case.call)
        block = granted(everyone, everyone.malloc(_BYTES))
        with everyone.context(team=team) as ctx:
            for _ in range(case.depth):
                with acting_as_barrier(everyone, "GEN-12"):
                    everyone.inner_finalize()
                expect_running(everyone, True)
            everyone.put(dest, source, len(source), plan.next_pe, ctx=ctx)
            everyone.quiet(ctx=ctx)
        everyone.sync(team)
        expect_from_previous(everyone, dest, source, "GEN-12")
        use_and_free(everyone, block)


class Restart(Tester):
    """After its last finalize the library starts again, with the same PEs and a working heap."""

    name = "restart"
    subjects = ("init*_again",)
    levels = ("host",)
    axes = Axes(call=_STARTS, pes=only_pes(2, 3))

    def build(self, plan: Plan, case: Case) -> None:
        """Only static variables outlive the library, so the plan keeps nothing on the heap."""
        plan.own_launch()
        everyone = plan.group().everyone
        for _ in range(2):
            everyone.finalize()
            expect_running(everyone, False)
            start(everyone, case.call)
            expect_running(everyone, True)
            plan.expect(everyone.my_pe(), on=plan.world, equals=lambda pe: pe, rule="GEN-12")
            use_and_free(everyone, granted(everyone, everyone.malloc(_BYTES)))
        everyone.finalize()
