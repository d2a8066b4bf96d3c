"""An all-to-all whose counts exist only on the device, as PyTorch's all_to_all_vdev has them."""

from collections.abc import Callable

import numpy as np

from shmemtest.api import DEVICE_LEVELS, Array, Axes, Axis, Case, Group, Plan, View, team_members

from .workload import ELEMENT, ELEMENT_BYTES, ROUNDS, Workload


class AlltoallVdev(Workload):
    """Members tell each other counts and offsets, and each pulls its parts by what it was told."""

    name = "alltoall_vdev"
    subjects = ("p", "get_nbi")
    levels = ("host", *DEVICE_LEVELS)  # a stream's arguments are fixed before its data comes
    timed_bytes = 1 << 20
    axes = Axes(
        splits=Axis(("even", "random", "sparse"), meaning="how the counts differ between pairs"),
        count=Axis((33, 4099), quick=(33,), low=1, meaning="the most elements for one pair"),
        team=("world", "tail"),
        **ROUNDS,
    )

    def objection(self, case: Case) -> str | None:
        if case.timed and case.splits != "even":
            return "only even splits are timed"
        return super().objection(case)

    def traffic(self, case: Case) -> tuple[int, float]:
        n = len(team_members(case.team, case.pes))
        return n * case.count * ELEMENT_BYTES, (n - 1) / n

    def prepare(self, group: Group, case: Case) -> Callable[[], None]:
        plan, team = group.plan, group.plan.team(case.team)
        members, n = group.on(team), len(team)
        exposed = plan.scratch(ELEMENT, n * case.count, name="exposed")
        told = plan.buffer("told", "int64", (n, 2), fill=0)  # by each member: a count, an offset
        plan.ignore(told)

        def announce(splits: View) -> None:
            offset = members.calc(0, "add", 0)
            for rank, peer in enumerate(team):
                members.p(lambda pe: told[team.rank(pe)][0], splits[rank], peer)
                members.p(lambda pe: told[team.rank(pe)][1], offset, peer)
                members.calc(offset, "add", splits[rank], into=offset)
            members.barrier(team)

        def pull(output: View) -> None:
            received, filled = (
                plan.register("int64", (n, 2), name="received"),
                members.calc(0, "add", 0),
            )
            members.snapshot(told, into=received)
            for rank, peer in enumerate(team):
                count, offset = received[rank][0], received[rank][1]
                members.get_nbi(output[filled], exposed[offset], count, peer)
                members.calc(filled, "add", count, into=filled)
            members.quiet()

        def one_round() -> None:
            splits = _draw_splits(plan, case, n)
            source, output = plan.source(ELEMENT, exposed.shape), plan.dest(ELEMENT, exposed.shape)
            members.overwrite(exposed, source)
            announce(plan.register("int64", n, name="splits", fill=splits.__getitem__))
            pull(output)
            seen = output if case.timed else members.snapshot(output)
            members.sync(team)  # all have pulled, so the next round may refill
            for rank, pe in enumerate(team):
                filled = 0
                for peer in team:
                    count, offset = int(splits[peer, rank]), int(splits[peer, :rank].sum())
                    part = source[offset : offset + count].of(peer)
                    plan.expect(seen[filled : filled + count], on=pe, equals=part, rule="RMA-5")
                    filled += count

        return one_round


def _draw_splits(plan: Plan, case: Case, members: int) -> Array:
    """For each PE, how many elements it has for each rank."""
    draws = plan.inputs("uint", (plan.pes, members)).of(0).array().astype(np.int64)
    if case.splits == "even":
        return np.full_like(draws, case.count)
    splits: Array = draws % (case.count + 1)
    if case.splits == "sparse":
        splits[draws >> 31 == 1] = 0
    return splits
