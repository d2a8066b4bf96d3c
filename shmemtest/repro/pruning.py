"""Takes out of a plan the transfers, atomics, copies and queries that its failure can do without.

No rule lets one of those order anything but its own data, and every sync stays. So what is left
is as legal as the whole, and must give the same values.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from math import inf, prod

from shmemtest.plan.data import PlanData
from shmemtest.plan.memory import Buffer, View
from shmemtest.plan.steps import Block, Call, Copy, Repeat, Step, When, accesses
from shmemtest.repro.checks import whole
from shmemtest.repro.focus import Focus
from shmemtest.repro.usage import cached_reads
from shmemtest.results.records import Failure

_Span = tuple[Buffer, float, float]


def pruned(
    plan: PlanData, focus: Focus, failure: Failure, idle: Collection[Buffer] = ()
) -> PlanData:
    """Returns the plan without the steps that these checks do not need.

    `idle` names buffers whose contents matter to nothing.
    """
    if failure.kind == "exit" or plan.timing:
        return plan
    checked = [each.view for each in focus.expectations]
    checked += [view for predicate in focus.predicates for view in predicate.views]
    checked += map(whole, focus.unchanged + focus.guarded)
    needed: defaultdict[Buffer, set[_Span]] = defaultdict(set)
    cached = cached_reads(plan)

    def need(spans: Iterable[_Span]) -> None:
        for span in spans:
            needed[span[0]].add(span)

    def matters(step: Step) -> bool:
        ended_in = isinstance(step, Call) and plan.contract.names[step.routine] == failure.routine
        written = accesses(step)[1]
        if isinstance(step, Call) and _only_asks(step):
            ended_in &= failure.kind != "timeout"  # it is the loop round it that hangs
            written = [step.result] if step.result else []
        elif not _only_moves_data(step):
            return True
        if ended_in and not checked:
            return True
        if isinstance(step, Copy) and step in cached and needed[step.source.buffer]:
            return True
        if isinstance(step, Copy) and step.dest.buffer in idle:
            return bool(step.source.buffer.pointer)
        return any(
            buffer.pointer or any(start < b and a < stop for _, a, b in needed[buffer])
            for buffer, start, stop in _spans(step, written)
        )

    need(_spans(None, checked))
    spare = dict.fromkeys(plan.steps())
    while kept := list(filter(matters, spare)):
        for step in kept:
            need(_spans(step, _touched(step)))
            del spare[step]

    def without_spare(steps: Iterable[Step]) -> Iterator[Step]:
        for step in steps:
            if isinstance(step, Block):
                body = tuple(without_spare(step.body))
                counts = isinstance(step, Repeat) and needed[step.counter.buffer]
                if body or counts or not isinstance(step, Repeat | When):
                    yield replace(step, body=body)
            elif step not in spare:
                yield step

    phases = [
        replace(phase, lanes={key: list(without_spare(lane)) for key, lane in phase.lanes.items()})
        for phase in plan.phases
    ]
    return replace(plan, phases=phases)


def _only_asks(call: Call) -> bool:
    """Whether the call is a query: it returns a number at once, and does nothing else."""
    traits = call.routine.traits
    if traits.kind == "wait":
        return not traits.waits and traits.op != "some"
    return traits.name in ("team_my_pe", "team_n_pes", "team_translate_pe", "my_pe", "n_pes")


def _only_moves_data(step: Step) -> bool:
    return isinstance(step, Copy) or (
        isinstance(step, Call) and step.routine.traits.kind in ("transfer", "atomic")
    )


def _touched(step: Step) -> list[View]:
    read, written = accesses(step)
    return read if isinstance(step, Repeat) else read + written


def _spans(step: Step | None, views: Iterable[View]) -> Iterator[_Span]:
    """Yields the elements that a step may touch through these views and their addresses.

    A view may only say where a call begins. All the rest of its buffer then counts.
    """
    arguments = step.arguments() if isinstance(step, Call) else ()
    sizes = [arg for _, kind, arg in arguments if kind in ("size", "stride")]
    extent = prod(abs(size) if isinstance(size, int) else inf for size in sizes)
    for view in views:
        if view.index or min(view.strides, default=0) < 0:
            yield view.buffer, -inf, inf
        else:
            yield view.buffer, view.offset, view.offset + view.span if extent <= view.span else inf
        registers = (view.index[0] if view.index else None, view.buffer.pointer)
        yield from _spans(None, filter(None, registers))
