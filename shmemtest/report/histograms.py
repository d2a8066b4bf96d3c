"""The outcomes that cases counted, added up for each level."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from shmemtest.results.records import Result

_BAR = 20


class Bar(NamedTuple):
    title: str  # of its histogram
    level: str
    outcome: str
    rounds: int
    drawn: str  # its share, in marks; one at least, if it was ever seen


def bars(results: Iterable[Result]) -> list[Bar]:
    pooled: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for result in results:
        for title, counts in result.histograms.items():
            pooled[title, result.level].update(counts)
    return [
        Bar(*key, outcome, rounds, "#" * -(-_BAR * rounds // max(1, *counts.values())))
        for key, counts in pooled.items()
        for outcome, rounds in sorted(counts.items())
    ]
