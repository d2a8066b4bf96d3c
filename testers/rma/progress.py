"""Whether one-sided calls make progress while their target stays outside the library."""

from shmemtest.api import Axes, Case, Plan, Seen, Tester

from ..common import only_pes
from ..one_sided import REMOTE_MEMORY

_ASLEEP_US = 40_000
_CALLS = 4


class Progress(Tester):
    """Observes whether calls complete while their target sleeps outside the library."""

    name = "progress"
    subjects = ("put", "get", "atomic_fetch_inc")
    levels = ("host",)
    min_pes = 2
    axes = Axes(call=subjects, remote=REMOTE_MEMORY, pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        group, far = plan.group(), plan.pes - 1
        caller, target = group.on(0), group.on(far)
        local = plan.buffer("local", "long", _CALLS)
        remote = plan.buffer("remote", "long", _CALLS, space=case.remote, fill=range(_CALLS))
        awake = plan.buffer("awake", "long", (), fill=0)
        group.everyone.barrier_all()
        target.delay(_ASLEEP_US)
        target.atomic_set(awake, 1, 0)
        target.quiet()
        caller.delay(_ASLEEP_US // 8)  # for the target to leave the barrier
        for i in range(_CALLS):  # if these wait for the target, its flag overtakes the last
            if case.call == "atomic_fetch_inc":
                caller.atomic_fetch_inc(remote[i], far)
            else:
                dest, source = (remote, local) if case.call == "put" else (local, remote)
                caller.call(case.call, dest[i], source[i], 1, far)
            caller.quiet()
        waited = caller.atomic_fetch(awake, 0)
        plan.ignore(awake)
        if case.call == "put":
            plan.expect(remote, on=far, equals=local.of(0), rule="RMA-1")
        elif case.call == "get":
            plan.expect(local, on=0, equals=remote.of(far), rule="RMA-4")
        else:
            plan.expect(remote, on=far, equals=range(1, _CALLS + 1), rule="AMO-2")

        def describe(waits: Seen) -> str:
            outcome = "did not complete" if waits[0] else "completed"
            return f"{case.call} on {case.remote} memory {outcome} while its target slept"

        plan.observe(describe, waited, on=0, rule="GEN-7")
