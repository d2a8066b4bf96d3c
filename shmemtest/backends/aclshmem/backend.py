"""Backend `aclshmem`: Huawei's ACLSHMEM. It has not yet run on hardware."""

import os
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from shmemtest.backends.base import Job, Library, Processes, Settings
from shmemtest.backends.native.build import Toolchain, probe_facts
from shmemtest.backends.native.cache import digest
from shmemtest.backends.native.dialect import Compiler, Dialect
from shmemtest.backends.native.tools import Tools, find_command
from shmemtest.errors import BadInput, Unavailable, Unusable
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import SIZED_TYPES
from shmemtest.plan.routines import FAMILIES, Routine, standard_name

_HERE = Path(__file__).parent
_ADVICE = (
    "install the CANN toolkit, build https://gitcode.com/cann/shmem, read their licence, "
    "and name the folders with --option root=DIR and --option cann=DIR"
)
_ENGINES = ("mte", "sdma", "roce")
_LEVELS = ("host", "stream")
_TYPE_ALIASES = {"int": "int32", "long": "int64"}  # the same C types, which many testers need
_INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
_TYPES = ("float", "double", "char", *_INTEGERS, *_TYPE_ALIASES)
_MOVES = ("put", "get", "put_nbi", "get_nbi", "put_signal", "put_signal_nbi")
_HOST_TYPES = {
    **dict.fromkeys(_MOVES, (*_TYPES, *SIZED_TYPES, "mem")),
    **dict.fromkeys(("iput", "iget"), (*_TYPES, *SIZED_TYPES)),
    **dict.fromkeys(("p", "g"), _TYPES),
    "wait_until": ("int32", "int64", "uint32", "uint64", *_TYPE_ALIASES),
}
_HOST_UNTYPED = (
    *("my_pe", "n_pes", "malloc", "calloc", "align", "free", "signal_wait_until"),
    *("team_split_strided", "team_split_2d", "team_destroy"),
    *("team_my_pe", "team_n_pes", "team_translate_pe"),
)
_SYNCS = {  # on the host, and on a stream, where there is only the barrier
    "barrier_all": ("aclshmem_barrier_all", "aclshmemx_barrier_all_on_stream"),
    "sync_all": ("aclshmem_sync_all", "aclshmemx_barrier_all_on_stream"),
    "team_barrier": ("aclshmem_barrier", "aclshmemx_barrier_on_stream"),
    "team_sync": ("aclshmem_sync", "aclshmemx_barrier_on_stream"),
}
_HANDLE_WAIT = "aclshmemx_handle_wait"
_QUEUED = ("put", "get", "iput", "iget", "p", "put_signal")  # these return before their kernel ends
_CALLED_BY_THE_RUNNER = (
    "aclshmemx_set_conf_store_tls",
    "aclshmemx_get_uniqueid",
    "aclshmemx_set_attr_uniqueid_args",
    "aclshmemx_init_attr",
    "aclshmem_finalize",
)


def _names(engine: str) -> dict[Routine, str]:
    """Return ACLSHMEM's name for each routine that it has with this data engine."""
    names = {Routine(family): f"aclshmem_{family}" for family in _HOST_UNTYPED}
    for family, types in _HOST_TYPES.items():
        for dtype in types:
            theirs = Routine(family, _TYPE_ALIASES.get(dtype, dtype))
            names[Routine(family, dtype)] = f"aclshmem_{standard_name(theirs)}"
    for family in ("put_signal", "put_signal_nbi"):
        names[Routine(family, "mem")] = f"aclshmemx_{standard_name(Routine(family, 'mem'))}"
    for routine in (
        *(Routine(family, "mem", level="stream") for family in ("put", "get")),
        *(Routine(family, level=at) for family in ("quiet", "signal_op") for at in _LEVELS),
        Routine("signal_wait_until", level="stream"),
    ):
        names[routine] = f"aclshmemx_{standard_name(routine)}_on_stream"
    for family, spellings in _SYNCS.items():
        for level, name in zip(_LEVELS, spellings, strict=True):
            # The ordinary barrier reads its peers' memory directly, which RoCE cannot.
            names[Routine(family, level=level)] = _HANDLE_WAIT if engine == "roce" else name
    names[Routine("team_wait", level="stream")] = _HANDLE_WAIT
    if engine == "roce":
        # Its put-with-signal always copies by MTE. Left out, it is composed of calls that use RoCE.
        return {routine: name for routine, name in names.items() if routine.family != "put_signal"}
    return names


