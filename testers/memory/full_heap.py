"""What a symmetric heap gives after long use, and once it has been full."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from shmemtest.api import Axes, Axis, Callers, Case, Each, Nonzero, Plan, View

from ..common import only_pes
from ..pools import expect_no_leak
from .heap import (
    ALIGNMENTS,
    ALLOCATORS,
    CALLS,
    HINTS,
    MIB,
    HeapTester,
    allocate,
    granted,
    objection_to_options,
)

_FILLING_SIZES, _BLOCKS_OF_A_SIZE = (1 << 28, 1 << 24, 1 << 20, 1 << 16, 1 << 12, 1 << 8), 32


def _resize(everyone: Callers, block: View, size: int) -> View:
    """Call realloc, and return its result. Unless that is null, `block` then holds it too."""
    moved = everyone.realloc(block, size)
    with everyone.when(moved, "ne", 0):
        everyone.calc(moved, "add", 0, into=block)
    return moved


@contextmanager
def full_heap(everyone: Callers) -> Iterator[View]:
    """Hold ever smaller blocks, as many as the heap gives. Yields the sum of their sizes."""
    plan, taken = everyone.plan, []
    total = plan.register(name="bytes_granted", fill=0)
    for size in _FILLING_SIZES:
        blocks = plan.register("int64", _BLOCKS_OF_A_SIZE, name="taken")
        with everyone.repeat(_BLOCKS_OF_A_SIZE) as count:
            everyone.malloc(size, into=blocks[count])
            everyone.leave_if(blocks[count], "eq", 0)
            everyone.calc(total, "add", size, into=total)
        taken.append((blocks, count))
    yield total
    for blocks, count in taken:
        with everyone.repeat(count) as number:
            everyone.free(blocks[number])


def _room(everyone: Callers) -> View:
    """Measure how many bytes the heap gives."""
    with full_heap(everyone) as total:
        return total


class HeapReuse(HeapTester):
    """Blocks are allocated and released over and over, and the heap then gives as much as before.

    As many rounds come before the heap is first measured, since an allocator may fill caches.
    """

    name = "heap_reuse"
    subjects = (*ALLOCATORS, "free")
    _LARGE = 16 * MIB - 8
    _WORD, _SLACK = 8, 4096  # the least loss that counts: in each round, and in all
    axes = Axes(
        call=("malloc", "align", "realloc", "calloc", "malloc_with_hints"),
        count=Axis((_LARGE,), full=(24, 5000), low=1, high=16 * MIB, meaning="bytes in a block"),
        alignment=replace(ALIGNMENTS, values=(64,), full=(8, 4096, MIB)),
        hint=replace(HINTS, values=("none",), full=("atomics_remote", "signal_remote")),
        resized=Axis(
            ("never",),
            full=("larger", "smaller", "to_zero", "in_vain"),
            meaning="what realloc does to each block; in_vain asks for more than there is",
        ),
        rounds=Axis((100,), full=(2000,), low=4, high=100_000),
        pes=only_pes(2),
    )

    def crossings(self, level: str) -> Iterator[Mapping[str, Sequence[Any]]]:
        """Small blocks get enough rounds to show the loss of one word in each."""
        small = {"count": (24,), "rounds": (600,)}
        resized = {"count": (5000,), "rounds": (600,), "resized": self.axes["resized"].every()}
        yield small | {"call": CALLS, "alignment": ALIGNMENTS.every(), "hint": HINTS.every()}
        yield resized
        yield resized | {"call": ("align",), "alignment": (4096,), "rounds": (100,)}

    def objection(self, case: Case) -> str | None:
        return objection_to_options(case) or super().objection(case)

    def listed(self, case: Case) -> bool:
        """Large blocks are slow to clear and to move."""
        return bool(case.count < MIB or (case.call != "calloc" and case.resized == "never"))

    def build(self, plan: Plan, case: Case) -> None:
        everyone, plan.rounds = plan.group().everyone, case.rounds
        if case.resized == "in_vain":
            plan.checks("MEM-3")
        measures = plan.contract.version >= "1.4"  # from which a full heap gives null
        if measures:
            self._rounds(everyone, case, case.rounds)
            before = _room(everyone)
        expect_no_leak(plan, "blocks", self._rounds(everyone, case, case.rounds), "MEM-9")
        if measures:
            lost = everyone.calc(before, "sub", _room(everyone), into=plan.register(name="lost"))
            least = max(self._WORD * case.rounds, self._SLACK)
            judge = Each("the number of bytes that the heap has lost", "lt", least)
            plan.expect_that(judge, lost, on=plan.world, rule="MEM-9")

    def _rounds(self, everyone: Callers, case: Case, rounds: int) -> View:
        """Return the block that each round got, and released."""
        blocks = everyone.plan.register("int64", rounds, name="blocks")
        sizes = {"larger": 3 * case.count, "smaller": case.count // 3 + 1, "in_vain": 1 << 60}
        with everyone.repeat(rounds) as turn:
            block = allocate(everyone, case.call, case.count, case.alignment, case.hint)
            everyone.calc(block, "add", 0, into=blocks[turn])
            if case.resized in sizes:
                _resize(everyone, block, sizes[case.resized])
            if case.resized == "to_zero" or (case.call, case.resized) == ("realloc", "never"):
                everyone.realloc(block, 0)
            else:
                everyone.free(block)
        return blocks


class HeapExhaustion(HeapTester):
    """A request that a full heap has refused is granted once a far larger block has made room."""

    name = "heap_exhaustion"
    subjects = (*ALLOCATORS, "free")
    _LARGE, _WANTED, _SMALL = 4 * MIB, 256 << 10, 64
    axes = Axes(
        call=Axis((*CALLS, "grow"), routine=True, meaning="the request; grow enlarges a block"),
        room_by=Axis(
            ("free", "to_zero"),
            routine=True,
            meaning="what makes room: free, or realloc to zero",
        ),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.checks("MEM-3")
        makes_room = "free" if case.room_by == "free" else "realloc"
        plan.tests(makes_room)
        everyone = plan.group().everyone
        small, large = (granted(everyone, everyone.malloc(n)) for n in (self._SMALL, self._LARGE))
        with full_heap(everyone):
            self._request(everyone, case, small)
            if case.room_by == "free":
                everyone.free(large)
            else:
                everyone.realloc(large, 0)
            block = self._request(everyone, case, small)
        everyone.free(small)
        judge = Nonzero("blocks granted after room was made")
        plan.expect_that(judge, block, on=plan.world, rule="MEM-9")

    def _request(self, everyone: Callers, case: Case, small: View) -> View:
        """Return the result of the case's call. A new block is freed at once."""
        if case.call == "grow":
            return _resize(everyone, small, self._WANTED)
        block = allocate(everyone, case.call, self._WANTED)
        with everyone.when(block, "ne", 0):
            everyone.free(block)
        return block
