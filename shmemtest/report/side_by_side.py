"""One table for the timings of several setups or levels: a row for each size, with their ratios."""

from collections.abc import Callable, Mapping, Sequence

from shmemtest.report.text import duration, figure
from shmemtest.results.records import Measurement
from shmemtest.suite.sizes import format_size

_BySize = dict[int, Measurement]


def columns_side_by_side(timed: Mapping[str, Sequence[Measurement]]) -> dict[str, list[str]]:
    """`timed` has the measurements of each column. The first is what the ratios refer to."""
    sizes = sorted({each.bytes for own in timed.values() for each in own})
    latencies = {name: _by_size(own, "latency") for name, own in timed.items()}
    bandwidths = {name: _by_size(own, "bandwidth") for name, own in timed.items()}
    has_latencies, has_bandwidths = any(latencies.values()), any(bandwidths.values())
    columns = {"Size": list(map(format_size, sizes))}
    if has_latencies:
        columns |= _figures("Time", latencies, sizes, lambda each: each.latency_us, duration)
    if any(sizes):
        # Without a loop of its own, a bandwidth is the inverse of the time, and so is its ratio.
        found = bandwidths if has_bandwidths else latencies
        columns |= _figures(
            "GB/s", found, sizes, lambda each: each.bandwidth_gb_per_s, figure, has_bandwidths
        )
    return columns


def _by_size(timed: Sequence[Measurement], mode: str) -> _BySize:
    return {each.bytes: each for each in timed if each.timing == mode}


def _figures(
    quantity: str,
    timed: Mapping[str, _BySize],
    sizes: Sequence[int],
    value: Callable[[Measurement], float],
    text: Callable[[float], str],
    with_ratios: bool = True,
) -> dict[str, list[str]]:
    values = {
        name: [value(own[size]) if size in own else 0 for size in sizes]
        for name, own in timed.items()
    }
    columns = {
        f"{quantity}\n{name}": [text(each) if each else "-" for each in own]
        for name, own in values.items()
    }
    (first, references), *others = values.items()
    for name, own in others if with_ratios else ():
        pairs = zip(own, references, strict=True)
        ratios = [f"{a / b:,.2f}" if a and b else "-" for a, b in pairs]
        columns[f"{quantity}\n{name}/{first}"] = ratios
    return columns
