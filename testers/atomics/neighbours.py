"""Atomics on narrow words that lie side by side, as `rma/neighbours.py` has stores."""

from shmemtest.api import Array, Axes, Axis, Case, Plan

from ..common import only_pes
from ..one_sided import OneSidedTester, start_together
from ..rma.neighbours import ROUNDS, SCHEDULED_ROUNDS, own_words
from ..rounds import with_fewer_rounds
from .operations import EFFECTS, FETCHING, OPS, Inputs, arguments_of, effect_of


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
        rounds=ROUNDS,
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.tests(f"atomic_{case.op}")
        plan.rounds = rounds = with_fewer_rounds(plan, case, SCHEDULED_ROUNDS).rounds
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
