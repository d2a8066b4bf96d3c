"""Timings as text: a table for each sweep of sizes, with remarks and a legend."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple

from shmemtest.plan.dtypes import DTYPES
from shmemtest.report import pairs
from shmemtest.report.side_by_side import columns_side_by_side
from shmemtest.report.text import duration, figure, label_text, with_labels
from shmemtest.results.records import Measurement, Overlap, Result
from shmemtest.suite.axes import format_value
from shmemtest.suite.case_id import CaseId
from shmemtest.suite.query import case_of
from shmemtest.suite.sizes import format_size
from shmemtest.text import some

SHAPE = "a kernel's workgroups x threads"
GEOMETRY = ("workgroups", "threads", "callers")
_TIME_LEGEND = (
    "Time: the median sample on the slowest PE / (iterations x window), completion "
    "included. GB/s: size / time / 10^9."
)
_COLUMN_LEGENDS = {
    "Spread": "Spread: interquartile range / median.",
    "p99": "p99: the 99th percentile of iterations that were timed singly, each after a barrier.",
    "Bus GB/s": "Bus GB/s: GB/s x (n-1)/n for gathers and all-to-all, x 2(n-1)/n for reductions.",
    "Shape": f"Shape: {SHAPE} (/ callers in each), which share the size.",
    "Overlap": "Call: a non-blocking call and its quiet. Both: the same, with computing in "
    "between. Overlap: (call + computing - both) / call, from the best samples; none below 2 us.",
}


class SweepTable(NamedTuple):
    """The timings of cases that differ only in their size, or also in their setup or level."""

    title: str
    columns: dict[str, list[str]]
    notes: list[str]
    stragglers: list[str]

    @property
    def rows(self) -> Iterable[tuple[str, ...]]:
        return zip(*self.columns.values(), strict=True)


class Sweeps(NamedTuple):
    """The tables of a report's sweeps, and a legend for them and for its matrices of pairs."""

    tables: list[SweepTable]
    legend: list[str]


class _Curve(NamedTuple):
    """What the cases of one sweep of sizes have in common."""

    setup: str
    case: CaseId  # without its size and timing, and without a shape that follows the size


def sweeps(by_setup: Mapping[str, Sequence[Result]]) -> Sweeps:
    """Several setups stand side by side. Within a single one, its levels and shapes do."""
    has_matrices, curves = False, dict[_Curve, list[Result]]()
    for setup, results in by_setup.items():
        matrices, rest = pairs.split(results)
        has_matrices |= bool(matrices)
        curves |= {_Curve(setup, case): own for case, own in by_series(rest).items()}
    several = len(by_setup) > 1
    groups: defaultdict[CaseId, dict[_Curve, list[Result]]] = defaultdict(dict)
    for curve, own in curves.items():
        shared = curve.case if several else curve.case.without(*GEOMETRY)._replace(level="")
        groups[shared][curve] = own
    tables = []
    for shared, group in groups.items():
        has_overlap = any(each.overlap for own in group.values() for each in _timed(own))
        if len(group) > 1 and not has_overlap:
            tables.append(_side_by_side(shared, group, by_setup=several))
            continue
        for curve, own in group.items():
            tables += _in_detail(f"{curve.setup}: {curve.case}" if several else curve.case, own)
    headers = {header.partition("\n")[0] for table in tables for header in table.columns}
    legend = [f"{pairs.LEGEND} GB is 10^9 bytes."] if has_matrices else []
    explained = [_TIME_LEGEND] if headers & {"Time", "GB/s"} else []
    explained += [text for header, text in _COLUMN_LEGENDS.items() if header in headers]
    results = [result for own in by_setup.values() for result in own if result.measurement]
    labels = sorted({label for result in results for label in result.labels})
    return Sweeps(tables, [*legend, *filter(None, [" ".join(explained)]), *map(label_text, labels)])


def by_series(results: Iterable[Result]) -> dict[CaseId, list[Result]]:
    """Groups timed cases into sweeps. Shapes make sweeps of their own only if a size has several.

    Each sweep's id names its type and operation, even where those are the defaults.
    """
    alike: defaultdict[CaseId, list[Result]] = defaultdict(list)
    for result in results:
        if result.measurement:
            alike[_spelled_out(result).without("count", "tile", "timing", *GEOMETRY)].append(result)
    found: defaultdict[CaseId, list[Result]] = defaultdict(list)
    for case, own in alike.items():
        shapes_of_a_size = Counter((each.bytes, each.timing) for each in _timed(own))
        has_several_shapes = max(shapes_of_a_size.values()) > 1
        for result in own:
            if has_several_shapes:
                case = _spelled_out(result).without("count", "tile", "timing")
            found[case].append(result)
    return found


