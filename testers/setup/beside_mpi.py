"""Starting and ending the library in a program that uses MPI too."""

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Seen, Tester, Unsupported

from ..common import only_pes
from ..memory.heap import expect_from_previous, put_to_next


def use_mpi(everyone: Callers, rule: str) -> None:
    plan = everyone.plan
    plan.expect(everyone.mpi_total(lambda pe: pe), on=plan.world, equals=sum(plan.world), rule=rule)


def use_library(everyone: Callers, rule: str) -> None:
    """Only static variables outlive the library, so the data lies in those."""
    source, dest = (everyone.plan.buffer(n, "mem", 8, space="static") for n in ("source", "dest"))
    put_to_next(everyone, dest, source)
    everyone.barrier_all()
    expect_from_previous(everyone, dest, source, rule)


class BesideMpi(Tester):
    """The library and MPI start in either order, work side by side, and end in either order.

    OpenSHMEM 1.4 leaves the order open. An older library may end MPI with itself, which is noted.
    """

    name = "beside_mpi"
    subjects = ("finalize",)
    levels = ("host",)
    in_quick = False
    axes = Axes(
        starts_first=Axis(("mpi", "library"), meaning="which of the two is started first"),
        ends_first=Axis(("library", "mpi"), meaning="which of the two is ended first"),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        if not plan.contract.offers("mpi_init"):
            raise Unsupported("the library's compiler links no MPI")
        plan.own_launch()
        plan.checks("API-3")
        everyone = plan.group().everyone
        if case.starts_first == "mpi":
            plan.mpi_first()
        else:
            running = everyone.mpi_initialized()
            with everyone.when(running, "eq", 0):
                everyone.mpi_init()
            plan.observe(_has_started, running, on=plan.world, rule="MPI-1")
        for _ in range(2):
            use_mpi(everyone, "MPI-1")
            use_library(everyone, "MPI-1")
        if case.ends_first == "mpi":
            everyone.mpi_finalize()
            use_library(everyone, "MPI-2")
            everyone.finalize()
            return
        everyone.finalize()
        ended = everyone.mpi_finalized(into=plan.register(name="mpi_has_ended"))
        with everyone.when(ended, "eq", 0):
            everyone.mpi_total(0)
            everyone.mpi_finalize()
        if plan.contract.version >= "1.5":
            plan.expect(ended, on=plan.world, equals=0, rule="MPI-2")
        else:
            plan.observe(_has_ended, ended, on=plan.world, rule="MPI-1")


def _has_started(running: Seen) -> str:
    started = any(running.values())
    return "the library starts MPI itself, so a later MPI_Init would be an error" if started else ""


def _has_ended(ended: Seen) -> str:
    has_ended = any(ended.values())
    return "finalize ends MPI too, so a later MPI_Finalize would be an error" if has_ended else ""
