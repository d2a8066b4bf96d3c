"""pe_quiet, which completes the caller's operations with the listed PEs only."""

from shmemtest.api import FEW_PES, Axes, Axis, Callers, Case, Plan, Tester, View

from ..one_sided import CONTEXTS, REMOTE_MEMORY, context_for


class PeQuiet(Tester):
    """After pe_quiet, what the caller sent to the listed PEs, or asked of them, is complete."""

    name = "pe_quiet"
    surrounded = True
    size_per_pe = True
    levels = ("host",)
    axes = Axes(
        call=("put_nbi", "put", "get_nbi", "atomic_set"),
        ctx=CONTEXTS,
        listed=Axis(
            ("last", "all", "self", "none"),
            hard=("last", "all"),
            meaning="the PEs that pe_quiet is given",
        ),
        count=Axis((513, 1, 65537), quick=(513,), low=1),
        remote=REMOTE_MEMORY,
    )

    def objection(self, case: Case) -> str | None:
        if case.call == "atomic_set" and case.count != 1:
            return "an atomic is on one element"
        return super().objection(case)

    def listed(self, case: Case) -> bool:
        return (case.listed != "all" or case.pes <= FEW_PES) and super().listed(case)

    def build(self, plan: Plan, case: Case) -> None:
        """PE 0 has a row under way for every PE, and completes only some of them."""
        world, group = plan.world, plan.group()
        listed = {"last": world[-1:], "all": world[::-1], "self": world[:1]}.get(case.listed, ())
        caller, gets = group.on(0), case.call == "get_nbi"
        remote = plan.buffer("remote", "long", case.count, space=case.remote)
        local = plan.buffer("local", "long", (plan.pes, case.count))
        with context_for(caller, case) as ctx:
            for pe in world:
                if case.call == "atomic_set":
                    caller.atomic_set(remote, local[pe].of(0).array(), pe, ctx=ctx)
                else:
                    buffers = (local[pe], remote) if gets else (remote, local[pe])
                    caller.call(case.call, *buffers, case.count, pe, ctx=ctx)
            targets = plan.register("int", len(listed), name="pes", fill=listed) if listed else None
            caller.pe_quiet(targets, len(listed), ctx=ctx)
            if gets:
                for pe in listed:
                    plan.expect(
                        caller.snapshot(local[pe]), on=0, equals=remote.of(pe), rule="ORD-5"
                    )
            else:
                self.look_from_everywhere(group.everyone, remote, {pe: local[pe] for pe in listed})
            caller.quiet(ctx=ctx)
        for pe in world:
            if gets:
                plan.expect(local[pe], on=0, equals=remote.of(pe), rule="RMA-5")
            else:
                plan.expect(remote, on=pe, equals=local[pe].of(0), rule="ORD-3")

    def look_from_everywhere(self, everyone: Callers, remote: View, sent: dict[int, View]) -> None:
        """Have every PE get the rows that pe_quiet has completed, and check them."""
        plan = everyone.plan
        everyone.sync_all()  # it completes nothing
        for target, row in sent.items():
            got = plan.buffer("got", "long", len(remote))
            everyone.get(got, remote, len(remote), target)
            plan.expect(got, on=plan.world, equals=row.of(0), rule="ORD-5")
        everyone.sync_all()
