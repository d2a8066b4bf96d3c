"""Faults that use the wrong operator, operand or direction.

`@fault` takes a category, the families of routines that are broken, and perhaps the axis values
`near` which `selftest` should look first.
"""

from collections.abc import Sequence

from shmemtest.backends.reference.core import CallInfo, TeamState
from shmemtest.backends.reference.fabric import Update
from shmemtest.backends.reference.faults.catalogue import fault
from shmemtest.backends.reference.library import Reference
from shmemtest.backends.reference.memory import Region
from shmemtest.plan.dtypes import DTYPES, Array
from shmemtest.plan.routines import CONSTANTS


@fault("operands", "put_signal_nbi")
class SignalAddSets(Reference):
    """A non-blocking put-with-signal sets its signal when asked to add."""

    def signal(self, call: CallInfo, address: int, value: int, sig_op: int, pe: int) -> Update:
        sig_op = CONSTANTS["sig_op"].index("set") if call.nbi else sig_op
        return super().signal(call, address, value, sig_op, pe)


@fault("operands", "put_signal*")
class EveryWaveSignals(Reference):
    """In a workgroup's put-with-signal two waves each add to the signal."""

    def signal(self, call: CallInfo, address: int, value: int, sig_op: int, pe: int) -> Update:
        twice = call.routine.level == "wg" and CONSTANTS["sig_op"][sig_op] == "add"
        return super().signal(call, address, 2 * value if twice else value, sig_op, pe)


@fault("operands", "min_reduce", near={"dtype": "schar", "op": "min", "count": 33})
class ScharMinIsAnd(Reference):
    """The minimum of signed chars is wired to bitwise and."""

    def combine(self, call: CallInfo, parts: Sequence[Array]) -> Array:
        miswired = (call.op, call.dtype.name) == ("min", "schar")
        return super().combine(call._replace(op="and") if miswired else call, parts)


@fault("operands", "max_reducescatter", near={"dtype": "uint32", "op": "max"})
class UnsignedMaxIsSigned(Reference):
    """Reduce-scatter takes the maximum of uint32 values as if they had a sign."""

    def combine(self, call: CallInfo, parts: Sequence[Array]) -> Array:
        if call.routine[:2] == ("max_reducescatter", "uint32"):
            parts = [part.view("int32") for part in parts]
        return super().combine(call, parts)


@fault("operands", "atomic_compare_swap*")
class CompareSwapComparesHalf(Reference):
    """A 64-bit compare-swap looks only at the low half of its comparand."""

    def atomic_update(self, call: CallInfo, dest: int, values: list[int], pe: int) -> Update:
        if call.op == "compare_swap":
            values = [values[0] % (1 << 32), values[1]]
        return super().atomic_update(call, dest, values, pe)


@fault("operands", "get_nbi")
class GetGoesBackwards(Reference):
    """The workgroup's getmem_nbi has its source and destination swapped."""

    def receive(self, call: CallInfo, dest: Region, source: Region, pe: int) -> None:
        routine = call.routine
        if (routine.family, routine.type, routine.level) == ("get_nbi", "mem", "wg"):
            self.send(call, source, dest, pe)
        else:
            super().receive(call, dest, source, pe)


@fault("operands", "iput")
class IputIgnoresSourceStride(Reference):
    """A strided put reads its source with a stride of 1."""

    def iput(
        self, call: CallInfo, dest: int, source: int, dst: int, sst: int, count: int, pe: int
    ) -> None:
        super().iput(call, dest, source, dst, 1, count, pe)


@fault("operands", "alltoallv")
class AlltoallvPacksBlocks(Reference):
    """Alltoallv ignores its displacements, and takes each block to follow the one before."""

    def placed(
        self, call: CallInfo, team: TeamState, base: int, counts: int, places: int
    ) -> list[Region]:
        sizes = [block.size for block in super().placed(call, team, base, counts, places)]
        return [Region(base + sum(sizes[:rank]), size) for rank, size in enumerate(sizes)]


@fault("operands", "tile_put")
class TileUsesSourceStrides(Reference):
    """A tile put lays out its destination by the source's strides, where those are shorter."""

    def tiles(self, call: CallInfo, dest: int, source: int, tile: int) -> tuple[Region, Region]:
        to, start = super().tiles(call, dest, source, tile)
        confused = call.routine.family == "tile_put" and start.end - source < to.end - dest
        return to._replace(strides=start.strides) if confused else to, start


@fault("operands", "wait_until test")
class WaitComparesSigned(Reference):
    """Wait and test compare unsigned 64-bit variables as signed ones."""

    def holds(self, call: CallInfo, address: int, cmp: int, value: int) -> bool:
        signed = call._replace(dtype=DTYPES["int64"]) if call.dtype.size == 8 else call
        return super().holds(signed, address, cmp, value)
