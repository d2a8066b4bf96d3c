"""What NVSHMEM declares but does not offer, or does not promise, and why.

Each table has the keys of `Contract.withheld` or of `Contract.waived_rules`.
"""

from shmemtest.plan.routines import FAMILIES

_ATOMICS = tuple(family.name for family in FAMILIES.values() if family.kind == "atomic")
_IF_REACHED = "if loads and stores reach all PEs, pass --option reach=direct"

ALWAYS = {
    **dict.fromkeys(
        (f"host:{family}" for family in ("signal_op", *_ATOMICS)),
        "NVSHMEM declares this call for the host, but implements it only for the device",
    ),
    **dict.fromkeys(("realloc", "alltoalls"), "NVSHMEM's manual lists this call as unsupported"),
    **{
        f"atomic_{op}:{dtype}": "NVSHMEM's manual lists add and inc of this type as unsupported"
        for op in ("add", "fetch_add", "inc", "fetch_inc")
        for dtype in ("longlong", "int64", "ptrdiff")
    },
}

WITHOUT_MPS = dict.fromkeys(
    (
        *(
            f"{level}:{family.name}"
            for family in FAMILIES.values()
            if family.waits and family.on_team and family.name != "team_destroy"
            for level in ("host", "stream")
        ),
        *("stream:signal_wait_until", "stream:wait_until"),
        *("stream:wait_until_all", "stream:wait_until_all_vector"),
        *("host:team_get_uniqueid", "host:team_init"),
    ),
    "NVSHMEM exits on this call when PEs share a GPU without MPS: pass --option mps=on",
)

WITHOUT_TMA = dict.fromkeys(
    ("wg:give_smem", "wg:release_smem"),
    "NVSHMEM uses no shared memory unless it is told to: pass --option tma=on",
)

CAPTURED_SIGNALS = {
    "graph:awaited_set": "this NVSHMEM loses a signal that a graph sets, so its wait would hang"
}

OVER_A_NETWORK = dict.fromkeys(
    ("iput", "iget", "host:g", "stream:g"),
    f"NVSHMEM does not support this call over a network; {_IF_REACHED}",
)

WITHOUT_GDRCOPY = dict.fromkeys(
    _ATOMICS,
    "over this network NVSHMEM's atomics need GDRCopy; if the PEs' hosts have it, "
    f"pass --option gdrcopy=on, or {_IF_REACHED}",
)

WAIVED_OVER_A_NETWORK = {
    "ORD-11": "over a network NVSHMEM promises that an update is visible only to its target; "
    + _IF_REACHED
}
