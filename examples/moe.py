"""A tester in one file: shmemtest run examples/moe.py"""

from shmemtest.api import Axes, Case, Plan, Tester


class Dispatch(Tester):
    """Each expert's PE has every PE's tokens for it, once their signals have come."""

    name = "dispatch"
    subjects = ("put_signal",)
    axes = Axes(tokens=(4, 1), hidden=(64, 7))

    def build(self, plan: Plan, case: Case) -> None:
        shape = (plan.pes, case.tokens, case.hidden)
        outbox = plan.source("float", shape)  # by expert
        inbox = plan.dest("float", shape)  # by sender
        arrived = plan.signal()
        group = plan.group()
        for pe in plan.world:
            me = group.on(pe)
            for expert in plan.world:
                for token in range(case.tokens):
                    to, row = inbox[pe, token], outbox[expert, token]
                    me.put_signal(to, row, case.hidden, arrived, 1, "add", expert)
            me.signal_wait_until(arrived, "eq", plan.pes * case.tokens)
            seen = me.snapshot(inbox)
            for sender in plan.world:
                plan.expect(seen[sender], on=pe, equals=outbox[pe].of(sender), rule="SIG-1")
        plan.expect(arrived, on=plan.world, equals=plan.pes * case.tokens, rule="SIG-1")
