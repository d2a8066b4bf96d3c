"""Backend `nvshmem`: NVSHMEM from the host, on streams, and in kernels at every level."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from shmemtest.backends.base import Job, Library, Processes
from shmemtest.backends.gpu.backend import BENCH_WORKGROUPS, Device, GpuBackend
from shmemtest.backends.native.tools import (
    heap_setting,
    startup_variables,
    unless_set,
    wrap_variables,
)
from shmemtest.backends.nvshmem import installation, limits, mps
from shmemtest.backends.nvshmem.names import (
    CALLED_BY_THE_RUNNER,
    SUFFIXES,
    declared_tile_names,
    name_of,
)
from shmemtest.backends.nvshmem.stack import has_gdrcopy, is_on, stack
from shmemtest.backends.nvshmem.syntax import MPS, NvshmemSyntax
from shmemtest.backends.recipe import Recipe
from shmemtest.errors import BadInput, Unusable
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import Startup
from shmemtest.plan.dtypes import DTYPES, HALF_TYPES, SIZED_TYPES
from shmemtest.plan.routines import DEVICE_LEVELS, FAMILIES, LEVELS, Routine, every_routine
from shmemtest.suite.sizes import parse_size

_HERE = Path(__file__).parent
_BOOTSTRAPS = {
    "uid": {},
    "default": {},
    "mpi": {"NVSHMEM_BOOTSTRAP": "MPI"},
    "pmi": {"NVSHMEM_BOOTSTRAP": "PMI", "NVSHMEM_BOOTSTRAP_PMI": "PMI"},
    "pmi2": {"NVSHMEM_BOOTSTRAP": "PMI", "NVSHMEM_BOOTSTRAP_PMI": "PMI-2"},
    "pmix": {"NVSHMEM_BOOTSTRAP": "PMI", "NVSHMEM_BOOTSTRAP_PMI": "PMIX"},
}
_TILE_TYPES = ("float", *HALF_TYPES)
_HALF_ONLY = ("tile_min_reduce", "tile_max_reduce")  # as its manual says
_TEAMS, _RAISED_TEAMS = 16, 64
_PREDEFINED_TEAMS = 9
_SHARED_BYTES = 32 << 10  # of the 48 KiB that a block gets unasked
_TAKING_TURNS = 300  # calls in a long run, where each waits for a time slice
_COPIES = 16  # with multicast, it makes this many copies of each team, and exits if it cannot
_PARTS = 3  # a team that spans hosts comes with one for its host, and one that crosses the hosts
_UNTRIED = {  # features never run on hardware, by a family that shows that the library has them
    "tile_allgather": "native tile collectives",
    "give_smem": "lent shared memory",
}
_EXPRESSIONS = {  # calls whose C arguments differ from the routine table's
    "give_smem": "[] {{ __shared__ __align__(128) char lent[32768]; {name}(lent, 32768); }}()",
    "team_get_uniqueid": "{name}((nvshmemx_team_uniqueid_t *){id})",
    "team_init": (
        "[&] {{ nvshmem_team_config_t by_id = NVSHMEM_TEAM_CONFIG_INITIALIZER; "
        "by_id.uniqueid = {id}; "
        "return {name}({team_out}, &by_id, NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID, {size}, {rank}); }}()"
    ),
    "qp_create": (
        "[&] {{ int *made, refused = {name}({count}, &made); "
        "if (!refused) memcpy({qps}, made, sizeof *made * {count}); return refused; }}()"
    ),
}


class Nvshmem(mps.MpsBackend, GpuBackend):
    """Builds with nvcc. The installed headers and the way PEs share GPUs decide its contract."""

    name = "nvshmem"
    summary = "NVIDIA's NVSHMEM: host, stream and kernels, on one GPU or many"
    variables = ("NVSHMEM_", "NCCL_", "UCX_", "FI_")
    options = {
        "root": "the folder with include and lib (default: $NVSHMEM_HOME, the wheel, or /usr)",
        "cc": "the compiler, with any flags (default: nvcc)",
        "arch": "what to compile for, such as sm_90 (default: the first GPU)",
        "mps": "off; on: start a private MPS daemon; running: use the one that is running",
        "share": "on or off: whether PEs share GPUs (default: on with one GPU, or with MPS)",
        "bootstrap": "uid (default); or with a launcher: default, mpi, pmi, pmi2, pmix",
        "reach": "direct: loads and stores reach every PE; or network (default: if the launch "
        "may span hosts, or P2P is disabled)",
        "gdrcopy": "on or off: whether the PEs' hosts have GDRCopy (default: as this host)",
        "nvls": "on or off: native tile collectives (default: where the GPUs have multicast)",
        "tma": "off, or on: let it copy through shared memory that a kernel lends it",
        "optimise": "timed (default), or all: also optimise collectives that are not timed",
    }
    start_seconds, call_seconds, lone_thread_seconds = 2.0, 2e-5, 5e-7
    harmless_options = ("mps", "share", "bootstrap", "reach", "gdrcopy", "nvls", "tma", "optimise")
    source = _HERE / "nvshmem_dialect.cpp"
    headers = (_HERE / "nvshmem_dialect.h", _HERE / "nvshmem_tiles.h")
    assumed_device = Device(0, "", "sm_90", 64, 32)
    elements = {"bfloat16": "__nv_bfloat16"}
    ptx_flags = ("-ptx",)
    mps_choices = ("off", "on", "running")

    def probe(self, *, to_run: bool = True) -> Library:
        self._check_options()
        device = self.find_device(to_run=to_run)
        self._installation.check_compiler(self._cuda[0])
        if to_run and self._mps == "on":
            mps.control_program()
        if to_run and self._transport == "ucx" and self._lacks_gdrcopy:
            raise Unusable(
                "NVSHMEM cannot start over UCX without GDRCopy, which is disabled or not on this "
                "host; if the PEs' hosts have it, pass --option gdrcopy=on"
            )
        return Library(
            "NVSHMEM",
            ".".join(map(str, self._version)),
            self.contract,
            shlex.join(self.compiler),
            self.settings.launcher or "",
            str(device),
            labels=dict.fromkeys(LEVELS, ("shared GPU",)) if self._shared else {},
            caveat=self._caveat,
            timed="one-sided" if self._time_sliced else "all",
            max_pes=None if self._shared else self.pe_per_gpu("pass --option mps=on or share=on"),
            stack=self._stack if to_run else {},
        )

    @property
    def _caveat(self) -> str:
        families = {routine.family for routine in self.contract.names}
        untried = [what for family, what in _UNTRIED.items() if family in families]
        untried += ["any call over a network"] if self._over_a_network else []
        text = ", ".join(untried)
        return text and f"Our tests of these have not yet run on hardware: {text}."

    @cached_property
    def _stack(self) -> dict[str, str]:
        settings = self.with_env(self.launch_environment(1), Startup())
        settings |= wrap_variables(self.settings.wrap)
        return stack(settings, shared=self._shared)

    def _check_options(self) -> None:
        launcher = self.settings.launcher
        if self._bootstrap not in ("uid", "default") and not launcher:
            raise BadInput(
                f"bootstrap={self._bootstrap} needs a launcher: --launcher 'CMD {{pes}}'"
            )
        if self._mps != "off" and self.settings.options.get("share", "").lower() == "off":
            raise BadInput("option mps is for PEs that share a GPU, so it rules out share=off")
        for switch in ("share", "gdrcopy", "nvls", "tma"):
            self.choice(switch, ("on", "off"))
        self.choice("reach", ("direct", "network"))
        self.choice("optimise", ("timed", "all"))

    @contextmanager
    def launch(self, job: Job) -> Iterator[Processes]:
        environment = self._environment(job) | startup_variables(job.startup)
        if self._time_sliced:
            environment["SHMEMTEST_TAKING_TURNS"] = "1"
        if self._over_a_network:
            environment["SHMEMTEST_OVER_A_NETWORK"] = "1"
        environment |= self._client_variables()
        yield self.processes(job.pes, environment, by_id=self._bootstrap == "uid")

    def recipe(self, job: Job) -> Recipe:
        by_id = self._bootstrap == "uid"
        syntax = NvshmemSyntax(expression=self.expression, by_id=by_id)
        prelude = MPS if self._mps == "on" else ()
        recipe = self._recipe(syntax, job.pes, self._environment(job), prelude)
        return recipe._replace(homes={"NVSHMEM_HOME": str(self.root)})

    def _environment(self, job: Job) -> dict[str, str]:
        environment = self.launch_environment(job.pes)
        if job.startup.teams:
            environment |= unless_set(self._room_for(job.startup.teams))
        if self._shared and not self._over_a_network and not job.startup.alone:
            # Without a network, the proxy thread only polls for a global exit, on a whole core.
            environment |= unless_set({"NVSHMEM_DISABLE_LOCAL_ONLY_PROXY": "1"})
        return environment | {"NVSHMEM_SYMMETRIC_SIZE": heap_setting(job)}

    def launch_environment(self, pes: int) -> dict[str, str]:
        settings = {"NVSHMEM_DISABLE_NCCL": "1"}  # test NVSHMEM's own collectives
        if not self.settings.launcher:
            settings["NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME"] = "lo"
            if self.device.count == 1 and not self._is_on("NVSHMEM_DISABLE_P2P"):
                settings["NVSHMEM_REMOTE_TRANSPORT"] = "none"
        if self._mps != "off":
            settings |= mps.equal_shares(pes, self.device.count)
        if self._may_multicast or self.settings.launcher:
            settings |= self._room_for(2 * _TEAMS + 1)  # a tester tries to run out of teams
        if self._tma:
            settings["NVSHMEM_TMA_POLICY"] = "ENABLE"
        # Not an rpath, which would tie a cached runner to one path.
        inherited = os.environ.get("LD_LIBRARY_PATH")
        found = {"LD_LIBRARY_PATH": f"{self._lib}:{inherited}" if inherited else str(self._lib)}
        return unless_set(settings) | _BOOTSTRAPS[self._bootstrap] | found

    def _room_for(self, teams: int) -> dict[str, str]:
        """Return the limit under which NVSHMEM holds so many teams, beside those of its own."""
        slots = _PARTS if self.settings.launcher else 1
        if self._may_multicast:  # its manual allows for 48 internal teams with each new one
            copies = self._variables.get("NVSHMEM_MAX_CTAS", "")
            slots = 1 + _PARTS * (int(copies) if copies.isdecimal() else _COPIES)
        return {"NVSHMEM_MAX_TEAMS": str(slots * (teams + _PREDEFINED_TEAMS))}

    @property
    def _variables(self) -> dict[str, str]:
        return self.environ | wrap_variables(self.settings.wrap)

    def _is_on(self, variable: str) -> bool:
        return is_on(self._variables, variable)

    @property
    def _bootstrap(self) -> str:
        return self.choice("bootstrap", tuple(_BOOTSTRAPS))

    def _switch(self, key: str, *, default: bool) -> bool:
        return self.choice(key, ("on", "off") if default else ("off", "on")) == "on"

    @property
    def _shared(self) -> bool:
        alone = self.device.count == 1 and not self.settings.launcher
        return self._switch("share", default=alone or self._mps != "off")

    @property
    def _time_sliced(self) -> bool:
        """Whether PEs share a GPU without MPS, so that only one of them runs at a time."""
        return self._shared and self._mps == "off"

    @property
    def _tma(self) -> bool:
        return self._switch("tma", default=False)

    @property
    def _may_multicast(self) -> bool:
        """Whether the GPUs may have multicast. If we see no GPU, we assume that they do."""
        if self._shared or self._is_on("NVSHMEM_DISABLE_NVLS"):
            return False
        if self.device.count:
            return self.device.multicast
        return not re.fullmatch(r"\w+_[1-8]\d", self.device.arch)  # it came with sm_90

    @property
    def _nvls(self) -> bool:
        on_login_node = bool(self.settings.launcher) and not self.device.count
        several = self.device.count > 1 or on_login_node
        return self._switch("nvls", default=self._may_multicast and several)

    # The network

    @property
    def _over_a_network(self) -> bool:
        """Whether there may be PEs that loads and stores do not reach. If we take it that there are
        none, the runner makes sure as it starts."""
        if "reach" in self.settings.options:
            return self.choice("reach", ("direct", "network")) == "network"
        return self._is_on("NVSHMEM_DISABLE_P2P") or bool(self.settings.launcher)

    @property
    def _transport(self) -> str:
        return self._variables.get("NVSHMEM_REMOTE_TRANSPORT", "ibrc").lower()

    @cached_property
    def _lacks_gdrcopy(self) -> bool:
        """Whether atomics go over a transport that needs GDRCopy for them, and cannot have it."""
        needed = self._transport in ("ibrc", "ucx") and not self._is_on("NVSHMEM_IB_ENABLE_IBGDA")
        if not (self._over_a_network and needed):
            return False
        if self._is_on("NVSHMEM_DISABLE_GDRCOPY"):
            return True
        if "gdrcopy" in self.settings.options:
            return not self._switch("gdrcopy", default=True)
        return not has_gdrcopy(self._variables)

    # The installation

    @cached_property
    def _installation(self) -> installation.Installation:
        given = self.settings.options.get("root") or self.environ.get("NVSHMEM_HOME")
        return installation.find(given, lambda: self._cuda[0])

    @property
    def root(self) -> Path:
        return self._installation.root

    @property
    def include_flags(self) -> list[str]:
        return [f"-I{self._installation.include}"]

    @cached_property
    def _lib(self) -> Path:
        return self._installation.lib

    @cached_property
    def _version(self) -> tuple[int, ...]:
        return self._installation.version

    @cached_property
    def _cuda(self) -> tuple[int, ...]:
        """The compiler's version of CUDA, or zeros if it does not tell."""
        release = re.search(r"release (\d+)\.(\d+)", self.compiler_version)
        return tuple(map(int, release.groups())) if release else (0, 0)

    @cached_property
    def compiler(self) -> list[str]:
        home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
        return self.find_compiler("nvcc", home, "the CUDA toolkit")

    def flags(self, arch: str) -> list[str]:
        # NVSHMEM's own limit on registers. With more, only half as many threads are resident.
        return ["-std=c++17", "-O2", "-rdc=true", f"-arch={arch}", "-maxrregcount=32"]

    @property
    def quick_flags(self) -> tuple[str, ...]:
        if self.choice("optimise", ("timed", "all")) == "all":
            return ()
        return ("-Ofc=max",) if self._cuda >= (12, 9) else ("-Xptxas=-O0",)

    def libraries(self) -> list[str]:
        # The wheel has no libnvshmem_host.so without a version.
        return [f"-L{self._lib}", "-lnvshmem_device", "-l:libnvshmem_host.so.3"]

    def library_files(self) -> Iterable[Path]:
        include = self._installation.include
        headers = (path for path in include.rglob("*") if path.suffix in (".h", ".hpp", ".cuh"))
        return [*headers, self._lib / "libnvshmem_device.a"]

    # The routines

    @cached_property
    def contract(self) -> Contract:
        names = self._declared_routines() | self._tile_routines()
        withheld = dict(limits.ALWAYS)
        if self._time_sliced:
            withheld |= limits.WITHOUT_MPS
        if not self._tma and Routine("give_smem", level="wg") in names:
            withheld |= limits.WITHOUT_TMA
        if self._over_a_network:
            withheld |= limits.OVER_A_NETWORK
        if self._lacks_gdrcopy:
            withheld |= limits.WITHOUT_GDRCOPY
        if (3, 5) <= self._version < (3, 10):
            withheld |= limits.CAPTURED_SIGNALS
        why_withheld = Contract({}, withheld=withheld).why_withheld
        offered = {routine: name for routine, name in names.items() if not why_withheld(routine)}
        declared = declared_tile_names(self._version).union(*self._declared_names)
        scratch = parse_size(self.environ.get("NVSHMEM_REDUCE_SCRATCH_SIZE", "512K"))
        # Its examples call a put and a collective straight after each thread's own store. Nothing
        # of the kind is shown for tiles, and its alltoall does not wait for the group.
        plain = [family for family in FAMILIES.values() if not family.tiled]
        return Contract(
            offered,
            "1.3",
            withheld,
            beyond_table=tuple(sorted(declared - {*offered.values(), *CALLED_BY_THE_RUNNER})),
            waived_rules=limits.WAIVED_OVER_A_NETWORK if self._over_a_network else {},
            spaces=("heap", "private"),
            tile_dimensions=(2,),
            tile_unit_stride="same",
            tile_row_multiple=4,
            tile_min_members=2,
            tile_needs_multicast=True,
            max_teams=_TEAMS,
            raised_teams=0 if self._may_multicast else _RAISED_TEAMS,
            max_resident_groups=self.device.processors,
            pes_share_device=self._shared,
            syncs_on_entry=tuple(f.name for f in plain if f.verb != "alltoall"),
            syncs_on_exit=tuple(family.name for family in plain),
            wave_size=32,
            shared_bytes=0 if self._over_a_network else _SHARED_BYTES,
            launch_shapes=True,
            several_streams=True,
            graphs=not self._time_sliced,  # there, a barrier on a stream waits on the host
            max_reducescatter=scratch // 2,
            bench_workgroups=BENCH_WORKGROUPS,
            compiles_kernels=True,
            long_run=_TAKING_TURNS if self._time_sliced else Contract.long_run,
            large_heap=True,
        ).with_process_calls(device=True)

    @cached_property
    def _declared_names(self) -> tuple[set[str], set[str]]:
        """The functions that the headers declare for the host, and those for the device."""
        header = self._installation.include / "nvshmem_host.h"
        on_host, on_device = (
            set(self.read_header(header, r"\b(nvshmemx?_\w+)\s*\(", "-x", language))
            for language in ("c++", "cu")
        )
        return on_host, on_device

    def _declared_routines(self) -> dict[Routine, str]:
        on_host, on_device = self._declared_names
        names = {}
        for level in LEVELS:
            declared = on_device if level in DEVICE_LEVELS else on_host
            for routine in every_routine(level):
                # All five sizes are documented together, so one that is missing is a defect.
                sibling = routine._replace(type="bits8") if routine.type in SIZED_TYPES else routine
                if name_of(sibling) in declared and not routine.traits.openshmem_only:
                    names[routine] = name_of(routine)
        return names

    def _tile_routines(self) -> dict[Routine, str]:
        recent = self._version >= (3, 5)
        transfers = ("put", "get") if recent else ()
        verbs = {f"tile_{verb}": f"tile_{verb}" for verb in transfers}
        if self._nvls:
            verbs["tile_allgather"] = "tile_allgather"
            if recent:
                verbs["tile_broadcast"] = "tile_broadcast"
            rooted = "rooted_reduce" if recent else "reduce"  # from 3.5, `reduce` is the all-reduce
            for op in ("sum", "min", "max"):
                verbs[f"tile_{op}_reduce"] = f"tile_{op}_{rooted}"
        by_warpgroup = {
            Routine(
                f"tile_warpgroup_{verb}", dtype, False, "wg"
            ): f"nvshmemx::tile_{verb}_warpgroup"
            for verb in transfers
            for dtype in _TILE_TYPES
        }
        return by_warpgroup | {
            Routine(family, dtype, False, level): f"nvshmemx::{verb}{SUFFIXES[level]}"
            for level in DEVICE_LEVELS
            for family, verb in verbs.items()
            for dtype in (HALF_TYPES if family in _HALF_ONLY else _TILE_TYPES)
        }

    def expression(self, routine: Routine, arguments: dict[str, str]) -> str:
        name, values = self.contract.names[routine], list(arguments.values())
        if routine.family == "team_get_config":  # it takes no mask, and returns nothing
            return f"({name}({values[0]}, {values[1].split(', ')[-1]}), 0)"
        if routine.family in _EXPRESSIONS:
            return _EXPRESSIONS[routine.family].format(name=name, **arguments)
        if routine.traits.tiled:
            verb = routine.traits.verb.removeprefix("warpgroup_")
            calls = [name]
            if "team" in arguments:
                calls.append(f"nvshmemx::tile_collective_wait{SUFFIXES[routine.level]}")
            if verb == "reduce":
                calls.append(name_of(Routine("team_sync", level=routine.level)))
            element = self.elements.get(routine.type, DTYPES[routine.type].c_type)
            return f"TILE_{verb.upper()}({', '.join([*calls, element, *values])})"
        if routine.level == "stream":
            values.append("stream")
        return f"{name}({', '.join(values)})"
