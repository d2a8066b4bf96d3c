"""The settings of a run. Each is declared here once, with its type, default and help.

The command line's options, the keys of a matrix and the matrix's JSON Schema are all made from
these declarations. `--help` loads this module, so it imports nothing but click.
"""

import math
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import click

SELECTING = {
    "tester": "Testers, chapters, routines, globs or case ids. Default: every tester.",
    "level": "host, stream, thread, wave or wg. Default: all that the backend has.",
    "size": "Bytes: 8, 4K or a doubling range such as 8:4M.",
}
"""The keys of a matrix that choose cases. Like a tester's axis, each may list several in a cell."""
SWITCH = click.BOOL


class _FiniteRange(click.FloatRange):
    """A range of numbers that also refuses NaN and infinity, which click's own lets through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a finite number.", param, ctx)
        return number


class Setting(NamedTuple):
    """How one field of `CellSettings` is parsed and explained."""

    default: Any
    kind: "click.ParamType[Any]"
    help: str


def _setting(default: Any, kind: "click.ParamType[Any]", help: str) -> Any:
    return field(default=default, metadata={"setting": Setting(default, kind, help)})


@dataclass(frozen=True)
class CellSettings:
    """The settings that have one value in a cell of a matrix, or in a plain run."""

    backend: str = _setting("shm", click.STRING, "The library. Default: shm.")
    name: str | None = _setting(
        None, click.STRING, "What reports call this backend and its settings."
    )
    launcher: str | None = _setting(None, click.STRING, "The command that starts the PEs.")
    wrap: str | None = _setting(None, click.STRING, "A tool to run around each PE's runner.")
    listen: str | None = _setting(
        None, click.STRING, "This host's address as PEs on other hosts reach it."
    )
    suite: str = _setting(
        "standard",
        click.Choice(("quick", "standard", "full"), case_sensitive=False),
        "How many cases. Default: standard.",
    )
    bench: bool = _setting(False, SWITCH, "Time a sweep of sizes, as `shmemtest bench` does.")
    seed: int = _setting(1, click.INT, "Seeds all data. Default: 1.")
    repeat: int = _setting(
        1, click.IntRange(1, 10**6), "Run it all N times, in new launches with successive seeds."
    )
    timeout: float = _setting(
        5.0, _FiniteRange(0.1, 86400), "How long all PEs may go without progress. Default: 5."
    )
    iterations: int | None = _setting(
        None, click.IntRange(1, 10**9), "Iterations in a timed sample. Default: calibrated."
    )
    fail_fast: bool = _setting(False, SWITCH, "Stop at the first failure.")
    allow_unavailable: bool = _setting(False, SWITCH, "Exit 0 if the backend cannot run any of it.")
    expect: str | None = _setting(
        None, click.STRING, "Known failures: a file, or a ready one's name."
    )
    min_bandwidth_gb_per_s: float | None = _setting(
        None, _FiniteRange(0, min_open=True), "A floor for timed cases."
    )
    max_latency_us: float | None = _setting(
        None, _FiniteRange(0, min_open=True), "A ceiling for timed cases."
    )
    max_pair_slowdown: float | None = _setting(
        None,
        _FiniteRange(1, min_open=True),
        "With `pairs: all`: how many times slower than its kind a pair may be.",
    )


SETTINGS: dict[str, Setting] = {
    each.name: each.metadata["setting"] for each in fields(CellSettings)
}
