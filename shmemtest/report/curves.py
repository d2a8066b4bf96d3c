"""Latency and bandwidth against size, laid out for an SVG on logarithmic axes."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from math import ceil, floor, log2, log10
from typing import NamedTuple

from shmemtest.report import pairs
from shmemtest.report.summary import series, shape_text
from shmemtest.report.text import duration, figure
from shmemtest.results.records import Measurement, Report
from shmemtest.suite.sizes import format_size

LEFT, RIGHT, TOP, BOTTOM = 58, 436, 12, 212
_MOST_TICKS = 6


class Mark(NamedTuple):
    """A point of a line, or a tick of an axis."""

    x: float
    y: float
    text: str


class Line(NamedTuple):
    name: str
    colour: int
    old: bool
    points: list[Mark]


@dataclass
class Chart:
    title: str
    lines: list[Line]
    sizes: list[Mark]
    values: list[Mark]
    changed: bool = False  # it has a case that is slower or faster than in the baseline


_Lines = dict[tuple[str, bool], dict[int, Measurement]]
"""By name and by whether it is the baseline's: the measurement at each size."""


def charts(
    report: Report, old: Report | None = None, changed: Collection[str] = ()
) -> Iterator[Chart]:
    """A pair for each tester and its axes, with setups, levels, and old and new overlaid."""
    found: defaultdict[str, defaultdict[str, _Lines]] = defaultdict(lambda: defaultdict(dict))
    telling = set()
    for each in filter(None, (report, old)):
        for result in pairs.split(each.results)[1]:
            if not (timed := result.measurement):
                continue
            axes = series(result).rpartition("/")[2].split(",")
            geometry = [axis for axis in axes if axis.startswith(("threads=", "callers="))]
            subject = (
                f"{result.id.partition('/')[0]} {','.join(a for a in axes if a not in geometry)}"
            )
            labels = [f"({', '.join(result.labels)})"] * bool(result.labels)
            name = " ".join(filter(None, (result.setup, result.level, *geometry, *labels)))
            telling |= {subject} if result.id in changed else set()
            found[subject][timed.timing].setdefault((name, each is old), {})[timed.bytes] = timed
    for subject, modes in sorted(found.items()):
        names = list(dict.fromkeys(name for lines in modes.values() for name, _ in lines))
        for mode in ("latency", "bandwidth"):
            lines = modes.get(mode) or (modes.get("latency") if mode == "bandwidth" else None)
            if lines and (mode == "latency" or any(any(points) for points in lines.values())):
                chart = _chart(f"{subject}: {mode}", lines, names, latency=mode == "latency")
                yield replace(chart, changed=subject in telling)


def _chart(title: str, lines: _Lines, names: list[str], *, latency: bool) -> Chart:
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

    def told(nbytes: int, timed: Measurement) -> str:
        by = f" by {shape_text(timed)}" * bool(timed.shape)
        return f"{format_size(nbytes)}{by}: {text(value(timed))}"

    def marks(points: dict[int, Measurement]) -> list[Mark]:
        return [
            Mark(x(nbytes), y(value(timed)), told(nbytes, timed))
            for nbytes, timed in sorted(points.items())
            if value(timed) > 0
        ]

    step = (last - first) // _MOST_TICKS + 1
    sizes = [1 << shift for shift in range(first, last + 1, step)]
    if not any(timed.bytes for timed in drawn):
        sizes = [0]
    decades = [10.0**power for power in range(low, high + 1)]
    return Chart(
        title if latency else f"{title} in GB/s",
        [Line(name, names.index(name), old, marks(each)) for (name, old), each in lines.items()],
        [Mark(x(size), BOTTOM, format_size(size)) for size in sizes],
        [
            Mark(LEFT, y(n), text(n).replace(".00", "").replace(".0", "") if latency else f"{n:g}")
            for n in decades
        ],
    )
