"""Edge cases of what each step means. Every runner and code generator must pass them all.

The expected values are worked out here from the definitions, with Python's unbounded integers.
"""

import operator
from itertools import product

from shmemtest.api import REDUCE_OPS, Axes, Axis, Tester, define_rule, fold

RULE = define_rule("STEP-1", "A step means the same to every reader of plans.")
LOW, HIGH = -(1 << 63), (1 << 63) - 1
NUMBERS = (0, 3, -1, -7, 1 << 30, HIGH, LOW)
NARROW = {"int8": -128, "uint8": 255, "int16": -2, "uint32": 0, "int32": -(1 << 31), "uint64": -2}
EDGES, KERNEL_EDGES = {}, {}


def edge(build):
    EDGES[build.__name__] = build


def kernel_edge(build):
    """Register a case that must mean the same in lockstep and in a free-running kernel."""
    KERNEL_EDGES[build.__name__] = build


def must_be(pes, view, value):
    pes.plan.expect(view, on=pes.pes, equals=value, rule=RULE)


def held(pes, value, dtype="int64"):
    """Put a value in a register at run time, so that no code generator can fold it."""
    return pes.calc(value, "add", 0, into=pes.plan.register(dtype))


def count(pes, tally):
    pes.calc(tally, "add", 1, into=tally)


def remainder(a, b):
    return a if b == 0 else abs(a) % abs(b) * (1 if a >= 0 else -1)


ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "mod": remainder,
}


def arithmetic(pes, operands):
    for op, work in ARITHMETIC.items():
        pairs = list(product(operands, repeat=2))
        results = pes.plan.register("int64", len(pairs), name=op)
        for place, ((_, a), (_, b)) in enumerate(pairs):
            pes.calc(a, op, b, into=results[place])
        must_be(pes, results, [work(a, b) for (a, _), (b, _) in pairs])


def comparisons(pes, operands):
    for cmp in ("eq", "ne", "gt", "ge", "lt", "le"):
        pairs = list(product(operands, repeat=2))
        taken = pes.plan.register("int64", len(pairs), name=cmp, fill=0)
        for place, ((_, a), (_, b)) in enumerate(pairs):
            with pes.when(a, cmp, b):
                count(pes, taken[place])
        must_be(pes, taken, [int(getattr(operator, cmp)(a, b)) for (a, _), (b, _) in pairs])


def narrow(pes):
    return [(value, held(pes, value, dtype)) for dtype, value in NARROW.items()]


@edge
def calc_numbers(pes):
    arithmetic(pes, [(n, n) for n in NUMBERS])


@edge
def calc_registers(pes):
    arithmetic(pes, [(n, held(pes, n)) for n in NUMBERS])


@edge
def calc_narrow_operands(pes):
    arithmetic(pes, [*narrow(pes), (1, 1)])


@edge
def calc_narrow_results(pes):
    for dtype in NARROW:
        cells = pes.plan.register(dtype, 3, fill=5)
        pes.calc(held(pes, -0x1234_5678_9ABC), "mul", 3, into=cells[1])
        must_be(pes, cells, [5, -0x1234_5678_9ABC * 3, 5])


@edge
def compare_wide(pes):
    comparisons(pes, [(n, held(pes, n)) for n in (0, -1, HIGH, LOW)] + [(-1, (1 << 64) - 1)])


@edge
def compare_narrow(pes):
    comparisons(pes, narrow(pes))


@edge
def no_rounds(pes):
    tally = held(pes, 0)
    for times in (0, -3, held(pes, 0), held(pes, -1), held(pes, -1, "uint64")):
        with pes.repeat(times) as turn:
            count(pes, tally)
        must_be(pes, turn, 0)
    must_be(pes, tally, 0)


@edge
def counters(pes):
    """Also of loops of plain calls, which runners decode once."""
    with pes.repeat(3) as outer:
        with pes.repeat(4) as inner:
            pes.quiet()
        with pes.repeat(0) as idle:
            pes.quiet()
    with pes.repeat(held(pes, 2, "uint8")) as empty:
        pass
    limit = held(pes, 9)
    with pes.repeat(limit) as shrinking:
        pes.calc(limit, "sub", 2, into=limit)
    for counter, rounds in ((outer, 3), (inner, 4), (idle, 0), (empty, 2), (shrinking, 3)):
        must_be(pes, counter, rounds)


