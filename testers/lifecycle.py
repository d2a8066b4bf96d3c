"""Starting and ending a job."""

from typing import Any

from shmemtest.api import Case, Plan, Tester


class Init(Tester):
    """The library starts, numbers its PEs, carries a value round the ring, and ends cleanly."""

    name = "init"
    subjects = ("my_pe", "n_pes")
    levels = ("host",)

    def presets(self, level: str) -> dict[str, dict[str, Any]]:
        return {"founding": {}}

    def build(self, plan: Plan, case: Case) -> None:
        plan.own_launch()
        plan.checks("GEN-9")
        everyone = plan.group().everyone
        source, dest = plan.source("mem", 8), plan.dest("mem", 8)
        plan.expect(everyone.my_pe(), on=plan.world, equals=lambda pe: pe, rule="API-3")
        plan.expect(everyone.n_pes(), on=plan.world, equals=plan.pes, rule="API-3")
        everyone.put(dest, source, 8, lambda pe: (pe + 1) % plan.pes)
        everyone.barrier_all()
        seen = everyone.snapshot(dest)
        plan.expect(
            seen, on=plan.world, equals=lambda pe: source.of((pe - 1) % plan.pes), rule="API-3"
        )
