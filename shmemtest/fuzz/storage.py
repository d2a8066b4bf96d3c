"""Gives each variable of a generated program its memory, and checks what that holds."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass

from shmemtest.api import Operands, View
from shmemtest.fuzz.contents import ExpectedContents, Piece, first_contents, placed
from shmemtest.fuzz.happens_before import VariableAccess
from shmemtest.fuzz.program import ALLOCATORS, PROGRAM_NUMBERS, Operation, Place, Variable
from shmemtest.fuzz.writer import Writer
from shmemtest.plan.patterns import NOISE, derive
from shmemtest.plan.routines import FAMILIES

_STACKED = ("fcollect", "collect", "tile_allgather")
_EXCHANGED = ("alltoall", "alltoalls")
_TOO_MUCH = 1 << 60
_ROOMY = Operands("sum", range(256))  # small enough to be added to without overflow


def _allocator(variable: Variable) -> str:
    """Names the routine that allocates a block, where no operation does."""
    number = variable.number % (10 * PROGRAM_NUMBERS)  # as if its program ran alone
    drawn = ALLOCATORS[derive(number, variable.offset) % len(ALLOCATORS)]
    return "malloc" if variable.operands else drawn


@dataclass
class Allocation:
    """The memory of a variable, and what it must hold."""

    view: View
    contents: ExpectedContents
    block: View | None = None  # the register that holds its address, if malloc gave it
    rule: str = "API-2"  # by which it keeps what nothing has written

    def at(self, start: int, count: int) -> View:
        return self.view[start : start + count]


class Storage:
    """Allocates each variable at its first use, just long enough for all its operations.

    A block is long enough for those up to its next realloc or free. So a realloc may shrink it.
    """

    def __init__(
        self, writer: Writer, ops: Iterable[Operation], key: int, *, checks_blocks: bool
    ) -> None:
        self._writer, self._plan, self._key = writer, writer.plan, key
        self._checks_blocks = checks_blocks
        self._lengths: dict[Variable, int] = {}
        self._block_lengths: defaultdict[Variable, deque[int]] = defaultdict(lambda: deque([1]))
        self._fills: dict[Variable, Operands] = {}
        self._names: dict[Variable, str] = {}
        self._live: dict[Variable, Allocation] = {}
        for op in ops:
            self._measure(op)

    def _measure(self, op: Operation) -> None:
        members = op.members.among(self._plan.pes)
        if op.kind == "heap" and op.dest:
            self._block_lengths[op.dest.variable].append(1)
        for role, place in (("dest", op.dest), ("source", op.source)):
            if place:
                shared = op.call in _EXCHANGED or (op.call in _STACKED and role == "dest")
                stop = place.start + op.length * (len(members) if shared else 1)
                self._lengths[place.variable] = max(stop, self._lengths.get(place.variable, 1))
                self._names.setdefault(place.variable, f"{role}{place.variable.number}")
                if place.variable.space == "block":
                    lengths = self._block_lengths[place.variable]
                    lengths[-1] = max(stop, lengths[-1])
        if op.source and op.call.endswith("_reduce"):
            self._fills.setdefault(op.source.variable, self.operands(op))

    def operands(self, op: Operation) -> Operands:
        """Returns the data that a reduction can combine in any order."""
        return Operands(FAMILIES[op.call].op, op.members.among(self._plan.pes))

    def holds_operands(self, op: Operation, pe: int) -> bool:
        """Whether a reduction's source still has its first data, and that was made for the like."""
        assert op.source
        variable = op.source.variable
        is_fresh = not self[variable].contents.is_written(pe)
        return is_fresh and self._fills[variable] == self.operands(op)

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
        return self._live.get(variable) or self.allocate(variable, _allocator(variable))

    def allocate(self, variable: Variable, call: str) -> Allocation:
        """Gives the variable its memory, unless it has some. A block comes from `call`."""
        if variable not in self._live:
            self._live[variable] = self._allocated(variable, call)
        return self._live[variable]

    def _allocated(self, variable: Variable, call: str) -> Allocation:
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
        if in_block:
            return self._block(variable, view, call if writer.offers(call) else "malloc")
        return Allocation(view, ExpectedContents(view))

    def _block(self, variable: Variable, first: View, call: str) -> Allocation:
        writer, everyone = self._writer, self._writer.everyone
        length = self._block_lengths[variable][0] if writer.offers("realloc") else len(first)
        count, size = variable.offset + length, first.dtype.size
        alignment = 64 << (variable.offset + length) % 7
        arguments: dict[str, tuple[object, ...]] = {
            "calloc": (count, size),
            "align": (alignment, count * size),
            "realloc": (None, count * size),
            "malloc_with_hints": (count * size, "none"),
        }
        block = everyone.call(call, *arguments.get(call, (count * size,)))
        everyone.require(block, "ne", 0, "the library refused an allocation, as it may")
        writer.model.met(self._plan.world, complete=False)
        if call == "align" and self._checks_blocks:
            excess = everyone.calc(block, "and", alignment - 1)
            self._plan.expect(excess, on=self._plan.world, equals=0, rule="MEM-4")
        memory = Allocation(_within(block, variable, length), ExpectedContents(first), block)
        self._fill(variable, memory, 0, zeroed=call == "calloc")
        return memory

    def _fill(self, variable: Variable, memory: Allocation, start: int, *, zeroed: bool) -> None:
        """Gives the new part of a block its contents.

        Zeros too count as their owner's stores. A put that races with calloc is left to the tester
        `malloc_then_put`, so that programs can call calloc on a library that loses that race.
        """
        stop = len(memory.view)
        first = memory.contents.view[start:stop]
        for pe in self._plan.world:
            if zeroed:
                memory.contents.write(pe, start, [Piece(stop - start, value=0)], "MEM-4")
            else:
                self._writer.on[pe].overwrite(memory.view[start:], first)
                if start:
                    memory.contents.write(pe, start, [first_contents(first, pe)], "")
            stores = VariableAccess(variable.number, pe, start, stop, "write", "local")
            self._writer.model.note(pe, [stores])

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
            cited = rule or piece.rule or memory.rule
            self._plan.expect(part, on=pe, equals=piece.values, rule=cited)

    def change(self, op: Operation, variable: Variable) -> None:
        """Frees a block, or gives it the next of its lengths with realloc."""
        memory, lengths = self._live.get(variable), self._block_lengths[variable]
        lengths.popleft()
        if not (memory and memory.block):
            return
        if op.call == "free":
            self._free(op, variable)
        elif self._writer.offers("realloc"):
            old, everyone = len(memory.view), self._writer.everyone
            self._settle(op, variable)
            size = (variable.offset + lengths[0]) * memory.view.dtype.size
            everyone.realloc(memory.block, size, into=memory.block)
            everyone.require(memory.block, "ne", 0, "the library refused to resize a block")
            memory.view, memory.rule = _within(memory.block, variable, lengths[0]), "MEM-5"
            self._writer.model.forget(variable.number)
            if lengths[0] > old:
                self._fill(variable, memory, old, zeroed=False)

    def ask_too_much(self, op: Operation, variable: Variable) -> None:
        """Has malloc, or realloc of this block, refuse a size. That must leave all as it was."""
        memory, writer = self._live.get(variable), self._writer
        if not (memory and memory.block and writer.offers(op.call) and writer.owes("MEM-3")):
            return
        if op.call == "realloc":
            self._settle(op, variable)
            refused, rule = writer.everyone.realloc(memory.block, _TOO_MUCH), "MEM-5"
        else:
            refused, rule = writer.everyone.malloc(_TOO_MUCH), "MEM-3"
        self._plan.expect(refused, on=self._plan.world, equals=0, rule=rule)

    def _settle(self, op: Operation, variable: Variable) -> None:
        """Completes every access to a block, and has all PEs know that."""
        whole = len(self._live[variable].view)
        for pe in self._plan.world:
            accesses = [VariableAccess(variable.number, pe, 0, whole, "write", "blocking")]
            self._writer.model.order(op, pe, accesses, "barrier")

    def _free(self, op: Operation, variable: Variable) -> None:
        memory = self._live[variable]
        self._settle(op, variable)
        for pe in self._plan.world:
            if self._checks_blocks:
                self.look(op, pe, Place(variable), len(memory.view))
            else:  # a plan must expect something, and this takes no step
                first = memory.contents.view
                self._plan.expect(first, on=pe, equals=first.of(pe), rule="API-2")
        self._writer.everyone.free(memory.block)
        del self._live[variable]
        self._writer.model.forget(variable.number)

    def finish(self, op: Operation) -> None:
        for variable, memory in list(self._live.items()):
            if memory.block:
                self._free(op, variable)
            else:
                memory.contents.expect_at_end(self._plan)


def _within(block: View, variable: Variable, length: int) -> View:
    return block.pointee(variable.dtype, variable.offset + length)[variable.offset :]
