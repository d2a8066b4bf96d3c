"""With one fault in the library, a run ends with few causes, and the first names the right call."""

from fnmatch import fnmatchcase
from random import Random
from statistics import mode

import pytest

from shmemtest.backends.reference.faults import FAULTS
from shmemtest.report.reading import read_report
from shmemtest.triage.causes import causes

PARTS = 12
DRAWN = Random(1).sample(sorted(FAULTS), len(FAULTS))


def first_caught(cli, faults):
    """The first of the faults that the quick suite meets. Some show only in larger suites."""
    for fault in faults:
        faulty = ("--backend", "sim", "--option", f"fault={fault}")
        if cli("run", "--suite", "quick", *faulty, "--json", "r.json").code == 1:
            return fault
    pytest.fail(f"the quick suite meets none of {faults}")


@pytest.mark.slow
@pytest.mark.parametrize("part", range(PARTS))
def test_the_first_of_few_causes_blames_the_faulty_routine(cli, tmp_path, part):
    fault = FAULTS[first_caught(cli, DRAWN[part::PARTS])]
    found = causes(read_report(tmp_path / "r.json").results)
    titles = [fault.name, *(cause.title for cause in found)]
    family = mode(result.failure.family for result in found[0].results if result.failure)
    assert any(fnmatchcase(family, glob) for glob in fault.touches), titles
    assert len(found) <= 3, titles
