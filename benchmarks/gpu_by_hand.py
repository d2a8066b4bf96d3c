"""Times `bench` on NVSHMEM beside hand-written code, with 2 PEs on one GPU under MPS.

`kernels` first sets composed tile collectives against the same calls in the same launch shape, and
then the shape that `bench` picks for 64 MiB against the best of several. `graphs` sets replayed
calls against a graph of the same calls. Without an argument it does both. It needs a GPU, nvcc, and
NVSHMEM as a wheel or in $NVSHMEM_HOME.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import report_of

from shmemtest.backends.base import Settings
from shmemtest.backends.nvshmem import mps
from shmemtest.backends.nvshmem.backend import Nvshmem
from shmemtest.suite.factory import parse_case

FLOATS, MOST_TIME, LEAST_SPEED = 16 << 20, 1.25, 0.8
BENCH = ("bench", "--repeat=1", "--backend", "nvshmem", "--option", "mps=on")
TILES = (  # the collective, the tile's side, and workgroups
    ("broadcast", 256, 1),
    ("broadcast", 256, 8),
    ("broadcast", 8, 1),
    ("allgather", 256, 1),
    ("reduce", 256, 1),
)
BROADCASTS = (("broadcast", 32), ("crowded", 32), ("crowded", 64), ("one_team", 64))
PUTS = ((128, 1024), (256, 1024), (512, 1024), (1024, 1024), (1024, 512), (2048, 256))
REPLAYED, REPLAYED_FLOATS, REPLAY_TOLERANCE = ("put", "broadcast", "reduce"), (2, 1 << 16), 0.1
Timer = Callable[[list[str]], dict[str, float]]


def tile_id(verb: str, side: int, workgroups: int) -> str:
    axes = f"source_layout=padded,dest_layout=padded,tile={side}x{side},workgroups={workgroups}"
    return f"tile_{verb}/wg/pes=2,threads=1024,timing=latency,{axes}"


def job(kernel: str, shape: tuple[int, int], tile: tuple[int, int, int], like: dict) -> str:
    return ",".join(map(str, (kernel, *shape, *tile, like["window"], like["iterations"])))


def tile_jobs(verb: str, side: int, workgroups: int, result: dict) -> list[str]:
    """With blocking gets and a sync, as composed; and with non-blocking ones and a barrier."""
    kernels = [verb] if verb == "reduce" else [verb, f"{verb}_nbi"]
    return [job(name, (workgroups, 1024), (side, side, side + 3), result) for name in kernels]


def large_jobs(result: dict) -> list[str]:
    shapes = [(name, (blocks, 1024)) for name, blocks in BROADCASTS]
    if result["tester"] == "put":
        shapes = [("put", shape) for shape in PUTS]
    return [
        job(name, shape, (1, FLOATS // shape[0], FLOATS // shape[0]), result)
        for name, shape in shapes
    ]


def start_building(library: Nvshmem, program: Path) -> subprocess.Popen[bytes]:
    flags = ["-std=c++17", "-O2", "-rdc=true", f"-arch={library.device.arch}"]
    files = [Path(__file__).with_suffix(".cu"), "-o", program, *library.libraries()]
    return subprocess.Popen([*library.compiler, *flags, *library.include_flags, *files])


def by_hand(library: Nvshmem, program: Path, jobs: list[str]) -> dict[str, float]:
    """Each job's microseconds on its slower PE."""
    daemon = mps.PrivateDaemon()
    try:
        environment = os.environ | library.launch_environment(2) | daemon.for_launch()
        environment["NVSHMEM_MAX_TEAMS"] = "80"
        text = subprocess.check_output([program, *jobs], env=environment, timeout=30, text=True)
    except subprocess.SubprocessError as error:
        sys.exit(f"the hand-written kernels failed: {error}\n{getattr(error, 'output', '')}")
    finally:
        daemon.stop()
    times = dict.fromkeys(jobs, 0.0)
    for number, microseconds in re.findall(r"^job (\d+) (\S+)$", text, re.MULTILINE):
        times[jobs[int(number)]] = max(times[jobs[int(number)]], float(microseconds))
    return times


