"""NVSHMEM as a cluster has it: across hosts, from a login node, and from NVIDIA's packages."""

import re
import shutil
import subprocess
from functools import cache

import pytest
from support import need

from shmemtest.backends.base import Settings
from shmemtest.backends.gpu.backend import Device
from shmemtest.backends.nvshmem.backend import Nvshmem
from shmemtest.errors import Unsupported, Unusable
from shmemtest.plan.finish import finish
from shmemtest.plan.plan import Plan
from shmemtest.suite.factory import parse_case
from shmemtest.suite.selection import Selection, select

pytestmark = pytest.mark.usefixtures("nvshmem_root")

LAUNCHER = "env PES={pes}"
NO_P2P = {"NVSHMEM_DISABLE_P2P": "1"}
# By the library's own names, so as not to repeat the backend's tables.
NEVER = r"_realloc|_alltoalls|_(longlong|int64|ptrdiff)_atomic_(fetch_)?(add|inc)"
STRIDED = r"_i(put|get)"
HOSTS_G = r"_g(_on_stream)?$"


def nvshmem(launcher=None, env=None, device=None, **options):
    backend = Nvshmem(Settings({"arch": "sm_90", **options}, launcher, None, env or {}))
    if device:
        backend.device = device
    return backend


def contract_of(*settings, **options):
    return nvshmem(*settings, **options).probe(to_run=False).contract


@cache
def across_hosts(gdrcopy):
    return contract_of(LAUNCHER, gdrcopy=gdrcopy)


def runs(case, contract):
    try:
        parse_case(case).plan(contract, 1)
    except Unsupported:
        return False
    return True


def excluded_calls(cases, gdrcopy):
    """Return the excluded routines that any of these plans calls, and the testers that can run."""
    contract, called, testers = across_hosts(gdrcopy), set(), set()
    for case in cases:
        try:
            plan = case.plan(contract, 1)
        except Unsupported:
            continue
        testers.add(case.tester.name)
        called |= {call.routine for call in plan.calls()}
    anywhere = f"{NEVER}|{STRIDED}" + ("" if gdrcopy == "on" else "|_atomic_")
    patterns = dict.fromkeys(("host", "stream"), f"{anywhere}|{HOSTS_G}")
    names = ((contract.names[each], patterns.get(each.level, anywhere)) for each in called)
    return {name for name, pattern in names if re.search(pattern, name)}, testers


@pytest.mark.parametrize("gdrcopy", ["on", "off"])
def test_across_hosts_no_quick_case_makes_an_excluded_call(gdrcopy):
    contract = across_hosts(gdrcopy)
    cases = select(Selection(suite="quick"), contract.levels, contract)
    excluded, testers = excluded_calls(cases, gdrcopy)
    assert excluded == set()
    assert {"team_init", "quiet", "fence", "g", "reduce", "halo_exchange", "moe"} <= testers
    assert ("atomic" in testers) == (gdrcopy == "on")


@pytest.mark.parametrize("level", ["host", "stream", "thread", "wg"])
def test_across_hosts_no_random_program_makes_an_excluded_call(level):
    cases = (parse_case(f"fuzz/{level}/pes=3,program={number}") for number in range(25))
    assert excluded_calls(cases, "off") == (set(), {"fuzz"})


@pytest.mark.parametrize(
    ("launcher", "env", "options", "reached"),
    [
        (None, {}, {}, True),
        (None, {"NVSHMEM_DISABLE_P2P": "false"}, {}, True),
        (None, NO_P2P, {}, False),
        (None, {}, {"reach": "network"}, False),
        (LAUNCHER, {}, {}, False),
        (LAUNCHER, {}, {"reach": "direct"}, True),
    ],
)
def test_what_needs_loads_and_stores_runs_only_if_they_reach(launcher, env, options, reached):
    contract = contract_of(launcher, env, gdrcopy="on", **options)
    for case in (
        *("iput/wg/pes=2", "iget/host/pes=2", "g/host/pes=2", "g/stream/pes=2"),
        "quiet/thread/pes=3,reader=third",
        "litmus/thread/pes=3,shape=message_elsewhere",
        "litmus/thread/pes=3,shape=causality",
    ):
        assert runs(case, contract) == reached, case
    for case in ("g/thread/pes=2", "quiet/thread/pes=3", "litmus/thread/pes=2,shape=write_read"):
        assert runs(case, contract), case


@pytest.mark.parametrize(
    ("reader", "owner", "first", "refused"),
    [(2, 1, 0, True), (2, 1, 3, True), (2, 1, 4, False), (0, 1, 0, False), (1, 1, 0, False)],
)
def test_a_plan_that_reads_as_a_third_pe_in_passing_is_refused(reader, owner, first, refused):
    plan = Plan(across_hosts("on"), 3, "wg")
    group, data, got = plan.group(), plan.buffer("data", "int", 8), plan.dest("int", 4)
    group.on(0).put(data[:4], plan.source("int", 4), 4, 1)
    group.everyone.barrier_all()
    group.on(reader).get(got, data[first:], 4, owner)
    if refused:
        with pytest.raises(Unsupported):
            finish(plan)
    else:
        finish(plan)


