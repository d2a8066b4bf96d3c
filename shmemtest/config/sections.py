"""What a command is to run, as sections of cells.

A matrix has many of each. A plain `run` is one section with one cell, and must start quickly, so
this module does not import the YAML parser.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from shmemtest.backends.base import Settings
from shmemtest.config.settings import CellSettings
from shmemtest.execute.options import RunOptions
from shmemtest.report.limits import Limits
from shmemtest.suite.selection import Selection
from shmemtest.suite.tester import Case

if TYPE_CHECKING:
    from shmemtest.config.expansion import Combination
    from shmemtest.config.expectations import Expectations


@dataclass
class MatrixCell:
    """A selection of cases, with the limits on their timings."""

    selection: Selection
    limits: Limits = field(default_factory=Limits)
    choices: "Combination" = field(default_factory=dict)  # the values in the matrix file
    cases: list[Case] = field(default_factory=list)  # listed once the library is known
    skipped: str = ""  # why it has no cases
    is_excluded: bool = False  # it has none because the user excluded them all


@dataclass(eq=False)
class Section:
    """Cells that differ only in the cases that they select, and so share their launches."""

    name: str  # of its setup in the report; empty in a plain run
    backend: str
    settings: Settings
    options: RunOptions
    expectations: "Expectations | None"
    allow_unavailable: bool
    cells: list[MatrixCell] = field(default_factory=list)
    lists: set[Path] = field(default_factory=set)  # the expectation files that its cells name

    @property
    def cases(self) -> list[Case]:
        return list({case.id: case for cell in self.cells for case in cell.cases}.values())


def run_options(settings: CellSettings, *, skip_oversized: bool) -> RunOptions:
    return RunOptions(
        seed=settings.seed,
        repeat=settings.repeat,
        timeout=settings.timeout,
        fail_fast=settings.fail_fast,
        iterations=settings.iterations,
        bench=settings.bench,
        pair_slowdown=settings.max_pair_slowdown or RunOptions.pair_slowdown,
        listen=settings.listen,
        skip_oversized=skip_oversized,
    )
