"""The reference library, which `shm` and `sim` share."""

import numpy as np
import pytest
from scripted import PES, expect_ring, flag_for, left, right, ring, run, said

from shmemtest.api import fold
from shmemtest.backends.base import Settings
from shmemtest.backends.reference.core import MAX_CONTEXTS, MAX_TEAMS
from shmemtest.backends.reference.fabric import Fabric
from shmemtest.backends.reference.library import Reference, contract
from shmemtest.backends.registry import open_backend
from shmemtest.errors import BadInput
from shmemtest.plan.teams import Team

LEGAL = []


def legal(build):
    LEGAL.append(build)
    return build


@legal
def put_fence_flag(plan):
    (pes, dest, source), flag = ring(plan), flag_for(plan)
    pes.put(dest, source, 9, right)
    pes.fence()
    pes.atomic_set(flag, -1, right)
    pes.wait_until(flag, "lt", 0)
    expect_ring(plan, pes.snapshot(dest), source)


@legal
def put_with_signal(plan):
    (pes, dest, source), signal = ring(plan), plan.signal()
    pes.put_signal_nbi(dest, source, 9, signal, 1 << 63, "add", right)
    pes.signal_wait_until(signal, "gt", 5)
    expect_ring(plan, pes.snapshot(dest), source)
    plan.expect(signal, on=plan.world, equals=1 << 63, rule="SIG-4")


@legal
def fence_orders_puts_to_one_address(plan):
    pes, dest, source = ring(plan)
    pes.put_nbi(dest, plan.source("int", 9), 9, right)
    pes.fence()
    pes.put(dest, source, 9, right)
    pes.barrier_all()
    expect_ring(plan, pes.snapshot(dest), source)


@legal
def interleaved_strides_do_not_race(plan):
    pes, dest, source = plan.host().everyone, plan.dest("short", (5, PES)), plan.source("short", 5)
    pes.iput(lambda pe: dest.along(1)[pe], source, PES, 1, 5, 0)
    pes.barrier_all()
    for pe in plan.world:
        plan.expect(dest.along(1)[pe], on=0, equals=source.of(pe), rule="RMA-7")


@legal
def threads_complete_what_came_before_them(plan):
    pes, dest, source = ring(plan)
    pes.get_nbi(dest, source, 9, left)
    for thread in plan.host_threads(2):
        thread.everyone.quiet()
        expect_ring(plan, thread.everyone.snapshot(dest), source)


@legal
def lock_guards_a_counter(plan):
    pes, lock = plan.host().everyone, flag_for(plan)
    counter = plan.buffer("counter", "long", (), fill=0)
    with pes.repeat(5):
        pes.set_lock(lock)
        pes.p(counter, pes.calc(pes.g(counter, 1), "add", 1), 1)
        pes.clear_lock(lock)
    plan.expect(counter, on=1, equals=5 * PES, rule="LOCK-1")


@legal
def contended_compare_swap(plan):
    counter = plan.buffer("counter", "long", (), fill=0)
    for thread in plan.host_threads(3):
        pes = thread.everyone
        with pes.repeat(20), pes.until():
            old = pes.atomic_fetch(counter, 2)
            pes.leave_if(
                pes.atomic_compare_swap(counter, old, pes.calc(old, "add", 1), 2), "eq", old
            )
    plan.expect(counter, on=2, equals=60 * PES, rule="AMO-1")


@legal
def busy_polling_starves_nobody(plan):
    group, flag, noise = plan.host(), flag_for(plan), flag_for(plan)
    late, pollers = group.on(0), group.on((1, 2))
    late.delay()
    for pe in (1, 2):
        late.atomic_set(flag, 1, pe)
    with pollers.until():
        for _ in range(20):
            pollers.atomic_inc(noise, 0)
        pollers.delay(100)
        pollers.leave_if(pollers.test(flag, "eq", 1), "eq", 1)
    pollers.quiet()
    plan.checks("WAIT-1")


@legal
def fetch_without_blocking(plan):
    pes, word, fetched = plan.host().everyone, plan.dest("uint", ()), plan.dest("uint", ())
    pes.atomic_swap_nbi(fetched, word, 7, right)
    pes.quiet()
    seen = pes.snapshot(fetched)
    plan.expect(seen, on=plan.world, equals=lambda pe: word.of(right(pe)), rule="AMO-4")
    plan.expect(word, on=plan.world, equals=7, rule="AMO-4")


