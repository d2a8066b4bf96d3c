"""Calls on a stream and on the host that take turns on the same memory, or on the same team."""

from collections.abc import Iterator

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Tester

from ..collectives.calls import Buffers
from ..collectives.kinds import collective_of_kind
from ..common import be_late, only_pes

_COLLECTIVES = {
    "broadcast": "broadcast",
    "fcollect": "allgather",
    "alltoall": "alltoall",
    "sum_reduce": "reduce",
}
_MEETINGS = ("barrier_all", "sync_all")
_TURNS, _LATE_MICROSECONDS = 4, 500


class HostAndStream(Tester):
    """A host call sees what a finished stream has done, and the stream's next call sees that."""

    name = "host_and_stream"
    size_per_pe = True
    subjects = ("put", "put_nbi", "get", *_MEETINGS, *_COLLECTIVES)
    levels = ("stream",)
    beyond_programs = True
    axes = Axes(
        call=Axis(subjects, routine=True),
        first=Axis(("stream", "host"), hard=("stream", "host"), meaning="who takes the first turn"),
        count=Axis((17, 4097), hard=(17, 4097), quick=(17,), low=1),
        pes=only_pes(2, 3),
    )

    def objection(self, case: Case) -> str | None:
        if case.graph != "none":
            return "a graph holds no host calls"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        plan.checks("STREAM-5")
        if case.call in _COLLECTIVES:
            self.collectives(plan, case)
        else:
            self.relay(plan, case)

    def turns(self, plan: Plan, case: Case) -> Iterator[Callers]:
        """Yield all PEs, on the stream and on the host in turn. Each time, another PE is late."""
        for turn in range(_TURNS):
            on_stream = (turn % 2 == 0) == (case.first == "stream")
            everyone = (plan.group() if on_stream else plan.host()).everyone
            be_late(everyone.only(turn // 2 % plan.pes), "asleep", _LATE_MICROSECONDS)
            yield everyone

    def collectives(self, plan: Plan, case: Case) -> None:
        team = plan.team()
        buffers = Buffers(plan, "int" if case.call == "sum_reduce" else "mem")
        for turn, everyone in enumerate(self.turns(plan, case)):
            kind = _COLLECTIVES[case.call]
            collective_of_kind(kind, buffers, team, case.count, 3 * turn).check(everyone)

    def relay(self, plan: Plan, case: Case) -> None:
        """Pass data round the ring, one PE further in each turn."""
        source = held = plan.source("mem", case.count)
        step = 1 if case.call == "get" else -1
        for turn, everyone in enumerate(self.turns(plan, case), 1):
            dest = plan.dest("mem", case.count)
            call = case.call if case.call not in _MEETINGS else "put"
            everyone.call(call, dest, held, case.count, plan.next_pe)
            if case.call != "barrier_all":
                everyone.quiet()
            everyone.call("sync_all" if case.call == "sync_all" else "barrier_all")
            origins = [source.of((pe + step * turn) % plan.pes) for pe in plan.world]
            seen, held = everyone.snapshot(dest), dest
            plan.expect(seen, on=plan.world, equals=origins.__getitem__, rule="STREAM-5")
