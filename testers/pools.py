"""Expectations on what comes from a limited pool: teams, contexts and heap blocks.

A library may refuse any one request, but it must not keep refusing when all has been released.
"""

from shmemtest.api import Nonzero, Plan, View


def expect_no_leak(plan: Plan, things: str, granted: View, rule: str) -> None:
    """Expect a grant in the last quarter of the rounds, unless no round got one.

    `granted` is nonzero for each round whose request was granted. Each round released what it got.
    """
    late = len(granted) * 3 // 4
    judge = Nonzero(f"{things} granted from round {late} on, all earlier ones being given back,")
    plan.expect_that(judge, granted[late:], granted, on=plan.world, rule=rule)


def expect_recovery(plan: Plan, things: str, made: View, rule: str) -> None:
    """Expect a grant after an exhausted pool was emptied, unless there was none before.

    `made` holds two counts: the grants until the pool ran out, and those after all were released.
    """
    judge = Nonzero(f"{things} granted after all had been destroyed")
    plan.expect_that(judge, made[1], made[0], on=plan.world, rule=rule)
