"""The Markdown summary and the HTML page. Each template escapes all that it is given."""

import re
from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined

from shmemtest.errors import Exit
from shmemtest.report import curves, pairs, summary
from shmemtest.report.compare import KINDS, Comparison
from shmemtest.report.grid import by_setup
from shmemtest.report.histograms import bars
from shmemtest.report.merge import library_of
from shmemtest.results.records import Report
from shmemtest.text import counted, printable, without_folders
from shmemtest.triage.causes import causes

_VERDICTS = {Exit.OK: "As expected", Exit.FAILED: "Failed", Exit.UNTESTED: "Not fully tested"}
_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\.|^[#+=-]"
)
_LONGEST_TEXT = 600


class _Code(str):
    """Markdown that needs no further escaping."""


def _one_line(value: object) -> str:
    text = without_folders(" ".join(printable(str(value)).split()))
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


def _as_text(value: object) -> str:
    return value if isinstance(value, _Code) else _MARKUP.sub(r"\\\g<0>", _one_line(value))


def _as_code(value: object) -> _Code:
    text = _one_line(value)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return _Code(f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`")


def _render(
    template: str,
    finalize: Callable[[object], str],
    report: Report,
    comparison: Comparison | None,
    code: Exit,
) -> str:
    environment = Environment(
        loader=PackageLoader("shmemtest.report"),
        undefined=StrictUndefined,
        autoescape=".html" in template,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"code": _as_code, "counted": counted, "thousands": "{:,}".format}
    parts = {name: part for name, part in report.parts().items() if part.results}
    libraries = dict.fromkeys(library_of(part.environment) for part in parts.values())
    return environment.get_template(template).render(
        title=" and ".join(filter(None, libraries)) or "no library",
        verdict=_VERDICTS[code] + " (incomplete)" * (not report.complete),
        code=code,
        report=report,
        parts=parts,
        grid=by_setup(parts) if len(parts) > 1 else None,
        comparison=comparison,
        kinds=KINDS,
        summary=summary,
        bars=bars,
        causes=causes,
        curves=curves,
        pairs=pairs,
    )


def markdown(report: Report, comparison: Comparison | None, code: Exit) -> str:
    return _render("summary.md.j2", _as_text, report, comparison, code)


def html(report: Report, comparison: Comparison | None, code: Exit) -> str:
    return _render("page.html.j2", lambda value: printable(str(value)), report, comparison, code)
