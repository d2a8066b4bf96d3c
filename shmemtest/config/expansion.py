"""Expands a matrix's axes, `exclude` and `include` into cells, as GitHub Actions does."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from math import prod
from typing import Any

from shmemtest.backends.registry import backend_class
from shmemtest.backends.variables import check_variable
from shmemtest.config.document import Value
from shmemtest.config.settings import SELECTING, SETTINGS
from shmemtest.errors import Unavailable, unknown
from shmemtest.suite import factory
from shmemtest.suite.axes import format_value
from shmemtest.suite.chapters import chapter_named
from shmemtest.suite.query import is_glob, parse_value, tester_axes
from shmemtest.suite.routine_selectors import names_routines
from shmemtest.suite.selection import Selection, canonical_name, selected_testers, validate
from shmemtest.suite.sizes import parse_sizes

MAX_CELLS = 4096
MAX_RULES = 256
OPTION, ENV, AXIS = "option.", "env.", "set."
EXCLUDED = "without"
"""The key under which a cell keeps the selectors of the cases that `exclude` takes out of it."""
_PLURALS = {"testers": "tester", "levels": "level", "sizes": "size", "options": "option"}


@dataclass(frozen=True)
class Choice:
    """One parsed value of one key, so that two spellings of a value compare equal."""

    key: str
    value: Any
    source: Value = field(compare=False)


Combination = dict[str, tuple[Choice, ...]]
"""The values of one cell, by key.

