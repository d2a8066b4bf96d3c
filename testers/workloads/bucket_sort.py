"""The key exchange of a bucket sort, as in ISx."""

from collections.abc import Callable

import numpy as np

from shmemtest.api import DEVICE_LEVELS, Array, Axes, Axis, Case, Group, Plan

from .workload import ELEMENT, ELEMENT_BYTES, ROUNDS, Workload


class BucketSort(Workload):
    """Senders reserve room by fetch-and-add and put keys there; the parts then tile each bucket."""

    name = "bucket_sort"
    subjects = ("atomic_fetch_add", "put")
    levels = ("host", *DEVICE_LEVELS)  # a stream has no atomics
    timed_bytes = 1 << 16  # a stand-alone program has to list every key
    axes = Axes(
        keys=Axis(("uniform", "skewed"), meaning="how the keys are spread over the buckets"),
        order=Axis(
            ("staggered", "incast"),
            meaning="whether senders begin at different PEs, or all at PE 0",
        ),
        count=Axis((65, 2, 16411), quick=(65,), low=1, meaning="keys on each PE"),
        **ROUNDS,
    )

    def traffic(self, case: Case) -> tuple[int, float]:
        return case.count * ELEMENT_BYTES, (case.pes - 1) / case.pes

    def prepare(self, group: Group, case: Case) -> Callable[[], None]:
        plan, everyone, world = group.plan, group.everyone, group.plan.team()
        cursor = plan.buffer("cursor", "int", (), fill=0)
        starts = plan.buffer("starts", "int64", plan.pes, fill=0)  # of each sender's part
        plan.ignore(starts)

        def one_round() -> None:
            parts = _draw_parts(plan, case)
            keys = plan.source(ELEMENT, case.count, fill=lambda pe: np.concatenate(parts[pe]))
            totals = [sum(len(sent[owner]) for sent in parts) for owner in world]
            bucket = plan.dest(ELEMENT, max(totals) + 1)
            for pe in world:
                me, first = group.on(pe), pe if case.order == "staggered" else 0
                for owner in np.roll(world.members, -first).tolist():
                    count, begin = len(parts[pe][owner]), sum(map(len, parts[pe][:owner]))
                    start = me.calc(me.atomic_fetch_add(cursor, count, owner), "add", 0)
                    me.put(bucket[start], keys[begin:], count, owner)
                    me.p(starts[pe], start, owner)
            everyone.barrier(world)

            # Who came first differs between runs. Gathered in the senders' order, all runs agree.
            gathered = plan.record(ELEMENT, bucket.shape, name="gathered")
            received, reserved = (
                plan.register("int64", plan.pes, name="received"),
                plan.register("int"),
            )
            everyone.snapshot(starts, into=received)
            everyone.snapshot(cursor, into=reserved)
            for owner in world:
                filled = 0
                for sender in world:
                    part = parts[sender][owner]
                    place = gathered[filled : filled + len(part)]
                    group.on(owner).overwrite(place, bucket[received[sender]])
                    plan.expect(place, on=owner, equals=part, rule="ORD-6")
                    filled += len(part)
                plan.expect(reserved, on=owner, equals=filled, rule="AMO-1")
                plan.ignore(bucket[:filled], on=owner)
            everyone.overwrite(cursor, plan.constant("int", 0))
            everyone.sync(world)

        return one_round


def _draw_parts(plan: Plan, case: Case) -> list[list[Array]]:
    """Each PE's keys, by owner. The owners have equal ranges of the keys."""
    draws, parts = plan.source(ELEMENT, case.count), []
    for pe in plan.world:
        keys = draws.of(pe).array()
        if case.keys == "skewed":
            keys >>= keys % 4
        owners = keys.astype(np.int64) * plan.pes >> 32
        parts.append([keys[owners == owner] for owner in plan.world])
    return parts
