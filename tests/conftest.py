import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import DATA, SHMEMTEST, need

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
    """An installation made of our stand-in header: enough to compile and link against."""
    need(shutil.which("hipcc"), "hipcc")
    root = tmp_path_factory.mktemp("rocshmem")
    shutil.copytree(DATA / "rocshmem", root / "include" / "rocshmem")
    (root / "lib").mkdir()
    (root / "lib" / "librocshmem.a").write_text("!<arch>\n")
    return root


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
