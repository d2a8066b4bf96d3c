"""shmem4py on Open MPI 4: faults in its Python code are caught, and told from Open MPI's own."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import need

# For each tester, a piece of shmem4py's code and what replaces it.
FAULTS = {
    "iput": ("(target, source, tst, sst, size, pe)\n", "(target, source, sst, tst, size, pe)\n"),
    "broadcast": ("(team, target, source, size, root)", "(team, target, source, size, 0)"),
    "reduce": ("reduce(target, source, OP_MAX,", "reduce(target, source, OP_MIN,"),
    "atomic": ("'fetch_add', target, value, pe)", "'fetch_add', target, int(value) % 2**31, pe)"),
    "array_views": ('raise ValueError("array object is not contiguous")', "obj = obj.copy('F')"),
}
CASES = {
    "iput/host/pes=2": "binding",
    "broadcast/host/pes=2,count=4,root=1": "binding",
    "reduce/host/pes=2,op=max": "binding",
    "atomic/host/pes=2": "binding",
    "array_views/host/pes=2,call=array_get,view=columns": "binding",
    "malloc_aligned/host/pes=2": "beneath",
}


@pytest.mark.slow
def test_each_failure_is_blamed_on_its_layer(cli, ompi4, tmp_path):
    spec = find_spec("shmem4py")
    need(spec, "shmem4py")
    package = shutil.copytree(Path(spec.origin).parent, tmp_path / "site" / "shmem4py")
    code = (package / "shmem.py").read_text()
    for old, new in FAULTS.values():
        assert old in code
        code = code.replace(old, new)
    (package / "shmem.py").write_text(code)
    path = ":".join(filter(None, (str(package.parent), os.getenv("PYTHONPATH"))))
    planted = ("--backend", "shmem4py", "--env", f"PYTHONPATH={path}", "-j", "1")
    run = cli("run", *CASES, "put/host/pes=2", *planted, report=True)
    assert {each["id"]: each.get("fault_in") for each in run.having("fail", "crash")} == CASES
    assert [each["id"] for each in run.having("pass")] == ["put/host/pes=2"]
