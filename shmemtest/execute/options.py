"""How cases are run, and who is told about it."""

from dataclasses import dataclass
from math import inf

from shmemtest.results.records import Result

AFTER_HANG = 0.3  # of the timeout, for the like of a case that has hung


@dataclass(frozen=True)
class RunOptions:
    seed: int = 1
    repeat: int = 1
    timeout: float = 5.0  # seconds without a step on any PE
    duration: float = 0  # seconds for which to go on repeating
    until: float = inf  # on the monotonic clock; no batch starts later
    fail_fast: bool = False
    iterations: int | None = None  # of a timed loop; calibrated if None
    bench: bool = False  # longer and more samples
    pair_slowdown: float = 1.5  # against its kind, past which a pair of PEs stands out
    listen: str | None = None
    skip_oversized: bool = False  # a case too big for this machine is unsupported, not bad input
    isolate: bool = True  # rerun the first failure of each cause alone


class Observer:
    def progress(self, activity: str, done: int, total: int) -> None:
        """Called often, also while nothing changes."""

    def result(self, result: Result) -> None:
        """May amend the result, as an expectation file does, before it counts as a failure."""
