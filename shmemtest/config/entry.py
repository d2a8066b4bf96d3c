"""One entry of an expectation file, and the failures that it excuses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

from shmemtest.config import scope
from shmemtest.config.document import Value
from shmemtest.config.scope import Scope, read_scope
from shmemtest.config.settings import SWITCH
from shmemtest.errors import BadInput, unknown
from shmemtest.plan.dtypes import ALIASES
from shmemtest.plan.facts import FACTS, Facts
from shmemtest.plan.rules import RULES
from shmemtest.results.records import FAILURES, LAUNCH, SYMPTOMS, Result
from shmemtest.results.repeats import outcome
from shmemtest.suite import factory
from shmemtest.suite.axes import format_value
from shmemtest.suite.case_id import CaseId
from shmemtest.suite.query import (
    AxisValues,
    Globs,
    Query,
    case_of,
    is_glob,
    parse_value,
    tester_axes,
)

_LAUNCH_PHASES = ("start", "load", "check", "stop")
_PATTERN = ("routine", "when", "case", "tester", "level", "during")
KEYS = (
    "reason",
    "race",
    "arguable",
    "witness",
    "status",
    "symptom",
    "rule",
    "set",
    *_PATTERN,
    *scope.KEYS,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Entry:
    """A known failure: a symptom, in a call, under some conditions; or in some cases."""

    place: str  # FILE:LINE
    reason: str
    routines: Globs  # the library's names for the failing call, or its family
    conditions: Mapping[str, AxisValues]  # on the facts of that call
    levels: Globs  # of that call, or of its case
    symptoms: Sequence[str]
    rules: Globs  # of which the failure must break one
    statuses: Sequence[str]
    cases: Query
    during: Sequence[str]  # if this lists any phase, the entry matches launches and not cases
    race: bool  # any of its cases may pass
    witnesses: frozenset[str]  # if there are any, only the cases with these ids must fail
    scope: Scope

    @property
    def names_calls(self) -> bool:
        return bool(self.routines.texts or self.conditions)

    @property
    def ends_launches(self) -> bool:
        """Whether it may excuse a case's crash or hang."""
        has_status = "crash" in self.statuses or "timeout" in self.statuses
        has_symptom = not self.symptoms or "crash" in self.symptoms or "hang" in self.symptoms
        return has_status and has_symptom and not self.during

    def covers_case(self, case_id: str) -> bool:
        return case_id in self.witnesses or self.cases.includes(case_id)

    def covers_call(self, call: Facts, level: str) -> bool:
        """`level` is that of the call's case."""
        return (
            self.routines.match(call.get("routine", ""), call.get("family", ""))
            and self.levels.match(level, call.get("level", level))
            and all(name in call and each.has(call[name]) for name, each in self.conditions.items())
        )

    def excuses(self, result: Result) -> bool:
        """Whether this is the listed defect: the same symptom, in the same call or case."""
        failure = result.failure
        if outcome(result) not in self.statuses or result.of_launch != bool(self.during):
            return False
        if self.during and not (failure and failure.during in self.during):
            return False
        if self.symptoms and not (failure and failure.may_be(self.symptoms)):
            return False
        if not (self.rules.match(result.rule) and self.covers_case(result.id)):
            return False
        if not self.names_calls:
            return result.id in self.witnesses or self.levels.match(result.level)
        return any(self.covers_call(call, result.level) for call in _suspects(result))

    def is_about(self, result: Result) -> bool:
        """Whether the entry speaks of this case, whatever became of it."""
        if result.id in self.witnesses:
            return True
        if self.during or self.conditions or self.rules.texts:  # only a failure has these
            return self.excuses(result)
        tests_it = self.routines.match(*result.routines) and self.levels.match(result.level)
        return not result.of_launch and tests_it and self.covers_case(result.id)

    def must_fail(self, result: Result) -> bool:
        if self.race:
            return False
        return result.id in self.witnesses if self.witnesses else self.is_about(result)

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
        for name in self.rules.names:
            if name.upper() not in RULES:
                yield unknown("rule", name.upper(), RULES)
        for name in self.cases.testers.texts:
            if name not in factory.testers() and not Globs([name]).match(*factory.testers()):
                yield unknown("tester", name, factory.testers())
        for key, ids in (("witness", sorted(self.witnesses)), ("case", self.cases.cases.names)):
            for case_id in (each for each in ids if not case_of(each)):
                if CaseId.split(case_id).tester == LAUNCH:
                    yield f"{case_id} is a launch's failure, which needs `during`"
                try:
                    factory.parse_case(case_id)
                except BadInput as error:
                    yield f"its {key} {case_id} is no case: {error}"
        for name, values in self.cases.axes.items():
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


