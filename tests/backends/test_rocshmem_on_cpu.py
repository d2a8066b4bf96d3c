"""The GPU runner and the rocSHMEM dialect at work: on the CPU, over our stand-in for rocSHMEM.

This says nothing of rocSHMEM itself, nor of a GPU's memory order.
"""

import pytest
from support import DATA, HIPCC_FOR_CPU, as_arguments, install_rocshmem

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import open_backend
from shmemtest.suite.factory import parse_case

FOUNDING = ("tile_broadcast", "allgather_wait", "tile_reduce", "on_stream", "init")
SUFFIXES = {"thread": "", "wave": "_wave", "wg": "_wg"}
LAUNCHER = f"{DATA}/rocshmem/bin/launch {{pes}}"


@pytest.fixture
def run(cli, emulated_gpu):
    """`fault` names one of the defects that are planted in the stand-in."""

    def run(*arguments, fault=""):
        planted = ["--env", f"STAND_IN_FAULT={fault}"] if fault else []
        outcome = cli("run", *arguments, *emulated_gpu, *planted, report=True)
        print(outcome.out, outcome.err)
        return outcome

    return run


def passed(outcome):
    """The results by id, of a run in which every case must pass."""
    assert outcome.code == 0 and outcome.having("pass") == outcome.results
    return {result["id"]: result for result in outcome.results}


@pytest.mark.slow
def test_the_founding_scenarios_pass(run):
    results = passed(run(*(f"{name}@founding" for name in FOUNDING), "--pes", "2,3"))
    assert len(results) == 60
    assert all("emulated" in result["labels"] for result in results.values())
    for level, suffix in SUFFIXES.items():
        broadcast = results[f"tile_broadcast@founding/{level}/pes=2"]
        assert broadcast["routines"] == [f"rocshmem_ctx_tile_broadcast{suffix}"]
        assert "composed" not in broadcast["labels"]
        reduction = results[f"tile_reduce@founding/{level}/pes=2"]
        assert reduction["routines"] == [f"rocshmem_tile_sum_reduce{suffix}"]


def test_under_a_launcher_the_host_has_its_other_calls(run):
    cases = [
        "init@founding/host/pes=3",
        "put/host/pes=2,dtype=long",
        "atomic/host/pes=2,dtype=int,op=swap",
        "reduce/host/pes=3,dtype=int",
        "broadcast/host/pes=3,dtype=int",
        "reduce/stream/pes=3,dtype=int",
    ]
    results = passed(run(*cases, "--option", "bootstrap=default", "--launcher", LAUNCHER))
    assert len(results) == len(cases)
    assert not any("composed" in result["labels"] for result in results.values())


@pytest.mark.slow
def test_native_tiles_pass_in_other_shapes(run):
    testers = [f"tile_{name}" for name in ("put", "get", "broadcast", "allgather")]
    shapes = ("start=1x2,tile=3x5", "start=1x2x1x0,tile=2x3x2x5")
    cases = [f"{tester}/wave/pes=3,{shape}" for tester in testers for shape in shapes]
    results = passed(run(*cases))
    assert len(results) == len(cases)
    assert not any("composed" in result["labels"] for result in results.values())
    # The start must reach the library, which adds it to both sides.
    assert run(cases[0], "--option", "tile_start=remote").having("fail")


def test_the_contexts_of_workgroups_pass(run):
    testers = ("context", "context_exhaustion", "context_reuse", "team_context", "shared_context")
    outcome = run(*testers, "--level", "wg", "--suite", "quick", "--pes", "2")
    assert outcome.code == 0
    assert {result["tester"] for result in outcome.having("pass")} == set(testers)


@pytest.mark.slow
def test_free_running_kernels_pass_and_catch_a_fault(run):
    short = "crowd/wave/pes=2,call=put"
    cases = [short, "crowd/thread/pes=2,call=put", "group_transfer/wg/pes=2,call=get"]
    assert len(passed(run(*cases))) == len(cases)
    outcome = run(*cases, fault="short_wave_put")
    assert [result["id"] for result in outcome.having("fail")] == [parse_case(short).id]


@pytest.mark.slow
def test_timed_kernels_are_measured_on_verified_data(run):
    levels = ("stream", *SUFFIXES)
    cases = [f"put/{level}/pes=2,count=64,timing=latency" for level in levels]
    results = passed(run(*cases))
    assert len(results) == len(cases)
    for result in results.values():
        assert result["latency_us"] > 0 and "emulated" in result["labels"]
    (failed,) = run(*cases, fault="short_wave_put").having("fail")
    assert failed["level"] == "wave" and "latency_us" not in failed


