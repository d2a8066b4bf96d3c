"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
FILE = click.Path(path_type=Path, readable=False)


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _many(*names: str, metavar: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, multiple=True, metavar=metavar, help=help)


def _output(flag: str, help: str) -> Callable[[Any], Any]:
    name = f"{flag[2:].replace('-', '_')}_path"
    return click.option(flag, name, type=FILE, metavar="FILE", help=help)


sharding = click.option("--shard", metavar="I/N", help="Take the I-th of N parts, counted from 1.")

selecting = together(
    click.argument("selectors", nargs=-1, metavar="[SELECTOR]..."),
    _many("--level", metavar="LEVEL,...", help="host, stream, thread, wave or wg. Default: all."),
    _many("--pes", metavar="N,...", help="PE counts. Default: 1 to 4."),
    _many("--dtype", metavar="TYPE,...", help="Element types, such as float or uint64."),
    _many("--size", metavar="SIZE,...", help="Bytes: 8,4K or a doubling range 8:4M."),
    _many("--set", "axes", metavar="AXIS=VALUE,...", help="Any other axis; `list` shows them."),
    _many("-w", "--workgroups", metavar="N,...", help="Workgroups in a kernel."),
    _many("-z", "--threads", metavar="N,...", help="Threads in a workgroup."),
    click.option(
        "--suite",
        type=click.Choice(("quick", "standard", "full"), case_sensitive=False),
        default="standard",
        help="How many cases. Default: standard.",
    ),
    sharding,
)

library = together(
    click.option("--backend", default="shm", metavar="NAME", help="The library. Default: shm."),
    _many("--option", metavar="KEY=VALUE", help="A backend setting; `backends NAME` lists them."),
)

env = _many("--env", metavar="NAME=VALUE", help="A variable for the PEs, on every host.")

launching = together(
    env,
    click.option("--launcher", metavar="'CMD {pes}'", help="The command that starts the PEs."),
    click.option("--wrap", metavar="'CMD'", help="A tool to run around each PE's runner."),
    click.option(
        "--listen", metavar="ADDRESS", help="This host's address as PEs on other hosts reach it."
    ),
    click.option("--seed", type=int, default=1, metavar="N", help="Seeds all data. Default: 1."),
    click.option(
        "--timeout",
        type=click.FloatRange(0.1, 86400),
        default=5.0,
        metavar="SECONDS",
        help="How long all PEs may go without progress. Default: 5.",
    ),
)

running = together(
    click.option(
        "-n",
        "--iterations",
        type=click.IntRange(1, 10**9),
        metavar="N",
        help="Iterations in a timed sample. Default: calibrated.",
    ),
    click.option(
        "--repeat",
        type=click.IntRange(1, 10**6),
        default=1,
        metavar="N",
        help="Run it all N times, in new launches with successive seeds.",
    ),
    click.option("--duration", metavar="TIME", help="Go on for 90s, 10m or 8h, with new seeds."),
    click.option("--fail-fast", is_flag=True, help="Stop at the first failure."),
    click.option("-v", "--verbose", is_flag=True, help="List every case as it ends."),
)

rerunning = together(
    click.option(
        "--rerun-failed",
        type=FILE,
        metavar="REPORT",
        help="Run what failed in this JSON report, in the setup in which it failed.",
    ),
    click.option(
        "--trust-report",
        is_flag=True,
        help="Also take its launcher, wrapper, compiler, variables and tester files.",
    ),
)

rendering = together(
    _output("--junit", "Write JUnit XML."),
    _output("--markdown", "Write a Markdown summary."),
    _output("--html", "Write a self-contained page."),
)

comparing = together(
    click.option(
        "--tolerance",
        metavar="PERCENT",
        help="How much slower than the baseline is still fine. Default: 20%.",
    ),
    click.option("--strict", is_flag=True, help="Also fail on timings too noisy to judge."),
)

gating = together(
    click.option("--expect", metavar="FILE", help="Known failures: a file, or a ready one's name."),
    _output("--write-expect", "Write an expectation file for these failures."),
    click.option("--baseline", type=FILE, metavar="FILE", help="A JSON report to compare with."),
    comparing,
)

reporting = together(
    click.option(
        "--allow-unavailable", is_flag=True, help="Exit 0 if the backend cannot run any of it."
    ),
    gating,
    _output("--json", "Write a JSON report; with -, to standard output."),
    _output("--csv", "Write a row for each result."),
    rendering,
)
