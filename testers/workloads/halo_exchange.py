"""A stencil on a grid that is split by rows, as in a Jacobi solver."""

from collections.abc import Callable
from itertools import product
from typing import Any

from shmemtest.api import MAX_PES, Axes, Axis, Case, Group, View, fold

from .workload import ELEMENT, ELEMENT_BYTES, NOTIFY, ROUNDS, Notifications, Workload

_ROWS = 3  # on each PE, between its two ghost rows
_SWEEPS = 2  # from one grid into the other, and back


class HaloExchange(Workload):
    """With no barrier, edge rows reach the neighbours' ghost rows before a stencil reads them."""

    name = "halo_exchange"
    subjects = ("put", "put_signal")
    max_pes = MAX_PES
    timed_bytes = 1 << 20
    axes = Axes(
        notify=NOTIFY,
        count=Axis((33, 1, 7168), quick=(33,), low=1, meaning="elements in a row"),
        **ROUNDS,
    )

    def traffic(self, case: Case) -> tuple[int, float]:
        return _SWEEPS * 2 * case.count * ELEMENT_BYTES, 1

    def prepare(self, group: Group, case: Case) -> Callable[[], None]:
        plan, everyone = group.plan, group.everyone
        # A neighbour may be one sweep ahead, so each sweep has its own ghost rows and words.
        grids = plan.scratch(ELEMENT, (2, _ROWS + 2, case.count), name="grid")
        notifications = Notifications(group, (_SWEEPS, 2), case.notify)

        def sweep(number: int) -> None:
            old, new = grids[number % 2], grids[1 - number % 2]
            from_above, from_below = notifications.words[number][0], notifications.words[number][1]
            for pe in plan.world:
                me, above, below = group.on(pe), plan.previous_pe(pe), plan.next_pe(pe)
                notifications.put(me, old[-1], old[1], above, from_below)
                notifications.put(me, old[0], old[-2], below, from_above)
            notifications.wait(everyone, from_above)
            notifications.wait(everyone, from_below)
            everyone.overwrite(new[1:-1], old[1:-1])
            everyone.combine(new[1:-1], old[:-2], "sum")
            everyone.combine(new[1:-1], old[2:], "sum")

        def one_round() -> None:
            start, own_rows = plan.source(ELEMENT, (_ROWS, case.count)), grids[0][1:-1]
            notifications.next_round()
            everyone.overwrite(own_rows, start)
            for number in range(_SWEEPS):
                sweep(number)
            seen = own_rows if case.timed else everyone.snapshot(own_rows, final=False)
            for pe, row in product(plan.world, range(_ROWS)):
                wanted = _solution(start, plan.pes, pe * _ROWS + row, _SWEEPS)
                plan.expect(seen[row], on=pe, equals=wanted, rule=notifications.rule)

        return one_round


def _solution(start: View, pes: int, row: int, sweeps: int) -> Any:
    """A row of the whole grid, which wraps from top to bottom, after so many sweeps."""
    if sweeps == 0:
        return start[row % _ROWS].of(row // _ROWS % pes)
    return fold("sum", (_solution(start, pes, row + step, sweeps - 1) for step in (-1, 0, 1)))
