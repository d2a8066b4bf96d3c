"""What a process holds, measured while it makes one call over and over."""

from typing import NamedTuple

from shmemtest.api import (
    Axes,
    Axis,
    Callers,
    Case,
    Each,
    Plan,
    Tester,
    Unsupported,
    View,
    family_types,
)

from ..common import MAX_PES_IN_PAIRS, each_of, only_pes
from ..one_sided import CONTEXTS, context_for
from .uses import (
    ALLOCATORS,
    CALLS,
    COLLECTIVES,
    MAKERS,
    ON_CONTEXTS,
    TRANSFERS,
    Round,
    families_of,
    objection_to_context,
)

_STAGES = 9
_LARGE = 9000  # elements: past the size at which libraries stop sending eagerly
_GAUGES = ("allocated_bytes", "mapped_bytes", "device_bytes", "open_files", "running_threads")
_TYPED = (*TRANSFERS, *COLLECTIVES, "p", "g")


class Gauge(NamedTuple):
    """One thing that a process holds."""

    call: str
    what: str
    per_round: int  # the least growth that counts; with 0, any does
    enough: int  # a growth that no cache explains, so that the case need not go on
    first_stage: int  # the earliest after which it may stop for that


def gauges(call: str) -> list[Gauge]:
    """Costly objects get few rounds, in which the allocator's own caches are still filling."""
    least, enough = (24, 1 << 22) if call in MAKERS else (1, 1 << 28)
    return [
        Gauge("allocated_bytes", "bytes from malloc", least, enough, 4),
        Gauge("mapped_bytes", "bytes of address space", least, 64 * enough, 4),
        Gauge("device_bytes", "bytes of device memory", least, 16 * enough, 4),
        Gauge("open_files", "descriptors", 0, 100, 1),
        Gauge("running_threads", "threads", 0, 100, 1),
    ]


class Leak(Tester):
    """A call that is made over and over takes no more and more memory, descriptors or threads.

    The rounds come in stages, each twice as long as the one before. A pool or a cache stops
    growing, so only what has grown in every stage after the first is a leak. The case ends as
    soon as nothing has.
    """

    name = "leak"
    subjects = tuple(family for call in CALLS for family in families_of(call))
    levels = ("host",)
    max_pes = MAX_PES_IN_PAIRS
    in_quick = False
    axes = Axes(
        call=Axis(CALLS, routine=True),
        dtype=Axis(("long", "int", "double", "mem"), routine=True),
        ctx=CONTEXTS,
        count=Axis((1, 0, _LARGE), hard=(1, 0, _LARGE), high=1 << 20),
        gauge=Axis((*_GAUGES, "all"), hard=("all",), meaning="what is measured"),
        pes=only_pes(2),
    )

    def objection(self, case: Case) -> str | None:
        call = case.call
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
        plan.rounds, everyone = 3 * first, plan.group().everyone
        rounds = plan.register(name="rounds", fill=first)
        with context_for(everyone, case) as ctx, everyone.repeat(_STAGES) as stage:
            with everyone.repeat(rounds):
                Round(everyone, case.call, case.dtype, case.count, ctx=ctx).write()
            goes_on = everyone.calc(0, "add", 0, into=plan.register(name="goes_on"))
            for gauge in gauges(case.call):
                if case.gauge == gauge.call or (
                    case.gauge == "all" and everyone.offers(gauge.call)
                ):
                    _follow(everyone, gauge, stage, rounds, goes_on)
            everyone.leave_if(_on_any_pe(everyone, goes_on, stage), "eq", 0)
            everyone.calc(rounds, "mul", 2, into=rounds)


def _follow(everyone: Callers, gauge: Gauge, stage: View, rounds: View, goes_on: View) -> None:
    """Read a gauge at the end of a stage. Set `goes_on` if it is too soon to judge."""
    plan = everyone.plan
    last, growth = plan.register(name="last", fill=0), plan.register(name="growth", fill=0)
    steady = plan.register(name="steady", fill=1)
    now = everyone.call(gauge.call, into=plan.register(name="now"))
    with everyone.when(stage, "gt", 0):
        more = everyone.calc(now, "sub", last, into=plan.register(name="more"))
        least = everyone.calc(rounds, "mul", gauge.per_round) if gauge.per_round else 1
        with everyone.when(more, "lt", least):
            everyone.calc(0, "add", 0, into=steady)
        everyone.calc(everyone.calc(growth, "add", more), "mul", steady, into=growth)
    everyone.calc(now, "add", 0, into=last)
    for value, limit in ((growth, gauge.enough), (stage, gauge.first_stage)):
        with everyone.when(value, "lt", limit):
            everyone.calc(goes_on, "add", steady, into=goes_on)
    judge = Each(f"the number of {gauge.what} that leaked", "eq", 0)
    plan.expect_that(judge, growth, on=plan.world, rule="GEN-14")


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
