"""Timings as text: a table for each sweep of sizes, with remarks and a legend."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shmemtest.report import pairs
from shmemtest.report.text import duration, figure, label_text, with_labels
from shmemtest.results.records import Measurement, Overlap, Result
from shmemtest.suite.case_id import CaseId
from shmemtest.suite.sizes import format_size
from shmemtest.text import some

SHAPE = "a kernel's workgroups x threads"
_TIME_LEGEND = (
    "Time: the median sample on the slowest PE / (iterations x window), completion "
    "included. Spread: interquartile range / median. GB/s: size / time / 10^9. "
    "Bus GB/s: GB/s x (n-1)/n for gathers and all-to-all, x 2(n-1)/n for reductions."
)
_OVERLAP_LEGEND = (
    "Call: a non-blocking call and its quiet. Both: the same, with computing in between. "
    "Overlap: (call + computing - both) / call, from the best samples; none below 2 us."
)


class SweepTable(NamedTuple):
    """The timings of cases that differ only in their size."""

    title: str
    columns: dict[str, list[str]]
    note: str
    stragglers: list[str]


class Sweeps(NamedTuple):
    """The tables of a setup's sweeps, and a legend for them and for its matrices of pairs."""

    tables: list[SweepTable]
    legend: list[str]


def sweeps(results: Sequence[Result]) -> Sweeps:
    matrices, rest = pairs.split(results)
    groups: defaultdict[str, list[Result]] = defaultdict(list)
    for result in rest:
        if result.measurement:
            groups[f"{series(result)}: {result.measurement.timing}"].append(result)
    timed = [result.measurement for result in rest if result.measurement]
    legend = []
    if matrices:
        legend.append(f"{pairs.LEGEND} GB is 10^9 bytes.")
    if any(not each.overlap for each in timed):
        legend.append(_TIME_LEGEND)
    if any(each.overlap for each in timed):
        legend.append(_OVERLAP_LEGEND)
    if any(map(shape_text, timed)):
        legend.append(f"Shape: {SHAPE} (/ callers in each), which share the size.")
    labels = {label for result in results if result.measurement for label in result.labels}
    legend += map(label_text, sorted(labels))
    return Sweeps([_table(title, group) for title, group in groups.items()], legend)


def _table(title: str, results: Sequence[Result]) -> SweepTable:
    sweep = [result.measurement for result in results if result.measurement]
    at_once = sweep[0].pairs
    return SweepTable(
        with_labels(title, {label for result in results for label in result.labels}),
        _overlap_columns(sweep) if sweep[0].overlap else _time_columns(sweep),
        f"GB/s and Msg/s are the sum over {at_once} pairs that call at once." if at_once else "",
        [f"At {format_size(t.bytes)}: {straggler_text(t)}." for t in sweep if t.stragglers],
    )


def _time_columns(sweep: Sequence[Measurement]) -> dict[str, list[str]]:
    def spread(each: Measurement) -> float:
        samples = sorted(each.samples_us)
        quartile = len(samples) // 4
        return (samples[-1 - quartile] - samples[quartile]) / each.latency_us

    columns = {
        "Size": [format_size(each.bytes) for each in sweep],
        "Shape": [shape_text(each) for each in sweep],
        "Time": [duration(each.latency_us) for each in sweep],
        "Spread": [f"{spread(each):.0%}" for each in sweep],
        "GB/s": [figure(each.bandwidth_gb_per_s) for each in sweep],
        "Bus GB/s": [figure(each.bus_bandwidth_gb_per_s) for each in sweep],
        "Msg/s": [figure(each.messages_per_s) for each in sweep],
        "Window": [str(each.window) for each in sweep],
        "Iterations": [f"{each.iterations:,}" for each in sweep],
    }
    # All nine columns do not fit a terminal, so the shapes replace one that says nothing.
    if not any(columns["Shape"]):
        del columns["Shape"]
    elif columns["Bus GB/s"] == columns["GB/s"]:
        del columns["Bus GB/s"]
    elif set(columns["Window"]) == {"1"}:
        del columns["Window"]
    return columns


def _overlap_columns(sweep: Sequence[Measurement]) -> dict[str, list[str]]:
    found = {each.bytes: each.overlap for each in sweep if each.overlap}
    return {
        "Size": list(map(format_size, found)),
        "Call": [duration(each.alone_us) for each in found.values()],
        "Computing": [duration(each.computing_us) for each in found.values()],
        "Both": [duration(each.both_us) for each in found.values()],
        "Overlap": [_share_text(each) for each in found.values()],
    }


def remarks(results: Iterable[Result]) -> list[tuple[str, str]]:
    """Stragglers and overlap, which no curve shows, each with the id of its case."""
    found = []
    for result in results:
        if (timed := result.measurement) and timed.stragglers:
            found.append((result.id, straggler_text(timed)))
        if timed and timed.overlap and timed.overlap.share is not None:
            call = f"a call of {duration(timed.overlap.alone_us)}"
            found.append((result.id, f"computing hides {_share_text(timed.overlap)} of {call}"))
    return found


def series(result: Result) -> CaseId:
    """What the cases of one sweep have in common: their id, less the axes that follow the size."""
    return CaseId.split(result.id).without("count", "tile", "timing", "workgroups")


def is_special(result: Result) -> bool:
    """Whether it times chosen pairs or overlap, and so cannot stand for the plain call."""
    case = CaseId.split(result.id)
    return bool(case.value("pairs")) or case.value("timing") == "overlap"


def shape_text(timed: Measurement | None) -> str:
    """A kernel's launch shape: `512x1024`, or `512x512/8` if each workgroup has 8 callers."""
    if not timed or len(timed.shape) != 3:
        return ""
    workgroups, threads, callers = timed.shape
    return f"{workgroups}x{threads}/{callers}" if callers > 1 else f"{workgroups}x{threads}"


def straggler_text(timed: Measurement) -> str:
    if not timed.stragglers:
        return ""
    named = some(pairs.pe_text(each.pe, each.host) for each in timed.stragglers)
    takes = "take up to" if len(timed.stragglers) > 1 else "takes"
    most = max(each.slowdown for each in timed.stragglers)
    return f"{named} {takes} {figure(most)} times as long as the median PE"


def _share_text(overlap: Overlap) -> str:
    return "-" if overlap.share is None else f"{overlap.share:.0%}"
