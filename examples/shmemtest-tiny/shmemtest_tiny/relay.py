"""An example tester. It names no library, so it runs on every backend."""

from shmemtest.api import Axes, Axis, Case, Plan, Tester, define_rule

RELAY = define_rule("RELAY-1", "What a put and a barrier have delivered can be put onwards.")


class Relay(Tester):
    """A block that is passed round the ring, hop by hop, arrives whole at every PE."""

    name = "relay"
    subjects = ("put",)
    levels = ("host", "stream")
    timings = ("latency",)
    axes = Axes(count=(64, 0, 1, 17, 4099), hops=Axis((3, 1), low=1, high=100))

    def build(self, plan: Plan, case: Case) -> None:
        group = plan.timed(case.hops * case.count)[0] if case.timed else plan.group()
        everyone = group.everyone
        source = held = plan.source("mem", case.count)
        for hop in range(1, case.hops + 1):
            dest = plan.dest("mem", case.count)
            everyone.put(dest, held, case.count, lambda pe: (pe + 1) % plan.pes)
            everyone.barrier_all()
            seen = dest if case.timed else everyone.snapshot(dest)
            for pe in plan.world:
                plan.expect(seen, on=pe, equals=source.of((pe - hop) % plan.pes), rule=RELAY)
            held = dest

    measure = build
