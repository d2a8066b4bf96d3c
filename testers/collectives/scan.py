"""Scans: each member of a team receives the sum over the members before it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from shmemtest.api import (
    MAX_PES,
    Axes,
    Axis,
    Callers,
    Case,
    Operands,
    Team,
    View,
    family_types,
    fold,
)

from ..common import EDGES, TEAMS, starting_with
from .base import AXES, CollectiveTester
from .calls import Buffers, CollectiveCall, Expected


class ScanCall(CollectiveCall):
    """One prefix sum of `count` elements. `family` is `sum_inscan` or `sum_exscan`."""

    rule = "RED-5"

    def __init__(
        self, buffers: Buffers, team: Team, count: int, family: str, in_place: bool = False
    ) -> None:
        self.team, self.count, self.family = team, count, family
        self.source = buffers.source(count, fill=Operands("sum", team.members))
        self.dest = self.source if in_place else buffers.dest(count)

    def call(self, members: Callers, **options: Any) -> None:
        members.call(self.family, self.team, self.dest, self.source, self.count, **options)

    def expected(self, seen: View) -> Iterator[Expected]:
        def total(pe: int) -> Any:
            rank = self.team.rank(pe)
            summed = self.team.members[: rank + 1 if self.family == "sum_inscan" else rank]
            return fold("sum", map(self.source.of, summed)) if summed else 0

        yield Expected(seen, on=self.team, equals=total)


class Scan(CollectiveTester):
    """On return each member holds the sum over those before it; for inscan, over itself too."""

    name = "scan"
    surrounded = True
    reduces = True
    subjects = ("sum_inscan", "sum_exscan")
    levels = ("host",)
    forms = ("team",)
    axes = Axes(
        **AXES | Axes(team=replace(TEAMS, hard=("world", "tail"))),
        call=Axis(subjects, routine=True),
        dtype=Axis(
            starting_with(("int", "double", "uint32"), family_types("sum_inscan")),
            routine=True,
            quick=("int", "double"),
        ),
        count=Axis(EDGES, hard=(4099, 33), quick=(0, 17, 4097)),
        in_place=Axis(
            (False, True), hard=(False, True), meaning="whether the source is the destination"
        ),
        # An exclusive scan adds two values only from 3 PEs on.
        pes=Axis((2, 1, 3, 4), hard=(3,), quick=(2, 3), low=1, high=MAX_PES),
    )

    def plain_family(self, case: Case) -> str:
        return str(case.call)

    def prepare(self, buffers: Buffers, team: Team, case: Case) -> CollectiveCall:
        return ScanCall(buffers, team, case.count, case.call, case.in_place)

    def objection(self, case: Case) -> str | None:
        if case.in_place and case.timed:
            return "a scan in place cannot be repeated on the same data"
        return super().objection(case)
