"""The axes and base classes of the testers that check and time one collective call."""

from dataclasses import replace
from typing import Any

from shmemtest.api import (
    FEW_PES,
    REDUCE_OPS,
    Axes,
    Axis,
    Case,
    Plan,
    Team,
    family_types,
    team_members,
)

from ..common import (
    DEST_OFFSETS,
    EDGES,
    LATE,
    SOURCE_OFFSETS,
    TEAMS,
    MemberTester,
    arrive,
    context_via,
    starting_with,
    team_via,
)
from .calls import Buffers, CollectiveCall

_SPACES = {"heap": ("heap", "heap"), "static": ("static", "static"), "mixed": ("static", "heap")}
_WORD_TYPES = ("int", "long")  # they stand for the 32- and 64-bit calls of active sets
QUICK_COUNTS = (0, 17, 65, 4097)
_LISTED_ELEMENTS = 1_100_000  # in one PE's largest buffers; a larger case runs only if named
_LISTED_OPERANDS = 1 << 24  # that each of many PEs combines, to know what to expect

# `hard` values are taken in step: each routine's n-th hard case has the n-th of every axis.
AXES = Axes(
    team=replace(TEAMS, hard=("world",)),
    source_offset=SOURCE_OFFSETS,
    dest_offset=replace(DEST_OFFSETS, hard=(0, 3)),
    memory=Axis(tuple(_SPACES), meaning="where the buffers lie; mixed has a static source"),
    late=LATE,
)
DATA_AXES = AXES | Axes(
    dtype=Axis(starting_with((*_WORD_TYPES, "mem"), family_types("broadcast")), routine=True),
    count=Axis(EDGES, hard=(33, 4099, 0, 1), quick=QUICK_COUNTS),
    team=replace(TEAMS, hard=("world", "world", "world", "tail")),
)
# Libraries change algorithm near 16 KiB, which is 2048 or 4096 of the usual elements.
REDUCE_AXES = AXES | Axes(
    op=Axis(REDUCE_OPS, routine=True, quick=("sum", "prod", "max", "xor")),
    dtype=Axis(
        starting_with(("int", "double", "uint32"), family_types("sum_reduce")), routine=True
    ),
    count=Axis((*EDGES, 2047, 2048, 4095, 4096), hard=(33, 16411, 0), quick=QUICK_COUNTS),
)


class CollectiveTester(MemberTester):
    """Checks or times one collective, which a subclass chooses in `prepare`.

    In a kernel, several groups may call at once. Each has a team and buffers of its own.
    """

    concurrent = True
    timings = ("latency",)
    has_block_per_member = False
    """Whether the larger of the two buffers holds a block of `count` elements for each member."""

    reduces = False
    """Whether a member's result depends on the sources of all members."""

    def prepare(self, buffers: Buffers, team: Team, case: Case) -> CollectiveCall:
        """The case's call on this team, with its buffers allocated."""
        raise NotImplementedError

    def bus_factor(self, members: int) -> float:
        """The share of the payload that crosses the busiest link, for the bus bandwidth."""
        return (members - 1) / members

    def build(self, plan: Plan, case: Case) -> None:
        if case.count == 0:
            plan.checks("GEN-6")
        if case.memory != "heap":
            plan.checks("GEN-5")
        if case.groups > 1:
            plan.checks("COL-8")
        if case.level in ("wave", "wg"):
            plan.checks("LEVEL-1")
        for group in plan.groups():
            team = team_via(plan, case)
            members = group.on(team)
            with context_via(members, team, case) as ctx:
                arrive(members, team, case.late)
                self._prepared(plan, team, case).check(members, ctx=ctx)

    def measure(self, plan: Plan, case: Case) -> None:
        size = len(team_members(case.team, case.pes))
        nbytes = self._blocks(case) * case.count * plan.dtype(case.dtype).size
        for group in plan.timed(nbytes, bus_factor=self.bus_factor(size)):
            team = team_via(plan, case)
            members, collective = group.on(team), self._prepared(plan, team, case)
            members.sync(team)  # every member must be done with the last iteration's buffers
            collective.call(members)
            collective.expect(plan, collective.dest)

    def objection(self, case: Case) -> str | None:
        return self.type_objection(case) or super().objection(case)

    def type_objection(self, case: Case) -> str | None:
        """Why the collective does not exist for the case's element type, if it does not."""
        if case.via == "set" and Plan.dtype(case.dtype).size not in (4, 8):
            return "active sets move elements of 32 or 64 bits"
        return None

    def listed(self, case: Case) -> bool:
        elements = case.count * self._blocks(case) * case.groups
        if self.reduces and case.pes > FEW_PES and elements * case.pes > _LISTED_OPERANDS:
            return False
        return elements <= _LISTED_ELEMENTS and super().listed(case)

    def _blocks(self, case: Case) -> int:
        return len(team_members(case.team, case.pes)) if self.has_block_per_member else 1

    def _placements(self, case: Case) -> tuple[dict[str, Any], dict[str, Any]]:
        """Where the source and the destination lie."""
        source_space, dest_space = _SPACES[case.memory]
        source = {"space": source_space, "offset": case.source_offset}
        dest = {"space": dest_space, "offset": case.dest_offset}
        return source, dest

    def _prepared(self, plan: Plan, team: Team, case: Case) -> CollectiveCall:
        return self.prepare(Buffers(plan, case.dtype, *self._placements(case)), team, case)


class DataCollective(CollectiveTester):
    """The base of testers of collectives that only move data, and do not reduce it."""

    has_block_per_member = True
    axes = Axes(**DATA_AXES)

    def plain_family(self, case: Case) -> str:
        """The family whose other spellings the suites also try with this case, if there is one."""
        return self.subjects[0] if self.subjects and case.via == "team" else ""

    def listed(self, case: Case) -> bool:
        return (case.via != "set" or case.dtype in _WORD_TYPES) and super().listed(case)


class UnequalCollective(DataCollective):
    """The base of testers whose `shares` axis gives the blocks different lengths."""

    def objection(self, case: Case) -> str | None:
        if case.timed and case.shares != "equal":
            return "only equal shares are timed"
        return super().objection(case)
