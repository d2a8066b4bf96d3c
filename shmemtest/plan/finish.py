"""Turns what a tester wrote into what a backend can run, or says why the library cannot."""

from collections import defaultdict
from collections.abc import Iterable

from shmemtest.errors import Unsupported
from shmemtest.plan import third_pe
from shmemtest.plan.compose import compose
from shmemtest.plan.contract import UNLIMITED, Contract
from shmemtest.plan.data import PlanData
from shmemtest.plan.memory import View
from shmemtest.plan.plan import Group, Plan, written
from shmemtest.plan.steps import (
    Call,
    Capture,
    Deal,
    Leave,
    Phase,
    Repeat,
    Replay,
    Step,
    Until,
    accesses,
    walk,
)
from shmemtest.plan.streams import use_streams_and_graphs


def finish(plan: Plan) -> PlanData:
    """Return the plan as data, or raise `Unsupported` if it is past a limit of the library.

    Routines that the library lacks are built from simpler ones, and timed phases get their loops.
    """
    compose(plan)
    if plan.contract.tile_needs_multicast:
        _ask_for_multicast(plan)
    data, contract = written(plan), plan.contract
    use_streams_and_graphs(plan)
    if _has_argument_limits(contract):
        for call in data.calls():
            _check_arguments(contract, call)
    if contract.max_steps and (steps := minimum_steps(data)) > contract.max_steps:
        raise Unsupported(
            f"it takes {steps:,} steps, past this backend's limit of {contract.max_steps:,}"
        )
    for phase in data.phases:
        _check_offered(contract, phase, data.pes)
        if not contract.independent_threads and _waits_within_a_wave(phase, contract.wave_size):
            raise Unsupported(
                "a thread that waits would hold up the other callers in its wave, "
                "since the threads of a wave run in lockstep here"
            )
        if phase.times:
            _add_timing_loop(plan, phase)
    if max((buffer.nbytes for buffer in data.buffers), default=0) > contract.max_transfer:
        raise Unsupported(f"the library moves at most {contract.max_transfer} bytes a call")
    if (waiver := contract.waived_rules.get(third_pe.RULE)) and third_pe.reads_as_third_pe(data):
        raise Unsupported(waiver)
    return data


def minimum_steps(data: PlanData) -> int:
    """Return the fewest steps that the plan can take, however its conditions turn out."""
    return sum(_minimum_steps_in(lane) for phase in data.phases for lane in phase.lanes.values())


def _minimum_steps_in(steps: Iterable[Step]) -> int:
    total = 0
    for step in steps:
        total += 1
        if isinstance(step, Repeat) and isinstance(step.times, int):
            may_leave = any(isinstance(each, Leave) for each in walk(step.body))
            total += 0 if may_leave else max(step.times, 0) * _minimum_steps_in(step.body)
    return total


def _ask_for_multicast(plan: Plan) -> None:
    """Check at run time that each team in a tile collective has multicast."""
    calls = (call for call in written(plan).calls() if call.routine.traits.tiled)
    for team in dict.fromkeys(call.args[0] for call in calls if call.routine.traits.on_team):
        members = Group(plan, plan._setup, 0).on(team)
        address = members.mc_ptr(team, plan.scratch("mem", 1))
        members.require(address, "ne", 0, "the team has no multicast for native tile collectives")


def _has_argument_limits(contract: Contract) -> bool:
    withholds_a_value = any("=" in key for key in contract.withheld)  # such as `ctx=default`
    return withholds_a_value or contract.max_reducescatter < UNLIMITED


def _check_arguments(contract: Contract, call: Call) -> None:
    for param, arg in zip(call.routine.traits.params, call.args, strict=True):
        if isinstance(arg, str) and (reason := contract.withheld.get(f"{param.kind}={arg}")):
            raise Unsupported(reason)
    if call.routine.traits.verb == "reducescatter":
        (team, _, source, count), limit = call.args, contract.max_reducescatter
        if len(team) * count * source.dtype.size > limit:
            raise Unsupported(f"the library's reduce-scatter takes at most {limit} bytes")


def _check_offered(contract: Contract, phase: Phase, pes: int) -> None:
    routines = phase.routines()
    for routine in sorted(each for each in routines if each not in contract.names):
        since = routine.traits.since
        if since and since > contract.version and routine.level == "host":
            reason = f"{routine.family} is from OpenSHMEM {since}, beyond the claimed version"
        else:
            reason = f"the library has no {routine} at {routine.level} level"
        raise Unsupported(contract.why_withheld(routine) or reason)
    waits = any(routine.traits.waits for routine in routines)
    if waits and phase.workgroups > contract.resident_groups(pes):
        raise Unsupported(f"only {contract.resident_groups(pes)} workgroups can wait at once")


def _waits_within_a_wave(phase: Phase, wave_size: int) -> bool:
    """Whether a thread waits while another thread of its wave has work of its own.

    A wave in lockstep runs such threads one after the other, in an order that may differ between
    PEs. So any wait counts: even a value from another PE may depend on the thread that is held up.
    """
    for step in phase.steps():
        if not (isinstance(step, Deal) and step.to == "thread" and step.times > 1):
            continue
        is_harmless = _waits_as_one(step) or (not phase.free and _only_watches(step))
        if _waits(step.body) and not is_harmless:
            return True
    if phase.unit != "thread":
        return False
    waves: defaultdict[tuple[int, int, int], list[list[Step]]] = defaultdict(list)
    for (pe, group), lane in phase.lanes.items():
        workgroup, thread = divmod(group, phase.callers)
        if lane:
            waves[pe, workgroup, thread // wave_size].append(lane)
    return any(len(lanes) > 1 and any(map(_waits, lanes)) for lanes in waves.values())


def _waits(steps: Iterable[Step]) -> bool:
    """Whether any of them polls, or is a call that may block."""
    return any(
        isinstance(step, Until) or (isinstance(step, Call) and step.routine.traits.waits)
        for step in walk(steps)
    )


def _waits_as_one(deal: Deal) -> bool:
    """Whether the threads only wait for the very same value, so that they never diverge."""
    call, *others = deal.body
    if others or not isinstance(call, Call) or call.routine.traits.kind not in ("wait", "signal"):
        return False
    read, _ = accesses(call)
    return not any(_depends_on(view, deal.counter) for view in read)


def _depends_on(view: View, register: View) -> bool:
    by_index = view.index is not None and _depends_on(view.index[0], register)
    return by_index or view.buffer is register.buffer


def _only_watches(deal: Deal) -> bool:
    """Whether the threads only wait for variables, and write nothing that another PE can read. If
    their group then syncs, no PE can be waiting for what a thread that is held up would do."""
    for step in walk(deal.body):
        if isinstance(step, Call):
            if not step.routine.family.endswith("wait_until"):
                return False
        elif any(view.buffer.space in ("heap", "static") for view in accesses(step)[1]):
            return False
    return True


def _add_timing_loop(plan: Plan, phase: Phase) -> None:
    """Wrap each group's steps in a timed phase in a loop of `plan.iterations` rounds."""
    for group in range(phase.groups):
        counter = plan.register(name="i")
        for pe in plan.world:
            lane = phase.lanes.setdefault((pe, group), [])  # idle PEs still join the barriers
            if lane:
                lane[:] = [Repeat(counter, plan.iterations, tuple(lane))]
            if lane and phase.graphs:  # the first sample, which is dropped, captures the loop
                lane[:] = [Capture(0, tuple(lane)), Replay(0)]
