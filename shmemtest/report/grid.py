"""Tables of verdicts: a row for each tester, and a column for each level or setup."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from shmemtest.plan.routines import LEVELS
from shmemtest.report.text import duration, figure, label_text
from shmemtest.report.timings import SHAPE, is_special, shape_text
from shmemtest.results.records import MANY_SETUPS, RED, STATUSES, Measurement, Report, Result
from shmemtest.suite.chapters import CHAPTERS, OTHER, chapter_of
from shmemtest.suite.factory import testers
from shmemtest.suite.sizes import format_size
from shmemtest.text import counted

_SKIPPED = ("not_run", "unsupported")


@dataclass
class Row:
    """The results of one tester or chapter, summed up for one level or for all its levels."""

    tester: str
    level: str
    counts: Counter[str] = field(default_factory=Counter)
    ran: list[Result] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)
    is_cut_short: bool = False

    @property
    def labels(self) -> list[str]:
        """The labels of the cases that ran. `composed` needs all of them, or any timed one."""
        labels = {label for result in self.ran for label in result.labels}
        composed = [result for result in self.ran if "composed" in result.labels]
        is_quoted = self.measurements and any(result.measurement for result in composed)
        if 0 < len(composed) < len(self.ran) and not is_quoted:
            labels = labels - {"composed"} | {"partly composed"}
        return sorted(labels)

    @property
    def verdict(self) -> str:
        """The worst status. Skipped cases count if the run stopped, or if there is nothing else."""
        order = [status for status in STATUSES if status not in _SKIPPED]
        if self.is_cut_short:
            order.insert(order.index("xfail"), "not_run")
        return next(status for status in (*order, *_SKIPPED) if self.counts[status])

    @property
    def red(self) -> bool:
        return self.verdict in RED

    @property
    def uneventful(self) -> bool:
        return self.verdict in ("pass", "unsupported")

    def brief(self, *, with_count: bool) -> str:
        """The verdict as a narrow column has it. Only bad news gets a count."""
        if self.verdict == "unsupported":
            return "n/a"
        if with_count and not self.uneventful:
            return f"{self.counts[self.verdict]:,} {self.verdict}"
        return self.verdict

    @property
    def tally(self) -> str:
        """The count of each status, with the verdict first, such as `3 xfail, 12 pass`."""
        order = dict.fromkeys((self.verdict, *STATUSES))
        return ", ".join(f"{self.counts[each]:,} {each}" for each in order if self.counts[each])

    @property
    def passed_failed_skipped(self) -> list[int]:
        groups = (("pass",), (*RED, "xfail"), _SKIPPED)
        return [sum(self.counts[status] for status in group) for group in groups]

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
    def latency(self) -> str:
        return duration(self.smallest.latency_us) if self.smallest else ""

    @property
    def bandwidth(self) -> str:
        return figure(self.largest.bandwidth_gb_per_s) if self.largest else ""

    @property
    def size(self) -> str:
        return format_size(self.largest.bytes) if self.largest else ""

    @property
    def shape(self) -> str:
        return shape_text(self.largest or self.smallest)


def chapter_of_result(result: Result) -> str:
    return chapter_of(testers().get(result.tester))


def rows(
    results: Iterable[Result],
    *,
    per_level: bool = True,
    name: Callable[[Result], str] = lambda result: result.tester,
) -> list[Row]:
    found: dict[tuple[str, str], Row] = {}
    for result in results:
        key = (name(result), result.level if per_level else "")
        row = found.get(key) or found.setdefault(key, Row(*key))
        row.counts[result.status] += 1 + result.more
        row.is_cut_short |= result.stopped
        if result.status not in _SKIPPED:
            row.ran.append(result)
        if result.measurement and not is_special(result):
            row.measurements.append(result.measurement)
    return list(found.values())


def label_legend(found: Iterable[Row | None]) -> dict[str, str]:
    """Explains each label that these rows carry."""
    labels = {label for row in found if row for label in row.labels}
    return {label: label_text(label) for label in sorted(labels)}


def figure_legend(found: Sequence[Row], *, list_shapes: bool) -> list[str]:
    """Explains the rows' figures. `list_shapes` is for a table that has no room for the shapes."""
    lines = []
    smallest = {row.smallest.bytes for row in found if row.smallest}
    largest = {row.largest.bytes for row in found if row.largest}
    if smallest or largest:
        latency = format_size(*smallest) if len(smallest) == 1 else "the smallest timed size"
        bandwidth = format_size(*largest) if len(largest) == 1 else "the largest"
        lines.append(f"Latency at {latency}, bandwidth at {bandwidth}; GB is 10^9 bytes.")
    users = defaultdict(list)
    for row in found:
        if row.shape:
            users[row.shape].append(f"{row.tester}/{row.level}")
    if users:
        lines.append(f"Shape: {SHAPE}, at the largest size.")
    if users and list_shapes:
        *rare, usual = sorted(users, key=lambda shape: len(users[shape]))
        shapes = [f"{shape} for {', '.join(users[shape])}" for shape in rare]
        shapes.append(f"{usual} for the rest" if rare else usual)
        lines[-1] += f" It is {'; '.join(shapes)}."
    return lines


