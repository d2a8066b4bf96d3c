"""The reference library's puts, gets, signals, atomics and their ordering."""

import operator
from collections.abc import Callable

import numpy as np

from shmemtest.backends.reference.core import CallInfo, ContextState, Core
from shmemtest.backends.reference.fabric import Misuse, Update
from shmemtest.backends.reference.memory import Region
from shmemtest.plan.memory import MAX_DIMENSIONS, Tile
from shmemtest.plan.routines import CONSTANTS

SIGNAL_BYTES = 8
_ATOMICS: dict[str, Callable[..., int]] = {
    "fetch": lambda old: old,
    "set": lambda old, value: value,
    "swap": lambda old, value: value,
    "compare_swap": lambda old, cond, value: value if old == cond else old,
    "inc": lambda old: old + 1,
    "add": operator.add,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


def strided(call: CallInfo, address: int, stride: int, count: int, block: int = 1) -> Region:
    if stride < (least := max(block, 1)):
        raise Misuse(f"a stride of {stride} is less than {least} (RMA-7)")
    if not count or not block:  # the address may then be null
        return Region(address, 0)
    return Region(address, block * call.dtype.size, (count,), (stride * call.dtype.size,))


class OneSidedRoutines(Core):
    """The routines that act on another PE's memory without its taking part."""

    def send(
        self, call: CallInfo, dest: Region, source: Region, pe: int, signal: Update | None = None
    ) -> None:
        """Put a region. Every kind of put passes through here."""
        self.fabric.put(self.channel(call), self.target(call, pe, dest), source, call.nbi, signal)

    def receive(self, call: CallInfo, dest: Region, source: Region, pe: int) -> None:
        """Get a region. Every kind of get passes through here."""
        self.fabric.get(self.channel(call), dest, self.target(call, pe, source), call.nbi)

    def put(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        size = count * call.dtype.size
        self.send(call, Region(dest, size), Region(source, size), pe)

    def get(self, call: CallInfo, dest: int, source: int, count: int, pe: int) -> None:
        size = count * call.dtype.size
        self.receive(call, Region(dest, size), Region(source, size), pe)

    def iput(
        self, call: CallInfo, dest: int, source: int, dst: int, sst: int, count: int, pe: int
    ) -> None:
        self.send(call, strided(call, dest, dst, count), strided(call, source, sst, count), pe)

    def iget(
        self, call: CallInfo, dest: int, source: int, dst: int, sst: int, count: int, pe: int
    ) -> None:
        self.receive(call, strided(call, dest, dst, count), strided(call, source, sst, count), pe)

    def block_regions(
        self, call: CallInfo, dest: int, source: int, *shape: int
    ) -> tuple[Region, Region]:
        dst, sst, block, count = shape
        return strided(call, dest, dst, count, block), strided(call, source, sst, count, block)

    def ibput(self, call: CallInfo, *operands: int) -> None:
        self.send(call, *self.block_regions(call, *operands[:-1]), operands[-1])

    def ibget(self, call: CallInfo, *operands: int) -> None:
        self.receive(call, *self.block_regions(call, *operands[:-1]), operands[-1])

    def p(self, call: CallInfo, dest: int, value: int, pe: int) -> None:
        there = self.target(call, pe, Region(dest, call.dtype.size))
        self.fabric.put_value(self.channel(call), there, value)

    def g(self, call: CallInfo, source: int, pe: int) -> int:
        there = self.target(call, pe, Region(source, call.dtype.size))
        return int.from_bytes(self.fabric.read(there, np.dtype("u1")).tobytes(), "little")

    # Tiles. Their rules promise nothing before a quiet, so they are non-blocking.

    def tiles(self, call: CallInfo, dest: int, source: int, tile: int) -> tuple[Region, Region]:
        words = self.memory.words[tile >> 3 : (tile >> 3) + 1 + 4 * MAX_DIMENSIONS].tolist()
        (shape, _, to, start), size = Tile.from_words(words), call.dtype.size
        dst, sst = (tuple(stride * size for stride in each) for each in (to, start))
        return Region(dest, size, shape, dst), Region(source, size, shape, sst)

    def tile_put(self, call: CallInfo, dest: int, source: int, tile: int, pe: int) -> None:
        self.send(call._replace(nbi=True), *self.tiles(call, dest, source, tile), pe)

    def tile_get(self, call: CallInfo, dest: int, source: int, tile: int, pe: int) -> None:
        self.receive(call._replace(nbi=True), *self.tiles(call, dest, source, tile), pe)

    def tile_put_add(self, call: CallInfo, dest: int, source: int, tile: int, pe: int) -> None:
        to, start = self.tiles(call, dest, source, tile)
        there, dtype = self.target(call, pe, to), call.dtype.numpy
        addends = self.fabric.read(start, dtype).copy()

        def add() -> int:
            self.memory.view(there, dtype)[...] += addends
            return 0

        self.fabric.post(self.channel(call), Update(there, "tile add", add))

    # Atomics and signals

    def update(self, word: Region, kind: str, change: Callable[..., int], *values: int) -> Update:
        memory, (address, size, _, _) = self.memory, word
        if address % size:
            raise Misuse("an atomic's target is not aligned (GEN-1)")

        def apply() -> int:
            old = memory.load(address, size)
            if (new := change(old, *values)) != old:
                memory.store(address, size, new)
            return old

        return Update(word, kind, apply)

    def atomic_update(self, call: CallInfo, dest: int, values: list[int], pe: int) -> Update:
        word = self.target(call, pe, Region(dest, call.dtype.size))
        kind = "watch" if call.op == "fetch" else "atomic"
        return self.update(word, kind, _ATOMICS[call.op], *values)

    def atomic(self, call: CallInfo, dest: int, *operands: int) -> None:
        *values, pe = operands
        self.fabric.post(self.channel(call), self.atomic_update(call, dest, values, pe))

    def fetching_atomic(self, call: CallInfo, dest: int, *operands: int) -> int:
        *values, pe = operands
        return self.fabric.atomic(self.channel(call), self.atomic_update(call, dest, values, pe))

    def fetching_atomic_nbi(self, call: CallInfo, fetch: int, dest: int, *operands: int) -> None:
        *values, pe = operands
        self.fabric.post(self.channel(call), self.atomic_update(call, dest, values, pe), fetch)

    def signal(self, call: CallInfo, address: int, value: int, sig_op: int, pe: int) -> Update:
        op = CONSTANTS["sig_op"][sig_op]
        word = self.target(call, pe, Region(address, SIGNAL_BYTES))
        return self.update(word, f"signal {op}", _ATOMICS[op], value)

    def signal_op(self, call: CallInfo, *signal: int) -> None:
        self.fabric.post(self.channel(call), self.signal(call, *signal))

    def signal_set(self, call: CallInfo, address: int, value: int, pe: int) -> None:
        self.signal_op(call, address, value, CONSTANTS["sig_op"].index("set"), pe)

    def signal_add(self, call: CallInfo, address: int, value: int, pe: int) -> None:
        self.signal_op(call, address, value, CONSTANTS["sig_op"].index("add"), pe)

    def put_signal(self, call: CallInfo, dest: int, source: int, count: int, *signal: int) -> None:
        size, update = count * call.dtype.size, self.signal(call, *signal)
        self.send(call, Region(dest, size), Region(source, size), signal[-1], update)

    # Ordering

    def fence(self, call: CallInfo) -> None:
        self.fabric.fence(self.channel(call))

    def quiet(self, call: CallInfo) -> None:
        self.complete(self.channel(call))

    def pe_quiet(self, call: CallInfo, listed: int, count: int) -> None:
        ranks = (self.fabric.load(listed + 4 * place, 4) for place in range(count))
        if call.ctx:
            self.fabric.quiet_towards(call.ctx.number, [call.ctx.team.members[r] for r in ranks])

    def ctx_session_start(
        self, call: CallInfo, ctx: ContextState | None, option: int, total: int
    ) -> None:
        """Do nothing: a session is only a hint."""

    def ctx_session_stop(self, call: CallInfo, ctx: ContextState | None) -> None:
        """Do nothing: no operation has been held back."""
