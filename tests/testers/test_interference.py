"""The testers that load the GPU catch faults on the simulator. The load itself needs a GPU."""

import pytest


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        ("busy_memory/wg/pes=2,count=65,rounds=8", "signal_before_data"),
        ("busy_memory/wg/pes=3,call=broadcast,count=65,rounds=8", "broadcast_skips_exit_sync"),
        ("slow_member/wave/pes=3,call=sum_reduce,count=65,threads=128", "reduce_rounds_up"),
    ],
)
def test_it_passes_on_a_sound_library_and_fails_with_a_fault(cli, case, fault):
    command = ("run", case, "--backend", "sim", "--repeat", 3)
    assert cli(*command).code == 0
    assert cli(*command, "--option", f"fault={fault}").code == 1


@pytest.mark.slow
def test_a_narrow_sync_that_holds_a_workgroup_barrier_is_caught(cli, emulated_gpu):
    command = ("run", "delegated_meeting", "--set", "call=team_sync", *emulated_gpu)
    assert len(cli(*command, report=True).having("pass")) == 2
    faulty = cli(*command, "--env", "STAND_IN_FAULT=wide_sync", report=True)
    assert {result["level"] for result in faulty.having("fail")} == {"thread", "wave"}


@pytest.mark.slow
def test_an_emulated_gpu_gets_only_a_token_load(cli, emulated_gpu):
    """The load for a real GPU would outlast the timeout, and so look like a hang."""
    outcome = cli("run", "busy_memory/wg/pes=2,call=broadcast", *emulated_gpu, report=True)
    assert [result["status"] for result in outcome.results] == ["pass"]
