"""What lies beneath an OpenSHMEM library, as this host's loader finds it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from shmemtest.backends.native.build import Toolchain, build
from shmemtest.backends.native.sources import file_unit
from shmemtest.backends.native.tools import PROBE_SECONDS, Tools
from shmemtest.errors import Unavailable

_PROBE = Path(__file__).with_name("stack_probe.c")
_PROVIDER_VARIABLES = ("SHMEM_OFI_PROVIDER", "SMA_OFI_PROVIDER", "FI_PROVIDER")


def loaded(toolchain: Toolchain, settings: Mapping[str, str], *, open_mpi: bool) -> dict[str, str]:
    """Empty if the probe fails: the run itself then says why, and better."""
    try:
        program = build(toolchain, [file_unit(_PROBE)], {}, lambda *_: None).executable
    except Unavailable:
        return {}
    modules = _ucx_modules(toolchain) if open_mpi else []
    _, text = Tools(settings).run([program, *modules], seconds=PROBE_SECONDS)
    found = dict(re.findall(r"^(ucx|libfabric)=(\S+)$", text, re.MULTILINE))
    if open_mpi:  # only its MPI half can use libfabric
        found.pop("libfabric", None)
    if "libfabric" in found:
        environment = {**os.environ, **settings}
        found["provider"] = next(filter(None, map(environment.get, _PROVIDER_VARIABLES)), "auto")
    return found


def _ucx_modules(toolchain: Toolchain) -> list[Path]:
    """Unless Open MPI was built with it inside, its UCX layer is a module."""
    _, folders = Tools(toolchain.environment).run([toolchain.link[0], "--showme:libdirs"])
    pattern = "openmpi*/mca_spml_ucx.so"
    return [module for folder in folders.split() for module in sorted(Path(folder).glob(pattern))]
