"""Broadcast: the members of a team receive the root's data."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from shmemtest.api import Axes, Callers, Case, Team, View

from ..common import LARGE_AMID, ROOTS
from .base import DATA_AXES, DataCollective
from .calls import Buffers, CollectiveCall, Expected


class BroadcastCall(CollectiveCall):
    """One broadcast of `count` elements from the member with rank `root`."""

    def __init__(self, buffers: Buffers, team: Team, count: int, root: int) -> None:
        self.team, self.count, self.root = team, count, root
        self.source = buffers.source(count)
        self.dest = buffers.dest(count)
        self.rule = "COL-11" if team.is_active_set else "COL-10"

    def call(self, members: Callers, **options: Any) -> None:
        members.broadcast(self.team, self.dest, self.source, self.count, self.root, **options)

    def expected(self, seen: View) -> Iterator[Expected]:
        """On an active set, the root's own destination stays as it was."""
        team = self.team
        receivers = team.without(self.root) if team.is_active_set else team
        yield Expected(seen, on=receivers, equals=self.source.of(team[self.root]))


class Broadcast(DataCollective):
    """On return each member holds the root's data; the root too, unless on an active set."""

    name = "broadcast"
    surrounded = True
    large_amid = LARGE_AMID
    subjects = ("broadcast", "set_broadcast")
    has_block_per_member = False
    axes = Axes(**DATA_AXES, root=replace(ROOTS, hard=(1, 2, 0, 0)))
    aliases = {
        "TeamBroadcast": "wg",
        "TeamBroadcastmemOnStream": "stream/dtype=mem",
        "broadcastmem_on_stream": "stream/dtype=mem",
    }

    def prepare(self, buffers: Buffers, team: Team, case: Case) -> CollectiveCall:
        return BroadcastCall(buffers, team, case.count, case.root)

    def bus_factor(self, members: int) -> float:
        return 1.0
