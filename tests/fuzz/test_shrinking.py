"""The search for a shorter program, against made-up defects that need no library."""

from collections import Counter
from itertools import count
from types import SimpleNamespace

import pytest

from shmemtest.backends.base import Settings
from shmemtest.backends.reference.sim import Sim
from shmemtest.execute.execution import Execution, Setup
from shmemtest.execute.options import AFTER_HANG, RunOptions
from shmemtest.execute.scheduler import no_progress
from shmemtest.fuzz.isolation import isolated
from shmemtest.fuzz.tester import apart, operations, series, smaller
from shmemtest.repro import search, shrink
from shmemtest.repro.candidates import candidates
from shmemtest.repro.shrink import Finding, Shrinker
from shmemtest.results.records import FAILURES, Failure, Result
from shmemtest.suite.factory import parse_case


def is_long_and_mixed(case):
    kinds = [op.kind for op in operations(case)]
    return 42 <= len(kinds) <= 50 and {"lock", "late"} <= set(kinds)


def program(number):
    return parse_case(f"fuzz/host/pes=3,program={number},most=2,most_rounds=2")


CASE = next(filter(is_long_and_mixed, map(program, count())))


def result(case, status):
    failure = Failure("wrong" if status == "fail" else status) if status in FAILURES else None
    return Result(case.id, "fuzz", "sim", "host", case.pes, status, failure=failure)


def kept(case):
    return {op.number for op in operations(case)}


class Defect:
    """`shows` is given a case, and those before it in its launch."""

    def __init__(self, monkeypatch, shows, status="fail"):
        self.launches = []

        def judged(setup, cases, progress, totals=None):
            ran = []
            self.launches.append(SimpleNamespace(cases=ran, timeout=setup.options.timeout))
            for case in cases:
                progress("running", len(ran), len(cases))
                found = result(case, status if shows(case, ran) else "pass")
                ran.append(case)
                yield Execution(case, found)

        monkeypatch.setattr(shrink, "judged", judged)
        backend = Sim(Settings({}))
        setup = Setup(backend, backend.probe(), RunOptions(timeout=10))
        self.shrinker = Shrinker(setup, no_progress)

    def isolated(self, case, before=()):
        ids = [each.id for each in before]
        return isolated(self.shrinker, result(case, "fail"), ids, lambda *_: True)

    def trail(self, case=CASE):
        self.start = self.shrinker.examine(Finding(case), None)
        self.launches.clear()
        return list(self.shrinker.steps(self.start, 60))


def test_operations_that_lie_far_apart_are_found_in_few_steps(monkeypatch):
    needed = {1, 17, 28, 41}
    trail = Defect(monkeypatch, lambda case, _: needed <= kept(case)).trail()
    assert kept(trail[-1].case) == needed
    assert sum(kept(step.case) != needed for step in trail) <= 6


def test_a_part_may_be_the_operations_of_two_kinds():
    wanted = {op.number for op in operations(CASE) if op.kind in ("lock", "late")}
    assert wanted in map(kept, smaller(CASE))


def test_a_failure_that_other_cases_hide_is_shrunk_alone(monkeypatch):
    defect = Defect(monkeypatch, lambda case, before: {4, 7} <= kept(case) and not before)
    assert kept(defect.trail(parse_case(f"{CASE.id},only=4-7"))[-1].case) == {4, 7}


def test_a_part_that_failed_only_after_others_is_not_tried_with_them_again(monkeypatch):
    def shows(case, before):
        return {4, 7} <= kept(case) or (kept(case) == {7} and before)

    defect = Defect(monkeypatch, shows)
    trail = defect.trail(parse_case(f"{CASE.id},only=4-7"))
    assert kept(trail[-1].case) == {4, 7} and len(trail) > 1
    assert sum(kept(case) == {7} for each in defect.launches for case in each.cases[1:]) == 1


@pytest.mark.parametrize(("status", "wait"), [("timeout", 10 * AFTER_HANG), ("crash", 10)])
def test_a_hang_is_shrunk_with_a_shorter_wait_and_confirmed_in_full(monkeypatch, status, wait):
    defect = Defect(monkeypatch, lambda case, _: 7 in kept(case), status)
    trail = defect.trail()
    assert {each.timeout for each in defect.launches} == {wait}
    defect.launches.clear()
    assert defect.shrinker.confirm(defect.start, trail, None).case is trail[-1].case
    assert {each.timeout for each in defect.launches} == {10}


@pytest.mark.parametrize(
    ("shows", "status", "late"),
    [
        (lambda case, _: case.late == 1, "fail", 1),
        (lambda case, before: case.late == 2 or len(before) == 9, "fail", 2),
        (lambda case, _: case.late == 1, "crash", -1),
        (lambda case, _: True, "fail", -1),
        (lambda case, _: False, "fail", -1),
    ],
    ids=["never alone", "rarely alone", "another cause", "always alone", "no PE helps"],
)
def test_a_finding_that_seldom_recurs_is_tried_with_a_late_pe(monkeypatch, shows, status, late):
    found = Defect(monkeypatch, shows, status).isolated(CASE)
    assert found.case.late == late
    assert late < 0 or found.rate == "3 of 3 runs"


def test_what_earlier_programs_left_behind_becomes_one_case_and_shrinks(monkeypatch):
    """It takes an operation of each of three programs, far apart in a launch."""
    needed = [(7, 2), (31, 0), (50, 3)]

    def shows(case, before):
        members = [member for each in (*before, case) for member in apart(each)]
        made = {(each.program, number) for each in members for number in kept(each)}
        return any(
            each.program == 50 and 3 in kept(each) for each in apart(case)
        ) and made.issuperset(needed)

    defect = Defect(monkeypatch, shows)
    *before, last = (program(number).changed(only="0-3") for number in range(51))
    found = defect.isolated(last, before)
    assert series(found.case) == [7, 31, 50] and found.rate == "3 of 3 runs"
    shrunk = parse_case(defect.trail(found.case)[-1].case.id)
    assert [(each.program, *kept(each)) for each in apart(shrunk)] == needed


def test_a_program_that_fails_only_when_repeated_becomes_a_series_of_itself(monkeypatch):
    defect = Defect(monkeypatch, lambda case, before: len(before) + len(series(case)) >= 3)
    found = defect.isolated(CASE)
    assert set(series(found.case)) == {CASE.program} and not found.intermittent


def test_for_a_race_every_part_runs_once_before_any_runs_again(monkeypatch):
    runs = Counter()

    def shows(case, _):
        runs[case.id] += 1
        return {4, 7} <= kept(case) and runs[case.id] % 3 == 0

    defect = Defect(monkeypatch, shows)
    start = parse_case(f"{CASE.id},only=4-7")
    assert kept(defect.trail(start)[-1].case) == {4, 7}
    ran = [case.id for launch in defect.launches for case in launch.cases]
    parts = [case.id for case in candidates(start)]
    assert ran[: len(parts)] == parts


@pytest.mark.parametrize(("patience", "finished"), [(8, True), (3, True), (1, False)])
def test_shrinking_goes_on_while_it_gains(monkeypatch, patience, finished):
    needed = {1, 17, 28, 41}
    defect = Defect(monkeypatch, lambda case, _: needed <= kept(case))
    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=lambda: len(defect.launches)))
    start = defect.shrinker.examine(Finding(CASE), None)
    defect.launches.clear()
    trail = list(defect.shrinker.steps(start, 1000, patience=patience))
    assert any(kept(step.case) == needed for step in trail) == finished
    assert len(defect.launches) > patience
