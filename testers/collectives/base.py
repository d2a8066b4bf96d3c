"""Collectives that move or reduce data, one call at a time, on teams and active sets."""

from dataclasses import replace

import numpy as np

from shmemtest.api import (
    REDUCE_OPS,
    Array,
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
    led_by,
    team_via,
)
from .calls import Exchange, Exchanges

_SPACES = {"heap": ("heap", "heap"), "static": ("static", "static"), "mixed": ("static", "heap")}
_WORD_TYPES = ("int", "long")  # they stand for the 32- and 64-bit calls of active sets
_QUICK = (0, 17, 65, 4097)
_LISTED_ELEMENTS = 1_100_000  # in one PE's largest buffers
_MOST_ELEMENTS = (1 << 31) - 1  # what a count of type int can say

AXES = Axes(
    team=replace(TEAMS, hard=("world",)),
    source_offset=SOURCE_OFFSETS,
    dest_offset=replace(DEST_OFFSETS, hard=(0, 3)),
    memory=Axis(tuple(_SPACES), meaning="where the buffers lie; mixed has a static source"),
    late=LATE,
)
DATA_AXES = AXES | Axes(
    dtype=Axis(led_by((*_WORD_TYPES, "mem"), family_types("broadcast")), routine=True),
    count=Axis(EDGES, hard=(33, 4099, 0, 1), quick=_QUICK),
    team=replace(TEAMS, hard=("world", "world", "world", "tail")),
)
# Libraries change algorithm near 16 KiB, which is 2048 or 4096 of the usual elements.
REDUCE_AXES = AXES | Axes(
    op=Axis(REDUCE_OPS, routine=True, quick=("sum", "prod", "max", "xor")),
    dtype=Axis(led_by(("int", "double", "uint32"), family_types("sum_reduce")), routine=True),
    count=Axis((*EDGES, 2047, 2048, 4095, 4096), hard=(33, 16411, 0), quick=_QUICK),
)


class Collective(MemberTester):
    """A subclass picks its exchange. Each group makes it on a team of its own."""

    concurrent = True
    timings = ("latency",)
    stacks = False
    """Its larger buffer holds a block for each member."""

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        raise NotImplementedError

    def bus_factor(self, members: int) -> float:
        return (members - 1) / members

    def build(self, plan: Plan, case: Case) -> None:
        plan.checks(*["GEN-6"] * (case.count == 0), *["GEN-5"] * (case.memory != "heap"))
        plan.checks(*["COL-8"] * (case.groups > 1), *["LEVEL-1"] * (case.level in ("wave", "wg")))
        for group in plan.groups():
            team = team_via(plan, case)
            members = group.on(team)
            with context_via(members, team, case) as ctx:
                arrive(members, team, case.late)
                self._exchange_on(plan, team, case).check(members, ctx=ctx)

    def measure(self, plan: Plan, case: Case) -> None:
        size = len(team_members(case.team, case.pes))
        nbytes = self._blocks(case) * case.count * plan.dtype(case.dtype).size
        for group in plan.timed(nbytes, bus_factor=self.bus_factor(size)):
            team = team_via(plan, case)
            members, exchange = group.on(team), self._exchange_on(plan, team, case)
            members.sync(team)  # every member must be done with the last iteration's buffers
            exchange.call(members)
            exchange.expect(plan, exchange.dest)

    def objection(self, case: Case) -> str | None:
        return self.type_objection(case) or super().objection(case)

    def type_objection(self, case: Case) -> str | None:
        if case.via == "set" and Plan.dtype(case.dtype).size not in (4, 8):
            return "active sets move elements of 32 or 64 bits"
        return None

    def listed(self, case: Case) -> bool:
        elements = case.count * self._blocks(case) * case.groups
        return elements <= _LISTED_ELEMENTS and super().listed(case)

    def _blocks(self, case: Case) -> int:
        return len(team_members(case.team, case.pes)) if self.stacks else 1

    def _exchange_on(self, plan: Plan, team: Team, case: Case) -> Exchange:
        source_space, dest_space = _SPACES[case.memory]
        source = {"space": source_space, "offset": case.source_offset}
        dest = {"space": dest_space, "offset": case.dest_offset}
        return self.exchange(Exchanges(plan, team, case.dtype, case.count, source, dest), case)


class DataCollective(Collective):
    stacks = True
    axes = Axes(**DATA_AXES)

    def plain_family(self, case: Case) -> str:
        return self.subjects[0] if self.subjects and case.via == "team" else ""

    def listed(self, case: Case) -> bool:
        return (case.via != "set" or case.dtype in _WORD_TYPES) and super().listed(case)


