"""How many faults `fuzz` catches that each need several things to meet, and how fast.

Each fault is preloaded over Open MPI 5. Without names, all are tried, after a control: the
preload with no fault, `none`, must raise no alarm. Exits 1 if it does, if over two faults are
missed, or if a finding is longer than 12 steps.
"""

import json
import re
import subprocess
import tempfile
import time
from math import inf
from pathlib import Path

import click
from harness import SHMEMTEST, PlainProgram

SOURCES = Path(__file__).with_name("faults")
LISTED = re.findall(r"^FAULT\((\w+), (\d+),", (SOURCES / "faults.h").read_text(), re.MULTILINE)
PES = {name: int(pes) for name, pes in LISTED}
CONTROL, MAY_MISS, MAX_STEPS = "none", 2, 12


def proved(program: PlainProgram, name: str, preload: list[str]) -> bool:
    """Whether the fault's own program passes on the plain library, and fails with the fault."""
    plain, faulty = (program.run(PES[name], name, wrap=wrap)[1] for wrap in ([], preload))
    passes = "WRONG" not in plain and plain.count("DONE") == PES[name]
    fails = "WRONG" in faulty
    without, with_it = "passes" if passes else "FAILS", "fails" if fails else "PASSES"
    print(f"{name:26}{without} without the fault, {with_it} with it", flush=True)
    return passes and fails


def steps_of_finding(name: str, arguments: list[str], report: Path) -> float | None:
    """The length of the shortest finding: infinite if none was shrunk, None if there is none."""
    command = [*SHMEMTEST, "fuzz", *arguments, "--fail-fast", "--json", str(report)]
    started = time.perf_counter()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    row = f"{name:26}{time.perf_counter() - started:4.0f} s  "
    results = json.loads(report.read_text())["results"] if done.returncode == 1 else []
    red = [each for each in results if each["status"] in ("fail", "crash", "timeout")]
    if not red:
        trouble = f"exit {done.returncode}: {done.stderr.strip()}"
        print(row + (trouble if done.returncode else "nothing found"), flush=True)
        return None
    steps: float = min(each.get("steps", inf) for each in red)
    print(f"{row}caught, {steps} steps", flush=True)
    return steps


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([CONTROL, *PES]), metavar="[NAME]...")
@click.option("--root", envvar="SHMEMTEST_OMPI5", required=True, show_envvar=True, metavar="DIR")
@click.option("--expect", default="openmpi5", show_default=True, help="The known failures.")
@click.option("--duration", default="60s", show_default=True, help="For each fault.")
@click.option("--seed", default="1", show_default=True, metavar="N")
@click.option("--keep", metavar="DIR", help="Keep each fault's report, and the preload, here.")
@click.option("--prove", is_flag=True, help="Run each fault's own program, with and without it.")
def main(names: tuple[str, ...], root: str, keep: str | None, prove: bool, **passed: str) -> None:
    program = PlainProgram(SOURCES / "programs.c", root)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(keep or scratch).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        program.build(SOURCES / "shim.c", str(folder / "shim.so"), "-shared", "-fPIC")
        preloads = {
            name: ["env", f"LD_PRELOAD={folder / 'shim.so'}", f"FAULT={name}"]
            for name in names or (CONTROL, *PES)
        }
        if prove:
            proofs = [proved(program, name, preloads[name]) for name in preloads if name in PES]
            print(f"{sum(proofs)} of {len(proofs)} proved")
            raise SystemExit(not all(proofs))
        options = [*program.options, *(f"--{name}={value}" for name, value in passed.items())]
        found = {
            name: steps_of_finding(
                name, [*options, "--wrap", " ".join(wrap)], folder / f"{name}.json"
            )
            for name, wrap in preloads.items()
        }
    false_alarm = found.pop(CONTROL, None) is not None
    caught = [steps for steps in found.values() if steps is not None]
    longest = max(caught, default=0)
    print(f"{len(caught)} of {len(found)} caught; the longest finding has {longest} steps")
    if false_alarm:
        print("The control raised an alarm, so these findings may not be the faults'.")
    raise SystemExit(false_alarm or len(found) - len(caught) > MAY_MISS or longest > MAX_STEPS)


if __name__ == "__main__":
    main()
