"""Each kind of call queued on one stream, and checked by a copy that is queued behind it."""

from functools import partial
from typing import Any

from shmemtest.api import Axes, Axis, Case, Plan, Tester, View

from ..common import LATE, arrive


def _block_for(blocks: View, sender: int, receiver: int) -> Any:
    return blocks[receiver].of(sender)


class OnStream(Tester):
    """The nine stream calls, in rounds on one stream, each take effect in stream order."""

    name = "on_stream"
    size_per_pe = True
    subjects = ("*",)
    levels = ("stream",)
    timings = ("latency",)
    axes = Axes(
        count=Axis((64, 1, 17, 4097, 65537), quick=(17,)),
        rounds=Axis((3, 1), low=1, high=1000),
        late=LATE,
    )

    def presets(self, level: str) -> dict[str, dict[str, Any]]:
        return {"founding": {}}

    def build(self, plan: Plan, case: Case) -> None:
        world, signal = plan.team(), plan.signal()
        if case.timed:  # three transfers, a broadcast, and a block for each PE
            everyone = plan.timed((4 + plan.pes) * case.count)[0].everyone
        else:
            everyone = plan.group().everyone
            arrive(everyone, world, case.late)
        rounds = plan.rounds = 1 if case.timed else case.rounds

        def expect(dest: View, source: View, owner: Any, rule: str) -> None:
            seen = dest if case.timed else everyone.snapshot(dest)
            plan.expect(seen, on=world, equals=lambda pe: source.of(owner(pe)), rule=rule)

        def one_round(number: int) -> None:
            count, root = case.count, number % plan.pes
            source, blocks = plan.source("mem", count), plan.source("mem", (plan.pes, count))
            put, got, signalled, spread = (
                plan.buffer(name, "mem", count) for name in ("put", "got", "signalled", "broadcast")
            )
            exchanged = plan.buffer("exchanged", "mem", (plan.pes, count))
            everyone.put(put, source, count, plan.next_pe)
            everyone.quiet()
            everyone.get(got, put, count, plan.next_pe)
            expect(got, source, lambda pe: pe, "STREAM-1")
            everyone.put_signal(signalled, source, count, signal, number + 1, "set", plan.next_pe)
            everyone.signal_wait_until(signal, "ge", number + 1)
            expect(signalled, source, plan.previous_pe, "SIG-1")
            everyone.broadcast(world, spread, source, count, root)
            expect(spread, source, lambda _: root, "COL-10")
            everyone.alltoall(world, exchanged, blocks, count)
            seen = exchanged if case.timed else everyone.snapshot(exchanged)
            for peer in world:
                sent = partial(_block_for, blocks, peer)
                plan.expect(seen[peer], on=world, equals=sent, rule="COL-13")
            everyone.barrier_all()
            expect(put, source, plan.previous_pe, "ORD-6")
            everyone.sync_all()

        for number in range(rounds):
            one_round(number)
        plan.expect(signal, on=world, equals=rounds, rule="SIG-4")

    measure = build
