"""Many callers at one word: atomics, and locks."""

from collections.abc import Sequence
from itertools import permutations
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
    Seen,
    Serial,
    Tester,
    View,
)

from ..common import only_pes, switch
from ..one_sided import (
    BOTH_MEMORIES,
    CONTEXTS,
    Race,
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

_APART_US = 20_000
_UPDATES = tuple(op for op in OPS if op != "fetch")
_LEADING_TYPES = ("ulong", "uint", "long", "int", "double")


def contended_values(op: str, noise: Array) -> Array:
    """Operands with which a lost update shows for as long as possible."""
    if noise.dtype.kind == "f" or effect_of(op) not in ("add", "and", "or"):
        return noise
    if effect_of(op) == "add":
        return noise & 0x3F | 1  # small enough not to overflow
    bit: Array = np.ones_like(noise) << (noise & 8 * noise.itemsize - 1)
    return bit if effect_of(op) == "or" else ~bit


class AtomicContention(Race, AtomicTester):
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
        return [every | {"rounds": (200,)}]

    def objection(self, case: Case) -> str | None:
        if case.watched and effect_of(case.op) not in ("add", "inc"):
            return "only a growing count can be waited for"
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
                        call_atomic(everyone, case, result, word, *arguments, 0, ctx=ctx)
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


def new_lock(plan: Plan, space: str) -> View:
    lock = plan.buffer("lock", "long", (), space=space, fill=0)
    plan.ignore(lock)
    return lock


def take(callers: Callers, call: str, lock: View) -> None:
    if call == "set_lock":
        callers.set_lock(lock)
    else:
        with callers.until():
            callers.leave_if(callers.test_lock(lock), "eq", 0)


class Lock(Race):
    """A lock has one holder at a time, and each sees what the last one put while it held it."""

    name = "lock"
    subjects = ("set_lock", "test_lock", "clear_lock")
    levels = ("host",)
    min_pes = 1
    axes = Axes(
        call=Axis(("set_lock", "test_lock"), routine=True),
        completed_by=Axis(("clear_lock", "quiet"), meaning="what completes the holder's put"),
        remote=BOTH_MEMORIES,
        rounds=rounds_axis(4, 300),
    )

    def listed(self, case: Case) -> bool:
        # A poll that starves the holder hangs here now and then; in lock_handover, always.
        return (case.call, case.remote) != ("test_lock", "static") and super().listed(case)

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds, home = case.rounds, plan.pes - 1
        lock, counter = new_lock(plan, case.remote), plan.buffer("counter", "long", (), fill=0)
        counts, higher = plan.register("long", case.rounds, name="count"), plan.register("long")
        start_together(plan)
        everyone = plan.group().everyone
        with everyone.repeat(case.rounds) as turn:
            take(everyone, case.call, lock)
            everyone.g(counter, home, into=counts[turn])
            everyone.p(counter, everyone.calc(counts[turn], "add", 1, into=higher), home)
            if case.completed_by == "quiet":
                everyone.quiet()
            everyone.clear_lock(lock)
        rule = "LOCK-1" if case.completed_by == "quiet" else "LOCK-3"
        plan.expect_that(Serial(home=home), counter, counts, on=plan.world, rule=rule)


class LockHandover(Tester):
    """A PE that waits or polls for a held lock gets it once the holder lets go, and no sooner."""

    name = "lock_handover"
    subjects = Lock.subjects
    levels = ("host",)
    min_pes = 2
    axes = Axes(call=("set_lock", "test_lock"), remote=BOTH_MEMORIES, pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        lock, group = new_lock(plan, case.remote), plan.group()
        for first, second in permutations((0, plan.pes - 1)):
            source, dest = plan.source("long", 9), plan.dest("long", 9)
            holder, waiter = group.on(first), group.on(second)
            holder.set_lock(lock)
            group.everyone.barrier_all()
            holder.delay(30_000)  # until the other is surely out of the barrier
            holder.put(dest, source, len(source), second)
            holder.quiet()
            holder.clear_lock(lock)
            take(waiter, case.call, lock)
            plan.expect(waiter.snapshot(dest), on=second, equals=source.of(first), rule="LOCK-1")
            waiter.clear_lock(lock)
            group.everyone.barrier_all()


class SeveralLocks(Tester):
    """Locks that one PE holds at once stay apart, in whichever order it releases them."""

    name = "several_locks"
    subjects = Lock.subjects
    levels = ("host",)
    min_pes = 2
    axes = Axes(
        released=Axis(
            ("middle_first", "oldest_first", "newest_first"),
            meaning="the order in which the locks are released",
        ),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        group, locks = plan.group(), [new_lock(plan, "heap") for _ in range(3)]
        holder, other = group.on(0), group.on(plan.pes - 1)
        order = {"middle_first": (1, 2, 0), "oldest_first": (0, 1, 2), "newest_first": (2, 1, 0)}
        for lock in locks:
            holder.set_lock(lock)
        held = list(locks)
        for number in order[case.released]:
            holder.clear_lock(locks[number])
            held.remove(locks[number])
            group.everyone.barrier_all()
            for lock in locks:
                refused = other.test_lock(lock)
                plan.expect(refused, on=other.pes, equals=int(lock in held), rule="LOCK-2")
                with other.when(refused, "eq", 0):
                    other.clear_lock(lock)
            group.everyone.barrier_all()


class LockOrder(Tester):
    """Observes whether PEs that come to a held lock one by one get it in that order."""

    name = "lock_order"
    subjects = ("set_lock", "clear_lock")
    levels = ("host",)
    min_pes = 3
    axes = Axes(
        arrival=Axis(("rising", "falling"), meaning="the order of PE numbers in which they come"),
        pes=only_pes(3, 4),
    )

    def build(self, plan: Plan, case: Case) -> None:
        lock, counter = new_lock(plan, "heap"), plan.buffer("counter", "long", (), fill=0)
        queue = plan.world[1:] if case.arrival == "rising" else plan.world[:0:-1]
        group = plan.group()
        holder, waiters = group.on(0), group.on(queue)
        holder.set_lock(lock)
        group.everyone.barrier_all()
        holder.delay(plan.pes * _APART_US)
        holder.clear_lock(lock)
        waiters.delay(lambda pe: (1 + queue.index(pe)) * _APART_US)
        waiters.set_lock(lock)
        turn = waiters.g(counter, queue[0])
        waiters.p(counter, waiters.calc(turn, "add", 1, into=plan.register("long")), queue[0])
        waiters.quiet()
        waiters.clear_lock(lock)
        plan.expect(counter, on=queue[0], equals=len(queue), rule="LOCK-1")

        def describe(turns: Seen) -> str:
            served = sorted(queue, key=lambda pe: turns[pe].item())
            order = "in that order" if served == list(queue) else f"as {served}, not {list(queue)}"
            return f"PEs that came to a lock {_APART_US // 1000} ms apart were served {order}"

        plan.observe(describe, turn, on=queue, rule="LOCK-5")


class TestLock(Tester):
    """test_lock takes a free lock and returns 0; on a held one it returns 1 without waiting."""

    name = "test_lock"
    levels = ("host",)
    axes = Axes(
        taken_by=Axis(("set_lock", "test_lock"), meaning="the call by which the holder took it"),
        remote=BOTH_MEMORIES,
    )

    def build(self, plan: Plan, case: Case) -> None:
        lock, everyone = new_lock(plan, case.remote), plan.group().everyone

        def attempt(callers: Callers, right: int) -> View:
            result = callers.test_lock(lock)
            plan.expect(result, on=callers.pes, equals=right, rule="LOCK-2")
            return result

        for pe in sorted({0, plan.pes - 1}):
            holder = everyone.only(pe)
            if case.taken_by == "set_lock":
                holder.set_lock(lock)
                refused: int | View = 0
            else:
                refused = attempt(holder, 0)
            everyone.barrier_all()
            attempt(everyone.only(other for other in plan.world if other != pe), 1)
            everyone.barrier_all()
            with holder.when(refused, "eq", 0):
                holder.clear_lock(lock)
            everyone.barrier_all()
