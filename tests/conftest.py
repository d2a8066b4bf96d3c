import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import HIPCC_FOR_CPU, SHMEMTEST, as_arguments, install_rocshmem, made_once, need

from shmemtest.backends.base import Settings
from shmemtest.backends.nvshmem.backend import Nvshmem
from shmemtest.errors import Unavailable

pytest_plugins = ["commands"]
# Else each of thousands of commands and workers would compile the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@dataclass
class Outcome:
    code: int
    out: str
    err: str
    report: dict | None

    @property
    def results(self):
        return self.report["results"]

    def having(self, *statuses):
        return [result for result in self.results if result["status"] in statuses]

    @property
    def text(self):
        """Standard output with its line wrapping undone."""
        return " ".join(self.out.split())


@pytest.fixture
def cli(tmp_path):
    """Runs the real command. With `report=True`, it also asks for and reads a JSON report."""

    def run(*arguments, report=False, env=None, timeout=600):
        path = tmp_path / "cli-report.json"
        path.unlink(missing_ok=True)
        done = subprocess.run(
            [*SHMEMTEST, *map(str, arguments), *["--json", str(path)] * report],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env={**os.environ, "COLUMNS": "80", **(env or {})},
            timeout=timeout,
        )
        assert "Traceback" not in done.stderr, done.stderr
        written = json.loads(path.read_text()) if path.exists() else None
        return Outcome(done.returncode, done.stdout, done.stderr, written)

    return run


@pytest.fixture(scope="session")
def ompi4():
    """The options that select Open MPI 4."""
    info = shutil.which("oshmem_info")
    version = info and subprocess.run([info, "--version"], capture_output=True, text=True).stdout
    need(version and " v4." in version and shutil.which("oshcc"), "Open MPI 4 on the PATH")
    return ["--backend", "openshmem"]


@pytest.fixture(scope="session")
def ompi5():
    """The options that select Open MPI 5."""
    root = os.environ.get("SHMEMTEST_OMPI5", "")
    need(root and Path(root, "bin/oshcc").exists(), "Open MPI 5 in $SHMEMTEST_OMPI5")
    return ["--backend", "openshmem", "--option", f"root={root}"]


@pytest.fixture(scope="session")
def rocshmem_root(tmp_path_factory):
    """Our stand-in for rocSHMEM, built for gfx90a by AMD's hipcc: to link against, not to run."""

    def install(root):
        install_rocshmem(root, "hipcc", "gfx90a", "-DWITH_UNDEFINED_ROUTINE")

    return made_once(tmp_path_factory, "rocshmem-for-amd", install)


@pytest.fixture(scope="session")
def emulated_settings(tmp_path_factory):
    """The settings under which backend rocshmem runs our stand-in on the CPU."""

    def settings(root):
        return Settings({"device": "cpu", "root": str(root)})

    def install(root):
        install_rocshmem(root, HIPCC_FOR_CPU, "gfx90a")
        # Else each test that starts now would compile the units that every runner has.
        library = as_arguments("rocshmem", settings(root))
        subprocess.run([*SHMEMTEST, "build", "init/host/pes=2", *library], check=True)

    return settings(made_once(tmp_path_factory, "rocshmem-for-cpu", install))


@pytest.fixture(scope="session")
def emulated_gpu(emulated_settings):
    """The options that select the GPU runner, on the CPU and over our stand-in for rocSHMEM."""
    return as_arguments("rocshmem", emulated_settings)


@pytest.fixture(scope="session")
def nvshmem_root():
    need(shutil.which("nvcc"), "nvcc")
    try:
        return Nvshmem(Settings()).root
    except Unavailable as reason:
        return need(False, f"NVSHMEM: {reason}")


@pytest.fixture(scope="session")
def gpu():
    try:
        Nvshmem(Settings({"mps": "on"})).probe()
    except Unavailable as reason:
        pytest.skip(f"needs NVSHMEM on a GPU: {reason}")
