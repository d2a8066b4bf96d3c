"""Times a 256 MiB workgroup put on NVSHMEM beside a hand-written kernel of the same shape.

It needs a GPU, nvcc, and NVSHMEM as a wheel or in $NVSHMEM_HOME.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from shmemtest.backends.base import Settings
from shmemtest.backends.nvshmem.backend import Nvshmem

SIZE, WORKGROUPS, THREADS, ROUNDS, TOLERANCE = 256 << 20, 512, 1024, 3, 0.05


def compile_by_hand(library: Nvshmem, program: Path) -> None:
    flags = ["-std=c++17", "-O2", "-rdc=true", f"-arch={library.device.arch}"]
    source = Path(__file__).with_suffix(".cu")
    command = [*library.compiler, *flags, *library.include_flags, source, *library.libraries()]
    subprocess.run([*command, "-o", program], check=True)


def by_hand(library: Nvshmem, program: Path, result: dict) -> list[float]:
    """The kernel's GB/s with this result's window and iterations, and cudaMemcpyAsync's."""
    shape = (WORKGROUPS, THREADS, SIZE, result["window"], result["iterations"])
    environment = os.environ | library.launch_environment(2)
    output = subprocess.check_output([program, *map(str, shape)], env=environment, timeout=120)
    return list(map(float, output.split()))


def bench(report: Path) -> list[dict]:
    command = f"bench put --backend nvshmem --level wg --size {SIZE} -w {WORKGROUPS} -z {THREADS}"
    arguments = [sys.executable, "-m", "shmemtest", *command.split(), "--json", report]
    subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)
    return json.loads(report.read_text())["results"]


def main() -> int:
    library = Nvshmem(Settings())
    found = library.probe()
    print(f"{found.name} {found.version} on {found.device}")
    print("timing     shmemtest  by hand  ratio  cudaMemcpyAsync (GB/s)")
    ratios: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "put")
        compile_by_hand(library, program)
        for _ in range(ROUNDS):
            for result in bench(Path(folder, "put.json")):
                timing, ours = result["timing"], result["bandwidth_gb_per_s"]
                kernel, copy = by_hand(library, program, result)
                ratios.setdefault(timing, []).append(ours / kernel)
                print(f"{timing:9}  {ours:9.0f}  {kernel:7.0f}  {ours / kernel:5.3f}  {copy:7.0f}")
    medians = {timing: median(values) for timing, values in ratios.items()}
    for timing, ratio in medians.items():
        print(f"{timing}: median ratio {ratio:.3f}; the target is within {TOLERANCE:.0%} of 1")
    return int(any(abs(ratio - 1) > TOLERANCE for ratio in medians.values()))


if __name__ == "__main__":
    sys.exit(main())
