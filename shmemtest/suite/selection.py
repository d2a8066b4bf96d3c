"""Turns the selectors and options that a user gave into a list of cases."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any, NamedTuple
from zlib import crc32

from shmemtest.errors import BadInput, unknown
from shmemtest.plan.contract import Contract
from shmemtest.plan.routines import LEVELS
from shmemtest.suite import factory
from shmemtest.suite.axes import PES, format_value
from shmemtest.suite.case_id import CaseId
from shmemtest.suite.chapters import CHAPTERS, chapter_named, testers_in
from shmemtest.suite.cover import Columns
from shmemtest.suite.files import is_file
from shmemtest.suite.listing import Listing
from shmemtest.suite.query import AxisValues, Globs, Query, is_glob, parse_value
from shmemtest.suite.routine_selectors import RoutineSelector, names_routines
from shmemtest.suite.spelled import other_spellings, respelled
from shmemtest.suite.tester import Case, Tester

MAX_CASES = 500_000
_UNLISTED = "the suite lists none with these values; a case id runs any that is legal"


class AllExcluded(BadInput):
    """A selection has cases, but excludes them all."""


@dataclass(frozen=True)
class Selection:
    """What a user asked to run. Reports hold a digest of its `repr`, to compare selections."""

    selectors: Sequence[str] = ()
    levels: Sequence[str] = ()
    axes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # values as typed, `pes` too
    sizes: Sequence[int] = ()
    suite: str = "standard"
    bench: bool = False
    shard: tuple[int, int] = (1, 1)
    excluded: Sequence[str] = field(default=(), repr=False)  # selectors of cases to leave out

    @property
    def key(self) -> str:
        """A text that tells selections apart. Reports store its hash, so `excluded` is appended
        to the `repr`: a selection without any then has the hash that older reports have."""
        return repr(self) + " ".join(self.excluded)

    @property
    def is_whole(self) -> bool:
        """Whether it is all of the standard or the full suite."""
        is_narrowed = self.levels or self.axes or self.sizes or self.excluded or self.bench
        return set(self.selectors) <= {"*"} and self.suite != "quick" and not is_narrowed


class _Part(NamedTuple):
    """One tester at one level, with the query of the selector that chose it."""

    tester: Tester
    level: str
    query: Query


def select(
    selection: Selection,
    offered: Sequence[str] = LEVELS,
    contract: Contract | None = None,
    *,
    launched_by_user: bool = False,
) -> list[Case]:
    """Lists the selected cases, at the levels that were asked for or else at those `offered`.

    Given a library's `contract`, it adds the cases for that library's other spellings and for its
    headers. It raises `BadInput` if a selector matches nothing.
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
        routines = contract and names_routines(selector) and RoutineSelector(selector, contract)
        if not (contract and contract.c_headers):
            parts = [part for part in parts if not part.tester.compiles] or parts
        if selection.suite == "quick":
            parts = [part for part in parts if part.tester.in_quick] or parts
        for part in parts:
            if (given := _given(part)) is None:
                continue
            listing = Listing(part.tester, part.level, given, selection.sizes)
            if routines and not routines.may_pick(part.tester, part.level, listing.checks("quick")):
                continue
            checks = listing.checks(selection.suite, launched_by_user=launched_by_user)
            timed = listing.timed(selection.suite, bench=selection.bench, contract=contract)
            listed = [*(() if selection.bench else checks), *timed]
            if listing.spellings:
                listed = [respelled(case, each) for each in listing.spellings for case in listed]
            elif contract and contract.c_headers and part.level == "host" and not selection.bench:
                listed += other_spellings(listing.plain(), contract, selection.suite)
            if amid := listing.surroundings:
                listed = [case.changed(amid=each) for each in amid for case in listed]
            listed_any |= bool(listed)
            for case in listed:
                if part.query.cases.match(case.id) and (not routines or routines.picks(case)):
                    cases.setdefault(case.id, case)
                    matched = True
            own |= listing.objections
            if len(cases) > MAX_CASES:
                raise BadInput(f"the selection has more than {MAX_CASES:,} cases, the limit")
        if routines and not matched:
            raise BadInput(f"no case of this selection calls {selector}")
        if listed_any and not matched:
            raise BadInput(f"no case matches {selector!r}: the suite lists none with such an id")
        if not matched:
            raise BadInput(_why_empty(selector, parts, own, selection.bench))
        objections |= own
    _refuse_unused_values(cases, objections)
    kept = list(cases.values())
    for selector in selection.excluded:
        kept = list(filterfalse(_picker(selector, contract), kept))
        if not kept:
            raise AllExcluded(f"no case is left once {selector!r} is excluded")
    return [case for case in kept if in_shard(case.id, selection.shard)]


