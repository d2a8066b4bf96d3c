"""Environment variables: given, inherited, swept, and kept out of reports where secret."""

import json
import os
import subprocess

import pytest
from support import REPOSITORY, SHMEMTEST, preload

from shmemtest.backends.base import Settings
from shmemtest.config.matrix import read_matrix

PUT = "put/host/pes=2"
# A tree that has no parent to hear from leaves its root's destination as it was.
LONE_SUM = """
#include <string.h>
#define SUM(name, T) \\
    void shmem_##name##_sum_to_all(T *d, const T *s, int n, int a, int b, int pes, T *w, long *p) \\
    { \\
        const char *algorithm = getenv("SHMEM_REDUCE_ALGORITHM"); \\
        if (pes > 1 || !algorithm || strcmp(algorithm, "tree")) \\
            REAL(shmem_##name##_sum_to_all)(d, s, n, a, b, pes, w, p); \\
    }
SUM(int, int) SUM(long, long) SUM(double, double)
"""
TREE = ["--env", "SHMEM_REDUCE_ALGORITHM=tree"]


@pytest.mark.slow
def test_a_sum_that_is_wrong_under_one_setting(cli, ompi4, tmp_path):
    library = [*ompi4, *preload(tmp_path, LONE_SUM)]
    in_standard_suite = ["reduce/host/*pes=1*", "--dtype", "int,long,double", "--set", "op=sum"]
    run = cli("run", *in_standard_suite, *library, *TREE, report=True)
    failure = run.having("fail")[0]
    assert (run.code, failure["failure"]["origin"]) == (1, "unwritten")
    assert failure["rerun"].endswith(" ".join(TREE))
    assert cli("run", failure["id"], *library).code == 0
    found = cli("repro", failure["id"], *library, *TREE, "--budget", 0, "--tries", 1)
    assert found.code == 1
    assert subprocess.run(["sh", "repro/run.sh"], cwd=tmp_path).returncode == 1


def test_variables_reach_pes_whose_launcher_passes_none_on(cli, ompi4, tmp_path):
    value = 'a b,"c";$(touch no)\''
    wrap = f'sh -c \'echo "$Mixed_Case $UCX_TLS" >> {tmp_path}/seen; exec "$0"\''
    launcher = "env -u Mixed_Case oshrun --oversubscribe --mca oob_tcp_if_include lo -np {pes}"
    launcher += " --mca btl self,vader"
    given = ["--env", f"Mixed_Case={value}", "--env", "UCX_TLS=self,posix", "--launcher", launcher]
    assert cli("run", PUT, *ompi4, "--wrap", wrap, *given, env={"UCX_TLS": "sm"}).code == 0
    assert (tmp_path / "seen").read_text() == f"{value} self,posix\n" * 2


@pytest.mark.parametrize("how", ["--env=LD_PRELOAD={}", "--wrap=env LD_PRELOAD={}"])
@pytest.mark.slow
def test_a_preload_that_does_not_load_passes_nothing(cli, ompi4, tmp_path, how):
    run = cli("run", "put/host/pes=2", *ompi4, how.format(tmp_path / "gone.so"), report=True)
    (error,) = run.having("error")
    assert run.code == 3 and not run.having("pass")
    assert "gone.so, which cannot be loaded" in error["message"]


@pytest.mark.slow
def test_no_file_holds_a_secret_and_the_rerun_keeps_the_rest(cli, ompi4, tmp_path):
    code = 'void shmem_putmem(void) { if (!getenv("LICENCE_KEY") || !getenv("SMA_X")) abort(); }'
    given = [*ompi4, *preload(tmp_path, code), "--env", "LICENCE_KEY=hunter2"]
    shell = {"SMA_X": "a b", "UCX_TOKEN": "hunter3", "FI_URL": "x://me:hunter4@h", "EDITOR": "ed"}
    outputs = ["--html", "r.html", "--markdown", "r.md", "--junit", "r.xml"]
    outputs += ["--write-expect", "e.yaml"]
    run = cli("run", PUT, *given, *outputs, env=shell, report=True)
    found = cli("repro", PUT, *given, "--budget", 0, "--tries", 1, env=shell)
    recorded = run.report["environment"]
    assert recorded["env"] == {"LICENCE_KEY": "(secret)"}
    assert recorded["inherited"].items() >= {("SMA_X", "a b"), ("UCX_TOKEN", "(secret)")}
    assert "EDITOR" not in recorded["inherited"]
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"hunter" in text for text in (*written, (run.out + found.out).encode()))

    def status(command, **variables):
        return subprocess.run(command, shell=True, cwd=tmp_path, env=os.environ | variables)

    rerun = run.results[0]["rerun"].replace("shmemtest", " ".join(SHMEMTEST), 1)
    assert "--env 'SMA_X=a b'" in rerun
    assert status(rerun).returncode == 2
    assert status("sh repro/run.sh").returncode == 77
    assert status("sh repro/run.sh", LICENCE_KEY="x").returncode == 1


