"""Allocating, resizing and freeing blocks of the symmetric heap."""

from collections.abc import Iterator
from contextlib import contextmanager

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Tester, Unsupported, View

from ..common import only_pes, switch

_ANY_TYPE = 16  # the alignment of long double
CALLS = ("malloc", "calloc", "align", "malloc_with_hints", "realloc")
ALLOCATORS = ("malloc*", "calloc", "align", "realloc")
MIB = 1 << 20
ALIGNMENTS = Axis(
    (64, 8, 4096, MIB), low=8, high=1 << 30, meaning="what align is asked for, in bytes"
)
HINTS = Axis(
    ("none", "atomics_remote", "signal_remote"), meaning="the hint that malloc_with_hints is given"
)


def allocate(
    callers: Callers, call: str, size: int, alignment: int = 64, hint: str = "none"
) -> View:
    """Allocate `size` bytes by the routine that `call` names."""
    factor = next(factor for factor in (8, 3, 1) if size % factor == 0)
    arguments = {
        "malloc": (size,),
        "calloc": (size // factor, factor),
        "align": (alignment, size),
        "malloc_with_hints": (size, hint),
        "realloc": (None, size),
    }
    return callers.call(call, *arguments[call])


def granted(callers: Callers, block: View) -> View:
    """Return the block. If it is null, which is legal, the case ends as unsupported."""
    callers.require(block, "ne", 0, "the library refused an allocation, as it may")
    return block


@contextmanager
def acting_as_barrier(
    everyone: Callers, rule: str = "MEM-2", space: str = "heap", microseconds: int = 2000
) -> Iterator[None]:
    """Check that the call within the `with` block acts as a barrier.

    The last PE is late with a put to each PE, and nothing but that call completes those puts.
    """
    plan, late = everyone.plan, everyone.only(everyone.pes[-1])
    note, noted = (plan.buffer(name, "mem", 8, space=space) for name in ("note", "noted"))
    late.delay(microseconds)
    for pe in plan.world:
        late.put(noted, note, 8, pe)
    yield
    plan.expect(everyone.snapshot(noted), on=plan.world, equals=note.of(late.pes[0]), rule=rule)


def put_to_next(everyone: Callers, memory: View, source: View) -> None:
    everyone.put(memory, source, source.size, everyone.plan.next_pe)


def expect_from_previous(everyone: Callers, memory: View, source: View, rule: str) -> None:
    plan, seen = everyone.plan, everyone.snapshot(memory)
    plan.expect(seen, on=plan.world, equals=lambda pe: source.of(plan.previous_pe(pe)), rule=rule)


def objection_to_options(case: Case) -> str | None:
    alignment, hint = case.values.get("alignment", 64), case.values.get("hint", "none")
    if alignment.bit_count() != 1:
        return "an alignment is a power of two"
    if case.call != "align" and alignment != 64:
        return "only align takes an alignment"
    if case.call != "malloc_with_hints" and hint != "none":
        return "only malloc_with_hints takes a hint"
    return None


class HeapTester(Tester):
    """The base of testers of the heap, whose routines exist only on the host."""

    levels = ("host",)


class Malloc(HeapTester):
    """Allocation ends with a barrier, and gives a symmetric block; calloc's is zero."""

    name = "malloc"
    surrounded = True
    subjects = ALLOCATORS
    axes = Axes(
        call=Axis(CALLS, routine=True),
        count=Axis(
            (8, 1, 17, 4095, 65537, 1048579),
            hard=(24, 4099),
            low=1,
            quick=(17,),
            meaning="bytes in the block",
        ),
        hint=HINTS,
    )

    def plain_family(self, case: Case) -> str:
        return str(case.call)

    def objection(self, case: Case) -> str | None:
        return objection_to_options(case) or super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        everyone, size = plan.group().everyone, case.count
        source = plan.source("mem", size)
        dirty = granted(everyone, everyone.malloc(size))  # where the block is likely to go
        everyone.overwrite(dirty.pointee("mem", size), source)
        everyone.free(dirty)
        with acting_as_barrier(everyone):
            block = granted(everyone, allocate(everyone, case.call, size, hint=case.hint))
        memory = block.pointee("mem", size)
        if case.call == "calloc":
            plan.expect(everyone.snapshot(memory), on=plan.world, equals=0, rule="MEM-4")
            everyone.barrier_all()
        if case.hint == "none":  # a hinted block is for atomics or signals alone
            put_to_next(everyone, memory[-4096:], source[-4096:])
            everyone.barrier_all()
            expect_from_previous(everyone, memory[-4096:], source[-4096:], "MEM-2")
        everyone.free(block)


class MallocAligned(HeapTester):
    """Blocks are aligned for any type, or as align was told, whatever was allocated before."""

    name = "malloc_aligned"
    subjects = ALLOCATORS
    axes = Axes(
        call=CALLS,
        alignment=ALIGNMENTS,
        pes=only_pes(2),
    )

    def objection(self, case: Case) -> str | None:
        return objection_to_options(case)

    def build(self, plan: Plan, case: Case) -> None:
        everyone, sizes = plan.group().everyone, range(_ANY_TYPE, 100, 7)
        alignment, rule = (
            (case.alignment, "MEM-4") if case.call == "align" else (_ANY_TYPE, "MEM-2")
        )
        excess = plan.register("int64", len(sizes), name=f"address_mod_{alignment}")
        blocks = [allocate(everyone, case.call, size, alignment) for size in sizes]
        for number, block in enumerate(blocks):
            everyone.calc(granted(everyone, block), "and", alignment - 1, into=excess[number])
            everyone.free(block)
        plan.expect(excess, on=plan.world, equals=0, rule=rule)


class MallocThenPut(HeapTester):
    """A put into a new block may follow its allocation at once, and is not lost."""

    name = "malloc_then_put"
    subjects = ALLOCATORS
    min_pes = 2
    axes = Axes(
        call=CALLS, rounds=Axis((20,), full=(1000,), low=1, high=100_000), pes=only_pes(2, 3)
    )

    def build(self, plan: Plan, case: Case) -> None:
        everyone, plan.rounds = plan.group().everyone, case.rounds
        source, seen = plan.source("long", case.rounds), plan.record("long", case.rounds)
        with everyone.repeat(case.rounds) as turn:
            block = granted(everyone, allocate(everyone, case.call, MIB))
            last = block.pointee("long", MIB // 8)[-1]  # where a slow calloc arrives last
            put_to_next(everyone, last, source[turn])
            everyone.barrier_all()
            everyone.snapshot(last, into=seen[turn])
            everyone.free(block)
        plan.expect(
            seen, on=plan.world, equals=lambda pe: source.of(plan.previous_pe(pe)), rule="MEM-2"
        )


class Free(HeapTester):
    """Free begins with a barrier, and leaves the blocks around its own as they were."""

    name = "free"
    surrounded = True
    axes = Axes(count=Axis((17, 4099), low=1, meaning="bytes in a block"))

    def plain_family(self, case: Case) -> str:
        return self.name

    def build(self, plan: Plan, case: Case) -> None:
        everyone, size = plan.group().everyone, case.count
        sources = plan.source("mem", (4, size))
        blocks = [granted(everyone, everyone.malloc(size)) for _ in range(3)]
        for number, block in enumerate(blocks):
            put_to_next(everyone, block.pointee("mem", size), sources[number])
        with acting_as_barrier(everyone):
            everyone.free(blocks[1])
        blocks[1] = granted(everyone, everyone.malloc(size))
        put_to_next(everyone, blocks[1].pointee("mem", size), sources[3])
        everyone.barrier_all()
        for block, number in zip(blocks, (0, 3, 2), strict=True):
            expect_from_previous(everyone, block.pointee("mem", size), sources[number], "MEM-2")
        for block in blocks:
            everyone.free(block)


class Realloc(HeapTester):
    """Realloc keeps the contents up to the smaller size, and the new block is symmetric."""

    name = "realloc"
    surrounded = True
    axes = Axes(
        count=Axis((4099, 1, 64, 1048579), low=1, meaning="bytes in the block before"),
        new_count=Axis((65537, 0, 1, 63, 4099), meaning="bytes in the block afterwards"),
        hemmed_in=switch("whether another block is allocated after it"),
        pes=only_pes(2, 3),
    )

    def plain_family(self, case: Case) -> str:
        return self.name

    def build(self, plan: Plan, case: Case) -> None:
        everyone, old, new = plan.group().everyone, case.count, case.new_count
        contents, source = plan.buffer("contents", "mem", old), plan.source("mem", new)
        block = granted(everyone, everyone.malloc(old))
        everyone.overwrite(block.pointee("mem", old), contents)
        wall = granted(everyone, everyone.malloc(old)) if case.hemmed_in else None
        if wall:
            everyone.overwrite(wall.pointee("mem", old), contents)
        plan.checks("MEM-5")
        block = everyone.realloc(block, new)
        if new:
            memory, kept = granted(everyone, block).pointee("mem", new), min(old, new)
            seen = everyone.snapshot(memory[:kept])
            plan.expect(seen, on=plan.world, equals=contents[:kept].of, rule="MEM-5")
            everyone.barrier_all()
            put_to_next(everyone, memory, source)
            everyone.barrier_all()
            expect_from_previous(everyone, memory, source, "MEM-5")
            everyone.free(block)
        if wall:
            seen = everyone.snapshot(wall.pointee("mem", old))
            plan.expect(seen, on=plan.world, equals=contents.of, rule="API-2")
            everyone.free(wall)

    def listed(self, case: Case) -> bool:
        return bool(case.new_count or case.hemmed_in)  # else there is nothing left to look at


class MallocNothing(HeapTester):
    """Asking for no bytes gives null, and freeing null does nothing; neither waits for others."""

    name = "malloc_nothing"
    subjects = ("malloc*", "calloc", "align", "free")
    axes = Axes(
        call=(*CALLS[:4], "calloc_size", "free"),
        in_turn=switch("whether a PE calls only once the one before has returned"),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.checks("MEM-3")
        everyone, turn = plan.group().everyone, plan.buffer("turn", "long", (), fill=0)
        if plan.contract.version < "1.5":
            if case.in_turn:
                raise Unsupported("before OpenSHMEM 1.5 these calls may run a barrier")
            if case.call in ("malloc", "align"):
                raise Unsupported(f"before OpenSHMEM 1.5, {case.call} of 0 bytes may give a block")
        if case.in_turn:  # each PE calls only once the one before it has returned
            everyone.only(plan.world[1:]).wait_until(turn, "eq", 1)
        if case.call == "free":
            everyone.free(None)
        else:
            empty_items = case.call == "calloc_size"
            block = everyone.calloc(8, 0) if empty_items else allocate(everyone, case.call, 0)
            plan.expect(block, on=plan.world, equals=0, rule="MEM-3")
        if case.in_turn:
            everyone.only(plan.world[:-1]).atomic_set(turn, 1, lambda pe: pe + 1)
            everyone.quiet()
            plan.expect(turn, on=plan.world[1:], equals=1, rule="MEM-3")


class MallocTooMuch(HeapTester):
    """A request that no heap can meet gives null, and harms neither a block nor the next call."""

    name = "malloc_too_much"
    surrounded = True
    subjects = ALLOCATORS
    # The last two wrap round to small sizes in careless arithmetic.
    _SIZES = {"exabyte": 1 << 60, "size_max": (1 << 64) - 1, "product": (1 << 61) + 1}
    axes = Axes(
        call=CALLS,
        ask=Axis(tuple(_SIZES), meaning="the size: 2^60, SIZE_MAX, or a product that overflows"),
        pes=only_pes(2),
    )

    def objection(self, case: Case) -> str | None:
        if case.ask == "product" and case.call != "calloc":
            return "only calloc multiplies"
        return None

    def build(self, plan: Plan, case: Case) -> None:
        everyone, size = plan.group().everyone, self._SIZES[case.ask]
        contents, source = plan.buffer("contents", "mem", 64), plan.source("mem", 64)
        old = granted(everyone, everyone.malloc(64))
        everyone.overwrite(old.pointee("mem", 64), contents)
        rule = "MEM-5" if case.call == "realloc" else "MEM-3"
        if case.call == "realloc":
            refused = everyone.realloc(old, size)
        elif case.ask == "product":
            refused = everyone.calloc(size, 8)
        else:
            refused = allocate(everyone, case.call, size)
        plan.expect(refused, on=plan.world, equals=0, rule=rule)
        new = granted(everyone, everyone.malloc(64))
        put_to_next(everyone, new.pointee("mem", 64), source)
        everyone.barrier_all()
        expect_from_previous(everyone, new.pointee("mem", 64), source, rule)
        everyone.free(new)
        with everyone.when(refused, "eq", 0):  # else the old block may be gone
            seen = everyone.snapshot(old.pointee("mem", 64))
            everyone.free(old)
        plan.expect(seen, on=plan.world, equals=contents.of, rule=rule)
