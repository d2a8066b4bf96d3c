"""A run's failures by cause: the routine at fault, when it fails, and the plainest case."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from shmemtest.errors import BadInput
from shmemtest.plan.routines import FAMILIES
from shmemtest.report.summary import RED, some
from shmemtest.results.records import Result
from shmemtest.suite.axes import format_value
from shmemtest.suite.factory import parse_case
from shmemtest.text import counted

Facts = dict[str, Any]
_WHAT = {"fail": "wrong results", "crash": "crashes", "timeout": "hangs"}
_BY_CHANCE = 0.05  # a condition is told if so many failures would seldom share it otherwise
_CONDITIONS, _VALUES = 3, 4


@dataclass
class Cause:
    results: list[Result]
    """The plainest first."""
    passes: Sequence[Result]
    """Of the plainest one's tester."""

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def routines(self) -> str:
        """Those at fault, the most frequent first; or where none stands out, those under test."""
        blamed = Counter(r.failure.routine for r in self.results if r.failure and r.failure.family)
        tested = (name for result in self.results for name in result.routines)
        return some([name for name, _ in blamed.most_common()] or tested)

    @property
    def title(self) -> str:
        first, count = self.first, counted(len(self.results), "case")
        if first.of_launch:
            return f"the launch itself, {counted(len(self.results), 'time')}"
        if first.unbuilt:
            return f"{self.routines} cannot be built, in {count}"
        if first.failure and first.failure.kind == "limit":
            return f"{first.tester} is too slow, in {count}"
        if first.status == "error":  # no routine is at fault
            return f"error in {first.tester}, in {count}"
        statuses = Counter(result.status for result in self.results)
        what = " and ".join(_WHAT.get(status, status) for status, _ in statuses.most_common())
        return f"{what} in {self.routines or first.tester}, in {count}"

    @property
    def condition(self) -> str:
        """What its failing cases of one tester have in common, and the passing ones lack."""
        failing = [_facts(r.id) for r in self.results if r.tester == self.first.tester]
        others = list(filter(None, (_facts(result.id) for result in self.passes)))
        told: list[str] = []
        while others and all(failing) and len(told) < _CONDITIONS:
            names = [name for name in failing[0] if all(name in facts for facts in failing)]
            options = [_narrowed(name, failing, others) for name in names]
            text, inside = min(filter(None, options), key=lambda o: len(o[1]), default=("", others))
            share = (len(inside) + len(failing)) / (len(others) + len(failing))
            if share ** len(failing) > _BY_CHANCE:
                break
            told.append(text)
            others = inside
        return f"Only {', '.join(told)}." if told else ""

    @property
    def testers(self) -> str:
        """If it shows in several."""
        counts = Counter(result.tester for result in self.results).most_common()
        return f"Seen by {some(f'{name} ({n:,})' for name, n in counts)}." if counts[1:] else ""

    @property
    def setting(self) -> str:
        """If some of its cases pass in the setups that lack that setting."""
        counts = Counter(result.only_with for result in self.results if result.only_with)
        if not counts:
            return ""
        settings = " or ".join(dict.fromkeys(text for texts in counts for text in texts))
        if counts.total() == len(self.results):
            return f"Only with {settings}"
        return f"In {counted(counts.total(), 'case')}, only with {settings}"

    @property
    def remarks(self) -> str:
        condition, testers = self.condition, self.testers
        if condition and testers:
            condition = f"In {self.first.tester}, o{condition[1:]}"
        setting = self.setting and f"{self.setting}; other setups pass."
        return " ".join(filter(None, (setting, condition, testers)))


@cache
def _facts(case_id: str) -> Facts:
    """Nothing, for a tester that is not installed."""
    with suppress(BadInput):
        case = parse_case(case_id)
        return {"level": case.level} | case.values
    return {}


def _narrowed(
    name: str, failing: list[Facts], passing: list[Facts]
) -> tuple[str, list[Facts]] | None:
    """One axis's condition in words, and the passing cases that also meet it."""
    values = {facts[name] for facts in failing}
    if len(values) > 1 and all(type(value) is int for value in values):
        least = min(values)
        above = [facts for facts in passing if facts.get(name, least) >= least]
        if len(values) > _VALUES or all(facts.get(name) in values for facts in above):
            return f"from {least} PEs" if name == "pes" else f"{name} from {least:,}", above
    if len(values) > _VALUES:
        return None
    words = " or ".join(map(format_value, sorted(values)))
    return f"{name}={words}", [facts for facts in passing if facts.get(name) in values]


def _key(result: Result) -> tuple[str, ...]:
    family = FAMILIES.get(result.failure.family) if result.failure else None
    if result.reason or family is None:
        return result.status, result.reason or result.cause or result.message
    if family.kind == "other" and result.failure and result.failure.routine in result.routines:
        return "rule", result.tester, result.rule  # each tester of the heap or teams has its own
    return "unbuilt" if result.unbuilt else result.status, family.stem


def _joined(groups: Iterable[list[Result]]) -> list[list[Result]]:
    """A family that gives wrong results also makes other cases crash or hang."""
    joined: list[tuple[set[str], list[Result]]] = []
    for group in sorted(groups, key=len, reverse=True):
        first = group[0]
        apart = first.reason or first.unbuilt
        families = {r.failure.family for r in group if r.failure and r.failure.family and not apart}
        own_rule = _key(first)[0] == "rule"
        earlier = (each for known, each in joined if known & families and not own_rule)
        if (larger := next(earlier, None)) is not None:
            larger += group
        else:
            joined.append((families, group))
    return sorted((group for _, group in joined), key=len, reverse=True)


def _plainness(result: Result, testers: Counter[str]) -> tuple[object, ...]:
    failure = result.failure
    leans = bool(failure and failure.family and failure.routine not in result.routines)
    return (
        leans,
        -testers[result.tester],
        result.race,
        result.id.count("="),
        result.pes,
        len(result.id),
    )


def causes(results: Sequence[Result], statuses: Iterable[str] = RED) -> list[Cause]:
    """Those of one setup's results, the largest first."""
    wanted = set(statuses)
    groups: defaultdict[tuple[str, ...], list[Result]] = defaultdict(list)
    passes: defaultdict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.status in wanted:
            groups[_key(result)].append(result)
        elif result.status == "pass":
            passes[result.tester].append(result)
    found = []
    for group in _joined(groups.values()):
        testers = Counter(result.tester for result in group)
        group.sort(key=lambda result: _plainness(result, testers))
        found.append(Cause(group, passes[group[0].tester]))
    return found
