"""Backends pto and aclshmem. Their licence keeps the libraries out of CI, so the tests that need
one skip there too. test_aclshmem.py runs that backend over our stand-in."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import DATA, example, try_out

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import open_backend
from shmemtest.errors import Unsupported
from shmemtest.suite.factory import parse_case

NO_INSTALLATION = {"SHMEM_HOME_PATH": "", "ASCEND_HOME_PATH": ""}
STAND_IN = DATA / "aclshmem"


def selecting(backend, variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"needs {what} in ${variable}")
    return ["--backend", backend, "--option", f"root={os.environ[variable]}"]


@pytest.fixture
def pto():
    return [*selecting("pto", "SHMEMTEST_PTO", "a pto-isa checkout"), "--timeout", "20"]


@pytest.fixture
def aclshmem():
    return selecting("aclshmem", "SHMEMTEST_ACLSHMEM", "an ACLSHMEM installation")


def calls(case_id, backend, **options):
    """The library's own routines that a case calls. This needs no library."""
    contract = open_backend(backend, Settings(options)).contract()
    plan = parse_case(case_id).plan(contract, seed=1)
    routines = {routine for phase in plan.phases for routine in phase.routines()}
    return {name for routine, name in contract.own_names.items() if routine in routines}


@pytest.mark.parametrize("options", [(), ("--option", "root=."), ("--option", "root=nowhere")])
@pytest.mark.parametrize(("backend", "advice"), [("pto", "pto-isa"), ("aclshmem", "CANN")])
def test_a_missing_library_exits_3_with_advice(cli, backend, advice, options):
    outcome = cli("run", "tile_reduce", "--backend", backend, *options, env=NO_INSTALLATION)
    assert outcome.code == 3
    said = " ".join((outcome.out + outcome.err).split())
    assert advice in said and "licence" in said and "root=DIR" in said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("pto", "--launcher", "env"), "--launcher"),
        (("aclshmem", "--option", "engine=rocee"), "roce"),
        (("aclshmem", "--option", "address=localhost"), "HOST:PORT"),
        (("aclshmem", "--option", "address=localhost:80"), "1024"),
    ],
)
def test_bad_settings_exit_2(cli, arguments, cause):
    outcome = cli("run", "init", "--backend", *arguments)
    assert outcome.code == 2
    assert cause in outcome.err


def test_aclshmem_is_listed_as_never_run_on_hardware(cli):
    assert "not yet run on hardware" in cli("backends", "aclshmem", env=NO_INSTALLATION).text


def test_only_roce_has_a_team_wait():
    case = "allgather_wait@founding/stream/pes=2"
    assert calls(case, "aclshmem", engine="roce") == {
        "aclshmemx_putmem_on_stream",
        "aclshmemx_handle_wait",
    }
    for engine in ("mte", "sdma"):
        with pytest.raises(Unsupported, match="engine=roce"):
            calls(case, "aclshmem", engine=engine)


def test_a_team_wait_after_blocking_puts_says_what_it_does_not_test():
    def said(backend, **options):
        opened = open_backend(backend, Settings(options))
        contract = opened.contract() if options else opened.probe().contract
        plan = parse_case("allgather_wait@founding/stream/pes=2").plan(contract, seed=1)
        return [predicate.judge() for predicate in plan.predicates]

    (note,) = said("aclshmem", engine="roce")
    assert note.startswith("not tested: that the wait completes puts")
    assert not said("sim")


@pytest.mark.parametrize("engine", ["sdma", "roce"])
def test_non_blocking_calls_need_an_engine_that_quiet_drains(engine):
    case = "put/host/pes=2,call=put_nbi"
    assert "aclshmem_putmem_nbi" in calls(case, "aclshmem")
    with pytest.raises(Unsupported, match=engine):
        calls(case, "aclshmem", engine=engine)


def test_roce_sets_a_signal_but_cannot_add_to_it():
    assert "aclshmemx_signal_op_on_stream" in calls(
        "signal_op/stream/pes=2", "aclshmem", engine="roce"
    )
    withheld = open_backend("aclshmem", Settings({"engine": "roce"})).contract().withheld
    with pytest.raises(Unsupported, match=re.escape(withheld["sig_op=add"])):
        calls("signal_op/stream/pes=2,sig_op=add", "aclshmem", engine="roce")


