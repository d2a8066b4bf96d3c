"""The command that turns a case into a stand-alone program."""

from pathlib import Path
from typing import Any

import click

from shmemtest.cli import options


@click.command()
@click.argument("case")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, readable=False),
    default="repro",
    metavar="DIR",
    help="The folder for the program, run.sh and README.md. Default: repro.",
)
@options.library
@options.launching
@click.option(
    "--budget",
    type=click.IntRange(0, 86400),
    default=40,
    metavar="SECONDS",
    help="How long to shrink; 0 keeps the case as it is. Default: 40.",
)
@click.option(
    "--tries",
    type=click.IntRange(1, 10**6),
    metavar="N",
    help="Launches in which an intermittent failure may show. Default: up to 5.",
)
def repro(**given: Any) -> int:
    """Shrink a failing case, and write it as a stand-alone program.

    A passing case is written as it is: an example of its call. As with `run`, the exit code is 1
    if the case fails.
    """
    from shmemtest.cli.reproduce import reproduce

    return reproduce(given)
