"""Rewrites a plan's work on one stream so that it uses several, or is replayed from a graph.

The tester's steps and expectations stay as they are.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import zip_longest
from typing import Any

from shmemtest.errors import Unsupported
from shmemtest.plan.launch import DIRECT, ELSEWHERE, GRAPH_ROUNDS
from shmemtest.plan.memory import Buffer, View
from shmemtest.plan.patterns import Given
from shmemtest.plan.plan import Group, Plan
from shmemtest.plan.steps import (
    Calc,
    Call,
    Capture,
    Delay,
    Phase,
    Replay,
    Step,
    Until,
    UseStream,
    accesses,
    walk,
)

_LATE_MICROSECONDS = 500  # time for the host to queue what follows, and for other PEs to run ahead


def use_streams_and_graphs(plan: Plan) -> None:
    """Rewrite the plan in place, as its launch asks."""
    launch, phases = plan._launch, [phase for phase in plan._body if phase.lanes]
    if launch.streams == 1 and launch.graph == "none":
        return
    if launch.streams > 1 and not plan.contract.several_streams:
        raise Unsupported("this backend has only one stream")
    if launch.streams > 1:
        plan.checks("STREAM-3")
    if launch.graph != "none":
        plan.checks("STREAM-4")
        if not plan.contract.graphs:
            raise Unsupported("this backend's calls cannot be captured in a graph")
        if sum(not _only_syncs(phase) for phase in phases) > 1:
            raise Unsupported("only a case that does all its work in one stream phase is replayed")
    for phase in (each for each in phases if each.kind == "stream"):
        _check_host_only_queues(phase, GRAPH_ROUNDS[launch.graph])
        hangs = launch.graph != "none" and plan.contract.withheld.get("graph:awaited_set")
        if hangs and _sets_and_awaits_a_signal(phase):
            raise Unsupported(hangs)
        if launch.graph != "none" and not phase.times:
            _complete_within_graph(plan, phase)
        if launch.streams > 1:
            _spread(plan, phase, launch.streams)
        if launch.graph != "none" and phase.times:
            phase.graphs = 1  # for the whole loop, which it has yet to get
        elif launch.graph != "none":
            _replay(plan, phase, GRAPH_ROUNDS[launch.graph])


def _only_syncs(phase: Phase) -> bool:
    steps = phase.steps()
    return phase.kind == "host" and all(
        isinstance(step, Call) and step.routine.traits.kind == "sync" for step in steps
    )


def _check_host_only_queues(phase: Phase, rounds: Sequence[int]) -> None:
    """Refuse a phase in which the host's steps depend on the queued ones, or on an earlier run."""
    results = {step.result.buffer for step in phase.steps() if type(step) is Call and step.result}
    for step in phase.steps():
        read = {view.buffer for view in accesses(step)[0]}
        if isinstance(step, Until) or read & results:
            raise Unsupported("the host acts on a result, so it cannot run ahead of its streams")
        if rounds and isinstance(step, Call) and not step.routine.can_be_captured:
            raise Unsupported(f"{step.routine.family} returns a value, so no graph can hold it")
        if any(rounds) and isinstance(step, Calc) and step.dest.buffer in read:
            raise Unsupported("the host keeps a count, so it cannot queue the same work twice")


def _sets_and_awaits_a_signal(phase: Phase) -> bool:
    calls = [step for step in phase.steps() if isinstance(step, Call)]
    kinds = {call.routine.traits.kind for call in calls if call.routine.traits.waits}
    sets = any(("sig_op", "sig_op", "set") in call.arguments() for call in calls)
    return sets and not kinds.isdisjoint(("wait", "signal"))


def _complete_within_graph(plan: Plan, phase: Phase) -> None:
    """End with a quiet after non-blocking calls, since a capture must join all that it began."""
    for (pe, _), lane in phase.lanes.items():
        if any(isinstance(step, Call) and step.routine.traits.nbi for step in walk(lane)):
            Group(plan, phase, 0).on(pe).quiet()


# Several streams


def _spread(plan: Plan, phase: Phase, streams: int) -> None:
    lanes = {}
    for pe in plan.world:
        own = [phase.lanes.get((pe, group), []) for group in range(phase.groups)]
        if any(own):
            steps = _side_by_side(own, pe) if phase.groups > 1 else _in_turn(own[0], streams)
            lanes[pe, 0] = list(steps)
    phase.lanes, phase.callers, phase.streams = lanes, 1, streams


def _side_by_side(lanes: Sequence[Sequence[Step]], pe: int) -> Iterator[Step]:
    """Give each group a stream, and queue a step on each in turn.

    Each PE holds another stream back, so that their calls cross. Since all PEs queue in the same
    order, nothing hangs if the GPU runs its streams one after the other.
    """
    others = range(1, len(lanes))
    yield from (UseStream(number, after=0) for number in others)
    yield UseStream(pe % len(lanes))
    yield Delay(_LATE_MICROSECONDS)
    for steps in zip_longest(*lanes):
        for number, step in enumerate(steps):
            if step:
                yield from (UseStream(number), step)
    yield from (UseStream(0, after=number) for number in others)


