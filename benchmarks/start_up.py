"""The README's first command against importing its dependencies, in a fresh install.

python benchmarks/start_up.py [VENV]
"""

import resource
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path
from statistics import median

PAIRS = 15


def cost(*command: str | Path) -> tuple[float, float]:
    """Wall time, and the CPU time of all its processes."""
    started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - started, sum(after[:2]) - sum(before[:2])


def measure(programs: Path) -> None:
    rows = [
        cost(programs / "python", "-c", "import numpy, click, rich.console")
        + cost(programs / "shmemtest", "run", "tile_broadcast", "--level", "wg")
        for _ in range(PAIRS)
    ]
    imports_wall, imports_cpu, wall, cpu = map(median, zip(*rows, strict=True))
    print(f"wall: {wall:.2f} s, {wall / imports_wall:.1f} x the imports")
    print(f"CPU:  {cpu:.2f} s, {cpu / imports_cpu:.1f} x the imports")


def main(installed: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        programs = Path(installed or folder, "bin")
        if not installed:
            venv.create(folder, with_pip=True)
            clone = Path(__file__).resolve().parents[1]
            subprocess.run([programs / "pip", "install", "--quiet", clone], check=True)
        measure(programs)


if __name__ == "__main__":
    main(*sys.argv[1:])
