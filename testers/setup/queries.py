"""What a library says about itself and the job: PE numbers, version, name, access and time."""

from shmemtest.api import Agreed, Axes, Axis, Case, Each, Plan, Seen, Tester

from ..common import each_of, only_pes

_NAME_BYTES = 1024  # several times any library's SHMEM_MAX_NAME_LEN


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


class LibraryQueries(Tester):
    """Version, name, thread level and accessibility have answers that fit the job."""

    name = "query"
    surrounded = True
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
            answers = plan.register("int64", plan.pes + 1, name="accessible")
            for place, pe in each_of(everyone, range(plan.pes + 1)):
                everyone.pe_accessible(pe, into=answers[place])
            plan.expect(answers, on=world, equals=[1] * plan.pes + [0], rule="API-4")
        else:
            inside = plan.buffer("object", "long", 8, space=case.about)[3:]
            answer = everyone.addr_accessible(inside, lambda pe: (pe + 1) % plan.pes)
            plan.expect(answer, on=world, equals=case.about != "private", rule="API-4")


def name_fault(names: Seen) -> str | None:
    """What is wrong with the library's name, if anything. Its buffer starts as bytes of 255."""
    for pe, name in names.items():
        text, ended, _ = name.tobytes().partition(b"\0")
        if not ended or not text or b"\xff" in text:
            return f"PE {pe}: the name is {'empty' if not text else 'not terminated'}"
    return None


class Clock(Tester):
    """The library's clock, where it offers one, moves on while a PE waits."""

    name = "wtime"
    levels = ("host",)
    axes = Axes(pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        everyone, times = plan.group().everyone, plan.register("double", 2, name="seconds")
        everyone.wtime(dtype="double", into=times[0])
        everyone.delay()
        everyone.wtime(dtype="double", into=times[1])
        plan.expect_that(_standing_clock, times, on=plan.world, rule="API-4")


def _standing_clock(times: Seen) -> str | None:
    standing = ((pe, *read) for pe, read in times.items() if not read[0] < read[1])
    return next((f"PE {pe}: the clock went from {a} to {b}" for pe, a, b in standing), None)
