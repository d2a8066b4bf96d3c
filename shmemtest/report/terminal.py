"""A report on the terminal. It fits 80 columns, and reads as well in a CI log."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from shmemtest.backends.base import stack_text
from shmemtest.backends.variables import in_effect
from shmemtest.report import summary
from shmemtest.report.compare import KINDS, Comparison
from shmemtest.report.console import STYLES as STYLES
from shmemtest.report.console import mark, print_labels, wide_tables
from shmemtest.report.console import new_console as new_console
from shmemtest.report.console import new_table as new_table
from shmemtest.report.console import say as say
from shmemtest.report.grid import Grid, by_setup
from shmemtest.report.histograms import bars
from shmemtest.report.merge import library_of, pairs_text
from shmemtest.report.summary import Row, rows
from shmemtest.results.records import RED
from shmemtest.report.text import duration, figure
from shmemtest.report.timings import print_timings
from shmemtest.results.records import MANY_SETUPS, Report, Result
from shmemtest.suite.sizes import format_size
from shmemtest.text import counted, printable
from shmemtest.triage.causes import causes

_SHOWN_CAUSES, _SHOWN_LINES, _SHOWN_CHANGES = 40, 6, 12
_SHOWN_TESTERS, _SHOWN_UNMATCHED = 20, 3


def print_heading(console: Console, report: Report, name: str = "") -> None:
    facts = report.environment
    head = f"{name or facts.get('setup') or facts.get('backend')}: {library_of(facts)}"
    head += f" ({stack_text(facts['stack'])})" if facts.get("stack") else ""
    parts = (head, facts.get("device"), f"seed {facts.get('seed')}")
    say(console, ", ".join(filter(None, parts)), "bold")
    if unnamed := {n: v for n, v in in_effect(facts).items() if f" {n}=" not in head}:
        say(console, f"With {pairs_text(unnamed)}", "dim")


def print_report(console: Console, report: Report, *, headed: bool = False) -> None:
    """`headed`: the caller has printed the heading of a lone setup already."""
    parts = shown = report.parts()
    told: set[str] = set()
    gridded = sum(bool(part.results) for part in parts.values()) > 1
    if len(parts) > MANY_SETUPS:
        shown = _telling(parts)
    for name, part in shown.items():
        if not headed and part.results:
            print_heading(console, part, name)
        if not gridded:
            console.print()
        _print_tables(console, part, in_grid=gridded)
        _print_histograms(console, part.results)
        _print_known(console, part, told)
        _print_observations(console, part.results)
        _print_skips(console, part.results)
        if coverage := summary.coverage_text(part):
            say(console, f"{coverage} {summary.uncalled_text(part)}", "dim")
        _print_failures(console, part.results)
        if report.setups and part.results:
            console.print()
    if rest := len(parts) - len(shown):
        say(console, f"{counted(rest, 'more setup')} ended like one above; --json has each.", "dim")
    if gridded:
        _print_grid(console, by_setup(parts))
    _print_settings(console, parts.values())
    for note in summary.caveats(report):
        say(console, note, "yellow")
    _print_totals(console, report)


def _print_tables(console: Console, part: Report, *, in_grid: bool) -> None:
    """`in_grid`: its verdicts will stand beside those of other setups."""
    bench = part.environment.get("bench")
    print_timings(console, [r for r in part.results if bench or summary.stands_apart(r)])
    if "pairs_reached" in part.coverage:
        _print_drawn(console, part)
    elif any(not bench or "timing=" not in result.id for result in part.results):
        found = rows(part.results)
        if shown := [row for row in found if row.measurements or not in_grid]:
            _print_rows(console, shown, verdicts=not in_grid)


def _print_grid(console: Console, grid: Grid) -> None:
    def cell(row: Row | None) -> Text:
        if not row:
            return Text("")
        marks = Text(f" [{printable(mark(row.labels))}]" if row.labels else "", "dim")
        return Text(row.brief, STYLES[row.verdict]) + marks

    shown = grid.testers
    if len(shown) > _SHOWN_TESTERS:
        shown = {
            name: row
            for name, row in shown.items()
            if name in grid.differing or any(each and each.verdict != "pass" for each in row)
        }
    for number, name in enumerate(grid.setups, 1):
        say(console, f"SetupRecord {number}: {name}", "bold")
    console.print()
    lines = [[Text(printable(name)), *map(cell, row)] for name, row in shown.items()]
    headers = ["Tester", *map(str, range(1, len(grid.setups) + 1))]
    for table in wide_tables(console, headers, lines, left=1) if lines else ():
        console.print(table)
        console.print()
    rest = len(grid.testers) - len(shown)
    say(console, grid.headline + f" Not shown: {rest:,} that only pass." * bool(rest))
    labels = {label for row in shown.values() for each in row if each for label in each.labels}
    print_labels(console, labels, marked=True)


def _print_settings(console: Console, parts: Iterable[Report]) -> None:
    """What a sweep is run for, together at its end."""
    telling = (part for part in parts if any(result.only_with for result in part.results))
    found = (cause for part in telling for cause in causes(part.results) if cause.setting)
    for line in list(dict.fromkeys(f"{c.setting}: {c.title}." for c in found))[:_SHOWN_CAUSES]:
        say(console, line, "bold red")


def _telling(parts: dict[str, Report]) -> dict[str, Report]:
    """The first few setups, those with timings, and the first that ended in each way."""
    endings: dict[object, str] = {}
    for number, (name, part) in enumerate(parts.items()):
        ending = tuple((result.id, result.status, result.signature) for result in part.results)
        endings.setdefault(ending, name)
        if number < MANY_SETUPS or any(result.measurement for result in part.results):
            endings[name] = name
    return {name: parts[name] for name in endings.values()}


def print_comparison(console: Console, comparison: Comparison) -> None:
    for warning in comparison.warnings:
        say(console, f"Warning: {warning}", "yellow")
    for kind, changes in comparison.by_kind().items():
        console.print()
        style = "bold red" if comparison.gates(kind) or kind == "error" else "bold"
        say(console, f"{KINDS[kind]}: {counted(len(changes), 'case')}", style)
        shown = _SHOWN_CHANGES if comparison.gates(kind) else _SHOWN_LINES
        for change in changes[:shown]:
            where = f" on {change.setup}" * bool(change.setup)
            console.print(Text(printable(f"  {change.id}{where}")), soft_wrap=True)
            say(console, change.text, "dim", indent=4)
        if len(changes) > shown:
            say(console, f"and {len(changes) - shown:,} more; --html lists them", indent=2)
    console.print()
    say(console, comparison.verdict(), "bold red" if comparison.exit_code() else "bold")


def _print_known(console: Console, report: Report, told: set[str]) -> None:
    """`told` has the unmatched entries that an earlier setup has shown."""
    for cause in causes(report.results, ["xfail"]):
        say(console, f"{len(cause.results):,} xfail: {cause.first.reason}", "yellow")
    if report.unmatched:
        say(console, f"Known failures that match no case here: {len(report.unmatched):,}", "yellow")
        untold = [text for text in report.unmatched if text not in told]
        told.update(untold)
        for text in untold[:_SHOWN_UNMATCHED]:
            say(console, text, "dim", indent=2)
        if more := untold[_SHOWN_UNMATCHED:]:
            say(console, f"and {len(more):,} more; --html lists them", "dim", indent=2)


def _rows_table(found: Sequence[Row], *, verdicts: bool, shapes: bool) -> Table:
    headers = (
        "Tester",
        "Level",
        *("Verdict", "Pass", "Fail", "Skip") * verdicts,
        "Latency",
        "GB/s",
    )
    table = new_table(*headers, *["Shape"] * shapes, "", left=2 + verdicts)
    for row in found:
        failed = sum(row.counts[status] for status in (*RED, "xfail"))
        skipped = row.counts["unsupported"] + row.counts["not_run"]
        verdict = Text("n/a" if row.verdict == "unsupported" else row.verdict, STYLES[row.verdict])
        counts = (Text(str(count or "-")) for count in (row.counts["pass"], failed, skipped))
        table.add_row(
            printable(row.tester),
            printable(row.level),
            *(verdict, *counts) * verdicts,
            duration(row.smallest.latency_us) if row.smallest else "",
            figure(row.largest.bandwidth_gb_per_s) if row.largest else "",
            *[row.shape] * shapes,
            Text(f"[{printable(mark(row.labels))}]" if row.labels else "", "dim"),
        )
    return table


def _width(console: Console, table: Table) -> int:
    """Of its widest cells alone, since rich takes long over each."""
    widest = new_table(*(str(column.header) for column in table.columns))
    widest.add_row(
        *(max(column.cells, key=lambda cell: cell_len(str(cell))) for column in table.columns)
    )
    return console.measure(widest).maximum


def _print_rows(console: Console, found: Sequence[Row], *, verdicts: bool = True) -> None:
    shaped = any(row.shape for row in found)
    table = _rows_table(found, verdicts=verdicts, shapes=shaped)
    if crowded := shaped and _width(console, table) >= console.width:
        table = _rows_table(found, verdicts=verdicts, shapes=False)
    console.print(table)
    console.print()
    smallest = {row.smallest.bytes for row in found if row.smallest}
    largest = {row.largest.bytes for row in found if row.largest}
    if smallest or largest:
        latency = format_size(*smallest) if len(smallest) == 1 else "the smallest timed size"
        bandwidth = format_size(*largest) if len(largest) == 1 else "the largest"
        say(console, f"Latency at {latency}, bandwidth at {bandwidth}; GB is 10^9 bytes.", "dim")
    if shaped:
        where = f" {summary.shapes_text(found)}" if crowded else ""
        say(console, f"Shape: {summary.SHAPE}, at the largest size.{where}", "dim")
    print_labels(console, {label for row in found for label in row.labels}, marked=True)


def _print_drawn(console: Console, report: Report) -> None:
    """Rows for the programs and for what is wrong; the other testers' points in one line."""
    found = rows(report.results)
    quiet = [r for r in found if r.tester != "fuzz" and r.verdict in ("pass", "unsupported")]
    if shown := [row for row in found if row not in quiet]:
        _print_rows(console, shown)
    if testers := {row.tester for row in quiet if row.counts["pass"]}:
        points = counted(sum(row.counts["pass"] for row in quiet), "random point")
        say(console, f"{points} of {counted(len(testers), 'other tester')} passed.")
    calls = sum(result.calls for result in report.results if result.status == "pass")
    say(console, f"{counted(calls, 'call')} of the library were checked.")
    met: defaultdict[str, list[str]] = defaultdict(list)
    for call, word, other in (
        pair.partition(" with ") for pair in report.coverage["pairs_reached"]
    ):
        if word:
            met[call].append(other)
    columns = sorted({other for others in met.values() for other in others})
    if met:
        table = new_table("Reached", *map(printable, columns))
        for call, others in met.items():
            table.add_row(printable(call), *("x" if each in others else "." for each in columns))
        console.print()
        console.print(table)
        console.print()


