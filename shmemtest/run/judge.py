"""Turns the PEs' verdicts, or an incident, into a case's result."""

import base64
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from shmemtest.backends.base import Library
from shmemtest.backends.stage import FINISHED
from shmemtest.errors import Unsupported
from shmemtest.plan.describe import describe_step
from shmemtest.plan.expectations import Predicate, Seen
from shmemtest.plan.plan import Plan
from shmemtest.plan.routines import Routine
from shmemtest.plan.steps import Step
from shmemtest.run.batch import Incident, Position, Request
from shmemtest.run.prepare import Prepared, blank_result
from shmemtest.run.verdict import Verdict
from shmemtest.suite.result import Result

_PES_NAMED = 8


def suspect(incident: Incident) -> int:
    """The place in its batch of the case to blame: the culprit's, or else the earliest."""
    for pes in (incident.culprits, incident.positions):
        places = [position.plan for pe in pes for position in incident.positions.get(pe, ())]
        if places:
            return min(places)
    return 0


def step_at(plan: Plan, pe: int, position: Position) -> Step | None:
    lane = plan.phases[position.phase].lanes.get((pe, position.group), [])
    if not FINISHED < position.step < len(lane):
        return None
    step = lane[position.step]
    if step.op in ("leave", "end"):  # a polling loop is best known by the call that it repeats
        before = reversed(lane[: position.step])
        return next((each for each in before if isinstance(each.op, Routine)), step)
    return step


def calls_in_progress(plan: Plan, place: int, incident: Incident) -> set[Routine]:
    """What the culprits, or with none all PEs, were calling in the case at `place`."""
    steps = [
        step_at(plan, pe, position)
        for pe in incident.culprits or incident.positions
        for position in incident.positions.get(pe, ())
        if position.plan == place
    ]
    return {step.op for step in steps if step and isinstance(step.op, Routine)}


class Judge:
    def __init__(self, backend: str, library: Library) -> None:
        self._backend, self._library, self._contract = backend, library, library.contract

    def result(self, item: Prepared, status: str, message: str = "") -> Result:
        result = blank_result(item.case, self._backend, status, message)
        result.routines = tuple(sorted({self._contract.names[call] for call in item.subjects}))
        result.labels = ("composed",) * item.composed + self._library.labels.get(result.level, ())
        result.rounds = item.rounds
        return result

    def failure(
        self, item: Prepared, status: str, message: str, kind: str, rule: str = ""
    ) -> Result:
        result = self.result(item, status, message)
        families = "+".join(sorted({call.family for call in item.subjects}))
        result.rule = rule
        result.cause = " ".join(filter(None, (result.tester, families, status, kind, rule)))
        return result

    def checked(self, item: Prepared, request: Request, verdicts: Sequence[Verdict]) -> Result:
        wrong = {pe: verdict["wrong"] for pe, verdict in enumerate(verdicts) if "wrong" in verdict}
        if wrong:
            pe, first = next(iter(wrong.items()))
            message = "; ".join(filter(None, (f"PE {pe}: {first['text']}", first["origin"])))
            result = self.failure(item, "fail", message, first["kind"], first["rule"])
            if len(wrong) > 1:
                result.details.append(f"Wrong on PEs {_listed(wrong)} of {len(verdicts)}.")
            return result
        if not item.judged:
            return self.result(item, "pass")
        try:
            return self._judged(item, request.plan(self._contract), verdicts)
        except Unsupported as reason:
            return self.result(item, "unsupported", str(reason))
        except Exception as error:
            return self.failure(item, "error", f"the tester's check failed: {error!r}", "check")

    def _judged(self, item: Prepared, plan: Plan, verdicts: Sequence[Verdict]) -> Result:
        observations = []
        for number, predicate in enumerate(plan.predicates):
            text = predicate.judge(*_seen(predicate, number, verdicts))
            if text and predicate.binding:
                return self.failure(item, "fail", text, "judged", predicate.rule)
            if text:
                observations.append(f"{predicate.rule}: {text}")
        result = self.result(item, "pass")
        result.observation = "; ".join(observations)
        return result

    def interrupted(self, item: Prepared, plan: Plan, place: int, incident: Incident) -> Result:
        """The result of the case at `place` in the batch that the incident ended."""
        if incident.kind == "refused":
            steps = (
                step_at(plan, pe, position)
                for pe in incident.culprits
                for position in incident.positions[pe]
            )
            reasons = [step.args[3] for step in steps if step and step.op == "require"]
            return self.result(
                item, "unsupported", reasons[0] if reasons else "the library refused"
            )
        doing = {pe: self._doing(plan, place, pe, at) for pe, at in incident.positions.items()}
        told = [
            f"PE {pe} {how} {doing.get(pe, '')}".strip() for pe, how in incident.culprits.items()
        ]
        if incident.kind == "timeout" and not told:
            stuck = [pe for pe, text in doing.items() if text.startswith("in ")]
            told = [f"PE {pe} is stuck {doing[pe]}" for pe in stuck[:1]]
        message = "; ".join(filter(None, (incident.text, *told[:2])))
        result = self.failure(item, incident.kind, message, "")
        result.output = incident.output
        if len(doing) > 1:
            alike = defaultdict(list)
            for pe, text in doing.items():
                alike[text].append(pe)
            result.details = [
                f"PE{'s' * (len(pes) > 1)} {_listed(pes)}: {text}" for text, pes in alike.items()
            ][:_PES_NAMED]
        return result

    def outside_case(self, item: Prepared, incident: Incident, when: str) -> Result:
        """The result for an incident while the library starts or ends."""
        told = [f"PE {pe} {how}" for pe, how in incident.culprits.items()]
        message = f"{when}: " + "; ".join(filter(None, (incident.text, *told[:2])))
        result = self.result(item, incident.kind, message)
        result.rule = "" if incident.kind == "error" else "API-3"
        result.cause, result.output = f"{incident.kind} {when}", incident.output
        return result

    def _doing(self, plan: Plan, place: int, pe: int, positions: list[Position]) -> str:
        if not positions:
            return "outside any step"
        if positions[0].plan != place:
            return f"at {'a later' if positions[0].plan > place else 'an earlier'} case"
        texts = []
        for position in positions:
            step = step_at(plan, pe, position)
            phase = plan.phases[position.phase]
            text = describe_step(step, self._contract, pe) if step else f"its {phase.kind} phase"
            texts.append(text + (f" (group {position.group})" if phase.groups > 1 else ""))
        return "in " + ", ".join(texts)


def _seen(predicate: Predicate, number: int, verdicts: Sequence[Verdict]) -> list[Seen]:
    return [
        {
            pe: np.frombuffer(
                base64.b64decode(verdicts[pe]["seen"][number][place]), view.dtype.numpy
            ).reshape(view.shape)
            for pe in predicate.pes
        }
        for place, view in enumerate(predicate.views)
    ]


def _listed(pes: Collection[int]) -> str:
    return ", ".join(map(str, list(pes)[:_PES_NAMED])) + ", ..." * (len(pes) > _PES_NAMED)
