"""Lays out the view of a report on the terminal. It fits 80 columns, and suits a CI log too."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from shmemtest.report.compare import Comparison
from shmemtest.report.console import STYLES, new_table, print_in_bands, say, say_output
from shmemtest.report.grid import Grid, Row, fastest_levels, figure_legend, label_legend
from shmemtest.report.pairs import PairMatrix
from shmemtest.report.timings import Sweeps
from shmemtest.report.view import CauseView, ReportView, SetupView, change_groups, overflow
from shmemtest.results.records import Report
from shmemtest.text import counted, printable

# How many of each thing the terminal has room for.
_CAUSES, _OUTPUT_LINES, _OBSERVATIONS, _SKIP_REASONS, _UNMATCHED = 40, 6, 12, 3, 3
_REGRESSIONS, _OTHER_CHANGES = 12, 6
_TESTERS, _PES, _HOST_WIDTH = 20, 16, 16


def print_heading(console: Console, report: Report) -> None:
    """Prints the heading of a report of one setup, which a run does before it has results."""
    _print_heading(console, ReportView(report).all_setups[0])


def print_report(
    console: Console, report: Report, baseline: Report | None = None, *, headed: bool = False
) -> None:
    """Prints a report. With `headed`, the caller has called `print_heading` already."""
    view = ReportView(report, baseline)
    setups, seen_unmatched = view.distinct_setups, set[str]()
    for setup in setups:
        if setup in view.setups and not headed:
            _print_heading(console, setup)
        if not view.grid:
            console.print()
        for matrix in setup.matrices:
            _print_matrix(console, matrix)
        if not view.merged:
            _print_sweeps(console, view.sweeps)
        _print_tables(console, setup, verdicts=not view.grid)
        _print_notes(console, setup, seen_unmatched)
        _print_failures(console, setup.failures)
        if setup in view.setups and view.merged:
            console.print()
    if rest := len(view.all_setups) - len(setups):
        say(console, f"{counted(rest, 'more setup')} ended like one above; --json has each.", "dim")
    if view.merged:
        _print_sweeps(console, view.sweeps)
    if view.grid:
        _print_grid(console, view.grid)
    _say_each(console, view.harmful_settings[:_CAUSES], "bold red")
    _say_each(console, view.caveats, "yellow")
    prefix = Text("" if view.complete else "Incomplete: ", "bold yellow")
    totals = Text(", ").join(Text(text, STYLES[status]) for status, text in view.totals.items())
    console.print(prefix + (totals or Text("no results")) + f" in {view.elapsed}")


def print_timings(console: Console, report: Report, baseline: Report) -> None:
    _print_sweeps(console, ReportView(report, baseline).sweeps)


def print_comparison(console: Console, comparison: Comparison) -> None:
    _say_each(console, (f"Warning: {warning}" for warning in comparison.warnings), "yellow")
    for group in change_groups(comparison):
        console.print()
        style = "bold red" if group.gates or group.kind == "error" else "bold"
        say(console, f"{group.title}: {counted(len(group.changes), 'case')}", style)
        room = _REGRESSIONS if group.gates else _OTHER_CHANGES
        for change in group.changes[:room]:
            console.print(Text(printable(f"  {change.id}{change.where}")), soft_wrap=True)
            say(console, change.text, "dim", indent=4)
        if more := overflow(group.changes, room):
            say(console, f"{more}; --html lists them", indent=2)
    console.print()
    say(console, comparison.verdict(), "bold red" if comparison.exit_code() else "bold")


def _say_each(console: Console, lines: Iterable[str], style: str = "", indent: int = 0) -> None:
    for line in lines:
        if line:
            say(console, line, style, indent)


def _print_heading(console: Console, setup: SetupView) -> None:
    title, settings = setup.heading
    say(console, title, "bold")
    _say_each(console, [settings], "dim")


def _print_tables(console: Console, setup: SetupView, *, verdicts: bool) -> None:
    """Without `verdicts`, these are left to the grid of all setups."""
    verdicts = verdicts or setup.is_fuzz
    if setup.by_chapter:
        if verdicts:
            _print_by_level(console, setup.by_chapter)
            _print_by_level(console, setup.by_level.with_failures())
        if timed := fastest_levels(setup.rows):
            say(console, "Each tester at its fastest level; --markdown has the others", "bold")
            _print_rows(console, timed, verdicts=False)
        unexplained = label_legend(setup.rows).items() - label_legend(timed).items()
        _say_each(console, (f"Some cases are {text}" for _, text in sorted(unexplained)), "dim")
    elif rows := setup.rows if verdicts else setup.timed_rows:
        _print_rows(console, rows, verdicts=verdicts)
    if setup.is_fuzz:
        _say_each(console, setup.fuzz_summary)
        _print_reached(console, setup.reached)
    bars = setup.bars(brief=True)
    for (title, level), alike in groupby(bars, lambda bar: (bar.title, bar.level)):
        say(console, f"{title}, at {level} level", "bold")
        for bar in alike:
            say(console, f"{bar.outcome:28}{bar.rounds:10,} {bar.drawn}", indent=2)
    if bars:
        console.print()


def _print_notes(console: Console, setup: SetupView, seen_unmatched: set[str]) -> None:
    """`seen_unmatched` has the unmatched known failures that earlier setups have listed."""
    for cause in setup.known_failures:
        say(console, f"{cause.cases:,} xfail: {cause.first.reason}", "yellow")
    if setup.unmatched:
        say(console, f"Known failures that match no case here: {len(setup.unmatched):,}", "yellow")
        unseen = [text for text in setup.unmatched if text not in seen_unmatched]
        seen_unmatched.update(unseen)
        _say_each(console, unseen[:_UNMATCHED], "dim", indent=2)
        if more := overflow(unseen, _UNMATCHED):
            say(console, f"{more}; --html lists them", "dim", indent=2)
    _say_each(console, setup.observations[:_OBSERVATIONS], "cyan")
    for skips in setup.skips(_SKIP_REASONS):
        _say_each(console, skips.lines, "dim")
    if setup.called_any:
        say(console, f"{setup.coverage} {setup.brief_gaps}", "dim")


def _print_failures(console: Console, causes: Sequence[CauseView]) -> None:
    for number, cause in enumerate(causes[:_CAUSES], 1):
        first = cause.first
        console.print()
        say(console, f"Cause {number} of {len(causes)}: {cause.title}", "bold")
        _say_each(console, [cause.remarks], indent=2)
        status = Text(f"{first.status.upper()} ", STYLES[first.status])
        console.print(status + Text(printable(first.id), "bold"), soft_wrap=True)
        _say_each(console, [cause.message, *first.details, cause.rule], indent=2)
        say_output(console, first.output, _OUTPUT_LINES)
        for label, command in cause.commands:  # each on one line, so that it can be pasted
            pasted = Text(printable(command), "cyan")
            console.print(Text(f"  {label}: ", "dim") + pasted, soft_wrap=True)
    if len(causes) > _CAUSES:
        say(console, f"\n{len(causes) - _CAUSES} more causes are in the --json report.")
    if causes:
        console.print()


def _marks(labels: Iterable[str]) -> str:
    """Abbreviates labels to their initials, such as `[ce]`."""
    initials = "".join(label[:1].lower() for label in labels)
    return f"[{printable(initials)}]" if initials else ""


def _print_marks_legend(console: Console, legend: Mapping[str, str]) -> None:
    _say_each(console, (f"{_marks([label])} {text}" for label, text in legend.items()), "dim")


def _print_by_level(console: Console, grid: Grid) -> None:
    def cell(row: Row | None) -> Text:
        if not row or row.verdict == "unsupported":
            return Text("-", "dim")
        verdict = "pass" if row.verdict == "xfail" and row.counts["pass"] else row.verdict
        text = Text(f"{row.counts[verdict]:,} {verdict}", STYLES[verdict])
        return text + Text("+" if verdict != row.verdict else " ", STYLES["xfail"])

    lines = [[Text(printable(name)), *map(cell, rows)] for name, rows in grid.testers.items()]
    if lines:
        print_in_bands(console, [grid.heading, *(f"{n} " for n in grid.columns)], lines, left=1)
    if any(str(each).endswith("+") for line in lines for each in line[1:]):
        say(console, "+ Others there are known failures.", "dim")
        console.print()


def _print_grid(console: Console, grid: Grid) -> None:
    def cell(row: Row | None) -> Text:
        if not row:
            return Text("")
        verdict = Text(row.brief(with_count=True), STYLES[row.verdict])
        return verdict + Text(f" {_marks(row.labels)}".rstrip(), "dim")

    for number, name in enumerate(grid.columns, 1):
        say(console, f"Setup {number}: {name}", "bold")
    console.print()
    shown = grid.without_passes() if len(grid.testers) > _TESTERS else grid
    lines = [[Text(printable(name)), *map(cell, rows)] for name, rows in shown.testers.items()]
    if lines:
        numbers = map(str, range(1, len(grid.columns) + 1))
        print_in_bands(console, ["Tester", *numbers], lines, left=1)
    headline = grid.headline
    if hidden := len(grid.testers) - len(shown.testers):
        headline += f" Not shown: {hidden:,} that only pass."
    say(console, headline)
    _print_marks_legend(console, shown.legend)


def _print_rows(console: Console, rows: Sequence[Row], *, verdicts: bool) -> None:
    columns: dict[str, Sequence[str | Text]] = {
        "Tester": [printable(row.tester) for row in rows],
        "Level": [printable(row.level) for row in rows],
    }
    if verdicts:
        columns["Verdict"] = [Text(r.brief(with_count=False), STYLES[r.verdict]) for r in rows]
        for number, header in enumerate(("Pass", "Fail", "Skip")):
            columns[header] = [str(row.passed_failed_skipped[number] or "-") for row in rows]
    columns["Latency"] = [row.latency for row in rows]
    columns["GB/s"] = [row.bandwidth for row in rows]
    sizes = [row.size for row in rows]
    if len(set(filter(None, sizes))) > 1:  # or else the legend names the size
        columns["Size"] = sizes
    columns["Shape"] = [row.shape for row in rows]
    columns[""] = [Text(_marks(row.labels), "dim") for row in rows]
    without_shapes = not any(columns["Shape"]) or _width(console, columns) >= console.width
    if without_shapes:
        del columns["Shape"]
        if _width(console, columns) > console.width:
            columns.pop("Size", None)
    console.print(_table(columns, left=3 if verdicts else 2))
    console.print()
    _say_each(console, figure_legend(rows, list_shapes=without_shapes), "dim")
    _print_marks_legend(console, label_legend(rows))


def _table(columns: Mapping[str, Sequence[str | Text]], *, left: int) -> Table:
    table = new_table(*columns, left=left)
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)
    return table


def _width(console: Console, columns: Mapping[str, Sequence[str | Text]]) -> int:
    """Measures a table by its widest cells alone, since rich takes long over each cell."""
    widest = {
        header: [max(cells, key=lambda cell: cell_len(str(cell)))]
        for header, cells in columns.items()
    }
    return console.measure(_table(widest, left=0)).maximum


def _print_reached(console: Console, reached: Mapping[str, Sequence[str]]) -> None:
    if not reached:
        return
    features = sorted({feature for each in reached.values() for feature in each})
    table = new_table("Reached", *map(printable, features))
    for call, own in reached.items():
        table.add_row(printable(call), *("x" if feature in own else "." for feature in features))
    console.print()
    console.print(table)
    console.print()


def _print_sweeps(console: Console, sweeps: Sweeps) -> None:
    for table in sweeps.tables:
        say(console, table.title, "bold")
        _say_each(console, table.notes)
        lines = [list(map(Text, row)) for row in table.rows]
        print_in_bands(console, list(table.columns), lines, left=1)
        _say_each(console, table.stragglers, "yellow")
    _say_each(console, sweeps.legend, "dim")


def _print_matrix(console: Console, matrix: PairMatrix) -> None:
    def cell(origin: int, target: int) -> Text:
        text, status, stands_out, _ = matrix.cell(origin, target)
        if stands_out:
            return Text(f"*{text}", "bold red")
        return Text(text or "-", STYLES.get(status, ""))

    def host(pe: int) -> Text:
        name = printable(matrix.hosts[pe])
        short = name if name[:1].isdigit() else name.partition(".")[0]
        return Text(short if len(short) <= _HOST_WIDTH else f"...{short[3 - _HOST_WIDTH :]}")

    say(console, matrix.title, "bold")
    if len(pes := matrix.pes) <= _PES:
        lines = [[Text(str(pe)), host(pe), *(cell(pe, to) for to in pes)] for pe in pes]
        print_in_bands(console, ["PE", "Host", *map(str, pes)], lines, left=2)
    else:
        say(console, f"{len(pes)} PEs are too many to show here; --html draws them.", "dim")
    _say_each(console, [" ".join(matrix.remarks())])
    if findings := matrix.findings():
        _say_each(console, (f"* {line}" for line in findings), "bold red")
    else:
        say(console, matrix.all_clear())
    console.print()
