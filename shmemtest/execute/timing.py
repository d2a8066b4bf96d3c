"""Times a case, and turns the PEs' nanoseconds into a measurement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil
from statistics import median, median_low, quantiles
from typing import NamedTuple

from shmemtest.execute.batch import Request
from shmemtest.execute.options import RunOptions
from shmemtest.plan.data import PlanData, Timing
from shmemtest.results.records import Measurement, Overlap, Straggler, significant
from shmemtest.suite.factory import parse_case

_MAX_ITERATIONS = 10_000_000
_STRAGGLING, _LEAST_CROWD = 1.5, 3  # times the median PE, among so many
_UNDISTURBED_US = 500  # well within the time for which the kernel lets a process run
_LEAST_OVERLAPPED_US = 2  # computing is timed in whole microseconds
_LONGEST_PAIR_SAMPLE_US, _PROBE_SAMPLES = 10_000, 4
# Iterations are timed singly if the clock adds little to one, and so many do not take long.
SINGLES, _SHORTEST_SINGLE_US, _LONGEST_SINGLE_US = 200, 0.5, 2000
Times = list[list[int]]
"""Each PE's nanoseconds in each sample, the warm-up included."""


def sample_count(options: RunOptions) -> int:
    """The first is a warm-up, and is dropped."""
    return 1 + (9 if options.bench else 3)


class Samples(NamedTuple):
    """The times of one run of a timed loop."""

    loop: Timing
    iterations: int
    times: Times

    def of(self, *pes: int) -> list[float]:
        """Microseconds an operation in each sample, on the slowest of these PEs or of all."""
        rows = [self.times[pe][1:] for pe in pes or range(len(self.times))]
        scale = 1e3 * self.iterations * self.loop.operations
        return [significant(max(1, *sample) / scale) for sample in zip(*rows, strict=True)]


