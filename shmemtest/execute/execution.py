"""What `execute` is given, and what it gives back."""

import os
import platform
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

from shmemtest import __version__
from shmemtest.backends.base import Backend, Library
from shmemtest.backends.launch_failure import Position
from shmemtest.backends.variables import recorded
from shmemtest.execute.options import RunOptions
from shmemtest.execute.outline import Outline
from shmemtest.plan.data import PlanData
from shmemtest.plan.facts import Facts
from shmemtest.plan.routines import Routine
from shmemtest.redaction import redacted_record
from shmemtest.results.records import Result
from shmemtest.suite.tester import Case

if TYPE_CHECKING:
    from shmemtest.execute.diagnosis import Diagnosis


@dataclass(frozen=True)
class Setup:
    """A backend, the library that it found, and how cases are to be run on it."""

    backend: Backend
    library: Library
    options: RunOptions = field(default_factory=RunOptions)

    def environment(self) -> dict[str, Any]:
        """What a report records of it."""
        backend, library, settings = self.backend, self.library, self.backend.settings
        facts = {
            "shmemtest": __version__,
            "backend": backend.name,
            "options": dict(settings.options),
            "library": library.name,
            "version": library.version,
            "stack": dict(library.stack),
            "standard": library.contract.version,
            "compiler": library.compiler,
            "launcher": library.launcher,
            "own_launcher": bool(settings.launcher),
            "wrap": settings.wrap or "",
            "listen": self.options.listen or "",
            "env": recorded(settings.env),
            "inherited": recorded(backend.inherited),
            "device": library.device,
            "hosts": 1,
            "cpu": _cpu(),
            "cores": len(os.sched_getaffinity(0)),
            "seed": self.options.seed,
            "timeout": self.options.timeout,
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        return dict(redacted_record(facts))  # now, so that it equals that of a stored report


def _cpu() -> str:
    with open("/proc/cpuinfo") as lines:
        models = (line.partition(":")[2].strip() for line in lines if "model name" in line)
        return next(models, platform.machine())


class Evidence(NamedTuple):
    """What was seen of a failure that bears on which call is at fault."""

    writers: frozenset[Routine] = frozenset()
    """The calls that write the buffer which was still wrong when the case had ended."""
    not_just_late: bool = False
    """That buffer was never written, or written where it must not be. No sync explains that."""
    in_progress: tuple[Routine | None, ...] = ()
    """For a crash, the calls that the dead PEs were in; for a hang or a refusal, those of all PEs.
    None stands for a step that is no call."""
    positions: tuple[tuple[int, Position], ...] = ()
    """The same PEs, each with its place in the plan."""
    ended_launch: bool = False
    """This case, and no other, is known to have cost a launch."""
    deadline_shortened: bool = False
    """The advisor knew this hang, so the wait ended early. That is no proof of a hang."""


class Execution(NamedTuple):
    """One run of one case."""

    case: Case
    result: Result
    """The case's own; or the launch's, if the library failed outside any case."""
    outline: Outline | None = None
    """None if the case could not be planned."""
    evidence: Evidence = Evidence()
    seed: int = 0
    ran: bool = False
    """It reached the library, or its header was compiled; so it counts for coverage."""
    launch: tuple[str, ...] = ()
    """If it has failed: the ids of all cases that this start of the library had been given."""
    refused: str = ""
    """If the library has refused what it needs: that routine's name, or `threads`."""

    @property
    def before(self) -> list[str]:
        """Those of `launch` that came before this case."""
        return list(takewhile(lambda case_id: case_id != self.case.id, self.launch))


class Skip(NamedTuple):
    """Why a case is not to be run."""

    reason: str
    because_of: Result
    """If that is `unsupported`, the library has refused it, and would refuse this case too."""
    call: Facts | None = None
    """The call of this case that would fail in the same way."""


@dataclass
class Totals:
    """What is known of all the launches so far."""

    hosts: int = 1
    build_seconds: float = 0.0
    hangs: list[tuple[float, float]] = field(default_factory=list)  # when each began and ended
    repeats: int = 0
    stalled_beside_others: list[str] = field(default_factory=list)  # these cases ran again alone
    has_started: bool = False  # the library has come up at least once
    diagnoses: "list[Diagnosis | None]" = field(default_factory=list)  # one, once it is made

    @property
    def hang_seconds(self) -> float:
        """How long at least one launch was hanging. Launches side by side can hang at once."""
        seconds = counted_until = 0.0
        for began, ended in sorted(self.hangs):
            if ended > counted_until:
                seconds += ended - max(began, counted_until)
                counted_until = ended
        return seconds


class Advisor:
    """`execute` asks it about each case before it would run. This one never objects."""

    def may_end_launch(self, case: Case, plan: PlanData) -> bool:
        """Asked as each case is planned: whether it is expected to crash or hang."""
        return False

    def reason_to_skip(self, outline: Outline) -> Skip | None:
        return None

    def is_known_hang(self, stalled: Execution) -> bool:
        """Asked once a case has stalled for a part of the timeout. If so, the wait ends there.

        `stalled` is what would become of the case if it stayed where it is.
        """
        return False

    def is_listed(self, failed: Execution) -> bool:
        """Whether the user's list of known failures expects this one."""
        return False

    def note_slow_start(self, outline: Outline) -> None:
        """The launch for this case is slow to come up, so the library may hang at its start."""

    def has_stalled(self, outline: Outline) -> bool:
        """Whether the case has stalled, though it was not expected to, and has no result yet."""
        return False

    def is_known_to_come_late(self, failed: Execution) -> bool:
        """Asked of a case with wrong data. If so, the next cases get a new start of the library."""
        return False
