"""What a backend tells `shmemtest repro`: how to spell, build and launch a stand-alone program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import DType
from shmemtest.plan.routines import Routine

_CONSTANT_STEMS = {"sig_op": "SIGNAL", "options": "CTX", "hints": "MALLOC"}


@dataclass(frozen=True)
class Dialect:
    """OpenSHMEM's C. Other libraries change the prefix, and whatever else differs."""

    prefix: str = "shmem"
    includes: tuple[str, ...] = ("shmem.h",)
    suffix: str = "c"
    spellings: Mapping[str, str] = field(default_factory=dict)
    """Names that are not simply prefixed, such as `CTX_INVALID`, and element types by name."""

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
        return f"{name}({', '.join(arguments.values())})"


class Recipe(NamedTuple):
    dialect: Dialect
    contract: Contract
    """What the program may call."""
    build: Sequence[str]
    """The command that makes `repro` from `repro.<suffix>`."""
    launch: Sequence[str]
    """The command that runs `./repro` on all PEs."""
    environment: Mapping[str, str] = {}
    foreign: bool = False
    """The program is for another library than the backend's, so running it would prove nothing."""
