"""The interface of a backend: it finds a library, builds a runner for it, and starts its PEs."""

import os
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from shmemtest.backends.mailbox import Footprint, Mailbox
from shmemtest.backends.recipe import Recipe
from shmemtest.backends.shapes import Kernel
from shmemtest.backends.variables import NAME
from shmemtest.errors import unknown
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import PlanData, Snippet, Startup
from shmemtest.plan.dtypes import Array
from shmemtest.plan.routines import Routine
from shmemtest.redaction import learn_settings, learn_variables

AS_MANY_AS_FIT = 1 << 16
Progress = Callable[[str, int, int], None]
"""A callback that takes the current activity, the parts that are done, and the total."""

_LAYERS = {"ucx": "UCX", "nccl": "NCCL"}
_HEAP_SIZES = ("_SYMMETRIC_SIZE", "_HEAP_SIZE")  # each launch sets its own


@dataclass(frozen=True)
class Settings:
    """The user's `--option`, `--launcher`, `--wrap` and `--env`."""

    options: Mapping[str, str] = field(default_factory=dict)
    launcher: str | None = None  # a command line in which {pes} stands for the PE count
    wrap: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)  # for the PEs, on every host

    def __post_init__(self) -> None:
        learn_settings(vars(self))


@dataclass(frozen=True)
class Library:
    """What `Backend.probe` found: the library, what it offers, and what it runs on."""

    name: str
    version: str
    contract: Contract
    compiler: str = ""
    launcher: str = ""
    device: str = ""
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The words that reports show beside each level's results, such as `emulated`."""
    caveat: str = ""
    """A sentence that every run shows, such as that the backend never ran on hardware."""
    timed: str = "all"
    """What may be timed: `all`, `none`, or `one-sided` (only loops that wait for nobody)."""
    max_pes: tuple[int, str] | None = None
    """The most PEs that can run here, and advice on how to run more."""
    stack: Mapping[str, str] = field(default_factory=dict)
    """The layers beneath it, such as {"ucx": "1.13.1", "provider": "tcp;ofi_rxm"}."""
    objection: Callable[[PlanData], str | None] | None = None
    """It says why the library rightly cannot run a plan, where the contract cannot tell."""


def stack_text(stack: Mapping[str, str]) -> str:
    return ", ".join(f"{_LAYERS.get(name, name)} {version}" for name, version in stack.items())


class Job(NamedTuple):
    """What one launch needs: its PEs, their memory, and how the library is to start."""

    pes: int
    footprint: Footprint
    startup: Startup
    scratch: Path  # a private folder, removed after the launch
    seed: int


@dataclass(frozen=True)
class Processes:
    """Says how to start a launch that has a worker process for each PE.

    The worker starts the runner, which is the program that calls the library.
    """

    runner: Sequence[str] | Callable[[Mailbox, socket.socket], None]
    """A command line, or a function for a forked process to call."""
    launcher: Sequence[str] = ()
    """What goes before a worker's command line. If it is empty, workers are forked here."""
    environment: Mapping[str, str] = field(default_factory=dict)
    spaces: Callable[[int], dict[str, Array]] | None = None
    """If a forked worker shares its PE's own memory, this gives it by rank, and none is copied."""


class LocalProcesses(Processes):
    """Processes whose launcher stays on this host, so that workers can still be forked.

    The launcher then starts only a small proxy for each worker.
    """


class Simulation(ABC):
    """A launch in which every PE is simulated inside this process."""

    @abstractmethod
    def spaces(self, pe: int) -> dict[str, Array]:
        """Return the PE's own memory, which stands in for its mailbox's so that none is copied."""

    @abstractmethod
    def execute(self, mailboxes: Sequence[Mailbox], ran: Callable[[int], None]) -> None:
        """Run the batch in the PEs' mailboxes, and call `ran` with the count of finished plans.

        Raises `LaunchFailure` if a plan crashes, hangs or breaks the rules.
        """