def _spelled_out(result: Result) -> CaseId:
    written = CaseId.split(result.id)
    if not (case := case_of(result.id)):
        return written
    axes = case.tester.axes_at(case.level)
    told = [name for name, axis in axes.items() if axis.routine or name == "dtype"]
    added = [
        f"{name}={format_value(case.values[name])}" for name in told if not written.value(name)
    ]
    pes, *others = written.axes.split(",")
    return written._replace(axes=",".join((pes, *sorted(others + added))))


def _timed(results: Iterable[Result]) -> list[Measurement]:
    return [result.measurement for result in results if result.measurement]


def _labels(results: Iterable[Result]) -> set[str]:
    return {label for result in results for label in result.labels}


def _side_by_side(
    shared: CaseId, group: Mapping[_Curve, Sequence[Result]], *, by_setup: bool
) -> SweepTable:
    names = [
        curve.setup if by_setup else f"{curve.case.level} {curve.case.only(*GEOMETRY).axes}".strip()
        for curve in group
    ]
    are_short = all(name.isalpha() and len(name) <= len("baseline") for name in names)
    headers = names if are_short else [str(number) for number in range(1, len(names) + 1)]
    notes, stragglers = [], []
    for header, name, own in zip(headers, names, group.values(), strict=True):
        shapes = list(dict.fromkeys(filter(None, map(shape_text, _timed(own)))))
        facts = [] if are_short else [name]
        facts += sorted(_labels(own))
        facts += [f"shape {' to '.join(dict.fromkeys((shapes[0], shapes[-1])))}"] if shapes else []
        notes += [f"{header}: {', '.join(facts)}."] if facts else []
        stragglers += [f"{name}: {text}" for text in _stragglers(own)]
    timed = dict(zip(headers, map(_timed, group.values()), strict=True))
    notes += _notes(next(iter(group.values())))
    return SweepTable(
        str(shared).replace("//", "/"), columns_side_by_side(timed), notes, stragglers
    )


def _in_detail(title: object, results: Sequence[Result]) -> Iterator[SweepTable]:
    """A table for each way in which the sweep was timed."""
    for mode in dict.fromkeys(each.timing for each in _timed(results)):
        own = [each for each in results if each.measurement and each.measurement.timing == mode]
        columns = _overlap_columns if mode == "overlap" else _time_columns
        heading = with_labels(f"{title}: {mode}", _labels(own))
        yield SweepTable(heading, columns(_timed(own)), _notes(own), _stragglers(own))


def _notes(results: Sequence[Result]) -> list[str]:
    last, notes = _timed(results)[-1], []
    if last.pairs:
        notes.append(f"The rates are the sum over {last.pairs} pairs that call at once.")
    case = case_of(results[-1].id)
    if case and "dtype" in case.values and (extent := case.values.get(case.tester.size_axis)):
        count = prod(extent) if isinstance(extent, tuple) else extent
        part = count * DTYPES[case.dtype].size * case.groups
        if last.bytes > part and last.bytes % part == 0:
            notes.append(f"Size counts all {last.bytes // part} parts; --size sets one of them.")
    return notes


def _stragglers(results: Sequence[Result]) -> list[str]:
    slow = (each for each in _timed(results) if each.stragglers)
    return [f"At {format_size(each.bytes)}: {straggler_text(each)}." for each in slow]


def quartiles(timed: Measurement) -> tuple[float, float]:
    """The microseconds between which the middle half of the samples lie."""
    samples = sorted(timed.samples_us)
    return samples[len(samples) // 4], samples[-1 - len(samples) // 4]


def spread_text(timed: Measurement) -> str:
    low, high = quartiles(timed)
    return f"{(high - low) / timed.latency_us:.0%}"


def _time_columns(sweep: Sequence[Measurement]) -> dict[str, list[str]]:
    columns = {
        "Size": [format_size(each.bytes) for each in sweep],
        "Shape": [shape_text(each) for each in sweep],
        "Time": [duration(each.latency_us) for each in sweep],
        "Spread": [spread_text(each) for each in sweep],
        "p99": [duration(each.p99_us) if each.p99_us else "" for each in sweep],
        "GB/s": [figure(each.bandwidth_gb_per_s) for each in sweep],
        "Bus GB/s": [figure(each.bus_bandwidth_gb_per_s) for each in sweep],
        "Msg/s": [figure(each.messages_per_s) for each in sweep],
        "Window": [str(each.window) for each in sweep],
        "Iterations": [f"{each.iterations:,}" for each in sweep],
    }
    # All of these do not fit a terminal, so those that say nothing are left out.
    if columns["Bus GB/s"] == columns["GB/s"]:
        del columns["Bus GB/s"]
    if set(columns["Window"]) == {"1"}:
        del columns["Window"]
    return {header: cells for header, cells in columns.items() if any(cells)}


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
