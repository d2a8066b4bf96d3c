"""Lays out curves of latency and bandwidth against size, for an SVG with logarithmic axes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, floor, log2, log10
from typing import NamedTuple

from shmemtest.report import pairs
from shmemtest.report.compare import Comparison
from shmemtest.report.text import duration, figure, with_labels
from shmemtest.report.timings import GEOMETRY, by_series, quartiles, shape_text, spread_text
from shmemtest.results.records import Measurement, Report
from shmemtest.suite.sizes import format_size

LEFT, RIGHT, TOP, BOTTOM = 58, 436, 12, 212
_MOST_TICKS = 6


class Mark(NamedTuple):
    """A point of a line, or a tick of an axis."""

    x: float
    y: float
    text: str
    ends: tuple[float, float] = (0, 0)  # of its bar, which spans the middle half of the samples


class Line(NamedTuple):
    """One curve of a chart. An `old` one is the baseline's."""

    name: str
    colour: int
    old: bool
    points: list[Mark]


@dataclass
class Chart:
    """Curves on shared axes. `sizes` and `values` are the ticks of those axes."""

    title: str
    lines: list[Line]
    sizes: list[Mark]
    values: list[Mark]
    table: dict[str, list[str]]  # the same figures, with a row for each size
    changed: bool  # it has a case that is slower or faster than in the baseline


_Lines = dict[tuple[str, bool], dict[int, Measurement]]
"""Each line's measurements by size. Its key is its name, and whether it is the baseline's."""


def charts(report: Report, comparison: Comparison | None) -> Iterator[Chart]:
    """Makes up to two charts for each sweep, with setups, levels and the baseline overlaid."""
    old, changes = (comparison.old, comparison.changes) if comparison else (None, [])
    changed_ids = {change.id for change in changes if change.kind in ("slower", "faster")}
    found: defaultdict[str, defaultdict[str, _Lines]] = defaultdict(lambda: defaultdict(dict))
    changed = set()
    for each in filter(None, (report, old)):
        for part in each.parts().values():
            for case, results in by_series(pairs.split(part.results)[1]).items():
                subject = f"{case.head} {case.without(*GEOMETRY).axes}"
                geometry = case.only(*GEOMETRY).axes.replace(",", " ")
                for result in results:
                    timed = result.measurement
                    assert timed
                    name = f"{result.setup} {result.level} {geometry}".strip()
                    key = (with_labels(name, result.labels), each is old)
                    found[subject][timed.timing].setdefault(key, {})[timed.bytes] = timed
                    if result.id in changed_ids:
                        changed.add(subject)
    for subject, modes in sorted(found.items()):
        names = list(dict.fromkeys(name for lines in modes.values() for name, _ in lines))
        if lines := modes.get("latency"):
            yield _chart(f"{subject}: latency", lines, names, subject in changed, latency=True)
        lines = modes.get("bandwidth") or lines
        if lines and any(size for points in lines.values() for size in points):
            title = f"{subject}: bandwidth in GB/s"
            yield _chart(title, lines, names, subject in changed, latency=False)


def _chart(title: str, lines: _Lines, names: list[str], changed: bool, *, latency: bool) -> Chart:
    def value(timed: Measurement) -> float:
        return timed.latency_us if latency else timed.bandwidth_gb_per_s

    def text(number: float) -> str:
        return duration(number) if latency else f"{figure(number)} GB/s"

    drawn = [timed for points in lines.values() for timed in points.values() if value(timed) > 0]
    shifts = [log2(max(1, timed.bytes)) for timed in drawn] or [0]
    powers = [log10(value(timed)) for timed in drawn] or [0]
    first, last = floor(min(shifts)), ceil(max(shifts))
    low, high = floor(min(powers)), floor(max(powers)) + 1

    def x(nbytes: int) -> float:
        share = (log2(max(1, nbytes)) - first) / (last - first) if last > first else 0.5
        return round(LEFT + share * (RIGHT - LEFT), 1)

    def y(number: float) -> float:
        return round(BOTTOM - (log10(number) - low) / (high - low) * (BOTTOM - TOP), 1)

    def tooltip(nbytes: int, timed: Measurement) -> str:
        by = f" by {shape_text(timed)}" if timed.shape else ""
        return f"{format_size(nbytes)}{by}: {text(value(timed))}"

    def bar(timed: Measurement) -> tuple[float, float]:
        shares = (each / timed.latency_us for each in quartiles(timed))
        one, other = (y(value(timed) * (share if latency else 1 / share)) for share in shares)
        return max(TOP, min(one, other)), min(BOTTOM, max(one, other))

    def marks(points: dict[int, Measurement]) -> list[Mark]:
        return [
            Mark(x(nbytes), y(value(timed)), tooltip(nbytes, timed), bar(timed))
            for nbytes, timed in sorted(points.items())
            if value(timed) > 0
        ]

    step = (last - first) // _MOST_TICKS + 1
    sizes = [1 << shift for shift in range(first, last + 1, step)]
    if not any(timed.bytes for timed in drawn):
        sizes = [0]
    decades = [10.0**power for power in range(low, high + 1)]
    every_size = sorted({nbytes for points in lines.values() for nbytes in points})
    table = {"Size": list(map(format_size, every_size))}
    for (name, old), points in lines.items():
        table[f"old {name}" if old else name] = [
            f"{text(value(points[n]))} ({spread_text(points[n])})" if n in points else ""
            for n in every_size
        ]
    return Chart(
        title,
        [Line(name, names.index(name), old, marks(each)) for (name, old), each in lines.items()],
        [Mark(x(size), BOTTOM, format_size(size)) for size in sizes],
        [
            Mark(LEFT, y(n), text(n).replace(".00", "").replace(".0", "") if latency else f"{n:g}")
            for n in decades
        ],
        table,
        changed,
    )
