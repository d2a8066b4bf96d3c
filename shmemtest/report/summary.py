"""Results, grouped as a reader wants them: by tester and level."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from shmemtest.backends.base import stack_text
from shmemtest.plan.routines import LEVELS
from shmemtest.plan.rules import RULES
from shmemtest.report.merge import library_of, pairs_text
from shmemtest.report.text import duration, figure
from shmemtest.results.records import FAILURES, STATUSES, Measurement, Overlap, Report, Result
from shmemtest.text import some
from shmemtest.text import counted

_LABELS = {
    "composed": "the library lacks this routine, so it was made of its own gets, puts and syncs",
    "partly composed": "the library lacks the routine of some cases, so those were composed",
    "emulated": "run on the CPU, so these figures are the host's",
    "shared GPU": "the PEs share one GPU, so bandwidth is its memory's, not a link's",
    "simulator": "run on a CPU simulator, so these figures are not a device's",
}
_UNCALLED_NAMED = 30
OVERLAP = (
    "Call: a non-blocking call and its quiet. Both: the same, with computing in between. "
    "Overlap: (call + computing - both) / call, from the best samples; none below 2 us."
)
SHAPE = "a kernel's workgroups x threads"


@dataclass
class Row:
    backend: str
    tester: str
    level: str
    counts: Counter[str] = field(default_factory=Counter)
    ran: list[Result] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)

    @property
    def labels(self) -> set[str]:
        """Of the cases that ran. It is `composed` if they all were, or any that was timed."""
        labels = {label for result in self.ran for label in result.labels}
        composed = [result for result in self.ran if "composed" in result.labels]
        if 0 < len(composed) < len(self.ran) and not any(r.measurement for r in composed):
            return labels - {"composed"} | {"partly composed"}
        return labels

    @property
    def brief(self) -> str:
        """The verdict, with its count of cases where that is bad news."""
        plain = {"pass": "pass", "unsupported": "n/a"}
        return plain.get(self.verdict) or f"{self.counts[self.verdict]:,} {self.verdict}"

    @property
    def verdict(self) -> str:
        """The worst status. Cases that were not run count only where there is nothing else."""
        order = [status for status in STATUSES if status not in ("not_run", "unsupported")]
        return next(status for status in (*order, "not_run", "unsupported") if self.counts[status])

    @property
    def tally(self) -> str:
        """Such as `12 pass, 3 xfail`, the verdict first."""
        order = sorted(filter(self.counts.get, STATUSES), key=self.verdict.__ne__)
        return ", ".join(f"{self.counts[status]:,} {status}" for status in order)

    @property
    def smallest(self) -> Measurement | None:
        """The timing to quote a latency from."""
        single = [each for each in self.measurements if each.window == 1]
        return min(single, key=lambda each: each.bytes, default=None)

    @property
    def largest(self) -> Measurement | None:
        """The timing to quote a bandwidth from."""
        moving = [each for each in self.measurements if each.bytes]
        return max(moving, key=lambda each: (each.bytes, each.window), default=None)

    @property
    def shape(self) -> str:
        return shape_text(self.largest or self.smallest)


def shape_text(timed: Measurement | None) -> str:
    """Such as `512x1024`, or `512x512/8` where each workgroup has 8 callers."""
    if not timed or len(timed.shape) != 3:
        return ""
    workgroups, threads, callers = timed.shape
    return f"{workgroups}x{threads}" + f"/{callers}" * (callers > 1)


def shapes_text(found: Iterable[Row]) -> str:
    """The rows' shapes, where a table has no room for them."""
    users = defaultdict(list)
    for row in found:
        if row.shape:
            users[row.shape].append(f"{row.tester}/{row.level}")
    *rare, usual = sorted(users, key=lambda shape: len(users[shape]))
    told = [f"{shape} for {', '.join(users[shape])}" for shape in rare]
    return f"It is {'; '.join([*told, usual + ' for the rest' * bool(rare)])}."


def stands_apart(result: Result) -> bool:
    """Its timing is not that of one plain call, so no row quotes it as such."""
    return "pairs=" in result.id or "timing=overlap" in result.id


def straggler_text(timed: Measurement) -> str:
    named = some(f"PE {each.pe} on {each.host}" for each in timed.stragglers)
    most = max((each.slowdown for each in timed.stragglers), default=0)
    takes = "take up to" if timed.stragglers[1:] else "takes"
    return named and f"{named} {takes} {figure(most)} times as long as the median PE"


def share_text(overlap: Overlap) -> str:
    return "-" if overlap.share is None else f"{overlap.share:.0%}"


def timing_remarks(results: Iterable[Result]) -> list[tuple[str, str]]:
    """What no curve shows, each with its case's id."""
    found = []
    for result in results:
        if (timed := result.measurement) and timed.stragglers:
            found.append((result.id, straggler_text(timed)))
        if timed and timed.overlap and timed.overlap.share is not None:
            call = f"a call of {duration(timed.overlap.alone_us)}"
            found.append((result.id, f"computing hides {share_text(timed.overlap)} of {call}"))
    return found


