"""Works out what each variable must hold on each PE, without asking any library."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from shmemtest.api import Array, Plan, View, fold
from shmemtest.plan.patterns import as_array


class Piece(NamedTuple):
    """A run of elements or rows that holds one value, or the first contents of some views."""

    length: int
    rule: str = ""  # the rule that promises it, if an operation wrote it
    parts: tuple[tuple[View, int], ...] = ()  # the views, each with the PE whose data it is
    op: str = ""  # the reduction that combines several parts
    value: Any = None

    def cut(self, start: int, stop: int) -> "Piece":
        if stop - start == self.length:
            return self
        parts = tuple((view[start:stop], pe) for view, pe in self.parts)
        return self._replace(length=stop - start, parts=parts)

    @property
    def values(self) -> Any:
        if not self.parts:
            return self.value
        firsts = [view.of(pe) for view, pe in self.parts]
        return fold(self.op, firsts) if self.op else firsts[0]


def first_contents(view: View, pe: int) -> Piece:
    return Piece(len(view), parts=((view, pe),))


class ExpectedContents:
    """What one variable must hold on each PE now, as the pieces that were written to it."""

    def __init__(self, view: View) -> None:
        self.view = view
        self._written: dict[int, list[Piece]] = {}

    def is_written(self, pe: int) -> bool:
        return pe in self._written

    def read(self, pe: int, start: int, stop: int) -> list[Piece]:
        if pe not in self._written:
            return [first_contents(self.view[start:stop], pe)] if start < stop else []
        return [
            piece.cut(max(start - at, 0), min(stop - at, piece.length))
            for at, piece in placed(self._written[pe])
            if max(start, at) < min(stop, at + piece.length)
        ]

    def write(self, pe: int, start: int, pieces: list[Piece], rule: str) -> None:
        new = [piece._replace(rule=rule) for piece in pieces]
        stop = start + sum(piece.length for piece in new)
        self._written[pe] = self.read(pe, 0, start) + new + self.read(pe, stop, len(self.view))

    def element(self, pe: int, index: int) -> Array:
        (piece,) = self.read(pe, index, index + 1)
        return piece.values.chunk(0, 1) if piece.parts else as_array(piece.value, self.view.dtype)

    def expect_at_end(self, plan: Plan) -> None:
        for pe, pieces in self._written.items():
            for at, piece in placed(pieces):
                if piece.rule:  # all else must stay as it was, as in every plan
                    view = self.view[at : at + piece.length]
                    plan.expect(view, on=pe, equals=piece.values, rule=piece.rule)


def placed(pieces: list[Piece]) -> Iterator[tuple[int, Piece]]:
    """Yields each piece with the index at which it starts."""
    at = 0
    for piece in pieces:
        yield at, piece
        at += piece.length
