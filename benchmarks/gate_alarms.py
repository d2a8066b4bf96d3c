"""How often the timing gate cries wolf, and how often it misses a real slowdown.

Each comparison interleaves launches of three builds of a real OpenSHMEM library: the old one, the
same again, and one with a preloaded shim that makes a get 3x slower at one size and 1.5x at
another. Exits 1 if the gate misses its targets.

    python benchmarks/gate_alarms.py [--option root=DIR]
"""

import os
import random
import resource
import subprocess
import tempfile
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import click

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import open_backend
from shmemtest.execute.execution import Setup
from shmemtest.execute.options import RunOptions
from shmemtest.report.compare import DEFAULT_TOLERANCE, compare
from shmemtest.report.files import json_text
from shmemtest.report.merge import library_of, merge
from shmemtest.results.records import Report
from shmemtest.suite.selection import Selection, select
from shmemtest.triage.run import Run

SLOWED = {"3x": 128 << 10, "1.5x": 64 << 10}
SIZES = (8, 4 << 10, *sorted(SLOWED.values()))


def build_shim(folder: str) -> str:
    source, shim = Path(__file__).with_name("gate_slowdown.c"), f"{folder}/slowdown.so"
    sizes = [f"-DTRIPLED_BYTES={SLOWED['3x']}", f"-DHALF_AGAIN_BYTES={SLOWED['1.5x']}"]
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", *sizes, source, "-o", shim, "-ldl"], check=True
    )
    return shim


def verdicts(old: Report, new: Report) -> dict[int, str]:
    """The gate's word on each size."""
    kinds = {change.id: change.kind for change in compare(old, new, DEFAULT_TOLERANCE).changes}
    return {r.measurement.bytes: kinds.get(r.id, "fine") for r in new.results if r.measurement}


def latencies(report: Report) -> dict[int, float]:
    return {r.measurement.bytes: r.measurement.latency_us for r in report.results if r.measurement}


@click.command(help=__doc__)
@click.option("--comparisons", default=20, show_default=True)
@click.option("--launches", default=4, show_default=True, help="Of each build, in a comparison.")
@click.option("-n", "--iterations", default=30, show_default=True, help="0 calibrates them.")
@click.option("--option", multiple=True, metavar="KEY=VALUE", help="For backend openshmem.")
@click.option("--keep", type=Path, help="A folder for the reports.")
def main(
    comparisons: int, launches: int, iterations: int, option: list[str], keep: Path | None
) -> None:
    options = dict(text.split("=", 1) for text in option)
    cases = select(Selection(["get/host/timing=latency"], sizes=SIZES, bench=True))
    running = RunOptions(timeout=30, iterations=iterations or None, bench=True)
    tally: dict[str, Counter[str]] = {name: Counter() for name in ("same", "sizes", *SLOWED)}
    ratios: dict[str, list[float]] = {name: [] for name in SLOWED}
    loads, order = [], random.Random(1)
    with ExitStack() as stack:
        shim = build_shim(stack.enter_context(tempfile.TemporaryDirectory()))
        plain, slowed = (
            stack.enter_context(closing(open_backend("openshmem", Settings(options, wrap=wrap))))
            for wrap in (None, f"env LD_PRELOAD={shim}")
        )
        builds = {"old": plain, "same": plain, "slowed": slowed}
        libraries = {name: backend.probe() for name, backend in builds.items()}
        for number in range(comparisons):
            runs: dict[str, list[Report]] = {name: [] for name in builds}
            for _ in range(launches):
                for name in order.sample(list(builds), len(builds)):
                    runs[name].append(
                        Run(Setup(builds[name], libraries[name], running)).fill(cases)
                    )
                    assert not runs[name][-1].exit_code(), runs[name][-1].results
            reports = {name: merge(each) for name, each in runs.items()}
            for name, report in reports.items() if keep else ():
                Path(keep or "", f"{number}-{name}.json").write_text(json_text(report))
            old, same, slow = reports.values()
            unchanged = list(verdicts(old, same).values())
            worst = (kind for kind in ("slower", "inconclusive") if kind in unchanged)
            tally["same"][next(worst, "fine")] += 1
            tally["sizes"].update(unchanged)
            for name, size in SLOWED.items():
                tally[name][verdicts(old, slow)[size]] += 1
                ratios[name].append(latencies(slow)[size] / latencies(old)[size])
            loads.append(os.getloadavg()[0])
    usage = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    facts = old.environment
    print(f"{library_of(facts)}; {facts['cpu']}, {facts['cores']} cores")
    print(
        f"load {min(loads):.1f} to {max(loads):.1f}; {sum(sum(u[:2]) for u in usage):.0f} s of CPU"
    )
    print(f"{launches} launches a side, -n {iterations}, {len(SIZES)} sizes")
    print(f"tolerance {DEFAULT_TOLERANCE:.0%}\n")
    titles = {"same": "unchanged, whole comparisons", "sizes": "unchanged, single sizes"}
    titles |= {name: f"{name} (measured {median(ratios[name]):.2f}x)" for name in SLOWED}
    print(f"{'':30}{'of':>4}{'alarm':>7}{'inconclusive':>14}{'no alarm':>10}")
    for name, counts in tally.items():
        alarms, unsure, total = counts["slower"], counts["inconclusive"], counts.total()
        print(f"{titles[name]:30}{total:4}{alarms:7}{unsure:14}{total - alarms - unsure:10}")
    met = tally["same"]["slower"] <= comparisons / 20 and tally["3x"]["slower"] >= 0.9 * comparisons
    raise SystemExit(not met)


if __name__ == "__main__":
    main()