class Broadcast(DataCollective):
    """On return each member holds the root's data; the root too, unless on an active set."""

    name = "broadcast"
    subjects = ("broadcast", "set_broadcast")
    stacks = False
    axes = Axes(**DATA_AXES, root=Axis(range, hard=(1, 2, 0, 0), high=255))
    aliases = {
        "TeamBroadcast": "wg",
        "TeamBroadcastmemOnStream": "stream/dtype=mem",
        "broadcastmem_on_stream": "stream/dtype=mem",
    }

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        return exchanges.broadcast(case.root)

    def bus_factor(self, members: int) -> float:
        return 1.0


class Allgather(DataCollective):
    """On return from fcollect each member holds all members' blocks, in team order."""

    name = "allgather"
    subjects = ("fcollect", "set_fcollect")
    aliases = {"fcollect": "", "TeamFCollect": "wg", "FcollectWave": "wave"}

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        return exchanges.allgather()


class UnequalCollective(DataCollective):
    """Its `shares` axis says how the lengths of its blocks differ."""

    def objection(self, case: Case) -> str | None:
        if case.timed and case.shares != "equal":
            return "only equal shares are timed"
        return super().objection(case)


class Collect(UnequalCollective):
    """Collect joins blocks of different lengths, empty ones too, in team order."""

    name = "collect"
    subjects = ("collect", "set_collect")
    axes = Axes(
        **DATA_AXES,
        shares=Axis(
            ("equal", "rising", "falling", "first_empty", "last_empty"),
            hard=("rising", "falling", "equal", "first_empty"),
            meaning="how the lengths differ between members",
        ),
    )

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        count, size = case.count, len(exchanges.team)
        rising = [count * (rank + 1) // size for rank in range(size)]
        shares = {
            "equal": [count] * size,
            "rising": rising,
            "falling": rising[::-1],
            "first_empty": [0] + [count] * (size - 1),
            "last_empty": [count] * (size - 1) + [0],
        }
        return exchanges.collect(shares[case.shares])


class Alltoall(DataCollective):
    """On return, block j of member i has become block i of member j."""

    name = "alltoall"
    subjects = ("alltoall", "set_alltoall")
    aliases = {
        "TeamAllToAll": "wg",
        "TeamAlltoallmemOnStream": "stream/dtype=mem",
        "alltoallmem_on_stream": "stream/dtype=mem",
    }

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        return exchanges.alltoall()


class Alltoalls(DataCollective):
    """A strided alltoall steps through all blocks by each side's stride, and spares the gaps."""

    name = "alltoalls"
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

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        return exchanges.alltoalls(case.dest_stride, case.source_stride)


class Alltoallv(UnequalCollective):
    """Each pair of members exchanges a block of its own length, at places that each side picks."""

    name = "alltoallv"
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

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        size = len(exchanges.team)
        sender, receiver = np.indices((size, size))
        counts = {
            "equal": np.full((size, size), case.count),
            "uneven": case.count * (size * size - sender * size - receiver) // size**2,
            "sparse": case.count * (receiver == (sender + 1) % size),
        }[case.shares]

        def places(lengths: Array, gap: int) -> Array:
            order = slice(None, None, -1 if case.blocks == "reversed" else 1)
            padded = lengths[:, order] + gap * (case.blocks == "apart")
            return np.asarray(padded.cumsum(axis=1)[:, order] - lengths)

        return exchanges.alltoallv(counts, places(counts, 1), places(counts.T, 3))


def objection_to_reduction(case: Case) -> str | None:
    on_set = case.via == "set"
    if case.dtype not in family_types(f"{'set_' * on_set}{case.op}_reduce"):
        return f"{'active sets' if on_set else 'teams'} have no {case.op} of {case.dtype}"
    return None


class Reduce(Collective):
    """On return each member holds the element-wise result over all members, in place or not."""

    name = "reduce"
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
        return f"set_{case.op}_reduce" if case.via == "set" else f"{case.op}_reduce"

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        return exchanges.reduce(case.op, case.in_place)

    def bus_factor(self, members: int) -> float:
        return 2 * (members - 1) / members

    def type_objection(self, case: Case) -> str | None:
        return objection_to_reduction(case)

    def objection(self, case: Case) -> str | None:
        if case.in_place and case.timed:
            return "a reduction in place cannot be repeated on the same data"
        if case.count > _MOST_ELEMENTS:
            return f"a reduction takes at most {_MOST_ELEMENTS} elements"
        return super().objection(case)


class ReduceScatter(Collective):
    """On return member i holds the element-wise result of block i over all members."""

    name = "reduce_scatter"
    subjects = ("*_reducescatter",)
    stacks = True
    forms = ("team", "ctx")
    axes = Axes(**REDUCE_AXES | Axes(count=Axis(EDGES, hard=(33, 4099), quick=_QUICK)))
    aliases = {"TeamReduceScatter": "wg", "TeamReduceScatterWave": "wave"}

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        return exchanges.reduce_scatter(case.op)

    def type_objection(self, case: Case) -> str | None:
        if case.dtype not in family_types(f"{case.op}_reducescatter"):
            return f"reduce-scatter has no {case.op} of {case.dtype}"
        return None
