"""Litmus tests: a few steps, run for many rounds, with each outcome counted.

Each is run with its fence or quiet, which forbids one outcome, and again as a control without it.
Every racing access is an atomic, so that the control is a legal program too.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from shmemtest.api import MAX_PES, Among, Axes, Axis, Case, Each, Group, Plan, Seen, View

from ..one_sided import REMOTE_MEMORY, SCALAR_LEVELS, Flags, OneSidedTester, await_signal
from ..rounds import with_fewer_rounds

_BATCH = 8  # rounds between two syncs of the PEs, which keep them in step
_UNQUIETED_US = 50  # before a sync's quiet, which would hide whatever is still on its way
_TRAFFIC = 4096  # bytes
_SCHEDULED_ROUNDS = 64  # of all groups together


class Round:
    """Writes the steps of one round. Each word starts as 0, and each round has its own words."""

    def __init__(self, group: Group, case: Case, turn: View, order: str) -> None:
        self._group, self._case, self._turn, self._order = group, case, turn, order
        self._plan, self._words = group.plan, dict[str, View]()
        self.reads: list[tuple[int, str, View]] = []
        """Who fetched which word, and what it held in each round."""

    def _word(self, name: str) -> View:
        if name not in self._words:
            space = "heap" if "flag" in name else self._case.remote
            self._words[name] = self._plan.buffer(
                name, "int", self._case.rounds, space=space, fill=0
            )
        return self._words[name][self._turn]

    def set(self, pe: int, name: str, *, on: int, to: int = 1) -> None:
        self._group.on(pe).call(f"atomic_{self._case.write}", self._word(name), to, on)
        if self._case.shape == "write_write":  # either value may be the one that stays
            self._plan.ignore(self._words[name], on=on)
        else:
            self._plan.expect(self._words[name], on=on, equals=to, rule="AMO-2")

    def order(self, pe: int) -> None:
        """Call the fence or quiet under test. The control has a weaker call here, or none."""
        if self._order:
            self._group.on(pe).call(self._order)

    def quiet(self, pe: int) -> None:
        self._group.on(pe).quiet()

    def wait(self, pe: int, name: str) -> None:
        self._group.on(pe).wait_until(self._word(name), "ne", 0)

    def signal(self, pe: int, *, to: int) -> None:
        """Send a put-with-signal, and have its target wait for the signal."""
        plan, rounds, turn = self._plan, self._case.rounds, self._turn
        source, dest, signal = (
            plan.source("mem", rounds),
            plan.dest("mem", rounds),
            plan.signal(rounds),
        )
        self._group.on(pe).put_signal(dest[turn], source[turn], 1, signal[turn], 1, "set", to)
        await_signal(self._group.on(to), signal[turn], "ne", 0)
        plan.expect(dest, on=to, equals=source.of(pe), rule="SIG-3")
        plan.expect(signal, on=to, equals=1, rule="SIG-4")

    def fetch(self, pe: int, name: str, *, on: int) -> None:
        seen = self._plan.register("int", self._case.rounds, name=f"{name}_seen")
        self._group.on(pe).atomic_fetch(self._word(name), on, into=seen[self._turn])
        self.reads.append((pe, name, seen))


def message_passing(r: Round) -> None:
    r.set(0, "data", on=1)
    r.order(0)
    r.set(0, "flag", on=1)
    r.wait(1, "flag")
    r.fetch(1, "data", on=1)


def message_by_signal(r: Round) -> None:
    r.set(0, "data", on=1)
    r.order(0)
    r.signal(0, to=1)
    r.fetch(1, "data", on=1)


def message_elsewhere(r: Round) -> None:
    r.set(0, "data", on=2)
    r.order(0)
    r.set(0, "flag", on=1)
    r.wait(1, "flag")
    r.fetch(1, "data", on=2)


def causality(r: Round) -> None:
    r.set(0, "data", on=2)
    r.order(0)
    r.set(0, "flag", on=1)
    r.wait(1, "flag")
    r.set(1, "next_flag", on=2)
    r.wait(2, "next_flag")
    r.fetch(2, "data", on=2)


def store_buffering(r: Round) -> None:
    for pe, own, other in ((0, "x", "y"), (1, "y", "x")):
        r.set(pe, own, on=1 - pe)
        r.order(pe)
        r.fetch(pe, other, on=pe)


def write_write(r: Round) -> None:
    r.set(0, "x", on=1)
    r.order(0)
    r.set(0, "x", on=1, to=2)
    r.quiet(0)
    r.fetch(0, "x", on=1)


def write_read(r: Round) -> None:
    r.set(0, "x", on=1)
    r.order(0)
    r.fetch(0, "x", on=1)


def read_read(r: Round) -> None:
    r.set(0, "x", on=2)
    r.fetch(1, "x", on=2)
    r.fetch(1, "x", on=2)


def write_to_read(r: Round) -> None:
    r.set(0, "x", on=1)
    r.wait(1, "x")
    r.set(1, "flag", on=2)
    r.wait(2, "flag")
    r.fetch(2, "x", on=1)


def independent_reads(r: Round) -> None:
    r.set(0, "x", on=0)
    r.set(1, "y", on=1)
    for pe, words in ((2, "xy"), (3, "yx")):
        for name in words:
            r.fetch(pe, name, on="xy".index(name))


class Shape(NamedTuple):
    """One litmus test: its steps, its number of PEs, and the outcome that it looks for."""

    steps: Callable[[Round], None]
    pes: int
    weak: tuple[int, ...]  # what the fetches find, in the outcome of interest
    order: str = ""  # the call that forbids it; none does where the rules leave it open
    weaker: str = ""  # what the control has in its place

    @property
    def through_third_pe(self) -> bool:
        """Whether it is forbidden only if a PE that is not an update's target can rely on it."""
        return bool(self.order) and self.pes > 2

    @property
    def rule(self) -> str:
        return {"fence": "ORD-1", "quiet": "ORD-3", "": "AMO-7"}[self.order]