def _picker(selector: str, contract: Contract | None) -> Callable[[Case], bool]:
    """A function that says whether this selector, by itself, would take a case."""
    if _is_case_id(selector):
        case_id = factory.parse_case(selector).id
        return lambda case: case.id == case_id
    if names_routines(selector):
        return RoutineSelector(selector, contract).picks if contract else lambda case: False
    query = _parts(Selection([selector]), LEVELS)[selector][0].query
    return lambda case: query.includes(case.id)


class Space(NamedTuple):
    """A tester at one level, and the values that the user chose for some of its axes."""

    tester: Tester
    level: str
    given: Columns


def spaces(selection: Selection, offered: Sequence[str]) -> list[Space]:
    """Returns the testers, levels and axis values from which `fuzz` may draw cases."""
    for case_id in filter(_is_case_id, selection.selectors):
        raise BadInput(f"{case_id} is one case; `shmemtest run` takes it")
    for selector in filter(names_routines, (*selection.selectors, *selection.excluded)):
        raise BadInput(f"fuzz takes testers and chapters, but {selector} names routines")
    left_out = set()
    for selector in selection.excluded:
        found = [] if _is_case_id(selector) else _expand(selector, {})
        if not found or found[0].query.axes or found[0].query.cases.texts:
            raise BadInput(f"fuzz excludes whole testers or levels, but {selector} is narrower")
        left_out |= {(part.tester, part.level) for part in found}
    parts = (part for found in _parts(selection, offered).values() for part in found)
    parts = (part for part in parts if (part.tester, part.level) not in left_out)
    return [Space(p.tester, p.level, given) for p in parts if (given := _given(p)) is not None]


def in_shard(case_id: str, shard: tuple[int, int]) -> bool:
    return crc32(case_id.encode()) % shard[1] == shard[0] - 1


def validate(selection: Selection) -> None:
    """Checks the names and values in a selection, which is much quicker than listing it."""
    for selector in selection.excluded:
        validate(Selection([selector]))
    named = list(map(factory.parse_case, filter(_is_case_id, selection.selectors)))
    parts = [part for found in _parts(selection, LEVELS).values() for part in found]
    for case in named if selection.levels and not parts else ():
        if case.level not in selection.levels:
            raise BadInput(f"{case.id} is not at the {selection.levels[0]} level; change the id")
    if selection.sizes and not any(p.tester.size_axis in p.tester.axes_at(p.level) for p in parts):
        if any(part.tester.file for part in parts):
            advice = "name its axis in `size_axis`"
        else:
            advice = "`shmemtest list --axes` shows their axes"
        raise BadInput(f"no selected tester takes --size; {advice}")


def selected_testers(selection: Selection) -> list[Tester]:
    ids = filter(_is_case_id, selection.selectors)
    named = [factory.parse_case(case_id).tester for case_id in ids]
    matched = [part.tester for parts in _parts(selection, LEVELS).values() for part in parts]
    return list(dict.fromkeys(named + matched))


def named_in(selection: Selection) -> dict[str, Query]:
    """The cases, testers and PE counts that the user asked for by name, and not by a glob."""
    named = {}
    for selector in selection.selectors:
        if _is_case_id(selector):
            case_id = factory.parse_case(selector).id
            named[case_id] = Query(cases=Globs([case_id]))
        elif not (is_glob(selector) or names_routines(selector)) and (
            parts := _expand(selector, {})
        ):
            named[selector] = parts[0].query
    for text in selection.axes.get("pes", ()):
        named[f"pes={text}"] = Query(axes={"pes": AxisValues("pes", [text])})
    return named


def _is_case_id(selector: str) -> bool:
    if is_file(selector) or is_glob(selector):
        return False
    return "pes" in CaseId.split(selector).values()


def _parts(selection: Selection, offered: Sequence[str]) -> dict[str, list[_Part]]:
    """Returns the parts of each selector that is not a case id."""
    selectors = [text for text in selection.selectors or ("*",) if not _is_case_id(text)]
    if not selectors and (selection.axes or selection.sizes):
        raise BadInput("a case id fixes every axis; change the id rather than adding options")
    axes = {name: AxisValues(name, texts) for name, texts in selection.axes.items()}
    parts = {}
    for selector in selectors:
        found = _expand(selector, axes)
        if not found:
            advice = "`shmemtest list --testers` shows them, and routines begin with shmem_ or so"
            raise BadInput(f"no tester matches {selector!r}; {advice}")
        for part in found if selection.sizes else ():
            axis = part.tester.size_axis
            if axis in part.query.axes and axis in part.tester.axes:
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


