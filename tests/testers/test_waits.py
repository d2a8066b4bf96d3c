"""The testers of waits accept all that the rules allow of `any` and `some`, and nothing else."""

from itertools import count

import numpy as np
import pytest

from shmemtest.backends.reference.faults import FAULTS
from shmemtest.backends.reference.library import Reference
from shmemtest_testers.waits.one_variable import COMPARISONS, Comparand

SOME = "wait_until_many/host/pes=2,form=some"
FAIR_SOME = "any_fairness/host/pes=2,call=wait_until_some"


class Frugal(Reference):
    """A legal library that names one index at a time, and the next only after 1000 calls."""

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
        return result

    return outcome


def observed(result):
    """The status, and the rule under which something was observed, if anything was."""
    return result["status"], result.get("observation", "").partition(":")[0]


@pytest.mark.parametrize("case", [SOME, f"{SOME},status=some,vector=yes"])
def test_a_wait_may_name_only_some(outcome, case):
    assert observed(outcome(Frugal, case)) == ("pass", "WAIT-5")
    assert observed(outcome(Reference, case)) == ("pass", "")


@pytest.mark.parametrize("call", ["wait_until_any", "test_any_vector", "wait_until_some"])
def test_fairness_may_take_long(outcome, call):
    case = f"any_fairness/host/pes=2,call={call}"
    assert observed(outcome(Frugal, case)) == ("pass", "WAIT-6")
    assert observed(outcome(Reference, case)) == ("pass", "")


@pytest.mark.parametrize(
    ("library", "case", "status", "failure"),
    [
        (NamesNone, SOME, "fail", {"buffer": "some_eq"}),
        (NamesAStranger, SOME, "fail", {"kind": "judged"}),
        ("some_repeats_an_index", SOME, "fail", {"kind": "judged"}),
        (ShortTest, "test_many/host/pes=2,form=some", "fail", {"buffer": "some_eq"}),
        (NamesNone, FAIR_SOME, "fail", {"buffer": "unreported_bits"}),
        ("some_names_lowest", FAIR_SOME, "timeout", {}),
        ("any_picks_lowest", "any_fairness/host/pes=2", "timeout", {}),
    ],
)
def test_what_is_promised_is_judged(outcome, library, case, status, failure):
    result = outcome(library, case)
    assert result["status"] == status
    assert {name: result["failure"][name] for name in failure} == failure


@pytest.mark.parametrize("dtype", [np.int16, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize("cmp", COMPARISONS)
def test_comparands_fit_their_type_and_fall_on_both_sides(dtype, cmp):
    limits = np.iinfo(dtype)
    for noise in (limits.min, 0, limits.max):
        comparand = Comparand(dtype(noise), cmp)
        assert comparand.met
        assert comparand.unmet
        assert all(limits.min <= v <= limits.max for v in comparand.met + comparand.unmet)
