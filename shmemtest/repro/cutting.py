"""Shortens a plan by ending it at the first barrier after its failure. It stays legal."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from shmemtest.plan.data import PlanData
from shmemtest.plan.steps import Call, Step, accesses, walk
from shmemtest.repro.focus import Focus
from shmemtest.results.records import Failure


def cut(plan: PlanData, focus: Focus, failure: Failure) -> PlanData:
    """Ends the plan at the barrier after the last write to what is checked.

    If nothing is checked, as for a crash, it ends at the barrier after the failing call. A plan
    that cannot safely be cut is returned whole.
    """
    checked, names = set(focus.buffers), plan.contract.names
    if plan.startup.alone or plan.timing or failure.during != "case":
        return plan
    if len(plan.phases) > 1 and _only_destroys(plan) and "team_destroy" not in failure.routine:
        plan = replace(plan, phases=plan.phases[:-1])
    if not _meets_at_barriers(plan):
        return plan

    def writes(step: Step) -> bool:
        return any(view.buffer in checked or view.buffer.pointer for view in accesses(step)[1])

    def fails(step: Step) -> bool:
        return isinstance(step, Call) and names[step.routine] == failure.routine

    if checked:
        last = max((n for pe in plan.world for n in _epochs(plan, pe, writes)), default=None)
    else:
        pes = plan.world if failure.pe is None else [failure.pe]
        last = min((n for pe in pes for n in _epochs(plan, pe, fails)), default=None)
    if last is None:
        return plan
    passed, phases = dict.fromkeys(plan.world, 0), []
    for phase in plan.phases:
        lanes: dict[tuple[int, int], list[Step]] = {}
        for (pe, group), lane in phase.lanes.items():
            for step in lane:
                if passed[pe] <= last:
                    lanes.setdefault((pe, group), []).append(step)
                passed[pe] += _is_barrier(step)
        if lanes:
            phases.append(replace(phase, lanes=lanes))
    return replace(plan, phases=phases)


def _is_barrier(step: Step) -> bool:
    return isinstance(step, Call) and step.routine.family == "barrier_all"


def _only_destroys(plan: PlanData) -> bool:
    """Whether the last phase does only what finalize would."""
    steps = plan.phases[-1].steps()
    return all(isinstance(s, Call) and s.routine.family == "team_destroy" for s in steps)


def _meets_at_barriers(plan: PlanData) -> bool:
    """Whether each barrier is passed once, by one thread of each PE, and completes everything."""
    lanes = [lane for phase in plan.phases for lane in phase.lanes.values()]
    outermost = sum(_is_barrier(step) for lane in lanes for step in lane)
    return (
        all(phase.kind == "host" and phase.groups == 1 for phase in plan.phases)
        and outermost == sum(map(_is_barrier, plan.steps()))
        and not any(call.routine.ctx for call in plan.calls())
    )


def _epochs(plan: PlanData, pe: int, wanted: Callable[[Step], bool]) -> Iterator[int]:
    """Yields, for each wanted step of this PE, the number of barriers that come before it."""
    passed = 0
    for phase in plan.phases:
        for step in walk(phase.lanes.get((pe, 0), ())):
            if wanted(step):
                yield passed
            passed += _is_barrier(step)
