"""Narrow words that lie side by side, each updated by another caller at the same time.

Hardware and networks may have only wide updates, from which a library then makes the narrow ones.
"""

from shmemtest.api import Array, Axes, Axis, Case, Plan, View

from ..common import only_pes
from ..one_sided import OneSidedTester, start_together
from ..rounds import with_fewer_rounds
from .operations import EFFECTS, FETCHING, OPS, Inputs, arguments_of, effect_of

_ROUNDS = Axis((1000,), full=(50_000,), low=2, high=1_000_000)
_SCHEDULED_ROUNDS = 64  # with fewer, one PE may be done before another has begun


def own_words(plan: Plan, dtype: str) -> View:
    """Adjoining words, of which PE 0's are used: one for each PE."""
    words = plan.buffer("words", dtype, plan.pes, fill=0)
    plan.ignore(words, on=0)
    return words


class AtomicNeighbours(OneSidedTester):
    """An atomic on 32 bits neither fails nor disturbs, while others update the words beside it."""

    name = "atomic_neighbours"
    subjects = ("atomic_*",)
    levels = ("host", "thread")
    concurrent = False
    min_pes = 2
    in_quick = False
    axes = Axes(
        op=Axis(tuple(op for op in OPS if op != "fetch"), routine=True),
        rounds=_ROUNDS,
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.tests(f"atomic_{case.op}")
        plan.rounds = rounds = with_fewer_rounds(plan, case, _SCHEDULED_ROUNDS).rounds
        word = own_words(plan, "uint").__getitem__
        before, values = plan.inputs("uint", rounds), plan.inputs("uint", rounds)
        fetched, after = (plan.register("uint", rounds, name=name) for name in ("fetched", "after"))
        start_together(plan)
        everyone = plan.group().everyone
        with everyone.repeat(rounds) as turn:
            everyone.atomic_swap(word, before[turn], 0, dtype="uint")
            given = {"cond": before[turn], "value": values[turn]}
            arguments = [given[name] for name in arguments_of(case.op)]
            into = fetched[turn] if case.op in FETCHING else None
            everyone.call(f"atomic_{case.op}", word, *arguments, 0, dtype="uint", into=into)
            everyone.quiet()
            everyone.atomic_fetch(word, 0, dtype="uint", into=after[turn])

        def updated(pe: int) -> Array:
            old = before.of(pe).array()
            return EFFECTS[effect_of(case.op)](Inputs(old, old, values.of(pe).array()))

        plan.expect(after, on=plan.world, equals=updated, rule="AMO-2")
        if case.op in FETCHING:
            plan.expect(fetched, on=plan.world, equals=before.of, rule="AMO-2")


class StoreNeighbours(OneSidedTester):
    """A p or put of one narrow element leaves those beside it alone, while others write them."""

    name = "store_neighbours"
    subjects = ("p", "put")
    levels = ("host", "thread")
    concurrent = False
    min_pes = 2
    in_quick = False
    axes = Axes(
        call=Axis(subjects, routine=True),
        dtype=Axis(("uchar", "short", "int"), routine=True),
        rounds=_ROUNDS,
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.tests(case.call)
        plan.rounds = rounds = with_fewer_rounds(plan, case, _SCHEDULED_ROUNDS).rounds
        word, dtype = own_words(plan, case.dtype).__getitem__, case.dtype
        values = (plan.inputs if case.call == "p" else plan.source)(dtype, rounds)
        after = plan.register(dtype, rounds, name="after")
        start_together(plan)
        everyone = plan.group().everyone
        with everyone.repeat(rounds) as turn:
            count = () if case.call == "p" else (1,)
            everyone.call(case.call, word, values[turn], *count, 0, dtype=dtype)
            everyone.quiet()
            everyone.g(word, 0, dtype=dtype, into=after[turn])
        plan.expect(after, on=plan.world, equals=values.of, rule="API-2")
