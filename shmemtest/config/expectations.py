"""Expectation files: the failures that a library is known to have."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from shmemtest.config import document, scope
from shmemtest.config.entry import Entry, read_entry
from shmemtest.config.untested import Coverage, Untested, read_untested, with_listed
from shmemtest.errors import BadInput
from shmemtest.plan.data import PlanData
from shmemtest.plan.facts import CallReader
from shmemtest.results.records import FAILURES, Report, Result
from shmemtest.results.repeats import outcome, worst_of
from shmemtest.suite.query import case_of
from shmemtest.suite.tester import Case
from shmemtest.triage.known_failures import KnownList

SCHEMA = 1
MAX_BYTES = 512 << 10
KEYS = ("expect", "untested", *scope.KEYS)
_XPASS = "it passes, but {entry.place} lists it: {entry.reason}"


class _Index:
    """Finds the entries that may be about a case without trying each: a list may have thousands."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._order = {entry: number for number, entry in enumerate(entries)}
        self._by_id: defaultdict[str, list[Entry]] = defaultdict(list)
        self._patterns = []
        for entry in entries:
            ids = entry.cases.cases
            exact = 0 < len(ids.names) == len(ids.texts)
            for case_id in (*entry.witnesses, *(ids.names if exact else ())):
                self._by_id[case_id].append(entry)
            if not exact:
                self._patterns.append(entry)
        self._by_tester: dict[tuple[str, str], tuple[set[Entry], set[str]]] = {}
        self._by_value: dict[object, set[Entry]] = {}

    def candidates(self, case_id: str, tester: str, level: str) -> list[Entry]:
        """In the file's order."""
        if (key := (tester, level)) not in self._by_tester:
            own = {entry for entry in self._patterns if entry.cases.testers.match(tester)}
            self._by_tester[key] = own, {name for entry in own for name in entry.cases.axes}
        own, names = self._by_tester[key]
        narrowed = [own]
        for name in names:
            if case := case_of(case_id):
                if (value := (key, name, case.values.get(name))) not in self._by_value:
                    axes = {entry: entry.cases.axes.get(name) for entry in own}
                    fitting = {e for e, axis in axes.items() if not axis or axis.has_case(case)}
                    self._by_value[value] = fitting
                narrowed.append(self._by_value[value])
        likely = set.intersection(*sorted(narrowed, key=len))
        likely.update(self._by_id.get(case_id.lower(), ()))
        return sorted(likely, key=self._order.__getitem__)


class Listed(KnownList):
    """The entries that hold in one setup."""

    def __init__(self, entries: Iterable[Entry], index: _Index) -> None:
        self.entries, self._index = dict.fromkeys(entries), index
        self._ending = {entry for entry in self.entries if entry.ends_launches}

    def may_end_launch(self, case: Case, plan: PlanData) -> bool:
        if not self._ending:
            return False
        names, routines = plan.contract.names, {call.routine for call in plan.calls()}
        for entry in self._index.candidates(case.id, case.tester.name, case.level):
            if entry not in self._ending:
                continue
            named = {each for each in routines if entry.routines.match(names[each], each.family)}
            if not (named and entry.covers_case(case.id)):
                continue
            if not entry.names_calls:
                if entry.levels.match(case.level):
                    return True
                continue
            reader = CallReader(plan)
            sites = (site for site, call in reader.calls if call.routine in named)
            if any(entry.covers_call(reader.facts(site), case.level) for site in sites):
                return True
        return False

    def matching(self, result: Result) -> list[Entry]:
        """The entries that speak of its case, or that excuse its failure."""
        candidates = self._index.candidates(result.id, result.tester, result.level)
        own = (entry for entry in candidates if entry in self.entries)
        return [entry for entry in own if entry.is_about(result) or entry.excuses(result)]

    def excusing(self, result: Result) -> Entry | None:
        entries = self.matching(result) if outcome(result) in FAILURES else ()
        return next((entry for entry in entries if entry.excuses(result)), None)

    def excused(self, result: Result) -> Result:
        if result.status not in FAILURES or not (entry := self.excusing(result)):
            return result
        excused = replace(result, status="xfail", failed_as=result.status, reason=entry.reason)
        if entry.race:
            return replace(excused, reason=f"{entry.reason} (a race)", listed_as=entry.reason)
        return excused


