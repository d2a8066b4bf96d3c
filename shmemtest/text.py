"""Makes users' and libraries' text, counts and lists fit to show."""

import re
from collections.abc import Iterable

_NAMES_SHOWN = 4
_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_FOLDERS = re.compile(r"(?<![\w.:/*}~-])/(?:[\w.+@~-]+/)+(?=[\w.])")


def printable(text: str) -> str:
    """Control characters become visible escapes, so no terminal or parser acts on them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def without_folders(text: str) -> str:
    """For what is shared with others: an absolute path keeps only its last part."""
    return _FOLDERS.sub(".../", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def some(names: Iterable[str]) -> str:
    """The first few distinct names, and how many more there are."""
    distinct = list(dict.fromkeys(names))
    shown, more = ", ".join(distinct[:_NAMES_SHOWN]), len(distinct) - _NAMES_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown
