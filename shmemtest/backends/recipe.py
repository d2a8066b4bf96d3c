"""What a backend tells `shmemtest repro`: how to write, build and launch a stand-alone program."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import DType
from shmemtest.plan.memory import Tile
from shmemtest.plan.routines import Routine
from shmemtest.plan.spellings import call_text

_CONSTANT_STEMS = {
    "sig_op": "SIGNAL",
    "options": "CTX",
    "hints": "MALLOC",
    "session": "CTX_SESSION",
}


@dataclass(frozen=True)
class Syntax:
    """How a stand-alone program writes a library's names and calls. The default is OpenSHMEM."""

    prefix: str = "shmem"
    includes: tuple[str, ...] = ("shmem.h",)
    preamble: tuple[str, ...] = ()
    """Lines that follow the includes."""
    suffix: str = "c"
    spellings: Mapping[str, str] = field(default_factory=dict)
    """Names that are not simply prefixed, such as `CTX_INVALID`, and element types by name."""
    reserved: tuple[str, ...] = ()
    """Identifiers that the library's support code uses, so that no buffer may be named so."""
    starts_slowly: bool = False
    """Whether the library takes seconds to start, as on a GPU."""

    def name(self, word: str) -> str:
        """`team_t` becomes `shmem_team_t`, and `CMP_EQ` becomes `SHMEM_CMP_EQ`."""
        prefix = self.prefix.upper() if word.isupper() else self.prefix
        return self.spellings.get(word, f"{prefix}_{word}")

    def constant(self, kind: str, value: str) -> str:
        """Return the C name of one of the routine table's `CONSTANTS`."""
        if value == "none":
            return "0"
        return self.name(f"{_CONSTANT_STEMS.get(kind, kind)}_{value}".upper())

    def element(self, dtype: DType) -> str:
        return self.spellings.get(dtype.name, dtype.c_type)

    def call(self, routine: Routine, name: str, arguments: Mapping[str, str]) -> str:
        """Return the call's C expression. The arguments are in the routine table's order."""
        return call_text(routine, name, arguments)


@dataclass(frozen=True, kw_only=True)
class GpuSyntax(Syntax):
    """The syntax of a CUDA or HIP program, for a library whose memory is on the GPU."""

    expression: Callable[[Routine, dict[str, str]], str]
    """Writes a call just as the backend does for its runner. The stream is named `stream`."""
    support: Path
    """A template that defines `start(argv)`. If its `helpers` ask for them, it also defines
    `launch(kernel, blocks, threads, arguments...)` and what `tile_call` needs."""
    barrier: tuple[str, ...] = ()
    """Statements that also complete kernels' calls, where the host's `barrier_all` does not."""
    starts_slowly: bool = True
    runtime: str = "cuda"
    wave_sync: str = "__syncwarp();"
    by_id: bool = False
    """Whether the library starts from a unique id, with each PE's rank as an argument."""

    def call(self, routine: Routine, name: str, arguments: Mapping[str, str]) -> str:
        return self.expression(routine, dict(arguments))

    def tile_call(
        self, routine: Routine, name: str, arguments: Mapping[str, str], tile: Tile
    ) -> str:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class SimulatorSyntax(Syntax):
    """The syntax of a C++ program for a CPU simulator, which has no PEs, heap or teams.

    The program supplies those: see repro/templates/forked_pes.cpp.j2.
    """

    support: Path
    """A template that defines what the calls need. Its `helpers` are the words of their text."""

    def statements(
        self, routine: Routine, pe: int, texts: Mapping[str, str], values: Mapping[str, Any]
    ) -> list[list[str]] | None:
        """Return one PE's blocks of lines for a call with no value, or None to use `call`.

        `texts` are its arguments as written, and `values` as planned; a tile's are its words.
        """
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class PythonSyntax(Syntax):
    """The syntax of a Python script, which calls a library through its backend's own methods."""

    suffix: str = "py"
    backend: Any
    """The `PythonBackend`."""
    opening: Callable[[str], list[str]]
    """Given the script's own code, it returns the lines before it, which start the object `lib`."""

    def name(self, word: str) -> str:
        return {"init": "start", "finalize": "stop"}.get(word, word)


class Recipe(NamedTuple):
    """How to write, build and launch a stand-alone program for one library."""

    syntax: Syntax
    contract: Contract
    """What the program may call."""
    build: Sequence[str]
    """The command that makes `repro` from `repro.<suffix>`."""
    launch: Sequence[str]
    """The command that runs `./repro`: on one PE if there is a `launcher`, or else on all."""
    environment: Mapping[str, str] = {}
    prelude: Sequence[str] = ()
    """Shell lines for just before the launch."""
    per_pe: bool = False
    """Whether `launch` runs just one PE, and takes its number as a further argument."""
    foreign: bool = False
    """Whether the program is for another library, so that running it here would prove nothing."""
    launcher: Sequence[str] = ()
    """What goes before `launch` to start it once for each PE."""
    homes: Mapping[str, str] = {}
    """The installation's folders that the commands name, by the variable that stands for each."""
