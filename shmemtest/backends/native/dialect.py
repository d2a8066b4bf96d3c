"""The base of backends whose calls are all made from the host, by the shared runner."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from shmemtest.backends.base import Backend, Progress
from shmemtest.backends.native import sources
from shmemtest.backends.native.build import Toolchain, build
from shmemtest.backends.native.cache import digest, workshop
from shmemtest.backends.native.calls import CallSource, c_call
from shmemtest.backends.native.tools import Tools, first_error, user_launcher, wrapped
from shmemtest.errors import Unusable
from shmemtest.plan.contract import Contract
from shmemtest.plan.routines import Routine
from shmemtest.plan.spellings import call_text


class Compiler(NamedTuple):
    command: Sequence[str]
    """The compiler and its flags. It also links."""
    libraries: Sequence[str] = ()
    """What follows the objects when it links."""


class Dialect(Backend):
    """A library's names, constants, start-up and compile line. It builds and caches the runner."""

    header: ClassVar[Path]
    """Includes the library and `runner.h`, and defines the names that generated calls use."""
    source: ClassVar[Path]
    """Defines the `library_*` functions of `runner.h`."""
    _runner: Path

    @abstractmethod
    def contract(self) -> Contract:
        """The same as `probe` gives."""

    @abstractmethod
    def compiler(self) -> Compiler:
        """Raises `Unavailable` if the library or its compiler is missing."""

    def expression(self, routine: Routine, name: str, arguments: Mapping[str, str]) -> str:
        """The C or C++ expression that calls a routine. `arguments` are in the table's order."""
        return call_text(routine, name, arguments)

    def unit(self, routine: Routine) -> str:
        """Routines with one answer are compiled and cached together, once a run needs any."""
        return "routines"

    def runner(self) -> list[str]:
        """For `launch`: the command line of what `build` made, inside `--wrap`."""
        return wrapped(self._runner, self.settings.wrap)

    def launcher(self, pes: int) -> list[str]:
        """For `launch`: the user's `--launcher`, or nothing."""
        return user_launcher(self.settings.launcher, pes) if self.settings.launcher else []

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
            units.append(
                self._fit(sources.host_unit(filename, self.header.name, members[unit], call))
            )
        self._runner, broken = build(self._toolchain, units, names, progress)
        return broken

    def _fit(self, unit: sources.Unit) -> sources.Unit:
        """For a library whose calls are not all compiled alike."""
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
        """The library's headers as the compiler sees them, with its own version's macros."""
        with workshop() as folder:
            probe = f"probe{self.source.suffix}"
            # The source may see more of the library than the header does: all of a one-file one.
            both = f'{self.source.read_text()}\n#include "{self.header.name}"\n'
            for name, text in {**headers, probe: both}.items():
                (folder / name).write_text(text)
            read, text = Tools(self.compiler_environment).run(
                [*command, "-E", "-P", "-dD", "-I.", probe], folder
            )
        if not read:
            raise Unusable(f"{command[0]} cannot read the library: {first_error(text)}")
        return text
