"""Faults that need several particular calls in order, which only the programs of `fuzz` make."""

from shmemtest.backends.reference.core import CallInfo, ContextState, TeamState
from shmemtest.backends.reference.fabric import Blocking
from shmemtest.backends.reference.faults.catalogue import fault
from shmemtest.backends.reference.library import Reference

_BY_FUZZ = {"tester": "fuzz"}


@fault("history", "ctx_destroy", needs_delays=True, near=_BY_FUZZ)
class MovedContextIsNotCompleted(Reference):
    """If a context between two others is destroyed, the next quiet on the newest does nothing."""

    _moved = -1

    def release_context(self, ctx: ContextState) -> None:
        numbers = list(self.contexts)
        if ctx.number in numbers[1:-1]:
            self._moved = numbers[-1]
        super().release_context(ctx)

    def quiet(self, call: CallInfo) -> None:
        if self.channel(call) == self._moved:
            self._moved = -1
        else:
            super().quiet(call)


@fault("history", "team_destroy", near=_BY_FUZZ)
class OldestTeamLeavesItsRank(Reference):
    """If the oldest of three or more teams is destroyed, the newest takes over its rank."""

    def team_destroy(self, call: CallInfo, team: TeamState | None) -> Blocking[None]:
        alive = list(self.teams.values())
        yield from super().team_destroy(call, team)
        if len(alive) >= 3 and team is alive[0]:
            alive[-1].rank = alive[0].rank


@fault("history", "realloc", near=_BY_FUZZ)
class ReallocRemembersSmallestSize(Reference):
    """A block that has shrunk and then grown keeps only its smallest size when it moves again."""

    _smallest = (0, 0)  # the block that last moved, and its size if it has ever shrunk

    def carry_over(self, moved: int, block: int, size: int) -> None:
        smallest = self._smallest[1] if self._smallest[0] == block else 0
        super().carry_over(moved, block, min(size, smallest or size))
        self._smallest = moved, size if size < self.size_of(block) else smallest


@fault("history", "put", near=_BY_FUZZ)
class PutsAreMergedByDestination(Reference):
    """A put of the last one's size that continues its destination also continues its source."""

    _last: tuple[int, ...] = (0, 0, 0, 0)

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        size, (*expected, next_source) = count * call.dtype.size, self._last
        if expected == [dest, size, pe]:
            source = next_source
        self._last = dest + size, size, pe, source + size
        super().put(call, dest, source, count, pe)

    def complete(self, ctx: int) -> None:
        self._last = (0, 0, 0, 0)
        super().complete(ctx)


@fault("history", "put_signal", near=_BY_FUZZ)
class SignalQueueWrapsRound(Reference):
    """The 256th put-with-signal since the last quiet delivers only its signal."""

    _queued = 0

    def put_signal(self, call: CallInfo, dest: int, source: int, count: int, *signal: int) -> None:
        self._queued += 1
        super().put_signal(call, dest, source, 0 if self._queued == 256 else count, *signal)

    def complete(self, ctx: int) -> None:
        self._queued = 0
        super().complete(ctx)
