"""Patterns of traffic: ping-pong, ping-all, flood and random access."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

from shmemtest.api import FEW_PES, Axes, Axis, Callers, Case, Group, Plan, View

from ..common import MAX_PES_IN_PAIRS, cell, each_of
from ..one_sided import (
    CONTEXTS,
    LOCAL_MEMORY,
    REMOTE_MEMORY,
    Flags,
    OneSidedTester,
    RaceTester,
    context_for,
    offers_scalar,
    rounds_axis,
    start_together,
)


def order(callers: Callers) -> None:
    """Order the callers' puts by a fence, or by a quiet where there is no fence."""
    callers.call("fence" if offers_scalar(callers.plan, "fence") else "quiet")


class Messenger:
    """Puts data and notifies its receiver, by a flag behind a fence or by the put's own signal."""

    def __init__(self, plan: Plan, case: Case) -> None:
        self.by_signal = case.call == "put_signal"
        self.flags = Flags(plan, signals=self.by_signal)
        self.rule = "SIG-1" if self.by_signal else "ORD-3" if plan.level == "stream" else "ORD-1"

    def send(self, sender: Callers, dest: View, source: View, to: int) -> None:
        if self.by_signal:
            sender.put_signal(dest, source, source.size, self.flags.of_sender, 1, "add", to)
            return
        sender.put(dest, source, source.size, to)
        order(sender)
        self.flags.post(sender, to)


class PingTester(RaceTester):
    """The base of testers in which PEs send messages and wait for each other, in rounds."""

    subjects = ("put", "put_signal")
    timings = ("latency",)
    axes = Axes(
        call=Axis(subjects, routine=True),
        count=Axis((4, 1, 65, 4097), hard=(65, 4097), quick=(65,), low=1),
        rounds=rounds_axis(8, 200),
    )

    def one_round(
        self, group: Group, messenger: Messenger, case: Case, rows: int, turn: View
    ) -> None:
        """Write round number `turn`. Each has its own row of data, unless `rows` is 0."""
        raise NotImplementedError

    def traffic(self, case: Case) -> tuple[int, int]:
        """The bytes of one operation, and the operations in a round."""
        raise NotImplementedError

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds = case.rounds
        for group in plan.groups():
            with group.everyone.repeat(case.rounds) as turn:
                self.one_round(group, Messenger(plan, case), case, case.rounds, turn)
            group.everyone.quiet()

    def measure(self, plan: Plan, case: Case) -> None:
        nbytes, operations = self.traffic(case)
        for group in plan.timed(nbytes, operations=operations):
            turn = plan.register(name="turn", fill=0)
            self.one_round(group, Messenger(plan, case), case, 0, turn)
            group.everyone.calc(turn, "add", 1, into=turn)
        for group in plan.groups():
            group.everyone.quiet()


class PingPong(PingTester):
    """A message goes to the last PE and back, round after round, each time whole on arrival."""

    name = "ping_pong"
    surrounded = True

    def traffic(self, case: Case) -> tuple[int, int]:
        return case.count, 2

    def one_round(
        self, group: Group, messenger: Messenger, case: Case, rows: int, turn: View
    ) -> None:
        plan, far = group.plan, group.plan.pes - 1
        first, last, row = group.on(0), group.on(far), turn if rows else 0
        source, ping, pong = (
            plan.buffer(name, "mem", (rows or 1, case.count)) for name in ("source", "ping", "pong")
        )
        messenger.send(first, ping[row], source[row], far)
        messenger.flags.wait(last, 0, turn)
        messenger.send(last, pong[row], ping[row], 0)
        messenger.flags.wait(first, far, turn)
        plan.expect(ping, on=far, equals=source.of(0), rule=messenger.rule)
        plan.expect(pong, on=0, equals=source.of(0), rule=messenger.rule)
        if rows:
            seen = plan.record("mem", pong.shape, name="seen_pong")
            first.snapshot(pong[row], into=seen[row])
            plan.expect(seen, on=0, equals=source.of(0), rule=messenger.rule)


class PingAll(PingTester):
    """In each round every PE sends to all others, then finds each of their messages whole."""

    name = "ping_all"
    max_pes = MAX_PES_IN_PAIRS

    def listed(self, case: Case) -> bool:
        return case.pes <= FEW_PES and super().listed(case)

    def traffic(self, case: Case) -> tuple[int, int]:
        return case.count * (case.pes - 1), 1

    def one_round(
        self, group: Group, messenger: Messenger, case: Case, rows: int, turn: View
    ) -> None:
        plan, row = group.plan, turn if rows else 0
        shape = (plan.pes, rows or 1, case.count)
        source, dest = plan.source("mem", shape), plan.dest("mem", shape)
        seen = plan.record("mem", shape, name="seen_dest") if rows else dest
        pairs = [(pe, (pe + step) % plan.pes) for step in plan.world[1:] for pe in plan.world]
        for sender, to in pairs:
            messenger.send(group.on(sender), dest[sender][row], source[to][row], to)
        if messenger.by_signal:
            order(group.everyone)  # or the next round's signal could overtake this one's
        for sender, to in pairs:
            messenger.flags.wait(group.on(to), sender, turn)
            if rows:
                group.on(to).snapshot(dest[sender][row], into=seen[sender][row])
            for view in {seen: None, dest: None}:
                plan.expect(view[sender], on=to, equals=source[to].of(sender), rule=messenger.rule)


