"""Names the routine at fault for each failure of a run, which need not be the case's subject."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from shmemtest.execute.prepare import Prepared
from shmemtest.plan.contract import Contract
from shmemtest.plan.routines import Routine
from shmemtest.plan.rules import RULES
from shmemtest.results.records import FAILURES, Result

_BROKEN = 0.2  # the share of its own cases that a routine must fail, to answer for others'


class Evidence(NamedTuple):
    """The call in which a PE died or hung by itself, or those that wrote what is wrong."""

    routines: frozenset[Routine]
    certain: bool  # no late or missing sync explains it


def _stems(routines: Iterable[Routine]) -> set[str]:
    return {routine.traits.stem for routine in routines}


def name_suspects(
    items: Sequence[Prepared],
    results: Mapping[str, Result],
    evidence: Mapping[str, Evidence],
    contract: Contract,
) -> None:
    """In turn, blames the routine that explains most of the failures left, and fewest passes."""
    ran = {item.case.id: item for item in items if item.case.id in results}
    passed = [item for name, item in ran.items() if results[name].status == "pass"]
    left = {
        name: item
        for name, item in ran.items()
        if (failure := results[name].failure)
        and failure.during == "case"
        and not results[name].unbuilt
        if (results[name].failed_as or results[name].status) in FAILURES
    }
    if not left:
        return
    calling, own_passes = Counter[Routine](), Counter[Routine]()
    for item in passed:
        calling.update(item.calls)
        own_passes.update(item.subjects)
    vouching = Counter(stem for item in passed for stem in _stems(item.subjects))

    def fit(cases: dict[str, set[Routine]]) -> float:
        routines = set().union(*cases.values())
        passes = sum(calling[routine] for routine in routines)
        passes += sum(vouching[stem] for stem in _stems(routines))
        return len(cases) ** 2 / (len(cases) + passes)

    suspects = {
        name: _first_suspects(item, evidence.get(name), results[name].rule)
        for name, item in left.items()
    }
    while left:
        own = Counter(
            routine for name, item in left.items() for routine in item.subjects & suspects[name]
        )
        explained: defaultdict[str, dict[str, set[Routine]]] = defaultdict(dict)
        broken = _broken(own, own_passes)
        for name, item in left.items():
            for routine in suspects[name] | _others(item, evidence.get(name), own, broken):
                explained[routine.traits.stem].setdefault(name, set()).add(routine)
        if not explained:
            return
        likeliest = max((cases for _, cases in sorted(explained.items())), key=fit)
        for name, routines in likeliest.items():
            _blame(results[name], left.pop(name), min(routines), contract)


def _broken(failures: Counter[Routine], passes: Counter[Routine]) -> set[tuple[str, str]]:
    """Each family and level that fails a good share of its own cases."""
    bad, good = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for counts, totals in ((failures, bad), (passes, good)):
        for routine, count in counts.items():
            totals[routine.family, routine.level] += count
    return {key for key in bad if bad[key] >= _BROKEN * (bad[key] + good[key])}


def _first_suspects(item: Prepared, evidence: Evidence | None, rule: str) -> frozenset[Routine]:
    if evidence and evidence.certain and len(_stems(evidence.routines)) == 1:
        return evidence.routines
    about = RULES[rule].needs if rule in RULES else ""
    return frozenset(each for each in item.subjects if each.family == about) or item.subjects


def _others(
    item: Prepared, evidence: Evidence | None, own: Counter[Routine], broken: set[tuple[str, str]]
) -> set[Routine]:
    """Its broken calls; and what writes or orders its wrong data, if that fails its own cases."""
    writers, failing = evidence.routines if evidence else (), _stems(own)
    leaned_on = {each for each in item.calls if (each.family, each.level) in broken}
    orderers = (each for each in item.calls if each.traits.kind == "ordering")
    return leaned_on | {each for each in (*writers, *orderers) if each.traits.stem in failing}


def _blame(result: Result, item: Prepared, routine: Routine, contract: Contract) -> None:
    assert result.failure
    name = contract.names[routine]
    result.failure = replace(result.failure, routine=name, family=routine.family)
    if routine not in item.subjects:
        result.details.append(f"The fault seems to be in {name}, which this case only leans on.")
