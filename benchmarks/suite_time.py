"""What the suites cost: by themselves, and against empty launches.

python benchmarks/suite_time.py [ROOT]
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import PlainProgram, report_of


def main(root: str | None = None) -> None:
    seconds, report = report_of("run", "--suite", "quick")
    print(f"quick suite on shm: {len(report['results'])} cases, {seconds:.1f} s")

    empty = PlainProgram(Path(__file__).with_name("empty.c"), root)
    launches = [empty.run(2)[0] for _ in range(5)]
    with tempfile.TemporaryDirectory() as cache:
        seconds, report = report_of("run", *empty.options, SHMEMTEST_CACHE=cache)
    launch = median(launches + [empty.run(2)[0] for _ in range(5)])
    hangs, facts = report["seconds"]["hangs"], report["environment"]
    print(
        f"standard suite on {facts['library']} {facts['version']}, cold cache: "
        f"{len(report['results'])} cases, {seconds - hangs:.0f} s and {hangs:.0f} s of hangs; "
        f"{(seconds - hangs) / launch:.0f} empty launches of {launch:.2f} s"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
