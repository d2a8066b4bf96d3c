"""Timing pairs of PEs: each alone, many at once, overlap, and who is slow."""

import csv
import json
from collections import deque
from itertools import permutations
from types import SimpleNamespace

import pytest
from scripted_clock import CLOCK
from support import preload

from shmemtest.execute.survey import round_of, take_survey
from shmemtest.suite.factory import parse_case

PUT = """
void shmem_putmem(void *dest, const void *source, size_t n, int pe) {
    static int calls;
    int me = shmem_my_pe();
    calls++, now += 100000;
    %s
    REAL(shmem_putmem)(dest, source, n, pe);
}
"""
BRIEFLY = ["--size", "8", "-n", "1"]


@pytest.mark.parametrize("pes", [2, 3, 4, 7, 8, 33])
def test_no_pe_is_twice_in_a_round(pes):
    rounds = {}
    for pair in permutations(range(pes), 2):
        rounds.setdefault(round_of(*pair, pes), []).extend(pair)
    assert len(rounds) == 2 * (pes - 1 + pes % 2)
    assert all(len(set(busy)) == len(busy) for busy in rounds.values())


def test_a_slow_pair_fails_the_gate_and_a_passing_slowness_does_not(cli, ompi5, tmp_path, write):
    slow = "if (me == 2 && pe == 1 || me == 0 && calls <= 10) now += 200000;"
    cell = "{bench: true, tester: put/host, size: 8, pairs: all, max_pair_slowdown: 2}"
    wrap = preload(tmp_path, CLOCK + PUT % slow)
    matrix = write("m.yaml", f"matrix: {cell}")
    run = cli("matrix", matrix, "-n", "1", *ompi5, *wrap, "--csv", "m.csv", report=True)
    pairs = {(r["pair"]["origin"], r["pair"]["target"]): r for r in run.results}
    assert list(pairs) == list(permutations(range(4), 2))
    assert (run.code, run.having("fail")) == (1, [pairs[2, 1]])
    assert pairs[2, 1]["pair"]["slowdowns"] == [3.0]
    assert pairs[0, 3]["pair"]["timed"] > 1, "it was slow in the first round"
    assert {round(r["latency_us"]) for r in run.having("pass")} == {100}
    assert "*300" in run.out and "3.00 times slower than other pairs within a host" in run.text
    with open(tmp_path / "m.csv", newline="") as lines:
        named = [(r["origin"], r["target"]) for r in csv.DictReader(lines) if r["slowdown"]]
    assert named == [("2", "1")]


@pytest.mark.slow
def test_crowded_rounds_do_not_hide_a_slow_pair(cli, ompi5, tmp_path, write):
    crowded = "now += me == 2 && pe == 1 ? 100000 : calls <= 30 ? 50000 : 0;"
    wrap = preload(tmp_path, CLOCK + PUT % crowded)
    run = cli("bench", "--pairs", "all", *BRIEFLY, *ompi5, *wrap, report=True)
    named = {r["id"]: r["pair"]["slowdowns"] for r in run.results if any(r["pair"]["slowdowns"])}
    assert list(named) == ["put/host/pes=4,count=8,pairs=2to1,timing=latency"]
    saved = write("saved.json", json.dumps(run.report))
    assert run.code == cli("report", saved).code == 3


def test_a_sick_link_is_named_after_few_calls(cli, ompi5, tmp_path):
    sick = "if (me == 2 && pe == 1) now += 4000000;"
    wrap = preload(tmp_path, CLOCK + PUT % sick)
    options = ["--pairs", "all", "--pes", "3", "--size", "8", "-n", "20"]
    run = cli("bench", *options, *ompi5, *wrap, report=True)
    (named,) = (r for r in run.results if any(r["pair"]["slowdowns"]))
    pair = named["pair"]
    assert (run.code, pair["origin"], pair["target"]) == (3, 2, 1)
    assert (pair["timed"], named["iterations"]) == (4, 2)
    assert {r["iterations"] for r in run.results if r is not named} == {20}


@pytest.mark.slow
def test_wrong_data_is_laid_on_its_own_pair(cli, ompi5, tmp_path):
    wrap = preload(tmp_path, CLOCK + PUT % "if (me == 3 && pe == 0) n--;")
    run = cli("bench", "--pairs", "all", *BRIEFLY, *ompi5, *wrap, report=True)
    assert [r["id"] for r in run.having("fail")] == [
        "put/host/pes=4,count=8,pairs=3to0,timing=latency"
    ]
    assert (run.code, len(run.having("pass"))) == (1, 11)
    assert "1 pair gave no figure" in run.text


def test_a_late_pe_is_named_and_overlap_is_what_computing_hides(cli, ompi5, tmp_path):
    shims = """
    static long done;
    void shmem_barrier_all(void) {
        REAL(shmem_barrier_all)();
        now += shmem_my_pe() == 2 ? 4000 : 1000;
    }
    void shmem_putmem_nbi(void *dest, const void *source, size_t n, int pe) {
        REAL(shmem_putmem_nbi)(dest, source, n, pe);
        now += 1000, done = now + 3000;
    }
    void shmem_quiet(void) { REAL(shmem_quiet)(); now = now < done ? done : now; }
    """
    cases = ["barrier_all/host/pes=3,timing=latency", "put/host/pes=3,count=8,timing=overlap"]
    wrap = preload(tmp_path, CLOCK + shims)
    run = cli("bench", *cases, "-n", "2", "--repeat=1", *ompi5, *wrap, report=True)
    barrier, put = run.results
    assert barrier["pe_times_us"] == [1.01, 1.01, 4.01]
    assert [(each["pe"], each["slowdown"]) for each in barrier["stragglers"]] == [(2, 3.97)]
    assert "takes 3.97 times as long as the median PE" in run.text
    assert put["overlap"]["share"] == pytest.approx(0.75, abs=0.02)


def test_many_pairs_add_up_and_move_the_right_data(cli):
    options = ["--pairs", "halves,both_ways", "--pes", "4", "--set", "timing=latency", "-n", "1"]
    run = cli(
        "bench",
        "put",
        "get",
        "g",
        "atomic",
        "--level",
        "host",
        *options,
        "--size",
        "8",
        report=True,
    )
    assert (run.code, [result["pairs"] for result in run.results]) == (0, [2, 4] * 4)
    for result in run.results:
        assert result["messages_per_s"] == pytest.approx(
            result["pairs"] * 1e6 / result["latency_us"]
        )
        assert sum(map(bool, result["pe_times_us"])) == result["pairs"]


def test_a_pair_that_is_repeated_is_no_survey():
    def queue(*pairs):
        cases = (parse_case(f"put/host/pes=3,pairs={pair},timing=latency") for pair in pairs)
        return deque(SimpleNamespace(case=case) for case in cases)

    assert take_survey(queue("2to1", "2to1")) == []
    assert len(take_survey(queue("2to1", "0to1", "2to1"))) == 2


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("broadcast --pairs all", "no selected tester is timed by pairs"),
        ("--pairs 1to1", "pairs a PE with itself"),
        ("--pairs 0to1+2to1", "be a target once"),
        ("--pairs 2to5 --pes 3", "needs at least 6 PEs"),
        ("put/host/pes=4,pairs=all,timing=latency", "stands for many cases"),
    ],
)
def test_mistakes(command, words, told):
    code, text = command("bench", *words.split())
    assert code == 2 and told in text
