"""rocSHMEM: host, stream, and kernels at thread, wave and workgroup level.

It has not yet run on hardware. What is on offer is read from the installed headers.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from shmemtest.backends.base import Job, Library, Processes
from shmemtest.backends.gpu.backend import BENCH_WORKGROUPS, Device, GpuBackend
from shmemtest.backends.native.tools import SPARE_HEAP, split_command, unless_set
from shmemtest.backends.recipe import Recipe
from shmemtest.backends.rocshmem import linking
from shmemtest.backends.rocshmem.syntax import RocshmemSyntax
from shmemtest.errors import Unavailable, Unusable
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import DTYPES, HALF_TYPES
from shmemtest.plan.routines import (
    CONSTANTS,
    DEVICE_LEVELS,
    LEVELS,
    Routine,
    every_routine,
    standard_name,
)

_HERE = Path(__file__).parent
_SUFFIXES = {"host": "", "stream": "_on_stream", "thread": "", "wave": "_wave", "wg": "_wg"}
_PROTOTYPE = r"(?<=[;{}])([^;{}]*?\w[\s*]+)(rocshmem_\w+)\s*\(([^()]*)\)\s*(?=[;{])"
_CONTEXT_CALLS = ("ctx_create", "team_create_ctx", "ctx_destroy")
_TILES_SINCE = {  # earlier headers declare them as stubs
    **dict.fromkeys(("tile_put", "tile_get"), (3, 5)),
    **dict.fromkeys(("tile_broadcast", "tile_allgather"), (3, 6)),
    **{f"tile_{op}_reduce": (3, 7) for op in ("sum", "min", "max")},
}
_TEAMS, _CONTEXTS = 32, 32
_NO_MPI = "without MPI, rocSHMEM aborts in this host call; pass --option bootstrap=default"
_HOST_ATOMICS = ("fetch", "inc", "fetch_inc", "add", "fetch_add", "compare_swap")


class _Declared(NamedTuple):
    name: str
    returns_nothing: bool
    adds_context: bool = False  # it exists only with a context


class Rocshmem(GpuBackend):
    name = "rocshmem"
    summary = "AMD's rocSHMEM: host, stream and kernels; not yet run on hardware"
    variables = ("ROCSHMEM_", "OMPI_MCA_", "UCX_")
    options = {
        "root": "the folder that holds include and lib (default: $ROCSHMEM_HOME, or $ROCM_PATH)",
        "cc": "the compiler, with any flags (default: hipcc)",
        "libs": "more to link, such as the MPI that rocSHMEM was built with",
        "arch": "what to compile for, such as gfx90a (default: the first GPU)",
        "bootstrap": "uid (default), or default: rocshmem_init, under a launcher",
        "tile_start": "both (default), remote or none: the sides that a tile's start offsets",
    }
    harmless_options = ("bootstrap", "tile_start")
    source = _HERE / "rocshmem_dialect.cpp"
    headers = (_HERE / "rocshmem_dialect.h", _HERE / "rocshmem_api.h")
    assumed_device = Device(0, "", "gfx90a", 64, 64)
    elements = {"half": "__half", "bfloat16": "__hip_bfloat16"}

    def probe(self, *, to_run: bool = True) -> Library:
        _ = self._by_id, self._tile_start
        device = self.find_device(to_run=to_run)
        return Library(
            "rocSHMEM",
            ".".join(map(str, self._version)),
            self.contract,
            shlex.join(self.compiler),
            self.settings.launcher or "",
            str(device),
            caveat="Backend rocshmem has not yet run on hardware: a failure may be its own.",
            max_pes=self.pe_per_gpu("reach more with --launcher"),
        )

    @contextmanager
    def launch(self, job: Job) -> Iterator[Processes]:
        yield self.processes(job.pes, self._environment(job), by_id=self._by_id)

    def recipe(self, job: Job) -> Recipe:
        includes = (_HERE / "rocshmem_api.h").read_text().partition("#pragma once\n")[2]
        syntax = RocshmemSyntax(
            expression=self.expression,
            offset_sides=self._offset_sides,
            preamble=tuple(filter(None, includes.splitlines())),
            by_id=self._by_id,
        )
        rocm = os.environ.get("ROCM_PATH", "/opt/rocm")
        homes = {"ROCSHMEM_HOME": str(self.root), "ROCM_PATH": rocm}
        return self._recipe(syntax, job.pes, self._environment(job))._replace(homes=homes)

    def _environment(self, job: Job) -> dict[str, str]:
        heap = job.startup.heap_size or str(job.footprint.heap + 4 * SPARE_HEAP >> 20 << 20)
        local = {} if self.settings.launcher else {"ROCSHMEM_BOOTSTRAP_SOCKET_IFNAME": "lo"}
        # The default context takes one of the host's, and `host_context` another.
        contexts = {"ROCSHMEM_MAX_NUM_HOST_CONTEXTS": str(_CONTEXTS + 2)}
        folders = filter(None, (*map(str, self._folders), os.environ.get("LD_LIBRARY_PATH")))
        fixed = {"ROCSHMEM_HEAP_SIZE": heap, "LD_LIBRARY_PATH": ":".join(folders)}
        return unless_set(local | contexts) | fixed

    @property
    def _by_id(self) -> bool:
        return self.choice("bootstrap", ("uid", "default")) == "uid"

    @property
    def _has_mpi(self) -> bool:
        return not self._by_id or self.environ.get("ROCSHMEM_UNIQUEID_WITH_MPI") == "1"

    @property
    def _tile_start(self) -> str:
        """Its manual says both. The other values step round versions that do not."""
        return self.choice("tile_start", ("both", "remote", "none"))

    # The installation

    @cached_property
    def root(self) -> Path:
        given = self.settings.options.get("root") or self.environ.get("ROCSHMEM_HOME")
        root = Path(given or os.environ.get("ROCM_PATH", "/opt/rocm")).expanduser().absolute()
        for file in ("include/rocshmem/rocshmem.hpp", "lib/librocshmem.a"):
            if not os.path.isfile(root / file):
                raise Unavailable(
                    f"no rocSHMEM ({file}) in {root}; install it with ROCm, "
                    "or name its folder with --option root=DIR"
                )
        return root

    @cached_property
    def _version(self) -> tuple[int, ...]:
        found = self._read(r'\bVERSION\[\] = "(\d+\.\d+\.\d+)')
        version = tuple(map(int, found[0].split("."))) if found else ()
        if version < (3, 4):
            raise Unusable(f"the rocSHMEM in {self.root} is older than 3.4")
        return version

    def _read(self, pattern: str) -> list[Any]:
        flags = ("-x", "hip", "-std=c++17", "--cuda-host-only", "-P")
        return self.read_header(_HERE / "rocshmem_api.h", pattern, *flags)

    @cached_property
    def compiler(self) -> list[str]:
        return self.find_compiler("hipcc", os.environ.get("ROCM_PATH", "/opt/rocm"), "ROCm")

    @property
    def compiler_environment(self) -> dict[str, str]:
        return {"HIP_PLATFORM": "amd"}  # else hipcc prefers an nvcc that it finds

    def flags(self, arch: str) -> list[str]:
        return ["-O2", "-fgpu-rdc", f"--offload-arch={arch}"]

    def source_flags(self, filename: str) -> tuple[str, ...]:
        return () if filename.endswith(".c") else ("-std=c++17", "-x", "hip")

    def libraries(self) -> list[str]:
        given = self.settings.options.get("libs")
        more = split_command(given, "option libs") if given else []
        archive = str(self.root / "lib" / "librocshmem.a")
        folders = (f"-L{folder}" for folder in self._folders)
        return ["--hip-link", archive, *folders, *linking.needed_libraries(self.root), *more]

    @property
    def _folders(self) -> list[Path]:
        return linking.library_folders((self.root, Path(os.environ.get("ROCM_PATH", "/opt/rocm"))))

    def library_files(self) -> Iterable[Path]:
        headers = (self.root / "include" / "rocshmem").rglob("*")
        return [*headers, self.root / "lib/librocshmem.a", *linking.package_files(self.root)]

    # The routines

    @cached_property
    def contract(self) -> Contract:
        fatal = set() if self._has_mpi else set(filter(self._needs_mpi, self._declared))
        withheld = dict.fromkeys(("ctx=default", "ctx=invalid"), "the host cannot name it")
        return Contract(
            {r: declared.name for r, declared in self._declared.items() if r not in fatal},
            "1.4",
            withheld=withheld | {f"host:{routine.family}": _NO_MPI for routine in sorted(fatal)},
            waived_rules={"host:CTX-3": "rocSHMEM does not tell when host contexts run out"},
            spaces=("heap",),
            tile_writes_root=False,
            tile_dimensions=self._tile_ranks,
            unsound_syncs=("thread", "wave"),  # both call the workgroup's
            max_teams=_TEAMS,
            max_contexts=_CONTEXTS,
            max_resident_groups=self.device.processors,
            wave_size=self.device.wave_size,
            max_transfer=(1 << 31) - 1,  # its collectives count in an int
            bench_workgroups=BENCH_WORKGROUPS,
            compiles_kernels=True,
        )

    @property
    def _tile_ranks(self) -> tuple[int, ...]:
        return (1, 2, 3, 4) if self._version >= (3, 9) else (1, 2)

    def _needs_mpi(self, routine: Routine) -> bool:
        """Most host calls that move or watch data go through MPI. From 3.5, IPC has a few."""
        family = routine.family
        watches = routine.traits.verb == "wait_until" or family == "test"
        moves = routine.traits.has_ctx and routine.traits.kind != "sync"
        if routine.level != "host" or not (moves or watches):
            return False
        copies = family in ("put", "get") and routine.type == "mem"
        updates = family.removeprefix("atomic_") in _HOST_ATOMICS
        has_own = watches or copies or updates or family in ("fence", "quiet")
        return not has_own or self._version < (3, 5)

    @cached_property
    def _declared(self) -> dict[Routine, _Declared]:
        """The routines for which the headers have a prototype with the right side and arity."""
        results = dict(_prototypes(self._read(_PROTOTYPE)))
        found: dict[Routine, _Declared] = {}
        for routine in (routine for level in LEVELS for routine in every_routine(level)):
            if not self._could_have(routine):
                continue
            side = "device" if routine.level in DEVICE_LEVELS else "host"
            for called in (routine, routine._replace(ctx=True)):
                for name in _names(called):
                    if result := results.get((side, name, _arity(called))):
                        declared = _Declared(name, result == "void", called != routine)
                        found.setdefault(routine, declared)
        for level, side, arity in (("thread", "device", 3), ("stream", "host", 4)):
            # Two routines that together are the table's signal_op.
            named = f"rocshmem_signal_{{}}{_SUFFIXES[level]}".format
            if all((side, named(op), arity) in results for op in CONSTANTS["sig_op"]):
                found[Routine("signal_op", level=level)] = _Declared(named("set/add"), True)
        return found

    def _could_have(self, routine: Routine) -> bool:
        if routine.traits.tiled:
            typed = routine.type not in HALF_TYPES
            return typed and self._version >= _TILES_SINCE.get(routine.family, (1 << 30,))
        return not routine.traits.openshmem_only and routine.type != "longdouble"

    def expression(self, routine: Routine, arguments: dict[str, str]) -> str:
        name, returns_nothing, adds_context = self._declared[routine]
        family = routine.traits
        if routine.traits.tiled:
            return self._tile_expression(routine, name, arguments)
        if routine.family == "signal_op":
            return _signal_expression(routine.level, **arguments)
        context = "ROCSHMEM_CTX_DEFAULT" if routine.level in DEVICE_LEVELS else "host_context()"
        values = [context] * adds_context + list(arguments.values())
        if routine.family in ("atomic_fetch", "alltoallv"):  # their source is not const
            values = [value.replace("const ", "") for value in values]
        if (routine.family, routine.level) == ("ctx_destroy", "wg"):
            values = [f"&{values[0]}"]
        call = f"{name}({', '.join(values + ['stream'] * (routine.level == 'stream'))})"
        if routine.level == "wg" and family.params and family.params[-1].kind == "ctx_out":
            return f"__syncthreads_or({call})"  # a refusal may be told to only one thread
        return f"({call}, 0)" if returns_nothing and family.result == "status" else call

    def _offset_sides(self, routine: Routine) -> tuple[bool, bool]:
        """Whether the library adds a tile's start to its destination, and to its source."""
        sides = self._tile_start
        if sides == "none":
            return False, False
        both = sides == "both" or routine.traits.verb == "reduce"
        return both or routine.family == "tile_put", both or routine.family != "tile_put"

    def _tile_expression(self, routine: Routine, name: str, given: dict[str, str]) -> str:
        reduces, tile = routine.traits.verb == "reduce", given["tile"]
        adds = [str(int(added)) for added in self._offset_sides(routine)]
        before = [given[key] for key in ("ctx", "team") if key in given]
        after = [given[key] for key in ("pe", "root") if key in given]
        operands = ", ".join([given["dest"], given["source"], tile, *adds])
        element = DTYPES[routine.type].c_type
        *lower, highest = (
            f"{name}({', '.join([*before, f'TILE({element}, {rank}, {operands})', *after, '0'])})"
            for rank in self._tile_ranks
        )
        choices = (f"({tile})->rank == {rank} ? {form} : " for rank, form in enumerate(lower, 1))
        call = f"({''.join(choices)}{highest})"
        return f"(tile_is_empty({tile}) ? 0 : {call})" if reduces else call  # it refuses those


