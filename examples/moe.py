"""A tester in one file: shmemtest run examples/moe.py"""

from shmemtest.api import Axes, Case, Plan, Tester


class Dispatch(Tester):
    """Each expert's PE has every PE's tokens for it, once it has counted their flags."""

    name = "dispatch"
    subjects = ("put", "fence")
    levels = ("host", "wg")
    axes = Axes(tokens=(4, 1), hidden=(64, 7))

    def build(self, plan: Plan, case: Case) -> None:
        shape = (plan.pes, case.tokens, case.hidden)
        outbox = plan.source("float", shape)  # by expert
        inbox = plan.dest("float", shape)  # by sender
        arrived = plan.buffer("arrived", "int", (), fill=0)
        group = plan.group()
        for pe in plan.world:
            me = group.on(pe)
            for expert in plan.world:
                for token in range(case.tokens):
                    me.put(inbox[pe, token], outbox[expert, token], case.hidden, expert)
                me.fence()
                me.atomic_inc(arrived, expert)
            me.quiet()
            me.wait_until(arrived, "eq", plan.pes)
            seen = me.snapshot(inbox)
            for sender in plan.world:
                plan.expect(seen[sender], on=pe, equals=outbox[pe].of(sender), rule="ORD-1")
        plan.expect(arrived, on=plan.world, equals=plan.pes, rule="AMO-1")
