"""Streams, graphs, the shapes of launches, shared memory and divergent lanes."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support import example, try_out

from shmemtest.backends.base import Settings
from shmemtest.backends.reference.sim import Sim
from shmemtest.backends.registry import open_backend
from shmemtest.plan.launch import DIMENSIONS, rows_and_planes
from shmemtest.plan.steps import Capture, Copy
from shmemtest.suite.factory import parse_case

NEEDS = {  # by fault: a case that it leaves alone, and what else a case needs to meet it
    "put_numbers_threads_by_x_alone": ("put/wg/pes=2,count=300,threads=256", "block_dims=xy"),
    "get_assumes_a_whole_wave": ("get/wave/pes=2,count=300", "threads=24"),
    "graph_keeps_its_sync_count": ("barrier_all/stream/pes=2", "graph=replayed"),
    "graph_keeps_its_puts_data": ("put/stream/pes=2,count=9", "graph=mixed"),
    "graph_shares_its_gets_arguments": ("get/stream/pes=2,count=9", "graph=beside"),
    "quiet_knows_one_stream": ("put/stream/pes=3,call=put_nbi,count=9", "streams=8"),
    "put_reads_only_global_memory": ("fresh_data/wg/pes=2", "local=shared"),
    "sync_all_skips_entry_sync": ("group_meeting/wg/pes=2", "call=sync_all"),
}
ON_A_GPU_RUNNER = (
    "put_signal/stream/pes=2,count=33,dtype=mem,graph=mixed",
    "put/stream/pes=2,count=33,dtype=mem,graph=beside",
    "broadcast/stream/pes=3,count=33,dtype=mem,streams=2",
    "on_stream/stream/pes=2,graph=replayed,rounds=1,streams=2",
    "divergent/thread/pes=2,block_dims=xy,call=mixed,count=2,dtype=mem,threads=70",
    "put/wave/pes=2,block_dims=xyz,callers=4,count=200,dtype=mem,grid_dims=xy,threads=210,"
    "workgroups=2",
)


@pytest.mark.parametrize("fault", NEEDS)
def test_a_fault_shows_only_in_a_case_that_is_launched_its_way(cli, fault):
    plain, axes = NEEDS[fault]
    cases = plain, f"{plain},{axes}"
    done = cli("run", *cases, "--backend", "sim", "--option", f"fault={fault}", report=True)
    statuses = {result["id"]: result["status"] for result in done.results}
    assert [statuses[parse_case(each).id] for each in cases] == ["pass", "fail"]


@pytest.mark.parametrize("graph", ["replayed", "before", "mixed", "beside"])
def test_a_graph_is_captured_while_its_buffers_hold_other_data_than_is_checked(graph):
    contract = Sim(Settings({})).probe().contract
    steps = list(parse_case(f"put/stream/pes=1,graph={graph}").plan(contract, 1).steps())
    capture = next(place for place, step in enumerate(steps) if isinstance(step, Capture))
    stored = [step for step in steps[:capture] if isinstance(step, Copy)]
    assert "earlier_source" in {step.source.buffer.name for step in stored}
    assert steps[capture - 1].drained


def test_lanes_that_share_a_size_are_caught_unless_their_sizes_are_alike(cli):
    cases = [f"divergent/thread/pes=2,alike={alike}" for alike in ("size", "target")]
    done = cli("run", *cases, "--option", "fault=lanes_share_their_size", report=True)
    assert [result["id"] for result in done.having("pass")] == cases[:1]
    assert done.having("fail")[0]["failure"]["calls"][0]["divergent"]


def test_every_shape_has_all_its_threads_and_fits_a_gpu():
    for dimensions in DIMENSIONS:
        for threads in range(1, 1025):
            rows, planes = rows_and_planes(threads, dimensions)
            assert threads % (rows * planes) == 0
            assert planes <= 64


def test_bench_times_a_replay_and_refuses_to_time_several_streams(cli):
    bench = ("bench", "put", "--level", "stream", "--size", "8", "--repeat", "1", "-n", "3")
    results = cli(*bench, "--set", "graph=replayed", report=True).results
    assert {(result["status"], result["iterations"]) for result in results} == {("pass", 3)}
    assert cli(*bench, "--set", "streams=2").code == 2


@pytest.mark.slow
def test_launches_pass_on_the_gpu_runner_on_the_cpu(cli, emulated_gpu):
    timed = "put/stream/pes=2,dtype=mem,graph=replayed,timing=latency"
    done = cli("run", *ON_A_GPU_RUNNER, timed, *emulated_gpu, report=True)
    assert len(done.having("pass")) == len(ON_A_GPU_RUNNER) + 1, done.out


@pytest.mark.slow
def test_launches_pass_as_hip_programs(emulated_settings):
    backend = open_backend("rocshmem", emulated_settings)
    opened = backend, backend.probe()
    programs = [example(opened, parse_case(each), []).program_files() for each in ON_A_GPU_RUNNER]
    with ThreadPoolExecutor(2) as pool:
        trials = list(pool.map(try_out, programs))
    assert [trial.output for trial in trials if trial.outcome != "pass"] == []
