"""`show`, `list`, and what a run prints as it goes."""

import json

import pytest

from shmemtest.backends.openshmem.names import owed_contract
from shmemtest.backends.reference.library import contract
from shmemtest.errors import Unsupported
from shmemtest.report.outline import Pseudocode
from shmemtest.suite.factory import testers as every_tester
from shmemtest.suite.tester import Case

FAULTY = ("--backend", "sim", "--option", "fault=one_wrong_byte")


def test_show_tells_axes_rules_steps_and_checks(command):
    code, text = command("show", "put/host/pes=3,count=17,dtype=int,peer=previous")
    assert code == 0
    assert "peer=previous the PE that each PE aims at" in text
    assert "RMA-1 A put delivers what its source held" in text
    assert "PE 0: shmem_int_put(dest, source, nelems=17, pe=2) copy junk to source" in text
    assert "PE 0: dest == PE 1's initial source (RMA-1)" in text


@pytest.mark.parametrize(
    ("case", "told"),
    [
        ("fuzz/host/pes=2,program=5", "PE 0: shmem_"),
        ("lock/host/pes=2", "PEs 0-1: for i in range(4): shmem_set_lock(lock)"),
        ("put/host/pes=2,dtype=int,spelling=generic", "shmem_put(dest, source"),
        ("header/host/pes=1,language=cxx", "must compile as strict C++ #include <shmem.h>"),
    ],
)
def test_show_takes_any_kind_of_case(command, case, told):
    code, text = command("show", case)
    assert code == 0 and told in text


def test_every_tester_can_be_outlined():
    reference = contract(0)
    for tester in every_tester().values():
        case = Case(tester, tester.levels[-1], {"pes": max(2, tester.min_pes)})
        if tester.objection(case) or "up_to" in case.values:  # a sweep has thousands of steps
            continue
        try:
            outline = Pseudocode(case.plan(owed_contract() if tester.compiles else reference, 1))
        except Unsupported:
            continue
        outline.memory()
        assert all(lines for _, lines in outline.sections()), case


def test_every_built_in_axis_has_a_meaning(cli):
    testers = {each["name"]: each["axes"] for each in json.loads(cli("list", "--json").out)}
    lacking = [(t, n) for t, axes in testers.items() for n, a in axes.items() if not a["meaning"]]
    assert lacking == []
    assert testers["broadcast"]["via"]["values"] == ["team", "set", "ctx"]
    assert testers["put"]["spelling"]["levels"] == ["host"]


def test_list_gives_axes_and_cases(command):
    _, text = command("list", "put", "--axes")
    assert "peer: next, self, previous the PE that each PE aims at" in text
    (case,) = json.loads(command("list", "tile_put/wg/pes=3,tile=2x5", "--json", "-")[1])
    assert (case["id"], case["axes"]["tile"]) == ("tile_put/wg/pes=3,tile=2x5", [2, 5])


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ("tile_broadcast put --dtype int", "tile_broadcast has no dtype 'int'; it takes float, "),
        ("crowd put --level thread -z 32", "crowd has no threads '32'; it takes numbers from 64"),
        ("init/*/*pes=9", "the suite lists none with such an id"),
    ],
)
def test_an_empty_selection_says_why(command, arguments, why):
    code, text = command("list", *arguments.split())
    assert code == 2 and why in text


def test_a_report_on_standard_output_is_alone_there(cli, command):
    run = cli("run", "put/host/pes=2,count=17", *FAULTY, "-v", "--json", "-")
    assert [result["status"] for result in json.loads(run.out)["results"]] == ["fail"]
    assert run.code == 1 and "Rerun: shmemtest run" in run.err
    assert command("run", "put", "--json", "-", "--junit", "-")[0] == 2


def test_failures_are_told_at_once_and_verbose_tells_all(cli):
    cases = [
        "signal_fetch/host/pes=2",
        *(f"put/host/pes=2,count={count}" for count in range(20, 25)),
    ]
    told = [line.split(":")[0] for line in cli("run", *cases, *FAULTY).err.splitlines()]
    assert told == [f"FAIL {case}" for case in cases[1:4]]  # a few of each cause
    verbose = cli("run", *cases, *FAULTY, "-v")
    listed = [line.split(":")[0] for line in verbose.out.splitlines()[1:7]]
    assert sorted(listed) == [*(f"FAIL {case}" for case in cases[1:]), f"pass {cases[0]}"]
    assert verbose.err == ""


def test_list_says_that_it_writes_no_file(cli):
    run = cli("list", "--json", "cases.json")
    assert run.code == 2 and "--json > cases.json" in run.err