class Expectations:
    """The entries of one expectation file. With no file, there are none."""

    def __init__(
        self,
        entries: Sequence[Entry] = (),
        path: Path = Path(),
        outer: scope.Scope | None = None,
        untested: Sequence[Untested] = (),
    ) -> None:
        self.entries, self.path, self.name, self.outer = entries, path, path.name, outer
        self.untested, self._index = untested, _Index(entries)

    def applying(self, environment: Mapping[str, Any]) -> Listed:
        holds = cache(lambda where: where.holds(environment))
        return Listed((entry for entry in self.entries if holds(entry.scope)), self._index)

    def with_known_gaps(self, part: Report) -> Coverage:
        """The coverage of one setup, and what this file says that its library lacks or refuses."""
        own = [item for item in self.untested if item.scope.holds(part.environment)]
        return with_listed(part.coverage, own)

    def mark(self, report: Report) -> None:
        """Mark a finished report afresh. A case is excused only if each of its failures is."""
        if not self.name:
            return
        marked: dict[int, Result] = {}
        for name, part in report.parts().items():
            (report.setups.get(name) or report).coverage = self.with_known_gaps(part)
            own = self.applying(part.environment)
            matched: defaultdict[Entry, set[str]] = defaultdict(set)  # the statuses that each met
            for result in part.results:
                marked[id(result)], entries = _marked(own, result, part)
                for entry in entries:
                    matched[entry].add(marked[id(result)].status)
            if "pairs_reached" not in part.coverage:  # a fuzzing run steers round them
                unmatched = [entry for entry in own.entries if entry not in matched]
                if not _could_meet_any_entry(part):
                    unmatched = [entry for entry in unmatched if entry.mistake]
                unmatched.sort(key=lambda entry: not entry.mistake)  # a terminal shows only a few
                part.unmatched[:] = map(Entry.describe, unmatched)
            report.notes += filter(None, (_caveat(*each, part) for each in matched.items()))
            if self.entries and not own.entries and part.results:
                library = " ".join(part.environment.get(key, "") for key in ("library", "version"))
                where = library.strip() or "this library"
                if part.environment.get("setup"):
                    where += f" as {scope.setup_name(part.environment)}"
                report.notes.append(f"No entry of {self.name} is for {where}.")
        report.results = [self._in_repro(marked[id(result)]) for result in report.results]
        report.notes[:] = dict.fromkeys(report.notes)

    def _in_repro(self, result: Result) -> Result:
        """Its command for `repro` needs this list, to keep clear of the defects in it."""
        option = f" --expect {shlex.quote(str(self.path))}"
        if not result.repro or option in result.repro or self.path in _shipped().values():
            return result
        return replace(result, repro=result.repro + option)


@cache
def _shipped() -> dict[str, Path]:
    return document.shipped_files(".expect.yaml")


def _could_meet_any_entry(part: Report) -> bool:
    """Whether the whole standard or full suite has run. A narrower run misses most entries."""
    is_cut = part.shards or part.stopped or "budget" in part.environment
    return bool(part.environment.get("whole_suite")) and part.complete and not is_cut


def _marked(own: Listed, result: Result, part: Report) -> tuple[Result, list[Entry]]:
    """The result as this list judges it, and the entries that match it."""
    if result.others:
        result = worst_of(result, [own.excused(_unmarked(r)) for r in (result, *result.others)])
    else:
        result = own.excused(_unmarked(result))
    entries = own.matching(result) if result.status not in ("unsupported", "error") else []
    broken = next((entry for entry in entries if entry.must_fail(result)), None)
    if result.status == "pass" and broken and (part.complete or part.held):
        message = _XPASS.format(entry=broken)
        result = replace(result, status="xpass", reason=broken.reason, message=message)
    return result, entries


def _unmarked(result: Result) -> Result:
    """The result as it was before any list was applied."""
    if result.status not in ("xfail", "xpass") and not result.reason:
        return result
    message = "" if result.status == "xpass" else result.message
    status = outcome(result)
    return replace(result, status=status, message=message, reason="", listed_as="", failed_as="")


def _caveat(entry: Entry, statuses: set[str], part: Report) -> str:
    if entry.mistake:
        return f"{entry.place}: {entry.mistake}"
    if entry.witnesses and statuses == {"pass"} and part.complete and not part.shards:
        return f"{entry.place}: all its cases pass here, but its witness was not checked."
    return ""


def list_path(name: str, folder: Path = Path()) -> Path:
    return document.find(name, ".expect.yaml", "expectation file", folder)


def read_expectations(name: str, folder: Path = Path()) -> Expectations:
    return parse_expectations(list_path(name, folder))


def parse_expectations(path: Path, content: bytes | None = None) -> Expectations:
    top = document.load(path, SCHEMA, KEYS, MAX_BYTES, content)
    if "expect" not in top:
        raise BadInput(f"{path}:1: the file needs `expect`, a list of known failures")
    outer = scope.read_scope(top)
    entries = [read_entry(item, outer, path.name) for item in top["expect"].items]
    items = top["untested"].items if "untested" in top else []
    return Expectations(entries, path, outer, [read_untested(item, outer) for item in items])


def shipped_expectations() -> Expectations:
    """All the lists that come with shmemtest, as one. Each entry holds only for its own library."""
    lists = map(parse_expectations, _shipped().values())
    return Expectations([entry for each in lists for entry in each.entries])
