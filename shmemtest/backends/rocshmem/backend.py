"""rocSHMEM: host, stream, and kernels at thread, wave and workgroup level.

It has not yet run on hardware. With `device=cpu` it tests a rocSHMEM that was built with
`shmemtest-hipcc`, whose kernels run on the CPU.
"""

import os
import re
import shlex
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from shmemtest.backends.base import Job, Library, Processes
from shmemtest.backends.gpu.backend import BENCH_WORKGROUPS, Device, GpuBackend
from shmemtest.backends.native.tools import SPARE_HEAP, split_command, startup_variables, unless_set
from shmemtest.backends.recipe import Recipe
from shmemtest.backends.rocshmem import linking
from shmemtest.backends.rocshmem.declarations import SUFFIXES, Declared, declared_routines
from shmemtest.backends.rocshmem.syntax import RocshmemSyntax
from shmemtest.errors import Unavailable, Unusable
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.routines import (
    DEVICE_LEVELS,
    LEVELS,
    Routine,
)

_HERE = Path(__file__).parent
_TEAMS, _CONTEXTS = 32, 32
_EMULATED_RUN = 1100
_NO_MPI = "without MPI, rocSHMEM aborts in this host call; pass --option bootstrap=default"
_NO_TILES = "rocSHMEM supports tiles only on its IPC transport (ROCSHMEM_BACKEND=ipc)"
_EMULATOR = "shmemtest-hipcc"
_HOST_ATOMICS = ("fetch", "inc", "fetch_inc", "add", "fetch_add", "compare_swap")


