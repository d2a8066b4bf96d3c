"""Tells an exception that comes from a library from a mistake in its backend."""

import traceback
from functools import cache
from inspect import isfunction
from pathlib import Path

from shmemtest.backends.python.backend import PythonBackend

_OURS = str(Path(__file__).parents[2])
_FROM_COMPILED_CODE = (RuntimeError, OSError, MemoryError)


class WrongResult(Exception):
    """A method returned what no routine of its type can."""


@cache
def _files(backend: type) -> set[str]:
    """Return the files in which the backend's own methods are written."""
    classes = (cls for cls in backend.__mro__ if cls not in PythonBackend.__mro__)
    members = (member for cls in classes for member in vars(cls).values())
    return {member.__code__.co_filename for member in members if isfunction(member)}


def is_librarys(error: Exception, backend: PythonBackend) -> bool:
    """Whether the error arose in code that the backend called.

    Compiled code leaves no frame, so there the error's type has to decide. A device's fault arises
    in the function that `mark` returned, which may be the library's own.
    """
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, WrongResult | ImportError):
        return isinstance(error, WrongResult)
    own = _files(type(backend))
    if files[-1] in own or files[-1].startswith(_OURS):
        is_built_in = type(error).__module__ == "builtins"
        is_usual = isinstance(error, _FROM_COMPILED_CODE) and not isinstance(error, RecursionError)
        return is_usual or not is_built_in
    return True


def described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ").partition("\n")[0]


def mistake(error: Exception, backend: PythonBackend) -> str:
    """Return `mine.py:12: TypeError: ...`, with the backend's last line that led to the error."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{f.filename}:{f.lineno}" for f in frames if f.filename in _files(type(backend))]
    return f"{places[-1] if places else backend.name}: {described(error)}"


def print_traceback(error: Exception, backend: PythonBackend) -> None:
    """Print the traceback, from the backend's method on."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename not in _files(type(backend)):
        trace = trace.tb_next
    traceback.print_exception(type(error), error, trace)
