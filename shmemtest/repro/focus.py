"""Picks the checks that bear on a failure. A passing case keeps them all."""

from typing import NamedTuple

from shmemtest.plan.data import Expectation, PlanData, Predicate
from shmemtest.plan.memory import Buffer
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


def everything(plan: PlanData, *, guards: bool = False) -> Focus:
    stated = [each for each in plan.expectations if each.values and each.view.size and each.pes]
    guardable = [b for b in plan.buffers if b.fill is not None and b.space != "cells"]
    return Focus(
        stated,
        [predicate for predicate in plan.predicates if predicate.binding],
        [buffer for buffer in guardable if buffer.count],
        guardable if guards else [],
    )


def bearing_on(plan: PlanData, result: Result) -> Focus:
    whole, nothing = everything(plan, guards=True), Focus([], [], [], [])
    if result.status == "pass":
        return whole._replace(guarded=[], example=True)
    kind, name = (result.failure.kind, result.failure.buffer) if result.failure else ("", "")
    if kind == "guard":
        return nothing._replace(guarded=whole.guarded)
    if kind == "stray":
        return nothing._replace(unchanged=[each for each in whole.unchanged if each.name == name])
    if kind == "judged":
        return nothing._replace(predicates=[p for p in whole.predicates if p.rule == result.rule])
    cited = [each for each in whole.expectations if kind == "wrong" and each.rule == result.rule]
    named = [
        e for e in cited if e.view.buffer.name.removeprefix("seen_") == name.removeprefix("seen_")
    ]
    return nothing._replace(expectations=named or cited)
