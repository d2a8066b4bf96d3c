"""Puts and gets of many sizes, alignments and strides, with one routine and type in each case."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from shmemtest.api import Axes, Axis, Case, Plan, View, family_types

from ..common import only_pes
from ..one_sided import CONTEXTS, REMOTE_MEMORY, OneSidedTester, context_for, types_of
from ..sweeps import (
    BYTES_APART,
    FILLER,
    PLACEMENTS,
    SIZE_AXES,
    SMALL_COUNTS_END,
    STRIDED_CALLS,
    Sweep,
    SweptTransfer,
    swept_counts,
)

# Source and destination strides, picked as PLACEMENTS are. The two lengths are coprime.
_STRIDES = ((1, 2), (2, 1), (3, 2))


def transfers(case: Case) -> Iterator[SweptTransfer]:
    """The case's transfers. A plain one is aligned and goes to a peer; another has a placement.

    A small count is tried both ways, and a larger one in one way only.
    """
    for count in swept_counts(case):
        both = [SweptTransfer(count), SweptTransfer(count, *PLACEMENTS[count % len(PLACEMENTS)])]
        if count > SMALL_COUNTS_END:
            both = both[:1] if count % 3 == 0 else both[1:]
        for turn, transfer in enumerate(both):
            if case.call in STRIDED_CALLS:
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
        **SIZE_AXES,
    )


class Move(NamedTuple):
    """A transfer from `source` on PE `start` into `dest` on PE `to`, which may be the same PE."""

    transfer: SweptTransfer
    dest: View
    to: int
    source: View
    start: int


def distribute(plan: Plan, case: Case, source_space: str, dest_space: str) -> list[Move]:
    """Allocate the buffers. The PEs take turns as the destination, so that none holds them all."""
    plan.checks("GEN-2", "RMA-8")
    todo, apart = list(transfers(case)), BYTES_APART // plan.dtype(case.dtype).size
    rows = [todo[first : first + plan.pes] for first in range(0, len(todo), plan.pes)]
    room = max(each.room for each in todo) + apart * len(rows)
    data, moves = plan.source(case.dtype, room, space=source_space), []
    for number, row in enumerate(rows):
        dest = plan.dest(case.dtype, max(each.room for each in row), space=dest_space, fill=FILLER)
        for pe, transfer in enumerate(row):
            start = pe if transfer.with_self else plan.next_pe(pe)
            plan.label(dest, f"the {case.call} from PE {start} with {transfer}", on=pe)
            source = transfer.source(data[apart * number :])
            moves.append(Move(transfer, transfer.dest(dest), pe, source, start))
    return moves


class TransferSweep(Sweep, OneSidedTester):
    """The base of the sweeps of puts and gets."""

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
        group, moves = plan.group(), distribute(plan, case, "heap", case.remote)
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
        group, moves = plan.group(), distribute(plan, case, case.remote, "heap")
        rule = "RMA-5" if case.call == "get_nbi" else "RMA-4"
        with context_for(group.everyone, case) as ctx:
            for transfer, dest, to, source, start in moves:
                caller = group.on(to)
                caller.call(case.call, dest, source, *transfer.arguments(case.call), start, ctx=ctx)
                if case.call.endswith("_nbi"):
                    caller.quiet(ctx=ctx)
                plan.expect(dest, on=to, equals=source.of(start), rule=rule)
                if (
                    transfer.nelems > SMALL_COUNTS_END and transfer.nelems % 4 == 1
                ):  # once in a band
                    seen = caller.snapshot(dest[-1:])
                    plan.expect(seen, on=to, equals=source[-1:].of(start), rule=rule)
