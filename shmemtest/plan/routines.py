"""Reads the table in `routines.toml`, from which plans, dispatch, coverage and reproducers derive.

A family is one signature; a routine is a family at one type and level, with or without a context.
"""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from shmemtest.plan import dtypes as t

LEVELS = ("host", "stream", "thread", "wave", "wg")
DEVICE_LEVELS = ("thread", "wave", "wg")
LEVEL_ALIASES = {"warp": "wave", "wavefront": "wave", "block": "wg", "workgroup": "wg"}
SPELLINGS = ("typed", "generic", "cxx", "deprecated", "deprecated_generic", "vendor")
"""The ways to name a host routine: `shmem_long_atomic_fetch_add`; its C11 name; a call from C++;
`shmem_long_fadd`; `shmem_fadd`; and a name that only some library has."""

# Named constants travel as their index here; each backend maps them to its library's values.
CONSTANTS = {
    "cmp": ("eq", "ne", "gt", "ge", "lt", "le"),
    "sig_op": ("set", "add"),
    "options": ("none", "private", "serialized", "nostore"),
    "hints": ("none", "atomics_remote", "signal_remote"),
    "session": ("none", "batch"),
    "thread": ("single", "funneled", "serialized", "multiple"),
    "team": ("world", "shared", "invalid"),
    "ctx": ("default", "invalid"),
}
INTEGER_KINDS = ("size", "int", "stride", "signal_value", "config", "total_ops")  # of parameters
OPPOSITE = {"eq": "ne", "ne": "eq", "gt": "le", "le": "gt", "lt": "ge", "ge": "lt"}
REDUCE_OPS = ("sum", "prod", "min", "max", "and", "or", "xor")
_OPS = (*REDUCE_OPS, "add", "all", "any", "some")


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
    total_ops      a session's `total_ops`, or -1 for no such hint (two C arguments)
    tile           a tile's geometry: int64 words laid out as `memory.tile_geometry` says
    a key of CONSTANTS: one of its names, or a team or context handle
    """

    name: str
    kind: str


@dataclass(frozen=True)
class Family:
    """One entry of the routine table, such as `put`, with the facts that its name implies."""

    name: str
    kind: str  # its section in routines.toml: transfer, atomic, wait and so on
    summary: str
    params: tuple[Param, ...]
    result: str | None  # value (T), signal_value, int, size, pointer, or status (zero on success)
    types: tuple[str, ...]  # ("",) where the family is not typed
    since: str | None  # the first OpenSHMEM version that has it; None for an extension
    levels: tuple[str, ...]
    has_ctx: bool
    waits: bool  # may block until another PE or group acts
    verb: str  # the name less its form and operator: `reduce` for `set_sum_reduce`
    op: str  # a reduction's or an atomic's; or a wait's `all`, `any` or `some`
    nbi: bool
    vector: bool  # it compares each variable with a value of its own
    tiled: bool
    on_team: bool  # its first argument is a team
    on_set: bool  # it takes an active set
    spelled: str  # the base of the library's name for it, which is usually `name`

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        return tuple(param.kind for param in self.params)

    @cached_property
    def by_value(self) -> tuple[int, ...]:
        """The indices of the parameters that pass an element by value."""
        return tuple(place for place, kind in enumerate(self.kinds) if kind == "value")

    @property
    def openshmem_only(self) -> bool:
        """Whether a routine of this name in another library, such as NVSHMEM, is something else."""
        return self.on_set or self.spelled != self.name

    @property
    def stem(self) -> str:
        """A name shared by the families that a library probably implements with the same code."""
        scope, _, rest = self.verb.partition("_")
        verb = rest if scope in ("group", "qp", "pe") else self.verb
        return f"tile_{verb}" if self.tiled else verb


class Routine(NamedTuple):
    """One function of a library: a family at one type and level, with or without a context."""

    family: str
    type: str = ""
    ctx: bool = False
    level: str = "host"
    spelling: str = "typed"

    def __str__(self) -> str:
        name = f"{self.type}_{self.family}" if self.type else self.family
        return f"ctx_{name}" if self.ctx else name

    @property
    def traits(self) -> Family:
        return FAMILIES[self.family]

    @property
    def params(self) -> tuple[Param, ...]:
        """The family's parameters, after the context if it takes one."""
        return (Param("ctx", "ctx"), *self.traits.params) if self.ctx else self.traits.params

    @property
    def can_be_captured(self) -> bool:
        """Whether a graph can hold it. It cannot if the host must wait for its result."""
        return self.result in (None, "status")

    @property
    def result(self) -> str | None:
        result = FAMILIES[self.family].result
        queued_wait = result == "signal_value" and self.level == "stream"
        return None if queued_wait else result


