"""Puts and gets: contiguous, strided and of single elements."""

from typing import Any

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Tester, View

from ..common import (
    DEST_OFFSETS,
    EDGES,
    LARGE_AMID,
    PEERS,
    REUSED_ELEMENTS,
    SOURCE_OFFSETS,
    only_pes,
    origin_of,
    peer_of,
)
from ..one_sided import CONTEXTS, LOCAL_MEMORY, REMOTE_MEMORY, OneSidedTester, context_for, types_of

PAST_2_AND_4_GIB = ((2 << 30) + 1, (4 << 30) + 1)
PLACEMENT = Axes(
    ctx=CONTEXTS,
    source_offset=SOURCE_OFFSETS,
    dest_offset=DEST_OFFSETS,
    peer=PEERS,
    local=LOCAL_MEMORY,
    remote=REMOTE_MEMORY,
)


def contiguous_axes(verb: str, count: Axis | None = None) -> Axes:
    return Axes(
        call=Axis((verb, f"{verb}_nbi"), routine=True),
        dtype=types_of(verb, "mem", "int", "double"),
        count=count or Axis(EDGES, hard=(33, 4099, 0), quick=(0, 17, 4097), full=PAST_2_AND_4_GIB),
        **PLACEMENT,
    )


def strided_axes(verb: str) -> Axes:
    far = (1 << 29) + 1  # three ints then reach past 2 and 4 GiB
    return Axes(
        dtype=types_of(verb, "int", "double", "char"),
        count=Axis((3, 0, 1, 2, 17, 65, 257), hard=(17, 65), quick=(3, 65)),
        source_stride=Axis(
            (2, 1, 3, 64),
            hard=(2, 1),
            quick=(2, 1),
            full=(far,),
            low=1,
            meaning="the source's stride, in elements",
        ),
        dest_stride=Axis(
            (3, 1, 2, 65),
            hard=(3, 2),
            quick=(3, 2),
            full=(far,),
            low=1,
            meaning="the destination's stride, in elements",
        ),
        **PLACEMENT,
    )


def level_aliases(verb: str) -> dict[str, str]:
    """rocSHMEM's names for a put or get."""
    aliases = {
        f"{prefix}{verb}{suffix}": f"{level}/call={verb}{suffix}{context}"
        for prefix, level, context in (
            ("", "thread", ""),
            ("WAVE", "wave", ""),
            ("WG", "wg", ""),
            ("DefaultCTX", "thread", ",ctx=default"),
        )
        for suffix in ("", "_nbi")
    }
    return aliases | {
        f"{verb}memOnStream": f"stream/call={verb},dtype=mem",
        f"Host_{verb}mem": f"host/call={verb},dtype=mem,ctx=default",
        f"Host_Ctx_{verb}mem": f"host/call={verb},dtype=mem,ctx=created",
    }


