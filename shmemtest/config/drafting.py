"""Writes the expectation file for a report's failures, in few and tight patterns."""

from collections import defaultdict
from collections.abc import Iterator
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from shmemtest.config.expectations import KEYS, RACE, SCHEMA, case_of
from shmemtest.report.text import printable
from shmemtest.suite.axes import format_value
from shmemtest.suite.result import FAILURES, Report, Result

Pattern = dict[str, set[Any]]
"""The values allowed for the level and for some axes."""
_HEADING = (
    "# Known failures. Put each reason in your own words, and mark races with `race: true`.\n"
)
_ENDINGS = {"fail": "gives a wrong result", "crash": "crashes", "timeout": "hangs"}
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


def _facts(result: Result) -> dict[str, Any]:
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
        if culprit and culprit.id in failed and not result.message.startswith("stopped at"):
            groups[result.tester, culprit.reason or _reason(culprit)].append(result)
    for (tester, reason), group in groups.items():
        others = [r for r in passed.values() if r.tester == tester and r.id not in failed]
        unsure = [_facts(r) for r in untried.values() if r.tester == tester]
        passing = [_facts(r) for r in others]
        for pattern, covered in _cover(group, passing):
            rules = ", ".join(sorted({r.rule for r in covered if r.rule and not r.reason}))
            text = reason.removesuffix(RACE) + f", breaking {rules}" * bool(rules)
            entry: dict[str, Any] = {"reason": printable(text), "tester": tester}
            entry |= _written(pattern, passing)
            if any(_matches(pattern, facts) for facts in passing):  # no axis tells them apart
                entry = {"reason": entry["reason"], "case": [result.id for result in covered]}
            sure = [r.id for r in covered if r.id in failed and not _is_race(r, passed)]
            if not sure:
                entry["race"] = True
            elif len(sure) < len(covered) or any(_matches(pattern, facts) for facts in unsure):
                entry["witness"] = sure[0]
            yield entry


def _is_race(result: Result, passed: dict[str, Result]) -> bool:
    hints = (result.reason, *result.details)
    return result.id in passed or any("a race" in hint for hint in hints)


def _reason(result: Result) -> str:
    return f"{result.tester} {_ENDINGS.get(result.status, 'fails')}"


def _matches(pattern: Pattern, facts: dict[str, Any]) -> bool:
    return all(facts.get(name) in values for name, values in pattern.items())


def _cover(
    failing: list[Result], passing: list[dict[str, Any]]
) -> Iterator[tuple[Pattern, list[Result]]]:
    """Each pattern gains the most telling condition in turn, until it matches no pass."""
    left = [(result, _facts(result)) for result in failing]
    while left:
        pattern: Pattern = {}
        inside, intruders = left, passing
        while intruders:
            steps = list(_conditions([facts for _, facts in inside], intruders))
            if not steps:
                break
            _, name, values = max(steps, key=lambda step: step[0])
            pattern[name] = values
            inside = [each for each in inside if each[1].get(name) in values]
            intruders = [facts for facts in intruders if facts.get(name) in values]
        for name in list(pattern):
            pattern[name] = {facts[name] for _, facts in inside}
        for name in list(pattern):
            looser = {key: values for key, values in pattern.items() if key != name}
            if not any(_matches(looser, facts) for facts in passing):
                pattern = looser
        yield pattern, [result for result, facts in left if _matches(pattern, facts)]
        left = [each for each in left if not _matches(pattern, each[1])]


def _conditions(
    failing: list[dict[str, Any]], passing: list[dict[str, Any]]
) -> Iterator[tuple[tuple[float, int], str, set[Any]]]:
    """For each axis, its values from the most to the least failing, cut at every point."""
    for name in dict.fromkeys(name for facts in failing for name in facts):
        bad: defaultdict[Any, int] = defaultdict(int)
        good: defaultdict[Any, int] = defaultdict(int)
        for counts, cases in ((bad, failing), (good, passing)):
            for facts in cases:
                if name in facts:
                    counts[facts[name]] += 1
        ranked = sorted(bad, key=lambda value: good[value] / bad[value])
        kept = let_in = 0
        for number, value in enumerate(ranked, 1):
            kept, let_in = kept + bad[value], let_in + good[value]
            if let_in < len(passing):
                purity = kept / (kept + let_in) - len(failing) / (len(failing) + len(passing))
                yield (purity * kept / number**0.5, -number), name, set(ranked[:number])


def _written(pattern: Pattern, passing: list[dict[str, Any]]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name, values in pattern.items():
        items = [v if type(v) is int else format_value(v) for v in sorted(values)]
        many = len(items) > _LISTED_NUMBERS and isinstance(items[0], int)
        if many and all(facts.get(name, -1) < items[0] for facts in passing):
            items = [f">={items[0]}"]
        flow = CommentedSeq(items)
        flow.fa.set_flow_style()
        holder = keys.setdefault("set", {}) if name in KEYS else keys
        holder[name or "level"] = flow if len(items) > 1 else items[0]
    return keys
