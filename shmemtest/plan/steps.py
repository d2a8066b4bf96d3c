"""The plan language: steps, the lanes that run them, and phases.

This module defines what each step means, and tests/plan/corpus.py checks every runner and code
generator against it. Those match on `Step` and end in `assert_never`, so that mypy finds any that
lacks a new kind. Never change a step: it is unfrozen only because that is four times as quick to
make.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, assert_never

from shmemtest.plan.memory import View
from shmemtest.plan.routines import OPPOSITE, Routine
from shmemtest.plan.teams import Team

Integer = int | View
"""A signed 64-bit operand. If it is a view, its element is loaded each time the step runs."""
CALC_OPS = ("add", "sub", "mul", "mod", "and")
_WRITTEN_KINDS = ("out", "signal", "indices", "longs", "int_out", "text_out", "team_out", "ctx_out")


class Condition(NamedTuple):
    """The comparison `a cmp b`, where `cmp` is one of eq, ne, gt, ge, lt and le."""

    a: Integer
    cmp: str
    b: Integer

    @property
    def opposite(self) -> "Condition":
        return self._replace(cmp=OPPOSITE[self.cmp])


@dataclass(eq=False, slots=True)
class Call:
    """Calls a routine of the library, with the threads of the routine's level."""

    routine: Routine
    args: tuple[Any, ...]
    ctx: View | str | None = None
    result: View | None = None
    operation: int | None = None  # in a generated program, the one that made this call

    def arguments(self) -> Iterator[tuple[str, str, Any]]:
        """Yield the name, kind and value of each argument, the context first."""
        if self.routine.ctx:
            yield "ctx", "ctx", self.ctx
        for (name, kind), arg in zip(self.routine.traits.params, self.args, strict=True):
            yield name, kind, arg.handle if isinstance(arg, Team) else arg


@dataclass(eq=False, slots=True)
class Copy:
    """Copies bytes with plain loads and stores. The two ranges do not overlap."""

    dest: View
    source: View
    nbytes: int


@dataclass(eq=False, slots=True)
class Combine:
    """dest = dest op source, for each element. A signed int or wider must not overflow."""

    dest: View
    source: View
    op: str


@dataclass(eq=False, slots=True)
class Delay:
    """Stays out of the library for some time, to make a PE or a wave late."""

    microseconds: Integer  # none, if it is not positive
    busy: bool = False  # a host computes, and does not sleep


@dataclass(eq=False, slots=True)
class Calc:
    """dest = a op b, wrapped round to its width. `mod` has the sign of `a`; a mod 0 is `a`."""

    dest: View
    a: Integer
    op: str
    b: Integer


@dataclass(eq=False, slots=True)
class Require:
    """Unless the condition holds, the library has legally refused: the case is unsupported."""

    condition: Condition
    reason: str


@dataclass(eq=False, slots=True)
class Leave:
    """Leaves the innermost loop if the condition holds."""

    condition: Condition


@dataclass(eq=False, slots=True)
class Repeat:
    """Runs its body `times` times. The counter starts at 0, and ends as the rounds completed."""

    counter: View
    times: Integer
    body: "tuple[Step, ...]"


@dataclass(eq=False, slots=True)
class Until:
    """A polling loop, which only a `Leave` ends. Its steps do not count as progress."""

    body: "tuple[Step, ...]"


@dataclass(eq=False, slots=True)
class When:
    """Runs its body if the condition holds."""

    condition: Condition
    body: "tuple[Step, ...]"


@dataclass(eq=False, slots=True)
class Deal:
    """Shares a loop's rounds out among the threads or waves (`to`) of a wave or workgroup
    (`among`).

    Of n such members, member m runs rounds m, m + n, and so on, each with no sync or fence. No
    round may wait for another. The counter is each member's own, and means nothing afterwards.
    """

    counter: View
    times: int
    to: str
    among: str
    body: "tuple[Step, ...]"  # only of the kinds in `Plain`, and branches round those


@dataclass(eq=False, slots=True)
class SyncGroup:
    """Holds each thread of the group until all have come. It is no call of the library."""


@dataclass(eq=False, slots=True)
class SharedMemory:
    """Sets a register to an address in the workgroup's shared memory, whose contents are unknown.

    Where there is no GPU, `stand_in` serves as that memory.
    """

    pointer: View
    offset: int
    stand_in: View


