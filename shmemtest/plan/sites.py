"""Places in a user's file of testers, so that a message can give the line and no traceback."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from types import FrameType

SOURCES: dict[str, str] = {}
"""The text of each such file, by its path as the user gave it."""


def _innermost(frames: Iterable[tuple[FrameType, int]]) -> str:
    places = ((frame.f_code.co_filename, line) for frame, line in frames)
    return next((f"{path}:{line}" for path, line in places if path in SOURCES), "")


def current_site() -> str:
    """The line of such a file that has led to this call, as `moe.py:12`; or nothing."""
    return _innermost(traceback.walk_stack(sys._getframe()))


def site_of(error: BaseException) -> str:
    """The line of such a file that has led to the error; or nothing, if none has."""
    return _innermost(reversed(list(traceback.walk_tb(error.__traceback__))))


def mistake(error: BaseException) -> str:
    """The error after its site, if it has one; or nothing."""
    site = site_of(error)
    return site and f"{site}: {type(error).__name__}: {error}".removesuffix(": ")


@contextmanager
def testers_code() -> Iterator[None]:
    """It may neither end the command, nor print into a report on standard output."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except SystemExit as leaving:
        error = RuntimeError(f"it called sys.exit({leaving.code!r})")
        raise error.with_traceback(leaving.__traceback__) from None
