"""How the entries of an expectation file match results, and how mistakes in one are reported."""

import json
import random
import re

import pytest
from ruamel.yaml import YAML
from support import REPOSITORY

from shmemtest.config.expectations import read_expectations
from shmemtest.suite.axes import Axis
from shmemtest.suite.selection import Selection, select

CONFIGS = REPOSITORY / "configs"
BROKEN = ("--backend", "sim", "--option", "fault=put_crashes")
SOME = ("put", "get", "--level", "host", "--pes", "2", "--dtype", "mem,int", "--size", "0,8,100")
SMALL, LARGE = "put/host/pes=2", "put/host/pes=3,count=4097,dtype=float"


@pytest.mark.parametrize(
    "pattern",
    [
        "dtype: float",
        "dtype: [FLOAT32, double]",
        "count: '>=4K'",
        "tester: put, level: host, pes: 3, call: put",
        "case: 'put/*/*count=*'",
        "case: 'put/host/dtype=float,count=4097,pes=3,call=put'",
        "routine: 'shmem_float_*'",
        "set: {count: 4097}, status: crash, versions: '>=4.1, <4.10', library: open mpi",
        "pes: 3, versions: 4.9",
        "pes: 3, library: Open\xa0MPI",
    ],
)
def test_ways_to_match_a_case(made_up, judged, pattern):
    cases = {SMALL: "pass", LARGE: {"status": "crash", "routines": ["shmem_float_put"]}}
    report = made_up("r.json", cases, library="Open MPI", version="4.9.2rc1")
    assert judged(report, pattern)[:2] == (0, ["pass", "xfail"])


@pytest.mark.parametrize("limit", ["versions: 4.10", "status: fail", "backend: sim", "library: x"])
def test_an_entry_for_something_else_excuses_nothing(made_up, judged, limit):
    report = made_up("r.json", {LARGE: "crash"}, library="Open MPI", version="4.1.4")
    assert judged(report, f"tester: put, {limit}")[:2] == (1, ["crash"])


def test_a_listed_pass_fails_the_gate_unless_it_is_a_race_or_no_witness(made_up, judged):
    report = made_up("r.json", {SMALL: "pass", LARGE: "fail"})
    assert judged(report, "tester: put")[:2] == (1, ["xpass", "xfail"])
    assert judged(report, "tester: put, race: yes")[:2] == (0, ["pass", "xfail"])
    assert judged(report, f"tester: put, witness: '{LARGE}'")[:2] == (0, ["pass", "xfail"])
    assert judged(report, f"tester: put, witness: '{SMALL}'")[:2] == (1, ["xpass", "xfail"])


def test_a_narrow_run_reports_only_entries_that_can_never_match(made_up, judged, tmp_path):
    judged(made_up("r.json", {SMALL: "pass"}), "pes: 7", "tester: putt")
    (misspelt,) = json.loads((tmp_path / "out.json").read_text())["unmatched"]
    assert misspelt.startswith("e.yaml:3: ")


def test_an_entry_that_matches_nothing_in_a_whole_suite_is_reported(made_up, judged, tmp_path):
    whole = made_up("r.json", {SMALL: "pass"}, whole_suite=True)
    assert judged(whole, "pes: 7", "tester: putt")[0] == 0
    misspelt, idle = json.loads((tmp_path / "out.json").read_text())["unmatched"]
    assert misspelt.startswith("e.yaml:3: ") and "'putt'" in misspelt and "'put'" in misspelt
    assert idle == "e.yaml:2: known"


def test_of_many_entries_that_match_nothing_a_misspelt_one_is_shown(made_up, judged):
    entries = [f"pes: {pes}" for pes in range(7, 27)]
    whole = made_up("r.json", {SMALL: "pass"}, whole_suite=True)
    _, _, text = judged(whole, *entries, "tester: putt")
    assert re.findall(r"e\.yaml:(\d+)", text) == ["22", "2", "3"]
    assert {"21", "18"} <= set(text.split()), "how many there are, and how many are not shown"


