"""One-sided calls that a kernel makes on network queue pairs, which the host has created for it."""

from shmemtest.api import DEVICE_LEVELS, Axes, Axis, Callers, Case, Plan, Tester, View

from ..common import only_pes
from ..one_sided import types_of

_SCALAR = ("p", "g")
_CALLS = ("put", "put_nbi", "get", "get_nbi", "put_signal", "put_signal_nbi", *_SCALAR)


def new_queue_pairs(plan: Plan, count: int) -> View:
    host, handles = plan.host().everyone, plan.register("int", count, name="qp")
    status = host.qp_create(count, handles, may_fail=True)
    host.require(status, "eq", 0, "the library refused a queue pair, as it may")
    return handles


class QueuePair(Tester):
    """A transfer on a queue pair is complete after a quiet on that queue pair and PE."""

    name = "queue_pair"
    subjects = ("qp_*",)
    levels = DEVICE_LEVELS
    axes = Axes(
        call=Axis(_CALLS, routine=True, quick=("put_nbi", "get")),
        dtype=types_of("qp_put", "long", "float"),
        count=Axis((1, 0, 33, 4099), hard=(33, 1), quick=(33,)),
        pes=only_pes(2, 3),
    )

    def objection(self, case: Case) -> str | None:
        if case.call in _SCALAR and (case.count != 1 or case.level != "thread"):
            return f"{case.call} is one thread's call, on one element"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        qps = new_queue_pairs(plan, 1)
        everyone, gets = plan.group().everyone, case.call.startswith("g")
        source, dest = plan.source(case.dtype, case.count), plan.dest(case.dtype, case.count)
        if case.call == "g":
            dest = everyone.qp_g(source, plan.next_pe, qps[0])
        elif case.call == "p":
            everyone.qp_p(dest, lambda pe: source.of(pe).array(), plan.next_pe, qps[0])
        elif "signal" in case.call:
            update = (signal := plan.signal(fill=2), 5, "add")
            everyone.call(
                f"qp_{case.call}", dest, source, case.count, *update, plan.next_pe, qps[0]
            )
            if case.count:
                plan.expect(signal, on=plan.world, equals=7, rule="SIG-4")
            else:
                plan.ignore(signal)
        else:
            everyone.call(f"qp_{case.call}", dest, source, case.count, plan.next_pe, qps[0])
        if case.call not in ("get", "g"):
            everyone.qp_quiet(plan.next_pe, qps, 1)
        if not gets:
            everyone.sync_all()
        plan.expect(
            dest if case.call == "g" else everyone.snapshot(dest),
            on=plan.world,
            equals=lambda pe: source.of((pe + (1 if gets else -1)) % plan.pes),
            rule="QP-1",
        )


class QueuePairFence(Tester):
    """A fence on a queue pair makes its earlier puts to a PE arrive before a later signal."""

    name = "queue_pair_fence"
    subjects = ("qp_fence", "qp_signal_op")
    levels = DEVICE_LEVELS
    min_pes = 2
    axes = Axes(
        count=Axis((513, 1, 8193), quick=(513,), low=1),
        rounds=Axis((16,), full=(500,), low=1, high=100_000),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        qps, group, far = new_queue_pairs(plan, 1), plan.group(), plan.pes - 1
        writer, reader = group.on(0), group.on(far)
        plan.rounds, shape = case.rounds, (case.rounds, case.count)
        source, dest = plan.source("long", shape), plan.dest("long", shape)
        seen, signal = plan.record("long", shape), plan.signal()

        def tell(sender: Callers, pe: int) -> None:
            sender.qp_signal_op(signal, 1, "add", pe, qps[0])
            sender.qp_quiet(pe, qps, 1)

        with group.on({0, far}).repeat(case.rounds) as turn:
            writer.qp_put_nbi(dest[turn], source[turn], case.count, far, qps[0])
            writer.qp_fence(far, qps, 1)
            tell(writer, far)
            reader.signal_wait_until(signal, "gt", turn)
            reader.snapshot(dest[turn], into=seen[turn])
            tell(reader, 0)  # so that every round is a race
            writer.signal_wait_until(signal, "gt", turn)
        for view in (seen, dest):
            plan.expect(view, on=far, equals=source.of(0), rule="QP-2")
        plan.expect(signal, on={0, far}, equals=case.rounds, rule="SIG-4")


class QueuePairContention(Tester):
    """Additions to one signal, on the queue pairs of every PE at once, are all counted."""

    name = "queue_pair_contention"
    subjects = ("qp_put_signal", "qp_put_signal_nbi", "qp_signal_op")
    levels = ("thread",)
    min_pes = 2
    in_quick = False
    axes = Axes(
        call=Axis(subjects, routine=True),
        rounds=Axis((100,), low=1, high=100_000),
        pes=only_pes(2, 3),
    )

    def build(self, plan: Plan, case: Case) -> None:
        qps, plan.rounds, signal = new_queue_pairs(plan, 1), case.rounds, plan.signal()
        riders = plan.scratch("long", (plan.pes, case.rounds), name="riders")
        source, everyone = plan.source("long", 1), plan.group().everyone
        with everyone.repeat(case.rounds) as turn:
            data = (lambda pe: riders[pe][turn], source, 1) if "put" in case.call else ()
            everyone.call(case.call, *data, signal, 1, "add", 0, qps[0])
        everyone.qp_quiet(0, qps, 1)
        plan.expect(signal, on=0, equals=plan.pes * case.rounds, rule="SIG-4")
