"""What a process holds, measured while it makes one call over and over."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from shmemtest.api import (
    Axes,
    Axis,
    Callers,
    Case,
    Each,
    Plan,
    Team,
    Tester,
    Unsupported,
    View,
    family_types,
)

from ..common import BITWISE, MAX_PES_IN_PAIRS, each_of, only_pes
from ..one_sided import CONTEXTS, context_for
from .uses import (
    ALLOCATORS,
    CALLS,
    COLLECTIVES,
    MAKERS,
    ON_CONTEXTS,
    SYNCS,
    TRANSFERS,
    Round,
    families_of,
    objection_to_context,
)

_STAGES, _ROUNDS_OF_A_THREAD = 9, 8
_LARGE = 9000  # elements: past the size at which libraries stop sending eagerly
_STAGED = 600  # elements: more than a library copies to its stack
_PACKED = 5  # elements: a strided call of only one has no gaps to pack
_GAUGES = ("allocated_bytes", "mapped_bytes", "device_bytes", "open_files", "running_threads")
_TYPED = (*TRANSFERS, *COLLECTIVES, "p", "g")
_ON_STREAMS = (*TRANSFERS, "p", *SYNCS, *COLLECTIVES)


class Gauge(NamedTuple):
    """One thing that a process holds."""

    call: str
    what: str
    per_round: int  # the least growth that counts; with 0, any does
    enough: int  # a growth that no cache explains, so that the case need not go on
    first_stage: int  # the earliest after which it may stop for that


def gauges(case: Case) -> list[Gauge]:
    """Costly objects get few rounds, in which the allocator's own caches are still filling.

    Those caches grow over hundreds of new threads, so a few threads say nothing of memory.
    """
    least, enough = (24, 1 << 22) if case.call in MAKERS else (1, 1 << 28)
    counted = [
        Gauge("open_files", "descriptors", 0, 100, 1),
        Gauge("running_threads", "threads", 0, 100, 1),
    ]
    if case.caller == "new_threads":
        return counted
    return [
        Gauge("allocated_bytes", "bytes from malloc", least, enough, 4),
        Gauge("mapped_bytes", "bytes of address space", least, 64 * enough, 4),
        Gauge("device_bytes", "bytes of device memory", least, 16 * enough, 4),
        *counted,
    ]


class Leak(Tester):
    """A call that is made over and over takes no more and more memory, descriptors or threads.

    The rounds come in stages, on the host each twice as long as the one before. A pool or a cache
    stops growing, so only what has grown in every stage after the first is a leak. The case ends
    as soon as nothing has.
    """

    name = "leak"
    subjects = tuple(family for call in CALLS for family in families_of(call))
    levels = ("host", "stream")
    max_pes = MAX_PES_IN_PAIRS
    in_quick = False
    axes = Axes(
        call=Axis(CALLS, routine=True),
        dtype=Axis(("long", "int", "double", "mem"), routine=True),
        ctx=CONTEXTS,
        count=Axis((1, 0, _LARGE), hard=(1, 0, _LARGE), high=1 << 20),
        caller=Axis(
            ("main", "new_threads"),
            routine=True,
            meaning="on the host, which thread makes the calls",
        ),
        operands=Axis(
            ("heap",),
            full=("static", "in_place"),
            meaning="where the buffers lie, or that a reduction has only one",
        ),
        gauge=Axis((*_GAUGES, "all"), hard=("all",), meaning="what is measured"),
        pes=only_pes(2),
    )

    def crossings(self, level: str) -> list[dict[str, Sequence[Any]]]:
        """A library may make a copy of operands that it cannot use as they are."""
        common = {"count": (1, _STAGED), "gauge": ("all",)}
        if level != "host":
            return []
        return [
            common | {"operands": ("in_place",), "call": ("sum_reduce", "max_reduce")},
            common | {"operands": ("static",), "call": ("put", "get", "broadcast", "sum_reduce")},
            common | {"count": (_PACKED,), "call": ("iput", "iget", "alltoalls")},
        ]

    def objection(self, case: Case) -> str | None:
        call = case.call
        if case.operands == "in_place" and not call.endswith("_reduce"):
            return "only a reduction is made in place"
        if case.operands == "static" and call not in (*TRANSFERS, *COLLECTIVES):
            return "only transfers and collectives are repeated on static memory"
        if case.level == "stream" and (call not in _ON_STREAMS or case.ctx == "created"):
            return f"{call} is not repeated on a stream in this form"
        if case.level == "stream" and case.caller != "main":
            return "one thread queues the calls on a stream"
        if case.gauge not in ("all", *(gauge.call for gauge in gauges(case))):
            return "only descriptors and threads are counted over new threads"
        if case.dtype != "long" and call not in _TYPED:
            return f"{call} is made in one type only"
        on_sets = family_types(f"set_{call}") if call.endswith("_reduce") else ()
        if call in _TYPED and case.dtype not in family_types(call) + on_sets:
            return f"there is no {call} of {case.dtype}"
        if case.count != 1 and call not in (*TRANSFERS, *COLLECTIVES, *ALLOCATORS):
            return f"{call} takes no count"
        if case.count == 0 and call in ALLOCATORS:
            return "a block has at least one element"
        return objection_to_context(case) or super().objection(case)

    def listed(self, case: Case) -> bool:
        if case.level == "stream":  # bytes where the call takes them, since some have no other
            has_bytes = case.call in _TYPED and "mem" in family_types(case.call)
            if case.dtype != ("mem" if has_bytes else "long") or not case.count:
                return False
        if case.caller != "main" and (case.dtype, case.count, case.ctx) != ("long", 1, "default"):
            return False
        if case.caller != "main" and case.call in BITWISE:
            return False  # new threads are costly, and the other atomics stand for these
        if case.ctx == "created" and (case.call not in ON_CONTEXTS or case.dtype != "long"):
            return False
        if case.dtype == "double" and not case.call.endswith("_reduce"):
            return False  # it moves as a long does
        strided = case.call in ("iput", "iget", "alltoalls")  # a message for each element
        is_cheap = case.count < _LARGE or (case.dtype in ("long", "mem") and not strided)
        return bool(is_cheap and case.gauge == "all")

    def build(self, plan: Plan, case: Case) -> None:
        if not plan.contract.offers("allocated_bytes"):
            raise Unsupported("the backend does not measure what a process holds")
        plan.tests(*families_of(case.call))
        affordable = plan.contract.long_run // (16 if case.count >= _LARGE else 1)
        first = 2 if case.call in MAKERS else max(affordable >> _STAGES, 2)
        if case.level == "stream":
            first = max(affordable // 16, 2)
        elif case.caller == "new_threads":
            first = _ROUNDS_OF_A_THREAD
        plan.rounds, rounds = 3 * first, plan.register(name="rounds", fill=first)
        if case.level == "host" and case.caller == "main":
            self._in_one_loop(plan, case, rounds)
        else:
            self._in_phases(plan, case, rounds)

    def _in_one_loop(self, plan: Plan, case: Case, rounds: View) -> None:
        everyone = plan.group().everyone
        watch = _Watch(everyone, case, rounds)
        with context_for(everyone, case) as ctx, everyone.repeat(_STAGES) as stage:
            with everyone.repeat(rounds):
                _round(everyone, case, ctx).write()
            everyone.leave_if(watch.read(everyone, stage), "eq", 0)
            everyone.calc(rounds, "mul", 2, into=rounds)

    def _in_phases(self, plan: Plan, case: Case, rounds: View) -> None:
        """The gauges are read once the stream is idle or the thread has ended, so each stage is a
        phase of its own. On the host, it also has a thread of its own.

        All stages are of one length, since a longer queue takes more of the runtime's memory.
        No phase can be skipped. Once the verdict is clear, each has one round and no reading.
        """
        watch, team = _Watch(plan.host().everyone, case, rounds), plan.team()
        undecided = plan.register(name="undecided", fill=1)
        for stage in range(_STAGES):
            # A phase of just one thread would run on the main one.
            group = plan.group() if case.level == "stream" else plan.host_threads(2)[1]
            with context_for(group.everyone, case) as ctx, group.everyone.repeat(rounds):
                _round(group.everyone, case, ctx, team).write()
            host = plan.host().everyone
            with host.when(undecided, "ne", 0):
                host.calc(watch.read(host, plan.constant("int64", stage)), "add", 0, into=undecided)
            with host.when(undecided, "eq", 0):
                host.calc(1, "add", 0, into=rounds)


def _round(everyone: Callers, case: Case, ctx: View | None, team: Team | None = None) -> Round:
    return Round(
        everyone, case.call, case.dtype, case.count, ctx=ctx, team=team, operands=case.operands
    )


class _Watch:
    """Follows a case's gauges from stage to stage, and expects none to have grown in them all."""

    def __init__(self, host: Callers, case: Case, rounds: View) -> None:
        plan, self._rounds = host.plan, rounds
        self._followed: list[tuple[Gauge, View, View, View]] = []
        for gauge in gauges(case):
            if case.gauge == gauge.call or (case.gauge == "all" and host.offers(gauge.call)):
                last, growth = (plan.register(name=name, fill=0) for name in ("last", "growth"))
                self._followed.append((gauge, last, growth, plan.register(name="steady", fill=1)))
                judge = Each(f"the number of {gauge.what} that leaked", "eq", 0)
                plan.expect_that(judge, growth, on=plan.world, rule="GEN-14")

    def read(self, host: Callers, stage: View) -> View:
        """Read the gauges after a stage. The result is 0 unless it is too soon to judge some PE."""
        plan = host.plan
        goes_on = host.calc(0, "add", 0, into=plan.register(name="goes_on"))
        for gauge, last, growth, steady in self._followed:
            now = host.call(gauge.call, into=plan.register(name="now"))
            with host.when(stage, "gt", 0):
                more = host.calc(now, "sub", last, into=plan.register(name="more"))
                least = host.calc(self._rounds, "mul", gauge.per_round) if gauge.per_round else 1
                with host.when(more, "lt", least):
                    host.calc(0, "add", 0, into=steady)
                host.calc(host.calc(growth, "add", more), "mul", steady, into=growth)
            host.calc(now, "add", 0, into=last)
            for value, limit in ((growth, gauge.enough), (stage, gauge.first_stage)):
                with host.when(value, "lt", limit):
                    host.calc(goes_on, "add", steady, into=goes_on)
        return _on_any_pe(host, goes_on, stage)


def _on_any_pe(everyone: Callers, own: View, stage: View) -> View:
    """Add up a number over all PEs, with the calls that every library has."""
    plan = everyone.plan
    shown, fetched = plan.scratch("int64", _STAGES, name="shown"), plan.scratch("int64", ())
    total, part = plan.register(name="total"), plan.register(name="part")
    everyone.calc(0, "add", 0, into=total)
    everyone.overwrite(shown[stage], own)
    everyone.barrier_all()
    for _, pe in each_of(everyone, plan.world):
        everyone.get(fetched, shown[stage], 8, pe, dtype="mem")
        everyone.overwrite(part, fetched)
        everyone.calc(total, "add", part, into=total)
    return total
