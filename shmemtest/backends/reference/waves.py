"""The waves of a free-running workgroup: which threads each stands for, and how they meet."""

from dataclasses import dataclass

from shmemtest.backends.reference.fabric import Blocking, Fabric
from shmemtest.plan.routines import LEVELS


class Workgroup:
    """If it has just one wave, that counts as two: its threads can part company too."""

    def __init__(self, fabric: Fabric, threads: int, wave_size: int) -> None:
        self.fabric, self.arrivals = fabric, 0
        self.widths = {LEVELS.index("thread"): 1, LEVELS.index("wave"): wave_size}
        self.widths[LEVELS.index("wg")] = threads
        size = wave_size if threads > wave_size else -(-threads // 2)
        self.waves = [
            Wave(self, number, range(first, min(threads, first + size)))
            for number, first in enumerate(range(0, threads, size))
        ]
        self.running = len(self.waves)


@dataclass(eq=False)
class Wave:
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
        """In a step of this level, whose threads begin at `first`."""
        return first < self.threads.stop and self.threads.start < first + self.group.widths[scope]

    def has_company(self, scope: int) -> bool:
        return self.group.widths[scope] > len(self.group.waves[0].threads)

    def share(self, count: int) -> range:
        """Its part of so many elements: another one each time, as no plan may depend on which."""
        self.shares += 1
        waves = len(self.group.waves)
        part = (self.number + self.shares) % waves
        return range(count * part // waves, count * (part + 1) // waves)
