"""Transfers whose local buffer the kernel has only just stored, perhaps in its shared memory."""

from collections.abc import Sequence
from typing import Any

from shmemtest.api import DEVICE_LEVELS, Axes, Axis, Callers, Case, Plan, Tester, View

from ..common import only_pes
from ..one_sided import CONTEXTS, context_for
from .group_sync import require_native

_ROUNDS, _MARGIN = 3, 8


class SharedBuffer(Tester):
    """A put sends from shared memory, and a get fills it, where the library allows that."""

    name = "shared_buffer"
    subjects: tuple[str, ...] = (
        *("put", "get", "put_nbi", "get_nbi", "put_signal", "put_signal_nbi", "iput", "iget"),
    )
    levels = DEVICE_LEVELS
    beyond_programs = True
    axes = Axes(
        call=Axis(subjects, routine=True),
        count=Axis((1024, 1, 67, 4099), hard=(1024, 67), quick=(67,), low=1, high=8000),
        offset=Axis((0, 1), hard=(0, 1), high=64, meaning="the local buffer's misalignment"),
        ctx=Axis(("default",), full=("created",), meaning=CONTEXTS.meaning),
        pes=only_pes(2),
    )

    def crossings(self, level: str) -> list[dict[str, Sequence[Any]]]:
        """A workgroup's own context may keep something of one call for the next."""
        if level != "wg":
            return []
        return [{"call": self.subjects, "count": (67,), "ctx": ("created",)}]

    def objection(self, case: Case) -> str | None:
        if case.ctx == "created" and case.level != "wg":
            return "only a workgroup makes these calls on a context of its own"
        return super().objection(case)

    def group(self, plan: Plan, case: Case) -> Callers:
        return plan.group().everyone

    def build(self, plan: Plan, case: Case) -> None:
        require_native(plan, case, "int")
        group, length = self.group(plan, case), case.offset + case.count + _MARGIN
        is_shared = case.values.get("local") != "heap"
        if is_shared:
            whole = group.shared_memory("int", length)
        else:
            whole = plan.scratch("int", length, name="local")
        plan.rounds, moved = _ROUNDS, slice(case.offset, case.offset + case.count)
        stored = plan.buffer("stored", "int", (_ROUNDS, length))
        remote, seen = plan.buffer("remote", "int", stored.shape), plan.record("int", stored.shape)
        gets = "get" in case.call
        with context_for(group, case) as ctx:
            with group.repeat(_ROUNDS) as turn:
                group.overwrite(whole, stored[turn])
                if case.call not in plan.contract.syncs_on_entry or case.level == "thread":
                    group.sync_group()
                self.transfer(group, case, whole[moved], remote[turn][moved], ctx)
                group.sync_group()
                if case.call.endswith("_nbi"):
                    group.at("thread").quiet(ctx=ctx)
                    group.sync_group()
                group.snapshot(whole, into=seen[turn])
                group.sync_group()
            group.at("thread").quiet(ctx=ctx)

        arrived, origin, step = (seen, remote, 1) if gets else (remote, stored, -1)
        plan.expect(
            arrived[:, moved],
            on=plan.world,
            equals=lambda pe: origin[:, moved].of((pe + step) % plan.pes),
            rule="LEVEL-7" if is_shared else "RMA-4" if gets else "RMA-1",
        )
        for kept in (slice(moved.start), slice(moved.stop, None)) if gets else (slice(None),):
            plan.expect(seen[:, kept], on=plan.world, equals=stored[:, kept].of, rule="API-2")

    def transfer(
        self, group: Callers, case: Case, local: View, remote: View, ctx: View | None
    ) -> None:
        plan = group.plan
        operands: list[object] = [local, remote] if "get" in case.call else [remote, local]
        operands += [1, 1, case.count] if case.call in ("iput", "iget") else [case.count]
        if "signal" in case.call:
            operands += [signal := plan.signal(), 1, "add"]
            plan.expect(signal, on=plan.world, equals=_ROUNDS, rule="SIG-4")
        group.call(case.call, *operands, plan.next_pe, ctx=ctx)


class FreshData(SharedBuffer):
    """A put sends what its callers have just stored, and a get's data is there for their next load.

    The kernel runs free, so no fence of ours comes between. Each call and place is compiled.
    """

    name = "fresh_data"
    subjects = ("put", "get")
    beyond_programs = False
    axes = Axes(
        **SharedBuffer.axes | Axes(call=Axis(subjects, routine=True)),
        local=Axis(("heap", "shared"), routine=True, meaning="where the caller's own buffer lies"),
    )

    def group(self, plan: Plan, case: Case) -> Callers:
        """The threads that store are just those that call."""
        threads = {"thread": 1, "wave": plan.contract.wave_size, "wg": case.threads}[case.level]
        return plan.free_running(1, threads)[0].everyone
