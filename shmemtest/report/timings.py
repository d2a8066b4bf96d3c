"""Timings on the terminal: sweeps of sizes, and matrices of pairs."""

from collections import defaultdict
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from shmemtest.report import pairs, summary
from shmemtest.report.console import STYLES, new_table, print_labels, say, wide_tables
from shmemtest.report.text import duration, figure
from shmemtest.results.records import Measurement, Result
from shmemtest.suite.sizes import format_size
from shmemtest.text import printable

_SHOWN_PES, _HOST_WIDTH = 16, 16


def print_timings(console: Console, results: Sequence[Result]) -> None:
    matrices, rest = pairs.split(results)
    for matrix in matrices:
        _print_matrix(console, matrix)
    sweeps: defaultdict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for result in rest:
        if result.measurement:
            sweeps[result.backend, summary.series(result), result.measurement.timing].append(result)
    for (_, series, mode), sweep in sweeps.items():
        labels = sorted({label for result in sweep for label in result.labels})
        say(console, f"{series}: {mode}" + f" ({', '.join(labels)})" * bool(labels), "bold")
        _print_sweep(console, [each.measurement for each in sweep if each.measurement])
    if matrices:
        say(console, f"{pairs.LEGEND} GB is 10^9 bytes.", "dim")
    _print_legend(console, [result.measurement for result in rest if result.measurement])
    shown = {label for result in results if result.measurement for label in result.labels}
    print_labels(console, shown, marked=False)


def _print_matrix(console: Console, matrix: pairs.Matrix) -> None:
    def cell(origin: int, target: int) -> Text:
        text, status, stands_out, _ = matrix.cell(origin, target)
        if stands_out:
            return Text(f"*{text}", "bold red")
        return Text(text or "-", STYLES.get(status, ""))

    def host(pe: int) -> Text:
        name = printable(matrix.hosts[pe])
        short = name if name[:1].isdigit() else name.partition(".")[0]
        return Text(short if len(short) <= _HOST_WIDTH else f"...{short[3 - _HOST_WIDTH :]}")

    say(console, matrix.title, "bold")
    if len(pes := matrix.pes) <= _SHOWN_PES:
        rows = [[Text(str(pe)), host(pe), *(cell(pe, to) for to in pes)] for pe in pes]
        for table in wide_tables(console, ["PE", "Host", *map(str, pes)], rows, left=2):
            console.print(table)
            console.print()
    else:
        say(console, f"{len(pes)} PEs are too many to show here; --html draws them.", "dim")
    if remarks := matrix.remarks():
        say(console, " ".join(remarks))
    for line in (findings := matrix.findings()):
        say(console, f"* {line}", "bold red")
    if not findings:
        say(console, matrix.all_clear())
    console.print()


def _sweep_columns(sweep: Sequence[Measurement]) -> dict[str, list[str]]:
    def spread(each: Measurement) -> float:
        samples = sorted(each.samples_us)
        quartile = len(samples) // 4
        return (samples[-1 - quartile] - samples[quartile]) / each.latency_us

    columns = {
        "Size": [format_size(each.bytes) for each in sweep],
        "Shape": [summary.shape_text(each) for each in sweep],
        "Time": [duration(each.latency_us) for each in sweep],
        "Spread": [f"{spread(each):.0%}" for each in sweep],
        "GB/s": [figure(each.bandwidth_gb_per_s) for each in sweep],
        "Bus GB/s": [figure(each.bus_bandwidth_gb_per_s) for each in sweep],
        "Msg/s": [figure(each.messages_per_s) for each in sweep],
        "Window": [str(each.window) for each in sweep],
        "Iterations": [f"{each.iterations:,}" for each in sweep],
    }
    # A shape takes the room of a column that tells nothing.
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
        "Overlap": [summary.share_text(each) for each in found.values()],
    }


def _print_sweep(console: Console, sweep: Sequence[Measurement]) -> None:
    columns = _overlap_columns(sweep) if sweep[0].overlap else _sweep_columns(sweep)
    table = new_table(*columns, left=0)
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)
    console.print(table)
    if count := sweep[0].pairs:
        say(console, f"GB/s and Msg/s are the sum over {count} pairs that call at once.")
    for each in sweep:
        if each.stragglers:
            text = f"At {format_size(each.bytes)}: {summary.straggler_text(each)}."
            say(console, text, "yellow")
    console.print()


def _print_legend(console: Console, timings: Sequence[Measurement]) -> None:
    if any(not each.overlap for each in timings):
        say(
            console,
            "Time: the median sample on the slowest PE / (iterations x window), completion "
            "included. Spread: interquartile range / median. GB/s: size / time / 10^9. "
            "Bus GB/s: GB/s x (n-1)/n for gathers and all-to-all, x 2(n-1)/n for reductions.",
            "dim",
        )
    if any(each.overlap for each in timings):
        say(console, summary.OVERLAP, "dim")
    if any(map(summary.shape_text, timings)):
        say(console, f"Shape: {summary.SHAPE} (/ callers in each), which share the size.", "dim")
