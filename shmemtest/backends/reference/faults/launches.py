"""Faults that depend on who calls and from where: a launch's shape, a stream, a graph or a lane."""

from collections.abc import Iterable

import numpy as np

from shmemtest.backends.reference.core import CallInfo, TeamState
from shmemtest.backends.reference.fabric import Blocking, Fabric, Update
from shmemtest.backends.reference.faults.catalogue import fault
from shmemtest.backends.reference.library import WAVE_SIZE, Reference
from shmemtest.backends.reference.memory import Region

_BYTE = np.dtype("u1")


@fault("launch", "put", near={"block_dims": "xy", "level": "wg"})
class PutNumbersThreadsByXAlone(Reference):
    """A workgroup's put deals its elements out to all threads, but numbers them by x alone."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        threads, (rows, planes) = self.caller.threads, self.caller.block
        if call.routine.level != "wg" or rows * planes == 1:
            return super().put(call, dest, source, count, pe)
        for first in range(0, count, threads):
            skipped, moved = first * call.dtype.size, min(count - first, threads // (rows * planes))
            super().put(call, dest + skipped, source + skipped, moved, pe)
        return None


@fault("launch", "get", near={"block_dims": "xz", "level": "wave"})
class GetAssumesAWholeWave(Reference):
    """A wave's get leaves out the elements of the threads that a small block lacks."""

    def get(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        is_part = call.routine.level == "wave" and self.caller.threads < WAVE_SIZE
        super().get(call, dest, source, min(count, self.caller.threads) if is_part else count, pe)


@fault("launch", "team_sync", near={"grid_dims": "xy", "level": "wg"})
class SyncNumbersWorkgroupsByXAlone(Reference):
    """In a grid of several rows, a team's sync takes another workgroup's flags for its own."""

    def team_sync(self, call: CallInfo, team: TeamState) -> Blocking[None]:
        return self.meet(team, None if self.caller.grid == (1, 1) else ())


@fault("launch", "team_create_ctx", near={"grid_dims": "xy", "level": "wg"})
class ContextsAreKeptByColumn(Reference):
    """In a grid of several rows, a new context gets the team of one that is still alive."""

    def team_create_ctx(
        self, call: CallInfo, team: TeamState | None, options: int, out: int
    ) -> int:
        if self.caller.grid != (1, 1) and self.contexts:
            team = next(iter(self.contexts.values())).team
        return super().team_create_ctx(call, team, options, out)


@fault("launch", "barrier_all sync_all team_sync team_barrier", near={"graph": "replayed"})
class GraphKeepsItsSyncCount(Reference):
    """A captured sync waits for the count that was next at its capture, so only one replay does."""

    def meet(self, team: TeamState, awaited: Iterable[int] | None = None) -> Blocking[None]:
        return super().meet(team, () if self.caller.replay > 1 else awaited)


@fault("launch", "put", near={"graph": "replayed"})
class GraphKeepsItsPutsData(Reference):
    """A captured put stages its source once, and each replay sends that again."""

    def __init__(self, fabric: Fabric, pe: int) -> None:
        super().__init__(fabric, pe)
        self._staged: dict[Region, bytes] = {}

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        region = Region(source, count * call.dtype.size)
        if self.caller.replay == 1:
            self._staged[region] = self.fabric.read(region, _BYTE).tobytes()
        if self.caller.replay <= 1:
            return super().put(call, dest, source, count, pe)
        there = self.target(call, pe, Region(dest, region.size))
        return self.fabric.write(there, np.frombuffer(self._staged[region], _BYTE))


@fault("launch", "put", near={"graph": "replayed", "count": 1})
class GraphKeepsATinyPutsData(GraphKeepsItsPutsData):
    """A captured put of at most 8 bytes passes them by value, and each replay sends those again."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        if count * call.dtype.size <= 8:
            super().put(call, dest, source, count, pe)
        else:
            Reference.put(self, call, dest, source, count, pe)


@fault("launch", "get", near={"graph": "replayed", "level": "stream"})
class GraphSharesAHugeGetOutOnce(Reference):
    """Workgroups share a get of 64 KiB or more out by a counter that no replay resets."""

    def get(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        is_shared_out = count * call.dtype.size >= 1 << 16
        super().get(
            call, dest, source, 0 if is_shared_out and self.caller.replay > 1 else count, pe
        )


@fault("launch", "put", near={"ctx": "created", "level": "wg", "count": 67})
class ContextKeepsItsStagedPut(Reference):
    """A workgroup's context stages a put, and sends that again for the same source and size."""

    _staged: tuple[Region, bytes] | None = None

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        region = Region(source, count * call.dtype.size)
        if not call.routine.ctx or call.routine.level != "wg":
            return super().put(call, dest, source, count, pe)
        if not self._staged or self._staged[0] != region:
            self._staged = region, self.fabric.read(region, _BYTE).tobytes()
        there = self.target(call, pe, Region(dest, region.size))
        return self.fabric.write(there, np.frombuffer(self._staged[1], _BYTE))

    def quiet(self, call: CallInfo) -> None:
        self._staged = None
        super().quiet(call)


@fault("launch", "get", near={"graph": "beside"})
class GraphSharesItsGetsArguments(Reference):
    """A captured get's arguments lie in a slot that ordinary gets reuse once it has run."""

    _has_replayed = False
    _slot: tuple[int, int, int, int] | None = None

    def get(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        if self.caller.replay:
            self._has_replayed = True
            dest, source, count, pe = self._slot or (dest, source, count, pe)
        elif self._has_replayed and call.routine.level == "stream":
            self._slot = dest, source, count, pe
        super().get(call, dest, source, count, pe)


@fault("launch", "put_nbi quiet", needs_delays=True, near={"streams": 2})
class QuietKnowsOneStream(Reference):
    """A quiet completes nothing on any stream but the first that the library saw."""

    def quiet(self, call: CallInfo) -> None:
        if not self.caller.stream:
            super().quiet(call)


@fault("launch", "fcollect", near={"level": "stream", "call": "fcollect"})
class HostForgetsStreamCollectives(Reference):
    """The host counts a team's fcollects apart from streams, so one that follows does not wait."""

    _on_stream: TeamState | None = None

    def fcollect(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        follows = call.routine.level == "host" and self._on_stream is team
        self._on_stream = team if call.routine.level == "stream" else None
        for condition in super().fcollect(call, team, dest, source, count):
            if not follows:
                yield condition


@fault("launch", "put", near={"local": "shared"})
class PutReadsOnlyGlobalMemory(Reference):
    """A put loads its source as global memory, and so sends zeros for shared memory."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        if not any(0 <= source - start < size for start, size in self.caller.shared):
            return super().put(call, dest, source, count, pe)
        there = self.target(call, pe, Region(dest, count * call.dtype.size))
        return self.fabric.write(there, np.zeros(there.size, _BYTE))


class _MergesLanes(Reference):
    """Takes one operand from the first lane that calls, for all lanes that call with it."""

    _deal, _leaders = 0, 0

    def of_leader(self, operand: int) -> int:
        if self._deal != self.caller.deal or not self.caller.deal:
            self._deal, self._leaders = self.caller.deal, operand
        return self._leaders


@fault("launch", "put", near={"alike": "target", "call": "put"})
class LanesShareTheirSize(_MergesLanes):
    """The lanes of a wave that put at once all move as much as the first of them does."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        super().put(call, dest, source, self.of_leader(count), pe)


@fault("launch", "atomic_add", near={"alike": "size", "call": "atomic_add"})
class LanesShareTheirTarget(_MergesLanes):
    """The lanes of a wave that make an atomic at once all aim at the first one's PE."""

    def atomic_update(self, call: CallInfo, dest: int, values: list[int], pe: int) -> Update:
        return super().atomic_update(call, dest, values, self.of_leader(pe))


@fault("launch", "atomic_fetch_add", near={"alike": "operand", "call": "atomic_fetch_add"})
class MergedLanesFetchByLaneNumber(Reference):
    """Lanes that add one value to one word work out their results as if no lane sat out."""

    _latest: tuple[object, ...] = ()
    _lane = _fetched = 0

    def fetching_atomic(self, call: CallInfo, dest: int, *operands: int) -> int:
        fetched = super().fetching_atomic(call, dest, *operands)
        if not self.caller.deal or call.routine.family != "atomic_fetch_add":
            return fetched
        lane, alike = self.memory.load(self.caller.deal, 8), (self.caller.deal, dest, operands)
        if alike == self._latest:
            return self._fetched + (lane - self._lane) * operands[0]
        self._latest, self._lane, self._fetched = alike, lane, fetched
        return fetched


@fault("launch", "put", near={"gaps": "source", "call": "put"})
class LanesAreMergedByDestination(Reference):
    """Lanes' puts of one size whose destinations adjoin are taken to have adjoining sources."""

    _next: tuple[int, ...] = (0, 0, 0, 0, 0)

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        size, (*expected, next_source) = count * call.dtype.size, self._next
        if self.caller.deal and expected == [self.caller.deal, dest, size, pe]:
            source = next_source
        self._next = self.caller.deal, dest + size, size, pe, source + size
        super().put(call, dest, source, count, pe)


@fault("launch", "atomic_xor", near={"alike": "both", "call": "atomic_xor"})
class LanesShareTheirXorOperand(_MergesLanes):
    """The lanes of a wave that make a xor at once all apply the first one's operand."""

    def atomic_update(self, call: CallInfo, dest: int, values: list[int], pe: int) -> Update:
        values = [self.of_leader(values[0])] if call.op == "xor" else values
        return super().atomic_update(call, dest, values, pe)


@fault("launch", "test", near={"level": "thread", "call": "test"})
class LanesShareTheirTestsAnswer(_MergesLanes):
    """The lanes of a wave that test at once all get the first one's answer."""

    def test(self, call: CallInfo, ivar: int, cmp: int, value: int) -> int:
        return self.of_leader(super().test(call, ivar, cmp, value))


@fault("launch", "wait_until", near={"threads": 96})
class LanesShareTheirWait(_MergesLanes):
    """The lanes of a wave that wait at once all go on when the first one's variable is set."""

    def wait_until(self, call: CallInfo, ivar: int, cmp: int, value: int) -> Blocking[None]:
        return super().wait_until(call, self.of_leader(ivar), cmp, value)


@fault("launch", "get_nbi", needs_delays=True, near={"active": "odd", "call": "get_nbi"})
class OnlyTheFirstLaneQuiets(Reference):
    """Only a wave's first lane carries a quiet out, so one without that lane completes nothing."""

    def quiet(self, call: CallInfo) -> None:
        if not self.caller.deal or self.memory.load(self.caller.deal, 8) % WAVE_SIZE == 0:
            super().quiet(call)
