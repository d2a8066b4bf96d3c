"""Waiting on and testing one variable. Each case tries all six comparisons."""

import operator
from functools import partial
from typing import Any

import numpy as np

from shmemtest.api import Axes, Axis, Callers, Case, Plan, View

from ..one_sided import (
    BOTH_MEMORIES,
    REMOTE_MEMORY,
    SCALAR_LEVELS,
    OneSidedTester,
    offers_scalar,
    setter_type,
    start_together,
    types_of,
)

COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le")
_FIRST_COMPARISONS = Axis((6,), low=1, high=6, meaning="only the first so many are tried")
_LATE_US = 500
# The C type behind each typedef. Some libraries have the waits of these, but not their atomics.
_PLAIN_TYPES = {
    "int32": "int",
    "int64": "long",
    "ptrdiff": "long",
    "uint32": "uint",
    "uint64": "ulong",
    "size": "ulong",
}


class Comparand:
    """A value to compare with, and nearby values that meet the comparison or fail it.

    They are chosen so that a wrong sign, width or operator misjudges one of them.
    """

    def __init__(self, noise: np.integer[Any], cmp: str) -> None:
        limits = np.iinfo(noise.dtype)
        self.cmp = cmp
        self.wanted = wanted = int(noise) & ~3 | 1  # never the least or the greatest
        top = limits.min or 1 << limits.bits - 1
        others = (wanted ^ top, wanted ^ 1 << limits.bits // 2, wanted + 1, wanted - 1, wanted)
        self.met = [value for value in others if getattr(operator, cmp)(value, wanted)]
        self.unmet = [value for value in others if value not in self.met]

    def value(self, met: bool, variant: int) -> int:
        values = self.met if met else self.unmet
        return values[variant % len(values)]


class WaitTester(OneSidedTester):
    """The base of testers of waits and tests.

    All PEs but the last watch their own variables, and the last one changes some of them.
    """

    levels: tuple[str, ...] = SCALAR_LEVELS
    min_pes = 2

    def axes_at(self, level: str) -> dict[str, Axis]:
        return super().axes_at(level) | {"comparisons": _FIRST_COMPARISONS}

    def compare(self, watchers: Callers, case: Case, cmp: str) -> None:
        raise NotImplementedError

    def build(self, plan: Plan, case: Case) -> None:
        start_together(plan)
        for group in plan.groups():
            for cmp in tuple(COMPARISONS)[: case.comparisons]:
                self.compare(group.on(plan.world[:-1]), case, cmp)

    def by_signal(self, plan: Plan, dtype: str) -> bool:
        only_way = offers_scalar(plan, "signal_op") and not offers_scalar(plan, "atomic_set", "int")
        return dtype == plan.contract.signal_type and (plan.level == "stream" or only_way)

    def set_late(self, watchers: Callers, ivar: View, value: int) -> bool:
        """Have the last PE set the watchers' variable after a delay. Return whether it can.

        Only an atomic of the variable's type, or a signal, may race with a wait. A library may have
        neither.
        """
        plan, dtype = watchers.plan, ivar.dtype.name
        setter, plain = watchers.only(plan.pes - 1), _PLAIN_TYPES.get(dtype, dtype)
        if self.by_signal(plan, dtype):
            if offers_scalar(plan, "signal_op"):
                send = partial(setter.signal_op, ivar, value, "set")
            else:
                send = partial(setter.put_signal, *spare_byte(plan), 1, ivar, value, "set")
        elif offers_scalar(plan, "atomic_set", plain):
            send = partial(setter.atomic_set, ivar, value, dtype=setter_type(plan, plain))
        elif plan.level == "stream" and plan.contract.offers("atomic_set", plain):
            setter = plan.host().on(setter.pes)  # it queues nothing, so it gets there at once
            send = partial(setter.atomic_set, ivar, value, dtype=plain)
        else:
            return False
        setter.delay(_LATE_US)
        for pe in watchers.pes:
            send(pe)
            setter.quiet()
        return True

    def set_between(self, watchers: Callers, ivar: View, value: int) -> Callers:
        """Set the variable by a put between two barriers, and return the next phase's watchers.

        That works for any type, since it does not race with the wait.
        """
        plan = watchers.plan
        everyone, source = plan.host().everyone, plan.source(ivar.dtype.name, (), fill=value)
        everyone.barrier_all()
        for pe in watchers.pes:
            everyone.only(plan.pes - 1).put(ivar, source, ivar.nbytes, pe, dtype="mem")
        everyone.barrier_all()
        return plan.group().on(watchers.pes)


def spare_byte(plan: Plan) -> tuple[View, View]:
    return plan.scratch("mem", 1), plan.source("mem", 1)


class OneVariableTester(WaitTester):
    """The base of testers of routines that watch one variable."""

    rule = "WAIT-1"

    def plain_family(self, case: Case) -> str:
        return self.name

    def dtype(self, plan: Plan, case: Case) -> str:
        return str(case.dtype)

    def watch(self, watchers: Callers, ivar: View, comparand: Comparand, value: int) -> None:
        """Return once the comparison holds, as it does at `value`."""
        raise NotImplementedError

    def check_constant(self, watchers: Callers, ivars: View, comparand: Comparand) -> None:
        """Check variables that nobody changes. The first meet the comparison, the rest do not."""
        for i, value in enumerate(comparand.met):
            self.watch(watchers, ivars[i], comparand, value)

    def check_unmet(self, watchers: Callers, ivar: View, comparand: Comparand) -> None:
        """Check a variable that meets the comparison only in a later phase. A wait cannot."""

    def compare(self, watchers: Callers, case: Case, cmp: str) -> None:
        plan, dtype = watchers.plan, self.dtype(watchers.plan, case)
        plan.checks(self.rule)
        comparand = Comparand(plan.inputs(dtype, 1).of(0).array()[0], cmp)
        values = comparand.met + comparand.unmet
        ivars = plan.buffer(f"ivar_{cmp}", dtype, len(values), space=case.remote, fill=values)
        self.check_constant(watchers, ivars, comparand)
        near_miss, value = ivars[-1], comparand.met[0]
        if not self.set_late(watchers, near_miss, value):
            if not plan.contract.offers("put", "mem"):
                return
            self.check_unmet(watchers, near_miss, comparand)
            watchers = self.set_between(watchers, near_miss, value)
        self.watch(watchers, near_miss, comparand, value)
        plan.expect(watchers.snapshot(near_miss), on=watchers.pes, equals=value, rule=self.rule)


class WaitUntil(OneVariableTester):
    """A wait returns once its comparison holds for the variable's own type, and no sooner."""

    name = "wait_until"
    surrounded = True
    levels = ("host", "stream", "thread")
    axes = Axes(dtype=types_of("wait_until", "long", "int", "uint64"), remote=BOTH_MEMORIES)

    def watch(self, watchers: Callers, ivar: View, comparand: Comparand, value: int) -> None:
        watchers.wait_until(ivar, comparand.cmp, comparand.wanted)


class TestOne(OneVariableTester):
    """A test says at once, as 1 or 0, whether its comparison holds for the variable's own type."""

    name = "test"
    surrounded = True
    axes = Axes(dtype=types_of("test", "long", "int", "uint64"), remote=REMOTE_MEMORY)

    def listed(self, case: Case) -> bool:
        # A test that drives no progress hangs on static memory in any type, so one case will do.
        once = case.dtype == "long" and case.pes == 2
        return (case.remote == "heap" or once) and super().listed(case)

    def watch(self, watchers: Callers, ivar: View, comparand: Comparand, value: int) -> None:
        condition = (comparand.cmp, comparand.wanted)
        already = watchers.plan.buffer("met", ivar.dtype.name, (), fill=value)
        # A test that misjudges the value has failed by now, and need not hang as well.
        with watchers.when(watchers.test(already, *condition), "ne", 0), watchers.until():
            watchers.leave_if(watchers.test(ivar, *condition), "ne", 0)

    def check_unmet(self, watchers: Callers, ivar: View, comparand: Comparand) -> None:
        result = watchers.test(ivar, comparand.cmp, comparand.wanted)
        watchers.plan.expect(result, on=watchers.pes, equals=0, rule="WAIT-1")

    def check_constant(self, watchers: Callers, ivars: View, comparand: Comparand) -> None:
        plan = watchers.plan
        ivars = plan.buffer("tested", ivars.dtype.name, len(ivars), fill=ivars.buffer.fill)
        results = plan.register(shape=len(ivars), name=f"test_{comparand.cmp}")
        for i in range(len(ivars)):
            watchers.test(ivars[i], comparand.cmp, comparand.wanted, into=results[i])
        right = [1] * len(comparand.met) + [0] * len(comparand.unmet)
        plan.expect(results, on=watchers.pes, equals=right, rule="WAIT-1")


class SignalWaitUntil(OneVariableTester):
    """A signal wait returns once its comparison holds, with the value that met it."""

    name = "signal_wait_until"
    surrounded = True
    rule = "SIG-6"
    levels = ("host", "stream", "thread")
    axes = Axes(remote=BOTH_MEMORIES)
    aliases = {"SignalWaitUntilOnStream": "stream"}

    def dtype(self, plan: Plan, case: Case) -> str:
        return plan.contract.signal_type

    def by_signal(self, plan: Plan, dtype: str) -> bool:
        return True

    def watch(self, watchers: Callers, ivar: View, comparand: Comparand, value: int) -> None:
        returned = watchers.signal_wait_until(ivar, comparand.cmp, comparand.wanted)
        if watchers.plan.level != "stream":
            watchers.plan.expect(returned, on=watchers.pes, equals=value, rule="SIG-6")
