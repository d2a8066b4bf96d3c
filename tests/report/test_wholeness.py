"""No part of a run passes for the whole, and no failure hides another."""

import json
import re
from pathlib import Path

import pytest

from shmemtest.execute.verification import Verifier, amended

PUT, GET = "put/host/pes=2", "get/host/pes=2"


@pytest.fixture
def shards(made_up):
    for name, facts in (("a", {}), ("b", {"options": {"schedule": "2"}}), ("c", {"seed": 2})):
        for number, case in ((1, PUT), (2, GET)):
            made_up(f"{name}{number}", {case: "pass"}, {"shards": [f"{number}/2"]}, **facts)


@pytest.mark.parametrize(
    ("names", "code"),
    [("a1 a2 b1", 3), ("a1 b2", 3), ("a1 a2 c1", 3), ("a1 c2", 0), ("a1 b2 a2 b1", 0)],
)
def test_each_setup_needs_each_shard(command, shards, names, code):
    assert command("report", *names.split(), "--json", "all")[0] == code
    assert json.loads(Path("all").read_text())["complete"] == (code == 0)
    assert command("report", "all")[0] == code


def test_a_later_merge_may_bring_the_missing_shard(command, shards):
    _, said = command("report", "a1", "a2", "b1", "--json", "most")
    most = json.loads(Path("most").read_text())
    (note,) = most["notes"]
    assert most["awaits_shards"] and "2/2" in note and "shm schedule=2" in note and note in said
    assert command("report", "most", "b1")[0] == 3
    assert command("report", "most", "b2", "--json", "all")[0] == 0
    whole = json.loads(Path("all").read_text())
    assert whole["complete"] and not whole["notes"] and "shards" not in whole


def test_an_incomplete_side_compares_as_untested(command, shards):
    command("report", "a1", "a2", "--json", "whole"), command("report", "a1", "--json", "half")
    for sides in (("whole", "half"), ("half", "whole")):
        code, said = command("compare", *sides)
        assert code == 3 and "No regression" not in said


@pytest.mark.parametrize("more", [("get",), ("--repeat", "2")], ids=" ".join)
def test_a_list_does_not_excuse_what_fail_fast_left_out(command, write, more):
    cases = (PUT, GET) if "get" in more else (PUT, *more)
    bad = ("--backend", "sim", "--option", "fault=one_wrong_byte")
    assert command("run", *cases, *bad, "--fail-fast", "--json", "r.json")[0] == 1
    write("e.yaml", "expect: [{reason: r, tester: put, race: true}]")
    assert command("report", "r.json", "--expect", "e.yaml")[0] == 3


def test_a_report_misses_a_result_that_was_deleted(command, made_up):
    command("report", made_up("r.json", {PUT: "fail", GET: "pass"}), "--json", "all.json")
    lines = Path("all.json").read_text().splitlines()
    Path("all.json").write_text("\n".join(line for line in lines if PUT not in line))
    code, said = command("report", "all.json", "--json", "again.json")
    again = json.loads(Path("again.json").read_text())
    (note,) = again["notes"]
    assert code == 3 and not again["complete"] and note in said
    assert "all.json" in note and re.findall(r"\d+", note) == ["1", "2"]


@pytest.mark.parametrize(
    ("other", "listed", "code", "shown"),
    [
        ("crash", "fail", 1, "crash"),
        ("crash", "crash", 1, "fail"),
        ("crash", "[fail, crash]", 0, "xfail"),
        ("error", "fail", 3, "error"),
    ],
)
def test_a_merge_keeps_every_kind_of_failure(command, made_up, judged, other, listed, code, shown):
    reports = made_up("a.json", {PUT: "fail"}), made_up("b.json", {PUT: other})
    for order in (reports, reports[::-1]):
        command("report", *order, "--json", "both.json")
        assert judged("both.json", f"tester: put, status: {listed}")[:2] == (code, [shown])


def test_a_runs_repeats_keep_every_kind_of_failure(command, judged, monkeypatch):
    kinds, checked = ["fail", "crash"], Verifier.checked
    monkeypatch.setattr(
        Verifier, "checked", lambda *given: amended(checked(*given), status=kinds.pop(0))
    )
    assert command("run", PUT, "--backend", "sim", "--repeat", "2", "--json", "r.json")[0] == 1
    assert judged("r.json", "tester: put, status: fail")[:2] == (1, ["crash"])
    assert judged("r.json", "tester: put, status: crash")[:2] == (1, ["fail"])
