"""Where the threads of a wave run in lockstep, none waits while its neighbour has work to do."""

from dataclasses import replace

import pytest

from shmemtest.backends.reference.library import contract
from shmemtest.errors import Unsupported
from shmemtest.plan.finish import finish
from shmemtest.plan.plan import Plan
from shmemtest.suite.factory import parse_case

INDEPENDENT = contract()
IN_LOCKSTEP = replace(INDEPENDENT, independent_threads=False)


def runs(make, library):
    try:
        make(library)
    except Unsupported:
        return False
    return True


@pytest.mark.parametrize(
    ("case", "is_safe"),
    [
        ("team_barrier/thread/pes=2,callers=2", False),
        ("tile_broadcast/thread/pes=2,callers=2", False),
        ("wait_until/thread/pes=2,callers=2", False),
        ("signal_order/thread/pes=2,callers=2,seen_by=signal_fetch", False),
        ("team_barrier/thread/pes=2,workgroups=4", True),
        ("team_barrier/wave/pes=2,callers=2,threads=256", True),
        ("put/thread/pes=2,callers=2", True),
        ("crowd/thread/pes=2", True),
        ("group_signal/wave/pes=2,moment=signal", True),  # all threads wait for one signal
        ("lane_waits/thread/pes=2", True),  # they do nothing but wait
    ],
)
def test_only_cases_that_wait_within_a_wave_are_refused(case, is_safe):
    def make(library):
        return parse_case(case).plan(library, seed=1)

    assert runs(make, INDEPENDENT)
    assert runs(make, IN_LOCKSTEP) == is_safe


@pytest.mark.parametrize(
    ("neighbour", "pe", "is_safe"),
    [(1, 0, False), (63, 0, False), (64, 0, True), (65, 0, True), (1, 1, True)],
)
def test_a_polling_thread_must_have_its_wave_to_itself(neighbour, pe, is_safe):
    """The neighbour does not wait at all. Group 65 is the first thread of the next workgroup."""

    def make(library):
        plan = Plan(library, 2, "thread")
        groups, signal = plan.kernel(2, 128, callers=65), plan.signal()
        poller = groups[0].on(0)
        with poller.until():
            poller.leave_if(poller.signal_fetch(signal), "eq", 1)
        groups[neighbour].on(pe).signal_op(signal, 1, "set", 0)
        return finish(plan)

    assert runs(make, IN_LOCKSTEP) == is_safe


@pytest.mark.parametrize("call", ["team_sync", "signal_wait_until"])
@pytest.mark.parametrize(("to", "is_safe"), [("thread", False), ("wave", True)])
def test_different_waits_are_not_dealt_to_threads(call, to, is_safe):
    def make(library):
        plan = Plan(library, 2, "wg")
        teams, signals = plan.handle(count=2), plan.signal(2)
        with plan.kernel(1, 128)[0].everyone.deal(2, to) as (member, number):
            if call == "team_sync":
                member.team_sync(teams[number])
            else:
                member.signal_wait_until(signals[number], "eq", 1)
                member.quiet()
        return finish(plan)

    assert runs(make, INDEPENDENT)
    assert runs(make, IN_LOCKSTEP) == is_safe
