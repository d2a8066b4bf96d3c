"""From selectors and options to a list of cases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from zlib import crc32

from shmemtest.errors import BadInput, unknown
from shmemtest.plan.contract import Contract
from shmemtest.plan.routines import LEVELS
from shmemtest.suite import factory
from shmemtest.suite.axes import PES, format_value
from shmemtest.suite.cover import Columns
from shmemtest.suite.files import is_file
from shmemtest.suite.listing import Listing
from shmemtest.suite.spelled import other_spellings, respelled
from shmemtest.suite.tester import Case, Tester

MAX_CASES = 500_000
_UNLISTED = "the suite lists none with these values; a case id runs any that is legal"


@dataclass(frozen=True)
class Selection:
    selectors: Sequence[str] = ()
    levels: Sequence[str] = ()
    axes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # values as typed, `pes` too
    sizes: Sequence[int] = ()
    suite: str = "standard"
    bench: bool = False
    shard: tuple[int, int] = (1, 1)


class _Part(NamedTuple):
    """What one selector asks of one tester."""

    tester: Tester
    level: str
    axes: Mapping[str, Sequence[str]]
    pattern: str = "*"


def select(
    selection: Selection,
    offered: Sequence[str] = LEVELS,
    contract: Contract | None = None,
    *,
    launched_by_user: bool = False,
) -> list[Case]:
    """The cases, at the levels asked for or else those `offered`. Raises `BadInput`.

    With a library's `contract`, also those for its other spellings and its headers.
    """
    cases: dict[str, Case] = {}
    objections: dict[tuple[str, Any], str] = {}
    for case_id in filter(_is_case_id, selection.selectors):
        case = factory.parse_case(case_id)
        if selection.bench and not case.timed:
            narrowed = f"{case.tester.name}/{case.level} --pes {case.pes}"
            raise BadInput(f"{case_id} is the id of an untimed case; try `{narrowed}`")
        cases[case.id] = case
    for selector, parts in _parts(selection, offered).items():
        matched, listed_any, own = False, False, dict[tuple[str, Any], str]()
        if not (contract and contract.c_headers):
            parts = [part for part in parts if not part.tester.compiles] or parts
        if selection.suite == "quick":
            parts = [part for part in parts if part.tester.in_quick] or parts
        for part in parts:
            if (given := _given(part)) is None:
                continue
            listing = Listing(part.tester, part.level, given, selection.sizes)
            checks = listing.checks(selection.suite, launched_by_user=launched_by_user)
            timed = listing.timed(selection.suite, bench=selection.bench, contract=contract)
            listed = [*(() if selection.bench else checks), *timed]
            if listing.spellings:
                listed = [respelled(case, each) for each in listing.spellings for case in listed]
            elif contract and contract.c_headers and part.level == "host" and not selection.bench:
                listed += other_spellings(listing.plain(), contract, selection.suite)
            listed_any |= bool(listed)
            for case in listed:
                if part.pattern == "*" or fnmatchcase(case.id, part.pattern):
                    cases.setdefault(case.id, case)
                    matched = True
            own |= listing.objections
            if len(cases) > MAX_CASES:
                raise BadInput(f"the selection has more than {MAX_CASES:,} cases, the limit")
        if listed_any and not matched:
            raise BadInput(f"no case matches {selector!r}: the suite lists none with such an id")
        if not matched:
            raise BadInput(_why_empty(selector, parts, own, selection.bench))
        objections |= own
    _refuse_unused_values(cases, objections)
    return [case for case in cases.values() if in_shard(case.id, selection.shard)]


class Space(NamedTuple):
    """A tester at one level, and the values that the user chose for some of its axes."""

    tester: Tester
    level: str
    given: Columns


def spaces(selection: Selection, offered: Sequence[str]) -> list[Space]:
    """What cases may be drawn from."""
    for case_id in filter(_is_case_id, selection.selectors):
        raise BadInput(f"{case_id} is one case; `shmemtest run` takes it")
    parts = (part for found in _parts(selection, offered).values() for part in found)
    return [Space(p.tester, p.level, given) for p in parts if (given := _given(p)) is not None]


def in_shard(case_id: str, shard: tuple[int, int]) -> bool:
    return crc32(case_id.encode()) % shard[1] == shard[0] - 1


def validate(selection: Selection) -> None:
    """The quick part of `select`: names and values only."""
    named = list(map(factory.parse_case, filter(_is_case_id, selection.selectors)))
    parts = [part for found in _parts(selection, LEVELS).values() for part in found]
    for case in named if selection.levels and not parts else ():
        if case.level not in selection.levels:
            raise BadInput(f"{case.id} is not at the {selection.levels[0]} level; change the id")
    if selection.sizes and not any(p.tester.size_axis in p.tester.axes_at(p.level) for p in parts):
        own = "; name its axis in `size_axis`" * any(part.tester.file for part in parts)
        raise BadInput(
            "no selected tester takes --size"
            + (own or "; `shmemtest list --axes` shows their axes")
        )


def selected_testers(selection: Selection) -> list[Tester]:
    ids = filter(_is_case_id, selection.selectors)
    named = [factory.parse_case(case_id).tester for case_id in ids]
    matched = [part.tester for parts in _parts(selection, LEVELS).values() for part in parts]
    return list(dict.fromkeys(named + matched))


def _is_glob(selector: str) -> bool:
    return any(mark in selector for mark in "*?[")


def _is_case_id(selector: str) -> bool:
    axes = [] if is_file(selector) else selector.split("/")[2:]
    return not _is_glob(selector) and any("pes" in factory.split_axes(text) for text in axes)


def _parts(selection: Selection, offered: Sequence[str]) -> dict[str, list[_Part]]:
    selectors = [text for text in selection.selectors or ("*",) if not _is_case_id(text)]
    if not selectors and (selection.axes or selection.sizes):
        raise BadInput("a case id fixes every axis; change the id rather than adding options")
    parts = {}
    for selector in selectors:
        found = list(_expand(selector, selection.axes))
        if not found:
            raise BadInput(f"no tester matches {selector!r}; `shmemtest list` shows them")
        for part in found if selection.sizes else ():
            if (axis := part.tester.size_axis) in part.axes.keys() & part.tester.axes.keys():
                raise BadInput(f"--size sets {part.tester.name}'s {axis}, which is already given")
        if selection.levels:
            parts[selector] = [part for part in found if part.level in selection.levels]
            if not parts[selector]:
                levels = ", ".join(dict.fromkeys(part.level for part in found))
                raise BadInput(f"{selector} has no {selection.levels[0]} level; it has {levels}")
        else:  # with nothing on offer the cases stay, to be reported as unsupported
            parts[selector] = [part for part in found if part.level in offered] or found
    _check_axes([part for found in parts.values() for part in found])
    return parts


def _expand(selector: str, axes: Mapping[str, Sequence[str]]) -> Iterator[_Part]:
    if not selector.strip():  # an unset variable in a script
        raise BadInput("a selector is empty; give none to select every tester")
    if is_file(selector):
        own = (tester for tester in factory.testers().values() if tester.file == selector)
        yield from (_Part(tester, level, axes) for tester in own for level in tester.levels)
        return
    head, slash, rest = selector.partition("/")
    name, at, preset = head.partition("@")
    if _is_glob(selector) or not name:
        whole = f"{name or '*'}{at}{preset}{slash}{rest}" + "/*" * (not _is_glob(rest))
        for tester in factory.testers().values():
            if fnmatchcase(tester.name, name.lower() or "*"):
                for level in tester.levels:
                    if not at or _is_glob(preset) or preset in tester.presets(level):
                        yield _Part(tester, level, axes, whole if at or slash else "*")
        return
    name, _, implied = factory.expand_alias(name).partition("/")
    level, _, fixed = (rest or implied).partition("/")
    tester = factory.find_tester(name)
    narrowed = {**axes, **{axis: [text] for axis, text in factory.split_axes(fixed).items()}}
    for each in tester.levels:
        if not level or each == factory.parse_level(level):
            yield _Part(tester, each, narrowed, f"{name}@{preset}/*" if at else "*")


def _check_axes(parts: list[_Part]) -> None:
    """Every axis and value that the user names must suit at least one selected tester."""
    known = {name: None for part in parts for name in part.tester.axes_at(part.level)}
    named = {(name, text) for part in parts for name, texts in part.axes.items() for text in texts}
    for name, text in sorted(named):
        if name == "pairs" and name not in known:
            paired = ", ".join(each.name for each in factory.testers().values() if each.paired)
            raise BadInput(f"no selected tester is timed by pairs; these are: {paired}")
        if name not in known:
            raise unknown("axis", name, known)
        axes = [part.tester.axes_at(part.level).get(name) for part in parts]
        errors = []
        for axis in filter(None, axes):
            try:
                axis.parse(name, text)
                break
            except BadInput as error:
                errors.append(error)
        else:
            raise errors[0]


def _given(part: _Part) -> Columns | None:
    """The user's values for this tester's axes; None if one of its axes takes none of them."""
    given: Columns = {}
    for name, axis in part.tester.axes_at(part.level).items():
        values = []
        for text in part.axes.get(name, ()):
            try:
                values.append(axis.parse(name, text))
            except BadInput:
                continue  # meant for another tester
        if values:
            given[name] = tuple(dict.fromkeys(values))
        elif name in part.axes:
            return None
    return given


def _why_empty(
    selector: str, parts: list[_Part], objections: dict[tuple[str, Any], str], bench: bool
) -> str:
    if bench and not any(part.tester.timings for part in parts):
        return f"{selector} has nothing to time; `shmemtest list` marks the testers that do"
    if parts and all(part.tester.generated for part in parts):
        return f"{selector} lists no cases; `shmemtest fuzz` draws them, and `run` takes an id"
    reasons = (*reversed(objections.values()), *filter(None, map(_refusal, parts)), _UNLISTED)
    return f"no case matches {selector!r}: {reasons[0]}"


def _refusal(part: _Part) -> str:
    """Why one of its axes takes none of the user's values, if so."""
    for name, axis in part.tester.axes_at(part.level).items():
        if name in part.axes and _given(part._replace(axes={name: part.axes[name]})) is None:
            takes = ", ".join(map(format_value, axis.every()))
            if type(axis.default) in (int, tuple):
                takes = f"{'shapes' if type(axis.default) is tuple else 'numbers'} "
                takes += f"from {axis.low} to {axis.high}"
            return f"{part.tester.name} has no {name} {part.axes[name][0]!r}; it takes {takes}"
    return ""


def _refuse_unused_values(cases: dict[str, Case], objections: dict[tuple[str, Any], str]) -> None:
    """A value that no legal case can take is a mistake, such as a root outside every team."""
    for (name, value), objection in objections.items():
        used = (case.values.get(name) == value for case in cases.values())
        if name == "root" and not any(used):
            most = max(case.pes for case in cases.values()) if cases else PES.default
            raise BadInput(f"root={format_value(value)} fits no team of {most} PEs: {objection}")