def passed(*arguments: str) -> list[dict]:
    results = report_of(*BENCH, *arguments)[1]["results"]
    for result in results:
        if result["status"] != "pass":
            sys.exit(f"{result['id']}: {result['status']}: {result['message']}")
    return results


def graphs(time_by_hand: Timer) -> int:
    """Returns how many figures differ from the hand-written graph's by more than the tolerance."""
    axes = "pes=2,dtype=float,graph=replayed,timing=latency"
    results = passed(*(f"{t}/stream/{axes},count={n}" for t in REPLAYED for n in REPLAYED_FLOATS))
    counts = [each["bytes"] // 4 for each in results]
    jobs = [
        job(f"graph_{each['tester']}", (1, 1), (1, count, count), each)
        for each, count in zip(results, counts, strict=True)
    ]
    times, missed = time_by_hand(jobs), 0
    print("Replayed call      Bytes  bench (us)  By hand (us)  Ratio")
    for result, name in zip(results, jobs, strict=True):
        ratio = result["latency_us"] / times[name]
        missed += abs(ratio - 1) > REPLAY_TOLERANCE
        print(
            f"{result['tester']:14} {result['bytes']:9} {result['latency_us']:11.2f}"
            f"  {times[name]:12.2f}  {ratio:5.2f}"
        )
    print(f"{missed} differed by more than {REPLAY_TOLERANCE:.0%} from the graph by hand.")
    return missed


def kernels(time_by_hand: Timer) -> int:
    """Returns how many figures are too far behind the hand-written kernel's."""
    ids = [tile_id(*each) for each in TILES]
    timed = {result["id"]: result for result in passed(*ids)}
    tiles = [timed[parse_case(each).id] for each in ids]
    large = passed("tile_broadcast", "put", "--level", "wg", "--size", "64M")
    rivals = [tile_jobs(*each, result) for each, result in zip(TILES, tiles, strict=True)]
    rivals += map(large_jobs, large)
    times = time_by_hand([each for jobs in rivals for each in jobs])
    print("Case                     Shape     bench (us)  By hand (us)  Ratio  Best by hand")
    missed = 0
    for result, jobs in zip((*tiles, *large), rivals, strict=True):
        best = min(jobs, key=times.__getitem__)
        ratio, shape = result["latency_us"] / times[best], "{}x{}".format(*result["shape"])
        missed += ratio > (MOST_TIME if result in tiles else 1 / LEAST_SPEED)
        size = re.search(r"tile=(\w+)", result["id"]) if result in tiles else None
        what = size[1] if size else "8x8" if result in tiles else result["timing"]
        kernel, blocks, threads, *_ = best.split(",")
        print(
            f"{result['tester'] + ' ' + what:24} {shape:9} {result['latency_us']:10.1f}"
            f"  {times[best]:12.1f}  {ratio:5.2f}  {kernel} {blocks}x{threads}"
        )
    print(f"{missed} took more than {MOST_TIME} times as long as by hand.")
    return missed


def main() -> int:
    parts = {"kernels": kernels, "graphs": graphs}
    if not set(sys.argv[1:]) <= parts.keys():
        sys.exit(f"usage: {sys.argv[0]} [kernels] [graphs]")
    library = Nvshmem(Settings({"mps": "on"}))
    found = library.probe()
    print(f"{found.name} {found.version} on {found.device}")
    with tempfile.TemporaryDirectory() as folder:
        compiler = start_building(library, program := Path(folder, "by_hand"))

        def time_by_hand(jobs: list[str]) -> dict[str, float]:
            if compiler.wait():
                sys.exit("the hand-written code does not build")
            return by_hand(library, program, jobs)

        missed = sum(parts[name](time_by_hand) for name in sys.argv[1:] or parts)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
