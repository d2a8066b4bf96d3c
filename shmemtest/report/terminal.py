"""A report on the terminal. It fits 80 columns, and reads as well in a CI log."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from io import TextIOWrapper
from itertools import groupby

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from shmemtest.backends.base import stack_text
from shmemtest.backends.variables import in_effect
from shmemtest.report import summary
from shmemtest.report.causes import causes
from shmemtest.report.compare import KINDS, Comparison
from shmemtest.report.histograms import bars
from shmemtest.report.merge import library_of, pairs_text
from shmemtest.report.summary import RED, Row, rows
from shmemtest.report.text import duration, figure
from shmemtest.suite.result import MANY_SETUPS, Measurement, Report, Result
from shmemtest.suite.sizes import format_size
from shmemtest.text import counted, printable

STYLES = dict.fromkeys(RED, "bold red") | {
    "pass": "green",
    "xfail": "yellow",
    "not_run": "yellow",
    "unsupported": "dim",
}
_SHOWN_CAUSES, _SHOWN_LINES, _SHOWN_CHANGES = 40, 6, 12


def new_console(*, stderr: bool = False) -> Console:
    """No markup or emoji codes: a library's text stays text."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the locale may lack a character
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def new_table(*headers: str, left: int = 1) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.collapse_padding = True
    for number, header in enumerate(headers):
        table.add_column(header, justify="left" if number < left else "right", overflow="fold")
    return table


def say(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    """Wrapped at the indent, with no padding on the right."""
    for line in Text(printable(text), style).wrap(console, console.width - indent):
        line.rstrip()
        console.print(Text(" " * indent) + line, soft_wrap=True)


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
    if len(parts) > MANY_SETUPS:
        shown = _telling(parts)
    for name, part in shown.items():
        if not headed and part.results:
            print_heading(console, part, name)
        console.print()
        if bench := part.environment.get("bench"):
            _print_sweeps(console, part.results)
        if "pairs_reached" in part.coverage:
            _print_drawn(console, part)
        elif any(not bench or "timing=" not in result.id for result in part.results):
            _print_rows(console, rows(part.results))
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
    _print_settings(console, parts.values())
    for note in summary.caveats(report):
        say(console, note, "yellow")
    _print_totals(console, report)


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
        ending = tuple((result.id, result.status, result.cause) for result in part.results)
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
        for text in [text for text in report.unmatched if text not in told][:_SHOWN_CAUSES]:
            told.add(text)
            say(console, text, "dim", indent=2)


def _mark(labels: Iterable[str]) -> str:
    return "".join(label[0].lower() for label in sorted(labels))


def _print_labels(console: Console, labels: set[str], *, marked: bool) -> None:
    for label in sorted(labels):
        meaning = summary.label_text(label)
        say(console, f"[{_mark([label])}] {meaning}" if marked else meaning, "dim")


def _rows_table(found: Sequence[Row], *, shapes: bool) -> Table:
    headers = ("Tester", "Level", "Verdict", "Pass", "Fail", "Skip", "Latency", "GB/s")
    table = new_table(*headers, *["Shape"] * shapes, "", left=3)
    for row in found:
        failed = sum(row.counts[status] for status in (*RED, "xfail"))
        skipped = row.counts["unsupported"] + row.counts["not_run"]
        table.add_row(
            printable(row.tester),
            printable(row.level),
            Text("n/a" if row.verdict == "unsupported" else row.verdict, STYLES[row.verdict]),
            *(str(count or "-") for count in (row.counts["pass"], failed, skipped)),
            duration(row.smallest.latency_us) if row.smallest else "",
            figure(row.largest.bandwidth_gb_per_s) if row.largest else "",
            *[row.shape] * shapes,
            Text(f"[{printable(_mark(row.labels))}]" if row.labels else "", "dim"),
        )
    return table


def _print_rows(console: Console, found: Sequence[Row]) -> None:
    shaped = any(row.shape for row in found)
    table = _rows_table(found, shapes=shaped)
    if crowded := shaped and console.measure(table).maximum >= console.width:
        table = _rows_table(found, shapes=False)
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
    _print_labels(console, {label for row in found for label in row.labels}, marked=True)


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


def _sweep_table(sweep: Sequence[Measurement]) -> Table:
    def spread(each: Measurement) -> float:
        samples = sorted(each.samples_us)
        quartile = len(samples) // 4
        return (samples[-1 - quartile] - samples[quartile]) / each.latency_us

    columns = {
        "Size": [format_size(each.bytes) for each in sweep],
        "Shape": [summary.shape_text(each) for each in sweep],
        "Time": [duration(each.latency_us) for each in sweep],
        "Spread": [f"{spread(each):.0%}" for each in sweep],
        "GB/s": [figure(each.bandwidth_gb_per_s) for each in sweep],
        "Bus GB/s": [figure(each.bus_bandwidth_gb_per_s) for each in sweep],
        "Msg/s": [figure(each.messages_per_s) for each in sweep],
        "Window": [str(each.window) for each in sweep],
        "Iterations": [f"{each.iterations:,}" for each in sweep],
    }
    # A shape takes the room of a column that tells nothing.
    if not any(columns["Shape"]):
        del columns["Shape"]
    elif columns["Bus GB/s"] == columns["GB/s"]:
        del columns["Bus GB/s"]
    elif set(columns["Window"]) == {"1"}:
        del columns["Window"]
    table = new_table(*columns, left=0)
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)
    return table


def _print_sweeps(console: Console, results: Sequence[Result]) -> None:
    sweeps: defaultdict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.measurement:
            sweeps[result.backend, summary.series(result), result.measurement.timing].append(result)
    for (_, series, mode), sweep in sweeps.items():
        labels = sorted({label for result in sweep for label in result.labels})
        say(console, f"{series}: {mode}" + f" ({', '.join(labels)})" * bool(labels), "bold")
        console.print(_sweep_table([each.measurement for each in sweep if each.measurement]))
        console.print()
    if sweeps:
        say(
            console,
            "Time: the median sample on the slowest PE / (iterations x window), completion "
            "included. Spread: interquartile range / median. GB/s: size / time / 10^9. "
            "Bus GB/s: GB/s x (n-1)/n for gathers and all-to-all, x 2(n-1)/n for reductions.",
            "dim",
        )
        if any(map(summary.shape_text, (result.measurement for result in results))):
            say(
                console, f"Shape: {summary.SHAPE} (/ callers in each), which share the size.", "dim"
            )
        _print_labels(console, {label for r in results for label in r.labels}, marked=False)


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