@edge
def nested_leaves(pes):
    inside, after, polls = (held(pes, 0) for _ in range(3))
    with pes.repeat(10) as outer:
        with pes.repeat(10) as inner:
            with pes.when(inner, "ge", 1), pes.when(inner, "ge", outer):
                pes.leave_if(inner, "ge", 0)
            count(pes, inside)
        with pes.until():
            count(pes, polls)
            with pes.repeat(5):
                pes.leave_if(polls, "gt", 0)
            pes.leave_if(pes.calc(polls, "mod", 3), "eq", 0)
        pes.leave_if(outer, "eq", 3)
        count(pes, after)
    for view, value in ((outer, 3), (inner, 3), (inside, 7), (after, 3), (polls, 12)):
        must_be(pes, view, value)


@edge
def blocks_that_differ_by_pe(pes):
    tally = held(pes, 0)
    with pes.repeat(lambda pe: 2 + pe):
        with pes.only(1).when(tally, "lt", 2):
            count(pes, tally)
        pes.only(0).leave_if(tally, "eq", 1)
    must_be(pes, tally, lambda pe: (1, 2)[pe])


@edge
def indexing(pes):
    plan = pes.plan
    squares, rows = plan.register("int32", 4), plan.dest("int16", (4, 3))
    source = plan.source("int16", (4, 3))
    with pes.repeat(4) as turn:
        pes.calc(turn, "mul", turn, into=squares[turn])
        pes.overwrite(rows[pes.calc(3, "sub", turn)], source[turn])
    must_be(pes, squares, [0, 1, 4, 9])
    must_be(pes, rows, lambda pe: source.of(pe).array()[::-1])


@edge
def copies(pes):
    for size, offset in ((0, 0), (1, 0), (7, 1), (12, 4), (8, 8), (4099, 3)):
        source, dest = pes.plan.source("mem", size), pes.plan.dest("mem", size, offset=offset)
        before = pes.snapshot(dest, final=False)
        pes.overwrite(dest, source)
        must_be(pes, before, dest.of)
        must_be(pes, pes.snapshot(dest), source.of)


@edge
def combines(pes):
    plan = pes.plan
    firsts, seconds = (-128, -7, 0, 1, 127, 100), (3, -7, -1, 0, 127, -100)
    for dtype, op in product(("int8", "uint32", "int64", "uint64", "mem", "float"), REDUCE_OPS):
        if dtype != "float" or op in REDUCE_OPS[:4]:
            total, part = plan.dest(dtype, 6, fill=firsts), plan.source(dtype, 6, fill=seconds)
            pes.combine(total, part, op)
            must_be(
                pes,
                total,
                lambda pe, parts=(total, part), op=op: fold(op, [v.of(pe) for v in parts]),
            )


@edge
def delays_and_requirements(pes):
    for microseconds in (0, -5, 10, held(pes, -5), held(pes, 10)):
        pes.delay(microseconds)
    pes.require(held(pes, -1), "lt", 0, "a negative number is not below zero")
    must_be(pes, held(pes, 1), 1)


@kernel_edge
def deals(pes):
    """With no rounds, fewer than members, and a ragged last pass."""
    plan = pes.plan
    for among, to in (("wg", "wave"), ("wg", "thread"), ("wave", "thread")):
        for times in (0, 1, 171):
            source, dest = plan.source("int16", (171, 5)), plan.dest("int16", (171, 5))
            total, part = plan.dest("uint32", (171, 3)), plan.source("uint32", (171, 3))
            with pes.at(among).deal(times, to) as (member, turn):
                member.overwrite(dest[turn], source[turn])
                member.combine(total[turn], part[turn], "sum")  # so each round must run just once
            must_be(pes, dest[:times], source[:times].of)
            parts = total[:times], part[:times]
            must_be(pes, parts[0], lambda pe, parts=parts: fold("sum", [v.of(pe) for v in parts]))


