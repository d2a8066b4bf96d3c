"""The view model: what a report says to a reader, as text and tables that are ready to lay out.

`terminal.py` and the templates of `pages.py` choose the order, the styles, and how much of each
list they have room for. Tables of verdicts come from `grid.py`, and timings from `timings.py` and
`pairs.py`. Most of this is worked out on request, so a format pays only for what it shows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import ceil
from typing import NamedTuple

from shmemtest.backends.base import stack_text
from shmemtest.backends.variables import in_effect
from shmemtest.errors import Exit
from shmemtest.plan.rules import RULES
from shmemtest.report import pairs, timings
from shmemtest.report.compare import KINDS, Change, Comparison
from shmemtest.report.grid import Grid, Row, by_chapter, by_level, by_setup, rows
from shmemtest.report.merge import library_of, pairs_text
from shmemtest.results.gaps import ANY_CASE
from shmemtest.results.records import MANY_SETUPS, RED, STATUSES, Report, Result
from shmemtest.text import counted, some
from shmemtest.triage.causes import Cause, causes

_VERDICTS = {Exit.OK: "As expected", Exit.FAILED: "Failed", Exit.UNTESTED: "Not fully tested"}
_BAR_WIDTH = 20
_MOST_ROWS = 24  # a setup with more testers and levels is summed up by chapter
_MOST_UNCALLED_IN_BRIEF, _MOST_UNCALLED = 30, 100


def overflow(items: Sequence[object], room: int) -> str:
    """Says how many of the items do not fit into the room. It is empty if they all fit."""
    return f"and {len(items) - room:,} more" if len(items) > room else ""


def commands_of(result: Result) -> list[tuple[str, str]]:
    """The commands that rerun and shrink a failure, each with its label."""
    labelled = (("Rerun", result.rerun), ("Repro", result.repro))
    return [(label, command) for label, command in labelled if command]


def _gaps_in_words(report: Report) -> Iterator[str]:
    gaps = report.gaps
    advice = "If that is expected, --write-expect records it."
    if gaps.lacks:
        yield f"Not tested: the library lacks or always refused {some(gaps.lacks)}. {advice}"
    if gaps.refusals:
        yield f"Not fully tested: the library refused {some(gaps.refusals)}. {advice}"
    if named := [name for name in gaps.never_ran if name != ANY_CASE]:
        yield f"Asked for, but never run: {some(named)}."
    elif gaps.never_ran and "budget" in report.environment:
        yield "The budget was spent before the library was called. Run `shmemtest build` first."
    elif gaps.never_ran:
        yield "Nothing was checked: every case is unsupported."


def gaps_told(report: Report) -> Iterator[str]:
    """Says, for each setup, what was not tested although it should have been."""
    for name, part in report.parts().items():
        lead = f"{name}: " if report.setups else ""
        yield from (lead + text for text in _gaps_in_words(part))


class ReportView:
    """A whole report: its totals and caveats, and a view of each setup."""

    def __init__(self, report: Report, baseline: Report | None = None) -> None:
        self._report, self._baseline = report, baseline
        self.complete = report.complete
        self.merged = bool(report.setups)
        self.all_setups = [SetupView(name, part) for name, part in report.parts().items()]
        self.setups = [setup for setup in self.all_setups if setup.report.results]

    @property
    def title(self) -> str:
        libraries = dict.fromkeys(library_of(setup.report.environment) for setup in self.setups)
        return " and ".join(filter(None, libraries)) or "no library"

    def verdict(self, code: Exit) -> str:
        return _VERDICTS[code] if self.complete else f"{_VERDICTS[code]} (incomplete)"

    @property
    def totals(self) -> dict[str, str]:
        """For each status that occurs, a text such as `12 pass`."""
        counts = Counter[str]()
        for result in self._report.results:
            counts[result.status] += 1 + result.more
        return {each: f"{counts[each]:,} {each}" for each in ("pass", *STATUSES) if counts[each]}

    @property
    def elapsed(self) -> str:
        seconds = self._report.seconds
        shares = [
            f"{seconds[key]:.1f} s {activity}"
            for key, activity in (("build", "building"), ("hangs", "waiting out hangs"))
            if seconds.get(key, 0) >= 0.5
        ]
        total = f"{seconds.get('total', 0):.1f} s"
        return f"{total} ({', '.join(shares)})" if shares else total

    @property
    def caveats(self) -> list[str]:
        report = self._report
        notes = [*dict.fromkeys(report.notes), *gaps_told(report)]
        if report.shards:
            notes.append(f"This holds only shard {', '.join(report.shards)}.")
        timed = (result.measurement.pair for result in report.results if result.measurement)
        if slow := {(pair.origin, pair.target) for pair in timed if pair and pair.slowdown}:
            notes.append(f"{counted(len(slow), 'pair')} of PEs stood out as slow.")
        return notes

    @cached_property
    def grid(self) -> Grid | None:
        """The verdicts of the setups side by side, if there are several."""
        if len(self.setups) < 2:
            return None
        return by_setup({setup.name: setup.report for setup in self.setups})

    @cached_property
    def sweeps(self) -> timings.Sweeps:
        """The tables of timings. A benchmark of one setup has its baseline beside it."""
        by_setup = {setup.name: setup.swept for setup in self.setups}
        old = self._baseline
        if old and len(by_setup) == 1 and not old.setups and self._report.environment.get("bench"):
            (new,) = by_setup.values()
            ids = {result.id for result in pairs.split(new)[1]}
            if before := [each for each in old.results if each.measurement and each.id in ids]:
                by_setup = {"old": before, "new": new}
        return timings.sweeps(by_setup)

    @property
    def distinct_setups(self) -> list["SetupView"]:
        """The first few setups, those with timings, and the first that ended in each way."""
        kept, endings = [], set()
        for number, setup in enumerate(self.all_setups):
            results = setup.report.results
            ending = tuple((result.id, result.status, result.signature) for result in results)
            timed = any(result.measurement for result in results)
            if number < MANY_SETUPS or timed or ending not in endings:
                kept.append(setup)
            endings.add(ending)
        return kept

    @property
    def harmful_settings(self) -> list[str]:
        """The causes that show only under some settings, which is what a sweep looks for."""
        lines = (
            f"{cause.setting}: {cause.title}."
            for setup in self.setups
            for cause in setup.failures
            if cause.setting
        )
        return list(dict.fromkeys(lines))


class Fact(NamedTuple):
    """One line about a setup's environment."""

    name: str
    text: str
    is_code: bool = False


