"""What tests of every package share."""

import os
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
WARNINGS = ["-Wall", "-Wextra", "-Werror"]


def need(present, what):
    """Skips without a real library or tool, except in CI, which must install it."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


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
