"""Cases that are prepared on other cores."""

import os

import psutil
import pytest

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import open_backend
from shmemtest.errors import BadInput
from shmemtest.execute import planning as outlines
from shmemtest.execute.options import RunOptions
from shmemtest.execute.prepare import blank_result, prepare
from shmemtest.suite.selection import Selection, select


@pytest.fixture
def cases(monkeypatch):
    monkeypatch.setattr(outlines, "KEPT_PLANS", 2)
    monkeypatch.setattr(outlines, "_PARCEL", 3)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(3))
    before = psutil.Process().children()
    yield select(Selection(["put", "barrier_all"], suite="quick"))
    assert psutil.Process().children() == before


def outlined(outline, cases):
    with outlines.shared_out(outline, cases) as ahead:
        return list(map(ahead, cases))


def by_whom(case):
    return blank_result(case, "shm", "unsupported", str(os.getpid()))


def test_helpers_give_the_same_outlines(cases):
    library = open_backend("shm", Settings()).probe()

    def outline(case):
        return prepare(case, "shm", library, RunOptions(), case.pes)

    assert outlined(outline, cases) == list(map(outline, cases))
    assert len({result.message for result in outlined(by_whom, cases)}) == 3


def test_the_cases_of_a_helper_that_dies_are_taken_over(cases):
    own = os.getpid()

    def outline(case):
        if os.getpid() != own and case is cases[4]:
            os._exit(1)
        return by_whom(case)

    assert [result.id for result in outlined(outline, cases)] == [case.id for case in cases]


def test_an_error_in_a_helper_is_raised_here(cases):
    def outline(case):
        if case is cases[4]:
            raise BadInput("too large")
        return by_whom(case)

    with pytest.raises(BadInput, match="too large"):
        outlined(outline, cases)
