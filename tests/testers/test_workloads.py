"""Each workload needs every wait and fence that it has, and its own expectations show it."""

import pytest

from shmemtest.backends.base import Settings
from shmemtest.backends.reference.library import Reference
from shmemtest.backends.reference.sim import Sim
from shmemtest.execute.execution import Setup
from shmemtest.execute.options import RunOptions
from shmemtest.plan.writer import StepWriter
from shmemtest.suite.factory import parse_case
from shmemtest.triage.run import Run

NEEDS = {
    "ring_allreduce/host/pes=3": ("fence", "wait_until"),
    "ring_allreduce/stream/pes=3": ("quiet", "signal_wait_until"),
    "ring_allreduce/wg/pes=3,notify=signal": ("signal_wait_until",),
    "halo_exchange/host/pes=3": ("fence", "wait_until"),
    "halo_exchange/wave/pes=3,notify=signal": ("signal_wait_until",),
    "moe/host/pes=2": ("fence", "wait_until"),
    "alltoall_vdev/host/pes=3,splits=random": ("team_barrier", "quiet", "team_sync"),
    "bucket_sort/thread/pes=3": ("team_barrier", "team_sync"),
}


class Unjudged(Reference):
    """Turns off the simulator's race detector, which runs only for the reference library itself."""


def status(case, seed, library=Reference):
    backend = Sim(Settings())
    backend.implementation = library
    whole = Run(Setup(backend, backend.probe(), RunOptions(seed=seed)))
    return whole.fill([parse_case(case)]).results[0].status


@pytest.mark.parametrize("case", NEEDS)
def test_it_passes_whole_and_finds_wrong_data_without_one_of_them(case, monkeypatch):
    assert status(case, 1) == "pass"
    call = StepWriter.call
    for removed in NEEDS[case]:

        def all_but_one(self, family, *args, removed=removed, **options):
            return self.plan.nothing if family == removed else call(self, family, *args, **options)

        monkeypatch.setattr(StepWriter, "call", all_but_one)
        assert any(status(case, seed, Unjudged) == "fail" for seed in range(1, 41)), removed


def test_timed_rounds_can_be_repeated_on_open_mpi(cli, ompi4):
    testers = {case.partition("/")[0] for case in NEEDS}
    cases = [f"{tester}/host/pes=2,timing=latency" for tester in sorted(testers)]
    run = cli("run", *cases, "-n", 3, *ompi4, report=True)
    assert [result["status"] for result in run.results] == ["pass"] * 5