LONG_LANE = '''
from shmemtest.api import Tester

class LongLane(Tester):
    """Makes too many puts for them to be inlined."""

    name, subjects, levels, timings = "long_lane", ("put",), ("wg",), ("latency",)

    def measure(self, plan, case):
        (group,) = plan.timed(12 * 64)
        source, dest = plan.source("mem", (12, 64)), plan.dest("mem", (12, 64))
        for row in range(12):
            group.on(0).put(dest[row], source[row], 64, 1)
        group.everyone.barrier_all()
        plan.expect(dest, on=1, equals=source.of(0), rule="RMA-1")

    build = measure
'''


@pytest.mark.slow
def test_a_long_timed_lane_makes_each_of_its_calls(run, tmp_path):
    (tmp_path / "long_lane.py").write_text(LONG_LANE)
    (result,) = passed(run(str(tmp_path / "long_lane.py"), "--set", "timing=latency")).values()
    assert result["latency_us"] > 0


def test_a_broadcast_that_fails_only_on_a_created_context_fails_the_founding_cases(run):
    outcome = run("tile_broadcast@founding", "--pes", "2", fault="idle_context")
    assert outcome.code == 1
    blamed = {result["failure"]["routine"] for result in outcome.having("fail")}
    assert blamed == {f"rocshmem_ctx_tile_broadcast{suffix}" for suffix in SUFFIXES.values()}


def check_abort(outcome, routine):
    (result,) = outcome.results
    assert (outcome.code, result["status"]) == (1, "crash")
    assert "this routine aborts" in result["output"]
    assert (result["failure"]["routine"], result["failure"]["signal"]) == (routine, "SIGABRT")


@pytest.mark.parametrize("level", ["thread", "wave"])
def test_an_abort_in_a_kernel_is_blamed_on_its_routine_and_not_on_an_earlier_one(run, level):
    """The broadcast comes before it, and is also what a failure with no known step is put to."""
    outcome = run(f"tile_broadcast@founding/{level}/pes=2", fault="aborting_destroy")
    check_abort(outcome, "rocshmem_wg_ctx_destroy")


def test_an_abort_is_blamed_on_the_workgroup_that_made_it(run):
    """The other workgroups are still in the broadcast, which is what the case tests."""
    outcome = run("tile_broadcast@founding/wg/pes=2", fault="aborting_destroy")
    check_abort(outcome, "rocshmem_wg_ctx_destroy")


def test_an_abort_on_a_stream_is_blamed_on_its_routine(run):
    outcome = run("on_stream@founding/stream/pes=2", fault="aborting_get")
    check_abort(outcome, "rocshmem_getmem_on_stream")


def test_a_launch_that_fails_is_put_to_its_own_case(run):
    empty, other = (f"broadcast/stream/pes=2,count={count},dtype=mem" for count in (0, 17))
    outcome = run(empty, other, fault="empty_launch")
    assert {result["id"]: result["status"] for result in outcome.results} == {
        empty: "fail",
        other: "pass",
    }


@pytest.mark.slow
def test_a_stream_that_hangs_names_its_wait_and_costs_one_case(run):
    cases = ("on_stream@founding/stream/pes=2", "allgather_wait@founding/stream/pes=2")
    outcome = run(*cases, "--timeout", "2", fault="lost_signal")
    (hung,), (other,) = outcome.having("timeout"), outcome.having("pass")
    assert (hung["id"], other["id"]) == cases
    assert "rocshmem_signal_wait_until_on_stream" in hung["message"]


@pytest.mark.slow
def test_a_gpu_with_waves_of_32_is_emulated_too(cli, tmp_path):
    install_rocshmem(root := tmp_path / "root", HIPCC_FOR_CPU, "gfx1100")
    settings = Settings({"device": "cpu", "root": str(root)})
    assert open_backend("rocshmem", settings).probe().contract.wave_size == 32
    cases = ("put/wave/pes=2,count=4099", "tile_gather/wg/pes=2,tile=33x7")
    outcome = cli("run", *cases, *as_arguments("rocshmem", settings), report=True)
    assert len(passed(outcome)) == len(cases)


def test_a_library_must_be_built_for_its_device(cli, emulated_settings, rocshmem_root):
    for root, device in ((emulated_settings.options["root"], "gpu"), (rocshmem_root, "cpu")):
        library = as_arguments("rocshmem", Settings({"device": device, "root": root}))
        outcome = cli("run", "init/host/pes=2", *library)
        assert outcome.code == 3 and "device=cpu" in outcome.err
