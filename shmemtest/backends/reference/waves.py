"""The waves of a free-running workgroup: which threads each simulates, and how they sync."""

from collections.abc import Iterator
from dataclasses import dataclass

from shmemtest.backends.reference.fabric import Blocking, Fabric
from shmemtest.plan.routines import LEVELS


class Workgroup:
    """A workgroup's waves. A lone wave is split in two, since its threads can diverge too."""

    def __init__(self, fabric: Fabric, threads: int, wave_size: int) -> None:
        self.fabric, self.arrivals = fabric, 0
        self.widths = {LEVELS.index("thread"): 1, LEVELS.index("wave"): min(threads, wave_size)}
        self.widths[LEVELS.index("wg")] = threads
        size = wave_size if threads > wave_size else -(-threads // 2)
        self.waves = [
            Wave(self, number, range(first, min(threads, first + size)))
            for number, first in enumerate(range(0, threads, size))
        ]
        self.running = len(self.waves)


@dataclass(eq=False)
class Wave:
    """Some threads of a workgroup, which the scheduler runs as one lane."""

    group: Workgroup
    number: int
    threads: range
    syncs: int = 0
    shares: int = 0

    def sync(self) -> Blocking[None]:
        group = self.group
        self.syncs += 1
        meeting, everyone = (group, self.syncs), self.syncs * len(group.waves)
        group.fabric.arrive(meeting)
        group.arrivals += 1
        yield lambda: group.arrivals >= everyone
        group.fabric.depart(meeting)

    def takes_part(self, scope: int, first: int) -> bool:
        """Whether it has a thread in a step at level `scope` that begins at thread `first`."""
        return first < self.threads.stop and self.threads.start < first + self.group.widths[scope]

    def dealt(self, times: int, level: int, scope: int) -> Iterator[tuple[int, int]]:
        """Yield its turns of a deal among the members of `scope`, each with its first thread."""
        width = self.group.widths[level]
        members = self.group.widths[scope] // width
        own = range(self.threads.start // width, min(-(-self.threads.stop // width), members))
        for start in range(0, times, members):
            for member in own[: max(times - start - own.start, 0)]:
                yield start + member, member * width

    def spans_waves(self, scope: int) -> bool:
        """Whether a step at this level is performed by more than one wave."""
        return self.group.widths[scope] > len(self.group.waves[0].threads)

    def share(self, count: int) -> range:
        """Return its part of `count` elements. That rotates, as no plan may depend on which it
        is."""
        self.shares += 1
        waves = len(self.group.waves)
        part = (self.number + self.shares) % waves
        return range(count * part // waves, count * (part + 1) // waves)
