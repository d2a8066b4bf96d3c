"""With one fault in the library, a run ends with few causes, and the first names the right call."""

from fnmatch import fnmatchcase
from statistics import mode

import pytest

from shmemtest.backends.reference.faults import FAULTS
from shmemtest.report.reading import read_report
from shmemtest.triage.causes import causes

MISNAMED = pytest.mark.xfail(strict=True, reason="docs/validation.md says what is named instead")
DRAWN = (  # at random, among the faults that the quick suite meets
    "reduce_returns_early",
    "signal_add_is_not_atomic",
    "broadcast_keeps_its_length",
    "source_is_remembered",
    "unaligned_put_crashes",
    "stream_wait_does_nothing",
    "signal_set_ignores_team",
    "compare_swap_compares_half",
    pytest.param("inner_finalize_releases", marks=MISNAMED),
    pytest.param("queue_pair_quiet_is_plain", marks=MISNAMED),
    pytest.param("quiet_skips_self", marks=MISNAMED),
    pytest.param("graph_keeps_its_puts_data", marks=MISNAMED),
)


@pytest.mark.slow
@pytest.mark.parametrize("name", DRAWN)
def test_the_first_of_few_causes_blames_the_faulty_routine(cli, tmp_path, name):
    fault, faulty = FAULTS[name], ("--backend", "sim", "--option", f"fault={name}")
    assert cli("run", "--suite", "quick", *faulty, "--json", "r.json").code == 1
    found = causes(read_report(tmp_path / "r.json").results)
    titles = [fault.name, *(cause.title for cause in found)]
    family = mode(result.failure.family for result in found[0].results if result.failure)
    assert any(fnmatchcase(family, glob) for glob in fault.touches), titles
    assert len(found) <= 3, titles
