"""Turns what a tester wrote into what a backend can run, or says why the library cannot."""

from shmemtest.errors import Unsupported
from shmemtest.plan.compose import compose
from shmemtest.plan.contract import Contract
from shmemtest.plan.plan import Plan
from shmemtest.plan.routines import FAMILIES, Routine
from shmemtest.plan.steps import Phase, Step


def finish(plan: Plan) -> None:
    compose(plan)
    _check_constants(plan)
    for phase in plan.phases:
        _check_offered(plan.contract, phase)
        if phase.times:
            _loop(plan, phase)
    largest = max((buffer.nbytes for buffer in plan.buffers), default=0)
    if largest > plan.contract.max_transfer:
        raise Unsupported(f"the library moves at most {plan.contract.max_transfer} bytes a call")


def routines_of(phase: Phase) -> set[Routine]:
    steps = (step for lane in phase.lanes.values() for step in lane)
    return {step.op for step in steps if isinstance(step.op, Routine)}


def _check_constants(plan: Plan) -> None:
    withheld = plan.contract.withheld
    for step in plan.steps() if any("=" in key for key in withheld) else ():
        if isinstance(step.op, Routine):
            for param, arg in zip(FAMILIES[step.op.family].params, step.args, strict=True):
                if isinstance(arg, str) and (reason := withheld.get(f"{param.kind}={arg}")):
                    raise Unsupported(reason)


def _check_offered(contract: Contract, phase: Phase) -> None:
    routines = routines_of(phase)
    for routine in sorted(routines.difference(contract.names)):
        since = FAMILIES[routine.family].since
        if since and since > contract.version and routine.level == "host":
            reason = f"{routine.family} is from OpenSHMEM {since}, beyond the claimed version"
        else:
            reason = f"the library has no {routine} at {routine.level} level"
        raise Unsupported(contract.why_withheld(routine) or reason)
    if any(routine.family.endswith("_reducescatter") for routine in routines):
        _check_reducescatters(contract, phase)
    waits = any(FAMILIES[routine.family].waits for routine in routines)
    if waits and phase.workgroups > contract.max_resident_groups:
        raise Unsupported(f"only {contract.max_resident_groups} workgroups can wait at once")


def _check_reducescatters(contract: Contract, phase: Phase) -> None:
    limit = contract.max_reducescatter
    for step in (step for lane in phase.lanes.values() for step in lane):
        if isinstance(step.op, Routine) and step.op.family.endswith("_reducescatter"):
            team, _, source, count = step.args
            if len(team) * count * source.dtype.size > limit:
                raise Unsupported(f"the library's reduce-scatter takes at most {limit} bytes")


def _loop(plan: Plan, phase: Phase) -> None:
    for group in range(phase.groups):
        head = Step("repeat", (plan.register(name="i"), plan.iterations), phase.unit)
        for pe in plan.world:
            lane = phase.lanes.setdefault((pe, group), [])  # idle PEs still join the barriers
            if lane:
                lane[:] = [head, *lane, Step("end", scope=phase.unit)]
