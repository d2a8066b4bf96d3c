"""Runs the failures of an earlier report again, and says whether a pass now clears them.

One pass of a case by itself proves little: its failure may have needed the cases before it in its
launch, or luck. So a case that passes is run several times more, and in its earlier company unless
it is known to fail without that.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from shmemtest.backends.variables import in_effect
from shmemtest.cli.arguments import Given, typed_parameters
from shmemtest.cli.gate import Gate
from shmemtest.cli.sections import SectionRunner, Work
from shmemtest.config.sections import Section
from shmemtest.errors import BadInput
from shmemtest.execute.execution import Setup
from shmemtest.results.records import FAILURES, RED, Report, Result
from shmemtest.results.repeats import outcome
from shmemtest.suite.factory import parse_case
from shmemtest.suite.tester import Case
from shmemtest.text import some
from shmemtest.triage.known_failures import KnownList

# A race of unknown rate hides in five times as many launches as it took to show once in 20 times.
_TIMES_AS_MANY = 5
_MOST_LAUNCHES = 100


def failed(part: Report) -> list[Result]:
    """The results that call for a rerun."""
    return [*(each for each in part.results if each.status in RED), *part.unexcused()]


@dataclass
class Failures:
    """Those results of an earlier run that are run again with one setup and one seed."""

    part: Report
    results: list[Result]

    def ids(self, results: Sequence[Result], *, in_company: bool = False) -> list[str]:
        """The cases to run for these results, in their earlier order.

        Launches are formed by PE count and in that order, so all cases with one PE count give the
        same launches as before. A launch's own failure has no other cases than those.
        """
        own = {each.id for each in results}
        pes = {r.pes for r in results if r.of_launch or (in_company and self.needs_company(r))}
        left_out = {each.id for each in self.part.unexcused()}
        return [
            each.id
            for each in self.part.results
            if not each.of_launch
            if each.id in own or (each.pes in pes and (_ran(each) or each.id in left_out))
        ]

    @cached_property
    def _kinds_that_fail_alone(self) -> set[object]:
        return {(each.tester, each.signature) for each in self.part.results if each.fails_alone}

    def needs_company(self, result: Result) -> bool:
        """Whether nothing shows that it fails alone. A run tries one failure of each kind so."""
        if not _may_hide(result) or result.fails_alone or result.drawn:
            return False
        return result.race or (result.tester, result.signature) not in self._kinds_that_fail_alone

    def launches_to_clear(self, result: Result) -> int:
        first = self.part.environment.get("seed")
        if result.fails_alone or result.seed is None or type(first) is not int:
            return _TIMES_AS_MANY
        return _TIMES_AS_MANY * max(1, result.seed - first + 1)  # each repeat has the next seed


def _ran(result: Result) -> bool:
    return result.status not in ("not_run", "unsupported")


def _may_hide(result: Result) -> bool:
    """Whether the library failed while it ran, so that the same run may also pass."""
    return result.status in FAILURES and not result.unbuilt


class Rerunner(SectionRunner):
    """Has two sections for each `Failures`: one tries them, and one confirms those that pass."""

    def __init__(
        self, sections: dict[Section, Failures], gate: Gate, given: Given, earlier: Report
    ) -> None:
        self._earlier, self._typed = earlier, typed_parameters()
        self._failures: dict[Section, Failures] = {}
        self._first_tries: dict[int, Report] = {}
        self._gaps: list[str] = []
        for section, failures in sections.items():
            once = replace(section, options=replace(section.options, repeat=1))
            cells = [replace(cell) for cell in section.cells]
            self._failures |= {once: failures, replace(section, cells=cells): failures}
        super().__init__(list(self._failures), gate, given)

    def start(self, section: Section, setup: Setup) -> Work:
        failures = self._failures[section]
        if first_try := self._first_tries.get(id(failures)):
            setup = self._confirming(section, setup, first_try)
        report, fill = super().start(section, setup)
        self._first_tries.setdefault(id(failures), report)
        return report, fill

    def _confirming(self, section: Section, setup: Setup, first_try: Report) -> Setup:
        """Lists the section's cases anew, and returns the setup that repeats them often enough."""
        failures, now = self._failures[section], {r.id: r.status for r in first_try.results}
        passing = [
            each
            for each in filter(_may_hide, failures.results)
            if now.get(each.id, "pass" if each.of_launch else "") == "pass"
        ]
        chosen = {"repeat", "duration"} & self._typed.keys()
        if chosen:  # every case is repeated then, as the user asked
            passing = [each for each in failures.results if each.id in now or each.of_launch]
        section.cells[0].cases = self._cases(failures.ids(passing, in_company=True))
        if lone := [each.id for each in passing if each.drawn and (each.race or each.of_launch)]:
            self._gaps.append(
                f"The cases that `fuzz` drew before {some(lone)} are not in its report, so a pass "
                "proves nothing: run `fuzz` again."
            )
        if chosen or not passing:
            return setup
        launches = max(map(failures.launches_to_clear, passing))
        if launches > _MOST_LAUNCHES:
            self._gaps.append(f"A failure was so rare that it takes --repeat {launches} to clear.")
        return replace(setup, options=replace(setup.options, repeat=min(launches, _MOST_LAUNCHES)))

    def _cases(self, ids: Sequence[str]) -> list[Case]:
        cases = {}
        for case_id in ids:
            with suppress(BadInput):
                cases[case_id] = parse_case(case_id)
        if unknown := [case_id for case_id in ids if case_id not in cases]:
            self._gaps.append(f"Ran beside a failure, and is unknown here: {some(unknown)}.")
        return list(cases.values())

    def known_list(self, section: Section, report: Report) -> KnownList:
        """A case that is only company keeps the excuse that it had, unless --expect is given."""
        if section.expectations:
            return super().known_list(section, report)
        return _EarlierExcuses(self._failures[section].part)

    def gaps(self, report: Report) -> Iterator[str]:
        earlier = self._earlier
        if not earlier.complete:
            yield "The earlier run is incomplete, and what it never reached has not run now either."
        if any(r.doubt or (r.failure and r.failure.kind == "limit") for r in earlier.results):
            yield "Floors, ceilings and slow pairs are not judged again: repeat the command."
        if not self.gate.expectations and any(each.status == "xpass" for each in earlier.results):
            yield "A listed failure had passed, and only its list can judge that: give --expect."
        red = {each.id for each in earlier.results if each.status in RED}
        if skipped := [r.id for r in report.results if r.status == "unsupported" and r.id in red]:
            yield f"Failed before, and cannot run here: {some(skipped)}."
        yield from dict.fromkeys(self._gaps)
        pairs = {id(each): each.part for each in self._failures.values()}
        for key, first_try in self._first_tries.items():
            yield from self._not_restored(pairs[key], first_try)

    def _not_restored(self, old: Report, new: Report) -> Iterator[str]:
        """Names what differs from the earlier setup although the user did not ask for that."""
        before, now = old.environment, new.environment
        if before.get("backend") != now["backend"]:
            return
        were, are = in_effect(before), in_effect(now)
        if lacking := sorted(were.keys() - are.keys()):
            yield f"The report lacks the value of {some(lacking)}: give it with --env."
        if "inherited" in before and (added := sorted(now["inherited"].keys() - were.keys())):
            yield f"The shell now sets {some(added)}: unset that, or give it with --env."
        if before.get("library", now["library"]) != now["library"] and "option" not in self._typed:
            yield f"{before['library']} had failed, but this is {now['library']}."
        hosts = before.get("hosts")
        if type(hosts) is int and hosts > 1 == now["hosts"] and "launcher" not in self._typed:
            yield f"The earlier run had {hosts} hosts, and this one has one: give --launcher."


class _EarlierExcuses(KnownList):
    """Lists the cases that an earlier report excused, each for the way in which it failed there."""

    def __init__(self, earlier: Report) -> None:
        own = (r for r in earlier.results if r.reason and r.status in ("xfail", "pass"))
        self._by_id = {result.id: result for result in own}

    def excused(self, result: Result) -> Result:
        was = self._by_id.get(result.id)
        if was and result.status in FAILURES and outcome(was) in (result.status, "pass"):
            return replace(result, status="xfail", failed_as=result.status, reason=was.reason)
        return result
