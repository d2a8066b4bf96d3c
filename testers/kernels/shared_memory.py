"""Puts and gets while the library uses shared memory that a workgroup has lent it."""

from shmemtest.api import DEVICE_LEVELS, Axes, Axis, Case, Plan, Tester

from ..common import only_pes


class LentMemory(Tester):
    """Puts and gets keep their rules while the library holds a workgroup's shared memory."""

    name = "lent_memory"
    subjects = ("give_smem", "release_smem", "put*", "get*")
    levels = DEVICE_LEVELS
    axes = Axes(
        call=Axis(("put", "put_nbi", "get", "get_nbi"), routine=True),
        # A copy engine takes multiples of 16 bytes, in chunks that fit the memory.
        count=Axis((4096, 16, 0, 17, 32768, 65552, 1048592), hard=(65552, 16), quick=(65552,)),
        offset=Axis(
            (0, 16, 3),
            hard=(0, 16),
            high=4096,
            meaning="bytes by which both buffers are misaligned",
        ),
        pes=only_pes(2, 1),
    )

    def build(self, plan: Plan, case: Case) -> None:
        everyone, gets = plan.group().everyone, case.call.startswith("get")
        source = plan.source("mem", case.count, offset=case.offset)
        dest = plan.dest("mem", case.count, offset=case.offset)
        everyone.give_smem()
        everyone.call(case.call, dest, source, case.count, plan.next_pe)
        if case.call != "get":
            everyone.call("quiet" if case.level == "thread" else "group_quiet")
        if not gets:
            everyone.sync_all()
        seen = everyone.snapshot(dest)
        everyone.release_smem()
        plan.expect(
            seen,
            on=plan.world,
            equals=lambda pe: source.of((pe + (1 if gets else -1)) % plan.pes),
            rule="LEVEL-5",
        )
