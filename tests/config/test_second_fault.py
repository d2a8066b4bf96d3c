"""A listed defect hides no other: one with another symptom, or in another routine, stays red."""

import json
import os
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from random import Random

import pytest

from shmemtest.backends.reference.faults import FAULTS
from shmemtest.plan.routines import FAMILIES
from shmemtest.suite.factory import testers as all_testers

PAIRS = int(os.environ.get("SHMEMTEST_PAIRS", 6))
# Many testers rely on what these break, so their failures are the likeliest to hide others.
WIDE = [
    *("one_wrong_byte", "put_crashes", "put_overrun", "unaligned_put_crashes", "quiet_skips_self"),
    *("quiet_does_nothing", "barrier_does_not_wait", "barrier_skips_quiet", "fence_does_nothing"),
    *("team_sync_does_nothing", "vector_tail_dropped", "wait_compares_signed", "reduce_rounds_up"),
]


def shmemtest(folder, *arguments, fault):
    """Returns the exit code, and the family and symptom of each failure."""
    script = Path(__file__).with_name("two_faults.py")
    options = ["--backend", "sim", "--option", f"fault={fault}", "--json", "r.json"]
    done = subprocess.run(
        [sys.executable, script, *arguments, *options], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode in (0, 1, 3), done.stderr
    results = json.loads((folder / "r.json").read_text())["results"]
    failures = [
        each["failure"] for each in results if each["status"] in ("fail", "crash", "timeout")
    ]
    return done.returncode, {(f.get("family"), f["kind"], f.get("origin")) for f in failures}


def specialists_for(*faults):
    """For each fault, the two testers that are most about the routines that it touches."""
    for fault in faults:
        globs = FAULTS[fault].touches
        touched = [name for name in FAMILIES if any(fnmatchcase(name, glob) for glob in globs)]
        likely = [t for t in all_testers().values() if t.in_quick and any(map(t.tests, touched))]
        likely.sort(key=lambda tester: (sum(map(tester.tests, FAMILIES)), len(tester.name)))
        yield from (tester.name for tester in likely[:2] if not tester.generated)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(PAIRS))
def test_a_run_shows_a_second_fault(tmp_path, seed):
    rng = Random(seed)
    for _ in range(20):
        listed, new = rng.choice(WIDE if seed % 2 else sorted(FAULTS)), rng.choice(sorted(FAULTS))
        run = ("run", *dict.fromkeys(specialists_for(listed, new)), "--suite", "quick")
        _, of_new = shmemtest(tmp_path, *run, fault=new)
        (tmp_path / "k.yaml").unlink(missing_ok=True)
        _, of_listed = shmemtest(tmp_path, *run, "--write-expect", "k.yaml", fault=listed)
        if of_listed and of_new and of_new.isdisjoint(of_listed):
            break
    else:
        pytest.fail("no two faults that the quick suite catches were drawn")
    assert shmemtest(tmp_path, *run, "--expect", "k.yaml", fault=listed)[0] == 0, listed
    both = f"{listed}+{new}"
    assert shmemtest(tmp_path, *run, "--expect", "k.yaml", fault=both)[0] != 0, both


def test_a_listed_put_hides_no_fault_in_a_block_that_was_read_before_the_put(tmp_path):
    (tmp_path / "k.yaml").write_text("expect: [{reason: r, routine: put, symptom: stray}]")
    run = ("run", "put/host/pes=2", "malloc/host/pes=2,call=calloc,count=17", "--expect", "k.yaml")
    assert shmemtest(tmp_path, *run, fault="put_overrun")[0] == 0
    assert shmemtest(tmp_path, *run, fault="put_overrun+calloc_clears_one_word")[0] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("listed", "symptom", "new"),
    [
        ("one_wrong_byte", "wrong", "put_crashes"),  # another symptom of the same call
        ("put_crashes", "crash", "iput_ignores_source_stride"),
    ],
)
def test_fuzz_shows_a_second_fault(tmp_path, listed, symptom, new):
    entry = f"{{reason: r, routine: [put, put_nbi], symptom: {symptom}}}"
    (tmp_path / "k.yaml").write_text(f"expect: [{entry}]")
    small = ("--level", "host", "--pes", "2", "--set", "most=40", "--set", "most_rounds=2")
    fuzz = ("fuzz", "fuzz", *small, "--seed", "1", "--fail-fast", "--expect", "k.yaml")
    assert shmemtest(tmp_path, *fuzz, "--duration", "5s", fault=listed)[0] == 0
    assert shmemtest(tmp_path, *fuzz, "--duration", "1m", fault=f"{listed}+{new}")[0] == 1
