"""Reaching a PE without its help: through a pointer, or while it stays out of the library."""

from typing import Any

from shmemtest.api import Axes, Axis, Case, Plan, Seen, Tester

from ..common import PEERS, only_pes, peer_of
from ..one_sided import REMOTE_MEMORY, SCALAR_LEVELS, OneSided

_WORDS = 5
_ASLEEP_US = 40_000
_CALLS = 4


class Pointer(OneSided):
    """ptr gives null, or an address through which loads and stores reach that PE's object."""

    name = "ptr"
    levels = SCALAR_LEVELS
    concurrent = False
    axes = Axes(
        peer=PEERS,
        remote=REMOTE_MEMORY,
        offset=Axis((0, 3), meaning="elements by which the object is misaligned"),
    )
    aliases = {"ShmemPtr": "thread"}

    def build(self, plan: Plan, case: Case) -> None:
        def peer(pe: int) -> int:
            return peer_of(plan, case, pe)

        remote = plan.buffer("remote", "long", 2 * _WORDS, space=case.remote, offset=case.offset)
        to_load, to_store = remote[:_WORDS], remote[_WORDS:]
        source, loaded = plan.source("long", _WORDS), plan.record("long", _WORDS)
        shared_rank = plan.register(fill=-1)
        if case.remote == "heap" and plan.contract.offers("team_translate_pe"):
            plan.host().everyone.team_translate_pe("world", peer, "shared", into=shared_rank)
        everyone = plan.group().everyone
        address = everyone.ptr(remote, peer)
        with everyone.when(address, "ne", 0):
            there = address.pointee("long", 2 * _WORDS)
            everyone.snapshot(there[:_WORDS], into=loaded)
            everyone.overwrite(there[_WORDS:], source)
            everyone.quiet()

        def judge(addresses: Seen, ranks: Seen, loads: Seen, stores: Seen) -> str | None:
            for pe in plan.world:
                target, reached = peer(pe), bool(addresses[pe])
                stored = source.of(pe) if reached else to_store.of(target)
                if not reached and ranks[pe] >= 0:
                    return f"PE {pe}: ptr is null for the heap of PE {target}, in its shared team"
                if reached and (loads[pe] != to_load.of(target).array()).any():
                    return f"PE {pe}: loads through ptr do not give PE {target}'s data"
                if (stores[target] != stored.array()).any():
                    return f"PE {pe}: PE {target}'s object is not what stores through ptr left"
            return None

        def describe(addresses: Seen) -> str:
            nulls = any(not address for address in addresses.values())
            return f"ptr gives null for some {case.remote} objects" if nulls else ""

        plan.expect_that(judge, address, shared_rank, loaded, to_store, on=plan.world, rule="MEM-7")
        plan.observe(describe, address, on=plan.world, rule="MEM-7")


class Progress(Tester):
    """Observes whether calls complete while their target sleeps outside the library."""

    name = "progress"
    subjects = ("put", "get", "atomic_fetch_inc")
    levels = ("host",)
    min_pes = 2
    axes = Axes(call=subjects, remote=REMOTE_MEMORY, pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        group, far = plan.group(), plan.pes - 1
        caller, target = group.on(0), group.on(far)
        local = plan.buffer("local", "long", _CALLS)
        remote = plan.buffer("remote", "long", _CALLS, space=case.remote, fill=range(_CALLS))
        awake = plan.buffer("awake", "long", (), fill=0)
        group.everyone.barrier_all()
        target.delay(_ASLEEP_US)
        target.atomic_set(awake, 1, 0)
        target.quiet()
        caller.delay(_ASLEEP_US // 8)  # for the target to leave the barrier
        for i in range(_CALLS):  # if these wait for the target, its flag overtakes the last
            if case.call == "atomic_fetch_inc":
                caller.atomic_fetch_inc(remote[i], far)
            else:
                dest, source = (remote, local) if case.call == "put" else (local, remote)
                caller.call(case.call, dest[i], source[i], 1, far)
            caller.quiet()
        waited = caller.atomic_fetch(awake, 0)
        plan.ignore(awake)
        if case.call == "put":
            plan.expect(remote, on=far, equals=local.of(0), rule="RMA-1")
        elif case.call == "get":
            plan.expect(local, on=0, equals=remote.of(far), rule="RMA-4")
        else:
            plan.expect(remote, on=far, equals=range(1, _CALLS + 1), rule="AMO-2")

        def describe(waits: Seen) -> str:
            outcome = "did not complete" if waits[0] else "completed"
            return f"{case.call} on {case.remote} memory {outcome} while its target slept"

        plan.observe(describe, waited, on=0, rule="GEN-7")


class Inert(Tester):
    """The old cache routines and pcontrol change no data, and leave the library working."""

    name = "inert"
    subjects = (
        *("pcontrol", "set_cache_inv", "clear_cache_inv", "udcflush"),
        *("set_cache_line_inv", "clear_cache_line_inv", "udcflush_line"),
    )
    levels = ("host",)
    axes = Axes(call=Axis(subjects, routine=True), pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        everyone = plan.group().everyone
        source, dest = plan.source("mem", 64), plan.dest("mem", (2, 64))
        for turn in range(2):
            everyone.put(dest[turn], source, 64, lambda pe: (pe + 1) % plan.pes)
            everyone.barrier_all()
            arguments: list[Any] = (
                [turn] if case.call == "pcontrol" else [dest[turn]] * ("line" in case.call)
            )
            everyone.call(case.call, *arguments)
            seen = everyone.snapshot(dest[turn])
            plan.expect(
                seen, on=plan.world, equals=lambda pe: source.of((pe - 1) % plan.pes), rule="API-2"
            )


class Clock(Tester):
    """The library's clock, where it offers one, moves on while a PE waits."""

    name = "wtime"
    levels = ("host",)
    axes = Axes(pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        everyone, times = plan.group().everyone, plan.register("double", 2, name="seconds")
        everyone.wtime(dtype="double", into=times[0])
        everyone.delay()
        everyone.wtime(dtype="double", into=times[1])
        plan.expect_that(_standing_clock, times, on=plan.world, rule="API-4")


def _standing_clock(times: Seen) -> str | None:
    standing = ((pe, *read) for pe, read in times.items() if not read[0] < read[1])
    return next((f"PE {pe}: the clock went from {a} to {b}" for pe, a, b in standing), None)
