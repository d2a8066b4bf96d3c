"""Describes testers and backends, for the commands `list` and `backends`."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

from rich.text import Text

from shmemtest.backends.base import Backend, Library, stack_text
from shmemtest.errors import Unavailable, Unusable
from shmemtest.plan.routines import DEVICE_LEVELS, LEVELS
from shmemtest.report.console import new_console, new_table, say, say_output
from shmemtest.suite.axes import format_value, meaning_of
from shmemtest.suite.chapters import CHAPTERS, OTHER, chapter_of
from shmemtest.suite.tester import Case, Tester
from shmemtest.text import printable, some

if TYPE_CHECKING:
    from shmemtest.execute.diagnosis import Diagnosis

_OUTPUT_LINES = 12


def levels_text(levels: Iterable[str]) -> str:
    text = " ".join(levels)
    return "all" if text == " ".join(LEVELS) else text.replace(" ".join(DEVICE_LEVELS), "device")


def by_chapter(testers: Iterable[Tester]) -> dict[str, list[Tester]]:
    found: dict[str, list[Tester]] = {chapter: [] for chapter in (*CHAPTERS, OTHER)}
    for tester in testers:
        found[chapter_of(tester)].append(tester)
    return {chapter: own for chapter, own in found.items() if own}


def print_chapters(testers: Iterable[Tester]) -> None:
    """Counts each chapter's testers at each level."""
    console, table = new_console(), new_table("Chapter", "Covers", "Testers", *LEVELS, left=2)
    for chapter, own in by_chapter(testers).items():
        counts = [len(own), *(sum(level in each.levels for each in own) for level in LEVELS)]
        covers = CHAPTERS.get(chapter) or some(each.name for each in own)
        table.add_row(Text(chapter, "bold"), printable(covers), *(str(n or "-") for n in counts))
    console.print(table)
    say(
        console,
        "\n`shmemtest list CHAPTER` describes its testers, and `list --testers` all.",
        "dim",
    )


def print_testers(testers: Iterable[Tester]) -> None:
    console = new_console()
    for chapter, own in by_chapter(testers).items():
        table = new_table(f"Chapter {chapter}", "Levels", "Checks that", left=3)
        table.columns[0].no_wrap, table.columns[1].max_width = True, 13
        for tester in own:
            name = Text(printable(tester.name), "bold") + ("*" if tester.timings else "")
            table.add_row(name, levels_text(tester.levels), printable(tester.summary))
        console.print(table)
        console.print()
    say(console, "* also timed. The device levels are thread, wave and wg.", "dim")
    say(console, "`shmemtest list NAME` prints a tester's cases; add --axes for its axes.", "dim")


def tester_record(tester: Tester, only: Collection[str] = ()) -> dict[str, Any]:
    """Describes a tester and its axes, at the levels in `only` or else at all of them."""
    axes: dict[str, dict[str, Any]] = {}
    for level in [level for level in tester.levels if level in only] or tester.levels:
        for name, axis in tester.axes_at(level).items():
            blank = {"meaning": meaning_of(name, axis), "values": [], "levels": []}
            record = axes.setdefault(name, blank)
            record["values"] = list(dict.fromkeys((*record["values"], *axis.every())))
            record["levels"].append(level)
    facts = {"name": tester.name, "summary": tester.summary, "levels": tester.levels}
    return facts | {"chapter": chapter_of(tester), "timings": tester.timings, "axes": axes}


def case_record(case: Case) -> dict[str, Any]:
    facts = {"id": case.id, "tester": case.tester.name, "level": case.level, "pes": case.pes}
    return facts | {"axes": case.values}


def print_axes(testers: Iterable[Tester], only: Collection[str]) -> None:
    console = new_console()
    for tester in testers:
        say(console, f"{tester.name} ({levels_text(tester.levels)})", "bold")
        say(console, tester.summary, indent=2)
        axes = tester_record(tester, only)["axes"]
        levels = {level for axis in axes.values() for level in axis["levels"]}
        for name, axis in axes.items():
            where = (
                f" ({levels_text(axis['levels'])} only)" if set(axis["levels"]) != levels else ""
            )
            say(console, f"{name}: {', '.join(map(format_value, axis['values']))}", indent=4)
            if meaning := (axis["meaning"] + where).strip():
                say(console, meaning, "dim", indent=8)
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
    if backend and with_options:
        for key, text in backend.options.items():
            say(console, f"--option {key}=...: {text}", indent=4)


def print_diagnosis(name: str, library: Library, found: "Diagnosis") -> None:
    console, well = new_console(), found.party == "shmemtest"
    status = Text("all is well", "green") if well else Text(f"the {found.party} is at fault", "red")
    console.print(Text(f"{printable(name)}: ", "bold") + status)
    say(console, found.text, indent=2)
    say_output(console, found.output, _OUTPUT_LINES)
    if library.caveat:
        say(console, library.caveat, "yellow", indent=2)
