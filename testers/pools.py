"""Expectations on what comes from a limited pool: teams, contexts and heap blocks.

A library may refuse any one request, but it must not keep refusing when all has been released.
"""

from collections.abc import Callable

from shmemtest.api import Callers, Each, Nonzero, Plan, View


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


def replace_oldest(
    everyone: Callers,
    handles: View,
    count: View,
    make: Callable[[View], View],
    destroy: str,
    rule: str,
) -> None:
    """Expect that destroying one of `count` objects makes room for one, while the rest live on.

    `make` takes a handle and returns a status. After a refusal, `count` is zero, so that no later
    step uses the invalid handle.
    """
    plan = everyone.plan
    status = plan.register(name="status", fill=0)
    with everyone.when(count, "gt", 0):
        everyone.call(destroy, handles[0])
        everyone.calc(make(handles[0]), "add", 0, into=status)
    with everyone.when(status, "ne", 0):
        with everyone.repeat(count) as number, everyone.when(number, "gt", 0):
            everyone.call(destroy, handles[number])
        everyone.calc(0, "add", 0, into=count)
    judge = Each("the status of a request for which room was made", "eq", 0)
    plan.expect_that(judge, status, on=plan.world, rule=rule)
