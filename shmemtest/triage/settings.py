"""Finds the failures that show only under some settings of one library."""

import json
from collections import defaultdict
from collections.abc import Sequence

from shmemtest.backends.variables import in_effect
from shmemtest.results.records import Report, Result
from shmemtest.results.repeats import failures

Setting = frozenset[tuple[str, str]]
_SAME = ("backend", "options", "library", "version", "launcher", "wrap", "seed", "device", "cpu")
_MOST_NAMED = 8


def mark_settings(report: Report) -> None:
    """Sets each result's `only_with`, from the setups that differ in variables alone."""
    siblings: defaultdict[str, list[Report]] = defaultdict(list)
    for part in report.parts().values():
        facts = [part.environment.get(key) for key in _SAME]
        siblings[json.dumps(facts, sort_keys=True)].append(part)
    for result in report.results:
        result.only_with = ()
    for parts in siblings.values():
        settings = [frozenset(in_effect(part.environment).items()) for part in parts]
        if len(set(settings)) > 1:
            shared = frozenset.intersection(*settings)
            _mark(parts, [setting - shared for setting in settings])


def _mark(parts: Sequence[Report], settings: Sequence[Setting]) -> None:
    failed: defaultdict[str, list[tuple[Setting, Result]]] = defaultdict(list)
    passed: defaultdict[str, set[Setting]] = defaultdict(set)
    launched: set[Setting] = set()
    for part, setting in zip(parts, settings, strict=True):
        for result in part.results:
            if failures(result):
                failed[result.id].append((setting, result))
            elif result.status in ("pass", "xpass"):
                passed[result.id].add(setting)
                launched.add(setting)
    for case_id, found in failed.items():
        bad = list(dict.fromkeys(setting for setting, _ in found))
        good = launched.difference(bad) if found[0][1].of_launch else passed[case_id]
        texts = _telling(bad, good)
        for _, result in found:
            if not result.race:  # that may have missed the other setups by chance
                result.only_with = texts


def _telling(bad: Sequence[Setting], good: set[Setting]) -> tuple[str, ...]:
    """What all failures share and no pass has; or else each setting that fails."""
    if not good or not all(bad) or not good.isdisjoint(bad):
        return ()
    common = frozenset.intersection(*bad)
    named = bad if any(common <= setting for setting in good) else [common]
    texts = (" ".join(f"{name}={value}" for name, value in sorted(each)) for each in named)
    return tuple(texts) if len(named) <= _MOST_NAMED else ()
