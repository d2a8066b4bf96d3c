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
