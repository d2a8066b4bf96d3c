"""What the rules leave open about `any` and `some` is observed, and all else is still judged."""

from itertools import count

import pytest

from shmemtest.backends.reference.faults import FAULTS
from shmemtest.backends.reference.library import Reference

SOME = "wait_until_many/host/pes=2,form=some"


class Frugal(Reference):
    """Legal: it names one index at a time, and moves on to the next only after 1000 calls."""

    def pick(self, indices):
        calls = self.__dict__.setdefault("calls", count())
        return indices[next(calls) // 1000 % len(indices)]

    def pick_some(self, indices):
        return [self.pick(indices)]


class NamesNone(Reference):
    def pick_some(self, indices):
        return []


class NamesAStranger(Reference):
    def pick_some(self, indices):
        return [indices[0] + 1]


class ShortTest(Reference):
    def watch_many(self, call, *operands):
        return min(1, (yield from super().watch_many(call, *operands)))


@pytest.fixture
def outcome(command, results, monkeypatch):
    def outcome(library, case):
        if not isinstance(library, str):
            monkeypatch.setitem(FAULTS, "own", FAULTS["any_picks_lowest"]._replace(library=library))
            library = "own"
        command("run", case, "--backend", "sim", "--option", f"fault={library}", "--json", "r.json")
        (result,) = results("r.json")
        return result["status"], result.get("observation") or result["message"]

    return outcome


@pytest.mark.parametrize("case", [SOME, f"{SOME},status=some,vector=yes"])
def test_a_wait_may_name_only_some(outcome, case):
    said = "WAIT-5: wait_until_some named only some of the elements that qualified"
    assert outcome(Frugal, case) == ("pass", said)
    assert outcome(Reference, case) == ("pass", "")


@pytest.mark.parametrize("call", ["wait_until_any", "test_any_vector", "wait_until_some"])
def test_fairness_may_take_long(outcome, call):
    case = f"any_fairness/host/pes=2,call={call}"
    said = "WAIT-6: 300 calls left out an element that qualified"
    assert outcome(Frugal, case) == ("pass", said)
    assert outcome(Reference, case) == ("pass", "")


@pytest.mark.parametrize(
    ("library", "case", "status", "said"),
    [
        (NamesNone, SOME, "fail", ""),
        (NamesAStranger, SOME, "fail", ""),
        ("some_repeats_an_index", SOME, "fail", "0 is 2 times among the indices"),
        (ShortTest, "test_many/host/pes=2,form=some", "fail", "is 1, expected 3"),
        (NamesNone, "any_fairness/host/pes=2,call=wait_until_some", "fail", "unreported"),
        ("some_names_lowest", "any_fairness/host/pes=2,call=wait_until_some", "timeout", ""),
        ("any_picks_lowest", "any_fairness/host/pes=2", "timeout", ""),
    ],
)
def test_what_is_promised_is_judged(outcome, library, case, status, said):
    found, message = outcome(library, case)
    assert found == status
    assert said in message
