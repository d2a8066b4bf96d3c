"""Draws the cases of a fuzzing run: random programs, and random points.

A point is a case of an ordinary tester, with a random value on every axis.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count, cycle
from typing import Any

from shmemtest.backends.base import Library
from shmemtest.errors import BadInput, Unsupported
from shmemtest.fuzz.random_source import RandomSource
from shmemtest.fuzz.sequences import Novelty, sequences
from shmemtest.fuzz.tester import joined, operations
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import Startup
from shmemtest.plan.plan import Plan, written
from shmemtest.plan.routines import DEVICE_LEVELS
from shmemtest.plan.surroundings import SURROUNDINGS, surround
from shmemtest.suite.axes import SPELLING, Axis
from shmemtest.suite.launches import launch_axes
from shmemtest.suite.pairs import PAIRS
from shmemtest.suite.selection import Selection, Space, spaces
from shmemtest.suite.tester import Case

_PES = (3, 5, 2, 8, 4, 6, 2, 3, 7, 1)
_PROGRAMS_PER_POINT, _TRIES = 5, 20
_CYCLE, _SURROUNDED_AT = 7, 3  # of so many launches the last has threads, and one a surrounding
_SURROUNDED = 0.06  # this share of the other programs has a surrounding that needs no launch
_LONG_RUNS = 0.1  # where calls are dear, this share of programs may still make a long run
_THREADS = (64, 64, 128, 256, 96, 210, 33, 1024)
_EMULATED_THREADS = _THREADS[:-1]  # on the CPU, every step costs time for each thread
_SIMULATED_ROUNDS, _QUEUED_ROUNDS = 40, 1100  # there a call costs as much as hundreds elsewhere
_NUMBERS = 10**9
_LAUNCHED_OTHERWISE = 0.5  # the chance that each axis of a kernel's or stream's launch is drawn
_CHOOSY, _CANDIDATES = 0.35, 4  # this share of programs is the most novel of so many
_IN_SERIES, _LONGEST_SERIES = 0.08, 4


def _families(contract: Contract, level: str) -> set[str]:
    """Returns the families of routines that a program at this level can call."""
    levels = DEVICE_LEVELS if level in DEVICE_LEVELS else (level,)
    return {routine.family for routine in contract.names if routine.level in levels}


def _surroundings(contract: Contract) -> tuple[list[str], list[str]]:
    """Returns the library's values of `amid`: those that share any launch, and the others."""
    sharing, others = list[str](), list[str]()
    for name in SURROUNDINGS:
        with suppress(Unsupported):
            surround(plan := Plan(contract, 2, "host"), name)
            (sharing if written(plan).startup == Startup() else others).append(name)
    return sharing, others


