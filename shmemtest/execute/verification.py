"""Makes a case's result from what its PEs found in their memory, or from how its launch ended."""

import base64
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shmemtest.backends import wire
from shmemtest.backends.launch_failure import LaunchFailure, Position
from shmemtest.errors import Unsupported
from shmemtest.execute.batch import Request
from shmemtest.execute.execution import Evidence, Execution, Setup, Skip
from shmemtest.execute.inspection import Inspection
from shmemtest.execute.interrupts import testers_deadline
from shmemtest.execute.outline import Outline, blank_result
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import PlanData, Predicate, Seen, Snippet
from shmemtest.plan.memory import View
from shmemtest.plan.routines import Routine
from shmemtest.plan.sites import mistake, site_of, site_of_function, testers_code
from shmemtest.plan.steps import Call, Capture, Replay, Require, Step, accesses
from shmemtest.results.records import FAILURES, LAUNCH, WHEN, Failure, Result

_PES_NAMED = 8


def places(ending: LaunchFailure) -> list[int]:
    """The places in their batch of the cases that the dead PEs were in; for a hang, all PEs."""
    pes = ending.culprits or ending.positions
    return sorted({position.plan for pe in pes for position in ending.positions.get(pe, ())})


def amended(execution: Execution, *details: str, **changes: Any) -> Execution:
    """The same, with more lines of detail and other changes to its result."""
    result = execution.result
    result = replace(result, details=(*result.details, *details), **changes)
    return execution._replace(result=result)


