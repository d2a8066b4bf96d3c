"""Says which cases to skip because of a defect that the run has already met.

A crash or hang ends its launch, which is called a loss here. Once a routine has caused a few losses
under the same conditions, further such cases are skipped. So is a case that relies on a routine,
such as a barrier, that mostly fails its own tests.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from shmemtest.execute.execution import Advisor, Execution, Skip
from shmemtest.execute.outline import Outline
from shmemtest.plan.contract import Contract
from shmemtest.plan.routines import Routine
from shmemtest.results.records import FAILURES, Result
from shmemtest.triage.conditions import Conditions, Facts, learn_conditions

# A routine is barred after this many losses under the same conditions.
_LOSSES = 3
# Once a defect has caused more losses than this, one loss bars any other routine of its family.
_FAMILY_LOSSES = 6
# After this many losses in all, a routine is barred under whatever conditions they all share.
_MOST_LOSSES = 24
# After this many crashes with a count of 0, such cases of that tester and level are skipped.
_EMPTY_LOSSES = 2


@dataclass
class _Defect:
    """Cases that ended their launches, and the conditions that they share."""

    first: Result
    cases: list[Facts] = field(default_factory=list)
    conditions: Conditions = field(default_factory=Conditions)
    losses: Counter[Routine] = field(default_factory=Counter)

    def add(self, facts: Facts, routine: Routine) -> None:
        self.cases.append(facts)
        self.conditions = learn_conditions(self.cases)
        self.losses[routine] += 1

    def bars(self, routine: Routine) -> bool:
        own = self.losses[routine]
        return own >= _LOSSES or (own > 0 and self.losses.total() > _FAMILY_LOSSES)


class Quarantine(Advisor):
    """Takes note of each execution, and advises against cases that would fail in the same way."""

    def __init__(self, contract: Contract, hanging_families: Collection[str] = ()) -> None:
        self._names = contract.names
        self.hanging_families = set(hanging_families)
        self._by_family: defaultdict[str, list[_Defect]] = defaultdict(list)
        self._by_routine: dict[Routine, _Defect] = {}
        # The cases that passed or failed without ending their launch, by their ids.
        self._survivors: defaultdict[Routine, dict[str, Outline]] = defaultdict(dict)
        self._empty_crashes: defaultdict[tuple[str, str] | None, list[Result]] = defaultdict(list)
        # For the routines that other testers rely on, such as barriers.
        self._failures_minus_passes: Counter[Routine] = Counter()
        self._first_failure: dict[Routine, Result] = {}

    def note(self, execution: Execution) -> None:
        outline, result = execution.outline, execution.result
        if not outline or result.of_launch or outline.snippet or result.unbuilt:
            return
        if execution.evidence.ended_launch:
            self._note_lost_launch(outline, result, execution.evidence.in_progress)
        for routine in outline.subjects:
            if result.status in ("pass", "fail"):
                self._survivors[routine][result.id] = outline
            if outline.case.tester.foundation and result.status == "pass":
                self._failures_minus_passes[routine] -= 1
            elif outline.case.tester.foundation and result.status in FAILURES:
                self._failures_minus_passes[routine] += 1
                self._first_failure.setdefault(routine, result)

    def _note_lost_launch(
        self, outline: Outline, result: Result, in_progress: Collection[Routine | None]
    ) -> None:
        if result.status == "crash" and (key := _zero_count_key(outline)):
            self._empty_crashes[key].append(result)  # that tells of the size, not of the routine
            return
        calls = frozenset(filter(None, in_progress))
        if calls & outline.subjects:  # other groups may have been in any call at that moment
            calls &= outline.subjects
        elif result.status != "crash" or not calls:  # a PE may well be stuck in an innocent call
            calls = outline.subjects
        facts = _facts(outline)
        for routine in calls:
            defects = self._by_family[routine.family]
            defect = next((each for each in defects if self._explains(each, facts, routine)), None)
            if not defect:
                defects.append(defect := _Defect(result))
            defect.add(facts, routine)
            self._by_routine.setdefault(routine, _Defect(result)).add(facts, routine)
            if result.status == "timeout":
                self.hanging_families.add(routine.family)

    def _explains(self, defect: _Defect, facts: Facts, routine: Routine) -> bool:
        """Whether its conditions, widened to this case, hold for no case that has survived."""
        widened = learn_conditions([*defect.cases, facts])
        calls = {routine, *defect.losses}
        survivors = (each for call in calls for each in self._survivors[call].values())
        return not any(widened.hold_for(_facts(each)) for each in survivors)

    def reason_to_skip(self, outline: Outline) -> Skip | None:
        for routine in sorted(outline.calls.intersection(self._by_routine)):
            defects = [each for each in self._by_family[routine.family] if each.bars(routine)]
            if self._by_routine[routine].losses.total() >= _MOST_LOSSES:
                defects.append(self._by_routine[routine])
            for defect in defects:
                if defect.conditions.hold_for(_facts(outline)):
                    reason = f"{self._names[routine]} keeps crashing or hanging"
                    refused = defect.first.status == "unsupported"
                    return Skip(reason, defect.first, is_unsupported=refused)
        crashes = self._empty_crashes.get(_zero_count_key(outline), [])
        if len(crashes) >= _EMPTY_LOSSES:
            return Skip("calls with a count of 0 keep crashing", crashes[0])
        return None

    def is_likely_to_hang(self, outline: Outline) -> bool:
        return any(routine.family in self.hanging_families for routine in outline.subjects)

    def broken_support(self, outline: Outline) -> Skip | None:
        """Skips a case that relies on a routine, other than its subjects, that mostly fails."""
        for routine in sorted(outline.calls - outline.subjects):
            if self._failures_minus_passes[routine] > 0 and not outline.case.tester.foundation:
                reason = f"it relies on {self._names[routine]}, which fails"
                return Skip(reason, self._first_failure[routine])
        return None


def _facts(outline: Outline) -> Facts:
    """Testers name their axes differently, so static memory is also read from the plan."""
    return outline.case.values | {"uses static": outline.footprint.static > 0}


def _zero_count_key(outline: Outline) -> tuple[str, str] | None:
    case = outline.case
    return (case.tester.name, case.level) if case.values.get("count") == 0 else None
