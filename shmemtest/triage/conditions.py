"""Learns the conditions of a defect: what its failures share, and the passing cases lack.

Causes, quarantine, drafts of known failures and sweeps of settings all ask `learn_conditions`.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import log
from typing import Any, NamedTuple

from shmemtest.results.records import Result
from shmemtest.suite.query import case_of

Facts = Mapping[str, Any]
"""What is known of one case, such as its value on each axis."""
LEVEL = ""
"""The name of a case's level among its facts. No axis can have it."""
_STARTS = 4  # the best first conditions, each of which is followed to its end
_COST_OF_A_VALUE = 0.1


class Conditions(dict[str, set[Any]]):
    """For each fact that matters, the values under which the defect shows; the surest first."""

    def hold_for(self, facts: Facts) -> bool:
        return all(facts.get(name) in values for name, values in self.items())

    def values_kept_out(self, name: str, passing: Sequence[Facts]) -> set[Any]:
        """The values of one fact in the passing cases that meet all the other conditions."""
        others = Conditions({key: values for key, values in self.items() if key != name})
        return {facts.get(name) for facts in passing if others.hold_for(facts)}


class _Candidate(NamedTuple):
    gain: float
    name: str
    values: set[Any]


def facts_of(result: Result) -> Facts:
    """Its level and axis values. A tester that is not installed has only the level."""
    case = case_of(result.id)
    return {LEVEL: result.level} | (case.values if case else {})


def learn_conditions(
    failing: Sequence[Facts], passing: Sequence[Facts] | None = None, *, exact: bool = False
) -> Conditions:
    """A few conditions that hold for all the failing cases, and for few of the passing ones.

    If they are to be `exact`, they keep out every passing case that they can, even if some of the
    failing ones then fall outside too. If nothing is known of `passing` cases, no fact can be ruled
    out, so each one that has the same value in all the failures is a condition.
    """
    if passing is None:
        first, *rest = failing
        shared = (item for item in first.items() if all(item in facts.items() for facts in rest))
        return Conditions({name: {value} for name, value in shared})
    starts = sorted(_candidates(failing, passing, exact), key=lambda each: -each.gain)[:_STARTS]
    grown = [_grown(start, failing, passing, exact) for start in starts]
    return max(
        grown, key=lambda each: (sum(map(each.hold_for, failing)), -len(each)), default=Conditions()
    )


def _grown(
    start: _Candidate, failing: Sequence[Facts], passing: Sequence[Facts], exact: bool
) -> Conditions:
    """Adds the most telling condition while one helps, and then widens or drops each again."""
    conditions, inside, intruders = Conditions(), failing, passing
    best: _Candidate | None = start
    while best:
        conditions[best.name] = best.values
        inside = list(filter(conditions.hold_for, inside))
        intruders = list(filter(conditions.hold_for, intruders))
        best = max(_candidates(inside, intruders, exact), key=lambda each: each.gain, default=None)
    for name in list(conditions):
        if kept_out := conditions.values_kept_out(name, passing):
            conditions[name] |= {facts[name] for facts in failing if name in facts} - kept_out
        else:
            del conditions[name]
    inside = list(filter(conditions.hold_for, failing))
    return Conditions({name: {facts[name] for facts in inside} for name in conditions})


def _candidates(
    failing: Sequence[Facts], passing: Sequence[Facts], may_drop_failures: bool
) -> Iterator[_Candidate]:
    """For each fact, the set of its values that best keeps the failures and drops the passes."""
    for name in dict.fromkeys(name for facts in failing for name in facts):
        bad, good = (Counter(f[name] for f in cases if name in f) for cases in (failing, passing))
        ranked = sorted(bad, key=lambda value: good[value] / bad[value])
        kept, let_in, cuts = 0, 0, []
        for number, value in enumerate(ranked, 1):
            kept, let_in = kept + bad[value], let_in + good[value]
            if let_in < len(passing) and (may_drop_failures or kept == len(failing)):
                purer = (1 + len(passing) / len(failing)) / (1 + let_in / kept)
                cuts.append((kept * log(purer) - number * _COST_OF_A_VALUE, number))
        if cuts:
            gain, number = max(cuts)
            yield _Candidate(gain, name, set(ranked[:number]))
