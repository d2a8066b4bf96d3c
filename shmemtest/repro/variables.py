"""Prints buffers as typed C variables, and views of them as C expressions."""

from collections.abc import Iterable
from dataclasses import dataclass

from shmemtest.plan.dtypes import DTYPES, signed
from shmemtest.plan.memory import HANDLE_WORDS, Buffer, View
from shmemtest.repro.data import Data
from shmemtest.repro.merge import hole, plus
from shmemtest.repro.scope import ProgramScope
from shmemtest.repro.text import scaled
from shmemtest.repro.usage import Unprintable, Usage

Terms = Iterable[tuple[str, int]]
"""Loop variables, each with the stride that it multiplies."""
ON_STACK = 4096  # bytes


@dataclass(frozen=True)
class CVariable:
    """The variable that stands for a buffer."""

    name: str
    type: str
    count: int
    form: str  # scalar, array, or pointer for what is allocated


def declared(type: str, name: str) -> str:
    """Returns a declaration, such as `int x` or `int *x`."""
    return type + name if type.endswith("*") else f"{type} {name}"


class VariableTable:
    """The variables of one program. A buffer gets its variable when the text first names it."""

    def __init__(
        self, scope: ProgramScope, data: Data, usage: Usage, guarded: Iterable[Buffer]
    ) -> None:
        self._scope, self.data, self.usage = scope, data, usage
        self.guarded = list(guarded)
        self.named: dict[Buffer, CVariable] = {}
        self.counters: dict[Buffer, str] = {}
        """The variables of the loops that the text is now in."""
        self.shared: dict[Buffer, str] = {}
        """The arrays in shared memory, by the register that stands for each one's address."""
        self.allocates_locals = False
        """Whether local buffers come from an allocator however small they are."""
        self.pinned: set[Buffer] = set()
        """Registers that the GPU must reach, and that therefore come from an allocator too."""
        self.mirroring = False
        self.mirrors: dict[Buffer, str] = {}
        """The host's copies of the GPU's buffers, which the text names while `mirroring`."""

    def of(self, buffer: Buffer) -> CVariable:
        if buffer not in self.named:
            count = buffer.count // HANDLE_WORDS if buffer in self.usage.handles else buffer.count
            form = "scalar" if count == 1 and not buffer.extent else "array"
            large = self.allocates_locals or buffer.nbytes > ON_STACK
            if (
                buffer.space == "heap"
                or (buffer.space == "private" and large)
                or buffer in self.guarded
                or buffer in self.pinned
            ):
                form = "pointer"
            name = self._scope.unique("rounds" if buffer.name == "i" else buffer.name)
            self.named[buffer] = CVariable(name, self.type_of(buffer), max(1, count), form)
        return self.named[buffer]

    def type_of(self, buffer: Buffer) -> str:
        usage, syntax = self.usage, self._scope.syntax
        if buffer in usage.handles:
            return syntax.name(f"{usage.handles[buffer]}_t")
        writers = usage.writers.get(buffer, set()) if buffer.space == "cells" else set()
        if writers == {"pointer"}:
            targets = {syntax.element(DTYPES[name]) for name in usage.pointees.get(buffer, ())}
            return f"{targets.pop() if len(targets) == 1 else 'void'} *"
        if (
            writers
            and writers <= {"int", "status"}
            and buffer not in usage.addressed | usage.copied
        ):
            return "int"
        return syntax.element(buffer.dtype)

    def index(self, view: View, pe: int, terms: Terms = (), unit: int = 1) -> str:
        """Returns the index at which a view lies in its buffer, counted in `unit` elements."""
        moving = self._moving(view, pe, terms, unit)
        offset = view.offset // unit
        return moving + plus(offset) if moving else hole(offset)

    def _moving(self, view: View, pe: int, terms: Terms = (), unit: int = 1) -> str:
        parts = list(terms)
        if view.index:
            parts.insert(0, (self.integer(view.index[0], pe), view.index[1]))
        return " + ".join(scaled(text, stride // unit) for text, stride in parts)

    def element(self, view: View, pe: int, terms: Terms = ()) -> str:
        """Returns the view's first element, or the one that `terms` pick, as an lvalue."""
        buffer = view.buffer
        if buffer in self.counters:
            return self.counters[buffer]
        if buffer in self.shared:
            return self.shared[buffer]
        unit = HANDLE_WORDS if buffer in self.usage.handles else 1
        if buffer.pointer:
            base = self._base(buffer, pe)
            base = f"({base})" if base.startswith("(") else base
            return f"{base}[{self.index(view, pe, terms)}]"
        variable = self.of(buffer)
        if self.mirroring and buffer.space != "cells":
            if buffer not in self.mirrors:
                self.mirrors[buffer] = self._scope.unique(f"host_{variable.name}")
            return f"{self.mirrors[buffer]}[{self.index(view, pe, terms)}]"
        if variable.count == 1 and not buffer.extent:
            return f"*{variable.name}" if variable.form == "pointer" else variable.name
        return f"{variable.name}[{self.index(view, pe, terms, unit)}]"

    def _base(self, buffer: Buffer, pe: int) -> str:
        assert buffer.pointer
        wanted, text = f"{self.type_of(buffer)} *", self.element(buffer.pointer, pe)
        return text if self.type_of(buffer.pointer.buffer) == wanted else f"({wanted}){text}"

    def address(self, view: View, pe: int, type: str | None = None) -> str:
        """Returns a pointer to the view's first element, cast to `type` if that is given."""
        buffer = view.buffer
        if buffer.pointer or (self.of(buffer).form != "scalar" and not self.is_handle(view)):
            text = self._base(buffer, pe) if buffer.pointer else self.of(buffer).name
            if moving := self._moving(view, pe):
                text += f" + {moving}"
            text += plus(view.offset)
        else:
            text = "&" + self.element(view, pe)
        return text if type in (None, self.type_of(buffer)) else f"({type} *)({text})"

    def is_handle(self, view: View) -> bool:
        return view.buffer in self.usage.handles

    def value(self, view: View, pe: int, terms: Terms = ()) -> str:
        """Returns the content of an element, as a number."""
        if self.usage.is_constant(view) and not terms:
            first = view.buffer.initial(pe, view.offset, view.offset + 1)
            return hole(self.data.literal(first, view.dtype))
        text = self.element(view, pe, terms)
        if self.is_handle(view):
            if view.offset % HANDLE_WORDS != HANDLE_WORDS - 1:
                raise Unprintable("it looks inside a team or context handle")
            return f"{self._scope.helper(f'kind_of_{self.usage.handles[view.buffer]}')}({text})"
        return f"(intptr_t){text}" if self.type_of(view.buffer).endswith("*") else text

    def integer(self, arg: int | View, pe: int) -> str:
        if isinstance(arg, View):
            return self.value(arg, pe)
        return hole("INT64_MIN" if signed(arg) == -1 << 63 else signed(arg))

    def extent(self, buffer: Buffer) -> str:
        if buffer.extent and self._scope.plan.contract.version >= "1.4":
            return self._scope.syntax.name(buffer.extent)
        return str(self.of(buffer).count)

    def allocation(self, buffer: Buffer, allocator: str) -> str:
        """Returns what a pointer variable is set to. In `allocator`, {} stands for the size."""
        variable, size = self.of(buffer), f"sizeof *{self.of(buffer).name}"
        size = f"{self.extent(buffer)} * {size}" if variable.count > 1 or buffer.extent else size
        if buffer not in self.guarded:
            return allocator.format(size)
        if buffer.space == "static":
            return f"{self.backing(buffer)} + GUARD / sizeof *{variable.name}"
        return f"{self._scope.helper('past_guard')}({allocator.format(f'{size} + 3 * GUARD')})"

    def backing(self, buffer: Buffer) -> str:
        """Names the static array in which a guarded buffer lies."""
        return f"{self.of(buffer).name}_with_guards"
