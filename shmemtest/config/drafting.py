"""Drafts entries of an expectation file for a report's failures, as --write-expect does.

Each entry excuses only the kind of failure that was seen, in the setups that showed it.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from shmemtest.backends.variables import in_effect
from shmemtest.config.document import Value
from shmemtest.config.entry import KEYS
from shmemtest.config.expectations import Expectations, Listed
from shmemtest.config.scope import NUMBER, Scope, read_scope, setup_name
from shmemtest.errors import BadInput
from shmemtest.plan.rules import RULES
from shmemtest.results.records import FAILURES, Report, Result
from shmemtest.results.repeats import failures, merged, outcome
from shmemtest.suite.axes import format_value
from shmemtest.suite.query import case_of
from shmemtest.text import printable
from shmemtest.triage.conditions import LEVEL, Conditions, Facts, facts_of, learn_conditions

Draft = dict[str, Any]
Environment = Mapping[str, Any]
_ENDINGS = {"fail": "gives a wrong result", "crash": "crashes", "timeout": "hangs"}
_MOMENTS = {"start": "at start-up", "stop": "in finalize"}
_LISTED_NUMBERS = 3  # more than these are written as a bound, where one fits
_BETWEEN = "between cases"
_OUR_WORDS = re.compile(
    rf"\w+ ({'|'.join(_ENDINGS.values())}|fails)(, breaking (?P<rules>.+))?", re.ASCII
)
_NARROWINGS = (
    *((), ("versions",), ("env",), ("setup",), ("stack",)),
    ("versions", "setup", "stack", "option", "env"),
)


class _Trouble(NamedTuple):
    """What one entry, or a few with one reason, are to excuse."""

    tester: str
    reason: str
    kinds: tuple[str, ...]


def in_our_words(reason: str) -> bool:
    """Nobody has reworded it since it was drafted."""
    found = _OUR_WORDS.fullmatch(reason)
    return bool(found and (not found["rules"] or set(found["rules"].split(", ")) <= RULES.keys()))


def draft(report: Report, known: Expectations) -> list[Draft]:
    """For the failures that `known` does not excuse."""
    setups = _setups(report)
    environments = [environment for environment, _ in setups]
    seen: defaultdict[str, list[int]] = defaultdict(list)
    for number, (environment, results) in enumerate(setups):
        listed = known.applying(environment)
        for entry in (*_launch_entries(results, listed), *_case_entries(results, listed)):
            seen[json.dumps(entry)].append(number)
    scopes = cache(lambda numbers: _scopes(numbers, environments, known.outer))
    drafts = []
    for text, numbers in seen.items():
        for keys, exact in scopes(tuple(numbers)):
            entry = json.loads(text)
            if not exact:  # it also holds in a setup where its cases may pass
                entry.pop("witness", None)
                entry["race"] = True
            drafts.append(entry | keys)
    return drafts


def _setups(report: Report) -> list[tuple[Environment, list[Result]]]:
    """Those that no key tells apart, such as two machines, count as repeats of one."""
    pools: dict[str, tuple[Environment, dict[str, Result]]] = {}
    for part in report.parts().values():
        key = json.dumps(
            _keys(part.environment, _NARROWINGS[-1], None, in_effect(part.environment))
        )
        for result in part.results:
            results = pools.setdefault(key, (part.environment, {}))[1]
            earlier = results.get(result.id)
            results[result.id] = merged(earlier, result) if earlier else result
    return [(environment, list(results.values())) for environment, results in pools.values()]


def _scopes(
    numbers: Sequence[int], environments: Sequence[Environment], outer: Scope | None
) -> list[tuple[Draft, bool]]:
    """The fewest keys that hold in these setups, and whether they hold in no other."""
    chosen = set(numbers)
    others = [each for number, each in enumerate(environments) if number not in chosen]
    varied = _varied(environments)
    for narrowing in _NARROWINGS:
        alike: dict[str, tuple[Draft, list[Environment]]] = {}
        for environment in (environments[number] for number in numbers):
            keys = _keys(environment, narrowing, outer, varied)
            names = keys.pop("setup", [])
            keys, members = alike.setdefault(json.dumps(keys), (keys, []))
            members.append(environment)
            if names:
                keys.setdefault("setup", []).extend(names)
        found, holding = [], True
        for keys, members in alike.values():
            scope = read_scope(_as_read(keys).mapping(), outer)
            holding &= all(map(scope.holds, members))
            found.append((keys, not any(map(scope.holds, others))))
        if holding and all(exact for _, exact in found):
            break
    if not holding:
        raise BadInput("what its top says of every entry does not hold here; name another file")
    return found


def _varied(environments: Sequence[Environment]) -> set[str]:
    """The variables in which these setups differ."""
    settings = [set(in_effect(environment).items()) for environment in environments]
    return {name for name, _ in set.union(*settings) - set.intersection(*settings)}


def _keys(
    environment: Environment, narrowing: Sequence[str], outer: Scope | None, varied: Collection[str]
) -> Draft:
    """Variables that were given always count: what fails under them may well pass without."""
    variables, given = in_effect(environment), environment.get("env", {})
    names = {*given, *(outer.env if outer else ())} | set(varied if "env" in narrowing else ())
    version, options = NUMBER.search(environment.get("version", "")), environment.get("options", {})
    keys = {
        "backend": environment.get("backend"),
        "library": _literal(environment.get("library", "")),
        "versions": version and f"=={version[0]}",
        "setup": [_literal(setup_name(environment))],
        "stack": {
            name: f"=={text}" if NUMBER.fullmatch(text) else _literal(text)
            for name, text in sorted(environment.get("stack", {}).items())
        },
        "env": {name: _literal(variables.get(name, "")) for name in sorted(names)},
        "option": {
            name: _literal(options.get(name, "")) for name in (outer.options if outer else ())
        },
    }
    return {key: keys[key] for key in ("backend", "library", *narrowing, "env") if keys[key]}


def _literal(text: str) -> str:
    """A glob for this text, with nothing in it that a reader would take for syntax."""
    text = re.sub(r"[*?\[]", r"[\g<0>]", text)
    return re.sub(r"^[\s<>=!~]|\s$|,", "?", "".join(c if c.isprintable() else "?" for c in text))


def _as_read(data: Any) -> Value:
    if isinstance(data, dict):
        data = {key.lower(): replace(_as_read(value), typed_key=key) for key, value in data.items()}
    elif isinstance(data, list):
        data = list(map(_as_read, data))
    return Value(data, "a key", "the report")


def _launch_entries(results: list[Result], listed: Listed) -> Iterator[Draft]:
    groups: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for each in (each for result in results if result.of_launch for each in failures(result)):
        if each.failure and not listed.excusing(each):
            during, kind = each.failure.during, outcome(each)
            ours = f"the library {_ENDINGS[kind]} {_MOMENTS.get(during, _BETWEEN)}"
            groups[each.listed_as or each.reason or ours, during, kind].append(each.id)
    for (reason, during, kind), ids in groups.items():
        yield {"reason": printable(reason), "during": during, "case": ids, "status": kind}


def _troubles(result: Result, by_id: Mapping[str, Result]) -> Iterator[tuple[_Trouble, Result]]:
    """With the failure that shows each.

    A case that was not run may be the first to fail in another shard, so it has its culprit's.
    """
    culprit: Result | None = result
    seen = set()
    while (
        culprit and culprit.status == "not_run" and not culprit.stopped and culprit.id not in seen
    ):
        seen.add(culprit.id)
        culprit = by_id.get(culprit.caused_by)
    for each in failures(culprit) if culprit and not culprit.of_launch else ():
        kind = outcome(each)
        reason = each.listed_as or each.reason or f"{each.tester} {_ENDINGS[kind]}"
        # What relies on a routine that gives wrong results may go wrong in any way.
        leaning = culprit is not result and kind == "fail"
        yield _Trouble(result.tester, reason, FAILURES if leaning else (kind,)), each


def _case_entries(results: list[Result], listed: Listed) -> Iterator[Draft]:
    by_id = {result.id: result for result in results}
    groups: defaultdict[_Trouble, list[Result]] = defaultdict(list)
    kinds: defaultdict[str, set[str]] = defaultdict(set)
    testers: defaultdict[str, list[Result]] = defaultdict(list)
    for result in (result for result in results if not result.of_launch):
        testers[result.tester].append(result)
        for trouble, failure in _troubles(result, by_id):
            kinds[result.id].update(trouble.kinds)
            if not listed.excusing(failure):
                own = replace(failure, race=result.race) if failure.id == result.id else result
                groups[trouble].append(own)
    for trouble, group in groups.items():
        # Whatever has not failed in this way must stay out, or a change in it would be excused.
        barred, unsure = [], []
        for result in testers[trouble.tester]:
            if not kinds[result.id].issuperset(trouble.kinds):
                barred.append(facts_of(result))
            elif not _is_steady(result):
                unsure.append(facts_of(result))
        for conditions, covered in _cover(group, barred):
            reason = trouble.reason
            if rules := sorted({each.rule for each in covered if each.rule and not each.reason}):
                reason += f", breaking {', '.join(rules)}"
            entry: Draft = {"reason": printable(reason)}
            drawn = (case := case_of(covered[0].id)) and case.tester.generated
            if drawn or any(map(conditions.hold_for, barred)):  # no axis tells them from the passes
                entry["case"] = [result.id for result in covered]
            else:
                entry |= {"tester": trouble.tester, **_as_keys(conditions, barred)}
            entry["status"] = list(trouble.kinds)
            if not (sure := [result.id for result in covered if _is_steady(result)]):
                entry["race"] = True
            elif len(sure) < len(covered) or any(map(conditions.hold_for, unsure)):
                entry["witness"] = sure[0]
            yield entry


def _cover(
    failing: list[Result], passing: list[Facts]
) -> Iterator[tuple[Conditions, list[Result]]]:
    """In turn, the conditions that hold for most of the failures left, and those failures."""
    left = [(result, facts_of(result)) for result in failing]
    while left:
        conditions = learn_conditions([facts for _, facts in left], passing, exact=True)
        yield conditions, [result for result, facts in left if conditions.hold_for(facts)]
        left = [(result, facts) for result, facts in left if not conditions.hold_for(facts)]


def _as_keys(conditions: Conditions, passing: list[Facts]) -> Draft:
    keys: Draft = {}
    for name, values in conditions.items():
        items = [value if type(value) is int else format_value(value) for value in sorted(values)]
        many = len(items) > _LISTED_NUMBERS and isinstance(items[0], int)
        kept_out = conditions.values_kept_out(name, passing) - {None}
        has_bound = any(str(each).startswith(">") for each in keys.values())  # two might let one in
        if many and not has_bound and all(value < items[0] for value in kept_out):
            items = [f">={items[0]}"]
        holder = keys.setdefault("set", {}) if name in KEYS else keys
        holder["level" if name == LEVEL else name] = items if len(items) > 1 else items[0]
    return keys


def _is_steady(result: Result) -> bool:
    return bool(failures(result)) and not (result.race or result.listed_as)
