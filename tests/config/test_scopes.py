"""Which setups an entry of an expectation file applies to, and whether to cases or launches."""

import pytest

from shmemtest.suite import factory
from shmemtest.suite.axes import Axes
from shmemtest.suite.query import tester_axes as installed_axes

CASE, STOP = "put/host/pes=2", "launch@stop/host/pes=2,threads=yes"
STACK = {"ucx": "1.13.1", "provider": "tcp;ofi_rxm", "nccl": "off"}
FINALIZE = {"status": "crash", "tester": "launch", "failure": {"kind": "crash", "during": "stop"}}


@pytest.mark.parametrize(
    ("scope", "holds"),
    [
        ("stack: {ucx: '<1.14', provider: 'tcp*', nccl: off}", True),
        ("stack: {ucx: '>=1.9, <1.14'}", True),
        ("stack: {UCX: [1.12, 1.13]}", True),
        ("stack: {ucx: 1.1}", False),
        ("stack: {ucx: '>=1.14'}", False),
        ("stack: {nccl: '>=2'}", False),
        ("stack: {ucx: '<1.14', provider: verbs}", False),
        ("stack: {driver: '*'}", False),
        ("option: {schedule: [2, 3], fault: ''}", True),
        ("option: schedule=2", True),
        ("option: {schedule: 3}", False),
        ("option: {schedule: }", False),
        ("option: {fault: '?*'}", False),
        ("setup: shm schedule=2", True),
        ("setup: 'shm *'", True),
        ("setup: shm", False),
    ],
)
def test_an_entry_holds_only_in_its_setups(made_up, judged, scope, holds):
    report = made_up("r.json", {CASE: "fail"}, stack=STACK, options={"schedule": "2"})
    assert judged(report, f"tester: put, {scope}")[1] == ["xfail" if holds else "fail"]


@pytest.mark.parametrize(
    ("recorded", "code"),
    [({}, 0), ({"stack": STACK}, 0), ({"stack": {}}, 1), ({"stack": {"nccl": "off"}}, 1)],
)
def test_a_stack_at_the_top_holds_for_each_entry(command, write, made_up, recorded, code):
    write("e.yaml", "stack: {ucx: 1.13}\nexpect: [{reason: r, tester: put, stack: {nccl: off}}]")
    made_up("r.json", {CASE: "fail"}, **recorded)
    assert command("report", "r.json", "--expect", "e.yaml")[0] == code


def test_an_arguable_entry_says_so(made_up, judged, results):
    assert judged(made_up("r.json", {CASE: "fail"}), "tester: put, arguable: true")[0] == 0
    assert results("out.json")[0]["reason"] == "known (arguable)"


@pytest.mark.parametrize(
    ("pattern", "statuses"),
    [
        ("during: stop", ["fail", "xfail"]),
        ("during: [start, stop], pes: '>=2', threads: yes, tester: launch", ["fail", "xfail"]),
        ("during: start", ["fail", "crash"]),
        ("during: stop, pes: 3", ["fail", "crash"]),
        ("during: stop, status: timeout", ["fail", "crash"]),
        ("tester: '*'", ["xfail", "crash"]),
        ("case: '*'", ["xfail", "crash"]),
        ("level: host", ["xfail", "crash"]),
        (f"pes: 2, witness: '{STOP}'", ["xfail", "crash"]),
    ],
)
def test_only_during_excuses_a_launch_and_it_excuses_no_case(made_up, judged, pattern, statuses):
    assert judged(made_up("r.json", {CASE: "fail", STOP: FINALIZE}), pattern)[1] == statuses


@pytest.mark.parametrize("name", ["stack", "setup", "option", "env", "during", "arguable"])
def test_an_axis_with_the_name_of_a_key_stands_under_set(made_up, judged, monkeypatch, name):
    class Own(type(factory.find_tester("init"))):
        name = "own"

    Own.axes = Axes(**{name: ("low", "high")})
    testers = factory.testers() | {"own": Own()}
    monkeypatch.setattr(factory, "testers", lambda: testers)
    monkeypatch.setitem(installed_axes(), name, [Own.axes[name]])
    report = made_up("r.json", {"own/host/pes=2": "fail", f"own/host/pes=2,{name}=high": "fail"})
    for pattern in ("", "tester: own,", "case: 'own/*',"):
        assert judged(report, f"{pattern} set: {{{name}: high}}")[1] == ["fail", "xfail"]
    assert judged(made_up("r.json", {CASE: "fail"}), "tester: put, setup: shm")[0] == 0
