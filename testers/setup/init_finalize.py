"""Starting and ending a job: init, finalize and global_exit."""

from typing import Any

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Tester

from ..common import only_pes
from ..memory.heap import acting_as_barrier, granted


class Init(Tester):
    """The library starts, numbers its PEs, carries a value round the ring, and ends cleanly."""

    name = "init"
    subjects = ("my_pe", "n_pes")
    levels = ("host",)
    axes = Axes(
        workarounds=Axis(
            (True, False),
            meaning="whether the backend makes its settings that avoid defects of the library",
        ),
        pes=only_pes(2, 1, 3),
    )

    def listed(self, case: Case) -> bool:
        if not case.workarounds:
            return False  # but for the named case, since each costs a launch
        return case.spelling in ("typed", "deprecated")  # the others start it as typed does

    def plain_family(self, case: Case) -> str:
        return "my_pe"

    def presets(self, level: str) -> dict[str, dict[str, Any]]:
        return {"founding": {}, "as_installed": {"workarounds": False}}

    def build(self, plan: Plan, case: Case) -> None:
        plan.own_launch(start_pes=case.spelling == "deprecated", workarounds=case.workarounds)
        plan.checks("GEN-9")
        everyone = plan.group().everyone
        source, dest = plan.source("mem", 8), plan.dest("mem", 8)
        plan.expect(everyone.my_pe(), on=plan.world, equals=lambda pe: pe, rule="API-3")
        plan.expect(everyone.n_pes(), on=plan.world, equals=plan.pes, rule="API-3")
        everyone.put(dest, source, 8, plan.next_pe)
        everyone.barrier_all()
        seen = everyone.snapshot(dest)
        plan.expect(
            seen, on=plan.world, equals=lambda pe: source.of(plan.previous_pe(pe)), rule="API-3"
        )


class Finalize(Tester):
    """Finalize waits for a late PE, and completes its puts."""

    name = "finalize"
    levels = ("host",)
    axes = Axes(
        leftovers=Axis(
            (False, True),
            quick=(False,),
            meaning="whether a block, a team and a used context are still alive",
        ),
        pes=only_pes(2, 3),
    )

    def listed(self, case: Case) -> bool:
        return not case.leftovers or case.pes == 2  # each case costs a launch

    def build(self, plan: Plan, case: Case) -> None:
        plan.own_launch()
        everyone = plan.group().everyone
        if case.leftovers:
            self._leave_objects(everyone)
        everyone.barrier_all()
        # Only static variables outlive the library. Its shutdown is slow, so be later than that.
        with acting_as_barrier(everyone, "GEN-9", "static", microseconds=100_000):
            everyone.finalize()

    def _leave_objects(self, everyone: Callers) -> None:
        plan, ctx = everyone.plan, everyone.new_context()
        block = granted(everyone, everyone.malloc(8)).pointee("mem", 8)
        source = plan.source("mem", 8, space="static")
        everyone.put(block, source, 8, plan.next_pe, ctx=ctx)
        everyone.quiet(ctx=ctx)
        if everyone.offers("team_split_strided"):
            everyone.team_split_strided("world", 0, 1, plan.pes, -1, plan.handle(), may_fail=True)


class ExitJob(Tester):
    """global_exit ends every PE, waiting or not, and the job has a caller's status."""

    name = "global_exit"
    levels = ("host",)
    axes = Axes(
        caller=Axis(("last", "first", "all"), quick=("last",), meaning="which PEs call it"),
        # Zero is the status that a launcher does not take for a reason to end the others.
        status=Axis(
            ("own", "zero"),
            quick=("own",),
            meaning="what they exit with: a status of their own, or zero",
        ),
        pes=only_pes(2, 3),
    )

    def plain_family(self, case: Case) -> str:
        return self.name

    def listed(self, case: Case) -> bool:
        few = case.status == "own" or case.caller == "last"  # each case costs a launch
        return bool(few and (case.pes == 3) == (case.caller == "first")) and case.spelling != "cxx"

    def build(self, plan: Plan, case: Case) -> None:
        world, everyone = plan.world, plan.group().everyone
        callers = {"first": world[:1], "last": world[-1:], "all": world}[case.caller]
        status = self._status if case.status == "own" else lambda pe: 0
        plan.own_launch(exit_codes=tuple(map(status, callers)))
        plan.checks("GEN-10")
        everyone.barrier_all()
        everyone.only(callers).delay()
        everyone.only(callers).global_exit(status)
        everyone.barrier_all()

    @staticmethod
    def _status(pe: int) -> int:
        """An exit status that no launcher gives by itself, as it does 1, 2 or a signal's."""
        return 40 + pe % 20