def _withheld(engine: str) -> dict[str, str]:
    """Return what must not be used with this data engine, and why."""
    withheld = {"team=shared": "ACLSHMEM has no shared team"}
    if engine != "roce":
        withheld["team_wait"] = "handle_wait drains only RoCE: use --option engine=roce"
    if engine != "mte":
        reason = f"no quiet or barrier completes a non-blocking call over {engine}"
        withheld |= {family: reason for family in _MOVES if FAMILIES[family].nbi}
    if engine == "roce":
        withheld["sig_op=add"] = "RoCE cannot add to a signal"
        direct = "single elements and strides are not promised over RoCE"
        withheld |= dict.fromkeys(("p", "g", "iput", "iget"), direct)
    return withheld


def _contract(engine: str) -> Contract:
    withheld = _withheld(engine)
    waived = {"MEM-8": "ACLSHMEM takes its heap size as an attribute, not as a setting"}
    if engine != "mte":
        waived["ORD-3"] = f"quiet does not wait for the {engine} queue"
    return Contract(
        {
            routine: name
            for routine, name in _names(engine).items()
            if routine.family not in withheld
        },
        withheld=withheld,
        waived_rules=waived,
        spaces=("heap",) if engine == "roce" else ("heap", "private"),
        signal_type="int32",
        max_transfer=(1 << 32) - 1,  # its kernels take a 32-bit size
    )


