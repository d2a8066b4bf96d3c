"""A report never overwrites an input, and one that cannot be written does not stop the others."""

import errno
import json
import os
import subprocess
from pathlib import Path

import pytest
from support import SHMEMTEST

CASE, LIST = "put/host/pes=2", "expect: [{reason: by hand, tester: get}]"
MATRIX = f"{{defaults: {{expect: hand.yaml}}, matrix: {{tester: {CASE}}}}}"


@pytest.mark.parametrize(
    "words",
    [
        "matrix m.yaml --json hand.yaml",
        "matrix m.yaml --expect openmpi4 --html ./hand.yaml",
        "matrix ~/m.yaml --json m.yaml",
        "matrix m.yaml --write-expect m.yaml",
        "run init --expect ~/hand.yaml --junit hand.yaml",
    ],
)
def test_no_file_that_a_command_names_is_replaced(command, write, monkeypatch, tmp_path, words):
    monkeypatch.setenv("HOME", str(tmp_path))
    files = write("hand.yaml", LIST), write("m.yaml", MATRIX)
    code, said = command(*words.split())
    assert code == 2 and Path(words.split()[-1]).name in said
    assert [path.read_text() for path in files] == [LIST, MATRIX]


@pytest.mark.parametrize(("status", "code"), [("pass", 3), ("fail", 1)])
def test_a_full_disk_under_one_output_costs_no_other(command, made_up, status, code):
    made_up("r.json", {CASE: status})
    got, said = command("report", "r.json", "--json", "/dev/full", "--junit", "j.xml")
    assert got == code and f"1 {status}" in said and CASE in Path("j.xml").read_text()
    assert said.endswith(f"/dev/full: {os.strerror(errno.ENOSPC)}")
    assert command("compare", "r.json", "r.json", "--junit", "/dev/full")[0] == 3


def test_a_full_standard_output_costs_no_report(tmp_path):
    words = [*SHMEMTEST, "run", CASE, "--backend", "sim", "--json", tmp_path / "r.json"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    (complaint,) = done.stderr.splitlines()
    assert complaint.endswith(f"standard output: {os.strerror(errno.ENOSPC)}")
    assert done.returncode == 3 and json.loads((tmp_path / "r.json").read_text())["complete"]