def test_a_put_with_signal_is_composed_on_a_stream():
    assert "aclshmemx_signal_op_on_stream" in calls("on_stream/stream/pes=2", "aclshmem")


def test_a_staging_tile_past_the_limit_is_unsupported():
    assert calls("tile_reduce/wg/pes=2,staging=128x128", "pto") == {"TREDUCE(Sum)"}
    with pytest.raises(Unsupported, match="128x128"):
        calls("tile_reduce/wg/pes=2,staging=129x8", "pto")


def test_the_founding_reduction_on_pto_at_every_root(cli, pto):
    cases = [
        f"tile_reduce@founding/wg/pes={pes},root={root},staging=24x40,ping_pong={ping_pong}"
        for pes in (1, 2, 3, 8)
        for root in range(pes)
        for ping_pong in ("no", "yes")
    ]
    outcome = cli("run", *cases, *pto, report=True)
    assert outcome.code == 0
    assert len(outcome.having("pass")) == len(cases)
    assert {tuple(result["labels"]) for result in outcome.results} == {("simulator",)}
    assert outcome.report["coverage"]["routines_called"] == ["TREDUCE(Sum)"]


def test_the_other_tile_testers_on_pto(cli, pto):
    selection = ["tile_*", "--level", "wg", "--dtype", "int32", "--suite", "quick"]
    outcome = cli("run", *selection, *pto, "--expect", "pto", report=True)
    assert outcome.code == 0
    assert {name for result in outcome.having("pass") for name in result["routines"]} >= {
        *("TPUT", "TPUT<AtomicAdd>", "TGET", "TBROADCAST", "TGATHER", "TSCATTER", "TREDUCE(Min)")
    }


def test_notify_wait_and_test_on_pto(cli, pto):
    cases = [
        "signal_op/thread/pes=3,sig_op=add",
        "signal_wait_until/thread/pes=2",
        "test/thread/pes=2,dtype=int32",
    ]
    outcome = cli("run", *cases, *pto, report=True)
    passed = [result["routines"] for result in outcome.having("pass")]
    assert sorted(passed) == [["TNOTIFY"], ["TTEST"], ["TWAIT"]]


def test_what_the_pto_runner_supplies_is_not_tested(cli, pto):
    outcome = cli("run", "team_sync/wg/pes=2", *pto, report=True)
    assert outcome.code == 3
    assert outcome.results[0]["status"] == "unsupported"
    assert "backend's own" in outcome.results[0]["message"]


def test_a_fault_in_the_simulators_chunking_is_found(cli, pto, tmp_path):
    """This shows that the axis `staging` reaches TREDUCE."""
    include = Path(os.environ["SHMEMTEST_PTO"], "include")
    header = shutil.copytree(include, tmp_path / "include") / "pto/cpu/comm/TReduce.hpp"
    sound = header.read_text()
    header.write_text(sound.replace("rowOff < gShape3", "rowOff + 23 < gShape3"))
    assert header.read_text() != sound
    cases = [f"tile_reduce@founding/wg/pes=2,staging={rows}x64" for rows in (32, 24)]
    outcome = cli("run", *cases, "--backend", "pto", "--option", "root=.", report=True)
    assert [result["status"] for result in outcome.results] == ["pass", "fail"]
    assert "row 48" in outcome.results[1]["message"]


def test_the_broadcast_program_fails_until_the_header_is_mended(cli, pto, tmp_path):
    include = shutil.copytree(Path(os.environ["SHMEMTEST_PTO"], "include"), tmp_path / "include")
    case = "tile_broadcast/wg/pes=3,root=1,source_layout=padded,team=tail,tile=3x5"
    outcome = cli("repro", case, "--backend", "pto", "--option", "root=.", "--budget", 0)
    assert outcome.code == 1
    assert "The program reproduces the failure" in outcome.text
    assert "comm::TBROADCAST(" in (tmp_path / "repro" / "repro.cpp").read_text()

    header = include / "pto/cpu/comm/TBroadcast.hpp"  # TGET's copy heeds both sides' strides
    mended = re.sub(r"Copy<GlobalData>\(member.*", "Copy_Data(member, src);", header.read_text())
    header.write_text(mended.replace("namespace pto", '#include "TGet.hpp"\nnamespace pto', 1))
    assert subprocess.run([tmp_path / "repro" / "run.sh"]).returncode == 0


