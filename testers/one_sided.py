"""Axes and steps that the testers of one-sided calls share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shmemtest.api import Axis, Callers, Case, Plan, Tester, View, family_types

CONTEXTS = Axis(("default", "created"), routine=True)
REMOTE_MEMORY = Axis(("heap", "static"))
LOCAL_MEMORY = Axis(("heap", "private", "static"))
BOTH_MEMORIES = Axis(("heap", "static"), hard=("heap", "static"))
"""For routines that libraries serve on a separate path for static variables."""
SCALAR_LEVELS = ("host", "thread")
_RACED_BYTES = 4 << 20

Target = int | Callable[[int], int]


def types_of(family: str, *first: str) -> Axis:
    """A family's element types, with the most widely offered ones first."""
    return Axis(tuple(dict.fromkeys((*first, *family_types(family)))), routine=True)


def rounds_axis(few: int, many: int) -> Axis:
    return Axis((few, many), hard=(many, few), full=(20 * many,), low=1, high=1_000_000)


class OneSided(Tester):
    concurrent = True

    def objection(self, case: Case) -> str | None:
        if case.values.get("ctx", "default") != "default":
            if case.level == "stream" or case.values.get("callers", 1) > 1:
                return "a context belongs to the host or to a whole workgroup"
            if case.timed:
                return "only the default context is timed"
        return super().objection(case)


class Race(OneSided):
    """A tester with a `rounds` axis."""

    min_pes = 2

    def listed(self, case: Case) -> bool:
        # Where callers outnumber cores, each round may cost a time slice.
        if case.rounds > self.axes["rounds"].default and case.pes * case.groups > 2:
            return False
        elements = case.values.get("count", 1) * case.values.get("chunks", 1)
        return 8 * elements * case.rounds * case.groups <= _RACED_BYTES and super().listed(case)


@contextmanager
def context_for(callers: Callers, case: Case) -> Iterator[View | None]:
    """The context that the case's `ctx` axis asks for; None is the default one."""
    if case.ctx == "default":
        yield None
    else:
        with callers.context() as ctx:
            yield ctx


def local_space(plan: Plan) -> str:
    return "private" if "private" in plan.contract.spaces else "heap"


def offers_scalar(plan: Plan, family: str, dtype: str = "") -> bool:
    """Whether one caller can use a routine here: in a kernel, that is one thread."""
    level = plan.level if plan.level in ("host", "stream") else "thread"
    return plan.contract.offers(family, dtype, level)


def start_together(plan: Plan) -> None:
    """Without this, one PE may be through the next phase before another has begun it."""
    plan.host().everyone.barrier_all()


class Flags:
    """A counter for each sender on every PE: an atomic if the library has one, else a signal."""

    def __init__(self, plan: Plan, *, signals: bool = False) -> None:
        self._atomic = not signals and offers_scalar(plan, "atomic_inc", "long")
        dtype = "long" if self._atomic else plan.contract.signal_type
        self._words = plan.buffer("flag", dtype, plan.pes, fill=0)
        plan.ignore(self._words)

    def of_sender(self, pe: int) -> View:
        return self._words[pe]

    def post(self, senders: Callers, to: Target, ctx: View | None = None) -> None:
        if self._atomic or ctx:
            senders.atomic_inc(self.of_sender, to, ctx=ctx)
        else:
            senders.signal_op(self.of_sender, 1, "add", to)

    def wait(self, receivers: Callers, sender: Target, beyond: int | View = 0) -> None:
        """Until `sender` has posted more often than `beyond`."""
        wait = receivers.wait_until if self._atomic else receivers.signal_wait_until
        wait(lambda pe: self._words[sender(pe) if callable(sender) else sender], "gt", beyond)

    def acknowledge(self, receivers: Callers, sender: Callers, turn: View) -> None:
        """Keep a sender from running ahead, so that every round is a race."""
        self.post(receivers, sender.pes[0])
        receivers.quiet()
        for pe in receivers.pes:
            self.wait(sender, pe, turn)
