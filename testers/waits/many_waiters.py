"""Several threads or streams of one PE that wait for the same variable at the same time."""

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
