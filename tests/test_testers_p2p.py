"""What selftest does not show of the point-to-point testers: their aliases, and their judges."""

from itertools import permutations
from random import Random

import numpy as np
import pytest

from shmemtest.suite.selection import Selection, select
from shmemtest_testers.contention import AtomicContention, unserial
from shmemtest_testers.waits import COMPARISONS, Comparand, misreported, starved

# rocSHMEM's tester names, and its driver script's where they differ by more than case.
ROCSHMEM = {
    "put": "Put PutNBI PutNBIMR WAVEPut WAVEPutNBI wgput WGPutNBI DefaultCTXPut DefaultCTXPutNBI"
    " PutmemOnStream HostPutmem host_ctx_putmem",
    "get": "Get GetNBI WAVEGet WAVEGetNBI WGGet WGGetNBI DefaultCTXGet DefaultCTXGetNBI"
    " getmem_on_stream HostGetmem HostCtxGetmem",
    "p": "P DefaultCTXP",
    "g": "G DefaultCTXG",
    "put_signal": "PutSignal PutSignalNBI WAVEPutSignal WAVEPutSignalNBI WGPutSignal"
    " WGPutSignalNBI putmem_signal_on_stream",
    "signal_fetch": "SignalFetch WAVESignalFetch WGSignalFetch",
    "signal_op": "SignalAdd SignalSet SignalOpsOnStream",
    "signal_wait_until": "SignalWaitUntil SignalWaitUntilOnStream",
    "atomic": "AMO_FAdd AMO_FInc AMO_Fetch AMO_FCswap AMO_Add AMO_Inc AMO_Cswap AMO_Set AMO_Swap"
    " AMO_FetchAnd AMO_FetchOr AMO_FetchXor AMO_And AMO_Or amo_xor HostAmoFAdd HostAmoFCswap"
    " HostIntAmoFAdd host_int_amo_fcswap HostAmoSelf HostAmoAdd",
    "atomic_contention": "HostAmoAllPes FloodAdd FloodFAdd FloodWaitAmo flood_waitadd",
    "flood": "FloodPut flood_putnbi FloodP FloodGet FloodGetNBI FloodG",
    "fence": "FenceOrderPutWaveSignal FenceOrderPutLargeSmall FenceOrderFanout"
    " FenceOrderPutWaveNbiChunks fence_putwavesignal fence_putlargesmall fence_fanout"
    " fence_putwavenbichunks",
    "quiet": "QuietOnStream",
    "wait_until": "HostWaitUntil",
    "test": "HostTest",
    "wait_until_many": "Host_WaitUntilAll HostWaitUntilAny HostWaitUntilSome"
    " HostWaitUntilAllVector HostWaitUntilAnyVector host_wait_until_some_vector"
    " HostWaitUntilAllStatus HostWaitUntilAnyStatus HostWaitUntilSomeStatus",
    "ping_pong": "PingPong",
    "ping_all": "PingAll",
    "random_access": "RandomAccess",
    "ptr": "ShmemPtr",
}


def selected(name):
    return select(Selection([name], suite="quick"))


@pytest.mark.parametrize("tester", ROCSHMEM)
def test_rocshmem_names_select_cases(tester):
    for name in ROCSHMEM[tester].split():
        assert {case.tester.name for case in selected(name)} == {tester}, name


@pytest.mark.parametrize(
    ("name", "level", "axis", "value"),
    [
        ("wgput", "wg", "call", "put"),
        ("WAVEGetNBI", "wave", "call", "get_nbi"),
        ("AMO_FAdd", "thread", "op", "fetch_add"),
        ("flood_putnbi", "thread", "call", "put_nbi"),
        ("HostWaitUntilAnyVector", "host", "vector", True),
        ("PutmemOnStream", "stream", "dtype", "mem"),
    ],
)
def test_an_alias_narrows_its_tester(name, level, axis, value):
    assert {(case.level, case.values[axis]) for case in selected(name)} == {(level, value)}


def test_a_history_is_accepted_exactly_when_some_order_explains_it():
    def explains(order, last):
        return [0, *(new for _, new in order)] == [*(old for old, _ in order), last]

    random, verdicts = Random(1), set()
    for _ in range(3000):
        updates = [(random.randrange(3), random.randrange(3)) for _ in range(random.randrange(5))]
        last = random.randrange(3)
        possible = any(explains(order, last) for order in permutations(updates))
        assert (unserial(0, last, updates) is None) == possible, (updates, last)
        verdicts.add(possible)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("op", "fetched", "right", "wrong"),
    [
        ("fetch_add", [5, 0], 8, 5),
        ("swap", [5, 0], 3, 5),
        ("compare_swap", [1, 0], 2, 1),
        ("fetch_or", [0, 3], 7, 5),
        ("add", [0, 0], 8, 3),
        ("inc", [0, 0], 2, 1),
        ("xor", [0, 0], 6, 7),
        ("set", [0, 0], 5, 0),
    ],
)
def test_a_lost_update_is_rejected(op, fetched, right, wrong):
    def judge(last):
        seen = {pe: np.array([value]) for pe, value in enumerate(fetched)}
        return AtomicContention.judge(op, np.array(0), np.array([3, 5]), {0: np.array(last)}, seen)

    assert judge(right) is None
    assert judge(wrong)


@pytest.mark.parametrize(
    ("form", "met", "result", "indices", "complaint"),
    [
        ("any", [1, 3], 3, [], None),
        ("any", [], -1, [], None),
        ("any", [1, 3], 2, [], "index 2"),
        ("any", [1], -1, [], "SIZE_MAX"),
        ("any", [], 0, [], "index 0"),
        ("some", [1, 3], 2, [3, 1, 9], None),
        ("some", [], 0, [9], None),
        ("some", [1, 3], 1, [1, 3], "a count of 1"),
        ("some", [1, 3], 2, [1, 1], "indices [1, 1]"),
    ],
)
def test_a_wrong_report_of_any_or_some_is_rejected(form, met, result, indices, complaint):
    text = misreported(form, form, met, {0: np.array(result)}, {0: np.array(indices)})
    assert text is None if complaint is None else complaint in text


def test_an_any_that_favours_one_index_is_rejected():
    assert starved([0, 3], {0: np.array([3, 0, 3])}) is None
    assert starved([0, 3], {0: np.array([0, 0, 0])})
    assert starved([0, 3], {0: np.array([0, 2, 3])})


@pytest.mark.parametrize("dtype", [np.int16, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize("cmp", COMPARISONS)
def test_comparands_fit_their_type_and_fall_on_both_sides(dtype, cmp):
    limits = np.iinfo(dtype)
    for noise in (limits.min, 0, limits.max):
        comparand = Comparand(dtype(noise), cmp)
        assert comparand.met
        assert comparand.unmet
        assert all(limits.min <= v <= limits.max for v in comparand.met + comparand.unmet)