class Verifier:
    """Each method gives the `Execution` of a case that has ended in one way."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._contract = setup, setup.library.contract

    def ended(self, outline: Outline, status: str, message: str = "", **more: Any) -> Execution:
        """`more` are further fields of the result."""
        labels = self._setup.library.labels.get(outline.case.level, ())
        fields = {
            "routines": tuple(sorted({self._contract.names[call] for call in outline.subjects})),
            "labels": ("composed", *labels) if outline.composed else labels,
            "rounds": outline.rounds,
            "calls": outline.call_count if status == "pass" else 0,
        }
        backend, seed = self._setup.backend.name, self._setup.options.seed
        result = blank_result(outline.case, backend, status, message, **fields | more)
        return Execution(
            outline.case, result, outline, seed=seed, ran=status in ("pass", *FAILURES)
        )

    def failed(self, outline: Outline, failure: Failure, message: str, **more: Any) -> Execution:
        status = failure.kind if failure.kind in ("crash", "timeout", "error") else "fail"
        return self.ended(outline, status, message, failure=failure, **more)

    def skipped(self, outline: Outline, skip: Skip) -> Execution:
        cause = skip.because_of
        if cause.status == "unsupported":
            return self.ended(outline, "unsupported", cause.message)
        message = f"{skip.reason}: see {cause.id}"
        return self.ended(outline, "not_run", message, caused_by=cause.id, avoided_call=skip.call)

    def compiled(self, outline: Outline, snippet: Snippet, refusal: str | None) -> Execution:
        """For a case that only has to compile against the library's headers."""
        if not refusal:
            return self.ended(outline, "pass", routines=snippet.names)
        failure = Failure("unbuilt", routine=snippet.names[0], family=snippet.family)
        message = f"{' or '.join(snippet.names)} does not compile: {refusal}"
        return self.failed(outline, failure, message, rule=snippet.rule, routines=snippet.names)

    def unbuilt(self, outline: Outline, routine: Routine, why: str) -> Execution:
        name = self._contract.names[routine]
        failure = Failure("unbuilt", routine=name, family=routine.family)
        return self.failed(outline, failure, f"{name} {why}")._replace(ran=False)

    def checked(
        self, outline: Outline, request: Request, inspections: Sequence[Inspection]
    ) -> Execution:
        """For a case that ran to its end. `inspections` has one for each PE."""
        wrong = {pe: found["wrong"] for pe, found in enumerate(inspections) if "wrong" in found}
        if wrong:
            pe, first = next(iter(wrong.items()))
            text, rule = first.pop("text"), first.pop("rule")
            execution = self.failed(outline, Failure(**first, pe=pe), f"PE {pe}: {text}", rule=rule)
            if len(wrong) > 1:
                told = f"Wrong on PEs {_listed(wrong)} of {len(inspections)}."
                execution = amended(execution, told)
            reported = (found["evidence"] for found in inspections if "evidence" in found)
            writers, not_just_late = next(reported, ((), False))
            routines = frozenset(Routine(*writer) for writer in writers)
            return execution._replace(evidence=Evidence(routines, not_just_late))
        if not outline.has_predicates:
            return self.ended(outline, "pass")
        try:
            timeout, built_in = self._setup.options.timeout, outline.case.tester.built_in
            with testers_deadline(timeout, built_in=built_in), testers_code():
                return self._apply_predicates(outline, request.plan(self._contract), inspections)
        except Unsupported as reason:
            return self.ended(outline, "unsupported", str(reason))
        except Exception as error:
            told = mistake(error) or f"the tester's check failed: {error!r}"
            return self.failed(outline, Failure("error", "check", call=site_of(error)), told)

    def _apply_predicates(
        self, outline: Outline, plan: PlanData, inspections: Sequence[Inspection]
    ) -> Execution:
        observations, histograms = [], {}
        for number, predicate in enumerate(plan.predicates):
            said = predicate.judge(*_seen(predicate, number, inspections))
            site = site_of_function(predicate.judge)
            if wanted := _other_answer_wanted(predicate, said):
                told = f"{site or 'the tester'}: the function returned {said!r:.60}, not {wanted}"
                return self.failed(outline, Failure("error", "check", call=site), told)
            if isinstance(said, bool | np.bool_):
                said = None if said else f"{site or 'the tester'}: the judge returned False"
            if predicate.title:
                histograms[predicate.title] = {name: int(times) for name, times in said.items()}
            elif said and predicate.binding:
                failure = Failure("judged", check=number)
                return self.failed(
                    outline, failure, said, rule=predicate.rule, histograms=histograms
                )
            elif said:
                observations.append(f"{predicate.rule}: {said}")
        observation = "; ".join(dict.fromkeys(observations))
        return self.ended(outline, "pass", observation=observation, histograms=histograms)

    def interrupted(
        self, outline: Outline, plan: PlanData, place: int, ending: LaunchFailure
    ) -> Execution:
        """For the case at `place` in the batch that was running when the launch ended."""
        positions = tuple(
            (pe, position)
            for pe in ending.culprits or ending.positions
            for position in ending.positions.get(pe, ())
            if position.plan == place
        )
        steps = [_step_at(plan, pe, position) for pe, position in positions]
        in_progress = tuple(step.routine if isinstance(step, Call) else None for step in steps)
        evidence = Evidence(in_progress=in_progress, positions=positions)
        if ending.kind == "refused":
            reasons = (step.reason for step in steps if isinstance(step, Require))
            refusal = self.ended(
                outline, "unsupported", ending.text or next(reasons, "the library refused")
            )
            return refusal._replace(evidence=evidence)

        doing = {pe: self._doing(plan, place, pe, at) for pe, at in ending.positions.items()}
        told = [f"PE {pe} {how} {doing.get(pe, '')}".strip() for pe, how in ending.culprits.items()]
        if ending.kind in ("timeout", "crash") and not told:
            inside = [pe for pe, at in ending.positions.items() if at and at[0].plan == place]
            # A PE with no step of its own only waits for the others to end a timed sample.
            inside.sort(key=lambda pe: _step_at(plan, pe, ending.positions[pe][0]) is None)
            verb = "is stuck" if ending.kind == "timeout" else "was"
            told = [f"PE {pe} {verb} {doing[pe]}" for pe in inside[:1]]
        # Beside a PE that is in a graph, one in a barrier only waits for it.
        replays = any(isinstance(step, Replay) for step in steps)
        calls = [c for c in in_progress if c and not (replays and c.traits.kind == "sync")]
        call = min(calls, key=lambda routine: routine not in outline.subjects, default=None)
        failure = _failure_of(ending, self._contract.names[call] if call else "")
        execution = self.failed(outline, failure, _message(ending, told), output=ending.output)
        return amended(execution, *_who_does_what(doing))._replace(evidence=evidence)

    def of_launch(self, outline: Outline, ending: LaunchFailure) -> Execution:
        """For a launch that ended outside its cases, of which `outline` is one.

        That is the case's own result only if the start and the end are what it tests.
        """
        told = [f"PE {pe} {how}" for pe, how in ending.culprits.items()]
        message = f"{WHEN[ending.during]}: {_message(ending, told)}"
        fields: dict[str, Any] = {
            "failure": _failure_of(ending),
            "rule": "" if ending.kind == "error" else "API-3",
            "output": ending.output,
        }
        execution = self.ended(outline, ending.kind, message, **fields)
        tests_start_and_end = outline.startup.alone and "API-3" in outline.rules
        if tests_start_and_end and ending.during in ("start", "stop"):
            return execution
        pes, backend = outline.case.pes, self._setup.backend.name
        name = f"{LAUNCH}@{ending.during}/host/pes={pes}"
        if outline.startup.heap_size:
            name += f",heap={outline.startup.heap_size}"
        if outline.startup.threads:
            name += ",threads=yes"
        if outline.startup.heap_skip or outline.startup.mpi_first or outline.startup.thread_level:
            name += f",amid={outline.case.amid}"
        result = Result(name, LAUNCH, backend, "host", pes, ending.kind, message, **fields)
        return execution._replace(result=result, ran=False)

    def _doing(self, plan: PlanData, place: int, pe: int, positions: list[Position]) -> str:
        """Where a PE is, in words."""
        if not positions:
            return "outside any step"
        if positions[0].plan != place:
            return f"at {'a later' if positions[0].plan > place else 'an earlier'} case"
        texts = []
        for position in positions:
            step = _step_at(plan, pe, position)
            phase = plan.phases[position.phase]
            text = _described(step, self._contract, pe) if step else f"its {phase.kind} phase"
            texts.append(f"{text} (group {position.group})" if phase.groups > 1 else text)
        return "in " + ", ".join(texts)


