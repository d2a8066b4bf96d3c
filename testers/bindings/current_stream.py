"""A binding must queue a call on the stream that it was given, or that is current."""

from shmemtest.api import Axes, Axis, Case, Operands, Plan, Tester, fold

from ..common import only_pes
from .array_views import require_binding

_PAUSE = 20_000  # microseconds: far longer than Python needs to queue the steps behind it


class CurrentStream(Tester):
    """A call sees what earlier work on its stream wrote, even if that stream is held up."""

    name = "current_stream"
    subjects = ("put", "put_nbi", "get", "broadcast", "sum_reduce")
    levels = ("stream",)
    axes = Axes(call=Axis(subjects, routine=True), pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        require_binding(plan)
        values = plan.buffer("values", "float", 64, fill=Operands("sum", plan.world))
        source, dest = plan.source("float", 64, fill=0), plan.dest("float", 64)
        everyone = plan.group().everyone
        everyone.delay(_PAUSE)
        everyone.overwrite(source, values)  # a call on another stream would come before this
        everyone.barrier_all()
        shift = 1 if case.call == "get" else -1
        expected = [values.of((pe + shift) % plan.pes) for pe in plan.world]
        if case.call == "broadcast":
            everyone.broadcast(plan.team(), dest, source, 64, 0)
            expected = [values.of(0)] * plan.pes
        elif case.call == "sum_reduce":
            everyone.sum_reduce(plan.team(), dest, source, 64)
        else:
            everyone.call(case.call, dest, source, 64, plan.next_pe)
        everyone.quiet()
        everyone.barrier_all()
        total = fold("sum", map(values.of, plan.world))
        equals = total if case.call == "sum_reduce" else expected.__getitem__
        plan.expect(everyone.snapshot(dest), on=plan.world, equals=equals, rule="STREAM-1")
        plan.expect(source, on=plan.world, equals=values.of, rule="STREAM-1")
