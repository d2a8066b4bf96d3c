"""The reference library as a whole: its contract, and which method serves which routine."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from shmemtest.backends.embedded.collectives import SYNC_VALUE, Collectives
from shmemtest.backends.embedded.core import MAX_CONTEXTS, MAX_TEAMS, Call
from shmemtest.backends.embedded.heap import Heap
from shmemtest.backends.embedded.waiting import Waiting
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.routines import (
    FAMILIES,
    LEVELS,
    REDUCE_OPS,
    Routine,
    every_routine,
    standard_name,
)

VERSION = "1.6"
NAME = "shmemtest reference library"
_SUFFIXES = {"host": "", "stream": "_on_stream", "thread": "_thread", "wave": "_wave", "wg": "_wg"}
_THREAD_MULTIPLE = 3
_COLLECTIVES = vars(Collectives)


class GlobalExit(Exception):
    def __init__(self, code: int) -> None:
        self.code = code & 0xFF


def routine_name(routine: Routine) -> str:
    return _stem(*routine[:3]) + _SUFFIXES[routine.level]


@cache
def _stem(family: str, dtype: str, ctx: bool) -> str:
    return f"shmem_{standard_name(Routine(family, dtype, ctx))}"


@cache
def contract() -> Contract:
    return Contract(
        {routine: routine_name(routine) for level in LEVELS for routine in every_routine(level)},
        VERSION,
        threads=True,
        max_teams=MAX_TEAMS,
        max_contexts=MAX_CONTEXTS,
        sync_value=SYNC_VALUE,
    )


@cache
def _implementation(family: str) -> tuple[str, str]:
    """The method that serves a family, and the operator that its name holds."""
    words = family.removesuffix("_nbi").split("_")
    if words[0] == "atomic":
        op = "_".join(words[1:]).removeprefix("fetch_")
        if family.endswith("_nbi"):
            return "fetching_atomic_nbi", op
        return "fetching_atomic" if FAMILIES[family].result else "atomic", op
    if words[0] in ("wait", "test") and (forms := {"all", "any", "some"}.intersection(words)):
        return "watch_many", forms.pop()
    if family in ("set_sync", "set_barrier"):
        return f"team_{words[1]}", ""
    if words[0] == "set" and family != "set_lock":
        del words[0]
    op = next((word for word in words if word in REDUCE_OPS), "")
    return "_".join(word for word in words if word != op), op


class Reference(Collectives, Waiting, Heap):
    def bind(self, routine: Routine) -> tuple[Callable[..., Any], Call]:
        """What to call for a routine, and its first argument on the default context."""
        family = routine.family
        name, op = _implementation(family)
        method = getattr(self, name)
        if name in _COLLECTIVES:
            if family.startswith("set_"):
                method = partial(self.on_active_set, method)
            else:
                method = partial(
                    self.collective if FAMILIES[family].params else self.on_job, method
                )
        dtype = DTYPES[routine.type or "mem"]
        return method, Call(routine, dtype, op, family.endswith("_nbi"), self.default)

    def my_pe(self, call: Call) -> int:
        return self.pe

    def n_pes(self, call: Call) -> int:
        return self.pes

    def pe_accessible(self, call: Call, pe: int) -> int:
        return 0 <= pe < self.pes

    def info_get_version(self, call: Call, major: int, minor: int) -> None:
        for address, number in zip((major, minor), VERSION.split("."), strict=True):
            self.memory.store(address, 4, int(number))

    def info_get_name(self, call: Call, name: int) -> None:
        self.memory.bytes[name : name + len(NAME) + 1] = NAME.encode() + b"\0"

    def query_thread(self, call: Call, provided: int) -> None:
        self.memory.store(provided, 4, _THREAD_MULTIPLE)

    def global_exit(self, call: Call, code: int) -> None:
        raise GlobalExit(code)
