"""Narrow words that lie side by side, each updated by another caller at the same time.

Hardware and networks may have only wide updates, from which a library then makes the narrow ones.
"""

from shmemtest.api import Axes, Axis, Case, Plan, View

from ..common import only_pes
from ..one_sided import OneSidedTester, start_together
from ..rounds import with_fewer_rounds

ROUNDS = Axis((1000,), full=(50_000,), low=2, high=1_000_000)
SCHEDULED_ROUNDS = 64  # with fewer, one PE may be done before another has begun


def own_words(plan: Plan, dtype: str) -> View:
    """Adjoining words, of which PE 0's are used: one for each PE."""
    words = plan.buffer("words", dtype, plan.pes, fill=0)
    plan.ignore(words, on=0)
    return words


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
        rounds=ROUNDS,
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.tests(case.call)
        plan.rounds = rounds = with_fewer_rounds(plan, case, SCHEDULED_ROUNDS).rounds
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
