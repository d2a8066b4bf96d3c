"""Lays out the view of a report as Markdown and as HTML. A template escapes all that it prints."""

import re
from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from textwrap import indent

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from shmemtest.errors import Exit
from shmemtest.report import curves, pairs
from shmemtest.report.case_list import case_list
from shmemtest.report.compare import Comparison
from shmemtest.report.view import ReportView, change_groups, overflow
from shmemtest.results.records import Report
from shmemtest.text import counted, printable, without_folders

_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\.|^[#+=-]"
)
_LONGEST_TEXT = 600


class _Markdown(str):
    """Text that is Markdown already, and needs no further escaping."""


def _one_line(value: object) -> str:
    text = without_folders(" ".join(printable(str(value)).split()))
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


def _as_text(value: object) -> str:
    return value if isinstance(value, _Markdown) else _MARKUP.sub(r"\\\g<0>", _one_line(value))


def _as_code(value: object) -> _Markdown:
    text = _one_line(value)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return _Markdown(f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`")


def _as_block(text: str) -> _Markdown:
    """A command in a fenced block within a list item, whole, so that it can be pasted."""
    text = printable(text)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return _Markdown(indent(f"{fence}sh\n{text}\n{fence}", "    "))


def _render(
    template: str,
    finalize: Callable[[object], str],
    report: Report,
    comparison: Comparison | None,
    **variables: object,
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
    environment.filters |= {"code": _as_code, "counted": counted, "overflow": overflow}
    environment.filters |= {"block": _as_block, "thousands": "{:,}".format}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(
        view=ReportView(report, comparison.old if comparison else None),
        comparison=comparison,
        change_groups=change_groups(comparison) if comparison else [],
        **variables,
    )


def markdown(report: Report, comparison: Comparison | None, code: Exit) -> str:
    section = _Markdown("###" if report.setups else "##")
    return _render("summary.md.j2", _as_text, report, comparison, code=code, section=section)


def html(report: Report, comparison: Comparison | None, code: Exit) -> str:
    script = (Path(__file__).with_name("templates") / "page.js").read_text()
    return _render(
        "page.html.j2",
        lambda value: value if isinstance(value, Markup) else printable(str(value)),
        report,
        comparison,
        code=code,
        charts=list(curves.charts(report, comparison)),
        curves=curves,
        pairs=pairs,
        cases=case_list(report),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
