"""Each atomic operation on its own, with no other PE updating the same word."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from shmemtest.api import Array, Axes, Axis, Callers, Case, Plan, View, family_types

from ..common import PEERS, origin_of, peer_of
from ..one_sided import BOTH_MEMORIES, CONTEXTS, OneSidedTester, context_for, local_space, types_of


class Inputs(NamedTuple):
    """The initial values of several words, and the arguments of the atomic on each."""

    before: Array
    cond: Array
    value: Array


EFFECTS: dict[str, Callable[[Inputs], Array]] = {
    "fetch": lambda given: given.before,
    "set": lambda given: given.value,
    "swap": lambda given: given.value,
    "compare_swap": lambda given: np.where(given.before == given.cond, given.value, given.before),
    "inc": lambda given: given.before + 1,
    "add": lambda given: given.before + given.value,
    "and": lambda given: given.before & given.value,
    "or": lambda given: given.before | given.value,
    "xor": lambda given: given.before ^ given.value,
}
FETCHING = (
    *("fetch_add", "compare_swap", "fetch_xor", "fetch_and", "fetch_or", "fetch_inc"),
    *("fetch", "swap"),
)
OPS = (*FETCHING, "set", "add", "inc", "and", "or", "xor")
_WORDS = 4


def effect_of(op: str) -> str:
    return op.removeprefix("fetch_")


def family_of(case: Case) -> str:
    return f"atomic_{case.op}_nbi" if case.nbi else f"atomic_{case.op}"


def arguments_of(op: str) -> tuple[str, ...]:
    """The fields of `Inputs` that the call takes."""
    special = {"fetch": (), "inc": (), "compare_swap": ("cond", "value")}
    return special.get(effect_of(op), ("value",))


def call_atomic(
    callers: Callers, case: Case, fetched: View, *args: Any, ctx: View | None = None
) -> None:
    """Call the case's atomic. What it fetches, if anything, goes to `fetched`."""
    if case.nbi:
        callers.call(family_of(case), fetched, *args, ctx=ctx)
    else:
        callers.call(family_of(case), *args, ctx=ctx, into=fetched if case.op in FETCHING else None)


def room_for_results(plan: Plan, case: Case, count: int) -> View:
    if case.nbi:
        return plan.buffer("fetched", case.dtype, count, space=local_space(plan))
    return plan.register(case.dtype, count, name="fetched")


