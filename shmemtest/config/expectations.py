"""Expectation files: the failures that a library is known to have."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from shmemtest.backends.registry import backend_names
from shmemtest.config import document
from shmemtest.config.document import Value
from shmemtest.config.expansion import tester_axes
from shmemtest.config.settings import typed
from shmemtest.errors import BadInput, unknown
from shmemtest.suite import registry
from shmemtest.suite.axes import format_value
from shmemtest.suite.result import FAILURES, Report, Result
from shmemtest.suite.sizes import parse_size
from shmemtest.suite.tester import Case

SCHEMA = 1
MAX_BYTES = 512 << 10
SCOPE = ("backend", "library", "versions")
PATTERN = ("case", "tester", "level", "routine", "set")
KEYS = ("reason", "race", "witness", "status", *PATTERN, *SCOPE)
_XPASS = "it passes, but {entry.place} lists it: {entry.reason}"
_backends = cache(backend_names)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_BOUND = re.compile(r"([<>]=?)\s*(.*)")


@cache
def case_of(case_id: str) -> Case | None:
    """None for a case of a tester that is not installed."""
    with suppress(BadInput):
        return registry.parse_case(case_id)
    return None


def _any_matches(texts: Iterable[str], globs: Sequence[str]) -> bool:
    return not globs or any(fnmatchcase(text.lower(), glob) for text in texts for glob in globs)


def _has(case: Case, name: str, text: str) -> bool:
    value = case.values[name]
    if bound := _BOUND.fullmatch(text):
        return isinstance(value, int) and _ORDERS[bound[1]](value, parse_size(bound[2]))
    if fnmatchcase(format_value(value), text):
        return True
    with suppress(BadInput):  # another spelling, such as 4K or float32
        return bool(case.tester.axes_at(case.level)[name].parse(name, text) == value)
    return False


@dataclass(frozen=True, eq=False)
class Entry:
    """A case matches if it has one of the values of every key. An absent key matches all."""

    place: str
    reason: str
    cases: Sequence[str]
    testers: Sequence[str]
    levels: Sequence[str]
    routines: Sequence[str]
    axes: Mapping[str, Sequence[str]]
    statuses: Sequence[str]
    race: bool
    witnesses: Sequence[str]
    backends: Sequence[str]
    libraries: Sequence[str]
    versions: SpecifierSet | None

    def applies(self, environment: Mapping[str, Any]) -> bool:
        number = re.search(r"[0-9]+(\.[0-9]+)*", str(environment.get("version", "")))
        return (
            _any_matches([environment.get("backend", "")], self.backends)
            and _any_matches([environment.get("library", "")], self.libraries)
            and (self.versions is None or bool(number and number[0] in self.versions))
        )

    def matches(self, result: Result) -> bool:
        if result.id in self.witnesses:
            return True
        if not (
            _any_matches([result.tester], self.testers)
            and _any_matches([result.level], self.levels)
            and _any_matches([result.id], self.cases)
            and _any_matches(result.routines, self.routines)
        ):
            return False
        return all(
            (case := case_of(result.id))
            and name in case.values
            and any(_has(case, name, text) for text in texts)
            for name, texts in self.axes.items()
        )

    def must_fail(self, result: Result) -> bool:
        return not self.race and (not self.witnesses or result.id in self.witnesses)

    def describe(self) -> str:
        missing = (name for name in self.testers if not _any_matches(registry.testers(), [name]))
        hint = next((f" ({unknown('tester', n, registry.testers())})" for n in missing), "")
        return f"{self.place}: {self.reason}{hint}"


@dataclass(frozen=True)
class Expectations:
    entries: Sequence[Entry] = ()
    name: str = ""

    def applying(self, environment: Mapping[str, Any]) -> "Expectations":
        return Expectations([e for e in self.entries if e.applies(environment)], self.name)

    def excuse(self, result: Result) -> None:
        """A listed failure becomes `xfail`."""
        for entry in self.entries if result.status in FAILURES else ():
            if result.status in entry.statuses and entry.matches(result):
                result.status, result.failed_as = "xfail", result.status
                result.reason = entry.reason + " (a race)" * entry.race
                result.listed_as = entry.reason * entry.race
                return

    def mark(self, report: Report) -> None:
        """Mark a finished report, which holds the worst of each case's repeats, afresh."""
        if not self.name:
            return
        for part in report.parts().values():
            own, matched = self.applying(part.environment), set()
            for result in part.results:
                _unmark(result)
                own.excuse(result)
                if result.status in ("unsupported", "error"):
                    continue
                entries = [entry for entry in own.entries if entry.matches(result)]
                matched.update(entries)
                broken = [entry for entry in entries if entry.must_fail(result)]
                if result.status == "pass" and broken and part.complete:
                    result.status, result.reason = "xpass", broken[0].reason
                    result.message = _XPASS.format(entry=broken[0])
            part.unmatched[:] = [entry.describe() for entry in own.entries if entry not in matched]
            if self.entries and not own.entries and part.results:
                library = " ".join(part.environment.get(key, "") for key in ("library", "version"))
                report.notes.append(f"No entry of {self.name} is for {library.strip()}.")


