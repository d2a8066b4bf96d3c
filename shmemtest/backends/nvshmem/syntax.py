"""Writes NVSHMEM's calls for a stand-alone program."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from shmemtest.backends.nvshmem.names import SUFFIXES, name_of
from shmemtest.backends.recipe import GpuSyntax
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.memory import Tile
from shmemtest.plan.routines import Routine

_SUPPORT = Path(__file__).with_name("nvshmem.cu.j2")
_SPELLINGS = {
    "bfloat16": "__nv_bfloat16",
    "TEAM_NUM_CONTEXTS": "NVSHMEM_TEAM_CONFIG_MASK_NUM_CONTEXTS",
    "TEAM_CONFIG_INITIALIZER": "NVSHMEM_TEAM_CONFIG_INITIALIZER",
    "buffer_register": "nvshmemx_buffer_register",
    "buffer_unregister": "nvshmemx_buffer_unregister",
}
MPS = (
    'export CUDA_MPS_PIPE_DIRECTORY="$(mktemp -d)"',
    'export CUDA_MPS_LOG_DIRECTORY="$CUDA_MPS_PIPE_DIRECTORY"',
    "trap 'echo quit -t 1 | nvidia-cuda-mps-control; rm -rf \"$CUDA_MPS_PIPE_DIRECTORY\"' EXIT",
    "nvidia-cuda-mps-control -d </dev/null >/dev/null 2>&1",
)
"""Shell lines that keep a private MPS daemon for as long as the script runs."""


@dataclass(frozen=True, kw_only=True)
class NvshmemSyntax(GpuSyntax):
    """NVSHMEM's names, and its tile calls, which take tensors."""

    prefix: str = "nvshmem"
    includes: tuple[str, ...] = ("nvshmem.h", "nvshmemx.h")
    suffix: str = "cu"
    spellings: Mapping[str, str] = field(default_factory=_SPELLINGS.copy)
    support: Path = _SUPPORT
    barrier: tuple[str, ...] = (
        "nvshmemx_barrier_all_on_stream(stream);",
        "CUDA(cudaStreamSynchronize(stream));",
    )

    def tile_call(
        self, routine: Routine, name: str, arguments: Mapping[str, str], tile: Tile
    ) -> str:
        verb, (rows, columns) = routine.traits.verb.removeprefix("warpgroup_"), tile.extent
        team, element = arguments.get("team"), self.element(DTYPES[routine.type])
        stacked = f"{rows} * nvshmem_team_n_pes({team})" if verb == "allgather" else rows
        tensors = ", ".join(
            f"tile({arguments[side]}, pair({height}, {columns}), pair{strides})"
            for side, height, strides in (
                ("source", rows, tile.source_strides),
                ("dest", stacked, tile.dest_strides),
            )
        )
        if team is None:
            mask, bounds = "no_mask", "{}, {}"
            if any(tile.start):  # a mask that admits the whole tile
                end = (tile.start[0] + rows, tile.start[1] + columns)
                mask, bounds = "pair", f"pair{tile.start}, pair{end}"
            pe, remote = arguments["pe"], arguments["dest" if verb == "put" else "source"]
            way = "PUSH" if verb == "put" else "PULL"
            near, far = (
                f"TILE({name}, {element}, {mask}, {reach}_{way}_NBI)({tensors}, {bounds}, {pe}, 0)"
                for reach in ("PEER", "REMOTE")
            )
            return f"(nvshmem_ptr({remote}, {pe}) ? {near} : {far})"
        algorithm = f"NVLS_ONE_SHOT_{'PULL' if verb == 'reduce' else 'PUSH'}_NBI"
        root = f"{arguments['root']}, " if verb == "reduce" else ""
        call = (
            f"TILE({name}, {element}, no_mask, {algorithm})({team}, {tensors}, {{}}, {{}}, {root}0)"
        )
        if verb == "broadcast":  # it has no root: whoever calls it sends
            call = f"(nvshmem_team_my_pe({team}) == {arguments['root']} ? {call} : 0)"
        scope = SUFFIXES[routine.level]
        calls = [call] if rows and columns else []  # they assert on an empty tile
        calls.append(f"nvshmemx::tile_collective_wait{scope}<nvshmemx::{algorithm}>({team}, 0)")
        if verb == "reduce":  # that wait is local
            calls.append(f"{name_of(Routine('team_sync', level=routine.level))}({team})")
        return f"({' ?: '.join(calls)})"
