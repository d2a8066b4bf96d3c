"""Turns a generated program's transfers, atomics and local accesses into the steps of a plan."""

from contextlib import nullcontext

import numpy as np

from shmemtest.api import View
from shmemtest.fuzz.contents import Piece, first_contents
from shmemtest.fuzz.happens_before import VariableAccess
from shmemtest.fuzz.program import Operation, Place
from shmemtest.fuzz.storage import Storage
from shmemtest.fuzz.writer import Writer
from shmemtest.plan.dtypes import DTYPES, signed
from shmemtest.plan.patterns import as_array
from shmemtest.plan.routines import FAMILIES
from shmemtest.plan.values import COMBINE

_RULES = {
    "put": "RMA-1", "p": "RMA-1", "get": "RMA-4", "g": "RMA-4", "put_nbi": "RMA-5",
    "get_nbi": "RMA-5", "iput": "RMA-7", "iget": "RMA-7", "tile_put": "TILE-1",
    "tile_get": "TILE-2", "put_signal": "SIG-1", "put_signal_nbi": "SIG-1",
}  # fmt: skip
GETS = ("get", "g", "get_nbi", "iget", "tile_get")
_COMMUTING = ("add", "and", "or", "xor")


def access(
    place: Place, count: int, owner: int, effect: str, ends: str, ctx: int = 0
) -> VariableAccess:
    return VariableAccess(
        place.variable.number, owner, place.start, place.start + count, effect, ends, ctx
    )


def atomic_effect(call: str) -> str:
    """Returns what the atomic does: fetch, set, swap, compare_swap, inc, add, and, or or xor."""
    name = call.removeprefix("atomic_").removesuffix("_nbi")
    return name.removeprefix("fetch_")


