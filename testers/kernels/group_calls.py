"""What a wave or workgroup call promises the threads that make it, on entry and on exit.

These kernels have no syncs but those written here, so that none of ours can stand in for one that
the library forgot.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from shmemtest.api import (
    MAX_PES,
    Axes,
    Axis,
    Callers,
    Case,
    Operands,
    Plan,
    Team,
    View,
    fold,
)

from ..collectives.calls import Expected
from ..common import only_pes
from ..one_sided import await_signal
from ..rounds import with_fewer_rounds
from .group_sync import (
    COLLECTIVES,
    LATE_MICROSECONDS,
    GroupDataTester,
    GroupOperation,
    GroupTester,
    collective_of,
    every_thread,
    laid_out_as,
    parts_of_group,
)

_LATE = ("others", "first")  # which waves of a workgroup, or threads of a wave, are late on entry
_AXES = Axes(
    moment=Axis(
        ("entry", "exit"), routine=True, meaning="the promise under test: on entry or on exit"
    ),
    late=Axis(
        _LATE,
        hard=("others", "others", "first"),
        meaning="which waves of a workgroup, or threads of a wave, are late on entry",
    ),
    threads=Axis((256, 1024), hard=(256, 256, 1024), quick=(256,), low=128, high=1024),
    pes=only_pes(2, 3),
)
# Libraries take different paths for a small even count and a larger odd one. The largest is long
# enough for waves to drift apart.
_COUNTS = Axis((64, 1027, 65539), hard=(64, 65539, 1027), quick=(1027,), full=(1048579,), low=1)
_SIGNAL_MOMENTS = ("entry", "exit", "signal", "signal_exit")
_CALLS_IN_A_ROW, _LINE_INTS = 4, 64
_ROUNDS = Axis((8,), quick=(2,), full=(32,), low=1, high=1000)


def _repeated(values: View, index: int, times: int) -> View:
    """A view that repeats one element of `values` so many times."""
    return View(values.buffer, values.offset + index, (times,), (0,))


def _from(plan: Plan, source: View, distance: int) -> Callable[[View], Iterator[Expected]]:
    """Expects each PE to hold the source of the PE that lies `distance` after it."""

    def parts(seen: View) -> Iterator[Expected]:
        yield Expected(seen, plan.world, lambda pe: source.of((pe + distance) % plan.pes))

    return parts


class GroupTransfer(GroupDataTester):
    """A group's put or get waits for all its threads, and is done with its buffers for each."""

    name = "group_transfer"
    subjects = ("put", "put_nbi", "get", "get_nbi", "iput", "iget")
    axes = Axes(
        call=Axis(subjects, routine=True), **_AXES | Axes(pes=only_pes(2)), count=_COUNTS,
        rounds=_ROUNDS,
    )  # fmt: skip

    def operation(self, plan: Plan, team: Team, case: Case) -> GroupOperation:
        puts = "put" in case.call
        strides = (1, 1) if case.call in ("iput", "iget") else ()
        source, dest = plan.source("int", case.count), plan.dest("int", case.count, offset=1)

        def call(group: Callers) -> None:
            group.call(case.call, dest, source, *strides, case.count, plan.next_pe)

        def get(thread: Callers, into: View, part: View) -> None:
            thread.get(into, part, part.size, plan.next_pe)

        parts, nbi = _from(plan, source, -1 if puts else 1), case.call.endswith("_nbi")
        read = Callers.overwrite if puts else get
        return GroupOperation(dest, source, call, parts, puts, not puts, nbi, read)


