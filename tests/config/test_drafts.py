"""What `--write-expect` writes, and what it leaves of a file that is there."""

import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

PUT, GET, STOP = "put/host/pes=2", "get/host/pes=2", "launch@stop/host/pes=2"
FINALIZE = {"status": "crash", "tester": "launch", "failure": {"kind": "crash", "during": "stop"}}
DRAFT, GATE = ("--write-expect", "k.yaml"), ("--expect", "k.yaml")


def entries():
    return YAML(typ="safe").load(Path("k.yaml"))["expect"]


def as_text(path):
    """Reads a YAML file with every scalar as the text that was typed."""
    return YAML(typ="base", pure=True).load(path.read_bytes()) or {}


def test_a_draft_excuses_only_the_kind_and_the_library_that_it_saw(command, made_up):
    cases = {PUT: "fail", f"{PUT},count=4": "timeout", f"{PUT},count=5": "unsupported"}
    command("report", made_up("r.json", cases, library="A, [x]"), *DRAFT)
    assert command("report", "r.json", *GATE)[0] == 0
    assert command("report", made_up("r.json", cases, library="B"), *GATE)[0] == 1
    for case in cases:
        for kind in {"fail", "crash", "timeout"} - {cases[case]}:
            report = made_up("r.json", cases | {case: kind}, library="A, [x]")
            assert command("report", report, *GATE)[0] == 1, (case, kind)


def test_a_launch_is_drafted_as_one(command, made_up):
    blocked = {"status": "not_run", "caused_by": STOP}
    command("report", made_up("r.json", {PUT: "pass", GET: blocked, STOP: FINALIZE}), *DRAFT)
    (entry,) = entries()
    assert (entry["during"], entry["status"], "race" in entry) == ("stop", "crash", False)
    assert command("report", "r.json", *GATE)[0] == 0


def test_a_failure_of_one_setup_of_a_matrix_is_no_race(command, write, results):
    def matrix(good, bad):
        setups = f"{{backend: sim, name: good, {good}}}, {{backend: sim, name: bad, {bad}}}"
        return write("m.yaml", f"matrix: {{tester: {PUT}, backend: [{setups}]}}")

    fault = "option: {fault: one_wrong_byte}"
    command("matrix", matrix("", fault), *DRAFT)
    assert command("matrix", matrix(fault, fault), *GATE, "--json", "r.json")[0] == 1
    statuses = {each["setup"]: each["status"] for each in results("r.json")}
    assert statuses == {"good": "fail", "bad": "xfail"}


@pytest.mark.parametrize(
    ("key", "bad", "good"),
    [
        ("version", "4.1", "4.1.4"),
        ("wrap", "env A=1,2", ""),
        ("options", {}, {"schedule": "2"}),
        ("stack", {"ucx": "1.13.1", "provider": "tcp"}, {"ucx": "1.22.0", "provider": "tcp"}),
    ],
)
def test_a_draft_tells_merged_setups_apart(command, made_up, key, bad, good):
    made_up("bad.json", {PUT: "fail"}, **{key: bad})
    command("report", "bad.json", made_up("good.json", {PUT: "pass"}, **{key: good}), *DRAFT)
    assert command("report", "bad.json", "good.json", *GATE)[0] == 0
    assert command("report", made_up("good.json", {PUT: "fail"}, **{key: good}), *GATE)[0] == 1


def test_what_fails_on_one_machine_of_two_is_a_race(command, made_up):
    reports = made_up("a.json", {PUT: "fail"}, cpu="A"), made_up("b.json", {PUT: "pass"}, cpu="B")
    command("report", *reports, *DRAFT)
    assert entries()[0]["race"] and command("report", *reports, *GATE)[0] == 0


