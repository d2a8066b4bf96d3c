"""A user's testers in one file, from the command line and from Python."""

import itertools
import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from support import REPOSITORY

from shmemtest.api import Plan, run
from shmemtest.plan.contract import Contract

MOE = REPOSITORY / "examples" / "moe.py"
TESTER = """from shmemtest.api import Axes, Tester

class Mine(Tester):
    name, subjects, levels = "moe", ("put",), ("host",)
    axes = Axes(count=(4, 3))

    def build(self, plan, case):
        source, other = plan.source("int", (2, 8)), plan.source("int", 1)
        dest = plan.dest("int", (2, 8))
        everyone = plan.group().everyone
        everyone.put(dest[1, 2:], source[0, 1:], case.count, lambda pe: pe)
        everyone.quiet()
        sent = source[0, 1 : 1 + case.count]
        plan.expect(dest[1, 2 : 2 + case.count], on=plan.world, equals=sent.of, rule="RMA-1")
        plan.expect(other, on=0, equals=other.of(0), rule="RMA-1")
"""
CASE = "moe/host/pes=2"
FORGETFUL = TESTER.replace("plan.expect(dest", "# (")


def test_a_file_selects_its_testers_and_they_replace_namesakes(cli, tmp_path):
    (tmp_path / "mine.py").write_text(TESTER)
    assert cli("list", "./mine.py", "--pes", 2).out.split() == [CASE, f"{CASE},count=3"]


def test_what_it_prints_stays_out_of_a_piped_report(cli, tmp_path):
    (tmp_path / "mine.py").write_text(TESTER + "        print('building')\nprint('loaded')\n")
    outcome = cli("run", "mine.py", CASE, "--json", "-")
    assert json.loads(outcome.out)["complete"] and "loaded" in outcome.err


def test_the_printed_commands_run_and_reproduce_one_case(cli, tmp_path):
    (tmp_path / "my moe.py").write_text(TESTER)
    found = cli("run", "my moe.py", "--pes", 2, "--option", "fault=one_wrong_byte", report=True)
    assert [result["status"] for result in found.results] == ["fail", "fail"]
    failure = found.results[1]
    assert failure["message"].startswith(
        "PE 1: in the buffer of my moe.py:9: dest[row 1, column 4] is"
    )
    again = cli(*shlex.split(failure["rerun"])[1:], report=True)
    assert [result["message"] for result in again.results] == [failure["message"]]
    assert cli(*shlex.split(failure["repro"])[1:], "--budget", 0).code == 1
    assert "shmem_int_put(dest + 10, source + 1, 3, me)" in (tmp_path / "repro/repro.c").read_text()