class GroupSignal(GroupDataTester):
    """A group's put-with-signal waits for all its threads, and signals only behind all of them."""

    name = "group_signal"
    subjects = ("put_signal", "put_signal_nbi")
    axes = Axes(
        call=Axis(subjects, routine=True),
        **_AXES
        | Axes(
            moment=Axis(
                _SIGNAL_MOMENTS,
                routine=True,
                meaning="the promise under test: of the data or the signal, on entry or exit",
            ),
            pes=only_pes(2),
        ),
        count=_COUNTS,
        rounds=Axis((12,), quick=(2,), full=(64,), low=1, high=1000),
    )

    def operation(self, plan: Plan, team: Team, case: Case) -> GroupOperation:
        source, dest = plan.source("int", case.count), plan.dest("int", case.count, offset=1)
        signal = plan.signal()
        plan.expect(signal, on=plan.world, equals=case.rounds, rule="SIG-4")

        def call(group: Callers) -> None:
            group.call(case.call, dest, source, case.count, signal, 1, "add", plan.next_pe)

        parts, nbi = _from(plan, source, -1), case.call.endswith("_nbi")
        return GroupOperation(dest, source, call, parts, True, False, nbi, Callers.overwrite)

    def build(self, plan: Plan, case: Case) -> None:
        case = with_fewer_rounds(plan, case)
        builders = {"signal": self.wait_for_signal, "signal_exit": self.read_signal}
        builders.get(case.moment, super().build)(plan, case)

    def read_signal(self, plan: Plan, case: Case) -> None:
        """Check that a quiet by any thread, right after the call, also completes the signal."""
        group, plan.rounds = self.group(plan, case, "int"), case.rounds
        (members, to), dtype = parts_of_group(group, case), plan.contract.signal_type
        source, dest = plan.source("int", case.count), plan.dest("int", case.count)
        got, seen = plan.register(dtype, members), plan.record(dtype, (case.rounds, members))
        signal = plan.signal()
        with group.repeat(case.rounds) as turn:
            group.call(case.call, dest, source, case.count, signal, 1, "add", plan.next_pe)
            with group.deal(members, to) as (member, number):
                member.at("thread").quiet()
                member.at("thread").atomic_fetch(signal, plan.next_pe, into=got[number])
            group.sync_group()
            group.snapshot(got, into=seen[turn])
            group.sync_group()
        plan.expect(signal, on=plan.world, equals=case.rounds, rule="SIG-4")
        plan.ignore(dest)
        counts = plan.constant(dtype, range(1, case.rounds + 1))
        rows = ((seen[turn], _repeated(counts, turn, members).of) for turn in range(case.rounds))
        self.expect_or_observe(
            plan, case, [Expected(row, plan.world, values) for row, values in rows]
        )

    def wait_for_signal(self, plan: Plan, case: Case) -> None:
        """Check that a receiver that sees the signal also sees the data of every sending thread."""
        group, team, plan.rounds = self.group(plan, case, "int"), plan.team(), case.rounds
        shape, signal = (case.rounds, case.count), plan.signal()
        # Rows share no cache line, since stale lines are what the tester `reread` checks.
        apart = plan.dest("int", (case.rounds, case.count + _LINE_INTS), offset=1)
        source, dest = (
            plan.source("int", shape),
            View(apart.buffer, apart.offset, shape, apart.strides),
        )
        sender, receiver, seen = group.only(0), group.only(1), plan.record("int", shape)
        with group.repeat(case.rounds) as turn:
            group.sync_group()
            group.sync(team)
            group.sync_group()
            # The source is ready, but most of the sender's threads copy their parts late.
            self.hold_back(group, case, only=0)
            sender.call(case.call, dest[turn], source[turn], case.count, signal, 1, "add", 1)
            earlier = plan.constant(signal.dtype.name, range(case.rounds))[turn]
            every_thread(receiver, lambda thread: await_signal(thread, signal, "gt", earlier))
            receiver.snapshot(dest[turn], into=seen[turn])
        sender.sync_group()
        sender.at("thread").quiet()
        for view in (seen, dest):
            plan.expect(view, on=1, equals=source.of(0), rule="SIG-1")
        plan.expect(signal, on=1, equals=case.rounds, rule="SIG-4")


class GroupCollective(GroupDataTester):
    """A group's collective waits for all its threads, and is done with its buffers for each."""

    name = "group_collective"
    size_per_pe = True
    subjects = COLLECTIVES
    axes = Axes(
        call=Axis(subjects, routine=True),
        moment=Axis(
            ("entry", "exit", "again"),
            routine=True,
            meaning="the promise under test: on entry, on exit, or in a row",
        ),
        late=replace(_AXES["late"], hard=("others", "others", "first", "others", "first")),
        threads=_AXES["threads"],
        pes=Axis((2, 3, 4), hard=(4, 2, 3, 3, 2), quick=(2,), low=1, high=MAX_PES),
        count=Axis((64, 510, 1027, 16411), hard=(64, 16411, 1027, 510, 1027), quick=(1027,), low=1),
        rounds=_ROUNDS,
    )

    def operation(self, plan: Plan, team: Team, case: Case) -> GroupOperation:
        collective = collective_of(plan, team, case)
        return GroupOperation(
            collective.dest, collective.source, collective.call, collective.expected
        )

    def build(self, plan: Plan, case: Case) -> None:
        if case.moment != "again":
            super().build(plan, case)
            return
        # Calls in a row with no fence of ours, on destinations that the caches already hold.
        group, team, plan.rounds = self.group(plan, case, "int"), plan.team(), _CALLS_IN_A_ROW
        for _ in range(_CALLS_IN_A_ROW):
            collective = collective_of(plan, team, case)
            group.snapshot(collective.dest, final=False)
            group.sync_group()
            group.sync(team)
            group.sync_group()
            collective.call(group)
            group.sync_group()
            collective.expect(plan, group.snapshot(collective.dest))


