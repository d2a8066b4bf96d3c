"""Makes a case that has failed in a launch with others fail in a launch of its own."""

from collections.abc import Callable, Iterator, Sequence

from shmemtest.fuzz.tester import LONGEST_SERIES, apart, as_in_a_launch, joined
from shmemtest.repro.search import Pass, ShrinkSearch
from shmemtest.repro.shrink import Admits, Finding, Shrinker
from shmemtest.results.records import Result
from shmemtest.suite.factory import parse_case
from shmemtest.suite.tester import Case

_SEARCHING_SECONDS, _FRESH_LAUNCHES = 60, 3
_Trial = Callable[[list[Case]], list[Case] | None]
"""Runs some programs in one launch. If one fails in the right way, returns those up to that."""


def isolated(shrinker: Shrinker, first: Result, before: Sequence[str], admits: Admits) -> Finding:
    """Runs a failing case alone. If it then fails seldom, looks for what the others did to it.

    Often that was only to make a PE late. Otherwise they have left something in the library, and
    the few programs that it takes are joined into one series.
    """
    case = parse_case(first.id)
    found = shrinker.examine(Finding(case), None)
    if not case.tester.generated:
        return found
    if found.intermittent and (repeated := _after_itself(shrinker, found)):
        return repeated
    if 2 * found.failures >= len(found.results):
        return found
    for pe in range(case.pes):
        late = shrinker.examine(Finding(case.changed(late=pe)), 2)
        steadier = late.failures * len(found.results) > found.failures * len(late.results)
        if steadier and late.fails_like(first):
            return shrinker.examine(late, None)
    if found.failures or case.programs > 1:
        return found

    def trial(cases: list[Case]) -> list[Case] | None:
        failing = shrinker.first_failing(Finding(case, [first]), cases, admits)
        return cases[: cases.index(failing) + 1] if failing else None

    earlier = [each for each in map(parse_case, before) if _can_join(each, case)]
    needed = _needed([*earlier, case], trial)
    if needed and sum(len(apart(each)) for each in needed) <= LONGEST_SERIES:
        for join in (as_in_a_launch, joined):
            series = shrinker.examine(Finding(join(needed)), None)
            if series.fails_like(first):
                return series
    return found


def _after_itself(shrinker: Shrinker, found: Finding) -> Finding | None:
    """A case that fails only when a launch repeats it is no race, if its series always fails."""
    case = found.case
    if case.programs > 1 or found.results[0].status != "pass":
        return None
    if any(shrinker.examine(Finding(case), 1).failures for _ in range(_FRESH_LAUNCHES)):
        return None
    series = Finding(as_in_a_launch([case] * (LONGEST_SERIES // len(apart(case)))))
    for _ in range(2 * _FRESH_LAUNCHES):
        if shrinker.examine(series, 1).failures < len(series.results):
            return None
    return series if series.fails_like(found.result) else None


def _can_join(earlier: Case, case: Case) -> bool:
    return earlier.tester is case.tester and earlier.level == case.level and earlier.programs == 1


def _needed(cases: list[Case], trial: _Trial) -> list[Case] | None:
    """Returns a few of the cases that fail if they run in turn; None if even all of them pass."""
    length, failing = 1, None
    while not failing and length < len(cases):  # the latest are the likeliest
        length *= 4
        failing = trial(cases[-length:])
    if not failing:
        return None
    search = ShrinkSearch(failing, _SEARCHING_SECONDS)

    def first_failing(proposed: Iterator[list[Case]]) -> list[Case] | None:
        for fewer in proposed:
            search.check_time()
            if found := trial(fewer):
                return found
        return None

    return [failing, *search.steps(Pass(_without_some, first_failing))][-1]


def _without_some(cases: list[Case]) -> Iterator[list[Case]]:
    """Yields them without a half, then without a quarter, and so on. The last one stays."""
    *earlier, last = cases
    length = len(earlier)
    while length > 1:
        length = (length + 1) // 2
        for start in range(0, len(earlier), length):
            yield [*earlier[:start], *earlier[start + length :], last]
