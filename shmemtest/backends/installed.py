"""Guesses which real libraries are installed, in no time: it builds and imports nothing."""

import os
import shutil
import sysconfig
from pathlib import Path


def installed_backends() -> list[str]:
    """The backends whose library seems to be here. `shmemtest backends` finds out for sure."""
    packages = Path(sysconfig.get_path("purelib"))
    rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
    has_nvshmem = "NVSHMEM_HOME" in os.environ or (packages / "nvidia/nvshmem").is_dir()
    signs = {
        "openshmem": shutil.which("oshcc"),
        "nvshmem": has_nvshmem and shutil.which("nvidia-smi"),
        "rocshmem": (rocm / "include/rocshmem").is_dir(),
    }
    return [name for name, sign in signs.items() if sign]
