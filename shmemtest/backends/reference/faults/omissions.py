"""Faults in which a call skips some of its work: an empty transfer, a mask, a wait, or a choice."""

from collections.abc import Sequence

from shmemtest.backends.reference.core import CallInfo, TeamState
from shmemtest.backends.reference.fabric import Blocking
from shmemtest.backends.reference.faults.catalogue import fault
from shmemtest.backends.reference.library import Reference


@fault("no_ops", "barrier_all")
class BarrierDoesNotWait(Reference):
    """barrier_all completes the caller's puts, and waits for nobody."""

    def barrier_all(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        yield from ()
        self.quiet(call)


@fault("no_ops", "team_sync")
class TeamSyncDoesNothing(Reference):
    """A team's sync returns at once."""

    def team_sync(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        yield from ()


@fault("no_ops", "quiet", needs_delays=True)
class QuietDoesNothing(Reference):
    """A quiet returns at once."""

    def quiet(self, call: CallInfo) -> None:
        pass


@fault("no_ops", "team_wait")
class TeamWaitDoesNothing(Reference):
    """The team-wide wait on a stream returns at once."""

    def team_wait(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        yield from ()


@fault("no_ops", "put")
class EmptyPutMovesOne(Reference):
    """A put of no elements moves one."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        super().put(call, dest, source, count or 1, pe)


@fault("no_ops", "collect")
class EmptyCollectReturns(Reference):
    """A member that gives nothing to a collect returns without taking part."""

    def collect(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        if count:
            yield from super().collect(call, team, dest, source, count)


@fault("no_ops", "test_all* wait_until_all*")
class MaskIsIgnored(Reference):
    """test_all and wait_until_all also look at the elements that their status leaves out."""

    def watch_many(self, call: CallInfo, ivars: int, count: int, *operands: int) -> Blocking[int]:
        unmasked = (0, *operands[1:]) if call.op == "all" else operands  # a null status
        return super().watch_many(call, ivars, count, *unmasked)


@fault("no_ops", "wait_until")
class StreamWaitDoesNothing(Reference):
    """A typed wait on a stream is dropped, unless its type is uint64."""

    def wait_until(self, call: CallInfo, ivar: int, cmp: int, value: int) -> Blocking[None]:
        if call.routine.level != "stream" or call.routine.type == "uint64":
            yield from super().wait_until(call, ivar, cmp, value)


@fault("no_ops", "test")
class ShortTestIsCached(Reference):
    """A test of a 16-bit variable that has once failed does not load the variable again."""

    _failed: frozenset[tuple[int, int, int]] = frozenset()

    def test(self, call: CallInfo, ivar: int, cmp: int, value: int) -> int:
        if (ivar, cmp, value) not in self._failed and super().test(call, ivar, cmp, value):
            return 1
        if call.dtype.size == 2:
            self._failed |= {(ivar, cmp, value)}
        return 0


@fault("no_ops", "*_vector")
class VectorUsesFirstValue(Reference):
    """The vector waits and tests compare every element with the first value."""

    def wanted(self, call: CallInfo, value: int, index: int) -> int:
        return super().wanted(call, value, 0)


@fault("no_ops", "*_any*")
class AnyPicksLowest(Reference):
    """The `any` calls always report the lowest index that qualifies."""

    def pick(self, indices: Sequence[int]) -> int:
        return min(indices)


@fault("no_ops", "wait_until_some*")
class SomeNamesLowest(Reference):
    """wait_until_some always names the lowest index that qualifies, and no other."""

    def pick_some(self, indices: list[int]) -> list[int]:
        return indices[:1]


@fault("no_ops", "wait_until_some*")
class SomeRepeatsAnIndex(Reference):
    """wait_until_some names its first index again in place of its last."""

    def pick_some(self, indices: list[int]) -> list[int]:
        return [*indices[:-1], indices[0]]


@fault("no_ops", "calloc")
class CallocClearsOneWord(Reference):
    """calloc zeroes no more than its first 8 bytes."""

    def clear(self, block: int, size: int) -> None:
        super().clear(block, min(size, 8))


@fault("no_ops", "realloc")
class ReallocLosesTail(Reference):
    """realloc does not carry over the last byte."""

    def carry_over(self, moved: int, block: int, size: int) -> None:
        super().carry_over(moved, block, size - 1)


@fault("no_ops", "flush", needs_delays=True)
class FlushDoesNothing(Reference):
    """A flush returns at once."""

    def flush(self, call: CallInfo) -> None:
        pass


@fault("no_ops", "qp_quiet", needs_delays=True)
class QueuePairQuietIsPlain(Reference):
    """A quiet on a queue pair completes the default context instead."""

    def qp_quiet(self, call: CallInfo, pe: int, qps: int, count: int) -> None:
        self.quiet(call)
