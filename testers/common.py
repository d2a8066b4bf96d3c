"""Axes and steps that several families of testers share."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from shmemtest.api import TEAM_SHAPES, Axis, Callers, Case, Plan, Team, Tester, View

# Nothing, one, and either side of the widths that copies are cut into: vector, wave, workgroup,
# page and message. The largest is odd and past 1 MiB for any type.
EDGES = (1, 0, 2, 3, 15, 16, 17, 31, 33, 63, 64, 65, 255, 257, 1023, 1025, 4097, 65537, 1048579)
COUNTS = Axis(EDGES, hard=(33, 4099, 0))
SOURCE_OFFSETS = Axis(
    (0, 1, 3), hard=(1, 0), high=4096, meaning="elements by which the source is misaligned"
)
DEST_OFFSETS = Axis(
    (0, 1, 3), hard=(0, 1), high=4096, meaning="elements by which the destination is misaligned"
)
TEAMS = Axis(TEAM_SHAPES, hard=("world", "tail"), quick=("world", "tail", "even"))
ROOTS = Axis(range, hard=(1,), high=255)
# A late member sleeps, unless it computes, or polls inside the library and so drives its progress.
LATE = Axis(
    ("nobody", "first", "last", "first_computing", "last_polling", "first_polling"),
    quick=("nobody", "first", "last_polling"),
    meaning="which member comes late: asleep, computing or polling",
)
_VIA = Axis((), routine=True, meaning="whether the call takes a team, an active set or a context")
_POLLS = 4
MANY_PES = (5, 6, 7, 8)
PEERS = Axis(("next", "self", "previous"), meaning="the PE that each PE aims at")


def switch(meaning: str) -> Axis:
    return Axis((False, True), meaning=meaning)


def only_pes(*counts: int) -> Axis:
    """A `pes` axis for a tester whose cases are costly, or gain nothing from more PEs."""
    return Axis(counts, hard=counts[:1], quick=counts[:1], low=1, high=256)


def led_by(first: Iterable[str], names: Iterable[str]) -> tuple[str, ...]:
    """The names, with these at the front, where they carry the pairwise cases."""
    return tuple(dict.fromkeys((*first, *names)))


def arrive(members: Callers, team: Team, late: str) -> None:
    """Sync, as the rules ask before a collective, and then hold one member back."""
    members.sync(team)
    hold_back(members, team, late)


def hold_back(members: Callers, team: Team, late: str) -> None:
    if late != "nobody":
        be_late(members.only(team[0 if late.startswith("first") else -1]), late)


def be_late(callers: Callers, how: str, microseconds: int = 2000) -> None:
    """Asleep, unless `how` ends in `computing` or `polling`."""
    if not how.endswith("polling"):
        callers.delay(microseconds, busy=how.endswith("computing"))
        return
    plan, word = callers.plan, callers.plan.buffer("unset", "long", (), fill=0)
    with callers.repeat(_POLLS):
        callers.delay(microseconds // _POLLS)
        callers.quiet()
        if callers.scope == "host" and plan.contract.offers("test", "long"):
            callers.test(word, "ne", 0)


def peer_of(plan: Plan, case: Case, pe: int) -> int:
    """The PE that `pe` aims at, by the case's `peer` axis."""
    return (pe + {"next": 1, "self": 0, "previous": -1}[case.peer]) % plan.pes


def aiming_at(plan: Plan, case: Case, pe: int) -> int:
    """The PE that aims at `pe`."""
    return (2 * pe - peer_of(plan, case, pe)) % plan.pes


def context_if(
    callers: Callers, wanted: bool, team: Team | None = None
) -> AbstractContextManager[View | None]:
    """A new context, or None for the default one."""
    return callers.context(team=team) if wanted else nullcontext()


def objection_to_context(case: Case, wanted: bool) -> str | None:
    if wanted and (case.level == "stream" or case.values.get("callers", 1) > 1):
        return "a context belongs to the host or to a whole workgroup"
    if wanted and case.timed:
        return "calls are timed on the default context"
    return None


def team_via(plan: Plan, case: Case) -> Team:
    """A team of the case's shape, in the form that its `via` axis asks for."""
    return plan.team(case.team, active_set=case.via == "set", contexts=int(case.via == "ctx"))


def context_via(members: Callers, team: Team, case: Case) -> AbstractContextManager[View | None]:
    return context_if(members, case.via == "ctx", team)


class MemberTester(Tester):
    """A tester of calls that all members make. Its `via` axis says how they are named.

    That is by team, on the host also by active set, and in a kernel also with a context of the
    team. Only the host has static memory.
    """

    forms: tuple[str, ...] = ("team", "set", "ctx")

    def __init__(self) -> None:
        self._axes_by_level: dict[str, dict[str, Axis]] = {}

    def axes_at(self, level: str) -> dict[str, Axis]:
        if level not in self._axes_by_level:
            axes = self._axes_by_level[level] = dict(super().axes_at(level))
            other = {"host": "set", "stream": None}.get(level, "ctx")
            if forms := tuple(form for form in self.forms if form in ("team", other)):
                # Few libraries take a context, so such cases must not be the only ones of a pair.
                oldest = ("set",) * ("set" in forms)
                axes["via"] = replace(
                    _VIA, values=forms, carriers=int(other == "ctx"), oldest=oldest
                )
            if level != "host" and "memory" in axes:
                axes["memory"] = replace(axes["memory"], values=("heap",), hard=())
        return self._axes_by_level[level]

    def objection(self, case: Case) -> str | None:
        with_context = case.values.get("via") == "ctx"
        return objection_to_context(case, with_context) or super().objection(case)