class GroupTile(GroupDataTester):
    """A group's tile call waits for all its threads, and is done with its tiles for each."""

    name = "group_tile"
    size_per_pe = True
    subjects = ("tile_put", "tile_get", "tile_broadcast", "tile_allgather", "tile_sum_reduce")
    dtype = "float"
    size_axis = "tile"
    axes = Axes(
        call=Axis(subjects, routine=True),
        **_AXES | Axes(pes=only_pes(2)),
        tile=Axis(((8, 8), (129, 130)), hard=((8, 8), (129, 130)), quick=((8, 8),), low=1),
        rounds=_ROUNDS,
    )

    def operation(self, plan: Plan, team: Team, case: Case) -> GroupOperation:
        verb, (rows, *others) = case.call.removeprefix("tile_"), case.tile
        fill = {"fill": Operands("sum", team.members)} if verb == "sum_reduce" else {}
        source = plan.source("float", case.tile, **fill)
        dest = plan.dest("float", (rows * (len(team) if verb == "allgather" else 1), *others))
        if verb in ("put", "get"):
            puts, parts = verb == "put", _from(plan, source, -1 if verb == "put" else 1)

            def transfer(group: Callers) -> None:
                group.call(case.call, dest, source, plan.next_pe)

            return GroupOperation(dest, source, transfer, parts, puts, not puts, needs_quiet=True)

        def call(group: Callers) -> None:
            root = () if verb == "allgather" else (0,)
            group.call(case.call, team, dest, source, *root)

        def held(seen: View) -> Iterator[Expected]:
            if verb == "broadcast":
                yield Expected(seen, team.without(0), source.of(0))
            elif verb == "sum_reduce":
                yield Expected(seen, (0,), fold("sum", map(source.of, team)))
            else:
                for pe in team:
                    yield Expected(seen.block(pe, len(team)), team, source.of(pe))

        return GroupOperation(dest, source, call, held)


class GroupBarrier(GroupTester):
    """A group's barrier or sync waits for every thread's puts, and lets no thread leave early."""

    name = "group_meeting"
    subjects = ("barrier_all", "sync_all", "team_barrier", "team_sync")
    axes = Axes(
        call=Axis(subjects, routine=True),
        **_AXES,
        # Stores that lie apart queue up, so that a flag with no fence before it can overtake them.
        stride=Axis(
            (2, 16),
            hard=(2, 16, 2),
            quick=(2,),
            low=2,
            high=64,
            meaning="elements between the threads' stores",
        ),
        rounds=Axis((16,), quick=(2,), full=(200,), low=1, high=1000),
    )

    def build(self, plan: Plan, case: Case) -> None:
        case = with_fewer_rounds(plan, case)
        group, plan.rounds = self.group(plan, case), case.rounds
        team = [plan.team()] if case.call.startswith("team") else []
        threads, values = group.phase.threads, plan.inputs("long", case.rounds)
        slots, glimpse = plan.dest("long", threads * case.stride), plan.record("long", threads)
        dest, neighbours = slots[:: case.stride], slots[1 :: case.stride]
        seen = plan.record("long", (case.rounds, dest.span))
        with group.repeat(case.rounds) as turn:
            if case.moment == "entry":  # a PE that had late waves too would not look too early
                self.hold_back(group, case, only=0)
            else:
                group.only(0).delay(LATE_MICROSECONDS)
            with group.at("wg").deal(threads, "thread") as (thread, number):
                thread.snapshot(neighbours[number], into=glimpse[number])  # caches the old dest
                thread.p(dest[number], values[turn], plan.next_pe)
                if "barrier" not in case.call:
                    thread.quiet()
            if case.moment == "exit":
                group.sync_group()
            group.call(case.call, *team)
            if case.moment == "entry":
                group.sync_group()
            group.snapshot(dest, into=seen[turn])
            group.sync_group()
            group.call(case.call, *team)
            group.sync_group()
        plan.ignore(dest)

        def sent(turn: int) -> Callable[[int], Any]:
            return lambda pe: _repeated(values, turn, threads).of(plan.previous_pe(pe))

        rows = (laid_out_as(dest, seen[turn]) for turn in range(case.rounds))
        self.expect_or_observe(
            plan, case, [Expected(row, plan.world, sent(turn)) for turn, row in enumerate(rows)]
        )
