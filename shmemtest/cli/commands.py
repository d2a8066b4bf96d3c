"""Declares the commands that run cases, judge reports and write reproducers.

Each imports its implementation only when it is called, which keeps `--help` quick.
"""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from shmemtest.cli import options
from shmemtest.errors import BadInput
from shmemtest.execute.interrupts import hold_interrupts

_LAUNCHES_TO_COMPARE = 5  # one launch does not show how much launches differ
_everything = options.together(
    options.selecting, options.library, options.launching, options.running, options.reporting
)


@click.command()
@_everything
@options.pacing
@click.option("--dry-run", is_flag=True, help="Say what the run would take, and run nothing.")
@options.rerunning
def run(**given: Any) -> int:
    """Check a library, and time a few sizes.

    A selector is a tester, a chapter such as rma, a routine such as shmem_putmem, a glob or a case
    id. With none, every tester runs.
    """
    return _execute(given)


@click.command()
@click.option(
    "--pairs",
    metavar="all|halves|both_ways",
    help="Time each ordered pair of PEs; or half of the PEs calling the other half, or all.",
)
@_everything
@options.rerunning
def bench(pairs: str | None, **given: Any) -> int:
    """Time a sweep of sizes, on verified data.

    With --json or --baseline it launches five times, unless --repeat, --duration or --pairs is
    given.
    """
    source = click.get_current_context().get_parameter_source("repeat")
    chosen = source != ParameterSource.DEFAULT or given["duration"] or given["rerun_failed"]
    if (given["json_path"] or given["baseline"]) and not (chosen or pairs):
        given["repeat"] = _LAUNCHES_TO_COMPARE
    if pairs is not None:
        given["axes"] += (f"pairs={pairs}",)
        given["selectors"] = given["selectors"] or ("put" if given["level"] else "put/host",)
    if not (given["selectors"] or given["rerun_failed"]):
        raise BadInput("name what to time, as in `shmemtest bench put`")
    return _execute({**given, "bench": True})


@click.command()
@_everything
def fuzz(**given: Any) -> int:
    """Check a library with random legal programs, for a minute or --duration.

    Among them are random points of the other testers. A selector narrows it to some of those, or
    with `fuzz` to the programs. Without --seed, every run draws new cases.
    """
    hold_interrupts()
    from shmemtest.cli.fuzz import FuzzRunner
    from shmemtest.cli.run import run_one_cell

    if given["duration"] is None:
        given["duration"] = "60s"
    return run_one_cell(given, FuzzRunner)


def _execute(given: dict[str, Any]) -> int:
    hold_interrupts()
    if given["rerun_failed"]:
        if given.get("budget") or given.get("dry_run"):
            raise BadInput("--rerun-failed runs every failure, so takes no --budget or --dry-run")
        given["jobs"] = given.get("jobs") or 1  # a failure may need the cases before it
        from shmemtest.cli.rerun import rerun_failed

        return rerun_failed(given)
    if given["trust_report"]:
        raise BadInput("--trust-report goes with --rerun-failed")
    from shmemtest.cli.run import run_one_cell

    return run_one_cell(given)


@click.command()
@options.selecting
@options.library
@click.option("--bench", is_flag=True, help="Build for `bench` rather than `run`.")
def build(**given: Any) -> int:
    """Fill the build cache. This needs no device."""
    from shmemtest.cli.run import fill_cache

    return fill_cache(given)


def _print_schema(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        import json

        from shmemtest.config.schema import matrix_schema

        click.echo(json.dumps(matrix_schema(), indent=1))
        context.exit()


@click.command()
@click.argument("file")
@click.option("--dry-run", is_flag=True, help="Print the cells, and run nothing.")
@click.option(
    "--schema",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_schema,
    help="Print the JSON Schema of matrix files.",
)
@options.together(
    options.excluding,
    options.sharding,
    options.library,
    options.launching,
    options.running,
    options.pacing,
    options.reporting,
)
def matrix(**given: Any) -> int:
    """Run a YAML matrix into one report.

    FILE is a path, or a ready matrix such as smoke or nightly. An option given here holds in
    every cell.
    """
    hold_interrupts()
    from shmemtest.cli.matrix import run_matrix

    return run_matrix(given)


@click.command()
@click.argument("baseline", metavar="OLD", type=options.FILE)
@click.argument("new", type=options.FILE)
@options.together(options.comparing, options.rendering)
def compare(**given: Any) -> int:
    """Gate one JSON report against another.

    Exits 1 if a case newly fails, is no longer checked, or is surely slower; and 3 if a timing
    looks slower and cannot be judged.
    """
    from shmemtest.cli.gate import Gate
    from shmemtest.report.reading import read_report
    from shmemtest.report.terminal import print_comparison, print_timings

    gate, new = Gate(given, (given["new"],)), read_report(given["new"])
    comparison = gate.compare(new)
    assert comparison, "OLD is the baseline"
    with gate.saving(new, comparison, comparison.exit_code()):
        print_timings(gate.console, new, comparison.old)
        print_comparison(gate.console, comparison)
    return gate.code


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@options.reporting
def report(paths: tuple[Path, ...], **given: Any) -> int:
    """Merge and render JSON reports.

    Shards become one run, further launches of a case are pooled, and different libraries stand
    side by side. The exit code is that of the merged run.
    """
    from shmemtest.cli.gate import Gate
    from shmemtest.report.merge import merge
    from shmemtest.report.reading import read_report

    gate, merged = Gate(given, paths), merge([read_report(path) for path in paths])
    if gate.expectations:
        gate.expectations.mark(merged)
    return gate.conclude(merged)


@click.command()
@click.argument("case", nargs=-1, required=True, metavar="[FILE.py] CASE")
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
    "--expect",
    metavar="FILE",
    help="Known failures, which shrinking keeps clear of. Default: those that ship.",
)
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
    from shmemtest.cli.repro import reproduce

    return reproduce(given)
