"""Atomics that many callers apply to one word at the same time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shmemtest.api import (
    EXTENDED_ATOMIC_TYPES,
    Among,
    Array,
    Axes,
    Axis,
    Callers,
    Case,
    Plan,
    Serial,
    View,
)

from ..common import switch
from ..one_sided import (
    BOTH_MEMORIES,
    CONTEXTS,
    RaceTester,
    context_for,
    rounds_axis,
    setter_type,
    start_together,
)
from .operations import (
    EFFECTS,
    FETCHING,
    OPS,
    AtomicTester,
    Inputs,
    arguments_of,
    call_atomic,
    effect_of,
)

_UPDATES = tuple(op for op in OPS if op != "fetch")
_WITHOUT_RIVALS = ("fetch", "set", "compare_swap")
_LEADING_TYPES = ("ulong", "uint", "long", "int", "double")


def contended_values(op: str, noise: Array) -> Array:
    """Operands with which a lost update shows for as long as possible."""
    if noise.dtype.kind == "f" or effect_of(op) not in ("add", "and", "or"):
        return noise
    if effect_of(op) == "add":
        return noise & 0x3F | 1  # small enough not to overflow
    bit: Array = np.ones_like(noise) << (noise & 8 * noise.itemsize - 1)
    return bit if effect_of(op) == "or" else ~bit


class AtomicContention(RaceTester, AtomicTester):
    """Atomics on one word, from every group of every PE at once, take effect in some order."""

    name = "atomic_contention"
    subjects = ("atomic_*",)
    axes = Axes(
        op=Axis(_UPDATES, routine=True, full=("fetch",)),
        nbi=Axis((False, True), routine=True, meaning="whether it is the non-blocking form"),
        dtype=Axis(
            _LEADING_TYPES,
            full=tuple(name for name in EXTENDED_ATOMIC_TYPES if name not in _LEADING_TYPES),
            hard=("ulong", "uint"),
            quick=("ulong", "uint"),
        ),
        ctx=CONTEXTS,
        remote=BOTH_MEMORIES,
        watched=switch("whether PE 0 also waits on the word"),
        rivals=Axis(
            ("alike",),
            full=("swapping",),
            meaning="whether every second PE makes its updates by a compare-swap loop instead",
        ),
        rounds=rounds_axis(8, 500),
    )
    aliases = {
        "FloodAdd": "thread/op=add,watched=no",
        "FloodFAdd": "thread/op=fetch_add",
        "FloodWaitAmo": "thread/op=add,watched=yes",
        "flood_waitadd": "thread/op=add,watched=yes",
        "Host_Amo_AllPes": "host",
    }

    def crossings(self, level: str) -> list[dict[str, Sequence[Any]]]:
        contexts = CONTEXTS.listed(0) if level == "host" else ("default",)
        every = {"op": OPS, "nbi": (False, True), "dtype": EXTENDED_ATOMIC_TYPES, "ctx": contexts}
        crossed: list[dict[str, Sequence[Any]]] = [every | {"rounds": (200,)}]
        if level == "host":
            crossed.append(
                {"op": OPS, "dtype": ("ulonglong",), "rivals": ("swapping",), "rounds": (500,)}
            )
        return crossed

    def objection(self, case: Case) -> str | None:
        if case.watched and effect_of(case.op) not in ("add", "inc"):
            return "only a growing count can be waited for"
        if case.rivals == "swapping" and (case.op in _WITHOUT_RIVALS or case.dtype != "ulonglong"):
            return "rivals imitate only updates that combine or swap an unsigned long long"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds, effect = case.rounds, effect_of(case.op)
        first = -1 if effect == "and" else 0
        word = plan.buffer("target", case.dtype, (), space=case.remote, fill=first)
        start_together(plan)
        groups, shape = plan.groups(), (case.groups, case.rounds)
        noise = plan.inputs(case.dtype, shape)

        def values_of(pe: int) -> Array:
            return contended_values(case.op, noise.of(pe).array())

        values = plan.register(case.dtype, shape, name="value", fill=values_of)
        fetched = plan.register(case.dtype, shape, name="fetched")
        rivals = plan.world[1::2] if case.rivals == "swapping" else ()
        usual = plan.world[::2] if rivals else plan.world
        for group in groups:
            everyone = group.everyone
            with context_for(everyone, case) as ctx:
                with everyone.repeat(case.rounds) as turn:
                    result, value = fetched[group.number][turn], values[group.number][turn]
                    if case.op == "compare_swap":
                        count_by_swapping(everyone, case, word, result, ctx)
                    else:
                        if case.op == "fetch":  # a fetch contends only with a writer
                            dtype = setter_type(plan, case.dtype)
                            everyone.atomic_set(word, value, 0, ctx=ctx, dtype=dtype)
                        arguments = [value] * len(arguments_of(case.op))
                        call_atomic(group.on(usual), case, result, word, *arguments, 0, ctx=ctx)
                        if rivals:
                            update_by_swapping(group.on(rivals), effect, word, value, result, ctx)
                everyone.quiet(ctx=ctx)
        everything = np.concatenate([values_of(pe).reshape(-1) for pe in plan.world])
        if case.watched:
            total = everything.sum() if effect == "add" else len(everything)
            for group in groups:
                group.on(0).wait_until(word, "ge", total)
        start = word.of(0).array()
        if case.op == "fetch":
            whole = Among("a fetched value", [start.item(), *everything.tolist()])
            for view, pes in ((fetched, plan.world), (word, plan.world[:1])):
                plan.expect_that(whole, view, on=pes, rule="AMO-1")
        elif case.op in FETCHING:
            counts = effect in ("inc", "compare_swap")
            op = "sum" if counts or effect == "add" else effect
            judge = Serial(op, 1 if counts else values, start.item())
            plan.expect_that(judge, word, fetched, on=plan.world, rule="AMO-1")
        elif case.op == "set":
            plan.expect_that(Among("the word", everything.tolist()), word, on=0, rule="AMO-1")
        else:
            final = updated(effect, start, everything)
            plan.expect(word, on=0, equals=final, rule="AMO-1")
            if case.level == "host":  # by the plan's end, a late update would have come after all
                closing = plan.host()
                closing.everyone.barrier_all()
                seen = closing.on(0).snapshot(word, final=False)
                plan.expect(seen, on=0, equals=final, rule="ORD-3")


def updated(effect: str, first: Array, values: Array) -> Array:
    """What a word holds after an update by each value, in any order."""
    total = first.reshape(1)
    for value in values.reshape(-1, 1):
        total = EFFECTS[effect](Inputs(total, total, value))
    return total


def count_by_swapping(
    callers: Callers, case: Case, word: View, found: View, ctx: View | None
) -> None:
    """Add one to the word with a compare-swap loop, and note the count that it replaced."""
    guess, new, old = (callers.plan.register(case.dtype, fill=0) for _ in range(3))
    with callers.until():
        callers.calc(guess, "add", 1, into=new)
        call_atomic(callers, case, old, word, guess, new, 0, ctx=ctx)
        if case.nbi:
            callers.quiet(ctx=ctx)
        callers.leave_if(old, "eq", guess)
        callers.calc(old, "add", 0, into=guess)
    callers.calc(old, "add", 0, into=found)
    callers.calc(new, "add", 0, into=guess)


def update_by_swapping(
    callers: Callers, effect: str, word: View, value: View, found: View, ctx: View | None
) -> None:
    """Give the word an atomic's effect with a compare-swap loop, and note what it replaced."""
    guess, new = (callers.plan.register(word.dtype.name, fill=0) for _ in range(2))
    with callers.until():
        if effect == "swap":
            callers.calc(value, "add", 0, into=new)
        elif effect == "inc":
            callers.calc(guess, "add", 1, into=new)
        else:
            callers.calc(guess, "add", 0, into=new)
            callers.combine(new, value, "sum" if effect == "add" else effect)
        callers.atomic_compare_swap(word, guess, new, 0, ctx=ctx, into=found)
        callers.leave_if(found, "eq", guess)
        callers.calc(found, "add", 0, into=guess)
    callers.calc(new, "add", 0, into=guess)
