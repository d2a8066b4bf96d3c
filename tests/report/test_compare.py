from itertools import combinations

import numpy as np
import pytest
from support import DATA

from shmemtest.report.ratio import ratio

STEADY, CASE, TIMED = "get/host/pes=2", "put/host/pes=2", "put/host/pes=2,timing=latency"
QUIET = [1.0, 1.01, 0.99, 1.02, 0.98]


@pytest.fixture
def compared(command, made_up):
    def compared(old, new, *options, top=None, **environment):
        made_up("old.json", {STEADY: "pass", **old})
        made_up("new.json", {STEADY: "pass", **new}, top, **environment)
        return command("compare", "old.json", "new.json", *options)

    return compared


@pytest.mark.parametrize(
    ("was", "now", "code", "word"),
    [
        ("pass", "pass", 0, "No regression"),
        ("pass", "crash", 1, "Newly failing"),
        (None, "fail", 1, "Newly failing"),
        ("unsupported", "timeout", 1, "Newly failing"),
        ("pass", None, 1, "No longer checked"),
        ("pass", "unsupported", 1, "No longer checked"),
        ("pass", "not_run", 1, "No longer checked"),
        ("pass", "error", 3, "Could not be tested"),
        ("pass", "xfail", 0, "Now a known failure"),
        ("fail", "fail", 0, "No regression"),
        ("fail", "crash", 1, "Failing in a new way"),
        ("timeout", "fail", 1, "Failing in a new way"),
        ({"status": "xfail", "failed_as": "fail"}, "crash", 1, "xfail (fail), now crash"),
        ({"status": "xfail", "failed_as": "crash"}, "crash", 0, "No regression"),
        ("fail", None, 0, "Failed before, and no longer checked"),
        ("fail", {"status": "not_run", "stopped": True}, 3, "Incomplete: the new report"),
        ("fail", "pass", 0, "Fixed"),
        ({"status": "fail", "details": ["a race"]}, "pass", 0, "A race that did not show"),
        ({"status": "xfail", "reason": "rare (a race)"}, "pass", 0, "A race that"),
    ],
)
def test_changes_of_status(compared, was, now, code, word):
    found, text = compared({CASE: was} if was else {}, {CASE: now} if now else {})
    assert found == code and word in text


def test_a_long_id_in_a_message_is_not_broken(compared):
    other = "fuzz/host/pes=3,only=" + "+".join(f"{n}-{n + 1}" for n in range(0, 200, 3))
    assert other in compared({}, {CASE: {"status": "fail", "message": f"after {other}"}})[1]


def test_a_failing_case_that_is_still_asked_for_may_not_vanish(command, made_up):
    made_up("old.json", {STEADY: "pass", CASE: "fail"}, selection="a")
    made_up("new.json", {STEADY: "pass"}, selection="a")
    assert command("compare", "old.json", "new.json")[0] == 1


def test_a_launch_that_newly_fails_is_a_regression_and_one_that_no_longer_does_is_fixed(compared):
    failure = {"kind": "crash", "during": "stop"}
    stop = {"launch@stop/host/pes=2": {"status": "crash", "tester": "launch", "failure": failure}}
    assert [compared(*sides)[0] for sides in (({}, stop), (stop, stop))] == [1, 0]
    code, text = compared(stop, {})
    assert code == 0 and "Fixed: 1" in text
    assert "Fixed" not in compared(stop, {}, top={"shards": ["1/2"]})[1]


def test_a_large_slowdown_that_is_not_sure_leads_the_verdict(compared):
    code, text = compared({TIMED: [1.0]}, {TIMED: [1521.0]})
    assert code == 0 and "Inconclusive: up to 1,521x slower" in text and "No regression" not in text


@pytest.mark.parametrize("case", [CASE, "gone/host/pes=2"])
def test_only_a_newer_shmemtest_retires_a_case(compared, case):
    code, text = compared({case: "pass"}, {}, shmemtest="1.1.0")
    assert code == 0 and "Retired" in text and case in text
    assert compared({case: "pass"}, {})[0] == 1


