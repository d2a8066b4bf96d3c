"""Expectations on what comes from a limited pool: teams, contexts and heap blocks.

A library may refuse any one request. It may not run dry for good while nothing is held.
"""

from shmemtest.api import Nonzero, Plan, View


def expect_no_leak(plan: Plan, things: str, granted: View, rule: str) -> None:
    """`granted` is nonzero for each round that got one. Each round gave its own back."""
    late = len(granted) * 3 // 4
    judge = Nonzero(f"{things} granted from round {late} on, all earlier ones being given back,")
    plan.expect_that(judge, granted[late:], granted, on=plan.world, rule=rule)


def expect_recovery(plan: Plan, things: str, made: View, rule: str) -> None:
    """`made` holds how many were granted before, and after, all were given back."""
    judge = Nonzero(f"{things} granted after all had been destroyed")
    plan.expect_that(judge, made[1], made[0], on=plan.world, rule=rule)
