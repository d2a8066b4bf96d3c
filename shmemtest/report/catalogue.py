"""Testers and backends, for `list` and `backends`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.text import Text

from shmemtest.backends.base import Backend, Library, stack_text
from shmemtest.errors import Unavailable, Unusable
from shmemtest.plan.routines import DEVICE_LEVELS, LEVELS
from shmemtest.report.terminal import new_console, new_table, say
from shmemtest.suite.axes import PES, format_value
from shmemtest.suite.tester import Tester
from shmemtest.text import printable

if TYPE_CHECKING:
    from shmemtest.run.diagnosis import Diagnosis

_OUTPUT_LINES = 12


def levels_text(levels: Iterable[str]) -> str:
    text = " ".join(levels)
    return "all" if text == " ".join(LEVELS) else text.replace(" ".join(DEVICE_LEVELS), "device")


def print_testers(testers: Iterable[Tester]) -> None:
    console, table = new_console(), new_table("Tester", "Levels", "Checks that", left=3)
    table.columns[0].no_wrap, table.columns[1].max_width = True, 13
    for tester in testers:
        name = Text(printable(tester.name), "bold") + "*" * bool(tester.timings)
        table.add_row(name, levels_text(tester.levels), printable(tester.summary))
    console.print(table)
    say(console, "\n* also timed. The device levels are thread, wave and wg.", "dim")
    say(console, "`shmemtest list NAME` prints a tester's cases; add --axes for its axes.", "dim")


def print_axes(testers: Iterable[Tester]) -> None:
    console = new_console()
    for tester in testers:
        say(console, f"{tester.name} ({levels_text(tester.levels)})", "bold")
        say(console, tester.summary, indent=2)
        for name, axis in tester.axes_at(tester.levels[-1]).items():
            values = dict.fromkeys((*axis.listed(max(PES.listed(0))), *axis.hard, *axis.full))
            say(console, f"{name}: {', '.join(map(format_value, values))}", indent=4)
    say(console, "The first value is the default. Numbers and shapes may be any others.", "dim")


def print_backend(
    name: str, backend: Backend | None, found: Library | Unavailable, *, with_options: bool
) -> None:
    console = new_console()
    lacking = (
        Text("unusable", "red") if isinstance(found, Unusable) else Text("unavailable", "yellow")
    )
    status = Text("usable", "green") if isinstance(found, Library) else lacking
    console.print(Text(f"{printable(name)}: ", "bold") + status)
    if backend:
        say(console, backend.summary, indent=2)
    if isinstance(found, Library):
        levels = " ".join(found.contract.levels)
        library = f"{found.name} {found.version}".strip()
        parts = (library, stack_text(found.stack), found.device, f"levels: {levels}")
        say(console, "; ".join(filter(None, parts)), indent=2)
        if found.caveat:
            say(console, found.caveat, "yellow", indent=2)
    else:
        say(console, str(found), "dim", indent=2)
    for key, text in backend.options.items() if backend and with_options else ():
        say(console, f"--option {key}=...: {text}", indent=4)


def print_diagnosis(name: str, library: Library, found: "Diagnosis") -> None:
    console, well = new_console(), found.party == "shmemtest"
    status = Text("all is well", "green") if well else Text(f"the {found.party} is at fault", "red")
    console.print(Text(f"{printable(name)}: ", "bold") + status)
    say(console, found.text, indent=2)
    for line in printable(found.output).splitlines()[:_OUTPUT_LINES]:
        console.print(Text(f"  | {line}", "dim"), no_wrap=True, overflow="ellipsis")
    if library.caveat:
        say(console, library.caveat, "yellow", indent=2)
