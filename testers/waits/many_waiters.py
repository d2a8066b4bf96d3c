"""Several threads, lanes or streams of one PE that wait at the same time."""

from shmemtest.api import Axes, Axis, Case, Plan, Tester, Unsupported

from ..common import only_pes
from ..one_sided import Flags, offers_scalar, start_together

_HOST_THREADS, _BYTES, _LATE_MICROSECONDS = 3, 72, 2000


class ManyWaiters(Tester):
    """All callers that wait for one variable are held until it is set, and then all go on."""

    name = "many_waiters"
    subjects = ("wait_until", "signal_wait_until")
    levels = ("host", "stream", "thread")
    min_pes = 2
    concurrent = True
    axes = Axes(call=Axis(subjects, routine=True), pes=only_pes(2))

    def listed(self, case: Case) -> bool:
        return case.level != "stream" or case.call == "signal_wait_until"  # streams have no atomics

    def build(self, plan: Plan, case: Case) -> None:
        by_signal = case.call == "signal_wait_until"
        if not (by_signal or offers_scalar(plan, "atomic_inc", "long")):
            raise Unsupported(f"the library has no atomic at {case.level} level to end a wait")
        source, dest = plan.source("mem", _BYTES), plan.dest("mem", _BYTES)
        flags, last, others = Flags(plan, signals=by_signal), plan.pes - 1, plan.world[:-1]
        start_together(plan)
        groups = plan.host_threads(_HOST_THREADS) if case.level == "host" else plan.groups()

        sender = groups[0].on(last)
        sender.delay(_LATE_MICROSECONDS)
        for pe in others:
            sender.put(dest, source, _BYTES, pe)
            sender.quiet()
            flags.post(sender, pe)
            sender.quiet()

        rule = "SIG-6" if by_signal else "WAIT-1"
        for group in groups:
            waiters = group.on(others)
            flags.wait(waiters, last)
            plan.expect(waiters.snapshot(dest), on=others, equals=source.of(last), rule=rule)


class LaneWaits(Tester):
    """Each lane of a wave waits for a variable of its own, and is held until that one is set."""

    name = "lane_waits"
    subjects = ("wait_until",)
    levels = ("thread",)
    min_pes = 2
    beyond_programs = True
    in_quick = False
    axes = Axes(threads=Axis((96,), low=4, high=1024), pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        flags, seen = (
            plan.buffer("flags", "uint", case.threads, fill=0),
            plan.record("uint", case.threads),
        )
        start_together(plan)
        workgroup, last = plan.group().everyone.at("wg"), plan.pes - 1
        sender = workgroup.only(last).at("thread")
        for half in (flags[::2], flags[1::2]):
            sender.delay(_LATE_MICROSECONDS)
            with sender.repeat(half.size) as turn:
                sender.atomic_set(half[turn], 1, 0)
            sender.quiet()
        with workgroup.only(0).deal(case.threads, "thread") as (lane, number):
            lane.wait_until(flags[number], "eq", 1)
            lane.snapshot(flags[number], into=seen[number])
        for view in (seen, flags):
            plan.expect(view, on=0, equals=1, rule="WAIT-1")