@pytest.mark.parametrize(
    "ids", [f"[{SMALL},count=4]", f"[get/*, {SMALL}, count=4]", "[put/*,count=4]"]
)
def test_a_case_id_in_brackets_stays_whole(made_up, judged, ids):
    report = made_up("r.json", {SMALL: "fail", f"{SMALL},count=4": "fail"})
    assert judged(report, f"case: {ids}")[1] == ["fail", "xfail"]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (f"tester: put, witness: '{SMALL},cuont=4'", "did you mean 'count'?"),
        ("tester: put, witness: put/*", "its witness put/* is no case"),
        (f"tester: put, witness: '{LARGE}'", "its witness was not checked"),
        (f"tester: put, witness: {SMALL}, race: true", "no witness has to fail"),
        ("tester: [put, gett], race: true", "did you mean 'get'?"),
        ("dtype: [mem, flaot], race: true", "did you mean 'float'?"),
        (f"case: [{SMALL}, get/host], race: true", "its case get/host is no case"),
    ],
)
def test_a_part_of_an_entry_that_has_no_effect_is_reported(made_up, judged, pattern, message):
    code, _, text = judged(made_up("r.json", {SMALL: "pass"}), pattern)
    assert code == 0 and "e.yaml:2: " in text and message in text


def test_a_long_list_costs_a_case_no_more_than_a_short_one(made_up, judged, monkeypatch):
    """This counts parsed values, since a clock would also count other work."""
    report = made_up("r.json", {f"{SMALL},count=9,dest_offset={n}": "pass" for n in range(200)})
    parsed, parse = [], Axis.parse
    monkeypatch.setattr(Axis, "parse", lambda *given: parsed.append(1) or parse(*given))
    values = f"tester: put, count: {list(range(1000, 1100))}"
    assert judged(report, values, *(f"count: {n}" for n in range(2000, 2100)))[0] == 0
    assert len(parsed) < 4000


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{tester: put}", "needs a `reason`"),
        ("{reason: x, tester: put, backend: sim.}", "did you mean 'sim'?"),
        ("{reason: x, case: put/host/pes=2,count=4}", "quote a case id that has commas"),
        ("{reason: x, during: finalize}", "choose from start, load, check, stop"),
        ("{reason: x, tester: put, stack: {ucx: '<new'}}", "ucx takes a range"),
        ("{reason: all}", "needs a pattern"),
        ("{reason: x, tester: put, rase: true}", "did you mean 'race'?"),
        ("{reason: x, tester: put, race: maybe}", "race: 'maybe'"),
        ("{reason: x, tester: put, versions: newish}", "versions takes a range"),
        ("{reason: x, count: '>many'}", "is not a size"),
    ],
)
def test_a_wrong_entry_is_named(command, write, entry, message):
    write("e.yaml", f"expect:\n  - {entry}\n")
    code, text = command("run", "init", "--expect", "e.yaml")
    assert code == 2 and "e.yaml:2: " in text and message in text


@pytest.mark.slow
def test_a_written_file_holds_in_every_shard_and_repeat_until_the_fix(cli, tmp_path):
    first = cli("run", *SOME, *BROKEN, "--write-expect", "e.yaml", report=True)
    assert first.code == 1 and first.having("crash") and first.having("not_run")
    assert len(YAML().load(tmp_path / "e.yaml")["expect"]) <= 2
    for more in (["--shard", "1/2"], ["--shard", "2/2"], ["--repeat", "2", "--fail-fast"]):
        again = cli("run", *SOME, *BROKEN, "--expect", "e.yaml", *more, report=True)
        assert again.code == 0 and again.having("xfail") and again.having("pass")
    fixed = cli("run", *SOME, "--backend", "sim", "--expect", "e.yaml", report=True)
    assert fixed.code == 1 and fixed.having("xpass")


RULES = {
    "one type": (lambda case: case.dtype == "short", 1),
    "two conditions": (lambda case: case.count > 64 and case.ctx == "created", 1),
    "two defects": (lambda case: case.dtype == "int" or case.peer == "self", 2),
    "no pattern": (lambda case: random.Random(case.id).random() < 0.05, 40),
}


@pytest.mark.parametrize(("fails", "most"), RULES.values(), ids=RULES)
def test_written_patterns_are_few_and_exact(command, made_up, results, tmp_path, fails, most):
    cases = select(Selection(["put/host"]))
    made_up("r.json", {case.id: "fail" if fails(case) else "pass" for case in cases})
    assert command("report", "r.json", "--write-expect", "e.yaml")[0] == 1
    assert len(YAML().load(tmp_path / "e.yaml")["expect"]) <= most
    assert command("report", "r.json", "--expect", "e.yaml", "--json", "out.json")[0] == 0
    statuses = [result["status"] for result in results("out.json")]
    assert statuses == ["xfail" if fails(case) else "pass" for case in cases]


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.expect.yaml")), ids=lambda path: path.name)
def test_ready_files_open_by_name(path):
    assert read_expectations(path.name.partition(".")[0]).name == path.name
