"""Expectation files: the failures that a library is known to have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shmemtest.config import document, scope
from shmemtest.config.entry import Entry, read_entry
from shmemtest.errors import BadInput
from shmemtest.suite.result import FAILURES, Report, Result

SCHEMA = 1
MAX_BYTES = 512 << 10
_XPASS = "it passes, but {entry.place} lists it: {entry.reason}"


@dataclass(frozen=True)
class Expectations:
    entries: Sequence[Entry] = ()
    name: str = ""

    def applying(self, environment: Mapping[str, Any]) -> "Expectations":
        return Expectations([e for e in self.entries if e.scope.holds(environment)], self.name)

    def excuse(self, result: Result) -> None:
        """A listed failure becomes `xfail`."""
        for entry in self.entries if result.status in FAILURES else ():
            if result.status in entry.statuses and entry.matches(result):
                result.status, result.failed_as = "xfail", result.status
                result.reason = entry.reason + " (a race)" * entry.race
                result.listed_as = entry.reason * entry.race
                return

    def mark(self, report: Report) -> None:
        """Mark a finished report, which holds the worst of each case's repeats, afresh."""
        if not self.name:
            return
        for part in report.parts().values():
            own, matched = self.applying(part.environment), set()
            for result in part.results:
                _unmark(result)
                own.excuse(result)
                if result.status in ("unsupported", "error"):
                    continue
                entries = [entry for entry in own.entries if entry.matches(result)]
                matched.update(entries)
                broken = [entry for entry in entries if entry.must_fail(result)]
                if result.status == "pass" and broken and part.complete:
                    result.status, result.reason = "xpass", broken[0].reason
                    result.message = _XPASS.format(entry=broken[0])
            part.unmatched[:] = [entry.describe() for entry in own.entries if entry not in matched]
            if self.entries and not own.entries and part.results:
                library = " ".join(part.environment.get(key, "") for key in ("library", "version"))
                report.notes.append(f"No entry of {self.name} is for {library.strip()}.")


def _unmark(result: Result) -> None:
    if result.status == "xpass":
        result.status, result.message = "pass", ""
    elif result.status == "xfail":
        result.status = result.failed_as or "fail"
    result.reason = result.listed_as = result.failed_as = ""


def read_expectations(name: str, folder: Path = Path()) -> Expectations:
    path = document.find(name, ".expect.yaml", "expectation file", folder)
    top = document.load(path, SCHEMA, ("expect", *scope.KEYS), MAX_BYTES)
    if "expect" not in top:
        raise BadInput(f"{path}:1: the file needs `expect`, a list of known failures")
    outer = scope.read_scope(top)
    entries = [read_entry(item, outer, path.name) for item in top["expect"].items]
    return Expectations(entries, path.name)