class TransferTester(OneSidedTester):
    """The base of testers of puts and gets.

    In a check, every PE calls with its peer as the target. When timed, only PE 0 calls, or the PEs
    that the `pairs` axis names.
    """

    spreads = paired = True
    timings: tuple[str, ...] = ("latency", "bandwidth", "overlap")
    remote_side: str
    rule: str

    def plain_family(self, case: Case) -> str:
        return self.family(case)

    def family(self, case: Case) -> str:
        return str(case.values.get("call", self.name))

    def objection(self, case: Case) -> str | None:
        if case.timing == "overlap" and (case.level != "host" or case.pairs != "one"):
            return "overlap is timed at the host level, from PE 0"
        return super().objection(case)

    def rule_for(self, family: str) -> str:
        return "RMA-5" if family.endswith("_nbi") else self.rule

    def memory(self, plan: Plan, case: Case, side: str) -> View:
        """Allocate the `source` or `dest`, including the gaps of its stride."""
        span = max(0, (case.count - 1) * case.values.get(f"{side}_stride", 1) + 1)
        space = case.remote if side == self.remote_side else case.local
        return plan.buffer(
            side, case.dtype, span, space=space, offset=case.values[f"{side}_offset"]
        )

    def moved(self, case: Case, memory: View) -> View:
        """The elements of that memory that the call moves."""
        return memory[:: case.values.get(f"{memory.buffer.name}_stride", 1)]

    def arguments(self, callers: Callers, case: Case) -> tuple[Any, ...]:
        """The call's arguments between the two buffers and the PE."""
        strides = (case.dest_stride, case.source_stride) if "dest_stride" in case.values else ()
        return (*strides, case.count)

    def issue(
        self, callers: Callers, case: Case, family: str, *buffers: View, ctx: View | None = None
    ) -> None:
        def peer(pe: int) -> int:
            return peer_of(callers.plan, case, pe)

        callers.call(family, *buffers, *self.arguments(callers, case), peer, ctx=ctx)

    def check(self, everyone: Callers, case: Case, dest: View, source: View) -> None:
        raise NotImplementedError

    def build(self, plan: Plan, case: Case) -> None:
        also = {
            "GEN-2": case.source_offset or case.dest_offset,
            "GEN-5": "static" in (case.local, case.remote),
            "GEN-6": case.count == 0,
            "RMA-7": "dest_stride" in case.values,
            "RMA-8": case.local == "private" or case.peer == "self",
            "LEVEL-1": case.level in ("wave", "wg"),
        }
        plan.checks(*(rule for rule, applies in also.items() if applies))
        for group in plan.groups():
            source, dest = (self.memory(plan, case, side) for side in ("source", "dest"))
            self.check(group.everyone, case, dest, source)

    def measure(self, plan: Plan, case: Case) -> None:
        nbytes, family = case.count * plan.dtype(case.dtype).size, self.family(case)
        window, peers = plan.window(nbytes), plan.pairs(peer_of(plan, case, 0))
        if case.timing == "overlap":
            family = f"{self.name}_nbi"
        elif window > 1 and plan.contract.offers(f"{family}_nbi", case.dtype, plan.level):
            family += "_nbi"
        for group in plan.timed(nbytes, operations=window):
            source, dest = (
                self.moved(case, self.memory(plan, case, side)) for side in ("source", "dest")
            )
            callers = group.on(peers)
            with callers.repeat(window):
                callers.call(family, dest, source, *self.arguments(callers, case), peers.get)
            if plan.computing:
                callers.delay(plan.computing, busy=True)
            if family not in ("get", "iget"):
                callers.quiet()
            for pe, peer in peers.items():
                reader, writer = (peer, pe) if self.remote_side == "dest" else (pe, peer)
                plan.expect(dest, on=reader, equals=source.of(writer), rule=self.rule_for(family))


class PutTester(TransferTester):
    """Checks a put, and overwrites its source as soon as the rules allow."""

    remote_side, rule = "dest", "RMA-1"

    def check(self, everyone: Callers, case: Case, dest: View, source: View) -> None:
        plan, family = everyone.plan, self.family(case)
        sent, arrived = self.moved(case, source), self.moved(case, dest)
        reused = source[-REUSED_ELEMENTS:]
        junk = plan.buffer("junk", case.dtype, reused.size)
        with context_for(everyone, case) as ctx:
            self.issue(everyone, case, family, arrived, sent, ctx=ctx)
            if family.endswith("_nbi"):
                everyone.quiet(ctx=ctx)
            everyone.overwrite(reused, junk)
            everyone.quiet(ctx=ctx)
            if peer_of(plan, case, 0) == 0:
                arrived = everyone.snapshot(arrived)
        plan.expect(
            arrived,
            on=plan.world,
            equals=lambda pe: sent.of(origin_of(plan, case, pe)),
            rule=self.rule_for(family),
        )
        plan.expect(reused, on=plan.world, equals=junk.of, rule="API-2")


class GetTester(TransferTester):
    """Checks a get, at the first moment at which its data must be there."""

    remote_side, rule = "source", "RMA-4"

    def check(self, everyone: Callers, case: Case, dest: View, source: View) -> None:
        plan, family = everyone.plan, self.family(case)
        dest, source = self.moved(case, dest), self.moved(case, source)
        with context_for(everyone, case) as ctx:
            self.issue(everyone, case, family, dest, source, ctx=ctx)
            if family.endswith("_nbi"):
                everyone.quiet(ctx=ctx)
            seen = everyone.snapshot(dest)
        plan.expect(
            seen,
            on=plan.world,
            equals=lambda pe: source.of(peer_of(plan, case, pe)),
            rule=self.rule_for(family),
        )


class Put(PutTester):
    """A put delivers its source, whatever becomes of that source once the put is locally done."""

    name = "put"
    surrounded = True
    large_amid = LARGE_AMID
    subjects = ("put", "put_nbi")
    foundation = True
    axes = contiguous_axes("put")
    aliases = level_aliases("put") | {"PutNBIMR": "thread/call=put_nbi,timing=bandwidth"}


class Get(GetTester):
    """A get's result is complete when it returns; a non-blocking one's, when quiet returns."""

    name = "get"
    surrounded = True
    large_amid = LARGE_AMID
    subjects = ("get", "get_nbi")
    foundation = True
    axes = contiguous_axes("get")
    aliases = level_aliases("get")


