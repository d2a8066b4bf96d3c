"""What got worse between two reports."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from packaging.version import InvalidVersion, Version

from shmemtest.errors import BadInput, Exit
from shmemtest.report.merge import HARDWARE, library_of
from shmemtest.report.ratio import MIN_LAUNCHES, ratio
from shmemtest.report.text import duration
from shmemtest.suite import registry
from shmemtest.suite.result import FAILURES, Measurement, Report, Result
from shmemtest.suite.selection import in_shard
from shmemtest.suite.sizes import format_size
from shmemtest.text import counted

DEFAULT_TOLERANCE = 0.2
KINDS = {
    "failing": "Newly failing",
    "lost": "No longer checked",
    "slower": "Slower",
    "error": "Could not be tested",
    "inconclusive": "Inconclusive",
    "known": "Now a known failure",
    "retired": "Retired by a newer shmemtest",
    "fixed": "Fixed",
    "faster": "Faster",
}
_PASSED = ("pass", "xpass")
_SETTINGS = ("backend", "options", "launcher", "wrap", "compiler", "iterations")


class Change(NamedTuple):
    kind: str
    setup: str
    id: str
    text: str


@dataclass
class Comparison:
    old: Report
    tolerance: float
    strict: bool
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    shared: int = 0  # cases that both reports checked
    timed: int = 0
    too_few: int = 0  # timed cases without enough launches

    def gates(self, kind: str) -> bool:
        return kind in ("failing", "lost", "slower") or (self.strict and kind == "inconclusive")

    def by_kind(self) -> dict[str, list[Change]]:
        groups = {kind: [each for each in self.changes if each.kind == kind] for kind in KINDS}
        return {kind: group for kind, group in groups.items() if group}

    def exit_code(self) -> Exit:
        if any(self.gates(change.kind) for change in self.changes):
            return Exit.FAILED
        return Exit.UNTESTED if "error" in self.by_kind() or not self.shared else Exit.OK

    def verdict(self) -> str:
        counts = Counter(change.kind for change in self.changes)
        worse = counts["failing"] + counts["lost"] + counts["slower"]
        if not self.shared and not worse:
            return "Nothing to compare: the reports have no checked case in common."
        head = counted(worse, "regression") if worse else "No regression"
        text = f"{head}; {counted(self.shared, 'case')} compared."
        if self.timed:
            unsure = counts["inconclusive"]
            text += (
                f" Of {counted(self.timed, 'timing')}, at a tolerance of {self.tolerance:.0%}: "
                f"{counts['slower']:,} slower, {self.timed - counts['slower'] - unsure:,} "
                f"not slower, {unsure:,} inconclusive."
            )
        if self.too_few:
            text += (
                f" A timing needs at least {MIN_LAUNCHES} launches on each side: use --repeat 5."
            )
        elif counts["inconclusive"]:
            text += (
                " Inconclusive means too noisy to tell. A higher --repeat helps, and on a busy"
                " machine so do short samples (-n 30)."
            )
        if counts["inconclusive"]:
            text += " With --strict, that fails." if self.strict else " Only --strict fails on it."
        return text


def compare(old: Report, new: Report, tolerance: float, *, strict: bool = False) -> Comparison:
    found = Comparison(old, tolerance, strict)
    timed: list[tuple[str, str, Measurement, Measurement]] = []
    for side, report in (("old", old), ("new", new)):
        if not report.complete:
            found.warnings.append(f"The {side} report is incomplete.")
    shards = [(int(i), int(n)) for i, _, n in (shard.partition("/") for shard in new.shards)]
    for name, before, after in _paired(old, new):
        found.warnings += _differences(name, before, after) if before.results else ()
        earlier = {result.id: result for result in before.results}
        old_causes = {r.cause for r in before.results if r.status in FAILURES}
        blocked = {result.id for result in after.unexcused()}
        for result in after.results:
            was = earlier.pop(result.id, None)
            if kind := _change(was, result, result.id in blocked, old_causes):
                text = f"{was.status if was else 'absent'}, now {result.status}"
                why = result.reason if kind == "known" else result.message
                found.changes.append(Change(kind, name, result.id, f"{text}: {why}".rstrip(": ")))
            checked = (*_PASSED, *FAILURES, "xfail")
            found.shared += bool(was and was.status in checked and result.status in checked)
            if was and was.measurement and result.measurement:
                timed.append((name, result.id, was.measurement, result.measurement))
        levels = {result.level for result in after.results}
        for was in earlier.values():
            if was.status in _PASSED and (not shards or any(in_shard(was.id, s) for s in shards)):
                found.changes.append(_missing(name, was, before, after, levels))
    for name, case_id, first, second in timed:
        _compare_time(found, name, case_id, first, second, len(timed))
    return found


def _paired(old: Report, new: Report) -> Iterator[tuple[str, Report, Report]]:
    """By name; then a backend's only remaining setups; and two lone setups in any case."""
    before, after = old.parts(), new.parts()
    if len(before) == len(after) == 1:
        yield "", old, new
        return
    spare = {name: part for name, part in before.items() if name not in after}

    def like(part: Report, others: dict[str, Report]) -> list[str]:
        backend = part.environment.get("backend")
        return [n for n, other in others.items() if other.environment.get("backend") == backend]

    fresh = {name: part for name, part in after.items() if name not in before}
    for name, part in after.items():
        if name in fresh and len(like(part, spare)) == len(like(part, fresh)) == 1:
            yield name, spare.pop(like(part, spare)[0]), part
        else:
            yield name, before.get(name, Report({})), part
    for name, part in spare.items():
        yield name, part, Report({})