@pytest.mark.parametrize(
    ("right", "wrong", "code", "told"),
    [
        ("case):", "case)", 2, "mine.py:7: SyntaxError: expected ':'"),
        ("Axes, Tester", "Axes, Testr", 2, "mine.py:1: ImportError"),
        ('("host",)', '("host")', 2, "mine.py:3: Mine: `levels` takes a tuple"),
        ("(4, 3)", "(4, 2.5)", 2, "mine.py:3: Mine: axis count cannot take 2.5"),
        ("3))", "3)); objection = lambda self, case: 1 / 0", 2, "mine.py:5: ZeroDivisionError"),
        ("name, subjects", "nam, subjects", 2, "mine.py defines no tester"),
        ("everyone.quiet()", "exit(0)", 3, "mine.py:12: RuntimeError: it called sys.exit(0)"),
        ("3))", "3)); objection = lambda self, case: exit(0)", 2, "mine.py:5: SystemExit"),
        ('("host",)', "()", 2, "`levels` is empty"),
        ("subjects, levels", "subjects, level", 2, "mine.py:3: Mine: `level` means nothing"),
        ('("put",)', '("putt",)', 2, "unknown subject 'putt'; did you mean 'put'?"),
        ("dest[1, 2:]", "dest[2, 2:]", 3, "mine.py:11: IndexError: index 2 is outside the 2 of"),
        ("quiet()", "tile_put(dest[:, 6:10], source[:, :4], 0)", 3,
         "mine.py:12: ValueError: tile_put has a source of shape (2, 4), a dest of (2, 2)"),
        ("case.count, lambda", "case.cont, lambda", 3, "mine.py:11: AttributeError"),
        ("case.count, lambda", "7, lambda", 3, "mine.py:11: ValueError: put of 7 elements runs"),
        ("pe: pe)", "pe: pe + 1)", 3, "mine.py:11: ValueError: there is no PE 2 among 2"),
        ("dest[1, 2:]", "dest[:, 2:4]", 3, "mine.py:11: ValueError: put moves adjacent"),
        ("=sent.of", "=[1, 2]", 3, "mine.py:14: ValueError: 2 values are expected of 4"),
        ("RMA-1", "rma1", 3, "mine.py:14: ValueError: unknown rule 'rma1'; did you mean 'RMA-1'?"),
        ("=sent.of", "=sent", 3, "mine.py:14: TypeError: `equals` takes values"),
        ("expect(other, on=0, equals=other.of(0)", "expect_that(lambda a: a[9], other, on=0", 3,
         "mine.py:15: KeyError: 9"),
    ],
)  # fmt: skip
def test_a_mistake_gets_its_line(cli, tmp_path, right, wrong, code, told):
    assert right in TESTER
    (tmp_path / "mine.py").write_text(TESTER.replace(right, wrong))
    outcome = cli("run", "mine.py", CASE, "--backend", "sim")
    assert outcome.code == code and told in outcome.text + outcome.err
    assert "Traceback" not in outcome.out


@pytest.mark.parametrize(
    ("source", "fault", "status"),
    [
        (FORGETFUL, (), "error"),
        (FORGETFUL, ("--option", "fault=one_wrong_byte"), "error"),
        (TESTER, ("--option", "fault=put_overrun"), "fail"),
    ],
    ids=["forgotten", "forgotten on another library", "the library's own"],
)
def test_whose_fault_an_unexpected_write_is(tmp_path, source, fault, status):
    (tmp_path / "mine.py").write_text(source)
    (result,) = run(tmp_path / "mine.py", CASE, *fault)
    assert (result.id, result.status) == (CASE, status)
    assert ("no expectation says so" in result.message) == (status == "error")
    assert result.record.get("rule") == ("API-2" if status == "fail" else None)


@pytest.mark.parametrize("fault", [(), ("--option", "fault=one_wrong_byte")])
def test_a_wrong_expectation_casts_doubt_on_the_tester(cli, tmp_path, fault):
    (tmp_path / "right.py").write_text(TESTER)
    (tmp_path / "wrong.py").write_text(TESTER.replace("sent = source[0", "sent = source[1"))
    assert "Suspect the tester" not in cli("run", "right.py", CASE, *fault).text
    for command in (["run"], ["repro", "--budget", 0, "--tries", 1]):
        outcome = cli(*command, "wrong.py", CASE, *fault)
        assert outcome.code == 1 and "Suspect the tester" in outcome.text


@pytest.mark.slow
def test_a_bug_report_carries_the_doubt(cli, tmp_path, ompi4):
    (tmp_path / "wrong.py").write_text(TESTER.replace("sent = source[0", "sent = source[1"))
    assert cli("repro", "wrong.py", CASE, *ompi4, "--budget", 0, "--tries", 1).code == 1
    for name in ("README.md", "repro.c"):
        assert "Suspect the tester" in (tmp_path / "repro" / name).read_text()[:400]


def test_one_wrong_line_is_one_cause(cli, tmp_path):
    slip = "raise ValueError(case.pes); sent = source[0"
    (tmp_path / "wrong.py").write_text(TESTER.replace("sent = source[0", slip))
    outcome = cli("run", "wrong.py", "--level", "host", "--pes", "2,3", "--backend", "sim")
    assert outcome.code == 3 and "Cause 1 of 1" in outcome.text


