"""What a backend is: a library's facts, a way to build for it, and a way to start its PEs."""

import os
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from shmemtest.backends.mailbox import Footprint, Mailbox
from shmemtest.backends.recipe import Recipe
from shmemtest.backends.variables import NAME
from shmemtest.errors import unknown
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import PlanData, Snippet, Startup
from shmemtest.plan.routines import Routine

Progress = Callable[[str, int, int], None]
"""Told what is being done, how many parts are finished, and how many there are."""

_LAYERS = {"ucx": "UCX", "nccl": "NCCL"}
_HEAP_SIZES = ("_SYMMETRIC_SIZE", "_HEAP_SIZE")  # each launch sets its own


@dataclass(frozen=True)
class Settings:
    options: Mapping[str, str] = field(default_factory=dict)
    launcher: str | None = None  # a command line in which {pes} stands for the PE count
    wrap: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)  # for the PEs, on every host


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    contract: Contract
    compiler: str = ""
    launcher: str = ""
    device: str = ""
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By level: what must be said beside its results, such as `emulated`."""
    caveat: str = ""
    """A sentence that every run shows, such as that the backend never ran on hardware."""
    timed: str = "all"
    """What may be timed: `all`, `none`, or `one-sided` (only loops that wait for nobody)."""
    max_pes: tuple[int, str] | None = None
    """The most PEs that can run here, and how to get more."""
    stack: Mapping[str, str] = field(default_factory=dict)
    """What lies beneath it, by lower-case name: {"ucx": "1.13.1", "provider": "tcp;ofi_rxm"}."""


def stack_text(stack: Mapping[str, str]) -> str:
    return ", ".join(f"{_LAYERS.get(name, name)} {version}" for name, version in stack.items())


class Job(NamedTuple):
    """One launch."""

    pes: int
    footprint: Footprint
    startup: Startup
    scratch: Path  # a private folder, removed after the launch
    seed: int


@dataclass(frozen=True)
class Processes:
    """A launch with a worker process per PE, each with a runner as its child."""

    runner: Sequence[str] | Callable[[Mailbox, socket.socket], None]
    """A command line, or a function for a forked process to call."""
    launcher: Sequence[str] = ()
    """What goes before a worker's command line. With none, workers are forked here."""
    environment: Mapping[str, str] = field(default_factory=dict)


class LocalProcesses(Processes):
    """Its launcher stays on this host, so it can start the proxies of forked workers."""


class Simulation(ABC):
    """A launch with every PE inside this process."""

    @abstractmethod
    def execute(self, mailboxes: Sequence[Mailbox], ran: Callable[[int], None]) -> None:
        """Load, run and store one batch, and tell how many plans `ran`. Raises `LaunchFailure`."""


class Backend(ABC):
    name: ClassVar[str]
    summary: ClassVar[str]
    options: ClassVar[Mapping[str, str]] = {}
    """Each key that `--option` takes, with a line of help."""
    harmless_options: ClassVar[tuple[str, ...]] = ()
    """Those that can name no program, folder or address, so that any report may set them."""
    variables: ClassVar[tuple[str, ...]] = ()
    """How the names of the library's own variables begin, and those of the layers beneath it."""
    _built: tuple[frozenset[Routine], dict[Routine, str]] | None = None

    def __init__(self, settings: Settings) -> None:
        for key in settings.options:
            if key not in self.options:
                raise unknown(f"option of backend {self.name}", key, self.options)
        self.settings = settings

    @property
    def environ(self) -> dict[str, str]:
        """The user's variables: those of the shell, and of `--env`."""
        return {**os.environ, **self.settings.env}

    @property
    def inherited(self) -> dict[str, str]:
        """The library's own variables that come from the shell."""
        return {
            name: value
            for name, value in sorted(os.environ.items())
            if name.startswith(self.variables) and NAME.fullmatch(name)
            if name not in self.settings.env and not name.endswith(_HEAP_SIZES)
        }

    def with_env(self, own: Mapping[str, str], startup: Startup) -> dict[str, str]:
        """`--env` overrides what the backend sets, except a heap size that is under test."""
        merged = {**own, **self.settings.env}
        if (path := "LD_LIBRARY_PATH") in own and path in self.settings.env:
            merged[path] = f"{own[path]}:{merged[path]}"
        return merged | {n: v for n, v in own.items() if v and v == startup.heap_size}

    def choice(self, key: str, choices: Sequence[str]) -> str:
        """The value of an option with few values; the first is its default."""
        value = self.settings.options.get(key, choices[0]).lower()
        if value not in choices:
            raise unknown(f"value of option {key}", value, choices)
        return value

    @abstractmethod
    def probe(self, *, to_run: bool = True) -> Library:
        """Find the library, or raise `Unavailable`. Unless `to_run`, no device is needed."""

    def will_time(self, routines: Collection[Routine]) -> None:
        """Comes before `build`, for a backend that compiles timed calls with more care."""
        return

    def will_compile(self, plans: Iterable[PlanData]) -> bool:
        """Takes the plans that have a timed or a free-running kernel. Whether they need a build."""
        return False

    def build(self, routines: Collection[Routine], progress: Progress) -> dict[Routine, str]:
        """Get ready to call these routines. Returns those that do not compile or link, and why."""
        return {}

    def get_ready(
        self,
        routines: frozenset[Routine],
        timed: frozenset[Routine],
        progress: Progress,
        compiled: Iterable[PlanData] = (),
    ) -> dict[Routine, str]:
        """`build`, unless the last one serves."""
        more_kernels = self.will_compile(compiled)
        if self._built and routines <= self._built[0] and not timed:
            if not more_kernels:
                return self._built[1]
            routines = self._built[0]
        self.will_time(timed)
        self._built = routines, self.build(routines, progress)
        return self._built[1]

    def refusals(self, snippets: Collection[Snippet]) -> dict[Snippet, str]:
        """Those that do not compile, and why. For a contract with `c_headers`."""
        raise NotImplementedError

    @abstractmethod
    def launch(self, job: Job) -> AbstractContextManager[Processes | Simulation]:
        """How to start the job. The context ends once all its processes have."""

    def recipe(self, job: Job) -> Recipe | None:
        """How `repro` spells, builds and launches the job as a program of its own, if it can."""
        return None

    def ended_well(self) -> None:
        """The PEs of the latest launch have all finalized and exited; none was killed."""
        return

    def close(self) -> None:
        """Release whatever outlives a launch. Always called."""
        return
