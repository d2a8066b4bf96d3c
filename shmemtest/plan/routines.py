"""The routine table. Plans, capability checks, dispatch, coverage and reproducers derive from it.

A family is one signature; a routine is a family at one type and level, with or without a context.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from shmemtest.plan import dtypes as t

LEVELS = ("host", "stream", "thread", "wave", "wg")
DEVICE_LEVELS = ("thread", "wave", "wg")
LEVEL_ALIASES = {"warp": "wave", "wavefront": "wave", "block": "wg", "workgroup": "wg"}

# Named constants travel as their index here; each dialect maps them to its library's values.
CONSTANTS = {
    "cmp": ("eq", "ne", "gt", "ge", "lt", "le"),
    "sig_op": ("set", "add"),
    "options": ("none", "private", "serialized", "nostore"),
    "hints": ("none", "atomics_remote", "signal_remote"),
    "team": ("world", "shared", "invalid"),
    "ctx": ("default", "invalid"),
}
REDUCE_OPS = ("sum", "prod", "min", "max", "and", "or", "xor")


class Param(NamedTuple):
    """One argument. With T the routine's type, its kind is one of:

    out, in        T *, const T *                 value          T
    size, int      size_t, int                    stride         ptrdiff_t
    signal         the signal word's address      signal_value   its value
    status         const int *                    indices        size_t * (or counts)
    longs          long * (pSync, a lock)         pointer        void *
    int_out        int *                          text_out       char *
    team_out       where a new team goes          ctx_out        where a new context goes
    config         a team's `num_contexts`, or -1 for no configuration (two C arguments)
    config_out     an int64 that takes `num_contexts` (two C arguments)
    tile           a tile's geometry: int64 words laid out as `memory.tile_geometry` says
    cmp, sig_op, options, hints, team, ctx: a name from CONSTANTS, or a team or context handle
    """

    name: str
    kind: str


@dataclass(frozen=True)
class Family:
    name: str
    params: tuple[Param, ...]
    result: str | None  # value (T), signal_value, int, size, pointer, or status (zero on success)
    types: tuple[str, ...]  # ("",) where the family is not typed
    since: str | None  # the first OpenSHMEM version that has it; None for an extension
    levels: tuple[str, ...]
    has_ctx: bool
    waits: bool  # may block until another PE or group acts


class Routine(NamedTuple):
    family: str
    type: str = ""
    ctx: bool = False
    level: str = "host"

    def __str__(self) -> str:
        return "_".join(part for part in ("ctx" * self.ctx, self.type, self.family) if part)


FAMILIES: dict[str, Family] = {}


def _define(
    names: str,
    signature: str,
    types: tuple[str, ...] = ("",),
    since: str | None = "1.0",
    levels: tuple[str, ...] = LEVELS,
    *,
    ctx: bool = False,
    waits: bool = False,
) -> None:
    arguments, _, result = signature.partition("->")
    params = tuple(Param(word.split(":")[0], word.split(":")[-1]) for word in arguments.split())
    for name in names.split():
        FAMILIES[name] = Family(
            name, params, result.strip() or None, types, since, levels, ctx, waits
        )


_HOST = ("host",)
_SCALAR = ("host", "thread")
_SCALAR_STREAM = ("host", "stream", "thread")
_TYPED = (*t.STANDARD_TYPES, *t.HALF_TYPES)
_DATA = (*_TYPED, "mem")
_COPY = "dest:out source:in nelems:size"
_STRIDED = "dest:out source:in dst:stride sst:stride nelems:size"
_SIGNAL = "sig_addr:signal signal:signal_value sig_op pe:int"
_SET = "start:int log_stride:int size:int"

# Remote memory access
_define("put get", f"{_COPY} pe:int", (*_DATA, *t.SIZED_TYPES), ctx=True)
_define("put_nbi get_nbi", f"{_COPY} pe:int", (*_DATA, *t.SIZED_TYPES), "1.3", ctx=True)
_define("iput iget", f"{_STRIDED} pe:int", (*_TYPED, *t.SIZED_TYPES), ctx=True)
_define("p", "dest:out value pe:int", _TYPED, levels=_SCALAR_STREAM, ctx=True)
_define("g", "source:in pe:int -> value", _TYPED, levels=_SCALAR_STREAM, ctx=True)

# Signals
_define(
    "put_signal put_signal_nbi", f"{_COPY} {_SIGNAL}", (*_DATA, *t.SIZED_TYPES), "1.5", ctx=True
)
_define("signal_op", _SIGNAL, since=None, levels=_SCALAR_STREAM)
_define("signal_fetch", "sig_addr:signal -> signal_value", since="1.5")
_define(
    "signal_wait_until",
    "sig_addr:signal cmp value:signal_value -> signal_value",  # no result on a stream
    since="1.5",
    levels=_SCALAR_STREAM,
    waits=True,
)


def _atomic(name: str, arguments: str, types: tuple[str, ...], *, fetches: bool) -> None:
    signature = f"{arguments} pe:int"
    result = " -> value" if fetches else ""
    _define(f"atomic_{name}", signature + result, types, "1.4", _SCALAR, ctx=True)
    if fetches:
        _define(f"atomic_{name}_nbi", f"fetch:out {signature}", types, "1.5", _SCALAR, ctx=True)


_atomic("fetch", "source:in", t.EXTENDED_ATOMIC_TYPES, fetches=True)
_atomic("set", "dest:out value", t.EXTENDED_ATOMIC_TYPES, fetches=False)
_atomic("swap", "dest:out value", t.EXTENDED_ATOMIC_TYPES, fetches=True)
_atomic("compare_swap", "dest:out cond:value value", t.ATOMIC_TYPES, fetches=True)
for _op, _arguments, _types in (
    ("inc", "dest:out", t.ATOMIC_TYPES),
    ("add", "dest:out value", t.ATOMIC_TYPES),
    *((op, "dest:out value", t.BITWISE_ATOMIC_TYPES) for op in ("and", "or", "xor")),
):
    _atomic(_op, _arguments, _types, fetches=False)
    _atomic(f"fetch_{_op}", _arguments, _types, fetches=True)

# Ordering and synchronisation
_define("fence", "", levels=_SCALAR, ctx=True)
_define("quiet", "", levels=_SCALAR_STREAM, ctx=True)
_define("barrier_all", "", waits=True)
_define("sync_all", "", since="1.4", waits=True)
_define("team_sync", "team -> status", since="1.5", ctx=True, waits=True)
_define("team_barrier", "team -> status", since=None, ctx=True, waits=True)
_define("team_wait", "team", since=None, levels=("stream",), waits=True)
_define("set_barrier", f"{_SET} psync:longs", levels=_HOST, waits=True)
_define("set_sync", f"{_SET} psync:longs", since="1.4", levels=_HOST, waits=True)

# Collectives on teams. Only rocSHMEM's take a context.
for _names, _signature, _types, _since in (
    ("broadcast", f"{_COPY} root:int", _DATA, "1.5"),
    ("collect fcollect alltoall", _COPY, _DATA, "1.5"),
    ("alltoalls", _STRIDED, _DATA, "1.5"),
    ("sum_reduce prod_reduce", _COPY, (*_TYPED, *t.COMPLEX_TYPES), "1.5"),
    ("min_reduce max_reduce", _COPY, _TYPED, "1.5"),
    ("and_reduce or_reduce xor_reduce", _COPY, t.BITWISE_REDUCE_TYPES, "1.5"),
    (" ".join(f"{op}_reducescatter" for op in REDUCE_OPS[:4]), _COPY, _TYPED, None),
    (" ".join(f"{op}_reducescatter" for op in REDUCE_OPS[4:]), _COPY, t.BITWISE_REDUCE_TYPES, None),
):
    _define(_names, f"team {_signature} -> status", _types, _since, ctx=True, waits=True)
_define(
    "alltoallv",  # each array has an entry for each rank, which counts elements
    "team dest:out dest_nelems:indices dest_displs:indices "
    "source:in source_nelems:indices source_displs:indices -> status",
    _DATA,
    None,
    ("host", "wg"),
    waits=True,
)

# Collectives on active sets
_WORDS = ("bits32", "bits64")
_TO_ALL = f"dest:out source:in nelems:int {_SET} pwrk:out"
for _names, _signature, _types, _since in (
    ("set_broadcast", f"{_COPY} root:int {_SET}", _WORDS, "1.0"),
    ("set_collect set_fcollect", f"{_COPY} {_SET}", _WORDS, "1.0"),
    ("set_alltoall", f"{_COPY} {_SET}", _WORDS, "1.3"),
    ("set_alltoalls", f"{_STRIDED} {_SET}", _WORDS, "1.3"),
    ("set_sum_reduce set_prod_reduce", _TO_ALL, (*t.SET_REAL_TYPES, *t.COMPLEX_TYPES), "1.0"),
    ("set_min_reduce set_max_reduce", _TO_ALL, t.SET_REAL_TYPES, "1.0"),
    ("set_and_reduce set_or_reduce set_xor_reduce", _TO_ALL, t.SET_INTEGER_TYPES, "1.0"),
):
    _define(_names, f"{_signature} psync:longs", _types, _since, _HOST, waits=True)

# Tiles. `dest` and `source` address the first element that moves, not the tensor's origin.
_TILE = "dest:out source:in tile"
_TILE_LEVELS = ("host", *DEVICE_LEVELS)
_define(
    "tile_put tile_get", f"{_TILE} pe:int -> status", t.TILE_TYPES, None, _TILE_LEVELS, ctx=True
)
_define("tile_put_add", f"{_TILE} pe:int -> status", t.TILE_TYPES, None, _TILE_LEVELS)
_define("tile_allgather", f"team {_TILE} -> status", t.TILE_TYPES, None, _TILE_LEVELS, waits=True)
_define(
    "tile_broadcast tile_gather tile_scatter tile_sum_reduce tile_min_reduce tile_max_reduce",
    f"team {_TILE} root:int -> status",
    t.TILE_TYPES,
    None,
    _TILE_LEVELS,
    waits=True,
)

# Waiting and testing
_WAIT_TYPES = (*t.ATOMIC_TYPES, "short", "ushort")
_define("wait_until", "ivar:out cmp value", _WAIT_TYPES, levels=_SCALAR_STREAM, waits=True)
_define("test", "ivar:out cmp value -> int", _WAIT_TYPES, "1.4", _SCALAR)
for _verb in ("wait_until", "test"):
    for _suffix, _wanted in (("", "value"), ("_vector", "values:out")):
        for _which, _indices, _result in (
            ("all", "", "" if _verb == "wait_until" else "-> int"),
            ("any", "", "-> size"),
            ("some", "indices", "-> size"),
        ):
            _define(
                f"{_verb}_{_which}{_suffix}",
                f"ivars:out nelems:size {_indices} status cmp {_wanted} {_result}",
                t.ATOMIC_TYPES,
                "1.5",
                _SCALAR,
                waits=_verb == "wait_until",
            )

# Locks
_define("set_lock clear_lock", "lock:longs", levels=_HOST, waits=True)
_define("test_lock", "lock:longs -> int", levels=_HOST)

# Teams and contexts
_define(
    "team_split_strided",
    "parent:team start:int stride:int size:int config team_out -> status",
    since="1.5",
    levels=_HOST,
    waits=True,
)
_define(
    "team_split_2d",
    "parent:team xrange:int x_config:config x:team_out y_config:config y:team_out -> status",
    since="1.5",
    levels=_HOST,
    waits=True,
)
_define("team_destroy", "team", since="1.5", levels=_HOST, waits=True)
_define("team_my_pe team_n_pes", "team -> int", since="1.5", levels=_SCALAR)
_define("team_translate_pe", "source:team pe:int dest:team -> int", since="1.5", levels=_SCALAR)
_define("team_get_config", "team config_out -> status", since="1.5", levels=_HOST)
_CTX_LEVELS = ("host", "wg")
_define("ctx_create", "options ctx_out -> status", since="1.4", levels=_CTX_LEVELS)
_define("team_create_ctx", "team options ctx_out -> status", since="1.5", levels=_CTX_LEVELS)
_define("ctx_destroy", "ctx", since="1.4", levels=_CTX_LEVELS)
_define("ctx_get_team", "ctx team_out -> status", since="1.5", levels=_HOST)

# Memory
for _name, _signature, _since in (
    ("malloc", "size -> pointer", "1.2"),
    ("calloc", "count:size size -> pointer", "1.4"),
    ("align", "alignment:size size -> pointer", "1.2"),
    ("realloc", "pointer size -> pointer", "1.2"),
    ("malloc_with_hints", "size hints -> pointer", "1.5"),
    ("free", "pointer", "1.2"),
):
    _define(_name, _signature, since=_since, levels=_HOST, waits=True)
_define("ptr", "pointer pe:int -> pointer", levels=_SCALAR)
_define("addr_accessible", "pointer pe:int -> int", levels=_HOST)

# Queries and exit
_define("my_pe n_pes", "-> int", since="1.2", levels=_SCALAR)
_define("pe_accessible", "pe:int -> int", levels=_HOST)
_define("info_get_version", "major:int_out minor:int_out", since="1.2", levels=_HOST)
_define("info_get_name", "name:text_out", since="1.2", levels=_HOST)
_define("query_thread", "provided:int_out", since="1.4", levels=_HOST)
_define("global_exit", "code:int", since="1.2", levels=_HOST)
# A plan that calls it has its own launch, calls nothing afterwards, and uses no heap memory.
_define("finalize", "", since="1.2", levels=_HOST, waits=True)


def every_routine(level: str) -> Iterator[Routine]:
    """All that any library could offer at a level. A backend's contract picks from these."""
    for family in FAMILIES.values():
        if level in family.levels:
            for name in family.types:
                yield Routine(family.name, name, False, level)
                if family.has_ctx:
                    yield Routine(family.name, name, True, level)


def standard_name(routine: Routine) -> str:
    """The name in OpenSHMEM's style, without a prefix or level: `ctx_int_put_nbi`, `putmem`."""
    name = routine.family
    if name.startswith("set_") and name != "set_lock":
        name = name.removeprefix("set_").replace("_reduce", "_to_all")
    if routine.type and t.DTYPES[routine.type].untyped:
        verb, underscore, rest = name.partition("_")
        name = verb + routine.type.removeprefix("bits") + underscore + rest
    elif routine.type:
        name = f"{routine.type}_{name}"
    return "ctx_" * routine.ctx + name


def family_types(family: str) -> tuple[str, ...]:
    """The element types that a family of routines comes in."""
    return FAMILIES[family].types
