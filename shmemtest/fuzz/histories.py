"""Draws the kinds of operation that give objects a history: blocks, contexts, teams and locks."""

from collections.abc import Callable
from typing import Any

from shmemtest.fuzz.echoes import Echoes
from shmemtest.fuzz.kinds import ATOMICS
from shmemtest.fuzz.program import (
    ALLOCATORS,
    BYTES,
    RESIDENT,
    TEAM_CONTEXT,
    Members,
    Place,
    Variable,
)

_SLOTS = 6  # so many objects of one kind may be alive
_RESIDENT_TYPES = ("long", "mem", "int", "uint8", "ulong", "double")
_MOST_BLOCK_BYTES = 1 << 18
_QUESTIONS = ("team_my_pe", "team_n_pes", "team_translate_pe")


class Histories(Echoes):
    """The objects of a program's chosen kind lie in numbered slots.

    For each kind there are three methods that take a slot: `make_`, `use_` and `release_`.
    """

    def __init__(self, program: int, group: int) -> None:
        super().__init__(program, group)
        self._alive: list[int] = []
        self._block_bytes: dict[int, int] = {}  # by slot, also once it is freed
        self._teams: dict[int, Members] = {}

    def lifetimes(self) -> None:
        """Makes objects of one kind and releases them in another order, while the rest are used."""
        rng, alive = self.rng, self._alive
        make: Callable[[int], None] = getattr(self, f"make_{self.objects}")
        use: Callable[[int], None] = getattr(self, f"use_{self.objects}")
        release: Callable[[int], None] = getattr(self, f"release_{self.objects}")
        while len(alive) < 2 or (len(alive) < self.most_alive and rng.chance(0.6)):
            alive.append(rng.pick([slot for slot in range(_SLOTS) if slot not in alive]))
            make(alive[-1])
            if rng.chance(0.6):
                use(rng.pick((alive[-1], rng.pick(alive))))
        for _ in range(rng.between(1, min(3, len(alive) - 1))):
            if rng.chance(0.5):
                use(rng.pick(alive))
            release(alive.pop(rng.between(0, len(alive) - 1)))
        if rng.chance(0.15):
            self.add("meet", rng.pick(("barrier", "sync")), members=Members())
        for slot in dict.fromkeys(rng.some(alive, 3)) if rng.chance(0.7) else ():
            use(slot)

    def changes(self) -> None:
        """Changes one object again and again: a block's size, a word, or a range of elements."""
        rng, first = self.rng, len(self.ops)
        what = self.one_of(("block", "block", "word", "word", "transfer", "signal"))
        if what == "block":
            self._change_block()
        elif what == "word":
            self._change_word()
        else:
            getattr(self, what)()
            self.echo_any(self.ops[first:], rng.between(3, 9), anchored=True)

    def _change_word(self) -> None:
        rng, word = self.rng, self.fresh(self.one_of(ATOMICS["add"]), operands="sum")
        op = self.add("atomic", "atomic_set", dest=word)
        for _ in range(rng.between(6, 20)):
            name, call = self.atomic_call()
            if op.dtype in ATOMICS[name]:
                pe = op.pe if rng.chance(0.9) else op.pe + 1
                op = self.add("atomic", call, dest=word, pe=pe, peer=op.peer, ctx=op.ctx)
        self.wrote(op, op.peer)

    def _change_block(self) -> None:
        rng = self.rng
        slot = rng.between(0, 1)
        if slot not in self._block_bytes:
            self.make_block(slot)
        for _ in range(rng.between(2, 5)):
            self._resize(slot, "heap", "realloc", self._block_bytes[slot])
            if rng.chance(0.4):
                self.use_block(slot)

    def wear(self) -> None:
        """Repeats a call that is no transfer, so that what follows meets a library in mid-life."""
        rng, what = self.rng, self.one_of(("order", "meet", "collective", "cycle", "cycle"))
        rounds = rng.near(rng.pick((8, 10, 12, 16) if what == "order" else (3, 4, 5, 6, 7, 8)))
        self.nbytes += rounds * (16 if what == "order" else 1 << 12)
        if what == "collective":
            self._pinning(rng.pick((self.collective, self.reduce)), elements=rng.between(0, 9))
            last = max(n for n, op in enumerate(self.ops) if op.kind == what)
            self.ops[last] = self.ops[last]._replace(rounds=rounds)
        elif what == "cycle":
            call = rng.pick(("malloc", "ctx_create", "team_split_strided"))
            self.add(
                what, call, rounds=rounds, elements=self.elements("mem"), ctx=rng.between(1, 3)
            )
        else:
            calls = ("fence", "quiet") if what == "order" else ("barrier", "sync")
            self.add(what, rng.pick(calls), rounds=rounds)

    def backlog(self) -> None:
        """One PE falls far behind, and has much in flight when it comes to a barrier."""
        rng, pe, first = self.rng, self.any_pe(), len(self.written)
        self.add("late", rng.pick(("sleep", "poll")), pe=pe, rounds=rng.near(10))
        band, self.band = self.band, rng.between(16, 19)
        for _ in range(rng.between(2, 6)):
            self._pinning(lambda: self.move(rng.pick(("put_nbi", "put", "get_nbi"))), pe=pe)
        self.band = band
        self.add("meet", "barrier", members=Members(active_set=rng.chance(0.3)))
        for written in reversed(self.written[first:]):
            self.watch(written)

    def _pinning(self, draw: Callable[[], None], **fields: Any) -> None:
        self.pinned = fields
        draw()
        self.pinned = {}

    def _one_sided(self) -> None:
        self.rng.pick((self.transfer, self.transfer, self.transfer, self.single, self.atomic))()

    # Blocks

    def _block(self, slot: int) -> Variable:
        return Variable(10 * self.base + RESIDENT + slot, _RESIDENT_TYPES[slot], "block")

    def _resize(self, slot: int, kind: str, call: str, like: int) -> None:
        """Gives a block a size that is near `like` bytes, or twice or half that; or any size."""
        rng, block = self.rng, self._block(slot)
        near = (like, like, like + 8, like - 8, like + like // 2, 2 * like, 3 * like, like // 2)
        nbytes = rng.pick(near) if like and rng.chance(0.8) else self.elements("mem")
        count = max(1, min(nbytes, _MOST_BLOCK_BYTES) // BYTES[block.dtype])
        self._block_bytes.pop(slot, None)  # the latest goes last
        self._block_bytes[slot] = count * BYTES[block.dtype]
        self.nbytes += 2 * self._block_bytes[slot]
        self.add(kind, call, dest=Place(block), elements=count)

    def make_block(self, slot: int) -> None:
        sizes = list(self._block_bytes.values()) or [0]
        like = self.rng.pick((sizes[-1], sizes[-1], sum(sizes[-2:]), self.rng.pick(sizes)))
        self._resize(slot, "allocate", self.one_of(ALLOCATORS), like)

    def use_block(self, slot: int) -> None:
        rng, block = self.rng, self._block(slot)
        length = self._block_bytes[slot] // BYTES[block.dtype]
        if rng.chance(0.1):
            self.add("refusal", rng.pick(("malloc", "realloc")), dest=Place(block))
        count = rng.pick((length, min(length, rng.between(1, 9))))
        part = Place(block, rng.pick((0, length - count)))
        other = self.fresh(block.dtype, local=True, block=False)
        call = rng.pick(("put", "put_nbi", "get"))
        dest, source = (other, part) if call == "get" else (part, other)
        self.add("move", call, dest=dest, source=source, elements=count)

    def release_block(self, slot: int) -> None:
        self._block_bytes[slot] = self._block_bytes.pop(slot)
        self.add("heap", "free", dest=Place(self._block(slot)))

    # Contexts, all of one PE

    def make_context(self, slot: int) -> None:
        self.add("create", "ctx_create", pe=self.first, ctx=1 + slot)

    def use_context(self, slot: int) -> None:
        self._pinning(self._one_sided, pe=self.first, ctx=1 + slot)

    def release_context(self, slot: int) -> None:
        self.add("retire", "ctx_destroy", pe=self.first, ctx=1 + slot)

    # Teams

    def make_team(self, slot: int) -> None:
        members = self.rng.pick(
            (Members(), self.rng.pick(self.pool), self.members_like(self.pool[0]))
        )
        members = members._replace(active_set=False, copy=1 + slot, nested=self.rng.chance(0.3))
        self._teams[slot] = members
        self.add("create", "team_split_strided", members=members)

    def use_team(self, slot: int) -> None:
        rng, members = self.rng, self._teams[slot]
        what = rng.pick(("ask", "ask", "meet", "collective", "reduce", "context"))
        if what == "ask":
            self.add("ask", rng.pick(_QUESTIONS), members=members)
        elif what == "meet":
            self.add("meet", "sync", members=members)
        elif what == "context":
            pe, peer = members.first, members.first + members.stride
            self._pinning(self._one_sided, members=members, ctx=TEAM_CONTEXT, pe=pe, peer=peer)
            if rng.chance(0.5):  # the team's context comes and goes among the world's
                self._pinning(self._one_sided, pe=pe, ctx=rng.between(1, 2))
                ctx = rng.pick((1, 2, TEAM_CONTEXT + members.copy))
                self.add("retire", "ctx_destroy", pe=pe, ctx=ctx)
        else:
            self._pinning(getattr(self, what), members=members)

    def release_team(self, slot: int) -> None:
        self.add("retire", "team_destroy", members=self._teams[slot])

    # Locks, all held by one PE

    def _lock(self, slot: int) -> Place:
        return Place(Variable(10 * self.base, "long", "static" if self.static else "heap"), slot)

    def make_lock(self, slot: int) -> None:
        call = self.rng.pick(("set_lock", "set_lock", "test_lock"))
        self.add("lock", call, pe=self.first, dest=self._lock(slot))

    def use_lock(self, slot: int) -> None:
        self.add("try_lock", "test_lock", pe=self.first + 1, dest=self._lock(slot))

    def release_lock(self, slot: int) -> None:
        self.add("unlock", "clear_lock", dest=self._lock(slot))
        if self.rng.chance(0.5):  # it must be free now
            self.add("lock", "set_lock", pe=self.first + 1, dest=self._lock(slot))
            self.add("unlock", "clear_lock", dest=self._lock(slot))
