"""Turns the PEs' inspections, or a launch failure, into a case's result."""

import base64
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from shmemtest.backends import wire
from shmemtest.backends.base import Library
from shmemtest.backends.launch_failure import LaunchFailure, Position
from shmemtest.errors import Unsupported
from shmemtest.execute.batch import Request
from shmemtest.execute.inspection import Inspection
from shmemtest.execute.prepare import Prepared, blank_result
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import PlanData, Predicate, Seen, Snippet
from shmemtest.plan.memory import View
from shmemtest.plan.routines import Routine
from shmemtest.plan.sites import mistake, testers_code
from shmemtest.plan.steps import Call, Require, Step, accesses
from shmemtest.results.records import LAUNCH, Failure, Result
from shmemtest.triage.localisation import Evidence

_PES_NAMED = 8
_WHEN = {
    "start": "at start-up",
    "load": "before a batch of cases",
    "check": "after a batch of cases",
    "stop": "in finalize",
}


def places(launch_failure: LaunchFailure) -> list[int]:
    """The places in their batch of the cases that the culprits are in, or with none, all PEs."""
    pes = launch_failure.culprits or launch_failure.positions
    return sorted(
        {position.plan for pe in pes for position in launch_failure.positions.get(pe, ())}
    )


def steps_in_progress(
    plan: PlanData, place: int, launch_failure: LaunchFailure
) -> list[Step | None]:
    """Those of the culprits, or with none of all PEs, in the case at `place`."""
    return [
        _step_at(plan, pe, position)
        for pe in launch_failure.culprits or launch_failure.positions
        for position in launch_failure.positions.get(pe, ())
        if position.plan == place
    ]


def _step_at(plan: PlanData, pe: int, position: Position) -> Step | None:
    lane = plan.phases[position.phase].lanes.get((pe, position.group), [])
    return wire.step_at(lane, position.step)


