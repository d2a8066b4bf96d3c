"""Steps and data that a failure does not depend on leave its program."""

import pytest

from shmemtest.backends.base import Settings
from shmemtest.backends.reference.sim import Sim
from shmemtest.execute.batch import Request
from shmemtest.execute.execution import Setup
from shmemtest.execute.options import RunOptions
from shmemtest.plan.steps import Copy
from shmemtest.repro.cutting import cut
from shmemtest.repro.focus import Focus
from shmemtest.repro.plain_data import Pattern, simplify
from shmemtest.repro.pruning import pruned
from shmemtest.repro.usage import Usage
from shmemtest.results.records import Failure
from shmemtest.suite.factory import parse_case
from shmemtest.suite.selection import Selection, select
from shmemtest.triage.run import Run


@pytest.mark.parametrize("which", [0, -1], ids=["first check", "last check"])
def test_a_shortened_plan_is_legal_and_gives_the_same_values(monkeypatch, which):
    backend = Sim(Settings({}))
    library, plans, fewer_calls = backend.probe(), {}, 0
    cases = select(Selection(levels=["host"], suite="quick", axes={"timing": ["off"]}))
    programs = [parse_case(f"fuzz/host/pes=3,program={n},most=9,most_rounds=2") for n in range(20)]
    for case in [*{case.tester: case for case in reversed(cases)}.values(), *programs]:
        plan = case.plan(library.contract, 1)
        stated = [each for each in plan.expectations if each.values and each.view.size]
        if stated and not plan.startup.alone:
            focus, failure = Focus([stated[which]], [], [], []), Failure("wrong")
            short = pruned(cut(plan, focus, failure), focus, failure)
            short = pruned(short, focus, failure, simplify(short, focus))
            fewer_calls += short.call_count() < plan.call_count()
            unchecked = (each._replace(values=None) for each in plan.expectations)
            short.expectations, short.predicates = [stated[which], *unchecked], []
            plans[case.id] = short
    plain = [p for p in plans.values() if any(isinstance(b.fill, Pattern) for b in p.buffers)]
    assert fewer_calls > 20 and len(plain) > 20
    monkeypatch.setattr(Request, "plan", lambda request, _: plans[request.id])
    report = Run(Setup(backend, library, RunOptions())).fill(list(map(parse_case, plans)))
    assert not [(r.id, r.message) for r in report.results if r.status != "pass"]


def test_a_free_running_kernel_keeps_the_read_that_fills_its_cache():
    plan = parse_case("reread/thread/pes=2").plan(Sim(Settings({})).probe().contract, 1)
    after_the_wait = plan.expectations[1]
    focus = Focus([after_the_wait], [], [], [])
    short = pruned(plan, focus, Failure("wrong"))
    usage = Usage(short, focus.buffers)
    reads = [step for step in short.steps() if isinstance(step, Copy) and usage.matters(step)]
    assert [step.source.buffer.name for step in reads] == ["dest", "dest"]
