"""What `--write-expect` makes of a file. It edits the text, so that a person's stays as it is."""

import codecs
from collections.abc import Sequence
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.nodes import Node, ScalarNode, SequenceNode

from shmemtest.config import document
from shmemtest.config.drafting import Draft, draft, in_our_words
from shmemtest.config.entry import Entry
from shmemtest.config.expectations import MAX_BYTES, SCHEMA, Expectations, parse_expectations
from shmemtest.errors import BadInput
from shmemtest.results.records import Report
from shmemtest.results.repeats import outcome

_FRESH = (
    "# Known failures. Put each reason in your own words, and mark races with `race: true`.\n"
    f"schema: {SCHEMA}\nexpect: []\n"
)
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_WIDTH = 100


def check_updatable(path: Path) -> None:
    try:
        _opened(path)
    except BadInput as error:
        raise BadInput(f"--write-expect adds only to an expectation file: {error}") from None


def updated(path: Path | None, report: Report) -> tuple[bytes, list[str]]:
    """The file with entries for the failures that it lacks, and remarks for the user."""
    text, encoding, known = _opened(path)
    path, stale = known.path, _contradicted(known, report)
    kept = list(known.entries)
    listing = _listing(path, text)[1]
    if isinstance(listing, SequenceNode) and not listing.flow_style:
        for entry, item in reversed(list(zip(known.entries, listing.value, strict=True))):
            if entry in stale and in_our_words(entry.reason) and (span := _untouched(text, item)):
                text = text[: span[0]] + text[span[1] :]
                kept.remove(entry)
    drafts = draft(report, Expectations(kept, path, known.outer))
    content = (_extended(path, text, drafts) if drafts else text).encode(encoding)
    written = parse_expectations(path, content).entries
    if len(written) != len(kept) + len(drafts):
        raise BadInput("its list is laid out in a way that cannot be added to")
    remarks = [
        f"{now.place} lists a case that passes now; remove or narrow that entry"
        for entry, now in zip(kept, written, strict=False)
        if entry in stale
    ]
    if removed := len(known.entries) - len(kept):
        remarks.append(f"{path.name}: drafted entries removed, as cases pass now: {removed:,}")
    return content, remarks


def _opened(path: Path | None) -> tuple[str, str, Expectations]:
    """Its text, its encoding and its entries. A file of comments alone gets a list."""
    content = document.read(path, MAX_BYTES) if path and path.exists() else b""
    path, encoding = path or Path("the list"), _WIDE.get(content[:2], "utf-8")
    if len(content) <= MAX_BYTES and document.compose(path, content) is None:
        text = content.decode(encoding)
        content = (text + "\n" * (text[-1:] not in "\n\ufeff") + _FRESH).encode(encoding)
    known = parse_expectations(path, content)
    return content.decode(encoding), encoding, known


def _contradicted(known: Expectations, report: Report) -> set[Entry]:
    """The entries that would make a case `xpass`."""
    stale = set()
    for part in report.parts().values():
        listed = known.applying(part.environment)
        for result in (result for result in part.results if outcome(result) == "pass"):
            stale |= {entry for entry in listed.matching(result) if entry.must_fail(result)}
    return stale


def _listing(path: Path, text: str) -> tuple[Node, Node, bool]:
    """The key `expect`, its value, and whether they stand inside { }."""
    top = document.compose(path, text)
    assert top, "it has been read as a list"
    for key, value in top.value:
        if key.value.strip().lower() == "expect":
            return key, value, bool(getattr(top, "flow_style", False))
    raise BadInput("its `expect` comes from a merge key, and cannot be added to")


def _end(node: Node) -> int:
    """Of its last value: a block's own end lies past the comments that follow it."""
    if isinstance(node, ScalarNode) or getattr(node, "flow_style", False):
        return int(node.end_mark.index)
    inner = (
        node.value if isinstance(node, SequenceNode) else (n for pair in node.value for n in pair)
    )
    return max(map(_end, inner))


def _line_end(text: str, index: int) -> int:
    return text.find("\n", index - 1) + 1 or len(text)


def _untouched(text: str, item: Node) -> tuple[int, int] | None:
    """The lines of an entry that bears no comment and no anchor."""
    start, end = text.rfind("\n", 0, item.start_mark.index) + 1, _line_end(text, _end(item))
    above = text[:start].rstrip().rpartition("\n")[2]
    plain = set(text[start:end]).isdisjoint("#&*") and not above.lstrip().startswith("#")
    return (start, end) if plain and text[start:end].lstrip().startswith("-") else None


def _extended(path: Path, text: str, drafts: Sequence[Draft]) -> str:
    key, listing, inline = _listing(path, text)
    start, end = listing.start_mark.index, listing.end_mark.index
    newline = "\r\n" if "\r\n" in text else "\n"
    is_list, flow = isinstance(listing, SequenceNode), getattr(listing, "flow_style", False)
    vacant = isinstance(listing, ScalarNode) or (not listing.value and "#" not in text[start:end])
    if vacant and not inline:
        if isinstance(listing, ScalarNode) and not listing.value:  # it is marked at what follows
            start = end = text.index(":", key.end_mark.index) + 1
        text, indent = text[:start].rstrip(" ") + text[end:], key.start_mark.column + 2
        place = _line_end(text, len(text[:start].rstrip(" ")))
    elif vacant or flow:
        added = ",".join(f"{newline}    {_dumped(each, flow=True).strip()}" for each in drafts)
        if is_list and listing.value:
            last = listing.value[-1].end_mark.index
            return f"{text[:last]},{added}{text[last:]}"
        if is_list:
            return text[: end - 1] + added + text[end - 1 :]
        alone = "" if vacant else f"{text[start:end]},"
        return f"{text[:start]} [{alone}{added}]{text[end:]}"
    elif is_list:
        # A list's own mark is that of its anchor, if it has one.
        first = text.rfind("-", 0, listing.value[0].start_mark.index)
        indent, place = first - text.rfind("\n", 0, first) - 1, end - listing.end_mark.column
        place = place if not text[place:end].strip() else end
    else:  # an entry that stands alone becomes the first of a list
        indent, place = listing.start_mark.column, _line_end(text, _end(listing))
        entry = "- " + "  ".join(text[start:place].splitlines(keepends=True))
        text, place = text[:start] + entry + text[place:], start + len(entry)
    lines = (" " * indent + line + newline for line in _dumped(list(drafts)).splitlines())
    head = text[:place] + newline * (not text[:place].endswith("\n"))
    return head + "".join(lines) + text[place:]


def _dumped(data: Draft | list[Draft], *, flow: bool = False) -> str:
    yaml, text = YAML(), StringIO()
    yaml.width = MAX_BYTES if flow else _WIDTH
    styled = _styled(data) if flow else [CommentedMap(_styled(entry)) for entry in data]
    yaml.dump(styled, text)
    return text.getvalue()


def _styled(data: Any) -> Any:
    """Values stand on their key's line, and a list of one as its item. Case ids get a line each."""
    if isinstance(data, dict):
        styled: Any = CommentedMap((key, _styled(value)) for key, value in data.items())
    elif not isinstance(data, list):
        return data
    elif len(data) == 1 or "/" in str(data[0]):
        return data[0] if len(data) == 1 else data
    else:
        styled = CommentedSeq(data)
    styled.fa.set_flow_style()
    return styled
