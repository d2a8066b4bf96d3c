"""What the testers of a group's promises share: late waves, and the rounds of a call."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from shmemtest.api import (
    Axis,
    Callers,
    Case,
    Plan,
    Seen,
    Team,
    Tester,
    Unsupported,
    View,
)

from ..collectives.calls import Exchange, Exchanges, Part

COLLECTIVES = ("broadcast", "fcollect", "alltoall", "sum_reduce", "sum_reducescatter")
LATE_MICROSECONDS = 200
_REUSED = 4096  # elements at the end of a source: what a slow wave would still need


def every_thread(group: Callers, act: Callable[[Callers], Any]) -> None:
    with group.at("wg").deal(group.phase.threads, "thread") as (thread, _):
        act(thread)


def members_of(group: Callers, case: Case) -> tuple[int, str]:
    """How many waves a workgroup has, or threads a wave; and their level."""
    threads, wave_size = group.phase.threads, group.plan.contract.wave_size
    return (threads // wave_size, "wave") if case.level == "wg" else (threads, "thread")


def exchange_of(plan: Plan, team: Team, case: Case) -> Exchange:
    """For a `call` among `COLLECTIVES`."""
    exchanges = Exchanges(plan, team, "int", case.count)
    makers: dict[str, Callable[[], Exchange]] = {
        "broadcast": lambda: exchanges.broadcast(0),
        "fcollect": exchanges.allgather,
        "alltoall": exchanges.alltoall,
        "sum_reduce": lambda: exchanges.reduce("sum"),
        "sum_reducescatter": lambda: exchanges.reduce_scatter("sum"),
    }
    return makers[case.call]()


def insist_on_own(plan: Plan, case: Case, dtype: str) -> None:
    """A composed call would have our syncs, not the library's."""
    if not plan.contract.offers(case.call, dtype, case.level):
        raise Unsupported(f"the library has no {case.call} of its own at {case.level} level")


class GroupTester(Tester):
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
        """At wave level the kernel has just that wave."""
        insist_on_own(plan, case, dtype)
        threads = case.threads if case.level == "wg" else plan.contract.wave_size
        return plan.free_running(1, threads)[0].everyone

    def hold_back(self, group: Callers, case: Case) -> None:
        members, to = members_of(group, case)
        late = [(number == 0) == (case.late == "first") for number in range(members)]
        waits = group.plan.constant("int64", [LATE_MICROSECONDS * n for n in late], name="late")
        with group.deal(members, to) as (member, number):
            member.delay(waits[number])

    def state(self, plan: Plan, case: Case, parts: Iterable[Part]) -> None:
        """Judge what the contract promises, and observe the rest."""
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
class Operation:
    """A call that moves data."""

    dest: View
    source: View
    call: Callable[[Callers], Any]
    parts: Callable[[View], Iterable[Part]]
    """What a copy of the destination must hold."""
    reads_source: bool = True
    """Whether each caller's own source is what it reads."""
    fills_dest: bool = True
    """Whether a PE's destination is final when it returns there."""
    needs_quiet: bool = False
    read: Callable[[Callers, View, View], Any] | None = None
    """Reads some of the source, where the call will, into the first view."""


class Moving(GroupTester):
    """On entry, late waves have yet to store the source. On exit, each wave at once overwrites the
    source, or reads the destination."""

    dtype = "int"

    def operation(self, plan: Plan, team: Team, case: Case) -> Operation:
        raise NotImplementedError

    def build(self, plan: Plan, case: Case) -> None:
        group, team = self.group(plan, case, self.dtype), plan.team()
        operation, plan.rounds = self.operation(plan, team, case), case.rounds
        dest, source = operation.dest, operation.source
        kept, blank = (group.snapshot(view, final=False) for view in (source, dest))
        junk = plan.buffer("junk", self.dtype, source.span)
        plan.ignore(dest)

        def line_up() -> None:
            group.sync_group()
            group.at("thread").quiet()
            group.sync_group()
            group.sync(team)
            group.sync_group()

        def enter(seen: View) -> None:
            group.overwrite(source, junk if operation.reads_source else kept)
            group.overwrite(dest, blank)
            line_up()
            self.hold_back(group, case)
            group.overwrite(*((source, kept) if operation.reads_source else (dest, blank)))
            operation.call(group)
            line_up()
            group.snapshot(dest, into=seen)

        def leave(seen: View, *, reuse: bool) -> None:
            group.overwrite(source, kept)
            group.overwrite(dest, blank)
            line_up()
            if operation.reads_source and operation.fills_dest:  # the others have to wait for it
                group.only(team[-1 if reuse else 0]).delay(LATE_MICROSECONDS)
            if operation.read:
                _give_head_start(group, source, operation.read)
            operation.call(group)
            if operation.needs_quiet:
                every_thread(group, Callers.quiet)
            if reuse:
                group.overwrite(_flat(source)[-_REUSED:], junk[-_REUSED:])
                line_up()
            group.snapshot(dest, into=seen)

        rounds: list[Callable[[View], None]] = [enter]
        if case.moment == "exit":
            reuses = [True] * operation.reads_source + [False] * operation.fills_dest
            rounds = [partial(leave, reuse=reuse) for reuse in reuses]
        parts: list[Part] = []
        group.sync_group()
        for play in rounds:
            seen = plan.record(self.dtype, (case.rounds, dest.span))
            with group.repeat(case.rounds) as turn:
                play(seen[turn])
                line_up()
            for number in range(case.rounds):
                parts += operation.parts(laid_out_as(dest, seen[number]))
        group.overwrite(source, kept)
        self.state(plan, case, parts)


def _give_head_start(
    group: Callers, source: View, read: Callable[[Callers, View, View], Any]
) -> None:
    """No wave can be late within a call, but one whose elements are cached is early.

    Its elements are those of the usual cyclic split among the threads.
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
    return View(copy.buffer, copy.offset, view.shape, view.strides)
