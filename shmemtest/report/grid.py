"""Several setups side by side: a row for each tester, and a column for each setup."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from shmemtest.report.summary import Row, rows
from shmemtest.results.records import MANY_SETUPS, Report
from shmemtest.text import counted


@dataclass
class Grid:
    setups: list[str]
    testers: dict[str, list[Row | None]]
    """Those whose verdicts differ come first. A setup that did not run one has None."""
    differing: list[str]

    @property
    def labels(self) -> list[str]:
        cells = (cell for row in self.testers.values() for cell in row if cell)
        return sorted({label for cell in cells for label in cell.labels})

    @property
    def headline(self) -> str:
        total = counted(len(self.testers), "tester")
        if not self.differing:
            return "Each tester has the same verdict in every setup that ran it."
        return f"The verdict differs between setups in {len(self.differing):,} of {total}."


def by_setup(parts: Mapping[str, Report]) -> Grid:
    """Past the first few, a setup that ended like an earlier one is counted in that column."""
    columns: dict[str, dict[str, Row]] = {}
    firsts: dict[object, str] = {}
    alike: defaultdict[str, int] = defaultdict(int)
    for name, part in parts.items():
        found = rows(replace(result, level="") for result in part.results)
        ending = frozenset((row.tester, row.tally, frozenset(row.labels)) for row in found)
        if (first := firsts.setdefault(ending, name)) != name and len(columns) >= MANY_SETUPS:
            alike[first] += 1
        elif found:
            columns[name] = {row.tester: row for row in found}
    names = sorted({tester for column in columns.values() for tester in column})
    testers = {name: [column.get(name) for column in columns.values()] for name in names}
    differing = [n for n, row in testers.items() if len({c.verdict for c in row if c}) > 1]
    return Grid(
        [name + f" and {alike[name]:,} more alike" * bool(alike[name]) for name in columns],
        {name: testers[name] for name in (*differing, *names)},
        differing,
    )
