"""What `repro` does."""

import shlex
import time
from contextlib import closing

from rich.console import Console
from rich.text import Text

from shmemtest.cli.arguments import Given, backend_from, run_options_from
from shmemtest.errors import Exit, Unavailable
from shmemtest.report import terminal
from shmemtest.report.progress import ProgressLine
from shmemtest.repro.bundle import Bundle, check_folder
from shmemtest.repro.shrink import Finding, Shrinker
from shmemtest.repro.usage import Unprintable
from shmemtest.run.interrupts import catch_interrupts, uninterrupted
from shmemtest.run.supervisor import backend_arguments, environment
from shmemtest.suite.registry import parse_case
from shmemtest.suite.result import FAILURES, Report
from shmemtest.text import counted, printable

_SHOWN_LINES = 4


class _Narrator(ProgressLine):
    """Progress, and between its lines an account of what was found."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._account = console

    def say(self, text: str, style: str = "", indent: int = 0) -> None:
        self.clear()
        terminal.say(self._account, text, style, indent)

    def case(self, label: str, case_id: str, style: str) -> None:
        self.clear()
        self._account.print(Text(f"{label} ", style) + Text(printable(case_id)), soft_wrap=True)

    def finding(self, finding: Finding) -> None:
        result, runs = finding.result, len(finding.results)
        self.case(result.status.upper(), result.id, terminal.STYLES[result.status])
        if finding.failures:
            self.say(result.message, indent=2)
            rate = f"It failed in {finding.rate}"
            self.say(rate + (": intermittent." if finding.failures < runs else "."), indent=2)
        else:
            self.say(f"It passed in {counted(runs, 'run')}: nothing to shrink.", indent=2)


def reproduce(given: Given) -> Exit:
    catch_interrupts()
    case, options, folder = parse_case(given["case"]), run_options_from(given), given["output"]
    check_folder(folder)
    console = terminal.new_console()
    narrator = _Narrator(console)
    try:
        with closing(backend_from(given)) as backend:
            library = backend.probe()
            terminal.print_heading(console, Report(environment(backend, library, options)))
            shrinker = Shrinker(backend, library, options, narrator)
            finding = shrinker.examine(case, given["tries"])
            if finding.result.status not in ("pass", *FAILURES):
                raise Unavailable(f"{case.id} is {finding.result.status}: {finding.result.message}")
            narrator.finding(finding)
            if finding.failures and given["budget"]:
                finding = _shrunk(shrinker, finding, narrator, given)
            bundle = Bundle.of(finding, backend, library, options)
            words = ["shmemtest", "repro", finding.case.id, *backend_arguments(backend, options)]
        bundle.verify(given["tries"], narrator)  # once the backend has let go of the device
    except Unprintable as reason:
        raise Unavailable(f"no program for this case: {reason}") from None
    finally:
        narrator.clear()
    with uninterrupted():
        bundle.write(folder, shlex.join(words))
    lines = counted(bundle.source.count("\n"), "line")
    narrator.say(f"Wrote {folder / bundle.filename} ({lines}), run.sh and README.md.", "bold")
    as_case = bundle.matches or not bundle.trials
    narrator.say(bundle.verdict, "" if as_case else "yellow")
    for line in bundle.output.splitlines()[:_SHOWN_LINES]:
        console.print(Text(f"  | {line}", "dim"), no_wrap=True, overflow="ellipsis")
    if finding.failures:
        return Exit.FAILED
    return Exit.OK if as_case else Exit.UNTESTED


def _shrunk(shrinker: Shrinker, start: Finding, narrator: _Narrator, given: Given) -> Finding:
    started, trail = time.monotonic(), []
    for case in shrinker.steps(start, given["budget"]):
        narrator.case("  also fails:", case.id, "dim")
        trail.append(case)
    tried = f"Tried {counted(shrinker.tried, 'plainer case')} in {time.monotonic() - started:.0f} s"
    narrator.say(tried + ("; a larger --budget may go further." if shrinker.out_of_time else "."))
    finding = shrinker.confirm(start, trail, given["tries"])
    if finding is not start:
        narrator.finding(finding)
    return finding
