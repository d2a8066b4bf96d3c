"""Keeps generated cases away from defects that are listed, or that the run has found."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shmemtest.config.entry import Entry
from shmemtest.config.expectations import Listed
from shmemtest.errors import Unsupported
from shmemtest.fuzz.tester import operations, spelt
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import PlanData
from shmemtest.plan.facts import CallReader, Facts
from shmemtest.plan.routines import Routine
from shmemtest.results.records import Result
from shmemtest.suite.axes import AMID
from shmemtest.suite.tester import Case
from shmemtest.triage.conditions import Conditions, learn_conditions

_FOUND = "what this run found"
_MOST_PROBES = 2  # of the operations that are taken out of one program, so many run alone
_MOST_TRIES = 4
_HARMLESS = {"unwritten", "stale", "misplaced", "wrong"}


class _Obstacle(NamedTuple):
    """A defect that a case would meet."""

    reason: str
    is_harmless: bool
    """It only gives wrong data, each time: it neither costs a launch nor spoils another case."""


def _obstacle(entry: Entry) -> _Obstacle:
    only_wrong_data = bool(entry.symptoms) and _HARMLESS.issuperset(entry.symptoms)
    return _Obstacle(entry.reason, only_wrong_data and not entry.race)


class _PlannedCase(Case):
    """A case whose first user gets the plan that steering has read, and need not make it again."""

    __slots__ = ("_plans",)

    def __init__(self, case: Case) -> None:
        super().__init__(case.tester, case.level, case.values, case.preset)
        self._plans: dict[tuple[Contract, int], PlanData] = {}

    def keep_plan(self, contract: Contract, seed: int) -> PlanData:
        plan = self._plans[contract, seed] = self.plan(contract, seed)
        return plan

    def plan(self, contract: Contract, seed: int, *timing: int, **named: int) -> PlanData:
        kept = self._plans.pop((contract, seed), None)
        return kept or super().plan(contract, seed, *timing, **named)


class Steering:
    """Takes out of each program the calls that meet a defect's conditions, and no others."""

    def __init__(self, listed: Listed, contract: Contract, seed: int = 0) -> None:
        """`seed` is the one with which the cases will be run."""
        self._listed, self._contract, self._seed = listed, contract, seed
        self._entries = [entry for entry in listed.entries if not entry.during]
        self._about: dict[Routine, list[Entry]] = {}
        self._failing: defaultdict[tuple[str, str], list[Facts]] = defaultdict(list)
        self._found: defaultdict[str, dict[str, Conditions]] = defaultdict(dict)  # by family
        self.avoided = Counter[str]()
        """Operations and points that were left out, by the reason."""

    def avoid(self, status: str, failing: Sequence[Facts], passing: Sequence[Facts]) -> None:
        """Adds a finding, by the calls of one family that failed as it was shrunk.

        A defect that shows again with another value of some fact does not depend on that fact.
        """
        family = failing[0]["family"]
        self._failing[family, status] += failing
        calls = self._failing[family, status]
        self._found[family][status] = learn_conditions(calls, passing, aim="narrow")

    def steered(self, case: Case) -> list[Case]:
        """The cases to run in place of this one.

        A harmless defect is still met by points, and by single operations. Their failures can be
        told from it, so another symptom of the same call does not go unseen.
        """
        obstacles = self._obstacles(case := _PlannedCase(case))
        if not case.tester.generated:
            harmful = [each.reason for each in obstacles.values() if not each.is_harmless]
            self.avoided.update(harmful[:1])
            return [] if harmful else [case]
        if not obstacles:
            return [case]
        harmless = [n for n, each in obstacles.items() if each.is_harmless and n is not None]
        alone = [_PlannedCase(case.changed(only=str(number))) for number in harmless[:_MOST_PROBES]]
        probes = [
            each for each in alone if all(o.is_harmless for o in self._obstacles(each).values())
        ]
        return [*self._without_obstacles(case, obstacles), *probes]

    def _without_obstacles(
        self, case: Case, obstacles: dict[int | None, _Obstacle]
    ) -> Iterator[Case]:
        """What is left of a program, if anything. With fewer operations it may need other syncs."""
        for _ in range(_MOST_TRIES):
            self.avoided.update(each.reason for each in obstacles.values())
            kept = [op.number for op in operations(case) if op.number not in obstacles]
            if not kept:
                return
            if None in obstacles:
                # The call is at the program's end, such as one that destroys a context, or
                # among those that surround it.
                case = case.changed(plain="static+ctx+handover", amid=AMID.default)
            case = _PlannedCase(case.changed(only=spelt(kept)))
            if not (obstacles := self._obstacles(case)):
                yield case
                return

    def admits(self, case: Case, failure: Result) -> bool:
        """For shrinking, which must not slip from a new defect into a known one."""
        if self._listed.excusing(failure):
            return False
        return not (case.tester.generated and self._obstacles(_PlannedCase(case)))

    def _obstacles(self, case: _PlannedCase) -> dict[int | None, _Obstacle]:
        """By the number of the operation that meets each; or by None, if no operation does."""
        entries = {entry for entry in self._entries if entry.covers_case(case.id)}
        found: dict[int | None, _Obstacle] = {}
        for entry in self._entries:
            if entry in entries and not entry.names_calls and entry.levels.match(case.level):
                whole = [op.number for op in operations(case)] if case.tester.generated else [None]
                return dict.fromkeys(whole, _obstacle(entry)._replace(is_harmless=False))
        if not (self._found or any(entry.names_calls for entry in entries)):
            return found
        try:
            reader = CallReader(case.keep_plan(self._contract, self._seed))
        except Unsupported:
            return found
        for site, call in reader.calls:
            if call.operation in found and not found[call.operation].is_harmless:
                continue
            about = [entry for entry in self._entries_about(call.routine) if entry in entries]
            findings = self._found.get(call.routine.family, {}).values()
            if not (about or findings):
                continue
            facts = reader.facts(site)
            met = [_obstacle(entry) for entry in about if entry.covers_call(facts, case.level)]
            met += [_Obstacle(_FOUND, False) for each in findings if each.hold_for(facts)]
            for obstacle in met:
                if found.setdefault(call.operation, obstacle).is_harmless:
                    found[call.operation] = obstacle
        return found

    def _entries_about(self, routine: Routine) -> list[Entry]:
        if routine not in self._about:
            names = (self._contract.names[routine], routine.family)
            about = (e for e in self._entries if e.names_calls and e.routines.match(*names))
            self._about[routine] = list(about)
        return self._about[routine]
