"""All-to-all, in which each member sends each other a block: plain, strided, and of any lengths."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from shmemtest.api import FEW_PES, Array, Axes, Axis, Callers, Case, Team, View

from ..common import LARGE_AMID, MAX_PES_IN_PAIRS
from ..one_sided import local_space
from .base import DATA_AXES, DataCollective, UnequalCollective
from .calls import Buffers, CollectiveCall, Expected


class AlltoallCall(CollectiveCall):
    """One alltoall with blocks of `count` elements."""

    rule = "COL-13"
    dest_stride = source_stride = 1

    def __init__(self, buffers: Buffers, team: Team, count: int) -> None:
        self.team, self.count = team, count
        self.source = buffers.source(len(team) * count * self.source_stride)
        self.dest = buffers.dest(len(team) * count * self.dest_stride)

    def call(self, members: Callers, **options: Any) -> None:
        members.alltoall(self.team, self.dest, self.source, self.count, **options)

    def expected(self, seen: View) -> Iterator[Expected]:
        team, size = self.team, len(self.team)
        sent, received = self.source[:: self.source_stride], seen[:: self.dest_stride]
        for rank, sender in enumerate(team):

            def sent_to(receiver: int, sender: int = sender) -> Any:
                return sent.block(team.rank(receiver), size).of(sender)

            yield Expected(received.block(rank, size), on=team, equals=sent_to)


class Alltoall(DataCollective):
    """On return, block j of member i has become block i of member j."""

    name = "alltoall"
    surrounded = True
    large_amid = LARGE_AMID
    subjects = ("alltoall", "set_alltoall")
    aliases = {
        "TeamAllToAll": "wg",
        "TeamAlltoallmemOnStream": "stream/dtype=mem",
        "alltoallmem_on_stream": "stream/dtype=mem",
    }

    def prepare(self, buffers: Buffers, team: Team, case: Case) -> CollectiveCall:
        return AlltoallCall(buffers, team, case.count)


class AlltoallsCall(AlltoallCall):
    """One alltoalls, whose elements lie a stride apart in each buffer."""

    rule = "COL-14"

    def __init__(
        self, buffers: Buffers, team: Team, count: int, dest_stride: int, source_stride: int
    ) -> None:
        self.dest_stride, self.source_stride = dest_stride, source_stride
        super().__init__(buffers, team, count)

    def call(self, members: Callers, **options: Any) -> None:
        strides = (self.dest_stride, self.source_stride)
        members.alltoalls(self.team, self.dest, self.source, *strides, self.count, **options)


class Alltoalls(DataCollective):
    """A strided alltoall follows each side's stride through all blocks, and skips the gaps."""

    name = "alltoalls"
    surrounded = True
    subjects = ("alltoalls", "set_alltoalls")
    # Libraries move strided data an element at a time, so large counts only cost time.
    timed_bytes = 1 << 14
    axes = Axes(
        **DATA_AXES
        | Axes(count=Axis((1, 0, 2, 3, 16, 17, 65, 257), hard=(33, 259, 0, 1), quick=(0, 17))),
        source_stride=Axis(
            (1, 2, 5),
            hard=(2, 1, 1, 5),
            low=1,
            high=4096,
            meaning="the source's stride, in elements",
        ),
        dest_stride=Axis(
            (1, 2, 3),
            hard=(3, 2, 1, 1),
            low=1,
            high=4096,
            meaning="the destination's stride, in elements",
        ),
    )

    def prepare(self, buffers: Buffers, team: Team, case: Case) -> CollectiveCall:
        return AlltoallsCall(buffers, team, case.count, case.dest_stride, case.source_stride)


class AlltoallvCall(CollectiveCall):
    """One alltoallv, in which rank i sends `counts[i, j]` elements to rank j.

    They start at `sent_at[i, j]` in the source, and at `received_at[j, i]` in the destination.
    """

    rule = "COL-19"

    def __init__(
        self, buffers: Buffers, team: Team, counts: Array, sent_at: Array, received_at: Array
    ) -> None:
        self.team, self.counts, self.sent_at, self.received_at = team, counts, sent_at, received_at
        self.source = buffers.source(int((sent_at + counts).max()))
        self.dest = buffers.dest(int((received_at + counts.T).max()))
        plan = buffers.plan

        def array(name: str, rows: Array) -> View:
            def row(pe: int) -> Any:
                return rows[team.rank(pe)] if pe in team.members else 0

            return plan.buffer(name, "size", len(team), space=local_space(plan), fill=row)

        self.sends = array("source_nelems", counts), array("source_displs", sent_at)
        self.receives = array("dest_nelems", counts.T), array("dest_displs", received_at)

    def call(self, members: Callers, **options: Any) -> None:
        members.alltoallv(self.team, self.dest, *self.receives, self.source, *self.sends, **options)

    def expected(self, seen: View) -> Iterator[Expected]:
        for (i, sender), (j, receiver) in product(enumerate(self.team), repeat=2):
            count = self.counts[i, j]
            sent = self.source[self.sent_at[i, j] :][:count]
            received = seen[self.received_at[j, i] :][:count]
            yield Expected(received, on=(receiver,), equals=sent.of(sender))


class Alltoallv(UnequalCollective):
    """Each pair of members exchanges a block of its own length, at places that each side picks."""

    name = "alltoallv"
    surrounded = True
    max_pes = MAX_PES_IN_PAIRS
    levels = ("host", "wg")
    forms = ("team",)
    axes = Axes(
        **DATA_AXES,
        shares=Axis(
            ("equal", "uneven", "sparse"),
            hard=("uneven", "equal", "equal", "sparse"),
            meaning="how the lengths differ between pairs",
        ),
        blocks=Axis(
            ("packed", "apart", "reversed"),
            hard=("apart", "packed", "apart", "reversed"),
            meaning="how the blocks lie in a buffer",
        ),
    )
    aliases = {"TeamAllToAllv": "wg"}

    def listed(self, case: Case) -> bool:
        return case.pes <= FEW_PES and super().listed(case)

    def prepare(self, buffers: Buffers, team: Team, case: Case) -> CollectiveCall:
        size = len(team)
        sender, receiver = np.indices((size, size))
        counts = {
            "equal": np.full((size, size), case.count),
            "uneven": case.count * (size * size - sender * size - receiver) // size**2,
            "sparse": np.where(receiver == (sender + 1) % size, case.count, 0),
        }[case.shares]

        def places(lengths: Array, gap: int) -> Array:
            order = slice(None, None, -1 if case.blocks == "reversed" else 1)
            padded = lengths[:, order] + (gap if case.blocks == "apart" else 0)
            return np.asarray(padded.cumsum(axis=1)[:, order] - lengths)

        return AlltoallvCall(buffers, team, counts, places(counts, 1), places(counts.T, 3))
