"""Reading stored reports, and writing them as JUnit, Markdown and HTML."""

import json
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt
from support import DATA

from shmemtest.report.reading import read_report
from shmemtest.results.records import STATUSES
from shmemtest.triage.causes import causes

FROZEN = DATA / "frozen"
CASE, TIMED = "put/host/pes=2", "put/host/pes=2,timing=latency"
HOSTILE = "<script>x</script> ]]> [a](b) ![c](d) **e** `f` | &amp; _g_ \x1b[2J\x00\ud800\n# h"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_junit_is_read_back_by_another_parser(command, made_up, tmp_path):
    cases = {f"{CASE},count={n}": status for n, status in enumerate(STATUSES)}
    made_up("r.json", cases)
    assert command("report", "r.json", "--junit", "r.xml")[0] == 1
    xml = JUnitXml.fromfile(str(tmp_path / "r.xml"))
    kinds = {cases[case.name]: [type(each) for each in case.result] for s in xml for case in s}
    assert kinds == {
        **{status: [Failure] for status in ("fail", "crash", "timeout", "xpass")},
        **{status: [Error] for status in ("error", "not_run")},
        **{status: [Skipped] for status in ("xfail", "unsupported")},
        "pass": [],
    }
    assert (xml.tests, xml.failures, xml.errors, xml.skipped) == (9, 4, 2, 2)


def test_junit_has_only_what_the_schema_of_jenkins_allows(command, made_up, tmp_path):
    cases = {CASE: {"status": "crash", "labels": ["emulated"], "output": "said"}, TIMED: [2, 2, 2]}
    made_up("r.json", cases)
    command("report", "r.json", "--junit", "r.xml")
    root = ElementTree.parse(tmp_path / "r.xml").getroot()
    assert root.attrib.keys() <= {"name", "time", "tests", "failures", "errors"}
    assert {each.tag for each in root.findall(".//testcase/*")} == {"failure", "system-out"}
    lines = {line for each in root.iter("system-out") for line in each.text.splitlines()}
    assert lines >= {"labels: emulated", "said", "bytes: 1000"}


def test_a_regression_or_an_unfinished_run_is_red_in_junit(command, made_up, tmp_path):
    made_up("old.json", {CASE: "pass", TIMED: [1, 1, 1]})
    made_up("new.json", {TIMED: [5, 5, 5]}, {"complete": False})
    assert command("compare", "old.json", "new.json", "--junit", "r.xml")[0] == 1
    xml = JUnitXml.fromfile(str(tmp_path / "r.xml"))
    assert (xml.failures, xml.errors) == (2, 1)


