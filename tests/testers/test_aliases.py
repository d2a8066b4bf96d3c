"""The names of rocSHMEM's tests select the cases of our matching testers."""

import pytest

from shmemtest.suite.selection import Selection, select

TILE_SHAPES = ("Contiguous", "RowMajor", "ColumnMajor", "RowMajorStartCoord", "3D", "4D")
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
    "barrier_all": "BarrierAll WAVEBarrierAll WGBarrierAll barrier_all_on_stream",
    "sync_all": "SyncAll WAVESyncAll WGSyncAll SyncAllOnStream sync_all_on_stream",
    "team_barrier": "TeamBarrier TeamWAVEBarrier TeamWGBarrier HostTeamSyncBarrier",
    "team_sync": "TeamSync TeamWAVESync TeamWGSync",
    "broadcast": "BroadcastWave TeamBroadcast TeamBroadcastmemOnStream broadcastmem_on_stream",
    "collect": "Collect",
    "allgather": "FcollectWave fcollect_wave TeamFCollect fcollect",
    "alltoall": "AllToAllWave TeamAllToAll TeamAlltoallmemOnStream alltoallmem_on_stream",
    "reduce": "ReduceWave TeamReduction ReduceOnStream reduce_on_stream",
    "reduce_scatter": "TeamReduceScatter TeamReduceScatterWave reducescatter_wave",
    "tile_broadcast": "TileBroadcast TileBroadcastWave TileBroadcastWG tile_broadcast_wg",
    "tile_allgather": "TileAllgather TileAllgatherWave TileAllgatherWG",
    "tile_reduce": "TileReduce TileReduceWave TileReduceWG",
    **{
        f"tile_{verb.lower()}": " ".join(
            (
                *(f"Tile{verb}{at}{shape}" for at in ("", "Wave", "WG") for shape in TILE_SHAPES),
                f"Tile{verb}Arbitrary Tile{verb}1D tile_{verb.lower()}_wg_colmajor",
            )
        )
        for verb in ("Put", "Get")
    },
    "team_context": "TeamCtxGet TeamCtxGetNBI TeamCtxPut TeamCtxPutNBI TeamCtxInfraSingle "
    "TeamCtxInfraBlock TeamCtxInfraOddEven TeamCtxSubsetParentInfra teamctxsingleinfra "
    "teamctxblockinfra teamctxoddeveninfra TeamCtxInfra",
    "shared_context": "TeamCtxSharedInfra",
    "team_split_2d": "TeamSplit2D",
    "context": "HostCtxCreate host_ctx_create",
    "query": "LibraryInfo library_info",
    "init": "Init",
}


def selected(name):
    return select(Selection([name], suite="quick"))


@pytest.mark.parametrize("tester", ROCSHMEM)
def test_rocshmem_names_select_cases_of_their_counterpart(tester):
    for name in ROCSHMEM[tester].split():
        cases = selected(name)
        assert {case.tester.name for case in cases} == {tester}, name
        for word, level in (("wave", "wave"), ("wg", "wg"), ("stream", "stream")):
            if word in name.lower():
                assert {case.level for case in cases} == {level}, name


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