class Aclshmem(Dialect):
    """Calls ACLSHMEM from the host and on streams. The data engine decides its contract."""

    name = "aclshmem"
    summary = "Huawei's ACLSHMEM, by its host and stream calls; not yet run on hardware"
    variables = ("SHMEM_", "ACLSHMEM_")
    options = {
        "root": "the folder that holds include/shmem.h and lib (default: $SHMEM_HOME_PATH/shmem)",
        "cann": "the CANN toolkit's folder (default: $ASCEND_HOME_PATH)",
        "cc": "a C++17 compiler, with any flags (default: c++)",
        "engine": "what moves the data: mte (default), sdma or roce",
        "bootstrap": "default (a store that PE 0 serves) or uid (a unique id that PE 0 makes)",
        "address": "HOST:PORT where PE 0 listens (default: a free port on loopback)",
    }
    harmless_options = ("engine", "bootstrap")
    header, source = _HERE / "aclshmem.hpp", _HERE / "aclshmem.cpp"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._engine = self.choice("engine", _ENGINES)
        self._bootstrap = self.choice("bootstrap", ("default", "uid"))
        self._address = settings.options.get("address", "")
        port = re.fullmatch(r"[\w.-]{1,48}:(\d{1,5})", self._address, re.ASCII)
        if self._address and not (port and 1024 < int(port[1]) < 1 << 16):
            raise BadInput(f"option address is HOST:PORT, above port 1024; not {self._address!r}")

    def probe(self, *, to_run: bool = True) -> Library:
        facts = self._facts(with_device=to_run)
        if to_run and facts.get("devices", "0") == "0":
            raise Unavailable("no Ascend device; install its driver, and check `npu-smi info`")
        if to_run:
            self.launcher(1)
        contract = self.contract()
        never_called = self._declared() - {*contract.names.values(), *_CALLED_BY_THE_RUNNER}
        return Library(
            "ACLSHMEM",
            facts["version"],
            replace(contract, beyond_table=tuple(sorted(never_called))),
            self._compiler.command[0],
            self.settings.launcher or "",
            facts.get("device", ""),
            caveat="Backend aclshmem has not yet run on hardware: a failure may be its own.",
        )

    def contract(self) -> Contract:
        return _contract(self._engine)

    def compiler(self) -> Compiler:
        return self._compiler

    def expression(self, routine: Routine, name: str, arguments: Mapping[str, str]) -> str:
        family, on_host = routine.family, routine.level == "host"
        given = {key: text.replace("const ", "") for key, text in arguments.items()}
        operands = [text for key, text in given.items() if not key.endswith("config")]
        if routine.traits.verb == "put_signal" and routine.type in _TYPES:
            operands[3] = f"(uint8_t *){operands[3]}"
        if name == _HANDLE_WAIT:
            operands = [f"aclshmem_handle_t{{{given.get('team', 'ACLSHMEM_TEAM_WORLD')}}}"]
        streamed = name == _HANDLE_WAIT or name.endswith("_on_stream")
        if streamed:  # a null stream is the library's own, which its host calls use
            operands.append("nullptr" if on_host and name != _HANDLE_WAIT else "stream")
        parts = [f"{name}({', '.join(operands)})"]
        if on_host and name == _HANDLE_WAIT:
            parts.insert(0, "await_device()")
        if on_host and (streamed or family in _QUEUED):
            parts.append("await_device()")
        if family in _SYNCS and FAMILIES[family].result:
            parts.append("0")
        if on_host and family == "signal_wait_until":
            parts.append(f"read_signal({given['sig_addr']})")
        return f"({', '.join(parts)})"

    @contextmanager
    def launch(self, job: Job) -> Iterator[Processes]:
        address = self._address or _free_address()
        environment = {
            "SHMEMTEST_ENGINE": self._engine,
            "SHMEMTEST_BOOTSTRAP": self._bootstrap,
            "SHMEMTEST_ADDRESS": address,
        }
        chosen = any(name.startswith("SHMEM_UID_") for name in self.environ)
        if self._bootstrap == "uid" and (self._address or not (chosen or self.settings.launcher)):
            environment["SHMEM_UID_SESSION_ID"] = address
        yield Processes(self.runner(), self.launcher(job.pes), environment)

    @cached_property
    def _compiler(self) -> Compiler:
        home = self.environ.get("SHMEM_HOME_PATH")
        root = self._folder("root", home and f"{home}/shmem")
        _require(root, "include/shmem.h", "lib/libshmem.so")
        toolkit = os.environ.get("ASCEND_HOME_PATH")
        cann = self._folder("cann", toolkit)
        # Newer toolkits define the runtime's calls in libacl_rt.so, and deprecate libascendcl.so.
        runtime = "acl_rt" if os.path.isfile(cann / "lib64/libacl_rt.so") else "ascendcl"
        _require(cann, "include/acl/acl.h", f"lib64/lib{runtime}.so")
        command = find_command(self.settings.options.get("cc", "c++"), "compiler", "install g++")
        flags = ["-std=c++17", "-O2", f"-I{root}/include", f"-I{cann}/include"]
        # An RPATH, unlike a RUNPATH, also finds what these libraries load in their turn.
        libraries = ["-Wl,--disable-new-dtags"]
        for folder, name in ((root / "lib", "shmem"), (cann / "lib64", runtime)):
            libraries += [f"-L{folder}", "-Xlinker", f"-rpath={folder}", f"-l{name}"]
        return Compiler((command[0], *flags, *command[1:]), libraries)

    def _folder(self, option: str, default: str | None) -> Path:
        given = self.settings.options.get(option, default)
        if not given:
            raise Unavailable(f"needs ACLSHMEM and CANN; {_ADVICE}")
        return Path(given).expanduser().absolute()

    def _declared(self) -> set[str]:
        """Return the host functions in the preprocessed headers. Macros declare most of them."""
        command = [*self._compiler.command, "-E", "-P", "-xc++", "-include", "shmem.h", os.devnull]
        text = Tools({}).output(command, "cannot read ACLSHMEM's headers")
        return set(re.findall(r"\b(aclshmemx?_\w+)\s*\(", text))

    def _facts(self, *, with_device: bool) -> dict[str, str]:
        command, libraries = self._compiler
        identity = digest(self._toolchain.identity, *libraries)
        toolchain = Toolchain(identity, command, command, {}, libraries)
        arguments = ["device"] if with_device else []
        facts, error = probe_facts(toolchain, _HERE / "aclshmem_probe.cpp", *arguments)
        if not facts:
            raise Unusable(f"a program that links ACLSHMEM fails: {error}")
        return facts


def _require(folder: Path, *files: str) -> None:
    for file in files:
        if not os.path.isfile(folder / file):
            raise Unavailable(f"no {file} in {folder}; {_ADVICE}")


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        return f"127.0.0.1:{placeholder.getsockname()[1]}"
