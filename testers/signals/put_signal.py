"""Puts that carry a signal, and the routines that update or fetch a signal by itself."""

from typing import Any

from shmemtest.api import LEVELS, Among, Axes, Axis, Callers, Case, Plan, Seen, View

from ..common import EDGES, LARGE_AMID, PEERS, only_pes, origin_of, peer_of
from ..one_sided import (
    CONTEXTS,
    REMOTE_MEMORY,
    SCALAR_LEVELS,
    Flags,
    OneSidedTester,
    RaceTester,
    context_for,
    rounds_axis,
    start_together,
)
from ..rma.put_get import PAST_2_AND_4_GIB, PutTester, contiguous_axes

SIGNAL_OPS = Axis(
    ("set", "add"), hard=("set", "add"), meaning="whether the signal is set or added to"
)
PUTS = ("put_signal", "put_signal_nbi")


def signal_update(callers: Callers, case: Case, times: int = 1) -> tuple[Any, ...]:
    """Allocate a signal and expect its value after `times` calls.

    It returns the arguments of such a call: the signal, the value and the operator.
    """
    plan, dtype = callers.plan, callers.plan.contract.signal_type
    inputs = plan.inputs(dtype, 2)
    # Signed overflow is undefined, so a signed signal keeps its top bits free.
    headroom = times.bit_length() + 1 if plan.dtype(dtype).signed else 0
    top = 0 if headroom else 1 << 8 * plan.dtype(dtype).size - 1

    def before(pe: int) -> int:
        return int(inputs.of(pe).array()[0]) >> headroom

    def value(pe: int) -> int:
        return int(inputs.of(pe).array()[1]) >> headroom | top

    def after(pe: int) -> int:
        sent = value(origin_of(plan, case, pe))
        return sent if case.sig_op == "set" else before(pe) + times * sent

    signal = plan.buffer("signal", dtype, (), space=case.remote, fill=before)
    targets = [peer_of(plan, case, pe) for pe in callers.pes]
    plan.expect(signal, on=targets, equals=after, rule="SIG-4")
    return signal, value, case.sig_op


class PutSignal(PutTester):
    """A put-with-signal delivers its source, and sets or adds to the signal."""

    name = "put_signal"
    surrounded = True
    large_amid = LARGE_AMID
    subjects = PUTS
    timings = ("latency",)
    paired = False
    axes = Axes(
        **contiguous_axes(
            "put_signal",
            Axis(
                tuple(count for count in EDGES if count > 0),
                hard=(33, 4099),
                quick=(17, 4097),
                full=PAST_2_AND_4_GIB,
                low=1,
            ),
        ),
        sig_op=SIGNAL_OPS,
    )
    aliases = {
        **{
            f"{prefix}{call}": f"{prefix.lower() or 'thread'}/call={call}"
            for prefix in ("", "WAVE", "WG")
            for call in PUTS
        },
        "PutmemSignalOnStream": "stream/call=put_signal,dtype=mem",
    }

    def rule_for(self, family: str) -> str:
        return "SIG-3"

    def arguments(self, callers: Callers, case: Case) -> tuple[Any, ...]:
        times = callers.plan.samples * callers.plan.iterations if case.timed else 1
        return (case.count, *signal_update(callers, case, times))


class SignalOp(OneSidedTester):
    """A signal can be set or added to without any data."""

    name = "signal_op"
    levels = ("host", "stream", "thread")
    axes = Axes(sig_op=SIGNAL_OPS, peer=PEERS, remote=REMOTE_MEMORY)
    aliases = {
        "SignalAdd": "thread/sig_op=add",
        "SignalSet": "thread/sig_op=set",
        "SignalOpsOnStream": "stream",
    }

    def build(self, plan: Plan, case: Case) -> None:
        for group in plan.groups():
            everyone = group.everyone
            signal, value, sig_op = signal_update(everyone, case)
            everyone.signal_op(signal, value, sig_op, lambda pe: peer_of(plan, case, pe))
            everyone.quiet()


