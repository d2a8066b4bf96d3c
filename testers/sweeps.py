"""One routine in one type, through every band of sizes: many calls in one plan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from shmemtest.api import (
    Axes,
    Axis,
    Case,
    Operands,
    Plan,
    Team,
    Tester,
    Unsupported,
    View,
    family_types,
)

from .collectives.base import DATA_AXES, REDUCE_AXES, Reduce, objection_to_reduction
from .collectives.calls import KINDS, Exchange, Exchanges
from .collectives.scan import Scan, scanned
from .common import MANY_PES, TEAMS, MemberTester, only_pes, team_via
from .one_sided import CONTEXTS, REMOTE_MEMORY, OneSided, context_for, types_of

_ONE_BY_ONE = 17  # elements; and for the narrowest types, past two vectors of 16 bytes
_OF_EACH_WIDTH = ("int", "mem", "schar", "short", "half", "uint64", "double", "bits128")
_FEW = (1, 2, 3, 4, 5, 8, 16, 33, 257, 4099)
_STRIDED = ("iput", "iget", "alltoalls")
_STRIDED_ELEMENTS = 1025  # libraries move strided data an element at a time
_FILLER = 0x5A  # what a destination starts as: noise would double the cost of a check
_APART = 256  # bytes between the starts of two calls' data, so that none has another's
_SIZES = Axes(
    up_to=Axis((1 << 20,), low=1, high=1 << 30, meaning="bytes near which the counts end"),  # bytes
    # Only so many of the largest counts; fewer suit a reproducer.
    last=Axis((255,), low=1, high=255, meaning="only so many of the largest counts are tried"),
)


def swept_counts(case: Case) -> list[int]:
    """Small counts one by one; then each power of two, both its neighbours, and an odd between."""
    size = Plan.dtype(case.dtype).size
    most = case.up_to // size + 1
    if case.values.get("call") in _STRIDED:
        most = min(most, _STRIDED_ELEMENTS)
    small = range(1, max(_ONE_BY_ONE, 33 // size) + 1)
    powers = [1 << shift for shift in range(small[-1].bit_length(), most.bit_length() + 1)]
    edges = [count for n in powers for count in (n * 11 // 16 | 1, n - 1, n, n + 1)]
    counts = {"all": (*small, *edges), "small": small, "few": _FEW}[case.values.get("sizes", "all")]
    return [count for count in counts if count <= most][-case.last :]


class Sweep(Tester):
    in_quick = False
    size_axis = "up_to"

    def axes_at(self, level: str) -> dict[str, Axis]:
        """Off the host, suites take a type of each width, to bound the cost of four levels."""
        axes = super().axes_at(level)
        if level == "host":
            return axes
        every = axes["dtype"].listed(0)
        few = tuple(name for name in every if name in _OF_EACH_WIDTH)
        rest = tuple(name for name in every if name not in few)
        return axes | {"dtype": replace(axes["dtype"], values=few, full=rest)}

    def sized(self, values: dict[str, Any], nbytes: int) -> int:
        return max(1, nbytes)

    def _element_size(self, values: dict[str, Any]) -> int:
        return 1


class Transfer(NamedTuple):
    nelems: int
    source_offset: int = 0
    dest_offset: int = 0
    with_self: bool = False
    source_stride: int = 1
    dest_stride: int = 1

    def source(self, memory: View) -> View:
        return self._part(memory, self.source_offset, self.source_stride)

    def dest(self, memory: View) -> View:
        return self._part(memory, self.dest_offset, self.dest_stride)

    def _part(self, memory: View, offset: int, stride: int) -> View:
        return memory[offset : offset + self.nelems * stride : stride]

    @property
    def room(self) -> int:
        """Elements enough for either side."""
        offset = max(self.source_offset, self.dest_offset)
        return offset + self.nelems * max(self.source_stride, self.dest_stride)

    def arguments(self, call: str) -> tuple[int, ...]:
        return (self.dest_stride, self.source_stride) * (call in _STRIDED) + (self.nelems,)

    def __str__(self) -> str:
        fields = zip(
            self._fields, self, Transfer(self.nelems, with_self=self.with_self), strict=True
        )
        odd = [f"{name}={value}" for name, value, usual in fields if value != usual]
        return ", ".join((f"count={self.nelems}", *odd))


# Their lengths are odd and coprime, so that even counts and powers of two meet them all.
_PLACEMENTS = ((0, 1, False), (1, 0, False), (0, 0, True), (3, 3, False), (2, 1, True))
_STRIDES = ((1, 2), (2, 1), (3, 2))


def transfers(case: Case) -> Iterator[Transfer]:
    """Aligned and with a peer, or else misaligned or with the caller itself: small counts both."""
    for count in swept_counts(case):
        both = [Transfer(count), Transfer(count, *_PLACEMENTS[count % len(_PLACEMENTS)])]
        if count > _ONE_BY_ONE:
            both = [both[count % 3 > 0]]
        for turn, transfer in enumerate(both):
            if case.call in _STRIDED:
                source_stride, dest_stride = _STRIDES[(count + turn) % len(_STRIDES)]
                transfer = transfer._replace(source_stride=source_stride, dest_stride=dest_stride)
            yield transfer


def transfer_axes(*calls: str) -> Axes:
    return Axes(
        call=Axis(calls, routine=True, quick=calls[:1]),
        dtype=replace(types_of(calls[0], "int"), carriers=1),
        ctx=CONTEXTS,
        remote=REMOTE_MEMORY,
        pes=only_pes(2),
        **_SIZES,
    )


class Move(NamedTuple):
    """A transfer from `source` on one PE into `dest` on another, or on the same."""

    transfer: Transfer
    dest: View
    to: int
    source: View
    start: int


def deal(plan: Plan, case: Case, source_space: str, dest_space: str) -> list[Move]:
    """The transfers go to the PEs' destinations in turn, so that no PE has to hold them all."""
    plan.checks("GEN-2", "RMA-8")
    todo, apart = list(transfers(case)), _APART // plan.dtype(case.dtype).size
    rows = [todo[first : first + plan.pes] for first in range(0, len(todo), plan.pes)]
    room = max(each.room for each in todo) + apart * len(rows)
    data, moves = plan.source(case.dtype, room, space=source_space), []
    for number, row in enumerate(rows):
        dest = plan.dest(case.dtype, max(each.room for each in row), space=dest_space, fill=_FILLER)
        for pe, transfer in enumerate(row):
            start = pe if transfer.with_self else (pe + 1) % plan.pes
            plan.label(dest, f"the {case.call} from PE {start} with {transfer}", on=pe)
            source = transfer.source(data[apart * number :])
            moves.append(Move(transfer, transfer.dest(dest), pe, source, start))
    return moves


