"""Helpers for checking that a wave or workgroup call synchronises the threads that make it.

On entry, such a call may have to wait for the group's slowest thread before it reads the source. On
exit, it may have to be finished for every thread, and not only for the one that leads it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from shmemtest.api import Axis, Callers, Case, Plan, Seen, Team, Tester, Unsupported, View

from ..collectives.calls import Buffers, CollectiveCall, Expected
from ..collectives.kinds import collective_of_kind
from ..collectives.reduce_scatter import ReduceScatterCall
from ..common import REUSED_ELEMENTS
from ..rounds import with_fewer_rounds

COLLECTIVES = ("broadcast", "fcollect", "alltoall", "sum_reduce", "sum_reducescatter")
LATE_MICROSECONDS = 200


def every_thread(group: Callers, act: Callable[[Callers], Any]) -> None:
    """Have each thread of the workgroup take the steps that `act` writes."""
    with group.at("wg").deal(group.phase.threads, "thread") as (thread, _):
        act(thread)


def parts_of_group(group: Callers, case: Case) -> tuple[int, str]:
    """How many parts the calling group has, and their level: a workgroup's waves, or threads."""
    threads, wave_size = group.phase.threads, group.plan.contract.wave_size
    return (threads // wave_size, "wave") if case.level == "wg" else (threads, "thread")


def collective_of(plan: Plan, team: Team, case: Case) -> CollectiveCall:
    """The call that the case's `call` axis names, which is one of `COLLECTIVES`."""
    buffers = Buffers(plan, "int")
    if case.call == "sum_reducescatter":
        return ReduceScatterCall(buffers, team, case.count, "sum")
    kind = {"fcollect": "allgather", "sum_reduce": "reduce"}.get(case.call, case.call)
    return collective_of_kind(kind, buffers, team, case.count)


def require_native(plan: Plan, case: Case, dtype: str) -> None:
    """Skip a routine that the library lacks, since a composed one would test our own syncs."""
    if not plan.contract.offers(case.call, dtype, case.level):
        raise Unsupported(f"the library has no {case.call} of its own at {case.level} level")


class GroupTester(Tester):
    """The base of testers whose `moment` axis picks a group call's entry or its exit."""

    levels = ("wave", "wg")
    min_pes = 2

    def axes_at(self, level: str) -> dict[str, Axis]:
        axes = super().axes_at(level)
        return axes if level == "wg" else {n: a for n, a in axes.items() if n != "threads"}

    def objection(self, case: Case) -> str | None:
        if case.moment != "entry" and case.late != "others":
            return "waves are late only on entry"
        return super().objection(case)

    def group(self, plan: Plan, case: Case, dtype: str = "") -> Callers:
        """Start a kernel with one group, and no syncs but those that the tester writes."""
        require_native(plan, case, dtype)
        threads = case.threads if case.level == "wg" else plan.contract.wave_size
        return plan.free_running(1, threads)[0].everyone

    def hold_back(self, group: Callers, case: Case, *, only: int | None = None) -> None:
        """Delay the group's first wave or thread, or else the others; perhaps on one PE only."""
        members, to = parts_of_group(group, case)
        late = [(number == 0) == (case.late == "first") for number in range(members)]

        def microseconds(pe: int) -> list[int]:
            return [LATE_MICROSECONDS * (is_late and only in (None, pe)) for is_late in late]

        waits = group.plan.register("int64", members, name="late", fill=microseconds)
        with group.deal(members, to) as (member, number):
            member.delay(waits[number])

    def expect_or_observe(self, plan: Plan, case: Case, parts: Iterable[Expected]) -> None:
        """Expect these values if the library promises this sync, and else only observe them."""
        contract, entry = plan.contract, case.moment == "entry"
        rule = "LEVEL-2" if entry else "LEVEL-3"
        promised = case.call in (contract.syncs_on_entry if entry else contract.syncs_on_exit)
        views, wanted = [], []
        for view, pes, values in parts:
            if promised:
                plan.expect(view, on=pes, equals=values, rule=rule)
            views.append(view)
            wanted.append({pe: values(pe) if callable(values) else values for pe in pes})

        def describe(*seen: Seen) -> str:
            right = all(
                got[pe].tobytes() == values.chunk(0, got[pe].size).tobytes()
                for got, by_pe in zip(seen, wanted, strict=True)
                for pe, values in by_pe.items()
            )
            did = "was not seen to run ahead of" if right else "runs ahead of"
            return f"on {case.moment}, {case.call} at {case.level} level {did} its group"

        if not promised:
            plan.observe(describe, *views, on=plan.world, rule=rule)


@dataclass(frozen=True)
class GroupOperation:
    """A group's call that moves data, with what `GroupDataTester` must know about it."""

    dest: View
    source: View
    call: Callable[[Callers], Any]
    expected: Callable[[View], Iterable[Expected]]
    """What a copy of the destination must hold."""
    reads_source: bool = True
    """Whether it reads the source on the calling PE, as a put does and a get does not."""
    fills_dest: bool = True
    """Whether a PE's destination is final when it returns there."""
    needs_quiet: bool = False
    """Whether the buffers are free only after a quiet."""
    read: Callable[[Callers, View, View], Any] | None = None
    """Copies a part of the source into the first view, from the PE that the call will read."""


class GroupDataTester(GroupTester):
    """The base of testers of group calls that move data.

    To test the entry, some waves store their part of the source late. To test the exit, every wave
    overwrites the source, or reads the destination, as soon as the call returns.
    """

    dtype = "int"

    def operation(self, plan: Plan, team: Team, case: Case) -> GroupOperation:
        raise NotImplementedError

    def build(self, plan: Plan, case: Case) -> None:
        case = with_fewer_rounds(plan, case)
        group, team = self.group(plan, case, self.dtype), plan.team()
        operation, plan.rounds = self.operation(plan, team, case), case.rounds
        dest, source = operation.dest, operation.source
        kept, blank = (group.snapshot(view, final=False) for view in (source, dest))
        junk = plan.buffer("junk", self.dtype, source.span)
        plan.ignore(dest)

        def complete_and_sync() -> None:
            group.sync_group()
            group.at("thread").quiet()
            group.sync_group()
            group.sync(team)
            group.sync_group()

        def enter(seen: View) -> None:
            group.overwrite(source, junk if operation.reads_source else kept)
            group.overwrite(dest, blank)
            complete_and_sync()
            self.hold_back(group, case)
            group.overwrite(*((source, kept) if operation.reads_source else (dest, blank)))
            operation.call(group)
            complete_and_sync()
            group.snapshot(dest, into=seen)

        def leave(seen: View, *, reuse: bool) -> None:
            group.overwrite(source, kept)
            group.overwrite(dest, blank)
            complete_and_sync()
            if operation.reads_source and operation.fills_dest:  # the others have to wait for it
                group.only(team[-1 if reuse else 0]).delay(LATE_MICROSECONDS)
            if operation.read:
                _give_head_start(group, source, operation.read)
            operation.call(group)
            if operation.needs_quiet:
                every_thread(group, Callers.quiet)
            if reuse:
                group.overwrite(_flat(source)[-REUSED_ELEMENTS:], junk[-REUSED_ELEMENTS:])
                complete_and_sync()
            group.snapshot(dest, into=seen)

        rounds: list[Callable[[View], None]] = [enter]
        if case.moment == "exit":
            rounds = []
            if operation.reads_source:
                rounds.append(partial(leave, reuse=True))
            if operation.fills_dest:
                rounds.append(partial(leave, reuse=False))
        parts: list[Expected] = []
        group.sync_group()
        for play in rounds:
            seen = plan.record(self.dtype, (case.rounds, dest.span))
            with group.repeat(case.rounds) as turn:
                play(seen[turn])
                complete_and_sync()
            for number in range(case.rounds):
                parts += operation.expected(laid_out_as(dest, seen[number]))
        group.overwrite(source, kept)
        self.expect_or_observe(plan, case, parts)


def _give_head_start(
    group: Callers, source: View, read: Callable[[Callers, View, View], Any]
) -> None:
    """Have the first wave read its part of the source, so that it is ahead within the call.

    A wave cannot be delayed inside a call, but one whose elements are cached runs faster. Its part
    is taken to be that of the usual cyclic split among the threads.
    """
    threads, width = group.phase.threads, group.plan.contract.wave_size
    rows = source.size // threads
    if rows and threads > width:
        own = View(source.buffer, source.offset, (rows, width), (threads, 1))
        glimpse = group.plan.scratch(source.dtype.name, own.shape, name="glimpse")
        with group.at("wave").deal(rows, "thread") as (thread, row):
            read(thread, glimpse[row], own[row])


def _flat(view: View) -> View:
    return View(view.buffer, view.offset, (view.span,), (1,))


def laid_out_as(view: View, copy: View) -> View:
    """The memory of `copy`, with the shape and strides of `view`."""
    return View(copy.buffer, copy.offset, view.shape, view.strides)