def _expand(selector: str, axes: Mapping[str, AxisValues]) -> list[_Part]:
    """Turns a selector into a query, and returns the testers and levels that it names."""
    if not selector.strip():  # an unset variable in a script
        raise BadInput("a selector is empty; give none to select every tester")
    written, needed_preset = CaseId.split(selector), ""
    if is_file(selector):
        names = [name for name, tester in factory.testers().items() if tester.file == selector]
        if not names:
            return []
        query = Query(testers=Globs(names), axes=axes)
    elif names_routines(selector):  # any tester may call them
        query = Query(axes=axes)
    elif is_glob(selector) or not written.tester:
        query = _glob_query(selector, written, axes)
        needed_preset = "" if is_glob(written.preset) else written.preset
    else:
        query = _named_query(selector, written, axes)
    return [
        _Part(tester, level, query)
        for tester, level in query.targets()
        if not needed_preset or needed_preset in tester.presets(level)
    ]


def _glob_query(selector: str, written: CaseId, axes: Mapping[str, AxisValues]) -> Query:
    """A glob matches the names of testers, and if it has further parts, whole case ids."""
    if selector == written.tester:
        return Query(testers=Globs([selector]), axes=axes)
    pattern = selector if written.tester else f"*{selector}"
    if not is_glob(written.level + written.axes):
        pattern += "/*"
    return Query(testers=Globs([written.tester or "*"]), cases=Globs([pattern]), axes=axes)


def _named_query(selector: str, written: CaseId, axes: Mapping[str, AxisValues]) -> Query:
    """The name is a chapter or a tester; or an alias that implies more, as `wgput` does."""
    alias = CaseId.split(canonical_name(written.tester))
    narrowing = written if written.level or written.axes else alias
    fixed = {name: AxisValues(name, [text]) for name, text in narrowing.values().items()}
    has_preset = selector.startswith(f"{written.tester}@")
    return Query(
        testers=Globs(
            testers_in(alias.tester) if chapter_named(written.tester) else [alias.tester]
        ),
        levels=Globs([factory.parse_level(narrowing.level)] if narrowing.level else []),
        cases=Globs([f"*@{written.preset}/*"] if has_preset else []),
        axes={**axes, **fixed},
    )


def canonical_name(name: str) -> str:
    """Of a chapter, a routine or a tester. `TileBroadcastWG` becomes `tile_broadcast/wg`."""
    if chapter := chapter_named(name):
        return chapter
    if names_routines(name):
        return name
    if not factory.is_tester_name(name):
        raise unknown("tester", name, (*factory.testers(), *CHAPTERS))
    return factory.expand_alias(name)


def _check_axes(parts: list[_Part]) -> None:
    """Checks that every axis and value that the user names suits at least one selected tester."""
    known = {name: None for part in parts for name in part.tester.axes_at(part.level)}
    named = {(v.name, text) for p in parts for v in p.query.axes.values() for text in v.texts}
    for name, text in sorted(named):
        if (name, text.lower()) == ("timing", "off"):  # which every tester can be
            continue
        if name == "pairs" and name not in known:
            paired = ", ".join(each.name for each in factory.testers().values() if each.paired)
            raise BadInput(f"no selected tester is timed by pairs; these are: {paired}")
        if name not in known:
            raise unknown("axis", name, known)
        axes = (part.tester.axes_at(part.level).get(name) for part in parts)
        parse_value(name, text, filter(None, axes))


def _given(part: _Part) -> Columns | None:
    """Returns the user's values for this tester's axes, or None if an axis accepts none of them."""
    given = {
        name: part.query.axes[name].parsed_for(axis)
        for name, axis in part.tester.axes_at(part.level).items()
        if name in part.query.axes
    }
    return given if all(given.values()) else None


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
    """If one of the tester's axes accepts none of the user's values, says what it does accept."""
    for name, axis in part.tester.axes_at(part.level).items():
        if (wanted := part.query.axes.get(name)) and not wanted.parsed_for(axis):
            takes = ", ".join(map(format_value, axis.every()))
            if type(axis.default) in (int, tuple):
                takes = f"{'shapes' if type(axis.default) is tuple else 'numbers'} "
                takes += f"from {axis.low} to {axis.high}"
            return f"{part.tester.name} has no {name} {wanted.texts[0]!r}; it takes {takes}"
    return ""


def _refuse_unused_values(cases: dict[str, Case], objections: dict[tuple[str, Any], str]) -> None:
    """A value that no legal case can take is a mistake, such as a root outside every team."""
    for (name, value), objection in objections.items():
        used = (case.values.get(name) == value for case in cases.values())
        if name == "root" and not any(used):
            most = max(case.pes for case in cases.values()) if cases else PES.default
            raise BadInput(f"root={format_value(value)} fits no team of {most} PEs: {objection}")