class TransferSweep(Sweep, OneSided):
    concurrent = False

    def objection(self, case: Case) -> str | None:
        if case.dtype not in family_types(case.call):
            return f"there is no {case.call} of {case.dtype}"
        return super().objection(case)


class PutSweep(TransferSweep):
    """A put delivers every count, aligned or not, from a buffer that is at once used again."""

    name = "put_sweep"
    subjects = ("put", "put_nbi", "iput", "put_signal", "put_signal_nbi")
    axes = transfer_axes(*subjects)

    def build(self, plan: Plan, case: Case) -> None:
        group, moves = plan.group(), deal(plan, case, "heap", case.remote)
        outbox = plan.scratch(case.dtype, max(move.transfer.room for move in moves), name="outbox")
        rule = "RMA-5" if case.call == "put_nbi" else "RMA-1"
        signal: tuple[Any, ...] = ()
        if "signal" in case.call:
            signal, rule = (plan.signal(), 1, "set"), "SIG-3"
            plan.expect(signal[0], on={move.to for move in moves}, equals=1, rule="SIG-4")
        with context_for(group.everyone, case) as ctx:
            for transfer, dest, to, source, start in moves:
                sender, sent = group.on(start), transfer.source(outbox)
                sender.overwrite(sent, source)
                arguments = (*transfer.arguments(case.call), *signal)
                sender.call(case.call, dest, sent, *arguments, to, ctx=ctx)
                if case.call.endswith("_nbi"):
                    sender.quiet(ctx=ctx)
                plan.expect(dest, on=to, equals=source.of(start), rule=rule)
            group.everyone.quiet(ctx=ctx)


