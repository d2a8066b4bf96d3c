"""Plans the cases of a run. Many cases are planned on all cores, by a pool of processes."""

import os
import signal
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import cast

from shmemtest.backends.base import Progress
from shmemtest.execute.batch import forget_plans
from shmemtest.execute.execution import Setup
from shmemtest.execute.outline import KEPT_PLANS, Outline, outline_of
from shmemtest.execute.processes import spans_hosts
from shmemtest.execute.survey import survey_of
from shmemtest.execute.worker import die_with_parent
from shmemtest.results.records import Result
from shmemtest.suite.tester import Case

_MOST_PROCESSES = 8  # more would only wait for us to read their results
_CHUNK = 200  # cases that a process of the pool plans at a time
_work: tuple[Setup, Sequence[Case]]  # in a process of the pool, which inherits it by fork


def plan_all(
    setup: Setup, cases: Sequence[Case], progress: Progress
) -> Generator[Outline | Result, None, None]:
    """For each case in turn, its outline; or its result, if it cannot run."""
    forget_plans()
    # The plans that we make here are kept for the workers, so the first cases stay with us. So do
    # a user's testers, which may define a rule as they build.
    shared = [
        number
        for number, case in enumerate(cases)
        if number >= KEPT_PLANS and case.tester.built_in and not survey_of(case)
    ]
    processes = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    if processes == 1 or len(shared) < KEPT_PLANS:
        shared = []
    in_pool, last = set(shared), None
    with _planned_by_pool(setup, cases, shared, processes) as from_pool:
        for number, case in enumerate(cases):
            progress("planning", number, len(cases))
            if number in in_pool:
                found = next(from_pool, None) or _plan(setup, case)
            elif last and survey_of(case) and survey_of(case) == survey_of(last.case):
                found = last  # cases that differ only in their pair of PEs have the same outline
            else:
                found = _plan(setup, case)
            if isinstance(found, Outline):
                found = last = found if found.case is case else replace(found, case=case)
            yield found


@contextmanager
def _planned_by_pool(
    setup: Setup, cases: Sequence[Case], numbers: Sequence[int], processes: int
) -> Iterator[Iterator[Outline | Result]]:
    """Starts planning these of the cases. The results end early if a process is killed."""
    if not numbers:
        yield iter(())
        return
    # These are slow to import, and few runs need them.
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    def until_broken(results: Iterator[Outline | Result]) -> Iterator[Outline | Result]:
        with suppress(BrokenExecutor):
            yield from results

    pool = ProcessPoolExecutor(processes, get_context("fork"), _join_pool, (setup, cases))
    try:
        results: Iterator[Outline | Result] = iter(())
        with suppress(BrokenExecutor):
            results = pool.map(_plan_in_pool, numbers, chunksize=_CHUNK)
        yield until_broken(results)
    finally:
        pool.shutdown(cancel_futures=True)


def _plan(setup: Setup, case: Case) -> Outline | Result:
    launcher = (setup.backend.settings.launcher or "").split()
    on_other_hosts = bool(launcher and setup.options.listen) or spans_hosts(launcher)
    pes_here = 1 if on_other_hosts else case.pes
    return outline_of(case, setup.backend.name, setup.library, setup.options, pes_here)


def _join_pool(setup: Setup, cases: Sequence[Case]) -> None:
    global _work
    _work = setup, cases
    die_with_parent()
    for number in (signal.SIGINT, signal.SIGHUP):  # our parent hears them too, and ends the pool
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _plan_in_pool(number: int) -> Outline | Result:
    setup, cases = _work
    found = _plan(setup, cases[number])
    if isinstance(found, Outline):
        found.case = cast(Case, None)  # our parent has the case, whose tester cannot be pickled
    return found
