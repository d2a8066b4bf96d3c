"""The base class of backends that call their library from the host only."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from shmemtest.backends.base import Backend, Progress
from shmemtest.backends.native import sources
from shmemtest.backends.native.build import Toolchain, build
from shmemtest.backends.native.cache import digest, temporary_folder
from shmemtest.backends.native.calls import CallSource, c_call
from shmemtest.backends.native.tools import Tools, user_launcher, wrapped
from shmemtest.plan.contract import Contract
from shmemtest.plan.routines import Routine
from shmemtest.plan.spellings import call_text


class Compiler(NamedTuple):
    """How to compile and link against a library."""

    command: Sequence[str]
    """The compiler and its flags. The same command links."""
    libraries: Sequence[str] = ()
    """The end of the link line, after the object files."""


class Dialect(Backend):
    """A backend that generates a C or C++ call for each routine, and builds a runner of them.

    A subclass gives the library's contract, its compiler, and two files of glue code.
    """

    header: ClassVar[Path]
    """Includes the library and `runner.h`, and defines the names that generated calls use."""
    source: ClassVar[Path]
    """Defines the `library_*` functions of `runner.h`."""
    _runner: Path

    @abstractmethod
    def contract(self) -> Contract:
        """Return what the library offers and promises. `probe` must report the same."""

    @abstractmethod
    def compiler(self) -> Compiler:
        """Return the compiler, or raise `Unavailable` if it or the library is missing."""

    def expression(self, routine: Routine, name: str, arguments: Mapping[str, str]) -> str:
        """Return the C or C++ that calls a routine. `arguments` are in the routine table's
        order."""
        return call_text(routine, name, arguments)

    def unit(self, routine: Routine) -> str:
        """Name the routine's translation unit. A unit is compiled only once a run needs it."""
        return "routines"

    def runner(self) -> list[str]:
        """Return the built runner's command line, inside `--wrap`, for `launch` to use."""
        return wrapped(self._runner, self.settings.wrap)

    def launcher(self, pes: int) -> list[str]:
        """Return the user's `--launcher` for `launch` to use, or [] if there is none."""
        return user_launcher(self.settings.launcher, pes)

    def build(self, routines: Collection[Routine], progress: Progress) -> dict[Routine, str]:
        names = self.contract().names
        members: defaultdict[str, list[Routine]] = defaultdict(list)
        for routine in names:
            members[self.unit(routine)].append(routine)

        def call(routine: Routine) -> CallSource:
            return c_call(routine, lambda given: self.expression(routine, names[routine], given))

        units = [*sources.common_units(), sources.file_unit(self.source)]
        for unit in sorted(set(map(self.unit, routines))):
            filename = f"calls_{unit}{self.source.suffix}"
            calls = sources.host_unit(filename, self.header.name, members[unit], call)
            units.append(self._adjust_unit(calls))
        self._runner, broken = build(self._toolchain, units, names, progress)
        return broken

    def _adjust_unit(self, unit: sources.Unit) -> sources.Unit:
        """Let a subclass change a unit's flags or file name before it is compiled."""
        return unit

    @cached_property
    def _toolchain(self) -> Toolchain:
        (program, libraries), headers = self.compiler(), sources.headers(self.header)
        command, environment = (*program, "-pthread"), self.compiler_environment
        identity = digest(self._preprocessed(command, headers), *command)
        return Toolchain(identity, command, command, headers, libraries, environment, True)

    @property
    def compiler_environment(self) -> dict[str, str]:
        return {}

    def _preprocessed(self, command: Sequence[str], headers: Mapping[str, str]) -> str:
        """Return the preprocessed headers, which change with the library and with the compiler."""
        with temporary_folder() as folder:
            probe = f"probe{self.source.suffix}"
            # Read the source too: it may include more of the library than the header does.
            both = f'{self.source.read_text()}\n#include "{self.header.name}"\n'
            for name, text in {**headers, probe: both}.items():
                (folder / name).write_text(text)
            preprocess = [*command, "-E", "-P", "-dD", "-I.", probe]
            return Tools(self.compiler_environment).output(
                preprocess, "cannot read the library", folder
            )
