"""A report on the terminal. It fits 80 columns, and reads as well in a CI log."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from shmemtest.plan.rules import RULES
from shmemtest.report.summary import RED, Row, causes, rows
from shmemtest.report.text import counted, duration, figure, printable
from shmemtest.suite.result import STATUSES, Report, Result
from shmemtest.suite.sizes import format_size

STYLES = dict.fromkeys(RED, "bold red") | {
    "pass": "green",
    "xfail": "yellow",
    "not_run": "yellow",
    "unsupported": "dim",
}
_LABELS = {
    "composed": "the library lacks this routine, so it was made of its own gets, puts and syncs",
    "emulated": "run on the CPU, so these figures are the host's",
    "shared GPU": "the PEs share one GPU, so bandwidth is its memory's, not a link's",
    "simulator": "run on a CPU simulator, so these figures are not a device's",
}
_SHOWN_CAUSES, _SHOWN_LINES, _SHOWN_NAMES = 40, 6, 4


def new_console(*, stderr: bool = False) -> Console:
    """No markup or emoji codes: a library's text stays text."""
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


def print_heading(console: Console, report: Report) -> None:
    facts = report.environment
    library = f"{facts.get('library', '')} {facts.get('version', '')}".strip()
    parts = (f"{facts.get('backend')}: {library}", facts.get("device"), f"seed {facts.get('seed')}")
    say(console, ", ".join(filter(None, parts)), "bold")


def print_report(console: Console, report: Report, *, bench: bool = False) -> None:
    console.print()
    if bench:
        _print_sweeps(console, report.results)
    elif report.results:
        _print_rows(console, rows(report.results))
    _print_failures(console, report.results)
    _print_observations(console, report.results)
    _print_skips(console, report.results)
    for note in dict.fromkeys(report.notes):
        say(console, note, "yellow")
    _print_totals(console, report)


def _mark(labels: Iterable[str]) -> str:
    return "".join(label[0].lower() for label in sorted(labels))


def _print_labels(console: Console, labels: set[str], *, marked: bool) -> None:
    for label in sorted(labels):
        meaning = f"{label}: {_LABELS[label]}." if label in _LABELS else f"{label}."
        say(console, f"[{_mark([label])}] {meaning}" if marked else meaning, "dim")


def _print_rows(console: Console, found: Sequence[Row]) -> None:
    table = new_table(
        "Tester", "Level", "Verdict", "Pass", "Fail", "Skip", "Latency", "GB/s", "", left=3
    )
    several = len({row.backend for row in found}) > 1
    for number, row in enumerate(found):
        if several and (number == 0 or found[number - 1].backend != row.backend):
            table.add_row(Text(printable(row.backend), "bold"))
        failed = sum(row.counts[status] for status in (*RED, "xfail"))
        skipped = row.counts["unsupported"] + row.counts["not_run"]
        table.add_row(
            printable(row.tester),
            printable(row.level),
            Text("n/a" if row.verdict == "unsupported" else row.verdict, STYLES[row.verdict]),
            *(str(count or "-") for count in (row.counts["pass"], failed, skipped)),
            duration(row.smallest.latency_us) if row.smallest else "",
            figure(row.largest.bandwidth_gb_per_s) if row.largest else "",
            Text(f"[{printable(_mark(row.labels))}]" if row.labels else "", "dim"),
        )
    console.print(table)
    console.print()
    smallest = {row.smallest.bytes for row in found if row.smallest}
    largest = {row.largest.bytes for row in found if row.largest}
    if smallest or largest:
        latency = format_size(*smallest) if len(smallest) == 1 else "the smallest timed size"
        bandwidth = format_size(*largest) if len(largest) == 1 else "the largest"
        say(console, f"Latency at {latency}, bandwidth at {bandwidth}; GB is 10^9 bytes.", "dim")
    _print_labels(console, {label for row in found for label in row.labels}, marked=True)


def _series(result: Result) -> str:
    """What the cases of one sweep have in common: their id, less the axes that follow the size."""
    head, _, axes = result.id.rpartition("/")
    varying = ("count", "tile", "timing", "workgroups")
    kept = [axis for axis in axes.split(",") if axis.partition("=")[0] not in varying]
    return f"{head}/{','.join(kept)}"


