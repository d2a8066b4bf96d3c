"""Waiting on and testing variables: one, or many at once. Each case tries all six comparisons."""

import operator
from functools import partial
from typing import Any

import numpy as np

from shmemtest.api import Among, Axes, Axis, Callers, Case, Plan, Seen, Subset, Tester, View

from .common import only_pes
from .one_sided import (
    BOTH_MEMORIES,
    REMOTE_MEMORY,
    SCALAR_LEVELS,
    OneSided,
    local_space,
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
    """A value to compare with, and those that a wrong sign, width or operator would misjudge."""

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


class Watching(OneSided):
    """All PEs but the last watch their own variables, and the last one changes some of them."""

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
        """Only an atomic of its type or a signal may race with a wait, so there may be no way."""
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
        """A put may change any type, if barriers keep it from racing. Gives the next watchers."""
        plan = watchers.plan
        everyone, source = plan.host().everyone, plan.source(ivar.dtype.name, (), fill=value)
        everyone.barrier_all()
        for pe in watchers.pes:
            everyone.only(plan.pes - 1).put(ivar, source, ivar.nbytes, pe, dtype="mem")
        everyone.barrier_all()
        return plan.group().on(watchers.pes)


def spare_byte(plan: Plan) -> tuple[View, View]:
    return plan.scratch("mem", 1), plan.source("mem", 1)


class WatchOne(Watching):
    rule = "WAIT-1"

    def plain_family(self, case: Case) -> str:
        return self.name

    def dtype(self, plan: Plan, case: Case) -> str:
        return str(case.dtype)

    def watch(self, watchers: Callers, ivar: View, comparand: Comparand, value: int) -> None:
        """Return once the comparison holds, as it does at `value`."""
        raise NotImplementedError

    def look(self, watchers: Callers, ivars: View, comparand: Comparand) -> None:
        """At variables that nobody changes: the values that meet it, then those that do not."""
        for i, value in enumerate(comparand.met):
            self.watch(watchers, ivars[i], comparand, value)

    def look_in_vain(self, watchers: Callers, ivar: View, comparand: Comparand) -> None:
        """At a variable that does not meet the comparison until a later phase."""

    def compare(self, watchers: Callers, case: Case, cmp: str) -> None:
        plan, dtype = watchers.plan, self.dtype(watchers.plan, case)
        plan.checks(self.rule)
        comparand = Comparand(plan.inputs(dtype, 1).of(0).array()[0], cmp)
        values = comparand.met + comparand.unmet
        ivars = plan.buffer(f"ivar_{cmp}", dtype, len(values), space=case.remote, fill=values)
        self.look(watchers, ivars, comparand)
        near_miss, value = ivars[-1], comparand.met[0]
        if not self.set_late(watchers, near_miss, value):
            if not plan.contract.offers("put", "mem"):
                return
            self.look_in_vain(watchers, near_miss, comparand)
            watchers = self.set_between(watchers, near_miss, value)
        self.watch(watchers, near_miss, comparand, value)
        plan.expect(watchers.snapshot(near_miss), on=watchers.pes, equals=value, rule=self.rule)


class WaitUntil(WatchOne):
    """A wait returns once its comparison holds for the variable's own type, and no sooner."""

    name = "wait_until"
    levels = ("host", "stream", "thread")
    axes = Axes(dtype=types_of("wait_until", "long", "int", "uint64"), remote=BOTH_MEMORIES)

    def watch(self, watchers: Callers, ivar: View, comparand: Comparand, value: int) -> None:
        watchers.wait_until(ivar, comparand.cmp, comparand.wanted)


class TestOne(WatchOne):
    """A test says at once, as 1 or 0, whether its comparison holds for the variable's own type."""

    name = "test"
    axes = Axes(dtype=types_of("test", "long", "int", "uint64"), remote=REMOTE_MEMORY)

    def listed(self, case: Case) -> bool:
        # A test that drives no progress hangs on static memory, whatever the type. Once will do.
        once = case.dtype == "long" and case.pes == 2
        return (case.remote == "heap" or once) and super().listed(case)

    def watch(self, watchers: Callers, ivar: View, comparand: Comparand, value: int) -> None:
        condition = (comparand.cmp, comparand.wanted)
        already = watchers.plan.buffer("met", ivar.dtype.name, (), fill=value)
        # A test that misjudges the value has failed by now, and need not hang as well.
        with watchers.when(watchers.test(already, *condition), "ne", 0), watchers.until():
            watchers.leave_if(watchers.test(ivar, *condition), "ne", 0)

    def look_in_vain(self, watchers: Callers, ivar: View, comparand: Comparand) -> None:
        result = watchers.test(ivar, comparand.cmp, comparand.wanted)
        watchers.plan.expect(result, on=watchers.pes, equals=0, rule="WAIT-1")

    def look(self, watchers: Callers, ivars: View, comparand: Comparand) -> None:
        plan = watchers.plan
        ivars = plan.buffer("tested", ivars.dtype.name, len(ivars), fill=ivars.buffer.fill)
        results = plan.register(shape=len(ivars), name=f"test_{comparand.cmp}")
        for i in range(len(ivars)):
            watchers.test(ivars[i], comparand.cmp, comparand.wanted, into=results[i])
        right = [1] * len(comparand.met) + [0] * len(comparand.unmet)
        plan.expect(results, on=watchers.pes, equals=right, rule="WAIT-1")


class SignalWaitUntil(WatchOne):
    """A signal wait returns once its comparison holds, with the value that met it."""

    name = "signal_wait_until"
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


class Variables:
    """The arguments of an all, any or some call, for one comparison."""

    def __init__(self, watchers: Callers, case: Case, cmp: str) -> None:
        self.watchers, self.case, self.cmp = watchers, case, cmp
        plan = self.plan = watchers.plan
        noise = plan.inputs(case.dtype, max(1, case.count)).of(0).array()
        self.comparands = [Comparand(noise[i * case.vector], cmp) for i in range(len(noise))]
        # Any nonzero entry leaves its element out, not only a 1.
        entries = {"null": (0,), "zeros": (0,), "some": (1, 0, -256, 0, 0), "all": (1, -256)}
        status = np.resize(entries[case.status], len(noise))
        self.included: list[int] = np.flatnonzero(status[: case.count] == 0).tolist()
        self.status = None if case.status == "null" else self._local("status", "int", fill=status)
        wanted = [comparand.wanted for comparand in self.comparands]
        self.wanted = self._local("values", case.dtype, fill=wanted) if case.vector else wanted[0]

    def _local(self, name: str, dtype: str, **fill: Any) -> View:
        return self.plan.buffer(name, dtype, self.case.count, space=local_space(self.plan), **fill)

    def holding(self, met: list[int]) -> View:
        """Of the included variables these meet the comparison. The others would mislead."""
        case = self.case
        misleading = case.form != "all"
        values = [
            comparand.value(i in met if i in self.included else misleading, i)
            for i, comparand in enumerate(self.comparands)
        ]
        name = f"ivars_{self.cmp}"
        return self.plan.buffer(name, case.dtype, case.count, space=case.remote, fill=values)

    def call(self, verb: str, ivars: View) -> tuple[View, View]:
        """The result, and the indices of a `some` call."""
        case, plan = self.case, self.plan
        family = f"{verb}_{case.form}_vector" if case.vector else f"{verb}_{case.form}"
        indices = self._local(f"indices_{self.cmp}", "size") if case.form == "some" else None
        result = None
        if family not in ("wait_until_all", "wait_until_all_vector"):
            result = plan.register(name=f"{case.form}_{self.cmp}")
        arguments = (*[indices] * bool(indices), self.status, self.cmp, self.wanted)
        self.watchers.call(family, ivars, case.count, *arguments, into=result)
        return result or plan.nothing, indices or plan.nothing

    def expect(self, result: View, indices: View, met: list[int]) -> None:
        plan, pes, form = self.plan, self.watchers.pes, self.case.form
        if not self.included:
            rule = "WAIT-4"
        elif len(self.included) < self.case.count:
            rule = "WAIT-3"
        else:
            rule = "WAIT-8" if self.case.vector else "WAIT-1" if form == "all" else "WAIT-5"
        plan.checks(rule)
        if form == "all":
            plan.expect(result, on=pes, equals=int(met == self.included), rule=rule)
        elif form == "any":  # -1 is SIZE_MAX
            judge = Among(f"the index from any, with {self.cmp},", met or [-1])
            plan.expect_that(judge, result, on=pes, rule=rule)
        elif self.case.tester.name == WaitUntilMany.name and len(met) > 1:
            # A test owes every index that qualifies, but a wait only one.
            subset = Subset(f"indices from some with {self.cmp}", met)
            plan.expect_that(subset, indices[: len(met)], result, on=pes, rule=rule)
            plan.observe(partial(_left_out, len(met)), result, on=pes, rule="WAIT-5")
            plan.ignore(indices, on=pes)
        else:
            plan.expect(result, on=pes, equals=len(met), rule=rule)
            judge = Among(f"an index from some, with {self.cmp},", met, all_occur=True)
            plan.expect_that(judge, indices[: len(met)], on=pes, rule=rule)
            plan.ignore(indices, on=pes)


def _left_out(qualifying: int, counts: Seen) -> str:
    fewer = any(count.item() < qualifying for count in counts.values())
    return "wait_until_some named only some of the elements that qualified" * fewer


class WatchMany(Watching):
    axes = Axes(
        form=Axis(
            ("all", "any", "some"), routine=True, meaning="whether all, any or some must qualify"
        ),
        vector=Axis(
            (False, True), routine=True, meaning="whether each is compared with a value of its own"
        ),
        dtype=types_of("test_all", "long", "int", "uint64"),
        count=Axis((5, 0, 1, 2, 65), quick=(5,), high=4096, meaning="how many variables"),
        status=Axis(
            ("null", "some", "zeros", "all"),
            hard=("some", "null", "all"),
            quick=("some", "null", "all"),
            meaning="the mask: none, or excluding some, no or all variables",
        ),
        remote=BOTH_MEMORIES,
    )

    def plain_family(self, case: Case) -> str:
        return f"{self.name.removesuffix('_many')}_{case.form}" + "_vector" * bool(case.vector)

    def compare(self, watchers: Callers, case: Case, cmp: str) -> None:
        variables = Variables(watchers, case, cmp)
        included = variables.included
        if not included:
            self.look(variables, [])
            return
        self.look(variables, included if case.form == "all" else included[::2])
        late = included[-1 - COMPARISONS.index(cmp) % len(included)]
        before = [i for i in included if i != late and case.form == "all"]
        self.look_in_vain(variables, before)
        ivars, value = variables.holding(before), variables.comparands[late].met[0]
        if not self.set_late(watchers, ivars[late], value):
            if not watchers.plan.contract.offers("put", "mem"):
                return
            watchers = variables.watchers = self.set_between(watchers, ivars[late], value)
        report = self.watch(variables, ivars)
        seen = watchers.snapshot(ivars[late])
        watchers.plan.expect(seen, on=watchers.pes, equals=value, rule="WAIT-1")
        variables.expect(*report, sorted([*before, late]))

    def look(self, variables: Variables, met: list[int]) -> None:
        verb = self.name.removesuffix("_many")
        variables.expect(*variables.call(verb, variables.holding(met)), met)

    def look_in_vain(self, variables: Variables, met: list[int]) -> None:
        """Too few variables meet the comparison, and always will."""

    def watch(self, variables: Variables, ivars: View) -> tuple[View, View]:
        raise NotImplementedError


class WaitUntilMany(WatchMany):
    """A wait on all, any or some variables returns once those included qualify, and names them."""

    name = "wait_until_many"
    subjects = ("wait_until_*",)
    levels = ("host", "stream", "thread")
    aliases = {
        f"Host_WaitUntil{form.title()}{suffix}": f"host/form={form},{axes}"
        for form in ("all", "any", "some")
        for suffix, axes in {
            "": "vector=no",
            "Vector": "vector=yes",
            "Status": "status=some",
        }.items()
    }

    def objection(self, case: Case) -> str | None:
        if case.level == "stream" and case.form != "all":
            return "a stream cannot say which variables qualified"
        return super().objection(case)

    def watch(self, variables: Variables, ivars: View) -> tuple[View, View]:
        return variables.call("wait_until", ivars)


class TestMany(WatchMany):
    """A test of all, any or some variables says at once which of those included qualify."""

    name = "test_many"
    subjects = ("test_all*", "test_any*", "test_some*")

    def look_in_vain(self, variables: Variables, met: list[int]) -> None:
        self.look(variables, met)

    def watch(self, variables: Variables, ivars: View) -> tuple[View, View]:
        with variables.watchers.until():
            result, indices = variables.call("test", ivars)
            variables.watchers.leave_if(result, "ne", -1 if variables.case.form == "any" else 0)
        return result, indices


class AnyIsFair(Tester):
    """Repeated `any` or `some` calls come to report every variable that qualifies.

    The rule sets no bound. What `rounds` calls leave out is observed, and the calls then go on
    for as long as any wait may take.
    """

    name = "any_fairness"
    subjects = (
        *("wait_until_any", "wait_until_any_vector", "test_any", "test_any_vector"),
        *("wait_until_some", "wait_until_some_vector"),  # test_some owes them all at once
    )
    levels = SCALAR_LEVELS
    axes = Axes(call=subjects, rounds=Axis((300,), low=100, high=1_000_000), pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds, caller = case.rounds, plan.group().on(0)
        ivars, qualifying = plan.buffer("ivars", "long", 4, fill=(7, 7, 0, 7)), [0, 1, 3]
        vector = case.call.endswith("_vector")
        condition = (None, "eq", plan.buffer("values", "long", 4, fill=7) if vector else 7)
        every_bit = sum(1 << index for index in qualifying)
        unreported = plan.register(fill=every_bit, name="unreported_bits")
        results = plan.register("size", case.rounds + 1, name="result", fill=0)
        indices = None
        if "some" in case.call:
            indices = plan.buffer("indices", "size", 4, space=local_space(plan))
            plan.ignore(indices, on=0)

        def strike_off(reported: View) -> None:
            for index in qualifying:
                with caller.when(reported, "eq", index):
                    caller.calc(unreported, "and", ~(1 << index), into=unreported)

        def ask(result: View) -> None:
            if indices is None:
                strike_off(caller.call(case.call, ivars, len(ivars), *condition, into=result))
                return
            caller.call(case.call, ivars, len(ivars), indices, *condition, into=result)
            for place in range(len(qualifying)):
                with caller.when(result, "gt", place):
                    strike_off(indices[place])

        def describe(seen: Seen) -> str:
            return f"{case.rounds} calls left out an element that qualified" * bool(seen[0])

        with caller.repeat(case.rounds) as turn:
            ask(results[turn])
        plan.observe(describe, caller.snapshot(unreported, final=False), on=0, rule="WAIT-6")
        # Calls that name none of them have failed by now, and need not hang as well.
        with caller.when(unreported, "ne", every_bit), caller.until():
            ask(results[-1])
            caller.leave_if(unreported, "eq", 0)
        plan.expect(unreported, on=0, equals=0, rule="WAIT-6")
        right = Among("the count", [1, 2, 3]) if indices else Among("the index", qualifying)
        plan.expect_that(right, results, on=0, rule="WAIT-5")