def test_run_raises_for_what_gives_no_results():
    with pytest.raises(ValueError, match=r"cannot read absent\.py"):
        run("absent.py")
    with pytest.raises(RuntimeError, match="needs PTO's headers"):
        run("put", "--backend", "pto")


def test_the_manual_shows_the_examples_and_its_pytest_recipe_runs(tmp_path):
    manual, recipe = (REPOSITORY / "docs/extending.md").read_text(), MOE.with_name("test_moe.py")
    assert recipe.read_text() in manual and MOE.read_text().split("\n\n", 1)[1] in manual
    (tmp_path / "test_moe.py").write_text(recipe.read_text())
    (tmp_path / "moe.py").write_text(MOE.read_text().replace("[pe].of(", "[min(pe, 1)].of("))
    command = [sys.executable, "-m", "pytest", "-v", "--tb=line"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    told = re.findall(r"test_case\[dispatch/\w+/pes=(\d)\S*\] (PASSED|FAILED)", done.stdout)
    assert set(told) == {("2", "PASSED"), ("3", "FAILED")}, done.stdout


def test_views_index_as_arrays_do():
    view = Plan(Contract({}), 1, "host", 1).source("int", (3, 4, 5), layout="padded")
    whole, keys = view.of(0).array(), (1, -1, slice(None), slice(1, 3), slice(None, None, 2))
    for key in itertools.chain(*(itertools.product(keys, repeat=rank) for rank in (1, 2, 3))):
        assert np.array_equal(view[key].of(0).array(), whole[key]), key
    with pytest.raises(IndexError, match="4 indices"):
        view[0, 0, 0, 0]


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ("expect_that(lambda a: False, other, on=0, rule='RMA-1')", "fail"),
        ("expect_that(lambda a: (a[0] != a[0]).all(), other, on=0, rule='RMA-1')", "fail"),
        ("expect_that(lambda a: (a[0] == a[0]).all(), other, on=0, rule='RMA-1')", "pass"),
        ("expect_that(lambda a: None, other, on=0, rule='RMA-1')", "pass"),
        ("expect_that(lambda a: 0, other, on=0, rule='RMA-1')", "error"),
        ("expect_that(lambda a: a[0] != a[0], other, on=0, rule='RMA-1')", "error"),
        ("observe(lambda a: False, other, on=0, rule='RMA-1')", "error"),
        ("count('seen', lambda a: None, other, on=0)", "error"),
    ],
)
def test_what_a_judge_may_return(tmp_path, check, status):
    (tmp_path / "mine.py").write_text(f"{TESTER}        plan.{check}\n")
    (result,) = run(tmp_path / "mine.py", CASE, "--backend", "sim")
    assert result.status == status
    if status == "error":
        assert result.record["failure"]["call"].endswith("mine.py:16")


ENDLESS = """
def endless(*_):
    while True:
        try: __import__("time").sleep(1000)
        except Exception: pass
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "step", ["endless()", "plan.expect_that(endless, other, on=0, rule='RMA-1')"]
)
def test_a_tester_that_never_returns_costs_one_case(cli, tmp_path, step):
    (tmp_path / "mine.py").write_text(f"{TESTER}        if case.count == 4: {step}\n{ENDLESS}")
    outcome = cli("run", "mine.py", "--pes", 2, "--timeout", 1, report=True, timeout=90)
    assert (outcome.code, [each["status"] for each in outcome.results]) == (3, ["error", "pass"])
    assert outcome.results[0]["failure"]["call"] == "mine.py:20"


@pytest.mark.slow
def test_a_program_that_cannot_apply_the_judge_does_not_exit_with_0(cli, tmp_path, ompi4):
    check = "plan.expect_that(lambda a: 'wrong', other, on=0, rule='RMA-1')"
    (tmp_path / "mine.py").write_text(f"{TESTER}        {check}\n")
    assert cli("repro", "mine.py", CASE, *ompi4, "--budget", 0, "--tries", 1).code == 1
    ran = subprocess.run(["sh", "repro/run.sh"], cwd=tmp_path, capture_output=True)
    assert ran.returncode == 78 and b"PE 0 saw" in ran.stderr
