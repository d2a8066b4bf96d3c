"""Selectors that name routines of the library: `shmem_long_sum_to_all`, `'nvshmemx_*_block'`."""

import re
from collections.abc import Iterable

from shmemtest.errors import Unsupported, unknown
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import PlanData
from shmemtest.suite import factory
from shmemtest.suite.files import is_file
from shmemtest.suite.query import Globs, is_glob
from shmemtest.suite.tester import Case, Tester

_LIBRARY_PREFIX = re.compile(r"[a-z]*shmem|\w+::", re.IGNORECASE)


def names_routines(selector: str) -> bool:
    """Whether it begins as a library's names do. A tester of the same name comes first."""
    if not _LIBRARY_PREFIX.match(selector) or "/" in selector or is_file(selector):
        return False
    return not (factory.is_tester_name(selector) or Globs([selector]).match(*factory.testers()))


class RoutineSelector:
    """Picks the cases that call some routines, which only their plans can tell.

    Nearly every case calls a routine such as a barrier. For those that other testers rely on, it
    picks only the cases of their own testers.
    """

    def __init__(self, selector: str, contract: Contract) -> None:
        self._contract, self._names = contract, Globs([selector])
        self._routines = {each for each, name in contract.names.items() if self._names.match(name)}
        if not self._routines:
            hints = () if is_glob(selector) else contract.names.values()
            raise unknown("routine of this backend's library", selector, hints)
        self._families = {routine.family for routine in self._routines}
        foundations = [tester for tester in factory.testers().values() if tester.foundation]
        self._relied_on = {f for f in self._families if any(t.tests(f) for t in foundations)}
        self._levels = {routine.level for routine in self._routines}
        self._verbs = {
            (routine.traits.verb, routine.level)
            for routine in self._routines
            if routine.family not in self._relied_on
        }

    def may_pick(self, tester: Tester, level: str, sample: Iterable[Case]) -> bool:
        """Judges a tester by a sample of its cases, since to plan them all would take long."""
        if level in self._levels and (tester.compiles or any(map(tester.tests, self._families))):
            return True
        plans = filter(None, map(self._plan, sample))
        called = (call.routine for plan in plans for call in plan.calls())
        return any((routine.traits.verb, routine.level) in self._verbs for routine in called)

    def picks(self, case: Case) -> bool:
        if not (plan := self._plan(case)):
            return False
        if plan.snippet:
            return self._names.match(*plan.snippet.names)
        called = self._routines.intersection(call.routine for call in plan.calls())
        families = {routine.family for routine in called}
        return any(name not in self._relied_on or case.tester.tests(name) for name in families)

    def _plan(self, case: Case) -> PlanData | None:
        try:
            return case.plan(self._contract, 0)
        except Unsupported:
            return None
