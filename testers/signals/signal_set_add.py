"""One-sided calls that name their target by its rank in a team."""

from shmemtest.api import Axes, Axis, Case, Plan, Team, Tester

from ..common import PEERS, TEAMS, context_if
from ..one_sided import CONTEXTS, REMOTE_MEMORY, Race, context_for, rounds_axis

_STEPS = {"next": 1, "self": 0, "previous": -1}
_TOP_BIT = 1 << 63


def peer_rank(team: Team, case: Case, pe: int) -> int:
    return (team.rank(pe) + _STEPS[case.peer]) % len(team)


class TeamPointer(Tester):
    """team_ptr gives null, or an address through which loads reach that member's object."""

    name = "team_ptr"
    levels = ("host",)
    axes = Axes(team=TEAMS, peer=PEERS, remote=REMOTE_MEMORY)

    def build(self, plan: Plan, case: Case) -> None:
        team = plan.team(case.team)
        members = plan.group().on(team)
        remote = plan.buffer("remote", "long", 5, space=case.remote, offset=3)

        def rank(pe: int) -> int:
            return peer_rank(team, case, pe)

        plan.expect(members.team_ptr("invalid", remote, 0), on=team, equals=0, rule="MEM-11")
        address = members.team_ptr(team, remote, rank)
        if case.team == "world":
            distance = members.calc(address, "sub", members.ptr(remote, rank))
            plan.expect(distance, on=team, equals=0, rule="MEM-11")
        # Null is a legal answer, so what it then leaves untouched must be right already.
        loaded = plan.buffer(
            "loaded",
            "long",
            5,
            fill=lambda pe: remote.of(team[rank(pe)] if pe in team else pe).array(),
        )
        with members.when(address, "ne", 0):
            members.snapshot(address.pointee("long", 5), into=loaded)
        plan.expect(loaded, on=team, equals=lambda pe: remote.of(team[rank(pe)]), rule="MEM-11")


class SignalUpdate(Tester):
    """signal_set and signal_add change all 64 bits of a signal, on a PE of the context's team."""

    name = "signal_update"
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


class SignalAddContention(Race):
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
