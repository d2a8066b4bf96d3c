"""Routines that a library may implement as no-ops: the deprecated cache routines, and pcontrol."""

from shmemtest.api import Axes, Axis, Case, Plan, Tester

from ..common import only_pes


class Inert(Tester):
    """The old cache routines and pcontrol change no data, and leave the library working."""

    name = "inert"
    subjects = (
        *("pcontrol", "set_cache_inv", "clear_cache_inv", "udcflush"),
        *("set_cache_line_inv", "clear_cache_line_inv", "udcflush_line"),
    )
    levels = ("host",)
    axes = Axes(call=Axis(subjects, routine=True), pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        everyone = plan.group().everyone
        source, dest = plan.source("mem", 64), plan.dest("mem", (2, 64))
        for turn in range(2):
            everyone.put(dest[turn], source, 64, plan.next_pe)
            everyone.barrier_all()
            if case.call == "pcontrol":
                everyone.call(case.call, turn)
            elif "line" in case.call:
                everyone.call(case.call, dest[turn])
            else:
                everyone.call(case.call)
            seen = everyone.snapshot(dest[turn])
            plan.expect(
                seen, on=plan.world, equals=lambda pe: source.of(plan.previous_pe(pe)), rule="API-2"
            )