def _family(name: str, kind: str, entry: dict[str, Any]) -> Family:
    """Build a family from its entry. The top of `routines.toml` says what the keys mean."""
    arguments, _, result = entry.get("takes", "").partition("->")
    params = tuple(Param(word.split(":")[0], word.split(":")[-1]) for word in arguments.split())
    tables = (getattr(t, f"{w.upper()}_TYPES", (w,)) for w in entry.get("types", "").split())
    kinds, on_set = [param.kind for param in params], Param("psync", "longs") in params
    words = [word for word in name.split("_") if word not in ("nbi", "vector")]
    if on_set or "tile" in kinds:
        words = words[1:]  # drop the prefix `set` or `tile`
    op = next((word for word in words if word in _OPS and kind != "sync"), "")
    if kind == "atomic":
        words, op = words[:1], "_".join(words[1:]).removeprefix("fetch_")
    return Family(
        name,
        kind,
        entry["does"].format(op=op),
        params,
        result.strip() or None,
        types=tuple(chain(*tables)) or ("",),
        since=None if entry.get("since") == "extension" else entry.get("since", "1.0"),
        levels=tuple(entry.get("levels", "").split()) or LEVELS,
        has_ctx=entry.get("ctx", False),
        waits=entry.get("waits", kind in ("sync", "collective")),
        verb="_".join(word for word in words if word != op),
        op=op,
        nbi=name.endswith("_nbi"),
        vector=name.endswith("_vector"),
        tiled="tile" in kinds,
        on_team=kinds[:1] == ["team"],
        on_set=on_set,
        spelled=entry.get("spelled", name),
    )


FAMILIES = {
    name: _family(name, kind, entry)
    for kind, entries in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
    for names, entry in entries.items()
    for name in names.split()
}
PROCESS_CALLS = tuple(name for name, family in FAMILIES.items() if family.kind == "process")
"""The families that are the program's own, and no library's. Each has a C function of its name."""


def every_routine(level: str) -> Iterator[Routine]:
    """Yield every routine that a library could offer at a level. A contract picks from these."""
    for family in FAMILIES.values():
        if level in family.levels and family.name not in PROCESS_CALLS:
            for name in family.types:
                yield Routine(family.name, name, False, level)
                if family.has_ctx:
                    yield Routine(family.name, name, True, level)


def standard_name(routine: Routine) -> str:
    """Return the name in OpenSHMEM's style, without prefix or level: `ctx_int_put_nbi`."""
    name = routine.traits.spelled
    if routine.traits.on_set:
        name = name.removeprefix("set_").replace("_reduce", "_to_all")
    if routine.type and t.DTYPES[routine.type].untyped:
        verb, underscore, rest = name.partition("_")
        name = verb + routine.type.removeprefix("bits") + underscore + rest
    elif routine.type:
        name = f"{routine.type}_{name}"
    return f"ctx_{name}" if routine.ctx else name


def families() -> tuple[str, ...]:
    """Return the names of the routine families that OpenSHMEM itself has."""
    return tuple(name for name, family in FAMILIES.items() if family.since)


def family_types(family: str) -> tuple[str, ...]:
    """Return the element types that a family of routines comes in."""
    return FAMILIES[family].types
