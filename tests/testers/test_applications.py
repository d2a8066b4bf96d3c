"""The standard suite uses a library as applications do: beside others, for long, and at large."""

import subprocess

import pytest
from support import REPOSITORY

AMID = ("live_objects", "exhaustion", "fork", "signals", "far_heap", "mpi", "other_thread")
# By its number in benchmarks/faults/applications.c: a part of the standard suite, and what it says.
FAULTS = {
    1: ("beside_mpi", "crash", {"during": "start"}),
    2: ("leak/host/*sum_reduce*", "fail", {"routine": "shmem_int_sum_to_all"}),
    3: ("long_run/host/*alltoall", "timeout", {"routine": "shmem_alltoall64"}),
    4: ("ping_pong/host/*far_heap*", "crash", {"routine": "shmem_long_atomic_inc"}),
    5: ("barrier_all/host/*live_objects*", "timeout", {"routine": "shmem_barrier_all"}),
    6: ("many_waiters/host", "fail", {"routine": "shmem_long_wait_until"}),
    7: ("leak/host/*caller=new_threads*", "fail", {"routine": "shmem_long_put"}),
    8: ("malloc_too_much/host/*busy_thread*", "timeout", {"routine": "shmem_malloc"}),
    9: ("many_objects/host/*resized*", "fail", {"routine": "shmem_realloc"}),
}


@pytest.mark.slow
@pytest.mark.parametrize("number", FAULTS)
def test_a_fault_that_needs_an_applications_habit_is_caught_and_named(cli, tmp_path, ompi5, number):
    selector, status, named = FAULTS[number]
    source, library = REPOSITORY / "benchmarks/faults/applications.c", tmp_path / "fault.so"
    build = ["cc", "-shared", "-fPIC", f"-DFAULT={number}", source, "-o", library]
    subprocess.run(build, check=True)
    wrap = ("--wrap", f"env LD_PRELOAD={library}")
    done = cli("run", selector, *ompi5, *wrap, "--timeout", 3, "--fail-fast", report=True)
    (failure,) = (result["failure"] for result in done.having(status))
    assert done.code == 1 and named.items() <= failure.items()


def test_a_case_keeps_its_verdict_amid_anything(cli):
    cases = [f"put/host/pes=2,amid={amid}" for amid in AMID]
    assert len(cli("run", *cases, "--backend", "shm", report=True).having("pass")) == len(AMID)
    broken = cli("run", *cases, "--backend", "sim", "--option", "fault=one_wrong_byte", report=True)
    assert not broken.having("pass")


def test_a_defect_that_needs_company_has_it_as_a_condition(cli):
    fault = ("--backend", "sim", "--option", "fault=get_misses_pages_after_fork")
    done = cli("run", "get/host/*pes=2,amid=[fs]*", *fault, report=True)
    suspects = [result["failure"]["calls"][0] for result in done.having("fail")]
    assert {call["amid"] for call in suspects} == {"fork"} and done.having("pass")


@pytest.mark.slow
def test_a_library_that_ends_mpi_with_itself_fails_only_from_version_1_5(cli, ompi5):
    case = "beside_mpi/host/pes=2"
    (noted,) = cli("run", case, *ompi5, report=True).having("pass")
    assert noted["observation"]
    (failed,) = cli("run", case, *ompi5, "--option", "version=1.5", report=True).having("fail")
    assert failed["rule"] == "MPI-2"