def test_foreign_text_stays_text(command, made_up, tmp_path):
    texts = dict.fromkeys(("message", "output", "rerun", "repro", "observation"), HOSTILE)
    cases = {
        CASE: {"status": "crash", "labels": [HOSTILE], "details": [HOSTILE], **texts},
        f"{CASE},count=2": {"status": "xfail", "reason": HOSTILE, **texts},
    }
    made_up("r.json", cases, {"notes": [HOSTILE]}, library=HOSTILE, command=HOSTILE)
    outputs = ("--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
    code, shown = command("report", "r.json", *outputs, "--write-expect", "e.yaml")
    assert code == 1 and "\x1b" not in shown
    assert command("report", "r.json", "--expect", "e.yaml")[0] == 0
    literal = HOSTILE.partition(" \x1b")[0] + r" \x1b[2J\x00\ud800"
    failed = next(case for suite in JUnitXml.fromfile(str(tmp_path / "r.xml")) for case in suite)
    assert failed.result[0].message.startswith(literal)
    rendered = MarkdownIt().enable("table").render((tmp_path / "r.md").read_text())
    for page, own_scripts in ((Page(rendered), 0), (Page((tmp_path / "r.html").read_text()), 2)):
        assert page.text.count(literal) >= 8 and page.tags.count("h1") == 1
        assert page.tags.count("script") == own_scripts and not {"img", "em"} & set(page.tags)
        assert all(link.startswith("#") for link in page.links)


def test_a_terminal_that_lacks_a_character_still_gets_the_report(cli, made_up):
    report = made_up("r.json", {CASE: {"status": "fail", "message": "5 \u00b5s late"}})
    outcome = cli("report", report, env={"PYTHONIOENCODING": "ascii"})
    assert outcome.code == 1 and "5 ?s late" in outcome.text


def test_the_summary_names_folders_only_in_commands_to_paste(command, made_up, tmp_path):
    rerun = f"shmemtest run {CASE} --option root=/home/me/lib"
    cases = {CASE: {"status": "fail", "rerun": rerun}}
    made_up("r.json", cases, compiler="/home/me/lib/bin/oshcc", launcher="'/home/me/oshrun' -n")
    command("report", "r.json", "--markdown", "r.md")
    text = (tmp_path / "r.md").read_text()
    assert text.count("/home") == 1 and rerun in text


@pytest.mark.parametrize(("count", "told"), [(100, "call98, call99\n"), (101, "the JSON report")])
def test_the_summary_names_the_routines_that_were_not_called(
    command, made_up, tmp_path, count, told
):
    uncalled = [f"call{n}" for n in range(count)]
    coverage = {"routines_called": ["put"], "routines_not_called": uncalled}
    made_up("r.json", {CASE: "pass"}, {"coverage": coverage})
    command("report", "r.json", "--markdown", "r.md")
    assert told in (tmp_path / "r.md").read_text().partition("Routines not called: ")[2]


def test_launches_pool_and_libraries_stay_apart(command, made_up, results, tmp_path):
    for name, time, version in (("a", 1, "4"), ("b", 3, "4"), ("c", 7, "5")):
        made_up(name, {TIMED: [time]}, library="Lib", version=version)
    assert command("report", *"abca", "--json", "all.json", "--html", "r.html")[0] == 0
    found = {
        each["setup"]: (each["launches_us"], each["latency_us"]) for each in results("all.json")
    }
    assert found == {"shm Lib 4": ([1, 3], 2), "shm Lib 5": ([7], 7)}
    assert Page((tmp_path / "r.html").read_text()).tags.count("polyline") == 4
    assert command("compare", "all.json", "all.json")[0] == 0


def test_a_report_cut_anywhere_is_named_truncated(command, write):
    whole = (FROZEN / "report-1.json").read_bytes().rstrip()
    for length in (*range(0, len(whole), 97), len(whole) - 1):
        code, text = command("report", write("r.json", whole[:length]))
        assert code == 2 and "truncated" in text, length


@pytest.mark.parametrize(
    ("cases", "top", "place"),
    [
        ({}, {"schema": 2}, "schema 2"),
        ({}, {"schema": None}, "schema"),
        ({}, {"results": 3}, ": results:"),
        ({}, {"result_count": "3"}, ": result_count:"),
        ({}, {"shards": ["1/0"]}, ": shards.0:"),
        ({}, {"seconds": {"total": float("inf")}}, ": seconds.total:"),
        ({}, {"environment": {"options": 3}}, ": environment.options:"),
        ({}, {"setups": {"a": {"environment": {"env": 3}}}}, ": setups.a.environment.env:"),
        ({CASE: "great"}, {}, "result 1: status:"),
        ({CASE: "great"}, {}, "'great'"),
        ({CASE: {"failed_as": "pass"}}, {}, "result 1: failed_as:"),
        ({CASE: {"setup": "other"}}, {}, "result 1: unknown setup 'other'"),
        ({CASE: {"histograms": {"MP": {"a": -1}}}}, {}, "result 1: histograms.MP.a:"),
        ({CASE: {"latency_us": 1}}, {}, "result 1: timing:"),
        ({CASE: "pass", TIMED: [float("nan")]}, {}, "result 2: latency_us:"),
        ({TIMED: [1, 0, 1]}, {}, "result 1: samples_us.1:"),
    ],
)
def test_a_damaged_report_is_refused_with_the_place(command, made_up, cases, top, place):
    code, text = command("report", made_up("r.json", cases, top))
    assert code == 2 and "r.json" in text and place in text


def test_every_format_heads_a_cause_alike(command, made_up, tmp_path):
    path = made_up("r.json", {CASE: {"status": "crash", "routines": ["shmem_putmem"]}})
    _, shown = command("report", path, "--markdown", "r.md", "--html", "r.html")
    (cause,) = causes(read_report(path).results)
    assert "shmem_putmem" in cause.title
    for text in (shown, (tmp_path / "r.md").read_text(), (tmp_path / "r.html").read_text()):
        assert cause.title in text


def test_no_input_is_overwritten(command, made_up):
    before = made_up("r.json", {CASE: "pass"}).read_text()
    assert command("report", "r.json", "--html", "r.json")[0] == 2
    assert command("run", "init", "--baseline", "r.json", "--json", "r.json")[0] == 2
    assert command("report", "r.json", "--html", "same", "--junit", "same")[0] == 2
    assert Path("r.json").read_text() == before


def test_files_of_schema_1_still_open(command, results):
    """Never change these samples; a new schema gets new ones."""
    report, known = FROZEN / "report-1.json", FROZEN / "expectations-1.yaml"
    assert command("report", report, "--json", "same.json", "--html", "r.html")[0] == 1
    for now, then in zip(
        results("same.json"), json.loads(report.read_text())["results"], strict=True
    ):
        assert now.items() >= then.items()
        assert now.get("failure", {}).get("kind") == {"fail": "wrong"}.get(then["status"])
    assert command("report", report, "--write-expect", "drafted.yaml")[0] == 1
    assert command("report", report, "--expect", "drafted.yaml")[0] == 0
    judging = ("--expect", known, "--baseline", report)
    assert command("report", report, *judging, "--json", "judged.json")[0] == 0
    assert "xfail" in [result["status"] for result in results("judged.json")]
    code, text = command("matrix", FROZEN / "matrix-1.yaml", "--dry-run")
    assert code == 0 and "cell 6:" in text


@pytest.mark.parametrize("other", [{"backend": "sim"}, {"selection": "b"}])
def test_a_shard_of_another_run_completes_nothing(command, made_up, other):
    made_up("1.json", {"put/host/pes=2": "pass"}, {"shards": ["1/2"]}, selection="a")
    second = ({"get/host/pes=2": "pass"}, {"shards": ["2/2"]})
    made_up("2.json", *second, selection="a")
    made_up("other.json", *second, **{"selection": "a"} | other)
    assert command("report", "1.json", "2.json")[0] == 0
    code, text = command("report", "1.json", "other.json", "--json", "all.json")
    assert code == 3 and "2/2" in text and read_report(Path("all.json")).awaits_shards
