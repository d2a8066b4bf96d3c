"""Free-running kernels on the reference library, in which each wave is an actor."""

import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest
from scripted import right, run

from shmemtest.backends.reference.library import contract


def store_then_read(plan, between):
    group, (source, dest) = plan.free_running(1, 128)[0].everyone, buffers(plan)
    group.overwrite(dest, source)
    between(group)
    plan.expect(group.snapshot(dest), on=plan.world, equals=source.of, rule="API-2")


def buffers(plan):
    return plan.source("int", 64), plan.dest("int", 64)


def test_waves_race_unless_the_plan_or_a_call_syncs_them():
    racy = run(lambda plan: store_then_read(plan, lambda group: None), level="wg")
    assert racy.status == "error"
    assert "data race" in racy.message
    for between in (lambda group: group.sync_group(), lambda group: group.sync_all()):
        assert run(lambda plan, b=between: store_then_read(plan, b), level="wg").status == "pass"


def test_one_threads_quiet_does_not_complete_the_puts_of_a_wave_that_it_has_not_met():
    def build(plan):
        group, (source, dest) = plan.free_running(1, 128)[0].everyone, buffers(plan)
        with group.deal(2, "wave") as (wave, number):
            wave.put(dest[::32][number], source[::32][number], 32, right)
        group.at("thread").quiet()
        plan.ignore(dest)
        plan.checks("RMA-1")

    assert "nothing has completed shmem_int_put_wave" in run(build, level="wg").message


@pytest.mark.parametrize(
    "write",
    [
        lambda wave, number, dest: wave.calc(number, "add", 1),
        lambda wave, number, dest: wave.at("wg").sync_all(),
        lambda wave, number, dest: wave.p(dest, number, 0),
    ],
)
def test_a_dealt_round_takes_only_steps_that_its_member_can_do_alone(write):
    def build(plan):
        with plan.group().everyone.deal(2, "wave") as (wave, number):
            write(wave, number, plan.dest("int64", 1))
        plan.checks("API-3")

    assert "ValueError" in run(build, level="wg").message


def test_what_the_contract_does_not_promise_is_observed_and_fails_nothing(command):
    def result(*options):
        command("run", "group_transfer/wg/pes=2,rounds=1", "--backend=sim", "--json=r", *options)
        return json.loads(Path("r").read_text())["results"][0]

    fault = "--option=fault=put_skips_entry_sync"
    judged = result(fault)
    assert (judged["status"], judged["rule"]) == ("fail", "LEVEL-2")
    assert judged["failure"]["routine"] == "shmem_int_put_wg"
    silent = replace(contract(), syncs_on_entry=())
    with patch("shmemtest.backends.reference.backend.contract", lambda *_: silent):
        wrong, sound = result(fault), result()
    assert wrong["status"] == sound["status"] == "pass"
    assert "runs ahead of its group" in wrong["observation"]
    assert "was not seen to run ahead" in sound["observation"]
