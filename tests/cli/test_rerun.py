"""`--rerun-failed`: which cases run again, in which setup, and what needs the user's consent."""

import pytest
from support import REPOSITORY

PUT, GET = "put/host/pes=2,count=17", "get/host/pes=2,count=17"


def test_each_failure_runs_again_in_its_setup(cli, write):
    write(
        "m.yaml",
        f"matrix:\n  tester: ['{PUT}', signal_fetch/host/pes=2]\n  seed: 7\n  backend: sim\n"
        "  option: [{schedule: 1}, {schedule: 2, fault: one_wrong_byte}]\n",
    )
    first = cli("matrix", "m.yaml", "--json", "first.json")
    assert first.code == 1, first.err
    again = cli("run", "--rerun-failed", "first.json", report=True)
    assert again.code == 1 and [result["id"] for result in again.results] == [PUT]
    facts = again.report["environment"]
    assert (facts["options"], facts["seed"]) == ({"schedule": "2", "fault": "one_wrong_byte"}, 7)
    assert again.results[0]["seed"] == 7


def test_what_a_failure_left_out_runs_too_with_the_failing_seed(cli, made_up):
    cases = {PUT: {"status": "crash", "seed": 0}, GET: {"status": "not_run", "seed": 0}}
    cases |= {
        "launch@stop/host/pes=3": {"tester": "launch", "status": "crash", "pes": 3, "seed": 0}
    }
    cases |= {"p/host/pes=3": {"pes": 3}, "g/host/pes=2": "pass", "p/host/pes=2": "xfail"}
    made_up("r.json", cases, backend="sim", seed=5)
    run = cli("run", "--rerun-failed", "r.json", report=True)
    assert {result["id"] for result in run.having("pass")} == {PUT, GET, "p/host/pes=3"}
    assert (run.code, len(run.results), run.report["environment"]["seed"]) == (0, 3, 0)


@pytest.mark.parametrize(
    ("recorded", "named"),
    [
        ({"launcher": "touch ran {pes}"}, "--launcher 'touch ran {pes}'"),
        ({"launcher": "touch ran", "own_launcher": True}, "--launcher 'touch ran'"),
        ({"tester_files": {"put": "ran.py"}}, "ran.py"),
        ({"wrap": "touch ran"}, "--wrap 'touch ran'"),
        ({"options": {"cc": "touch ran", "version": "1.4"}}, "--option 'cc=touch ran'"),
        ({"options": {"root": "."}}, "--option root=."),
        ({"env": {"LD_PRELOAD": "x.so"}}, "--env LD_PRELOAD=x.so"),
        ({"inherited": {"OMPI_MCA_plm_rsh_agent": "x"}}, "--env OMPI_MCA_plm_rsh_agent=x"),
    ],
)
def test_nothing_that_could_run_code_is_used_unasked(command, made_up, tmp_path, recorded, named):
    made_up("r.json", {PUT: "fail"}, backend="openshmem", **recorded)
    code, text = command("run", "--rerun-failed", "r.json")
    assert code == 2 and named in text and "--trust-report" in text
    assert sum(line.startswith("  ") for line in command.streams.err.splitlines()) == 1
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("agreed", "value"), [("--trust-report", "1"), ("--env=A=2", "2")])
def test_the_user_agrees_or_gives_their_own(cli, made_up, agreed, value):
    made_up("r.json", {PUT: "fail"}, backend="sim", env={"A": "1"}, wrap="valgrind")
    run = cli("run", "--rerun-failed", "r.json", "--wrap=", agreed, report=True)
    assert run.code == 0 and run.report["environment"]["env"] == {"A": value}


def test_a_testers_file_runs_once_it_is_named_or_trusted(cli):
    file, sim = REPOSITORY / "examples/moe.py", ("--backend", "sim", "--pes", "2", "--level=host")
    cli("run", file, *sim, "--suite=quick", "--option=fault=one_wrong_byte", "--json", "r.json")
    codes = [cli("run", "--rerun-failed=r.json", *w).code for w in ([], [file], ["--trust-report"])]
    assert codes == [2, 1, 1]


@pytest.mark.parametrize(
    ("cases", "recorded", "more", "code", "told"),
    [
        ({PUT: "pass"}, {}, [], 3, "no case failed in r.json"),
        (
            {PUT: "fail", "header/host/pes=1": "fail"},
            {"backend": "sim"},
            [],
            3,
            "cannot run here",
        ),
        ({PUT: "fail"}, {"backend": "sim", "top": {"complete": False}}, [], 3, "is incomplete"),
        (
            {PUT: {"status": "fail", "failure": {"kind": "limit"}}},
            {"backend": "sim"},
            [],
            3,
            "Floors",
        ),
        ({PUT: "fail"}, {}, ["--json", "mine.py"], 2, "is a file of testers"),
        ({PUT: "fail"}, {}, ["--pes", "2"], 2, "takes its cases from the report"),
        ({PUT: "fail"}, {}, ["--json", "r.json"], 2, "one of this command's inputs"),
        ({PUT: "fail"}, {"timeout": "long"}, [], 2, "r.json: environment.timeout"),
        (
            {PUT: "fail"},
            {"env": {"A_KEY": "(secret)"}},
            [],
            2,
            "value of A_KEY; give it with --env",
        ),
        ({"nobodys/host/pes=2": "fail"}, {}, [], 2, "r.json: unknown tester 'nobodys'"),
    ],
)
def test_what_cannot_be_rerun(command, made_up, cases, recorded, more, code, told):
    made_up("r.json", cases, **recorded)
    ended, text = command("run", "--rerun-failed", "r.json", *more)
    assert ended == code and told in text
