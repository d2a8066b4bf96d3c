"""Faults at the edges of a transfer: tails, alignment and large sizes."""

from collections.abc import Sequence

from shmemtest.backends.reference.core import CallInfo, TeamState
from shmemtest.backends.reference.fabric import Blocking, Update
from shmemtest.backends.reference.faults.catalogue import fault
from shmemtest.backends.reference.library import Reference
from shmemtest.backends.reference.memory import Crash, Region
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.memory import MAX_DIMENSIONS

_VECTOR = 16


def _first(size: int, *regions: Region) -> list[Region]:
    """Cut each contiguous region down to at most `size` bytes."""
    return [each if each.shape else each._replace(size=min(size, each.size)) for each in regions]


@fault("tails", "put")
class OneWrongByte(Reference):
    """A put to the last PE delivers its last byte inverted."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        last, bytewise = count * call.dtype.size - 1, call._replace(dtype=DTYPES["mem"])
        if pe != self.pes - 1 or not count:
            super().put(call, dest, source, count, pe)
        else:
            super().put(bytewise, dest, source, last, pe)
            self.p(bytewise, dest + last, ~self.memory.load(source + last, 1), pe)


@fault("tails", "put")
class PutOverrun(Reference):
    """A put writes one byte past the end of its destination."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        super().put(call, dest, source, count, pe)
        if count:
            beyond = self.target(call, pe, Region(dest, 1)).address + count * call.dtype.size
            self.memory.store(beyond, 1, self.memory.load(beyond, 1) + 1)


@fault("tails", "put")
class PutCrashes(Reference):
    """A put on PE 1 dies of a segmentation fault."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        if self.pe == 1:
            raise Crash
        super().put(call, dest, source, count, pe)


@fault("tails", "get get_nbi")
class VectorTailDropped(Reference):
    """A device get between aligned addresses drops what is left after its 16-byte vectors."""

    def receive(self, call: CallInfo, dest: Region, source: Region, pe: int) -> None:
        aligned = not (dest.address | source.address) % _VECTOR
        if call.routine.level in ("thread", "wave", "wg") and aligned and dest.size > _VECTOR:
            dest, source = _first(dest.size - dest.size % _VECTOR, dest, source)
        super().receive(call, dest, source, pe)


@fault("tails", "put put_nbi")
class UnalignedPutCrashes(Reference):
    """A wave's put of 32 bytes or more crashes unless its source is aligned to 16."""

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        if call.routine.level == "wave" and count * call.dtype.size >= 32 and source % _VECTOR:
            raise Crash
        super().put(call, dest, source, count, pe)


@fault("tails", "*_reduce")
class ReduceRoundsUp(Reference):
    """A reduction of over 64 elements rounds its count up to a multiple of the team's size."""

    def reduce(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        extra = -count % len(team.members) if count > 64 else 0
        return super().reduce(call, team, dest, source, count + extra)


@fault("tails", "tile_*_reduce")
class RaggedChunkDropped(Reference):
    """A tile reduction through a staging tile skips a last chunk that does not fill it."""

    def tile_reduce(
        self, call: CallInfo, team: TeamState, dest: int, source: int, tile: int, root: int
    ) -> Blocking[None]:
        regions, rows = self.tiles(call, dest, source, tile), self.staging_rows(tile)
        total, *rest = regions[0].shape
        shape = (total - total % rows if 0 < rows < total else total, *rest)
        to, start = (region._replace(shape=shape) for region in regions)
        return self.fold(call, team, to, start, [root])

    def staging_rows(self, tile: int) -> int:
        return self.memory.load(tile + 8 * (1 + 4 * MAX_DIMENSIONS), 8)


@fault("large", "put put_nbi", near={"count": 1048579})
class LargePutTruncated(Reference):
    """A put moves at most 1 MiB."""

    def send(
        self, call: CallInfo, dest: Region, source: Region, pe: int, signal: Update | None = None
    ) -> None:
        dest, source = _first(1 << 20, dest, source)
        super().send(call, dest, source, pe, signal)


@fault("large", "get get_nbi", near={"count": 1048579})
class LargeGetRepeatsChunk(Reference):
    """A get is split into requests of 1 MiB, and all read from the start of the source."""

    def get(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        chunk = (1 << 20) // call.dtype.size
        for done in range(0, count, chunk):
            super().get(call, dest + done * call.dtype.size, source, min(chunk, count - done), pe)


@fault("large", "fcollect", near={"count": 65537})
class CollectOffsetWraps(Reference):
    """Fcollect computes a member's offset in 16 bits."""

    def fcollect(
        self, call: CallInfo, team: TeamState, dest: int, source: int, count: int
    ) -> Blocking[None]:
        offset = team.rank * count * call.dtype.size
        return super().fcollect(call, team, dest - offset + offset % (1 << 16), source, count)


@fault("shared_state", "*_reduce")
class InPlaceReduceOverwrites(Reference):
    """A reduction of 1 KiB or more stores its result while others still read the source."""

    def fold(
        self,
        call: CallInfo,
        team: TeamState,
        dest: Region,
        source: Region,
        receivers: Sequence[int],
    ) -> Blocking[None]:
        if dest.size < 1024:
            yield from super().fold(call, team, dest, source, receivers)
            return
        yield from self.meet(team)
        self.fabric.write(dest, self.total(call, team, source))
        yield from self.meet(team)
