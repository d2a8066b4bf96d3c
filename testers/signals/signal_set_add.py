"""signal_set and signal_add, with which OpenSHMEM 1.6 updates a signal without sending data."""

from shmemtest.api import Axes, Axis, Case, Plan, Tester

from ..common import PEERS, TEAMS, context_if, peer_rank
from ..one_sided import CONTEXTS, REMOTE_MEMORY, RaceTester, context_for, rounds_axis

_TOP_BIT = 1 << 63


class SignalUpdate(Tester):
    """signal_set and signal_add change all 64 bits of a signal, on a PE of the context's team."""

    name = "signal_update"
    surrounded = True
    subjects = ("signal_add", "signal_set")
    levels = ("host",)
    axes = Axes(
        call=Axis(subjects, routine=True),
        ctx=CONTEXTS,
        team=TEAMS,
        peer=PEERS,
        remote=REMOTE_MEMORY,
    )

    def plain_family(self, case: Case) -> str:
        return str(case.call)

    def objection(self, case: Case) -> str | None:
        if case.ctx == "default" and case.team != "world":
            return "the default context belongs to the world"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        team = plan.team(case.team, contexts=1)
        group = plan.group()
        members, inputs = group.on(team), plan.inputs("uint64", ())
        signal = plan.buffer("signal", "uint64", (), space=case.remote)

        def value(pe: int) -> int:
            return int(inputs.of(pe).array()) | _TOP_BIT

        with context_if(members, case.ctx == "created", team) as ctx:
            members.call(case.call, signal, value, lambda pe: peer_rank(team, case, pe), ctx=ctx)
            members.quiet(ctx=ctx)
        group.everyone.barrier_all()
        seen = members.signal_fetch(signal)
        for pe in team:
            target = team[peer_rank(team, case, pe)]
            before = int(signal.of(target).array()) if case.call == "signal_add" else 0
            for view in (seen, signal):
                plan.expect(view, on=target, equals=before + value(pe), rule="SIG-8")


class SignalAddContention(RaceTester):
    """Every PE's signal_add counts, among the additions of puts-with-signal to the same signal."""

    name = "signal_add_contention"
    subjects = ("signal_add",)
    levels = ("host",)
    axes = Axes(ctx=CONTEXTS, remote=REMOTE_MEMORY, rounds=rounds_axis(16, 500))

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds, group = case.rounds, plan.group()
        everyone, signal = (
            group.everyone,
            plan.buffer("signal", "uint64", (), space=case.remote, fill=0),
        )
        source, dest = plan.source("long", case.rounds), plan.dest("long", (plan.pes, case.rounds))
        everyone.barrier_all()
        with context_for(everyone, case) as ctx:
            with everyone.repeat(case.rounds) as turn:
                everyone.signal_add(signal, 1 << 32, 0, ctx=ctx)
                everyone.put_signal(
                    lambda pe: dest[pe][turn], source[turn], 1, signal, 1, "add", 0, ctx=ctx
                )
            everyone.quiet(ctx=ctx)
        total = plan.pes * case.rounds * ((1 << 32) + 1)
        plan.expect(signal, on=0, equals=total, rule="SIG-8")
        for pe in plan.world:
            plan.expect(dest[pe], on=0, equals=source.of(pe), rule="SIG-3")
