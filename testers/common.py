"""Axes and steps that the testers of several chapters share."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from shmemtest.api import (
    FEW_PES,
    MAX_PES,
    TEAM_SHAPES,
    Axis,
    Callers,
    Case,
    Plan,
    Team,
    Tester,
    View,
)

# These counts are 0, 1, and those on either side of the widths that copies are cut into: vector,
# wave, workgroup, page and message. The largest is odd, and past 1 MiB for any type.
EDGES = (1, 0, 2, 3, 15, 16, 17, 31, 33, 63, 64, 65, 255, 257, 1023, 1025, 4097, 65537, 1048579)
COUNTS = Axis(EDGES, hard=(33, 4099, 0))
SOURCE_OFFSETS = Axis(
    (0, 1, 3), hard=(1, 0), high=4096, meaning="elements by which the source is misaligned"
)
DEST_OFFSETS = Axis(
    (0, 1, 3), hard=(0, 1), high=4096, meaning="elements by which the destination is misaligned"
)
TEAMS = Axis(TEAM_SHAPES, hard=("world", "tail"), quick=("world", "tail", "even"))
# A late member sleeps, unless it computes, or polls inside the library and so drives its progress.
LATE = Axis(
    ("nobody", "first", "last", "first_computing", "last_polling", "first_polling"),
    quick=("nobody", "first", "last_polling"),
    meaning="which member comes late: asleep, computing or polling",
)
_VIA = Axis((), routine=True, meaning="whether the call takes a team, an active set or a context")
_POLLS = 4
REUSED_ELEMENTS = 4096
"""How much of a source's end is overwritten after a call. A late reader would still need it."""
LARGE_AMID = ("exhaustion", "fork", "signals", "mpi", "busy_thread")
"""A large call may take scratch memory, register pages, block, or use MPI, unlike a small one."""
BITWISE = tuple(f"atomic_{form}{op}" for form in ("", "fetch_") for op in ("and", "or", "xor"))
MANY_PES = (5, 6, 7, 8)
MAX_PES_IN_PAIRS = 256
"""The `max_pes` of a tester whose plan has steps or checks for each pair of PEs."""
_PEER_STEPS = {"next": 1, "self": 0, "previous": -1}
PEERS = Axis(tuple(_PEER_STEPS), meaning="the PE that each PE aims at")


def _some_ranks(pes: int) -> Iterable[int]:
    """Every rank of a small job. Of a large one, a few at each end and in the middle."""
    if pes <= MANY_PES[-1]:
        return range(pes)
    return 0, 1, 2, pes // 2, pes - 2, pes - 1


ROOTS = Axis(_some_ranks, hard=(1,), high=MAX_PES - 1)


def switch(meaning: str) -> Axis:
    """An axis with the values no and yes."""
    return Axis((False, True), meaning=meaning)


def only_pes(*counts: int) -> Axis:
    """A `pes` axis for a tester whose cases are costly, or gain nothing from more PEs."""
    return Axis(counts, hard=counts[:1], quick=counts[:1], low=1, high=MAX_PES)


def starting_with(first: Iterable[str], names: Iterable[str]) -> tuple[str, ...]:
    """`names`, with `first` moved to the front. Suites pair an axis's first values with others."""
    return tuple(dict.fromkeys((*first, *names)))


def each_of(callers: Callers, pes: range) -> Iterator[tuple[int | View, int | View]]:
    """Like `enumerate(pes)`, for steps that every caller takes once for each of these PEs.

    For many PEs it writes a loop and yields its registers once, so that the plan stays small.
    """
    if len(pes) <= FEW_PES:
        yield from enumerate(pes)
        return
    with callers.repeat(len(pes)) as rank:
        scaled = rank if pes.step == 1 else callers.calc(rank, "mul", pes.step)
        yield rank, callers.calc(scaled, "add", pes.start) if pes.start else scaled


def cell(callers: Callers, table: View, row: int | View, column: View) -> View:
    """`table[row][column]` of a dense table, even if both indices are registers."""
    if isinstance(row, int):
        return table[row][column]
    rows, columns, *rest = table.shape
    cells = View(table.buffer, table.offset, (rows * columns, *rest), table.strides[1:])
    return cells[callers.calc(callers.calc(row, "mul", columns), "add", column)]


def arrive(members: Callers, team: Team, late: str) -> None:
    """Sync, as the rules ask before a collective, and then hold one member back."""
    members.sync(team)
    hold_back(members, team, late)


def hold_back(members: Callers, team: Team, late: str) -> None:
    """Delay the team's first or last member, as a value of the `late` axis says."""
    if late != "nobody":
        be_late(members.only(team[0 if late.startswith("first") else -1]), late)


def be_late(callers: Callers, how: str, microseconds: int = 2000) -> None:
    """Delay the callers. They sleep, unless `how` ends in `computing` or `polling`."""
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
    """The PE that is the target of `pe`'s calls, by the case's `peer` axis."""
    return (pe + _PEER_STEPS[case.peer]) % plan.pes


def peer_rank(team: Team, case: Case, pe: int) -> int:
    """The same within a team: the rank of the member that is the target of `pe`'s calls."""
    return (team.rank(pe) + _PEER_STEPS[case.peer]) % len(team)


def origin_of(plan: Plan, case: Case, pe: int) -> int:
    """The PE whose calls have `pe` as their target."""
    return (2 * pe - peer_of(plan, case, pe)) % plan.pes


def context_if(
    callers: Callers, wanted: bool, team: Team | None = None
) -> AbstractContextManager[View | None]:
    """A `with` block that gives a new context if one is wanted, and else None for the default."""
    return callers.context(team=team) if wanted else nullcontext()


def objection_to_context(case: Case, wanted: bool) -> str | None:
    if wanted and (case.level == "stream" or case.values.get("callers", 1) > 1):
        return "a context belongs to the host or to a whole workgroup"
    if wanted and case.timed:
        return "calls are timed on the default context"
    return None


def team_via(plan: Plan, case: Case) -> Team:
    """A team of the case's shape, in the form that its `via` axis asks for."""
    contexts = 1 if case.via == "ctx" else 0
    return plan.team(case.team, active_set=case.via == "set", contexts=contexts)


def context_via(members: Callers, team: Team, case: Case) -> AbstractContextManager[View | None]:
    return context_if(members, case.via == "ctx", team)


class MemberTester(Tester):
    """The base of testers of calls that all members of a team make.

    It adds the axis `via`, which says how a call names its members: by a team, on the host also by
    an active set, and in a kernel also with a context of the team. `forms` lists those that the
    routine has. Static memory is tried only on the host.
    """

    forms: tuple[str, ...] = ("team", "set", "ctx")

    def __init__(self) -> None:
        self._axes_by_level: dict[str, dict[str, Axis]] = {}

    def axes_at(self, level: str) -> dict[str, Axis]:
        if level not in self._axes_by_level:
            axes = self._axes_by_level[level] = dict(super().axes_at(level))
            other = {"host": "set", "stream": None}.get(level, "ctx")
            if forms := tuple(form for form in self.forms if form in ("team", other)):
                # Few libraries take a context, so suites cover each pair of values without one.
                oldest = ("set",) if "set" in forms else ()
                axes["via"] = replace(
                    _VIA, values=forms, carriers=1 if other == "ctx" else 0, oldest=oldest
                )
            if level != "host" and "memory" in axes:
                axes["memory"] = replace(axes["memory"], values=("heap",), hard=())
        return self._axes_by_level[level]

    def objection(self, case: Case) -> str | None:
        with_context = case.values.get("via") == "ctx"
        return objection_to_context(case, with_context) or super().objection(case)