def hard_inputs(op: str, before: Array, value: Array) -> Inputs:
    """Adjust random inputs so that each way of getting the operation wrong changes some word."""
    if before.dtype.kind == "f":
        return Inputs(before, before, value)
    bits = 8 * before.itemsize
    old, new = before.view(f"u{before.itemsize}"), value.view(f"u{before.itemsize}")
    if effect_of(op) in ("add", "inc") and before.dtype.kind == "i":
        before >>= 2  # signed overflow is undefined
        value >>= 2
    elif effect_of(op) != "compare_swap":
        new[0] |= 1 << bits - 1
    old[0] |= 3 << bits - 2
    old[1] = (1 << bits // 2) - 1  # a carry out of the low half
    old[2] = (1 << bits) - 1  # and out of the whole word
    cond = old.copy()
    for byte in range(len(old) - _WORDS):  # compare-swaps that miss by one byte
        cond[_WORDS + byte] ^= 0x80 << 8 * byte
    return Inputs(before, cond.view(before.dtype), value)


class AtomicTester(OneSidedTester):
    """The base of testers with the axes `op`, `nbi` and `dtype`, which choose an atomic."""

    levels: tuple[str, ...] = ("host", "thread")

    def objection(self, case: Case) -> str | None:
        if case.nbi and case.op not in FETCHING:
            return f"{case.op} fetches nothing, so it has no non-blocking form"
        if case.dtype not in family_types(f"atomic_{case.op}"):
            return f"there is no atomic {case.op} on {case.dtype}"
        return super().objection(case)


class Atomic(AtomicTester):
    """An atomic applies its operation to the target, and fetches the value from just before."""

    name = "atomic"
    surrounded = True
    subjects = ("atomic_*",)
    timings = ("latency", "bandwidth")
    paired = True
    axes = Axes(
        op=Axis(OPS, routine=True),
        dtype=types_of("atomic_fetch", "ulong", "uint", "int"),
        nbi=Axis(
            (False, True),
            routine=True,
            oldest=(False,),
            meaning="whether it is the non-blocking form",
        ),
        ctx=CONTEXTS,
        peer=PEERS,
        remote=BOTH_MEMORIES,
        words=Axis(
            (_WORDS + 8,), low=1, high=_WORDS + 8, meaning="at most so many words are tried"
        ),  # shrinking lowers it
    )
    aliases = {
        **{
            f"AMO_{name}": f"thread/op={op}"
            for name, op in {
                "FAdd": "fetch_add",
                "FInc": "fetch_inc",
                "FCswap": "compare_swap",
                "Cswap": "compare_swap",
                **{op: op for op in OPS if op not in ("fetch_add", "fetch_inc", "compare_swap")},
            }.items()
        },
        "Host_Amo_FAdd": "host/op=fetch_add,dtype=long",
        "Host_Amo_FCswap": "host/op=compare_swap,dtype=long",
        "Host_Int_Amo_FAdd": "host/op=fetch_add,dtype=int",
        "Host_Int_Amo_FCswap": "host/op=compare_swap,dtype=int",
        "Host_Amo_Self": "host/peer=self",
        "Host_Amo_Add": "host/op=add",
    }

    def plain_family(self, case: Case) -> str:
        return family_of(case)

    def objection(self, case: Case) -> str | None:
        if case.nbi and case.timing == "bandwidth":
            return "a non-blocking atomic is timed only for latency"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        if case.remote == "static":
            plan.checks("GEN-5")
        if case.peer == "self":
            plan.checks("RMA-8")
        for group in plan.groups():
            self.check(group.everyone, case)

    def check(self, everyone: Callers, case: Case) -> None:
        plan = everyone.plan
        prepared = _WORDS
        if case.op == "compare_swap":  # one more word for each byte in which it can miss
            prepared += plan.dtype(case.dtype).size
        inputs, words = plan.inputs(case.dtype, (2, prepared)), min(prepared, case.words)

        @cache
        def sent_by(pe: int) -> Inputs:
            columns = hard_inputs(case.op, *inputs.of(pe).array().copy())
            return Inputs(*(column[:words] for column in columns))

        def sent_to(pe: int) -> Inputs:
            return sent_by(origin_of(plan, case, pe))

        def argument(field: str, word: int) -> Callable[[int], Any]:
            return lambda pe: getattr(sent_by(pe), field)[word]

        target = plan.buffer(
            "target", case.dtype, words, space=case.remote, fill=lambda pe: sent_to(pe).before
        )
        fetched = room_for_results(plan, case, words)
        with context_for(everyone, case) as ctx:
            for word in range(words):
                arguments = [argument(field, word) for field in arguments_of(case.op)]
                arguments.append(lambda pe: peer_of(plan, case, pe))
                call_atomic(everyone, case, fetched[word], target[word], *arguments, ctx=ctx)
            everyone.quiet(ctx=ctx)
            seen = everyone.snapshot(fetched) if case.nbi else fetched
        rule, effect = "AMO-4" if case.nbi else "AMO-2", EFFECTS[effect_of(case.op)]
        plan.expect(target, on=plan.world, equals=lambda pe: effect(sent_to(pe)), rule=rule)
        if case.op in FETCHING:
            plan.expect(seen, on=plan.world, equals=lambda pe: sent_by(pe).before, rule=rule)

    def measure(self, plan: Plan, case: Case) -> None:
        nbytes, peers = plan.dtype(case.dtype).size, plan.pairs(peer_of(plan, case, 0))
        window = plan.window(nbytes)
        calls = window * plan.iterations * plan.samples
        given = Inputs(*np.array([[0b0110], [0b0110], [0b0011]], plan.dtype(case.dtype).numpy))
        arguments = [getattr(given, field) for field in arguments_of(case.op)]
        for group in plan.timed(nbytes, operations=window):
            caller, fetched = group.on(peers), room_for_results(plan, case, 1)
            target = plan.buffer("target", case.dtype, 1, space=case.remote, fill=given.before)
            with caller.repeat(window):
                call_atomic(caller, case, fetched[0], target[0], *arguments, peers.__getitem__)
            if case.nbi or case.op not in FETCHING:
                caller.quiet()
            last, before = repeated(case.op, given, calls), repeated(case.op, given, calls - 1)
            plan.expect(target, on=peers.values(), equals=last, rule="AMO-2")
            if case.op in FETCHING:
                plan.expect(fetched, on=peers, equals=before, rule="AMO-2")


def repeated(op: str, given: Inputs, times: int) -> Array:
    """What a word holds after the same call, so many times."""
    effect = effect_of(op)
    if effect in ("add", "inc"):
        step = given.value if effect == "add" else np.ones_like(given.value)
        return (given.before + step.astype(np.int64) * times).astype(given.before.dtype)
    if times == 0 or (effect == "xor" and times % 2 == 0):
        return given.before
    return EFFECTS[effect](given)
