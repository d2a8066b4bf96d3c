"""Turns a generated program's transfers, atomics and local accesses into the steps of a plan."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from shmemtest.api import Callers, View
from shmemtest.fuzz.contents import Piece, first_contents
from shmemtest.fuzz.happens_before import RAN, VariableAccess
from shmemtest.fuzz.program import GETS, Operation, Place
from shmemtest.fuzz.storage import Storage
from shmemtest.fuzz.writer import Writer
from shmemtest.plan.dtypes import DTYPES, signed
from shmemtest.plan.patterns import NOISE, as_array
from shmemtest.plan.routines import FAMILIES
from shmemtest.plan.values import COMBINE

_RULES = {
    "put": "RMA-1", "p": "RMA-1", "get": "RMA-4", "g": "RMA-4", "put_nbi": "RMA-5",
    "get_nbi": "RMA-5", "iput": "RMA-7", "iget": "RMA-7", "tile_put": "TILE-1",
    "tile_get": "TILE-2", "put_signal": "SIG-1", "put_signal_nbi": "SIG-1",
}  # fmt: skip
_COMMUTING = ("add", "and", "or", "xor")
_CONTIGUOUS = ("put", "put_nbi", "get", "get_nbi", "put_signal", "put_signal_nbi")
_SHARED_SIGNAL = -3  # the model's variable for the signal that is used again and again


def repeated(callers: Callers, rounds: int) -> AbstractContextManager[View | None]:
    """A loop, unless it would have just one round."""
    return callers.repeat(rounds) if rounds > 1 else nullcontext()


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
        self._shared_signal: View | None = None
        self.signal_values: dict[tuple[View, int], int] = {}  # by signal and PE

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
        if op.elements and self.storage.has(op.dest.variable):
            self.overwrite(op, [op.pe % self.plan.pes], op.dest, NOISE)

    def overwrite(self, op: Operation, pes: Sequence[int], place: Place, fill: Any) -> None:
        memory, private = self.storage[place.variable], self.writer.space("private")
        new = self.plan.buffer("new", op.dtype, op.elements, space=private, fill=fill)
        self.storage.keyed(new, -1, op.number)
        for pe in pes:
            writes = [access(place, op.elements, pe, "write", "local")]
            self.model.order(op, pe, writes)
            self.writer.on[pe].overwrite(memory.at(place.start, op.elements), new)
            self.model.note(pe, writes)
            memory.contents.write(pe, place.start, [first_contents(new, pe)], "API-2")

    def move(self, op: Operation) -> None:
        """Makes a transfer; or as a burst, one for each row."""
        assert op.dest and op.source
        writer, call, family, rule = self.writer, op.call, FAMILIES[op.call], _RULES[op.call]
        as_bytes = op.untyped or not writer.offers(call, op.dtype)
        untyped = as_bytes and call in _CONTIGUOUS and writer.offers(call, "mem")
        dtype, count, signals = "mem" if untyped else op.dtype, op.length, family.kind == "signal"
        if not (writer.offers(call, dtype) and writer.owes(rule)):
            return
        if signals and not self._can_signal(op):
            return
        (pe, peer), gets = self.pe_and_peer(op), call in GETS
        ctx, later = writer.context_number(op, call, dtype), family.nbi or family.tiled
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
        callers, handle, rank = writer.on[pe], writer.context(pe, ctx), writer.rank(pe, ctx, peer)
        if target is None:
            got = callers.g(source, rank, ctx=handle)
            self.plan.expect(got, on=pe, equals=pieces[0].values, rule=rule)
            self.model.note(pe, accesses)
            return
        dest, signalling = target.at(op.dest.start, count), self._signalling(op) if signals else ()
        with callers.repeat(count) if op.kind == "burst" else nullcontext() as row:
            if row:
                dest, source = dest[row], source[row]
            elif call == "p":
                source = source[0]
            extent = _extent(call, dest, source, dtype)
            callers.call(call, dest, source, *extent, *signalling, rank, ctx=handle, dtype=dtype)
            if row and op.noise & 0x70 == 0 and writer.offers("fence", ctx=bool(ctx)):
                callers.fence(ctx=handle)
        self.model.note(pe, accesses)
        self.model.issued(pe, ctx)
        target.contents.write(owner, op.dest.start, pieces, rule)
        if signalling:
            if family.nbi:  # until then, it need not even have begun
                self.model.quiet(pe, ctx)
            self._await_signal(signalling[0], peer)
            self.model.signalled(accesses[-1])

    burst = move

    def adds_to_signals(self) -> bool:
        return "sig_op=add" not in self.plan.contract.withheld

    def _can_signal(self, op: Operation) -> bool:
        counts = op.kind != "burst" or self.adds_to_signals()
        return bool(op.length) and counts and self.writer.offers("signal_wait_until")

    def _signalling(self, op: Operation) -> tuple[View, int, str]:
        """Returns the signal, its operand and its operator, and notes the value that they leave."""
        (pe, peer), signal_type = self.pe_and_peer(op), self.plan.contract.signal_type
        is_burst, is_shared = op.kind == "burst", op.noise & 8
        if is_shared:  # its owner must have seen the last value
            signal = self._shared_signal = self._shared_signal or self.writer.word(signal_type)
            self.model.order(op, pe, [_of_shared_signal(peer, "write")])
        else:
            signal = self.writer.word(signal_type)
        old = self.signal_values.get((signal, peer), 0)
        value = op.noise >> (56 if is_burst or is_shared else 34) | 1
        if is_burst or (op.noise & 2 and self.adds_to_signals()):
            self.signal_values[signal, peer] = old + value * (op.rounds if is_burst else 1)
            return signal, value, "add"
        self.signal_values[signal, peer] = value = value + (value == old)
        return signal, value, "set"

    def _await_signal(self, signal: View, pe: int) -> None:
        self.writer.on[pe].signal_wait_until(signal, "eq", self.signal_values[signal, pe])
        if signal is self._shared_signal:
            self.model.note(pe, [_of_shared_signal(pe, "read")])

    def atomic(self, op: Operation) -> None:
        """Makes an atomic. It has several rounds only if it is a fetch, an add, an inc or a xor."""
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
            new, operands = old + as_array(op.rounds * (effect == "inc"), kind), []
        elif effect == "add":
            new = old + value * as_array(op.rounds, kind)
        elif effect in _COMMUTING:
            new = COMBINE[effect](old, value) if op.rounds % 2 else old
        fetches, ctx = bool(family.nbi or family.result), writer.context_number(op, call, op.dtype)
        does = "read" if effect == "fetch" else "write"
        if not fetches and effect in ("inc", *_COMMUTING):
            does = "add" if effect == "inc" else effect
        ends = "pending" if family.nbi else "blocking" if fetches else "atomic"
        accesses = [access(op.dest, 1, peer, does, ends, ctx)]
        self.model.order(op, pe, accesses)
        callers, handle = writer.on[pe], writer.context(pe, ctx)
        found = self.plan.register(op.dtype, op.rounds, name="fetched") if fetches else None
        with repeated(callers, op.rounds) as turn:
            into = found and found[turn or 0]
            arguments = (memory.view[op.dest.start], *operands, writer.rank(pe, ctx, peer))
            if family.nbi:
                callers.call(call, into, *arguments, ctx=handle)
            else:
                callers.call(call, *arguments, ctx=handle, into=into)
        self.model.note(pe, accesses)
        if found and (op.rounds == 1 or effect == "fetch"):  # else they may come in any order
            rule = "AMO-4" if family.nbi else "AMO-2"
            self.plan.expect(found, on=pe, equals=old, rule=rule)
        if effect != "fetch":
            memory.contents.write(peer, op.dest.start, [Piece(1, value=new)], "AMO-2")

    def order(self, op: Operation) -> None:
        """Adds a fence or quiet that nothing needs, since it may change the library's state."""
        if self.writer.offers(op.call):
            pe, ctx = self.pe_and_peer(op)[0], self.writer.context_number(op, op.call)
            self.writer.context(pe, ctx)  # made before the loop
            sync = self.model.fence if op.call == "fence" else self.model.quiet
            with repeated(self.writer.on[pe], op.rounds):
                sync(pe, ctx)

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


def _extent(call: str, dest: View, source: View, dtype: str) -> list[int]:
    """Returns the arguments that say how much a transfer moves."""
    if call == "p" or FAMILIES[call].tiled:
        return []
    if call in ("iput", "iget"):
        return [dest.strides[0], source.strides[0], dest.size]
    return [dest.nbytes // DTYPES[dtype].size]


def _of_shared_signal(owner: int, effect: str) -> VariableAccess:
    return VariableAccess(_SHARED_SIGNAL, owner, 0, 1, effect, "local", RAN)


def _operand(op: Operation) -> int | float:
    """Returns an operand of any width and sign that is far from overflowing a signed word."""
    kind = DTYPES[op.dtype]
    if kind.digits:
        return ((op.noise >> 64 - kind.digits) | 1) / 8
    bits, edge = 8 * kind.size, op.noise >> 4 & 7
    if op.rounds > 1 and atomic_effect(op.call) == "add":
        return op.noise >> 54 | 1
    if edge == 0:
        return (1, -1, 0, 1 << bits // 2)[op.noise >> 8 & 3]
    if kind.signed and atomic_effect(op.call) == "add":
        return signed(op.noise) >> 64 - bits + 10
    return op.noise
