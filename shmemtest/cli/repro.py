"""Implements `repro`: it confirms a failure, shrinks it, and writes it as a program."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from rich.console import Console
from rich.text import Text

from shmemtest.backends.registry import open_backend
from shmemtest.cli.arguments import Given, run_options_from, settings_from
from shmemtest.config.expectations import Listed, read_expectations, shipped_expectations
from shmemtest.errors import Exit, Unavailable
from shmemtest.execute.execution import Setup
from shmemtest.execute.interrupts import catch_interrupts, uninterrupted
from shmemtest.fuzz.steering import Steering
from shmemtest.report import terminal
from shmemtest.report.console import STYLES, new_console, say, say_output
from shmemtest.report.progress import ProgressLine
from shmemtest.repro.bundle import Bundle
from shmemtest.repro.folder import check_folder
from shmemtest.repro.installation import anchored
from shmemtest.repro.shrink import Finding, Shrinker
from shmemtest.repro.usage import Unprintable
from shmemtest.results.records import FAILURES, Report, Result
from shmemtest.suite.factory import case_from
from shmemtest.suite.tester import Case
from shmemtest.text import counted, printable
from shmemtest.triage.beneath import with_layer_at_fault
from shmemtest.triage.judging import case_arguments
from shmemtest.triage.reference_check import doubts_about_tester

_SHOWN_LINES = 4
_TESTED = ("pass", *FAILURES)


class _Narrator(ProgressLine):
    """A progress line that can also print what the search has found."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._account = console

    def say(self, text: str, style: str = "", indent: int = 0) -> None:
        self.clear()
        say(self._account, text, style, indent)

    def case(self, label: str, case_id: str, style: str) -> None:
        self.clear()
        self._account.print(Text(f"{label} ", style) + Text(printable(case_id)), soft_wrap=True)

    def finding(self, finding: Finding) -> None:
        result, runs = finding.result, counted(len(finding.results), "run")
        self.case(result.status.upper(), result.id, STYLES[result.status])
        if finding.failures:
            self.say(result.message, indent=2)
            rate = f"It failed in {finding.rate}"
            self.say(rate + (": intermittent." if finding.intermittent else "."), indent=2)
        else:
            self.say(f"It passed in {runs}: nothing to shrink.", indent=2)
            self.say("A rare failure may need more --tries.", "dim", indent=2)


class _ReproSearch:
    """Shrinks a failure. It always holds the simplest one so far, so an interrupt loses nothing."""

    def __init__(self, case: Case, narrator: _Narrator, given: Given) -> None:
        self._narrator, self._tries, self._budget = narrator, given["tries"], given["budget"]
        self.first = self.best = Finding(case)
        self.interrupted = False

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """An interrupt ends only the body, provided that there is a result to write."""
        try:
            yield
        except KeyboardInterrupt:
            if not self.best.results or self.best.result.status not in _TESTED:
                raise
            self.interrupted = True

    def find(self, shrinker: Shrinker, listed: Listed) -> None:
        result = shrinker.examine(self.first, self._tries).result
        if result.status not in _TESTED:
            raise Unavailable(f"{result.id} is {result.status}: {result.message}")
        self._narrator.finding(self.first)
        if self.first.failures and self._budget:
            self._shrink(shrinker, listed)

    def _shrink(self, shrinker: Shrinker, listed: Listed) -> None:
        """A new defect must stay new, and a listed one must stay the same."""
        narrator, started, trail = self._narrator, time.monotonic(), []
        known = listed.excusing(self.first.result)

        def admits(case: Case, failure: Result) -> bool:
            if not known:
                return steering.admits(case, failure)
            return any(
                e.reason == known.reason and e.excuses(failure) for e in listed.matching(failure)
            )

        steering = Steering(listed, shrinker.contract)
        if known:
            narrator.say(f"It is known: {known.describe()}", indent=2)
        for step in shrinker.steps(self.first, self._budget, admits):
            self.best = step
            narrator.case("  also fails:", step.case.id, "dim")
            trail.append(step)
        seconds = time.monotonic() - started
        tried = f"Tried {counted(shrinker.tried, 'plainer case')} in {seconds:.0f} s"
        if shrinker.out_of_time:
            tried += "; a larger --budget may go further"
        narrator.say(f"{tried}.")
        self.best = shrinker.confirm(self.first, trail, self._tries)
        if self.best is not self.first:
            narrator.finding(self.best)

    def bundles(self, make: Callable[[Finding], Bundle]) -> list[Bundle]:
        """Returns the candidate programs, the shortest first.

        Shrinking can make a race rarer, so for a race the original case comes last.
        """
        bundles = [make(self.best)]
        if not self.interrupted:
            with suppress(Unprintable):
                bundles[:0] = bundles[0].shorter()
        if self.best is not self.first and self.best.intermittent:
            with suppress(Unprintable):
                bundles.append(make(self.first))
        return bundles

    def verify(self, bundles: list[Bundle]) -> Bundle:
        """Picks the first program that fails as its case does, or else the first uncut one."""
        with self.interruptible():
            for number, bundle in enumerate(() if self.interrupted else bundles):
                if number:
                    self._narrator.say("Its program shows nothing; trying a longer one.")
                bundle.verify(self._tries, self._narrator.progress)
                if bundle.matches or not bundle.trials:
                    break
        chosen = max(
            bundles, key=lambda bundle: (bool(bundle.matches), not bundle.matches and bundle.whole)
        )
        with self.interruptible():
            if not self.interrupted:
                chosen.find_needed_variables(self._narrator.progress)
        return chosen