class Rocshmem(GpuBackend):
    name = "rocshmem"
    summary = "AMD's rocSHMEM: host, stream and kernels; not yet run on hardware"
    variables = ("ROCSHMEM_", "OMPI_MCA_", "UCX_")
    options = {
        "root": "the folder that holds include and lib (default: $ROCSHMEM_HOME, or $ROCM_PATH)",
        "device": "gpu (default), or cpu: emulated, for a rocSHMEM built with shmemtest-hipcc",
        "cc": "the compiler, with any flags (default: hipcc, or shmemtest-hipcc for the CPU)",
        "libs": "more to link, such as the MPI that rocSHMEM was built with",
        "arch": "what to compile for, such as gfx90a (default: the first GPU)",
        "bootstrap": "uid (default), or default: rocshmem_init, under a launcher",
        "tile_start": "both (default), remote or none: the sides that a tile's start offsets",
    }
    harmless_options = ("device", "bootstrap", "tile_start")
    source = _HERE / "rocshmem_dialect.cpp"
    headers = (_HERE / "rocshmem_dialect.h", _HERE / "rocshmem_api.h")
    assumed_device = Device(0, "", "gfx90a", 64, 64)
    elements = {"half": "__half", "bfloat16": "__hip_bfloat16"}

    def probe(self, *, to_run: bool = True) -> Library:
        _ = self._by_id, self._tile_start, self._emulated
        self._check_build_matches_device()
        device = self.find_device(to_run=to_run)
        labels, most_pes = {}, self.pe_per_gpu("reach more with --launcher")
        if self._emulated:
            labels, most_pes = dict.fromkeys(LEVELS, ("emulated",)), None
        return Library(
            "rocSHMEM",
            ".".join(map(str, self._version)),
            self.contract,
            shlex.join(self.compiler),
            self.settings.launcher or "",
            device.name if self._emulated else str(device),
            labels=labels,
            caveat="Backend rocshmem has not yet run on hardware: a failure may be its own.",
            max_pes=most_pes,
        )

    def _check_build_matches_device(self) -> None:
        is_for_cpu = b"hipcpu_set_target" in self._archive
        if is_for_cpu and not self._emulated:
            raise Unusable(
                f"the rocSHMEM in {self.root} was built with {_EMULATOR}; pass --option device=cpu"
            )
        if self._emulated and not is_for_cpu:
            raise Unusable(
                f"the rocSHMEM in {self.root} was built for a GPU; "
                f"for device=cpu, build it with {_EMULATOR} as its compiler"
            )

    @contextmanager
    def launch(self, job: Job) -> Iterator[Processes]:
        environment = self._environment(job) | startup_variables(job.startup)
        yield self.processes(job.pes, environment, by_id=self._by_id)

    def recipe(self, job: Job) -> Recipe:
        includes = (_HERE / "rocshmem_api.h").read_text().partition("#pragma once\n")[2]
        syntax = RocshmemSyntax(
            expression=self.expression,
            offset_sides=self._offset_sides,
            preamble=tuple(filter(None, includes.splitlines())),
            by_id=self._by_id,
        )
        homes = {"ROCSHMEM_HOME": str(self.root)}
        if not self._emulated:
            homes["ROCM_PATH"] = _rocm_path()
        return self._recipe(syntax, job.pes, self._environment(job))._replace(homes=homes)

    def _environment(self, job: Job) -> dict[str, str]:
        needed = job.startup.heap_skip + job.startup.heap_room + job.footprint.heap
        needed += 4 * SPARE_HEAP
        heap = job.startup.heap_size or str(needed >> 20 << 20)
        local = {} if self.settings.launcher else {"ROCSHMEM_BOOTSTRAP_SOCKET_IFNAME": "lo"}
        # The default context takes one of the host's, and `host_context` another.
        contexts = {"ROCSHMEM_MAX_NUM_HOST_CONTEXTS": str(_CONTEXTS + 2)}
        folders = filter(None, (*map(str, self._folders), os.environ.get("LD_LIBRARY_PATH")))
        fixed = {"ROCSHMEM_HEAP_SIZE": heap, "LD_LIBRARY_PATH": ":".join(folders)}
        emulator = {}
        if self._emulated:
            emulator["SHMEMTEST_HIP_SEED"] = str(job.seed)
        if self._sanitized:
            # An abort lets the runner name the call. The runner frees nothing, so skip leaks.
            emulator["ASAN_OPTIONS"] = "abort_on_error=1:detect_leaks=0"
        return unless_set(local | contexts | emulator) | fixed

    @property
    def _emulated(self) -> bool:
        return self.choice("device", ("gpu", "cpu")) == "cpu"

    @cached_property
    def _sanitized(self) -> bool:
        """Whether it was built for the CPU with AddressSanitizer, as the runner then must be."""
        return self._emulated and b"__asan_init" in self._archive

    @cached_property
    def _uses_ipc(self) -> bool:
        """Whether the PEs are sure to meet over IPC, which rocSHMEM prefers within one host."""
        built = set(re.findall(r"^#define USE_(IPC|RO|GDA)\b", self._config, re.MULTILINE))
        if built == {"IPC"} or "IPC" not in built:
            return "IPC" in built
        if chosen := self.environ.get("ROCSHMEM_BACKEND"):
            return "ipc" in chosen.lower()
        return not self.settings.launcher

    @property
    def _by_id(self) -> bool:
        return self.choice("bootstrap", ("uid", "default")) == "uid"

    @property
    def _tile_start(self) -> str:
        """Its manual says both. The other values step round versions that do not."""
        return self.choice("tile_start", ("both", "remote", "none"))

    # The installation

    @cached_property
    def root(self) -> Path:
        given = self.settings.options.get("root") or self.environ.get("ROCSHMEM_HOME")
        root = Path(given or _rocm_path()).expanduser().absolute()
        for file in ("include/rocshmem/rocshmem.hpp", "lib/librocshmem.a"):
            if not os.path.isfile(root / file):
                raise Unavailable(
                    f"no rocSHMEM ({file}) in {root}; install it with ROCm, "
                    "or name its folder with --option root=DIR"
                )
        return root

    @cached_property
    def _archive(self) -> bytes:
        return (self.root / "lib/librocshmem.a").read_bytes()

    @cached_property
    def _config(self) -> str:
        """The header in which its build recorded the transports and the GPUs."""
        path = self.root / "include/rocshmem/rocshmem_config.h"
        return path.read_text(errors="replace") if path.is_file() else ""

    @property
    def probe_flags(self) -> list[str]:
        """An emulated GPU is whichever the program is compiled for: the library's first target."""
        targets = re.search(r'ROCSHMEM_OFFLOAD_TARGETS +"([\w:+-]+)', self._config)
        arch = self.settings.options.get("arch") or (targets and targets[1])
        return [f"--offload-arch={arch}"] if arch and self._emulated else []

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
        if self._emulated:
            prefix = Path(sysconfig.get_path("scripts")).parent
            return self.find_compiler(_EMULATOR, str(prefix), "shmemtest with pip")
        return self.find_compiler("hipcc", _rocm_path(), "ROCm")

    @property
    def compiler_environment(self) -> dict[str, str]:
        return {"HIP_PLATFORM": "amd"}  # else hipcc prefers an nvcc that it finds

    def flags(self, arch: str) -> list[str]:
        flags = ["-O2", "-fgpu-rdc", f"--offload-arch={arch}"]
        if self._sanitized:
            flags += ["-fsanitize=address", "-g"]
        return flags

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
        homes = [self.root] if self._emulated else [self.root, Path(_rocm_path())]
        return linking.library_folders(homes)

    def library_files(self) -> Iterable[Path]:
        headers = (self.root / "include" / "rocshmem").rglob("*")
        return [*headers, self.root / "lib/librocshmem.a", *linking.package_files(self.root)]

    # The routines

    @cached_property
    def contract(self) -> Contract:
        withheld = dict.fromkeys(("ctx=default", "ctx=invalid"), "the host cannot name it")
        names = {}
        for routine, declared in self._declared.items():
            if routine.traits.tiled and not self._uses_ipc:
                withheld[routine.family] = _NO_TILES
            elif self._needs_mpi(routine) and self._by_id:
                withheld[f"host:{routine.family}"] = _NO_MPI
            else:
                names[routine] = declared.name
        return Contract(
            names,
            "1.4",
            withheld=withheld,
            waived_rules={"host:CTX-3": "rocSHMEM does not tell when host contexts run out"},
            spaces=("heap",),
            tile_writes_root=False,
            tile_dimensions=self._tile_ranks,
            unsound_syncs=("thread", "wave"),  # both call the workgroup's
            syncs_on_exit=("put", "get"),  # "the calling work-group will block", its headers say
            max_teams=_TEAMS,
            max_contexts=_CONTEXTS,
            max_resident_groups=self.device.processors,
            wave_size=self.device.wave_size,
            independent_threads=False,
            part_waves=True,
            launch_shapes=True,
            several_streams=True,
            graphs=True,
            max_transfer=(1 << 31) - 1,  # its collectives count in an int
            bench_workgroups=1 if self._emulated else BENCH_WORKGROUPS,
            compiles_kernels=True,
            compiles_for_cpu=self._emulated,
            long_run=_EMULATED_RUN if self._emulated else Contract.long_run,
            large_heap=True,
        ).with_process_calls(device=not self._emulated)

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
        return not (has_own and self._uses_ipc and self._version >= (3, 5))

    @cached_property
    def _declared(self) -> dict[Routine, Declared]:
        return declared_routines(self._read)

    def expression(self, routine: Routine, arguments: dict[str, str]) -> str:
        name, returns_nothing, adds_context = self._declared[routine]
        family = routine.traits
        if routine.traits.tiled:
            return self._tile_expression(routine, name, arguments)
        if routine.family == "signal_op":
            return _signal_expression(routine.level, **arguments)
        context = "ROCSHMEM_CTX_DEFAULT" if routine.level in DEVICE_LEVELS else "host_context()"
        values = [context, *arguments.values()] if adds_context else list(arguments.values())
        if routine.family in ("atomic_fetch", "alltoallv"):  # their source is not const
            values = [value.replace("const ", "") for value in values]
        if (routine.family, routine.level) == ("ctx_destroy", "wg"):
            values = [f"&{values[0]}"]
        if routine.level == "stream":
            values.append("stream")
        call = f"{name}({', '.join(values)})"
        if routine.level == "wg" and family.params and family.params[-1].kind == "ctx_out":
            return f"__syncthreads_or({call})"  # a refusal may be told to only one thread
        if routine.level == "stream" and family.result == "status":
            return _launch_expression(call, returns_nothing=returns_nothing)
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


def _rocm_path() -> str:
    return os.environ.get("ROCM_PATH", "/opt/rocm")


def _launch_expression(call: str, *, returns_nothing: bool) -> str:
    """A call on a stream launches a kernel, and HIP's last error tells whether that worked.

    rocSHMEM's reductions return that error, so one left by an earlier case must be cleared.
    """
    status = f"{call}, take_hip_error()" if returns_nothing else call
    return f"(take_hip_error(), {status})"


def _signal_expression(level: str, sig_addr: str, signal: str, sig_op: str, pe: str) -> str:
    operands = f"{sig_addr}, {signal}, {pe}"
    if level == "stream":
        operands += ", stream"
    sets, adds = (f"rocshmem_signal_{op}{SUFFIXES[level]}({operands})" for op in ("set", "add"))
    if "ROCSHMEM_SIGNAL_" in sig_op:  # a stand-alone program knows which
        return sets if "ROCSHMEM_SIGNAL_SET" in sig_op else adds
    return f"({sig_op} == ROCSHMEM_SIGNAL_SET ? {sets} : {adds})"
