"""Searches the suite for a case that catches each of the simulator's faults."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import chain, islice, zip_longest
from random import Random
from typing import NamedTuple

from shmemtest.backends.base import Settings
from shmemtest.backends.reference.faults import Fault
from shmemtest.backends.reference.sim import Sim
from shmemtest.execute.execution import Setup
from shmemtest.execute.options import RunOptions
from shmemtest.plan.routines import FAMILIES
from shmemtest.results.records import FAILURES, Result
from shmemtest.suite import factory
from shmemtest.suite.listing import Listing
from shmemtest.suite.tester import Case, Tester
from shmemtest.triage.judging import judged

_FIRST_BATCH, _LARGEST_BATCH = 4, 256
_PROGRAMS = 1000


class Hunt(NamedTuple):
    """How the search for one fault ended."""

    catch: Result | None  # of a case that fails with the fault, and passes without it
    tried: int


class Search:
    """Runs cases with a fault until one fails: the likeliest first, at worst the whole suite."""

    def __init__(self, suite: str, seed: int) -> None:
        self._suites = tuple(dict.fromkeys(("quick", suite)))
        self._options = RunOptions(seed=seed, skip_oversized=True)
        self._listed: dict[tuple[Tester, str], list[Case]] = {}

    def find(self, fault: Fault) -> Hunt:
        candidates, size, tried = self._candidates(fault), _FIRST_BATCH, 0
        while batch := list(islice(candidates, size)):
            tried += len(batch)
            results = self._run(batch, {"fault": fault.name})
            for case, result in zip(batch, results, strict=True):
                if result.status in FAILURES and self._is_caught_by(case, fault):
                    return Hunt(result, tried)
            size = min(2 * size, _LARGEST_BATCH)
        return Hunt(None, tried)

    def _is_caught_by(self, failed: Case, fault: Fault) -> bool:
        """A program must also fail alone, since a fault may have kept something of earlier ones."""
        if failed.tester.generated:
            (alone,) = self._run([failed], {"fault": fault.name})
            if alone.status not in FAILURES:
                return False
        return self._run([failed], {})[0].status == "pass"

    def _run(self, cases: Sequence[Case], options: dict[str, str]) -> list[Result]:
        backend = Sim(Settings(options))
        executions = judged(Setup(backend, backend.probe(), self._options), cases)
        results = {each.case.id: each.result for each in executions}
        return [results[case.id] for case in cases]

    def _candidates(self, fault: Fault) -> Iterator[Case]:
        """First the testers of the routines that the fault touches, each in turn."""
        touched = [f for f in FAMILIES if any(fnmatchcase(f, glob) for glob in fault.touches)]
        likely = [each for each in factory.testers().values() if any(map(each.tests, touched))]
        likely.sort(key=lambda tester: sum(map(tester.tests, FAMILIES)))  # specialists first
        others = [each for each in factory.testers().values() if each not in likely]
        others = [each for each in others if not each.compiles]
        passes = [(likely, self._suites[-1], fault.near)] if fault.near else []
        cheap = [each for each in likely if each.in_quick]
        passes += [
            (group, suite, {}) for group in (cheap, likely, others) for suite in self._suites
        ]
        if fault.near.get("tester") == "fuzz":
            yield from _programs()
        seen: set[str] = set()
        for testers, suite, near in passes:
            listed = (self._cases(tester, suite) for tester in testers)
            close = [[c for c in cases if _is_near(c, near)] for cases in listed]
            for case in filter(None, chain.from_iterable(zip_longest(*close))):
                if case.id not in seen:
                    seen.add(case.id)
                    yield case

    def _cases(self, tester: Tester, suite: str) -> list[Case]:
        if (tester, suite) not in self._listed:
            listings = (Listing(tester, level, {}, ()) for level in tester.levels)
            cases = [case for listing in listings for case in listing.checks(suite)]
            cases = cases if tester.in_quick or suite != "quick" else []
            Random(tester.name).shuffle(cases)  # neighbours in a listing are much alike
            self._listed[tester, suite] = cases
        return self._listed[tester, suite]


def _programs() -> Iterator[Case]:
    """Some small programs of `fuzz`, for the faults that need a sequence which no suite has."""
    for number in range(_PROGRAMS):
        axes = f"pes={2 + number % 2},program={number},most=70,most_rounds=300"
        yield factory.parse_case(f"fuzz/host/{axes}")


def _is_near(case: Case, near: Mapping[str, object]) -> bool:
    return near.items() <= (case.values | {"level": case.level}).items()
