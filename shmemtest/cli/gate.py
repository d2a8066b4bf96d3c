"""How every command with a report ends: it compares, writes, prints and gives its verdict."""

from pathlib import Path
from typing import TYPE_CHECKING

from shmemtest.cli.arguments import Given, parse_tolerance
from shmemtest.errors import BadInput, Exit
from shmemtest.report import files, terminal
from shmemtest.report.compare import DEFAULT_TOLERANCE, Comparison, compare
from shmemtest.run.interrupts import uninterrupted
from shmemtest.suite.result import Report

if TYPE_CHECKING:
    from shmemtest.config.expectations import Expectations

_FORMATS = ("json", "junit", "markdown", "html", "write_expect")


class Gate:
    """It reads and checks its files when made, so that a wrong one costs no run.

    What only some commands need is imported late, to keep a plain run's start quick.
    """

    def __init__(self, given: Given, inputs: tuple[Path, ...] = ()) -> None:
        self.console = terminal.new_console()
        self._given, self._tolerance = given, DEFAULT_TOLERANCE
        if given["tolerance"] is not None:
            self._tolerance = parse_tolerance(given["tolerance"])
        self._paths = {name: path for name in _FORMATS if (path := given.get(f"{name}_path"))}
        self._check_paths(inputs)
        self._baseline: Report | None = None
        self.expectations: Expectations | None = None
        if given.get("baseline"):
            from shmemtest.report.reading import read_report

            self._baseline = read_report(given["baseline"])
        if given.get("expect") is not None:
            from shmemtest.config.expectations import read_expectations

            self.expectations = read_expectations(given["expect"])

    def _check_paths(self, inputs: tuple[Path, ...]) -> None:
        read = filter(None, (*inputs, self._given.get("baseline"), self._given.get("expect")))
        taken = {Path(path).resolve(): "it is one of this command's inputs" for path in read}
        for path in self._paths.values():
            files.check_writable(path)
            if path.resolve() in taken and not files.is_stream(path):
                raise BadInput(f"cannot write {path}: {taken[path.resolve()]}")
            taken[path.resolve()] = "two options name it"

    def compare(self, report: Report) -> Comparison | None:
        if self._baseline is None:
            return None
        return compare(self._baseline, report, self._tolerance, strict=self._given["strict"])

    def verdict(self, report: Report, comparison: Comparison | None = None) -> Exit:
        allowed = self._given.get("allow_unavailable", False)
        codes = {report.exit_code(allow_unavailable=allowed)}
        codes.add(Exit.OK if report.complete else Exit.UNTESTED)
        codes.add(comparison.exit_code() if comparison else Exit.OK)
        return Exit.FAILED if Exit.FAILED in codes else max(codes)

    def conclude(self, report: Report, *, headed: bool = False) -> Exit:
        comparison = self.compare(report)
        self.save(report, comparison)
        terminal.print_report(self.console, report, headed=headed)
        if comparison:
            terminal.print_comparison(self.console, comparison)
        return self.verdict(report, comparison)

    def save(
        self, report: Report, comparison: Comparison | None = None, code: Exit | None = None
    ) -> None:
        code = self.verdict(report, comparison) if code is None else code
        with uninterrupted():
            for name, path in self._paths.items():
                if name == "write_expect" and not (report.complete and report.results):
                    continue  # part of the failures must not replace a list of them all
                files.write_atomically(path, _rendered(name, report, comparison, code))


def _rendered(name: str, report: Report, comparison: Comparison | None, code: Exit) -> str:
    if name == "junit":
        from shmemtest.report.junit import junit

        return junit(report, comparison)
    if name == "markdown":
        from shmemtest.report.pages import markdown

        return markdown(report, comparison, code)
    if name == "html":
        from shmemtest.report.pages import html

        return html(report, comparison, code)
    if name == "write_expect":
        from shmemtest.config.drafting import draft

        return draft(report)
    return files.json_text(report)
