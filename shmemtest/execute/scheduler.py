"""`execute`: plans cases, builds what they call, and runs them launch by launch."""

import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count

from shmemtest.backends.base import Progress
from shmemtest.execute.driver import Driver
from shmemtest.execute.execution import Advisor, Execution, Setup, Totals
from shmemtest.execute.launch import Launch
from shmemtest.execute.outline import Outline
from shmemtest.execute.planning import plan_all
from shmemtest.execute.verification import Verifier
from shmemtest.results.records import Result
from shmemtest.suite.tester import Case

_FAILED_SHAPES = 3  # kinds of launch that must all fail to start, before no other is tried
# A launch keeps the pages of all its cases, and a heap that the library refuses fails them all.
_SHARED_BYTES = 256 << 20


def no_progress(activity: str, done: int, total: int) -> None:
    """For a caller that shows none."""


def execute(
    setup: Setup,
    cases: Sequence[Case],
    progress: Progress = no_progress,
    advisor: Advisor | None = None,
    totals: Totals | None = None,
) -> Generator[Execution, None, None]:
    """Runs the cases, and yields what became of each as soon as that is known.

    A case is yielded once for each repeat. To stop early, close the generator, which ends the PEs.
    """
    totals, advisor = totals or Totals(), advisor or Advisor()
    outlines = yield from build(setup, cases, progress, totals)
    failed_starts: list[Result] = []
    done, total = 0, len(outlines) * setup.options.repeat

    def tick(within_batch: int) -> None:
        progress("running", done + within_batch, total)

    for repeat in _repeats(setup, totals):
        total = max(total, len(outlines) * totals.repeats)
        for group in launches(outlines):
            if done and time.monotonic() >= repeat.options.until:
                break
            with closing(Launch(repeat, group, tick, totals)) as launch:
                driver = Driver(launch, advisor)
                if _nothing_starts(failed_starts, totals):
                    executions = driver.skip_all("nothing starts", failed_starts[0])
                else:
                    executions = driver.run()
                for execution in executions:
                    if execution.result.of_launch:
                        failed_starts.append(execution.result)
                    else:
                        done += 1
                    yield execution
                    tick(0)


def build(
    setup: Setup, cases: Sequence[Case], progress: Progress, totals: Totals
) -> Generator[Execution, None, list[Outline]]:
    """Plans the cases and builds their runner. Returns those that are left to be run.

    It yields the others: unsupported cases, checks of headers, and calls that do not build.
    """
    verifier, seed = Verifier(setup), setup.options.seed
    outlines = []
    with closing(plan_all(setup, cases, progress)) as planned:
        for case, found in zip(cases, planned, strict=True):
            if isinstance(found, Outline):
                outlines.append(found)
            else:
                yield Execution(case, found, seed=seed)

    if snippets := [(each, each.snippet) for each in outlines if each.snippet]:
        started = time.monotonic()
        progress("checking headers", 0, len(snippets))
        refusals = setup.backend.refusals([snippet for _, snippet in snippets])
        totals.build_seconds += time.monotonic() - started
        for outline, snippet in snippets:
            yield verifier.compiled(outline, snippet, refusals.get(snippet))

    if not (outlines := [each for each in outlines if not each.snippet]):
        return []
    started = time.monotonic()
    needed = frozenset().union(*{each.calls for each in outlines})
    timed = frozenset().union(*{each.calls for each in outlines if each.case.timed})
    kernels = (each.case.plan(setup.library.contract, seed) for each in outlines if each.compiled)
    broken = setup.backend.get_ready(needed, timed, progress, kernels)
    totals.build_seconds += time.monotonic() - started
    for outline in outlines:
        if unbuilt := outline.calls.intersection(broken):
            yield verifier.unbuilt(outline, min(unbuilt), broken[min(unbuilt)])
    return [each for each in outlines if each.calls.isdisjoint(broken)]


def _repeats(setup: Setup, totals: Totals) -> Iterator[Setup]:
    """Each with the next seed: first those that were asked for, then more while time is left."""
    options, end = setup.options, time.monotonic() + setup.options.duration
    for number in count():
        if number >= options.repeat:
            if not totals.has_started or time.monotonic() >= end:
                return
            options = replace(options, until=end)
        totals.repeats = number + 1
        yield replace(setup, options=replace(options, seed=options.seed + number))


def launches(outlines: Sequence[Outline]) -> list[list[Outline]]:
    """Groups the cases that can share a launch: foundations first, and timed ones last."""
    groups: defaultdict[object, list[Outline]] = defaultdict(list)
    for each in sorted(outlines, key=lambda o: (not o.case.tester.foundation, o.case.timed)):
        alone = each.startup.alone or sum(each.footprint) > _SHARED_BYTES
        groups[id(each) if alone else (each.case.pes, each.startup)].append(each)
    return list(groups.values())


def _nothing_starts(failures: Sequence[Result], totals: Totals) -> bool:
    """Whether the library has never come up, though tried in several ways or waited for in vain."""
    if totals.has_started or not failures:
        return False
    return len({each.id for each in failures}) >= _FAILED_SHAPES or totals.hang_seconds > 0
