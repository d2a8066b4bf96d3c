"""Remembers which routines are broken, so that one defect does not cost or colour many cases."""

from collections import Counter, defaultdict
from collections.abc import Collection

from shmemtest.plan.routines import Routine
from shmemtest.run.prepare import Prepared
from shmemtest.suite.result import FAILURES, Result

_STRIKES = 3
_FAMILY_STRIKES = 6  # from then on, one strike is enough for each further routine of the family
_EMPTY_STRIKES = 2


class Blame:
    def __init__(self) -> None:
        self._strikes: Counter[Routine | str] = Counter()
        self._barred: dict[Routine, Result] = {}
        self._hung: set[str] = set()
        self._empty_crashes: defaultdict[object, list[Result]] = defaultdict(list)
        self._balance: Counter[Routine] = Counter()  # a foundation's failures less its passes
        self._first_failure: dict[Routine, Result] = {}

    def strike(self, routines: Collection[Routine], result: Result) -> None:
        """Note a launch that ended in these routines."""
        for routine in routines:
            self._strikes.update((routine, routine.family))
            worn_out = self._strikes[routine.family] > _FAMILY_STRIKES
            if self._strikes[routine] >= _STRIKES or worn_out:
                self._barred.setdefault(routine, result)
            if result.status == "timeout":
                self._hung.add(routine.family)

    def strike_empty(self, item: Prepared, result: Result) -> bool:
        """Note a crash if its case moves nothing: that tells of the size, not of the routine."""
        if key := _emptiness(item):
            self._empty_crashes[key].append(result)
        return bool(key)

    def barred_as_empty(self, item: Prepared) -> Result | None:
        """The first crash, if this case moves nothing and its like keep crashing."""
        crashes = self._empty_crashes.get(_emptiness(item), []) if self._empty_crashes else []
        return crashes[0] if len(crashes) >= _EMPTY_STRIKES else None

    def barred(self, item: Prepared) -> tuple[Routine, Result] | None:
        """A routine of this case that is not to be called again, and the case that showed it."""
        routines = sorted(item.calls.intersection(self._barred)) if self._barred else []
        return (routines[0], self._barred[routines[0]]) if routines else None

    def has_hung(self, item: Prepared) -> bool:
        return any(routine.family in self._hung for routine in item.subjects)

    def deadlines_only(self) -> "Blame":
        """A fresh record that still knows which families hang."""
        fresh = Blame()
        fresh._hung = set(self._hung)
        return fresh

    def note(self, item: Prepared, result: Result) -> None:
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
