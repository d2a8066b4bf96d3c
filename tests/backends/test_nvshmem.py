"""The GPU backends. Compiling needs no device; the tests marked `gpu` skip without one."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from random import Random

import pytest
from support import try_out

from shmemtest.backends.base import Settings
from shmemtest.backends.gpu.backend import Device
from shmemtest.backends.native import build
from shmemtest.backends.nvshmem.backend import _UNTRIED, Nvshmem
from shmemtest.backends.nvshmem.mps import PrivateDaemon
from shmemtest.backends.subprocesses import end_group
from shmemtest.backends.wire import routine_number
from shmemtest.errors import Unavailable, Unsupported
from shmemtest.execute.options import RunOptions
from shmemtest.plan.routines import FAMILIES, Routine
from shmemtest.repro.bundle import Bundle
from shmemtest.repro.shrink import Finding
from shmemtest.results.records import Result
from shmemtest.suite.factory import parse_case

NVSHMEM = ["--backend", "nvshmem"]
WITH_MPS = [*NVSHMEM, "--option", "mps=on"]


def contract_of(backend, **options):
    arch = backend.assumed_device.arch
    return backend(Settings({"arch": arch, **options})).probe(to_run=False).contract


@pytest.mark.slow
def test_nvshmem_builds_without_a_device_and_the_cache_serves_another_path(
    cli, nvshmem_root, tmp_path
):
    command = ["build", "tile_broadcast@founding/wg/pes=2", *NVSHMEM, "--option", "arch=sm_90"]
    first = cli(*command, env={"SHMEMTEST_CACHE": str(tmp_path / "login")})
    assert first.code == 0, first.err
    assert "NVSHMEM 3." in first.text and list((tmp_path / "login").glob("runner-*"))

    moved = (tmp_path / "login").rename(tmp_path / "compute")
    (tmp_path / "elsewhere").symlink_to(nvshmem_root)
    files = sorted(moved.iterdir())
    elsewhere = ["--option", f"root={tmp_path / 'elsewhere'}"]
    assert cli(*command, *elsewhere, env={"SHMEMTEST_CACHE": str(moved)}).code == 0
    assert sorted(moved.iterdir()) == files


@pytest.mark.parametrize(
    ("folder", "minor", "told"),
    [("c_api", 3, r"3\.4"), ("non_abi", 3, r"3\.4"), ("c_api", "X", "nvshmem_version.h")],
)
def test_the_version_is_read_wherever_its_header_lies(tmp_path, folder, minor, told):
    (tmp_path / "include" / folder).mkdir(parents=True)
    (tmp_path / "include" / "nvshmem.h").touch()
    numbers = {"MAJOR": 3, "MINOR": minor, "PATCH": 0}
    lines = (f"#define NVSHMEM_VENDOR_{part}_VERSION {n}\n" for part, n in numbers.items())
    (tmp_path / "include" / folder / "nvshmem_version.h").write_text("".join(lines))
    with pytest.raises(Unavailable, match=told):
        contract_of(Nvshmem, root=str(tmp_path))


@pytest.mark.parametrize("nvls", ["on", "off"])
def test_what_never_ran_on_a_gpu_is_named_if_the_library_has_it(nvshmem_root, nvls):
    library = Nvshmem(Settings({"arch": "sm_90", "nvls": nvls})).probe(to_run=False)
    assert (_UNTRIED["tile_allgather"] in library.caveat) == bool(library.caveat) == (nvls == "on")
    assert _UNTRIED.keys() <= FAMILIES.keys()  # a misspelt one would never be named


def test_no_gpu_is_one_line_and_exit_3(cli, nvshmem_root):
    outcome = cli("run", "put", *NVSHMEM, env={"CUDA_VISIBLE_DEVICES": ""})
    assert outcome.code == 3
    (line,) = outcome.err.splitlines()
    assert "no GPU" in line


@pytest.mark.parametrize("backend", ["nvshmem", "rocshmem"])
def test_a_missing_library_says_where_it_was_sought(cli, tmp_path, backend):
    outcome = cli("run", "put", "--backend", backend, "--option", f"root={tmp_path}")
    assert outcome.code == 3
    assert str(tmp_path) in outcome.err


@pytest.mark.parametrize("option", ["mps=maybe", "bootstrap=mpi", "arch=sm 90", "nvls=2"])
def test_bad_options_are_refused(cli, nvshmem_root, option):
    outcome = cli("run", "put", *NVSHMEM, "--option", option)
    assert outcome.code == 2
    assert option.split("=")[0] in outcome.err


def test_calls_that_would_exit_without_mps_are_unsupported(nvshmem_root):
    taking_turns, with_mps = contract_of(Nvshmem, share="on"), contract_of(Nvshmem, mps="on")
    for case in ("on_stream@founding/stream/pes=2", "tile_broadcast@founding/wg/pes=2"):
        parse_case(case).plan(with_mps, 1)
        with pytest.raises(Unsupported, match="mps=on"):
            parse_case(case).plan(taking_turns, 1)
    parse_case("tile_broadcast@founding/wave/pes=2").plan(taking_turns, 1)


@pytest.mark.parametrize(
    ("case", "nvls", "composed"),
    [
        ("tile_put/wave/pes=2", "off", False),
        ("tile_put/wave/pes=2,dtype=int32", "off", True),
        ("tile_broadcast/wg/pes=2", "off", True),
        ("tile_broadcast/wg/pes=2", "on", False),
        ("tile_broadcast/wg/pes=2,team=last", "on", True),
        ("tile_reduce/wg/pes=2,dtype=float", "on", False),
        ("tile_reduce/wg/pes=2,dtype=half,op=max", "on", False),
        ("tile_reduce/wg/pes=2,dtype=float,op=max", "on", True),
    ],
)
def test_nvshmem_tiles_are_native_where_they_can_be(nvshmem_root, case, nvls, composed):
    plan = parse_case(case).plan(contract_of(Nvshmem, nvls=nvls), 1)
    assert bool(plan.composed) == composed


def test_a_native_tile_collective_first_asks_whether_its_team_has_multicast(nvshmem_root):
    def asked(case, nvls):
        plan = parse_case(case).plan(contract_of(Nvshmem, nvls=nvls), 1)
        return [call.routine.family for call in plan.calls()].count("mc_ptr")

    assert asked("tile_broadcast/wg/pes=3,team=tail", "on") == 2
    assert asked("tile_broadcast/wg/pes=3,team=tail", "off") == 0
    assert asked("tile_broadcast/wg/pes=3,dtype=int32", "on") == 0


def test_with_multicast_there_is_room_for_48_internal_teams_with_each(nvshmem_root):
    def environment(**options):
        backend = Nvshmem(Settings(options))
        backend.device = Device(8, "", "sm_90", 132, 32, multicast=True)
        return backend.launch_environment(8), backend.contract.max_teams

    settings, teams = environment()
    assert int(settings["NVSHMEM_MAX_TEAMS"]) > 49 * (6 + 2 * teams)
    assert "NVSHMEM_MAX_TEAMS" not in environment(share="on")[0]


def test_a_missing_device_symbol_is_laid_on_the_routines_that_reach_it():
    routines = [Routine("g", dtype, False, "thread") for dtype in ("half", "int", "int8")]
    half, integer, byte = (f"_Z9call_{routine_number(routine)}EPKl" for routine in routines)
    ptx = f"""