class Skips(NamedTuple):
    """The cases of one status that did not run, with a line for each reason."""

    status: str
    cases: int
    lines: list[str]


class Bar(NamedTuple):
    """How often one outcome of a histogram was seen at one level."""

    title: str
    level: str
    outcome: str
    rounds: int
    drawn: str  # an outcome that was seen at all gets at least one mark


class SetupView:
    """The part of a report that belongs to one library, with its options and hardware."""

    def __init__(self, name: str, report: Report) -> None:
        self.name, self.report = name, report
        self.unmatched = report.unmatched
        self.is_fuzz = "pairs_reached" in report.coverage
        self._results, self._coverage = report.results, defaultdict(list, report.coverage)

    def _fact(self, key: str) -> str:
        return str(self.report.environment.get(key) or "")

    @property
    def heading(self) -> tuple[str, str]:
        """The facts in brief: one line, and another for the settings that the first lacks."""
        environment = self.report.environment
        head = f"{self.name}: {library_of(environment)}"
        if environment.get("stack"):
            head += f" ({stack_text(environment['stack'])})"
        parts = (head, self._fact("device"), f"seed {environment.get('seed')}")
        unnamed = {n: v for n, v in in_effect(environment).items() if f" {n}=" not in head}
        return ", ".join(filter(None, parts)), f"With {pairs_text(unnamed)}" if unnamed else ""

    @property
    def facts(self) -> list[Fact]:
        environment, get = self.report.environment, self._fact
        library, hardware = library_of(environment), [get("device"), get("cpu")]
        if get("standard"):
            library += f" (the OpenSHMEM {get('standard')} rules that apply to it)"
        if get("cores"):
            hardware.append(f"{get('cores')} cores")
        run = f"{get('date')}, shmemtest {get('shmemtest')}, seed {get('seed')}"
        facts = (
            Fact("Library", library),
            Fact("Stack", stack_text(environment.get("stack") or {})),
            Fact("Backend", get("backend")),
            Fact("Settings", pairs_text(environment.get("env") or {}), is_code=True),
            Fact("Inherited", pairs_text(environment.get("inherited") or {}), is_code=True),
            Fact("Command", get("command"), is_code=True),
            Fact("Hardware", ", ".join(filter(None, hardware))),
            Fact("Compiler", get("compiler"), is_code=True),
            Fact("Launcher", f"{get('launcher')} {get('wrap')}".strip(), is_code=True),
            Fact("Run", run if get("date") else ""),
        )
        return [fact for fact in facts if fact.text]

    @cached_property
    def _rows(self) -> list[Row]:
        return rows(self._results)

    @property
    def by_level(self) -> Grid:
        return by_level(self._rows)

    @cached_property
    def by_chapter(self) -> Grid | None:
        """If there are too many rows to read."""
        return by_chapter(self._results) if len(self.rows) > _MOST_ROWS else None

    @property
    def timed_rows(self) -> list[Row]:
        return [row for row in self.rows if row.measurements]

    @property
    def rows(self) -> list[Row]:
        """A row for each tester and level, unless `sweeps` or `fuzz_summary` covers it."""
        if self.is_fuzz:
            return [row for row in self._rows if row.tester == "fuzz" or not row.uneventful]
        if self._fact("bench") and all("timing=" in result.id for result in self._results):
            return []
        return self._rows

    @property
    def fuzz_summary(self) -> list[str]:
        others = [row for row in self._rows if row.tester != "fuzz" and row.uneventful]
        lines = []
        if testers := {row.tester for row in others if row.counts["pass"]}:
            points = counted(sum(row.counts["pass"] for row in others), "random point")
            lines.append(f"{points} of {counted(len(testers), 'other tester')} passed.")
        kinds = Counter(name.partition(":")[0] for name in self._coverage["sequences_reached"])
        if kinds:
            counts = ", ".join(f"{kind} {number:,}" for kind, number in kinds.items())
            lines.append(f"Different sequences of calls that were reached: {counts}.")
        calls = sum(result.calls for result in self._results if result.status == "pass")
        return [*lines, f"{counted(calls, 'call')} of the library were checked."]

    @property
    def reached(self) -> dict[str, list[str]]:
        """For each kind of call, the features that fuzzing has combined it with."""
        features = defaultdict(list)
        for pair in self._coverage["pairs_reached"]:
            call, _, feature = pair.partition(" with ")
            if feature:
                features[call].append(feature)
        return features

    @cached_property
    def matrices(self) -> list[pairs.PairMatrix]:
        return pairs.split(self._results)[0]

    @property
    def swept(self) -> list[Result]:
        """All timings of a benchmark. Of another run, those that `rows` does not quote."""
        bench = self._fact("bench")
        return [each for each in self._results if bench or timings.is_special(each)]

    @property
    def timing_remarks(self) -> list[tuple[str, str]]:
        return timings.remarks(self._results)

    @cached_property
    def failures(self) -> list["CauseView"]:
        return [CauseView(cause) for cause in causes(self._results)]

    @property
    def known_failures(self) -> list["CauseView"]:
        return [CauseView(cause) for cause in causes(self._results, ["xfail"])]

    def skips(self, room: int) -> list[Skips]:
        """Why cases did not run, with at most `room` reasons for each status."""
        found = []
        for status in ("not_run", "unsupported"):
            counts = Counter[str]()
            for result in self._results:
                if result.status == status:
                    counts[result.message] += 1 + result.more
            reasons = counts.most_common()
            lines = [f"{count:,} {status}: {reason}" for reason, count in reasons[:room]]
            if rest := sum(count for _, count in reasons[room:]):
                lines.append(f"{rest:,} {status} for other reasons, given in the --json report")
            if lines:
                found.append(Skips(status, counts.total(), lines))
        return found

    @property
    def observations(self) -> list[str]:
        counts = Counter(result.observation for result in self._results if result.observation)
        return [f"Observed in {counted(n, 'case')}, {text}" for text, n in counts.most_common()]

    def bars(self, *, brief: bool = False) -> list[Bar]:
        """The histograms, added up for each level.

        They would crowd out the results of other testers, so `brief` keeps only those of failures
        if the run has several testers.
        """
        results = self._results
        if brief and len({result.tester for result in results}) > 1:
            results = [result for result in results if result.status in RED]
        pooled: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for result in results:
            for title, counts in result.histograms.items():
                pooled[title, result.level].update(counts)
        return [
            Bar(*key, outcome, rounds, "#" * ceil(_BAR_WIDTH * rounds / max(1, *counts.values())))
            for key, counts in pooled.items()
            for outcome, rounds in sorted(counts.items())
        ]

    @property
    def called_any(self) -> bool:
        return bool(self._coverage["routines_called"])

    @property
    def coverage(self) -> str:
        if not self.called_any:
            return "No routine was called."
        called, uncalled, checked, unchecked = (
            len(self._coverage[key])
            for key in (
                "routines_called",
                "routines_not_called",
                "rules_checked",
                "rules_not_checked",
            )
        )
        if checked < unchecked:  # a narrow run was not meant to reach the rest
            text = f"Called {counted(called, 'routine')}; checked {counted(checked, 'rule')}"
        else:
            text = f"Called {called:,} of {called + uncalled:,} routines"
            text += f"; checked {checked} of {checked + unchecked} rules"
        if reached := self._coverage["pairs_reached"]:
            text += f"; reached {counted(len(reached), 'pair')} of features"
        return f"{text}."

    @property
    def gaps(self) -> dict[str, list[str]]:
        """The names of what the run did not cover."""
        routines = self._coverage["routines_not_called"]
        if len(routines) > _MOST_UNCALLED:
            routines = ["the JSON report names them"]
        return {
            "Routines not called": routines,
            "Rules not checked": self._coverage["rules_not_checked"],
        }

    @property
    def brief_gaps(self) -> str:
        """Names the routines that were not called, if the run came near to calling them all."""
        called, uncalled = self._coverage["routines_called"], self._coverage["routines_not_called"]
        few = 0 < len(uncalled) <= min(_MOST_UNCALLED_IN_BRIEF, len(called))
        return f"Not called: {', '.join(uncalled)}." if few else ""


