"""The simulator names what is wrong with an illegal plan, and its schedules vary and repeat."""

from collections import Counter

import pytest
from scripted import PES, expect_ring, flag_for, right, ring, run, said

from shmemtest.api import Plan
from shmemtest.backends.base import Settings
from shmemtest.backends.reference.library import contract
from shmemtest.backends.registry import open_backend
from shmemtest.execute.execution import Setup
from shmemtest.plan.finish import finish
from shmemtest.suite import factory
from shmemtest.triage.run import Run

ILLEGAL = {}


def illegal(status, *words):
    def register(build):
        ILLEGAL[build] = (status, words)
        return build

    return register


@illegal("error", "data race", "shmem_int_put on PE", "copy on PE")
def flag_without_fence(plan):
    (pes, dest, source), flag = ring(plan), flag_for(plan)
    pes.put(dest, source, 9, right)
    pes.atomic_set(flag, 1, right)
    pes.wait_until(flag, "eq", 1)
    expect_ring(plan, pes.snapshot(dest), source)


@illegal("error", "data race", "shmem_int_put on PE")
def sync_without_quiet(plan):
    pes, dest, source = ring(plan)
    pes.put(dest, source, 9, right)
    pes.sync_all()
    expect_ring(plan, pes.snapshot(dest), source)


@illegal("error", "data race", "shmem_ctx_int_put on PE")
def barrier_for_another_context(plan):
    pes, dest, source = ring(plan)
    with pes.context() as ctx:
        pes.put(dest, source, 9, right, ctx=ctx)
        pes.barrier_all()
        expect_ring(plan, pes.snapshot(dest), source)


@illegal("error", "data race", "shmem_int_put_nbi on PE", "reads what copy")
def source_reused_before_quiet(plan):
    pes, dest, source = ring(plan)
    pes.put_nbi(dest, source, 9, right)
    pes.overwrite(source, plan.source("int", 9))
    pes.barrier_all()
    plan.checks("RMA-5")


@illegal("error", "data race", "shmem_int_broadcast on PE 0")
def dest_refilled_without_sync(plan):
    (pes, dest, source), team = ring(plan), plan.team()
    pes.overwrite(dest, source)
    pes.broadcast(team, dest, source, 9, 0)
    plan.checks("COL-10")


@illegal("error", "data race", "shmem_int_sum_to_all on PE")
def psync_reused_without_sync(plan):
    pes, source, team = plan.host().everyone, plan.source("int", 9), plan.team(active_set=True)
    with pes.repeat(4) as turn:
        pes.sum_reduce(team, plan.dest("int", (4, 9))[turn], source, 9)
    plan.checks("RED-1")


@illegal("error", "data race", "shmem_long_p on PE", "shmem_long_put on PE")
def value_read_while_it_arrives(plan):
    pes, landing = plan.host().everyone, plan.dest("long", 1)
    pes.put(landing, plan.source("long", 1), 1, right)
    pes.p(plan.dest("long", 1), landing[0], right)
    pes.barrier_all()
    plan.checks("RMA-1")


@illegal("error", "data race", "shmem_long_atomic_fetch_nbi on PE", "shmem_int_put on PE")
def count_used_before_it_is_fetched(plan):
    (pes, dest, source), count = ring(plan), plan.register("long", fill=9)
    pes.atomic_fetch_nbi(count, plan.buffer("nine", "long", (), fill=9), right)
    pes.put(dest, source, count, right)
    pes.barrier_all()
    plan.checks("RMA-1")


@illegal("error", "data race", "calc on PE")
def register_shared_by_threads(plan):
    total = plan.register(fill=0)
    for thread in plan.host_threads(2):
        thread.everyone.calc(total, "add", 1, into=total)
    plan.checks("API-2")


@illegal("error", "nothing has completed shmem_int_put")
def put_left_incomplete(plan):
    pes, dest, source = ring(plan)
    pes.put(dest, source, 9, right)
    expect_ring(plan, dest, source)


@illegal("error", "COL-1")
def members_name_different_roots(plan):
    pes, dest, source = ring(plan)
    pes.broadcast(plan.team(), dest, source, 0, lambda pe: pe)
    plan.checks("COL-10")


@illegal("error", "not symmetric")
def put_to_private_memory(plan):
    pes, _, source = ring(plan)
    pes.put(plan.dest("int", 9, space="private"), source, 9, right)
    plan.checks("RMA-1")