.extern .func (.param .b32 result) absent (.param .b64 a);
.weak .func (.param .b32 result) helper(.param .b64 a)\n{{\n\t{{ call.uni absent; }}\n}}
.func {half}(.param .b64 a)\n{{\n\t{{ call.uni absent; }}\n}}
.func {integer}(.param .b64 a)\n{{\n\tret;\n}}
.func {byte}(.param .b64 a)\n{{\n\t{{ call.uni helper; }}\n}}
"""
    assert set(build._callers(ptx, ["absent"])) == {routines[0], routines[2]}


@pytest.fixture
def mps_log(tmp_path, monkeypatch):
    """What a stand-in for the MPS control program has been told, a first word for each call."""
    program, log = tmp_path / "nvidia-cuda-mps-control", tmp_path / "told"
    program.write_text(f'#!/bin/sh\necho "${{1:-$(cat)}}" >> {log}\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return lambda: [word for word in log.read_text().split() if word in ("-d", "quit")]


def test_mps_is_restarted_only_after_a_launch_that_did_not_end_well(mps_log):
    daemon = PrivateDaemon()
    folder = Path(daemon.for_launch()["CUDA_MPS_PIPE_DIRECTORY"])
    daemon.keep()
    daemon.for_launch()
    assert mps_log() == ["-d"]
    daemon.for_launch()
    assert mps_log() == ["-d", "quit", "-d"]
    daemon.stop()
    assert mps_log() == ["-d", "quit", "-d", "quit"]
    assert not folder.parent.exists()


def test_an_isolated_launch_has_a_daemon_of_its_own_and_leaves_the_shared_one(mps_log):
    with closing(Nvshmem(Settings({"mps": "on"}))) as backend:
        shared = dict(backend._client_variables())
        backend.ended_well()
        with backend.isolated():
            assert backend._client_variables() != shared
        assert backend._client_variables() == shared
        assert mps_log() == ["-d", "-d", "quit"]


def test_mps_stops_when_its_script_is_terminated(mps_log):
    daemon = PrivateDaemon()
    daemon.for_launch()
    with daemon._script as script:
        end_group(script)
    assert mps_log() == ["-d", "quit"]


def test_mps_stops_when_its_owner_is_killed(mps_log):
    owner = (
        "import os; from shmemtest.backends.nvshmem.mps import PrivateDaemon; "
        "daemon = PrivateDaemon(); daemon.for_launch(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", owner]).returncode == -9
    deadline = time.monotonic() + 20
    while mps_log() != ["-d", "quit"] and time.monotonic() < deadline:
        time.sleep(0.05)
    assert mps_log() == ["-d", "quit"]


@pytest.mark.gpu
def test_the_founding_scenarios_pass_on_a_gpu(cli, gpu):
    testers = ("tile_broadcast", "allgather_wait", "tile_reduce", "on_stream", "init")
    selectors = [f"{name}@founding" for name in testers]
    outcome = cli("run", *selectors, "--pes", "2,3,4", *WITH_MPS, report=True)
    assert outcome.code == 0
    assert len(outcome.having("pass")) == len(outcome.results) == 90


@pytest.mark.gpu
def test_native_tile_transfers_pass_on_a_gpu(cli, gpu):
    selection = ["tile_put", "tile_get", "--pes", "2", "--dtype", "float"]
    outcome = cli("run", *selection, *WITH_MPS, report=True)
    assert outcome.code == 0
    called = {name for result in outcome.having("pass") for name in result["routines"]}
    assert {"nvshmemx::tile_put_warp", "nvshmemx::tile_get_block"} <= called


@pytest.mark.gpu
def test_native_tile_collectives_without_multicast_are_unsupported(cli, gpu):
    case = "tile_broadcast@founding/wg/pes=2"
    (result,) = cli("run", case, *WITH_MPS, "--option", "nvls=on", report=True).results
    if result["status"] != "pass":  # as it is on several GPUs behind an NVSwitch
        assert result["status"] == "unsupported" and "multicast" in result["message"]


@pytest.mark.gpu
def test_a_program_from_each_tester_builds_without_warnings_and_passes(cli, gpu):
    levels = ["--level", "stream,thread,wave,wg", "--pes", "2"]
    outcome = cli("run", "--suite", "quick", *levels, *WITH_MPS, report=True)
    passing = outcome.having("pass")
    chosen = {result["tester"]: result["id"] for result in Random(1).sample(passing, len(passing))}
    backend = Nvshmem(Settings({"mps": "on", "cc": "nvcc -Werror=all-warnings"}))
    library = backend.probe()

    def files(case):
        result = Result(case.id, case.tester.name, backend.name, case.level, case.pes, "pass")
        return Bundle.of(Finding(case, [result]), backend, library, RunOptions()).program_files()

    programs = [files(parse_case(case)) for case in chosen.values()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        trials = dict(zip(chosen.values(), pool.map(try_out, programs), strict=True))
    print(f"{len(trials)} programs")
    assert (
        trials
        and {id: trial for id, trial in trials.items() if trial.outcome not in ("pass", "unjudged")}
        == {}
    )
