"""Gives each variable of a generated program its memory, and checks what that holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from shmemtest.api import Operands, View
from shmemtest.fuzz.contents import ExpectedContents, Piece, placed
from shmemtest.fuzz.happens_before import VariableAccess
from shmemtest.fuzz.program import Operation, Place, Variable
from shmemtest.fuzz.writer import Writer
from shmemtest.plan.patterns import NOISE, derive

_STACKED = ("fcollect", "collect", "tile_allgather")
_EXCHANGED = ("alltoall", "alltoalls")
_ROOMY = Operands("sum", range(256))  # small enough to be added to without overflow
_ALLOCATORS = ("malloc", "malloc", "calloc", "align")


def allocator(variable: Variable) -> str:
    """Names the routine that allocates the variable, if it is a block from the heap."""
    drawn = _ALLOCATORS[derive(variable.number, variable.offset) % len(_ALLOCATORS)]
    return "malloc" if variable.operands else drawn


@dataclass
class Allocation:
    """The memory of a variable, and what it must hold."""

    view: View
    contents: ExpectedContents
    block: View | None = None  # the register that holds its address, if malloc gave it

    def at(self, start: int, count: int) -> View:
        return self.view[start : start + count]


class Storage:
    """Allocates each variable at its first use, just long enough for all its operations."""

    def __init__(
        self, writer: Writer, ops: Iterable[Operation], key: int, *, checks_blocks: bool
    ) -> None:
        self._writer, self._plan, self._key = writer, writer.plan, key
        self._checks_blocks = checks_blocks
        self._lengths: dict[Variable, int] = {}
        self._fills: dict[Variable, Any] = {}
        self._names: dict[Variable, str] = {}
        self._live: dict[Variable, Allocation] = {}
        for op in ops:
            self._measure(op)

    def _measure(self, op: Operation) -> None:
        members = op.members.among(self._plan.pes)
        count = op.rounds if op.kind == "burst" else op.elements
        for role, place in (("dest", op.dest), ("source", op.source)):
            if place:
                shared = op.call in _EXCHANGED or (op.call in _STACKED and role == "dest")
                stop = place.start + count * (len(members) if shared else 1)
                self._lengths[place.variable] = max(stop, self._lengths.get(place.variable, 1))
                self._names.setdefault(place.variable, f"{role}{place.variable.number}")
        if op.source and op.call.endswith("_reduce"):
            self._fills[op.source.variable] = Operands(op.source.variable.operands, members)

    def keyed(self, view: View, *salts: int) -> View:
        """Seeds the view's data by `salts` alone, so that it stays as the program shrinks."""
        view.buffer.key = self._key
        for salt in salts:
            view.buffer.key = derive(view.buffer.key, salt)
        return view

    def has(self, variable: Variable) -> bool:
        """Whether an operation has used the variable. The library may lack all that would."""
        return variable in self._live

    def __getitem__(self, variable: Variable) -> Allocation:
        if variable not in self._live:
            self._live[variable] = self._allocated(variable)
        return self._live[variable]

    def _allocated(self, variable: Variable) -> Allocation:
        writer, length = self._writer, self._lengths[variable]
        in_block = variable.space == "block" and writer.on_host and writer.offers("malloc")
        buffer = self._plan.buffer(
            f"{self._names[variable]}_at_first" if in_block else self._names[variable],
            variable.dtype,
            (length, variable.width) if variable.width else (length - 1) * variable.stride + 1,
            space=writer.space("private" if in_block else variable.space),
            fill=self._fills.get(variable, _ROOMY if variable.operands == "sum" else NOISE),
            offset=0 if in_block else variable.offset,
            layout=variable.layout,
        )
        view = self.keyed(buffer, variable.number)[:: variable.stride]
        return self._block(variable, view) if in_block else Allocation(view, ExpectedContents(view))

    def _block(self, variable: Variable, first: View) -> Allocation:
        writer, everyone, count = self._writer, self._writer.everyone, variable.offset + len(first)
        call = allocator(variable) if writer.offers(allocator(variable)) else "malloc"
        size = first.dtype.size
        arguments = {"calloc": (count, size), "align": (64 << variable.offset % 7, count * size)}
        block = everyone.call(call, *arguments.get(call, (count * size,)))
        everyone.require(block, "ne", 0, "the library refused an allocation, as it may")
        writer.model.met(self._plan.world, complete=False)
        memory = Allocation(_within(block, variable, len(first)), ExpectedContents(first), block)
        for pe in self._plan.world:
            if call == "calloc":
                memory.contents.write(pe, 0, [Piece(len(first), value=0)], "MEM-4")
            else:
                writer.on[pe].overwrite(memory.view, first)
                writer.model.note(
                    pe, [VariableAccess(variable.number, pe, 0, count, "write", "local")]
                )
        return memory

    def look(self, op: Operation, pe: int, place: Place, count: int) -> None:
        """Checks the elements on their owner, at the first moment that the rules allow."""
        memory, model = self[place.variable], self._writer.model
        count = min(count, len(memory.view) - place.start)
        reads = [
            VariableAccess(
                place.variable.number, pe, place.start, place.start + count, "read", "local"
            )
        ]
        rule = model.order(op, pe, reads)
        seen = self._writer.on[pe].snapshot(memory.at(place.start, count), final=False)
        model.note(pe, reads)
        for at, piece in placed(memory.contents.read(pe, place.start, place.start + count)):
            part = seen[at : at + piece.length]
            self._plan.expect(part, on=pe, equals=piece.values, rule=rule or piece.rule or "API-2")

    def release(self, op: Operation, variable: Variable, call: str) -> None:
        """Frees a block, or grows it with realloc."""
        memory, writer = self._live.get(variable), self._writer
        if not (memory and memory.block and writer.offers(call)):
            return
        whole = len(memory.view)
        for pe in self._plan.world:
            accesses = [VariableAccess(variable.number, pe, 0, whole, "write", "blocking")]
            writer.model.order(op, pe, accesses, "barrier")
        if call == "free":
            for pe in self._plan.world:
                if self._checks_blocks:
                    self.look(op, pe, Place(variable), whole)
                else:  # a plan must expect something, and this takes no step
                    first = memory.contents.view
                    self._plan.expect(first, on=pe, equals=first.of(pe), rule="API-2")
            writer.everyone.free(memory.block)
            del self._live[variable]
        else:
            size = (variable.offset + whole) * memory.view.dtype.size
            memory.block = writer.everyone.realloc(memory.block, size + op.noise % (2 * size + 99))
            writer.everyone.require(memory.block, "ne", 0, "the library refused to grow a block")
            memory.view = _within(memory.block, variable, whole)
        writer.model.forget(variable.number)

    def finish(self, op: Operation) -> None:
        for variable, memory in list(self._live.items()):
            if memory.block:
                self.release(op, variable, "free")
            else:
                memory.contents.expect_at_end(self._plan)


def _within(block: View, variable: Variable, length: int) -> View:
    return block.pointee(variable.dtype, variable.offset + length)[variable.offset :]