class Flood(RaceTester):
    """Small transfers, from every group of every PE to every PE, all arrive after one quiet."""

    name = "flood"
    subjects = ("put", "put_nbi", "p", "get", "get_nbi", "g")
    timings = ("latency",)
    axes = Axes(
        call=Axis(
            ("put_nbi", "put", "p", "get_nbi", "get", "g"),
            routine=True,
            quick=("put_nbi", "get_nbi"),
        ),
        ctx=Axis(("default",), full=("created",), meaning=CONTEXTS.meaning),
        remote=REMOTE_MEMORY,
        rounds=rounds_axis(8, 1000),
    )
    aliases = {f"Flood_{call}": f"thread/call={call}" for call in subjects}

    def crossings(self, level: str) -> Iterator[dict[str, Sequence[Any]]]:
        if level == "host":  # a context has queues of its own, which these fill
            calls = ("put_nbi", "p", "get_nbi")
            yield {"call": calls, "ctx": ("created",), "rounds": (1000,), "pes": (3,)}

    def objection(self, case: Case) -> str | None:
        if case.call in ("p", "g") and case.level in ("wave", "wg"):
            return f"{case.call} is called by one thread"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        if case.timed:
            groups = plan.timed(8, operations=case.rounds * plan.pes)
        else:
            plan.rounds = case.rounds
            start_together(plan)
            groups = plan.groups()
        for group in groups:
            with context_for(group.everyone, case) as ctx:
                self.flood(group.everyone, case, ctx)

    measure = build

    def flood(self, everyone: Callers, case: Case, ctx: View | None) -> None:
        plan, call, shape = everyone.plan, case.call, (case.pes, case.rounds)
        by_value = {"p": plan.inputs, "g": plan.register}
        local = by_value.get(call, lambda *size: plan.buffer("local", *size))("long", shape)
        remote = plan.buffer("remote", "long", shape, space=case.remote)
        with everyone.repeat(case.rounds) as turn:
            for rank, peer in each_of(everyone, plan.world):
                here, there = cell(everyone, local, rank, turn), lambda pe: remote[pe][turn]
                if call == "p":
                    everyone.p(there, here, peer, ctx=ctx)
                elif call == "g":
                    everyone.g(there, peer, ctx=ctx, into=here)
                else:
                    ends = (there, here) if "put" in call else (here, there)
                    everyone.call(call, *ends, 1, peer, ctx=ctx)
        everyone.quiet(ctx=ctx)
        if call.startswith("p"):
            dest, source, rule = remote, local, "RMA-1"
        else:
            dest, source, rule = local, remote, "RMA-4"
            if call == "get_nbi" and not case.timed:
                dest = everyone.snapshot(dest)
        for peer in plan.world:
            plan.expect(
                dest[peer],
                on=plan.world,
                equals=lambda pe, peer=peer: source[pe].of(peer),
                rule="RMA-5" if call.endswith("_nbi") else rule,
            )


class RandomAccess(OneSidedTester):
    """Transfers of random lengths to random PEs, packed end to end, do not harm each other."""

    name = "random_access"
    subjects = ("put", "put_nbi", "get", "get_nbi")
    timings = ("latency",)
    axes = Axes(
        call=Axis(("put_nbi", "put", "get_nbi", "get"), quick=("put_nbi", "get_nbi")),
        transfers=Axis(
            (24,), full=(4096,), low=1, high=1 << 16, meaning="how many transfers each group makes"
        ),
        longest=Axis((16, 3000), low=1, high=1 << 20, meaning="the most bytes in one"),
        local=LOCAL_MEMORY,
        remote=REMOTE_MEMORY,
    )

    def build(self, plan: Plan, case: Case) -> None:
        lengths, steps, turns = plan.inputs("uint", (3, case.transfers)).of(0).array()
        ends = list(accumulate((1 + lengths % case.longest).tolist(), initial=0))
        parts = [slice(*bounds) for bounds in pairwise(ends)]
        script = [(parts[i], int(steps[i]) % plan.pes) for i in turns.argsort()]
        if case.timed:
            groups = plan.timed(ends[-1] // case.transfers, operations=case.transfers)
        else:
            start_together(plan)
            groups = plan.groups()
        for group in groups:
            self.play(group.everyone, case, script, ends[-1])

    measure = build

    def play(self, everyone: Callers, case: Case, script: list[tuple[slice, int]], n: int) -> None:
        """Make the transfers. Each is a slice of the `n` bytes, and the distance to its target."""
        plan, puts = everyone.plan, case.call.startswith("put")
        source = plan.source("mem", n, space=case.local if puts else case.remote)
        dest = plan.dest("mem", n, space=case.remote if puts else case.local)
        for part, step in script:
            targets = [(pe + step) % plan.pes for pe in plan.world]
            everyone.call(case.call, dest[part], source[part], len(dest[part]), targets.__getitem__)
        everyone.quiet()
        seen = dest if puts or case.timed else everyone.snapshot(dest)
        rule = "RMA-5" if case.call.endswith("_nbi") else "RMA-1" if puts else "RMA-4"
        for part, step in script:
            away = -step if puts else step
            plan.expect(
                seen[part],
                on=plan.world,
                equals=lambda pe, sent=source[part], away=away: sent.of((pe + away) % plan.pes),
                rule=rule,
            )
