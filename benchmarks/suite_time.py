"""How long runs take, against an earlier release. The two take turns, with caches of their own.

OLD_COMMAND is the `shmemtest` of an installation of that release. On a library, each run is timed
from an empty cache, and then again. The quick and standard suites on NVSHMEM have cases that hang
the device until their timeout, so run those only on a GPU of your own.
"""

import shlex
import tempfile

import click
from harness import SHMEMTEST, timed

OPEN_MPI = ["--backend", "openshmem", "--expect", "openmpi5"]
NVSHMEM = ["--backend", "nvshmem", "--option", "mps=on", "--expect", "nvshmem"]
RUNS = {
    "openmpi": OPEN_MPI,
    "bare": [],
    "sim": ["--backend", "sim", "--shard", "1/8"],  # all of it took 0e0d9ad a quarter of an hour
    "nvshmem": NVSHMEM,
    "nvshmem-quick": ["--suite", "quick", *NVSHMEM],
    "nvshmem-tile": ["tile_broadcast", "--level", "wg", *NVSHMEM],
}


def seconds_of(command: list[str], cache: str) -> float:
    seconds, printed = timed(command, SHMEMTEST_CACHE=cache)
    print("   ", " ".join(printed.splitlines()[-2:]), flush=True)
    return seconds


@click.command(help=__doc__)
@click.argument("old_command")
@click.argument("names", nargs=-1, required=True, type=click.Choice(list(RUNS)))
@click.option("--root", metavar="DIR", help="The installation of Open MPI 5 or NVSHMEM.")
def main(old_command: str, names: tuple[str, ...], root: str | None) -> None:
    for name in names:
        arguments, builds = ["run", *RUNS[name]], "--expect" in RUNS[name]
        if builds and root:
            arguments += ["--option", f"root={root}"]
        with tempfile.TemporaryDirectory() as old_cache, tempfile.TemporaryDirectory() as cache:
            for state in ("from an empty cache", "once built") if builds else ("as it is",):
                old = seconds_of([*shlex.split(old_command), *arguments], old_cache)
                new = seconds_of([*SHMEMTEST, *arguments], cache)
                times = f"{old:.1f} s before, {new:.1f} s now, {old / new:.2f} times faster"
                print(f"{name}, {state}: {times}", flush=True)


if __name__ == "__main__":
    main()
