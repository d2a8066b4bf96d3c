"""Axes, base classes and steps that the testers of one-sided calls share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

from shmemtest.api import Axis, Callers, Case, Plan, Tester, View, family_types

from .common import context_if, objection_to_context, starting_with

CONTEXTS = Axis(("default", "created"), routine=True, meaning="the context of the calls")
REMOTE_MEMORY = Axis(("heap", "static"), meaning="where the remote object lies")
LOCAL_MEMORY = Axis(("heap", "private", "static"), meaning="where the caller's buffer lies")
BOTH_MEMORIES = Axis(
    ("heap", "static"), hard=("heap", "static"), meaning="where the symmetric object lies"
)
"""Tries both kinds with every routine, where libraries have a separate path for static memory."""
SCALAR_LEVELS = ("host", "thread")
_RACED_BYTES = 4 << 20

Target = int | Callable[[int], int]


def types_of(family: str, *first: str) -> Axis:
    """A family's element types, with the most widely offered ones first."""
    return Axis(starting_with(first, family_types(family)), routine=True, quick=first[:2])


def rounds_axis(few: int, many: int) -> Axis:
    """The `rounds` axis of a race. `quick` runs few, and `full` adds twenty times `many`."""
    return Axis(
        (few, many), hard=(many, few), quick=(few,), full=(20 * many,), low=1, high=1_000_000
    )


class OneSidedTester(Tester):
    """The base of testers of one-sided calls, which many groups of a kernel can make at once."""

    concurrent = True

    def __init__(self) -> None:
        self._axes_by_level: dict[str, dict[str, Axis]] = {}

    def axes_at(self, level: str) -> dict[str, Axis]:
        if level not in self._axes_by_level:
            axes = super().axes_at(level)
            self._axes_by_level[level] = {
                name: axis if level == "host" else _on_a_device(name, axis)
                for name, axis in axes.items()
            }
        return self._axes_by_level[level]

    def objection(self, case: Case) -> str | None:
        created = case.values.get("ctx") == "created"
        if self.paired and case.pairs != "one" and case.peer != "next":
            return "pairs name the peers already"
        return objection_to_context(case, created) or super().objection(case)


def _on_a_device(name: str, axis: Axis) -> Axis:
    """The axis for streams and kernels, where few libraries have contexts or static memory.

    Suites then cover each pair of values without a context, and only `full` has static memory.
    """
    if name == "ctx":
        return replace(axis, carriers=1)
    if name in ("local", "remote"):
        spaces = tuple(space for space in axis.listed(0) if space != "static")
        return Axis(spaces, full=("static",), meaning=axis.meaning)
    return axis


class RaceTester(OneSidedTester):
    """The base of testers that repeat a race between PEs, as often as their `rounds` axis says."""

    min_pes = 2

    def listed(self, case: Case) -> bool:
        # Where callers outnumber cores, each round may cost a time slice.
        if case.rounds > self.axes["rounds"].default and case.pes * case.groups > 2:
            return False
        elements = case.values.get("count", 1) * case.values.get("chunks", 1)
        return 8 * elements * case.rounds * case.groups <= _RACED_BYTES and super().listed(case)


def context_for(callers: Callers, case: Case) -> AbstractContextManager[View | None]:
    return context_if(callers, case.ctx == "created")


def local_space(plan: Plan) -> str:
    """Where a caller's own buffer goes: in private memory, if the library accepts that."""
    return "private" if "private" in plan.contract.spaces else "heap"


def offers_scalar(plan: Plan, family: str, dtype: str = "") -> bool:
    """Whether one caller can use a routine here: in a kernel, that is one thread."""
    level = plan.level if plan.level in ("host", "stream") else "thread"
    return plan.contract.offers(family, dtype, level)


def await_signal(callers: Callers, signal: View, cmp: str, value: int | View) -> None:
    """Wait for a signal. Where a library has no routine for that, it is a variable like another."""
    has_own = offers_scalar(callers.plan, "signal_wait_until")
    callers.call("signal_wait_until" if has_own else "wait_until", signal, cmp, value)


def start_together(plan: Plan) -> None:
    """Add a barrier, so that no PE finishes the next phase before another has begun it."""
    plan.host().everyone.barrier_all()


class Flags:
    """Counters by which PEs notify each other. Every PE has one for each sender.

    They are updated by atomics if the library has them, and otherwise as signals.
    """

    def __init__(self, plan: Plan, *, signals: bool = False) -> None:
        self._atomic = not signals and offers_scalar(plan, "atomic_inc", "long")
        dtype = "long" if self._atomic else plan.contract.signal_type
        self._words = plan.buffer("flag", dtype, plan.pes, fill=0)
        plan.ignore(self._words)

    def of_sender(self, pe: int) -> View:
        return self._words[pe]

    def post(self, senders: Callers, to: Target, ctx: View | None = None) -> None:
        """Add one to each sender's counter on PE `to`."""
        if self._atomic or ctx:
            senders.atomic_inc(self.of_sender, to, ctx=ctx)
        elif offers_scalar(senders.plan, "signal_op"):
            senders.signal_op(self.of_sender, 1, "add", to)
        else:
            rider = senders.plan.buffer("rider", "mem", senders.plan.pes, fill=0)
            byte = senders.plan.source("mem", 1, fill=0)
            senders.put_signal(rider.__getitem__, byte, 1, self.of_sender, 1, "add", to)

    def wait(self, receivers: Callers, sender: Target, beyond: int | View = 0) -> None:
        """Wait until `sender` has posted more than `beyond` times."""
        wait = receivers.wait_until if self._atomic else receivers.signal_wait_until
        wait(lambda pe: self._words[sender(pe) if callable(sender) else sender], "gt", beyond)

    def acknowledge(self, receivers: Callers, sender: Callers, turn: View) -> None:
        """Keep a sender from running ahead, so that every round is a race."""
        self.post(receivers, sender.pes[0])
        receivers.quiet()
        for pe in receivers.pes:
            self.wait(sender, pe, turn)


def setter_type(plan: Plan, dtype: str) -> str:
    """The type to use for an atomic_set that a case needs but does not test.

    In a kernel only the width matters. Some libraries have taken `long` for 32 bits there, which
    would fail every such case.
    """
    return "longlong" if dtype == "long" and plan.level not in ("host", "stream") else dtype
