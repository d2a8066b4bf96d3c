"""Matrices of pairs, the grid of several setups, and CSV."""

import csv
from itertools import permutations

import pytest


@pytest.fixture
def cluster(made_up):
    """A report of 3 hosts with 2 PEs each, in which the pairs that `slow` picks stand out."""

    def report(name, slow, hosts="abc", time=1.0):
        cases = {}
        for origin, target in permutations(range(6), 2):
            ends = [hosts[origin // 2], hosts[target // 2]]
            pair = {"origin": origin, "target": target, "hosts": ends, "round": 1, "timed": 1}
            rates = ("bandwidth_gb_per_s", "bus_bandwidth_gb_per_s", "messages_per_s")
            cases[f"put/host/pes=6,pairs={origin}to{target},timing=latency"] = {
                **dict.fromkeys((*rates, "bytes", "iterations", "window"), 1),
                "latency_us": time,
                "samples_us": [time],
                "launches_us": [time],
                "timing": "latency",
                "pair": pair | {"slowdowns": [2 if slow(origin, target) else 0]},
            }
        return made_up(name, cases)

    return report


@pytest.mark.parametrize(
    ("slow", "told"),
    [
        (lambda a, b: False, "No pair stands out."),
        (lambda a, b: (a, b) == (1, 4), "* PE 1 on a to PE 4 on c is 2.00 times slower"),
        (lambda a, b: a == 3 and b != 2, "* From PE 3 on b: 4 of 4 pairs between hosts"),
        (lambda a, b: a < 4 <= b, "* To host c: 8 of 8 pairs between hosts"),
    ],
)
def test_slow_pairs_are_told_as_one_pair_pe_or_host(command, cluster, slow, told):
    code, text = command("report", cluster("r.json", slow))
    assert code == (3 if told.startswith("*") else 0)
    assert told in text and text.count("* ") == told.count("* ")


def test_a_pair_must_stand_out_in_every_launch(command, cluster):
    first = cluster("1.json", lambda a, b: a == 0 and b < 3)
    _, text = command("report", first, cluster("2.json", lambda a, b: (a, b) == (0, 2), time=2.0))
    assert "PE 0 on a to PE 2 on b" in text and "to PE 1 on a" not in text


def test_text_stays_text_in_a_heat_map_and_a_spreadsheet(command, cluster, tmp_path):
    hosts = ["=1+1", '<b>;"@x', "\t-2\r\n+3"]
    command("report", cluster("r.json", lambda a, b: False, hosts), "--csv", "r.csv", "--html", "h")
    with open(tmp_path / "r.csv", newline="") as lines:
        rows = list(csv.DictReader(lines, quoting=csv.QUOTE_NONNUMERIC))
    assert {row["origin_host"] for row in rows} == {"'=1+1", "<b>;'\"@x", "'-2 +3"}
    assert [row["latency_us"] for row in rows] == [1.0] * 30
    page = (tmp_path / "h").read_text()
    assert "<b>" not in page and page.count('<td class="h0"') == 30


def test_several_setups_give_one_grid_with_what_differs_first(command, made_up, tmp_path):
    same = {"get/host/pes=2": "pass", "put/wg/pes=2": "pass"}
    first = made_up("a.json", same | {"put/host/pes=2": "pass"}, setup="a")
    second = made_up("b.json", same | {"put/host/pes=2": "crash"}, setup="b")
    _, text = command("report", first, second, "--markdown", "m", "--html", "h")
    assert text.count("Tester") == 1 and "put pass 1 crash get pass pass" in text
    assert "Setup 1: a Setup 2: b" in text
    rows = "| put | 2 pass | **1 crash, 1 pass** |\n| get | 1 pass | 1 pass |\n"
    assert rows in (tmp_path / "m").read_text()
    page = (tmp_path / "h").read_text()
    assert page.index("<th>put</th>") < page.index("<th>get</th>") < page.index('id="setup-1"')


def test_a_page_of_a_comparison_leads_with_what_changed(command, made_up, tmp_path):
    put, get = "put/host/pes=2,timing=latency", "get/host/pes=2,timing=latency"
    old = made_up("old.json", {put: [1.0, 1.01, 1.02, 1.03, 1.04], get: [1.0] * 5})
    new = made_up("new.json", {put: [3.0, 3.01, 3.02, 3.03, 3.04], get: [1.0] * 5})
    command("compare", old, new, "--html", "h")
    page = (tmp_path / "h").read_text()
    marks = ("Slower: 1", "2 pass", put, "<figcaption>put ", 'id="setup-1"', "<figcaption>get ")
    assert sorted(marks, key=page.index) == list(marks)


def test_a_footnote_is_for_what_the_table_shows(command, made_up):
    def text(status):
        composed = {"status": status, "labels": ["composed"]}
        cases = {"reduce/host/pes=2": "pass", "reduce/host/pes=3": composed}
        return command("report", made_up("r.json", cases))[1]

    assert "composed" not in text("unsupported")
    assert "[p] partly composed" in text("pass") and "[c]" not in text("pass")
