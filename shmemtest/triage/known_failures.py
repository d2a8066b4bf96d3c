"""Keeps a listed failure from costing the other cases their time or their verdict.

A listed crash or hang costs one case of a tester, its witness. Those that begin with a call that
the same entry lists are then `not_run`.

A listed hang must hang once for the whole timeout. The wait for a later case that stalls in
the same way ends early, and that case is `not_run`. Any other stall gets the whole timeout.

Data that a listed race has left missing may still arrive, in memory that is then another case's.
"""

from collections import defaultdict
from dataclasses import replace

from shmemtest.execute.execution import Advisor, Execution, Skip
from shmemtest.execute.outline import Outline
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import PlanData
from shmemtest.plan.facts import Facts
from shmemtest.plan.routines import FAMILIES, Family
from shmemtest.results.records import Result
from shmemtest.suite.tester import Case
from shmemtest.triage.defects import calls_in, failing_call
from shmemtest.triage.failing_calls import with_failing_calls
from shmemtest.triage.quarantine import Quarantine

_SURVIVORS = 64  # the latest so many cases are searched for a listed call that did not fail


class KnownList:
    """The failures that one setup is known to have. This list is empty."""

    def excused(self, result: Result) -> Result:
        """The result, as `xfail` if it is a listed failure."""
        return result

    def may_end_launch(self, case: Case, plan: PlanData) -> bool:
        """Whether a crash or a hang is listed for the case, or for one of its calls."""
        return False


class KnownFailures(Advisor):
    """Advises by what a list says, and by what the run has met."""

    def __init__(self, contract: Contract, listed: KnownList | None = None) -> None:
        self.quarantine, self._contract = Quarantine(contract), contract
        self._listed = listed or KnownList()
        self._witnesses: defaultdict[str, list[Result]] = defaultdict(list)  # by tester
        self._survivors: defaultdict[str, list[Outline]] = defaultdict(list)
        self._confirmed: dict[str, Result] = {}  # by the reason for which it is listed
        self.stalled: set[str] = set()  # cases that have stalled unexpectedly, and have no result

    def may_end_launch(self, case: Case, plan: PlanData) -> bool:
        return self._listed.may_end_launch(case, plan)

    def reason_to_skip(self, outline: Outline) -> Skip | None:
        witnesses = self._witnesses[outline.case.tester.name] if outline.may_end_launch else []
        for witness in witnesses:
            if call := self._call_like(witness, outline):
                return Skip("it would end like a known failure", witness, call)
        return self.unless_unlisted(self.quarantine.reason_to_skip(outline))

    def _call_like(self, witness: Result, outline: Outline) -> Facts | None:
        """The case's first call of the witness's kind, if the witness's entry lists that call.

        Where only a later call is listed, the earlier ones may still show something new.
        """
        assert witness.failure
        failing, case = FAMILIES[witness.failure.calls[0]["family"]], outline.case
        families = {each.family for each in outline.calls if _are_alike(each.traits, failing)}
        if failing.name in families:
            families = {failing.name}
        if len(families) != 1:
            return None
        call = calls_in(case, self._contract, families.pop())[0]
        foreseen = _in_call(replace(witness, id=case.id, level=case.level), call)
        return call if self._listed_reason(foreseen) == self._listed_reason(witness) else None

    def note_witness(self, execution: Execution) -> None:
        """Takes note of a case that may stand for others, or that shows that none can."""
        result, outline = execution.result, execution.outline
        if outline and outline.may_end_launch and result.status in ("pass", "fail"):
            self._survivors[result.tester].append(outline)
        elif execution.evidence.ended_launch and self._always_ends_launch(execution):
            survivors = self._survivors[result.tester][-_SURVIVORS:]
            if not any(self._call_like(result, each) for each in survivors):
                self._witnesses[result.tester].append(result)

    def _always_ends_launch(self, execution: Execution) -> bool:
        """Whether its entry is about a call, is no race, and lists no symptom of wrong data."""
        result, failure = execution.result, execution.result.failure
        if not (failure and failure.calls) or execution.evidence.deadline_shortened or result.race:
            return False
        excused = self._listed.excused(result)
        if excused.status != "xfail" or excused.listed_as:
            return False
        others = [_in_call(result, {"routine": ""})]
        for origin in ("", "unwritten", "stale", "misplaced"):
            wrong = replace(failure, kind="wrong", origin=origin)
            others.append(replace(result, status="fail", failure=wrong))
        return all(self._listed_reason(each) != excused.reason for each in others)

    def unless_unlisted(self, skip: Skip | None) -> Skip | None:
        """What a listed failure keeps from running is green, so its call must be listed too."""
        if not (skip and skip.call and skip.because_of.failure):
            return skip
        foreseen = _in_call(skip.because_of, skip.call)
        is_listed = self._listed_reason(skip.because_of) is not None
        return None if is_listed and self._listed_reason(foreseen) is None else skip

    def is_known_hang(self, stalled: Execution) -> bool:
        if stalled.outline and not stalled.outline.may_end_launch:
            self.stalled.add(stalled.case.id)
        if not self._confirmed:
            return False
        hung, _ = with_failing_calls(stalled, self._contract)
        return self._listed_reason(hung.result) in self._confirmed

    def is_listed(self, failed: Execution) -> bool:
        return self._listed_reason(with_failing_calls(failed, self._contract)[0].result) is not None

    def note_slow_start(self, outline: Outline) -> None:
        self.stalled.add(outline.case.id)

    def has_stalled(self, outline: Outline) -> bool:
        return outline.case.id in self.stalled

    def is_known_to_come_late(self, failed: Execution) -> bool:
        failure = failed.result.failure
        if not failure or failure.symptom not in ("unwritten", "stale"):
            return False
        result = self._listed.excused(with_failing_calls(failed, self._contract)[0].result)
        return bool(result.listed_as)  # only a race has that

    def note_hang(self, execution: Execution) -> Skip | None:
        """Takes note of a confirmed hang. For an unconfirmed one, returns why it was stopped."""
        if execution.result.status != "timeout" or execution.result.of_launch:
            return None
        reason = self._listed_reason(execution.result)
        if reason is None:
            return None
        if execution.evidence.deadline_shortened:
            told = "stopped early, as it stalled like a known hang"
            return Skip(told, self._confirmed[reason], failing_call(execution.result))
        self._confirmed.setdefault(reason, execution.result)
        return None

    def _listed_reason(self, failed: Result) -> str | None:
        result = self._listed.excused(failed)
        return result.reason if result.status == "xfail" else None


def _are_alike(one: Family, other: Family) -> bool:
    """Whether two families differ at most in their operator, as `sum_reduce` and `max_reduce`."""
    return (one.verb, one.tiled, one.on_set) == (other.verb, other.tiled, other.on_set)


def _in_call(failed: Result, call: Facts) -> Result:
    """The same failure, as if it had happened in this call."""
    assert failed.failure
    return replace(failed, failure=replace(failed.failure, calls=(call,)))
