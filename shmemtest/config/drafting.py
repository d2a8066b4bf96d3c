"""Writes the expectation file for a report's failures, in few and tight patterns."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from io import StringIO
from math import log
from operator import itemgetter
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from shmemtest.config.entry import KEYS, case_of
from shmemtest.config.expectations import SCHEMA
from shmemtest.suite.axes import format_value
from shmemtest.suite.result import FAILURES, Report, Result
from shmemtest.text import printable

Facts = dict[str, Any]
"""A case's axis values, and its level under the empty name."""
Pattern = dict[str, set[Any]]
"""The values allowed for the level and for some axes."""
_HEADING = (
    "# Known failures. Put each reason in your own words, and mark races with `race: true`.\n"
)
_ENDINGS = {"fail": "gives a wrong result", "crash": "crashes", "timeout": "hangs"}
_STARTS, _COST_OF_A_VALUE = 4, 0.1
_LISTED_NUMBERS = 3  # more than these are written as a bound, where one fits


def draft(report: Report) -> str:
    libraries: defaultdict[tuple[str, ...], list[Result]] = defaultdict(list)
    for part in report.parts().values():
        key = tuple(part.environment.get(name, "") for name in ("backend", "library", "version"))
        libraries[key] += part.results
    entries = []
    for (backend, library, version), results in libraries.items():
        scope = {"backend": backend, "library": library, "versions": version}
        if not version.replace(".", "").isdigit():
            del scope["versions"]
        for entry in _entries(results):
            entries.append(entry | (scope if len(libraries) > 1 else {}))
    yaml, text = YAML(), StringIO()
    yaml.width = 100
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump({"schema": SCHEMA, "expect": entries}, text)
    return _HEADING + text.getvalue()


def _facts(result: Result) -> Facts:
    case = case_of(result.id)
    return {"": result.level} | (case.values if case else {})


def _entries(results: list[Result]) -> Iterator[dict[str, Any]]:
    """A case that was not run may be the first to crash in another shard, so it is covered too."""
    failed = {r.id: r for r in results if r.status in (*FAILURES, "xfail")}
    passed = {r.id: r for r in results if r.status in ("pass", "xpass")}
    untried = {r.id: r for r in results if r.status == "not_run" and r.id not in failed}
    groups: defaultdict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in (*failed.values(), *untried.values()):
        culprit: Result | None = result
        for _ in untried:
            if culprit and culprit.id in untried:
                culprit = failed.get(culprit.caused_by) or untried.get(culprit.caused_by)
            else:
                break
        if culprit and culprit.id in failed and not result.stopped:
            groups[result.tester, culprit.listed_as or culprit.reason or _reason(culprit)].append(
                result
            )
    for (tester, reason), group in groups.items():
        others = [r for r in passed.values() if r.tester == tester and r.id not in failed]
        unsure = [_facts(r) for r in untried.values() if r.tester == tester]
        passing = [_facts(r) for r in others]
        for pattern, covered in _cover(group, passing):
            rules = ", ".join(sorted({r.rule for r in covered if r.rule and not r.reason}))
            text = reason + f", breaking {rules}" * bool(rules)
            entry: dict[str, Any] = {"reason": printable(text), "tester": tester}
            entry |= _written(pattern, passing)
            if any(_matches(pattern, facts) for facts in passing):  # no axis tells them apart
                entry = {"reason": entry["reason"], "case": [result.id for result in covered]}
            steady = (r.id for r in covered if not (r.race or r.listed_as))
            sure = [each for each in steady if each in failed and each not in passed]
            if not sure:
                entry["race"] = True
            elif len(sure) < len(covered) or any(_matches(pattern, facts) for facts in unsure):
                entry["witness"] = sure[0]
            yield entry


def _reason(result: Result) -> str:
    return f"{result.tester} {_ENDINGS.get(result.status, 'fails')}"


def _matches(pattern: Pattern, facts: Facts) -> bool:
    return all(facts.get(name) in values for name, values in pattern.items())


def _cover(failing: list[Result], passing: list[Facts]) -> Iterator[tuple[Pattern, list[Result]]]:
    """In turn, the pattern that matches most of the failures left, and no pass."""
    left = [(result, _facts(result)) for result in failing]
    while left:
        wanted = [facts for _, facts in left]
        starts = sorted(_conditions(wanted, passing), key=itemgetter(0), reverse=True)
        pattern = max(
            [_grown({name: values}, wanted, passing) for _, name, values in starts[:_STARTS]],
            key=lambda each: (sum(_matches(each, facts) for facts in wanted), -len(each)),
            default={},
        )
        yield pattern, [result for result, facts in left if _matches(pattern, facts)]
        left = [each for each in left if not _matches(pattern, each[1])]


def _grown(pattern: Pattern, failing: list[Facts], passing: list[Facts]) -> Pattern:
    """It gains the most telling condition until it matches no pass, then widens each again."""
    inside, intruders = failing, passing
    while True:
        inside = [facts for facts in inside if _matches(pattern, facts)]
        intruders = [facts for facts in intruders if _matches(pattern, facts)]
        if not (step := max(_conditions(inside, intruders), key=itemgetter(0), default=None)):
            break
        pattern[step[1]] = step[2]
    for name in list(pattern):
        if barred := _passing_values(pattern, name, passing):
            pattern[name] |= {facts[name] for facts in failing if name in facts} - barred
        else:
            del pattern[name]
    inside = [facts for facts in failing if _matches(pattern, facts)]
    return {name: {facts[name] for facts in inside} for name in pattern}


def _passing_values(pattern: Pattern, name: str, passing: list[Facts]) -> set[Any]:
    """This axis's values in the passes that only it keeps out of the pattern."""
    looser = {key: values for key, values in pattern.items() if key != name}
    return {facts.get(name) for facts in passing if _matches(looser, facts)}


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


def _written(pattern: Pattern, passing: list[Facts]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name, values in pattern.items():
        items = [v if type(v) is int else format_value(v) for v in sorted(values)]
        many = len(items) > _LISTED_NUMBERS and isinstance(items[0], int)
        barred = _passing_values(pattern, name, passing) - {None}
        bounded = any(str(each).startswith(">") for each in keys.values())  # two might let one in
        if many and not bounded and all(value < items[0] for value in barred):
            items = [f">={items[0]}"]
        flow = CommentedSeq(items)
        flow.fa.set_flow_style()
        holder = keys.setdefault("set", {}) if name in KEYS else keys
        holder[name or "level"] = flow if len(items) > 1 else items[0]
    return keys
