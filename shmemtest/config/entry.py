"""One entry of an expectation file, and the results that it matches."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase, translate
from functools import cached_property, lru_cache
from typing import Any

from shmemtest.config import scope
from shmemtest.config.document import Value
from shmemtest.config.expansion import axis_value, tester_axes
from shmemtest.config.scope import Scope, read_scope
from shmemtest.config.settings import switch
from shmemtest.errors import BadInput, unknown
from shmemtest.results.records import FAILURES, LAUNCH, Result
from shmemtest.suite import factory
from shmemtest.suite.axes import Axis, format_value
from shmemtest.suite.sizes import parse_size
from shmemtest.suite.tester import Case, Tester

MOMENTS = ("start", "load", "check", "stop")
_PATTERN = ("case", "tester", "level", "routine", "during")
KEYS = ("reason", "race", "arguable", "witness", "status", "set", *_PATTERN, *scope.KEYS)
_LATER_KEYS = ("arguable", "during", "stack", "setup", "option", "env")
"""In a file from before they were keys, these can only be testers' axes."""
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_BOUND = re.compile(r"([<>]=?)\s*(.*)")
_GLOB = re.compile(r"[*?\[]")


@lru_cache(1 << 17)
def case_of(case_id: str) -> Case | None:
    """None for a case of a tester that is not installed."""
    with suppress(BadInput):
        return factory.parse_case(case_id)
    return None


def launch_axes(result: Result) -> dict[str, str]:
    """What the id of a launch's own failure says of that launch."""
    pairs = (item.partition("=") for item in result.id.rpartition("/")[2].split(","))
    return {name: text for name, _, text in pairs}


