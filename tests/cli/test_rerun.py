"""`--rerun-failed`: which cases run again, in which setup, and what needs the user's consent."""

import pytest
from support import REPOSITORY, preload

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
    assert {result["id"] for result in run.having("pass")} == cases.keys() - {
        "launch@stop/host/pes=3"
    }
    assert (run.code, run.report["environment"]["seed"]) == (0, 0)


def broken_put(folder, condition):
    """Options under which a put loses its last byte if this holds. `launch` counts from 1."""
    source = f"""
    int shmem_my_pe(void);
    void shmem_putmem(void *dest, const void *source, size_t n, int pe) {{
        static long calls, launch;
        if (!calls++ && !shmem_my_pe()) {{
            FILE *file = fopen("{folder}/launches", "a");
            fputc('.', file), launch = ftell(file), fclose(file);
        }}
        REAL(shmem_putmem)(dest, source, n - (!shmem_my_pe() && ({condition})), pe);
    }}"""
    return preload(folder, source)


PUTS = [f"put/host/pes=2,count={count}" for count in (17, 18, 19, 20)]


@pytest.mark.slow
def test_a_failure_that_needs_the_cases_before_it_is_not_cleared(cli, ompi4, tmp_path):
    first = cli("run", *PUTS, *ompi4, *broken_put(tmp_path, "calls == 3"), "--json", "bad.json")
    again = cli("run", "--rerun-failed", "bad.json", "--trust-report", report=True)
    assert (first.code, again.code) == (1, 1)
    assert [result["id"] for result in again.having("fail")] == [PUTS[2]]


def test_a_preload_of_the_shell_is_part_of_the_setup(cli, ompi4, tmp_path):
    broken_put(tmp_path, "1")
    shell = {"LD_PRELOAD": str(tmp_path / "lib.so")}
    assert cli("run", PUT, *ompi4, "--json", "bad.json", env=shell).code == 1
    assert cli("run", "--rerun-failed", "bad.json", "--trust-report").code == 1


@pytest.mark.slow
def test_a_race_is_not_cleared_by_one_pass(cli, ompi4, tmp_path):
    wrap = broken_put(tmp_path, "launch == 1 || launch == 5")
    assert cli("run", PUT, *ompi4, *wrap, "--json", "bad.json").code == 1
    assert cli("run", "--rerun-failed", "bad.json", "--trust-report").code == 1


def test_a_failure_that_needs_no_company_is_cleared_without_it(cli):
    sim = ("--backend", "sim", "--option")
    cases = (PUT, "signal_fetch/host/pes=2")
    assert cli("run", *cases, *sim, "fault=one_wrong_byte", "--json", "bad.json").code == 1
    run = cli("run", "--rerun-failed", "bad.json", "--backend", "shm", report=True)
    assert (run.code, [result["id"] for result in run.results]) == (0, [PUT])


def test_a_known_failure_that_is_only_company_stays_excused(cli, made_up):
    known = {"status": "xfail", "failed_as": "fail", "reason": "known"}
    cases = {PUT: known, "signal_fetch/host/pes=2": "crash"}
    made_up("r.json", cases, backend="sim", options={"fault": "one_wrong_byte"})
    run = cli("run", "--rerun-failed", "r.json", report=True)
    assert (run.code, [result["id"] for result in run.having("xfail")]) == (0, [PUT])


@pytest.mark.parametrize(
    ("result", "recorded"),
    [
        ({"status": "xpass"}, {}),
        ({"seed": 900}, {"seed": 1}),
        ({"drawn": True, "race": True}, {"top": {"revision": 2}}),
        ({}, {"hosts": 2}),
        ({}, {"library": "Another"}),
        ({}, {"inherited": {"SHMEM_TOKEN": "(secret)"}}),
    ],
)
def test_a_pass_that_proves_nothing_is_not_green(cli, made_up, result, recorded):
    made_up("r.json", {PUT: {"status": "fail", **result}}, backend="sim", **recorded)
    run = cli("run", "--rerun-failed", "r.json", report=True)
    assert (run.code, [each["status"] for each in run.results]) == (3, ["pass"])


def test_a_variable_that_only_the_shell_has_now_does_not_clear_a_failure(cli, made_up, ompi4):
    made_up("r.json", {PUT: {"status": "error"}}, backend="openshmem", inherited={})
    assert cli("run", "--rerun-failed", "r.json", env={"UCX_LOG_LEVEL": "error"}).code == 3


@pytest.mark.parametrize(
    ("recorded", "named"),
    [
        ({"launcher": "touch ran {pes}"}, "--launcher 'touch ran {pes}'"),
        ({"launcher": "touch ran", "own_launcher": True}, "--launcher 'touch ran'"),
        ({"tester_files": {"put": "ran.py"}}, "ran.py"),
        ({"listen": "127.0.0.1"}, "--listen 127.0.0.1"),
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
        (
            {PUT: "fail"},
            {"wrap": "tool --token (secret)"},
            ["--trust-report"],
            2,
            "secret in --wrap",
        ),
        ({"nobodys/host/pes=2": "fail"}, {}, [], 2, "r.json: unknown tester 'nobodys'"),
    ],
)
def test_what_cannot_be_rerun(command, made_up, cases, recorded, more, code, told):
    made_up("r.json", cases, **recorded)
    ended, text = command("run", "--rerun-failed", "r.json", *more)
    assert ended == code and told in text
