"""The testers of queries reject wrong answers that no injected fault gives."""

import numpy as np
import pytest

from shmemtest_testers.setup import queries
from shmemtest_testers.teams import teams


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

    assert not queries.name_fault(name(b"SHMEM\0"))
    for text in (b"", b"\0", b"SHMEM", b"SHMEM\xff\0"):
        assert queries.name_fault(name(text))
