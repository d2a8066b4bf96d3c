"""All-reduce round a ring, as training frameworks sum their gradients."""

from collections.abc import Callable
from itertools import pairwise

from shmemtest.api import Axes, Axis, Case, Group, fold

from .workload import ELEMENT, ELEMENT_BYTES, NOTIFY, ROUNDS, Notifications, Workload


class RingAllreduce(Workload):
    """Chunks that go twice round the ring, summed and then spread, give every PE the whole sum."""

    name = "ring_allreduce"
    subjects = ("put", "put_signal")
    min_pes = 2
    axes = Axes(notify=NOTIFY, count=Axis((67, 4, 16411), quick=(67,), low=1), **ROUNDS)

    def objection(self, case: Case) -> str | None:
        if case.count < case.pes:
            return "each PE needs a chunk of at least one element"
        return super().objection(case)

    def traffic(self, case: Case) -> tuple[int, float]:
        return case.count * ELEMENT_BYTES, 2 * (case.pes - 1) / case.pes

    def prepare(self, group: Group, case: Case) -> Callable[[], None]:
        plan, n = group.plan, case.pes
        vector = plan.scratch(ELEMENT, case.count, name="vector")
        cuts = [case.count * i // n for i in range(n + 1)]
        chunks = [vector[start:stop] for start, stop in pairwise(cuts)]
        staging = plan.scratch(ELEMENT, (n - 1, max(map(len, chunks))), name="staging")
        # A word for each step: a counter would not tell which chunk has come.
        notifications = Notifications(group, (2, n - 1), case.notify)
        summed, spread = notifications.words[0], notifications.words[1]

        def one_round() -> None:
            gradient = plan.source(ELEMENT, case.count)
            notifications.next_round()
            group.everyone.overwrite(vector, gradient)
            for pe in plan.world:
                me, right = group.on(pe), (pe + 1) % n
                for step in range(n - 1):
                    notifications.put(me, staging[step], chunks[pe - step], right, summed[step])
                    notifications.wait(me, summed[step])
                    me.combine(chunks[pe - step - 1], staging[step], "sum")
                for step in range(n - 1):  # it now holds the whole sum of chunk `right`
                    finished = chunks[right - step]
                    notifications.put(me, finished, finished, right, spread[step])
                    notifications.wait(me, spread[step])
            seen = vector if case.timed else group.everyone.snapshot(vector, final=False)
            total = fold("sum", map(gradient.of, plan.world))
            plan.expect(seen, on=plan.world, equals=total, rule=notifications.rule)

        return one_round
