"""Tables of timings, and what can be pasted from a Markdown summary."""

import re
import shlex

import pytest
from support import REPOSITORY

SIZES = {f"allgather/host/pes=2,count={count},timing=latency": count * 8 for count in (2, 4)}


@pytest.fixture
def build(made_up):
    def build(name, microseconds):
        def timed(nbytes):
            rates = ("bandwidth_gb_per_s", "bus_bandwidth_gb_per_s", "messages_per_s")
            fields = {"timing": "latency", "bytes": nbytes, "iterations": 1, "window": 1}
            times = {"samples_us": [microseconds], "launches_us": [microseconds]}
            return fields | times | {"latency_us": microseconds} | dict.fromkeys(rates, 1.0)

        cases = {case: timed(nbytes) for case, nbytes in SIZES.items()}
        return made_up(f"{name}.json", cases, bench=True, options={"root": name})

    return build


@pytest.mark.parametrize("verb", ["report", "compare"])
def test_two_builds_stand_in_one_table_with_their_ratio(command, build, tmp_path, verb):
    _, text = command(verb, build("a", 2.0), build("b", 5.0), "--markdown", "m", "--html", "h")
    for page in (text, (tmp_path / "m").read_text(), (tmp_path / "h").read_text()):
        words = " ".join(re.sub(r"<[^>]*>|\|", " ", page).split())
        assert all(f"{size} B 2.00 us 5.00 us 2.50" in words for size in SIZES.values())
        assert "dtype=int" in words


def test_levels_stand_side_by_side(cli):
    run = cli("bench", "put", "--level", "host,wg", "--size", "8,16", "-n", 2, report=True)
    rows = [line for line in run.out.splitlines() if re.match(r"(8|16) B ", line)]
    assert len(run.results) == 8 and len(rows) == 2 and "wg/host" in run.text


def test_a_reduction_is_timed_in_place_too_and_single_iterations_give_a_percentile(cli):
    run = cli("bench", "reduce/host", "--size", 64, "--set", "in_place=no,yes", report=True)
    assert ["in_place=yes" in each["id"] for each in run.having("pass")] == [False, True]
    assert all(each["p99_us"] > 0 or each["latency_us"] > 2000 for each in run.results)


def test_a_summarys_command_can_be_pasted(cli, write, tmp_path):
    own = write("own.py", (REPOSITORY / "examples/moe.py").read_text())
    faulty = ("--backend", "sim", "--option", "fault=put_crashes", "--suite", "quick")
    assert cli("run", own, *faulty, "--level", "host", "--markdown", "m").code == 1
    pasted = re.search(r"```sh\n\s*shmemtest (.*)\n", (tmp_path / "m").read_text())[1]
    assert cli(*shlex.split(pasted), report=True).having("crash")
