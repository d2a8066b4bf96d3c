"""Adds cases that call a routine by another of its names (spellings), such as the C11 generic."""

from collections.abc import Iterable, Iterator

from shmemtest.plan.contract import Contract
from shmemtest.plan.routines import FAMILIES, SPELLINGS, Routine
from shmemtest.plan.spellings import plain_type
from shmemtest.suite.tester import Case


def respelled(case: Case, spelling: str) -> Case:
    return Case(case.tester, case.level, case.values | {"spelling": spelling}, case.preset)


def other_spellings(cases: Iterable[Case], contract: Contract, suite: str) -> Iterator[Case]:
    """Repeats some of one tester's cases with each other spelling that the library has.

    For each spelling, `quick` gets a case for each family of routines, `standard` one for each
    name and C type, and `full` one for each routine.
    """
    reached: set[object] = set()
    plain_first = sorted(
        ((routine, case) for case in cases if (routine := _routine(case))),
        key=lambda pair: plain_type(pair[0].type) != pair[0].type,
    )
    for spelling in SPELLINGS[1:]:
        for typed, case in plain_first:
            if name := contract.names.get(routine := typed._replace(spelling=spelling)):
                piece: object = routine
                if suite == "quick" or (suite == "standard" and name == contract.names[typed]):
                    piece = spelling, routine.family  # C++ calls the very function that C does
                elif suite == "standard":
                    piece = spelling, name, plain_type(routine.type), routine.ctx
                if piece not in reached and case.tester.listed(other := respelled(case, spelling)):
                    reached.add(piece)
                    yield other


def _routine(case: Case) -> Routine | None:
    if not (family := case.tester.plain_family(case)):
        return None
    dtype = case.values.get("dtype", "") if FAMILIES[family].types != ("",) else ""
    return Routine(family, dtype, case.values.get("ctx") == "created")
