"""One PE makes hundreds of calls before another has made its first."""

from collections.abc import Iterator, Sequence
from typing import Any

from shmemtest.api import Axes, Axis, Callers, Case, Operands, Plan, Tester, View, fold

from ..common import only_pes
from ..one_sided import await_signal, start_together

_SIGNALS = ("put_signal", "put_signal_nbi")
_PUTS = ("put", "iput")
_SCANS = ("sum_inscan", "sum_exscan")
_LAG_MICROSECONDS = 8000
_SHORT_BYTES, _PUTS_A_CALL = 256, 16


class FarAhead(Tester):
    """A PE that need not wait runs hundreds of calls ahead, and a late PE gets each call's data.

    Each call has a destination of its own. A library may hold the leader back, but not lose data.
    """

    name = "far_ahead"
    subjects = ("broadcast", "set_broadcast", *_SIGNALS, *_SCANS, *_PUTS)
    levels = ("host", "stream", "wg")
    min_pes = 2
    in_quick = False
    axes = Axes(
        call=Axis(("broadcast", *_SIGNALS, *_SCANS, *_PUTS), routine=True),
        via=Axis(("team", "set"), routine=True, meaning="how a broadcast names its members"),
        count=Axis((8, 200, 4104), hard=(8, 200, 4104), low=8, high=1 << 16, meaning="bytes"),
        behind=Axis(("last", "first"), meaning="which PE is late"),
        calls=Axis((300,), full=(5000,), low=1, high=100_000, meaning="how many each PE makes"),
        pes=only_pes(2),
    )

    def crossings(self, level: str) -> Iterator[dict[str, Sequence[Any]]]:
        """One receiver keeps up with the root, while another does not.

        Where PEs outnumber cores, each call may cost a time slice, so they make fewer.
        """
        if level == "host":
            yield {"pes": (3,), "calls": (40,)}

    def objection(self, case: Case) -> str | None:
        if case.count % 8:
            return "the calls move whole words of 8 bytes"
        if case.via == "set" and (case.call, case.level) != ("broadcast", "host"):
            return "only the host's broadcast takes an active set"
        if case.call in _SCANS and (case.level, case.behind) != ("host", "last"):
            return "a scan is the host's, and each member waits for the first"
        if case.call in _PUTS and (case.level != "host" or case.count > _SHORT_BYTES):
            return "only the host's short puts are queued in such numbers"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds = case.calls
        leader, late = (0, plan.pes - 1) if case.behind == "last" else (plan.pes - 1, 0)
        start_together(plan)
        everyone = plan.group().everyone
        everyone.only(late).delay(_LAG_MICROSECONDS)
        if case.level == "stream":  # the leader's host then runs ahead of its own stream too
            everyone.only(leader).delay(_LAG_MICROSECONDS // 2)
        if case.call in _SIGNALS:
            self._signals(everyone, case, leader, late)
        elif case.call in _SCANS:
            self._scans(everyone, case)
        elif case.call in _PUTS:
            self._puts(everyone, case, leader, late)
        else:
            self._broadcasts(everyone, case, leader)

    def _buffers(self, plan: Plan, case: Case, **fill: Any) -> tuple[View, View, View]:
        """The source, the destination and room for snapshots, each with a row for each call."""
        dtype = "long" if case.level == "host" else "mem"  # active sets have no bytes
        shape = (case.calls, case.count // plan.dtype(dtype).size)
        source, dest = plan.source(dtype, shape, **fill), plan.dest(dtype, shape)
        return source, dest, plan.record(dtype, shape)

    def _broadcasts(self, everyone: Callers, case: Case, root: int) -> None:
        plan = everyone.plan
        plan.tests("broadcast", "set_broadcast")
        team, (source, dest, seen) = (
            plan.team(active_set=case.via == "set"),
            self._buffers(plan, case),
        )
        psyncs = None
        if team.is_active_set:  # no sync says when a pSync is free again
            length = plan.contract.sync_sizes.get("BCAST_SYNC_SIZE", plan.contract.sync_size)
            psyncs = plan.buffer(
                "psync", "long", (case.calls, length), fill=plan.contract.sync_value
            )
        with everyone.repeat(case.calls) as turn:
            arguments = (team, dest[turn], source[turn], source.shape[1], root)
            everyone.call("broadcast", *arguments, psync=psyncs[turn] if psyncs else None)
            everyone.snapshot(dest[turn], into=seen[turn])
        plan.ignore(dest, on=root)
        for view in (seen, dest):
            plan.expect(view, on=team.without(root), equals=source.of(root), rule="COL-7")

    def _scans(self, everyone: Callers, case: Case) -> None:
        plan = everyone.plan
        plan.tests(case.call)
        team = plan.team()
        source, dest, seen = self._buffers(plan, case, fill=Operands("sum", plan.world))
        with everyone.repeat(case.calls) as turn:
            everyone.call(case.call, team, dest[turn], source[turn], source.shape[1])
            everyone.snapshot(dest[turn], into=seen[turn])

        def sums(pe: int) -> Any:
            summed = range(pe + 1 if case.call == "sum_inscan" else pe)
            return fold("sum", [source.of(each) for each in summed]) if summed else 0

        for view in (seen, dest):
            plan.expect(view, on=plan.world, equals=sums, rule="RED-5")

    def _puts(self, everyone: Callers, case: Case, leader: int, late: int) -> None:
        """Puts are cheap, so there are far more of them. All are sent from one reused buffer."""
        plan = everyone.plan
        plan.tests(case.call)
        shape = (min(_PUTS_A_CALL * case.calls, plan.contract.long_run), case.count // 8)
        data, dest = plan.source("long", shape), plan.dest("long", shape)
        reused, sender = plan.scratch("long", shape[1], name="reused"), everyone.only(leader)
        with sender.repeat(shape[0]) as turn:
            sender.overwrite(reused, data[turn])
            strides = (1, 1) if case.call == "iput" else ()
            sender.call(case.call, dest[turn], reused, *strides, shape[1], late)
        sender.quiet()
        plan.expect(dest, on=late, equals=data.of(leader), rule="RMA-1")

    def _signals(self, everyone: Callers, case: Case, leader: int, late: int) -> None:
        plan = everyone.plan
        plan.tests(case.call)
        source, dest, seen = self._buffers(plan, case)
        signals = plan.buffer("signals", plan.contract.signal_type, case.calls, fill=0)
        sender, receiver = everyone.only(leader), everyone.only(late)
        with sender.repeat(case.calls) as turn:
            sent = source[turn]
            if (case.call, case.level) == ("put_signal", "host"):  # which is done with its source
                sent = plan.scratch(source.dtype.name, source.shape[1], name="reused")
                sender.overwrite(sent, source[turn])
            sender.call(case.call, dest[turn], sent, source.shape[1], signals[turn], 1, "add", late)
        sender.quiet()
        with receiver.repeat(case.calls) as turn:
            await_signal(receiver, signals[turn], "ne", 0)
            receiver.snapshot(dest[turn], into=seen[turn])
        for view in (seen, dest):
            plan.expect(view, on=late, equals=source.of(leader), rule="SIG-1")
        plan.expect(signals, on=late, equals=1, rule="SIG-4")
