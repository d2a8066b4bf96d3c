"""What each collective must do: its buffers, its arguments, and who then holds what."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, product
from typing import Any

from shmemtest.api import Array, Callers, Operands, Plan, Team, View, fold

from ..one_sided import local_space

Part = tuple[View, Iterable[int], Any]
"""Some of a destination, the PEs that must hold it, and its values."""
KINDS = ("broadcast", "allgather", "collect", "alltoall", "alltoalls", "reduce")
"""The collectives that both teams and active sets have."""
_REUSED = 4096


@dataclass(frozen=True)
class Exchange:
    """One call, with buffers of its own."""

    family: str
    team: Team
    dest: View
    source: View
    arguments: tuple[Any, ...]
    rule: str
    parts: Callable[[View], Iterable[Part]]
    dest_arguments: tuple[Any, ...] = ()  # these come between the two buffers

    def call(self, members: Callers, **options: Any) -> None:
        operands = (self.dest, *self.dest_arguments, self.source, *self.arguments)
        members.call(self.family, self.team, *operands, **options)

    def expect(self, plan: Plan, seen: View) -> None:
        """State what `seen`, the destination or a snapshot of it, holds."""
        plan.checks(self.rule, "COL-18")
        for part, pes, values in self.parts(seen):
            plan.expect(part, on=pes, equals=values, rule=self.rule)

    def check(self, members: Callers, **options: Any) -> None:
        """Make the call, and at once reuse its source and look at its destination."""
        plan = members.plan
        self.call(members, **options)
        if self.source is not self.dest:
            reused = self.source[-_REUSED:]  # its end is what a late reader would still need
            junk = plan.buffer("junk", reused.dtype.name, reused.size)
            members.overwrite(reused, junk)
            plan.expect(reused, on=self.team, equals=junk.of, rule="COL-5")
        self.expect(plan, members.snapshot(self.dest))


@dataclass(frozen=True)
class Exchanges:
    """Makes exchanges on one team. `count` is the elements in one member's block."""

    plan: Plan
    team: Team
    dtype: str
    count: int
    source_placement: dict[str, Any] = field(default_factory=dict)
    dest_placement: dict[str, Any] = field(default_factory=dict)

    def of_kind(self, kind: str, turn: int = 0) -> Exchange:
        """One of `KINDS`, with arguments that vary from turn to turn."""
        size = len(self.team)
        arguments: dict[str, tuple[Any, ...]] = {
            "broadcast": (turn % size,),
            "collect": ([self.count + (rank + turn) % size for rank in range(size)],),
            "alltoalls": (2, 3),
            "reduce": (("sum", "max", "min")[turn % 3],),
        }
        exchange: Exchange = getattr(self, kind)(*arguments.get(kind, ()))
        return exchange

    def broadcast(self, root: int) -> Exchange:
        team, source, dest = self.team, self._source(self.count), self._dest(self.count)
        rule, receivers = ("COL-11", team.without(root)) if team.is_active_set else ("COL-10", team)

        def parts(seen: View) -> Iterator[Part]:
            yield seen, receivers, source.of(team[root])

        return Exchange("broadcast", team, dest, source, (self.count, root), rule, parts)

    def allgather(self) -> Exchange:
        return self.collect([self.count] * len(self.team), "fcollect")

    def collect(self, counts: Sequence[int], family: str = "collect") -> Exchange:
        team, source, dest = self.team, self._source(max(counts)), self._dest(sum(counts))

        def parts(seen: View) -> Iterator[Part]:
            for pe, count, end in zip(team, counts, accumulate(counts), strict=True):
                yield seen[end - count : end], team, source[:count].of(pe)

        arguments = (lambda pe: counts[team.rank(pe)],)
        return Exchange(family, team, dest, source, arguments, "COL-12", parts)

    def alltoall(self) -> Exchange:
        return self._transpose("alltoall", 1, 1, (self.count,), "COL-13")

    def alltoalls(self, dest_stride: int, source_stride: int) -> Exchange:
        strides = (dest_stride, source_stride)
        return self._transpose("alltoalls", *strides, (*strides, self.count), "COL-14")

    def alltoallv(self, counts: Array, sent_at: Array, received_at: Array) -> Exchange:
        """Row i of each is rank i's array: what it sends each rank, and where its blocks lie."""
        team = self.team
        source = self._source(int((sent_at + counts).max()))
        dest = self._dest(int((received_at + counts.T).max()))

        def array(name: str, rows: Array) -> View:
            def row(pe: int) -> Any:
                return rows[team.rank(pe)] if pe in team.members else 0

            return self.plan.buffer(name, "size", len(team), space=local_space(self.plan), fill=row)

        def parts(seen: View) -> Iterator[Part]:
            for (i, sender), (j, receiver) in product(enumerate(team), repeat=2):
                sent, received = source[sent_at[i, j] :], seen[received_at[j, i] :]
                yield received[: counts[i, j]], (receiver,), sent[: counts[i, j]].of(sender)

        sends = array("source_nelems", counts), array("source_displs", sent_at)
        receives = array("dest_nelems", counts.T), array("dest_displs", received_at)
        return Exchange("alltoallv", team, dest, source, sends, "COL-19", parts, receives)

    def reduce(self, op: str, in_place: bool = False) -> Exchange:
        team, source = self.team, self._source(self.count, fill=Operands(op, self.team.members))
        dest, rule = (source, "RED-2") if in_place else (self._dest(self.count), "RED-1")

        def parts(seen: View) -> Iterator[Part]:
            yield seen, team, fold(op, map(source.of, team))

        return Exchange(f"{op}_reduce", team, dest, source, (self.count,), rule, parts)

    def reduce_scatter(self, op: str) -> Exchange:
        team, size = self.team, len(self.team)
        source = self._source(size * self.count, fill=Operands(op, team.members))
        dest = self._dest(self.count)

        def parts(seen: View) -> Iterator[Part]:
            for rank, pe in enumerate(team):
                yield seen, (pe,), fold(op, map(source.block(rank, size).of, team))

        return Exchange(f"{op}_reducescatter", team, dest, source, (self.count,), "RED-6", parts)

    def _transpose(
        self, family: str, dest_stride: int, source_stride: int, args: tuple[int, ...], rule: str
    ) -> Exchange:
        team, size = self.team, len(self.team)
        source = self._source(size * self.count * source_stride)
        dest = self._dest(size * self.count * dest_stride)

        def parts(seen: View) -> Iterator[Part]:
            sent, received = source[::source_stride], seen[::dest_stride]
            for rank, sender in enumerate(team):

                def values(pe: int, sender: int = sender) -> Any:
                    return sent.block(team.rank(pe), size).of(sender)

                yield received.block(rank, size), team, values

        return Exchange(family, team, dest, source, args, rule, parts)

    def _source(self, count: int, **fill: Any) -> View:
        return self.plan.source(self.dtype, count, **self.source_placement, **fill)

    def _dest(self, count: int) -> View:
        return self.plan.dest(self.dtype, count, **self.dest_placement)
