"""Every reader of plans agrees on what the steps mean, and none skips one that it does not know."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from plan.corpus import EDGES, KERNEL_EDGES, Corpus, KernelCorpus, TimedCorpus
from scripted import run
from support import REPOSITORY, WARNINGS, example, need, plugin, try_out

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import open_backend
from shmemtest.plan.routines import LEVELS
from shmemtest.suite.tester import Case

ON_A_GPU = ["--backend", "nvshmem", "--option", "mps=on"]
# Undefined overflow must show; but the corpus does much that a compiler finds pointless.
TOLERATED = ["-ftrapv", "-Wno-type-limits", "-Wno-tautological-compare", "-Wno-overflow"]


def kernel_cases(levels, *, timed=False):
    if "wg" in levels:
        for edge, free in product(KERNEL_EDGES, (False, True)):
            yield Case(KernelCorpus(), "wg", {"edge": edge, "free": free})
        for edge in TimedCorpus.axes["edge"].values if timed else ():
            yield Case(TimedCorpus(), "wg", {"edge": edge, "timing": "latency"})


def check_corpus(cli, folder, levels, *library):
    ids = [f"corpus/{level}/pes=2,edge={edge}" for level in levels for edge in EDGES]
    ids += [f"corpus_refusal/{level}/pes=2" for level in levels]
    ids += [case.id for case in kernel_cases(levels, timed="sim" not in library)]
    outcome = cli("run", *ids, *library, report=True, env=plugin(folder, "plan.corpus"))
    assert len(outcome.having("pass")) == len(ids) - len(levels), outcome.out
    assert [each["message"] for each in outcome.having("unsupported")] == ["as it should"] * len(
        levels
    )


def check_programs(backend, levels, flags, at_once=None):
    opened = backend, backend.probe()
    cases = [Case(Corpus(), level, {"edge": edge}) for level in levels for edge in EDGES]
    cases += kernel_cases(levels)
    programs = [example(opened, case, flags).program_files() for case in cases]
    with ThreadPoolExecutor(at_once or os.cpu_count()) as pool:
        trials = dict(zip(cases, pool.map(try_out, programs), strict=True))
    assert {case: trial.output for case, trial in trials.items() if trial.outcome != "pass"} == {}


@pytest.mark.parametrize("backend", ["sim", "shm"])
def test_the_corpus_passes_on_the_reference_library(cli, tmp_path, backend):
    check_corpus(cli, tmp_path, LEVELS, "--backend", backend)


def test_the_corpus_passes_on_the_c_runner(cli, tmp_path, ompi4):
    check_corpus(cli, tmp_path, ["host"], *ompi4)


@pytest.mark.slow
def test_the_corpus_passes_as_printed_programs(ompi4):
    check_programs(open_backend("openshmem", Settings()), ["host"], [*WARNINGS, *TOLERATED])


@pytest.mark.slow
def test_the_corpus_passes_on_the_gpu_runner_on_the_cpu(cli, tmp_path, emulated_gpu):
    check_corpus(cli, tmp_path, LEVELS, *emulated_gpu)


@pytest.mark.slow
def test_the_corpus_passes_as_hip_programs(emulated_settings):
    check_programs(open_backend("rocshmem", emulated_settings), ["wg"], [])


@pytest.mark.gpu
def test_the_corpus_passes_on_the_gpu_runner(cli, tmp_path, gpu):
    check_corpus(cli, tmp_path, LEVELS, *ON_A_GPU)


@pytest.mark.gpu
def test_the_corpus_passes_as_cuda_programs(gpu):
    backend = open_backend("nvshmem", Settings({"mps": "on"}))
    check_programs(backend, ["wg"], [], at_once=5)  # each starts an MPS server


def check_unknown_step(cli, folder, level, *library):
    environment = plugin(folder, "plan.unknown_step")
    case = f"corpus/{level}/pes=2,edge=delays_and_requirements"
    outcome = cli("run", case, *library, report=True, env=environment)
    assert outcome.code == 3
    assert "15 is not" in outcome.having("error")[0]["message"]


@pytest.mark.parametrize("backend", ["sim", "shm"])
def test_an_unknown_step_is_an_error_in_the_reference_library(cli, tmp_path, backend):
    check_unknown_step(cli, tmp_path, "host", "--backend", backend)


def test_an_unknown_step_is_an_error_in_the_c_runner(cli, tmp_path, ompi4):
    check_unknown_step(cli, tmp_path, "host", *ompi4)


def test_an_unknown_step_is_an_error_in_a_kernel_on_the_cpu(cli, tmp_path, emulated_gpu):
    check_unknown_step(cli, tmp_path, "wg", *emulated_gpu)


@pytest.mark.gpu
def test_an_unknown_step_is_an_error_in_a_kernel(cli, tmp_path, gpu):
    check_unknown_step(cli, tmp_path, "wg", *ON_A_GPU)


@pytest.mark.parametrize(
    "write",
    [
        lambda pes: pes.leave_if(0, "eq", 0),
        lambda pes: pes.calc(1, "pow", 2),
        lambda pes: pes.require(1, "==", 1, ""),
        lambda pes: pes.sync_group(),
        lambda pes: pes.deal(2, "thread").__enter__(),
    ],
)
def test_a_step_that_means_nothing_is_the_testers_error(write):
    def build(plan):
        write(plan.host().everyone)
        plan.checks("API-3")

    assert run(build).status == "error"


def mypy(folder, *paths):
    need(shutil.which("mypy", path=f"{sys.prefix}/bin"), "mypy")
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", folder / "cache", *paths]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.splitlines()


@pytest.mark.slow
def test_mypy_finds_each_reader_that_lacks_a_step_and_a_call_that_lacks_an_argument(tmp_path):
    steps = shutil.copytree(REPOSITORY / "shmemtest", tmp_path / "shmemtest") / "plan/steps.py"
    steps.write_text(steps.read_text().replace("\nStep = ", "\nclass Novel: ...\nStep = Novel | "))
    (tmp_path / "mine.py").write_text(
        "from shmemtest.api import Callers, View\n"
        "def send(pes: Callers, dest: View, source: View) -> None:\n"
        "    pes.put(dest, source, 1, lambda pe: pe + 1)\n"
        "    pes.put(dest, source, 1)\n"
    )
    readers = ["backends/wire.py", "plan/steps.py", "repro/statements.py", "repro/usage.py"]
    lines = mypy(tmp_path, "mine.py", *(f"shmemtest/{reader}" for reader in readers))
    lacking = sorted(line.split(":")[0] for line in lines if "assert_never" in line)
    assert lacking == [f"shmemtest/{reader}" for reader in readers]
    (mistake,) = (line for line in lines if line.startswith("mine.py") and "error" in line)
    assert mistake.startswith("mine.py:4:") and '"put"' in mistake


def test_the_routine_methods_are_those_of_the_table():
    printed = subprocess.check_output([sys.executable, REPOSITORY / "tools/routine_methods.py"])
    assert printed == (REPOSITORY / "shmemtest/plan/routine_methods.py").read_bytes()
