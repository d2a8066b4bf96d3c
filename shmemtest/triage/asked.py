"""Checks that what the user asked for by name has run."""

from collections.abc import Collection, Sequence

from shmemtest.plan.contract import Contract
from shmemtest.results.gaps import ANY_CASE
from shmemtest.results.records import Report
from shmemtest.suite.query import AxisValues, Globs, Query
from shmemtest.suite.routine_selectors import RoutineSelector, names_routines
from shmemtest.suite.selection import Selection, named_in
from shmemtest.suite.tester import Case, Tester


def asked_for(selections: Sequence[Selection], *, in_matrix: bool) -> dict[str, Query]:
    """What must run, by its name. A matrix gives the same levels and types to several libraries."""
    named = {name: query for each in selections for name, query in named_in(each).items()}
    for selection in () if in_matrix else selections:
        for level in selection.levels:
            named[f"level {level}"] = Query(levels=Globs([level]))
        for dtype in selection.axes.get("dtype", ()):
            named[f"dtype={dtype}"] = Query(axes={"dtype": AxisValues("dtype", [dtype])})
    return named | {ANY_CASE: Query()}


def asked_coverage(
    report: Report,
    contract: Contract,
    selections: Sequence[Selection],
    cases: Sequence[Case],
    *,
    in_matrix: bool,
) -> dict[str, list[str]]:
    """The keys of a report's coverage that say which names have run, and which have not.

    Those in `asked_lacked` have not run because the library lacks what they test, or refused it.
    """
    named = asked_for(selections, in_matrix=in_matrix)
    for name in _wholly_excluded(selections, cases):
        del named[name]
    ran = dict.fromkeys(result.id for result in report.results if result.status != "unsupported")
    missed = [name for name, query in named.items() if not _has_run(name, query, ran)]
    is_cut_short = "budget" in report.environment
    if is_cut_short and not report.coverage.get("routines_called") and ANY_CASE not in missed:
        missed.append(ANY_CASE)  # at most the library's headers were checked
    refused = set(report.coverage.get("refused", ()))
    lacked = set(report.coverage.get("lacked", ()))
    if missed:
        lacked |= {routine.family for routine, name in contract.names.items() if name in refused}
    routines = sorted({s for each in selections for s in each.selectors if names_routines(s)})
    ended = [case for case in cases if case.id in ran]
    uncalled = [s for s in routines if not any(map(RoutineSelector(s, contract).picks, ended))]
    return {
        "asked_run": sorted({*named, *routines} - {*missed, *uncalled}),
        "asked_not_run": missed + uncalled,
        "asked_lacked": [name for name in missed if _is_lacked(named[name], lacked)],
    }


def _wholly_excluded(selections: Sequence[Selection], cases: Sequence[Case]) -> set[str]:
    """The selectors that have none of these cases, as the user has excluded theirs."""
    if not (ids := {case.id for case in cases}):  # as in a fuzzing run, which lists none
        return set()
    narrowed = (Selection(each.selectors) for each in selections if each.excluded)
    named = {name: query for each in narrowed for name, query in named_in(each).items()}
    return {name for name, query in named.items() if not _has_run(name, query, ids)}


def _has_run(name: str, query: Query, ran: Collection[str]) -> bool:
    """A case id is looked up, since a search for each of thousands would take minutes."""
    return name in ran or any(map(query.includes, ran))


def _is_lacked(query: Query, lacked: set[str]) -> bool:
    """Whether the library lacks the level of these testers, or a family that they test there."""

    def lacks(tester: Tester, level: str) -> bool:
        families = (name.removeprefix(f"{level}:") for name in lacked)
        return level in lacked or any(map(tester.tests, families))

    names_a_case = not (query.testers.texts or query.levels.texts)
    return not names_a_case and all(lacks(*target) for target in query.targets())
