"""The reference library's waits, tests and locks."""

from collections.abc import Callable, Sequence

from shmemtest.backends.python.interpreter import COMPARISONS
from shmemtest.backends.reference.core import CallInfo
from shmemtest.backends.reference.fabric import Blocking, Misuse
from shmemtest.backends.reference.memory import Region
from shmemtest.backends.reference.one_sided import SIGNAL_BYTES, OneSidedRoutines

_SIZE_MAX = -1
_TICKET = 1 << 32  # a lock counts tickets given out in its high half, and served in its low half


class Waiting(OneSidedRoutines):
    """The routines that wait for, or test, variables in the caller's own memory; and locks."""

    def holds(self, call: CallInfo, address: int, cmp: int, value: int) -> bool:
        size = call.dtype.size
        bias = call.dtype.signed << 8 * size - 1  # flipping the sign bit keeps signed order
        return COMPARISONS[cmp](self.memory.load(address, size) ^ bias, value ^ bias)

    def test(self, call: CallInfo, ivar: int, cmp: int, value: int) -> int:
        if holds := self.holds(call, ivar, cmp, value):
            self.fabric.watched(Region(ivar, call.dtype.size))
        return holds

    def wait_until(self, call: CallInfo, ivar: int, cmp: int, value: int) -> Blocking[None]:
        while not self.test(call, ivar, cmp, value):
            yield lambda: self.holds(call, ivar, cmp, value)

    def signal_fetch(self, call: CallInfo, address: int) -> int:
        seen = self.memory.load(address, SIGNAL_BYTES)
        self.fabric.watched(Region(address, SIGNAL_BYTES))
        return seen

    def signal_wait_until(
        self, call: CallInfo, address: int, cmp: int, value: int
    ) -> Blocking[int]:
        compare, load, wanted = COMPARISONS[cmp], self.memory.load, value % (1 << 64)
        while not compare(seen := load(address, SIGNAL_BYTES), wanted):
            yield lambda: compare(load(address, SIGNAL_BYTES), wanted)
        self.fabric.watched(Region(address, SIGNAL_BYTES))
        return seen

    def included(self, count: int, status: int) -> Sequence[int]:
        return [i for i in range(count) if not status or not self.fabric.load(status + 4 * i, 4)]

    def wanted(self, call: CallInfo, value: int, index: int) -> int:
        if not call.routine.traits.vector:
            return value
        return self.fabric.load(value + index * call.dtype.size, call.dtype.size)

    def watch_many(self, call: CallInfo, ivars: int, count: int, *operands: int) -> Blocking[int]:
        """Implement the all, any and some forms of both wait and test."""
        *indices, status, cmp, value = operands
        size, included = call.dtype.size, self.included(count, status)
        wanted = {i: self.wanted(call, value, i) for i in included}
        needed = len(included) if call.op == "all" else min(1, len(included))

        def qualifying() -> list[int]:
            return [i for i in included if self.holds(call, ivars + i * size, cmp, wanted[i])]

        while len(found := qualifying()) < needed:
            if not call.routine.traits.waits:
                return _SIZE_MAX if call.op == "any" else 0
            yield lambda: len(qualifying()) >= needed
        if call.op == "any" and found:
            found = [self.pick(found)]
        elif call.op == "some" and call.routine.traits.waits and found:
            found = self.pick_some(found)
        for index in found:
            self.fabric.watched(Region(ivars + index * size, size))
        if call.op == "some":
            for place, index in enumerate(self.fabric.in_any_order(found)):
                self.fabric.store(indices[0] + 8 * place, 8, index)
        return {"all": 1, "any": found[0] if found else _SIZE_MAX, "some": len(found)}[call.op]

    def pick(self, indices: Sequence[int]) -> int:
        return self.fabric.any_of(indices)

    def pick_some(self, indices: list[int]) -> list[int]:
        """Return the indices that a wait reports. Unlike a test, it may leave some out."""
        return indices

    # A ticket lock, kept on PE 0

    def change_lock(self, call: CallInfo, lock: int, change: Callable[[int], int]) -> int:
        word = self.target(call, 0, Region(lock, 8))
        return self.fabric.atomic(self.channel(call), self.update(word, "lock", change))

    def set_lock(self, call: CallInfo, lock: int) -> Blocking[None]:
        ticket = self.change_lock(call, lock, lambda old: old + _TICKET) // _TICKET
        word = self.on(0, Region(lock, 8))
        yield lambda: self.memory.load(word.address, 8) % _TICKET == ticket
        self.fabric.watched(word)

    def test_lock(self, call: CallInfo, lock: int) -> int:
        return self.change_lock(call, lock, lambda old: old or _TICKET) != 0

    def clear_lock(self, call: CallInfo, lock: int) -> None:
        self.complete(self.channel(call))
        self.release_lock(call, lock)

    def release_lock(self, call: CallInfo, lock: int) -> None:
        def serve_next(old: int) -> int:
            given, served = divmod(old, _TICKET)
            return old + 1 if served + 1 < given else 0

        if not self.change_lock(call, lock, serve_next):
            raise Misuse("nobody holds the lock (LOCK-4)")
