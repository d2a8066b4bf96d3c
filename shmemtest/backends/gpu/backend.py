"""The base class of the CUDA and HIP backends. It finds the GPU and builds their runner."""

import re
import shlex
import shutil
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf
from pathlib import Path
from typing import Any, ClassVar

from shmemtest import __version__
from shmemtest.backends.base import Backend, Processes, Progress
from shmemtest.backends.gpu import kernel_codegen
from shmemtest.backends.gpu.packing import Bundle, Packer
from shmemtest.backends.native import cache, sources
from shmemtest.backends.native.build import Toolchain, build, probe_facts
from shmemtest.backends.native.cache import digest
from shmemtest.backends.native.calls import CallSource, c_call
from shmemtest.backends.native.sources import Unit
from shmemtest.backends.native.tools import Tools, find_command, user_launcher, wrapped
from shmemtest.backends.ranks import SHELL_RANK
from shmemtest.backends.recipe import GpuSyntax, Recipe
from shmemtest.backends.shapes import Kernel
from shmemtest.errors import BadInput, Unavailable
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import DTYPES, HALF_TYPES, STANDARD_TYPES
from shmemtest.plan.routines import Routine
from shmemtest.templates import render

_HERE = Path(__file__).parent
BENCH_WORKGROUPS = 512
_HEADERS = (
    "gpu.h",
    "gpu_runtime.h",
    "gpu_kernels.h",
    "gpu_groups.h",
    "gpu_lanes.h",
    "gpu_streams.h",
)


@dataclass(frozen=True)
class Device:
    """The GPUs of this host, which are taken to be all alike."""

    count: int  # 0 if we found none, and the other fields are assumptions
    name: str
    arch: str
    processors: int
    wave_size: int
    multicast: bool = False

    def __str__(self) -> str:
        return f"{self.count} x {self.name}" if self.count > 1 else self.name


