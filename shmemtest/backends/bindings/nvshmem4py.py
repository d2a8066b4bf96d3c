"""Backend `nvshmem4py`: NVSHMEM's Python binding, with CuPy arrays on a stream."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from shmemtest.backends.base import Backend, Job, Library
from shmemtest.backends.bindings.cuda import MPS_HELP, CudaBackend
from shmemtest.backends.nvshmem import installation
from shmemtest.backends.python.methods import Array, Named, Team
from shmemtest.plan.contract import Contract
from shmemtest.plan.facts import Facts
from shmemtest.plan.routines import FAMILIES, Routine

_RAISES = "nvshmem4py raises an exception where OpenSHMEM returns an error or null"
_CONFIG_VERSION = 2 << 16 | 64


class Nvshmem4py(CudaBackend):
    """Passes its own stream to each call, while CuPy's current stream is another."""

    name = library = "nvshmem4py"
    summary = "nvshmem4py, NVSHMEM's Python binding, with CuPy arrays"
    requires = {"nvshmem": "nvshmem4py-cu13", "cupy": "cupy-cuda13x"}
    options = {
        "root": "the folder of the NVSHMEM beneath it (default: $NVSHMEM_HOME, the wheel, or /usr)",
        "mps": MPS_HELP,
    }
    harmless_options = ("mps",)
    variables = ("NVSHMEM_", "NCCL_", "CUPY_")

    @cached_property
    def _c(self) -> installation.Installation:
        given = self.settings.options.get("root") or self.environ.get("NVSHMEM_HOME")
        return installation.find(given, lambda: 13)

    def beneath(self) -> Backend:
        from shmemtest.backends.nvshmem.backend import Nvshmem

        return Nvshmem(self.settings)

    def probe(self, *, to_run: bool = True) -> Library:
        library = super().probe(to_run=to_run)
        return replace(library, stack={"nvshmem": ".".join(map(str, self._c.version))})

    def contract(self) -> Contract:
        contract = super().contract()
        waived = dict.fromkeys(("MEM-3", "TEAM-4", "TEAM-5", "TEAM-8", "TEAM-9"), _RAISES)
        waived["ARRAY-2"] = "nvshmem4py takes an array's elements in the order of memory"
        waived |= contract.waived_rules
        contract = replace(contract, max_teams=16, max_reducescatter=256 << 10)  # NVSHMEM's own
        return replace(contract, version="1.3", waived_rules=waived, spaces=("heap",))

    def offers(self, routine: Routine) -> bool:
        family = routine.traits
        if family.name in ("signal_fetch", "signal_wait_until"):  # only the first gives a value
            return (routine.level == "host") == (family.name == "signal_fetch")
        return family.kind != "collective" or family.op in ("", "sum", "min", "max")

    def objection(self, call: Facts) -> str | None:
        if FAMILIES[call["family"]].kind == "collective" and call.get("count") == 0:
            return "nvshmem4py cannot allocate an empty array for a collective"
        return None

    def environment(self, job: Job) -> dict[str, str]:
        folders = filter(None, (str(self._c.lib), self.environ.get("LD_LIBRARY_PATH")))
        return super().environment(job) | {"LD_LIBRARY_PATH": ":".join(folders)}

    def start(self) -> None:
        ctypes.CDLL("libnvshmem_host.so.3")  # it takes the one that is loaded
        sys.modules["torch"] = None  # type: ignore[assignment]  # it would take seconds to import
        self.core, self.cupy = import_module("nvshmem.core"), import_module("cupy")
        self.cuda = import_module("cuda.core")
        device = self.cuda.Device(self.pe % self.cupy.cuda.runtime.getDeviceCount())
        device.set_current()
        self.cupy.cuda.Device(device.device_id).use()
        self.stream = device.create_stream()
        self.cupy_stream = self.cupy.cuda.ExternalStream(int(self.stream.handle))
        uid = self.core.get_unique_id(empty=self.pe != 0)
        raw = np.asarray(uid._data).view(np.uint8)
        raw[:] = np.frombuffer(self.share(raw.tobytes()), np.uint8)
        self.core.init(device, uid, self.pe, self.pes, initializer_method="uid")
        self.owned: dict[int, Any] = {}
        self.entered: dict[tuple[int, int], Any] = {}

    def stop(self) -> None:
        self.stream.sync()
        self._forget_views()
        for buffer in self.owned.values():
            self.core.free(buffer)
        self.core.finalize()

    def allocate(self, nbytes: int) -> Array:
        self._forget_views()
        block = self.core.array((nbytes,), "uint8")
        buffer = self.owned[block.data.ptr] = self.core.array_get_buffer(block)[0]
        self.tracked = buffer.memory_resource._mem_references
        return block

    def malloc(self, size: int) -> Array:
        return self.allocate(size)

    def free(self, pointer: Array) -> None:
        self._forget_views()
        self.core.free(self.owned.pop(pointer.data.ptr))

    def _whole(self, array: Array) -> Array:
        """Enter a view in its table of allocations, since it takes only whole ones as arrays."""
        key = address, _ = array.data.ptr, array.nbytes
        if key not in self.entered:
            self.entered[key] = self.cuda.Buffer.from_handle(*key)
        self.tracked.setdefault(address, {})["buffer"] = self.entered[key]
        return array

    def _buffer(self, array: Array) -> Any:
        return self.cuda.Buffer.from_handle(array.data.ptr, array.nbytes)

    def _forget_views(self) -> None:
        for address, _ in self.entered:
            if address in self.owned:
                self.tracked[address]["buffer"] = self.owned[address]
            else:
                self.tracked.pop(address, None)
        self.entered.clear()

    def allocate_local(self, nbytes: int) -> Array:
        return self.cupy.empty(nbytes, "uint8")

    def view(
        self,
        block: Array,
        offset: int,
        dtype: np.dtype[Any],
        shape: Sequence[int],
        strides: Sequence[int],
    ) -> Array:
        steps = tuple(dtype.itemsize * each for each in strides)
        return self.cupy.ndarray(tuple(shape), dtype, block.data + offset, steps)

    def constant(self, kind: str, name: str) -> Any:
        if kind == "team":
            return self.core.Teams[f"TEAM_{name.upper()}"]
        if kind == "cmp":
            return self.core.ComparisonType[f"CMP_{name.upper()}"]
        return self.core.SignalOp[f"SIGNAL_{name.upper()}"]

    def read(self, array: Array) -> Any:
        data = np.empty(array.nbytes, np.uint8)
        array.data.copy_to_host_async(data.ctypes.data, data.nbytes, self.cupy_stream)
        self.stream.sync()
        return data

    def write(self, array: Array, data: Any) -> None:
        array.data.copy_from_host_async(data.ctypes.data, data.nbytes, self.cupy_stream)
        self.stream.sync()

    def copy(self, dest: Array, source: Array) -> None:
        dest.data.copy_from_device_async(source.data, source.nbytes, self.cupy_stream)

    def delay(self, microseconds: int) -> None:
        stream, pause = ctypes.c_void_p(int(self.stream.handle)), ctypes.CDLL(None).usleep
        ctypes.CDLL("libcuda.so.1").cuLaunchHostFunc(stream, pause, ctypes.c_void_p(microseconds))

    def mark(self) -> Callable[[], object]:
        wait: Callable[[], object] = self.cupy_stream.record().synchronize
        return wait

    def put(self, dest: Array, source: Array, pe: int) -> None:
        self.core.put(self._whole(dest), self._whole(source), pe, self.stream)

    def get(self, dest: Array, source: Array, pe: int) -> None:
        self.core.get(self._whole(dest), self._whole(source), pe, self.stream)

    def put_nbi(self, dest: Array, source: Array, pe: int) -> None:
        self.core.put_nbi(self._whole(dest), self._whole(source), pe, self.stream)

    def get_nbi(self, dest: Array, source: Array, pe: int) -> None:
        self.core.get_nbi(self._whole(dest), self._whole(source), pe, self.stream)

    def array_put(self, dest: Array, source: Array, pe: int) -> None:
        self._forget_views()
        self.core.put(dest, source, pe, self.stream)

    def array_put_nbi(self, dest: Array, source: Array, pe: int) -> None:
        self._forget_views()
        self.core.put_nbi(dest, source, pe, self.stream)

    def array_get(self, dest: Array, source: Array, pe: int) -> None:
        self._forget_views()
        self.core.get(dest, source, pe, self.stream)

    def array_broadcast(self, team: Team, dest: Array, source: Array, root: int) -> None:
        self._forget_views()
        self.core.broadcast(team, dest, source, root, self.stream)

    def put_signal(self, dest: Array, source: Array, sig_addr: Array, *signal: Any) -> None:
        arrays = self._whole(dest), self._whole(source), self._buffer(sig_addr)
        self.core.put_signal(*arrays, *signal, self.stream)

    def put_signal_nbi(self, dest: Array, source: Array, sig_addr: Array, *signal: Any) -> None:
        arrays = self._whole(dest), self._whole(source), self._buffer(sig_addr)
        self.core.put_signal_nbi(*arrays, *signal, self.stream)

    def signal_op(self, sig_addr: Array, signal: int, sig_op: Named, pe: int) -> None:
        self.core.signal_op(self._buffer(sig_addr), signal, sig_op, pe, self.stream)

    def signal_wait_until(self, sig_addr: Array, cmp: Named, value: int) -> None:
        self.core.signal_wait(self._buffer(sig_addr), value, cmp, self.stream)

    def signal_fetch(self, sig_addr: Array) -> Any:
        self.stream.sync()
        return self.core.signal_fetch(self._buffer(sig_addr))

    def atomic_fetch_xor(self, dest: Array, value: int, pe: int) -> Any:
        """NVSHMEM's host atomics do nothing. Testers rely on the others, so we offer only this."""
        self.stream.sync()
        return self.core.atomic_fetch_xor(self._whole(dest), value, pe)

    def quiet(self) -> None:
        self.core.quiet(self.stream)

    def flush(self) -> None:
        self.core.flush(self.stream)

    def barrier_all(self) -> None:
        self.core.barrier_all(self.stream)

    def sync_all(self) -> None:
        self.core.sync_all(self.stream)

    def team_sync(self, team: Team) -> None:
        self.core.sync(team, self.stream)

    def team_barrier(self, team: Team) -> None:
        self.core.barrier(team, self.stream)

    def broadcast(self, team: Team, dest: Array, source: Array, root: int) -> None:
        self.core.broadcast(team, self._whole(dest), self._whole(source), root, self.stream)

    def fcollect(self, team: Team, dest: Array, source: Array) -> None:
        self.core.fcollect(team, self._whole(dest), self._whole(source), self.stream)

    def alltoall(self, team: Team, dest: Array, source: Array) -> None:
        self.core.alltoall(team, self._whole(dest), self._whole(source), self.stream)

    def reduce(self, family: str, team: Team, dest: Array, source: Array) -> None:
        op, verb = family.split("_")
        getattr(self.core, verb)(team, self._whole(dest), self._whole(source), op, self.stream)

    reducescatter = reduce

    def _config(self, contexts: int) -> tuple[Any, int]:
        config = self.core.TeamConfig()
        config.version, config.num_contexts = _CONFIG_VERSION, contexts
        return config, int(contexts >= 0)

    def team_split_strided(
        self, parent: Team, start: int, stride: int, size: int, config: int
    ) -> Team:
        return self.core.team_split_strided(parent, start, stride, size, *self._config(config))

    def team_split_2d(self, parent: Team, xrange: int, x_config: int, y_config: int) -> Any:
        configs = (*self._config(x_config), *self._config(y_config))
        teams = self.core.team_split_2d(parent, xrange, *configs)
        if self.constant("team", "world") in teams:  # to destroy it would spoil the later cases
            raise RuntimeError("team_split_2d has returned the world as a new team")
        return teams

    def team_destroy(self, team: Team) -> None:
        self.core.team_destroy(team)

    def team_my_pe(self, team: Team) -> Any:
        return self.core.team_my_pe(team)

    def team_n_pes(self, team: Team) -> Any:
        return self.core.team_n_pes(team)

    def team_translate_pe(self, source: Team, pe: int, dest: Team) -> Any:
        return self.core.team_translate_pe(source, pe, dest)

    def my_pe(self) -> Any:
        return self.core.my_pe()

    def n_pes(self) -> Any:
        return self.core.n_pes()
