"""Fails timed cases that are too slow for the limits that a matrix sets."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from shmemtest.report.pairs import link_text
from shmemtest.report.text import duration, figure
from shmemtest.results.records import Failure, Measurement, Report


class Limits(NamedTuple):
    """A floor on bandwidth, a ceiling on latency, and how far a pair of PEs may stand out."""

    min_bandwidth_gb_per_s: float | None = None
    max_latency_us: float | None = None
    max_pair_slowdown: float | None = None  # the run has judged its pairs by it


def enforce(limits: Limits, report: Report, case_ids: Collection[str], *, strict: bool) -> None:
    """Fails these cases where every launch is past a limit, and notes those that are mixed."""
    timed = [result.measurement for result in report.results if result.id in case_ids]
    modes = {each.timing for each in timed if each}
    for place, result in enumerate(report.results):
        if result.id in case_ids and result.status in ("pass", "xpass") and result.measurement:
            for text, always in _breaches(limits, result.measurement, modes):
                if always or strict:
                    failed = replace(result, status="fail", message=text, failure=Failure("limit"))
                    report.results[place] = failed
                else:
                    note = f"Inconclusive: {result.id}: {text}, but not in every launch."
                    report.notes.append(note)


def _breaches(limits: Limits, timed: Measurement, modes: set[str]) -> Iterator[tuple[str, bool]]:
    """Each limit that the measurement is past, in words, and whether every launch is."""
    floor, ceiling, slowdown = limits
    if floor and (timed.timing == "bandwidth" or "bandwidth" not in modes):
        longest = timed.bytes * (timed.pairs or 1) / floor / 1e3
        if timed.latency_us > longest:
            text = f"{figure(timed.bandwidth_gb_per_s)} GB/s is below the floor of {floor:g} GB/s"
            yield text, min(timed.launches_us) > longest
    judges_latency = timed.timing == "latency" or "latency" not in modes
    if ceiling and judges_latency and timed.latency_us > ceiling:
        text = f"{duration(timed.latency_us)} is above the ceiling of {duration(ceiling)}"
        yield text, min(timed.launches_us) > ceiling
    if slowdown and (pair := timed.pair) and any(pair.slowdowns):
        times = figure(min(filter(None, pair.slowdowns)))
        text = f"{link_text(pair)} is {times} times slower than pairs like it"
        yield f"{text}; max_pair_slowdown is {slowdown:g}", all(pair.slowdowns)
