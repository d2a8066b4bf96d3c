"""Pointers through which a PE loads and stores other PEs' memory: ptr, team_ptr and mc_ptr."""

from collections.abc import Sequence
from typing import Any

from shmemtest.api import Agreed, Axes, Axis, Case, Plan, Seen, Tester

from ..common import PEERS, TEAMS, only_pes, peer_of, peer_rank
from ..one_sided import REMOTE_MEMORY, SCALAR_LEVELS, OneSidedTester

_WORDS = 5


class Pointer(OneSidedTester):
    """ptr gives null, or an address through which loads and stores reach that PE's object."""

    name = "ptr"
    surrounded = True
    levels = SCALAR_LEVELS
    concurrent = False
    axes = Axes(
        peer=PEERS,
        remote=REMOTE_MEMORY,
        offset=Axis((0, 3), meaning="elements by which the object is misaligned"),
        after=Axis(
            ("nothing", "other_pe", "other_object"),
            hard=("other_pe", "other_object"),
            meaning="what ptr was asked for just before",
        ),
    )
    aliases = {"ShmemPtr": "thread"}

    def crossings(self, level: str) -> list[dict[str, Sequence[Any]]]:
        """Only with three PEs are both of two targets remote."""
        return [{"after": ("other_pe",), "pes": (3,), "remote": ("heap",)}]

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
        if case.after == "other_pe":
            everyone.ptr(remote, lambda pe: plan.next_pe(peer(pe)))
        elif case.after == "other_object":
            everyone.ptr(to_store, peer)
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


class TeamPointer(Tester):
    """team_ptr gives null, or an address through which loads reach that member's object."""

    name = "team_ptr"
    levels = ("host",)
    axes = Axes(team=TEAMS, peer=PEERS, remote=REMOTE_MEMORY)

    def build(self, plan: Plan, case: Case) -> None:
        team = plan.team(case.team)
        members = plan.group().on(team)
        remote = plan.buffer("remote", "long", 5, space=case.remote, offset=3)

        def rank(pe: int) -> int:
            return peer_rank(team, case, pe)

        plan.expect(members.team_ptr("invalid", remote, 0), on=team, equals=0, rule="MEM-11")
        address = members.team_ptr(team, remote, rank)
        if case.team == "world":
            distance = members.calc(address, "sub", members.ptr(remote, rank))
            plan.expect(distance, on=team, equals=0, rule="MEM-11")
        # Null is a legal answer, so what it then leaves untouched must be right already.
        loaded = plan.buffer(
            "loaded",
            "long",
            5,
            fill=lambda pe: remote.of(team[rank(pe)] if pe in team else pe).array(),
        )
        with members.when(address, "ne", 0):
            members.snapshot(address.pointee("long", 5), into=loaded)
        plan.expect(loaded, on=team, equals=lambda pe: remote.of(team[rank(pe)]), rule="MEM-11")


class MulticastPointer(Tester):
    """mc_ptr gives null for private memory, and for the heap an address on all members or none."""

    name = "mc_ptr"
    levels = SCALAR_LEVELS
    axes = Axes(team=TEAMS, pes=only_pes(2, 3))

    def build(self, plan: Plan, case: Case) -> None:
        team = plan.team(case.team)
        members = plan.group().on(team)
        shared, own = plan.source("mem", 64), plan.source("mem", 64, space="private")
        plan.expect(members.mc_ptr(team, own), on=team, equals=0, rule="MEM-10")
        first, later = members.mc_ptr(team, shared), members.mc_ptr(team, shared[40:])
        distance, offered = plan.register(fill=40), plan.register(name="offered", fill=0)
        with members.when(first, "ne", 0):
            members.calc(1, "add", 0, into=offered)
        with members.when(later, "ne", 0):
            members.calc(later, "sub", first, into=distance)
        plan.expect(distance, on=team, equals=40, rule="MEM-10")
        plan.expect_that(Agreed("whether there is multicast"), offered, on=team, rule="MEM-10")

        def describe(offers: Seen) -> str:
            return "" if offers[team[0]] else "mc_ptr gives null: the team has no multicast"

        plan.observe(describe, offered, on=team, rule="MEM-10")
