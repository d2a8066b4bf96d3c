"""The end of a command: it compares, writes and prints a report, and picks the exit code."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from shmemtest.cli.arguments import Given, parse_tolerance
from shmemtest.errors import BadInput, Exit
from shmemtest.execute.interrupts import uninterrupted
from shmemtest.report import files, terminal
from shmemtest.report.compare import DEFAULT_TOLERANCE, Comparison, compare, to_time_again
from shmemtest.report.console import new_console
from shmemtest.report.limits import doubt_slow_pairs
from shmemtest.report.progress import ProgressLine
from shmemtest.results.records import Report
from shmemtest.suite.files import is_file
from shmemtest.text import printable

if TYPE_CHECKING:
    from shmemtest.config.expectations import Expectations

_FORMATS = ("write_expect", "json", "csv", "junit", "markdown", "html")
_STANDARD_OUTPUT = (files.STDOUT, Path("/dev/stdout"))


class Gate:
    """Holds a command's baseline, known failures and output paths, and concludes its report.

    The constructor reads and checks those files, so that a wrong one is found before the run.
    Modules that only some options need are imported late, to keep a plain run's start quick.
    """

    def __init__(
        self, given: Given, inputs: Iterable[Path] = (), lists: Iterable[Path] = ()
    ) -> None:
        """No output may replace one of the `inputs`. Only --write-expect may add to `lists`."""
        self.code = Exit.OK
        self._given, self._tolerance = given, DEFAULT_TOLERANCE
        if given["tolerance"] is not None:
            self._tolerance = parse_tolerance(given["tolerance"])
        self._paths = {name: path for name in _FORMATS if (path := given.get(f"{name}_path"))}
        piped = [name for name, path in self._paths.items() if path in _STANDARD_OUTPUT]
        if piped[1:]:
            raise BadInput("only one report can go to `-`, the standard output")
        self.console = new_console(stderr=bool(piped))
        self._baseline: Report | None = None
        self.expectations: Expectations | None = None
        if given.get("baseline"):
            from shmemtest.report.reading import read_report

            self._baseline = read_report(given["baseline"])
        if given.get("expect") is not None:
            from shmemtest.config.expectations import read_expectations

            self.expectations = read_expectations(given["expect"])
            inputs = (*inputs, self.expectations.path)
        self._check_paths(filter(None, (*inputs, given.get("baseline"))), lists)

    def _check_paths(self, inputs: Iterable[Path], lists: Iterable[Path]) -> None:
        read = "it is one of this command's inputs"
        taken, listing = {path.resolve(): read for path in inputs}, {p.resolve() for p in lists}
        for name, path in self._paths.items():
            files.check_writable(path)
            if is_file(str(path)):
                raise BadInput(f"cannot write {path}: a name that ends in .py is a file of testers")
            if files.is_stream(path):
                continue
            if (target := path.resolve()) in taken or (
                target in listing and name != "write_expect"
            ):
                raise BadInput(f"cannot write {path}: {taken.get(target, read)}")
            taken[target] = "two options name it"
            if name == "write_expect":
                from shmemtest.config.updating import check_updatable

                check_updatable(path)

    def progress(self) -> ProgressLine:
        return ProgressLine(self.console if self._given.get("verbose") else None)

    def compare(self, report: Report) -> Comparison | None:
        if self._baseline is None:
            return None
        return compare(self._baseline, report, self._tolerance, strict=self._given["strict"])

    def to_time_again(self, report: Report) -> set[str]:
        """The cases in one section's report that need another launch to be judged."""
        timed = any(result.measurement for result in report.results)
        found = self.compare(report) if timed else None
        return to_time_again(found, report) if found else set()

    def verdict(self, report: Report, comparison: Comparison | None = None) -> Exit:
        allowed = self._given.get("allow_unavailable", False)
        codes = {report.exit_code(allow_unavailable=allowed)}
        codes.add(Exit.OK if report.complete else Exit.UNTESTED)
        codes.add(comparison.exit_code() if comparison else Exit.OK)
        return Exit.FAILED if Exit.FAILED in codes else max(codes)

    def conclude(self, report: Report, *, headed: bool = False) -> Exit:
        """Writes and prints the report. `headed` says that its heading is printed already."""
        doubt_slow_pairs(report)
        comparison = self.compare(report)
        with self.saving(report, comparison, self.verdict(report, comparison)):
            terminal.print_report(self.console, report, self._baseline, headed=headed)
            if comparison:
                terminal.print_comparison(self.console, comparison)
        return self.code

    @contextmanager
    def saving(self, report: Report, comparison: Comparison | None, code: Exit) -> Iterator[None]:
        """Writes the output files, runs the body, and then prints any remarks on those files.

        If one cannot be written, the others still are, and `self.code` is not 0.
        """
        self.code, remarks = code, []
        with uninterrupted():
            for name, path in self._paths.items():
                try:
                    if name == "write_expect":
                        remarks += _update_list(path, report)
                    else:
                        text = _rendered(name, report, comparison, code)
                        files.write_atomically(path, text.encode())
                except Exception as error:
                    cause = error if isinstance(error, BadInput) else repr(error)
                    remarks.append(f"cannot write {path}: {getattr(error, 'strerror', cause)}")
                    self.code = code or Exit.UNTESTED
        try:
            yield
        finally:
            for remark in remarks:
                click.echo(printable(f"shmemtest: {remark}"), err=True)


def _update_list(path: Path, report: Report) -> list[str]:
    if not (report.complete and report.results):  # patterns need the passes, too
        return [f"{path} was not written, since the run is incomplete or empty"]
    from shmemtest.config.updating import updated

    content, remarks = updated(None if files.is_stream(path) else path, report)
    files.write_atomically(path, content)
    return remarks


def _rendered(name: str, report: Report, comparison: Comparison | None, code: Exit) -> str:
    if name == "junit":
        from shmemtest.report.junit import junit

        return junit(report, comparison, code)
    if name == "csv":
        from shmemtest.report.spreadsheet import csv_text

        return csv_text(report)
    if name == "markdown":
        from shmemtest.report.pages import markdown

        return markdown(report, comparison, code)
    if name == "html":
        from shmemtest.report.pages import html

        return html(report, comparison, code)
    return files.json_text(report)
