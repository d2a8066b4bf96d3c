"""`shmemtest selftest`: shows that the testers catch every injected fault."""

from fnmatch import fnmatchcase
from itertools import groupby
from typing import TYPE_CHECKING

import click

from shmemtest.errors import Exit, unknown

if TYPE_CHECKING:
    from shmemtest.backends.reference.faults import Fault


@click.command()
@click.argument("patterns", nargs=-1, metavar="[FAULT]...")
@click.option("--list", "only_list", is_flag=True, help="Describe the faults, and run nothing.")
@click.option(
    "--suite",
    type=click.Choice(("quick", "standard"), case_sensitive=False),
    default="standard",
    help="The cases to search. Default: standard.",
)
@click.option("--seed", type=int, default=1, metavar="N", help="Seeds data and schedules.")
@click.option("-v", "--verbose", is_flag=True, help="Show each failure, and how to rerun it.")
def selftest(
    patterns: tuple[str, ...], only_list: bool, suite: str, seed: int, verbose: bool
) -> Exit:
    """Show that each injected fault is caught.

    Breaks the simulated library in one way at a time, and searches the suite for a case that
    then fails. FAULT is a name or a glob; the default is all. Exits 1 if a fault survives.
    """
    from rich.text import Text

    from shmemtest.execute.interrupts import catch_interrupts
    from shmemtest.report.console import new_console, say
    from shmemtest.text import counted
    from shmemtest.triage.selftest import Search

    catch_interrupts()
    faults, console, search = _chosen(patterns), new_console(), Search(suite, seed)
    width, survivors = max(len(fault.name) for fault in faults), []
    for kind, alike in groupby(faults, lambda fault: fault.kind):
        say(console, kind, "bold")
        for fault in alike:
            if only_list:
                label = f"{fault.name} (sim only)" if fault.needs_delays else fault.name
                say(console, label, indent=2)
                say(console, fault.summary, "dim", indent=4)
                continue
            catch, tried = search.find(fault)
            line = Text(f"  {fault.name:{width}}  ")
            if catch is None:
                survivors.append(fault.name)
                console.print(line + Text(f"SURVIVED {counted(tried, 'case')}", "bold red"))
                continue
            how = f"{catch.status}, {catch.rule}" if catch.rule else catch.status
            console.print(line + Text("caught by ", "green") + f"{catch.tester} ({how})")
            if verbose:
                say(console, catch.message, "dim", indent=4)
                console.print(f"    {catch.rerun}", style="dim", soft_wrap=True)
    if not only_list:
        summary = f"\nCaught {len(faults) - len(survivors)} of {counted(len(faults), 'fault')}."
        say(console, summary, "bold red" if survivors else "bold green")
    return Exit.FAILED if survivors else Exit.OK


def _chosen(patterns: tuple[str, ...]) -> "list[Fault]":
    from shmemtest.backends.reference.faults import FAULTS, KINDS

    names: set[str] = set()
    for pattern in patterns or ("*",):
        matches = [name for name in FAULTS if fnmatchcase(name, pattern.lower())]
        if not matches:
            raise unknown("fault", pattern, FAULTS)
        names.update(matches)
    faults = [fault for fault in FAULTS.values() if fault.name in names]
    return [fault for kind in KINDS.values() for fault in faults if fault.kind == kind]
