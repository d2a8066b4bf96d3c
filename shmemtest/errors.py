"""The exit codes, and the errors that a user sees as one line and not as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum

_ALIKE = 0.7  # below this, short names match by chance, as `amo` and `moe` do


class Exit(IntEnum):
    """The exit codes of every command."""

    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    UNTESTED = 3  # nothing failed, but not everything that was asked for was checked
    INTERRUPTED = 130


class BadInput(Exception):
    """The command line or a file is wrong."""


class Unavailable(Exception):
    """A backend cannot run here. The message says how to get what is missing."""


class Unusable(Unavailable):
    """The library is there, but we cannot use it. `--allow-unavailable` never skips this."""


class Unsupported(Exception):
    """The library does not offer what a case needs. That is not a failure."""


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInput:
    """Return the error for a mistyped name. It suggests one that is, or has a word, much alike."""
    names = list(known)
    folded = {each.lower(): each for each in names}
    nearest = get_close_matches(name.lower(), folded, n=1, cutoff=_ALIKE) or [
        each
        for each in sorted(folded, key=len)
        if get_close_matches(name.lower(), each.split("_"), cutoff=_ALIKE)
    ]
    if nearest:
        return BadInput(f"unknown {kind} {name!r}; did you mean {folded[nearest[0]]!r}?")
    if 0 < len(names) <= 12:
        return BadInput(f"unknown {kind} {name!r}; choose from {', '.join(names)}")
    return BadInput(f"unknown {kind} {name!r}")


class OutOfTime(BaseException):
    """A budget is spent. Like an interrupt, it passes through a launch, which ends its PEs."""
