"""Calls that run while the kernel's other threads load the GPU, as an application's threads do."""

from collections.abc import Sequence

from shmemtest.api import MAX_PES, Axes, Axis, Callers, Case, Group, Plan, Tester

from ..common import only_pes
from ..one_sided import await_signal
from .group_sync import COLLECTIVES, collective_of, every_thread, require_native

_LOAD_BYTES = 8191  # odd, so that a thread stores them one by one, which clogs its processor
_CALLERS, _MOST_SCATTERERS = 8, 48  # workgroups
_SCATTERED_LINES, _LINE_INTS = 1 << 19, 32  # 64 MiB: more than a GPU's last cache holds
_SWEEPS_PER_ROUND = 4  # enough to outlast the calls
_LATE_MICROSECONDS = 20_000  # longer than PEs differ in starting a kernel


class DelegatedMeeting(Tester):
    """One thread or wave meets the other PEs, while the rest of its workgroup waits for it."""

    name = "delegated_meeting"
    subjects = ("team_sync", "team_barrier", "sync_all", "barrier_all")
    levels = ("thread", "wave")
    min_pes = 2
    in_quick = False
    axes = Axes(
        call=Axis(subjects, routine=True),
        pes=only_pes(2),
        threads=Axis((256,), low=128, high=1024),
    )

    def build(self, plan: Plan, case: Case) -> None:
        require_native(plan, case, "")
        delegate = plan.free_running(1, case.threads)[0].everyone
        workgroup = delegate.at("wg")
        team = [plan.team()] if case.call.startswith("team") else []
        count = 4 * case.threads  # so that every wave has a part in reading it
        source, dest = plan.source("int", count), plan.dest("int", count)
        sender = delegate.at("thread").only(1)
        sender.delay(_LATE_MICROSECONDS)
        sender.put(dest, source, count, 0)
        sender.quiet()
        workgroup.sync_group()
        delegate.call(case.call, *team)
        workgroup.sync_group()
        seen = workgroup.only(0).snapshot(dest)
        rule = "ORD-6" if "barrier" in case.call else "ORD-8"
        plan.expect(seen, on=0, equals=source.of(1), rule=rule)


class SlowMember(Tester):
    """A collective waits, between its stages too, for a member whose other waves slow it down."""

    name = "slow_member"
    size_per_pe = True
    subjects = COLLECTIVES
    levels = ("wave",)
    min_pes = 2
    in_quick = False
    axes = Axes(
        call=Axis(subjects, routine=True),
        pes=Axis((3,), low=2, high=MAX_PES),
        count=Axis((14003,), low=1),  # libraries take so many in several stages
        threads=Axis((512,), low=128, high=1024),
    )

    def build(self, plan: Plan, case: Case) -> None:
        require_native(plan, case, "int")
        wave, team = plan.free_running(1, case.threads)[0].everyone, plan.team()
        group, load = wave.at("wg"), plan.buffer("load", "mem", _LOAD_BYTES)
        sink = plan.record("mem", (case.threads, _LOAD_BYTES), name="sink")
        for slow in (team[0], team[-1]):
            collective = collective_of(plan, team, case)
            wave.sync(team)
            group.sync_group()
            collective.call(wave)  # by the first wave, while the others go on to the copy below
            with group.only(slow).deal(case.threads, "thread") as (thread, number):
                thread.overwrite(sink[number], load)
            group.sync_group()
            collective.expect(plan, group.snapshot(collective.dest))


class BusyMemory(Tester):
    """Data arrives before its signal or a collective's end, even while memory is kept busy."""

    name = "busy_memory"
    subjects = ("put_signal", "put_signal_nbi", "broadcast", "sum_reduce")
    levels = ("wg",)
    min_pes = 2
    in_quick = False
    axes = Axes(
        call=Axis(subjects, routine=True),
        pes=Axis((2, 3), low=2, high=MAX_PES),
        count=Axis((8191,), low=1),
        threads=Axis((256,), low=64, high=1024),
        rounds=Axis((64,), full=(256,), low=1, high=1000),
    )

    def listed(self, case: Case) -> bool:
        return bool(case.pes == (3 if case.call == "sum_reduce" else 2)) and super().listed(case)

    def build(self, plan: Plan, case: Case) -> None:
        require_native(plan, case, "int")
        # An emulated device has no queues to fill, so a token amount of everything will do.
        real = plan.contract.compiles_kernels and not plan.contract.compiles_for_cpu
        callers, lines = (_CALLERS, _SCATTERED_LINES) if real else (1, 8)
        room = plan.contract.resident_groups(plan.pes) - callers
        scatterers = max(1, min(room, _MOST_SCATTERERS)) if real else 1
        groups = plan.free_running(callers + scatterers, case.threads)
        plan.rounds = case.rounds * callers
        for group in groups[:callers]:
            if case.call in COLLECTIVES:
                self.repeat_collective(group.everyone, case)
            else:
                self.signal_ring(group.everyone, case)
        self.scatter(groups[callers:], lines, case.rounds * _SWEEPS_PER_ROUND)

    def scatter(self, groups: Sequence[Group], lines: int, sweeps: int) -> None:
        """Load the memory with stores that miss the cache.

        They queue up in some parts of the memory system, so that other stores can overtake each
        other.
        """
        plan, each = groups[0].plan, lines // len(groups)
        word = plan.buffer("word", "int", 1)
        sink = plan.record("int", (len(groups), each, _LINE_INTS), name="sink")
        for number, group in enumerate(groups):
            with group.everyone.repeat(sweeps), group.everyone.deal(each, "thread") as (thread, i):
                thread.overwrite(sink[number, i, :1], word)

    def signal_ring(self, group: Callers, case: Case) -> None:
        """Send round the ring of PEs, so that each is already waiting when its signal comes."""
        plan, shape = group.plan, (case.rounds, case.count)
        source, signal = plan.source("int", case.count), plan.signal()
        # Rows share no cache line, since stale lines are what the tester `reread` checks.
        dest = plan.dest("int", (case.rounds, case.count + 2 * _LINE_INTS))[:, : case.count]
        seen = plan.record("int", shape)
        with group.repeat(case.rounds) as turn:
            earlier = plan.constant(signal.dtype.name, range(case.rounds))[turn]
            for pe in plan.world:
                peer = plan.next_pe(pe)
                sender, receiver = group.only(pe), group.only(peer)
                sender.call(case.call, dest[turn], source, case.count, signal, 1, "add", peer)
                every_thread(receiver, lambda thread: await_signal(thread, signal, "gt", earlier))
                receiver.snapshot(dest[turn], into=seen[turn])
                receiver.sync_group()
        group.sync_group()
        group.at("thread").quiet()
        for view in (view[number] for view in (seen, dest) for number in range(case.rounds)):
            plan.expect(
                view, on=plan.world, equals=lambda pe: source.of(plan.previous_pe(pe)), rule="SIG-1"
            )
        plan.expect(signal, on=plan.world, equals=case.rounds, rule="SIG-4")

    def repeat_collective(self, group: Callers, case: Case) -> None:
        plan = group.plan
        collective = collective_of(plan, team := plan.team(), case)
        dest, seen = (make("int", (case.rounds, case.count)) for make in (plan.dest, plan.record))
        plan.ignore(dest)
        with group.repeat(case.rounds) as turn:
            group.sync(team)
            collective.dest = dest[turn]
            collective.call(group)
            group.snapshot(dest[turn], into=seen[turn])
            group.sync_group()
        for number in range(case.rounds):
            collective.expect(plan, seen[number])
