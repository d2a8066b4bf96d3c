"""Which routines a library owes by its version, and which newer ones it offers early."""

import re
from collections.abc import Collection, Mapping, Sequence

from shmemtest.backends.native.cache import workshop
from shmemtest.backends.native.tools import Tools
from shmemtest.plan.dtypes import HALF_TYPES
from shmemtest.plan.routines import Routine, every_routine, standard_name

NEWEST = "1.6"
"""Its routines are looked for by name, since libraries have them long before they claim it."""
_COUNTS_STARTS = Routine("query_initialized")


def standard_names(version: str) -> dict[Routine, str]:
    standard = (routine for routine in every_routine("host") if _in_standard(routine, version))
    return {routine: f"shmem_{standard_name(routine)}" for routine in standard}


def newest_names() -> dict[Routine, str]:
    return {r: name for r, name in standard_names(NEWEST).items() if r.traits.since == NEWEST}


def early_names(declared: Collection[str]) -> dict[Routine, str]:
    """The newest routines that the headers have, under `shmem_` or else `shmemx_`."""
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


def declared_names(compiler: Sequence[str], environment: Mapping[str, str]) -> set[str]:
    """The functions and macros of shmem.h, and of shmemx.h if that can be read."""
    with workshop() as folder:
        for headers in (("shmem.h", "shmemx.h"), ("shmem.h",)):
            (folder / "names.c").write_text("".join(f"#include <{name}>\n" for name in headers))
            read, text = Tools(environment).run([*compiler, "-E", "-P", "-dD", "names.c"], folder)
            if read:
                return set(re.findall(r"\b(shmemx?_\w+)\s*\(", text))
    return set()


def _in_standard(routine: Routine, version: str) -> bool:
    family = routine.traits
    if family.since is None or family.since > version or routine.type in HALF_TYPES:
        return False
    return not routine.ctx or (version >= "1.4" and not family.on_team)
