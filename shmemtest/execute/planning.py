"""Plans the cases of a run. If there are many, child processes plan most of them."""

import os
import signal
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from shmemtest.backends.base import Progress
from shmemtest.execute.batch import forget_plans
from shmemtest.execute.execution import Advisor, Setup
from shmemtest.execute.interrupts import SIGNALS, uninterrupted
from shmemtest.execute.machine_limits import allow_open_files
from shmemtest.execute.outline import KEPT_PLANS, Outline, outline_of
from shmemtest.execute.processes import spans_hosts
from shmemtest.execute.survey import survey_of
from shmemtest.execute.worker import die_with_parent
from shmemtest.results.records import Result
from shmemtest.suite.tester import Case

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_Planner = Callable[[Case], Outline | Result]
_MOST_PROCESSES = 12  # more would only wait for us to read their results
_CHUNK = 200  # cases whose outlines a child sends at a time


def plan_all(
    setup: Setup, cases: Sequence[Case], progress: Progress, advisor: Advisor | None = None
) -> Generator[Outline | Result, None, None]:
    """For each case in turn, its outline; or its result, if it cannot run."""
    forget_plans()
    plan = partial(_plan, setup, advisor or Advisor())
    allow_open_files(max((case.pes for case in cases), default=1))
    # A user's tester stays with us, since it may define a rule as it builds.
    ours = [n for n, case in enumerate(cases) if case.tester.built_in and not survey_of(case)]
    # Only the plans that we make are kept for the workers, so our own share must be large enough.
    shares = min(len(os.sched_getaffinity(0)), len(ours) // KEPT_PLANS, _MOST_PROCESSES)
    from_child: dict[int, Iterator[Outline | Result]] = {}
    with ExitStack() as stack:
        for share in (ours[first::shares] for first in range(1, shares)):
            with uninterrupted(), suppress(OSError):  # if we cannot fork, we plan them ourselves
                planned = stack.enter_context(_child(plan, [cases[number] for number in share]))
                from_child |= dict.fromkeys(share, planned)
        last = None
        for number, case in enumerate(cases):
            progress("planning", number, len(cases))
            if last and survey_of(case) and survey_of(case) == survey_of(last.case):
                found: Outline | Result = last  # each pair of PEs has the same outline
            else:
                found = next(from_child.get(number, iter(())), None) or plan(case)
            if isinstance(found, Outline):
                found = last = found if found.case is case else replace(found, case=case)
            yield found


def _plan(setup: Setup, advisor: Advisor, case: Case) -> Outline | Result:
    launcher = (setup.backend.settings.launcher or "").split()
    on_other_hosts = bool(launcher and setup.options.listen) or spans_hosts(launcher)
    pes_here = 1 if on_other_hosts else case.pes
    name, foresee = setup.backend.name, advisor.may_end_launch
    return outline_of(case, name, setup.library, setup.options, pes_here, foresee)


@contextmanager
def _child(plan: _Planner, cases: Sequence[Case]) -> Iterator[Iterator[Outline | Result]]:
    """Starts a process that plans these cases. If it dies or raises, its results just end early.

    Each child has a pipe of its own. The pools of Python's library share one, and then wait for
    ever if a process is killed while it writes.
    """
    from multiprocessing import get_context  # slow to import, and few runs need it

    def received() -> Iterator[Outline | Result]:
        with suppress(EOFError, OSError):
            while True:
                yield from reader.recv()

    reader, writer = get_context("fork").Pipe(duplex=False)
    process = get_context("fork").Process(target=_plan_and_send, args=(plan, cases, writer))
    with reader:
        with writer:
            process.start()
        try:
            yield received()
        finally:
            process.kill()
            process.join()


def _plan_and_send(plan: _Planner, cases: Sequence[Case], writer: "Connection") -> None:
    die_with_parent()
    for number in SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    with suppress(Exception):  # our parent then plans that case, and meets the error itself
        for first in range(0, len(cases), _CHUNK):
            chunk = list(map(plan, cases[first : first + _CHUNK]))
            for found in chunk:
                if isinstance(found, Outline):
                    found.case = cast(Case, None)  # our parent has it, and it cannot be pickled
            writer.send(chunk)