class CauseView:
    """Failures that look like one defect, told by the simplest of them."""

    def __init__(self, cause: Cause) -> None:
        self._cause = cause
        self.first, *self.others = cause.results
        self.cases = len(cause.results)
        self.known = self.first.status == "xfail"
        self.setting = cause.setting
        self.commands = commands_of(self.first)

    @property
    def title(self) -> str:
        if self.known:
            return f"{counted(self.cases, 'case')}: {self.first.reason}"
        return self._cause.title

    @property
    def remarks(self) -> str:
        if not self.known:
            return self._cause.remarks
        return f"In {self._cause.routines}" if self.first.routines else ""

    @property
    def message(self) -> str:
        first = self.first
        return f"{first.message} ({first.failed_as})" if self.known else first.message

    @property
    def rule(self) -> str:
        name = self.first.rule
        if name in RULES:
            return f"Rule {name}: {RULES[name]}"
        return f"Rule {name}" if name else ""


class ChangeGroup(NamedTuple):
    """The cases that changed in one way since the baseline."""

    kind: str
    title: str
    changes: list[Change]
    gates: bool  # whether they fail the comparison

    @property
    def improved(self) -> bool:
        return self.kind in ("fixed", "faster")


def change_groups(comparison: Comparison) -> list[ChangeGroup]:
    """The worst kind of change comes first, and within a kind the largest slowdown."""
    changes = sorted(comparison.changes, key=lambda change: -change.slowdown)
    return [
        ChangeGroup(kind, title, group, comparison.gates(kind))
        for kind, title in KINDS.items()
        if (group := [change for change in changes if change.kind == kind])
    ]
