"""Any OpenSHMEM library that has a compiler wrapper and a launcher."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from shmemtest.backends.base import Backend, Job, Library, Processes, Progress
from shmemtest.backends.dialect import Dialect, Recipe
from shmemtest.backends.native import sources
from shmemtest.backends.native.build import Toolchain, build, digest
from shmemtest.backends.native.calls import plain_call
from shmemtest.backends.native.tools import Tools, find_command, first_error, user_launcher, wrapped
from shmemtest.errors import Unavailable
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import HALF_TYPES
from shmemtest.plan.routines import FAMILIES, Routine, every_routine, standard_name

_ADVICE = (
    "install a library (Debian: apt install openmpi-bin libopenmpi-dev), "
    "or name its folder with --option root=DIR"
)
_FLAGS = (
    "-O2",
    "-pthread",
    "-Wno-deprecated-declarations",
    "-Werror=implicit-function-declaration",
    "-Werror=incompatible-pointer-types",
)
_ROUTINES_PER_UNIT = 300
_SPARE_HEAP = 64 << 20  # for the testers that allocate


class OpenShmem(Backend):
    name = "openshmem"
    summary = "Any library with oshcc and oshrun: Open MPI, Sandia, Cray, MVAPICH"
    options = {
        "root": "the folder that holds bin/oshcc and bin/oshrun",
        "cc": "the compiler wrapper, with any flags (default: oshcc)",
        "version": "hold the library to 1.4, 1.5 or 1.6 rather than the version it claims",
    }
    _runner: Path

    def probe(self, *, to_run: bool = True) -> Library:
        facts, vendor = self._facts, self._facts["vendor"]
        if "open_mpi" in facts:
            name, version = "Open MPI", facts["open_mpi"]
        else:
            name, version = vendor, self._packaged_version()
        launcher = self.settings.launcher or (shlex.join(self._oshrun) if to_run else "")
        if self.settings.launcher and to_run:
            user_launcher(self.settings.launcher, 1)
        return Library(name, version, self._contract, shlex.join(self.compiler), launcher)

    def build(self, routines: Collection[Routine], progress: Progress) -> dict[Routine, str]:
        # Every routine, not only those asked for: they are small, and one runner serves all runs.
        names = self._contract.names
        everything = list(names)
        units = [*sources.common_units(), sources.file_unit(sources.RUNNER / "openshmem.c")]
        for first in range(0, len(everything), _ROUTINES_PER_UNIT):
            some = everything[first : first + _ROUTINES_PER_UNIT]
            filename = f"routines_{first}.c"
            units.append(
                sources.host_unit(filename, "openshmem.h", some, lambda r: plain_call(r, names[r]))
            )
        version = self._contract.version
        defines = [f"-DOPENSHMEM_VERSION={version.replace('.', '')}"]
        defines += ["-DHAS_INVALID_CTX"] * (self._facts["claims"] >= "1.5")
        self._runner, broken = build(self._toolchain(*defines), units, names, progress)
        return broken

    @contextmanager
    def launch(self, job: Job) -> Iterator[Processes]:
        scratch = None if self.settings.launcher else job.scratch
        environment = self.launch_environment(scratch) | self._heap_settings(job)
        runner = wrapped(self._runner, self.settings.wrap)
        yield Processes(runner, self.launcher(job.pes), environment)

    def recipe(self, job: Job) -> Recipe:
        has_invalid = self._facts["claims"] >= "1.5"
        dialect = Dialect(spellings={} if has_invalid else {"CTX_INVALID": "(shmem_ctx_t)0"})
        settings = {key: os.environ.get(key, value) for key, value in self._settings(None).items()}
        return Recipe(
            dialect,
            self._contract,
            _build_line(self.compiler, job),
            [*self.launcher(job.pes), *wrapped("./repro", self.settings.wrap)],
            self.compiler_environment | settings | self._heap_settings(job),
        )

    def _heap_settings(self, job: Job) -> dict[str, str]:
        """Open MPI 4 ignores the standard name. Use its own too, unless that is under test."""
        settings = _heap_setting(job)
        if self._facts.get("open_mpi", "").startswith("4.") and not job.startup.heap_size:
            settings["SHMEM_SYMMETRIC_HEAP_SIZE"] = settings["SHMEM_SYMMETRIC_SIZE"]
        return settings

    def launcher(self, pes: int) -> list[str]:
        if self.settings.launcher:
            return user_launcher(self.settings.launcher, pes)
        return [*self._oshrun, "-np", str(pes)]

    def launch_environment(self, scratch: Path | None = None) -> dict[str, str]:
        """What the library needs to start as it is installed. The user's own settings win."""
        return {k: value for k, value in self._settings(scratch).items() if k not in os.environ}

    def _settings(self, scratch: Path | None) -> dict[str, str]:
        local = not self.settings.launcher
        settings: dict[str, str] = {}
        if "open_mpi" in self._facts:
            settings = _open_mpi_settings(self._facts["open_mpi"], local, scratch)
        elif self._facts["vendor"].startswith("Sandia") and local:
            settings = {"SHMEM_OFI_PROVIDER": "tcp;ofi_rxm", "FI_TCP_IFACE": "lo"}
            if hydra := shutil.which("mpiexec.hydra"):  # its oshrun might pick Open MPI's
                settings["OSHRUN_LAUNCHER"] = f"{hydra} -launcher fork -iface lo"
        return settings

    @cached_property
    def compiler(self) -> list[str]:
        if "cc" in self.settings.options:
            return find_command(self.settings.options["cc"], "compiler", "check --option cc")
        return find_command("oshcc", "compiler", _ADVICE, self._programs)

    @cached_property
    def compiler_environment(self) -> dict[str, str]:
        """conda's Open MPI names a compiler of conda's own, which it does not bring along."""
        shown, command = Tools({}).run([self.compiler[0], "--showme:command"])
        if shown and command.strip() and not shutil.which(command.split()[0]):
            return {"OSHMEM_CC": find_command("cc", "C compiler", "install gcc")[0]}
        return {}

    @property
    def _programs(self) -> Path | None:
        root = self.settings.options.get("root")
        return Path(root).expanduser() / "bin" if root else None

    @cached_property
    def _oshrun(self) -> list[str]:
        beside = Path(self.compiler[0]).parent
        folder = self._programs or (beside if (beside / "oshrun").exists() else None)
        return find_command("oshrun", "launcher", "name one with --launcher 'CMD {pes}'", folder)

    @cached_property
    def _header_digest(self) -> str:
        probe = sources.RUNNER / "openshmem_probe.c"
        read, text = Tools(self.compiler_environment).run([*self.compiler, "-E", "-P", probe])
        if not read:
            raise Unavailable(f"{self.compiler[0]} fails ({first_error(text)}); {_ADVICE}")
        return digest(text)

    def _toolchain(self, *defines: str) -> Toolchain:
        flags = (*_FLAGS, *defines)
        return Toolchain(
            identity=digest(self._header_digest, *self.compiler, *flags),
            compile=(*self.compiler, *flags),
            link=(*self.compiler, "-pthread"),
            headers=sources.headers(sources.RUNNER / "openshmem.h"),
            libraries=("-ldl",),
            environment=self.compiler_environment,
            always_link=True,
        )

    @cached_property
    def _facts(self) -> dict[str, str]:
        unit = sources.file_unit(sources.RUNNER / "openshmem_probe.c")
        probe = build(self._toolchain(), [unit], {}, lambda *_: None).executable
        ran, text = Tools({}).run([probe])
        if not ran:
            raise Unavailable(f"a program built by {self.compiler[0]} fails: {first_error(text)}")
        return dict(re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE))

    @cached_property
    def _contract(self) -> Contract:
        facts = self._facts
        version = self.choice("version", (facts["claims"], "1.4", "1.5", "1.6"))
        return Contract(
            _standard_names(version),
            version,
            threads=version >= "1.4",
            max_teams=8,
            sync_value=int(facts["sync_value"]),
            sync_size=int(facts["sync_size"]),
            work_size=int(facts["work_size"]),
        )

    def _packaged_version(self) -> str:
        prefix = Path(self.compiler[0]).parent.parent
        for description in sorted(prefix.glob("lib*/pkgconfig/*shmem*.pc")):
            text = description.read_text(errors="replace")
            if found := re.search(r"^Version:\s*(\S+)", text, re.MULTILINE):
                return found[1]
        return ""