def _print_sweeps(console: Console, results: Sequence[Result]) -> None:
    sweeps: defaultdict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.measurement:
            sweeps[result.backend, _series(result), result.measurement.timing].append(result)
    for (_, series, mode), sweep in sweeps.items():
        labels = sorted({label for result in sweep for label in result.labels})
        say(console, f"{series}: {mode}" + f" ({', '.join(labels)})" * bool(labels), "bold")
        table = new_table(
            "Size", "Time", "Spread", "GB/s", "Bus GB/s", "Msg/s", "Window", "Iterations", left=0
        )
        for each in filter(None, (result.measurement for result in sweep)):
            samples = sorted(each.samples_us)
            quartile = len(samples) // 4
            spread = (samples[-1 - quartile] - samples[quartile]) / each.latency_us
            table.add_row(
                format_size(each.bytes),
                duration(each.latency_us),
                f"{spread:.0%}",
                figure(each.bandwidth_gb_per_s),
                figure(each.bus_bandwidth_gb_per_s),
                figure(each.messages_per_s),
                str(each.window),
                f"{each.iterations:,}",
            )
        console.print(table)
        console.print()
    if sweeps:
        say(
            console,
            "Time: the median sample on the slowest PE / (iterations x window), completion "
            "included. Spread: interquartile range / median. GB/s: size / time / 10^9. "
            "Bus GB/s: GB/s x (n-1)/n for gathers and all-to-all, x 2(n-1)/n for reductions.",
            "dim",
        )
        _print_labels(console, {label for r in results for label in r.labels}, marked=False)


def _some(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    more = len(unique) - _SHOWN_NAMES
    return ", ".join(unique[:_SHOWN_NAMES]) + f" and {more} more" * (more > 0)


def print_command(console: Console, label: str, command: str) -> None:
    """On one line however long, so that it can be pasted."""
    console.print(Text(f"  {label}: ", "dim") + Text(printable(command), "cyan"), soft_wrap=True)


def _print_failures(console: Console, results: Sequence[Result]) -> None:
    groups = causes(results)
    for group in groups[:_SHOWN_CAUSES]:
        first = group[0]
        console.print()
        heading = Text(f"{first.status.upper()} ", STYLES[first.status])
        console.print(heading + Text(printable(first.id), "bold"), soft_wrap=True)
        for line in (first.message, *first.details):
            say(console, line, indent=2)
        if first.rule:
            rule = RULES.get(first.rule)
            say(console, f"Rule {first.rule}" + (f": {rule.text}" if rule else ""), indent=2)
        names = _some(name for result in group for name in result.routines)
        if len(group) > 1:
            say(
                console, f"{len(group):,} cases like this" + f", in {names}" * bool(names), indent=2
            )
        elif names:
            say(console, f"In {names}", indent=2)
        output = [line for line in first.output.splitlines() if line.strip(" -=\t")]
        for line in output[:_SHOWN_LINES]:
            shown = Text(f"| {printable(line)}", "dim", no_wrap=True, overflow="ellipsis")
            console.print(Padding(shown, (0, 0, 0, 2), expand=False))
        if first.rerun:
            print_command(console, "Rerun", first.rerun)
        if first.repro:
            print_command(console, "Repro", first.repro)
    if len(groups) > _SHOWN_CAUSES:
        say(console, f"\n{len(groups) - _SHOWN_CAUSES} more causes are in the --json report.")
    if groups:
        console.print()


def _print_observations(console: Console, results: Sequence[Result]) -> None:
    seen = Counter(result.observation for result in results if result.observation)
    for text, count in seen.most_common(2 * _SHOWN_LINES):
        say(console, f"Observed in {counted(count, 'case')}, {text}", "cyan")


def _print_skips(console: Console, results: Sequence[Result]) -> None:
    for status in ("not_run", "unsupported"):
        reasons = Counter(result.message for result in results if result.status == status)
        shown = reasons.most_common(3)
        for text, count in shown:
            say(console, f"{count:,} {status}: {text}", "dim")
        if rest := reasons.total() - sum(count for _, count in shown):
            say(console, f"{rest:,} {status} for other reasons, given in the --json report", "dim")


def _print_totals(console: Console, report: Report) -> None:
    coverage, seconds = report.coverage, report.seconds
    if called := len(coverage.get("routines_called", ())):
        offered = called + len(coverage["routines_not_called"])
        checked = len(coverage["rules_checked"])
        rules = checked + len(coverage["rules_not_checked"])
        text = f"Called {called:,} of {offered:,} routines; checked {checked} of {rules} rules."
        say(console, text, "dim")
    counts = Counter(result.status for result in report.results)
    line = Text(", ").join(
        Text(f"{counts[status]:,} {status}", STYLES[status])
        for status in sorted(STATUSES, key=lambda status: status != "pass")
        if counts[status]
    )
    parts = [
        f"{seconds[key]:.1f} s {activity}"
        for key, activity in (("build", "building"), ("hangs", "waiting out hangs"))
        if seconds.get(key, 0) >= 0.5
    ]
    took = f" in {seconds.get('total', 0):.1f} s" + f" ({', '.join(parts)})" * bool(parts)
    prefix = Text("" if report.complete else "Incomplete: ", "bold yellow")
    console.print(prefix + (line or Text("no results")) + took)
