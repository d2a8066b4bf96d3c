"""Turns a generated program's collectives, contended atomics and locks into a plan's steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shmemtest.api import Among, Callers, Serial, Team, View
from shmemtest.fuzz.contents import Piece
from shmemtest.fuzz.happens_before import DEFAULT, RAN, Known, VariableAccess
from shmemtest.fuzz.objects import ObjectLowering
from shmemtest.fuzz.one_sided import access, atomic_effect, repeated
from shmemtest.fuzz.program import TEAM_CONTEXT, Operation
from shmemtest.fuzz.storage import Storage
from shmemtest.fuzz.writer import Writer
from shmemtest.plan.routines import FAMILIES

_RULES = {
    "broadcast": "COL-10", "fcollect": "COL-12", "collect": "COL-12", "alltoall": "COL-13",
    "alltoalls": "COL-14", "tile_broadcast": "TILE-3", "tile_allgather": "TILE-4",
}  # fmt: skip
_PSYNC = -1  # the model's variable for the pSync that collectives may share, on all PEs as one
_LOCKS, _CONTENDERS, _HELD_US = 6, 30, 300


class Lowering(ObjectLowering):
    """Adds the operations that several PEs take part in, and so can write a whole program."""

    def __init__(self, writer: Writer, storage: Storage) -> None:
        super().__init__(writer, storage)
        self._psync: View | None = None
        self._locks: View | None = None
        self._holders: dict[int, int] = {}
        self._released: dict[int, Known] = {}

    def write(self, ops: Sequence[Operation]) -> None:
        for op in ops:
            self.plan._operation = op.number
            getattr(self, op.kind)(op)
        self.plan._operation = None
        if ops:
            for number in list(self._holders):
                self._release(ops[-1], number)
            self.storage.finish(ops[-1])
        for (signal, pe), value in self.signal_values.items():
            self.plan.expect(signal, on=pe, equals=value, rule="SIG-4")
        self.writer.finish()

    def meet(self, op: Operation) -> None:
        writer, complete = self.writer, op.call == "barrier"
        pes = writer.meet(op, (), complete=complete)  # this makes the team, before any loop
        if op.rounds > 1 and writer.alone:
            with writer.everyone.only(pes).repeat(op.rounds - 1):
                writer.meet(op, (), complete=complete)
        self.model.met(pes, complete=complete)

    # Collectives

    def _offered(self, op: Operation, as_set: bool) -> bool:
        if not as_set:
            return self.writer.offers(op.call, op.dtype)
        bits = f"bits{8 * self.plan.dtype(op.dtype).size}"
        dtype = op.dtype if op.call.endswith("_reduce") else bits
        return f"set_{op.call}" in FAMILIES and self.writer.offers(f"set_{op.call}", dtype)

    def collective(self, op: Operation) -> None:
        assert op.dest and op.source
        writer, key = self.writer, self.writer.team_key(op.members)
        rule = _RULES.get(op.call, "RED-2" if op.dest == op.source else "RED-1")
        if key is None or not self._offered(op, key.as_set):
            return
        if not writer.owes(rule := "COL-11" if key.as_set and op.call == "broadcast" else rule):
            return
        team, count = writer.team(key), op.elements
        target, origin = self.storage[op.dest.variable], self.storage[op.source.variable]
        reduces = count and op.call.endswith("_reduce")
        if reduces and not all(self.storage.holds_operands(op, pe) for pe in team):
            self.overwrite(op, team.members, op.source, self.storage.operands(op))
        root, counts = op.peer % len(team), _counts(op, team)
        sent = count * (len(team) if op.call.startswith("alltoall") else 1)
        results = {pe: self._received(op, team, pe, counts) for pe in team}
        received = max(sum(piece.length for piece in pieces) for pieces in results.values())
        if op.call.endswith("broadcast") and not self._writes_root(op, team):
            received, results[team[root]] = count, []

        def accesses(pe: int, ends: str) -> list[VariableAccess]:
            assert op.dest and op.source
            own = [
                access(op.source, sent, pe, "read", ends),
                access(op.dest, received, pe, "write", ends),
            ]
            if shares_psync:
                own.append(VariableAccess(_PSYNC, 0, 0, 1, "write", ends))
            return own

        # Before any member enters, the buffers of all must be ready.
        shares_psync = bool(team.is_active_set and op.noise & 4)
        everywhere = [each for pe in team for each in accesses(pe, "blocking")]
        way = "sync" if op.handover.way == "sync" else "barrier"
        for pe in team:
            self.model.order(op, pe, everywhere, way)
        if shares_psync:
            self._psync = self._psync or self.plan.psync()
        dest, source = target.at(op.dest.start, received), origin.at(op.source.start, sent)
        arguments: dict[str, tuple[Any, ...]] = {
            "broadcast": (count, root),
            "collect": (counts.get,),
            "alltoalls": (dest.strides[0], source.strides[0], count),
            "tile_broadcast": (root,),
            "tile_allgather": (),
        }
        rest, psync = arguments.get(op.call, (count,)), self._psync if shares_psync else None
        members, rounds = writer.everyone.only(team), 1 if op.dest == op.source else op.rounds
        with repeated(members, rounds) as turn:
            if turn:
                members.sync(team)
            members.call(op.call, team, dest, source, *rest, psync=psync)
        for pe, pieces in results.items():
            self.model.note(pe, accesses(pe, "local"))
            target.contents.write(pe, op.dest.start, pieces, rule)

    def _writes_root(self, op: Operation, team: Team) -> bool:
        tiled = FAMILIES[op.call].tiled
        return self.plan.contract.tile_writes_root if tiled else not team.is_active_set

    def _received(self, op: Operation, team: Team, pe: int, counts: dict[int, int]) -> list[Piece]:
        assert op.source
        contents, start = self.storage[op.source.variable].contents, op.source.start
        if op.call.endswith("_reduce"):  # each member's source is one piece, made for it
            sent = (contents.read(each, start, start + op.elements) for each in team)
            parts = tuple(piece.parts[0] for pieces in sent for piece in pieces)
            return [Piece(op.elements, "", parts, FAMILIES[op.call].op)] if op.elements else []
        if op.call.startswith("alltoall"):
            start += team.rank(pe) * op.elements
        senders = [team[op.peer % len(team)]] if op.call.endswith("broadcast") else team
        return [
            piece for each in senders for piece in contents.read(each, start, start + counts[each])
        ]

    # Contention

    def _contenders(self, op: Operation) -> tuple[Callers, int]:
        """Syncs the PEs that will race. Returns them, and the one that holds the word."""
        members = op.members.among(self.plan.pes)[:_CONTENDERS]
        self.model.met(self.writer.meet(op, members, complete=False), complete=False)
        return self.writer.everyone.only(members), members[op.peer % len(members)]

    def _context_of_all(self, op: Operation, dtype: str) -> int:
        return DEFAULT if op.ctx == TEAM_CONTEXT else self.writer.context_number(op, op.call, dtype)

    def contend_signal(self, op: Operation) -> None:
        """Has several PEs add to one signal at once, and checks that no update is lost."""
        writer, plan, rounds = self.writer, self.plan, op.rounds
        dtype = "int" if op.call.startswith("put") else ""
        if not (writer.offers(op.call, dtype) and self.adds_to_signals()):
            return
        callers, home = self._contenders(op)
        signal, step = writer.word(plan.contract.signal_type, name="signal"), op.noise >> 54 | 1
        ctx = self._context_of_all(op, dtype)
        if dtype:
            source = self.storage.keyed(plan.source(dtype, (rounds, 1)), -1, op.number)
            dest = self.storage.keyed(
                plan.dest(dtype, (len(callers.pes), rounds, 1)), -2, op.number
            )
        for rank, pe in enumerate(callers.pes):
            handle = writer.context(pe, ctx)
            with writer.on[pe].repeat(rounds) as turn:
                data = (dest[rank][turn], source[turn], 1) if dtype else ()
                operator = () if op.call == "signal_add" else ("add",)
                writer.on[pe].call(op.call, *data, signal, step, *operator, home, ctx=handle)
            self.model.issued(pe, ctx)
            if dtype:
                plan.expect(dest[rank], on=home, equals=source.of(pe), rule="SIG-3")
        self.signal_values[signal, home] = step * rounds * len(callers.pes)

    def contend(self, op: Operation) -> None:
        """Has several PEs update one word at once, and checks that no update is lost."""
        assert op.dest
        plan, effect, family = self.plan, atomic_effect(op.call), FAMILIES[op.call]
        if effect == "fetch" or not self.writer.offers(op.call, op.dtype):
            return
        variable, rounds, bits = op.dest.variable, op.rounds, 8 * plan.dtype(op.dtype).size
        space, name = self.writer.space(variable.space), f"word{variable.number}"
        word = plan.buffer(name, op.dtype, (), space=space, offset=variable.offset, fill=0)
        callers, home = self._contenders(op)
        ctx = self._context_of_all(op, op.dtype)
        found = plan.register(op.dtype, rounds, name="fetched")
        step = op.noise % (1 << bits - 20) | 1 if effect == "add" else 1
        values = self.storage.keyed(plan.inputs(op.dtype, rounds), -1, op.number)
        for rank, pe in enumerate(callers.pes):
            race = _Race(self.writer.on[pe], word, home, self.writer.context(pe, ctx))
            with race.callers.repeat(rounds) as turn:
                if effect == "compare_swap":
                    race.count_by_swapping(op.call, found[turn])
                elif effect in ("and", "or"):
                    race.flip(op.call, 1 << rank, found[turn])
                else:
                    operands = {"inc": [], "add": [step]}.get(effect, [values[turn]])
                    race.call(op.call, *operands, into=found[turn])
            self.model.issued(pe, ctx)
        members = callers.pes
        if effect in ("and", "or"):
            mine = 0 if effect == "and" else 1
            plan.expect(
                found, on=members, equals=lambda pe: mine << members.index(pe), rule="AMO-1"
            )
            plan.expect(word, on=home, equals=0, rule="AMO-1")
        elif family.nbi or family.result:
            serial = (
                Serial(effect, values, 0, home)
                if effect in ("swap", "xor")
                else Serial("sum", step, 0, home)
            )
            plan.expect_that(serial, word, found, on=members, rule="AMO-1")
        elif effect == "set":
            every = np.concatenate([values.of(pe).array() for pe in members]).tolist()
            plan.expect_that(Among("the word", every), word, on=home, rule="AMO-1")
        else:
            xor = np.bitwise_xor.reduce([values.of(pe).array() for pe in members], axis=None)
            total = xor if effect == "xor" else step * rounds * len(members)
            plan.expect(word, on=home, equals=total, rule="AMO-1")

    # Locks. In the model, taking one writes it, and finding it held reads it.

    def _lock(self, op: Operation) -> View:
        assert op.dest
        if self._locks is None:
            space = self.writer.space(op.dest.variable.space)
            self._locks = self.plan.buffer("lock", "long", _LOCKS, space=space, fill=0)
            self.plan.ignore(self._locks)
        return self._locks

    def _touch(self, op: Operation, number: int, pe: int, effect: str) -> list[VariableAccess]:
        """Makes `pe` wait for the lock's earlier users, by a flag that completes nothing."""
        accesses = [VariableAccess(_PSYNC - 1, 0, number, number + 1, effect, "local", RAN)]
        self.model.order(op, pe, accesses, "wait_until")
        return accesses

    def _release(self, op: Operation, number: int) -> None:
        if (pe := self._holders.pop(number, None)) is not None:
            assert self._locks
            self._touch(op, number, pe, "write")
            self.writer.on[pe].clear_lock(self._locks[number])
            self.model.completed(pe, DEFAULT)
            self._released[number] = self.model.knowledge(pe)
            self.model.issued(pe, DEFAULT)

    def _has_locks(self) -> bool:
        return self.writer.on_host and self.writer.offers("set_lock")

    def lock(self, op: Operation) -> None:
        assert op.dest
        pe, number = self.pe_and_peer(op)[0], op.dest.start
        if not self._has_locks() or self._holders.get(number) == pe:
            return
        lock, accesses = self._lock(op)[number], self._touch(op, number, pe, "write")
        if number in self._holders:
            self.writer.on[self._holders[number]].delay(_HELD_US)
            self._release(op, number)
        _take(self.writer.on[pe], op.call, lock)
        self.model.note(pe, accesses)
        self.model.learn(pe, self._released.get(number, {}))
        self._holders[number] = pe

    def unlock(self, op: Operation) -> None:
        assert op.dest
        self._release(op, op.dest.start)

    def try_lock(self, op: Operation) -> None:
        assert op.dest
        pe, number = self.pe_and_peer(op)[0], op.dest.start
        if self._holders.get(number, pe) != pe:
            accesses = self._touch(op, number, pe, "read")
            held = self.writer.on[pe].test_lock(self._lock(op)[number])
            self.plan.expect(held, on=pe, equals=1, rule="LOCK-2")
            self.model.note(pe, accesses)

    def critical(self, op: Operation) -> None:
        """Has every member add to one counter under the lock, with a get and a put."""
        assert op.dest
        if not self._has_locks():
            return
        number, counter = op.dest.start, self.writer.word("long", name="counter")
        lock, members = self._lock(op)[number], op.members.among(self.plan.pes)[:_CONTENDERS]
        accesses = [self._touch(op, number, pe, "write") for pe in members][0]  # noqa: RUF015
        self._release(op, number)
        callers, home = self._contenders(op)
        with callers.repeat(op.rounds):
            _take(callers, op.call, lock)
            count = callers.g(counter, home)
            callers.p(counter, callers.calc(count, "add", 1, into=count), home)
            callers.clear_lock(lock)
        for pe in members:
            self.model.note(pe, accesses)
            self.model.issued(pe, DEFAULT)
        self._released.pop(number, None)
        self.plan.expect(counter, on=home, equals=op.rounds * len(members), rule="LOCK-1")


