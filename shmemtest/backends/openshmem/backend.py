"""Backend `openshmem`: any OpenSHMEM library that has a compiler wrapper and a launcher."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from shmemtest.backends.base import (
    AS_MANY_AS_FIT,
    Job,
    Library,
    LocalProcesses,
    Processes,
    Progress,
)
from shmemtest.backends.native import tools
from shmemtest.backends.native.build import probe_facts
from shmemtest.backends.native.cache import digest
from shmemtest.backends.native.dialect import Compiler, Dialect
from shmemtest.backends.native.snippets import compile_errors
from shmemtest.backends.native.sources import Unit
from shmemtest.backends.native.tools import Tools, find_command, needed_command, wrapped
from shmemtest.backends.openshmem import names
from shmemtest.backends.openshmem.spellings import other_names, overloads_in
from shmemtest.backends.openshmem.stack import loaded
from shmemtest.backends.ranks import allocation_spans_hosts
from shmemtest.backends.recipe import Recipe, Syntax
from shmemtest.errors import Unusable
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import Snippet
from shmemtest.plan.routines import Routine

_HERE = Path(__file__).parent
_ADVICE = (
    "install a library (Debian: apt install openmpi-bin libopenmpi-dev), "
    "name its folder with --option root=DIR, "
    "or, if it has no oshcc, as on a Cray, pass --option cc=cc --launcher 'srun -n {pes}'"
)
_SESSION_WORDS = ("CTX_SESSION_BATCH", "CTX_SESSION_TOTAL_OPS", "ctx_session_config_t")
_OVER_TCP = 4200  # calls in a long run, where each takes a hundred times as long
_FLAGS = (
    "-O2",
    "-Wno-deprecated-declarations",
    "-Werror=implicit-function-declaration",
    "-Werror=incompatible-pointer-types",
)


class OpenShmem(Dialect):
    """Builds with oshcc and launches with oshrun. The library's headers decide its contract."""

    name = "openshmem"
    summary = "Any OpenSHMEM library, such as Open MPI or Sandia OpenSHMEM"
    options = {
        "root": "the folder that holds bin/oshcc and bin/oshrun",
        "cc": "the compiler wrapper, with any flags (default: oshcc; on a Cray: cc)",
        "version": "hold the library to 1.4, 1.5 or 1.6 rather than the version it claims",
    }
    harmless_options = ("version",)
    variables = (
        *("SHMEM_", "SMA_", "OMPI_MCA_", "OSHMEM_MCA_", "PRTE_MCA_", "PMIX_MCA_"),
        *("UCX_", "UCC_", "FI_", "MV2_", "MVP_", "XT_SYMMETRIC_"),
    )
    header, source = _HERE / "openshmem.h", _HERE / "openshmem.c"
    _timed: frozenset[Routine] = frozenset()

    def probe(self, *, to_run: bool = True) -> Library:
        facts, vendor = self._facts, self._facts["vendor"]
        if "open_mpi" in facts:
            name, version = "Open MPI", facts["open_mpi"]
        else:
            name, version = vendor, self._packaged_version()
        launcher = self.settings.launcher or (shlex.join(self._oshrun) if to_run else "")
        if to_run:
            self.launcher(1)
        stack = self._stack if to_run else {}
        has_scans = Routine("sum_inscan", "int") in self._early_names
        if vendor.startswith("Sandia") and version == "1.5.3" and has_scans:
            version += "+main"  # its main branch keeps that number; only the scans tell them apart
        caveat = self._launcher_caveat if to_run else ""
        compiler = shlex.join(self.oshcc)
        return Library(
            name, version, self._contract, compiler, launcher, caveat=caveat, stack=stack
        )

    @cached_property
    def _stack(self) -> dict[str, str]:
        settings = self.launch_environment() | dict(self.settings.env)
        settings |= tools.wrap_variables(self.settings.wrap)
        return loaded(self._toolchain, settings, open_mpi="open_mpi" in self._facts)

    def contract(self) -> Contract:
        return self._contract

    def compiler(self) -> Compiler:
        held = "version" in self.settings.options
        early = any(name.startswith("shmemx_") for name in self._early_names.values())
        switches = (f"-DHELD_TO_1_4={int(held)}", f"-DEARLY_NAMES={int(early)}")
        return Compiler([*self.oshcc, *_FLAGS, *switches], ["-ldl"])

    def unit(self, routine: Routine) -> str:
        return routine.traits.kind if routine.spelling == "typed" else routine.spelling

    def will_time(self, routines: Collection[Routine]) -> None:
        self._timed = frozenset(routines)

    def _adjust_unit(self, unit: Unit) -> Unit:
        spelling = unit.routines[0].spelling
        if spelling == "typed":
            return unit
        is_timed = not self._timed.isdisjoint(unit.routines)
        unit = unit._replace(flags=() if is_timed else ("-O0",), optional=True)
        if spelling == "vendor":
            return unit._replace(flags=(*unit.flags, "-DVENDOR_NAMES"))
        if spelling == "cxx":  # the cache's key covers only what C sees of the headers
            flags = (*unit.flags, "-fno-exceptions", f"-DHEADERS={digest(self._headers['cpp'])}")
            return unit._replace(filename="calls.cpp", flags=flags)
        return unit

    def refusals(self, snippets: Collection[Snippet]) -> dict[Snippet, str]:
        return compile_errors(self.oshcc, self.compiler_environment, snippets)

    def build(self, routines: Collection[Routine], progress: Progress) -> dict[Routine, str]:
        # Build every typed routine: they compile quickly, and one runner then serves many runs.
        typed = (routine for routine in self._contract.names if routine.spelling == "typed")
        return super().build({*typed, *routines}, progress)

    @contextmanager
    def launch(self, job: Job) -> Iterator[Processes]:
        scratch = job.scratch if self._local else None
        environment = self.launch_environment(scratch) | self._heap_settings(job)
        environment |= tools.startup_variables(job.startup)
        kind = LocalProcesses if self._local else Processes
        yield kind(self.runner(), self.launcher(job.pes), environment)

    def recipe(self, job: Job) -> Recipe:
        has_invalid = self._facts["claims"] >= "1.5"
        spellings = {} if has_invalid else {"CTX_INVALID": "(shmem_ctx_t)0"}
        if self._early_names.get(Routine("ctx_session_start"), "").startswith("shmemx_"):
            spellings |= {word: Syntax("shmemx").name(word) for word in _SESSION_WORDS}
        syntax = Syntax(spellings=spellings)
        settings = {key: os.environ.get(key, value) for key, value in self._settings(None).items()}
        return Recipe(
            syntax,
            self._contract,
            _build_line(self.oshcc, job),
            wrapped("./repro", self.settings.wrap),
            self.compiler_environment | settings | self._heap_settings(job),
            launcher=self.launcher(job.pes),
        )

    def _heap_settings(self, job: Job) -> dict[str, str]:
        """Set the heap size. Open MPI 4 ignores the standard variable, so set its own as well,
        unless the case tests the standard one."""
        settings = {"SHMEM_SYMMETRIC_SIZE": tools.heap_setting(job)}
        if self._facts.get("open_mpi", "").startswith("4.") and not job.startup.heap_size:
            settings["SHMEM_SYMMETRIC_HEAP_SIZE"] = settings["SHMEM_SYMMETRIC_SIZE"]
        return settings

    def launcher(self, pes: int) -> list[str]:
        return super().launcher(pes) or [*self._oshrun, "-np", str(pes)]

    def launch_environment(self, scratch: Path | None = None) -> dict[str, str]:
        """Return the variables that the library needs to start, less those that the user has
        set."""
        return tools.unless_set(self._settings(scratch))

    @property
    def workarounds(self) -> dict[str, str]:
        is_old = self._facts.get("open_mpi", "").startswith("4.")
        return {"OMPI_MCA_memory": "^patcher"} if is_old else {}  # else finalize crashes

    @property
    def launches_at_once(self) -> int:
        return AS_MANY_AS_FIT if self._local else 1

    @property
    def _local(self) -> bool:
        """Whether all PEs are sure to start on this host."""
        return not self.settings.launcher and not allocation_spans_hosts()

    def _settings(self, scratch: Path | None) -> dict[str, str]:
        local = self._local
        settings: dict[str, str] = {}
        if "open_mpi" in self._facts:
            settings = _open_mpi_settings(self._facts["open_mpi"], local, scratch)
        elif self._facts["vendor"].startswith("Sandia") and local:
            settings = {"SHMEM_OFI_PROVIDER": "tcp;ofi_rxm", "FI_TCP_IFACE": "lo"}
            if hydra := shutil.which("mpiexec.hydra"):  # its oshrun might pick Open MPI's
                settings["OSHRUN_LAUNCHER"] = f"{hydra} -launcher fork -iface lo"
        return settings

    @cached_property
    def oshcc(self) -> list[str]:
        if "cc" in self.settings.options:
            return find_command(self.settings.options["cc"], "compiler", "check --option cc")
        return find_command("oshcc", "compiler", _ADVICE, self._programs)

    @cached_property
    def compiler_environment(self) -> dict[str, str]:
        """Point conda's Open MPI at the system's compiler, since the one it names is not
        installed."""
        shown, command = Tools({}).run([self.oshcc[0], "--showme:command"])
        if shown and command.strip() and not shutil.which(command.split()[0]):
            return {"OSHMEM_CC": needed_command("cc", "C compiler", "install gcc")[0]}
        return {}

    @property
    def _programs(self) -> Path | None:
        root = self.settings.options.get("root")
        return Path(root).expanduser() / "bin" if root else None

    @property
    def _launcher_folder(self) -> Path | None:
        beside = Path(self.oshcc[0]).parent
        return self._programs or (beside if (beside / "oshrun").exists() else None)

    @cached_property
    def _oshrun(self) -> list[str]:
        advice = "name one with --launcher 'CMD {pes}'"
        return needed_command("oshrun", "launcher", advice, self._launcher_folder)

    @property
    def _launcher_caveat(self) -> str:
        if self.settings.launcher or self._launcher_folder:
            return ""
        return (
            f"The launcher {self._oshrun[0]} comes from the PATH, as there is no oshrun beside "
            f"{self.oshcc[0]}. If it is another library's, pass --launcher."
        )

    @cached_property
    def _facts(self) -> dict[str, str]:
        """What openshmem_probe.c prints: the vendor, the claimed version and some constants."""
        facts, error = probe_facts(self._toolchain, _HERE / "openshmem_probe.c")
        if not facts:
            raise Unusable(f"a program built by {self.oshcc[0]} fails: {error}")
        return facts

    @cached_property
    def _early_names(self) -> dict[Routine, str]:
        return names.early_names(self._declared)

    @cached_property
    def _headers(self) -> dict[str, str]:
        """The preprocessed headers as C and as C++ see them, under the keys `c` and `cpp`."""
        read = partial(names.read_headers, self.oshcc, self.compiler_environment)
        with ThreadPoolExecutor() as pool:
            return dict(zip(("c", "cpp"), pool.map(read, ("c", "cpp")), strict=True))

    @cached_property
    def _declared(self) -> set[str]:
        return names.declared_names(self._headers["c"])

    @cached_property
    def _contract(self) -> Contract:
        facts = self._facts
        version = self.choice("version", (facts["claims"], "1.4", "1.5", "1.6"))
        early = self._early_names if facts["claims"] < names.NEWEST else {}
        typed = names.offered_names(self._declared, version) | names.standard_names(version) | early
        overloads = overloads_in(self._headers["cpp"]) if self._headers["cpp"] else None
        c11 = names.is_c11(self._headers["c"])
        every = typed | other_names(typed, version, self._declared, c11=c11, overloads=overloads)
        return Contract(
            every,
            version,
            c_headers=True,
            undeclared=tuple(sorted(set(every.values()) - self._declared)),
            beyond_table=tuple(sorted(self._declared.difference(every.values()))),
            threads=version >= "1.4",
            max_teams=8,
            sync_value=int(facts["sync_value"]),
            sync_size=int(facts["sync_size"]),
            sync_sizes={name: int(n) for name, n in facts.items() if name.endswith("_SYNC_SIZE")},
            work_size=int(facts["work_size"]),
            long_run=_OVER_TCP if self._over_tcp else Contract.long_run,
            large_heap=True,
        ).with_process_calls(mpi=self._links_mpi)

    @property
    def _links_mpi(self) -> bool:
        if "open_mpi" in self._facts or "mpi_header" not in self._facts:
            return "mpi_header" in self._facts
        try:
            return bool(probe_facts(self._toolchain, _HERE / "mpi_probe.c")[0])
        except Unusable:  # the header is that of an MPI which this compiler does not link
            return False

    @property
    def _over_tcp(self) -> bool:
        """Whether libfabric carries every call over TCP, as we tell Sandia's to on one host."""
        variables = self._settings(None) | self.environ
        return "tcp" in variables.get("SHMEM_OFI_PROVIDER", "")

    def _packaged_version(self) -> str:
        prefix = Path(self.oshcc[0]).parent.parent
        for description in sorted(prefix.glob("lib*/pkgconfig/*shmem*.pc")):
            text = description.read_text(errors="replace")
            if found := re.search(r"^Version:\s*(\S+)", text, re.MULTILINE):
                return found[1]
        return ""


def portable_recipe(job: Job) -> Recipe:
    """Return a recipe for whichever OpenSHMEM library is on the reader's PATH.

    The program needs version 1.5, unless the plan calls newer routines.
    """
    contract = Contract(names.standard_names(names.NEWEST), "1.5", threads=True, large_heap=True)
    build_line = _build_line(["oshcc"], job)
    return Recipe(
        Syntax(),
        contract.with_process_calls(mpi=True),
        build_line,
        ["./repro"],
        {"SHMEM_SYMMETRIC_SIZE": tools.heap_setting(job)},
        foreign=True,
        launcher=["oshrun", "-np", str(job.pes)],
    )


def _build_line(compiler: list[str], job: Job) -> list[str]:
    threads = ["-pthread"] if job.startup.threads else []
    return [*compiler, "-O2", *threads, "repro.c", "-o", "repro"]


def _open_mpi_settings(version: str, local: bool, scratch: Path | None) -> dict[str, str]:
    old = int(version.split(".")[0]) < 5
    settings: dict[str, str] = {}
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
    if scratch:  # a killed job cannot remove its segments, so put them in a folder that we remove
        settings[f"OMPI_MCA_btl_{'vader' if old else 'sm'}_backing_directory"] = str(scratch)
    return settings
