"""Steps that a failure does not depend on leave its program."""

from shmemtest.backends.base import Settings
from shmemtest.backends.embedded.sim import Sim
from shmemtest.repro.pruning import pruned
from shmemtest.run.batch import Request
from shmemtest.run.options import RunOptions
from shmemtest.run.supervisor import Supervisor
from shmemtest.suite.registry import parse_case
from shmemtest.suite.result import Failure, Result
from shmemtest.suite.selection import Selection, select


def test_a_pruned_plan_is_legal_and_gives_the_same_values(monkeypatch):
    backend = Sim(Settings({}))
    library, plans = backend.probe(), {}
    cases = select(Selection(levels=["host"], suite="quick", axes={"timing": ["off"]}))
    programs = [parse_case(f"fuzz/host/pes=3,program={n},most=9,most_rounds=2") for n in range(20)]
    for case in [*{case.tester: case for case in reversed(cases)}.values(), *programs]:
        plan = case.plan(library.contract, 1)
        for last in [each for each in plan.expectations if each.values and each.view.size][-1:]:
            failure = Failure("wrong", buffer=last.view.buffer.name)
            result = Result(case.id, "", "", "", 0, "fail", rule=last.rule, failure=failure)
            if (short := pruned(plan, result)) and not plan.startup.alone:
                assert short.call_count() <= plan.call_count()
                unchecked = (each._replace(values=None) for each in plan.expectations)
                short.expectations = [*short.expectations, *unchecked]
                plans[case.id] = short
    monkeypatch.setattr(Request, "plan", lambda request, _: plans[request.id])
    report = Supervisor(backend, library, RunOptions()).run(list(map(parse_case, plans)))
    assert len(plans) > 20 and not [(r.id, r.message) for r in report.results if r.status != "pass"]
