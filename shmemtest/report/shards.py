"""Works out which shards of each setup's runs a report holds, and which it lacks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from shmemtest.results.records import Report

_NAMED = 8


def held_by(parts: Sequence[Report]) -> dict[str, list[str]]:
    """For each selection of cases that still lacks shards, returns the shards that are there.

    The parts are of one setup. Shards with different seeds may complete each other, but those of
    a seed that has all its shards complete no other seed's.
    """
    runs: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for part in parts:
        own = {str(part.environment.get("selection", "")): part.shards}
        for selection, shards in (part.held or own).items():
            runs[selection, str(part.environment.get("seed"))].update(shards)
    left: defaultdict[str, set[str]] = defaultdict(set)
    for (selection, _), held in runs.items():
        if _missing(held):
            left[selection] |= held
    return {selection: sorted(held) for selection, held in left.items() if _missing(held)}


def _missing(shards: Iterable[str]) -> list[str]:
    """Returns the first few of the shards that would complete these."""
    held = set(shards)
    counts = sorted({int(shard.partition("/")[2]) for shard in held})
    wanted = (f"{number}/{count}" for count in counts for number in range(1, count + 1))
    return list(islice((shard for shard in wanted if shard not in held), _NAMED))


def missing_notes(report: Report) -> list[str]:
    lacking: defaultdict[str, dict[str, None]] = defaultdict(dict)
    parts = report.parts()
    for name, part in parts.items():
        for shards in part.held.values():
            lacking[", ".join(_missing(shards))][name] = None
    notes = []
    for missing, names in lacking.items():
        where = f" for {', '.join(islice(names, _NAMED))}" if len(names) < len(parts) else ""
        notes.append(f"Shard {missing} is missing{where}.")
    return notes
