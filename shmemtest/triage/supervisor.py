"""Runs cases on a backend, and keeps a report that is valid at every moment."""

import os
import platform
import shlex
import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count, takewhile
from typing import Any

from shmemtest import __version__
from shmemtest.backends.base import Backend, Library
from shmemtest.backends.variables import assignment, looks_secret, recorded
from shmemtest.execute import timing
from shmemtest.execute.batch import forget_plans
from shmemtest.execute.driver import Driver, Outcome, footprint_for
from shmemtest.execute.launch import Launch, Starts
from shmemtest.execute.options import Observer, RunOptions
from shmemtest.execute.planning import shared_out
from shmemtest.execute.prepare import Prepared, prepare
from shmemtest.execute.processes import spans_hosts
from shmemtest.execute.survey import survey_of
from shmemtest.execute.verification import ResultMaker
from shmemtest.results.records import FAILURES, STATUSES, Failure, Report, Result
from shmemtest.suite.factory import testers
from shmemtest.suite.tester import Case
from shmemtest.text import counted
from shmemtest.triage.coverage import Coverage
from shmemtest.triage.localisation import name_suspects
from shmemtest.triage.quarantine import Blame
from shmemtest.triage.reference_check import blame_tester, doubt

_PREDECESSORS_NAMED = 3
_FICKLE = "It passed in another repeat: a race, or it depends on the data."
_ISOLATED_CAUSES = 20
_FAILED_SHAPES = 3  # kinds of launch that must all fail to start, before no other is tried
# A launch keeps the pages of all its cases, and a heap that the library refuses fails them all.
_SHARED_BYTES = 256 << 20


