"""A generated program as plain data: operations in one order, with no synchronisation.

It means what it would do if one operation ran after the other. The happens-before model adds the
syncs that the rules require for that. So any part of a program, on any number of PEs, is a legal
program too.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from shmemtest.plan.dtypes import DTYPES

BYTES = {name: dtype.size for name, dtype in DTYPES.items()}
FEATURES = ("static", "ctx", "offset", "handover", "poll")
"""The features that shrinking can take out of every operation at once."""
OF_BLOCKS = ("use", "check", "source", "dest")
"""What it can take from malloc's blocks if those must stay, as for a fault of the heap."""
LIVE = "live"
"""What it can take from a series: each program then releases its objects, as a case does."""
PLAINER = (*FEATURES, *OF_BLOCKS, LIVE)
GETS = ("get", "g", "get_nbi", "iget", "tile_get")
ALLOCATORS = ("malloc", "malloc", "calloc", "calloc", "align", "realloc", "malloc_with_hints")
TEAM_CONTEXT = 7
"""As an operation's `ctx`: a context of its members' team. Lower numbers are of the world."""


class Variable(NamedTuple):
    """An array on every PE, as long as its operations need. It is indexed by element or by row."""

    number: int
    dtype: str
    space: str  # heap, static, private, or block: from malloc, while the program runs
    offset: int = 0
    stride: int = 1
    width: int = 0  # of a row, if it has rows
    layout: str = "dense"
    operands: str = ""  # the reduction that its first contents suit


class Place(NamedTuple):
    """The element or row of a variable at which an operation starts."""

    variable: Variable
    start: int = 0


class Members(NamedTuple):
    """The PEs of a team or active set, described so that they fit a job of any size."""

    first: int = 0
    stride: int = 1
    less: int = 0
    active_set: bool = False
    copy: int = 0  # tells teams of the same PEs apart; from 1, a team is split and has a context
    nested: bool = False  # it is split from another such team, if one has all its PEs

    def among(self, pes: int) -> range:
        every = range(self.first % pes, pes, self.stride)
        fewer = every[: max(1, len(every) - self.less)]
        return fewer if len(fewer) > 1 else range(fewer[0], fewer[0] + 1)


class Handover(NamedTuple):
    """How an operation waits for that of another PE, if it must."""

    way: str = "wait_until"  # or test, counter, signal_wait_until, barrier or sync
    fence: bool = True  # use a fence in place of a quiet, where that is enough
    dtype: str = "int"  # the type of the flag that is waited on
    space: str = "heap"


class Operation(NamedTuple):
    """One action of a program. Its PEs and roots count modulo the size of the job or team."""

    number: int
    kind: str  # the method of `Lowering` that writes it
    call: str  # a routine family, where the kind has several
    pe: int
    peer: int
    dest: Place | None = None
    source: Place | None = None
    elements: int = 1
    rounds: int = 1
    ctx: int = 0  # 0 is the default context
    members: Members = Members()
    handover: Handover = Handover()
    noise: int = 0  # random bits for its lesser choices, such as an operand
    untyped: bool = False  # a transfer moves its elements as bytes

    @property
    def group(self) -> int:
        return self.number % PROGRAM_NUMBERS // GROUP_NUMBERS

    @property
    def length(self) -> int:
        """How many elements or rows it touches at each of its places, or sends to each member."""
        return self.rounds if self.kind == "burst" else self.elements

    @property
    def places(self) -> Iterator[Place]:
        return filter(None, (self.dest, self.source))

    @property
    def dtype(self) -> str:
        return next((place.variable.dtype for place in self.places), "")


GROUP_NUMBERS = 100
"""Each thread or workgroup has a program of its own, numbered from the next multiple of this."""
PROGRAM_NUMBERS = 1000
"""The same for each program of a series."""
RESIDENT = 900
"""Variables are numbered from 10 times their group's first operation. From so far on, they are
blocks that all programs of a series share."""


def following(ops: Iterable[Operation], position: int) -> Iterator[Operation]:
    """Renumbers a program's operations and its own variables, for this position in a series."""
    shift = position * PROGRAM_NUMBERS

    def place(given: Place | None) -> Place | None:
        if given is None or given.variable.number >= RESIDENT:
            return given
        variable = given.variable._replace(number=given.variable.number + 10 * shift)
        return Place(variable, given.start)

    for op in ops:
        yield op._replace(number=op.number + shift, dest=place(op.dest), source=place(op.source))


def reduced(
    ops: Sequence[Operation], most: int, rounds: int, plain: Collection[str]
) -> list[Operation]:
    """Limits the operations' elements and rounds, and takes out the features that `plain` names."""
    # A call between two blocks brings both, where a failure may need one.
    pairs = [op for op in ops if len({place.variable for place in _in_blocks(op.places)}) == 2]
    spare = {op.source.variable for op in pairs if op.source and "source" in plain}
    spare |= {op.dest.variable for op in pairs if op.dest and "dest" in plain}

    def place(given: Place | None) -> Place | None:
        if given is None:
            return None
        variable = given.variable
        if variable in spare or ("static" in plain and variable.space != "private"):
            variable = variable._replace(space="heap")
        if "offset" in plain:
            variable = variable._replace(offset=0)
        return Place(variable, min(given.start, most))

    ops = [
        op._replace(
            call="set_lock" if "poll" in plain and op.kind in ("lock", "critical") else op.call,
            dest=place(op.dest),
            source=place(op.source),
            elements=min(op.elements, most),
            rounds=min(op.rounds, rounds),
            ctx=0 if "ctx" in plain else op.ctx,
            handover=Handover(fence=op.handover.fence) if "handover" in plain else op.handover,
        )
        for op in ops
    ]
    return list(map(_allocation, ops)) if "use" in plain else ops


def _in_blocks(places: Iterable[Place | None]) -> list[Place]:
    return [place for place in places if place and place.variable.space == "block"]


def _allocation(op: Operation) -> Operation:
    """Replaces a call on blocks from malloc with just their allocation, in the same order."""
    if op.kind not in ("move", "atomic", "collective"):
        return op
    places = (op.source, op.dest) if op.kind == "move" else (op.dest, op.source)
    places = {"p": (None, op.dest), "g": (op.source, None)}.get(op.call, places)  # with a value
    blocks = _in_blocks(places)
    return (
        op._replace(kind="allocate", call="", dest=blocks[0], source=blocks[-1]) if blocks else op
    )
