"""Testers and backends from other packages, and the names that they rely on."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import REPOSITORY, need

from shmemtest import api, backend_api

EXAMPLE = REPOSITORY / "examples/shmemtest-tiny"
TESTER_NAMES = """
    ATOMIC_TYPES BITWISE_ATOMIC_TYPES BITWISE_REDUCE_TYPES COMPLEX_TYPES DEVICE_LEVELS
    EXTENDED_ATOMIC_TYPES HALF_TYPES HANDLE_KINDS LAYOUTS LEVELS REDUCE_OPS SIZED_TYPES
    STANDARD_TYPES TEAM_SHAPES TILE_TYPES Agreed Among Array Axes Axis Callers Case CaseResult Each
    Group Nonzero Operands Plan Seen Serial Subset Team Tester Unsupported View define_rule
    FEW_PES MAX_PES families family_types fold run team_members
"""
BACKEND_NAMES = """
    BadInput Compiler Contract Dialect Job Library Processes Recipe Routine Settings Syntax
    PythonBackend Unavailable Unsupported every_routine find_command standard_name
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a user who has installed the example."""
    folder = tmp_path_factory.mktemp("example")
    source = shutil.copytree(EXAMPLE, folder / "source")  # pip builds in the folder it is given
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, *offline, "--target", folder / "site", source], check=True)
    site, inherited = str(folder / "site"), os.environ.get("PYTHONPATH")
    return {"PYTHONPATH": f"{site}:{inherited}" if inherited else site}


@pytest.fixture
def tiny():
    need(shutil.which("cc"), "a C compiler")
    return ["--backend", "tiny", "--suite", "quick", "--timeout", "20"]


@pytest.mark.parametrize(("module", "names"), [(api, TESTER_NAMES), (backend_api, BACKEND_NAMES)])
def test_the_exported_names_are_frozen(module, names):
    """A name may be added, here too and on purpose. None may go."""
    assert sorted(module.__all__) == sorted(names.split())
    assert all(hasattr(module, name) for name in module.__all__)


def test_testers_do_not_import_the_backends():
    code = "import sys, shmemtest.api; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "shmemtest.api" in loaded
    assert not [name for name in loaded if name.startswith(("shmemtest.backends", "jinja2"))]


def test_the_manual_shows_the_example_as_it_is():
    manual = (REPOSITORY / "docs/extending.md").read_text()
    for path in (EXAMPLE.with_name("moe.py"), EXAMPLE / "shmemtest_tiny/backend.py"):
        source = path.read_text()
        assert source[source.index("\nclass ") :] in manual


def test_the_tester_passes_on_a_sound_library(cli, installed):
    outcome = cli("run", "relay", "--backend", "sim", report=True, env=installed)
    assert outcome.code == 0
    assert {result["level"] for result in outcome.having("pass")} == {"host", "stream"}


def test_the_tester_fails_on_a_faulty_library(cli, installed):
    faulty = ["--backend", "sim", "--option", "fault=one_wrong_byte"]
    outcome = cli("run", "relay", *faulty, "--suite", "quick", report=True, env=installed)
    assert outcome.code == 1
    assert {result["rule"] for result in outcome.having("fail")} == {"RELAY-1"}


def test_the_backend_runs_built_in_and_added_testers(cli, installed, tiny):
    testers = {"init", "put", "relay"}
    outcome = cli("run", *testers, *tiny, "--pes", "3", report=True, env=installed)
    assert outcome.code == 0
    passed = outcome.having("pass")
    assert {result["tester"] for result in passed} == testers
    relays = [result for result in passed if result["tester"] == "relay"]
    assert {tuple(result["routines"]) for result in relays} == {("tiny_putmem",)}
    assert any(result.get("latency_us", 0) > 0 for result in relays)


@pytest.mark.slow
def test_the_backend_shows_a_bug_in_its_library(cli, installed, tiny, tmp_path):
    header = (EXAMPLE / "shmemtest_tiny/library/tiny.h").read_text()
    (tmp_path / "tiny.h").write_text(header.replace("source, bytes);", "source, bytes & ~7);"))
    cases = ["relay/host/pes=2", "relay/host/pes=2,count=17"]
    outcome = cli("run", *cases, *tiny, "--option", "root=.", report=True, env=installed)
    assert outcome.code == 1
    assert [result["status"] for result in outcome.results] == ["pass", "fail"]
    assert "dest[16]" in outcome.results[1]["message"]
    (tmp_path / "tiny.h").write_text(header)  # as a step of a bisection does: no stale runner
    (tmp_path / "bad.json").write_text(json.dumps(outcome.report))
    assert cli("run", "--rerun-failed", "bad.json", "--option", "root=.", env=installed).code == 0


def test_a_wild_write_is_not_blamed_on_the_next_case(cli, installed, tiny, tmp_path):
    header = (EXAMPLE / "shmemtest_tiny/library/tiny.h").read_text()
    wild = "source, bytes == 17 ? 900 : bytes);"
    (tmp_path / "tiny.h").write_text(header.replace("source, bytes);", wild))
    cases = ["relay/host/pes=1,count=17,hops=1", "relay/host/pes=1"]
    outcome = cli("run", *cases, *tiny, "--option", "root=.", report=True, env=installed)
    assert [result["status"] for result in outcome.results] == ["fail", "pass"]


def test_the_backend_says_when_its_library_is_missing(cli, installed):
    outcome = cli("run", "relay", "--backend", "tiny", "--option", "root=.", env=installed)
    assert outcome.code == 3
    assert "tiny.h" in outcome.out + outcome.err
