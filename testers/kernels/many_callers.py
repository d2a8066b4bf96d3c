"""One-sided calls that all threads, or all waves, of many workgroups make at once."""

import numpy as np

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Seen, Tester, View

from ..common import only_pes
from .group_sync import require_native

_TRANSFERS = ("put", "put_nbi", "get", "get_nbi", "put_signal", "put_signal_nbi")
_BY_THREADS = ("p", "g", "atomic_add", "atomic_fetch_add", "atomic_inc", "atomic_fetch_inc")
_MOST_CALLERS = 1 << 18
_MOST_SCHEDULED_CALLERS = 4096  # more show a scheduler nothing new


class Crowd(Tester):
    """Every thread, or every wave, of many workgroups makes its own call, and each one counts."""

    name = "crowd"
    subjects = (*_TRANSFERS, *_BY_THREADS)
    levels = ("thread", "wave")
    min_pes = 2
    axes = Axes(
        call=Axis(subjects, routine=True),
        workgroups=Axis((4, 7, 64), hard=(4, 7, 64), quick=(4,), low=1, high=4096),
        threads=Axis((128, 320, 1024), hard=(128, 320, 1024), quick=(128,), low=64, high=1024),
        count=Axis((1, 3, 67), hard=(1, 3), quick=(3,), low=1, high=1 << 20),
        pes=only_pes(2, 3),
    )

    def listed(self, case: Case) -> bool:
        """Suites list the widest kernel just once for each level, because it is slow to emulate."""
        if case.workgroups < 64 and case.threads < 1024:
            return True
        call = "put" if case.level == "wave" else "p"
        given = (case.call, case.workgroups, case.threads, case.count, case.pes)
        return given == (call, 64, 1024, 1, 2)

    def objection(self, case: Case) -> str | None:
        if case.call in _BY_THREADS and (case.level != "thread" or case.count != 1):
            return f"{case.call} is one thread's call on one element"
        if case.workgroups * case.threads > _MOST_CALLERS:
            return f"a crowd has at most {_MOST_CALLERS:,} threads"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        require_native(plan, case, "int")
        callers = case.threads // (plan.contract.wave_size if case.level == "wave" else 1)
        workgroups = case.workgroups
        if plan.contract.scheduled:
            workgroups = min(workgroups, _MOST_SCHEDULED_CALLERS // callers)
        shape = (workgroups, callers, case.count)
        source, dest = plan.source("int", shape), plan.dest("int", shape)
        adds = case.call.startswith("atomic")
        total = plan.buffer("total", "int", (), fill=0) if adds else plan.signal()
        for group in plan.free_running(workgroups):
            workgroup = group.everyone.at("wg")
            with workgroup.deal(callers, case.level) as (caller, number):
                self.call(
                    caller, case, dest[group.number][number], source[group.number][number], total
                )
            workgroup.sync_group()
            workgroup.at("thread").quiet()
        if adds or "signal" in case.call:
            plan.expect(total, on=plan.world, equals=workgroups * callers, rule="LEVEL-4")
        if "fetch" in case.call:
            plan.expect_that(_each_turn_once, dest, on=plan.world, rule="LEVEL-4")
        elif not adds:
            distance = 1 if case.call in ("g", "get", "get_nbi") else -1
            plan.expect(
                dest,
                on=plan.world,
                equals=lambda pe: source.of((pe + distance) % plan.pes),
                rule="LEVEL-4",
            )

    def call(self, caller: Callers, case: Case, dest: View, source: View, total: View) -> None:
        if case.call == "p":
            caller.p(dest, source, caller.plan.next_pe)
        elif case.call == "g":
            caller.g(source, caller.plan.next_pe, into=dest)
        elif case.call.startswith("atomic"):
            operands = (1,) if case.call.endswith("add") else ()
            fetched = dest if "fetch" in case.call else None
            caller.call(case.call, total, *operands, caller.plan.next_pe, into=fetched)
        else:
            signal = (total, 1, "add") if "signal" in case.call else ()
            caller.call(case.call, dest, source, case.count, *signal, caller.plan.next_pe)


def _each_turn_once(fetched: Seen) -> str | None:
    for pe, values in fetched.items():
        if missing := np.setdiff1d(np.arange(values.size), values).tolist():
            return f"none of the {values.size:,} callers on PE {pe} fetched {missing[0]}"
    return None
