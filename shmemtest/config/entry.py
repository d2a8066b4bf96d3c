"""One entry of an expectation file, and the results that it matches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from shmemtest.config import scope
from shmemtest.config.document import Value
from shmemtest.config.scope import Scope, read_scope
from shmemtest.config.settings import SWITCH
from shmemtest.errors import BadInput, unknown
from shmemtest.results.records import FAILURES, LAUNCH, Result
from shmemtest.suite import factory
from shmemtest.suite.case_id import CaseId
from shmemtest.suite.query import AxisValues, Globs, Query, case_of, parse_value, tester_axes

_LAUNCH_PHASES = ("start", "load", "check", "stop")
_PATTERN = ("case", "tester", "level", "routine", "during")
KEYS = ("reason", "race", "arguable", "witness", "status", "set", *_PATTERN, *scope.KEYS)


@dataclass(frozen=True, eq=False, kw_only=True)
class Entry(Query):
    """A known failure: a query for the cases that have it, and what is expected of them."""

    place: str  # FILE:LINE
    reason: str
    during: Sequence[str]  # if this lists any phase, the entry matches launches and not cases
    statuses: Sequence[str]  # the kinds of failure that it excuses
    race: bool  # any of its cases may pass
    witnesses: frozenset[str]  # if there are any, only the cases with these ids must fail
    scope: Scope

    def matches(self, result: Result) -> bool:
        if result.of_launch != bool(self.during):
            return False
        if result.of_launch and not (result.failure and result.failure.during in self.during):
            return False
        return result.id in self.witnesses or self.includes(result.id, result.routines)

    def must_fail(self, result: Result) -> bool:
        return not self.race and (not self.witnesses or result.id in self.witnesses)

    @cached_property
    def mistake(self) -> str:
        """Describes the first part of the entry that can have no effect, if there is one.

        That is no error, since the tester that the entry means may just not be installed.
        """
        return str(next(self._mistakes(), ""))

    def _mistakes(self) -> Iterator[object]:
        if self.during:
            return
        if self.race and self.witnesses:
            yield "with `race`, no witness has to fail"
        for name in self.testers.texts:
            if name not in factory.testers() and not Globs([name]).match(*factory.testers()):
                yield unknown("tester", name, factory.testers())
        for key, ids in (("witness", sorted(self.witnesses)), ("case", self.cases.names)):
            for case_id in (each for each in ids if not case_of(each)):
                if CaseId.split(case_id).tester == LAUNCH:
                    yield f"{case_id} is a launch's failure, which needs `during`"
                try:
                    factory.parse_case(case_id)
                except BadInput as error:
                    yield f"its {key} {case_id} is no case: {error}"
        for name, values in self.axes.items():
            if name not in tester_axes():
                yield unknown("axis", name, tester_axes())
                continue
            for text in values.globs.names:
                try:
                    parse_value(name, text, tester_axes()[name])
                except BadInput as error:
                    yield error

    def describe(self) -> str:
        text = f"{self.place}: {self.reason}"
        return f"{text} ({self.mistake})" if self.mistake else text


def read_entry(item: Value, outer: Scope, file_name: str) -> Entry:
    """Reads one item of `expect`. `outer` is the scope that the top of the file states."""
    keys = item.mapping((*KEYS, *tester_axes()))
    axes = {key: value for key, value in keys.items() if key not in KEYS}
    axes |= keys["set"].mapping() if "set" in keys else {}
    if "reason" not in keys or not keys["reason"].text:
        raise item.error("this entry needs a `reason`")
    if not axes and keys.keys().isdisjoint(_PATTERN):
        raise item.error("this entry needs a pattern: `case`, `tester`, `routine` or an axis")
    if "during" in keys and "witness" in keys:
        raise keys["witness"].error("an entry with `during` is about no case, so has no witness")

    def words(key: str) -> list[Value]:
        return keys[key].words if key in keys else []

    def texts(key: str) -> list[str]:
        return [word.text.lower() for word in words(key)]

    def ids(key: str) -> list[str]:
        typed_ids = [each.text.lower() for each in keys[key].ids] if key in keys else []
        return [case.id if (case := case_of(text)) else text for text in typed_ids]

    def flag(key: str) -> bool:
        return key in keys and bool(keys[key].converted(SWITCH))

    levels = []
    for word in words("level"):
        with word.locating_errors():
            levels.append(factory.parse_level(word.text))
    for key, known in (("status", FAILURES), ("during", _LAUNCH_PHASES)):
        for word in words(key):
            if word.text.lower() not in known:
                raise word.error(unknown(key, word.text, known))
    allowed = {}
    for name, value in axes.items():
        values = [word.text for word in value.words]
        with value.locating_errors():
            allowed[name] = AxisValues(name, values)
    reason = " ".join(keys["reason"].text.split())
    return Entry(
        place=f"{file_name}:{item.place.rpartition(':')[2]}",
        reason=f"{reason} (arguable)" if flag("arguable") else reason,
        cases=Globs(ids("case")),
        testers=Globs(texts("tester")),
        levels=Globs(levels),
        routines=Globs(texts("routine")),
        axes=allowed,
        during=texts("during"),
        statuses=texts("status") or FAILURES,
        race=flag("race"),
        witnesses=frozenset(ids("witness")),
        scope=read_scope(keys, outer),
    )
