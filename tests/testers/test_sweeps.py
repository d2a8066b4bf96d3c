"""A size sweep covers every band of sizes, and a failure names the one call that went wrong."""

import pytest

from shmemtest.backends.reference.library import contract
from shmemtest.suite.factory import parse_case


@pytest.mark.parametrize(("dtype", "size"), [("char", 1), ("longdouble", 16)])
def test_a_sweep_meets_each_band_of_sizes_and_each_placement(dtype, size):
    plan = parse_case(f"get_sweep/host/pes=2,dtype={dtype}").plan(contract(), 1)
    gets = [(pe, call) for (pe, _), lane in plan.phases[0].lanes.items() for call in lane]
    gets = [(pe, *call.args) for pe, call in gets if hasattr(call, "routine")]
    counts = {count for *_, count, _ in gets}
    powers = [1 << shift for shift in range(2, 21) if size << shift <= 1 << 20]
    assert counts >= {*range(1, 18), *(power + side for power in powers for side in (-1, 0, 1))}
    for power in powers[1:]:
        assert any(count % 2 and power // 2 < count < power for count in counts - {power // 2 + 1})
    for large in (False, True):
        placed = {
            (bool(dest.offset), pe == peer)
            for pe, dest, _, count, peer in gets
            if (count > 17) == large
        }
        assert len(placed) == 4


def test_a_failure_names_its_transfer(cli):
    case = "put_sweep/host/pes=2,dtype=uint32"
    run = cli("run", case, "--option", "fault=band_drops_last_element", report=True)
    assert run.code == 1
    assert "with count=5633" in run.results[0]["message"]
    assert "dest_offset=3: dest[5635]" in run.results[0]["message"]  # indexed as `show` does
