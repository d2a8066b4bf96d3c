"""Reduce, also known as allreduce: every member of a team receives the element-wise result.

`ReduceCall` has the buffers, the call and the expected result. `Reduce` is the tester: for each
case, base.py checks or times the call that `prepare` returns.
"""

from collections.abc import Iterator
from typing import Any

from shmemtest.api import (
    REDUCE_OPS,
    Axes,
    Axis,
    Callers,
    Case,
    Operands,
    Plan,
    Team,
    View,
    family_types,
    fold,
    team_members,
)

from ..common import LARGE_AMID, team_via
from .base import REDUCE_AXES, CollectiveTester
from .calls import Buffers, CollectiveCall, Expected

_MOST_ELEMENTS = (1 << 31) - 1  # what a count of type int can say


class ReduceCall(CollectiveCall):
    """One reduction of `count` elements, by an operator such as `sum` or `xor`."""

    def __init__(
        self, buffers: Buffers, team: Team, count: int, op: str, in_place: bool = False
    ) -> None:
        self.team, self.count, self.op = team, count, op
        # `Operands` are values whose result is exact in whichever order they are combined.
        self.source = buffers.source(count, fill=Operands(op, team.members))
        self.dest = self.source if in_place else buffers.dest(count)
        self.rule = "RED-2" if in_place else "RED-1"

    def call(self, members: Callers, **options: Any) -> None:
        members.call(f"{self.op}_reduce", self.team, self.dest, self.source, self.count, **options)

    def expected(self, seen: View) -> Iterator[Expected]:
        """Every member holds the result of the operator over all members' sources."""
        sources = [self.source.of(pe) for pe in self.team]
        yield Expected(seen, on=self.team, equals=fold(self.op, sources))


class Reduce(CollectiveTester):
    """On return each member holds the element-wise result over all members, in place or not."""

    name = "reduce"
    surrounded = True
    large_amid = LARGE_AMID
    reduces = True
    subjects = tuple(f"{form}{op}_reduce" for form in ("", "set_") for op in REDUCE_OPS)
    axes = Axes(
        **REDUCE_AXES,
        in_place=Axis(
            (False, True),
            hard=(False, True, False),
            meaning="whether the source is the destination",
        ),
    )
    aliases = {"allreduce": "", "TeamReduction": "wg", "ReduceOnStream": "stream"}

    def plain_family(self, case: Case) -> str:
        return reduction_family(case)

    def prepare(self, buffers: Buffers, team: Team, case: Case) -> CollectiveCall:
        return ReduceCall(buffers, team, case.count, case.op, case.in_place)

    def measure(self, plan: Plan, case: Case) -> None:
        """Repeated in place, real operands would overflow. So the loop reduces zeros, which stay
        zeros under every operator, and one more call after it is checked on real operands."""
        if not case.in_place:
            super().measure(plan, case)
            return
        nbytes, teams = case.count * plan.dtype(case.dtype).size, []
        members_count = len(team_members(case.team, case.pes))
        placement, _ = self._placements(case)
        for group in plan.timed(nbytes, bus_factor=self.bus_factor(members_count)):
            teams.append(team := team_via(plan, case))
            zeros = plan.buffer("zeros", case.dtype, case.count, fill=0, **placement)
            members = group.on(team)
            members.sync(team)
            members.call(f"{case.op}_reduce", team, zeros, zeros, case.count)
            plan.expect(zeros, on=team, equals=0, rule="RED-2")
        for group, team in zip(plan.groups(), teams, strict=True):
            members = group.on(team)
            members.sync(team)
            self._prepared(plan, team, case).check(members)

    def bus_factor(self, members: int) -> float:
        return 2 * (members - 1) / members

    def type_objection(self, case: Case) -> str | None:
        return objection_to_reduction(case)

    def objection(self, case: Case) -> str | None:
        if case.count > _MOST_ELEMENTS:
            return f"a reduction takes at most {_MOST_ELEMENTS} elements"
        return super().objection(case)


def reduction_family(case: Case) -> str:
    """The routine family of the case's operator, in its form for teams or for active sets."""
    return f"set_{case.op}_reduce" if case.via == "set" else f"{case.op}_reduce"


def objection_to_reduction(case: Case) -> str | None:
    """Why the case's operator does not exist for its element type, if it does not."""
    if case.dtype not in family_types(reduction_family(case)):
        form = "active sets" if case.via == "set" else "teams"
        return f"{form} have no {case.op} of {case.dtype}"
    return None
