"""Chooses a collective by name, for the testers that put any of them into a larger pattern."""

from shmemtest.api import Team

from .allgather import AllgatherCall
from .alltoall import AlltoallCall, AlltoallsCall
from .broadcast import BroadcastCall
from .calls import Buffers, CollectiveCall
from .collect import CollectCall
from .reduce import ReduceCall

KINDS = ("broadcast", "allgather", "collect", "alltoall", "alltoalls", "reduce")
"""The collectives that both teams and active sets have."""


def collective_of_kind(
    kind: str, buffers: Buffers, team: Team, count: int, turn: int = 0
) -> CollectiveCall:
    """A call of one of `KINDS`. Its root, lengths or operator change with `turn`."""
    size = len(team)
    match kind:
        case "broadcast":
            return BroadcastCall(buffers, team, count, root=turn % size)
        case "allgather":
            return AllgatherCall(buffers, team, count)
        case "collect":
            counts = [count + (rank + turn) % size for rank in range(size)]
            return CollectCall(buffers, team, counts)
        case "alltoall":
            return AlltoallCall(buffers, team, count)
        case "alltoalls":
            return AlltoallsCall(buffers, team, count, dest_stride=2, source_stride=3)
        case "reduce":
            return ReduceCall(buffers, team, count, op=("sum", "max", "min")[turn % 3])
    raise ValueError(f"{kind!r} is not one of {', '.join(KINDS)}")