The key of a backend option starts with OPTION, that of an environment variable with ENV, and that
of a tester's axis with AXIS.
"""


def plain_key(key: str) -> str:
    return key.removeprefix(AXIS).removeprefix(OPTION).removeprefix(ENV)


@cache
def _axis_value(name: str, text: str) -> str:
    """Returns the value as a case id would write it. Some installed tester must accept it."""
    return format_value(parse_value(name, text, tester_axes()[name]))


@cache
def _selector(text: str) -> str:
    validate(Selection([text]))
    if is_glob(text) or "/" in text or "@" in text:
        return text.lower()
    return canonical_name(text)


def _is_single(key: str) -> bool:
    """Says whether a cell has just one value of this key, which is then not split at commas."""
    return key in SETTINGS or key.startswith((OPTION, ENV))


def _choices(key: str, value: Value) -> Iterator[Choice]:
    if key == "tester" and any("=" in item.text for item in value.items):
        words = value.ids  # a case id has commas of its own
    elif _is_single(key):
        words = value.items or [value]
    else:
        words = value.words
    for word in words:
        text = word.text
        parsed: Any = word.converted(SETTINGS[key].kind) if key in SETTINGS else text
        with word.locating_errors():
            if key == "size":
                yield from (Choice(key, size, word) for size in parse_sizes(text))
                continue
            if key == "tester":
                parsed = _selector(text)
            elif key == "level":
                parsed = factory.parse_level(text)
            elif key.startswith(AXIS):
                parsed = _axis_value(plain_key(key), text)
            elif key == "backend":
                parsed = text if text.endswith(".py") else text.lower()
                with suppress(Unavailable):  # the name is right; the run says what is missing
                    backend_class(parsed)
            elif key.startswith(ENV):
                check_variable(plain_key(key), text)
        yield Choice(key, parsed, word)


def _flattened(entries: dict[str, Value]) -> Iterator[tuple[str, Value]]:
    """Yields each key as a `Combination` spells it, with `option`, `env` and `set` unpacked."""
    for name, value in entries.items():
        key = _PLURALS.get(name, name.replace("-", "_"))
        if key in ("option", "set"):
            for item in value.items:
                for inner, content in item.pairs().items():
                    if key == "set" and inner not in tester_axes():
                        raise content.error(unknown("axis", inner, tester_axes()))
                    yield f"{key}.{inner}", content
        elif key == "env":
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
                raise value.error(f"{key} belongs directly under `matrix`")
            raise value.error(unknown("key", name, known))


def combination(entries: dict[str, Value], *, pattern: bool = False) -> Combination:
    """Parses the keys of one cell. In a `pattern`, as under `exclude`, any may list values."""
    found: Combination = {}
    for key, value in _flattened(entries):
        if key in found:
            raise value.error(f"duplicate key {plain_key(key)!r}")
        found[key] = tuple(dict.fromkeys(_choices(key, value)))
        if _is_single(key) and len(found[key]) > 1 and not pattern:
            raise value.error(
                f"{plain_key(key)} takes one value here; list several directly under `matrix`"
            )
    return found


def _axes(entries: dict[str, Value]) -> Iterator[list[Combination]]:
    """Yields the alternatives along each axis of a matrix."""
    for name, value in entries.items():
        nested = _PLURALS.get(name, name) in ("option", "env", "set")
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
    """Returns the cells of one matrix. It refuses one that has more than `room` of them."""
    entries = block.mapping()
    exclude, include = (
        entries.pop(key).items if key in entries else [] for key in ("exclude", "include")
    )
    if len(exclude) + len(include) > MAX_RULES:
        raise block.error(f"more than {MAX_RULES} include and exclude entries, the limit")
    axes = list(_axes(entries))
    if (count := prod(map(len, axes)) + len(include)) > room:
        total = count + MAX_CELLS - room
        raise block.error(f"the matrix has {total:,} cells; the limit is {MAX_CELLS:,}")
    originals = [
        {key: choices for part in parts for key, choices in part.items()}
        for parts in (product(*axes) if axes else ())
    ]
    excluded: set[int] = set()
    for entry in exclude:
        pattern = combination(entry.mapping(), pattern=True)
        hits = {n for n, each in enumerate(originals) if _within(defaults | each, pattern)}
        narrowed = False
        for n, each in enumerate(originals):
            cell = defaults | each
            # An entry that drops whole cells does not narrow a cell that selects by a glob.
            may_narrow = not hits or (n not in hits and _names_groups(cell))
            if may_narrow and (selectors := _cases_within(cell, pattern)):
                each[EXCLUDED], narrowed = each.get(EXCLUDED, ()) + selectors, True
        if not (hits or narrowed) or not pattern:
            raise entry.error("this exclude entry matches no cell")
        excluded |= hits
    originals = [each for n, each in enumerate(originals) if n not in excluded]
    cells = [defaults | each for each in originals]
    for entry in include:
        extra = combination(entry.mapping())
        if not extra:
            raise entry.error("this include entry is empty")
        extended = False
        for original, cell in zip(originals, cells, strict=False):
            if all(original.get(key, choices) == choices for key, choices in extra.items()):
                cell |= extra | original
                extended = True
        if not extended:
            cells.append(defaults | extra)
    if not cells:
        raise block.error("the matrix has no cells")
    return cells


def _names_groups(cell: Combination) -> bool:
    """Whether the cell selects by a chapter or by a routine."""
    words = (choice.value.partition("/")[0] for choice in cell.get("tester", ()))
    return any(chapter_named(word) or names_routines(word) for word in words)


def _cases_within(cell: Combination, pattern: Combination) -> tuple[Choice, ...]:
    """The pattern's selectors that may take cases out of the cell, if its other values fit."""
    others = {key: choices for key, choices in pattern.items() if key != "tester"}
    if "tester" not in pattern or not _within(cell, others):
        return ()
    own = _testers(*(choice.value for choice in cell.get("tester", ())))
    return tuple(each for each in pattern["tester"] if not own.isdisjoint(_testers(each.value)))


@cache
def _testers(*selectors: str) -> frozenset[str]:
    return frozenset(tester.name for tester in selected_testers(Selection(selectors)))


def _within(cell: Combination, pattern: Combination) -> bool:
    return all(key in cell and set(cell[key]) <= set(pattern[key]) for key in pattern)