def print_command(console: Console, label: str, command: str) -> None:
    """On one line however long, so that it can be pasted."""
    console.print(Text(f"  {label}: ", "dim") + Text(printable(command), "cyan"), soft_wrap=True)


def _print_failures(console: Console, results: Sequence[Result]) -> None:
    groups = causes(results)
    for number, cause in enumerate(groups[:_SHOWN_CAUSES], 1):
        first = cause.first
        console.print()
        say(console, f"Cause {number} of {len(groups)}: {cause.title}", "bold")
        if remarks := cause.remarks:
            say(console, remarks, indent=2)
        heading = Text(f"{first.status.upper()} ", STYLES[first.status])
        console.print(heading + Text(printable(first.id), "bold"), soft_wrap=True)
        for line in (first.message, *first.details):
            say(console, line, indent=2)
        if first.rule:
            say(console, summary.rule_text(first), indent=2)
        output = [line for line in first.output.splitlines() if line.strip(" -=\t")]
        for line in output[:_SHOWN_LINES]:
            shown = Text(f"| {printable(line)}", "dim", no_wrap=True, overflow="ellipsis")
            console.print(Padding(shown, (0, 0, 0, 2), expand=False))
        for label, command in summary.commands_of(first):
            print_command(console, label, command)
    if len(groups) > _SHOWN_CAUSES:
        say(console, f"\n{len(groups) - _SHOWN_CAUSES} more causes are in the --json report.")
    if groups:
        console.print()