def environment(backend: Backend, library: Library, options: RunOptions) -> dict[str, Any]:
    return {
        "shmemtest": __version__,
        "backend": backend.name,
        "options": dict(backend.settings.options),
        "library": library.name,
        "version": library.version,
        "stack": dict(library.stack),
        "standard": library.contract.version,
        "compiler": library.compiler,
        "launcher": library.launcher,
        "own_launcher": bool(backend.settings.launcher),
        "wrap": backend.settings.wrap or "",
        "env": recorded(backend.settings.env),
        "inherited": recorded(backend.inherited),
        "device": library.device,
        "hosts": 1,
        "cpu": _cpu(),
        "cores": len(os.sched_getaffinity(0)),
        "seed": options.seed,
        "timeout": options.timeout,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _cpu() -> str:
    with open("/proc/cpuinfo") as lines:
        models = (line.partition(":")[2].strip() for line in lines if "model name" in line)
        return next(models, platform.machine())


def case_arguments(case_id: str, backend: Backend, options: RunOptions) -> str:
    """What a command needs, in a shell, to meet the same library in the same way."""
    settings, usual = backend.settings, RunOptions()
    tester = testers().get(case_id.partition("/")[0].partition("@")[0])
    words = [tester.file] if tester and tester.file else []
    words += [case_id] + ["--backend", backend.name] * (backend.name != "shm")
    for key, value in settings.options.items():
        words += ["--option", f"{key}={value}"]
    for flag, given in (
        ("--launcher", settings.launcher),
        ("--wrap", settings.wrap),
        ("--listen", options.listen),
        ("--seed", options.seed != usual.seed and str(options.seed)),
    ):
        words += [flag, given] if given else []
    variables = {n: v for n, v in backend.inherited.items() if not looks_secret(n, v)}
    variables |= settings.env
    return shlex.join(words) + "".join(f" --env {assignment(*each)}" for each in variables.items())


class Supervisor:
    """`report` holds what is known so far, also once `run` has raised KeyboardInterrupt."""

    def __init__(
        self,
        backend: Backend,
        library: Library,
        options: RunOptions,
        observer: Observer | None = None,
    ) -> None:
        self._backend, self._library, self._options = backend, library, options
        self._observer = observer or Observer()
        self._maker, self._blame = ResultMaker(backend.name, library), Blame()
        self._coverage = Coverage(library.contract)
        self._results: dict[str, Result] = {}
        self._stopper: Result | None = None
        self._unisolated: dict[str, tuple[Prepared, Result, RunOptions, list[str]] | None] = {}
        self._done = self._total = 0
        self._starts = Starts()
        self.report = Report(environment(backend, library, options))
        self.report.notes += filter(None, [library.caveat])
        self.report.seconds = {"total": 0.0, "build": 0.0, "hangs": 0.0}

    def run(self, cases: Sequence[Case]) -> Report:
        started, report = time.monotonic(), self.report
        items: list[Prepared] = []
        try:
            items = self._built(self._compiled(self._prepared(cases)))
            self._done, self._total = 0, len(items) * self._options.repeat
            for options in self._turns(len(items)):
                for group in _launches(items):
                    if time.monotonic() < options.until or not self._done:
                        self._run_launch(group, options)
            self._isolate_failures()
            if stopper := self._stopper:
                for item in items:
                    if item.case.id not in self._results:
                        result = self._maker.result(item, "not_run", f"stopped at {stopper.id}")
                        result.caused_by, result.stopped = stopper.id, True
                        self._results[result.id] = result
            report.complete = True
        finally:
            report.results = [result for result in self._results.values() if result.of_launch]
            report.results += [self._results[case.id] for case in cases if case.id in self._results]
            if self._options.isolate:
                name_suspects(items, self._results, self._maker.evidence, self._library.contract)
            report.environment["hosts"], report.seconds["hangs"] = (
                self._starts.hosts,
                self._starts.waited,
            )
            report.coverage = self._coverage.to_record()
            report.seconds["total"] = time.monotonic() - started
            report.seconds = {name: round(value, 2) for name, value in report.seconds.items()}
        return report

    def _turns(self, cases: int) -> Iterator[RunOptions]:
        """The repeats that were asked for, whole; then more while the duration lasts."""
        options, end = self._options, time.monotonic() + self._options.duration
        for turn in count():
            if turn >= options.repeat:
                if (
                    self._stopper
                    or not (cases and self._starts.succeeded)
                    or time.monotonic() >= end
                ):
                    break
                options, self._total = replace(options, until=end), self._total + cases
            yield replace(options, seed=options.seed + turn)
        if options.duration:
            seeds = f"seeds {options.seed} to {options.seed + turn - 1}"
            self.report.notes.append(f"Ran {counted(turn, 'time')}, with {seeds}.")

    def build(self, cases: Sequence[Case]) -> list[Result]:
        """Fill the build cache for these cases. Returns the failures of those that do not build."""
        self._built([item for item in self._prepared(cases) if not item.snippet])
        return [result for result in self._results.values() if result.status != "unsupported"]

    def _prepared(self, cases: Sequence[Case]) -> list[Prepared]:
        forget_plans()
        launcher = (self._backend.settings.launcher or "").split()
        elsewhere = bool(launcher and self._options.listen) or spans_hosts(launcher)

        def here(case: Case) -> Prepared | Result:
            pes_here = 1 if elsewhere else case.pes
            return prepare(case, self._backend.name, self._library, self._options, pes_here)

        # A user's tester may define a rule as it builds, which only this process can keep.
        ours = [case for case in cases if case.tester.built_in and not survey_of(case)]
        items: list[Prepared] = []
        with shared_out(here, ours) as outline:
            for number, case in enumerate(cases):
                self._observer.progress("planning", number, len(cases))
                if items and (survey := survey_of(case)) and survey == survey_of(items[-1].case):
                    items.append(replace(items[-1], case=case))  # each pair has the same outline
                elif isinstance(item := outline(case), Prepared):
                    items.append(item)
                else:
                    self._keep(item, self._options)
        return items

    def _compiled(self, items: list[Prepared]) -> list[Prepared]:
        """Settles the cases that only compile, and returns the others."""
        if snippets := [(item, item.snippet) for item in items if item.snippet]:
            started = time.monotonic()
            self._observer.progress("checking headers", 0, len(snippets))
            refusals = self._backend.refusals([snippet for _, snippet in snippets])
            self.report.seconds["build"] += time.monotonic() - started
            for item, snippet in snippets:
                self._coverage.add(item)
                result = self._maker.compiled(item, snippet, refusals.get(snippet))
                self._keep(result, self._options)
        return [item for item in items if not item.snippet]

    def _built(self, items: list[Prepared]) -> list[Prepared]:
        if not items:
            return items
        started = time.monotonic()
        needed = frozenset().union(*{item.calls for item in items})
        timed = frozenset().union(*{item.calls for item in items if item.case.timed})
        contract, seed = self._library.contract, self._options.seed
        compiled = (item.case.plan(contract, seed) for item in items if item.compiled)
        broken = self._backend.get_ready(needed, timed, self._observer.progress, compiled)
        self.report.seconds["build"] += time.monotonic() - started
        for item in items:
            for routine in sorted(item.calls.intersection(broken))[:1]:
                name = self._library.contract.names[routine]
                result = self._maker.failure(
                    item,
                    Failure("unbuilt", routine=name, family=routine.family),
                    f"{name} {broken[routine]}",
                )
                result.cause = f"{routine.family} does not build"
                self._keep(result, self._options)
        return [item for item in items if item.calls.isdisjoint(broken)]

    def _outcomes(
        self, items: list[Prepared], options: RunOptions, blame: Blame
    ) -> Generator[tuple[Outcome, Launch], None, None]:
        def keep(item: Prepared, result: Result) -> None:
            self._keep(result, options, item.case.id)

        footprint, library = footprint_for(items), self._library
        shape = (items[0].case.pes, footprint, items[0].startup)
        chosen = {item.case.tester for item in items}
        with closing(
            Launch(self._backend, library, shape, chosen, options, self._tick, self._starts)
        ) as launch:
            driver = Driver(launch, library.contract, self._maker, blame, options, keep)
            for outcome in driver.run(items, footprint):
                yield outcome, launch
                if self._stopper:
                    return
            driver.finish()

    def _run_launch(self, items: list[Prepared], options: RunOptions) -> None:
        if self._stopper:
            return
        failures = (
            [result for result in self._results.values() if result.of_launch]
            if not self._starts.succeeded
            else []
        )
        if len(failures) >= _FAILED_SHAPES or (failures and self._starts.waited):
            for item in items:
                self._keep(self._maker.not_run(item, "nothing starts", failures[0]), options)
            return
        with closing(self._outcomes(items, options, self._blame)) as outcomes:
            for (item, result), launch in outcomes:
                blame_tester(result, item.case, self._backend, options)
                if result.status in ("pass", *FAILURES):
                    self._coverage.add(item)
                self._blame.note(item, result)
                if result.status in FAILURES and (support := self._blame.broken_support(item)):
                    name = self._library.contract.names[support[0]]
                    result = self._maker.not_run(
                        item, f"it leans on {name}, which fails", support[1]
                    )
                self._keep(result, options)
                if result.status in FAILURES and result.cause not in self._unisolated:
                    if options.isolate:
                        result.details += doubt(item.case, self._backend, options)
                    before = list(takewhile(result.id.__ne__, launch.history))
                    company = (
                        (item, result, options, before)
                        if len(launch.history) > 1 and not result.race
                        else None
                    )
                    self._unisolated[result.cause] = company
                self._done += 1
                self._tick()

    def _isolate_failures(self) -> None:
        """One case can spoil the next, so run the first failure of each cause by itself."""
        failures = list(filter(None, self._unisolated.values()))[:_ISOLATED_CAUSES]
        for item, result, options, before in failures if self._options.isolate else ():
            for (_, again), _ in self._outcomes([item], options, self._blame.deadlines_only()):
                if again.status == "pass":
                    last = ", ".join(before[-_PREDECESSORS_NAMED:]) or "none"
                    result.race = True
                    result.details.append(
                        "It passed when run alone: a race, or harm from another case. "
                        f"{len(before)} ran before it; the last: {last}"
                    )

    def _keep(self, result: Result, options: RunOptions, case_id: str = "") -> None:
        """Of a case's repeats the worst counts. A launch's own failure is rerun by `case_id`."""
        if result.status in (*FAILURES, "error"):
            words = case_arguments(case_id or result.id, self._backend, options)
            result.rerun, result.seed = f"shmemtest run {words}", options.seed
            if result.status in FAILURES:
                result.repro = f"shmemtest repro {words} -o repro"
        self._observer.result(result)
        if result.status in FAILURES and options.fail_fast:
            self._stopper = self._stopper or result
        earlier = self._results.setdefault(result.id, result)
        if STATUSES.index(result.status) < STATUSES.index(earlier.status):
            self._results[result.id] = result
        elif earlier is not result and earlier.measurement and result.measurement:
            earlier.measurement = timing.pooled(earlier.measurement, result.measurement)
        kept, statuses = self._results[result.id], (earlier.status, result.status)
        if "pass" in statuses and kept.status in (*FAILURES, "xfail") and not kept.race:
            kept.race = True
            kept.details.append(_FICKLE)

    def _tick(self, within_batch: int = 0) -> None:
        self._observer.progress(
            "running", self._done + self._starts.ahead + within_batch, self._total
        )


def _launches(items: Sequence[Prepared]) -> list[list[Prepared]]:
    """Cases that can share a start of the library: foundations first, timed ones last."""
    groups: defaultdict[object, list[Prepared]] = defaultdict(list)
    for item in sorted(items, key=lambda i: (not i.case.tester.foundation, i.case.timed)):
        alone = item.startup.alone or sum(item.footprint) > _SHARED_BYTES
        groups[id(item) if alone else (item.case.pes, item.startup)].append(item)
    return list(groups.values())
