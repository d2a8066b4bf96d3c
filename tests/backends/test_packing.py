"""A GPU's runner holds what the run calls, and a later run compiles only what is new to it."""

import pytest

from shmemtest.backends import wire
from shmemtest.backends.base import Settings
from shmemtest.backends.gpu.packing import Packer, pack
from shmemtest.backends.nvshmem.backend import Nvshmem
from shmemtest.plan.contract import Contract
from shmemtest.plan.routines import LEVELS, Routine, every_routine
from shmemtest.suite.factory import parse_case

ROUTINES = {routine: str(routine) for level in LEVELS for routine in every_routine(level)}
PUT, GET = (Routine(family, "int", False, "wg") for family in ("put", "get"))


def kernels_of(*ids):
    plans = (parse_case(case).plan(Contract(ROUTINES), 1) for case in ids)
    return {kernel for plan in plans for kernel in wire.kernels(plan)}


@pytest.mark.parametrize("cores", [1, 16])
def test_each_routine_and_kernel_is_in_one_bundle(cores):
    kernels = kernels_of("reduce/wg/pes=2,timing=latency", "ring_allreduce/wg/pes=3,timing=latency")
    bundles = pack(ROUTINES, kernels, cores)
    assert sorted(each for bundle in bundles for each in bundle.routines) == sorted(ROUTINES)
    assert sorted(each for bundle in bundles for each in bundle.kernels) == sorted(kernels)
    assert len(bundles) % cores == 0


def test_a_later_run_takes_the_bundles_that_hold_what_it_needs(tmp_path, monkeypatch):
    def built(routines, kernels=(), offered=ROUTINES):
        packer = Packer("library", offered)
        bundles = packer.bundles(routines, kernels)
        packer.remember()
        return bundles

    monkeypatch.setenv("SHMEMTEST_CACHE", str(tmp_path))
    timed = kernels_of("put/wg/pes=2,timing=latency")
    kernels, routines = first = built([PUT, GET], timed)
    assert built([GET], timed) == first
    assert built([GET]) == [routines]
    assert built([], timed) == [kernels]

    quiet = Routine("quiet", level="thread")
    assert [bundle.routines for bundle in built([PUT, quiet])] == [routines.routines, (quiet,)]
    # Under other options a library may offer less, and then has no name for the rest.
    assert [bundle.routines for bundle in built([PUT], offered={PUT})] == [(PUT,)]


@pytest.mark.slow
@pytest.mark.parametrize("shows_alone", [True, False])
def test_a_routine_that_does_not_link_on_the_device_is_left_out_of_kernels_too(
    nvshmem_root, monkeypatch, tmp_path, shows_alone
):
    if not shows_alone:  # as with the warpgroup's barrier of 3.4.5, only the whole runner shows it
        monkeypatch.setenv("SHMEMTEST_CACHE", str(tmp_path))
        monkeypatch.setattr(
            "shmemtest.backends.native.build._Builder._unlinked_on_device", lambda *_: {}
        )
    backend = Nvshmem(Settings({"arch": "sm_90"}))
    contract = backend.probe(to_run=False).contract
    ids = (f"p/thread/pes=2,dtype={dtype},timing=latency" for dtype in ("schar", "int"))
    plans = [parse_case(case).plan(contract, 1) for case in ids]
    called = frozenset(call.routine for plan in plans for call in plan.calls())
    kernels = set().union(*map(wire.kernels, plans))
    broken = backend.get_ready(called, called, lambda *_: None, kernels)
    assert set(broken) == {Routine("p", "schar", False, "thread")}
