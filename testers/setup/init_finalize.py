"""Starting and ending a job, and what a library says about itself."""

from typing import Any

from shmemtest.api import Agreed, Axes, Axis, Case, Each, Plan, Seen, Tester

from ..common import only_pes
from ..memory.heap import acting_as_barrier

_NAME_BYTES = 1024  # several times any library's SHMEM_MAX_NAME_LEN


class Init(Tester):
    """The library starts, numbers its PEs, carries a value round the ring, and ends cleanly."""

    name = "init"
    subjects = ("my_pe", "n_pes")
    levels = ("host",)
    axes = Axes(pes=only_pes(2, 1, 3))

    def listed(self, case: Case) -> bool:
        return case.spelling in ("typed", "deprecated")  # no other starts the library differently

    def plain_family(self, case: Case) -> str:
        return "my_pe"

    def presets(self, level: str) -> dict[str, dict[str, Any]]:
        return {"founding": {}}

    def build(self, plan: Plan, case: Case) -> None:
        plan.own_launch(start_pes=case.spelling == "deprecated")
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


class Finalize(Tester):
    """Finalize waits for a late PE, and completes its puts."""

    name = "finalize"
    levels = ("host",)
    axes = Axes(pes=only_pes(2, 3))

    def build(self, plan: Plan, case: Case) -> None:
        plan.own_launch()
        everyone = plan.group().everyone
        everyone.barrier_all()
        # Only static variables outlive the library. Its shutdown is slow, so be later than that.
        with acting_as_barrier(everyone, "GEN-9", "static", microseconds=100_000):
            everyone.finalize()


class GlobalExit(Tester):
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
        """Not one that a launcher makes up: 1, 2, or a signal's."""
        return 40 + pe % 20


class PeNumbers(Tester):
    """Each PE has its own number from 0, and all know how many there are."""

    name = "pe_numbers"
    subjects = ("my_pe", "n_pes")
    levels = ("host", "thread")

    def plain_family(self, case: Case) -> str:
        return "my_pe"

    def build(self, plan: Plan, case: Case) -> None:
        everyone = plan.group().everyone
        plan.expect(everyone.my_pe(), on=plan.world, equals=lambda pe: pe, rule="API-3")
        plan.expect(everyone.n_pes(), on=plan.world, equals=plan.pes, rule="API-3")


class Query(Tester):
    """Version, name, thread level and accessibility have answers that fit the job."""

    name = "query"
    subjects = ("info_*", "query_thread", "*_accessible")
    levels = ("host",)
    axes = Axes(
        about=Axis(
            ("version", "name", "thread_level", "pe", "heap", "static", "private"),
            meaning="what is asked; for a kind of memory, whether it is accessible",
        ),
        pes=only_pes(2, 3),
    )
    aliases = {"library_info": "host"}

    def build(self, plan: Plan, case: Case) -> None:
        everyone, world = plan.group().everyone, plan.world
        if case.about == "version":
            answer = plan.register("int", 2, name="version", fill=-1)
            everyone.info_get_version(answer[0], answer[1])
            plan.expect_that(Each("the major version", "ge", 1), answer[0], on=world, rule="API-4")
            plan.expect_that(Each("the minor version", "ge", 0), answer[1], on=world, rule="API-4")
            plan.expect_that(Agreed("the version"), answer, on=world, rule="API-4")
        elif case.about == "name":
            answer = plan.register("uchar", _NAME_BYTES, name="name", fill=255)
            everyone.info_get_name(answer)
            plan.expect_that(name_fault, answer, on=world, rule="API-4")
        elif case.about == "thread_level":
            answer = plan.register("int", name="provided", fill=-1)
            everyone.query_thread(answer)
            for judge in (Each("the thread level", "ne", -1), Agreed("the thread level")):
                plan.expect_that(judge, answer, on=world, rule="API-4")
        else:
            self._accessible(plan, case)

    def _accessible(self, plan: Plan, case: Case) -> None:
        everyone, world = plan.group().everyone, plan.world
        if case.about == "pe":
            for pe in range(plan.pes + 1):
                plan.expect(everyone.pe_accessible(pe), on=world, equals=pe in world, rule="API-4")
        else:
            inside = plan.buffer("object", "long", 8, space=case.about)[3:]
            answer = everyone.addr_accessible(inside, lambda pe: (pe + 1) % plan.pes)
            plan.expect(answer, on=world, equals=case.about != "private", rule="API-4")


def name_fault(names: Seen) -> str | None:
    for pe, name in names.items():
        text, ended, _ = name.tobytes().partition(b"\0")
        if not ended or not text or b"\xff" in text:
            return f"PE {pe}: the name is {'empty' if not text else 'not terminated'}"
    return None