def test_a_baseline_of_the_first_release_still_gates(command):
    """Its suite listed other pairs of values."""
    run = ("run", "sync_all", "--level", "host", "--pes", 2, "--backend", "sim", "--baseline")
    code, text = command(*run, DATA / "frozen" / "baseline-1.0.0.json")
    assert code == 0 and "Retired" in text and "No regression" in text


def test_an_upgrade_does_not_excuse_a_lost_level_or_a_narrower_run(compared, command, made_up):
    assert compared({"put/wave/pes=2": "pass"}, {}, shmemtest="1.1.0")[0] == 1
    made_up("old.json", {STEADY: "pass", CASE: "pass"}, selection="wide")
    made_up("new.json", {STEADY: "pass"}, selection="narrow", shmemtest="1.1.0")
    assert command("compare", "old.json", "new.json")[0] == 1


def test_a_shard_answers_for_its_own_cases_alone(compared):
    codes = [compared({CASE: "pass"}, {}, top={"shards": [f"{n}/3"]})[0] for n in (1, 2, 3)]
    assert sorted(codes) == [0, 0, 1]


@pytest.mark.parametrize(
    ("new", "plain", "strict", "words"),
    [
        ([3 * t for t in QUIET], 1, 1, "1 slower"),
        ([3.0, 3.1, 2.9, 40.0, 3.0], 1, 1, "1 slower"),
        ([1.1 * t for t in QUIET], 0, 0, "1 not slower"),
        ([t / 2 for t in QUIET], 0, 0, "Faster"),
        ([0.9, 1.0, 2.0, 3.0, 4.0], 0, 1, "too noisy to tell"),
        ([9.0], 0, 1, "at least 3 launches"),
    ],
)
def test_timings(compared, new, plain, strict, words):
    code, text = compared({TIMED: QUIET}, {TIMED: new})
    assert code == plain and words in text
    assert compared({TIMED: QUIET}, {TIMED: new}, "--strict")[0] == strict


def test_the_tolerance_is_a_percentage(compared):
    runs = ({TIMED: QUIET}, {TIMED: [1.5 * t for t in QUIET]})
    codes = [compared(*runs, "--tolerance", text)[0] for text in ("10%", "80", "0.8", "nan")]
    assert codes == [1, 0, 2, 2]


def test_other_hardware_and_settings_are_warned_of(compared):
    code, text = compared({}, {}, cpu="Other", wrap="valgrind")
    assert code == 0 and "hardware differs: cpu" in text and "settings differ: wrap" in text


def test_reports_with_nothing_in_common_do_not_pass(command, made_up):
    made_up("old.json", {}), made_up("new.json", {CASE: "pass"})
    assert command("compare", "old.json", "new.json")[0] == 3


def test_the_bound_holds_over_every_ordering_of_the_launches():
    times = [1.1**n for n in range(11)]
    splits = [(list(old), [t for t in times if t not in old]) for old in combinations(times, 5)]
    assert 0.03 < np.mean([ratio(old, new).low > 1 for old, new in splits]) <= 0.05


@pytest.mark.parametrize("launches", [3, 5, 25])
def test_many_sizes_share_one_risk(launches):
    draws = np.random.default_rng(1).lognormal(0, 0.5, (200, 20, 2, launches))
    alarms = [any(ratio(old, new, 20).low > 1 for old, new in sizes) for sizes in draws]
    assert np.mean(alarms) <= 0.08


def test_a_run_against_its_baseline(cli):
    run = ("run", "put", "--backend", "sim", "--level", "host", "--suite", "quick", "--pes")
    assert cli(*run, "2,3", "--json", "old.json").code == 0
    assert cli(*run, "2,3", "--baseline", "old.json", "--shard", "1/2").code == 0
    narrower = cli(*run, "2", "--baseline", "old.json")
    assert narrower.code == 1 and "now missing" in narrower.text