@dataclass
class Grid:
    """Each tester's verdict in each column, or None where it has no case."""

    columns: list[str]
    testers: dict[str, list[Row | None]]
    differing: Collection[str] = ()
    """The testers whose verdict differs between setups. They come first."""
    heading: str = "Tester"
    """Of the first column. A grid may have a row for each chapter instead."""
    setups: Sequence[str] = ()
    """If the columns are setups: the name of each."""

    @property
    def legend(self) -> dict[str, str]:
        return label_legend(row for found in self.testers.values() for row in found)

    @property
    def headline(self) -> str:
        if not self.differing:
            return "Each tester has the same verdict in every setup that ran it."
        total = counted(len(self.testers), "tester")
        return f"The verdict differs between setups in {len(self.differing):,} of {total}."

    def with_failures(self) -> "Grid":
        """Keeps only the testers that are red somewhere."""
        red = {name: own for name, own in self.testers.items() if any(r and r.red for r in own)}
        return replace(self, testers=red)

    def without_passes(self) -> "Grid":
        """Leaves out the testers that only pass."""
        kept = {
            tester: found
            for tester, found in self.testers.items()
            if any(row and row.verdict != "pass" for row in found)
        }
        return replace(self, testers=kept)


def by_level(found: Sequence[Row]) -> Grid:
    cells = {(row.tester, row.level): row for row in found}
    seen = [row.level for row in found]
    levels = [level for level in dict.fromkeys((*LEVELS, *seen)) if level in seen]
    names = sorted({row.tester for row in found})
    return Grid(levels, {name: [cells.get((name, level)) for level in levels] for name in names})


def by_chapter(results: Iterable[Result]) -> Grid:
    grid = by_level([replace(r, measurements=[]) for r in rows(results, name=chapter_of_result)])
    ordered = {name: grid.testers[name] for name in (*CHAPTERS, OTHER) if name in grid.testers}
    return Grid(grid.columns, ordered, heading="Chapter")


def fastest_levels(found: Iterable[Row]) -> list[Row]:
    """For each timed tester, the level with the highest bandwidth, or else the lowest latency."""

    def speed(row: Row) -> tuple[float, float]:
        bandwidth = row.largest.bandwidth_gb_per_s if row.largest else 0
        return bandwidth, -row.smallest.latency_us if row.smallest else 0

    by_tester = defaultdict(list)
    for row in found:
        if row.measurements:
            by_tester[row.tester].append(row)
    return [max(own, key=speed) for own in by_tester.values()]


def by_setup(parts: Mapping[str, Report]) -> Grid:
    """Past the first few setups, one that ended like an earlier one shares that one's column."""
    columns: dict[str, dict[str, Row]] = {}
    firsts: dict[object, str] = {}
    alike = Counter[str]()
    for name, part in parts.items():
        found = rows(part.results, per_level=False)
        ending = frozenset((row.tester, row.tally, *row.labels) for row in found)
        if (first := firsts.setdefault(ending, name)) != name and len(columns) >= MANY_SETUPS:
            alike[first] += 1
        else:
            columns[name] = {row.tester: row for row in found}
    names = sorted({tester for column in columns.values() for tester in column})
    cells = {name: [column.get(name) for column in columns.values()] for name in names}
    differing = [name for name in names if len({row.verdict for row in cells[name] if row}) > 1]
    return Grid(
        [f"{name} and {alike[name]:,} more alike" if alike[name] else name for name in columns],
        {name: cells[name] for name in (*differing, *names)},
        differing,
        setups=list(columns),
    )
