"""Selecting by chapter and by routine, and leaving cases out."""

import json

import pytest
from support import REPOSITORY

from shmemtest.backends.openshmem.names import owed_contract
from shmemtest.errors import Unsupported
from shmemtest.suite.chapters import CHAPTERS, chapter_named
from shmemtest.suite.selection import Selection, select


@pytest.fixture
def listed(command):
    def listed(*arguments):
        code, text = command("list", "--cases", *arguments)
        assert code == 0, text
        return text.split()

    return listed


def named_in(ids):
    return {each.partition("/")[0].partition("@")[0] for each in ids}


def test_each_folder_of_testers_is_a_chapter_that_can_be_selected():
    folders = {path.parent.name for path in REPOSITORY.glob("testers/*/__init__.py")}
    assert folders == set(CHAPTERS) == set(map(chapter_named, CHAPTERS))


def test_a_chapter_selects_its_testers_and_can_be_narrowed(listed):
    assert listed("amo/host") == listed("atomics", "--level", "host")
    assert named_in(listed("atomics/thread")) == {
        "atomic",
        "atomic_contention",
        "atomic_neighbours",
    }


def test_a_routine_selects_every_case_that_calls_it_and_no_other():
    contract, name = owed_contract(), "shmem_int_sum_reduce"
    within = {"levels": ["host"], "suite": "quick"}

    def calls_it(case):
        try:
            plan = case.plan(contract, 0)
        except Unsupported:
            return False
        names = plan.snippet.names if plan.snippet else ()
        return name in (*names, *(contract.names[call.routine] for call in plan.calls()))

    wanted = {c.id for c in select(Selection(**within), contract=contract) if calls_it(c)}
    found = {case.id for case in select(Selection([name], **within), contract=contract)}
    assert found == wanted and len(named_in(found)) > 1


def test_a_routine_that_all_rely_on_selects_only_its_own_testers(listed):
    found = named_in(listed("shmem_barrier_all", "--suite", "quick", "--level", "host"))
    assert "barrier_all" in found and "put" not in found


def test_a_fault_is_found_by_its_routine_and_left_out_with_it(cli):
    faulty = ("--backend", "sim", "--option", "fault=put_crashes", "--suite", "quick")
    run = cli("run", "shmem_putmem", *faulty, "--level", "host", "--fail-fast", report=True)
    assert run.having("crash")
    rest = cli("run", "put/host", "get/host", "--exclude", "shmem*put*", *faulty, report=True)
    assert not rest.having("crash") and rest.having("pass")


@pytest.mark.parametrize(
    "excluded", ["lock_order", "lock_*", "lock/host/pes=3*", "lock/host/pes=2", "shmem_test_lock"]
)
def test_excluding_removes_just_what_the_selector_would_select(listed, excluded):
    where = ("--level", "host", "--suite", "quick")
    every, gone = listed("locks", *where), set(listed(excluded, *where))
    rest = listed("locks", *where, "--exclude", excluded)
    assert rest == [each for each in every if each not in gone] != every


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ("run colectives", "collectives"),
        ("run barier", "barrier_all"),
        ("run shmem_lng_sum_to_all", "shmem_long_sum_to_all"),
        ("run nvshmemx_*_block", "nvshmemx_*_block"),
        ("run lock --exclude lokc", "lokc"),
        ("run lock --exclude locks", "locks"),
        ("fuzz shmem_putmem", "shmem_putmem"),
        ("fuzz --exclude put/host/pes=2", "put/host/pes=2"),
    ],
)
def test_a_wrong_selector_is_named(command, typed, named):
    code, text = command(*typed.split())
    assert code == 2 and named in text


def test_usual_words_are_understood(listed):
    assert listed("put/host", "--dtype", "fp16") == listed("put/host", "--dtype", "half")
    assert listed("lock", "--set", "timing=off") == listed("lock")


def test_the_list_of_chapters_fits_a_screen(cli):
    lines = cli("list").out.splitlines()
    assert len(lines) <= 24 and set(CHAPTERS) <= {line.partition(" ")[0] for line in lines}
    assert {each["chapter"] for each in json.loads(cli("list", "rma", "--json").out)} == {"rma"}


def test_a_run_of_the_reference_library_names_a_real_one(cli, ompi4):
    assert "--backend openshmem" in cli("run", "init/host/pes=1").text
    assert "--backend openshmem" not in cli("run", "init/host/pes=1", "--backend", "shm").text


def test_a_matrix_takes_chapters_and_excludes_part_of_a_cell(cli, write):
    write(
        "m.yaml",
        "defaults: {backend: sim, suite: quick, timing: off}\n"
        "matrix: {tester: locks, pes: [2, 3], exclude: [{tester: lock, pes: 3}]}",
    )
    run = cli("matrix", "m.yaml", "--exclude", "lock_order", report=True)
    ran = {(each["tester"], each["pes"]) for each in run.results}
    assert run.code == 0 and {("lock", 2), ("test_lock", 3)} <= ran
    assert ("lock", 3) not in ran and "lock_order" not in dict(ran)


def test_an_exclude_entry_that_drops_a_cell_drops_its_cases_from_a_chapter_too(cli, write):
    write(
        "m.yaml",
        "defaults: {backend: sim, suite: quick, timing: off, pes: 2}\n"
        "matrix: {tester: [locks, lock], exclude: [{tester: lock}]}",
    )
    ran = {each["tester"] for each in cli("matrix", "m.yaml", report=True).results}
    assert "test_lock" in ran and "lock" not in ran


@pytest.mark.parametrize(
    "matrix",
    [
        "matrix: {tester: [g, p]}",
        "matrix: {include: [{tester: [g, p]}]}",
        "matrix: {include: [{tester: g}, {tester: p, seed: 7}]}",
    ],
)
def test_the_command_line_can_exclude_a_tester_that_a_matrix_names(cli, write, matrix):
    write("m.yaml", "defaults: {backend: sim, suite: quick, level: host}\n" + matrix)
    run = cli("matrix", "m.yaml", "--exclude", "p", report=True)
    assert run.code == 0 and {each["tester"] for each in run.results} == {"g"}
    assert cli("matrix", "m.yaml", "--exclude", "rma").code == 2


REFUSES_GETS = """

class Refusing(Toy):
    library = "shmem"

    def objection(self, call):
        return "not today" if call["family"] == "get" else None
"""


def test_a_routine_whose_cases_are_all_unsupported_is_not_green(cli, write):
    toy = REPOSITORY / "examples/toy"
    write("toy.py", (toy / "toy.py").read_text())
    write("mine.py", (toy / "mine.py").read_text() + REFUSES_GETS)
    routines = ("shmem.int_put", "shmem.int_get")
    run = cli("run", *routines, "--suite", "quick", "--pes", 2, "--backend", "mine.py", report=True)
    assert run.code == 3 and run.having("pass")
    assert run.report["coverage"]["asked_not_run"] == ["shmem.int_get"]