class GpuBackend(Backend):
    """A backend whose runner calls the library from the host, on streams and in kernels."""

    source: ClassVar[Path]
    headers: ClassVar[tuple[Path, ...]]
    """The glue code, as in a `Dialect`. The first header may include the others."""
    assumed_device: ClassVar[Device]
    """The GPU to build for on a host that has none."""
    elements: ClassVar[Mapping[str, str]] = {}
    """The library's C types, where they are not the usual ones."""
    ptx_flags: ClassVar[tuple[str, ...]] = ()
    _runner: Path
    _needs_device = True
    _kernels: frozenset[Kernel] = frozenset()

    @property
    @abstractmethod
    def root(self) -> Path:
        """The folder that holds the library's `include` and `lib`."""

    @property
    @abstractmethod
    def compiler(self) -> list[str]: ...

    @property
    @abstractmethod
    def contract(self) -> Contract: ...

    @abstractmethod
    def flags(self, arch: str) -> list[str]:
        """Return the flags for compiling and linking. They are in the cache's key, so name no
        path."""

    @abstractmethod
    def libraries(self) -> list[str]:
        """Return the end of the link line, after the object files."""

    @abstractmethod
    def expression(self, routine: Routine, arguments: dict[str, str]) -> str:
        """Return the C++ that calls a routine. The stream is in a variable named `stream`."""

    def source_flags(self, filename: str) -> tuple[str, ...]:
        return ()

    @property
    def quick_flags(self) -> tuple[str, ...]:
        """Flags that skip optimisation, for the slow-to-compile collectives that are not timed."""
        return ()

    @property
    def compiler_environment(self) -> dict[str, str]:
        return {}

    @property
    def probe_flags(self) -> list[str]:
        """Extra flags for gpu_probe.cpp, the program that asks what the GPU is."""
        return []

    @cached_property
    def device(self) -> Device:
        arch = self.settings.options.get("arch", "")
        if not re.fullmatch(r"[\w:+-]*", arch):
            raise BadInput(f"option arch takes a name such as {self.assumed_device.arch}")
        if arch and not self._needs_device and not self.probe_flags:
            return replace(self.assumed_device, arch=arch)
        toolchain = Toolchain(
            digest(self._compiler_identity, *self.probe_flags),
            [*self.compiler, *self.probe_flags],
            self.compiler,
            {"gpu_runtime.h": (_HERE / "gpu_runtime.h").read_text()},
            ("-ldl",),
            self.compiler_environment,
        )
        facts, error = probe_facts(toolchain, _HERE / "gpu_probe.cpp")
        if facts:
            count, processors, wave_size, multicast = (
                int(facts[key]) for key in ("count", "processors", "wave_size", "multicast")
            )
            arch = arch or facts["arch"]
            return Device(count, facts["name"], arch, processors, wave_size, bool(multicast))
        if self._needs_device and not (arch and self.settings.launcher):
            advice = (
                "; for GPUs on other hosts pass --option arch" if self.settings.launcher else ""
            )
            raise Unavailable(f"no GPU, or no driver for it ({error}){advice}")
        return replace(self.assumed_device, arch=arch or self.assumed_device.arch)

    def find_device(self, *, to_run: bool) -> Device:
        """Find the library and the GPU. A subclass's `probe` calls this first."""
        self._needs_device = to_run
        _ = self.root, self.device  # a missing library is reported before a missing GPU
        if to_run:  # raises if the launcher is missing
            user_launcher(self.settings.launcher, 1)
        return self.device

    def find_compiler(self, name: str, home: str, package: str) -> list[str]:
        if "cc" in self.settings.options:
            return find_command(self.settings.options["cc"], "compiler", "check --option cc")
        if (usual := Path(home, "bin", name)).is_file() and not shutil.which(name):
            return [str(usual)]
        return find_command(name, "compiler", f"install {package}, or pass --option cc")

    def pe_per_gpu(self, advice: str) -> tuple[int, str] | None:
        """Return `Library.max_pes` for one PE a GPU, or None if a launcher places the PEs."""
        count = self.device.count
        if not count or self.settings.launcher:
            return None
        return count, f"there are GPUs for at most {count} PEs; {advice}"

    def read_header(self, path: Path, pattern: str, *flags: str) -> list[Any]:
        """Return a pattern's matches in a preprocessed header. They are cached, as nvcc is slow."""
        name = f"declared-{digest(self._identity, path.read_bytes(), pattern, *flags)}.json"
        if (known := cache.record(name)) is not None:
            return list(known)
        command = [*self.compiler, *self.flags(self.device.arch), *self.include_flags, *flags]
        tools = Tools(self.compiler_environment)
        text = tools.output([*command, "-E", path], "cannot read the library")
        matches = sorted(set(re.findall(pattern, text)))
        with cache.temporary_folder() as work:
            cache.keep_record(name, matches, work)
        return matches

    @property
    def include_flags(self) -> list[str]:
        return [f"-I{self.root / 'include'}"]

    @abstractmethod
    def library_files(self) -> Iterable[Path]:
        """Return the headers and archives that a cached runner depends on."""

    @cached_property
    def compiler_version(self) -> str:
        text = Tools(self.compiler_environment).output([*self.compiler, "--version"], "fails")
        return "\n".join(line for line in text.splitlines() if "/" not in line or "Build" in line)

    @property
    def _compiler_identity(self) -> str:
        return digest(self.compiler_version, *self.compiler[1:])

    @cached_property
    def _identity(self) -> str:
        files = sorted(path for path in self.library_files() if path.is_file())
        return digest(self._compiler_identity, *(path.read_bytes() for path in files))

    def will_compile(self, kernels: Collection[Kernel]) -> bool:
        new = set(kernels) - self._kernels
        self._kernels |= new
        return bool(new)

    def build(self, routines: Collection[Routine], progress: Progress) -> dict[Routine, str]:
        flags = self.flags(self.device.arch)
        dtypes = [DTYPES[name] for name in (*STANDARD_TYPES, *HALF_TYPES) if name != "longdouble"]
        headers = sources.headers(*(_HERE / name for name in _HEADERS), *self.headers)
        toolchain = Toolchain(
            identity=digest(self._identity, *flags),
            compile=(*self.compiler, *flags, *self.include_flags),
            link=(*self.compiler, *flags),
            headers=headers | {"gpu_combine.h": render(_HERE / "gpu_combine.h.j2", dtypes=dtypes)},
            libraries=self.libraries(),
            environment=self.compiler_environment,
            ptx_flags=self.ptx_flags,
        )
        files = (self.source, _HERE / "gpu_kernels.cu", _HERE / "gpu_host.cpp", *sources.COMMON)
        identity = digest(__version__, toolchain.identity, *headers.values(), *self.quick_flags)
        packer = Packer(identity, self.contract.names)
        bundles = packer.bundles(routines, self._kernels)
        units = [*map(self._unit, bundles), *map(sources.file_unit, files)]
        units = [u._replace(flags=(*self.source_flags(u.filename), *u.flags)) for u in units]
        self._runner, broken = build(toolchain, units, self.contract.names, progress)
        packer.remember()
        return broken

    def _unit(self, bundle: Bundle) -> Unit:
        name = f"{bundle.kind}_{digest(repr(bundle))[:12]}"
        if bundle.kind == "host":
            header = self.headers[0].name
            unit = sources.host_unit(f"{name}.cpp", header, bundle.routines, self._call)
        elif bundle.kind == "kernels":
            unit = Unit(f"{name}.cu", partial(self._kernels_source, bundle.kernels), bundle.called)
        else:
            text = self._renderer("gpu_routines.cu.j2", table=name)
            flags = self.quick_flags if bundle.kind == "collective" else ()
            unit = Unit(f"{name}.cu", text, bundle.routines, flags, device_calls=True)
        if bundle.kind == "scalar" and self.ptx_flags:
            # NVSHMEM lacks some of these. So start first, and keep the PTX that tells which.
            return unit._replace(seconds=inf, flags=("--keep",))
        return unit._replace(seconds=bundle.seconds)

    def _kernels_source(self, kernels: Sequence[Kernel], kept: Sequence[Routine]) -> str:
        whole = [
            kernel_codegen.source(each)
            for each in kernels
            if kernel_codegen.inlined(each) <= set(kept)
        ]
        return self._renderer("gpu_straight.cu.j2", kernels=whole)(kept)

    def _renderer(self, template: str, **values: object) -> Callable[[Sequence[Routine]], str]:
        return lambda kept: render(
            _HERE / template,
            header=self.headers[0].name,
            calls=list(map(self._call, kept)),
            reduces=any("reduce" in routine.family for routine in kept),
            **values,
        )

    def _call(self, routine: Routine) -> CallSource:
        element = self.elements.get(routine.type)
        call = c_call(routine, lambda arguments: self.expression(routine, arguments), element)
        if routine.level == "stream":
            call.statements.append("note_queued();")
        return call

    def _recipe(
        self,
        syntax: GpuSyntax,
        pes: int,
        environment: Mapping[str, str],
        prelude: Sequence[str] = (),
    ) -> Recipe:
        launcher = self.settings.launcher
        build = [*self.compiler, *self.flags(self.device.arch), *self.include_flags]
        source = f"repro.{syntax.suffix}"
        language = self.source_flags(source)
        build += [*language, source]
        if "-x" in language:  # or the libraries would be read as source code too
            build += ["-x", "none"]
        build += ["-o", "repro", *self.libraries()]
        launch = wrapped("./repro", self.settings.wrap)
        if launcher and syntax.by_id:
            launch = ["sh", "-c", f"exec {shlex.join(launch)} {SHELL_RANK}"]
        return Recipe(
            syntax,
            self.contract,
            build,
            launch,
            {**self.compiler_environment, **environment},
            [*prelude, "rm -f job_id"] if syntax.by_id else prelude,
            per_pe=not launcher,
            launcher=user_launcher(launcher, pes),
        )

    def processes(self, pes: int, environment: Mapping[str, str], *, by_id: bool) -> Processes:
        """Describe a launch. With `by_id`, the library starts from a unique id that we pass on."""
        return Processes(
            wrapped(self._runner, self.settings.wrap),
            user_launcher(self.settings.launcher, pes),
            {**environment, **({"SHMEMTEST_UNIQUE_ID": "1"} if by_id else {})},
        )
