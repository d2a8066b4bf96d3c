"""What selftest does not show of the point-to-point testers: their aliases, and their inputs."""

import numpy as np
import pytest

from shmemtest.suite.selection import Selection, select
from shmemtest_testers.waits.one_variable import COMPARISONS, Comparand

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
    "alltoallv": "TeamAllToAllv",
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


@pytest.mark.parametrize("dtype", [np.int16, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize("cmp", COMPARISONS)
def test_comparands_fit_their_type_and_fall_on_both_sides(dtype, cmp):
    limits = np.iinfo(dtype)
    for noise in (limits.min, 0, limits.max):
        comparand = Comparand(dtype(noise), cmp)
        assert comparand.met
        assert comparand.unmet
        assert all(limits.min <= v <= limits.max for v in comparand.met + comparand.unmet)