def portable_recipe(job: Job) -> Recipe:
    """For whichever OpenSHMEM 1.5 library is on the PATH where the program is run."""
    contract = Contract(_standard_names("1.5"), "1.5", threads=True)
    launch = ["oshrun", "-np", str(job.pes), "./repro"]
    build_line = _build_line(["oshcc"], job)
    return Recipe(Dialect(), contract, build_line, launch, _heap_setting(job), foreign=True)


def _build_line(compiler: list[str], job: Job) -> list[str]:
    return [*compiler, "-O2", *["-pthread"] * job.startup.threads, "repro.c", "-o", "repro"]


def _heap_setting(job: Job) -> dict[str, str]:
    size = job.startup.heap_size or f"{(job.footprint.heap + _SPARE_HEAP >> 20) + 1}M"
    return {"SHMEM_SYMMETRIC_SIZE": size}


def _standard_names(version: str) -> dict[Routine, str]:
    standard = (routine for routine in every_routine("host") if _in_standard(routine, version))
    return {routine: f"shmem_{standard_name(routine)}" for routine in standard}


def _in_standard(routine: Routine, version: str) -> bool:
    family = FAMILIES[routine.family]
    if family.since is None or family.since > version or routine.type in HALF_TYPES:
        return False
    takes_team = any(param.kind == "team" for param in family.params)
    return not routine.ctx or (version >= "1.4" and not takes_team)


def _open_mpi_settings(version: str, local: bool, scratch: Path | None) -> dict[str, str]:
    old = int(version.split(".")[0]) < 5
    settings = {"OMPI_MCA_memory": "^patcher"} if old else {}  # else finalize crashes
    if os.geteuid() == 0:
        settings |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    if not local:
        return settings
    settings |= {"OMPI_MCA_mpi_yield_when_idle": "1", "UCX_TLS": "sm,self"}
    if old:
        settings |= {
            "OMPI_MCA_rmaps_base_oversubscribe": "1",
            "OMPI_MCA_hwloc_base_binding_policy": "none",
            "OMPI_MCA_btl": "self,vader",
            "OMPI_MCA_oob_tcp_if_include": "lo",
        }
    else:
        settings |= {
            "PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe",
            "PRTE_MCA_hwloc_default_binding_policy": "none",
            "OMPI_MCA_btl": "self,sm",
        }
    if scratch:  # a killed job cannot remove its segments, so keep them where we do
        settings[f"OMPI_MCA_btl_{'vader' if old else 'sm'}_backing_directory"] = str(scratch)
    return settings
