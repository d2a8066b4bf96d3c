"""`execute` is a stream of frozen results, which its caller advises and stops."""

from contextlib import closing
from dataclasses import FrozenInstanceError

import psutil
import pytest

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import open_backend
from shmemtest.execute.execution import Advisor, Setup, Skip
from shmemtest.execute.scheduler import execute
from shmemtest.suite.factory import parse_case

CASES = [parse_case(f"put/host/pes={pes}") for pes in (1, 2, 3)]


def setup_of(name, **options):
    backend = open_backend(name, Settings(options))
    return Setup(backend, backend.probe())


def test_closing_the_stream_ends_the_pes():
    before = set(psutil.Process().children(recursive=True))
    with closing(execute(setup_of("shm"), CASES)) as executions:
        result = next(executions).result
        assert set(psutil.Process().children(recursive=True)) > before
    assert set(psutil.Process().children(recursive=True)) == before
    assert (result.id, result.status) == (CASES[0].id, "pass")
    with pytest.raises(FrozenInstanceError):
        result.status = "xfail"


def test_advice_takes_effect_from_the_next_case_on():
    seen = []

    class AfterTheFirst(Advisor):
        def reason_to_skip(self, outline):
            return Skip("enough", seen[0]) if seen and outline.case.pes == 2 else None

    for execution in execute(setup_of("sim"), CASES, advisor=AfterTheFirst()):
        seen.append(execution.result)
    assert [result.status for result in seen] == ["pass", "not_run", "pass"]
    assert seen[1].caused_by == CASES[0].id


def test_by_itself_it_skips_nothing_and_blames_no_family():
    cases = [parse_case(f"put/host/pes=2,count={count}") for count in range(1, 9)]
    results = [each.result for each in execute(setup_of("sim", fault="put_crashes"), cases)]
    assert [result.status for result in results] == ["crash"] * 8
    assert {result.failure.family for result in results} == {""}
