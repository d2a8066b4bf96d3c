"""Reads JSON reports, of this release and of every earlier one. Unknown keys are ignored."""

import json
import re
from collections.abc import Iterator
from dataclasses import astuple, replace
from itertools import chain, pairwise
from math import isfinite
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from shmemtest.errors import BadInput
from shmemtest.results.records import (
    FAILURES,
    SCHEMA,
    STATUSES,
    Failure,
    Measurement,
    Report,
    Result,
)
from shmemtest.text import counted

_TEXTS = ("backend", "setup", "library", "version", "device", "cpu", "launcher", "shmemtest")
_SHARD = re.compile("[1-9][0-9]{0,5}/[1-9][0-9]{0,5}")


_REPORT, _RESULT, _MEASUREMENT = TypeAdapter(Report), TypeAdapter(Result), TypeAdapter(Measurement)
_RESULTS = TypeAdapter(dict[str, list[dict[str, Any]]])


def read_report(path: Path) -> Report:
    record = _parsed(path)
    if not isinstance(record, dict) or type(record.get("schema")) is not int:
        raise BadInput(f"{path} is not a shmemtest report: it has no schema number")
    if record["schema"] > SCHEMA:
        raise BadInput(
            f"{path} has schema {record['schema']}, newer than this shmemtest reads ({SCHEMA}); "
            "upgrade shmemtest"
        )
    place = ""
    try:
        report = _REPORT.validate_python({"complete": None, **record, "results": []})
        held = (run for each in report.parts().values() for run in each.held.values())
        shards = chain(report.shards, *held)
        if not all(map(_SHARD.fullmatch, shards)) or not isfinite(sum(report.seconds.values())):
            raise ValueError("shards must be of the form I/N, and seconds numbers")
        for before, name in pairwise(report.setups):
            if record["setups"][name].get("coverage_as_before"):
                report.setups[name].coverage = report.setups[before].coverage
        for environment in (report.environment, *(s.environment for s in report.setups.values())):
            if not isinstance(environment.get("options", {}), dict):
                raise ValueError("environment.options must be an object")
            for key in ("stack", "env", "inherited"):
                if not isinstance(texts := environment.get(key, {}), dict):
                    raise ValueError(f"environment.{key} must be an object")
                texts |= {name: str(text) for name, text in texts.items()}
            environment |= {
                key: str(environment[key] or "") for key in _TEXTS if key in environment
            }
        for number, each in enumerate(
            _RESULTS.validate_python({"results": record.get("results")})["results"], 1
        ):
            place = f"result {number}: "
            report.results.append(_result(each, report))
            if "revision" not in record:
                report.results[-1] = _migrated(report.results[-1])
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise BadInput(f"{path} is damaged: {place}{key}: {first['msg']}") from None
    except ValueError as error:
        raise BadInput(f"{path} is damaged: {place}{error}") from None
    count = record.get("result_count", 0)
    if type(count) is not int:
        raise BadInput(f"{path} is damaged: result_count must be a number")
    if (lost := count - len({(result.setup, result.id) for result in report.results})) > 0:
        report.complete = report.awaits_shards = False
        report.notes.append(f"{path.name} has lost {lost:,} of its {counted(count, 'result')}.")
    return report


def _parsed(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        text = error.doc.strip()
        if not text:
            raise BadInput(f"{path} is empty: a truncated report, or none") from None
        if not text.startswith("{"):
            raise BadInput(f"{path} is not a JSON report; `--json FILE` writes one") from None
        rest = error.doc[error.pos :].strip()
        if error.msg.startswith("Unterminated") or not any(mark in rest for mark in "\n,}"):
            raise BadInput(f"{path} is truncated: it ends early, at line {error.lineno}") from None
        raise BadInput(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not a JSON report: {error}") from None


def _result(record: dict[str, Any], report: Report) -> Result:
    result = _RESULT.validate_python(record)
    for each in (result, *result.others):
        if each.status not in STATUSES:
            raise ValueError(f"unknown status {each.status!r}")
        if each.failed_as not in ("", *FAILURES):
            raise ValueError(f"unknown failed_as {each.failed_as!r}")
    if any(times < 0 for counts in result.histograms.values() for times in counts.values()):
        raise ValueError("a histogram has a negative count")
    if result.setup not in (report.setups or [""]):
        raise ValueError(f"unknown setup {result.setup!r}")
    if "latency_us" in record:
        timed = _MEASUREMENT.validate_python(record)
        result = replace(result, measurement=timed)
        times = (timed.latency_us, *timed.launches_us, *timed.samples_us)
        rates = (timed.bytes, timed.bandwidth_gb_per_s)
        if not (timed.launches_us and timed.samples_us and all(1e-12 < t < 1e15 for t in times)):
            raise ValueError("its times must be positive numbers")
        if not all(0 <= rate < 1e18 for rate in rates):
            raise ValueError("its size and bandwidth must be numbers from 0 up")
        if not all(0 <= figure < 1e18 for figure in _further_figures(timed)):
            raise ValueError("its figures of PEs, pairs and overlap must be numbers from 0 up")
    return result


def _further_figures(timed: Measurement) -> Iterator[float]:
    yield from (timed.pairs, *timed.pe_times_us, *(each.slowdown for each in timed.stragglers))
    yield from timed.pair.slowdowns if timed.pair else ()
    yield from filter(None, astuple(timed.overlap)) if timed.overlap else ()


def _migrated(result: Result) -> Result:
    """The first release kept these facts only in its own fixed wording."""
    words, status = result.cause.split(), result.failed_as or result.status
    result = replace(
        result,
        race=any("a race" in line for line in result.details),
        listed_as=result.reason.rpartition(" (a race)")[0],
        stopped=result.stopped or result.message.startswith("stopped at"),
    )
    if status in (*FAILURES, "error") and not result.failure:
        kinds = {
            "build": "unbuilt",
            **{kind: kind for kind in ("stray", "guard", "judged", "exit", "limit")},
        }
        kind = next((kinds[word] for word in words[1:] if word in kinds), "wrong")
        during = {"at start-up": "start", "in finalize": "stop"}.get(result.message.split(":")[0])
        failure = Failure(kind if status == "fail" else status, during or "case")
        return replace(result, failure=failure)
    return result
