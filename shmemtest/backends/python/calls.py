"""Makes the operands of a routine into a call of a backend's method, and stores what it returns."""

import gc
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from shmemtest.backends.python import signatures
from shmemtest.backends.python.backend import PythonBackend
from shmemtest.backends.python.blame import WrongResult, is_librarys
from shmemtest.backends.python.blocks import BYTE, Blocks
from shmemtest.errors import Unsupported
from shmemtest.plan.memory import HANDLE_KINDS, HANDLE_WORDS, MAX_DIMENSIONS, Tile
from shmemtest.plan.routines import CONSTANTS, Routine

_MOST_CONSTANTS = 16  # a team or context operand below this is a constant, and not an address
_UNSIGNED_KINDS = ("size", "signal_value")
_TEMPORARIES = 8


class Call(NamedTuple):
    """A call that is ready to be made."""

    method: Callable[..., Any]
    arguments: Sequence[Any]
    finish: Callable[[Any], int] | None = None
    """It stores what the method has returned, and gives the routine's result as an integer."""

    def __call__(self) -> int:
        returned = self.method(*self.arguments)
        return self.finish(returned) if self.finish else 0


class Calls:
    """Prepares one PE's calls, and keeps the teams and contexts that they make."""

    def __init__(self, backend: PythonBackend, blocks: Blocks) -> None:
        self._backend, self._blocks = backend, blocks
        self._made: dict[int, Any] = {}  # teams and contexts, by the number in their handle
        self._numbers = count(1)

    def prepare(self, routine: Routine, operands: Sequence[int]) -> Call:
        family = routine.traits
        written = signatures.method_for(type(self._backend), family.name)
        assert written
        method = getattr(self._backend, written.name)
        given = {param.name: each for param, each in zip(routine.params, operands, strict=True)}
        if routine.ctx:
            method = partial(method, ctx=self._named("ctx", given["ctx"]))
        if family.name == "free":
            return Call(self._free, [given["pointer"]])
        arguments = [*written.leading]
        for name, kind in signatures.passed(family):
            arguments.append(self._argument(routine, name, kind, given))
        if family.name.startswith(signatures.REFUSABLE):
            return Call(self._attempt, [method, arguments, family.nbi], int)
        has_outcome = routine.result not in (None, "status") or any(
            kind in signatures.RETURNED_KINDS for kind in family.kinds
        )
        finish = partial(self._finish, routine, given) if has_outcome else None
        return Call(method, arguments, finish)

    def _free(self, address: int) -> None:
        if address:
            self._backend.free(self._blocks.remove(address))

    def _attempt(self, method: Callable[..., Any], arguments: list[Any], nbi: bool) -> bool:
        """Make a call that the library may refuse, and return whether it did.

        If the call goes on after it returns, new arrays then take the place of any that the
        library has made for it and has dropped too early.
        """
        try:
            method(*arguments)
        except Exception as error:
            if isinstance(error, Unsupported) or is_librarys(error, self._backend):
                return True
            raise
        if nbi:
            gc.collect()
            size = arguments[1].nbytes
            for array in [self._backend.allocate_local(size) for _ in range(_TEMPORARIES)]:
                self._backend.write(array, np.zeros(size, BYTE))
        return False

    # Arguments

    def _argument(self, routine: Routine, name: str, kind: str, given: dict[str, int]) -> Any:
        operand = given[name]
        if kind in signatures.ARRAY_KINDS:
            return self._array(routine, name, kind, given) if operand or kind != "status" else None
        if kind == "value":
            dtype = signatures.element(routine, kind)
            return self._blocks.read(operand, dtype.itemsize).view(dtype)[0].item()
        if kind == "pointer":
            return self._blocks.view(operand, BYTE, (self._blocks.rest(operand),))
        if kind in CONSTANTS:
            return self._named(kind, operand)
        return operand % (1 << 64) if kind in _UNSIGNED_KINDS else operand

    def _array(self, routine: Routine, name: str, kind: str, given: dict[str, int]) -> Any:
        family, address, dtype = routine.traits, given[name], signatures.element(routine, kind)
        if family.tiled:
            words = self._blocks.read(given["tile"], 8 * (1 + 4 * MAX_DIMENSIONS))
            tile = Tile.from_words(words.view(np.int64).tolist())
            strides = tile.dest_strides if name == "dest" else tile.source_strides
            return self._blocks.view(address, dtype, tile.extent, strides)
        members = self._backend.pes
        if signatures.needs_members(family) and given["team"] != CONSTANTS["team"].index("world"):
            members = self._backend.team_n_pes(self._named("team", given["team"]))
        length = signatures.length(family, name, given, members)
        if length is None:
            length = self._blocks.rest(address) // dtype.itemsize
        return self._blocks.view(address, dtype, (length,))

    def _named(self, kind: str, operand: int) -> Any:
        """Return a constant, or the team or context whose handle is at this address."""
        if operand < _MOST_CONSTANTS:
            return self._backend.constant(kind, CONSTANTS[kind][operand])
        number = self._blocks.load(operand, 8)
        return (
            self._made[number] if number in self._made else self._backend.constant(kind, "invalid")
        )

    # Results

    def _finish(self, routine: Routine, given: dict[str, int], returned: Any) -> int:
        family = routine.traits
        outs = [param for param in family.params if param.kind in ("team_out", "ctx_out")]
        if outs:
            for (name, kind), made in zip(outs, returned if outs[1:] else [returned], strict=True):
                self._set_handle(given[name], kind.removesuffix("_out"), made)
            return int(returned is None and outs[0].kind == "ctx_out")
        if family.result == "pointer":
            return self._blocks.add(returned, borrowed=family.name == "ptr")
        if family.op == "some":
            self._blocks.write(given["indices"], np.array(returned, np.uint64).view(BYTE))
            return len(returned)
        if returned is None and family.op == "any":
            return -1
        if returned is None:
            raise TypeError(f"the method for {family.name} must return a value, and not None")
        if family.result != "value":
            return int(returned)
        try:
            value = np.array(returned, signatures.element(routine, "value"))
        except OverflowError:
            raise WrongResult(f"it returned {returned}, which is no {routine.type}") from None
        return int.from_bytes(value.tobytes(), "little")

    def _set_handle(self, address: int, kind: str, made: Any) -> None:
        number, marker = 0, "invalid"
        if made is not None:
            self._made[number := next(self._numbers)] = made
            usual = CONSTANTS[kind][0]
            marker = usual if made == self._backend.constant(kind, usual) else "new"
        self._blocks.store(address, 8, number)
        self._blocks.store(address + 8 * (HANDLE_WORDS - 1), 8, HANDLE_KINDS[marker])
