"""A mistake in a tester is that case's `error`: it blames no library and ends no run."""

import pytest

TESTER = """
from shmemtest.api import Axes, Tester

class Sloppy(Tester):
    name, subjects, levels = "sloppy", ("put",), ("host",)
    axes = Axes(mistake=("none", "fill", "expected"))

    def build(self, plan, case):
        source = plan.source("long", 4, fill=[1, 2] if case.mistake == "fill" else 7)
        dest = plan.dest("long", 4)
        plan.group().everyone.put(dest, source, 4, 0)
        plan.group().everyone.quiet()
        equals = [1, 2] if case.mistake == "expected" else 7
        plan.expect(dest, on=0, equals=equals, rule="API-2")
"""


@pytest.mark.parametrize("backend", ["sim", "shm"])
def test_values_of_the_wrong_size(cli, tmp_path, backend):
    (tmp_path / "sloppy.py").write_text(TESTER)
    (info := tmp_path / "sloppy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: sloppy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[shmemtest.testers]\nsloppy = sloppy\n")
    cases = [f"sloppy/host/pes=1,mistake={each}" for each in ("fill", "none", "expected")]
    run = cli("run", *cases, "--backend", backend, report=True)
    assert (run.code, [each["status"] for each in run.results]) == (3, ["error", "pass", "error"])
