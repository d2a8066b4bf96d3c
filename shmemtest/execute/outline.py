"""A case's outline: what must be known of its plan in order to build for it and schedule it."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from shmemtest.backends import wire
from shmemtest.backends.base import Library
from shmemtest.backends.mailbox import STATIC_BYTES, Footprint
from shmemtest.backends.shapes import Kernel
from shmemtest.errors import BadInput, Unsupported
from shmemtest.execute.batch import Request, note_types, planned
from shmemtest.execute.free_memory import shortage
from shmemtest.execute.interrupts import testers_deadline
from shmemtest.execute.options import RunOptions
from shmemtest.execute.timing import SINGLES, sample_count
from shmemtest.plan.data import PlanData, Snippet, Startup
from shmemtest.plan.memory import GUARD, View
from shmemtest.plan.routines import Routine
from shmemtest.plan.sites import mistake, site_of
from shmemtest.plan.steps import Call, Require, Step, Until
from shmemtest.results.records import Failure, Result
from shmemtest.suite.sizes import format_size
from shmemtest.suite.tester import Case

T = TypeVar("T")
KEPT_PLANS, _KEPT_PARTS = 2000, 500  # more steps and buffers take too much memory to keep


@dataclass(slots=True)
class Outline:
    """A plan's outline. The plan itself is rebuilt when needed, to keep memory flat."""

    case: Case
    footprint: Footprint
    startup: Startup
    steps: int
    calls: frozenset[Routine]
    subjects: frozenset[Routine]  # the calls under test, or those that they are composed from
    rules: frozenset[str]
    composed: bool
    rounds: int
    has_predicates: bool
    call_count: int
    polls: bool
    snippet: Snippet | None
    kernels: frozenset[Kernel]  # that a GPU's runner must have compiled in
    refusable: frozenset[str]  # what a library may refuse it: routines by name, and `threads`
    workgroups: int  # of its largest kernel
    may_end_launch: bool  # it is expected to crash, to hang, or to end the job


def blank_result(case: Case, backend: str, status: str, message: str = "", **more: Any) -> Result:
    return Result(case.id, case.tester.name, backend, case.level, case.pes, status, message, **more)


def first_request(case: Case, options: RunOptions) -> Request:
    return Request(case.id, options.seed, options.iterations or 1, sample_count(options))


def outline_of(
    case: Case,
    backend: str,
    library: Library,
    options: RunOptions,
    pes_here: int,
    may_end_launch: Callable[[Case, PlanData], bool] = lambda case, plan: False,
) -> Outline | Result:
    """The outline, or the result if the case cannot run."""
    try:
        if case.level not in library.contract.levels:
            raise Unsupported(f"the library has no {case.level} level")
        if library.max_pes and case.pes > library.max_pes[0]:
            raise Unsupported(library.max_pes[1])
        request = first_request(case, options)
        with testers_deadline(options.timeout, built_in=case.tester.built_in):
            plan = case.plan(library.contract, *request[1:])
        _check_timeable(plan, library)
        if library.objection and (objection := library.objection(plan)):
            raise Unsupported(objection)
        if plan.sizes["static"] > STATIC_BYTES:
            raise Unsupported(f"static buffers are limited to {format_size(STATIC_BYTES)}")
        if not plan.cited:
            raise ValueError("the plan expects nothing; call plan.expect")
    except Unsupported as reason:
        return blank_result(case, backend, "unsupported", str(reason))
    except Exception as error:
        return _testers_error(case, backend, error)
    if problem := shortage(sum(plan.sizes.values()) + plan.startup.heap_skip // 2, pes_here):
        if not options.skip_oversized:
            raise BadInput(f"{case.id} {problem}")
        return blank_result(case, backend, "unsupported", problem)
    steps = list(plan.steps())
    calls = frozenset(step.routine for step in steps if isinstance(step, Call))
    kinds = set(map(type, steps))
    tested = {call for call in (*calls, *plan.composed) if case.tester.tests(call.family)}
    tested = {call for call in tested if call.family in plan.tested} or tested
    stand_ins = [parts for call, parts in plan.composed.items() if call in tested]
    subjects = (calls & tested).union(*stand_ins)
    if supplied := {call for call in subjects if call.family in library.contract.supplied}:
        subjects -= supplied
        if not subjects:
            why = f"the library has no {min(supplied).family}; the backend's own is not tested"
            return blank_result(case, backend, "unsupported", why)
    if 0 < len(steps) + len(plan.buffers) < _KEPT_PARTS and len(planned) < KEPT_PLANS:
        planned[request, plan.contract] = plan
    note_types(plan)
    footprint = Footprint(**plan.sizes)
    if case.timed and options.bench:  # room for the times of single iterations
        footprint = footprint._replace(cells=footprint.cells + 8 * SINGLES + GUARD)
    return Outline(
        case,
        footprint,
        plan.startup,
        len(steps) // plan.pes,
        _shared(calls),
        _shared(subjects),
        _shared(frozenset(plan.checked_rules())),
        bool(stand_ins),
        plan.rounds,
        bool(plan.predicates),
        plan.call_count(),
        Until in kinds,
        plan.snippet,
        _shared(frozenset(wire.kernels(plan) if library.contract.compiles_kernels else ())),
        _shared(_refusable(plan, steps if Require in kinds else [])),
        max((phase.workgroups for phase in plan.phases), default=1),
        bool(plan.startup.exit_codes) or may_end_launch(case, plan),
    )


def _refusable(plan: PlanData, steps: list[Step]) -> frozenset[str]:
    """The routines whose results the plan goes on with only if a `require` accepts them."""
    operands = (each for step in steps if isinstance(step, Require) for each in step.condition)
    asked = {each.buffer for each in operands if isinstance(each, View)}
    calls = (step for step in steps if isinstance(step, Call))
    routines = (call.routine for call in calls if call.result and call.result.buffer in asked)
    names = {plan.contract.names[routine] for routine in routines}
    return frozenset(names | {"threads"} if plan.startup.threads else names)


def _testers_error(case: Case, backend: str, error: Exception) -> Result:
    """A user is shown the line in their own file. For one of our testers, the traceback is kept."""
    if case.tester.file:
        message, output = mistake(error) or f"{case.tester.file}: {error}", ""
        place = site_of(error) or message
    else:
        message, output = f"the tester failed: {error!r}", traceback.format_exc(-3)
        place = repr(error)
    failure = Failure("error", "load", call=place)
    return blank_result(case, backend, "error", message, output=output, failure=failure)


@lru_cache(4096)
def _shared(items: frozenset[T]) -> frozenset[T]:
    """One object for equal sets: thousands of cases have the same calls."""
    return items


def _check_timeable(plan: PlanData, library: Library) -> None:
    for phase in plan.phases:
        if phase.times and library.timed != "all":
            if library.timed == "none":
                raise Unsupported("this backend gives no timings")
            if any(routine.traits.waits for routine in phase.routines()):
                raise Unsupported("timings of synchronising calls would mean nothing here")
