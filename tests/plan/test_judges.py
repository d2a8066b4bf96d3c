"""The ready judges accept all that their rules allow, and no more."""

from itertools import permutations
from random import Random

import numpy as np
import pytest

from shmemtest.api import Agreed, Among, Each, Nonzero, Plan, Serial, Subset
from shmemtest.backends.reference.library import contract
from shmemtest.plan.judges import why_not_serializable
from shmemtest.plan.plan import written
from shmemtest_testers import pools


def seen(*by_pe):
    return {pe: np.array(values) for pe, values in enumerate(by_pe)}


def test_a_history_is_accepted_exactly_when_some_order_explains_it():
    def explains(order, last):
        return [0, *(new for _, new in order)] == [*(old for old, _ in order), last]

    random, verdicts = Random(1), set()
    for _ in range(3000):
        updates = [(random.randrange(3), random.randrange(3)) for _ in range(random.randrange(5))]
        last = random.randrange(3)
        possible = any(explains(order, last) for order in permutations(updates))
        assert (why_not_serializable(0, last, updates) is None) == possible, (updates, last)
        verdicts.add(possible)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("op", "fetched", "right", "wrong"),
    [("sum", [5, 0], 8, 5), ("swap", [5, 0], 3, 5), ("or", [0, 3], 7, 5), (None, [1, 0], 2, 1)],
)
def test_a_lost_update_is_rejected(op, fetched, right, wrong):
    operands = Plan(contract(), 2, "host").register(fill=[3, 5].__getitem__)
    judge = Serial(op, operands) if op else Serial()
    assert judge(seen(right), seen(*fetched)) is None
    assert judge(seen(wrong), seen(*fetched))


@pytest.mark.parametrize(
    ("judge", "right", "wrong", "complaint"),
    [
        (Each("x", "ne", 0), [1, -7], [1, 0], "PE 1: x is 0, expected not 0"),
        (Each("x", "ge", 1), [[1, 2]], [[1, 0]], "PE 0: x is 0, expected at least 1"),
        (Among("x", [1, 3]), [3], [2], "x is 2, expected one of 1, 3"),
        (Among("x", [-1]), [-1], [0], "x is 0, expected -1"),
        (Among("x", [1, 3], all_occur=True), [[3, 1]], [[1, 1]], "x is never 3"),
        (Among("x", [0, 3], all_occur=True), [[3, 0, 3]], [[0, 2, 3]], "x is 2"),
        (Nonzero("x", 2), [[5, 0, 5]], [[5, 0, 0]], "is 1, expected at least 2"),
        (Agreed("x"), [[9, 2], [9, 2]], [[9, 2], [8, 2]], "[8, 2] on PE 1"),
    ],
)
def test_a_judge_tells_right_from_wrong(judge, right, wrong, complaint):
    assert judge(seen(*right)) is None
    assert complaint in judge(seen(*wrong))


@pytest.mark.parametrize(
    ("listed", "length", "complaint"),
    [
        ([4, 9, 9], 1, None),
        ([4, 0, 2], 3, None),
        ([4, 0, 2], 0, "the number of x is 0, expected 1 to 3"),
        ([4, 0, 2], 4, "the number of x is 4, expected 1 to 3"),
        ([4, 1, 2], 2, "one of the x is 1, expected one of 0, 2, 4"),
        ([4, 4, 2], 2, "4 is 2 times among the x, expected once"),
    ],
)
def test_a_subset_is_judged_as_far_as_its_length(listed, length, complaint):
    said = Subset("x", [0, 2, 4])(seen(listed), seen(length))
    assert said == (complaint and f"PE 0: {complaint}")


@pytest.mark.parametrize(
    ("expect", "values", "broken"),
    [
        (pools.expect_no_leak, [1] * 8, False),
        (pools.expect_no_leak, [0] * 8, False),  # a library may refuse them all
        (pools.expect_no_leak, [1, 0, 0, 0, 0, 0, 0, 1], False),
        (pools.expect_no_leak, [1] * 7 + [0], False),
        (pools.expect_no_leak, [1, 1, 1, 0, 0, 0, 0, 0], True),
        (pools.expect_recovery, [9, 1], False),
        (pools.expect_recovery, [0, 0], False),
        (pools.expect_recovery, [9, 0], True),
    ],
)
def test_only_running_dry_for_good_is_a_leak(expect, values, broken):
    plan = Plan(contract(), 1, "host")
    expect(plan, "teams", plan.register("int64", len(values), fill=values), "TEAM-12")
    ((views, _, judge, *_),) = written(plan).predicates
    assert bool(judge(*({0: view.of(0).array()} for view in views))) == broken
