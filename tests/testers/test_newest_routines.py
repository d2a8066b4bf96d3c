"""The routines that OpenSHMEM 1.6 added: how they are found, simulated and tested."""

import re

from scripted import run, said

from shmemtest.backends.base import Settings
from shmemtest.backends.reference.faults import FAULTS, newer
from shmemtest.backends.registry import open_backend
from shmemtest.plan.routines import Routine


def test_each_fault_in_them_is_caught_by_their_own_tester(cli):
    faults = [name for name, fault in FAULTS.items() if fault.library.__module__ == newer.__name__]
    done = cli("selftest", *faults)
    assert done.code == 0, done.out
    assert set(re.findall(r"caught by (\w+)", done.out)) == {
        *("ibput", "ibget", "scan", "team_ptr", "signal_update", "signal_add_contention"),
        *("pe_quiet", "session", "query_initialized", "nested_init", "restart"),
    }


def test_the_simulators_pe_quiet_completes_no_other_pe():
    def looking_at(target):
        def build(plan):
            caller = plan.host().on(0)
            source, dest, got = (plan.buffer(name, "int", 9) for name in ("source", "dest", "got"))
            for pe in (1, 2):
                caller.put_nbi(dest, source, 9, pe)
            caller.pe_quiet(plan.register("int", fill=1), 1)
            caller.get(got, dest, 9, target)
            caller.quiet()
            plan.expect(dest, on=(1, 2), equals=source.of(0), rule="ORD-3")
            plan.expect(got, on=0, equals=source.of(0), rule="ORD-5")

        return build

    assert run(looking_at(1)).status == "pass"
    assert "data race" in said(run(looking_at(2)))


def test_they_are_found_by_name_whatever_the_version(ompi4, tmp_path):
    def names(extensions):
        (tmp_path / "shmemx.h").write_text(extensions)
        backend = open_backend("openshmem", Settings({"cc": f"oshcc -I{tmp_path}"}))
        offered = backend.probe(to_run=False).contract.names
        newest = {r: name for r, name in offered.items() if r.traits.since == "1.6"}
        return {routine: name for routine, name in newest.items() if routine.spelling == "typed"}

    assert names("void shmemx_pe_quiet(), shmemx_signal_add(), shmem_signal_add();") == {
        Routine("pe_quiet"): "shmemx_pe_quiet",
        Routine("signal_add"): "shmem_signal_add",
    }
    assert names("void shmemx_query_initialized();")[Routine("inner_finalize")] == "shmem_finalize"
    assert names("#error an unreadable header costs no other routine") == {}