BLOCK = "# mine\nexpect:  # all\n  # why\n  - reason: by hand  # here\n    tester: get\n"
FILES = {
    "a block": BLOCK + "\n# the end\n",
    "keys after it": "expect:\n- reason: |\n    by hand\n  tester: get\nversions: 1.10 # top\n",
    "no last newline": BLOCK.rstrip(),
    "windows": "\ufeff" + BLOCK.replace("\n", "\r\n"),
    "indented": "  expect:\n    - &a {reason: by hand, tester: get}\n    - <<: *a\n  schema: 1\n",
    "inline": "expect: [{reason: by hand, tester: get}, ] # mine\n",
    "json": '{"expect": [{"reason": "by hand", "tester": "get"}]}',
    "alone": "expect:\n  reason: by hand\n  tester: get\n# mine\n",
    "alone inline": "expect: {reason: by hand, tester: get}\n",
    "none": "expect:\n# mine\nschema: 1\n",
    "an empty list": "expect: [] # mine\n",
    "an empty list with a comment": "expect: [ # mine\n  ]\n",
    "only comments": "# mine",
    "an empty file": "",
    "for another setup": "library: Other\nversions: 9\noption: {a: b}\n" + BLOCK,
    "a comment before the start mark": f"# first\n---\n{BLOCK}",
    "comments in brackets": "expect:\n- {reason: x, # one\n  tester: [get, # two\n  g]}\n",
    "what YAML would convert": f"env: {{A: TRUE, B: 010, C: +1_0, D: 2024-13-45, E: =}}\n{BLOCK}",
    "an end mark": f"---\n{BLOCK}...\n",
}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [*((text, "utf-8") for text in FILES.values()), (FILES["windows"], "utf-16-be")],
    ids=[*FILES, "utf-16"],
)
def test_what_a_person_wrote_stays(command, made_up, write, results, text, encoding):
    path = write("k.yaml", text.encode(encoding))
    path.chmod(0o640)
    made_up("r.json", {PUT: "fail", f"{PUT},count=4": "crash"}, library="Lib", version="1.10")
    before = as_text(path)
    assert command("report", "r.json", *DRAFT)[0] == 1
    after, now = path.read_bytes(), as_text(path)
    theirs = before.pop("expect", None) or []
    theirs = theirs if isinstance(theirs, list) else [theirs]
    assert now["expect"][: len(theirs)] == theirs and now.items() >= before.items()
    assert all(comment in after.decode(encoding) for comment in re.findall(r"#.*\S", text))
    assert (b"\r" in after) == ("\r" in text) and path.stat().st_mode & 0o777 == 0o640
    assert command("report", "r.json", *GATE, "--json", "out.json")[0] == 0
    assert [result["status"] for result in results("out.json")] == ["xfail", "xfail"]
    command("report", "r.json", *DRAFT)
    assert path.read_bytes() == after


def test_a_fix_takes_out_a_drafted_entry_but_not_a_persons(command, made_up):
    command("report", made_up("r.json", {PUT: "fail", GET: "fail"}), *DRAFT)
    path = Path("k.yaml")
    path.write_text(path.read_text().replace("get gives a wrong result", "Gets are stale."))
    _, said = command("report", made_up("r.json", {PUT: "pass", GET: "pass"}), *DRAFT)
    assert [entry["reason"] for entry in entries()] == ["Gets are stale."]
    assert "k.yaml:4 " in said


@pytest.mark.parametrize(
    "entry",
    [
        "  # still open\n  - reason: put crashes\n    tester: put\n",
        "  - reason: put crashes  # still open\n    tester: put\n",
        "  - reason: put crashes\n    tester: put\n  # still open\n",
        "  - &mine {reason: put crashes, tester: put}\n",
    ],
)
def test_a_drafted_entry_with_a_comment_or_an_anchor_stays(command, made_up, write, entry):
    path = write("k.yaml", f"expect:\n{entry}  - {{reason: by hand, tester: get}}\n")
    before = path.read_text()
    command("report", made_up("r.json", {PUT: "pass"}), *DRAFT)
    assert path.read_text() == before


def test_a_file_that_is_no_list_is_left_alone(command, write):
    path = write("k.yaml", "matrix: {tester: put}")
    code, said = command("run", "init", *DRAFT)
    assert code == 2 and "--write-expect" in said and "k.yaml:1" in said
    assert path.read_text() == "matrix: {tester: put}"