@kernel_edge
def dealt_calls(pes):
    """The counter as a number, and a loop's counter within a deal."""
    plan = pes.plan
    source, dest = plan.source("int", 5), plan.dest("int", (3, 5))
    got, last = plan.register("int", 200), plan.dest("int", 200)
    with pes.deal(2, "wave") as (wave, turn):
        wave.get(dest[turn], source, 5, turn)
        wave.delay(turn)
    with pes.repeat(3) as outer, pes.deal(200, "thread") as (thread, turn):
        thread.g(source[outer], 1, into=got[turn])
        thread.overwrite(last[turn], got[turn])
    for pe in (0, 1):
        must_be(pes, dest[pe], source.of(pe))
    must_be(pes, last, source[2].of(1).array())
    must_be(pes, outer, 3)


@kernel_edge
def dealt_branches(pes):
    """Each member takes its own branches, one within another, and goes on behind them."""
    plan, rounds = pes.plan, 150
    choices = plan.register("int64", rounds, fill=[turn % 3 for turn in range(rounds)])
    for to in ("wave", "thread"):
        totals, one = plan.dest("int", rounds, fill=0), plan.source("int", (), fill=1)
        with pes.deal(rounds, to) as (member, turn):
            with member.when(choices[turn], "gt", 0):
                with member.when(choices[turn], "gt", 1):
                    member.combine(totals[turn], one, "sum")
                member.combine(totals[turn], one, "sum")
            member.combine(totals[turn], one, "sum")
        must_be(pes, totals, [1 + turn % 3 for turn in range(rounds)])


@kernel_edge
def late_waves(pes):
    """Each wave keeps its own count, and a sync shows it what the others have stored."""
    plan = pes.plan
    source, middle = plan.source("mem", (3, 4099)), plan.dest("mem", 4099, offset=1)
    seen, waits = plan.record("mem", (3, 4099)), plan.constant("int64", [0, 300])
    with pes.repeat(5) as turn:
        with pes.deal(2, "wave") as (wave, number):
            wave.delay(waits[number])
        pes.leave_if(turn, "eq", 3)
        pes.overwrite(middle, source[turn])
        pes.sync_group()
        with pes.when(turn, "lt", 3):
            pes.snapshot(middle, into=seen[turn])
        pes.sync_group()
    must_be(pes, seen, source.of)
    must_be(pes, middle, source[2].of)
    must_be(pes, turn, 3)


class KernelCorpus(Tester):
    """The steps that only kernels have mean the same to every reader."""

    name = "kernel_corpus"
    levels = ("wg",)
    axes = Axes(
        edge=Axis(tuple(KERNEL_EDGES), routine=True),
        free=(False, True),
        pes=Axis((2,), low=2, high=2),
    )

    def build(self, plan, case):
        open_kernel = plan.free_running if case.free else plan.kernel
        KERNEL_EDGES[case.edge](open_kernel(1, 144)[0].everyone)  # its last wave is not whole


class TimedCorpus(Tester):
    """A timed kernel is compiled, and means what an interpreted one does."""

    name = "timed_corpus"
    levels = ("wg",)
    timings = ("latency",)
    axes = Axes(edge=Axis(("no_rounds", "counters", "nested_leaves", "indexing", "dealt_calls")))

    def measure(self, plan, case):
        (EDGES | KERNEL_EDGES)[case.edge](plan.timed(0)[0].everyone)


class Corpus(Tester):
    """Each step means the same to every reader."""

    name = "corpus"
    axes = Axes(edge=Axis(tuple(EDGES), routine=True), pes=Axis((2,), low=2, high=2))

    def build(self, plan, case):
        EDGES[case.edge](plan.group().everyone)


class Refusal(Tester):
    """A requirement that does not hold ends the case, from inside a loop too."""

    name = "corpus_refusal"

    def build(self, plan, case):
        pes = plan.group().everyone
        with pes.repeat(3) as turn:
            pes.require(turn, "lt", 2, "as it should")
        must_be(pes, turn, 3)
