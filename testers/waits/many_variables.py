"""Waiting on and testing many variables at once: all of them, any, or some."""

from functools import partial
from typing import Any

import numpy as np

from shmemtest.api import Among, Axes, Axis, Callers, Case, Plan, Seen, Subset, Tester, View

from ..common import only_pes
from ..one_sided import BOTH_MEMORIES, SCALAR_LEVELS, local_space, types_of
from .one_variable import COMPARISONS, Comparand, WaitTester


def _family(verb: str, case: Case) -> str:
    return f"{verb}_{case.form}_vector" if case.vector else f"{verb}_{case.form}"


class WatchedVariables:
    """The arguments of an all, any or some call, for one comparison."""

    def __init__(self, watchers: Callers, case: Case, cmp: str) -> None:
        self.watchers, self.case, self.cmp = watchers, case, cmp
        plan = self.plan = watchers.plan
        noise = plan.inputs(case.dtype, max(1, case.count)).of(0).array()
        self.comparands = [Comparand(each if case.vector else noise[0], cmp) for each in noise]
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
        """Allocate variables of which those in `met` meet the comparison.

        Those that the status mask excludes get values that would change the result if they counted.
        """
        case = self.case
        misleading = case.form != "all"
        values = [
            comparand.value(i in met if i in self.included else misleading, i)
            for i, comparand in enumerate(self.comparands)
        ]
        name = f"ivars_{self.cmp}"
        return self.plan.buffer(name, case.dtype, case.count, space=case.remote, fill=values)

    def call(self, verb: str, ivars: View) -> tuple[View, View]:
        """Make the call. Return its result, and the indices if it is a `some` call."""
        case, plan = self.case, self.plan
        family = _family(verb, case)
        indices = self._local(f"indices_{self.cmp}", "size") if case.form == "some" else None
        result = None
        if family not in ("wait_until_all", "wait_until_all_vector"):
            result = plan.register(name=f"{case.form}_{self.cmp}")
        condition = (self.status, self.cmp, self.wanted)
        arguments = (indices, *condition) if indices else condition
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
    return "wait_until_some named only some of the elements that qualified" if fewer else ""


class ManyVariablesTester(WaitTester):
    """The base of testers of the all, any and some forms of wait and test."""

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
        return _family(self.name.removesuffix("_many"), case)

    def compare(self, watchers: Callers, case: Case, cmp: str) -> None:
        variables = WatchedVariables(watchers, case, cmp)
        included = variables.included
        if not included:
            self.check_constant(variables, [])
            return
        self.check_constant(variables, included if case.form == "all" else included[::2])
        late = included[-1 - COMPARISONS.index(cmp) % len(included)]
        before = [i for i in included if i != late and case.form == "all"]
        self.check_unmet(variables, before)
        ivars, value = variables.holding(before), variables.comparands[late].met[0]
        if not self.set_late(watchers, ivars[late], value):
            if not watchers.plan.contract.offers("put", "mem"):
                return
            watchers = variables.watchers = self.set_between(watchers, ivars[late], value)
        report = self.watch(variables, ivars)
        seen = watchers.snapshot(ivars[late])
        watchers.plan.expect(seen, on=watchers.pes, equals=value, rule="WAIT-1")
        variables.expect(*report, sorted([*before, late]))

    def check_constant(self, variables: WatchedVariables, met: list[int]) -> None:
        verb = self.name.removesuffix("_many")
        variables.expect(*variables.call(verb, variables.holding(met)), met)

    def check_unmet(self, variables: WatchedVariables, met: list[int]) -> None:
        """Check variables of which too few will ever meet the comparison. A wait cannot."""

    def watch(self, variables: WatchedVariables, ivars: View) -> tuple[View, View]:
        raise NotImplementedError


class WaitUntilMany(ManyVariablesTester):
    """A wait on all, any or some variables returns once those included qualify, and names them."""

    name = "wait_until_many"
    surrounded = True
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

    def watch(self, variables: WatchedVariables, ivars: View) -> tuple[View, View]:
        return variables.call("wait_until", ivars)


class TestMany(ManyVariablesTester):
    """A test of all, any or some variables says at once which of those included qualify."""

    name = "test_many"
    surrounded = True
    subjects = ("test_all*", "test_any*", "test_some*")

    def check_unmet(self, variables: WatchedVariables, met: list[int]) -> None:
        self.check_constant(variables, met)

    def watch(self, variables: WatchedVariables, ivars: View) -> tuple[View, View]:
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
            return f"{case.rounds} calls left out an element that qualified" if seen[0] else ""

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
