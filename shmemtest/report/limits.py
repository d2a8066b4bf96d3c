"""Absolute floors and ceilings on timed cases."""

from collections.abc import Sequence
from typing import NamedTuple

from shmemtest.report.text import duration, figure
from shmemtest.suite.result import Failure, Result


class Limits(NamedTuple):
    min_bandwidth_gb_per_s: float | None = None
    max_latency_us: float | None = None


def enforce(limits: Limits, results: Sequence[Result], *, strict: bool) -> list[str]:
    """Fail the cases whose every launch is past a limit. Returns a note on each that is mixed."""
    modes = {result.measurement.timing for result in results if result.measurement}
    notes = []
    for result in results:
        if result.status not in ("pass", "xpass") or not (timed := result.measurement):
            continue
        floor, ceiling = limits
        breaches = []
        if floor and (timed.timing == "bandwidth" or "bandwidth" not in modes):
            text = f"{figure(timed.bandwidth_gb_per_s)} GB/s is below the floor of {floor:g} GB/s"
            breaches.append((timed.bytes / floor / 1e3, text))
        if ceiling and (timed.timing == "latency" or "latency" not in modes):
            text = f"{duration(timed.latency_us)} is above the ceiling of {duration(ceiling)}"
            breaches.append((ceiling, text))
        for longest, text in breaches:
            if timed.latency_us <= longest:
                continue
            if min(timed.launches_us) > longest or strict:
                result.status, result.message = "fail", text
                result.failure = Failure("limit")
                result.cause = f"{result.tester} is past a limit"
            else:
                notes.append(f"Inconclusive: {result.id}: {text}, but not in every launch.")
    return notes
