"""Calls that let a library do less: a quiet for some PEs only, and sessions."""

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Tester, View

from ..common import only_pes
from ..one_sided import CONTEXTS, REMOTE_MEMORY, context_for


class PeQuiet(Tester):
    """After pe_quiet, what the caller sent to the listed PEs, or asked of them, is complete."""

    name = "pe_quiet"
    levels = ("host",)
    axes = Axes(
        call=("put_nbi", "put", "get_nbi", "atomic_set"),
        ctx=CONTEXTS,
        listed=Axis(
            ("last", "all", "self", "none"),
            hard=("last", "all"),
            meaning="the PEs that pe_quiet is given",
        ),
        count=Axis((513, 1, 65537), quick=(513,), low=1),
        remote=REMOTE_MEMORY,
    )

    def objection(self, case: Case) -> str | None:
        if case.call == "atomic_set" and case.count != 1:
            return "an atomic is on one element"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        """PE 0 has a row under way for every PE, and completes only some of them."""
        world, group = plan.world, plan.group()
        listed = {"last": world[-1:], "all": world[::-1], "self": world[:1]}.get(case.listed, ())
        caller, gets = group.on(0), case.call == "get_nbi"
        remote = plan.buffer("remote", "long", case.count, space=case.remote)
        local = plan.buffer("local", "long", (plan.pes, case.count))
        with context_for(caller, case) as ctx:
            for pe in world:
                if case.call == "atomic_set":
                    caller.atomic_set(remote, local[pe].of(0).array(), pe, ctx=ctx)
                else:
                    buffers = (local[pe], remote) if gets else (remote, local[pe])
                    caller.call(case.call, *buffers, case.count, pe, ctx=ctx)
            targets = plan.register("int", len(listed), name="pes", fill=listed) if listed else None
            caller.pe_quiet(targets, len(listed), ctx=ctx)
            if gets:
                for pe in listed:
                    plan.expect(
                        caller.snapshot(local[pe]), on=0, equals=remote.of(pe), rule="ORD-5"
                    )
            else:
                self.look_from_everywhere(group.everyone, remote, {pe: local[pe] for pe in listed})
            caller.quiet(ctx=ctx)
        for pe in world:
            if gets:
                plan.expect(local[pe], on=0, equals=remote.of(pe), rule="RMA-5")
            else:
                plan.expect(remote, on=pe, equals=local[pe].of(0), rule="ORD-3")

    def look_from_everywhere(self, everyone: Callers, remote: View, sent: dict[int, View]) -> None:
        plan = everyone.plan
        everyone.sync_all()  # it completes nothing
        for target, row in sent.items():
            got = plan.buffer("got", "long", len(remote))
            everyone.get(got, remote, len(remote), target)
            plan.expect(got, on=plan.world, equals=row.of(0), rule="ORD-5")
        everyone.sync_all()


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

        def right(pe: int) -> int:
            return (pe + 1) % plan.pes

        with context_for(everyone, case) as ctx:
            named = ctx or "default"
            if case.calls == "also_invalid":
                everyone.ctx_session_start("invalid", case.option, total)
            everyone.ctx_session_start(named, case.option, total)
            for row in range(2):  # the second replaces the first
                with everyone.repeat(updates) as i:
                    everyone.put_nbi(dest[i], source[row][i], 1, right, ctx=ctx)
                if row == 0:
                    everyone.fence(ctx=ctx)
                if row == 0 and case.calls == "started_twice":
                    everyone.ctx_session_start(named, "batch", -1)
            with everyone.repeat(updates):
                everyone.atomic_inc(counter, right, ctx=ctx)
            everyone.quiet(ctx=ctx)
            everyone.sync_all()
            seen, counted = everyone.snapshot(dest), everyone.snapshot(counter, final=False)
            everyone.sync_all()
            everyone.atomic_inc(counter, right, ctx=ctx)  # still under way as the session stops
            for _ in range(2 if case.calls == "stopped_twice" else 1):
                everyone.ctx_session_stop(named)
            if case.calls == "also_invalid":
                everyone.ctx_session_stop("invalid")
            everyone.quiet(ctx=ctx)
        for pe in plan.world:
            plan.expect(seen, on=right(pe), equals=source[1].of(pe), rule="CTX-6")
        plan.expect(counted, on=plan.world, equals=updates, rule="CTX-6")
        plan.expect(counter, on=plan.world, equals=updates + 1, rule="CTX-6")
