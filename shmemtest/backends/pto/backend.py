"""Backend `pto`: PTO's tile instructions, on the CPU simulator that comes with its headers."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from shmemtest.backends.base import Job, Library, Processes, Settings
from shmemtest.backends.memory_file import memory_file
from shmemtest.backends.native.dialect import Compiler, Dialect
from shmemtest.backends.native.tools import Tools, find_command, wrapped
from shmemtest.backends.pto.syntax import STAGING, PtoSyntax
from shmemtest.backends.recipe import Recipe
from shmemtest.errors import BadInput, Unavailable
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import TILE_TYPES
from shmemtest.plan.routines import FAMILIES, Routine

_HERE = Path(__file__).parent
_ADVICE = (
    "clone https://github.com/hw-native-sys/pto-isa, read its licence, "
    "and name the folder with --option root=DIR"
)
# With its limit on polls, the simulator's TWAIT gives up on a slow peer and returns.
_NO_POLL_LIMIT = {"PTO_CPU_SIM_TWAIT_MAX_SPINS": "0"}
_TEAMS = 32
_TYPES = tuple(name for name in TILE_TYPES if name != "bfloat16")  # there, an alias of half
_TILE_INSTRUCTIONS = {
    "tile_put": "TPUT",
    "tile_put_add": "TPUT<AtomicAdd>",
    "tile_get": "TGET",
    "tile_broadcast": "TBROADCAST",
    "tile_gather": "TGATHER",
    "tile_scatter": "TSCATTER",
    "tile_sum_reduce": "TREDUCE(Sum)",
    "tile_min_reduce": "TREDUCE(Min)",
    "tile_max_reduce": "TREDUCE(Max)",
}
_SUPPLIED = (
    "team_split_strided",
    "team_destroy",
    "team_sync",
    "team_barrier",
    "sync_all",
    "barrier_all",
    "quiet",
    "fence",
    "my_pe",
    "n_pes",
)


def _contract() -> Contract:
    names = {
        Routine(family, dtype, level="wg"): name
        for family, name in _TILE_INSTRUCTIONS.items()
        for dtype in _TYPES
    }
    for level in ("thread", "wg"):  # a run of bytes is a tensor of one row
        for verb in ("put", "get"):
            names[Routine(verb, "mem", level=level)] = f"T{verb.upper()}"
            names[Routine(f"{verb}_nbi", "mem", level=level)] = f"T{verb.upper()}_ASYNC"
    names[Routine("signal_op", level="thread")] = "TNOTIFY"
    names[Routine("signal_wait_until", level="thread")] = "TWAIT"
    for dtype in ("int", "int32"):
        names[Routine("wait_until", dtype, level="thread")] = "TWAIT"
        names[Routine("test", dtype, level="thread")] = "TTEST"
    for family in _SUPPLIED:
        for level in ("host", "thread", "wg"):
            if level in FAMILIES[family].levels:
                names[Routine(family, level=level)] = f"runner::{family}"
    whole_core = "a whole AI core issues PTO's tile instructions: use level wg"
    return Contract(
        names,
        withheld={f"thread:{name}": whole_core for name, f in FAMILIES.items() if f.tiled}
        | {"team=shared": "PTO has no shared team"},
        supplied=_SUPPLIED,
        waived_rules={"TILE-9": "PTO's CPU simulator adds with a plain loop, not atomically"},
        spaces=("heap", "private"),
        signal_type="int32",
        max_staging=(STAGING, STAGING),
        max_teams=_TEAMS,
        max_resident_groups=64,  # each is a host thread
        max_transfer=(1 << 31) - 1,  # it indexes with an int
    )


class Pto(Dialect):
    """Runs PTO's simulator in a process for each PE. Our runner adds the heap, teams and syncs."""

    name = "pto"
    summary = "PTO's tile instructions on its CPU simulator; needs the headers, and no device"
    options = {
        "root": "the pto-isa checkout, which holds include/pto",
        "cc": "a C++20 compiler, with any flags (default: c++)",
    }
    header, source = _HERE / "pto.hpp", _HERE / "pto.cpp"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if settings.launcher:
            raise BadInput("backend pto runs its PEs on this machine, so it takes no --launcher")

    def probe(self, *, to_run: bool = True) -> Library:
        contract = self.contract()
        return Library(
            "PTO",
            self._version(),
            contract,
            str(self._compiler.command[0]),
            device="CPU simulator",
            labels=dict.fromkeys(contract.levels, ("simulator",)),
            caveat="This is PTO's CPU simulator: results and timings say nothing of a device.",
        )

    def contract(self) -> Contract:
        return _contract()

    def compiler(self) -> Compiler:
        return self._compiler

    def unit(self, routine: Routine) -> str:
        """Give each type's TREDUCE a unit, since it compiles slowly. The rest share two units."""
        if routine.traits.verb == "reduce":
            return f"reduce_{routine.type}"
        return "tiles" if routine.traits.tiled else "basics"

    def expression(self, routine: Routine, name: str, arguments: Mapping[str, str]) -> str:
        function = name if routine.family in _SUPPLIED else f"issue::{routine.family}"
        return super().expression(routine, function, arguments)

    @contextmanager
    def launch(self, job: Job) -> Iterator[Processes]:
        heaps = memory_file("shmemtest-heaps")
        os.set_inheritable(heaps, True)
        try:
            yield Processes(
                self.runner(), environment={"SHMEMTEST_HEAPS": str(heaps), **_NO_POLL_LIMIT}
            )
        finally:
            os.close(heaps)

    def recipe(self, job: Job) -> Recipe:
        build = [*self._command(), "-pthread", "repro.cpp", "-o", "repro"]
        launch = wrapped("./repro", self.settings.wrap)
        homes = {"PTO_HOME": str(self._root)}
        return Recipe(PtoSyntax(), self.contract(), build, launch, _NO_POLL_LIMIT, homes=homes)

    @cached_property
    def _root(self) -> Path:
        if "root" not in self.settings.options:
            raise Unavailable(f"needs PTO's headers; {_ADVICE}")
        root = Path(self.settings.options["root"]).expanduser().absolute()
        if not os.path.isfile(root / "include/pto/cpu/comm/TReduce.hpp"):
            raise Unavailable(f"no PTO simulator (include/pto/cpu/comm) in {root}; {_ADVICE}")
        return root

    @cached_property
    def _compiler(self) -> Compiler:
        return Compiler(self._command(f"-DSTAGING={STAGING}", f"-DMAX_TEAMS={_TEAMS}"))

    def _command(self, *definitions: str) -> tuple[str, ...]:
        include = ("-isystem", str(self._root / "include"))
        program, *flags = find_command(
            self.settings.options.get("cc", "c++"), "compiler", "install g++ 12+ or clang 15+"
        )
        ours = ("-O1", "-D__CPU_SIM", *definitions)
        return (program, *_language_flags([program, *flags]), *ours, *include, *flags)

    def _version(self) -> str:
        stated = self._root / "version.cmake"
        text = stated.read_text(errors="replace") if os.path.isfile(stated) else ""
        found = re.search(r'VERSION "([^"]+)"', text)
        return found[1] if found else ""


def _language_flags(compiler: list[str]) -> list[str]:
    _, macros = Tools({}).run([*compiler, "-dM", "-E", "-x", "c++", os.devnull])
    gcc = re.search(r"__GNUC__ (\d+)", macros)
    if not gcc or "__clang__" in macros:
        return ["-std=c++20"]
    if int(gcc[1]) >= 13:
        return ["-std=c++23"]  # as C++20, its exp(half) is ambiguous
    return ["-std=c++20", "-DTCOLREDUCEIDX_CPU_HPP"]  # skips a header that g++ 12 rejects
