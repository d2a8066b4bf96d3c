"""`--budget`, `--dry-run`, and what a known crash costs."""

from xml.etree import ElementTree

import pytest
from support import preload

from shmemtest.suite.priority import most_telling_first
from shmemtest.suite.selection import Selection, select

SIM = ("--backend", "sim")


def test_the_order_is_fixed_and_soon_has_every_tester_and_value():
    cases = select(Selection(levels=["host"]))
    ordered = most_telling_first(cases)
    assert sorted(map(id, ordered)) == sorted(map(id, cases))
    assert ordered == most_telling_first(cases)

    def values(some):
        return {(c.tester.name, *item) for c in some if not c.timed for item in c.values.items()}

    assert values(ordered[: len(cases) // 5]) == values(cases)


@pytest.mark.slow
def test_a_budget_ends_the_run_says_its_share_and_loses_nothing_against_a_baseline(cli):
    where = ("--level", "host", *SIM)
    assert cli("run", "--suite", "quick", "put_sweep", *where, "--json", "old.json").code == 0
    run = cli("run", *where, "--budget", "8s", "--baseline", "old.json", report=True)
    share = run.report["environment"]["budget"]
    assert run.code != 1 and run.report["complete"]
    assert len(run.results) == share["ran"] < share["selected"]


def test_a_budget_that_suffices_changes_nothing(cli):
    runs = [cli("run", "g", *SIM, *more, report=True) for more in ((), ("--budget", "1h"))]
    first, second = ([(each["id"], each["status"]) for each in run.results] for run in runs)
    assert first == second and "budget" not in runs[1].report["environment"]


@pytest.mark.parametrize(
    "wrong", ["--budget soon", "--budget 0", "--budget 1m --duration 1m", "--jobs 0"]
)
def test_a_wrong_budget_is_named(command, wrong):
    code, text = command("run", "init", *wrong.split())
    assert code == 2 and wrong.split()[0] in text


def test_a_dry_run_launches_nothing(cli):
    cases = [f"put/host/pes=2,count={count}" for count in range(1, 78)]
    run = cli("run", *cases, *SIM, "--option", "fault=put_crashes", "--dry-run")
    assert run.code == 0 and "77" in run.text.split()


def test_junit_has_each_cases_time(cli, tmp_path):
    run = cli("run", "put/host/pes=2", "--junit", "r.xml", report=True)
    time = float(ElementTree.parse(tmp_path / "r.xml").find(".//testcase").get("time"))
    assert time == pytest.approx(run.results[0]["seconds"], abs=1e-3) and time > 0


@pytest.mark.parametrize(("symptoms", "crashes"), [("crash", 1), ("[crash, wrong]", 5)])
def test_a_listed_crash_costs_one_case(cli, write, symptoms, crashes):
    write("k.yaml", f"expect: [{{reason: r, routine: put, symptom: {symptoms}}}]")
    cases = [f"put/host/pes=2,dtype={each}" for each in ("int", "long", "short", "char", "float")]
    faulty = (*SIM, "--option", "fault=put_crashes", "--expect", "k.yaml")
    run = cli("run", *cases, "get/host/pes=2", *faulty, report=True)
    assert run.code == 0 and len(run.having("xfail")) == crashes and len(run.having("pass")) == 1


def test_a_run_in_portions_leaves_listed_crashes_to_the_end_and_loses_none(cli, write):
    write("k.yaml", "expect: [{reason: r, routine: put, symptom: crash}]")
    cases = ["put/host/pes=2", *(f"get/host/pes=2,count={count}" for count in range(1, 1502))]
    faulty = (*SIM, "--option", "fault=put_crashes", "--expect", "k.yaml")
    run = cli("run", *cases, *faulty, "--budget", "1h", "-v", report=True)
    assert run.code == 0 and len(run.having("pass")) == 1501 and len(run.having("xfail")) == 1
    assert run.out.index("put/host") > run.out.rindex("get/host")


@pytest.mark.slow
def test_a_budget_that_is_spent_on_headers_and_building_is_not_green(cli, ompi4, tmp_path):
    slow_compiler = tmp_path / "cc"
    slow_compiler.write_text(
        '#!/bin/sh\ncase "$*" in *-fsyntax-only*) sleep 4;; esac\nexec oshcc "$@"'
    )
    slow_compiler.chmod(0o755)
    cases = ("header/host/pes=1", "put/host/pes=2", *ompi4, "--option", f"cc={slow_compiler}")
    run = cli("run", *cases, "--budget", "4s", report=True)
    assert run.having("pass") and not run.report["coverage"]["routines_called"]
    assert "*" in run.report["coverage"]["asked_not_run"]
    assert run.code == 3


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 1000])
def test_a_start_that_hangs_past_the_budget_is_still_a_failure(cli, ompi4, tmp_path, jobs):
    source = "void shmem_init(void) { REAL(shmem_init)(); if (shmem_n_pes() == 3) pause(); }"
    cases = ("put/host/pes=1", "put/host/pes=3", *ompi4)
    assert cli("build", *cases).code == 0
    limits = ("--timeout", 0.8, "--budget", "6s", "-j", jobs)
    run = cli("run", *cases, *preload(tmp_path, source), *limits, report=True)
    assert run.code == 1 and run.having("timeout")
