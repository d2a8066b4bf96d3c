"""Several host threads of each PE that call the library at the same time."""

from functools import partial

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Serial, Tester, View

from ..one_sided import Flags, start_together


class HostThreads(Tester):
    """Threads put, complete, get and count at once, on contexts that they share or own."""

    name = "host_threads"
    subjects = ("put_nbi", "get", "quiet", "atomic_fetch_inc")
    levels = ("host",)
    axes = Axes(
        ctx=Axis(
            ("default", "shared", "private", "serialized"),
            meaning="the default context, one for all threads, or each its own with this option",
        ),
        host_threads=Axis((2, 4), low=1, high=64, meaning="threads on each PE"),
        count=Axis((1, 513), low=1),
        rounds=Axis((4, 100), quick=(4,), full=(5000,), low=1, high=1_000_000),
    )

    def listed(self, case: Case) -> bool:
        # Where threads outnumber cores, each round may cost a time slice.
        crowded = case.pes * case.host_threads > 4
        return not (crowded and case.rounds > self.axes["rounds"].default)

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds = case.rounds
        counter = plan.buffer("counter", "long", (), fill=0)
        counts = plan.register("long", (case.host_threads, case.rounds), name="count")
        shared = plan.host().everyone.new_context() if case.ctx == "shared" else None
        start_together(plan)
        for thread in plan.host_threads(case.host_threads):
            work = partial(self.work, thread.everyone, case, counter, counts[thread.number])
            if case.ctx in ("default", "shared"):
                work(shared)
            else:
                with thread.everyone.context(case.ctx) as own:
                    work(own)
        if shared:
            plan.host().everyone.ctx_destroy(shared)
        plan.expect_that(Serial(), counter, counts, on=plan.world, rule="AMO-1")

    def work(
        self, everyone: Callers, case: Case, counter: View, counts: View, ctx: View | None
    ) -> None:
        plan, shape = everyone.plan, (case.rounds, case.count)
        source, dest, back = (
            plan.buffer(name, "long", shape) for name in ("source", "dest", "got")
        )
        with everyone.repeat(case.rounds) as turn:
            everyone.put_nbi(dest[turn], source[turn], case.count, plan.next_pe, ctx=ctx)
            everyone.quiet(ctx=ctx)
            everyone.get(back[turn], dest[turn], case.count, plan.next_pe, ctx=ctx)
            everyone.atomic_fetch_inc(counter, 0, ctx=ctx, into=counts[turn])
        for pe in plan.world:
            plan.expect(dest, on=plan.next_pe(pe), equals=source.of(pe), rule="RMA-5")
        plan.expect(back, on=plan.world, equals=source.of, rule="ORD-3")


class ThreadWakeup(Tester):
    """A thread that waits holds up no other: its sibling sends the flag that ends a peer's wait."""

    name = "thread_wakeup"
    subjects = ("wait_until",)
    levels = ("host",)

    def build(self, plan: Plan, case: Case) -> None:
        source, dest, flags = plan.source("long", 9), plan.dest("long", 9), Flags(plan)
        waiters, senders = (thread.everyone for thread in plan.host_threads(2))
        flags.wait(waiters, plan.previous_pe)
        seen = waiters.snapshot(dest)
        senders.delay()
        senders.put(dest, source, len(source), plan.next_pe)
        senders.quiet()
        flags.post(senders, plan.next_pe)
        senders.quiet()
        plan.expect(
            seen, on=plan.world, equals=lambda pe: source.of(plan.previous_pe(pe)), rule="WAIT-1"
        )
