"""Results, grouped as a reader wants them: by tester and level, and by cause."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from shmemtest.suite.result import FAILURES, STATUSES, Measurement, Result

RED = (*FAILURES, "xpass", "error")


@dataclass
class Row:
    backend: str
    tester: str
    level: str
    counts: Counter[str] = field(default_factory=Counter)
    labels: set[str] = field(default_factory=set)
    measurements: list[Measurement] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """The worst status. Cases that were not run count only where there is nothing else."""
        order = [status for status in STATUSES if status not in ("not_run", "unsupported")]
        return next(status for status in (*order, "not_run", "unsupported") if self.counts[status])

    @property
    def smallest(self) -> Measurement | None:
        """The timing to quote a latency from."""
        single = [each for each in self.measurements if each.window == 1]
        return min(single, key=lambda each: each.bytes, default=None)

    @property
    def largest(self) -> Measurement | None:
        """The timing to quote a bandwidth from."""
        moving = [each for each in self.measurements if each.bytes]
        return max(moving, key=lambda each: (each.bytes, each.window), default=None)


def rows(results: Iterable[Result]) -> list[Row]:
    found: dict[tuple[str, str, str], Row] = {}
    for result in results:
        key = (result.backend, result.tester, result.level)
        row = found.get(key) or found.setdefault(key, Row(*key))
        row.counts[result.status] += 1
        row.labels.update(result.labels)
        if result.measurement:
            row.measurements.append(result.measurement)
    return list(found.values())


def causes(results: Iterable[Result], statuses: Iterable[str] = RED) -> list[list[Result]]:
    """Failures that look like one defect."""
    wanted = set(statuses)
    groups: defaultdict[tuple[str, ...], list[Result]] = defaultdict(list)
    for result in results:
        if result.status in wanted:
            groups[result.backend, result.status, result.cause or result.message].append(result)
    return list(groups.values())