class SignalFetch(OneSidedTester):
    """signal_fetch returns the whole of the caller's own signal."""

    name = "signal_fetch"
    levels = tuple(level for level in LEVELS if level != "stream")
    axes = Axes(remote=REMOTE_MEMORY, pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        for group in plan.groups():
            signals = plan.buffer("signal", plan.contract.signal_type, 4, space=case.remote)
            for i in range(len(signals)):
                fetched = group.everyone.signal_fetch(signals[i])
                plan.expect(fetched, on=plan.world, equals=signals[i].of, rule="SIG-4")


class SignalOrder(RaceTester):
    """Whoever sees the signal of a put-with-signal also sees all of its data."""

    name = "signal_order"
    subjects = PUTS
    axes = Axes(
        call=Axis(PUTS, routine=True),
        ctx=CONTEXTS,
        dtype=("mem", "int", "double"),
        count=Axis((8, 1, 65, 1025, 16385), hard=(1025, 16385), quick=(8, 1025), low=1),
        sig_op=SIGNAL_OPS,
        seen_by=Axis(
            ("signal_wait_until", "signal_fetch", "wait_until"),
            meaning="the call by which the reader sees the signal",
        ),
        rounds=rounds_axis(16, 200),
    )

    def objection(self, case: Case) -> str | None:
        if case.level == "stream" and case.seen_by == "signal_fetch":
            return "a stream cannot poll"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds, shape = case.rounds, (case.rounds, case.count)
        for group in plan.groups():
            writer, reader = group.on(0), group.on(plan.pes - 1)
            source, dest = plan.source(case.dtype, shape), plan.dest(case.dtype, shape)
            seen, signal, flags = plan.record(case.dtype, shape), plan.signal(), Flags(plan)
            both = group.on((0, *reader.pes))
            with context_for(writer, case) as ctx, both.repeat(case.rounds) as turn:
                number = both.calc(turn, "add", 1, into=plan.register(signal.dtype.name))
                update = (signal, number if case.sig_op == "set" else 1, case.sig_op)
                writer.call(
                    case.call, dest[turn], source[turn], case.count, *update, *reader.pes, ctx=ctx
                )
                writer.quiet(ctx=ctx)
                if case.seen_by == "signal_fetch":
                    with reader.until():
                        reader.leave_if(reader.signal_fetch(signal), "eq", number)
                else:
                    reader.call(case.seen_by, signal, "eq", number)
                reader.snapshot(dest[turn], into=seen[turn])
                flags.acknowledge(reader, writer, turn)
            for view in (seen, dest):
                plan.expect(view, on=reader.pes, equals=source.of(0), rule="SIG-1")
            plan.expect(signal, on=reader.pes, equals=case.rounds, rule="SIG-4")


class SignalContention(RaceTester):
    """Additions to one signal, from every group of every PE at once, are all counted."""

    name = "signal_contention"
    subjects = (*PUTS, "signal_op")
    axes = Axes(
        call=Axis(subjects, routine=True),
        ctx=CONTEXTS,
        remote=REMOTE_MEMORY,
        rounds=rounds_axis(16, 500),
    )

    def objection(self, case: Case) -> str | None:
        if case.call == "signal_op" and (case.level in ("wave", "wg") or case.ctx == "created"):
            return "signal_op is called by one thread, and takes no context"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds, dtype = case.rounds, plan.contract.signal_type
        signal = plan.buffer("signal", dtype, (), space=case.remote, fill=0)
        start_together(plan)
        for group in plan.groups():
            everyone = group.everyone
            source, dest = (
                plan.source("long", case.rounds),
                plan.dest("long", (plan.pes, case.rounds)),
            )
            with context_for(everyone, case) as ctx:
                with everyone.repeat(case.rounds) as turn:
                    data = (lambda pe, dest=dest, turn=turn: dest[pe][turn], source[turn], 1)
                    update = (signal, lambda pe: pe + 1, "add")
                    arguments = (*data, *update) if case.call in PUTS else update
                    everyone.call(case.call, *arguments, 0, ctx=ctx)
                everyone.quiet(ctx=ctx)
            for pe in plan.world if case.call in PUTS else ():
                plan.expect(dest[pe], on=0, equals=source.of(pe), rule="SIG-3")
        total = case.groups * case.rounds * sum(pe + 1 for pe in plan.world)
        plan.expect(signal, on=0, equals=total, rule="SIG-4")


class SignalSetContention(RaceTester):
    """A signal that every PE sets at once always holds one of their values, whole."""

    name = "signal_set_contention"
    subjects = (*PUTS, "signal_op", "signal_set")
    levels = SCALAR_LEVELS
    concurrent = False
    in_quick = False
    axes = Axes(call=Axis(subjects, routine=True), rounds=rounds_axis(16, 500))

    def objection(self, case: Case) -> str | None:
        if case.call == "signal_set" and case.level != "host":
            return "only the host has signal_set"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds, signal, dtype = case.rounds, plan.signal(), plan.contract.signal_type
        values, seen = plan.inputs(dtype, case.rounds), plan.register(dtype, case.rounds)
        riders = plan.scratch("long", (plan.pes, case.rounds), name="riders")
        source = plan.source("long", 1)
        start_together(plan)
        everyone = plan.group().everyone
        with everyone.repeat(case.rounds) as turn:
            data = (lambda pe: riders[pe][turn], source, 1) if case.call in PUTS else ()
            operator = () if case.call == "signal_set" else ("set",)
            everyone.call(case.call, *data, signal, values[turn], *operator, 0)
            everyone.only(0).signal_fetch(signal, into=seen[turn])
        everyone.quiet()
        written = [value for pe in plan.world for value in values.of(pe).array().tolist()]
        plan.expect_that(Among("a fetched signal", [0, *written]), seen, on=0, rule="SIG-4")
        plan.expect_that(Among("the signal", written), signal, on=0, rule="SIG-4")


class EmptySignal(OneSidedTester):
    """Observes whether a put-with-signal of no elements still delivers its signal."""

    name = "empty_signal"
    subjects = PUTS
    concurrent = False
    axes = Axes(call=PUTS, sig_op=SIGNAL_OPS, pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        plan.checks("GEN-6")
        writer, reader = plan.group().on(0), plan.pes - 1
        buffers: tuple[View, View] = plan.dest("mem", 8), plan.source("mem", 8)
        signal = plan.signal()
        writer.call(case.call, *buffers, 0, signal, 1, case.sig_op, reader)
        writer.quiet()

        def describe(signals: Seen) -> str:
            arrived = "arrived" if signals[reader] == 1 else "did not arrive"
            return f"the signal of a put of no elements {arrived}"

        plan.observe(describe, signal, on=reader, rule="SIG-7")
