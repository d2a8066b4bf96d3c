"""The one rule for merging the results of a case that ran several times.

It serves the repeats of one run, and reports that are merged later. The worst result stands for
all, and each other kind of failure is kept in its `others`, so that none hides another.
"""

from collections.abc import Iterable
from dataclasses import replace
from statistics import median

from shmemtest.results.records import FAILURES, Measurement, Result, Signature, significant

_WORST_FIRST = (
    "crash", "timeout", "fail", "error", "xfail", "xpass", "not_run", "pass", "unsupported",
)  # fmt: skip
_ALSO_PASSED = "It passed in another repeat: a race, or it depends on the data."


def outcome(result: Result) -> str:
    """Its status, had no expectation file been applied."""
    unlisted = {"xfail": result.failed_as or "fail", "xpass": "pass"}
    return unlisted.get(result.status, result.status)


def failures(result: Result) -> list[Result]:
    """One result for each way in which the case failed, listed or not."""
    return [each for each in (result, *result.others) if outcome(each) in FAILURES]


def merged(earlier: Result, later: Result) -> Result:
    """One result that stands for both."""
    every = (earlier, *earlier.others, later, *later.others)
    outcomes = set(map(outcome, every))
    timed = earlier.measurement or later.measurement
    if earlier.measurement and later.measurement:
        timed = _pooled(earlier.measurement, later.measurement)
    race = earlier.race or later.race
    seconds = round(earlier.seconds + later.seconds, 5)
    result = worst_of(replace(earlier, race=race, measurement=timed, seconds=seconds), every)
    if not race and "pass" in outcomes and not outcomes.isdisjoint(FAILURES):
        return replace(result, race=True, details=(*result.details, _ALSO_PASSED))
    return result


def worst_of(case: Result, repeats: Iterable[Result]) -> Result:
    """The worst of the repeats, with the setup, race flag, time and measurement of `case`."""
    kinds: dict[tuple[str, Signature | None], Result] = {}
    for each in sorted(repeats, key=_rank):
        kinds.setdefault((outcome(each), each.signature), each)
    worst, *rest = kinds.values()
    others = tuple(
        replace(each, others=(), measurement=None, setup="")
        for each in rest
        if outcome(each) in (*FAILURES, "error")
    )
    own = {name: getattr(case, name) for name in ("setup", "race", "seconds", "measurement")}
    return replace(worst, others=others, **own)


def _rank(result: Result) -> tuple[int, int, bool, bool]:
    severity = _WORST_FIRST.index
    return severity(result.status), severity(outcome(result)), not result.stopped, not result.doubt


def _pooled(first: Measurement, second: Measurement) -> Measurement:
    """Two measurements of one case, as the median over all their launches."""
    launches = first.launches_us + second.launches_us
    speed_up = first.latency_us / median(launches)
    weight = len(first.launches_us) / len(launches)
    pe_times = zip(first.pe_times_us, second.pe_times_us, strict=False)
    slow_again = {straggler.pe for straggler in second.stragglers}
    pair, overlap = first.pair, first.overlap
    if pair and second.pair:
        pair = replace(pair, slowdowns=pair.slowdowns + second.pair.slowdowns)
    if overlap and second.overlap and second.overlap.alone_us < overlap.alone_us:
        overlap = second.overlap  # that launch was disturbed less
    p99_us = first.p99_us or second.p99_us
    if first.p99_us and second.p99_us:
        p99_us = significant(weight * first.p99_us + (1 - weight) * second.p99_us)
    return replace(
        first,
        latency_us=median(launches),
        bandwidth_gb_per_s=first.bandwidth_gb_per_s * speed_up,
        bus_bandwidth_gb_per_s=first.bus_bandwidth_gb_per_s * speed_up,
        messages_per_s=first.messages_per_s * speed_up,
        launches_us=launches,
        best_shares=first.best_shares + second.best_shares,
        samples_us=first.samples_us + second.samples_us,
        pe_times_us=[significant(weight * a + (1 - weight) * b) for a, b in pe_times],
        stragglers=[each for each in first.stragglers if each.pe in slow_again],
        p99_us=p99_us,
        pair=pair,
        overlap=overlap,
    )