class StridedPut(PutTester):
    """A strided put places each element by the two strides, and leaves the gaps alone."""

    name = "iput"
    surrounded = True
    timings = ("latency",)
    timed_bytes = 1 << 14  # libraries move strided data an element at a time
    axes = strided_axes("iput")


class StridedGet(GetTester):
    """A strided get has placed each element by the two strides when it returns."""

    name = "iget"
    surrounded = True
    timings = ("latency",)
    timed_bytes = 1 << 14  # libraries move strided data an element at a time
    axes = strided_axes("iget")


class ElementTester(OneSidedTester):
    """The base of testers of p and g.

    In a check, every PE moves every second element of a few. A timed case moves one element.
    """

    levels = ("host", "stream", "thread")
    timings = ("latency", "bandwidth")
    paired = True
    axes = Axes(
        dtype=types_of("p", "long", "char", "double"),
        ctx=CONTEXTS,
        peer=PEERS,
        remote=REMOTE_MEMORY,
    )

    def plain_family(self, case: Case) -> str:
        return self.name

    def elements(self, plan: Plan, case: Case, name: str) -> View:
        return plan.buffer(name, case.dtype, 2 if case.timed else 6, space=case.remote)[1::2]

    def timed_callers(self, plan: Plan, case: Case) -> tuple[list[Callers], int, dict[int, int]]:
        nbytes = plan.dtype(case.dtype).size
        window, peers = plan.window(nbytes), plan.pairs(peer_of(plan, case, 0))
        return [group.on(peers) for group in plan.timed(nbytes, operations=window)], window, peers


class PutElement(ElementTester):
    """p stores one value, and touches neither of its neighbours."""

    name = "p"
    surrounded = True
    aliases = {"DefaultCTXP": "thread/ctx=default"}

    def build(self, plan: Plan, case: Case) -> None:
        for group in plan.groups():
            everyone, dest = group.everyone, self.elements(plan, case, "dest")
            values = plan.inputs(case.dtype, len(dest))
            with context_for(everyone, case) as ctx:
                for i in range(len(dest)):
                    everyone.p(dest[i], values[i], lambda pe: peer_of(plan, case, pe), ctx=ctx)
                everyone.quiet(ctx=ctx)
            for pe in plan.world:
                plan.expect(dest, on=peer_of(plan, case, pe), equals=values.of(pe), rule="RMA-1")

    def measure(self, plan: Plan, case: Case) -> None:
        callers, window, peers = self.timed_callers(plan, case)
        for caller in callers:
            dest, value = self.elements(plan, case, "dest"), plan.inputs(case.dtype, ())
            with caller.repeat(window):
                caller.p(dest, value, peers.__getitem__)
            caller.quiet()
            for pe, peer in peers.items():
                plan.expect(dest, on=peer, equals=value.of(pe), rule="RMA-1")


class GetElement(ElementTester):
    """g returns the value that the other PE holds."""

    name = "g"
    surrounded = True
    aliases = {"DefaultCTXG": "thread/ctx=default"}

    def build(self, plan: Plan, case: Case) -> None:
        for group in plan.groups():
            everyone, source = group.everyone, self.elements(plan, case, "source")
            got = plan.register(case.dtype, len(source), name="result")
            with context_for(everyone, case) as ctx:
                for i in range(len(source)):
                    everyone.g(source[i], lambda pe: peer_of(plan, case, pe), ctx=ctx, into=got[i])
            for pe in plan.world:
                plan.expect(got, on=pe, equals=source.of(peer_of(plan, case, pe)), rule="RMA-4")

    def measure(self, plan: Plan, case: Case) -> None:
        callers, window, peers = self.timed_callers(plan, case)
        for caller in callers:
            source = self.elements(plan, case, "source")
            with caller.repeat(window):
                got = caller.g(source, peers.__getitem__)
            for pe, peer in peers.items():
                plan.expect(got, on=pe, equals=source.of(peer), rule="RMA-4")


class NullTransfer(Tester):
    """A transfer of no elements may be given null pointers."""

    name = "null_transfer"
    subjects = ("put", "put_nbi", "get", "get_nbi", "iput", "iget")
    levels = ("host",)
    axes = Axes(  # a library that objects ends the launch, so few cases ask
        call=Axis(("put", "get"), full=("put_nbi", "get_nbi", "iput", "iget")), pes=only_pes(2)
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.checks("GEN-6")
        everyone = plan.group().everyone
        strides = (1, 1) if case.call in ("iput", "iget") else ()
        everyone.call(case.call, None, None, *strides, 0, plan.next_pe, dtype="int")
        everyone.quiet()