class Backend(ABC):
    """The base class of backends. A run calls `probe`, `get_ready`, `launch` and `close`."""

    name: ClassVar[str]
    summary: ClassVar[str]
    options: ClassVar[Mapping[str, str]] = {}
    """Each key that `--option` takes, with a line of help."""
    harmless_options: ClassVar[tuple[str, ...]] = ()
    """The options that name no program, folder or address, so that a stored report may set them."""
    variables: ClassVar[tuple[str, ...]] = ()
    """The prefixes of the environment variables of the library and the layers beneath it."""
    start_seconds: ClassVar[float] = 0.5
    call_seconds: ClassVar[float] = 1e-6
    """Roughly what it takes to start and end the library, and to make a call, for estimates."""
    lone_thread_seconds: ClassVar[float] = 0
    """The same for each byte of a collective that one thread of a kernel makes by itself."""
    simulates = False
    """Whether one process simulates all PEs, so that no load can stall a case or hide a race."""
    _built: tuple[frozenset[Routine], dict[Routine, str]] | None = None
    _built_for_timing: frozenset[Routine] = frozenset()

    def __init__(self, settings: Settings) -> None:
        for key in settings.options:
            if key not in self.options:
                raise unknown(f"option of backend {self.name}", key, self.options)
        self.settings = settings
        learn_variables(self.inherited)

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

    @property
    def workarounds(self) -> dict[str, str]:
        """The variables that avoid a defect of the library which would fail every launch.

        They are set for all cases but one of `init`, unless the user has set them.
        """
        return {}

    def with_env(self, own: Mapping[str, str], startup: Startup) -> dict[str, str]:
        """Merge `--env` over the backend's `own` variables. A heap size under test is kept."""
        workarounds = self.workarounds if startup.workarounds else {}
        merged = {name: os.environ.get(name, value) for name, value in workarounds.items()}
        merged |= {**own, **self.settings.env}
        if (path := "LD_LIBRARY_PATH") in own and path in self.settings.env:
            merged[path] = f"{own[path]}:{merged[path]}"
        return merged | {n: v for n, v in own.items() if v and v == startup.heap_size}

    def cores_needed(self, pes: int) -> float:
        """The cores that a launch should have to itself."""
        return pes

    def choice(self, key: str, choices: Sequence[str]) -> str:
        """Return an option's value, which must be one of `choices`. The first is the default."""
        value = self.settings.options.get(key, choices[0]).lower()
        if value not in choices:
            raise unknown(f"value of option {key}", value, choices)
        return value

    @abstractmethod
    def probe(self, *, to_run: bool = True) -> Library:
        """Find the library, or raise `Unavailable`. Unless `to_run`, no device is needed."""

    def will_time(self, routines: Collection[Routine]) -> None:
        """Note which routines the next `build` must optimise, because they will be timed."""
        return

    def will_compile(self, kernels: Collection[Kernel]) -> bool:
        """Note the timed or free-running kernels for the next `build`. Say whether any is new."""
        return False

    def build(self, routines: Collection[Routine], progress: Progress) -> dict[Routine, str]:
        """Build a runner for these routines. Return those that do not compile or link, and why."""
        return {}

    def get_ready(
        self,
        routines: frozenset[Routine],
        timed: frozenset[Routine],
        progress: Progress,
        kernels: Collection[Kernel] = (),
    ) -> dict[Routine, str]:
        """Call `build`, unless the last build already has everything that is needed."""
        more_kernels = self.will_compile(kernels)
        if self._built and routines <= self._built[0] and timed <= self._built_for_timing:
            if not more_kernels:
                return self._built[1]
            routines = self._built[0]
        self.will_time(timed)
        self._built_for_timing = timed
        self._built = routines, self.build(routines, progress)
        return self._built[1]

    def refusals(self, snippets: Collection[Snippet]) -> dict[Snippet, str]:
        """Return the snippets that do not compile, and why. Only `c_headers` contracts need it."""
        raise NotImplementedError

    @abstractmethod
    def launch(self, job: Job) -> AbstractContextManager[Processes | Simulation]:
        """Yield how to start the job. The context is left once all its processes have ended."""

    @property
    def launches_at_once(self) -> int:
        """How many launches its devices and its launcher allow at once, whatever the cores."""
        return 1

    @property
    def launches_fail_together(self) -> bool:
        """Whether a crash in one launch can break those beside it, as under one MPS daemon."""
        return False

    @property
    def can_isolate(self) -> bool:
        """Whether launches that are made within `isolated` neither break others nor are broken."""
        return False

    def isolated(self) -> AbstractContextManager[None]:
        """Return a context within which launches share nothing, such as a daemon, with others."""
        return nullcontext()

    def before_side_by_side(self) -> None:
        """Start what launches share, such as a daemon. Forked processes will then make them."""
        return

    def recipe(self, job: Job) -> Recipe | None:
        """Return how to write, build and launch the job as a stand-alone program, if one can."""
        return None

    def beneath(self) -> "Backend | None":
        """Return the backend of the C library that this one binds. Failures are rerun on it."""
        return None

    def ended_well(self) -> None:
        """Note that every PE of the latest launch has finalized and exited by itself."""
        return

    def close(self) -> None:
        """Release whatever outlives a launch. It is called even after an error."""
        return
