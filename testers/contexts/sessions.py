"""Sessions, which tell a library that it may batch the operations on a context."""

from shmemtest.api import Axes, Axis, Case, Plan, Tester

from ..common import only_pes
from ..one_sided import CONTEXTS, context_for


class Session(Tester):
    """Whatever a session's hints, its puts and atomics arrive in order, and by the next quiet."""

    name = "session"
    subjects = ("ctx_session_*",)
    levels = ("host",)
    axes = Axes(
        ctx=CONTEXTS,
        option=Axis(("batch", "none"), meaning="the session's option"),
        total_ops=Axis(
            ("exact", "unset", "too_few", "too_many"),
            meaning="how the hint compares with the operations made",
        ),
        calls=Axis(
            ("paired", "started_twice", "stopped_twice", "also_invalid"),
            meaning="how the starts and stops are paired",
        ),
        updates=Axis(
            (17, 1, 300), quick=(17,), low=1, high=1_000_000, meaning="updates in the session"
        ),
        pes=only_pes(2, 1, 3),
    )

    def build(self, plan: Plan, case: Case) -> None:
        everyone, updates = plan.group().everyone, case.updates
        source, dest = plan.source("long", (2, updates)), plan.dest("long", updates)
        counter = plan.buffer("counter", "long", (), fill=0)
        exact = 3 * updates + 1
        total = {"exact": exact, "unset": -1, "too_few": 1, "too_many": 1 << 40}[case.total_ops]
        with context_for(everyone, case) as ctx:
            named = ctx or "default"
            if case.calls == "also_invalid":
                everyone.ctx_session_start("invalid", case.option, total)
            everyone.ctx_session_start(named, case.option, total)
            for row in range(2):  # the second replaces the first
                with everyone.repeat(updates) as i:
                    everyone.put_nbi(dest[i], source[row][i], 1, plan.next_pe, ctx=ctx)
                if row == 0:
                    everyone.fence(ctx=ctx)
                if row == 0 and case.calls == "started_twice":
                    everyone.ctx_session_start(named, "batch", -1)
            with everyone.repeat(updates):
                everyone.atomic_inc(counter, plan.next_pe, ctx=ctx)
            everyone.quiet(ctx=ctx)
            everyone.sync_all()
            seen, counted = everyone.snapshot(dest), everyone.snapshot(counter, final=False)
            everyone.sync_all()
            # This one is still under way as the session stops.
            everyone.atomic_inc(counter, plan.next_pe, ctx=ctx)
            for _ in range(2 if case.calls == "stopped_twice" else 1):
                everyone.ctx_session_stop(named)
            if case.calls == "also_invalid":
                everyone.ctx_session_stop("invalid")
            everyone.quiet(ctx=ctx)
        for pe in plan.world:
            plan.expect(seen, on=plan.next_pe(pe), equals=source[1].of(pe), rule="CTX-6")
        plan.expect(counted, on=plan.world, equals=updates, rule="CTX-6")
        plan.expect(counter, on=plan.world, equals=updates + 1, rule="CTX-6")
