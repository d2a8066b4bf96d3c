"""Generated programs are legal, follow from their ids, and shrink."""

from dataclasses import replace
from hashlib import sha256
from itertools import count
from random import Random

import pytest

from shmemtest.backends.base import Settings
from shmemtest.backends.reference.sim import Sim
from shmemtest.execute.execution import Setup
from shmemtest.execute.options import RunOptions
from shmemtest.fuzz.generator import generate
from shmemtest.fuzz.happens_before import HappensBefore
from shmemtest.fuzz.tester import GENERATION, apart, joined, operations, smaller, spelt
from shmemtest.plan.routines import LEVELS
from shmemtest.suite.factory import parse_case
from shmemtest.triage.run import Run

CONTRACT = Sim(Settings({})).probe().contract
SMALL = "most=70,most_rounds=5"
OF_ANOTHER_GEN = "fuzz/host/pes=2,gen=0,program=5"


def ids(count):
    for number in range(count):
        level = LEVELS[number % 7 % len(LEVELS)]
        programs = 1 + (number % 6 == 0 and level != "stream")
        axes = f"programs={programs}" if number % 6 != 1 else f"then={number + 99}+{number + 999}"
        yield f"fuzz/{level}/pes={1 + number % 5},program={number},{axes},{SMALL}"


def on_sim(command, results, cases):
    command("run", *cases, "--backend", "sim", "--json", "r.json")
    return results("r.json")


@pytest.mark.parametrize("level", ["host", "stream", "wg"])
def test_a_program_stays_legal_with_a_late_pe(cli, level):
    cases = [f"fuzz/{level}/pes=3,program={pe},most=9,most_rounds=2,late={pe}" for pe in range(3)]
    assert len(cli("run", *cases, "--backend", "sim", report=True).having("pass")) == 3
    assert "for i in range(1000)" in cli("show", cases[1], "--backend", "sim").out


def test_an_id_names_the_same_program_everywhere():
    """If a change makes the programs differ, raise GENERATION and record the new digest."""
    programs = repr([generate(number, 2) for number in range(300)])
    assert (GENERATION, sha256(programs.encode()).hexdigest()[:16]) == (2, "1ff5423d59f50ecc")


@pytest.mark.parametrize(
    "words",
    [
        ["run", OF_ANOTHER_GEN],
        ["show", OF_ANOTHER_GEN],
        ["repro", OF_ANOTHER_GEN],
        ["run", "--rerun-failed", "old.json"],
    ],
)
def test_an_id_of_another_generator_is_refused_with_advice(command, made_up, words):
    made_up("old.json", {OF_ANOTHER_GEN: "fail", f"{OF_ANOTHER_GEN}0": "crash"})
    code, text = command(*words)
    assert code == 2 and command.streams.err.count("\n") == 1
    assert all(name in text for name in ("gen=0", f"gen={GENERATION}", "`shmemtest fuzz`"))


def test_stored_files_that_name_such_an_id_still_open(command, made_up, judged, results):
    report = made_up("old.json", {OF_ANOTHER_GEN: "fail"})
    assert command("report", report, "--json", "again.json", "--html", "again.html")[0] == 1
    assert [each["id"] for each in results("again.json")] == [OF_ANOTHER_GEN]
    assert judged(report, f"case: '{OF_ANOTHER_GEN}'")[:2] == (0, ["xfail"])
    listed = ("--backend", "sim", "--expect", "e.yaml")
    assert command("run", "put/host/pes=2", *listed)[0] == 0
    assert command("fuzz", "put", "--level", "host", "--pes", 2, "--duration", 0.1, *listed)[0] == 0


def test_programs_and_their_parts_have_no_race(command, results):
    parts = [Random(1).choice(list(smaller(parse_case(each)))).id for each in ids(25)]
    statuses = [each["status"] for each in on_sim(command, results, [*ids(60), *parts])]
    assert set(statuses) <= {"pass", "unsupported"} and statuses.count("pass") > 75