@pytest.mark.parametrize(
    ("handle", "env", "offered"),
    [
        (1, {}, True),
        (0, {}, False),
        (1, {"NVSHMEM_DISABLE_GDRCOPY": "1"}, False),
        (0, {"NVSHMEM_REMOTE_TRANSPORT": "libfabric"}, True),
        (0, {"NVSHMEM_IB_ENABLE_IBGDA": "1"}, True),
    ],
)
def test_atomics_across_hosts_depend_on_gdrcopy(tmp_path, handle, env, offered):
    need(shutil.which("cc"), "a C compiler")
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libgdrapi.so.2"]
    source = f"void *gdr_open(void) {{ return (void *){handle}; }}"
    subprocess.run(command, input=source, text=True, check=True)
    contract = contract_of(LAUNCHER, env | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert runs("atomic/thread/pes=2,dtype=int", contract) == offered


def test_ucx_without_gdrcopy_is_refused_before_it_fails_to_start():
    one_gpu = Device(1, "", "sm_90", 132, 32)
    backend = nvshmem(None, NO_P2P | {"NVSHMEM_REMOTE_TRANSPORT": "ucx"}, one_gpu, gdrcopy="off")
    with pytest.raises(Unusable):
        backend.probe()


def test_without_p2p_one_gpu_keeps_its_remote_transport():
    backend = nvshmem(None, NO_P2P, Device(1, "", "sm_90", 132, 32))
    assert "NVSHMEM_REMOTE_TRANSPORT" not in backend.launch_environment(2)


def test_what_the_manual_lists_as_unsupported_is_not_called():
    contract = contract_of()
    assert not [name for name in contract.names.values() if re.search(NEVER, name)]
    assert runs("atomic/thread/pes=1,dtype=longlong,op=swap", contract)


@pytest.mark.parametrize(("multicast", "slots"), [(True, 1 + 48), (False, 3)])
def test_across_hosts_there_is_room_for_each_teams_internal_ones(multicast, slots):
    backend = nvshmem(LAUNCHER, {}, Device(8, "", "sm_90", 132, 32, multicast))
    most = 6 + 2 * backend.contract.max_teams + 1  # its own, and team_exhaustion's
    assert int(backend.launch_environment(16)["NVSHMEM_MAX_TEAMS"]) >= slots * most


def test_nccl_is_off_under_a_launcher_too_unless_the_user_turns_it_on(monkeypatch):
    monkeypatch.delenv("NVSHMEM_DISABLE_NCCL", raising=False)
    backend = nvshmem(LAUNCHER, {}, Device(8, "", "sm_90", 132, 32))
    assert backend.launch_environment(2)["NVSHMEM_DISABLE_NCCL"] == "1"
    monkeypatch.setenv("NVSHMEM_DISABLE_NCCL", "0")
    assert "NVSHMEM_DISABLE_NCCL" not in backend.launch_environment(2)


@pytest.mark.parametrize(("arch", "native"), [("sm_90", True), ("sm_100a", True), ("sm_80", False)])
def test_a_login_node_tests_native_tile_collectives_if_the_gpus_may_have_them(arch, native):
    backend = nvshmem(LAUNCHER, arch=arch)
    backend.probe(to_run=False)
    assert bool(backend.contract.offers("tile_allgather", "float", "wg")) == native


def nvcc_of(folder, cuda):
    """Return an nvcc that claims to be of this CUDA."""
    script = folder / "nvcc"
    claim = f"echo 'Cuda compilation tools, release {cuda}.0'; exit"
    script.write_text(f'#!/bin/sh\n[ "$1" = --version ] && {{ {claim}; }}\nexec nvcc "$@"\n')
    script.chmod(0o755)
    return str(script)


def packages(prefix, lib, nvshmem_root, *cudas):
    for cuda in cudas:
        for folder, real in ((f"include/nvshmem_{cuda}", "include"), (f"{lib}/{cuda}", "lib")):
            (prefix / folder).parent.mkdir(parents=True, exist_ok=True)
            (prefix / folder).symlink_to(nvshmem_root / real)


@pytest.mark.parametrize("cuda", [12, 13])
@pytest.mark.parametrize("lib", ["lib/x86_64-linux-gnu/nvshmem", "lib64/nvshmem"])
def test_of_nvidias_packages_the_one_for_the_compiler_is_found(tmp_path, nvshmem_root, lib, cuda):
    packages(tmp_path, lib, nvshmem_root, 12, 13)
    backend = nvshmem(root=str(tmp_path), cc=nvcc_of(tmp_path, cuda))
    assert backend.include_flags == [f"-I{tmp_path}/include/nvshmem_{cuda}"]
    assert f"-L{tmp_path}/{lib}/{cuda}" in backend.libraries()


@pytest.mark.slow
def test_a_runner_builds_against_the_layout_of_the_deb(cli, tmp_path, nvshmem_root):
    packages(tmp_path / "usr", "lib/x86_64-linux-gnu/nvshmem", nvshmem_root, 12)
    command = ["build", "put/host/pes=2", "--backend", "nvshmem", "--option", "arch=sm_90"]
    outcome = cli(*command, "--option", f"root={tmp_path / 'usr'}")
    assert outcome.code == 0, outcome.err


def test_a_wheel_for_a_newer_cuda_than_nvccs_names_the_one_to_install(cli, tmp_path, nvshmem_root):
    (tmp_path / "site/nvidia").mkdir(parents=True)
    (tmp_path / "site/nvidia/nvshmem").symlink_to(nvshmem_root)
    (tmp_path / "site/nvidia_nvshmem_cu13-3.5.21.dist-info").mkdir()
    options = ("arch=sm_90", f"root={tmp_path / 'site'}", f"cc={nvcc_of(tmp_path, 12)}")
    command = ["build", "put/host/pes=2", "--backend", "nvshmem"]
    outcome = cli(*command, *(f"--option={option}" for option in options))
    assert outcome.code == 3
    assert "nvidia-nvshmem-cu12" in outcome.err