SHAPES = {
    shape.steps.__name__: shape
    for shape in (
        Shape(message_passing, 2, (0,), "fence"),
        Shape(message_by_signal, 2, (0,), "fence"),
        Shape(message_elsewhere, 3, (0,), "quiet", "fence"),
        Shape(causality, 3, (0,), "quiet", "fence"),
        Shape(store_buffering, 2, (0, 0), "quiet"),
        Shape(write_write, 2, (1,), "fence"),
        Shape(write_read, 2, (0,), "quiet"),
        Shape(read_read, 3, (1, 0)),
        Shape(write_to_read, 3, (0,)),
        Shape(independent_reads, 4, (1, 0, 1, 0)),
    )
}


class Litmus(OneSidedTester):
    """A fence or quiet forbids an outcome; a control without it shows if that could be seen."""

    name = "litmus"
    subjects = ("fence", "quiet")
    levels = SCALAR_LEVELS
    in_quick = False
    axes = Axes(
        shape=Axis(
            tuple(SHAPES), routine=True, carriers=1, meaning="the pattern of writes and reads"
        ),
        # Libraries that wait for a set to complete often send an add without waiting.
        write=Axis(("set", "add"), meaning="the atomic that writes a word"),
        stress=Axis(
            ("none", "traffic"),
            meaning="whether a round's first update queues behind other traffic",
        ),
        remote=REMOTE_MEMORY,  # of all words but the flags
        rounds=Axis((256,), full=(16384,), low=1, high=1_000_000),
        pes=Axis((2, 3, 4), low=1, high=MAX_PES),
    )

    def crossings(self, level: str) -> Iterator[dict[str, Sequence[Any]]]:
        harder: dict[str, Sequence[Any]] = (
            {"remote": ("static",)} if level == "host" else {"workgroups": (4,)}
        )
        for name, shape in SHAPES.items():
            plain: dict[str, Sequence[Any]] = {"shape": (name,), "pes": (shape.pes,)}
            yield plain
            write = "set" if name == "write_write" else "add"
            yield plain | {"stress": ("traffic",), "write": (write,), **harder}

    def objection(self, case: Case) -> str | None:
        if case.pes < SHAPES[case.shape].pes:
            return f"{case.shape} needs at least {SHAPES[case.shape].pes} PEs"
        if (case.shape, case.write) == ("write_write", "add"):
            return "adds leave no trace of their order"
        return super().objection(case)

    def listed(self, case: Case) -> bool:
        return bool(case.pes == SHAPES[case.shape].pes) and super().listed(case)

    def build(self, plan: Plan, case: Case) -> None:
        case = with_fewer_rounds(plan, case, max(_SCHEDULED_ROUNDS // case.groups, 2 * _BATCH))
        shape, plan.rounds = SHAPES[case.shape], case.rounds * case.groups
        if shape.through_third_pe:
            plan.checks("ORD-11")
        ordered = Outcomes(plan, case, shape.order)
        if not shape.order:
            ordered.count(case.shape, "open")
            plan.observe(ordered.surprise, *ordered.views, on=plan.world, rule=shape.rule)
            return
        control = Outcomes(plan, case, shape.weaker)
        ordered.count(f"{case.shape} with a {shape.order}", "forbidden")
        control.count(
            f"{case.shape} with {'only a' if shape.weaker else 'no'} {shape.weaker or shape.order}",
            "weak",
        )
        ordered.forbid()
        plan.observe(control.power, *control.views, on=plan.world, rule=shape.rule)


class Outcomes:
    """Runs a shape in a phase of its own, with `order` as its fence or quiet, and tallies it."""

    def __init__(self, plan: Plan, case: Case, order: str) -> None:
        self._plan, self._case, self._shape = plan, case, SHAPES[case.shape]
        self._groups = plan.groups()
        self._reads = [self._race(group, order) for group in self._groups]
        self.views = [seen for reads in self._reads for _, _, seen in reads]

    def _race(self, group: Group, order: str) -> list[tuple[int, str, View]]:
        plan, case, pes = self._plan, self._case, range(self._shape.pes)
        racers, flags, syncs = group.on(pes), Flags(plan), plan.register(name="met", fill=0)
        with racers.repeat(case.rounds) as turn:
            place = racers.calc(turn, "mod", _BATCH)
            with racers.when(place, "eq", 0):
                group.on(0).delay(_UNQUIETED_US)
                racers.quiet()
                for pe in pes:
                    flags.post(racers, pe)
                racers.quiet()
                for pe in pes:
                    flags.wait(racers, pe, syncs)
                racers.calc(syncs, "add", 1, into=syncs)
            if case.stress == "traffic":  # for the round's first update to queue behind
                load, sink = plan.source("mem", _TRAFFIC), plan.scratch("mem", (_BATCH, _TRAFFIC))
                group.on(0).put_nbi(sink[place], load, _TRAFFIC, min(2, pes[-1]))
            steps = Round(group, case, turn, order)
            self._shape.steps(steps)
        racers.quiet()
        return steps.reads

    def _tally(self, seen: tuple[Seen, ...]) -> Counter[tuple[int, ...]]:
        columns, tally = iter(seen), Counter[tuple[int, ...]]()
        for reads in self._reads:
            tally.update(zip(*[next(columns)[pe].tolist() for pe, _, _ in reads], strict=True))
        return tally

    def count(self, title: str, verdict: str) -> None:
        """Report a histogram. The weak outcome is always in it, marked with the verdict."""
        names, weak = [name for _, name, _ in self._reads[0]], self._shape.weak

        def named(outcome: tuple[int, ...]) -> str:
            values = " ".join(f"{name}={value}" for name, value in zip(names, outcome, strict=True))
            return f"{values} ({verdict})" if outcome == weak else values

        def histogram(*seen: Seen) -> dict[str, int]:
            tally = {weak: 0} | self._tally(seen)
            return {named(outcome): tally[outcome] for outcome in sorted(tally)}

        self._plan.count(title, histogram, *self.views, on=self._plan.world)

    def forbid(self) -> None:
        """Fail the case if all fetches of any round were stale.

        The readers count their stale fetches on PE 0. The check is then a plain comparison, which a
        stand-alone reproducer can make too.
        """
        plan, rounds, weak = self._plan, self._case.rounds, self._shape.weak
        for group, reads in zip(self._groups, self._reads, strict=True):
            stale = plan.buffer("stale", "int", rounds, fill=0)
            for (pe, name, seen), value in zip(reads, weak, strict=True):
                reader, written = group.on(pe), (1, 2) if value else (0, 1)
                with reader.repeat(rounds) as turn, reader.when(seen[turn], "eq", value):
                    reader.atomic_inc(stale[turn], 0)
                reader.quiet()
                plan.expect_that(Among(name, written), seen, on=pe, rule="AMO-2")
            judge = Each("a round's count of stale fetches", "lt", len(weak))
            plan.expect_that(judge, stale, on=0, rule=self._shape.rule)

    def power(self, *seen: Seen) -> str:
        """Say whether the control showed that the test could have failed."""
        if self._tally(seen)[self._shape.weak]:
            return "a litmus test's control showed its weak outcome, so the test can tell"
        return "a litmus test's control never showed its weak outcome, so the pass proves little"

    def surprise(self, *seen: Seen) -> str:
        """Say whether a shape that the rules leave open showed its weak outcome."""
        weak = self._tally(seen)[self._shape.weak]
        return f"{self._case.shape} showed its weak outcome" if weak else ""
