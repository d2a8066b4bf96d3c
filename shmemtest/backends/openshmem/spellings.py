"""Works out each routine's generic, C++, deprecated and vendor names in a given library."""

import re
from collections.abc import Collection, Iterator, Mapping

from shmemtest.plan.dtypes import COMPLEX_TYPES, DTYPES, STANDARD_TYPES
from shmemtest.plan.routines import Routine, standard_name
from shmemtest.plan.spellings import SIGNED, plain_type

Overloads = Collection[tuple[str, str, bool]]
"""For each C++ overload: its name, its plain element type, and whether it takes a context."""

_OLD_STEMS = {
    "atomic_compare_swap": "cswap",
    "atomic_fetch_inc": "finc",
    "atomic_fetch_add": "fadd",
    **{f"atomic_{op}": op for op in ("inc", "add", "fetch", "set", "swap")},
    "wait_until": "wait",
}
_OLD_NAMES = {
    "my_pe": "_my_pe",
    "n_pes": "_num_pes",
    "malloc": "shmalloc",
    "free": "shfree",
    "realloc": "shrealloc",
    "align": "shmemalign",
}
_OLD_TYPES = ("short", "int", "long", "longlong", "float", "double")
_BARE_NAMES = {"my_pe": "my_pe", "n_pes": "num_pes", "global_exit": "globalexit"}
_UNTYPED_GENERICS = {"team_sync": "sync", "signal_add": "signal_add", "signal_set": "signal_set"}
_FIXED_WIDTH = {"short": "int16", "int": "int32", "long": "int64"}
_C_TYPES = {DTYPES[name].c_type: plain_type(name) for name in STANDARD_TYPES}
_OVERLOAD = re.compile(r"\b(shmemx?_[a-z_]+)\s*\(([^()*]*)\*")


def overloads_in(header: str) -> Overloads:
    """Find the overloads in a header that was preprocessed as C++, each typed by its first
    pointer."""
    found = set()
    for name, leading in _OVERLOAD.findall(header):
        words = (w for w in leading.split(",")[-1].split() if w not in ("const", "volatile"))
        if dtype := _C_TYPES.get(" ".join(words)):
            found.add((name, dtype, leading.lstrip().startswith("shmem_ctx_t")))
    return found


def other_names(
    typed: Mapping[Routine, str],
    version: str,
    declared: Collection[str],
    *,
    c11: bool,
    overloads: Overloads | None,
) -> dict[Routine, str]:
    """Return the other spellings of the `typed` routines that are required or declared.

    `overloads` is None if the compiler takes no C++.
    """
    names: dict[Routine, str] = {}
    taken = set(typed.values())
    for routine, usual in typed.items():
        family = routine.traits
        owed = family.since is not None and family.since <= version and is_standard_type(routine)
        generic, spelled = _generic(routine, usual), {}
        if generic and c11 and version >= "1.3" and (owed or generic in declared):
            spelled["generic"] = generic
        if overloads is not None and routine.type not in COMPLEX_TYPES:  # C++ has no _Complex
            overloaded = (generic, plain_type(routine.type), routine.ctx) in overloads
            spelled["cxx"] = generic if overloaded else usual
        if old := _deprecated(routine):
            if routine.type in ("", *_OLD_TYPES) or old in declared:
                spelled["deprecated"] = old
            if routine.type in _OLD_TYPES and _has_old_generic(routine, c11):
                spelled["deprecated_generic"] = f"shmem_{_OLD_STEMS[routine.family]}"
        offered = (name for name in _vendors(routine) if name in declared and name not in taken)
        if vendors := next(offered, ""):
            spelled["vendor"] = vendors
        names |= {routine._replace(spelling=key): name for key, name in spelled.items()}
    return names


def is_standard_type(routine: Routine) -> bool:
    """Whether the standard has the routine in this type. It has no waits on several shorts."""
    family = routine.traits
    return not (family.kind == "wait" and family.op and routine.type in ("short", "ushort"))


def _generic(routine: Routine, usual: str) -> str:
    typed = routine.type and not DTYPES[routine.type].untyped and not routine.traits.on_set
    typed = typed and bool(routine.traits.params)  # or there is nothing to select on
    stem = routine.family if typed else _UNTYPED_GENERICS.get(routine.family)
    return f"{usual.partition('_')[0]}_{stem}" if stem else ""


def _deprecated(routine: Routine) -> str:
    if routine.family in _OLD_STEMS and not routine.ctx:
        return f"shmem_{routine.type}_{_OLD_STEMS[routine.family]}"
    return _OLD_NAMES.get(routine.family, "")


def _has_old_generic(routine: Routine, c11: bool) -> bool:
    """Whether it has a deprecated generic name. `shmem_wait` is a plain function, for long only."""
    return routine.type == "long" if routine.family == "wait_until" else c11


def _vendors(routine: Routine) -> Iterator[str]:
    if routine.type in SIGNED:
        if routine.traits.op in ("and", "or", "xor"):
            yield f"shmem_{standard_name(routine._replace(type=SIGNED[routine.type]))}"
    elif routine.type in _FIXED_WIDTH:
        fixed = routine._replace(type=_FIXED_WIDTH[routine.type])
        yield (_deprecated(fixed) or f"shmem_{standard_name(fixed)}").replace(
            "shmem_", "shmemx_", 1
        )
    elif routine.family in _BARE_NAMES:
        yield _BARE_NAMES[routine.family]
    elif routine.type:
        yield f"shmemx_{standard_name(routine)}"
