"""From a matrix's axes, `exclude` and `include` to its combinations, as in GitHub Actions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from math import prod
from typing import Any

from shmemtest.backends.registry import backend_class
from shmemtest.backends.variables import check_variable
from shmemtest.config.document import Value
from shmemtest.config.settings import SELECTING, SETTINGS, setting
from shmemtest.errors import BadInput, Unavailable, unknown
from shmemtest.suite import factory
from shmemtest.suite.axes import Axis, format_value
from shmemtest.suite.selection import Selection, validate
from shmemtest.suite.sizes import parse_sizes

MAX_CELLS = 4096
MAX_RULES = 256
OPTION, ENV, AXIS = "option.", "env.", "set."
_PLURALS = {"testers": "tester", "levels": "level", "sizes": "size", "options": "option"}


@dataclass(frozen=True)
class Choice:
    """One value of one key. Two spellings of a value are equal."""

    key: str
    value: Any
    source: Value = field(compare=False)


Combination = dict[str, tuple[Choice, ...]]
"""A backend option's key starts with OPTION, a variable's with ENV, and an axis's with AXIS."""


def plain_key(key: str) -> str:
    return key.removeprefix(AXIS).removeprefix(OPTION).removeprefix(ENV)


@cache
def tester_axes() -> dict[str, list[Axis]]:
    """Every axis of an installed tester, by name."""
    found: dict[str, list[Axis]] = {}
    for tester in factory.testers().values():
        for level in tester.levels:
            for name, axis in tester.axes_at(level).items():
                found.setdefault(name, []).append(axis)
    return found


@cache
def axis_value(name: str, text: str) -> str:
    """The usual spelling of a value that some tester takes."""
    errors = []
    for axis in tester_axes()[name]:
        try:
            return format_value(axis.parse(name, text))
        except BadInput as error:
            errors.append(error)
    raise next((error for error in errors if "did you mean" in str(error)), errors[0])


@cache
def _selector(text: str) -> str:
    validate(Selection([text]))
    return text.lower() if set(text) & set("/@*?[") else factory.expand_alias(text)


def _is_single(key: str) -> bool:
    """Whether a cell has one value of it, whose commas are its own."""
    return key in SETTINGS or key.startswith((OPTION, ENV))


def _names_variables(name: str, value: Value) -> bool:
    """In a matrix from before `env` was a key, it can only be a tester's axis."""
    plain = (isinstance(item.data, str) and "=" not in item.data for item in value.items)
    return name == "env" and not (name in tester_axes() and any(plain))


def _choices(key: str, value: Value) -> Iterator[Choice]:
    if key == "tester" and any("=" in item.text for item in value.items):
        words = value.ids  # a case id has commas of its own
    elif _is_single(key):
        words = value.items or [value]
    else:
        words = value.words
    for word in words:
        text = word.text
        parsed: Any = setting(key, word) if key in SETTINGS else text
        with word.blamed():
            if key == "size":
                yield from (Choice(key, size, word) for size in parse_sizes(text))
                continue
            if key == "tester":
                parsed = _selector(text)
            elif key == "level":
                parsed = factory.parse_level(text)
            elif key.startswith(AXIS):
                parsed = axis_value(plain_key(key), text)
            elif key == "backend":
                _check_backend(parsed)
            elif key.startswith(ENV):
                check_variable(plain_key(key), text)
        yield Choice(key, parsed, word)


def _check_backend(name: str) -> None:
    try:
        backend_class(name)
    except Unavailable:
        return  # the name is right; the run says what is missing


def _flattened(entries: dict[str, Value]) -> Iterator[tuple[str, Value]]:
    """With `option` and `set` opened, and every key in its usual spelling."""
    for name, value in entries.items():
        key = _PLURALS.get(name, name.replace("-", "_"))
        if key in ("option", "set"):
            for item in value.items:
                for inner, content in item.pairs().items():
                    if key == "set" and inner not in tester_axes():
                        raise content.wrong(unknown("axis", inner, tester_axes()))
                    yield f"{key}.{inner}", content
        elif _names_variables(key, value):
            for item in value.items:
                yield from ((ENV + inner, each) for inner, each in item.variables().items())
        elif key in SETTINGS or key in SELECTING:
            yield key, value
        elif key in tester_axes():
            yield AXIS + key, value
        else:
            nested = ("option", "env", "set", "include", "exclude")
            known = (*SELECTING, *SETTINGS, *nested, *tester_axes())
            if key in known:
                raise value.wrong(f"{key} belongs directly under `matrix`")
            raise value.wrong(unknown("key", name, known))


def combination(entries: dict[str, Value], *, pattern: bool = False) -> Combination:
    """A mapping of keys to values. In a `pattern`, any key may have several."""
    found: Combination = {}
    for key, value in _flattened(entries):
        if key in found:
            raise value.wrong(f"duplicate key {plain_key(key)!r}")
        found[key] = tuple(dict.fromkeys(_choices(key, value)))
        if _is_single(key) and len(found[key]) > 1 and not pattern:
            raise value.wrong(
                f"{plain_key(key)} takes one value here; list several directly under `matrix`"
            )
    return found


def _axes(entries: dict[str, Value]) -> Iterator[list[Combination]]:
    for name, value in entries.items():
        nested = _PLURALS.get(name, name) in ("option", "set") or _names_variables(name, value)
        if isinstance(value.data, list) and nested:
            yield [combination({name: item}) for item in value.data] or [{}]
        elif name == "backend" and any(isinstance(item.data, dict) for item in value.items):
            yield [
                combination(item.mapping() if isinstance(item.data, dict) else {name: item})
                for item in value.items
            ]
        else:
            for key, choices in combination({name: value}, pattern=True).items():
                yield [{key: (choice,)} for choice in choices]


def expand(block: Value, defaults: Combination, room: int) -> list[Combination]:
    """The combinations of one matrix. There is `room` for so many."""
    entries = block.mapping()
    exclude, include = (
        entries.pop(key).items if key in entries else [] for key in ("exclude", "include")
    )
    if len(exclude) + len(include) > MAX_RULES:
        raise block.wrong(f"more than {MAX_RULES} include and exclude entries, the limit")
    axes = list(_axes(entries))
    if (count := prod(map(len, axes)) + len(include)) > room:
        total = count + MAX_CELLS - room
        raise block.wrong(f"the matrix has {total:,} cells; the limit is {MAX_CELLS:,}")
    originals = [
        {key: choices for part in parts for key, choices in part.items()}
        for parts in (product(*axes) if axes else ())
    ]
    excluded: set[int] = set()
    for entry in exclude:
        pattern = combination(entry.mapping(), pattern=True)
        hits = {n for n, each in enumerate(originals) if _within(defaults | each, pattern)}
        if not hits or not pattern:
            raise entry.wrong("this exclude entry matches no cell")
        excluded |= hits
    originals = [each for n, each in enumerate(originals) if n not in excluded]
    cells = [defaults | each for each in originals]
    for entry in include:
        extra = combination(entry.mapping())
        if not extra:
            raise entry.wrong("this include entry is empty")
        extended = False
        for original, cell in zip(originals, cells, strict=False):
            if all(original.get(key, choices) == choices for key, choices in extra.items()):
                cell |= extra | original
                extended = True
        if not extended:
            cells.append(defaults | extra)
    if not cells:
        raise block.wrong("the matrix has no cells")
    return cells


def _within(cell: Combination, pattern: Combination) -> bool:
    return all(key in cell and set(cell[key]) <= set(pattern[key]) for key in pattern)
