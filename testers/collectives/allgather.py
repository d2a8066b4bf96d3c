"""Allgather, which OpenSHMEM calls fcollect: every member of a team receives every member's block.

`AllgatherCall` has the buffers, the call and the expected result. `Allgather` is the tester: for
each case, base.py checks or times the call that `prepare` returns.
"""

from collections.abc import Iterator
from typing import Any

from shmemtest.api import Callers, Case, Team, View

from ..common import LARGE_AMID
from .base import DataCollective
from .calls import Buffers, CollectiveCall, Expected


class AllgatherCall(CollectiveCall):
    """One fcollect, to which each member contributes `count` elements."""

    rule = "COL-12"

    def __init__(self, buffers: Buffers, team: Team, count: int) -> None:
        self.team, self.count = team, count
        self.source = buffers.source(count)
        self.dest = buffers.dest(len(team) * count)

    def call(self, members: Callers, **options: Any) -> None:
        members.fcollect(self.team, self.dest, self.source, self.count, **options)

    def expected(self, seen: View) -> Iterator[Expected]:
        """On every member, block i is the source of the member with rank i."""
        for rank, pe in enumerate(self.team):
            block = seen.block(rank, len(self.team))
            yield Expected(block, on=self.team, equals=self.source.of(pe))


class Allgather(DataCollective):
    """On return from fcollect each member holds all members' blocks, in team order."""

    name = "allgather"
    surrounded = True
    large_amid = LARGE_AMID
    subjects = ("fcollect", "set_fcollect")
    aliases = {"fcollect": "", "TeamFCollect": "wg", "FcollectWave": "wave"}

    def prepare(self, buffers: Buffers, team: Team, case: Case) -> CollectiveCall:
        return AllgatherCall(buffers, team, case.count)
