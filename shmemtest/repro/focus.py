"""Picks the checks that bear on a failure. A passing case keeps them all."""

import re
from typing import NamedTuple

from shmemtest.plan.expectations import Expectation, Predicate
from shmemtest.plan.memory import Buffer
from shmemtest.plan.plan import Plan
from shmemtest.suite.result import Result


class Focus(NamedTuple):
    expectations: list[Expectation]
    predicates: list[Predicate]
    unchanged: list[Buffer]  # outside what the plan names
    guarded: list[Buffer]
    example: bool = False
    rounds: int = 1  # how often the program goes through it all

    @property
    def buffers(self) -> list[Buffer]:
        views = [expectation.view for expectation in self.expectations]
        views += [view for predicate in self.predicates for view in predicate.views]
        return [view.buffer for view in views] + self.unchanged + self.guarded


def _filled(plan: Plan) -> list[Buffer]:
    return [b for b in plan.buffers if b.fill is not None and b.space != "cells" and b.count]


def everything(plan: Plan, *, guards: bool = False) -> Focus:
    stated = [each for each in plan.expectations if each.values and each.view.size and each.pes]
    guardable = [b for b in plan.buffers if b.fill is not None and b.space != "cells"]
    return Focus(
        stated,
        [predicate for predicate in plan.predicates if predicate.binding],
        _filled(plan),
        guardable if guards else [],
    )


def bearing_on(plan: Plan, result: Result) -> Focus:
    whole, nothing = everything(plan, guards=True), Focus([], [], [], [])
    if result.status == "pass":
        return whole._replace(guarded=[], example=True)
    kinds, told = result.cause.split(), result.message.split(";")[0]

    def named(buffer: Buffer) -> bool:
        return bool(re.search(rf" {re.escape(buffer.name.removeprefix('seen_'))}[ \[]", told))

    if "guard" in kinds:
        return nothing._replace(guarded=whole.guarded)
    if "stray" in kinds:
        return nothing._replace(unchanged=list(filter(named, whole.unchanged)) or whole.unchanged)
    if "judged" in kinds:
        return nothing._replace(predicates=[p for p in whole.predicates if p.rule == result.rule])
    if "wrong" not in kinds:
        return nothing
    cited = [each for each in whole.expectations if each.rule == result.rule]
    return nothing._replace(
        expectations=[each for each in cited if named(each.view.buffer)] or cited,
    )
