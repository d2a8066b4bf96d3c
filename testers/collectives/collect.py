"""Collect: an allgather in which the members' blocks may have different lengths."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from shmemtest.api import Axes, Axis, Callers, Case, Team, View

from ..common import LARGE_AMID
from .base import DATA_AXES, UnequalCollective
from .calls import Buffers, CollectiveCall, Expected


class CollectCall(CollectiveCall):
    """One collect, to which the member with rank i contributes `counts[i]` elements."""

    rule = "COL-12"

    def __init__(self, buffers: Buffers, team: Team, counts: Sequence[int]) -> None:
        self.team, self.counts = team, counts
        self.source = buffers.source(max(counts))
        self.dest = buffers.dest(sum(counts))

    def call(self, members: Callers, **options: Any) -> None:
        def own_count(pe: int) -> int:
            return self.counts[self.team.rank(pe)]

        members.collect(self.team, self.dest, self.source, own_count, **options)

    def expected(self, seen: View) -> Iterator[Expected]:
        for pe, count, end in zip(self.team, self.counts, accumulate(self.counts), strict=True):
            yield Expected(seen[end - count : end], on=self.team, equals=self.source[:count].of(pe))


class Collect(UnequalCollective):
    """Collect joins blocks of different lengths, empty ones too, in team order."""

    name = "collect"
    surrounded = True
    large_amid = LARGE_AMID
    subjects = ("collect", "set_collect")
    axes = Axes(
        **DATA_AXES,
        shares=Axis(
            ("equal", "rising", "falling", "first_empty", "last_empty"),
            hard=("rising", "falling", "equal", "first_empty"),
            meaning="how the lengths differ between members",
        ),
    )

    def prepare(self, buffers: Buffers, team: Team, case: Case) -> CollectiveCall:
        count, size = case.count, len(team)
        rising = [count * (rank + 1) // size for rank in range(size)]
        shares = {
            "equal": [count] * size,
            "rising": rising,
            "falling": rising[::-1],
            "first_empty": [0] + [count] * (size - 1),
            "last_empty": [count] * (size - 1) + [0],
        }
        return CollectCall(buffers, team, shares[case.shares])
