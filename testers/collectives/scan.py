"""Prefix sums over a team."""

from collections.abc import Iterator
from dataclasses import replace

from shmemtest.api import Axes, Axis, Case, View, family_types, fold

from ..common import EDGES, TEAMS, led_by
from .base import AXES, Collective
from .calls import Exchange, Exchanges, Part


def scanned(exchanges: Exchanges, family: str, in_place: bool = False) -> Exchange:
    reduction = exchanges.reduce("sum", in_place)
    team, source = reduction.team, reduction.source

    def parts(seen: View) -> Iterator[Part]:
        for rank, pe in enumerate(team):
            summed = team.members[: rank + (family == "sum_inscan")]
            yield seen, (pe,), fold("sum", map(source.of, summed)) if summed else 0

    return replace(reduction, family=family, rule="RED-5", parts=parts)


class Scan(Collective):
    """On return each member holds the sum over those before it; for inscan, over itself too."""

    name = "scan"
    subjects = ("sum_inscan", "sum_exscan")
    levels = ("host",)
    forms = ("team",)
    axes = Axes(
        **AXES | Axes(team=replace(TEAMS, hard=("world", "tail"))),
        call=Axis(subjects, routine=True),
        dtype=Axis(
            led_by(("int", "double", "uint32"), family_types("sum_inscan")),
            routine=True,
            quick=("int", "double"),
        ),
        count=Axis(EDGES, hard=(4099, 33), quick=(0, 17, 4097)),
        in_place=Axis(
            (False, True), hard=(False, True), meaning="whether the source is the destination"
        ),
        pes=Axis((2, 1, 3, 4), hard=(3,), quick=(2, 3), low=1, high=256),  # exscan adds from 3
    )

    def plain_family(self, case: Case) -> str:
        return str(case.call)

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        return scanned(exchanges, case.call, case.in_place)

    def objection(self, case: Case) -> str | None:
        if case.in_place and case.timed:
            return "a scan in place cannot be repeated on the same data"
        return super().objection(case)