class OneSidedLowering:
    """Has a method for each kind of operation, which adds nothing if the library lacks its call."""

    def __init__(self, writer: Writer, storage: Storage) -> None:
        self.writer, self.storage = writer, storage
        self.plan, self.model = writer.plan, writer.model

    def pe_and_peer(self, op: Operation) -> tuple[int, int]:
        return op.pe % self.plan.pes, op.peer % self.plan.pes

    def look(self, op: Operation) -> None:
        """Checks some elements on the PE that holds them."""
        assert op.dest
        if op.elements and self.storage.has(op.dest.variable):
            self.storage.look(op, op.pe % self.plan.pes, op.dest, op.elements)

    def store(self, op: Operation) -> None:
        """Overwrites some elements with plain stores."""
        assert op.dest
        if not (op.elements and self.storage.has(op.dest.variable)):
            return
        pe, memory = op.pe % self.plan.pes, self.storage[op.dest.variable]
        new = self.plan.buffer("new", op.dtype, op.elements, space=self.writer.space("private"))
        writes = [access(op.dest, op.elements, pe, "write", "local")]
        self.model.order(op, pe, writes)
        self.writer.on[pe].overwrite(memory.at(op.dest.start, op.elements), new)
        self.model.note(pe, writes)
        self.storage.keyed(new, -1, op.number)
        memory.contents.write(pe, op.dest.start, [first_contents(new, pe)], "API-2")

    def move(self, op: Operation) -> None:
        self._transfer(op, op.elements)

    def burst(self, op: Operation) -> None:
        self._transfer(op, op.rounds)

    def _transfer(self, op: Operation, count: int) -> None:
        assert op.dest and op.source
        writer, call, family, rule = self.writer, op.call, FAMILIES[op.call], _RULES[op.call]
        signals = family.kind == "signal"
        if not (writer.offers(call, op.dtype) and writer.owes(rule)):
            return
        if signals and not (count and writer.offers("signal_wait_until")):
            return
        (pe, peer), gets = self.pe_and_peer(op), call in GETS
        ctx, later = writer.context_number(op, call, op.dtype), family.nbi or family.tiled
        reader, owner = (peer, pe) if gets else (pe, peer)
        read = "pending" if later else "blocking" if gets else "local"
        written = "put" if not (gets or family.tiled) else "pending" if later else "local"
        accesses = []
        if call == "p":
            source = self.storage.keyed(self.plan.inputs(op.dtype, count), -1, op.number)
            pieces = [first_contents(source, pe)]
        else:
            accesses.append(access(op.source, count, reader, "read", read, ctx))
            origin = self.storage[op.source.variable]
            source = origin.at(op.source.start, count)
            pieces = origin.contents.read(reader, op.source.start, op.source.start + count)
        target = None
        if call != "g":
            accesses.append(access(op.dest, count, owner, "write", written, ctx))
            target = self.storage[op.dest.variable]
        self.model.order(op, pe, accesses)
        callers, handle = writer.on[pe], writer.context(pe, ctx)
        if target is None:
            got = callers.g(source, peer, ctx=handle)
            self.plan.expect(got, on=pe, equals=pieces[0].values, rule=rule)
            self.model.note(pe, accesses)
            return
        dest = target.at(op.dest.start, count)
        signal = writer.word(self.plan.contract.signal_type) if signals else None
        with callers.repeat(count) if op.kind == "burst" else nullcontext() as row:
            if row:
                dest, source = dest[row], source[row]
            elif call == "p":
                source = source[0]
            between = self._arguments(op, dest, source, signal)
            callers.call(call, dest, source, *between, peer, ctx=handle)
        self.model.note(pe, accesses)
        self.model.issued(pe, ctx)
        target.contents.write(owner, op.dest.start, pieces, rule)
        if signal:
            if family.nbi:  # until then, it need not even have begun
                self.model.quiet(pe, ctx)
            writer.on[peer].signal_wait_until(signal, "ne", 0)
            self.plan.expect(signal, on=peer, equals=_signal_value(op), rule="SIG-4")
            self.model.signalled(accesses[-1])

    def _arguments(
        self, op: Operation, dest: View, source: View, signal: View | None
    ) -> list[object]:
        if op.call == "p" or FAMILIES[op.call].tiled:
            return []
        if op.call in ("iput", "iget"):
            return [dest.strides[0], source.strides[0], dest.size]
        adds = op.noise & 2 and "sig_op=add" not in self.plan.contract.withheld
        signalling = [signal, _signal_value(op), "add" if adds else "set"]
        return [dest.size, *(signalling if signal else ())]

    def atomic(self, op: Operation) -> None:
        assert op.dest
        writer, call, family = self.writer, op.call, FAMILIES[op.call]
        if not writer.offers(call, op.dtype):
            return
        (pe, peer), effect = self.pe_and_peer(op), atomic_effect(call)
        memory, kind = self.storage[op.dest.variable], self.plan.dtype(op.dtype)
        old, value = memory.contents.element(peer, op.dest.start), as_array(_operand(op), kind)
        if effect in ("inc", "add") and kind.signed and abs(int(old[0])) >> 8 * kind.size - 2:
            return  # it might overflow
        new, operands = value, [value]
        if effect == "compare_swap":
            near_miss = old ^ as_array(1 << (op.noise >> 8) % (8 * kind.size), kind)
            new, operands = (value, [old, value]) if op.noise & 3 else (old, [near_miss, value])
        elif effect in ("fetch", "inc"):
            new, operands = old + (effect == "inc"), []
        elif effect in _COMMUTING:
            new = COMBINE.get(effect, np.add)(old, value)
        fetches, ctx = bool(family.nbi or family.result), writer.context_number(op, call, op.dtype)
        does = "read" if effect == "fetch" else "write"
        if not fetches and effect in ("inc", *_COMMUTING):
            does = "add" if effect == "inc" else effect
        ends = "pending" if family.nbi else "blocking" if fetches else "atomic"
        accesses = [access(op.dest, 1, peer, does, ends, ctx)]
        self.model.order(op, pe, accesses)
        found = [self.plan.register(op.dtype, name="fetched")] if family.nbi else []
        arguments = (*found, memory.view[op.dest.start], *operands, peer)
        found.append(writer.on[pe].call(call, *arguments, ctx=writer.context(pe, ctx)))
        self.model.note(pe, accesses)
        if fetches:
            self.plan.expect(found[0], on=pe, equals=old, rule="AMO-4" if family.nbi else "AMO-2")
        if effect != "fetch":
            memory.contents.write(peer, op.dest.start, [Piece(1, value=new)], "AMO-2")

    def order(self, op: Operation) -> None:
        """Adds a fence or quiet that nothing needs, since it may change the library's state."""
        if self.writer.offers(op.call):
            ctx = self.writer.context_number(op, op.call)
            sync = self.model.fence if op.call == "fence" else self.model.quiet
            sync(self.pe_and_peer(op)[0], ctx)

    def late(self, op: Operation) -> None:
        """Holds one PE back, asleep or busy in the library."""
        pe, peer = self.pe_and_peer(op)
        callers = self.writer.on[pe]
        if op.call == "sleep" or not self.writer.offers("g", "long"):
            callers.delay(2 * op.rounds)
            return
        word = self.writer.word("long")
        polls = op.noise & 1 and self.writer.offers("test", "long")
        with callers.repeat(op.rounds):
            found = callers.test(word, "ne", 0) if polls else callers.g(word, peer)
        self.plan.expect(found, on=pe, equals=0, rule="WAIT-1" if polls else "RMA-4")

    def allocate(self, op: Operation) -> None:
        for place in op.places:
            self.storage[place.variable]  # its first use allocates it

    def heap(self, op: Operation) -> None:
        assert op.dest
        self.storage.release(op, op.dest.variable, op.call)


def _signal_value(op: Operation) -> int:
    return op.noise >> 34 | 1


def _operand(op: Operation) -> int | float:
    """Returns an operand of any width and sign that is far from overflowing a signed word."""
    kind = DTYPES[op.dtype]
    if kind.digits:
        return ((op.noise >> 64 - kind.digits) | 1) / 8
    bits, edge = 8 * kind.size, op.noise >> 4 & 7
    if edge == 0:
        return (1, -1, 0, 1 << bits // 2)[op.noise >> 8 & 3]
    if kind.signed and atomic_effect(op.call) == "add":
        return signed(op.noise) >> 64 - bits + 10
    return op.noise
