"""`shmemtest fuzz`, and --duration."""

import shlex
import signal
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice

import pytest
from support import preload
from watching import Watched, wait_for

from shmemtest.backends.base import Settings
from shmemtest.backends.reference.sim import Sim
from shmemtest.cli.arguments import parse_duration
from shmemtest.config.expectations import parse_expectations
from shmemtest.errors import Unsupported
from shmemtest.fuzz.draws import Draws
from shmemtest.fuzz.generator import generate
from shmemtest.fuzz.sequences import sequences
from shmemtest.fuzz.steering import Steering
from shmemtest.fuzz.tester import apart, operations
from shmemtest.suite.factory import find_tester, parse_case
from shmemtest.suite.selection import Selection
from shmemtest.triage.defects import calls_in

SIM = ["--backend", "sim", "--seed", 1, "--level", "host", "--pes", 2]
PROGRAMS = ["fuzz", "fuzz", *SIM, "--set", "most=40", "--set", "most_rounds=3"]
BROKEN = [*PROGRAMS, "--option", "fault=one_wrong_byte"]
LIBRARY = Sim(Settings({})).probe()


def drawn(number, selectors=("fuzz",), **selection):
    draws = Draws(Selection(selectors, ["host"], **selection), LIBRARY, 1, most_pes=8)
    return [case for _, cases in islice(draws.rounds(), 10) for case in islice(cases, number // 10)]


def test_programs_for_a_gpu_that_the_cpu_emulates_are_small():
    """A full-sized one would run for minutes, far past the duration."""
    contract = replace(LIBRARY.contract, max_steps=0, compiles_kernels=True, compiles_for_cpu=True)
    library = replace(LIBRARY, contract=contract)
    _, cases = next(Draws(Selection(("fuzz",), ["wg"]), library, 1, most_pes=8).rounds())
    for case in islice(cases, 50):
        assert case.threads <= 256
        assert all(op.rounds <= contract.long_run for op in operations(case))


def test_passes_are_counted_and_shards_merge(cli):
    one_batch = (*PROGRAMS, "--duration", "0.1s", "--set", "plain=handover")  # few of them poll
    runs = [cli(*one_batch, "--shard", f"{n}/2", "--json", f"{n}.json") for n in (1, 2)]
    assert [run.code for run in runs] == [0, 0]
    assert "pairs of features" in runs[0].text and "Reached" in runs[0].out
    merged = cli("report", "1.json", "2.json", report=True)
    passes = merged.having("pass")
    assert merged.code == 0 and len(passes) == 2
    total = sum(1 + each["more"] for each in passes)
    assert total > 4 and f"{total} pass" in merged.out
    assert merged.report["coverage"]["sequences_reached"]
    assert "put with offset" in merged.report["coverage"]["pairs_reached"]


@pytest.mark.slow
def test_a_finding_is_shrunk_reruns_and_can_be_listed(cli):
    run = cli(*BROKEN, "--fail-fast", "--write-expect", "known.yaml", report=True)
    (found,) = run.having("fail")
    assert run.code == 1 and found["steps"] <= 4 and "most=1," in found["id"]
    assert "It failed in 3 of 3 runs alone." in found["details"]
    assert found["failure"]["family"] in ("put", "put_nbi")
    rerun = shlex.split(found["rerun"])[1:]
    assert cli(*rerun).code == 1
    assert cli(*rerun, "--expect", "known.yaml").code == 0
    assert cli("run", found["id"], "--backend", "sim").code == 0


def test_a_point_that_needs_its_own_launch_may_be_drawn_twice(cli):
    assert cli("fuzz", "restart", "--backend", "sim", "--pes", 2, "--duration", "0.1s").code == 0


@pytest.mark.slow
def test_a_tester_that_raises_is_an_error_of_its_cases(cli, tmp_path):
    (tmp_path / "broken.py").write_text(
        "from shmemtest.api import Tester\n"
        "class Broken(Tester):\n"
        "    'It has no plan.'\n"
        "    name = 'broken'\n"
        "    def build(self, plan, case): raise TypeError('no')\n"
    )
    run = cli("fuzz", "./broken.py", "--backend", "sim", "--duration", "0.1s", report=True)
    results = run.report["results"]
    assert run.code == 3 and {result["status"] for result in results} == {"error"}


@pytest.mark.parametrize("what", ["put --set pairs=all", "put/host/timing=latency"])
def test_timing_is_refused_rather_than_dropped(cli, what):
    run = cli("fuzz", *what.split())
    assert run.code == 2 and "fuzz times nothing" in run.err


def test_shards_share_no_program():
    first, second = ({case.program for case in drawn(200, shard=(n, 2))} for n in (1, 2))
    assert len(first) == 200 and not first & second
    assert {case.pes for case in drawn(10)} == set(range(1, 9))


def test_the_draws_reach_more_sequences_than_programs_in_turn_do():
    def reached(cases):
        families = {routine.family for routine in LIBRARY.contract.names}
        return set().union(*(sequences(operations(case), case.pes, families) for case in cases))

    chosen = [member for case in drawn(200) for member in apart(case)]
    in_turn = [case.changed(program=number) for number, case in enumerate(chosen)]
    assert len(reached(chosen)) > 1.2 * len(reached(in_turn))


def test_a_case_is_run_with_the_plan_that_steering_has_read(write, monkeypatch):
    steering = steering_by(write, "routine: iput, when: {pes: 9}")
    (case,) = steering.steered(drawn(10)[0])
    monkeypatch.setattr(type(case.tester), "build", None)
    assert case.plan(LIBRARY.contract, 0).length()


def test_programs_are_drawn_amid_what_else_applications_do():
    draws = Draws(Selection(("fuzz",), ["host"]), LIBRARY, 1, most_pes=8)
    launches = [{case.amid for case in islice(cases, 40)} for _, cases in islice(draws.rounds(), 4)]
    assert launches.pop(2) == {"far_heap"}
    assert (
        {"nothing"}
        < set().union(*launches)
        <= {"nothing", "live_objects", "exhaustion", "fork", "signals"}
    )


def test_points_leave_the_listed_values_and_are_legal():
    points = drawn(300, ["put", "tile_reduce"])
    assert not any(case.tester.objection(case) for case in points)
    counts = {case.count for case in points if case.tester.name == "put"}
    assert len(counts - set(find_tester("put").axes["count"].values)) > 30


def steering_by(write, entry=None):
    entries = f"[{{reason: r, {entry}}}]" if entry else "[]"
    known = parse_expectations(write("e.yaml", f"expect: {entries}"))
    return Steering(known.applying({}), LIBRARY.contract)


def calls_left(steering, family, cases=None):
    """The facts of each call of a family in the programs that are run in place of those drawn."""
    steered = (case for each in cases or drawn(100) for case in steering.steered(each))
    calls = []
    for case in steered:
        with suppress(Unsupported):
            calls += calls_in(case, LIBRARY.contract, family)
    return calls


@pytest.mark.parametrize(
    ("entry", "family", "is_listed"),
    [
        (
            "routine: shmem_putmem",
            "put",
            lambda call: call["dtype"] == "mem" and call["ctx"] == "default",
        ),
        ("routine: get, when: {bytes: '>64'}", "get", lambda call: call["bytes"] > 64),
        (
            "routine: put_nbi, when: {memory: static}",
            "put_nbi",
            lambda call: call["memory"] == "static",
        ),
        (
            "routine: wait_until, when: {cmp: [gt, lt]}",
            "wait_until",
            lambda call: call["cmp"] in ("gt", "lt"),
        ),
    ],
)
def test_it_steers_round_a_listed_defect_and_no_further(write, entry, family, is_listed):
    unsteered = calls_left(steering_by(write), family)
    left = calls_left(steering_by(write, entry), family)
    assert any(map(is_listed, unsteered)) and not any(map(is_listed, left))
    assert len(left) > 0.8 * sum(not is_listed(call) for call in unsteered) > 0


def test_an_entry_for_one_case_keeps_no_program_from_any_call(write):
    steering = steering_by(write, "case: 'put/host/pes=2,count=17', status: fail")
    assert all([each.id for each in steering.steered(case)] == [case.id] for case in drawn(20))
    assert not steering.steered(parse_case("put/host/pes=2,count=17"))


def test_an_entry_for_threads_holds_for_the_atomics_of_any_kernel(write):
    steering = steering_by(write, "routine: atomic_fetch_add, level: thread")
    for level, remain in (("host", True), ("wg", False)):
        cases = [parse_case(f"fuzz/{level}/pes=2,program={n}") for n in range(60)]
        assert bool(calls_left(steering, "atomic_fetch_add", cases)) == remain


@pytest.mark.slow
def test_a_defect_that_recurs_in_another_type_is_avoided_in_all(write):
    steering, findings = steering_by(write), 0
    for case in drawn(200):
        if failing := calls_left(steering, "iget", [case]):
            steering.avoid("fail", failing[:1], [])
            findings += 1
    assert 2 <= findings <= 10 and calls_left(steering, "iput")


@pytest.mark.slow
def test_on_a_real_library_a_finding_becomes_a_program(cli, ompi4, tmp_path):
    faulty = [*ompi4, *preload(tmp_path, "void shmem_getmem() {}")]
    drawing = ["--pes", 2, "--seed", 1, "--set", "most=9", "--set", "most_rounds=2"]
    run = cli("fuzz", *faulty, *drawing, "--expect", "openmpi4", "--fail-fast", report=True)
    (found,) = run.having("fail")
    assert run.code == 1 and found["failure"]["routine"] == "shmem_getmem"
    written = cli("repro", found["id"], *faulty, "--budget", 0, "--tries", 1)
    assert written.code == 1 and "found wrong data" in written.text


STALE_GET = """
void pshmem_putmem_nbi(), pshmem_getmem(), pshmem_quiet(), pshmem_barrier_all();
static int pending;
void shmem_putmem_nbi(void *d, void *s, long n, int pe) {
    pending = 1;
    pshmem_putmem_nbi(d, s, n, pe);
}
void shmem_quiet() { pending = 0; pshmem_quiet(); }
void shmem_barrier_all() { pending = 0; pshmem_barrier_all(); }
void shmem_getmem(void *d, void *s, long n, int pe) { if (!pending) pshmem_getmem(d, s, n, pe); }
"""


@pytest.mark.slow
def test_shrinking_is_not_misled_by_what_other_candidates_leave(cli, ompi5, tmp_path):
    faulty = [*ompi5, *preload(tmp_path, STALE_GET), "--expect", "openmpi5", "--fail-fast"]
    one = ["fuzz", "--level", "host", "--pes", 3, "--seed", 1]
    (found,) = cli("fuzz", *one, *faulty, report=True).having("fail")
    assert found["steps"] <= 12 and "It failed in 3 of 3 runs alone." in found["details"]


@pytest.mark.slow
def test_an_interrupt_keeps_the_findings(tmp_path):
    run = Watched(tmp_path, *map(str, BROKEN), "--duration", "1h")
    wait_for(
        lambda: "cause" in (line := run.process.stdout.readline()) and " 0 causes" not in line, 120
    )
    run.process.send_signal(signal.SIGINT)
    assert run.finish() == 130 and not run.leftovers()
    assert "fail" in {each["status"] for each in run.report()["results"]}


@pytest.mark.parametrize("how", ["run", "matrix"])
def test_a_duration_repeats_with_new_seeds(cli, write, how):
    what = "put/host/pes=2" if how == "run" else write("m.yaml", "matrix: {tester: put/host/pes=2}")
    run = cli(how, what, "--backend", "sim", "--seed", 5, "--duration", "1s", report=True)
    (note,) = run.report["notes"]
    assert (
        run.code == 0 and "with seeds 5 to " in note and int(note.split()[1].replace(",", "")) > 1
    )


def test_durations_as_people_type_them():
    typed = ("90", "90s", " 1.5 M", "1m30s", "1 min 30 sec", "0.025h")
    assert {parse_duration(text) for text in typed} == {90}


WRONG_AND_THEN_DEAD = """
void shmem_int_p(int *dest, int value, int pe) {
    static int calls;
    if (++calls == 12) abort();
    REAL(shmem_int_p)(dest, ~value, pe);
}"""


@pytest.mark.slow
def test_a_new_failure_stays_red_if_its_case_shows_a_known_one_alone(cli, ompi4, tmp_path):
    entry = "{reason: known, routine: p, symptom: [wrong, misplaced, unwritten, stale]}"
    (tmp_path / "k.yaml").write_text(f"schema: 1\nexpect: [{entry}]\n")
    faulty = [*ompi4, *preload(tmp_path, WRONG_AND_THEN_DEAD), "--expect", "k.yaml"]
    narrow = ("--dtype", "int", "--pes", 2, "--set", "ctx=default", "--set", "spelling=typed")
    run = cli("fuzz", "p", *narrow, *faulty, "--seed", 1, "--duration", "1s", report=True)
    assert run.code == 1 and run.having("crash")


def test_a_block_that_a_lost_put_has_left_as_it_was_is_unwritten(cli, ompi4, tmp_path):
    def is_put_to_a_block(op):
        in_block = op.dest and op.dest.variable.space == "block" and op.source
        is_plain = (op.kind, op.call, op.dtype, op.ctx) == ("move", "put", "long", 0)
        return in_block and is_plain and op.elements and not op.untyped

    ops = ((number, op) for number in count() for op in generate(number, 1))
    ids = (
        f"fuzz/host/pes=2,program={n},only={op.number}" for n, op in ops if is_put_to_a_block(op)
    )
    faulty = [*ompi4, *preload(tmp_path, "void shmem_long_put() {}")]
    filled = (each for each in ids if calls_in(parse_case(each), LIBRARY.contract, "malloc"))
    results = cli("run", *islice(filled, 3), *faulty, report=True).results
    assert {each["failure"]["origin"] for each in results} == {"unwritten"}