def reproduce(given: Given) -> Exit:
    catch_interrupts()
    case, options, folder = case_from(given["case"]), run_options_from(given), given["output"]
    check_folder(folder)
    known = read_expectations(given["expect"]) if given["expect"] else shipped_expectations()
    settings = anchored(settings_from(given))
    console = new_console()
    narrator = _Narrator(console)
    search, doubts = _ReproSearch(case, narrator, given), []
    try:
        with ExitStack() as opened:
            backend = opened.enter_context(closing(open_backend(given["backend"], settings)))
            library = backend.probe()
            setup = Setup(backend, library, options)
            terminal.print_heading(console, Report(setup.environment()))
            with search.interruptible():
                listed = known.applying(setup.environment())
                search.find(Shrinker(setup, narrator.progress), listed)
                if search.first.failures:
                    doubts = doubts_about_tester(setup, case, options.seed)
                for warning in doubts:
                    narrator.say(warning, "yellow")
                for told in with_layer_at_fault(setup, [search.best.result], narrator.progress):
                    search.best.results[search.best.results.index(search.best.result)] = told
                    narrator.say(told.details[-1], indent=2)
            with search.interruptible(), uninterrupted():
                bundles = search.bundles(
                    lambda found: Bundle.of(found, backend, library, options, " ".join(doubts))
                )
                opened.close()  # the program may need its device
        bundle = search.verify(bundles)
    except Unprintable as reason:
        raise Unavailable(f"no program for this case: {reason}") from None
    finally:
        narrator.clear()
    with uninterrupted():
        words = case_arguments(setup, bundle.finding.case, options.seed)
        bundle.write(folder, f"shmemtest repro {words}")
    lines = counted(bundle.source.count("\n"), "line")
    scripts = ", ".join(name for name in bundle.program_files() if name != bundle.filename)
    narrator.say(f"Wrote {folder / bundle.filename} ({lines}), {scripts} and README.md.", "bold")
    as_case = bundle.matches or bundle.recipe.foreign
    narrator.say(bundle.verdict, "" if as_case else "yellow")
    say_output(console, bundle.output, _SHOWN_LINES)
    for warning in filter(None, (bundle.needed_variables.warning, library.caveat)):
        narrator.say(warning, "yellow")
    if search.interrupted:
        raise KeyboardInterrupt
    if bundle.finding.failures:
        return Exit.FAILED
    return Exit.OK if as_case else Exit.UNTESTED
