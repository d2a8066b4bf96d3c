"""An installed copy works away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from support import REPOSITORY, need


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A clean copy, so that the build leaves nothing in the checkout and picks up nothing stale."""
    copy = tmp_path_factory.mktemp("source") / "shmemtest"
    ignored = shutil.ignore_patterns(
        ".git", ".venv", ".*cache", "build", "*.egg-info", "__pycache__"
    )
    return shutil.copytree(REPOSITORY, copy, ignore=ignored)


def wheel(source, folder):
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--wheel-dir", folder, source], check=True)
    return next(folder.glob("*.whl"))


def git_url(source, folder):
    need(shutil.which("git"), "git")
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Copy"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    return f"git+file://{source}"


@pytest.mark.parametrize("package", [wheel, git_url])
@pytest.mark.slow
def test_installed_copy(package, source, tmp_path):
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, package(source, tmp_path)], check=True)
    assert not (site / "testers").exists()
    assert (site / "shmemtest/backends/native/runner/main.c").exists()
    assert (site / "shmemtest/hipcc/rocm/.info/version").exists()
    # -S leaves out the editable install's import hook; the dependencies come by their folders.
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib"), *libraries])
    for arguments in (["run", "tile_broadcast", "--level", "wg"], ["matrix", "smoke", "--dry-run"]):
        done = subprocess.run(
            [sys.executable, "-S", site / "bin/shmemtest", *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
