"""With one fault in the library, a run ends with few causes, and the first names the right call."""

from fnmatch import fnmatchcase
from random import Random
from statistics import mode

import pytest

from shmemtest.backends.reference.faults import FAULTS
from shmemtest.report.reading import read_report
from shmemtest.triage.causes import causes

DRAWN = Random(1).sample(sorted(FAULTS), 12)


@pytest.mark.slow
@pytest.mark.parametrize("fault", DRAWN)
def test_the_first_of_few_causes_blames_the_faulty_routine(cli, tmp_path, fault):
    faulty = ("--backend", "sim", "--option", f"fault={fault}")
    run = cli("run", "--suite", "quick", *faulty, "--json", "r.json")
    assert run.code == 1
    found = causes(read_report(tmp_path / "r.json").results)
    family = mode(result.failure.family for result in found[0].results if result.failure)
    assert any(fnmatchcase(family, glob) for glob in FAULTS[fault].touches), found[0].title
    assert len(found) <= 3, [cause.title for cause in found]
