"""Merges reports into one: the shards of a run, further launches, and other libraries."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shmemtest.backends.variables import in_effect
from shmemtest.report.shards import held_by, missing_notes
from shmemtest.results import repeats
from shmemtest.results.records import Report, Result, SetupRecord
from shmemtest.triage.settings import with_settings

# Reports that agree on these facts are of one setup, and their results are pooled.
_IDENTITY = ("setup", "backend", "options", "library", "version", "stack", "launcher", "wrap")
HARDWARE = ("device", "cpu", "cores")


def library_of(environment: dict[str, Any]) -> str:
    return f"{environment.get('library', '')} {environment.get('version', '')}".strip()


def merge(reports: Sequence[Report]) -> Report:
    """Joins reports, and marks the result incomplete if a shard is missing."""
    merged = join(reports)
    outdated = {note for report in reports for note in missing_notes(report)}
    missing = missing_notes(merged)
    merged.notes = [note for note in merged.notes if note not in outdated] + missing
    finished = all(report.complete or report.awaits_shards for report in reports)
    merged.complete, merged.awaits_shards = finished and not missing, finished and bool(missing)
    held = (run for part in merged.parts().values() for run in part.held.values())
    merged.shards = next(held, [])
    return merged


def join(reports: Sequence[Report]) -> Report:
    """Pools the results of each setup as if they were repeats. Different setups stay apart."""
    alike: defaultdict[str, list[Report]] = defaultdict(list)
    for part in (part for report in reports for part in report.parts().values()):
        # The shards of a run may well meet different machines.
        keys = _IDENTITY if part.shards else _IDENTITY + HARDWARE
        facts = [part.environment.get(key) or None for key in keys]
        alike[json.dumps([facts, in_effect(part.environment)], sort_keys=True)].append(part)
    merged = Report({}, complete=all(report.complete for report in reports))
    merged.cut_short = any(report.stopped for report in reports)
    merged.notes = list(dict.fromkeys(note for report in reports for note in report.notes))
    for name, parts in zip(_names(list(alike.values())), alike.values(), strict=True):
        merged.setups[name] = _setup(parts)
        merged.results += _results(parts, name if len(alike) > 1 else "")
        if len({str([part.environment.get(key) for key in HARDWARE]) for part in parts}) > 1:
            merged.notes.append(f"The shards of {name} ran on different hardware.")
    first = next(iter(merged.setups.values()))
    merged.environment = first.environment
    if len(alike) == 1:
        merged = replace(merged, setups={}, **vars(first))
    for activity in dict.fromkeys(name for report in reports for name in report.seconds):
        merged.seconds[activity] = round(sum(r.seconds.get(activity, 0) for r in reports), 2)
    merged.results = with_settings(merged)
    return merged


def pairs_text(values: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items())


def _names(groups: list[list[Report]]) -> list[str]:
    """Names each setup, adding only as much detail as it takes to tell it from the others."""
    environments = [parts[0].environment for parts in groups]
    names = [str(each.get("setup") or each.get("backend", "")) for each in environments]
    details = [
        [
            library_of(each),
            *(pairs_text(each.get(key, {})) for key in ("options", "env", "inherited", "stack")),
            *(str(each.get(key, "")) for key in ("wrap", "device", "cpu", "launcher")),
            f"#{number}",
        ]
        for number, each in enumerate(environments, 1)
    ]
    for column in zip(*details, strict=True):
        kinds = Counter(name for name, _ in set(zip(names, column, strict=True)))
        names = [
            f"{name} {detail}".strip() if kinds[name] > 1 else name
            for name, detail in zip(names, column, strict=True)
        ]
    return names


def _setup(parts: list[Report]) -> SetupRecord:
    environment = dict(parts[0].environment)
    if len(parts) == 1:
        return SetupRecord(environment, parts[0].coverage, list(parts[0].unmatched), held_by(parts))
    if any(part.environment.get("bench") for part in parts):
        environment["bench"] = True
    selections = {word for p in parts for word in str(p.environment.get("selection", "")).split()}
    if selections:
        environment["selection"] = " ".join(sorted(selections))
    coverage = pooled_coverage([part.coverage for part in parts])
    unmatched = [text for text in parts[0].unmatched if all(text in p.unmatched for p in parts)]
    return SetupRecord(environment, coverage, unmatched, held_by(parts))


def pooled_coverage(parts: Sequence[dict[str, list[str]]]) -> dict[str, list[str]]:
    """Unites coverages. A routine or rule is left uncovered only if no part covered it."""
    names = {
        key: {name for part in parts for name in part.get(key, ())}
        for key in dict.fromkeys(key for part in parts for key in part)
    }
    for key in names:
        if "_not_" in key:  # such as routines_not_called, beside routines_called
            names[key] -= names.get(key.replace("_not_", "_"), set())
    return {key: sorted(each) for key, each in names.items()}


def _results(parts: list[Report], setup: str) -> list[Result]:
    kept: dict[str, Result] = {}
    for result in (replace(result, setup=setup) for part in parts for result in part.results):
        earlier = kept.get(result.id)
        if earlier and _has_samples_of(earlier, result):  # a file given twice is no second launch
            result = replace(result, measurement=None)
        kept[result.id] = repeats.merged(earlier, result) if earlier else result
    return list(kept.values())


def _has_samples_of(pooled: Result, other: Result) -> bool:
    if not (pooled.measurement and other.measurement):
        return False
    samples, run = pooled.measurement.samples_us, other.measurement.samples_us
    return any(samples[n : n + len(run)] == run for n in range(len(samples)))
