"""set_lock, test_lock and clear_lock: mutual exclusion, handover, and the order of waiters."""

from itertools import permutations

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Seen, Serial, Tester, View

from ..common import only_pes
from ..one_sided import BOTH_MEMORIES, RaceTester, rounds_axis, start_together

_APART_US = 20_000


def new_lock(plan: Plan, space: str) -> View:
    lock = plan.buffer("lock", "long", (), space=space, fill=0)
    plan.ignore(lock)
    return lock


def acquire(callers: Callers, call: str, lock: View) -> None:
    if call == "set_lock":
        callers.set_lock(lock)
    else:
        with callers.until():
            callers.leave_if(callers.test_lock(lock), "eq", 0)


class Lock(RaceTester):
    """A lock has one holder at a time, and each sees what the last one put while it held it."""

    name = "lock"
    surrounded = True
    subjects = ("set_lock", "test_lock", "clear_lock")
    levels = ("host",)
    min_pes = 1
    axes = Axes(
        call=Axis(("set_lock", "test_lock"), routine=True),
        completed_by=Axis(("clear_lock", "quiet"), meaning="what completes the holder's put"),
        remote=BOTH_MEMORIES,
        rounds=rounds_axis(4, 300),
    )

    def listed(self, case: Case) -> bool:
        # A test_lock that starves the holder would hang here only at times. lock_handover
        # shows that defect every time.
        return (case.call, case.remote) != ("test_lock", "static") and super().listed(case)

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds, home = case.rounds, plan.pes - 1
        lock, counter = new_lock(plan, case.remote), plan.buffer("counter", "long", (), fill=0)
        counts, incremented = (
            plan.register("long", case.rounds, name="count"),
            plan.register("long"),
        )
        start_together(plan)
        everyone = plan.group().everyone
        with everyone.repeat(case.rounds) as turn:
            acquire(everyone, case.call, lock)
            everyone.g(counter, home, into=counts[turn])
            everyone.p(counter, everyone.calc(counts[turn], "add", 1, into=incremented), home)
            if case.completed_by == "quiet":
                everyone.quiet()
            everyone.clear_lock(lock)
        rule = "LOCK-1" if case.completed_by == "quiet" else "LOCK-3"
        plan.expect_that(Serial(home=home), counter, counts, on=plan.world, rule=rule)


class LockHandover(Tester):
    """A PE that waits or polls for a held lock gets it once the holder lets go, and no sooner."""

    name = "lock_handover"
    surrounded = True
    subjects = Lock.subjects
    levels = ("host",)
    min_pes = 2
    axes = Axes(call=("set_lock", "test_lock"), remote=BOTH_MEMORIES, pes=only_pes(2))

    def build(self, plan: Plan, case: Case) -> None:
        lock, group = new_lock(plan, case.remote), plan.group()
        held_microseconds = 30_000 if case.amid == "nothing" else 3000
        for first, second in permutations((0, plan.pes - 1)):
            source, dest = plan.source("long", 9), plan.dest("long", 9)
            holder, waiter = group.on(first), group.on(second)
            holder.set_lock(lock)
            group.everyone.barrier_all()
            holder.delay(held_microseconds)  # until the other is surely out of the barrier
            holder.put(dest, source, len(source), second)
            holder.quiet()
            holder.clear_lock(lock)
            acquire(waiter, case.call, lock)
            plan.expect(waiter.snapshot(dest), on=second, equals=source.of(first), rule="LOCK-1")
            waiter.clear_lock(lock)
            group.everyone.barrier_all()


class SeveralLocks(Tester):
    """Locks that one PE holds at once stay apart, in whichever order it releases them."""

    name = "several_locks"
    subjects = Lock.subjects
    levels = ("host",)
    min_pes = 2
    axes = Axes(
        released=Axis(
            ("middle_first", "oldest_first", "newest_first"),
            meaning="the order in which the locks are released",
        ),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        group, locks = plan.group(), [new_lock(plan, "heap") for _ in range(3)]
        holder, other = group.on(0), group.on(plan.pes - 1)
        order = {"middle_first": (1, 2, 0), "oldest_first": (0, 1, 2), "newest_first": (2, 1, 0)}
        for lock in locks:
            holder.set_lock(lock)
        held = list(locks)
        for number in order[case.released]:
            holder.clear_lock(locks[number])
            held.remove(locks[number])
            group.everyone.barrier_all()
            for lock in locks:
                refused = other.test_lock(lock)
                plan.expect(refused, on=other.pes, equals=int(lock in held), rule="LOCK-2")
                with other.when(refused, "eq", 0):
                    other.clear_lock(lock)
            group.everyone.barrier_all()


class LockOrder(Tester):
    """Observes whether PEs that come to a held lock one by one get it in that order."""

    name = "lock_order"
    subjects = ("set_lock", "clear_lock")
    levels = ("host",)
    min_pes = 3
    axes = Axes(
        arrival=Axis(("rising", "falling"), meaning="the order of PE numbers in which they come"),
        pes=only_pes(3, 4),
    )

    def build(self, plan: Plan, case: Case) -> None:
        lock, counter = new_lock(plan, "heap"), plan.buffer("counter", "long", (), fill=0)
        queue = plan.world[1:] if case.arrival == "rising" else plan.world[:0:-1]
        group = plan.group()
        holder, waiters = group.on(0), group.on(queue)
        holder.set_lock(lock)
        group.everyone.barrier_all()
        holder.delay(plan.pes * _APART_US)
        holder.clear_lock(lock)
        waiters.delay(lambda pe: (1 + queue.index(pe)) * _APART_US)
        waiters.set_lock(lock)
        turn = waiters.g(counter, queue[0])
        waiters.p(counter, waiters.calc(turn, "add", 1, into=plan.register("long")), queue[0])
        waiters.quiet()
        waiters.clear_lock(lock)
        plan.expect(counter, on=queue[0], equals=len(queue), rule="LOCK-1")

        def describe(turns: Seen) -> str:
            served = sorted(queue, key=lambda pe: turns[pe].item())
            order = "in that order" if served == list(queue) else f"as {served}, not {list(queue)}"
            return f"PEs that came to a lock {_APART_US // 1000} ms apart were served {order}"

        plan.observe(describe, turn, on=queue, rule="LOCK-5")


class TestLock(Tester):
    """test_lock takes a free lock and returns 0; on a held one it returns 1 without waiting."""

    name = "test_lock"
    levels = ("host",)
    axes = Axes(
        taken_by=Axis(("set_lock", "test_lock"), meaning="the call by which the holder took it"),
        remote=BOTH_MEMORIES,
    )

    def build(self, plan: Plan, case: Case) -> None:
        lock, everyone = new_lock(plan, case.remote), plan.group().everyone

        def attempt(callers: Callers, right: int) -> View:
            result = callers.test_lock(lock)
            plan.expect(result, on=callers.pes, equals=right, rule="LOCK-2")
            return result

        for pe in sorted({0, plan.pes - 1}):
            holder = everyone.only(pe)
            if case.taken_by == "set_lock":
                holder.set_lock(lock)
                refused: int | View = 0
            else:
                refused = attempt(holder, 0)
            everyone.barrier_all()
            attempt(everyone.only(other for other in plan.world if other != pe), 1)
            everyone.barrier_all()
            with holder.when(refused, "eq", 0):
                holder.clear_lock(lock)
            everyone.barrier_all()