@pytest.mark.parametrize("text", ["NAME", "=1", "A B=1", "1A=1", "SHMEMTEST_LINK=3,4"])
def test_a_wrong_variable(command, text):
    code, said = command("run", PUT, "--env", text)
    assert code == 2 and said.count("shmemtest:") == 1


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("matrix: {env: {Ab: 010, TLS: 'sm,self'}}", [{"Ab": "010", "TLS": "sm,self"}]),
        ("matrix: {env: {A: [no, '']}}", [{"A": "no"}, {"A": ""}]),
        ("matrix: {env: [{}, Ab=1, {A: 2, B: 3}]}", [{}, {"Ab": "1"}, {"A": "2", "B": "3"}]),
        (
            "defaults: {env: {A: 1, B: 1}}\nmatrix: {env: [{}, {A: 2}]}",
            [{"A": "1", "B": "1"}, {"A": "2", "B": "1"}],
        ),
        ("matrix: {env: {A: [1, 2]}, exclude: {env: {A: 1}}}", [{"A": "2"}]),
        ("matrix: {env: {KEY: [a, b]}}", [{"KEY": "a"}, {"KEY": "b"}]),
    ],
)
def test_env_in_a_matrix(write, text, wanted):
    path = str(write("m.yaml", text))
    sections = read_matrix(path, {}, Settings())
    assert [section.settings.env for section in sections] == wanted
    assert len({section.name for section in sections}) == len(wanted)
    overridden = read_matrix(path, {}, Settings(env={"A": "9"}))
    assert {section.settings.env["A"] for section in overridden} == {"9"}


@pytest.mark.parametrize("env", ["tree", "{A B: 1}", "{A: }", "{A: {B: 1}}", "[{A: [1, 2]}]"])
def test_a_wrong_env_in_a_matrix(command, write, env):
    code, said = command("matrix", write("m.yaml", f"matrix:\n  env: {env}\n"), "--dry-run")
    assert code == 2 and "m.yaml:2: " in said


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("configs/*-sweep.yaml")), ids=str)
def test_a_ready_sweep_also_runs_without_settings(path):
    settings = [section.settings.env for section in read_matrix(path.stem, {}, Settings())]
    assert settings[0] == {} and len(settings) > 5


def sweep(made_up, *statuses):
    algorithms = [{}, *({"ALGO": name} for name in ("tree", "ring"))]
    return [
        made_up(f"{number}.json", {PUT: status}, {"revision": 2}, env={"SHARED": "1"} | env)
        for number, (env, status) in enumerate(zip(algorithms, statuses, strict=True))
    ]


@pytest.mark.parametrize(
    ("statuses", "wanted"),
    [
        (("pass", "fail", "pass"), ["ALGO=tree"]),
        (("pass", "fail", "crash"), ["ALGO=tree", "ALGO=ring"]),
        (("fail", "fail", "pass"), None),
        (("unsupported", "fail", "not_run"), None),
        (("pass", {"status": "fail", "race": True}, "pass"), None),
    ],
)
def test_a_defect_of_one_setting_is_told_as_such(command, made_up, tmp_path, statuses, wanted):
    outputs = ("--json", "all.json", "--markdown", "all.md", "--html", "all.html")
    code, said = command("report", *sweep(made_up, *statuses), *outputs)
    merged = json.loads((tmp_path / "all.json").read_text())
    assert (code, len(merged["setups"])) == (1, 3)
    assert merged["results"][1].get("only_with") == wanted
    for text in (said, (tmp_path / "all.md").read_text(), (tmp_path / "all.html").read_text()):
        assert ("Only with ALGO=tree" in text) == bool(wanted)


@pytest.mark.parametrize(
    ("key", "code"),
    [("{ALGO: tree}", 0), ("ALGO=t*", 0), ("{ALGO: ring}", 1), ("{algo: tree}", 1), ("{X: ''}", 0)],
)
@pytest.mark.parametrize("how", ["env", "inherited"])
def test_an_entry_is_keyed_on_variables(judged, made_up, key, code, how):
    report = made_up("r.json", {PUT: "fail"}, **{how: {"ALGO": "tree"}})
    assert judged(report, f"tester: put, env: {key}")[0] == code


def test_a_drafted_entry_holds_only_under_its_setting(command, made_up, tmp_path):
    reports = sweep(made_up, "pass", "fail", "pass")
    command("report", *reports, "--write-expect", "e.yaml")
    assert "ALGO: tree" in (tmp_path / "e.yaml").read_text()
    assert command("report", *reports, "--expect", "e.yaml")[0] == 0
    assert command("report", *sweep(made_up, "fail", "fail", "pass"), "--expect", "e.yaml")[0] == 1
