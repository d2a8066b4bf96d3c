"""One PE comes to a barrier far behind the others, and with much still under way."""

from collections.abc import Iterator, Sequence
from typing import Any

from shmemtest.api import Axes, Axis, Case, Plan, Tester

from ..common import each_of, only_pes

_BARRIERS = ("barrier_all", "team_barrier", "sync_all", "team_sync")
_BYTES = 2 << 20


class Backlog(Tester):
    """A barrier waits for a PE that is far behind, and for all the many calls that it has issued.

    The others have sent nothing, and look as soon as they are let through.
    """

    name = "backlog"
    subjects = (*_BARRIERS, "set_barrier", "set_sync")
    levels = ("host",)
    min_pes = 2
    in_quick = False
    axes = Axes(
        call=Axis(_BARRIERS, routine=True),
        carry=Axis(("put_nbi", "put", "get_nbi", "atomic_inc"), meaning="what the late PE issues"),
        pieces=Axis((1, 2048), low=1, high=_BYTES, meaning="the calls that it makes to each PE"),
        behind=Axis(("last", "first"), meaning="which PE is late"),
        lag=Axis((2,), full=(3000,), high=5000, meaning="by how many milliseconds"),
        pes=only_pes(2, 3),
    )

    def crossings(self, level: str) -> Iterator[dict[str, Sequence[Any]]]:
        yield {"call": _BARRIERS[:2], "carry": ("put_nbi", "atomic_inc"), "pieces": (2048,)}
        yield {"call": _BARRIERS[:3], "lag": (60,)}

    def listed(self, case: Case) -> bool:
        return (case.carry != "atomic_inc" or case.pieces > 1) and super().listed(case)

    def build(self, plan: Plan, case: Case) -> None:
        team, everyone = plan.team(), plan.group().everyone
        pe = plan.world[-1 if case.behind == "last" else 0]
        late, others = everyone.only(pe), plan.world[:-1] if pe else plan.world[1:]
        pieces = min(case.pieces, plan.contract.long_run)
        size = 0 if case.carry == "atomic_inc" else _BYTES // pieces
        gets = case.carry == "get_nbi"
        source, dest = plan.source("mem", (pieces, size)), plan.dest("mem", (pieces, size))
        count = plan.buffer("count", "long", (), fill=0)

        everyone.barrier_all()
        late.delay(1000 * case.lag)
        with late.repeat(pieces) as turn:
            for _, peer in each_of(late, others[:1] if gets else others):
                if size:
                    late.call(case.carry, dest[turn], source[turn], size, peer)
                else:
                    late.atomic_inc(count, peer)
        if "sync" in case.call:
            late.quiet()
        everyone.call(case.call, *([team] if "team" in case.call else []))

        readers, rule = late if gets else everyone.only(others), "ORD-6"
        if not size:
            plan.expect(readers.snapshot(count), on=readers.pes, equals=pieces, rule=rule)
            return
        for part in ((slice(-1, None), slice(-64, None)), (slice(None), slice(None))):  # end first
            sent = source[part].of(others[0] if gets else pe)
            plan.expect(readers.snapshot(dest[part]), on=readers.pes, equals=sent, rule=rule)
