"""The building blocks of terminal output: the console, tables and wrapped text."""

import sys
from collections.abc import Sequence
from io import TextIOWrapper
from textwrap import TextWrapper

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from shmemtest.results.records import RED
from shmemtest.text import gives_reason, printable, telling_lines

STYLES = dict.fromkeys(RED, "bold red") | {
    "pass": "green",
    "xfail": "yellow",
    "not_run": "yellow",
    "unsupported": "dim",
}


def new_console(*, stderr: bool = False) -> Console:
    """Makes a console that reads no markup or emoji codes, so a library's text stays text."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the locale may lack a character
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def new_table(*headers: str, left: int = 1) -> Table:
    """Makes a table whose first `left` columns are aligned left, and the others right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.collapse_padding = True
    for number, header in enumerate(headers):
        table.add_column(header, justify="left" if number < left else "right", overflow="fold")
    return table


def say(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    """Prints wrapped text. A long word stays whole, so that an id or a path can be copied."""
    wrapper = TextWrapper(
        max(1, console.width - indent), break_long_words=False, break_on_hyphens=False
    )
    for paragraph in printable(text).split("\n"):
        for line in wrapper.wrap(paragraph) or [""]:
            console.print(Text(" " * indent) + Text(line, style), soft_wrap=True)


def say_output(console: Console, output: str, most_lines: int) -> None:
    """Quotes what a library printed. A long line is cut, unless it says why something failed."""
    for line in telling_lines(output, most_lines):
        if gives_reason(line):
            say(console, f"| {line}", "dim", indent=2)
        else:
            console.print(Text(f"  | {printable(line)}", "dim"), no_wrap=True, overflow="ellipsis")


def print_in_bands(
    console: Console, headers: Sequence[str], rows: Sequence[Sequence[Text]], *, left: int
) -> None:
    """Prints a table. One that is too wide is split, and each part repeats the `left` columns."""
    widths = [
        2 + max(*map(len, header.split("\n")), *(cell.cell_len for cell in cells))
        for header, *cells in zip(headers, *rows, strict=True)
    ]
    bands: list[list[int]] = []
    for number in range(left, len(headers)):
        if not bands or sum(widths[n] for n in (*bands[-1], number)) > console.width + 2:
            bands.append(list(range(left)))
        bands[-1].append(number)
    for band in bands:
        table = new_table(*(headers[n] for n in band), left=left)
        for row in rows:
            table.add_row(*(row[n] for n in band))
        console.print(table)
        console.print()