class ResultMaker:
    def __init__(self, backend: str, library: Library) -> None:
        self._backend, self._library, self._contract = backend, library, library.contract
        self.evidence: dict[str, Evidence] = {}
        """By the id of a failing case."""

    def result(self, item: Prepared, status: str, message: str = "") -> Result:
        result = blank_result(item.case, self._backend, status, message)
        result.routines = tuple(sorted({self._contract.names[call] for call in item.subjects}))
        result.labels = ("composed",) * item.composed + self._library.labels.get(result.level, ())
        result.rounds, result.calls = item.rounds, item.call_count * (status == "pass")
        return result

    def failure(self, item: Prepared, failure: Failure, message: str, rule: str = "") -> Result:
        status = failure.kind if failure.kind in ("crash", "timeout", "error") else "fail"
        result = self.result(item, status, message)
        families = "+".join(sorted({call.family for call in item.subjects}))
        words = dict.fromkeys(filter(None, (status, failure.kind, rule)))
        if item.case.tester.generated:  # its parts have other calls, and rely on other rules
            families, words = "", {status: None}
        result.failure, result.rule = failure, rule
        result.cause = " ".join(filter(None, (result.tester, families, *words)))
        return result

    def compiled(self, item: Prepared, snippet: Snippet, refusal: str | None) -> Result:
        result = self.result(item, "pass")
        if refusal:
            failure = Failure("unbuilt", routine=snippet.names[0], family=snippet.family)
            message = f"{' or '.join(snippet.names)} does not compile: {refusal}"
            result = self.failure(item, failure, message, snippet.rule)
            result.cause = f"{snippet.family or snippet.names[0]} does not compile"
        result.routines = snippet.names
        return result

    def checked(
        self, item: Prepared, request: Request, inspections: Sequence[Inspection]
    ) -> Result:
        wrong = {
            pe: inspection["wrong"]
            for pe, inspection in enumerate(inspections)
            if "wrong" in inspection
        }
        if wrong:
            pe, first = next(iter(wrong.items()))
            text, rule = first.pop("text"), first.pop("rule")
            for writers, certain in [
                each["evidence"] for each in inspections if "evidence" in each
            ][:1]:
                routines = frozenset(Routine(*writer) for writer in writers)
                self.evidence[item.case.id] = Evidence(routines, certain)
            result = self.failure(item, Failure(**first, pe=pe), f"PE {pe}: {text}", rule)
            if len(wrong) > 1:
                result.details.append(f"Wrong on PEs {_listed(wrong)} of {len(inspections)}.")
            return result
        if not item.has_predicates:
            return self.result(item, "pass")
        try:
            with testers_code():
                return self._judged(item, request.plan(self._contract), inspections)
        except Unsupported as reason:
            return self.result(item, "unsupported", str(reason))
        except Exception as error:
            told = mistake(error) or f"the tester's check failed: {error!r}"
            return self.failure(item, Failure("error", "check"), told)

    def _judged(self, item: Prepared, plan: PlanData, inspections: Sequence[Inspection]) -> Result:
        result, observations, histograms = self.result(item, "pass"), list[str](), {}
        for number, predicate in enumerate(plan.predicates):
            said = predicate.judge(*_seen(predicate, number, inspections))
            if predicate.title:
                histograms[predicate.title] = {name: int(times) for name, times in said.items()}
            elif said and predicate.binding:
                result, observations = (
                    self.failure(item, Failure("judged", check=number), said, predicate.rule),
                    [],
                )
                break
            elif said:
                observations.append(f"{predicate.rule}: {said}")
        result.observation, result.histograms = "; ".join(dict.fromkeys(observations)), histograms
        return result

    def interrupted(
        self, item: Prepared, plan: PlanData, place: int, launch_failure: LaunchFailure
    ) -> Result:
        """The result of the case at `place` in the batch that the launch failure ended."""
        steps = steps_in_progress(plan, place, launch_failure)
        if launch_failure.kind == "refused":
            reasons = (step.reason for step in steps if isinstance(step, Require))
            return self.result(item, "unsupported", next(reasons, "the library refused"))
        doing = {
            pe: self._doing(plan, place, pe, at) for pe, at in launch_failure.positions.items()
        }
        told = [
            f"PE {pe} {how} {doing.get(pe, '')}".strip()
            for pe, how in launch_failure.culprits.items()
        ]
        if launch_failure.kind in ("timeout", "crash") and not told:
            inside = [
                pe for pe, at in launch_failure.positions.items() if at and at[0].plan == place
            ]
            # A PE with no step of its own only waits for the others to end a timed sample.
            inside.sort(key=lambda pe: _step_at(plan, pe, launch_failure.positions[pe][0]) is None)
            verb = "is stuck" if launch_failure.kind == "timeout" else "was"
            told = [f"PE {pe} {verb} {doing[pe]}" for pe in inside[:1]]
        message = "; ".join(filter(None, (launch_failure.text, *told[:2])))
        calls = [step.routine for step in steps if isinstance(step, Call)]
        call = min(calls, key=lambda routine: routine not in item.subjects, default=None)
        failure = _failure_of(launch_failure, self._contract.names[call] if call else "")
        result = self.failure(item, failure, message)
        if call and launch_failure.kind == "crash":
            self.evidence[result.id] = Evidence(frozenset([call]), certain=True)
        elif unwaiting := [c for c in calls if not (c.traits.waits or c.traits.kind == "ordering")]:
            self.evidence[result.id] = Evidence(
                frozenset(unwaiting), launch_failure.kind == "timeout"
            )
        result.output = launch_failure.output
        if len(doing) > 1:
            alike = defaultdict(list)
            for pe, text in doing.items():
                alike[text].append(pe)
            result.details = [
                f"PE{'s' * (len(pes) > 1)} {_listed(pes)}: {text}" for text, pes in alike.items()
            ][:_PES_NAMED]
        return result

    def of_launch(self, item: Prepared, launch_failure: LaunchFailure) -> Result:
        """For a launch failure outside the cases of the launch that `item` is in.

        It is the result of that case only if the case's very rule is the start and the end.
        """
        told = [f"PE {pe} {how}" for pe, how in launch_failure.culprits.items()]
        message = f"{_WHEN[launch_failure.during]}: " + "; ".join(
            filter(None, (launch_failure.text, *told[:2]))
        )
        result = self.result(item, launch_failure.kind, message)
        if not (
            item.startup.alone
            and "API-3" in item.rules
            and launch_failure.during in ("start", "stop")
        ):
            threads, heap = item.startup.threads, item.startup.heap_size
            axes = f"pes={result.pes}" + f",heap={heap}" * bool(heap) + ",threads=yes" * threads
            name = f"{LAUNCH}@{launch_failure.during}/host/{axes}"
            result = Result(
                name, LAUNCH, self._backend, "host", result.pes, launch_failure.kind, message
            )
        result.failure = _failure_of(launch_failure)
        result.rule = "" if launch_failure.kind == "error" else "API-3"
        result.cause, result.output = (
            f"{launch_failure.kind} {_WHEN[launch_failure.during]}",
            launch_failure.output,
        )
        return result

    def not_run(self, item: Prepared, reason: str, cause: Result) -> Result:
        result = self.result(item, "not_run", f"{reason}: see {cause.id}")
        result.caused_by = cause.id
        return result

    def _doing(self, plan: PlanData, place: int, pe: int, positions: list[Position]) -> str:
        if not positions:
            return "outside any step"
        if positions[0].plan != place:
            return f"at {'a later' if positions[0].plan > place else 'an earlier'} case"
        texts = []
        for position in positions:
            step = _step_at(plan, pe, position)
            phase = plan.phases[position.phase]
            text = _described(step, self._contract, pe) if step else f"its {phase.kind} phase"
            texts.append(text + (f" (group {position.group})" if phase.groups > 1 else ""))
        return "in " + ", ".join(texts)


def _failure_of(launch_failure: LaunchFailure, routine: str = "") -> Failure:
    pe, ending = next(iter(launch_failure.culprits.items()), (None, None))
    return Failure(
        launch_failure.kind,
        launch_failure.during,
        routine,
        pe=pe,
        signal=ending.signal if ending else "",
    )


def _seen(predicate: Predicate, number: int, inspections: Sequence[Inspection]) -> list[Seen]:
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
    return ", ".join(map(str, list(pes)[:_PES_NAMED])) + ", ..." * (len(pes) > _PES_NAMED)


def _described(step: Step, contract: Contract, pe: int) -> str:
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
