"""rocSHMEM: host, stream, and kernels at thread, wave and workgroup level.

It has not yet run on hardware. What is on offer is read from the installed headers.
"""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from shmemtest.backends.base import Job, Library, Processes
from shmemtest.backends.dialect import Recipe
from shmemtest.backends.native.gpu import (
    BENCH_WORKGROUPS,
    SPARE_HEAP,
    Device,
    GpuBackend,
    unless_set,
)
from shmemtest.backends.native.sources import RUNNER
from shmemtest.backends.native.standalone.recipe import gpu_recipe
from shmemtest.backends.native.standalone.rocshmem import RocshmemDialect
from shmemtest.backends.native.tools import split_command
from shmemtest.errors import Unavailable
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import DTYPES, HALF_TYPES
from shmemtest.plan.routines import (
    DEVICE_LEVELS,
    FAMILIES,
    LEVELS,
    Routine,
    every_routine,
    standard_name,
)

_SUFFIXES = {"host": "", "stream": "_on_stream", "thread": "", "wave": "_wave", "wg": "_wg"}
_PROTOTYPE = r"\(\((host|device)\)\)[^;{}]*?(\w+)[\s*]+(rocshmem_\w+)\s*\(([^()]*)\)"
_CONTEXT_CALLS = ("ctx_create", "team_create_ctx", "ctx_destroy")
_TILES_SINCE = {  # earlier headers declare them as stubs
    **dict.fromkeys(("tile_put", "tile_get"), (3, 5)),
    **dict.fromkeys(("tile_broadcast", "tile_allgather"), (3, 6)),
    **{f"tile_{op}_reduce": (3, 7) for op in ("sum", "min", "max")},
}
_TEAMS, _CONTEXTS = 32, 32


class _Declared(NamedTuple):
    name: str
    returns_nothing: bool
    default_context: bool  # it exists only with a context


