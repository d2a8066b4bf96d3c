"""Over random runs, shards, merges, drafts and lists: only an unchanged, whole run exits 0."""

import json
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from shmemtest.cli import commands
from shmemtest.report import terminal
from shmemtest.report.files import json_text
from shmemtest.results.records import FAILURES, Failure, Report, Result
from shmemtest.suite import factory
from shmemtest.suite.selection import in_shard

CASES = [
    factory.parse_case(f"{tester}/host/pes={pes},count={count},dtype={dtype}").id
    for tester, pes, count, dtype in product(("put", "get"), (2, 3), (4, 9, 64), ("int", "float"))
]
STEADY = [f"init/host/pes={pes}" for pes in (1, 2, 3, 4)]
OUTCOMES = ("pass", "pass", "pass", "unsupported", *FAILURES, "keeps crashing")


@dataclass
class MadeUpLibrary:
    options: dict
    cases: dict  # id: outcome
    finalize: str | None


def result(case_id, status, during="case"):
    tester = case_id.partition("/")[0].partition("@")[0]
    failure = Failure(status, during) if status in FAILURES else None
    return Result(case_id, tester, "sim", "host", 2, status, failure=failure)


def run(library, shard=(1, 1)):
    """Makes up a run, with quarantine: once a routine keeps crashing, its cases are not run."""
    environment = {"backend": "sim", "options": library.options, "selection": "all"}
    shards = [f"{shard[0]}/{shard[1]}"] if shard[1] > 1 else []
    report = Report(environment, complete=True, shards=shards)
    first = {}
    for case_id, outcome in (dict.fromkeys(STEADY, "pass") | library.cases).items():
        if in_shard(case_id, shard):
            made = result(case_id, outcome.replace("keeps crashing", "crash"))
            if outcome == "keeps crashing" and first.setdefault(made.tester, case_id) != case_id:
                made = replace(result(case_id, "not_run"), caused_by=first[made.tester])
            report.results.append(made)
    if library.finalize:
        report.results.append(result("launch@stop/host/pes=2", library.finalize, "stop"))
    return report


def saved(reports, prefix):
    paths = [Path(f"{prefix}{number}.json") for number in range(len(reports))]
    for path, report in zip(paths, reports, strict=True):
        path.write_text(json_text(report))
    return paths


def gate(*arguments):
    return commands.report.main(list(map(str, arguments)), standalone_mode=False)


def by_hand(libraries):
    """Each failure that the libraries can show, and only those."""
    entries = []
    for each in libraries:
        scope = {"reason": "known", "option": each.options}
        for kind in FAILURES:
            ids = [
                i for i, got in each.cases.items() if got.replace("keeps crashing", "crash") == kind
            ]
            if ids:
                entries.append(scope | {"case": ids, "status": kind})
        if each.finalize:
            entries.append(scope | {"during": "stop", "status": each.finalize})
    return json.dumps({"expect": entries})


def changed(report, random, *, as_repeat):
    """One case fails as it did not before."""
    checked = [n for n, each in enumerate(report.results) if each.status != "not_run"]
    old = report.results[place := random.choice(checked)]
    kind = random.choice([kind for kind in FAILURES if kind != old.status])
    results = list(report.results)
    results[place] = result(old.id, kind, old.failure.during if old.failure else "case")
    spoilt = replace(report, results=results)
    return [spoilt, report] if as_repeat else [spoilt]


def stopped(report, random):
    """--fail-fast, at any result: a later list may well excuse it."""
    *results, last = report.results
    culprit = random.choice(report.results).id
    last = replace(result(last.id, "not_run"), stopped=True, caused_by=culprit)
    return [replace(report, results=[*results, last])]


MISHAPS = {
    "a new failure": lambda report, random: changed(report, random, as_repeat=False),
    "a new failure in a repeat": lambda report, random: changed(report, random, as_repeat=True),
    "an error in a repeat": lambda report, random: [
        report,
        replace(report, results=[result(random.choice(report.results).id, "error")]),
    ],
    "a launch fails": lambda report, _: [
        replace(
            report, results=[*report.results, result("launch@start/host/pes=3", "crash", "start")]
        )
    ],
    "interrupted": lambda report, _: [replace(report, results=report.results[1:], complete=False)],
    "stopped": stopped,
    "a result deleted": lambda report, _: [report],
    "a shard lost": lambda *_: [],
}


@st.composite
def worlds(draw):
    """Setups that share most of their defects."""
    outcomes = st.sampled_from(OUTCOMES)
    common = draw(st.dictionaries(st.sampled_from(CASES), outcomes, min_size=4, max_size=12))
    own = st.dictionaries(st.sampled_from(list(common)), outcomes, max_size=2)
    finalize = st.sampled_from((None, None, "crash", "timeout"))
    return [
        MadeUpLibrary({"schedule": str(number)}, common | draw(own), draw(finalize))
        for number in range(draw(st.integers(1, 3)))
    ]


@pytest.mark.parametrize("judge", ["a draft", "a list", "a baseline"])
@settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(libraries=worlds(), count=st.integers(1, 3), random=st.randoms(use_true_random=True))
def test_only_an_unchanged_run_exits_0(tmp_path, monkeypatch, judge, libraries, count, random):
    monkeypatch.chdir(tmp_path)
    for name in ("print_report", "print_comparison"):
        monkeypatch.setattr(terminal, name, lambda *_, **__: None)
    Path("known.yaml").write_text(by_hand(libraries) if judge == "a list" else "")
    drafting = ("--write-expect", "known.yaml") if judge == "a draft" else ()
    gate(*saved(list(map(run, libraries)), "whole"), "--json", "old.json", *drafting)

    def verdict(paths):
        random.shuffle(paths)
        if early := paths[: random.randrange(len(paths))]:  # some are merged ahead of the others
            gate(*early, "--json", "early.json")
            paths = ["early.json", *paths[len(early) :]]
        if judge != "a baseline":
            return gate(*paths, "--expect", "known.yaml")
        gate(*paths, "--json", "new.json")
        return commands.compare.main(["old.json", "new.json"], standalone_mode=False)

    shards = [run(each, (n + 1, count)) for each in libraries for n in range(count)]
    paths = saved(shards, "shard")
    assert verdict(list(paths)) == 0
    for mishap in random.sample(sorted(MISHAPS), 4):
        if mishap == "a shard lost" and count == 1:
            continue
        place = random.choice([number for number, each in enumerate(shards) if each.results])
        spoilt = saved(MISHAPS[mishap](shards[place], random), "spoilt")
        if mishap == "a result deleted":
            record = json.loads(spoilt[0].read_text())
            del record["results"][random.randrange(len(record["results"]))]
            spoilt[0].write_text(json.dumps(record))
        assert verdict([*paths[:place], *spoilt, *paths[place + 1 :]]) in (1, 3), mishap
