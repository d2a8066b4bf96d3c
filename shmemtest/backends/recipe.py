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
    """OpenSHMEM's C. Other libraries change the prefix, and whatever else differs."""

    prefix: str = "shmem"
    includes: tuple[str, ...] = ("shmem.h",)
    preamble: tuple[str, ...] = ()
    """Lines for after the includes."""
    suffix: str = "c"
    spellings: Mapping[str, str] = field(default_factory=dict)
    """Names that are not simply prefixed, such as `CTX_INVALID`, and element types by name."""
    reserved: tuple[str, ...] = ()
    """Names that the syntax's own text takes, so that no buffer may have them."""

    def name(self, word: str) -> str:
        """`team_t` becomes `shmem_team_t`, and `CMP_EQ` becomes `SHMEM_CMP_EQ`."""
        prefix = self.prefix.upper() if word.isupper() else self.prefix
        return self.spellings.get(word, f"{prefix}_{word}")

    def constant(self, kind: str, value: str) -> str:
        """One of the routine table's `CONSTANTS`."""
        if value == "none":
            return "0"
        return self.name(f"{_CONSTANT_STEMS.get(kind, kind)}_{value}".upper())

    def element(self, dtype: DType) -> str:
        return self.spellings.get(dtype.name, dtype.c_type)

    def call(self, routine: Routine, name: str, arguments: Mapping[str, str]) -> str:
        """The call's expression. The arguments are the routine table's, by name and in order."""
        return call_text(routine, name, arguments)


@dataclass(frozen=True, kw_only=True)
class GpuSyntax(Syntax):
    """CUDA or HIP, around a library whose memory is the GPU's."""

    expression: Callable[[Routine, dict[str, str]], str]
    """As the backend writes a call for its runner. The stream is `stream`."""
    support: Path
    """A template that defines `start(argv)` and, where `helpers` has them,
    `launch(kernel, blocks, threads, arguments...)` and what `tile_call` needs."""
    barrier: tuple[str, ...] = ()
    """Statements that also complete kernels' calls, where the host's `barrier_all` does not."""
    runtime: str = "cuda"
    wave_sync: str = "__syncwarp();"
    by_id: bool = False
    """Each PE is started by itself, and given its number."""

    def call(self, routine: Routine, name: str, arguments: Mapping[str, str]) -> str:
        return self.expression(routine, dict(arguments))

    def tile_call(
        self, routine: Routine, name: str, arguments: Mapping[str, str], tile: Tile
    ) -> str:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class SimulatorSyntax(Syntax):
    """C++, around instructions that run on the host and come with no PEs, heap or teams.

    The program supplies those: see repro/templates/forked_pes.cpp.j2.
    """

    support: Path
    """A template that defines what the calls need. Its `helpers` are the words of their text."""

    def statements(
        self, routine: Routine, pe: int, texts: Mapping[str, str], values: Mapping[str, Any]
    ) -> list[list[str]] | None:
        """What one PE does for a call that gives no value, as runs of lines; or None for `call`.

        `texts` are its arguments as written, and `values` as planned; a tile's are its words.
        """
        raise NotImplementedError


class Recipe(NamedTuple):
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
    """`launch` runs one PE, and takes its number as a further argument."""
    foreign: bool = False
    """The program is for another library than the backend's, so running it would prove nothing."""
    launcher: Sequence[str] = ()
    """What goes before `launch` to start it once for each PE."""
    homes: Mapping[str, str] = {}
    """Folders of this installation that the commands name, by the variable to write instead."""
