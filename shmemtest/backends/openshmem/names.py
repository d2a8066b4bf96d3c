"""Works out which routines a library must have for its version, and which others it offers."""

import re
from collections.abc import Collection, Mapping, Sequence

from shmemtest.backends.native.cache import temporary_folder
from shmemtest.backends.native.tools import Tools
from shmemtest.backends.openshmem.spellings import is_standard_type, other_names
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import HALF_TYPES
from shmemtest.plan.routines import Routine, every_routine, standard_name

NEWEST = "1.6"
"""The newest version. Libraries have its routines long before they claim it, so we look for
each."""
_DECLARED = re.compile(
    r"\b(shmem\w+|sh(?:malloc|realloc|free)|_?my_pe|_?num_pes|start_pes|globalexit) ?\("
)
_NO_ROUTINES = ("_t", "_generic_selection_failed")  # a type, and a `_Generic` macro's error case
_COUNTS_STARTS = Routine("query_initialized")


def standard_names(version: str) -> dict[Routine, str]:
    """Return the routines that this version of the standard requires, with their names."""
    standard = (routine for routine in every_routine("host") if _in_standard(routine, version))
    return {routine: f"shmem_{standard_name(routine)}" for routine in standard}


def newest_names() -> dict[Routine, str]:
    return {r: name for r, name in standard_names(NEWEST).items() if r.traits.since == NEWEST}


def early_names(declared: Collection[str]) -> dict[Routine, str]:
    """Return the newest version's routines that the headers declare, as `shmem_` or `shmemx_`."""
    found = {
        routine: spelling
        for routine, name in newest_names().items()
        for spelling in (name.replace("shmem_", "shmemx_", 1), name)
        if spelling in declared
    }
    if _COUNTS_STARTS in found:
        return found
    # Every library has init and finalize. Only that query tells that they may be called again.
    return {r: name for r, name in found.items() if r.traits.spelled == r.family}


def offered_names(declared: Collection[str], version: str) -> dict[Routine, str]:
    """Return the declared routines that no version requires, such as the cache routines."""
    unowed = (
        routine
        for routine in every_routine("host")
        if routine.traits.kind == "inert" or not is_standard_type(routine)
        if (routine.traits.since or "") <= version  # a newer one may be a stub
    )
    names = {routine: f"shmem_{standard_name(routine)}" for routine in unowed}
    names[Routine("wtime", "double")] = "shmemx_wtime"
    return {routine: name for routine, name in names.items() if name in declared}


def read_headers(compiler: Sequence[str], environment: Mapping[str, str], suffix: str) -> str:
    """Return shmem.h, and shmemx.h if it can be read, preprocessed with their macros; or ""."""
    with temporary_folder() as folder:
        for headers in (("shmem.h", "shmemx.h"), ("shmem.h",)):
            source = folder / f"names.{suffix}"
            source.write_text("".join(f"#include <{name}>\n" for name in headers))
            read, text = Tools(environment).run([*compiler, "-E", "-P", "-dD", source.name], folder)
            if read:
                return text
    return ""


def declared_names(headers: str) -> set[str]:
    """Return the functions and function-like macros, but not names that only a macro's body has."""
    heads = re.sub(r"(?m)^(#define \w+\(?).*", r"\1;", headers)
    return {name for name in _DECLARED.findall(heads) if not name.endswith(_NO_ROUTINES)}


def is_c11(headers: str) -> bool:
    found = re.search(r"#define __STDC_VERSION__ (\d+)", headers)
    return not found or found[1] >= "201112"


def owed_contract() -> Contract:
    """Return the contract of a library that has exactly what the newest version requires."""
    names = standard_names(NEWEST)
    names |= other_names(names, NEWEST, (), c11=True, overloads=())
    return Contract(names, NEWEST, c_headers=True)


def _in_standard(routine: Routine, version: str) -> bool:
    family = routine.traits
    if family.since is None or family.since > version or routine.type in HALF_TYPES:
        return False
    has_form = not routine.ctx or (version >= "1.4" and not family.on_team)
    return has_form and is_standard_type(routine)