class Rocshmem(GpuBackend):
    name = "rocshmem"
    summary = "AMD's rocSHMEM: host, stream and kernels; not yet run on hardware"
    options = {
        "root": "the folder that holds include and lib (default: $ROCSHMEM_HOME, or $ROCM_PATH)",
        "cc": "the compiler, with any flags (default: hipcc)",
        "libs": "more to link, such as the MPI that rocSHMEM was built with",
        "arch": "what to compile for, such as gfx90a (default: the first GPU)",
        "bootstrap": "uid (default), or default: rocshmem_init, under a launcher",
        "tile_start": "none (default), remote or both: which side a start coordinate offsets",
    }
    dialect = ("rocshmem_dialect.cpp", "rocshmem_dialect.h", "rocshmem_api.h")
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
        includes = (RUNNER / "rocshmem_api.h").read_text().partition("#pragma once\n")[2]
        dialect = RocshmemDialect(
            expression=self.expression,
            offset_sides=self._offset_sides,
            preamble=tuple(filter(None, includes.splitlines())),
            by_id=self._by_id,
        )
        return gpu_recipe(self, dialect, job.pes, self._environment(job))

    def _environment(self, job: Job) -> dict[str, str]:
        heap = job.startup.heap_size or str(job.footprint.heap + 4 * SPARE_HEAP >> 20 << 20)
        local = {} if self.settings.launcher else {"ROCSHMEM_BOOTSTRAP_SOCKET_IFNAME": "lo"}
        # The default context takes one of the host's.
        contexts = {"ROCSHMEM_MAX_NUM_HOST_CONTEXTS": str(_CONTEXTS + 1)}
        return unless_set(local | contexts) | {"ROCSHMEM_HEAP_SIZE": heap}

    @property
    def _by_id(self) -> bool:
        return self.choice("bootstrap", ("uid", "default")) == "uid"

    @property
    def _tile_start(self) -> str:
        return self.choice("tile_start", ("none", "remote", "both"))

    # The installation

    @cached_property
    def root(self) -> Path:
        given = self.settings.options.get("root") or os.environ.get("ROCSHMEM_HOME")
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
            raise Unavailable(f"the rocSHMEM in {self.root} is older than 3.4")
        return version

    def _read(self, pattern: str) -> list[str]:
        flags = ("-x", "hip", "-std=c++17", "--cuda-host-only", "-P")
        return self.read_header(RUNNER / "rocshmem_api.h", pattern, *flags)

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
        return ["--hip-link", str(self.root / "lib" / "librocshmem.a"), "-lhsa-runtime64", *more]

    def library_files(self) -> Iterable[Path]:
        return [*(self.root / "include" / "rocshmem").rglob("*"), self.root / "lib/librocshmem.a"]

    # The routines

    @cached_property
    def contract(self) -> Contract:
        return Contract(
            {routine: declared.name for routine, declared in self._declared.items()},
            "1.4",
            withheld=dict.fromkeys(("ctx=default", "ctx=invalid"), "the host cannot name it"),
            waived_rules={"CTX-3": "rocSHMEM does not promise the invalid handle on a refusal"},
            spaces=("heap",),
            tile_writes_root=False,
            tile_dimensions=(1, 2),
            max_teams=_TEAMS,
            max_contexts=_CONTEXTS,
            max_resident_groups=self.device.processors,
            wave_size=self.device.wave_size,
            max_transfer=(1 << 31) - 1,  # its collectives count in an int
            bench_workgroups=BENCH_WORKGROUPS,
        )

    @cached_property
    def _declared(self) -> dict[Routine, _Declared]:
        """The routines for which the headers have a prototype with the right side and arity."""
        prototypes: defaultdict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for side, result, name, parameters in map(tuple, self._read(_PROTOTYPE)):
            prototypes[side, name][len(re.findall(r"[^,]+", parameters))] = result
        found: dict[Routine, _Declared] = {}
        for routine in (routine for level in LEVELS for routine in every_routine(level)):
            if not self._could_have(routine):
                continue
            on_device = routine.level in DEVICE_LEVELS
            for implied in (False, True)[: 1 + (on_device and not routine.ctx)]:
                called = routine._replace(ctx=routine.ctx or implied)
                for name in _names(called):
                    overloads = prototypes["device" if on_device else "host", name]
                    if returned := overloads.get(_arity(called)):
                        found.setdefault(routine, _Declared(name, returned == "void", implied))
        return found

    def _could_have(self, routine: Routine) -> bool:
        if routine.family.startswith("tile_"):
            typed = routine.type not in HALF_TYPES
            return typed and self._version >= _TILES_SINCE.get(routine.family, (1 << 30,))
        return not routine.family.startswith("set_") and routine.type != "longdouble"

    def expression(self, routine: Routine, arguments: dict[str, str]) -> str:
        name, returns_nothing, default_context = self._declared[routine]
        family = FAMILIES[routine.family]
        if routine.family.startswith("tile_"):
            return self._tile_expression(routine, name, arguments)
        values = ["ROCSHMEM_CTX_DEFAULT"] * default_context + list(arguments.values())
        if routine.family in ("atomic_fetch", "alltoallv"):  # their source is not const
            values = [value.replace("const ", "") for value in values]
        if (routine.family, routine.level) == ("ctx_destroy", "wg"):
            values = [f"&{values[0]}"]
        call = f"{name}({', '.join(values + ['stream'] * (routine.level == 'stream'))})"
        return f"({call}, 0)" if returns_nothing and family.result == "status" else call

    def _offset_sides(self, routine: Routine) -> tuple[bool, bool]:
        """Whether the library adds a tile's start to its destination, and to its source."""
        if self._tile_start == "none":
            return False, False
        both = self._tile_start == "both" or routine.family.endswith("_reduce")
        return both or routine.family == "tile_put", both or routine.family != "tile_put"

    def _tile_expression(self, routine: Routine, name: str, given: dict[str, str]) -> str:
        reduces, tile = routine.family.endswith("_reduce"), given["tile"]
        adds = [str(int(added)) for added in self._offset_sides(routine)]
        before = [given[key] for key in ("ctx", "team") if key in given]
        after = [given[key] for key in ("pe", "root") if key in given]
        operands = ", ".join([given["dest"], given["source"], tile, *adds])
        element = DTYPES[routine.type].c_type
        row, matrix = (
            f"{name}({', '.join([*before, f'TILE({element}, {rank}, {operands})', *after, '0'])})"
            for rank in (1, 2)
        )
        call = f"(({tile})->rank == 1 ? {row} : {matrix})"
        return f"(TILE_IS_EMPTY({tile}) ? 0 : {call})" if reduces else call  # it refuses those


def _names(routine: Routine) -> list[str]:
    """Its possible names: some have changed between versions."""
    if routine.family in _CONTEXT_CALLS and routine.level == "wg":
        return [f"rocshmem_wg_{routine.family}"]
    untyped_tile = routine._replace(type="") if routine.family.startswith("tile_") else routine
    name = standard_name(untyped_tile)
    spellings = (name, name.replace("team_", ""), name.replace("reducescatter", "reduce_scatter"))
    kept = spellings if FAMILIES[routine.family].waits else spellings[:1]
    return [f"rocshmem_{spelling}{_SUFFIXES[routine.level]}" for spelling in dict.fromkeys(kept)]


def _arity(routine: Routine) -> int:
    wide = {"config": 2, "config_out": 2, "tile": 3}  # a tile has two corners, and brings flags
    own = sum(wide.get(param.kind, 1) for param in FAMILIES[routine.family].params)
    return own + routine.ctx + (routine.level == "stream")