class GetSweep(TransferSweep):
    """A get fetches every count, aligned or not, and has its last element when it is complete."""

    name = "get_sweep"
    subjects = ("get", "get_nbi", "iget")
    axes = transfer_axes(*subjects)

    def build(self, plan: Plan, case: Case) -> None:
        group, moves = plan.group(), deal(plan, case, case.remote, "heap")
        rule = "RMA-5" if case.call == "get_nbi" else "RMA-4"
        with context_for(group.everyone, case) as ctx:
            for transfer, dest, to, source, start in moves:
                caller = group.on(to)
                caller.call(case.call, dest, source, *transfer.arguments(case.call), start, ctx=ctx)
                if case.call.endswith("_nbi"):
                    caller.quiet(ctx=ctx)
                plan.expect(dest, on=to, equals=source.of(start), rule=rule)
                if transfer.nelems > _ONE_BY_ONE and transfer.nelems % 4 == 1:  # once in a band
                    seen = caller.snapshot(dest[-1:])
                    plan.expect(seen, on=to, equals=source[-1:].of(start), rule=rule)


@dataclass(frozen=True)
class Windows(Exchanges):
    """Exchanges whose sources are windows on one buffer, which none of them changes."""

    data: View | None = None

    def _source(self, count: int, **fill: Any) -> View:
        assert self.data
        return self.data[:count]


_COLLECTIVE_AXES = Axes(
    sizes=Axis(
        ("all", "small", "few"),
        hard=("all", "small"),
        quick=("small",),
        meaning="which counts: all bands, the small ones, or a few",
    ),
    team=Axis(("world",), full=TEAMS.listed(0)[1:]),
    pes=Axis((2, 3, 4), hard=(2, 3), quick=(3,), low=1, high=256),
    **_SIZES,
)


class CollectiveSweep(Sweep, MemberTester):
    """The calls follow each other with no sync; each has a destination of its own."""

    forms: tuple[str, ...] = ("team", "set")

    def family(self, case: Case) -> str:
        raise NotImplementedError

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        raise NotImplementedError

    def data(self, plan: Plan, case: Case, team: Team, count: int) -> View:
        raise NotImplementedError

    def listed(self, case: Case) -> bool:
        return bool((case.sizes == "all") == (case.pes <= 2))

    def crowds(self, level: str, **routines: Sequence[Any]) -> list[dict[str, Sequence[Any]]]:
        """Trees grow levels, and doubling meets leftovers, only past four members."""
        common = {"via": self.axes_at(level)["via"].listed(0), "sizes": ("few",), **routines}
        return [common | {"pes": MANY_PES}, common | {"pes": (8,), "team": ("tail", "odd")}]

    def build(self, plan: Plan, case: Case) -> None:
        native = plan.contract.offers(self.family(case), case.dtype, case.level)
        if case.via == "team" and not native:
            raise Unsupported(f"the library has no {self.family(case)} of its own for teams")
        plan.checks("COL-7")
        team, counts = team_via(plan, case), swept_counts(case)
        members, apart = plan.group().on(team), _APART // plan.dtype(case.dtype).size
        data = self.data(plan, case, team, counts[-1] + apart * (len(counts) + 1))
        members.sync(team)
        for number, count in enumerate(counts):
            source_offset, dest_offset, _ = _PLACEMENTS[count % len(_PLACEMENTS)]
            window, dest = data[apart * number + source_offset :], {"offset": dest_offset}
            exchanges = Windows(plan, team, case.dtype, count, {}, dest | {"fill": _FILLER}, window)
            exchange = self.exchange(exchanges, case)
            exchange.call(members)
            exchange.expect(plan, exchange.dest)
            placed = Transfer(count, source_offset, dest_offset)
            plan.label(exchange.dest, f"the {exchange.family} with {placed}", on=team)


