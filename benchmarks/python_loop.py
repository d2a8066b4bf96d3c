"""`shmemtest bench put` on shmem4py beside a plain Python loop, launch by launch in turn.

python benchmarks/python_loop.py [LAUNCHES]
"""

import sys
import time
from statistics import median

CASES = ((8, 20_000), (1 << 20, 200))
SAMPLES = 5


def loop(size: int, iterations: int) -> None:
    """One PE of the plain program. PE 0 prints the median time of a put and a quiet."""
    from shmem4py import shmem

    dest, source, times = shmem.ones(size, "uint8"), shmem.ones(size, "uint8"), []
    for _ in range(SAMPLES):
        shmem.barrier_all()
        start = time.perf_counter()
        for _ in range(iterations if shmem.my_pe() == 0 else 0):
            shmem.put(dest, source, 1)
            shmem.quiet()
        times.append((time.perf_counter() - start) / iterations * 1e6)
    shmem.barrier_all()
    if shmem.my_pe() == 0:
        print(median(times))


def main(launches: str = "9") -> None:
    from harness import OpenShmem, Settings, report_of, timed

    library = OpenShmem(Settings())
    variables = library.workarounds | library.launch_environment() | {"SHMEM4PY_RC_THREADS": "0"}
    print(f"{'':16}{'loop, us':>12}{'bench, us':>12}{'ratio':>8}  ratio of medians")
    for size, iterations in CASES:
        command = [*library.launcher(2), sys.executable, __file__, str(size), str(iterations)]
        narrowed = ["--size", str(size), "--set", "timing=latency", "-n", str(iterations)]
        plain, ours = [], []
        for _ in range(int(launches)):
            plain.append(float(timed(command, **variables)[1]))
            _, report = report_of("bench", "put", "--repeat=1", *narrowed, "--backend", "shmem4py")
            ours.append(report["results"][0]["latency_us"])
        best = f"{min(plain):12.4g}{min(ours):12.4g}{min(ours) / min(plain):8.3f}"
        print(f"{f'put {size} B':16}{best}{median(ours) / median(plain):18.3f}")


if __name__ == "__main__":
    loop(*map(int, sys.argv[1:])) if sys.argv[2:] else main(*sys.argv[1:])