def labels_of(results: Iterable[Result]) -> list[str]:
    """Those that the rows of these results show."""
    return sorted({label for row in rows(results) for label in row.labels})


def rows(results: Iterable[Result]) -> list[Row]:
    found: dict[tuple[str, str, str], Row] = {}
    for result in results:
        key = (result.backend, result.tester, result.level)
        row = found.get(key) or found.setdefault(key, Row(*key))
        row.counts[result.status] += 1 + result.more
        if result.status not in ("unsupported", "not_run"):
            row.ran.append(result)
        if result.measurement and not stands_apart(result):
            row.measurements.append(result.measurement)
    return list(found.values())


def grid(results: Iterable[Result]) -> tuple[list[str], dict[str, dict[str, Row]]]:
    """The levels that occur, and each tester's row at each of them."""
    testers: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows(results):
        testers[row.tester][row.level] = row
    seen = [level for found in testers.values() for level in found]
    levels = [level for level in dict.fromkeys((*LEVELS, *seen)) if level in seen]
    return levels, dict(sorted(testers.items()))


def totals(results: Iterable[Result]) -> dict[str, int]:
    counts = Counter[str]()
    for result in results:
        counts[result.status] += 1 + result.more
    return {status: counts[status] for status in ("pass", *STATUSES) if counts[status]}


def skips(results: Iterable[Result], status: str) -> list[tuple[str, int]]:
    """Why cases have this status, the most common reason first."""
    counts = Counter[str]()
    for result in results:
        counts[result.message] += (1 + result.more) * (result.status == status)
    return (+counts).most_common()


def observations(results: Iterable[Result]) -> list[tuple[str, int]]:
    return Counter(result.observation for result in results if result.observation).most_common()


def label_text(label: str) -> str:
    return f"{label}: {_LABELS[label]}." if label in _LABELS else f"{label}."


def rule_text(result: Result) -> str:
    rule = RULES.get(result.rule)
    return f"Rule {result.rule}" + (f": {rule.text}" if rule else "")


def commands_of(result: Result) -> list[tuple[str, str]]:
    labelled = (("Rerun", result.rerun), ("Repro", result.repro))
    return [(label, command) for label, command in labelled if command]


def coverage_text(report: Report) -> str:
    called, idle, checked, unchecked = (
        len(report.coverage.get(key, ()))
        for key in ("routines_called", "routines_not_called", "rules_checked", "rules_not_checked")
    )
    routines = f"Called {called:,} of {called + idle:,} routines"
    rules = f"checked {checked} of {checked + unchecked} rules"
    if checked < unchecked:  # a narrow run was not meant to reach the rest
        routines, rules = (
            f"Called {counted(called, 'routine')}",
            f"checked {counted(checked, 'rule')}",
        )
    pairs = len(report.coverage.get("pairs_reached", ()))
    reached = f"; reached {counted(pairs, 'pair')} of features" * bool(pairs)
    return f"{routines}; {rules}{reached}." if called else ""


def uncalled_text(report: Report) -> str:
    """Where a run came near to calling all routines, the rest."""
    called, idle = (report.coverage.get(f"routines_{key}", ()) for key in ("called", "not_called"))
    few = 0 < len(idle) <= min(_UNCALLED_NAMED, len(called))
    return f"Not called: {', '.join(idle)}." if few else ""


def facts(report: Report) -> dict[str, str]:
    """What a reader needs to know of one setup's environment."""

    def get(key: str) -> str:
        return str(report.environment.get(key) or "")

    cores = get("cores") and f"{get('cores')} cores"
    standard = get("standard") and f" (the OpenSHMEM {get('standard')} rules that apply to it)"
    found = {
        "Library": library_of(report.environment) + standard,
        "Stack": stack_text(report.environment.get("stack") or {}),
        "Backend": get("backend"),
        "Settings": pairs_text(report.environment.get("env") or {}),
        "Inherited": pairs_text(report.environment.get("inherited") or {}),
        "Command": get("command"),
        "Hardware": ", ".join(filter(None, (get("device"), get("cpu"), cores))),
        "Compiler": get("compiler"),
        "Launcher": " ".join(filter(None, (get("launcher"), get("wrap")))),
        "Run": get("date") and f"{get('date')}, shmemtest {get('shmemtest')}, seed {get('seed')}",
    }
    return {name: text for name, text in found.items() if text}


def caveats(report: Report) -> list[str]:
    shards = [f"This holds only shard {', '.join(report.shards)}."] * bool(report.shards)
    pairs = (result.measurement.pair for result in report.results if result.measurement)
    slow = len({(pair.origin, pair.target) for pair in pairs if pair and pair.slowdown})
    named = [f"{counted(slow, 'pair')} of PEs stood out as slow."] * bool(slow)
    return [*dict.fromkeys(report.notes), *shards, *named]


def series(result: Result) -> str:
    """What the cases of one sweep have in common: their id, less the axes that follow the size."""
    head, _, axes = result.id.rpartition("/")
    varying = ("count", "tile", "timing", "workgroups")
    kept = [axis for axis in axes.split(",") if axis.partition("=")[0] not in varying]
    return f"{head}/{','.join(kept)}"