class ExchangeSweep(CollectiveSweep):
    """A collective that moves data is right for every count, and for up to 8 members."""

    name = "exchange_sweep"
    subjects = ("broadcast", "*collect", "alltoall", "alltoalls", "set_broadcast", "set_alltoall*")
    axes = Axes(
        call=Axis(KINDS[:-1], routine=True, quick=KINDS[:1]),
        dtype=replace(DATA_AXES["dtype"], carriers=1, quick=("int",)),
        **_COLLECTIVE_AXES,
    )

    def crossings(self, level: str) -> list[dict[str, Sequence[Any]]]:
        return self.crowds(level, call=KINDS[:-1])

    def objection(self, case: Case) -> str | None:
        if case.via == "set" and case.dtype not in ("int", "long"):
            return "active sets move elements of 32 or 64 bits: int and long stand for them"
        return super().objection(case)

    def family(self, case: Case) -> str:
        return "fcollect" if case.call == "allgather" else str(case.call)

    def data(self, plan: Plan, case: Case, team: Team, count: int) -> View:
        blocks = {"alltoall": len(team), "alltoalls": 3 * len(team)}.get(case.call, 1)
        return plan.source(case.dtype, (count + len(team)) * blocks)

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        turn = _FEW.index(exchanges.count) if case.sizes == "few" else exchanges.count
        return exchanges.of_kind(case.call, turn)  # the root goes round


class ReduceSweep(CollectiveSweep):
    """A reduction is right for every count, on 2 and on 3 PEs, and for up to 8 members."""

    name = "reduce_sweep"
    subjects = Reduce.subjects
    axes = Axes(
        op=replace(REDUCE_AXES["op"], carriers=1, quick=("sum",)),
        dtype=replace(REDUCE_AXES["dtype"], carriers=1, quick=("int",)),
        **_COLLECTIVE_AXES,
    )

    def crossings(self, level: str) -> list[dict[str, Sequence[Any]]]:
        return self.crowds(level, op=("sum", "max"), dtype=("int", "double"))

    def objection(self, case: Case) -> str | None:
        return objection_to_reduction(case) or super().objection(case)

    def family(self, case: Case) -> str:
        return f"{case.op}_reduce"

    def data(self, plan: Plan, case: Case, team: Team, count: int) -> View:
        return plan.source(case.dtype, count, fill=Operands(case.op, team.members))

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        return exchanges.reduce(case.op)


class ScanSweep(CollectiveSweep):
    """A scan is right for every count, on 2 and on 3 PEs, and for up to 8 members."""

    name = "scan_sweep"
    subjects, levels, forms = Scan.subjects, Scan.levels, Scan.forms
    axes = Axes(
        call=Axis(subjects, routine=True),
        dtype=replace(Scan.axes["dtype"], carriers=1, quick=("int",)),
        **_COLLECTIVE_AXES,
    )

    def crossings(self, level: str) -> list[dict[str, Sequence[Any]]]:
        return self.crowds(level, call=self.subjects)

    def family(self, case: Case) -> str:
        return str(case.call)

    def data(self, plan: Plan, case: Case, team: Team, count: int) -> View:
        return plan.source(case.dtype, count, fill=Operands("sum", team.members))

    def exchange(self, exchanges: Exchanges, case: Case) -> Exchange:
        return scanned(exchanges, case.call)
