"""A thread reads data that it has read before, and that may still lie in its processor's cache."""

from shmemtest.api import Axes, Axis, Case, Plan, Tester, View

from ..common import only_pes


class Reread(Tester):
    """Once its wait has told it of a put, a thread reads the new data and not a cached copy."""

    name = "reread"
    subjects = ("signal_wait_until", "wait_until")
    levels = ("thread",)
    min_pes = 2
    axes = Axes(
        call=Axis(subjects, routine=True),
        count=Axis((16, 1027), quick=(16,), low=1, high=1 << 16),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        group, signal = plan.free_running(1, 1)[0].everyone, plan.signal()
        source, dest = plan.source("int", case.count), plan.dest("int", case.count)
        sender, receiver = group.only(0), group.only(1)
        group.sync_all()  # a kernel that starts, even another PE's, can empty the caches
        plan.expect(receiver.snapshot(dest, final=False), on=1, equals=dest.of(1), rule="SIG-1")
        group.sync_all()
        sender.put_signal(dest, source, case.count, signal, 1, "set", 1)
        sender.quiet()
        receiver.call(case.call, signal, "eq", 1)
        plan.expect(receiver.snapshot(dest), on=1, equals=source.of(0), rule="SIG-1")
        plan.expect(signal, on=1, equals=1, rule="SIG-4")


class Refetch(Tester):
    """After a sync, a thread fetches what the owner completed before it, and not a cached copy."""

    name = "refetch"
    subjects = ("g", "get")
    levels = ("thread",)
    min_pes = 2
    in_quick = False
    axes = Axes(
        call=Axis(subjects, routine=True),
        meeting=Axis(("sync_all", "barrier_all"), routine=True, meaning="the call in between"),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.tests(case.call)
        group = plan.free_running(1, 1)[0].everyone
        reader, owner = group.only(0), group.only(1)
        word, new = plan.buffer("word", "int", 1), plan.inputs("int", 1)

        def fetch() -> View:
            if case.call == "g":
                return reader.g(word, 1)
            reader.get(dest := plan.dest("int", 1), word, 1, 1)
            return dest

        group.sync_all()  # a kernel that starts, even another PE's, can empty the caches
        plan.expect(fetch(), on=0, equals=word.of(1), rule="RMA-4")
        group.sync_all()
        owner.p(word, new[0], 1)
        owner.quiet()
        group.call(case.meeting)
        plan.expect(fetch(), on=0, equals=new.of(1), rule="RMA-4")
        plan.expect(word, on=1, equals=new.of(1), rule="RMA-1")
