"""Remembers what keeps ending launches, so that one defect does not cost or colour many cases."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from shmemtest.execute.prepare import Prepared
from shmemtest.plan.routines import Routine
from shmemtest.results.records import FAILURES, Result

Facts = frozenset[tuple[str, object]]
_STRIKES, _EMPTY_STRIKES = 3, 2
_FAMILY_STRIKES = 6  # from then on, one strike is enough for each further routine of the family
_MOST_STRIKES = 24  # of a routine, if what its failing cases share does not set them apart


def _facts(item: Prepared) -> Facts:
    """Testers name their axes differently, so static memory is also told by the plan."""
    return frozenset((*item.case.values.items(), ("uses static", item.footprint.static > 0)))


@dataclass
class _Pattern:
    """What some cases that ended their launches in one family have in common."""

    facts: Facts
    first: Result
    strikes: Counter[Routine] = field(default_factory=Counter)

    def bars(self, routine: Routine) -> bool:
        own = self.strikes[routine]
        return own >= _STRIKES or (own > 0 and self.strikes.total() > _FAMILY_STRIKES)


class Blame:
    def __init__(self) -> None:
        self._patterns: defaultdict[str, list[_Pattern]] = defaultdict(list)  # by family
        self._overall: dict[Routine, _Pattern] = {}
        self._survived: defaultdict[Routine, set[Facts]] = defaultdict(set)
        self._hung: set[str] = set()
        self._empty_crashes: defaultdict[object, list[Result]] = defaultdict(list)
        self._balance: Counter[Routine] = Counter()  # a foundation's failures less its passes
        self._first_failure: dict[Routine, Result] = {}

    def strike(self, item: Prepared, routines: Collection[Routine], result: Result) -> None:
        """Note a launch that this case ended, in these routines."""
        facts = _facts(item)
        if result.status == "crash" and (key := _emptiness(item)):
            self._empty_crashes[key].append(result)  # that tells of the size, not of the routine
            return
        for routine in routines:
            patterns = self._patterns[routine.family]
            alike = (
                p for p in patterns if self._sets_apart(p.facts & facts, (routine, *p.strikes))
            )
            if not (pattern := next(alike, None)):
                patterns.append(pattern := _Pattern(facts, result))
            for each in (pattern, self._overall.setdefault(routine, _Pattern(facts, result))):
                each.facts &= facts
                each.strikes[routine] += 1
            if result.status == "timeout":
                self._hung.add(routine.family)

    def _sets_apart(self, facts: Facts, routines: Collection[Routine]) -> bool:
        return not any(facts <= other for each in routines for other in self._survived[each])

    def barred_as_empty(self, item: Prepared) -> Result | None:
        """The first crash, if this case moves nothing and its like keep crashing."""
        crashes = self._empty_crashes.get(_emptiness(item), []) if self._empty_crashes else []
        return crashes[0] if len(crashes) >= _EMPTY_STRIKES else None

    def barred(self, item: Prepared) -> tuple[Routine, Result] | None:
        """A routine that keeps failing in cases like this one, and the first of those."""
        for routine in sorted(item.calls.intersection(self._overall)) if self._overall else ():
            facts, overall = _facts(item), self._overall[routine]
            for pattern in self._patterns[routine.family]:
                if pattern.bars(routine) and pattern.facts <= facts:
                    return routine, pattern.first
            if overall.strikes.total() >= _MOST_STRIKES and overall.facts <= facts:
                return routine, overall.first
        return None

    def has_hung(self, item: Prepared) -> bool:
        return any(routine.family in self._hung for routine in item.subjects)

    def deadlines_only(self) -> "Blame":
        """A fresh record that still knows which families hang."""
        fresh = Blame()
        fresh._hung = set(self._hung)
        return fresh

    def note(self, item: Prepared, result: Result) -> None:
        if result.status in ("pass", "fail"):
            facts = _facts(item)
            for routine in item.subjects:
                self._survived[routine].add(facts)
        if item.case.tester.foundation and result.status in ("pass", *FAILURES):
            for routine in item.subjects:
                self._balance[routine] += -1 if result.status == "pass" else 1
                if result.status != "pass":
                    self._first_failure.setdefault(routine, result)

    def broken_support(self, item: Prepared) -> tuple[Routine, Result] | None:
        """A routine that this case only leans on, and that fails most of its own cases."""
        for routine in sorted(item.calls - item.subjects):
            if self._balance[routine] > 0 and not item.case.tester.foundation:
                return routine, self._first_failure[routine]
        return None


def _emptiness(item: Prepared) -> tuple[str, str] | None:
    case = item.case
    return (case.tester.name, case.level) if case.values.get("count") == 0 else None
