"""Loads and checks the testers in a user's own Python file, as in `shmemtest run mine.py`."""

import ast
import fnmatch
import re
import sys
import tokenize
from difflib import get_close_matches
from types import ModuleType

from shmemtest.errors import BadInput, unknown
from shmemtest.plan.routines import FAMILIES, LEVELS
from shmemtest.plan.sites import SOURCES, mistake, testers_code
from shmemtest.suite.axes import Axes, format_value
from shmemtest.suite.tester import Tester


def is_file(selector: str) -> bool:
    return selector.endswith(".py")


def read(path: str) -> str:
    try:
        with tokenize.open(path) as file:
            return file.read()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except (SyntaxError, UnicodeError):
        raise BadInput(f"cannot read {path}: it is not UTF-8 text") from None


def defined_in(path: str, source: str) -> list[Tester]:
    """Runs the source and returns its testers. `path` is only a name; it need not exist here."""
    module = ModuleType(f"shmemtest_file_{len(SOURCES)}")
    module.__file__, SOURCES[path], sys.modules[module.__name__] = path, source, module
    try:
        with testers_code():
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        if not (told := mistake(error)) and isinstance(error, SyntaxError):
            told = f"{path}:{error.lineno or 1}: {type(error).__name__}: {error.msg}"
        raise BadInput(told or f"{path}: {error}") from None
    testers: list[type[Tester]] = []
    for cls in dict.fromkeys(each for each in vars(module).values() if isinstance(each, type)):
        if issubclass(cls, Tester) and cls.__module__ == module.__name__ and "name" in vars(cls):
            if flaw := _flaw(cls):
                raise BadInput(f"{path}:{_line_of(cls, source)}: {cls.__name__}: {flaw}")
            cls.file = path
            testers.append(cls)
    if not testers:
        raise BadInput(f"{path} defines no tester: no subclass of Tester there has a `name`")
    return [cls() for cls in testers]


def _line_of(cls: type, source: str) -> int:
    classes = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ClassDef))
    return next((node.lineno for node in classes if node.name == cls.__name__), 1)


def _misspelling(cls: type[Tester]) -> str:
    """Describes an attribute that looks like a misspelling of one of `Tester`'s, if any does."""
    unset = [
        name
        for name, default in vars(Tester).items()
        if isinstance(default, int | str | tuple | Axes) and getattr(cls, name) is default
    ]
    for name, value in vars(cls).items():
        own = not (hasattr(Tester, name) or callable(value) or name.startswith("_"))
        if own and (meant := get_close_matches(name, unset, n=1, cutoff=0.9)):
            return f"`{name}` means nothing to shmemtest; did you mean `{meant[0]}`?"
    return ""


def _flaw(cls: type[Tester]) -> str:
    """Describes the first mistake in a tester's attributes, if there is one."""
    if not isinstance(cls.name, str) or not re.fullmatch(r"[a-z][a-z0-9_-]*", cls.name):
        return "`name` takes small letters, digits and underscores"
    allowed = {"levels": LEVELS, "timings": ("latency", "bandwidth"), "subjects": ()}
    for attribute, known in allowed.items():
        words = getattr(cls, attribute)
        if not isinstance(words, tuple | list) or not all(isinstance(w, str) for w in words):
            return f'`{attribute}` takes a tuple of names; one of one is written ("name",)'
        if known and not set(words) <= set(known):
            return f"`{attribute}` takes some of {', '.join(known)}"
    if not cls.levels:
        return "`levels` is empty"
    cls.subjects = tuple(cls.subjects)
    for glob in cls.subjects:
        if not fnmatch.filter(FAMILIES, glob):
            return str(unknown("subject", glob, FAMILIES))
    if misspelling := _misspelling(cls):
        return misspelling
    for method in ("build", "measure") if cls.timings else ("build",):
        if getattr(cls, method) is getattr(Tester, method):
            return f"it has no method `{method}`"
    if not isinstance(cls.axes, Axes):
        return "`axes` takes Axes(name=values, ...)"
    for name, axis in cls.axes.items():
        if not axis.listed(2):
            return f"axis {name} has no values"
        for value in axis.listed(2):
            try:
                fits = axis.parse(name, format_value(value)) == value
            except BadInput:
                fits = False
            if not fits:
                kinds = "whole numbers within `low` and `high`, booleans, shapes, or small letters"
                return f"axis {name} cannot take {value!r}; its values are all {kinds}"
    return ""
