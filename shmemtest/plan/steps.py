"""The plan language: steps, the lanes that run them, and phases.

Besides library routines there are these steps of our own. An integer is a number or a register.

    copy(dest, source, nbytes)          plain loads and stores: a snapshot or an overwrite
    combine(dest, source, count, op)    dest = dest op source, for composed reductions
    delay(microseconds)
    calc(register, a, op, b)            register = a op b
    require(a, cmp, b, reason)          otherwise the library has legally refused: unsupported
    repeat(counter, times) ... end
    until ... end                       a polling loop; its steps do not count as progress
    when(a, cmp, b) ... end
    leave(a, cmp, b)                    leaves the innermost loop if the comparison holds
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shmemtest.plan.memory import View
from shmemtest.plan.routines import Routine

CALC_OPS = ("add", "sub", "mul", "mod", "and")
BLOCKS = ("repeat", "until", "when")


class Step(NamedTuple):
    op: Routine | str
    args: tuple[Any, ...] = ()
    scope: str = "host"  # the level whose threads perform it
    ctx: View | str | None = None
    result: View | None = None


@dataclass(eq=False)
class Phase:
    """Steps that run concurrently, in a lane per PE and group. A PE runs its phases in order.

    A host phase has a thread per group, a stream phase one stream that it finally waits for, and
    a kernel phase is one launch. There, with one caller per workgroup, a group is a workgroup:
    its first wave or thread performs the narrower steps, and it syncs after every step.
    With several callers, each of a workgroup's first `callers` waves or threads is a group.
    """

    kind: str  # host, stream or kernel
    level: str
    workgroups: int = 1
    threads: int = 1
    callers: int = 1
    lanes: dict[tuple[int, int], list[Step]] = field(default_factory=dict)  # by PE and group
    times: View | None = None
    """If set, the phase runs once per element, after a barrier, and each takes its nanoseconds."""

    @property
    def groups(self) -> int:
        return self.workgroups * self.callers

    @property
    def unit(self) -> str:
        """The widest level that a group can call at."""
        return "wg" if self.kind == "kernel" and self.callers == 1 else self.level