def _change(was: Result | None, now: Result, blocked: bool, old_causes: set[str]) -> str | None:
    before = was.status if was else "absent"
    if now.status in FAILURES:
        # Which case of a crashing routine runs first depends on the selection.
        known = before in (*FAILURES, "xfail") or (before == "not_run" and now.cause in old_causes)
        return None if known else "failing"
    if now.status == "error":
        return "error"
    if now.status in _PASSED:
        return "fixed" if before in (*FAILURES, "xfail") else None
    if before not in _PASSED:
        return None
    return "lost" if now.status == "unsupported" or blocked else "known"


def _missing(name: str, was: Result, old: Report, new: Report, levels: set[str]) -> Change:
    before, after = old.environment, new.environment
    upgraded = False
    with suppress(InvalidVersion):
        upgraded = Version(after.get("shmemtest", "")) > Version(before.get("shmemtest", ""))
    if upgraded and new.complete:
        try:
            registry.parse_case(was.id)
        except BadInput as error:
            return Change("retired", name, was.id, str(error))
        asked = before.get("selection", after.get("selection"))
        if asked == after.get("selection") and was.level in levels:
            return Change("retired", name, was.id, "the suite no longer lists it")
    return Change("lost", name, was.id, f"{was.status}, now missing")


def _differences(name: str, old: Report, new: Report) -> Iterator[str]:
    def shown(value: Any) -> str:
        if isinstance(value, dict):
            value = " ".join(f"{key}={each}" for key, each in value.items())
        return str(value or "none")

    before, after = old.environment, new.environment
    where = f"{name}: " if name else ""
    for what, keys in (("hardware differs", HARDWARE), ("launch settings differ", _SETTINGS)):
        changed = [
            f"{key} was {shown(before.get(key))}, is {shown(after.get(key))}"
            for key in keys
            if new.results and shown(before.get(key)) != shown(after.get(key))
        ]
        if changed:
            yield f"{where}The {what}: {'; '.join(changed)}."
    if new.results and before.get("library") != after.get("library"):
        yield f"{where}The library was {library_of(before)}, and is {library_of(after)}."
    selections = (before.get("selection"), after.get("selection"))
    if all(selections) and selections[0] != selections[1]:
        yield f"{where}The two runs selected their cases differently."


def _compare_time(
    found: Comparison, name: str, case_id: str, old: Measurement, new: Measurement, tests: int
) -> None:
    found.timed += 1
    slowdown, limit = ratio(old.launches_us, new.launches_us, tests), 1 + found.tolerance
    if slowdown.low > limit:
        kind = "slower"
    elif slowdown.high > limit:
        kind = "inconclusive"
    elif slowdown.high < 1 / limit:
        kind = "faster"
    else:
        return
    found.too_few += not slowdown.low
    launches = f"{len(old.launches_us)} and {len(new.launches_us)} launches"
    bounds = f"{slowdown.low:.2f} to {slowdown.high:.2f}; " if slowdown.low else ""
    times = f"{duration(old.latency_us)}, now {duration(new.latency_us)}"
    text = f"{format_size(new.bytes)}: {times}, {slowdown.estimate:.2f}x ({bounds}{launches})"
    found.changes.append(Change(kind, name, case_id, text))
