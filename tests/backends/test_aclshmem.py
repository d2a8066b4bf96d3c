"""Backend aclshmem, run over our stand-in for ACLSHMEM and CANN (tests/data/aclshmem)."""

import re
import shutil
import subprocess
from collections import Counter
from fnmatch import fnmatchcase

import pytest
from support import DATA, REPOSITORY, need

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import open_backend

FOUNDING = "allgather_wait@founding/stream/pes=2"
ROCE = ("--option", "engine=roce")
SLOW_PEER = ("--env", "STAND_IN_SLOW_PE=1")


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    need(shutil.which("g++"), "g++")
    prefix = tmp_path_factory.mktemp("aclshmem")
    subprocess.run(["sh", DATA / "aclshmem" / "install.sh", prefix], check=True)
    return prefix


@pytest.fixture
def run(cli, installation):
    """`shmemtest run`, which finds both libraries by the variables of their set_env.sh."""

    def run_over_stand_in(*arguments):
        env = {
            "SHMEM_HOME_PATH": str(installation),
            "ASCEND_HOME_PATH": str(installation / "cann"),
            "SHMEMTEST_CACHE": str(installation / "cache"),
        }
        return cli("run", *arguments, "--backend", "aclshmem", report=True, env=env)

    return run_over_stand_in


def planted(fault):
    return "--env", f"STAND_IN_FAULT={fault}"


def statuses(outcome):
    return [result["status"] for result in outcome.results]


@pytest.mark.parametrize("bootstrap", ["default", "uid"])
def test_the_founding_scenario_passes_with_a_slow_peer(run, bootstrap):
    cases = [f"allgather_wait@founding/stream/pes={pes}" for pes in (2, 4)]
    outcome = run(*cases, *ROCE, *SLOW_PEER, "--option", f"bootstrap={bootstrap}")
    assert outcome.code == 0
    assert statuses(outcome) == ["pass", "pass"]
    assert outcome.report["coverage"]["routines_called"] == [
        "aclshmemx_handle_wait",
        "aclshmemx_putmem_on_stream",
    ]


def test_the_founding_scenario_fails_if_handle_wait_does_not_wait(run):
    outcome = run(FOUNDING, *ROCE, *SLOW_PEER, *planted("handle_wait_does_not_wait"))
    assert outcome.code == 1
    assert statuses(outcome) == ["fail"]


@pytest.mark.parametrize(
    ("engine", "on_host", "on_stream", "its_own_calls"),
    [
        ("mte", 200, 100, {"aclshmem_putmem_nbi", "aclshmem_barrier_all"}),
        ("sdma", 190, 90, {"aclshmemx_putmem_signal", "aclshmemx_barrier_on_stream"}),
        ("roce", 160, 90, {"aclshmemx_handle_wait", "aclshmemx_signal_op_on_stream"}),
    ],
)
@pytest.mark.slow
def test_the_quick_suite_passes(run, engine, on_host, on_stream, its_own_calls):
    outcome = run("--suite", "quick", "--option", f"engine={engine}")
    assert outcome.code == 0, outcome.out
    assert set(statuses(outcome)) == {"pass", "unsupported"}
    passes = Counter(result["level"] for result in outcome.having("pass"))
    assert set(passes) == {"host", "stream"}
    assert passes["host"] >= on_host
    assert passes["stream"] >= on_stream
    assert its_own_calls <= set(outcome.report["coverage"]["routines_called"])


@pytest.mark.parametrize(
    ("fault", "case"),
    [
        ("put_drops_its_tail", "put/host/pes=2,count=4097"),
        ("put_drops_its_tail", "put/stream/pes=2,count=4097"),
        ("signal_add_sets", "signal_contention/host/pes=2"),
        ("barrier_does_not_wait", "barrier_all/host/pes=2"),
        ("barrier_does_not_wait", "barrier_all/stream/pes=2"),
        ("get_ignores_its_stream", "on_stream@founding/stream/pes=2"),
    ],
)
def test_a_planted_fault_fails_a_case_that_otherwise_passes(run, fault, case):
    assert statuses(run(case)) == ["pass"]
    outcome = run(case, *planted(fault))
    assert outcome.code == 1
    assert statuses(outcome) == ["fail"]


def test_only_bootstrap_uid_starts_by_a_unique_id(run):
    start = ("init/host/pes=2", *planted("refuses_unique_ids"))
    assert statuses(run(*start)) == ["pass"]
    outcome = run(*start, "--option", "bootstrap=uid")
    assert outcome.code != 0
    assert not outcome.having("pass")


def test_a_put_with_signal_is_composed_over_roce(run):
    (by_mte,) = run("put_signal/host/pes=2").having("pass")
    (over_roce,) = run("put_signal/host/pes=2", *ROCE).having("pass")
    assert "composed" not in by_mte.get("labels", [])
    assert "composed" in over_roce["labels"]


def test_a_toolkit_that_has_only_libascendcl_is_linked(run, installation, tmp_path):
    older = shutil.copytree(installation, tmp_path / "older")
    libraries = older / "cann" / "lib64"
    (libraries / "libacl_rt.so").rename(libraries / "libascendcl.so")
    # Our libshmem.so asks for the library by its newer name, so it finds that beside itself.
    (older / "shmem" / "lib" / "libacl_rt.so").symlink_to(libraries / "libascendcl.so")
    folders = ("--option", f"root={older}/shmem", "--option", f"cann={older}/cann")
    assert statuses(run("put/host/pes=2", *folders)) == ["pass"]


def test_coverage_counts_what_is_declared_and_the_manual_explains_it(installation, monkeypatch):
    monkeypatch.setenv("SHMEMTEST_CACHE", str(installation / "cache"))
    folders = {"root": f"{installation}/shmem", "cann": f"{installation}/cann"}
    by_mte, over_roce = (
        open_backend("aclshmem", Settings({**folders, "engine": engine})).probe().contract
        for engine in ("mte", "roce")
    )
    never_called = set(by_mte.beyond_table) & set(over_roce.beyond_table)
    assert len(never_called) == 159

    manual = (REPOSITORY / "docs/backends/aclshmem.md").read_text()
    table = manual.partition("### Declared, but never called")[2].partition("\n#")[0]
    patterns = re.findall(r"`(aclshmem\S+)`", table)
    declared = {*by_mte.names.values(), *by_mte.beyond_table}
    listed = {name for name in declared if any(fnmatchcase(name, each) for each in patterns)}
    assert listed == never_called
