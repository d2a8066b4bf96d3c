"""Backend openshmem, on Open MPI 4 and 5."""

import shutil
import subprocess

import pytest
from support import SHMEMTEST

FOUNDING_ON_HOST = ["init", "put", "get", "broadcast", "allgather", "reduce", "atomic", "tile_*"]


def test_open_mpi_4_shows_its_two_defects_and_the_rest_still_runs(cli, ompi4):
    ops = [f"uint,op=fetch_{op}" for op in ("and", "or", "xor")] + ["int,op=compare_swap"]
    cases = [f"atomic/host/pes=2,dtype={op}" for op in ops]
    run = cli("run", *cases, "put/host/pes=2", *ompi4, report=True)
    assert (run.code, run.report["complete"]) == (1, True)
    wrong = {name for result in run.having("fail") for name in result["routines"]}
    assert wrong >= {f"shmem_uint_atomic_fetch_{op}" for op in ("and", "or", "xor")}
    crashes = run.having("crash")
    blamed = {(r["failure"].get("signal"), r["failure"].get("routine")) for r in crashes}
    assert ("SIGABRT", "shmem_int_atomic_compare_swap") in blamed
    assert any("stack smashing" in result["output"] for result in crashes)
    assert {r["status"] for r in run.results if r["tester"] == "put"} == {"pass"}


def test_open_mpi_5_finishes_with_more_pes_than_cores(cli, ompi5):
    narrowed = ["--suite", "quick", "--pes", "4", "--shard", "1/3"]
    narrowed += ["--set", "timing=off", "--set", "spelling=typed"]
    run = cli("run", *FOUNDING_ON_HOST, *narrowed, *ompi5, report=True)
    assert run.report["complete"]
    assert run.report["environment"]["version"].startswith("5.")
    assert not run.having("error")
    assert {r["tester"] for r in run.having("pass")} >= set(FOUNDING_ON_HOST[1:-1])


@pytest.mark.slow
def test_a_library_behind_cc_and_aprun_as_on_a_cray(cli, ompi4, tmp_path):
    tools = {
        "cc": f'OSHMEM_CC={shutil.which("gcc")} exec {shutil.which("oshcc")} "$@"',
        "aprun": f'exec {shutil.which("oshrun")} --oversubscribe "$@"',
    }
    for name, line in tools.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    named = ["--option", "cc=./cc", "--launcher", "./aprun -n {pes}", "--listen", "127.0.0.1"]
    assert cli("run", "put/host/pes=2", *ompi4, *named).code == 0


def test_collectives_use_active_sets_and_tiles_are_composed(cli, ompi4):
    cases = ["broadcast/host/pes=4,dtype=int,root=1,team=odd", "tile_broadcast/host/pes=3,root=2"]
    native, composed = cli("run", *cases, *ompi4, report=True).results
    assert (native["status"], native["routines"]) == ("pass", ["shmem_broadcast32"])
    assert (composed["status"], composed["labels"]) == ("pass", ["composed"])


@pytest.mark.slow
def test_sixteen_pes(cli, ompi4):
    run = cli("run", "broadcast/host/pes=16,count=65,dtype=int,root=15", *ompi4, report=True)
    assert run.results[0]["status"] == "pass"


@pytest.mark.slow
def test_beyond_the_claimed_version_only_when_asked(cli, ompi4):
    cases = ["put_signal/host/pes=2", "put/host/pes=2"]
    claimed = cli("run", *cases, *ompi4, report=True)
    assert (claimed.code, [r["status"] for r in claimed.results]) == (3, ["unsupported", "pass"])
    asked = cli("run", *cases, *ompi4, "--option", "version=1.5", report=True)
    assert (asked.code, [r["status"] for r in asked.results]) == (1, ["fail", "pass"])
    assert asked.results[0]["failure"]["kind"] == "unbuilt"


def test_a_tool_wraps_each_runner(cli, ompi4, tmp_path):
    wrap = f"sh -c 'echo started >> {tmp_path}/starts; exec \"$0\"'"
    assert cli("run", "put/host/pes=3", *ompi4, "--wrap", wrap).code == 0
    assert (tmp_path / "starts").read_text() == "started\n" * 3


@pytest.mark.parametrize("launcher", ["false {pes}", "sh -c 'echo \"[red]no\\033[2J\"' {pes}"])
def test_a_launcher_that_starts_nothing_is_not_the_librarys_failure(cli, ompi4, launcher):
    run = cli("run", "put/host/pes=2", *ompi4, "--launcher", launcher, report=True)
    assert (run.code, run.results[0]["status"]) == (3, "error")
    assert "\x1b" not in run.out


@pytest.mark.slow
def test_two_runs_share_a_cold_cache(ompi4, tmp_path, monkeypatch):
    monkeypatch.setenv("SHMEMTEST_CACHE", str(tmp_path))
    command = [*SHMEMTEST, "run", "get", "--suite", "quick", "--pes", "2", *ompi4]
    command += ["--expect", "openmpi4"]  # one of its gets can lose a race
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait(300) for run in runs] == [0, 0]
    assert not list(tmp_path.glob("building-*"))


def test_a_bad_exit_after_finalize_is_a_crash(cli, ompi4):
    wrap = "sh -c '\"$0\"; exit 9'"
    run = cli("run", "put/host/pes=2", "get/host/pes=2", *ompi4, "--wrap", wrap, report=True)
    assert (run.code, [r["status"] for r in run.results]) == (1, ["crash", "pass", "pass"])
    failure = run.results[0]["failure"]
    assert failure["during"] == "stop" and failure["pe"] in (0, 1)
