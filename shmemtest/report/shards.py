"""Which shards a report holds of each setup's runs, and which it lacks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from shmemtest.results.records import Report

_NAMED = 8


def held_by(parts: Sequence[Report]) -> dict[str, list[str]]:
    """By selection, the shards of one setup's runs that are not whole.

    Shards may differ in their seeds, but a run that is whole completes no other.
    """
    runs: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for part in parts:
        own = {str(part.environment.get("selection", "")): part.shards}
        for selection, shards in (part.held or own).items():
            runs[selection, str(part.environment.get("seed"))].update(shards)
    left: defaultdict[str, set[str]] = defaultdict(set)
    for (selection, _), held in runs.items():
        left[selection] |= held if _missing(held) else set()
    return {selection: sorted(held) for selection, held in left.items() if _missing(held)}


def _missing(shards: Iterable[str]) -> list[str]:
    """The first few of those that would complete these."""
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
    return [
        f"Shard {shards} is missing"
        + f" for {', '.join(islice(names, _NAMED))}" * (len(names) < len(parts))
        + "."
        for shards, names in lacking.items()
    ]
