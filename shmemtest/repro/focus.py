"""Picks the checks that a program keeps: those that bear on its failure, or all if it passed."""

from typing import NamedTuple

from shmemtest.plan.data import Expectation, PlanData, Predicate
from shmemtest.plan.memory import Buffer
from shmemtest.results.records import Result


class Focus(NamedTuple):
    """The checks that a program makes, out of all those in its plan."""

    expectations: list[Expectation]
    predicates: list[Predicate]
    unchanged: list[Buffer]  # these must keep their data wherever no expectation names them
    guarded: list[Buffer]
    example: bool = False  # the case passed, so the program also frees its memory
    rounds: int = 1  # how often the program repeats its steps and checks

    @property
    def buffers(self) -> list[Buffer]:
        views = [expectation.view for expectation in self.expectations]
        views += [view for predicate in self.predicates for view in predicate.views]
        return [view.buffer for view in views] + self.unchanged + self.guarded


def everything(plan: PlanData, *, guards: bool = False) -> Focus:
    """Returns all the checks of a plan, and with `guards` also those of its guard bytes."""
    stated = [each for each in plan.expectations if each.values and each.view.size and each.pes]
    guardable = [b for b in plan.buffers if b.fill is not None and b.space != "cells"]
    return Focus(
        stated,
        [predicate for predicate in plan.predicates if predicate.binding],
        [buffer for buffer in guardable if buffer.count],
        guardable if guards else [],
    )


def failing_buffer(plan: PlanData, result: Result) -> Buffer | None:
    """Returns the buffer whose check failed, or None if there is no such buffer in this plan."""
    failure = result.failure
    if not failure or failure.check is None or failure.kind not in ("wrong", "stray", "guard"):
        return None
    buffers = (
        [e.view.buffer for e in plan.expectations] if failure.kind == "wrong" else plan.buffers
    )
    found = buffers[failure.check :][:1]
    return next((buffer for buffer in found if buffer.name == failure.buffer), None)


def failing_check(plan: PlanData, result: Result, *, steady: bool) -> Focus:
    """Returns just the check that failed if the failure is `steady`, or else all of its buffer."""
    focus, buffer = bearing_on(plan, result), failing_buffer(plan, result)
    place = result.failure.check if result.failure else None
    if place is not None and focus.predicates and steady:
        return focus._replace(predicates=[plan.predicates[place]])
    if place is None or not buffer:
        return focus
    alike = [each for each in focus.expectations if each.view.buffer is buffer]
    return Focus(
        [plan.expectations[place]] if alike and steady else alike,
        [],
        [each for each in focus.unchanged if each is buffer],
        [each for each in focus.guarded if each is buffer],
    )


def bearing_on(plan: PlanData, result: Result) -> Focus:
    """Returns the checks that are like the one that failed. A crash or hang needs none."""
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
