"""Few and tight patterns of axis values that tell some cases from the others."""

from collections import Counter
from collections.abc import Iterator
from math import log
from operator import itemgetter
from typing import Any

from shmemtest.config.entry import KEYS
from shmemtest.results.records import Result
from shmemtest.suite.axes import format_value
from shmemtest.suite.query import case_of

Facts = dict[str, Any]
"""A case's axis values, and its level under the empty name."""
Pattern = dict[str, set[Any]]
"""The values allowed for the level and for some axes."""
_STARTS, _COST_OF_A_VALUE = 4, 0.1
_LISTED_NUMBERS = 3  # more than these are written as a bound, where one fits


def facts_of(result: Result) -> Facts:
    case = case_of(result.id)
    return {"": result.level} | (case.values if case else {})


def matches(pattern: Pattern, facts: Facts) -> bool:
    return all(facts.get(name) in values for name, values in pattern.items())


def cover(failing: list[Result], passing: list[Facts]) -> Iterator[tuple[Pattern, list[Result]]]:
    """In turn, the pattern that matches most of the failures left, and no pass."""
    left = [(result, facts_of(result)) for result in failing]
    while left:
        wanted = [facts for _, facts in left]
        starts = sorted(_conditions(wanted, passing), key=itemgetter(0), reverse=True)
        pattern = max(
            [_grown({name: values}, wanted, passing) for _, name, values in starts[:_STARTS]],
            key=lambda each: (sum(matches(each, facts) for facts in wanted), -len(each)),
            default={},
        )
        yield pattern, [result for result, facts in left if matches(pattern, facts)]
        left = [each for each in left if not matches(pattern, each[1])]


def _grown(pattern: Pattern, failing: list[Facts], passing: list[Facts]) -> Pattern:
    """It gains the most telling condition until it matches no pass, then widens each again."""
    inside, intruders = failing, passing
    while True:
        inside = [facts for facts in inside if matches(pattern, facts)]
        intruders = [facts for facts in intruders if matches(pattern, facts)]
        if not (step := max(_conditions(inside, intruders), key=itemgetter(0), default=None)):
            break
        pattern[step[1]] = step[2]
    for name in list(pattern):
        if barred := _passing_values(pattern, name, passing):
            pattern[name] |= {facts[name] for facts in failing if name in facts} - barred
        else:
            del pattern[name]
    inside = [facts for facts in failing if matches(pattern, facts)]
    return {name: {facts[name] for facts in inside} for name in pattern}


def _passing_values(pattern: Pattern, name: str, passing: list[Facts]) -> set[Any]:
    """This axis's values in the passes that only it keeps out of the pattern."""
    looser = {key: values for key, values in pattern.items() if key != name}
    return {facts.get(name) for facts in passing if matches(looser, facts)}


def _conditions(
    failing: list[Facts], passing: list[Facts]
) -> Iterator[tuple[float, str, set[Any]]]:
    """For each axis, the set of values that best keeps failures and drops passes, with its gain."""
    for name in dict.fromkeys(name for facts in failing for name in facts):
        bad, good = (Counter(f[name] for f in cases if name in f) for cases in (failing, passing))
        ranked = sorted(bad, key=lambda value: good[value] / bad[value])
        kept, let_in, cuts = 0, 0, []
        for number, value in enumerate(ranked, 1):
            kept, let_in = kept + bad[value], let_in + good[value]
            if let_in < len(passing):
                purer = (1 + len(passing) / len(failing)) / (1 + let_in / kept)
                cuts.append((kept * log(purer) - number * _COST_OF_A_VALUE, number))
        if cuts:
            gain, number = max(cuts)
            yield gain, name, set(ranked[:number])


def written(pattern: Pattern, passing: list[Facts]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name, values in pattern.items():
        items = [v if type(v) is int else format_value(v) for v in sorted(values)]
        many = len(items) > _LISTED_NUMBERS and isinstance(items[0], int)
        barred = _passing_values(pattern, name, passing) - {None}
        bounded = any(str(each).startswith(">") for each in keys.values())  # two might let one in
        if many and not bounded and all(value < items[0] for value in barred):
            items = [f">={items[0]}"]
        holder = keys.setdefault("set", {}) if name in KEYS else keys
        holder[name or "level"] = items if len(items) > 1 else items[0]
    return keys