def _unmark(result: Result) -> None:
    if result.status == "xpass":
        result.status, result.message = "pass", ""
    elif result.status == "xfail":
        result.status = result.failed_as or "fail"
    result.reason = result.listed_as = result.failed_as = ""


def read_expectations(name: str, folder: Path = Path()) -> Expectations:
    path = document.find(name, ".expect.yaml", "expectation file", folder)
    top = document.load(path, SCHEMA, ("expect", *SCOPE), MAX_BYTES)
    if "expect" not in top:
        raise BadInput(f"{path}:1: the file needs `expect`, a list of known failures")
    scope = {key: top[key] for key in SCOPE if key in top}
    return Expectations([_entry(item, scope, path) for item in top["expect"].items], path.name)


def _entry(item: Value, scope: dict[str, Value], path: Path) -> Entry:
    keys = scope | item.mapping((*KEYS, *tester_axes()))
    axes = {key: value for key, value in keys.items() if key not in KEYS}
    axes |= keys["set"].mapping() if "set" in keys else {}
    if "reason" not in keys or not keys["reason"].text:
        raise item.wrong("this entry needs a `reason`")
    if not axes and keys.keys().isdisjoint(PATTERN[:-1]):
        raise item.wrong("this entry needs a pattern: `case`, `tester`, `routine` or an axis")

    def words(key: str) -> list[Value]:
        return keys[key].words if key in keys else []

    def texts(key: str) -> list[str]:
        return [word.text.lower() for word in words(key)]

    def ids(key: str) -> list[str]:
        given = keys[key].items or keys[key].words if key in keys else []
        typed_ids = (each.text.lower() for each in given)
        return [case.id if (case := case_of(text)) else text for text in typed_ids]

    levels = []
    for word in words("level"):
        with word.blamed():
            levels.append(registry.parse_level(word.text))
    for key, known in (("status", FAILURES), ("backend", _backends())):
        for word in words(key):
            if word.text.lower() not in known:
                raise word.wrong(unknown(key, word.text, known))
    for word in (word for value in axes.values() for word in value.words):
        if bound := _BOUND.fullmatch(word.text):
            with word.blamed():
                parse_size(bound[2])
    return Entry(
        place=f"{path.name}:{item.place.rpartition(':')[2]}",
        reason=" ".join(keys["reason"].text.split()),
        cases=ids("case"),
        testers=texts("tester"),
        levels=levels,
        routines=texts("routine"),
        axes={name: [word.text.lower() for word in value.words] for name, value in axes.items()},
        statuses=texts("status") or FAILURES,
        race="race" in keys and typed(keys["race"], bool),
        witnesses=ids("witness"),
        backends=texts("backend"),
        libraries=texts("library"),
        versions=_versions(keys["versions"]) if "versions" in keys else None,
    )


def _versions(value: Value) -> SpecifierSet:
    """A bare `4.1` stands for every 4.1 release."""
    texts = (word.text for word in value.words)
    parts = [f"=={text.removesuffix('.*')}.*" if text[:1].isdigit() else text for text in texts]
    try:
        return SpecifierSet(",".join(parts))
    except InvalidSpecifier:
        raise value.wrong('versions takes a range such as ">=4.1, <5"') from None