def _suspects(result: Result) -> Sequence[Facts]:
    """The calls in which it may have failed. An earlier release recorded only their names."""
    failure = result.failure
    if failure and failure.calls:
        return failure.calls
    if failure and failure.routine and (result.unbuilt or failure.kind == "crash"):
        return [{"routine": failure.routine, "family": failure.family}]
    return [{"routine": name} for name in result.routines]


def read_entry(item: Value, outer: Scope, file_name: str) -> Entry:
    """Reads one item of `expect`. `outer` is the scope that the top of the file states."""
    keys = item.mapping((*KEYS, *tester_axes()))
    axes = {key: value for key, value in keys.items() if key not in KEYS}
    axes |= keys["set"].mapping() if "set" in keys else {}
    if "reason" not in keys or not keys["reason"].text:
        raise item.error("this entry needs a `reason`")
    if not axes and keys.keys().isdisjoint(_PATTERN):
        raise item.error("this entry needs a pattern: `routine`, `case`, `tester` or an axis")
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
    for key, known in (("status", FAILURES), ("symptom", SYMPTOMS), ("during", _LAUNCH_PHASES)):
        for word in words(key):
            if word.text.lower() not in known:
                raise word.error(unknown(key, word.text, known))
    allowed = {}
    for name, value in axes.items():
        values = [word.text for word in value.words]
        with value.locating_errors():
            allowed[name] = AxisValues(name, values)
    conditions = keys["when"].mapping(tuple(FACTS)) if "when" in keys else {}
    if "when" in keys and not conditions:
        raise keys["when"].error("when takes conditions, but has none")
    reason = " ".join(keys["reason"].text.split())
    return Entry(
        place=f"{file_name}:{item.place.rpartition(':')[2]}",
        reason=f"{reason} (arguable)" if flag("arguable") else reason,
        routines=Globs(texts("routine")),
        conditions={name: _read_condition(name, value) for name, value in conditions.items()},
        levels=Globs(levels),
        symptoms=texts("symptom"),
        rules=Globs(texts("rule")),
        statuses=texts("status") or FAILURES,
        cases=Query(cases=Globs(ids("case")), testers=Globs(texts("tester")), axes=allowed),
        during=texts("during"),
        race=flag("race"),
        witnesses=frozenset(ids("witness")),
        scope=read_scope(keys, outer),
    )


def _read_condition(name: str, value: Value) -> AxisValues:
    """Reads the values that `when` gives one fact."""
    choices, texts = FACTS[name], []
    for word in value.words:
        text = word.text.lower()
        if "yes" in choices:
            text = format_value(word.converted(SWITCH))
        elif choices:
            text = ALIASES.get(text, text) if name == "dtype" else text
            if text not in choices and not is_glob(text):
                raise word.error(unknown(name, word.text, choices))
        elif not text.startswith(("<", ">")) and ".." not in text:
            text = f"{text}..{text}"  # so that 4K is read as a number
        texts.append(text)
    if not texts:
        raise value.error(f"{name} needs a value")
    with value.locating_errors():
        allowed = AxisValues(name, texts)
    if any(low > high for low, high in allowed.bounds):
        raise value.error(f"{name}: a range starts with its lower end, as in 8..2K")
    from_below = max((high for low, high in allowed.bounds if low == -inf), default=-inf)
    if any(low <= from_below and high == inf for low, high in allowed.bounds):
        raise value.error(f"{name}: every number fits one of these bounds; write a range as 8..2K")
    return allowed
