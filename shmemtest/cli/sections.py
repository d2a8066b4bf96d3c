"""Runs a command's sections, and passes their report to the gate.

`run`, `bench`, `fuzz`, `matrix` and `--rerun-failed` all take this path.
"""

import gc
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from hashlib import blake2b
from math import inf

from shmemtest.backends.base import Backend, Library
from shmemtest.backends.installed import installed_backends
from shmemtest.backends.registry import open_backend
from shmemtest.backends.variables import recorded
from shmemtest.cli.arguments import (
    Given,
    command_line,
    parse_duration,
    parse_shard,
    typed_parameters,
)
from shmemtest.cli.gate import Gate
from shmemtest.config.sections import Section
from shmemtest.errors import BadInput, Exit, Unavailable, Unusable
from shmemtest.execute.execution import Setup
from shmemtest.execute.interrupts import catch_interrupts, hold_interrupts, uninterrupted
from shmemtest.execute.options import RunOptions
from shmemtest.report import terminal
from shmemtest.report.console import say
from shmemtest.report.limits import enforce
from shmemtest.report.merge import join
from shmemtest.results.records import FAILURES, Report
from shmemtest.suite.factory import testers
from shmemtest.suite.selection import Selection, in_shard, select
from shmemtest.suite.tester import Case
from shmemtest.text import some
from shmemtest.triage.asked import asked_coverage
from shmemtest.triage.known_failures import KnownList
from shmemtest.triage.run import Run

Work = tuple[Report, Callable[[], object]]
"""A report that is valid at every moment, and the function that fills it."""


def cases_for(selection: Selection, library: Library, launcher: str | None = None) -> list[Case]:
    """Lists the selected cases for a library. `launcher` is the user's own, if there is one."""
    contract = library.contract
    cases = select(selection, contract.levels, contract, launched_by_user=bool(launcher))
    if library.timed == "none" and not selection.bench:
        return [case for case in cases if not case.timed] or cases
    return cases