class Draws:
    """An endless supply of cases. A seed fixes their order, and no two shards share a program."""

    def __init__(self, selection: Selection, library: Library, seed: int, *, most_pes: int) -> None:
        self._library, (shard, shards) = library, selection.shard
        self._rng, self._sizes = RandomSource(f"{seed} {shard}"), selection.sizes
        self._numbers = count(RandomSource(str(seed)).between(0, _NUMBERS) + shard, shards)
        asked = {*selection.axes} - {"pes", "threads"}
        found = spaces(selection, library.contract.levels)
        if not selection.selectors:  # an option then also says which testers are meant
            found = [each for each in found if asked <= each.tester.axes_at(each.level).keys()]
        found = [each for each in found if not each.tester.compiles]
        for tester, _, chosen in found:
            paired = tester.paired and set(chosen.get("pairs", ())) - {PAIRS.default}
            if paired or set(chosen.get("timing", ())) - {"off"}:
                raise BadInput("fuzz times nothing; `bench` takes timing and pairs")
        self._programs = [each for each in found if each.tester.generated and not self._sizes]
        self._points = [each for each in found if not each.tester.generated]
        self._favoured = [each for each in self._points if each.tester.beyond_programs]
        if not (self._programs or self._points):
            raise BadInput("no tester has all of these axes; `shmemtest list --axes` shows them")
        self.levels = {"host"} | {each.level for each in found}
        self.levels |= set(DEVICE_LEVELS) if self.levels & set(DEVICE_LEVELS) else set()
        """The levels of the routines that the cases may call."""
        is_given = any("amid" in each.given for each in self._programs)
        self._sharing, self._starts = ([], []) if is_given else _surroundings(library.contract)
        self._novelty = Novelty()
        self._families = {level: _families(library.contract, level) for level in self.levels}
        self._shares: dict[tuple[str, str], bool] = {}
        self._named = not self._programs and len({each.tester for each in self._points}) == 1
        given = [pes for each in found for pes in each.given.get("pes", ())]
        self.asked_pes = list(dict.fromkeys(given))
        self.pes = self.asked_pes or [pes for pes in _PES if pes <= most_pes]

    def rounds(self) -> Iterator[tuple[tuple[int, bool], Iterator[Case]]]:
        """Yields for each launch its number of PEs, whether it has threads, and its cases."""
        hosts = [each for each in self._programs if each.level == "host"]
        threads = (
            bool(hosts) and self._library.contract.threads and "programs" not in hosts[0].given
        )
        starts = cycle(self._starts)
        for number, pes in enumerate(cycle(self.pes), 1):
            if threads and number % _CYCLE == 0:
                yield (pes, True), self._all_programs(hosts, pes, threaded=True)
            elif self._programs and self._starts and number % _CYCLE == _SURROUNDED_AT:
                amid = next(starts)
                spaces_amid = [
                    each._replace(given={**each.given, "amid": (amid,)}) for each in self._programs
                ]
                yield (pes, False), self._all_programs(spaces_amid, pes)
            else:
                yield (pes, False), self._mixed(pes)

    def _all_programs(
        self, among: list[Space], pes: int, *, threaded: bool = False
    ) -> Iterator[Case]:
        return (self._program(self._rng.pick(among), pes, threaded=threaded) for _ in count())

    def _mixed(self, pes: int) -> Iterator[Case]:
        """Yields programs and points in turn. It ends if no legal case turns up."""
        misses = 0
        while misses < _TRIES:
            for _ in range(_PROGRAMS_PER_POINT if self._programs else 0):
                yield self._program(self._rng.pick(self._programs), pes)
            if self._points and (point := self._point(self._rng.pick(self._points), pes)):
                misses = 0
                yield point
            elif not self._programs:
                misses += 1
            favoured = self._programs and self._favoured
            if favoured and (point := self._point(self._rng.pick(self._favoured), pes)):
                yield point

    def _program(self, space: Space, pes: int, *, threaded: bool = False) -> Case:
        rng, values = self._rng, dict[str, Any]()
        if threaded or (space.level in DEVICE_LEVELS and rng.chance(0.25)):
            values["programs"] = rng.between(2, 3)
        contract = self._library.contract
        if space.level in DEVICE_LEVELS:
            sizes = _EMULATED_THREADS if contract.compiles_for_cpu else _THREADS
            values["threads"] = rng.pick(sizes)
        is_simulated = contract.max_steps or contract.compiles_for_cpu
        if is_simulated and not rng.chance(_LONG_RUNS):
            values["most_rounds"] = _SIMULATED_ROUNDS
        elif space.level == "stream":
            values["most_rounds"] = min(_QUEUED_ROUNDS, contract.long_run)
        elif contract.long_run < Contract.long_run:
            values["most_rounds"] = contract.long_run
        if self._sharing and not threaded and rng.chance(_SURROUNDED):
            values["amid"] = rng.pick(self._sharing)
        values |= self._launch(space, pes)
        values |= {name: rng.pick(given) for name, given in space.given.items()}
        case = Case(space.tester, space.level, values | {"pes": pes})
        if "program" in space.given:
            return case
        is_free = case.programs == 1 and space.given.keys().isdisjoint(("then", "only"))
        if is_free and rng.chance(_IN_SERIES):
            return joined([self._novel(case) for _ in range(rng.between(2, _LONGEST_SERIES))])
        return self._novel(case)

    def _launch(self, space: Space, pes: int) -> dict[str, Any]:
        """Draws a kernel's shape, or streams and a graph, as far as the backend has them."""
        contract = self._library.contract
        lacking = {"streams": not contract.several_streams, "graph": not contract.graphs}
        lacking |= dict.fromkeys(("block_dims", "grid_dims"), not contract.launch_shapes)
        return {
            name: self._value(axis, pes)
            if not lacking.get(name) and self._rng.chance(_LAUNCHED_OTHERWISE)
            else axis.default
            for name, axis in launch_axes(space.level).items()
            if name not in space.tester.axes
        }

    def _novel(self, case: Case) -> Case:
        """Gives the case its program. At times that is the one of several with most that is new.

        The others are taken as they come, since many faults need no history at all.
        """
        tries = _CANDIDATES if self._rng.chance(_CHOOSY) else 1
        cases = [case.changed(program=next(self._numbers)) for _ in range(tries)]
        families = self._families[case.level]
        reached = [sequences(operations(each), each.pes, families) for each in cases]
        return cases[self._novelty.choose(reached)]

    def _point(self, space: Space, pes: int) -> Case | None:
        tester, level, given = space
        axes = {name: axis for name, axis in tester.axes_at(level).items() if name != "timing"}
        if tester.paired:
            del axes["pairs"]
        if "spelling" not in given:  # most calls have few of them
            axes = {name: axis for name, axis in axes.items() if axis is not SPELLING}
        if not (axes["pes"].low <= pes <= axes["pes"].high and self._shares_a_launch(space)):
            return None
        for _ in range(_TRIES):
            values = {name: self._value(axis, pes) for name, axis in axes.items()}
            values |= self._launch(space, pes)
            values |= {name: self._rng.pick(given[name]) for name in axes if name in given}
            if self._sizes and tester.size_axis in axes:
                values[tester.size_axis] = tester.sized(values, self._rng.pick(self._sizes))
            case = Case(tester, level, values | {"pes": pes})
            if not tester.objection(case) and (tester.listed(case) or given or self._sizes):
                return case
        return None

    def _shares_a_launch(self, space: Space) -> bool:
        """Whether its points need no launch or build of their own, or it alone was asked for."""
        tester, level, _ = space
        if (key := (tester.name, level)) not in self._shares:
            self._shares[key] = True
            with suppress(Exception):  # a case that has no plan says why when it is run
                plainest = Case(tester, level, {"pes": max(2, tester.min_pes)})
                plan = plainest.plan(self._library.contract, 0)
                builds = plan.contract.compiles_kernels and any(p.compiled for p in plan.phases)
                self._shares[key] = self._named or (plan.startup == Startup() and not builds)
        return self._shares[key]

    def _value(self, axis: Axis, pes: int) -> Any:
        """Draws a value. Numbers go up to twice the most that suites list, mostly at edges."""
        rng, listed = self._rng, (*axis.listed(pes), *axis.hard)
        value = rng.pick(listed)
        if isinstance(value, bool | str) or rng.chance(0.2):
            return value
        if isinstance(value, tuple):
            return tuple(self._number(axis, extent) for extent in value)
        return self._number(axis, max(listed))

    def _number(self, axis: Axis, most: int) -> int:
        rng = self._rng
        small = most < 16 or rng.chance(0.2)
        number = (
            rng.between(0, min(2 * most, 17))
            if small
            else rng.near(rng.between(0, most.bit_length()))
        )
        return max(axis.low, min(axis.high, number, 2 * most))