def _other_answer_wanted(predicate: Predicate, said: object) -> str:
    """What the predicate's function must return, if `said` is something else. Otherwise ""."""
    if predicate.title:
        return "" if isinstance(said, Mapping) else "a mapping of outcomes to counts"
    if predicate.binding:
        is_verdict = isinstance(said, str | bool | np.bool_ | None)
        return "" if is_verdict else "a text, None, True or False"
    return "" if isinstance(said, str | None) else "a text or None"


def _step_at(plan: PlanData, pe: int, position: Position) -> Step | None:
    lane = plan.phases[position.phase].lanes.get((pe, position.group), [])
    return wire.step_at(lane, position.step)


def _message(ending: LaunchFailure, of_pes: Sequence[str]) -> str:
    return "; ".join(text for text in (ending.text, *of_pes[:2]) if text)


def _who_does_what(doing: dict[int, str]) -> list[str]:
    """A line for each place that some PEs are in, if there are several PEs."""
    alike = defaultdict(list)
    for pe, text in doing.items():
        alike[text].append(pe)
    lines = [f"{'PEs' if pes[1:] else 'PE'} {_listed(pes)}: {text}" for text, pes in alike.items()]
    return lines[:_PES_NAMED] if len(doing) > 1 else []


def _failure_of(ending: LaunchFailure, call: str = "") -> Failure:
    pe, how = next(iter(ending.culprits.items()), (None, None))
    signal = how.signal if how else ""
    failure = Failure(ending.kind, ending.during, routine=call, call=call, pe=pe, signal=signal)
    return replace(failure, machine_limit=ending.machine_limit)


def _seen(predicate: Predicate, number: int, inspections: Sequence[Inspection]) -> list[Seen]:
    """The contents of a predicate's views on each PE, which the workers sent as text."""
    return [
        {
            pe: np.frombuffer(
                base64.b64decode(inspections[pe]["seen"][number][place]), view.dtype.numpy
            ).reshape(view.shape)
            for pe in predicate.pes
        }
        for place, view in enumerate(predicate.views)
    ]


def _listed(pes: Collection[int]) -> str:
    named = ", ".join(map(str, list(pes)[:_PES_NAMED]))
    return f"{named}, ..." if len(pes) > _PES_NAMED else named


def _described(step: Step, contract: Contract, pe: int) -> str:
    """A step as a call in C would look."""
    if isinstance(step, Capture | Replay):
        return f"the {type(step).__name__.lower()} of graph {step.graph}"
    if not isinstance(step, Call):
        read, written = accesses(step)
        views = dict.fromkeys(_argument(view, pe) for view in (*written, *read))
        return f"{type(step).__name__.lower()}({', '.join(views)})"
    arguments = [] if step.ctx is None else [str(step.ctx)]
    for param, arg in zip(step.routine.traits.params, step.args, strict=True):
        text = _argument(arg, pe)
        arguments.append(text if text.startswith(param.name) else f"{param.name}={text}")
    return f"{contract.names[step.routine]}({', '.join(arguments)})"


def _argument(arg: object, pe: int) -> str:
    if isinstance(arg, View) and arg.buffer.name == "constant":
        return str(arg.of(pe).array())
    return "NULL" if arg is None else str(arg)