def _in_turn(lane: Sequence[Step], streams: int) -> Iterator[Step]:
    """Queue each step on the next stream, behind an event that follows the step before."""
    current = 0
    for step in (Delay(_LATE_MICROSECONDS), *lane):
        following = (current + 1) % streams
        yield from (UseStream(following, after=current), step)
        current = following
    if current:
        yield UseStream(0, after=current)


# Graphs


def _replay(plan: Plan, phase: Phase, rounds: Sequence[int]) -> None:
    """Capture each lane, and run it in these rounds. Only the last has the tester's own data.

    The capture comes once the first round's data is in place, so that nothing which the library
    reads at that time can pass for the last round's.
    """
    used = [_whole(buffer) for buffer in _data_buffers(phase)]
    can_differ = len(rounds) > 1 and not _waits_for_data(phase)
    bodies = {pe: tuple(phase.lanes.get((pe, 0), ())) for pe in plan.world}
    phase.graphs = max(rounds) + 1
    phase.lanes = {(pe, 0): [] for pe in bodies}
    everyone = Group(plan, phase, 0).everyone
    kept = [everyone.snapshot(view, final=False) for view in used] if len(rounds) > 1 else []
    other = [_other_data(plan, view) if can_differ else None for view in used]
    spare = {view.buffer: _spare(plan, view.buffer) for view in used if ELSEWHERE in rounds}
    for number, graph in enumerate(rounds, 1):
        is_last = number == len(rounds)
        if number > 1:
            everyone.barrier_all()
        for view, own, earlier in zip(used, kept, other, strict=False):
            place = _whole(spare[view.buffer]) if graph == ELSEWHERE else view
            everyone.overwrite(place, earlier if earlier and not is_last else own)
        if kept:
            everyone.barrier_all()
        if number == 1:
            drain = [UseStream(0, drained=True)] if kept else []
            for pe, body in bodies.items():
                phase.lanes[pe, 0] += [*drain, *(Capture(n, body) for n in range(phase.graphs))]
        if is_last:  # a replayed sync that does not wait then lets the others look too early
            everyone.only(len(rounds) % plan.pes).delay(_LATE_MICROSECONDS)
        for pe, body in bodies.items():
            if graph == ELSEWHERE:  # by now the library may take the replay's resources to be free
                steps = [UseStream(0, drained=True), *_moved(body, spare, shrinks=can_differ)]
            else:
                steps = list(body) if graph == DIRECT else [Replay(graph)]
            phase.lanes[pe, 0] += steps


def _spare(plan: Plan, buffer: Buffer) -> Buffer:
    """Return an unchecked buffer that can take this one's place in a call."""
    name, dtype = f"other_{buffer.name}", buffer.dtype.name
    plan.ignore(view := plan.buffer(name, dtype, buffer.count, space=buffer.space))
    return view.buffer


def _moved(part: Any, spare: Mapping[Buffer, Buffer], *, shrinks: bool) -> Any:
    """Copy steps, or a part of one, onto the spare buffers. If `shrinks`, transfers move half."""
    if isinstance(part, View):
        return replace(part, buffer=spare.get(part.buffer, part.buffer))
    if type(part) is tuple:
        return tuple(_moved(each, spare, shrinks=shrinks) for each in part)
    if not isinstance(part, Step):
        return part
    parts = {f.name: _moved(getattr(part, f.name), spare, shrinks=shrinks) for f in fields(part)}
    if shrinks and isinstance(part, Call) and part.routine.traits.kind in ("transfer", "signal"):
        parts["args"] = tuple(
            (arg + 1) // 2 if param.name == "nelems" and isinstance(arg, int) else arg
            for param, arg in zip(part.routine.traits.params, parts["args"], strict=True)
        )
    return type(part)(**parts)


def _data_buffers(phase: Phase) -> list[Buffer]:
    """Return the buffers on the device that the phase uses, and that have initial contents."""
    views = (view for step in phase.steps() for each in accesses(step) for view in each)
    buffers = dict.fromkeys(view.buffer for view in views)
    return [each for each in buffers if each.fill and each.count and each.space != "cells"]


def _waits_for_data(phase: Phase) -> bool:
    """Whether a wait might never end if the buffers held other data."""
    watched, moved = set(), set()
    for step in phase.steps():
        written = {view.buffer for view in accesses(step)[1]}
        if isinstance(step, Call) and step.routine.traits.kind == "wait":
            watched |= written
        elif not isinstance(step, Call) or "in" in step.routine.traits.kinds:
            moved |= written
    return any(buffer in moved or not isinstance(buffer.fill, Given) for buffer in watched)


def _other_data(plan: Plan, view: View) -> View | None:
    """Return a buffer with other data of the same pattern, unless the tester gave its values."""
    if isinstance(fill := view.buffer.fill, Given):
        return None
    return plan.buffer(f"earlier_{view.buffer.name}", view.dtype.name, view.size, fill=fill)


def _whole(buffer: Buffer) -> View:
    return View(buffer, 0, (buffer.count,), (1,))
