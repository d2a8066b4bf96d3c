"""What a library refused or lacks, and what was asked for but never ran, is not green."""

import json
from xml.etree import ElementTree

import pytest
from ruamel.yaml import YAML
from support import preload

from shmemtest import api
from shmemtest.execute.endings import explain_endings
from shmemtest.results.gaps import gaps_in

PUT, ALIGN = "put/host/pes=2", "malloc/host/pes=2,call=align"
NO_ALIGN = "void *shmem_align() { return 0; }"
NO_THREADS = """
int shmem_init_thread(int asked, int *given) {
    int status = REAL(shmem_init_thread)(asked, given);
    *given = 0;
    return status;
}"""
ONE_KIND_OF_CONTEXT = """
int shmem_ctx_create(long options, void *ctx) {
    return options & 2 ? 1 : REAL(shmem_ctx_create)(options, ctx);
}"""


@pytest.mark.parametrize(
    ("shim", "glob", "name"),
    [
        (NO_ALIGN, "malloc/*pes=2,call=align*", "shmem_align"),
        (NO_THREADS, "host_threads*", "threads"),
    ],
)
@pytest.mark.slow
def test_what_never_succeeds_is_green_only_once_it_is_listed(
    cli, ompi4, tmp_path, shim, glob, name
):
    run = ("run", PUT, glob, "--suite", "quick", *ompi4, *preload(tmp_path, shim))
    first = cli(*run, "--write-expect", "k.yaml", report=True)
    assert first.code == 3 and first.report["coverage"]["refused"] == [name]
    assert name in YAML().load(tmp_path / "k.yaml")["untested"][0]["lacks"]
    assert cli(*run, "--expect", "k.yaml").code == 0
    assert cli("report", "cli-report.json", "--expect", "openmpi4").code != 0


@pytest.mark.slow
def test_with_a_list_any_new_refusal_counts(cli, ompi4, tmp_path):
    run = ("run", "context", "--pes", 2, "--set", "call=put", *ompi4)
    run += tuple(preload(tmp_path, ONE_KIND_OF_CONTEXT))
    assert cli(*run, "--write-expect", "k.yaml", "--json", "r.json").code == 0
    assert cli("report", "r.json", "--expect", "openmpi4").code == 3
    assert cli("report", "r.json", "--expect", "k.yaml").code == 0


def test_a_list_notices_a_family_that_the_library_has_lost(cli, command, tmp_path):
    assert cli("run", PUT, "--write-expect", "k.yaml", "--json", "r.json").code == 0
    before = (tmp_path / "k.yaml").read_text()
    report = json.loads((tmp_path / "r.json").read_text())
    report["coverage"]["lacked"].append("wg:collect")
    (tmp_path / "lost.json").write_text(json.dumps(report))
    assert command("report", "r.json", "--expect", "k.yaml", "--write-expect", "k2.yaml")[0] == 0
    assert command("report", "lost.json")[0] == 0
    assert command("report", "lost.json", "--expect", "k.yaml")[0] == 3
    command("report", "lost.json", "--write-expect", "k.yaml")
    assert (tmp_path / "k.yaml").read_text().startswith(before)
    assert command("report", "lost.json", "--expect", "k.yaml")[0] == 0


@pytest.mark.parametrize(
    ("asked", "missed", "with_list"),
    [
        (f"{PUT} put/wg/pes=2", "put/wg/pes=2", 3),
        (f"{PUT} put_signal", "put_signal", 0),
        ("g --level host,thread --dtype int --pes 2", "level thread", 0),
    ],
)
def test_what_was_named_must_run(cli, ompi4, asked, missed, with_list):
    run = ("run", *asked.split(), "--suite", "quick", *ompi4)
    done = cli(*run, "--json", "r.json")
    assert done.code == 3 and missed in done.text
    assert cli("report", "r.json", "--expect", "openmpi4").code == with_list
    assert cli(*run, "--allow-unavailable").code == 0


def test_fuzz_runs_on_each_number_of_pes_that_was_asked_for(cli):
    small = ("--level", "host", "--set", "most=9", "--set", "most_rounds=1", "--seed", 1)
    run = cli(
        "fuzz",
        "fuzz",
        *small,
        "--backend",
        "sim",
        "--pes",
        "2,3,5",
        "--duration",
        "0.1s",
        report=True,
    )
    assert run.code == 0 and {result["pes"] for result in run.having("pass")} == {2, 3, 5}


def test_a_refusal_beside_a_dead_peer_is_that_crash():
    endings = {0: {"kind": "refused"}, 1: {"kind": "ended", "code": -6, "reached": "cases"}}
    ending = explain_endings(endings, {0: "", 1: ""}, None, launched=False)
    assert (ending.kind, list(ending.culprits)) == ("crash", [1])


def test_a_type_that_was_named_must_run(cli, ompi4):
    run = ("run", "p", "--pes", 2, "--suite", "quick", *ompi4)
    assert cli(*run, "--dtype", "int,half").code == 3
    assert cli(*run, "--dtype", "int,float32").code == 0


def test_fuzz_remembers_each_name_that_ran(cli):
    narrow = ("--backend", "sim", "--pes", 2, "--seed", 1, "--duration", "0.5s")
    run = cli("fuzz", "AMO_FAdd", "AMO_Add", *narrow, report=True)
    assert run.code == 0 and {"AMO_FAdd", "AMO_Add"} <= {*run.report["coverage"]["asked_run"]}


def test_a_setup_that_checked_nothing_does_not_hide_in_a_merge(cli, ompi4):
    assert cli("run", PUT, "--backend", "sim", "--json", "a.json").code == 0
    nothing = ("run", "put_signa[l]", "--suite", "quick", *ompi4)
    assert cli(*nothing, "--json", "b.json").code == 3
    assert cli("report", "a.json", "b.json").code == 3
    assert cli(*nothing, "--json", "b.json", "--allow-unavailable").code == 0
    assert cli("report", "a.json", "b.json").code == 0


@pytest.mark.parametrize("cases", [(PUT, "put/wg/pes=2"), ("put/wg/pes=2",)])
def test_junit_and_python_show_what_never_ran(cli, ompi4, tmp_path, cases):
    for options, errors in (((), 1), (("--allow-unavailable",), 0)):
        results = api.run(*cases, *ompi4, *options, "--junit", tmp_path / "j.xml")
        assert [each.status for each in results].count("error") == errors
        assert len(ElementTree.parse(tmp_path / "j.xml").findall(".//error")) == errors


def test_a_shard_leaves_a_listed_refusal_to_the_merged_report():
    coverage = {"refused": ["ctx"], "lacks_listed": [], "refusals_listed": ["ctx"]}
    assert not any(gaps_in(coverage, is_shard=True))
    assert gaps_in(coverage).lacks == ["ctx"]
    assert gaps_in(coverage | {"refusals_listed": []}, is_shard=True).lacks == ["ctx"]