def _print_histograms(console: Console, results: Sequence[Result]) -> None:
    """Among other testers' results they would crowd out the rest, so only those of failures."""
    alone = len({result.tester for result in results}) == 1
    shown = bars(result for result in results if alone or result.status in RED)
    for (title, level), alike in groupby(shown, lambda bar: bar[:2]):
        say(console, f"{title}, at {level} level", "bold")
        for bar in alike:
            say(console, f"{bar.outcome:28}{bar.rounds:10,} {bar.drawn}", indent=2)
    if shown:
        console.print()


def _print_observations(console: Console, results: Sequence[Result]) -> None:
    for text, count in summary.observations(results)[: 2 * _SHOWN_LINES]:
        say(console, f"Observed in {counted(count, 'case')}, {text}", "cyan")


def _print_skips(console: Console, results: Sequence[Result]) -> None:
    for status in ("not_run", "unsupported"):
        reasons = summary.skips(results, status)
        for text, count in reasons[:3]:
            say(console, f"{count:,} {status}: {text}", "dim")
        if rest := sum(count for _, count in reasons[3:]):
            say(console, f"{rest:,} {status} for other reasons, given in the --json report", "dim")


def _print_totals(console: Console, report: Report) -> None:
    seconds = report.seconds
    line = Text(", ").join(
        Text(f"{count:,} {status}", STYLES[status])
        for status, count in summary.totals(report.results).items()
    )
    parts = [
        f"{seconds[key]:.1f} s {activity}"
        for key, activity in (("build", "building"), ("hangs", "waiting out hangs"))
        if seconds.get(key, 0) >= 0.5
    ]
    took = f" in {seconds.get('total', 0):.1f} s" + f" ({', '.join(parts)})" * bool(parts)
    prefix = Text("" if report.complete else "Incomplete: ", "bold yellow")
    console.print(prefix + (line or Text("no results")) + took)
