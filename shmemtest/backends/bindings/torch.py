"""Backend `torch`: PyTorch's symmetric memory, `torch.distributed._symmetric_memory`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from shmemtest.backends.base import Job
from shmemtest.backends.bindings.cuda import MPS_HELP, CudaBackend
from shmemtest.backends.python.methods import Array, Team
from shmemtest.plan.contract import Contract
from shmemtest.plan.facts import Facts
from shmemtest.plan.routines import Routine

_MEMORIES, _REDUCTIONS = ("cuda", "nvshmem"), ("one_shot", "two_shot")
_TIMEOUT_MS = 60_000  # so that no kernel of a job that has lost a PE spins for ever
_CYCLES_PER_US = 2000


class Torch(CudaBackend):
    """Makes its calls on the current stream, which is not the default one.

    PyTorch has no put or get: a program copies to or from a tensor that `get_buffer` gives it.
    """

    name, library = "torch", "PyTorch"
    summary = "PyTorch's symmetric memory"
    requires = {"torch": "torch"}
    options = {
        "mps": MPS_HELP,
        "memory": "cuda (default) or nvshmem: what `set_backend` is given",
        "reduce": "one_shot (default) or two_shot: the all-reduce that is not in place",
    }
    harmless_options = ("mps", "memory", "reduce")
    variables = ("TORCH_", "PYTORCH_", "NVSHMEM_")

    def contract(self) -> Contract:
        self.choice("reduce", _REDUCTIONS)
        supplied = ("malloc", "free", "quiet", "fence")
        return replace(super().contract(), version="1.3", supplied=supplied)

    def offers(self, routine: Routine) -> bool:
        if routine.family == "sum_reduce":
            return routine.type in ("float", "bfloat16")
        has_nvshmem = self.choice("memory", _MEMORIES) == "nvshmem"
        return has_nvshmem or routine.family not in ("broadcast", "alltoall")

    def objection(self, call: Facts) -> str | None:
        if call["family"] == "sum_reduce" and (call["align"] % 4 or call["bytes"] % 4):
            return "PyTorch's all-reduce takes whole 32-bit words"
        return None

    def environment(self, job: Job) -> dict[str, str]:
        sharing = {"TORCH_SYMM_MEM_ALLOW_OVERLAPPING_DEVICES": "1"} if self._shares else {}
        return super().environment(job) | sharing

    @property
    def workarounds(self) -> dict[str, str]:
        """`set_backend("CUDA")` raises an exception, so the variable says it."""
        return {"TORCH_SYMMMEM": "CUDA"} if self.choice("memory", _MEMORIES) == "cuda" else {}

    def start(self) -> None:
        self.torch, self.dist = import_module("torch"), import_module("torch.distributed")
        self.symm = import_module("torch.distributed._symmetric_memory")
        self.device = self.torch.device("cuda", self.pe % self.torch.cuda.device_count())
        self.torch.cuda.set_device(self.device)
        self.torch.cuda.set_stream(self.torch.cuda.Stream())
        store = f"file://{self.scratch}/store"
        self.dist.init_process_group("gloo", store, rank=self.pe, world_size=self.pes)
        if (memory := self.choice("memory", _MEMORIES).upper()) != os.getenv("TORCH_SYMMMEM"):
            self.symm.set_backend(memory)
        self.group, self.ops = self.dist.group.WORLD.group_name, self.torch.ops.symm_mem
        self.handles: dict[int, Any] = {}

    def stop(self) -> None:
        self.torch.cuda.synchronize()
        self.dist.barrier()
        self.dist.destroy_process_group()

    def allocate(self, nbytes: int) -> Array:
        block = self.malloc(nbytes)
        self.handle = self.handles[block.data_ptr()]
        return block

    def malloc(self, size: int) -> Array:
        block = self.symm.empty(size, dtype=self.torch.uint8, device=self.device)
        self.handles[block.data_ptr()] = self.symm.rendezvous(block, self.group)
        self.torch.cuda.synchronize()
        self.dist.barrier()
        return block

    def free(self, pointer: Array) -> None:
        self.torch.cuda.synchronize()
        self.dist.barrier()
        del self.handles[pointer.data_ptr()]

    def allocate_local(self, nbytes: int) -> Array:
        return self.torch.empty(nbytes, dtype=self.torch.uint8, device=self.device)

    def view(
        self,
        block: Array,
        offset: int,
        dtype: np.dtype[Any],
        shape: Sequence[int],
        strides: Sequence[int],
    ) -> Array:
        size = dtype.itemsize
        whole = block[: len(block) // size * size].view(getattr(self.torch, dtype.name))
        return whole.as_strided(shape, strides, offset // size)

    def _bytes(self, array: Array) -> Array:
        return array.view(self.torch.uint8)

    def read(self, array: Array) -> Any:
        return self._bytes(array).cpu().numpy()

    def write(self, array: Array, data: Any) -> None:
        self._bytes(array).copy_(self.torch.from_numpy(data))

    def copy(self, dest: Array, source: Array) -> None:
        dest.copy_(source)

    def delay(self, microseconds: int) -> None:
        self.torch.cuda._sleep(microseconds * _CYCLES_PER_US)

    def mark(self) -> Callable[[], object]:
        wait: Callable[[], object] = self.torch.cuda.current_stream().record_event().synchronize
        return wait

    def _on(self, pe: int, array: Array) -> Array:
        """Return the tensor that lies on another PE as this view does here."""
        handle = self.handles[array.untyped_storage().data_ptr()]
        shape, strides, offset = array.shape, array.stride(), array.storage_offset()
        if array.is_contiguous():
            return handle.get_buffer(pe, shape, array.dtype, offset)
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
        return handle.get_buffer(pe, (span,), array.dtype, offset).as_strided(shape, strides)

    def put(self, dest: Array, source: Array, pe: int) -> None:
        self._on(pe, dest).copy_(source)

    def get(self, dest: Array, source: Array, pe: int) -> None:
        dest.copy_(self._on(pe, source))

    def quiet(self) -> None:
        """A copy is complete before the stream goes on."""

    fence = quiet

    def barrier_all(self) -> None:
        self.handle.barrier(0, _TIMEOUT_MS)

    def sync_all(self) -> None:
        """Its signals have no address or value, so this is how they are tested."""
        others = [pe for pe in range(self.pes) if pe != self.pe]
        for pe in others:
            self.handle.put_signal(pe, 1, _TIMEOUT_MS)
        for pe in others:
            self.handle.wait_signal(pe, 1, _TIMEOUT_MS)

    def sum_reduce(self, team: Team, dest: Array, source: Array) -> None:
        if dest.data_ptr() == source.data_ptr():
            self.ops.two_shot_all_reduce_(dest, "sum", self.group)
        elif self.choice("reduce", _REDUCTIONS) == "one_shot":
            self.ops.one_shot_all_reduce_out(source, "sum", self.group, dest)
        else:
            self.ops.two_shot_all_reduce_(dest.copy_(source), "sum", self.group)

    def broadcast(self, team: Team, dest: Array, source: Array, root: int) -> None:
        self.ops.nvshmem_broadcast(
            dest.copy_(source) if self.pe == root else dest, root, self.group
        )

    def alltoall(self, team: Team, dest: Array, source: Array) -> None:
        self.ops.nvshmem_all_to_all(source, dest, self.group)
