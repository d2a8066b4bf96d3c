"""How many library calls a second `fuzz` checks, against the standard suite.

python benchmarks/fuzz_rate.py ROOT_OF_OPEN_MPI_5
"""

import sys

from harness import report_of


def rate(name: str, *arguments: str) -> float:
    _, report = report_of(*arguments)
    seconds = report["seconds"]
    busy = seconds["total"] - seconds["build"] - seconds["hangs"]
    calls: int = sum(result.get("calls", 0) for result in report["results"])
    print(f"{name}: {calls:,} calls in {busy:.0f} s, {calls / busy:,.0f} a second")
    return float(calls / busy)


def main(root: str) -> None:
    library = ["--backend", "openshmem", "--option", f"root={root}", "--expect", "openmpi5"]
    suite = rate("standard suite", "run", *library)
    print(f"{rate('fuzz', 'fuzz', *library, '--seed', '1') / suite:.1f} times as many")


if __name__ == "__main__":
    main(*sys.argv[1:])
