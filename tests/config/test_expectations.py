import random

import pytest
from ruamel.yaml import YAML
from support import REPOSITORY

from shmemtest.config.expectations import read_expectations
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


def test_an_entry_that_matches_nothing_is_reported(made_up, judged):
    code, _, text = judged(made_up("r.json", {SMALL: "pass"}), "pes: 7", "tester: putt")
    assert code == 0 and "match no case here: 2" in text
    assert "e.yaml:3: known (unknown tester 'putt'; did you mean 'put'?)" in text


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{tester: put}", "needs a `reason`"),
        ("{reason: x, tester: put, backend: sim.}", "did you mean 'sim'?"),
        ("{reason: all}", "needs a pattern"),
        ("{reason: x, tester: put, rase: true}", "did you mean 'race'?"),
        ("{reason: x, tester: put, race: maybe}", "race should be a valid boolean"),
        ("{reason: x, tester: put, versions: newish}", "versions takes a range"),
        ("{reason: x, count: '>many'}", "is not a size"),
    ],
)
def test_a_wrong_entry_is_named(command, write, entry, message):
    write("e.yaml", f"expect:\n  - {entry}\n")
    code, text = command("run", "init", "--expect", "e.yaml")
    assert code == 2 and "e.yaml:2: " in text and message in text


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