class SectionRunner:
    """Opens each section's backend, lists the cases, and then runs the sections in turn.

    A command that differs from `run` overrides `list_cases`, `start`, `known_list` or `gaps`.
    """

    def __init__(self, sections: Sequence[Section], gate: Gate, given: Given) -> None:
        self.sections, self.gate, self.progress = sections, gate, gate.progress()
        self.opened: dict[Section, tuple[Backend, Library] | Unavailable] = {}
        self._shard, self._strict = parse_shard(given["shard"]), given["strict"]
        self._shards = ["/".join(map(str, self._shard))] if self._shard[1] > 1 else []
        self._duration = 0 if given["duration"] is None else parse_duration(given["duration"])
        self._jobs, self._budget = given.get("jobs", 1), inf
        if given.get("budget") is not None:
            if self._duration:
                raise BadInput(
                    "--budget ends a run early and --duration prolongs it; give only one"
                )
            self._budget = parse_duration(given["budget"], "--budget")
        self._started = time.monotonic()
        self._drafts = bool(given.get("write_expect_path"))
        self._plain = not sections[0].name  # a plain run's one section has no name
        self._reports: list[Report] = []
        self._unavailable: Unavailable | None = None  # what last kept a section from running

    def list_cases(self) -> None:
        """Fills in the cases of each cell."""
        for section, opened in self.opened.items():
            if not isinstance(opened, Unavailable):
                for cell in section.cells:
                    cell.cases = cases_for(cell.selection, opened[1], section.settings.launcher)

    def start(self, section: Section, setup: Setup) -> Work:
        run = Run(setup, self.progress.progress, for_drafting=self._drafts)

        def fill() -> None:
            listed = self.known_list(section, run.report)
            run.fill(section.cases, listed, self.progress.result, self.gate.to_time_again)

        return run.report, fill

    def known_list(self, section: Section, report: Report) -> KnownList:
        """Known failures are excused as they come, so that they do not trip --fail-fast."""
        if not section.expectations:
            return KnownList()
        return section.expectations.applying(report.environment)

    def gaps(self, report: Report) -> Iterable[str]:
        """Says what the results leave unanswered. Any such gap makes the report incomplete."""
        return ()

    def keep_shard(self) -> None:
        for cell in (cell for section in self.sections for cell in section.cells):
            cell.cases = [case for case in cell.cases if in_shard(case.id, self._shard)]

    def run(self) -> Exit:
        gc.freeze()  # all is imported now, and none of it is garbage
        finished = False
        try:
            catch_interrupts()
            with ExitStack() as stack:
                closers = self._open_backends(stack)
                self.list_cases()
                self.keep_shard()
                for section in self.sections:
                    report = self._run_section(section)
                    failed = any(result.status in FAILURES for result in report.results)
                    if section is self.sections[-1] or (failed and section.options.fail_fast):
                        break
                    if section in closers:  # a long sweep must not keep a daemon for each setup
                        closers[section].close()
                finished = True
        except KeyboardInterrupt:
            pass
        finally:
            hold_interrupts()  # the report is moments away
            self.progress.clear()
        report = self._whole_report()
        report.complete &= finished
        if self._plain and self._unavailable:  # one line says it all, so no tables are printed
            with self.gate.saving(report, None, self.gate.verdict(report)):
                if not report.complete:
                    raise self._unavailable
                say(self.gate.console, f"Skipped: {self._unavailable}", "yellow")
            return self.gate.code
        code = self.gate.conclude(report, headed=self._plain)
        return code if finished else Exit.INTERRUPTED

    def _open_backends(self, stack: ExitStack) -> dict[Section, ExitStack]:
        """Opens one backend for all sections that differ only in seeds and the like.

        It returns what closes each backend, by the last section that uses it.
        """
        sharing: dict[str, list[Section]] = {}
        for section in self.sections:
            key = repr((section.backend, section.settings, [c.selection for c in section.cells]))
            sharing.setdefault(key, []).append(section)
        closers = {}
        for users in sharing.values():
            closer = closers[users[-1]] = stack.enter_context(ExitStack())
            try:
                backend = open_backend(users[0].backend, users[0].settings)
                closer.enter_context(closing(backend))
                self.opened |= dict.fromkeys(users, (backend, backend.probe()))
            except Unavailable as reason:
                self.opened |= dict.fromkeys(users, reason)
        return closers

    def _run_section(self, section: Section) -> Report:
        """Runs one section. Its report is kept from the start, so an interrupt loses no result."""
        opened = self.opened[section]
        if isinstance(opened, Unavailable):
            self._reports.append(report := _empty_report(section))
            self._unavailable = opened
            skipped = section.allow_unavailable and not isinstance(opened, Unusable)
            _note_untested(section, report, opened, skipped=skipped)
            return report
        options = self._options_for(section)
        report, fill = self.start(section, Setup(*opened, options))
        _record_request(report, section)
        report.shards = self._shards
        self._reports.append(report)
        self.progress.setup = section.name if len(self.sections) > 1 else ""
        if self._plain:
            terminal.print_heading(self.gate.console, report)
            if "backend" not in typed_parameters():
                self._mention_real_libraries()
        try:
            fill()
            # Beside other sections, one that checked nothing would not show in the exit code.
            # A shard, though, may get only unsupported cases by chance.
            statuses = {result.status for result in report.results}
            if statuses == {"unsupported"} and not (self._plain or self._shards):
                reason = "every case is unsupported"
                _note_untested(section, report, reason, skipped=section.allow_unavailable)
        except Unavailable as error:
            self._unavailable = error
            _note_untested(section, report, error, skipped=False)
        finally:
            with uninterrupted():
                self._judge(section, report, opened[1])
        return report

    def _mention_real_libraries(self) -> None:
        if choices := " or ".join(f"--backend {name}" for name in installed_backends()):
            text = "This tests shmemtest's own reference library. To test the one installed here"
            say(self.gate.console, f"{text}, add {choices}.", "yellow")

    def _options_for(self, section: Section) -> RunOptions:
        """Each section gets an equal share of the duration, and of what is left of the budget."""
        to_come = len(self.sections) - self.sections.index(section)
        return replace(
            section.options,
            duration=self._duration / len(self.sections),
            budget=(self._budget - (time.monotonic() - self._started)) / to_come,
            jobs=self._jobs,
        )

    def _judge(self, section: Section, report: Report, library: Library) -> None:
        """Applies the limits on timings, notes what never ran, and marks known failures."""
        for cell in section.cells:
            if any(cell.limits):
                enforce(cell.limits, report, {case.id for case in cell.cases}, strict=self._strict)
        if report.whole and report.results and not section.allow_unavailable:
            selections = [cell.selection for cell in section.cells if not cell.skipped]
            report.coverage |= asked_coverage(
                report, library.contract, selections, section.cases, in_matrix=not self._plain
            )
        if section.expectations:
            section.expectations.mark(report)

    def _whole_report(self) -> Report:
        reports = self._reports or [_empty_report(self.sections[0])]
        if self._plain:
            report = reports[0]
        else:  # the sections are all in one shard, so they are not joined as shards are
            report = join([replace(each, shards=[]) for each in reports])
            gaps = list(self.gaps(report))
            if rest := self.sections[len(self._reports) :]:
                gaps.insert(0, f"Stopped before {some(section.name for section in rest)}.")
            report.notes += gaps
            report.complete &= not gaps
        report.shards = self._shards
        return report


def _empty_report(section: Section) -> Report:
    if section.name:
        return Report({"backend": section.backend, "setup": section.name})
    return Report({"backend": section.backend, "seed": section.options.seed})


def _note_untested(section: Section, report: Report, reason: object, *, skipped: bool) -> None:
    report.complete = skipped
    text = f"{section.name}: {reason}" if section.name else reason
    report.notes.append(f"{'Skipped' if skipped else 'Not tested'}: {text}")


def _record_request(report: Report, section: Section) -> None:
    """Adds to the report's environment what the user asked for."""
    if section.name:
        report.environment["setup"] = section.name
    selections = [replace(cell.selection, shard=(1, 1)) for cell in section.cells]
    asked = sorted({each.key for each in selections})
    if any(each.is_whole for each in selections):
        report.environment["whole_suite"] = True
    report.environment |= {
        "command": command_line(),
        "selection": blake2b(str(asked).encode(errors="replace"), digest_size=6).hexdigest(),
        "bench": section.options.bench,
        "iterations": section.options.iterations,
    }
    # A preload belongs to no library, but the PEs inherit it, and it may replace any routine.
    if (preload := os.environ.get("LD_PRELOAD")) and "LD_PRELOAD" not in section.settings.env:
        report.environment["inherited"] |= recorded({"LD_PRELOAD": preload})
    if files := {name: tester.file for name, tester in testers().items() if tester.file}:
        report.environment["tester_files"] = files
