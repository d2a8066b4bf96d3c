"""Backend `shmem4py`: the Python binding of OpenSHMEM, on the library that it was built with."""

import ctypes
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from shmemtest.backends.base import Job, Library
from shmemtest.backends.python.backend import PythonBackend
from shmemtest.backends.python.methods import Array, Context, Named, Team
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.facts import Facts
from shmemtest.plan.routines import Routine

if TYPE_CHECKING:
    from shmemtest.backends.openshmem.backend import OpenShmem

_PREFIXES = {"sig_op": "SIGNAL", "options": "CTX"}
_SPLITS = (
    "team_split_strided",
    "team_destroy",
    "team_translate_pe",
    "team_create_ctx",
    "ctx_get_team",
)
_MOVING = ("broadcast", "collect", "fcollect", "alltoall", "alltoalls")
_RAISES = "shmem4py raises an exception where OpenSHMEM returns an error or null"


class Shmem4py(PythonBackend):
    """Calls `shmem4py.shmem` with numpy arrays. The launcher is that of the library beneath."""

    name = library = "shmem4py"
    summary = "shmem4py, the Python binding of OpenSHMEM"
    requires = {"shmem4py": "shmem4py"}
    options = {"root": "the folder with bin/oshcc and bin/oshrun of the library beneath it"}
    variables = ("SHMEM4PY_", "SHMEM_", "OMPI_MCA_", "PRTE_MCA_", "UCX_", "FI_")

    @cached_property
    def _c(self) -> "OpenShmem":
        from shmemtest.backends.openshmem.backend import OpenShmem  # a PE is spared the import

        return OpenShmem(self.settings)

    def beneath(self) -> "OpenShmem":
        return self._c

    def probe(self, *, to_run: bool = True) -> Library:
        own, c = super().probe(to_run=to_run), self._c.probe(to_run=to_run)
        stack = {c.name.lower().replace(" ", ""): c.version, **c.stack}
        return replace(own, launcher=c.launcher, stack=stack)

    def contract(self) -> Contract:
        rules = ("MEM-3", "MEM-8", "CTX-3", "TEAM-4", "TEAM-5", "TEAM-8", "TEAM-9")
        waived = dict.fromkeys(rules, _RAISES)
        if self._c.contract().version < "1.5":
            waived["ORD-10"] = "the library beneath has no invalid context"
        waived["ARRAY-2"] = "shmem4py takes a contiguous array's elements in the order of memory"
        return replace(super().contract(), waived_rules=waived)

    def offers(self, routine: Routine) -> bool:
        """On OpenSHMEM 1.4 it makes up some newer routines, and says that it lacks the others."""
        family, c = routine.traits, self._c.contract()
        if family.kind == "wait" and routine.type in ("short", "ushort"):
            return False
        if c.offers("team_sync"):
            return True
        if family.verb == "reduce":
            signed = routine.type.removeprefix("u") if family.op in "and or xor" else routine.type
            return c.offers(f"set_{family.name}", signed)
        is_missing = family.verb == "put_signal" or (family.kind == "atomic" and family.nbi)
        return not is_missing and family.name not in _SPLITS

    def objection(self, call: Facts) -> str | None:
        if call["family"] in _MOVING and not self._c.contract().offers("team_sync"):
            is_strided = call["family"] == "alltoalls"
            if (DTYPES[call["dtype"]].size if is_strided else call["bytes"]) % 4:
                return "on OpenSHMEM 1.4, shmem4py's collectives move only whole 32-bit words"
        return None

    def launcher(self, pes: int) -> list[str]:
        return self._c.launcher(pes)

    def environment(self, job: Job) -> dict[str, str]:
        scratch = job.scratch if self._stays_here and job.scratch.name else None
        return {**self._c.recipe(job).environment, **self._c.launch_environment(scratch)}

    @property
    def workarounds(self) -> dict[str, str]:
        return self._c.workarounds

    def start(self) -> None:
        import_module("shmem4py").rc.initialize = False
        self.shmem = import_module("shmem4py.shmem")
        self.shmem.init()
        self.pe, self.pes = self.shmem.my_pe(), self.shmem.n_pes()

    def stop(self) -> None:
        self.shmem.finalize()

    def allocate(self, nbytes: int) -> Array:
        return self.shmem.empty(nbytes, "uint8")

    def constant(self, kind: str, name: str) -> Any:
        prefix = _PREFIXES.get(kind, kind)
        return 0 if name == "none" else getattr(self.shmem, f"{prefix}_{name}".upper())

    def progress(self) -> None:
        self._progress()

    @cached_property
    def _progress(self) -> Any:
        """No call of Open MPI's that returns at once is sure to make progress."""
        compiled = ctypes.CDLL(import_module("shmem4py.api").__file__)
        return getattr(compiled, "opal_progress", self.shmem.quiet)

    def _word(self, array: Array, c_type: str = "uint64_t") -> Any:
        """A signal or a lock is a pointer, which `new_signal` and `new_lock` would allocate."""
        return self.shmem.ffi.from_buffer(f"{c_type} *", array)

    def put(self, dest: Array, source: Array, pe: int, ctx: Context = None) -> None:
        self.shmem.put(dest, source, pe, ctx=ctx)

    def get(self, dest: Array, source: Array, pe: int, ctx: Context = None) -> None:
        self.shmem.get(dest, source, pe, ctx=ctx)

    def put_nbi(self, dest: Array, source: Array, pe: int, ctx: Context = None) -> None:
        self.shmem.put_nbi(dest, source, pe, ctx=ctx)

    def get_nbi(self, dest: Array, source: Array, pe: int, ctx: Context = None) -> None:
        self.shmem.get_nbi(dest, source, pe, ctx=ctx)

    def iput(
        self, dest: Array, source: Array, dst: int, sst: int, pe: int, ctx: Context = None
    ) -> None:
        self.shmem.iput(dest, source, pe, dst, sst, ctx=ctx)

    def iget(
        self, dest: Array, source: Array, dst: int, sst: int, pe: int, ctx: Context = None
    ) -> None:
        self.shmem.iget(dest, source, pe, dst, sst, ctx=ctx)

    def put_signal(self, dest: Array, source: Array, *signal: Any, ctx: Context = None) -> None:
        word, value, op, pe = signal
        self.shmem.put_signal(dest, source, pe, self._word(word), value, op, ctx=ctx)

    def put_signal_nbi(self, dest: Array, source: Array, *signal: Any, ctx: Context = None) -> None:
        word, value, op, pe = signal
        self.shmem.put_signal_nbi(dest, source, pe, self._word(word), value, op, ctx=ctx)

    def signal_fetch(self, sig_addr: Array) -> Any:
        return self.shmem.signal_fetch(self._word(sig_addr))

    def signal_wait_until(self, sig_addr: Array, cmp: Named, value: int) -> Any:
        return self.shmem.signal_wait_until(self._word(sig_addr), cmp, value)

    def atomic(self, family: str, *arguments: Any, ctx: Context = None) -> Any:
        return getattr(self.shmem, family)(*arguments, ctx=ctx)

    def wait(self, family: str, *arguments: Any) -> Any:
        if len(arguments) == 4:  # its status comes last
            arguments = (arguments[0], *arguments[2:], arguments[1])
        return getattr(self.shmem, family)(*arguments)

    def fence(self, ctx: Context = None) -> None:
        self.shmem.fence(ctx)

    def quiet(self, ctx: Context = None) -> None:
        self.shmem.quiet(ctx)

    def barrier_all(self) -> None:
        self.shmem.barrier_all()

    def sync_all(self) -> None:
        self.shmem.sync_all()

    def team_sync(self, team: Team) -> None:
        self.shmem.sync(team)

    def broadcast(self, team: Team, dest: Array, source: Array, root: int) -> None:
        self.shmem.broadcast(dest, source, root, team=team)

    def collect(self, team: Team, dest: Array, source: Array) -> None:
        self.shmem.collect(dest, source, team=team)

    def fcollect(self, team: Team, dest: Array, source: Array) -> None:
        self.shmem.fcollect(dest, source, team=team)

    def alltoall(self, team: Team, dest: Array, source: Array) -> None:
        self.shmem.alltoall(dest, source, team=team)

    def alltoalls(self, team: Team, dest: Array, source: Array, dst: int, sst: int) -> None:
        self.shmem.alltoalls(dest, source, dst, sst, team=team)

    def reduce(self, family: str, team: Team, dest: Array, source: Array) -> None:
        getattr(self.shmem, family)(dest, source, team=team)

    def set_lock(self, lock: Array) -> None:
        self.shmem.set_lock(self._word(lock, "long"))

    def clear_lock(self, lock: Array) -> None:
        self.shmem.clear_lock(self._word(lock, "long"))

    def test_lock(self, lock: Array) -> Any:
        return self.shmem.test_lock(self._word(lock, "long"))

    def team_split_strided(
        self, parent: Team, start: int, stride: int, size: int, config: int
    ) -> Team:
        return (
            parent.split_strided(
                start, stride, size, {"num_contexts": config} if config >= 0 else {}
            )
            or None
        )

    def team_destroy(self, team: Team) -> None:
        team.destroy()

    def team_my_pe(self, team: Team) -> Any:
        return team.my_pe() if team else -1

    def team_n_pes(self, team: Team) -> Any:
        return team.n_pes() if team else -1

    def team_translate_pe(self, source: Team, pe: int, dest: Team) -> Any:
        return source.translate_pe(pe, dest)

    def ctx_create(self, options: Named) -> Context:
        return self.shmem.Ctx.create(options)

    def team_create_ctx(self, team: Team, options: Named) -> Context:
        return team.create_ctx(options)

    def ctx_destroy(self, ctx: Context) -> None:
        ctx.destroy()

    def ctx_get_team(self, ctx: Context) -> Team:
        return ctx.get_team()

    def malloc(self, size: int) -> Array:
        with suppress(MemoryError):
            return self.shmem.empty(size, "uint8")

    def calloc(self, count: int, size: int) -> Array:
        return self.shmem.zeros(count * size, "uint8")

    def align(self, alignment: int, size: int) -> Array:
        return self.shmem.empty(size, "uint8", align=alignment)

    def free(self, pointer: Array) -> None:
        self.shmem.free(pointer)

    def ptr(self, pointer: Array, pe: int) -> Array:
        return self.shmem.ptr(pointer, pe)

    def my_pe(self) -> Any:
        return self.shmem.my_pe()

    def n_pes(self) -> Any:
        return self.shmem.n_pes()

    def global_exit(self, code: int) -> None:
        self.shmem.global_exit(code)
