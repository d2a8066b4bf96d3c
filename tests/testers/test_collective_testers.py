"""What selftest cannot show of the collective testers: their names, shapes and judges."""

import numpy as np
import pytest

from shmemtest.suite.selection import Selection, select
from shmemtest_testers.setup import init_finalize as lifecycle
from shmemtest_testers.teams import teams

TILE_SHAPES = ("Contiguous", "RowMajor", "ColumnMajor", "RowMajorStartCoord", "3D", "4D")
ROCSHMEM_NAMES = {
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


@pytest.mark.parametrize("tester", ROCSHMEM_NAMES)
def test_rocshmem_names_select_cases_of_their_counterpart(tester):
    for name in ROCSHMEM_NAMES[tester].split():
        cases = select(Selection([name], suite="quick"))
        assert {case.tester.name for case in cases} == {tester}, name
        for word, level in (("wave", "wave"), ("wg", "wg"), ("stream", "stream")):
            if word in name.lower():
                assert {case.level for case in cases} == {level}, name


def seen(*by_pe, dtype=np.int64):
    return {pe: np.array(values, dtype) for pe, values in enumerate(by_pe)}


TWO_NODES = {
    "my_ranks": (0, 0, 1),
    "sizes": (2, 1, 2),
    "ranks": ([0, -1, 1], [-1, 0, -1], [0, -1, 1]),
    "gathered": ([0, 2, -1], [1, -1, -1], [0, 2, -1]),
}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"my_ranks": (0, 0, 0)},
        {"sizes": (2, 1, 3)},
        {"ranks": ([0, -1, 1], [0, -1, -1], [0, -1, 1])},  # PE 1 is not in its own
        {"ranks": ([0, 1, -1], [-1, 0, -1], [0, -1, 1])},  # PEs 0 and 1 differ
        {"gathered": ([2, 0, -1], [1, -1, -1], [0, 2, -1])},
        {"gathered": ([0, 2, 1], [1, -1, -1], [0, 2, -1])},
    ],
)
def test_shared_teams_must_part_the_world(change):
    answers = {name: seen(*values) for name, values in (TWO_NODES | change).items()}
    assert bool(teams.shared_team_fault(**answers)) == bool(change)


def test_queries_must_be_answered():
    def name(text):
        return seen(list(text.ljust(8, b"\xff")), dtype=np.uint8)

    assert not lifecycle.name_fault(name(b"SHMEM\0"))
    for text in (b"", b"\0", b"SHMEM", b"SHMEM\xff\0"):
        assert lifecycle.name_fault(name(text))