@dataclass
class Stopwatch:
    """Times one case, as often as it takes. `run` raises unless the data was right."""

    run: Callable[[Request], Times]
    request: Request
    plan: PlanData
    options: RunOptions

    def __post_init__(self) -> None:
        self._phase = next(phase for phase in self.plan.phases if phase.times)
        self._taken: dict[Request, Samples] = {}

    def calibrated(self, *, brief: bool) -> Samples:
        """With more iterations until the samples are long enough.

        A `brief` sample is seldom interrupted, which matters where the best one counts.
        """
        wanted_us = 10_000 if self.options.bench and not brief else 1000
        if self.request.iterations > 1 and parse_case(self.request.id).named_pairs:
            self.request = self.request._replace(iterations=self._iterations_for_pair())
        while True:
            samples = self._taken[self.request] = self._take(self.request)
            count = samples.iterations
            shortest = min(samples.of()) * count * samples.loop.operations
            if self.options.iterations or shortest >= wanted_us / 3 or count >= _MAX_ITERATIONS:
                return samples
            count = min(_MAX_ITERATIONS, round(count * wanted_us / shortest))
            self.request = self.request._replace(iterations=count)

    def _iterations_for_pair(self) -> int:
        """Those that were asked for, or fewer if the pair's link is too slow for so many."""
        probe = self._take(self.request._replace(iterations=1, samples=_PROBE_SAMPLES))
        affordable = int(_LONGEST_PAIR_SAMPLE_US / (min(probe.of()) * probe.loop.operations))
        return max(1, min(self.request.iterations, affordable))

    def measurement(self, mode: str, samples: Samples, hosts: Sequence[str]) -> Measurement:
        if mode == "overlap":
            return self._overlapped(samples)
        timed = measurement(mode, samples)
        best = min(*timed.samples_us, *self._shortened(samples).of())
        timed = replace(timed, best_shares=[significant(best / timed.latency_us)])
        if self.options.bench and mode == "latency":
            timed = replace(timed, p99_us=self._tail(timed.latency_us))
        busy = {pe for (pe, _), lane in self._phase.lanes.items() if lane}
        if len(busy) < 2:
            return timed
        own = self._apart(samples)
        pe_times = [median(own.of(pe)) if pe in busy else 0.0 for pe in self.plan.world]
        stragglers = []
        if self.options.bench and len(busy) >= _LEAST_CROWD:
            stragglers = _stragglers({pe: own.of(pe) for pe in sorted(busy)}, hosts)
        return replace(timed, pe_times_us=pe_times, stragglers=stragglers)

    def _take(self, request: Request) -> Samples:
        assert self.plan.timing, "`measure` builds on `plan.timed`"
        return Samples(self.plan.timing, request.iterations, self.run(request))

    def _shortened(self, samples: Samples) -> Samples:
        """On a busy machine every long sample is interrupted, but seldom every short one."""
        fewer = ceil(_UNDISTURBED_US / (min(samples.of()) * samples.loop.operations))
        if self.options.iterations or 2 * fewer > samples.iterations:
            return samples
        return self._take(self.request._replace(iterations=fewer))

    def _tail(self, latency_us: float) -> float:
        """The 99th percentile, or 0. On a GPU, one iteration would time its launch instead."""
        is_timeable = _SHORTEST_SINGLE_US <= latency_us <= _LONGEST_SINGLE_US
        if self._phase.kind != "host" or not is_timeable or parse_case(self.request.id).named_pairs:
            return 0
        singles = self._take(self.request._replace(iterations=1, samples=1 + SINGLES)).of()
        return significant(quantiles(singles, n=100, method="inclusive")[-1])

    def _apart(self, samples: Samples) -> Samples:
        """PEs that wait for each other all take as long over a loop, but not over one turn."""
        if not any(routine.traits.waits for routine in self._phase.routines()):
            return samples
        once = self.request._replace(iterations=1)
        return self._taken.get(once) or self._take(once)

    def _overlapped(self, alone: Samples) -> Measurement:
        """Best against best, and the call alone on both sides: noise must not pass for overlap."""
        computing = ceil(min(alone.of()))
        fewer = ceil(alone.iterations * min(alone.of()) / (min(alone.of()) + computing))
        iterations = self.options.iterations or fewer
        both = self._take(self.request._replace(computing=computing, iterations=iterations))
        alone_us = min(*alone.of(), *self._take(self.request).of())
        hidden = alone_us + computing - min(both.of())
        share = max(0.0, min(1.0, hidden / alone_us)) if alone_us >= _LEAST_OVERLAPPED_US else None
        overlap = Overlap(alone_us, computing, min(both.of()), share and round(share, 3))
        return replace(measurement("overlap", both), overlap=overlap)


def _stragglers(samples: dict[int, list[float]], hosts: Sequence[str]) -> list[Straggler]:
    """Those far behind the median PE in every sample."""
    usual = [median_low(sample) for sample in zip(*samples.values(), strict=True)]
    ratios = {pe: [a / b for a, b in zip(own, usual, strict=True)] for pe, own in samples.items()}
    return [
        Straggler(pe, hosts[pe], round(median(own), 2))
        for pe, own in ratios.items()
        if min(own) > _STRAGGLING
    ]


def measurement(mode: str, samples: Samples, *pes: int) -> Measurement:
    """Of the whole loop, or of the one pair whose caller is named."""
    loop, latencies = samples.loop, samples.of(*pes)
    latency, pairs = median(latencies), len(pes) or loop.pairs
    bandwidth = pairs * loop.nbytes / latency / 1e3
    return Measurement(
        timing=mode,
        bytes=loop.nbytes,
        latency_us=latency,
        bandwidth_gb_per_s=bandwidth,
        bus_bandwidth_gb_per_s=bandwidth * loop.bus_factor,
        messages_per_s=pairs * loop.messages / latency * 1e6,
        iterations=samples.iterations,
        window=loop.operations,
        samples_us=latencies,
        launches_us=[latency],
        best_shares=[significant(min(latencies) / latency)],
        shape=loop.shape,
        pairs=pairs if pairs > 1 else 0,
    )
