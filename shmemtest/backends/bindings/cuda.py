"""What the Python backends for NVIDIA's GPUs share: finding the GPUs, and sharing one with MPS."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from shmemtest.backends.base import Job, Library, Processes
from shmemtest.backends.native.tools import Tools, heap_setting, unless_set
from shmemtest.backends.nvshmem import mps
from shmemtest.backends.python.backend import PythonBackend
from shmemtest.backends.recipe import Recipe
from shmemtest.errors import Unavailable
from shmemtest.plan.dtypes import HALF_TYPES, STANDARD_TYPES

MPS_HELP = "off: a GPU for each PE; on: PEs share GPUs through a private MPS daemon"


class CudaBackend(mps.MpsBackend, PythonBackend):
    """Queues every call on one stream. PE n takes GPU n, modulo their number."""

    levels = ("host", "stream")
    types = (*(name for name in STANDARD_TYPES if name != "longdouble"), *HALF_TYPES, "mem")
    start_seconds, call_seconds = 5.0, 5e-5

    @property
    def _shares(self) -> bool:
        return self._mps == "on"

    @cached_property
    def _gpus(self) -> list[str]:
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        found, names = Tools({}).run(query) if shutil.which(query[0]) else (False, "")
        if not found:
            raise Unavailable("nvidia-smi finds no GPU")
        visible = self.environ.get("CUDA_VISIBLE_DEVICES")
        return names.splitlines()[: None if visible is None else len(visible.split(","))]

    def probe(self, *, to_run: bool = True) -> Library:
        library = super().probe(to_run=to_run)
        if not to_run:
            return library
        count = len(self._gpus)
        library = replace(library, device=f"{count} x {self._gpus[0]}")
        if self._shares:
            mps.control_program()
            labels = {level: (*own, "shared GPU") for level, own in library.labels.items()}
            return replace(library, labels=labels)
        advice = f"there are GPUs for at most {count} PEs; pass --option mps=on"
        return replace(library, max_pes=None if self.settings.launcher else (count, advice))

    def environment(self, job: Job) -> dict[str, str]:
        settings = {"NVSHMEM_DISABLE_NCCL": "1"}
        if not self.settings.launcher:
            settings |= {"NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}
            settings["NVSHMEM_REMOTE_TRANSPORT"] = "none"
        if self._shares:
            settings |= mps.equal_shares(job.pes, len(self._gpus))
        return unless_set(settings) | {"NVSHMEM_SYMMETRIC_SIZE": heap_setting(job)}

    @contextmanager
    def launch(self, job: Job) -> Iterator[Processes]:
        with super().launch(job) as processes:
            clients = self._client_variables()
            yield replace(processes, environment={**processes.environment, **clients})

    def recipe(self, job: Job) -> Recipe:
        from shmemtest.backends.nvshmem.syntax import MPS

        recipe = super().recipe(job)
        return recipe._replace(prelude=[*recipe.prelude, *(MPS if self._shares else ())])
