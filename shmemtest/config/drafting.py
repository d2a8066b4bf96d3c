"""Entries for a report's failures: each of the kind that was seen, in the setups that showed it."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from shmemtest.backends.variables import in_effect
from shmemtest.config.document import Value
from shmemtest.config.expectations import Expectations, Listed
from shmemtest.config.scope import NUMBER, Scope, read_scope, setup_name
from shmemtest.errors import BadInput
from shmemtest.plan.rules import RULES
from shmemtest.results.records import FAILURES, Report, Result
from shmemtest.results.repeats import absorb, failures, outcome
from shmemtest.suite.query import case_of
from shmemtest.text import printable
from shmemtest.triage import conditions as patterns

Draft = dict[str, Any]
Environment = Mapping[str, Any]
_ENDINGS = {"fail": "gives a wrong result", "crash": "crashes", "timeout": "hangs"}
_MOMENTS = {"start": "at start-up", "stop": "in finalize"}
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
            if result.id in results:
                absorb(results[result.id], result)
            else:
                results[result.id] = replace(result)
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
        # What leans on a routine that gives wrong results may go wrong in any way.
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
                barred.append(patterns.facts_of(result))
            elif not _is_steady(result):
                unsure.append(patterns.facts_of(result))
        for pattern, covered in patterns.cover(group, barred):
            rules = ", ".join(sorted({r.rule for r in covered if r.rule and not r.reason}))
            entry: Draft = {
                "reason": printable(trouble.reason + f", breaking {rules}" * bool(rules))
            }
            drawn = (case := case_of(covered[0].id)) and case.tester.generated
            if drawn or any(patterns.matches(pattern, facts) for facts in barred):  # no axis tells
                entry["case"] = [result.id for result in covered]
            else:
                entry |= {"tester": trouble.tester, **patterns.written(pattern, barred)}
            entry["status"] = list(trouble.kinds)
            if not (sure := [result.id for result in covered if _is_steady(result)]):
                entry["race"] = True
            elif len(sure) < len(covered) or any(patterns.matches(pattern, f) for f in unsure):
                entry["witness"] = sure[0]
            yield entry


def _is_steady(result: Result) -> bool:
    return bool(failures(result)) and not (result.race or result.listed_as)
