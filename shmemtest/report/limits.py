"""Floors and ceilings on timed cases, and a limit on how far a pair of PEs may stand out."""

from collections.abc import Sequence
from typing import NamedTuple

from shmemtest.report.pairs import link_text
from shmemtest.report.text import duration, figure
from shmemtest.results.records import Failure, Measurement, Result


class Limits(NamedTuple):
    min_bandwidth_gb_per_s: float | None = None
    max_latency_us: float | None = None
    max_pair_slowdown: float | None = None  # the run has judged its pairs by it


def enforce(limits: Limits, results: Sequence[Result], *, strict: bool) -> list[str]:
    """Fail the cases whose every launch is past a limit. Returns a note on each that is mixed."""
    modes = {result.measurement.timing for result in results if result.measurement}
    notes = []
    for result in results:
        if result.status not in ("pass", "xpass") or not (timed := result.measurement):
            continue
        floor, ceiling, slowdown = limits
        breaches = []  # each as its text, and whether every launch has it
        if floor and (timed.timing == "bandwidth" or "bandwidth" not in modes):
            text = f"{figure(timed.bandwidth_gb_per_s)} GB/s is below the floor of {floor:g} GB/s"
            breaches += _past(timed, timed.bytes * (timed.pairs or 1) / floor / 1e3, text)
        if ceiling and (timed.timing == "latency" or "latency" not in modes):
            text = f"{duration(timed.latency_us)} is above the ceiling of {duration(ceiling)}"
            breaches += _past(timed, ceiling, text)
        if slowdown and (pair := timed.pair) and any(pair.slowdowns):
            times = figure(min(filter(None, pair.slowdowns)))
            text = f"{link_text(pair)} is {times} times slower than pairs like it"
            text += f"; max_pair_slowdown is {slowdown:g}"
            breaches.append((text, all(pair.slowdowns)))
        for text, always in breaches:
            if always or strict:
                result.status, result.message = "fail", text
                result.failure = Failure("limit")
                result.cause = f"{result.tester} is past a limit"
            else:
                notes.append(f"Inconclusive: {result.id}: {text}, but not in every launch.")
    return notes


def _past(timed: Measurement, longest: float, text: str) -> list[tuple[str, bool]]:
    return [(text, min(timed.launches_us) > longest)] * (timed.latency_us > longest)