@dataclass(eq=False, slots=True)
class UseStream:
    """Queues the steps that follow on this stream. A lane starts and ends on stream 0.

    If `after` is given, the stream first waits, by an event, for all that is queued on that one.
    If `drained` is set instead, the host waits until this stream is idle.
    """

    number: int
    after: int | None = None
    drained: bool = False


@dataclass(eq=False, slots=True)
class Capture:
    """Records its body's work in a graph, and does not run it. The host's own steps, such as a
    loop or a calculation, run now. A graph lasts for its phase, and is captured only once."""

    graph: int
    body: "tuple[Step, ...]"


@dataclass(eq=False, slots=True)
class Replay:
    """Queues the work of a graph on the current stream."""

    graph: int


Plain = Call | Copy | Combine | Delay
Block = Repeat | Until | When | Deal | Capture
Step = Plain | Calc | Require | Leave | SyncGroup | SharedMemory | UseStream | Replay | Block


def walk(steps: Iterable[Step]) -> Iterator[Step]:
    """Yield each step, and after a block the steps of its body."""
    for step in steps:
        yield step
        if type(step) is not Call and isinstance(step, Block):  # most are calls, and that is quick
            yield from walk(step.body)


def accesses(step: Step) -> tuple[list[View], list[View]]:
    """Return the views that a step may read, and those that it may write. A body is left out."""
    read: Iterable[Any]
    written: Iterable[Any] = ()
    match step:
        case Call():
            given = [(kind, arg) for _, kind, arg in step.arguments()]
            read = [arg for kind, arg in given if kind != "config_out"]
            outs = (arg for kind, arg in given if kind in (*_WRITTEN_KINDS, "config_out"))
            written = (*outs, step.result)
        case Copy(dest, source):
            read, written = [source], [dest]
        case Combine(dest, source):
            read, written = [dest, source], [dest]
        case Delay(microseconds):
            read = [microseconds]
        case Calc(dest, a, _, b):
            read, written = [a, b], [dest]
        case Require(condition) | Leave(condition) | When(condition):
            read = condition
        case Repeat(counter, times) | Deal(counter, times):
            read, written = [times], [counter]
        case SharedMemory(pointer):
            read, written = (), [pointer]
        case Until() | SyncGroup() | UseStream() | Capture() | Replay():
            read = ()
        case _:
            assert_never(step)
    return [v for v in read if isinstance(v, View)], [v for v in written if isinstance(v, View)]


@dataclass(eq=False)
class Phase:
    """Steps that run concurrently, in a lane per PE and group. A PE runs its phases in order.

    A host phase has a thread per group, a stream phase streams that it finally waits for, and
    a kernel phase is one launch. There, with one caller per workgroup, a group is a workgroup:
    its first wave or thread performs the narrower steps, and it syncs after every step.
    With several callers, each of a workgroup's first `callers` waves or threads is a group.

    A free-running kernel has one caller per workgroup, and adds no sync or fence to its steps.
    Each thread goes at its own pace, counts its own rounds and takes its own branches. A copy or
    a combination is shared out among all threads, and the plan may not depend on how.
    """

    kind: str  # host, stream or kernel
    level: str
    workgroups: int = 1
    threads: int = 1
    callers: int = 1
    lanes: dict[tuple[int, int], list[Step]] = field(default_factory=dict)  # by PE and group
    times: View | None = None
    """If set, the phase runs once per element, after a barrier, and each takes its nanoseconds."""
    free: bool = False
    block: tuple[int, int] = (1, 1)
    grid: tuple[int, int] = (1, 1)
    """The two above: the extents in y and z. Threads and workgroups are numbered with x fastest."""
    shared: dict[int, int] = field(default_factory=dict)
    """The bytes of shared memory that its steps use, by workgroup."""
    streams: int = 1
    graphs: int = 0

    @property
    def groups(self) -> int:
        return self.workgroups * self.callers

    @property
    def unit(self) -> str:
        """The widest level that a group can call at."""
        return "wg" if self.kind == "kernel" and self.callers == 1 else self.level

    @property
    def compiled(self) -> bool:
        """Whether a GPU runs it as generated code, and does not interpret it.

        An interpreter would be timed too, and would give the library time that an application does
        not.
        """
        return self.kind == "kernel" and (self.free or self.times is not None)

    def steps(self) -> Iterator[Step]:
        return walk(chain.from_iterable(self.lanes.values()))

    def routines(self) -> set[Routine]:
        return {step.routine for step in self.steps() if isinstance(step, Call)}
