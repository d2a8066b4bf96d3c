"""rocSHMEM's calls as a stand-alone program spells them. Not yet run on hardware."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from operator import add, mul
from pathlib import Path

from shmemtest.backends.ranks import LOCAL_RANK_VARIABLES
from shmemtest.backends.recipe import GpuSyntax
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.memory import Tile
from shmemtest.plan.routines import Routine

_SUPPORT = Path(__file__).with_name("rocshmem.hip.j2")
_SPELLINGS = {
    "half": "__half",
    "bfloat16": "__hip_bfloat16",
    "CTX_PRIVATE": "ROCSHMEM_CTX_WG_PRIVATE",
}


def _braced(numbers: Iterable[int]) -> str:
    return "{" + ", ".join(map(str, numbers)) + "}"


@dataclass(frozen=True, kw_only=True)
class RocshmemSyntax(GpuSyntax):
    offset_sides: Callable[[Routine], tuple[bool, bool]]
    """Whether the library adds a tile's start to its destination, and to its source."""
    prefix: str = "rocshmem"
    includes: tuple[str, ...] = ("hip/hip_runtime.h",)
    suffix: str = "hip"
    spellings: Mapping[str, str] = field(default_factory=_SPELLINGS.copy)
    reserved: tuple[str, ...] = ("host_context", "take_hip_error", "tensor", "corner")
    support: Path = _SUPPORT
    runtime: str = "hip"
    local_rank_variables: tuple[str, ...] = LOCAL_RANK_VARIABLES
    wave_sync: str = "__threadfence_block();"  # a wave runs in lockstep

    def tile_call(
        self, routine: Routine, name: str, arguments: Mapping[str, str], tile: Tile
    ) -> str:
        if routine.traits.verb == "reduce" and 0 in tile.extent:  # it refuses those
            return "0"
        adds, kind = (
            self.offset_sides(routine),
            f"{DTYPES[routine.type].c_type}, {len(tile.extent)}",
        )
        operands = [arguments[key] for key in ("ctx", "team") if key in arguments]
        sides = zip(("dest", "source"), (tile.dest_strides, tile.source_strides), adds, strict=True)
        for side, strides, added in sides:
            back = f" - {sum(map(mul, tile.start, strides))}" * (added and any(tile.start))
            operands.append(f"(tensor<{kind}>{{{arguments[side]}{back}, {_braced(strides)}}})")
        start = [coordinate * any(adds) for coordinate in tile.start]
        operands += [f"(corner{{{_braced(at)}}})" for at in (start, map(add, start, tile.extent))]
        operands += [arguments[key] for key in ("pe", "root") if key in arguments]
        return f"{name}({', '.join(operands)}, 0)"