@illegal("timeout", "deadlock")
def barrier_that_one_skips(plan):
    plan.host().on((0, 1)).barrier_all()
    plan.checks("ORD-6")


@illegal("timeout", "livelock")
def poll_for_what_never_comes(plan):
    pes = plan.host().everyone
    with pes.until():
        pes.leave_if(pes.test(flag_for(plan), "eq", 1), "eq", 1)
    plan.checks("WAIT-1")


@pytest.mark.parametrize("build", ILLEGAL)
def test_the_simulator_names_what_is_wrong_with_a_plan(build):
    status, words = ILLEGAL[build]
    for seed in range(2):
        result = run(build, seed=seed)
        assert result.status == status
        assert all(word in said(result) for word in words), said(result)


@pytest.mark.parametrize("fenced", [False, True])
@pytest.mark.parametrize("watch", ["wait", "poll"])
def test_a_flag_overtakes_its_data_only_without_a_fence(fenced, watch):
    def build(plan):
        pes, data, flag = plan.host().everyone, flag_for(plan), flag_for(plan)
        writer, reader = pes.only(0), pes.only(1)
        writer.atomic_set(data, 1, 1)
        if fenced:
            writer.fence()
        writer.atomic_set(flag, 1, 1)
        if watch == "wait":
            reader.wait_until(flag, "eq", 1)
        else:
            with reader.until():
                reader.leave_if(reader.atomic_fetch(flag, 1), "eq", 1)
        plan.expect(reader.atomic_fetch(data, 1), on=1, equals=1, rule="ORD-1")
        pes.barrier_all()

    statuses = Counter(run(build, seed=seed).status for seed in range(200))
    assert statuses.keys() == ({"pass"} if fenced else {"pass", "fail"})
    assert fenced or statuses["fail"] >= 3


def test_a_rule_counts_as_checked_only_with_an_expectation_behind_it():
    def checked(expects):
        plan = Plan(contract(), PES, "host")
        pes, dest, source = ring(plan)
        pes.put(dest, source, 9, right)
        pes.sync(plan.team())
        plan.checks("GEN-5")
        plan.expect(dest[:0], on=0, equals=0, rule="GEN-6")
        plan.observe(str, dest, on=0, rule="ORD-1")
        if expects:
            expect_ring(plan, dest, source)
        return finish(plan).checked_rules()

    assert checked(False) == {"API-1"}
    assert checked(True) == {"API-1", "RMA-1", "GEN-5"}


def test_a_delayed_pe_comes_last():
    def build(plan):
        pes, tickets = plan.host().everyone, plan.buffer("tickets", "long", (), fill=0)
        pes.delay(lambda pe: 2000 if pe == 0 else 0)
        plan.expect(pes.atomic_fetch_inc(tickets, 1), on=0, equals=PES - 1, rule="AMO-2")
        plan.ignore(tickets)

    assert {run(build, seed=seed).status for seed in range(10)} == {"pass"}


def test_schedules_differ_and_repeat():
    def build(plan):
        tickets = plan.buffer("tickets", "long", (), fill=0)
        mine = plan.host().everyone.atomic_fetch_inc(tickets, 1)
        plan.observe(
            lambda seen: str([int(n) for n in seen.values()]), mine, on=plan.world, rule="AMO-1"
        )
        plan.ignore(tickets)

    first, second = ([run(build, schedule=str(n)).observation for n in range(10)] for _ in "12")
    assert first == second
    assert len(set(first)) > 2


def test_progress_moves_within_a_batch():
    counts, opened = [], open_backend("sim", Settings())

    def progress(activity, done, total):
        if activity == "running":
            counts.append(done)

    cases = [factory.parse_case(f"put/host/pes=2,count={count}") for count in (1, 2, 3)]
    Run(Setup(opened, opened.probe()), progress).fill(cases, show=lambda _: counts.append("result"))
    assert counts[:4] == [0, 1, 2, "result"]


def test_a_case_that_would_take_minutes_is_refused_with_the_limit(command, results):
    cases = ("barrier_all/host/pes=16,rounds=2000", "put/host/pes=256")
    command("run", *cases, "--backend", "sim", "--json", "r.json")
    refused, wide = results("r.json")
    assert refused["status"] == "unsupported" and "500,000" in refused["message"]
    assert wide["status"] == "pass"
