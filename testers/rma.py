"""Contiguous puts and gets."""

from collections.abc import Iterator
from contextlib import contextmanager

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Tester, View, family_types

from .common import EDGES, OFFSETS, PEERS, aiming_at, peer_of

DTYPES = Axis(tuple(dict.fromkeys(("mem", "int", "double", *family_types("put")))), routine=True)
CONTEXTS = Axis(("default", "created"), routine=True)
REMOTE_MEMORY = Axis(("heap", "static"))
LOCAL_MEMORY = Axis(("heap", "private", "static"))


@contextmanager
def context_for(callers: Callers, case: Case) -> Iterator[View | None]:
    """The context that the case's `ctx` axis asks for; None is the default one."""
    if case.ctx == "default":
        yield None
    else:
        with callers.context() as ctx:
            yield ctx


class Transfer(Tester):
    concurrent = spreads = True
    timings = ("latency", "bandwidth")

    def objection(self, case: Case) -> str | None:
        if case.ctx != "default" and (case.level == "stream" or case.values.get("callers", 1) > 1):
            return "a context belongs to the host or to a whole workgroup"
        return super().objection(case)

    def time(self, plan: Plan, case: Case, reader: int, writer: int) -> None:
        """PE 0 calls; the data goes from `writer`'s source to `reader`'s destination."""
        nbytes = case.count * plan.dtype(case.dtype).size
        window = plan.window(nbytes)
        call = f"{self.name}_nbi" if window > 1 and plan.level != "stream" else case.call
        source, dest = (
            plan.buffer(name, case.dtype, case.groups * case.count, space=space, offset=offset)
            for name, space, offset in self.placements(case)
        )
        for group in plan.timed(nbytes, operations=window):
            part, caller = (group.number, case.groups), group.on(0)
            with caller.repeat(window):
                caller.call(
                    call, dest.block(*part), source.block(*part), case.count, reader + writer
                )
            caller.quiet()
        rule = "RMA-1" if self.name == "put" else "RMA-4"
        plan.expect(dest, on=reader, equals=source.of(writer), rule=rule)

    def placements(self, case: Case) -> list[tuple[str, str, int]]:
        """Name, space and offset of the source, then of the destination."""
        spaces = (case.local, case.remote) if self.name == "put" else (case.remote, case.local)
        return [("source", spaces[0], case.source_offset), ("dest", spaces[1], case.dest_offset)]

    def buffers(self, plan: Plan, case: Case) -> list[View]:
        plan.checks("GEN-2", *["GEN-6"] * (case.count == 0), *["GEN-5"] * (case.remote == "static"))
        plan.checks(*["RMA-8"] * (case.local == "private" or case.peer == "self"))
        plan.checks(*["LEVEL-1"] * (case.level in ("wave", "wg")))
        return [
            plan.buffer(name, case.dtype, case.count, space=space, offset=offset)
            for name, space, offset in self.placements(case)
        ]


def transfer_axes(verb: str) -> Axes:
    return Axes(
        call=Axis((verb, f"{verb}_nbi"), routine=True),
        dtype=DTYPES,
        ctx=CONTEXTS,
        count=Axis(EDGES, hard=(33, 4099, 0), full=((2 << 30) + 1, (4 << 30) + 1)),
        source_offset=OFFSETS,
        dest_offset=Axis((0, 1, 3), hard=(0, 1), high=4096),
        peer=PEERS,
        local=LOCAL_MEMORY,
        remote=REMOTE_MEMORY,
    )


class Put(Transfer):
    """A put delivers its source, whatever becomes of that source once the put is locally done."""

    name = "put"
    subjects = ("put", "put_nbi")
    axes = transfer_axes("put")

    def build(self, plan: Plan, case: Case) -> None:
        for group in plan.groups():
            source, dest = self.buffers(plan, case)
            everyone = group.everyone
            with context_for(everyone, case) as ctx:
                everyone.call(
                    case.call, dest, source, case.count, lambda pe: peer_of(plan, case, pe), ctx=ctx
                )
                if case.call == "put_nbi":
                    everyone.quiet(ctx=ctx)
                reused = source[-4096:]  # its end is what a late reader would still need
                junk = plan.buffer("junk", case.dtype, reused.size)
                everyone.overwrite(reused, junk)
                everyone.quiet(ctx=ctx)
            plan.expect(reused, on=plan.world, equals=junk.of, rule="API-2")
            plan.expect(
                dest,
                on=plan.world,
                equals=lambda pe, source=source: source.of(aiming_at(plan, case, pe)),
                rule="RMA-1" if case.call == "put" else "RMA-5",
            )

    def measure(self, plan: Plan, case: Case) -> None:
        self.time(plan, case, reader=peer_of(plan, case, 0), writer=0)


class Get(Transfer):
    """A get's result is complete when it returns; a non-blocking one's, when quiet returns."""

    name = "get"
    subjects = ("get", "get_nbi")
    axes = transfer_axes("get")

    def build(self, plan: Plan, case: Case) -> None:
        for group in plan.groups():
            source, dest = self.buffers(plan, case)
            everyone = group.everyone
            with context_for(everyone, case) as ctx:
                everyone.call(
                    case.call, dest, source, case.count, lambda pe: peer_of(plan, case, pe), ctx=ctx
                )
                if case.call == "get_nbi":
                    everyone.quiet(ctx=ctx)
                seen = everyone.snapshot(dest)
            plan.expect(
                seen,
                on=plan.world,
                equals=lambda pe, source=source: source.of(peer_of(plan, case, pe)),
                rule="RMA-4" if case.call == "get" else "RMA-5",
            )

    def measure(self, plan: Plan, case: Case) -> None:
        self.time(plan, case, reader=0, writer=peer_of(plan, case, 0))