def test_they_have_none_either_where_the_library_has_no_teams():
    backend = Sim(Settings({}))
    library = backend.probe()
    old = {r: name for r, name in library.contract.names.items() if (r.traits.since or "9") < "1.5"}
    library = replace(library, contract=replace(library.contract, names=old, version="1.4"))
    texts = (
        f"fuzz/host/pes={2 + n % 3},program={n},programs={1 + n % 2},{SMALL}" for n in range(40)
    )
    report = Run(Setup(backend, library, RunOptions())).fill(list(map(parse_case, texts)))
    assert [r.message for r in report.results if r.status not in ("pass", "unsupported")] == []
    assert "shmem_sync" in report.coverage["routines_called"]


@pytest.mark.parametrize("left_out", ["fence", "quiet"])
def test_the_simulator_notices_a_sync_that_the_model_forgets(
    left_out, monkeypatch, command, results
):
    def forget(model, pe, ctx):
        with monkeypatch.context() as patch:
            patch.setattr(model._syncs, left_out, lambda *_: None)
            real(model, pe, ctx)

    real = getattr(HappensBefore, left_out)
    monkeypatch.setattr(HappensBefore, left_out, forget)
    found = on_sim(command, results, ids(25))
    assert any(each["status"] == "error" and "data race" in each["message"] for each in found)


def test_an_id_keeps_some_operations():
    whole = operations(parse_case("fuzz/host/pes=3,program=8127"))
    case = parse_case("fuzz/host/pes=3,program=8127,only=4+1+2+3")
    assert case.id == f"fuzz/host/pes=3,gen={GENERATION},only=1-4,program=8127"
    assert operations(case) == whole[1:5]


def calls(case):
    return [call.routine.family for call in case.plan(CONTRACT, 1).calls()]


def having(*kinds):
    numbers = (n for n in count() if {op.call for op in generate(n, 1)}.issuperset(kinds))
    return (parse_case(f"fuzz/host/pes=2,program={n},{SMALL}") for n in numbers)


def test_a_series_keeps_its_objects_alive_from_one_program_to_the_next():
    case = next(having("ctx_create", "put"))
    on_contexts = (op for op in operations(case) if op.ctx and op.kind in ("create", "move"))
    case = case.changed(only=spelt(op.number for op in on_contexts))
    twice = parse_case(joined([case, case]).id)
    assert [each.id for each in apart(twice)] == [case.id, case.id]
    assert len(operations(twice)) == 2 * len(operations(case))
    assert calls(twice).count("ctx_create") == calls(case).count("ctx_create") > 1
    assert sorted(calls(twice.changed(plain="live"))) == sorted(2 * calls(case))


@pytest.mark.parametrize(
    ("kinds", "words"),
    [(["test_lock"], ["poll"]), (["free", "get"], ["use", "check", "source", "dest", "use+check"])],
)
def test_locks_and_blocks_can_be_made_plainer(kinds, words):
    offering = (case for case in having(*kinds) if set(words) <= {c.plain for c in smaller(case)})
    case = next(offering)
    steps = [
        len(list(case.changed(plain=word).plan(CONTRACT, 1).steps())) for word in ("none", *words)
    ]
    assert max(steps[1:]) < steps[0]


@pytest.mark.parametrize("plain", ["poll+use", "check+source", "dest", "use+check+source+dest"])
def test_plainer_locks_and_blocks_are_legal(plain, command, results):
    kinds = {n: {op.kind for op in generate(n, 1)} for n in range(80)}
    chosen = [n for n in kinds if kinds[n] & {"heap", "lock"}]
    cases = [f"fuzz/host/pes={1 + n % 3},program={n},plain={plain},{SMALL}" for n in chosen]
    statuses = [each["status"] for each in on_sim(command, results, cases)]
    assert set(statuses) == {"pass"} and len(statuses) > 10


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["run", "fuzz/host/pes=2,only=3-"], "3+7-12"),
        (["run", "fuzz/host/pes=2,then=3-4"], "12+345"),
        (["run", "fuzz/host/pes=2,then=3,programs=2"], "a series"),
        (["run", "fuzz"], "`shmemtest fuzz`"),
        (["fuzz", "put/host/pes=2"], "`shmemtest run`"),
        (["fuzz", "--duration", "soon"], "90s, 10m or 8h"),
        (["fuzz", "--duration", "1m30"], "90s, 10m or 8h"),
        (["run", "put", "--duration", "0"], "above 0"),
        (["matrix", "smoke", "--duration", "31d"], "30 days"),
    ],
)
def test_bad_input(command, words, named):
    code, text = command(*words)
    assert code == 2 and named in text
