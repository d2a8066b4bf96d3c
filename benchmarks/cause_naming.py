"""Does a run end with few causes, and does the first name the faulty routine?

Runs the quick suite on `sim` with one of selftest's faults at a time, in a seeded order, until
enough of them have been caught.
"""

import argparse
import subprocess
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path
from random import Random
from statistics import mode

from shmemtest.backends.reference.faults import FAULTS
from shmemtest.report.reading import read_report
from shmemtest.triage.causes import causes

MOST_CAUSES = 3

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--faults", type=int, default=20)
options = parser.parse_args()

order = sorted(FAULTS)
Random(options.seed).shuffle(order)
verdicts = []
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "report.json")
    for name in order:
        run = ["run", "--suite", "quick", "--backend", "sim", "--option", f"fault={name}"]
        subprocess.run(
            [sys.executable, "-m", "shmemtest", *run, "--json", path], capture_output=True
        )
        if not (found := causes(read_report(path).results)):
            continue
        family = mode(result.failure.family for result in found[0].results if result.failure)
        named = any(fnmatchcase(family, glob) for glob in FAULTS[name].touches)
        verdicts.append(named and len(found) <= MOST_CAUSES)
        verdict = "ok" if verdicts[-1] else "MISS"
        print(f"{verdict:4} {name}: {len(found)}; {found[0].title}", flush=True)
        if len(verdicts) == options.faults:
            break
print(f"{sum(verdicts)} of {len(verdicts)} have at most {MOST_CAUSES} causes, the right one first")
sys.exit(not all(verdicts))
