"""Keeps generated cases away from defects that are listed, or that the run has found."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from shmemtest.config.entry import Entry
from shmemtest.fuzz.likeness import Likeness, Names, likenesses
from shmemtest.fuzz.program import BYTES, Operation
from shmemtest.fuzz.tester import changed, operations, spelt
from shmemtest.plan.contract import Contract
from shmemtest.results.records import Failure
from shmemtest.suite import factory
from shmemtest.suite.query import case_of
from shmemtest.suite.tester import Case

_FOUND = "what this run found"
_PASSIVE = ("look", "store", "late", "order", "retire")
_SUSPICION = ("meet", "move", "heap", "atomic", "burst", "unlock", "try_lock", "lock", "collective")
"""Ever more suspect; contention most. Plain transfers are in nearly every finding."""


@dataclass
class _Zone:
    """Where one tester's like fails: at these values, and from these numbers up."""

    tester: str
    reason: str
    exact: dict[str, Any]
    least: dict[str, int]

    def holds(self, like: Likeness) -> bool:
        facts = _facts(like)
        return all(facts.get(name, value) == value for name, value in self.exact.items()) and all(
            facts.get(name, value) >= value for name, value in self.least.items()
        )

    def absorbs(self, other: "_Zone") -> bool:
        """A defect that shows again with one value changed does not depend on that value."""
        shared = {
            name: value for name, value in self.exact.items() if other.exact.get(name) == value
        }
        if other.tester != self.tester or len(shared) < len(self.exact) - 1:
            return False
        self.exact = shared
        self.least = {name: min(n, other.least.get(name, 0)) for name, n in self.least.items()}
        return True


def _facts(like: Likeness) -> dict[str, Any]:
    facts = {"level": like.level, **like.values}
    if "count" in facts:
        count = facts["count"]
        facts |= {
            "empty": not count,
            "bytes": count * BYTES.get(facts.get("dtype", ""), 1) * (count > 1),
        }
    return facts


def _zone(like: Likeness, reason: str) -> _Zone:
    axes, facts = factory.find_tester(like.tester).axes, _facts(like)
    exact = {
        name: value
        for name, value in facts.items()
        if isinstance(value, str | bool) and name in axes
        if (axes[name].routine and name != "ctx") or value != axes[name].default
    }
    exact |= {"level": like.level} | ({"empty": True} if facts.get("empty") else {})
    return _Zone(like.tester, reason, exact, {n: facts[n] for n in ("pes", "bytes") if n in facts})


class Steering:
    def __init__(self, entries: Iterable[Entry], contract: Contract) -> None:
        self.names, self._zones = Names(contract), list[_Zone]()
        self.avoided = Counter[str]()
        """Operations and points that were left out, by the reason."""
        self._entries = list(entries)
        self._about: Callable[..., list[Entry]] = cache(
            lambda *names: [e for e in self._entries if e.testers.match(*names)]
        )
        for entry in self._entries:
            for case in filter(None, map(case_of, entry.cases.names)):
                self.avoid(case, None, entry.reason)

    def culprit(self, case: Case, failure: Failure | None, *, shrunk: bool = True) -> Operation:
        """In a shrunk program every operation is needed, so the least common is to blame."""
        wrong = re.search(r"[0-9]+", failure.buffer if failure else "")
        died = failure.routine if failure and failure.kind in ("crash", "unbuilt") else ""

        def suspicion(op: Operation) -> tuple[object, ...]:
            wrote = bool(wrong and op.dest and op.dest.variable.number == int(wrong[0]))
            rank = _SUSPICION.index(op.kind) if op.kind in _SUSPICION else len(_SUSPICION)
            order = (rank, wrote) if shrunk else (wrote, rank)
            return op.kind not in _PASSIVE, died in self.names(op), *order, -op.number

        return max(operations(case), key=suspicion)

    def avoid(self, case: Case, culprit: Operation | None, reason: str = _FOUND) -> None:
        likes = [Likeness.of(case)]
        if case.tester.generated:
            likes = (
                likenesses(culprit or self.culprit(case, None), case) if operations(case) else []
            )
        for zone in (_zone(like, reason) for like in likes[:1]):
            if not any(known.absorbs(zone) for known in self._zones):
                self._zones.append(zone)

    def steered(self, case: Case) -> Case | None:
        """A point, or what is left of a program."""
        if not case.tester.generated:
            reason = self._reason([Likeness.of(case)], (), case.id)
            self.avoided.update(filter(None, [reason]))
            return None if reason else case
        reasons = self._reasons(case) if self._entries or self._zones else {}
        self.avoided.update(filter(None, reasons.values()))
        if any(reasons.values()) and case.plain == "none":  # another flag may be all that it takes
            plainer = changed(case, plain="handover")
            if sum(map(bool, (fewer := self._reasons(plainer)).values())) < sum(
                map(bool, reasons.values())
            ):
                case, reasons = plainer, fewer
        kept = [number for number, reason in reasons.items() if not reason]
        if len(kept) == len(reasons):
            return case
        return changed(case, only=spelt(kept)) if kept else None

    def admits(self, case: Case) -> bool:
        """For shrinking, which must not slip from a new defect into a known one."""
        if case.tester.generated:
            return not any(self._reasons(case).values())
        return not self._reason([Likeness.of(case)], (), case.id)

    def _reasons(self, case: Case) -> dict[int, str]:
        """By the number of each operation: why it must go, or nothing."""
        return {
            op.number: self._reason(likenesses(op, case), self.names(op, flag=True), "", "fuzz")
            for op in operations(case)
        }

    def _reason(
        self, likes: list[Likeness], routines: Sequence[str], case_id: str, *also: str
    ) -> str:
        for like in likes:
            for zone in self._zones:
                if zone.tester == like.tester and zone.holds(like):
                    return zone.reason
            for entry in self._about(like.tester, *also):
                if _covers(entry, like, routines, case_id):
                    return entry.reason
        return ""


def _covers(entry: Entry, like: Likeness, routines: Sequence[str], case_id: str) -> bool:
    if entry.during or not entry.levels.match(like.level):
        return False
    if not (entry.cases.match(case_id) and entry.routines.match(*routines)):
        return False
    tester = factory.find_tester(like.tester)
    axes = tester.axes_at(like.level)
    return all(
        name in axes
        and (name not in like.values or values.has_on(tester, like.level, like.values[name]))
        for name, values in entry.axes.items()
    )
