"""How a launch ends early, and where its PEs then are."""

from dataclasses import dataclass, field
from signal import Signals
from typing import NamedTuple


class Position(NamedTuple):
    plan: int
    phase: int
    group: int
    step: int  # FINISHED between steps


class Ending(NamedTuple):
    """How a PE ended."""

    code: int | None = None  # its exit status, or minus its signal
    how: str = "stopped"  # where it has no code
    host: str = ""

    @property
    def signal(self) -> str:
        number = -min(self.code or 0, 0)
        return next(
            (each.name for each in Signals if each == number), f"signal {number}" * bool(number)
        )

    def __str__(self) -> str:
        exited = self.how if self.code is None else f"exited with status {self.code}"
        where = f" on {self.host}" if self.host else ""
        return (f"was killed by {self.signal}" if self.signal else exited) + where


@dataclass
class LaunchFailure(Exception):
    """A launch has ended early, and its processes must go."""

    kind: str
    """`crash` or `timeout`: the library's. `error`: ours, the launcher's or the machine's.
    `refused`: a `require` step failed. `aborted`: the launcher ended every PE, as it does both
    when a library aborts and when a job is cancelled."""
    text: str = ""
    positions: dict[int, list[Position]] = field(default_factory=dict)  # by PE
    culprits: dict[int, Ending] = field(default_factory=dict)
    output: str = ""
    waited: float = 0.0
    during: str = "case"  # start, load, case, check or stop
    ours: bool = False  # an error that a worker or runner has raised itself
