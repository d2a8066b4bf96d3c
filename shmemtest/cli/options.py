"""Declares the options that several commands share. `arguments.py` turns them into objects."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from shmemtest.config.settings import SETTINGS, SWITCH

Command = TypeVar("Command", bound=Callable[..., Any])
FILE = click.Path(path_type=Path, readable=False)


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Combines decorators into one. `--help` lists their options in this order."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _setting(name: str, metavar: str | None = None, *short: str) -> Callable[[Any], Any]:
    """Makes the option for a setting that a matrix has as a key too."""
    flag, (default, kind, help) = f"--{name.replace('_', '-')}", SETTINGS[name]
    if kind is SWITCH:
        return click.option(flag, is_flag=True, help=help)
    return click.option(*short, flag, type=kind, default=default, metavar=metavar, help=help)


def _many(*names: str, metavar: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, multiple=True, metavar=metavar, help=help)


def _output(flag: str, help: str) -> Callable[[Any], Any]:
    name = f"{flag[2:].replace('-', '_')}_path"
    return click.option(flag, name, type=FILE, metavar="FILE", help=help)


sharding = click.option("--shard", metavar="I/N", help="Take the I-th of N parts, counted from 1.")

excluding = _many("--exclude", metavar="SELECTOR", help="Leave out the cases that it selects.")

selecting = together(
    click.argument("selectors", nargs=-1, metavar="[SELECTOR]..."),
    excluding,
    _many("--level", metavar="LEVEL,...", help="host, stream, thread, wave or wg. Default: all."),
    _many("--pes", metavar="N,...", help="PE counts. Default: 2 to time; 1 to 8 to check."),
    _many("--dtype", metavar="TYPE,...", help="Element types, such as float or uint64."),
    _many(
        "--size",
        metavar="SIZE,...",
        help="Bytes: 8,4K or a doubling range 8:4M. For allgather and the like, of each PE's part.",
    ),
    _many("--set", "axes", metavar="AXIS=VALUE,...", help="Any other axis; `list` shows them."),
    _many("-w", "--workgroups", metavar="N,...", help="Workgroups in a kernel."),
    _many("-z", "--threads", metavar="N,...", help="Threads in a workgroup."),
    _setting("suite"),
    sharding,
)

library = together(
    _setting("backend", "NAME"),
    _many("--option", metavar="KEY=VALUE", help="A backend setting; `backends NAME` lists them."),
)

starting = together(
    _many("--env", metavar="NAME=VALUE", help="A variable for the PEs, on every host."),
    _setting("launcher", "'CMD {pes}'"),
    _setting("wrap", "'CMD'"),
)

launching = together(
    starting, _setting("listen", "ADDRESS"), _setting("seed", "N"), _setting("timeout", "SECONDS")
)

running = together(
    _setting("iterations", "N", "-n"),
    _setting("repeat", "N"),
    click.option("--duration", metavar="TIME", help="Go on for 90s, 10m or 8h, with new seeds."),
    _setting("fail_fast"),
    click.option("-v", "--verbose", is_flag=True, help="List every case as it ends."),
)

pacing = together(
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Launches at once. Default: what the cores, memory and devices allow.",
    ),
    click.option(
        "--budget",
        metavar="TIME",
        help="Run first the cases that add most coverage, and stop after this time, such as 2m.",
    ),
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
    click.option("--strict", is_flag=True, help="Fail on every timing that is not surely fine."),
)

reporting = together(
    _setting("allow_unavailable"),
    _setting("expect", "FILE"),
    _output("--write-expect", "Write an expectation file for these failures."),
    click.option("--baseline", type=FILE, metavar="FILE", help="A JSON report to compare with."),
    comparing,
    _output("--json", "Write a JSON report; with -, to standard output."),
    _output("--csv", "Write a row for each result."),
    rendering,
)