@legal
def collectives_back_to_back(plan):
    pes, source = plan.host().everyone, plan.source("long", (PES, 4))
    for team in plan.team("copy"), plan.team(active_set=True):
        total, swapped, joined = (plan.dest("long", (PES, 4)) for _ in range(3))
        pes.max_reduce(team, total, source, 4 * PES)
        pes.alltoall(team, swapped, source, 4)
        pes.collect(team, joined, source, lambda pe: 4 * pe)
        plan.expect(total, on=team, equals=fold("max", map(source.of, team)), rule="RED-1")
        for pe in team:
            plan.expect(swapped[pe], on=1, equals=source[1].of(pe), rule="COL-13")
        plan.ignore(swapped, on=(0, 2))
        plan.expect(joined[0], on=team, equals=source[0].of(1), rule="COL-12")
        plan.expect(joined[1:], on=team, equals=source[:2].of(2), rule="COL-12")


@legal
def tiles_keep_their_own_strides(plan):
    pes, team = plan.host().everyone, plan.team()
    source = plan.source("float", (3, 5), layout="column", start=(1, 2))
    dest = plan.dest("float", (3 * PES, 5), layout="padded")
    pes.tile_allgather(team, dest, source)
    for pe in team:
        plan.expect(dest.block(pe, PES), on=team, equals=source.of(pe), rule="TILE-4")


@legal
def reversed_team_numbers_its_context(plan):
    (pes, dest, source), team = ring(plan), Team(range(PES)[::-1], plan.handle())
    pes.team_split_strided("world", PES - 1, -1, PES, 1, team.handle)
    with pes.context(team=team) as ctx:
        pes.put(dest, source, 9, lambda pe: team.rank(right(pe)), ctx=ctx)
    pes.sync(team)
    expect_ring(plan, pes.snapshot(dest), source)
    pes.team_destroy(team)


@legal
def pools_are_finite(plan):
    pes = plan.host().everyone
    teams, contexts = plan.handle(count=MAX_TEAMS + 1), plan.handle(count=MAX_CONTEXTS + 1)
    with pes.repeat(len(teams)) as made:
        status = pes.team_split_strided("world", 0, 1, PES, -1, teams[made], may_fail=True)
        pes.leave_if(status, "ne", 0)
    plan.expect(made, on=plan.world, equals=MAX_TEAMS, rule="TEAM-4")
    with pes.repeat(len(contexts)) as made:
        pes.leave_if(pes.ctx_create("none", contexts[made], may_fail=True), "ne", 0)
    plan.expect(made, on=plan.world, equals=MAX_CONTEXTS, rule="CTX-3")


@legal
def realloc_keeps_contents(plan):
    pes, _, source = ring(plan)
    block = pes.malloc(36)
    pes.put(block.pointee("int", 9), source, 9, right)
    grown = pes.realloc(block, 1 << 20)
    expect_ring(plan, pes.snapshot(grown.pointee("int", 9)), source)
    pes.free(grown)
    plan.expect(pes.malloc(1 << 50), on=plan.world, equals=0, rule="MEM-3")


@legal
def masks_leave_elements_out(plan):
    pes, flags = plan.host().everyone, plan.buffer("flags", "int", 3, fill=[5, -5, 5])
    status = plan.constant("int", [1, 0, 0])
    found = pes.test_any(flags, 3, status, "gt", 0)
    plan.expect(found, on=plan.world, equals=2, rule="WAIT-3")
    none = pes.wait_until_any(flags, 1, status, "gt", 0)
    plan.expect(none, on=plan.world, equals=np.iinfo(np.uint64).max, rule="WAIT-4")


@legal
def global_exit_ends_waiting_pes(plan):
    group = plan.host()
    group.on(1).global_exit(7)
    group.on((0, 2)).barrier_all()
    plan.checks("GEN-10")
    plan.own_launch(exit_codes=(7,))


@pytest.mark.parametrize("build", LEGAL)
def test_a_legal_plan_passes_on_processes_and_under_every_schedule(build):
    for result in run(build, "shm"), *(run(build, schedule=str(n)) for n in range(8)):
        assert result.status == "pass", said(result)


def test_every_routine_has_a_method(tmp_path):
    from shmemtest.backends.base import Job
    from shmemtest.backends.mailbox import Footprint
    from shmemtest.backends.reference.memory import AddressSpace
    from shmemtest.plan.data import Startup

    memory = AddressSpace(Job(1, Footprint(0, 0, 0, 0), Startup(), tmp_path, 0), 4096)
    library = Reference(Fabric(memory, 0), 0)
    assert all(callable(library.bind(routine)[0]) for routine in contract().names)
    memory.close()


@pytest.mark.parametrize(
    ("backend", "settings", "words"),
    [
        ("shm", Settings(launcher="mpirun -n {pes}"), "--launcher"),
        ("sim", Settings(wrap="valgrind"), "--wrap"),
        ("sim", Settings({"schedule": "-1"}), "'-1'"),
        ("shm", Settings({"fault": "put_overun"}), "put_overrun"),
        ("shm", Settings({"fault": "quiet_does_nothing"}), "--backend sim"),
    ],
)
def test_bad_settings_are_refused(backend, settings, words):
    with pytest.raises(BadInput, match=words):
        open_backend(backend, settings)
