"""Writes a report as CSV, with a row for each result."""

import csv
from io import StringIO

from shmemtest.report.merge import library_of
from shmemtest.report.timings import shape_text, straggler_text
from shmemtest.results.records import Measurement, Report, Result
from shmemtest.text import printable

_OF_A_RESULT = ("id", "tester", "level", "pes", "status")
_OF_A_TIMING = (
    "timing",
    "bytes",
    "latency_us",
    "bandwidth_gb_per_s",
    "bus_bandwidth_gb_per_s",
    "messages_per_s",
    "iterations",
    "window",
)
_COLUMNS = (
    *("setup", "library", *_OF_A_RESULT, "labels", *_OF_A_TIMING, "launches", "shape", "pairs"),
    *("origin", "origin_host", "target", "target_host", "slowdown", "overlap", "stragglers"),
    *("rule", "cause", "reason", "message", "p99_us"),
)
_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def csv_text(report: Report) -> str:
    """Text is always quoted and numbers never are."""
    text = StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    for setup, part in report.parts().items():
        shared = {"setup": setup, "library": library_of(part.environment)}
        for result in part.results:
            row = shared | _of_result(result)
            writer.writerow(_without_formulas(row.get(column, "")) for column in _COLUMNS)
    return text.getvalue()


def _without_formulas(value: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would otherwise run as a formula.

    In many locales it splits a line at semicolons, whatever the quotes, so a cell may start there.
    """
    if not isinstance(value, str):
        return value
    parts = " ".join(printable(value).split()).split(";")
    return ";".join(f"'{p}" if p.lstrip(' "').startswith(_FORMULA) else p for p in parts)


def _of_result(result: Result) -> dict[str, object]:
    names = (*_OF_A_RESULT, "rule", "reason", "message")
    row = {name: getattr(result, name) for name in names} | {"labels": ", ".join(result.labels)}
    row["cause"] = result.cause_text
    return row | (_of_timing(result.measurement) if result.measurement else {})


def _of_timing(timed: Measurement) -> dict[str, object]:
    row = {name: getattr(timed, name) for name in _OF_A_TIMING}
    row = {name: float(f"{v:.6g}") if isinstance(v, float) else v for name, v in row.items()}
    row |= {"launches": len(timed.launches_us), "shape": shape_text(timed)}
    row |= {"pairs": timed.pairs or "", "stragglers": straggler_text(timed)}
    row["p99_us"] = timed.p99_us or ""
    if pair := timed.pair:
        row |= {"origin": pair.origin, "target": pair.target, "slowdown": pair.slowdown or ""}
        row |= {"origin_host": pair.hosts[0], "target_host": pair.hosts[1]}
    if timed.overlap and timed.overlap.share is not None:
        row["overlap"] = timed.overlap.share
    return row
