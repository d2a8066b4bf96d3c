"""What tests of every package share."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from shmemtest.execute.options import RunOptions
from shmemtest.repro.bundle import Bundle
from shmemtest.repro.script import staged
from shmemtest.repro.shrink import Finding
from shmemtest.results.records import Result

REPOSITORY = Path(__file__).parents[1]
DATA = REPOSITORY / "tests" / "data"
SHMEMTEST = [sys.executable, "-m", "shmemtest"]
HIPCC_FOR_CPU = str(Path(sys.executable).with_name("shmemtest-hipcc"))
WARNINGS = ["-Wall", "-Wextra", "-Werror"]


def need(present, what):
    """Skips without a real library or tool, except in CI, which must install it."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def made_once(tmp_path_factory, name, make):
    """A folder that `make` fills once in a test run, however many of its workers ask for it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (finished := Path(f"{folder}.finished")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            finished.touch()
    return folder


def install_rocshmem(root, hipcc, arch, *flags):
    """Builds our stand-in for rocSHMEM into `root`, as an archive of relocatable device code.

    No command names `root`. So every run makes the same bytes, and finds its runners in the cache.
    """
    if hipcc == HIPCC_FOR_CPU:
        need(shutil.which("clang++-19") or shutil.which("clang++-22"), "clang 19 or 22")
    else:
        need(shutil.which(hipcc), hipcc)
    stand_in = DATA / "rocshmem"
    shutil.copytree(stand_in / "include", root / "include")
    config = root / "include/rocshmem/rocshmem_config.h"
    config.write_text(config.read_text().replace("gfx90a", arch))
    (root / "lib").mkdir()
    compiler = [hipcc, "-std=c++17", "-O1", "-fgpu-rdc", f"--offload-arch={arch}", "-Iinclude"]
    environment = os.environ | {"HIP_PLATFORM": "amd"}
    objects = []
    for source in sorted(stand_in.glob("src/*.hip")):
        objects.append(f"{source.stem}.o")
        command = [*compiler, *WARNINGS, *flags, "-x", "hip", "-c", source, "-o", objects[-1]]
        subprocess.run(command, cwd=root, env=environment, check=True)
    subprocess.run(["ar", "rcsD", "lib/librocshmem.a", *objects], cwd=root, check=True)


def as_arguments(backend, settings):
    """The options of a command that select this backend with these settings."""
    options = [f"--option={key}={value}" for key, value in settings.options.items()]
    return ["--backend", backend, *options]


def example(opened, case, flags=WARNINGS):
    """The stand-alone program of a passing case, on a backend and its library."""
    backend, library = opened
    result = Result(case.id, case.tester.name, backend.name, case.level, case.pes, "pass")
    bundle = Bundle.of(Finding(case, [result]), backend, library, RunOptions(timeout=200))
    bundle.recipe = bundle.recipe._replace(build=[*bundle.recipe.build, *flags])
    return bundle


def try_out(files):
    with staged(files) as run:
        return run(os.environ)


def shim(folder, code):
    """A --wrap under which these C functions replace the library's."""
    headers = "".join(f"#include <{name}.h>\n" for name in ("signal", "stdlib", "string", "unistd"))
    Path(folder, "shim.c").write_text(headers + code)
    subprocess.run(["cc", "-shared", "-fPIC", "shim.c", "-o", "shim.so"], cwd=folder, check=True)
    return f"env LD_PRELOAD={folder}/shim.so"


def preload(folder, source):
    """The options under which this C replaces routines of the library."""
    library = Path(folder, "lib.so")
    head = "#define _GNU_SOURCE\n" + "".join(
        f"#include <{name}.h>\n" for name in ("dlfcn", "signal", "stdio", "stdlib", "unistd")
    )
    real = "#define REAL(name) ((typeof(&name))dlsym(RTLD_NEXT, #name))\n"
    command = ["cc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=head + real + source, text=True, check=True)
    return ["--wrap", f"env LD_PRELOAD={library}"]


def plugin(folder, module):
    """The environment in which the testers of a module under tests/ are installed."""
    info = Path(folder, "plugin-1.dist-info")
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[shmemtest.testers]\nplugin = {module}\n")
    path = (folder, REPOSITORY / "tests", os.environ.get("PYTHONPATH"))
    return {"PYTHONPATH": os.pathsep.join(map(str, filter(None, path)))}