class _Race:
    """Writes one PE's atomics on a word that others update too."""

    def __init__(self, callers: Callers, word: View, home: int, ctx: View | None) -> None:
        self.callers, self._word, self._home, self._ctx = callers, word, home, ctx

    def _register(self) -> View:
        return self.callers.plan.register(self._word.dtype.name, fill=0)

    def call(self, call: str, *operands: Any, into: View, complete: bool = False) -> None:
        family = FAMILIES[call]
        arguments = [self._word, *operands, self._home]
        if family.nbi:
            arguments.insert(0, into)
        self.callers.call(call, *arguments, ctx=self._ctx, into=into if family.result else None)
        if complete and not family.result:
            self.callers.quiet(ctx=self._ctx)

    def count_by_swapping(self, call: str, found: View) -> None:
        callers, (guess, new, old) = self.callers, (self._register() for _ in range(3))
        with callers.until():
            self.call(call, guess, callers.calc(guess, "add", 1, into=new), into=old, complete=True)
            callers.leave_if(old, "eq", guess)
            callers.calc(old, "add", 0, into=guess)
        callers.calc(old, "add", 0, into=found)

    def flip(self, call: str, bit: int, found: View) -> None:
        """Sets the PE's own bit and clears it again. The opposite call sees what `call` did."""
        old, other, sets = self._register(), self._register(), atomic_effect(call) == "or"
        self.call(
            call if sets else "atomic_fetch_or", bit, into=other if sets else old, complete=True
        )
        self.call(
            "atomic_fetch_and" if sets else call, ~bit, into=old if sets else other, complete=True
        )
        self.callers.calc(old, "and", bit, into=found)


def _take(callers: Callers, call: str, lock: View) -> None:
    if call == "set_lock":
        callers.set_lock(lock)
    else:
        with callers.until():
            callers.leave_if(callers.test_lock(lock), "eq", 0)


def _counts(op: Operation, team: Team) -> dict[int, int]:
    """Returns how many elements each member sends. Only in a collect do they differ."""
    full = op.elements
    if op.call != "collect":
        return dict.fromkeys(team, full)
    choices = (full, full // 2, max(0, full - 1), min(full, op.noise % 3))
    return {pe: choices[(op.noise >> 2 * rank % 60) % 4] for rank, pe in enumerate(team)}
