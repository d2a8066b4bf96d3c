"""Compares a report with a baseline, and finds the cases that got worse or better."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any, NamedTuple

from packaging.version import InvalidVersion, Version

from shmemtest.errors import BadInput, Exit
from shmemtest.report.merge import HARDWARE, library_of, pairs_text
from shmemtest.report.ratio import MIN_LAUNCHES, ratio
from shmemtest.report.text import duration, figure
from shmemtest.results.records import FAILURES, Failure, Measurement, Report, Result, Signature
from shmemtest.results.repeats import failures, outcome
from shmemtest.suite import factory
from shmemtest.suite.selection import in_shard
from shmemtest.suite.sizes import format_size
from shmemtest.text import counted

DEFAULT_TOLERANCE = 0.2
KINDS = {
    "failing": "Newly failing",
    "changed": "Failing in a new way",
    "lost": "No longer checked",
    "slower": "Slower",
    "error": "Could not be tested",
    "doubtful": "Looks slower, but could not be judged",
    "inconclusive": "Looks no slower, but not surely",
    "known": "Now a known failure",
    "dropped": "Failed before, and no longer checked",
    "retired": "Retired by a newer shmemtest",
    "race": "A race that did not show this time",
    "fixed": "Fixed",
    "faster": "Faster",
}
_REGRESSIONS = ("failing", "changed", "lost", "slower")
_UNSURE = ("doubtful", "inconclusive")
_CONFIRMING_LAUNCHES = 10  # a spell of load must last through so many to pass for a regression
_DUE_PASSES = 10  # if chance would bring so many to a level, none at all is no accident
_DISTINCT = ("stray", "unbuilt")  # the symptoms of a `fail` that are not wrong values
_PASSED = ("pass", "xpass")
_CHECKED = (*_PASSED, *FAILURES, "xfail")
_SETTINGS = ("backend", "options", "launcher", "wrap", "env", "inherited", "compiler", "iterations")


class Change(NamedTuple):
    """How one case differs from the baseline."""

    kind: str  # a key of KINDS
    setup: str
    id: str
    text: str
    slowdown: float = 0  # for a timing: the new time over the old one

    @property
    def where(self) -> str:
        return f" on {self.setup}" if self.setup else ""


@dataclass
class Comparison:
    """The changes since a baseline, and the verdict that follows from them."""

    old: Report
    tolerance: float
    strict: bool
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    shared: int = 0  # cases that both reports checked
    timed: int = 0  # cases that both reports timed
    too_few: int = 0  # timed cases without enough launches
    partial: list[str] = field(default_factory=list)  # the sides that hold only part of a run

    def gates(self, kind: str) -> bool:
        """Whether a change of this kind fails the comparison."""
        return kind in _REGRESSIONS or (self.strict and kind in _UNSURE)

    def exit_code(self) -> Exit:
        if any(self.gates(change.kind) for change in self.changes):
            return Exit.FAILED
        unjudged = any(change.kind in ("error", "doubtful") for change in self.changes)
        return Exit.UNTESTED if unjudged or self.partial or not self.shared else Exit.OK

    def _headline(self, counts: Counter[str]) -> str:
        """It says "No regression" only if nothing points the other way."""
        if worse := sum(counts[kind] for kind in _REGRESSIONS):
            return counted(worse, "regression")
        if self.partial:
            return f"Incomplete: the {' and the '.join(self.partial)} report holds part of a run"
        if counts["error"]:
            return f"Incomplete: {counted(counts['error'], 'case')} could not be tested"
        if counts["doubtful"]:
            slowdown = max(change.slowdown for change in self.changes if change.kind == "doubtful")
            return f"Not judged: up to {figure(slowdown)}x slower, but not surely"
        return "Inconclusive" if self.strict and counts["inconclusive"] else "No regression"

    def verdict(self) -> str:
        counts = Counter(change.kind for change in self.changes)
        if not self.shared and counts.keys().isdisjoint(_REGRESSIONS):
            return "Nothing to compare: the reports have no checked case in common."
        text = f"{self._headline(counts)}; {counted(self.shared, 'case')} compared."
        if self.timed:
            unsure = sum(counts[kind] for kind in _UNSURE)
            text += (
                f" Of {counted(self.timed, 'timing')}, at a tolerance of {self.tolerance:.0%}: "
                f"{counts['slower']:,} slower, {self.timed - counts['slower'] - unsure:,} "
                f"not slower, {unsure:,} not sure."
            )
        if counts["doubtful"] or (self.strict and counts["inconclusive"]):
            if self.too_few:
                text += f" A timing needs {MIN_LAUNCHES} launches in the two reports together."
            text += " Time both sides with a higher --repeat, or on a quieter machine."
        return text


def to_time_again(found: Comparison, new: Report) -> set[str]:
    """The cases in a report of one setup whose verdict a further launch may change."""
    launches = {r.id: len(r.measurement.launches_us) for r in new.results if r.measurement}
    return {
        change.id
        for change in found.changes
        if change.kind == "doubtful"
        or (change.kind == "inconclusive" and found.strict)
        or (change.kind == "slower" and launches[change.id] < _CONFIRMING_LAUNCHES)
    }


def compare(old: Report, new: Report, tolerance: float, *, strict: bool = False) -> Comparison:
    found = Comparison(old, tolerance, strict)
    timed: list[tuple[str, str, Measurement, Measurement]] = []
    for side, report in (("old", old), ("new", new)):
        if not report.whole:
            found.partial.append(side)
            found.warnings.append(f"The {side} report is incomplete.")
    for name, before, after in _paired(old, new):
        found.warnings += _differences(name, before, after) if before.results else ()
        if any(each.drawn for each in before.results) and any(r.drawn for r in after.results):
            _compare_draws(found, name, before, after)
            before, after = _without_draws(before), _without_draws(after)
        earlier = {result.id: result for result in before.results}
        old_causes = {(r.tester, r.signature) for each in before.results for r in failures(each)}
        blocked = {result.id for result in after.unexcused()}
        for result in after.results:
            was = earlier.pop(result.id, None)
            if kind := _change(was, result, result.id in blocked, old_causes):
                text = f"{_shown(was) if was else 'absent'}, now {_shown(result)}"
                why = result.reason if kind == "known" else result.message
                found.changes.append(Change(kind, name, result.id, f"{text}: {why}".rstrip(": ")))
            if was and was.status in _CHECKED and result.status in _CHECKED:
                found.shared += 1
            if was and was.measurement and result.measurement:
                timed.append((name, result.id, was.measurement, result.measurement))
        levels = {result.level for result in after.results}
        shards = [(int(i), int(n)) for i, _, n in (each.partition("/") for each in after.shards)]
        for was in earlier.values():
            if was.of_launch:  # a launch has a result only if it fails, in whichever shard
                if after.results and new.whole and not shards and failures(was):
                    found.changes.append(Change("fixed", name, was.id, f"{_shown(was)}, now gone"))
            elif after.environment.get("budget"):  # it was never meant to run every case
                continue
            elif was.status in _CHECKED and (
                not shards or any(in_shard(was.id, s) for s in shards)
            ):
                found.changes.append(_missing(name, was, before, after, levels))
    for name, case_id, first, second in timed:
        _compare_time(found, name, case_id, first, second, len(timed))
    return found


def _without_draws(report: Report) -> Report:
    return replace(report, results=[each for each in report.results if not each.drawn])


def _compare_draws(found: Comparison, name: str, old: Report, new: Report) -> None:
    """Two fuzzing runs hold different cases, so this compares their defects and their levels."""
    before, after = ([each for each in side.results if each.drawn] for side in (old, new))
    known = {_defect(each) for result in before for each in failures(result)}
    checked = {result.level for result in before if result.status in _CHECKED}
    for result in after:
        text = f"now {_shown(result)}: {result.message}"
        if result.status in FAILURES and _defect(result) not in known:
            found.changes.append(Change("failing", name, result.id, f"not met before, {text}"))
        elif result.status == "error":
            found.changes.append(Change("error", name, result.id, text))
        if result.status in _CHECKED and result.level in checked:
            found.shared += 1 + result.more
    passed_before, passed_now = _passes_by_level(before), _passes_by_level(after)
    draws = sum(1 + result.more for result in after)
    for level, passes in passed_before.items():
        due = draws * passes / sum(1 + result.more for result in before)
        if not passed_now[level] and due >= _DUE_PASSES:
            text = f"{counted(passes, 'case')} passed at this level, and now none does"
            found.changes.append(Change("lost", name, f"*/{level}", text))
    for routine in new.gaps.lacks:
        if routine in old.coverage.get("granted", ()):
            found.changes.append(Change("lost", name, routine, "granted, now always refused"))


def _defect(failed: Result) -> object:
    """A failure whose call is unknown could be any defect, so only its id tells it from others."""
    signature = failed.signature
    return signature if signature and signature.call else (failed.id, signature)


def _passes_by_level(results: list[Result]) -> Counter[str]:
    passes: Counter[str] = Counter()
    for result in results:
        if result.status in _PASSED:
            passes[result.level] += 1 + result.more
    return passes


def _paired(old: Report, new: Report) -> Iterator[tuple[str, Report, Report]]:
    """Pairs each old setup with its new one.

    Two reports of one setup each always pair. Otherwise setups pair by name, or else by backend if
    that leaves just one on each side. A setup without a partner is paired with an empty report.
    """
    before, after = old.parts(), new.parts()
    if len(before) == len(after) == 1:
        yield "", old, new
        return
    spare = {name: part for name, part in before.items() if name not in after}

    def by_backend(parts: dict[str, Report]) -> defaultdict[object, list[str]]:
        names = defaultdict(list)
        for name, part in parts.items():
            names[part.environment.get("backend")].append(name)
        return names

    left = by_backend(spare)
    fresh = by_backend({name: part for name, part in after.items() if name not in before})
    for name, part in after.items():
        backend = part.environment.get("backend")
        if fresh[backend] == [name] and len(left[backend]) == 1:
            yield name, spare.pop(left[backend][0]), part
        else:
            yield name, before.get(name, Report({})), part
    for name, part in spare.items():
        yield name, part, Report({}, shards=new.shards)


def _shown(result: Result) -> str:
    status = f"xfail ({outcome(result)})" if result.status == "xfail" else result.status
    return " and ".join((status, *map(outcome, result.others)))


def _change(
    was: Result | None, now: Result, blocked: bool, old_causes: set[tuple[str, Signature | None]]
) -> str | None:
    """The kind of change, if any. `blocked`: it was not run, and no known failure excuses it."""
    before = was.status if was else "absent"
    kinds = failures(was) if was else []
    is_steady = not any(each.race or each.listed_as for each in (now, *kinds))
    for each in failures(now):
        # Which case of a crashing routine runs first depends on the selection.
        foreseen = before == "not_run" and any(
            tester == each.tester and old and each.signature and old.agrees(each.signature)
            for tester, old in old_causes
        )
        alike = [old for old in kinds if outcome(old) == each.status]
        if is_steady:  # a race may show in another call each time
            alike = [old for old in alike if not _is_another_defect(old.failure, each.failure)]
        if each.status in FAILURES and not (alike or foreseen):
            return "changed" if kinds else "failing"
    if any(each.status == "error" for each in (now, *now.others)):
        return "error"
    if now.status in _PASSED:
        raced = was and (was.race or was.listed_as)
        return ("race" if raced else "fixed") if kinds else None
    if before in _PASSED:
        return "lost" if now.status == "unsupported" or blocked else "known"
    return "dropped" if kinds and now.status == "unsupported" else None


def _is_another_defect(old: Failure | None, new: Failure | None) -> bool:
    """The look of a wrong value changes with the seed, so only the call and the kind count."""
    if not (old and new and old.calls and new.calls):
        return False
    if {each["family"] for each in old.calls}.isdisjoint(each["family"] for each in new.calls):
        return True
    return old.symptom != new.symptom and not {old.symptom, new.symptom}.isdisjoint(_DISTINCT)


def _missing(name: str, was: Result, old: Report, new: Report, levels: set[str]) -> Change:
    """Judges a case that the baseline checked and the new report lacks."""
    before, after = old.environment, new.environment
    upgraded = False
    with suppress(InvalidVersion):
        upgraded = Version(after.get("shmemtest", "")) > Version(before.get("shmemtest", ""))
    if upgraded and new.complete:
        try:
            factory.parse_case(was.id)
        except BadInput as error:
            return Change("retired", name, was.id, str(error))
        asked = before.get("selection", after.get("selection"))
        if asked == after.get("selection") and was.level in levels:
            return Change("retired", name, was.id, "the suite no longer lists it")
    # To leave a failing case out of the selection loses nothing that worked.
    still_asked = "selection" in before and after.get("selection") in (None, before["selection"])
    kind = "lost" if was.status in _PASSED or still_asked else "dropped"
    return Change(kind, name, was.id, f"{was.status}, now missing")


def _differences(name: str, old: Report, new: Report) -> Iterator[str]:
    """Warns of what differs between the environments of two paired setups."""

    def shown(value: Any) -> str:
        return str((pairs_text(value) if isinstance(value, dict) else value) or "none")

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
    if new.results and library_of(before) != library_of(after):
        yield f"{where}The library was {library_of(before)}, and is {library_of(after)}."
    if "stack" in before and "stack" in after and before["stack"] != after["stack"]:
        yield f"{where}The stack was {shown(before['stack'])}, and is {shown(after['stack'])}."
    selections = (before.get("selection"), after.get("selection"))
    if all(selections) and selections[0] != selections[1]:
        yield f"{where}The two runs selected their cases differently."


def _compare_time(
    found: Comparison, name: str, case_id: str, old: Measurement, new: Measurement, tests: int
) -> None:
    found.timed += 1
    slowdown, limit = ratio(old.bests_us, new.bests_us, tests), 1 + found.tolerance
    estimate, remark = slowdown.estimate, ""
    if slowdown.low > limit:
        kind = "slower"
    elif slowdown.estimate > limit:
        kind = "doubtful"
    elif min(new.samples_us) > limit * median(old.launches_us):
        # A library that stalls now and then looks just like a sound one on a busy machine.
        kind, estimate = "doubtful", new.latency_us / old.latency_us
        remark = "; but every long sample is slower, so the library stalls or the machine is busy"
    elif slowdown.high > limit:
        kind = "inconclusive"
    elif slowdown.high < 1 / limit:
        kind = "faster"
    else:
        return
    if not slowdown.low:
        found.too_few += 1
    launches = f"{len(old.launches_us)} and {len(new.launches_us)} launches"
    bounds = f"{slowdown.low:.2f} to {slowdown.high:.2f}; " if slowdown.low else ""
    times = f"{duration(old.latency_us)}, now {duration(new.latency_us)}"
    best = f"best samples {slowdown.estimate:.2f}x ({bounds}{launches})"
    text = f"{format_size(new.bytes)}: {times}; {best}{remark}"
    found.changes.append(Change(kind, name, case_id, text, estimate))