class Globs:
    """Names and globs, in lower case. With none, everything matches."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = dict.fromkeys(texts)
        globs = "|".join(translate(text) for text in self.texts if _GLOB.search(text))
        self._globs = re.compile(globs) if globs else None
        self.names = [text for text in self.texts if not _GLOB.search(text)]

    def match(self, *texts: str) -> bool:
        return not self.texts or any(
            text in self.texts or (self._globs and self._globs.match(text))
            for text in map(str.lower, texts)
        )


class Values:
    """Those of one axis. However long the list, a case costs one look-up."""

    def __init__(self, name: str, words: Sequence[Value]) -> None:
        self._name, self._bounds, texts = name, [], []
        for word in words:
            if bound := _BOUND.fullmatch(word.text):
                with word.blamed():
                    self._bounds.append((_ORDERS[bound[1]], parse_size(bound[2])))
            else:
                texts.append(word.text.lower())
        self._globs = Globs(texts)
        self._parsed: dict[tuple[str, str], set[Any]] = {}

    def has(self, value: Any) -> bool:
        if isinstance(value, int) and any(order(value, limit) for order, limit in self._bounds):
            return True
        return bool(self._globs.texts) and self._globs.match(format_value(value))

    def has_case(self, case: Case) -> bool:
        return self._name in case.values and self.has_on(
            case.tester, case.level, case.values[self._name]
        )

    def has_on(self, tester: Tester, level: str, value: Any) -> bool:
        if (key := (tester.name, level)) not in self._parsed:
            self._parsed[key] = self._spelt_for(tester.axes_at(level)[self._name])
        return value in self._parsed[key] or self.has(value)

    def slips(self) -> Iterator[BadInput]:
        if self._name not in tester_axes():
            yield unknown("axis", self._name, tester_axes())
            return
        for text in self._globs.names:
            try:
                axis_value(self._name, text)
            except BadInput as error:
                yield error

    def _spelt_for(self, axis: Axis) -> set[Any]:
        """A value has other spellings, such as 4K or float32."""
        values = set()
        for text in self._globs.texts:
            with suppress(BadInput):
                values.add(axis.parse(self._name, text))
        return values


@dataclass(frozen=True, eq=False)
class Entry:
    """A result matches if it has one of the values of every key. An absent key matches all."""

    place: str
    reason: str
    cases: Globs
    testers: Globs
    levels: Globs
    routines: Globs
    axes: Mapping[str, Values]
    moments: Sequence[str]  # with any, it is about launches and not about cases
    statuses: Sequence[str]
    race: bool
    witnesses: frozenset[str]
    scope: Scope

    def matches(self, result: Result) -> bool:
        if result.of_launch != bool(self.moments):
            return False
        if result.id in self.witnesses:
            return True
        if not (
            self.testers.match(result.tester)
            and self.levels.match(result.level)
            and self.cases.match(result.id)
            and self.routines.match(*result.routines)
        ):
            return False
        if result.of_launch:
            axes = launch_axes(result)
            return bool(result.failure and result.failure.during in self.moments) and all(
                name in axes
                and values.has(int(axes[name]) if axes[name].isdecimal() else axes[name])
                for name, values in self.axes.items()
            )
        return all(
            (case := case_of(result.id)) and values.has_case(case) for values in self.axes.values()
        )

    def must_fail(self, result: Result) -> bool:
        return not self.race and (not self.witnesses or result.id in self.witnesses)

    @cached_property
    def slip(self) -> str:
        """The first thing in it that can have no effect. Its tester may just not be installed."""
        return str(next(self._slips(), ""))

    def _slips(self) -> Iterator[object]:
        if self.moments:
            return
        if self.race and self.witnesses:
            yield "with `race`, no witness has to fail"
        for name in self.testers.texts:
            if name not in factory.testers() and not Globs([name]).match(*factory.testers()):
                yield unknown("tester", name, factory.testers())
        for key, ids in (("witness", sorted(self.witnesses)), ("case", self.cases.names)):
            for case_id in (each for each in ids if not case_of(each)):
                if case_id.startswith(f"{LAUNCH}@"):
                    yield f"{case_id} is a launch's failure, which needs `during`"
                try:
                    factory.parse_case(case_id)
                except BadInput as error:
                    yield f"its {key} {case_id} is no case: {error}"
        for values in self.axes.values():
            yield from values.slips()

    def describe(self) -> str:
        return f"{self.place}: {self.reason}" + f" ({self.slip})" * bool(self.slip)


def read_entry(item: Value, outer: Scope, file_name: str) -> Entry:
    keys = item.mapping((*KEYS, *tester_axes()))
    axes = {key: value for key, value in keys.items() if _is_axis(key, keys)}
    keys = {key: value for key, value in keys.items() if key not in axes}
    axes |= keys["set"].mapping() if "set" in keys else {}
    if "reason" not in keys or not keys["reason"].text:
        raise item.wrong("this entry needs a `reason`")
    if not axes and keys.keys().isdisjoint(_PATTERN):
        raise item.wrong("this entry needs a pattern: `case`, `tester`, `routine` or an axis")
    if "during" in keys and "witness" in keys:
        raise keys["witness"].wrong("an entry with `during` is about no case, so has no witness")

    def words(key: str) -> list[Value]:
        return keys[key].words if key in keys else []

    def texts(key: str) -> list[str]:
        return [word.text.lower() for word in words(key)]

    def ids(key: str) -> list[str]:
        typed_ids = [each.text.lower() for each in keys[key].ids] if key in keys else []
        return [case.id if (case := case_of(text)) else text for text in typed_ids]

    def flag(key: str) -> bool:
        return key in keys and switch(keys[key])

    levels = []
    for word in words("level"):
        with word.blamed():
            levels.append(factory.parse_level(word.text))
    for key, known in (("status", FAILURES), ("during", MOMENTS)):
        for word in words(key):
            if word.text.lower() not in known:
                raise word.wrong(unknown(key, word.text, known))
    return Entry(
        place=f"{file_name}:{item.place.rpartition(':')[2]}",
        reason=" ".join(keys["reason"].text.split()) + " (arguable)" * flag("arguable"),
        cases=Globs(ids("case")),
        testers=Globs(texts("tester")),
        levels=Globs(levels),
        routines=Globs(texts("routine")),
        axes={name: Values(name, value.words) for name, value in axes.items()},
        moments=texts("during"),
        statuses=texts("status") or FAILURES,
        race=flag("race"),
        witnesses=frozenset(ids("witness")),
        scope=read_scope(keys, outer),
    )


def _is_axis(key: str, keys: Mapping[str, Value]) -> bool:
    if key not in _LATER_KEYS or key not in tester_axes():
        return key not in KEYS
    if isinstance(keys[key].data, dict):
        return False
    named = keys["tester"].words if "tester" in keys else []
    cases = keys["case"].ids if "case" in keys else []
    named = named or [replace(each, data=re.split("[/@]", each.text)[0]) for each in cases]
    return any(
        any(key in tester.axes_at(level) for level in tester.levels)
        for name, tester in factory.testers().items()
        if not named or any(fnmatchcase(name, word.text.lower()) for word in named)
    )
