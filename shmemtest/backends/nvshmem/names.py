"""NVSHMEM's names for the routine table's routines."""

from shmemtest.plan.routines import Routine, standard_name

SUFFIXES = {"host": "", "stream": "_on_stream", "thread": "", "wave": "_warp", "wg": "_block"}
TILE_SCOPES = ("", "_warp", "_warpgroup", "_block")
CALLED_BY_THE_RUNNER = (
    *("nvshmem_init", "nvshmemx_init_attr", "nvshmemx_init_status"),
    *("nvshmemx_get_uniqueid", "nvshmemx_set_attr_uniqueid_args"),
    *("nvshmemx_buffer_register", "nvshmemx_buffer_unregister"),
)
_RENAMED = {"team_barrier": "barrier", "group_quiet": "quiet", "group_fence": "fence"}
_IRREGULAR = {
    "warpgroup_barrier": "nvshmemx_barrier_warpgroup",
    "give_smem": "nvshmemx_give_smem",
    "release_smem": "nvshmemx_release_smem",
}


def name_of(routine: Routine) -> str:
    if routine.family in _IRREGULAR:
        return _IRREGULAR[routine.family]
    suffix, name = SUFFIXES[routine.level], standard_name(routine)
    if routine.type and "_qp_" in name:
        name = f"qp_{name.replace('_qp_', '_')}"
    extension = suffix or routine.family == "signal_op" or routine.traits.kind == "extension"
    prefix = "nvshmemx" if extension else "nvshmem"
    return f"{prefix}_{_RENAMED.get(name, name)}{suffix}"


def declared_tile_names(version: tuple[int, ...]) -> set[str]:
    """Return this version's tile routines. They are listed here, as their header is slow to
    read."""
    recent = version >= (3, 5)
    reductions = ("reduce", "rooted_reduce" if recent else "allreduce")
    verbs = [f"{op}_{form}" for op in ("sum", "min", "max") for form in reductions]
    verbs += ["allgather", "put", "get", "broadcast"] if recent else ["allgather"]
    return {f"nvshmemx::tile_{verb}{scope}" for verb in verbs for scope in TILE_SCOPES}
