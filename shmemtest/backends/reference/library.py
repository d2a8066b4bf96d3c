"""The reference library as a whole: its contract, and which method implements which routine."""

import struct
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from shmemtest.backends.reference.collectives import SYNC_SIZES, SYNC_VALUE, Collectives
from shmemtest.backends.reference.core import MAX_CONTEXTS, MAX_TEAMS, CallInfo
from shmemtest.backends.reference.extensions import Extensions
from shmemtest.backends.reference.fabric import Blocking
from shmemtest.backends.reference.lifetime import Lifetime
from shmemtest.backends.reference.process import Process
from shmemtest.backends.reference.waiting import Waiting
from shmemtest.backends.reference.waves import Wave
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.routines import FAMILIES, LEVELS, Routine, every_routine, standard_name

VERSION = "1.6"
NAME = "shmemtest reference library"
WAVE_SIZE = 64
_SUFFIXES = {"host": "", "stream": "_on_stream", "thread": "_thread", "wave": "_wave", "wg": "_wg"}


class GlobalExitCalled(Exception):
    """Raised by global_exit, for the backend to end every PE."""

    def __init__(self, code: int) -> None:
        self.code = code & 0xFF


def routine_name(routine: Routine) -> str:
    return _stem(*routine[:3]) + _SUFFIXES[routine.level]


@cache
def _stem(family: str, dtype: str, ctx: bool) -> str:
    return f"shmem_{standard_name(Routine(family, dtype, ctx))}"


@cache
def contract(max_steps: int = 0) -> Contract:
    return Contract(
        {routine: routine_name(routine) for level in LEVELS for routine in every_routine(level)},
        VERSION,
        threads=True,
        max_teams=MAX_TEAMS,
        max_contexts=MAX_CONTEXTS,
        wave_size=WAVE_SIZE,
        part_waves=True,
        shared_bytes=32 << 10,
        launch_shapes=True,
        several_streams=True,
        graphs=True,
        max_steps=max_steps,
        scheduled=True,
        syncs_on_entry=tuple(FAMILIES),
        syncs_on_exit=tuple(FAMILIES),
        sync_value=SYNC_VALUE,
        sync_sizes=SYNC_SIZES,
        long_run=300,
        large_heap=True,
    ).with_process_calls(device=True, mpi=True)


@cache
def _method_name(name: str) -> str:
    family = FAMILIES[name]
    if family.kind == "atomic":
        if family.nbi:
            return "fetching_atomic_nbi"
        return "fetching_atomic" if family.result else "atomic"
    if family.kind == "inert":
        return "do_nothing"
    if family.kind == "wait" and family.op:
        return "watch_many"
    if family.on_set:
        return f"team_{family.verb}" if family.kind == "sync" else family.verb
    verb = f"{family.verb}_add" if family.op == "add" else family.verb
    return f"tile_{verb}" if family.tiled else verb


class Reference(Extensions, Lifetime, Waiting, Process):
    """One PE of the reference library. An injected fault is a subclass of it."""

    def bind(self, routine: Routine) -> tuple[Callable[..., Any], CallInfo]:
        """Return a routine's method, and its first argument for the default context."""
        family, name = routine.traits, _method_name(routine.family)
        method = getattr(self, name)
        if family.on_set:
            method = partial(self.on_active_set, method)
        elif name in vars(Collectives):
            method = partial(self.collective if family.params else self.on_job, method)
        dtype = DTYPES[routine.type or "mem"]
        return method, CallInfo(routine, dtype, family.op, family.nbi, self.default)

    def do_nothing(self, call: CallInfo, *arguments: int) -> None:
        pass

    def enter_together(self, routine: Routine, wave: Wave) -> Blocking[None]:
        """Sync a free-running workgroup's waves, before the first of them makes their call."""
        return wave.sync()

    def leave_together(self, routine: Routine, wave: Wave) -> Blocking[None]:
        return wave.sync()

    def wtime(self, call: CallInfo) -> int:
        return int.from_bytes(struct.pack("d", time.monotonic()), "little")

    def my_pe(self, call: CallInfo) -> int:
        return self.pe

    def n_pes(self, call: CallInfo) -> int:
        return self.pes

    def pe_accessible(self, call: CallInfo, pe: int) -> int:
        return 0 <= pe < self.pes

    def info_get_version(self, call: CallInfo, major: int, minor: int) -> None:
        for address, number in zip((major, minor), VERSION.split("."), strict=True):
            self.fabric.store(address, 4, int(number))

    def info_get_name(self, call: CallInfo, name: int) -> None:
        self.memory.bytes[name : name + len(NAME) + 1] = NAME.encode() + b"\0"

    def global_exit(self, call: CallInfo, code: int) -> None:
        raise GlobalExitCalled(code)
