"""From the PEs' nanoseconds to a measurement."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from shmemtest.plan.data import Timing
from shmemtest.run.inspection import Inspection
from shmemtest.run.options import RunOptions
from shmemtest.suite.result import Measurement

_MAX_ITERATIONS = 10_000_000


def sample_count(options: RunOptions) -> int:
    """The first is a warm-up, and is dropped."""
    return 1 + (9 if options.bench else 3)


def slowest(inspections: Sequence[Inspection]) -> list[int]:
    """Each sample's nanoseconds on its slowest PE."""
    return [max(1, *times) for times in zip(*(v["times"] for v in inspections), strict=True)][1:]


def better_iterations(samples: list[int], iterations: int, options: RunOptions) -> int | None:
    """A count that fills a sample's time, unless this one came close enough."""
    wanted = 10e6 if options.bench else 1e6
    if options.iterations or min(samples) >= wanted / 3 or iterations >= _MAX_ITERATIONS:
        return None
    return min(_MAX_ITERATIONS, round(iterations * wanted / min(samples)))


def measurement(mode: str, timing: Timing, samples: list[int], iterations: int) -> Measurement:
    latencies = [float(f"{ns / 1e3 / iterations / timing.operations:.5g}") for ns in samples]
    latency = median(latencies)
    bandwidth = timing.nbytes / latency / 1e3
    return Measurement(
        timing=mode,
        bytes=timing.nbytes,
        latency_us=latency,
        bandwidth_gb_per_s=bandwidth,
        bus_bandwidth_gb_per_s=bandwidth * timing.bus_factor,
        messages_per_s=timing.messages / latency * 1e6,
        iterations=iterations,
        window=timing.operations,
        samples_us=latencies,
        launches_us=[latency],
        shape=timing.shape,
    )


def pooled(first: Measurement, second: Measurement) -> Measurement:
    """Two launches' measurements of one case, as the median over all launches."""
    launches = first.launches_us + second.launches_us
    speed_up = first.latency_us / median(launches)
    rates = ("bandwidth_gb_per_s", "bus_bandwidth_gb_per_s", "messages_per_s")
    samples, faster = (
        first.samples_us + second.samples_us,
        {n: getattr(first, n) * speed_up for n in rates},
    )
    return replace(
        first, latency_us=median(launches), samples_us=samples, launches_us=launches, **faster
    )