@pytest.mark.parametrize(
    "case",
    [
        "tile_put_add/wg/pes=2,dest_layout=strided,dtype=half,tile=2x3x2x5",
        "tile_get/wg/pes=3,source_layout=column,tile=3x5,workgroups=4",
        "tile_gather/wg/pes=3,root=1,team=tail,tile=17",
        "tile_allgather/wg/pes=2,dtype=int8,source_layout=padded,tile=3x5",  # it deals rows out
        "tile_scatter/wg/pes=2,source_layout=padded,tile=2x3x5",
        "tile_reduce@founding/wg/pes=2,ping_pong=yes,staging=24x40",
        "put/thread/pes=2,call=put_nbi,count=33",
        "signal_order/thread/pes=3,sig_op=add",
        "test/thread/pes=2,dtype=int32",
    ],
)
def test_an_example_on_pto_builds_without_warnings_and_passes(pto, case):
    backend = open_backend("pto", Settings({"root": os.environ["SHMEMTEST_PTO"]}))
    trial = try_out(example((backend, backend.probe()), parse_case(case)).program_files())
    assert trial.outcome == "pass", trial.output


@pytest.mark.parametrize("engine", ["mte", "roce"])
def test_aclshmem_builds_against_its_headers(cli, aclshmem, engine):
    outcome = cli("build", "--suite", "quick", *aclshmem, "--option", f"engine={engine}")
    assert outcome.code == 0, outcome.out


def aclshmem_signatures(root, cann, folder):
    """The mangled type of each ACLSHMEM host function, and of those of CANN that we use."""
    compiler = [
        "g++",
        "-std=c++17",
        f"-I{root}/include",
        f"-I{cann}/include",
        "-include",
        "shmem.h",
    ]
    headers = subprocess.check_output([*compiler, "-E", "-P", "-xc++", os.devnull], text=True)
    names = set(re.findall(r"\b(aclshmemx?_\w+)\s*\(", headers))
    names |= set(re.findall(r"(acl\w+)\(", (STAND_IN / "cann/include/acl/acl.h").read_text()))
    prints = "".join(f'printf("{name} %s\\n", typeid(&{name}).name());' for name in names)
    source = f"#include <cstdio>\n#include <typeinfo>\nint main() {{ {prints} }}"
    program = folder / "signatures"
    subprocess.run([*compiler, "-xc++", "-", "-o", program], input=source, text=True, check=True)
    return set(subprocess.check_output([program], text=True).splitlines())


def test_our_stand_in_declares_what_aclshmem_and_cann_do(aclshmem, tmp_path):
    installed = os.environ["SHMEMTEST_ACLSHMEM"], os.environ["ASCEND_HOME_PATH"]
    ours = aclshmem_signatures(STAND_IN / "shmem", STAND_IN / "cann", tmp_path)
    assert len(ours) > 350
    assert ours == aclshmem_signatures(*installed, tmp_path)


@pytest.mark.gpu
@pytest.mark.parametrize("bootstrap", ["default", "uid"])
def test_aclshmem_starts_and_moves_data(cli, aclshmem, bootstrap):
    if "no Ascend device" in cli("backends", *aclshmem[1:]).text:
        pytest.skip("needs an Ascend device")
    cases = ["init/host/pes=2", "put/host/pes=2", "on_stream/stream/pes=2"]
    outcome = cli("run", *cases, *aclshmem, "--option", f"bootstrap={bootstrap}", report=True)
    assert [result["status"] for result in outcome.results] == ["pass"] * 3
    assert "not yet run on hardware" in outcome.text
