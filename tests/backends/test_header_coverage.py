"""The standard suite against a real library's own header."""

import re
import subprocess
from fnmatch import fnmatchcase

import pytest
from support import REPOSITORY

from shmemtest.backends.base import Settings
from shmemtest.backends.nvshmem import names as nvshmem_names
from shmemtest.backends.registry import open_backend
from shmemtest.errors import Unsupported
from shmemtest.suite.selection import Selection, select
from shmemtest.triage.coverage import Coverage

NEVER_CALLED = {"shmem_broadcast", "shmemx_alltoall_global_nb", "shmemx_malloc_with_hint"}
CALLED_BY_THE_RUNNER = {"shmem_init", "shmem_init_thread", "start_pes"}
FEW_CASES = 100


def declared():
    header = subprocess.run(
        ["oshcc", "-E", "-P", "-dD", "-x", "c", "-"],
        input="#include <shmemx.h>",
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    return set(re.findall(r"\b(sh[mfr]\w+|_?my_pe|\w*_pes|globalexit)\(", header))


def representatives(cases):
    """Planning every case is slow. Some of them give a lower bound on what is called."""
    counts, routines = {}, set()
    for case in cases:
        axes = case.tester.axes_at(case.level)
        picks = tuple(case.values[name] for name in axes if axes[name].routine)
        routine = (case.tester, case.level, picks, case.values.get("spelling"))
        counts[case.tester] = counts.get(case.tester, 0) + 1
        if routine not in routines or (not picks and counts[case.tester] < FEW_CASES):
            routines.add(routine)
            yield case


def called_by(cases, contract):
    called = set()
    for case in representatives(cases):
        try:
            phases = case.plan(contract, seed=1).phases
        except Unsupported:
            continue
        called |= {contract.names[routine] for phase in phases for routine in phase.routines()}
    return called


@pytest.mark.slow
def test_the_standard_suite_calls_99_percent_of_open_mpis_headers(ompi4):
    contract = open_backend("openshmem", Settings()).probe().contract
    cases = select(Selection(levels=["host"]), contract=contract)
    called = CALLED_BY_THE_RUNNER | called_by(cases, contract)
    names = declared()
    assert len(names) > 900
    assert names - called == NEVER_CALLED
    assert set(contract.beyond_table) - CALLED_BY_THE_RUNNER == NEVER_CALLED


def nvshmem_contract():
    options = {"arch": "sm_90", "mps": "on", "nvls": "on", "tma": "on"}
    return open_backend("nvshmem", Settings(options)).probe(to_run=False).contract


def test_coverage_counts_what_nvshmem_declares_and_its_manual_explains_the_rest(nvshmem_root):
    command = ["nvcc", "-std=c++17", "-rdc=true", f"-I{nvshmem_root}/include", "-x", "cu", "-E"]
    host, everything = (
        subprocess.check_output([*command, nvshmem_root / "include" / header], text=True)
        for header in ("nvshmem_host.h", "nvshmemx.h")
    )
    names = set(re.findall(r"\b(nvshmemx?_\w+)\s*\(", host))
    tiles = re.findall(r"\bint (tile_(?!collective_wait)\w+)\s*\(", everything)
    names |= {f"nvshmemx::{name}" for name in tiles}
    contract = nvshmem_contract()
    counted = set(Coverage(contract).to_record()["routines_not_called"])
    assert len(names) > 2500
    assert names - counted == set(nvshmem_names.CALLED_BY_THE_RUNNER)
    assert set(contract.beyond_table) <= names

    manual = (REPOSITORY / "docs/backends/nvshmem.md").read_text()
    table = manual.partition("### Declared, but never called")[2].partition("\n## ")[0]
    globs = re.findall(r"`(nvshmem\S+)`", table)
    assert not [n for n in contract.beyond_table if not any(fnmatchcase(n, g) for g in globs)]


def test_the_standard_suite_calls_all_of_nvshmems_extensions(nvshmem_root):
    contract = nvshmem_contract()
    testers = ["queue_pair*", "group_*", "flush", "lent_memory", "warpgroup_*", "mc_ptr"]
    cases = select(Selection([*testers, "team_init"]))
    extensions = {name for r, name in contract.names.items() if r.traits.kind == "extension"}
    assert len(extensions) >= 4
    assert extensions <= called_by(cases, contract)
