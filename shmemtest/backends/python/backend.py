"""The base class of backends whose library is called from Python."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from shmemtest.backends.base import AS_MANY_AS_FIT, Backend, Job, Library, LocalProcesses, Processes
from shmemtest.backends.python.methods import Array, Methods
from shmemtest.backends.python.signatures import REFUSABLE, method_for, passed
from shmemtest.backends.ranks import allocation_spans_hosts
from shmemtest.backends.recipe import Recipe
from shmemtest.errors import BadInput, Unavailable, unknown
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import PlanData
from shmemtest.plan.dtypes import COMPLEX_TYPES, DTYPES, STANDARD_TYPES
from shmemtest.plan.facts import CallReader, Facts
from shmemtest.plan.routines import FAMILIES, Routine, every_routine, standard_name

ORDERS = "SHMEMTEST_BACKEND"
"""The variable that tells a runner which backend to be, with which options."""
_LONG_RUN = 1100  # a call costs as much as hundreds in C
_RUNNER = "shmemtest.backends.python.process"
_LEVELS = ("host", "stream")
_NEEDED = ("start", "allocate", "barrier_all")


class PythonBackend(Backend, Methods):
    """A library that is called from Python. Write `start`, `allocate`, and the calls that it has.

    One instance describes the library to the supervisor, and never starts it. Each PE is a process
    with an instance of its own, on which the methods from `start` on are called.
    """

    summary = "A library that is called from Python"
    library: ClassVar[str] = ""
    """What reports call it. The default is the name of the class."""
    requires: ClassVar[Mapping[str, str]] = {}
    """The modules that it needs, each with the package that has it. The library's comes first."""
    levels: ClassVar[tuple[str, ...]] = ("host",)
    """With `stream` too, every call is queued on one stream, for which the host level waits."""
    types: ClassVar[tuple[str, ...]] = (*STANDARD_TYPES, *COMPLEX_TYPES, "mem")
    call_seconds = 1e-5

    pe: int
    pes: int
    scratch: Path
    """A folder of this launch, which the PEs on the supervisor's host share."""
    share: Callable[[bytes], bytes]
    """Within `start`: every PE calls it, and gets the bytes that PE 0 gave, at most 255."""

    # What the supervisor asks

    def offers(self, routine: Routine) -> bool:
        """Whether the library has a routine, given that its family has a method."""
        return True

    def objection(self, call: Facts) -> str | None:
        """Say why the library rightly cannot make a call that has these facts, if it cannot."""
        return None

    def contract(self) -> Contract:
        """Return what the library offers and promises."""
        prefix, names = (self.library or type(self).__name__).lower(), {}
        for level in self.levels:
            for routine in every_routine(level):
                method = method_for(type(self), routine.family)
                if not method or routine.type not in ("", *self.types):
                    continue
                takes_ctx = method.takes_ctx and not routine.traits.on_team
                plain = routine._replace(family=routine.family.removeprefix(REFUSABLE))
                if (takes_ctx or not routine.ctx) and self.offers(plain):
                    suffix = "_on_stream" if level == "stream" else ""
                    names[routine] = f"{prefix}.{standard_name(routine)}{suffix}"
        waived = {"MEM-8": "the library has no setting for the size of its heap"}
        return Contract(names, waived_rules=waived, spaces=("heap", "private"), long_run=_LONG_RUN)

    def launcher(self, pes: int) -> list[str]:
        """Return what starts the PEs. If it is empty, they are started on this host."""
        from shmemtest.backends.native.tools import user_launcher  # a PE is spared the import

        return user_launcher(self.settings.launcher, pes)

    def environment(self, job: Job) -> dict[str, str]:
        """Return the variables that the library needs to start."""
        return {}

    def probe(self, *, to_run: bool = True) -> Library:
        from shmemtest.backends.python.blame import mistake  # which imports this module

        self._check_class()
        try:
            version, contract = self._installed_version(), self.contract()
        except (AttributeError, LookupError, NameError, TypeError, ValueError) as error:
            raise BadInput(mistake(error, self)) from None
        objects = type(self).objection is not PythonBackend.objection
        return Library(
            self.library or type(self).__name__,
            version,
            contract,
            launcher=self.settings.launcher or "",
            labels=dict.fromkeys(contract.levels, ("from Python",)),
            objection=self._objection_to if objects else None,
        )

    @contextmanager
    def launch(self, job: Job) -> Iterator[Processes]:
        from shmemtest.backends.native.tools import wrapped

        name = os.path.abspath(self.name) if self.name.endswith(".py") else self.name
        orders = json.dumps([name, dict(self.settings.options), str(job.scratch)])
        runner = [*wrapped(sys.executable, self.settings.wrap), "-P", "-m", _RUNNER]
        kind = LocalProcesses if self._stays_here else Processes
        yield kind(runner, self.launcher(job.pes), self.environment(job) | {ORDERS: orders})

    @property
    def launches_at_once(self) -> int:
        return AS_MANY_AS_FIT if self._stays_here else 1

    def recipe(self, job: Job) -> Recipe:
        from shmemtest.backends.python.standalone import python_recipe

        return python_recipe(self, job)

    @property
    def _stays_here(self) -> bool:
        return not self.settings.launcher and not (self.launcher(1) and allocation_spans_hosts())

    def _objection_to(self, plan: PlanData) -> str | None:
        reader = CallReader(plan)
        moving = (site for site, call in reader.calls if call.routine.type)
        return next(filter(None, (self.objection(reader.facts(site)) for site in moving)), None)

    def _installed_version(self) -> str:
        """Return the library's version, or raise `Unavailable` if a package is missing."""
        from importlib.metadata import distributions

        path = [*filter(None, self.environ.get("PYTHONPATH", "").split(":")), *sys.path]
        for module, package in self.requires.items():
            if not (PathFinder.find_spec(module, path) or find_spec(module)):
                raise Unavailable(f"{sys.executable} has no module {module}; pip install {package}")
        for package in list(self.requires.values())[:1]:
            for found in distributions(path=path):
                if (found.name or "").startswith(package.partition("-")[0]):
                    return found.version
        return ""

    def _check_class(self) -> None:
        """Refuse an unknown level or type, a missing method, or one with the wrong parameters."""
        cls = type(self)
        for kind, own, known in (("level", self.levels, _LEVELS), ("type", self.types, DTYPES)):
            for name in (each for each in own if each not in known):
                raise BadInput(f"{self.name}: {unknown(kind, name, known)}")
        for name in _NEEDED:
            if getattr(cls, name) is getattr(PythonBackend, name):
                raise BadInput(f"{self.name}: {cls.__name__} needs a method `{name}`")
        for family in FAMILIES.values():
            if method := method_for(cls, family.name):
                names = ["family"][: len(method.leading)] + [each.name for each in passed(family)]
                written = getattr(self, method.name)
                try:
                    signature(written).bind(*names)
                except TypeError:
                    code, wanted = written.__code__, ", ".join(["self", *names])
                    place = f"{code.co_filename}:{code.co_firstlineno}"
                    raise BadInput(f"{place}: `{method.name}` must take ({wanted})") from None

    # What each PE does

    def start(self) -> None:
        """Start the library as PE `self.pe` of `self.pes`. If it numbers the PEs, set those two."""
        raise NotImplementedError

    def stop(self) -> None:
        """End the library."""

    def allocate(self, nbytes: int) -> Array:
        """Return an array of so many symmetric bytes. All PEs call it together, once."""
        raise NotImplementedError

    def allocate_local(self, nbytes: int) -> Array:
        """Return an array of so many bytes that are not symmetric."""
        return np.empty(nbytes, np.uint8)

    def view(
        self,
        block: Array,
        offset: int,
        dtype: np.dtype[Any],
        shape: Sequence[int],
        strides: Sequence[int],
    ) -> Array:
        """Return a view that begins `offset` bytes into a block. The strides count elements."""
        return np.ndarray(shape, dtype, block, offset, [dtype.itemsize * each for each in strides])

    def constant(self, kind: str, name: str) -> Any:
        """Return what methods get for a named constant, such as `cmp`, `eq` or `team`, `world`."""
        return name

    def read(self, array: Array) -> Any:
        """Return a numpy array with the bytes of a contiguous array, after all queued work."""
        return array.view(np.uint8)

    def write(self, array: Array, data: Any) -> None:
        """Fill a contiguous array from a numpy array of bytes, after all queued work."""
        array.view(np.uint8)[...] = data

    def copy(self, dest: Array, source: Array) -> None:
        """Copy between two contiguous arrays of one type, on the stream if there is one."""
        dest[...] = source

    def progress(self) -> None:
        """Let other PEs' calls complete, if they need this PE's help while it is idle."""

    def delay(self, microseconds: int) -> None:
        """Queue a pause on the stream."""
        raise NotImplementedError

    def mark(self) -> Callable[[], object]:
        """Return a function that waits until the stream has done what has been queued so far."""
        return lambda: None
