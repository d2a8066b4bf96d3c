"""Happens-before for the simulator: which accesses the rules order, and which ones race.

A clock maps facts to ticks. A lane's number stands for its own steps up to that tick; the other
keys say that its operations were fenced, have arrived or are complete, or that an atomic word has
had so many updates. An access is over, for whoever knows any one of its `proofs`.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from shmemtest.backends.embedded.fabric import Misuse
from shmemtest.backends.embedded.memory import Region
from shmemtest.plan.dtypes import Array

Clock = dict[Hashable, int]
Fact = tuple[Hashable, int]
Place = tuple[int, int, int, int]
"""A step of the wire program: its PE, phase, group and position."""
_VERBS = {"read": "reads", "write": "writes", "watch": "watches"}


@dataclass(eq=False, slots=True)
class Actor:
    """A lane. Its clock is replaced, never changed, so that accesses can share it."""

    number: int
    pe: int
    group: int
    clock: Clock

    def learn(self, facts: Iterable[Fact]) -> None:
        clock = self.clock
        if news := {key: tick for key, tick in facts if clock.get(key, 0) < tick}:
            self.clock = clock | news


def merge(clock: Clock, facts: Iterable[Fact]) -> None:
    for key, tick in facts:
        if clock.get(key, 0) < tick:
            clock[key] = tick


@dataclass(eq=False, slots=True)
class Access:
    kind: str  # read, write, watch, the kind of an update, or one use of a pSync
    actor: int
    tick: int
    clock: Clock
    place: Place
    proofs: list[Fact]
    route: tuple[int, int] | None = None  # the context and target PE, if a fence can order it

    def is_over_for(self, clock: Clock, actor: int = -1) -> bool:
        for key, tick in self.proofs:  # noqa: SIM110 (a generator takes three times as long)
            if key == actor or clock.get(key, 0) >= tick:
                return True
        return False

    def precedes(self, later: "Access") -> bool:
        if self.is_over_for(later.clock, later.actor):
            return True
        if self.route is None or self.route != later.route:
            return False
        return later.clock.get(("fenced", self.route[0], self.actor), 0) >= self.tick


@dataclass(eq=False, slots=True)
class _Site:
    region: Region
    end: int
    overlapping: list["_Site"]
    latest: dict[str, dict[int, Access]]  # by kind and actor


@cache
def _conflict(first: str, second: str, same_region: bool) -> bool:
    kinds = {first, second}
    if first.startswith("pSync") != second.startswith("pSync"):
        return False
    if kinds <= {"read", "watch"} or kinds == {"tile add"}:
        return False
    if "read" in kinds or "write" in kinds:
        return True
    return not same_region or len(kinds - {"watch"}) > 1


def _starts(region: Region) -> Array:
    starts = np.array([region.address])
    for count, stride in zip(region.shape, region.strides, strict=True):
        starts = np.add.outer(starts, np.arange(count) * stride).ravel()
    return np.sort(starts)


def _interleaved_overlap(a: Region, b: Region) -> bool:
    """For regions whose spans overlap: whether their elements do."""
    if not a.shape and not b.shape:
        return True
    ours, theirs = _starts(a), _starts(b)
    before_end = np.searchsorted(theirs, ours + a.size)
    return bool((before_end > np.searchsorted(theirs, ours - b.size, "right")).any())


class Races:
    """Sees the accesses of one plan, each when it is issued. May miss a race, but invents none."""

    def __init__(self, describe: Callable[[Place], str], locate: Callable[[int], str]) -> None:
        self._describe, self._locate = describe, locate
        self._sites: dict[Region, _Site] = {}
        # Sorted by start, under a bound on their length, so that a search looks back only so far.
        self._by_length: dict[int, tuple[list[int], list[_Site]]] = defaultdict(lambda: ([], []))

    def check(self, region: Region, access: Access) -> None:
        if region.nbytes:
            self._check(self._site(region), access)

    def record(self, region: Region, access: Access) -> None:
        if region.nbytes:
            site = self._site(region)
            self._check(site, access)
            if access.kind == "write":
                site.latest.clear()  # whatever follows this write follows those too
            site.latest.setdefault(access.kind, {})[access.actor] = access

    def _check(self, site: _Site, access: Access) -> None:
        for other in (site, *site.overlapping):
            for kind, accesses in other.latest.items():
                if _conflict(kind, access.kind, other is site):
                    for earlier in accesses.values():
                        if not earlier.precedes(access):
                            address = max(site.region.address, other.region.address)
                            raise Misuse(self._report(earlier, access, address))

    def _report(self, earlier: Access, later: Access, address: int) -> str:
        first, second = (
            f"{self._describe(access.place)} {_VERBS.get(access.kind, 'updates')}"
            for access in (earlier, later)
        )
        return f"data race in {self._locate(address)}: {first} what {second}, in no promised order"

    def _site(self, region: Region) -> _Site:
        site = self._sites.get(region)
        if site is None:
            start, end = region.address, region.end
            site = self._sites[region] = _Site(region, end, [], {})
            for scale, (starts, sites) in self._by_length.items():
                near = slice(bisect_left(starts, start - scale), bisect_left(starts, end))
                for other in sites[near]:
                    if other.end > start and _interleaved_overlap(region, other.region):
                        site.overlapping.append(other)
                        other.overlapping.append(site)
            starts, sites = self._by_length[64 ** -(-(end - start).bit_length() // 6)]
            place = bisect_left(starts, start)
            starts.insert(place, start)
            sites.insert(place, site)
        return site
