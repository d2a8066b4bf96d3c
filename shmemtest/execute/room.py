"""How many launches may run at once, and how the cases are shared out among them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median_high

from shmemtest.backends.base import Backend
from shmemtest.execute.cost import case_seconds, launch_seconds
from shmemtest.execute.execution import Setup
from shmemtest.execute.free_memory import available_bytes, bytes_needed, usable_cores
from shmemtest.execute.outline import Outline
from shmemtest.plan.routines import Routine

# A launch keeps the pages of all its cases, and a heap that the library refuses fails them all.
_SHARED_BYTES = 256 << 20
_LAUNCHES_PER_JOB = 3  # with fewer, the last one to end would hold up the rest
# A part of a launch takes at least so long, and as long as so many starts of the library. A run
# with work for only a few such parts is quicker in turn.
_LEAST_SECONDS, _STARTS_A_PART, _FEWEST_PARTS = 0.7, 3, 4
_LEAST_GAIN = 2  # seconds; unless it spends so long on starting its launches one after another
_WAITING_AT_ONCE = 6  # a launch that starts or hangs mostly waits, so it needs no core of its own


def needs_isolation(outline: Outline, backend: Backend) -> bool:
    """Whether the case is expected to crash or hang, and that would break other launches."""
    return outline.may_end_launch and backend.launches_fail_together


def launches(outlines: Sequence[Outline]) -> list[list[Outline]]:
    """Groups the cases that can share a launch: foundations first, and timed ones last."""
    groups: defaultdict[object, list[Outline]] = defaultdict(list)
    for each in sorted(outlines, key=lambda o: (not o.case.tester.foundation, o.case.timed)):
        alone = each.startup.alone or sum(each.footprint) > _SHARED_BYTES
        groups[id(each) if alone else (each.case.pes, each.startup)].append(each)
    return list(groups.values())


def _with_room_for_teams(outlines: Sequence[Outline]) -> list[Outline]:
    """If a timed case needs a higher limit on teams, all get it, and so they share one launch."""
    teams = max((each.startup.teams for each in outlines if each.case.timed), default=0)
    return [
        replace(each, startup=each.startup._replace(teams=teams))
        if teams and each.case.timed
        else each
        for each in outlines
    ]


def _needs_cores(outline: Outline) -> bool:
    """Whether the case looks for a race or is timed, either of which other load would spoil."""
    return bool(outline.rounds) or outline.case.timed


class Room:
    """The cores, memory and devices that the launches of a run share.

    By default each PE has a core of its own. If `--jobs` asks for more launches than that allows,
    the cases that look for races still get their cores. With cores for only one launch, those that
    mostly wait, for the library to start or for a known hang, still overlap.
    """

    def __init__(self, setup: Setup, outlines: Sequence[Outline]) -> None:
        self._backend, self._cores = setup.backend, usable_cores()
        self._is_asked = setup.options.jobs is not None
        widths = [self._backend.cores_needed(each.case.pes) for each in outlines] or [1]
        fitting = int(self._cores / median_high(widths))
        self.jobs = setup.options.jobs or self._backend.launches_at_once
        if not self._is_asked:
            self.jobs = min(self.jobs, max(self._cores, fitting)) if fitting > 1 else 1
        self.width = self.jobs if self._is_asked else min(self.jobs, max(1, fitting))
        """How many launches usually run at once."""
        self._contract, self._has_device = setup.library.contract, bool(setup.library.device)
        may_overlap = self._backend.launches_at_once > 1 and not self._has_device
        self._overlaps_waits = may_overlap and self.jobs == 1 and not self._is_asked
        if self._overlaps_waits:
            self.jobs = _WAITING_AT_ONCE
        is_overbooked = self._is_asked and self.jobs * max(widths) > self._cores
        self._lacks_cores = is_overbooked or self._overlaps_waits
        self.is_crowded = not self._backend.simulates and (self._lacks_cores or self._has_device)
        """Whether launches take turns on a core or a device, so that a sound case may stall."""
        self._memory = available_bytes() // 2 if self.jobs > 1 else 0
        self._needs: dict[int, tuple[float, int, bool]] = {}

    def stages(
        self, outlines: Sequence[Outline]
    ) -> tuple[list[list[list[Outline]]], list[Outline]]:
        """The launches to run side by side, in stages; and the cases to run alone after those.

        What other testers rely on has a stage of its own, so that its defects are known first.
        """
        outlines = _with_room_for_teams(outlines)
        if self._overlaps_waits:
            return self._waiting_launches_first(outlines)
        beside = [each for each in outlines if not self._runs_alone(each)]
        if self.jobs == 1 or len(beside) < 2:
            return [], list(outlines)
        work = self._seconds(beside)
        further_starts = (len(launches(beside)) - 1) * self._backend.start_seconds
        least = max(_LEAST_SECONDS, _STARTS_A_PART * self._backend.start_seconds)
        if not self._is_asked and work < _FEWEST_PARTS * least and further_starts < _LEAST_GAIN:
            return [], list(outlines)
        most = max(least, work / (self.width * _LAUNCHES_PER_JOB))
        first: list[Outline] = []
        second: list[Outline] = []
        doomed = [each for each in beside if needs_isolation(each, self._backend)]
        for launch in launches([o for o in beside if not needs_isolation(o, self._backend)]):
            # A launch that is not worth cutting up begins with its own foundations anyway.
            is_long = self._seconds(launch) > most
            for each in launch:
                (first if is_long and each.case.tester.foundation else second).append(each)
        kinds = [first, second]
        if self._lacks_cores:
            kinds = [
                [o for o in own if bool(o.rounds) == races] for own in kinds for races in (0, 1)
            ]
        stages = [self._longest_first(kind, least, most) for kind in kinds if kind] or [[]]
        # These take long, as the library starts again after each crash. So they go first.
        stages[-1][:0] = launches(doomed)
        return stages, list(filter(self._runs_alone, outlines))

    def _waiting_launches_first(
        self, outlines: list[Outline]
    ) -> tuple[list[list[list[Outline]]], list[Outline]]:
        """A tester's cases that are expected to crash or hang get launches of their own. No other
        case then waits for them, or has to be loaded again after them."""
        start = self._backend.start_seconds
        doomed: defaultdict[str, list[Outline]] = defaultdict(list)
        others = []
        for each in outlines:
            if each.may_end_launch and not _needs_cores(each):
                doomed[each.case.tester.name].append(each)
            else:
                others.append(each)
        waiting = [launch for own in doomed.values() for launch in launches(own)]
        waiting += (
            launch
            for launch in launches(others)
            if launch_seconds(launch, self._backend) < 1.5 * start
            if not any(map(_needs_cores, launch))
        )
        if (len(waiting) - 1) * start < _LEAST_GAIN:
            return [], outlines
        taken = {id(each) for launch in waiting for each in launch}
        return [waiting], [each for each in outlines if id(each) not in taken]

    def _runs_alone(self, outline: Outline) -> bool:
        """A timed case does. On a GPU, so does one whose kernels need more than a launch's share
        of it, and one that measures its memory. So does one whose expected crash would break the
        other launches, unless the backend can isolate it."""
        if self._has_device and Routine("device_bytes") in outline.calls:
            return True
        if needs_isolation(outline, self._backend) and not self._backend.can_isolate:
            return True
        if outline.case.timed:
            return True
        share = self._contract.resident_groups(outline.case.pes) // self.width
        return self._has_device and outline.workgroups > max(1, share)

    def _seconds(self, outlines: Sequence[Outline]) -> float:
        return sum(case_seconds(each, self._backend) for each in outlines)

    def _longest_first(
        self, outlines: Sequence[Outline], least: float, most: float
    ) -> list[list[Outline]]:
        """The launches of one stage. A short stage is cut finer, so that it too fills the room."""
        most = max(least, min(most, self._seconds(outlines) / self.width))
        parts = [part for group in launches(outlines) for part in self._split(group, most)]
        return sorted(parts, key=lambda part: -launch_seconds(part, self._backend))

    def _split(self, launch: list[Outline], most: float) -> Iterator[list[Outline]]:
        """Parts of about equal cost, which is at most `most` seconds."""
        seconds = [case_seconds(each, self._backend) for each in launch]
        share = sum(seconds) / -(-sum(seconds) // most)
        part, spent = [], 0.0
        for outline, cost in zip(launch, seconds, strict=True):
            part.append(outline)
            spent += cost
            if spent >= share:
                yield part
                part, spent = [], 0.0
        if part:
            yield part

    def has_place(self, launch: Sequence[Outline], running: Sequence[Sequence[Outline]]) -> bool:
        """Whether a launch may start now. One always may, if no other is running."""
        cores, memory, races = zip(*map(self._needs_of, (launch, *running)), strict=True)
        has_cores = sum(cores) <= self._cores or (self._lacks_cores and not any(races))
        return not running or (
            len(running) < self.jobs and has_cores and sum(memory) <= self._memory
        )

    def _needs_of(self, launch: Sequence[Outline]) -> tuple[float, int, bool]:
        """Its cores and its bytes, and whether it looks for races."""
        if (key := id(launch[0])) not in self._needs:
            pes, largest = launch[0].case.pes, max(sum(each.footprint) for each in launch)
            largest += launch[0].startup.heap_skip // 2  # only the runner has it
            races = any(each.rounds for each in launch) and not self._backend.simulates
            self._needs[key] = self._backend.cores_needed(pes), bytes_needed(largest, pes), races
        return self._needs[key]