def _prototypes(matches: Iterable[Sequence[str]]) -> Iterator[tuple[tuple[str, str, int], str]]:
    """The last word of each one's result, by side, name and arity. Unmarked means the host."""
    for head, name, parameters in matches:
        result = re.findall(r"\w+|\*", head)[-1]
        arity = 0 if parameters.strip() in ("", "void") else parameters.count(",") + 1
        if result not in ("return", "else"):  # else it is a call
            for side in re.findall(r"\(\((host|device|global)\)\)", head) or ["host"]:
                yield (side, name, arity), result


def _signal_expression(level: str, sig_addr: str, signal: str, sig_op: str, pe: str) -> str:
    operands = ", ".join([sig_addr, signal, pe, *["stream"] * (level == "stream")])
    sets, adds = (f"rocshmem_signal_{op}{_SUFFIXES[level]}({operands})" for op in ("set", "add"))
    if "ROCSHMEM_SIGNAL_" in sig_op:  # a stand-alone program knows which
        return sets if "ROCSHMEM_SIGNAL_SET" in sig_op else adds
    return f"({sig_op} == ROCSHMEM_SIGNAL_SET ? {sets} : {adds})"


def _names(routine: Routine) -> list[str]:
    """Its possible names: some have changed between versions."""
    if routine.family in _CONTEXT_CALLS and routine.level == "wg":
        return [f"rocshmem_wg_{routine.family}"]
    untyped_tile = routine._replace(type="") if routine.traits.tiled else routine
    name = standard_name(untyped_tile)
    spellings = (name, name.replace("team_", ""), name.replace("reducescatter", "reduce_scatter"))
    kept = spellings if routine.traits.waits else spellings[:1]
    return [f"rocshmem_{spelling}{_SUFFIXES[routine.level]}" for spelling in dict.fromkeys(kept)]


def _arity(routine: Routine) -> int:
    wide = {"config": 2, "config_out": 2, "tile": 3}  # a tile has two corners, and brings flags
    own = sum(wide.get(param.kind, 1) for param in routine.traits.params)
    return own + routine.ctx + (routine.level == "stream")
