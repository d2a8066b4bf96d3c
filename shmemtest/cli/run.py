"""The commands that run cases, or build for them."""

from typing import Any

import click

from shmemtest.cli import options
from shmemtest.errors import BadInput
from shmemtest.run.interrupts import hold_interrupts

_everything = options.together(
    options.selecting, options.library, options.launching, options.running, options.reporting
)


@click.command()
@_everything
def run(**given: Any) -> int:
    """Check a library, and time a few sizes.

    A selector is a tester's name, a glob or a case id. With none, every tester runs.
    """
    return _execute(given, bench=False)


@click.command()
@_everything
def bench(**given: Any) -> int:
    """Time a sweep of sizes, on verified data."""
    if not given["selectors"]:
        raise BadInput("name what to time, as in `shmemtest bench put`")
    return _execute(given, bench=True)


def _execute(given: dict[str, Any], *, bench: bool) -> int:
    hold_interrupts()
    from shmemtest.cli.execute import execute

    return execute(given, bench=bench)


@click.command()
@options.selecting
@options.library
@click.option("--bench", is_flag=True, help="Build for `bench` rather than `run`.")
def build(**given: Any) -> int:
    """Fill the build cache. This needs no device."""
    from shmemtest.cli.execute import fill_cache

    return fill_cache(given)
