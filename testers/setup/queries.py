"""What a library says about itself and the job: PE numbers, version, name, access and time."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from shmemtest.api import (
    HANDLE_KINDS,
    Agreed,
    Axes,
    Axis,
    Callers,
    Case,
    Each,
    Plan,
    Seen,
    Tester,
    Unsupported,
    View,
)

from ..common import each_of, only_pes

_LARGE_BYTES = 1 << 17
_INT_MAX = (1 << 31) - 1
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

    def crossings(self, level: str) -> list[dict[str, Sequence[Any]]]:
        """The thread level is also asked for where the library was started for one."""
        return [{"about": ("thread_level",), "amid": ("funneled", "busy_thread")}]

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
            if everyone.offers("ctx_create"):
                self._level_stays(everyone, answer)
        else:
            self._accessible(plan, case)

    def _level_stays(self, everyone: Callers, first: View) -> None:
        """The options of a context say how that is used, and leave the thread level alone."""
        plan = everyone.plan
        for option in ("serialized", "private"):
            again, change = plan.register("int", name="again"), plan.register(name="level_change")
            with everyone.context(option):
                everyone.query_thread(again)
            everyone.calc(again, "sub", first, into=change)
            plan.expect(change, on=plan.world, equals=0, rule="API-4")

    def _accessible(self, plan: Plan, case: Case) -> None:
        everyone, world = plan.group().everyone, plan.world
        if case.about == "pe":
            answers = plan.register("int64", plan.pes + 1, name="accessible")
            for place, pe in each_of(everyone, range(plan.pes + 1)):
                everyone.pe_accessible(pe, into=answers[place])
            plan.expect(answers, on=world, equals=[1] * plan.pes + [0], rule="API-4")
        else:
            inside = plan.buffer("object", "long", 8, space=case.about)[3:]
            answer = everyone.addr_accessible(inside, plan.next_pe)
            plan.expect(answer, on=world, equals=case.about != "private", rule="API-4")


def _used(everyone: Callers) -> View:
    """A private buffer after a large put and get, for which a library may have registered it."""
    plan = everyone.plan
    used = plan.buffer("used", "mem", _LARGE_BYTES, space="private")
    remote = plan.scratch("mem", _LARGE_BYTES, name="remote")
    everyone.put(remote, used, _LARGE_BYTES, plan.next_pe)
    everyone.quiet()
    everyone.get(used, remote, _LARGE_BYTES, plan.next_pe)
    return used


class QueryRefusal(Tester):
    """A query about a PE, an address or a context that there is not gives its defined refusal."""

    name = "query_refusal"
    subjects = ("pe_accessible", "addr_accessible", "team_translate_pe", "ctx_get_team")
    levels = ("host",)
    min_pes = 2
    axes = Axes(call=Axis(subjects, routine=True), pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        everyone, world = plan.group().everyone, plan.world
        # The last three are PE 0 to a library that keeps too few bits.
        strangers = (-1, plan.pes, plan.pes + 1, _INT_MAX, -_INT_MAX - 1, 1 << 16, 1 << 30)
        if case.call == "pe_accessible":
            for pe in strangers:
                plan.expect(everyone.pe_accessible(pe), on=world, equals=0, rule="API-4")
        elif case.call == "addr_accessible":
            addresses = [None, plan.buffer("own", "long", 8, space="private"), _used(everyone)]
            for call in filter(everyone.offers, ("malloc_address", "stack_address")):
                addresses.append(everyone.call(call).pointee("long", 1))
            for address, pe in product(addresses, (0, plan.pes - 1)):
                plan.expect(everyone.addr_accessible(address, pe), on=world, equals=0, rule="API-4")
        elif case.call == "team_translate_pe":
            self._translate(everyone, strangers)
        else:
            status = everyone.ctx_get_team("invalid", handle := plan.handle(), may_fail=True)
            plan.expect_that(Each("the status", "ne", 0), status, on=world, rule="CTX-1")
            plan.expect(handle[-1], on=world, equals=HANDLE_KINDS["invalid"], rule="CTX-1")

    def _translate(self, everyone: Callers, strangers: tuple[int, ...]) -> None:
        """A member that the other team lacks gives -1. A rank past the team's ends is only noted:
        the routine's page promises -1 for it too, but the annex on undefined behaviour does not.
        """
        plan = everyone.plan
        if not everyone.offers("team_translate_pe"):
            raise Unsupported("the library has no teams")
        team = plan.team("head")
        members, ranks = everyone.only(team), (len(team), *strangers)
        outsider = members.team_translate_pe("world", plan.world[-1], team)
        plan.expect(outsider, on=team, equals=-1, rule="TEAM-8")
        answers = plan.register("int64", len(ranks), name="translated")
        for place, rank in enumerate(ranks):
            members.team_translate_pe(team, rank, "world", into=answers[place])

        def describe(seen: Seen) -> str:
            pairs = zip(ranks, seen[team[0]].tolist(), strict=True)
            told = [f"{rank} becomes PE {pe}" for rank, pe in pairs if pe != -1]
            return f"in a team of {len(team)}, the rank {told[0]} and not -1" if told else ""

        plan.observe(describe, answers, on=team, rule="TEAM-8")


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
