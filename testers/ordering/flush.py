"""Flush, which frees the sources of non-blocking puts without waiting for their delivery."""

from shmemtest.api import LEVELS, Axes, Axis, Case, Plan, Tester

from ..common import only_pes


class Flush(Tester):
    """After a flush, the source of a non-blocking put may be overwritten."""

    name = "flush"
    levels = LEVELS
    axes = Axes(count=Axis((4099, 1, 16, 1048576), quick=(4099,)), pes=only_pes(2, 3))

    def build(self, plan: Plan, case: Case) -> None:
        everyone = plan.group().everyone
        source, junk = plan.source("mem", case.count), plan.source("mem", case.count)
        dest = plan.dest("mem", case.count)
        everyone.put_nbi(dest, source, case.count, plan.next_pe)
        everyone.flush()
        everyone.overwrite(source, junk)
        everyone.quiet()
        plan.expect(
            dest, on=plan.world, equals=lambda pe: source.of(plan.previous_pe(pe)), rule="RMA-9"
        )
        plan.expect(source, on=plan.world, equals=junk.of, rule="API-2")
