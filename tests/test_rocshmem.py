"""Backend rocshmem, compiled against a stand-in header. Nothing here needs a GPU."""

import shutil

from shmemtest.backends.base import Settings
from shmemtest.backends.native.rocshmem import Rocshmem
from shmemtest.suite.registry import parse_case


def contract_of(root):
    return Rocshmem(Settings({"arch": "gfx90a", "root": str(root)})).probe(to_run=False).contract


def test_the_rocshmem_dialect_compiles_and_links_for_gfx90a(cli, rocshmem_root):
    cases = ["tile_broadcast@founding/wg/pes=2", "on_stream@founding/stream/pes=2"]
    options = ["--option", f"root={rocshmem_root}", "--option", "arch=gfx90a"]
    outcome = cli("build", *cases, "--backend", "rocshmem", *options)
    assert outcome.code == 0, outcome.out + outcome.err
    assert "Built for 2 cases on rocSHMEM 3.7.0" in outcome.text

    contract = contract_of(rocshmem_root)
    assert not parse_case(cases[0]).plan(contract, 1).composed
    assert sum(routine.level == "stream" for routine in contract.names) == 9


def test_rocshmem_tile_routines_go_by_version(rocshmem_root, tmp_path):
    root = shutil.copytree(rocshmem_root, tmp_path / "older")
    header = root / "include" / "rocshmem" / "rocshmem.hpp"
    header.write_text(header.read_text().replace('"3.7.0"', '"3.6.0"'))
    contract = contract_of(root)
    assert contract.offers("tile_broadcast", "float", "wave")
    assert not contract.offers("tile_sum_reduce", "float", "wave")


def test_rocshmem_says_that_it_has_not_run_on_hardware(cli):
    assert "not yet run on hardware" in cli("backends", "rocshmem").text
