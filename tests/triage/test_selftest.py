"""The testers catch injected faults, and raise no alarm without one."""

import re

import pytest

from shmemtest.backends.reference.faults import FAULTS
from shmemtest.backends.reference.library import Reference
from shmemtest.cli.main import main
from shmemtest.suite import factory


def test_each_fault_is_named_with_its_catcher(cli):
    """CI runs the whole selftest."""
    done = cli("selftest", "team_wait_does_nothing", "own_get_rounds_down")
    assert done.code == 0, done.out
    assert dict(re.findall(r"(\w+) +caught by (\w+)", done.out)) == {
        "team_wait_does_nothing": "allgather_wait",
        "own_get_rounds_down": "get_sweep",
    }


def test_a_survivor_fails_the_selftest(monkeypatch, capsys):
    harmless = FAULTS["put_overrun"]._replace(library=type("Harmless", (Reference,), {}))
    monkeypatch.setitem(FAULTS, "put_overrun", harmless)
    monkeypatch.setattr("shmemtest.execute.interrupts.catch_interrupts", lambda: None)
    only = {"on_stream": factory.testers()["on_stream"]}
    monkeypatch.setattr(factory, "testers", lambda: only)
    with pytest.raises(SystemExit) as ended:
        main(["selftest", "put_overrun", "put_crashes", "--suite", "quick"])
    printed = capsys.readouterr().out
    assert ended.value.code == 1
    assert re.search(r"put_overrun +SURVIVED", printed)
    assert "Caught 1 of 2 faults." in printed


def test_the_printed_command_replays_the_failure(cli):
    lines = cli("selftest", "signal_before_data", "-v").out.splitlines()
    command = next(line.split() for line in lines if "shmemtest run" in line)
    replay = cli(*command[1:], report=True)
    assert replay.code == 1
    assert replay.results[0]["message"] in " ".join(" ".join(lines).split())


def test_an_unknown_fault_is_bad_input(cli):
    done = cli("selftest", "put_overun")
    assert (done.code, done.out) == (2, "")
    assert "did you mean 'put_overrun'" in done.err


def test_the_founding_allgather_needs_its_wait(cli):
    arguments = ("run", "allgather_wait@founding", "--backend", "sim", "--pes", 2)
    assert cli(*arguments).code == 0
    broken = cli(*arguments, "--option", "fault=team_wait_does_nothing", report=True)
    assert broken.code == 1
    assert {result["rule"] for result in broken.having("fail")} == {"STREAM-2"}


@pytest.mark.parametrize("seed", [1, 2])
def test_a_slice_of_the_suite_is_clean_without_a_fault(cli, seed):
    selection = ("--suite", "quick", "--shard", f"{seed}/8", "--seed", seed)
    done = cli("run", "--backend", "sim", *selection, report=True)
    assert done.code == 0, done.out
    assert len(done.having("pass")) > 40
