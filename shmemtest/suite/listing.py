"""Chooses the cases that a suite lists for one tester at one level."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

from shmemtest.plan.contract import Contract
from shmemtest.plan.routines import DEVICE_LEVELS
from shmemtest.suite.axes import AMID, FEW_PES, SPELLING
from shmemtest.suite.cover import Columns, Cover, Row
from shmemtest.suite.launches import Variations, launch_axes
from shmemtest.suite.pairs import PAIRS, case_values, usual_pes
from shmemtest.suite.sizes import PAST_THRESHOLDS, Bytes
from shmemtest.suite.tester import Case, Tester, defaults

RUN_SIZES = (8, 1 << 12, 1 << 20)
BENCH_SIZES = tuple(8 << shift for shift in range(20))
_GPU_BYTES = 32 << 20  # on all PEs together: the size at which `run` measures a GPU's bandwidth
_PAIR_SIZES = (8, 1 << 20)
_SLOTS = 4  # the most PEs that a user's launcher is asked for, unless the user names more
_FULL_PES = 8
_KEPT_PLAIN = ("pes", "dtype", "ctx", "via", "options", "rounds")  # amid surroundings
_CALLS_AMID = 5  # the most calls of one tester that `standard` puts amid one surrounding
_CARRIERS = 3  # how many values of a wide routine axis the pairwise cases use
_SPREAD_BYTES = 1 << 16  # the least that `bench` gives each workgroup
_CALLER_BYTES = 1 << 14  # the least that it gives each calling wave or thread
_CALLERS = 8  # the most waves or threads that call in one workgroup


def _rows(columns: Columns) -> list[Row]:
    return [dict(zip(columns, values, strict=True)) for values in product(*columns.values())]


class Listing:
    """Generates the cases of one tester at one level.

    `given` holds the values that the user chose for some axes, which replace the suite's.
    """

    def __init__(self, tester: Tester, level: str, given: Columns, sizes: Sequence[int]) -> None:
        self.tester, self.level, self.given = tester, level, dict(given)
        self.axes = dict(tester.axes_at(level))
        self.objections: dict[tuple[str, Any], str] = {}
        """For each given value that the tester refused in some case, the reason it gave last."""
        self.timings = self.given.pop("timing", None)
        self.axes.pop("timing", None)
        self.pairs: tuple[str, ...] = ()
        """The user's values of `pairs`, unless just the default. With any, all cases are timed."""
        if tester.paired:
            del self.axes["pairs"]
            chosen = self.given.pop("pairs", ())
            self.pairs = () if chosen == (PAIRS.default,) else chosen
        self.spellings = None
        """The user's values of `spelling`, if any. They are applied after the cases are listed."""
        if self.axes.get("spelling") is SPELLING:
            self.spellings = self.given.pop("spelling", None)
            del self.axes["spelling"]
        self.surroundings = None
        """The same for `amid`."""
        if self.axes.get("amid") is AMID:
            self.surroundings = self.given.pop("amid", None)
            del self.axes["amid"]
        launching = launch_axes(level).keys() - tester.axes.keys()
        self.varies_launch = tester.in_quick and bool(launching) and launching.isdisjoint(given)
        """Whether suites add cases that are launched in other ways. Costly testers get none."""
        for name in launching - self.given.keys():
            del self.axes[name]
        if sizes and tester.size_axis in self.axes:
            self.given[tester.size_axis] = tuple(map(Bytes, sizes))

    def checks(self, suite: str, *, launched_by_user: bool = False) -> Iterator[Case]:
        """Yields the untimed cases."""
        if self.tester.generated or self._only_timed():
            return
        bare = {count for count in self.given.get("pes", ()) if count > _SLOTS}
        for case in self._usual_checks(suite, launched_by_user=launched_by_user):
            bare.discard(case.pes)
            yield case
        for count in sorted(bare):
            yield from self._plainest(count)

    def _plainest(self, pes: int) -> Iterator[Case]:
        """For a tester that lists nothing on so many PEs: a case for each of the user's choices."""
        columns, chosen = self._columns((pes,)), self.given | {"pes": (pes,)}
        firsts = {name: values[0] for name, values in columns.items()}
        cover = Cover(columns, lambda row: self._legal(self._case(row)), self.tester.name)
        for choice in product(*chosen.values()):
            rows = cover.completions(dict(zip(chosen, choice, strict=True)), firsts)
            yield from map(self._case, islice(rows, 1))

    def _usual_checks(self, suite: str, *, launched_by_user: bool) -> Iterator[Case]:
        yield from self._presets()
        columns = self._columns(self.given.get("pes", self.axes["pes"].listed(0)))
        plainest = {name: values[0] for name, values in columns.items()}
        if self._admits(plainest):  # first, so that a general failure is shown on the simplest case
            yield self._case(plainest)
        if suite == "quick":
            yield from map(self._case, self._quick(columns))
        else:
            yield from map(self._case, self._per_routine(columns))
            yield from map(self._case, self._cover(columns).rows(2))
            for crossing in self.tester.crossings(self.level):
                # A subclass may have inherited it, and lack one of its axes.
                if not crossing.keys() <= {*self.axes, "amid"}:
                    continue
                for case in self._crossed(crossing):
                    if case.pes <= _SLOTS or "pes" in self.given or not launched_by_user:
                        yield case
            is_narrowed = self.surroundings or self.spellings or self.given.keys() - {"pes"}
            if self.tester.surrounded and not is_narrowed and columns["pes"][0] <= _SLOTS:
                yield from self._surrounded(columns, suite)
        if self.varies_launch and suite != "quick":
            yield from self._launched_otherwise(columns)
        elif self.varies_launch and self.tester.timings:
            yield from islice(self._launched_otherwise(columns), 1)
        if suite == "full":
            if "pes" not in self.given:
                yield from map(self._case, self._cover(self._columns((_FULL_PES,))).rows(2))
            yield from self._costly()

    def plain(self) -> Iterator[Case]:
        """Yields one untimed case for each routine, if the tester defines `plain_family`."""
        if type(self.tester).plain_family is Tester.plain_family or self._only_timed():
            return
        columns = self._columns(self.given.get("pes", self.axes["pes"].listed(0)))
        if any(axis.routine for axis in self.axes.values()):
            yield from map(self._case, self._per_routine(columns, turns=1))
        elif self._admits(plainest := {name: values[0] for name, values in columns.items()}):
            yield self._case(plainest)

    def timed(self, suite: str, *, bench: bool, contract: Contract | None = None) -> Iterator[Case]:
        """Yields the timed cases: a few sizes, or for `bench` a sweep of them."""
        tester, columns = self.tester, dict(self.given)
        usual = [mode for mode in tester.timings if mode != "overlap"]
        modes = [mode for mode in self.timings or usual if mode in tester.timings]
        counts = columns.get("pes", (max(usual_pes(self.pairs or ("one",)), tester.min_pes),))
        sweeps = bench and "all" not in self.pairs  # each size is then a whole matrix
        columns["pes"] = counts if bench else (next((n for n in counts if n > 1), counts[0]),)
        gpu = contract if contract and contract.bench_workgroups > 1 else None
        has_size = tester.size_axis in self.axes
        if has_size:
            sizes = [n for n in (BENCH_SIZES if bench else RUN_SIZES) if n <= tester.timed_bytes]
            if suite == "quick":
                sizes = sizes[::3] if bench else [sizes[0], sizes[-1]]
            if "all" in self.pairs:
                sizes = [min(n, tester.timed_bytes) for n in _PAIR_SIZES]
            columns.setdefault(tester.size_axis, tuple(map(Bytes, sizes)))
        rows = _rows(columns)
        if gpu and (bench or (tester.spreads and self.level == "wg")):
            rows = [self._shape(row, gpu) | row for row in rows]
        if gpu and has_size and not (bench or self.pairs or tester.size_axis in self.given):
            rows += self._filling_the_gpu(columns["pes"][0], suite, gpu)
        asked_for = bench or self._only_timed() or tester.size_axis in self.given
        for row in rows if modes else ():
            nbytes = self._nbytes(row)
            chosen = modes
            if not (sweeps or self.timings):  # latency for the smallest size, else bandwidth
                chosen = [modes[-1] if nbytes > RUN_SIZES[0] else modes[0]]
            pairs = [{"pairs": v} for each in self.pairs for v in case_values(each, row["pes"])]
            for mode, pair in product(chosen, pairs or [{}]):
                case = self._case(row | pair | {"timing": mode})
                if self._legal(case) and (asked_for or case.pes <= FEW_PES or tester.listed(case)):
                    yield case

    def _only_timed(self) -> bool:
        return bool(self.pairs or (self.timings and "off" not in self.timings))

    def _nbytes(self, row: Row) -> int:
        size = row.get(self.tester.size_axis)
        return size.nbytes if isinstance(size, Bytes) else 0

    def _filling_the_gpu(self, pes: int, suite: str, contract: Contract) -> list[Row]:
        """Returns rows of a size and shape where bandwidth, not latency, sets the time.

        The host fills and checks every byte, and makes a team for each group that waits. So waves,
        threads and the quick suite get a smaller size, and only the teams that any launch holds.
        """
        if suite == "quick" and self.level != "wg":
            return []
        nbytes = _GPU_BYTES // max(2, pes)
        if suite == "quick" or self.level in ("thread", "wave"):
            nbytes, contract = nbytes // 4, replace(contract, raised_teams=0)
        if not RUN_SIZES[-1] < nbytes <= self.tester.timed_bytes:
            return []
        columns = self.given | {"pes": (pes,), self.tester.size_axis: (Bytes(nbytes),)}
        return [self._shape(row, contract) | row for row in _rows(columns)]

    def _shape(self, row: Row, contract: Contract) -> Row:
        """Chooses a kernel's launch shape: as much of the device as the row's size keeps busy."""
        tester, most, nbytes = self.tester, contract.bench_workgroups, self._nbytes(row)
        has_groups = tester.concurrent and self.level in DEVICE_LEVELS
        if not has_groups or tester.size_axis not in self.axes:
            return {}
        if not tester.spreads:  # its groups wait, each on a team of its own
            teams = max(contract.max_teams, contract.raised_teams)
            most = 1 << min(most, teams, contract.resident_groups(row["pes"])).bit_length() - 1
        if self.level == "wg":
            return {"workgroups": max(1, min(most, nbytes // _SPREAD_BYTES)), "threads": 1024}
        if not self.given.keys().isdisjoint(("workgroups", "threads", "callers")):
            return {}
        per_workgroup = _CALLERS if tester.spreads else 1
        groups = max(1, min(most * per_workgroup, nbytes // _CALLER_BYTES))
        callers = -(-groups // most)
        return {"workgroups": groups // callers, "threads": 64 * callers, "callers": callers}

    def _columns(self, pes: tuple[int, ...]) -> Columns:
        listed = {name: axis.listed(max(pes)) for name, axis in self.axes.items()}
        return listed | self.given | {"pes": pes}

    def _cover(self, columns: Columns) -> Cover:
        wide = {
            name: values[: axis.carriers or _CARRIERS]
            for name, values in columns.items()
            if (axis := self.axes[name]).routine
            and (axis.carriers or len(values) > 8)
            and name not in self.given
        }
        return Cover(columns | wide, self._admits, f"{self.tester.name} {self.level}")

    def _quick(self, columns: Columns) -> Iterator[Row]:
        """Yields rows with each value once, and more until a 1.4 library can also run each."""
        own = {name: axis for name, axis in self.axes.items() if name not in self.given}
        few = columns | {name: axis.quick for name, axis in own.items() if axis.quick}
        rows = list(self._cover(few).rows(1))
        yield from rows
        oldest = {name: axis.oldest for name, axis in own.items() if axis.oldest}
        if oldest and self.level == "host":
            routines = {name: columns[name] for name, axis in own.items() if axis.routine}
            held = [row for row in rows if all(row[name] in oldest[name] for name in oldest)]
            cover = Cover(few | routines | oldest, self._admits, self.tester.name)
            yield from cover.rows(1, held)

    def _per_routine(self, columns: Columns, turns: int = 0) -> Iterator[Row]:
        """Yields the `hard` values for each routine, as a bug may sit in one typed variant."""
        picking = [name for name, axis in self.axes.items() if axis.routine]
        hard = {
            name: self.given.get(name) or axis.hard or (axis.default,)
            for name, axis in self.axes.items()
        }
        turns = turns or max(len(axis.hard) for axis in self.axes.values())
        cover = self._cover(columns)
        for choice in product(*(columns[name] for name in picking)) if picking else ():
            for turn in range(turns):
                preferred = {name: values[turn % len(values)] for name, values in hard.items()}
                fixed = dict(zip(picking, choice, strict=True))
                row = next(cover.completions(fixed, preferred), None)
                if row is None:
                    break  # no such routine
                yield row

    def _surrounded(self, columns: Columns, suite: str) -> Iterator[Case]:
        """Yields a case for each call amid each surrounding, with the first type and form.

        Some surroundings cost a launch, so all have one PE count. Only the place of their buffers
        matters to streams and kernels. In `standard`, a tester's many calls take turns.
        """
        firsts = {name: columns[name][:1] for name in _KEPT_PLAIN if name in columns}
        rows = list(self._per_routine(columns | firsts, turns=1)) or [{}]
        kept = {name: values[0] for name, values in firsts.items()}
        rows = [row | kept for row in rows if self._admits(row | kept)]
        for turn, amid in enumerate(AMID.full if self.level == "host" else ("far_heap",)):
            parts = 1 if suite == "full" or amid == "far_heap" else -(-len(rows) // _CALLS_AMID)
            for row in rows[turn % parts :: parts] if rows else ():
                yield self._case(row | {"amid": amid})
                large = row | {"amid": amid, self.tester.size_axis: PAST_THRESHOLDS}
                if self.level == "host" and amid in self.tester.large_amid and self._admits(large):
                    yield self._case(large)

    def _launched_otherwise(self, columns: Columns) -> Iterator[Case]:
        """Yields a case for each call in each of the level's variations of the launch."""
        variations = Variations(self.level, self.tester.axes, self.axes, self.tester.size_axis)
        calls = variations.one_form(columns)
        # `listed` leaves out a wave that is not whole.
        whole = {"callers": 1, "threads": 64} if self.level == "wave" else {}
        for hard in list(self._per_routine(calls, turns=1)) or [{}]:
            for row in variations.of(hard, columns, self.given):
                if self._legal(case := self._case(row)) and self._admits(row | whole):
                    yield case

    def _presets(self) -> Iterator[Case]:
        for name, preset in self.tester.presets(self.level).items():
            columns = {axis: v if isinstance(v, list) else [v] for axis, v in preset.items()}
            yield from self._crossed(columns, name)

    def _crossed(self, listed: Mapping[str, Sequence[Any]], preset: str = "") -> Iterator[Case]:
        """Yields each legal combination of these values that the user's choices allow.

        The user's PE counts do not narrow the listed ones, but replace them.
        """
        columns = dict(listed)
        for axis, values in self.given.items():
            own = columns.get(axis, [defaults(self.tester, self.level)[axis]])
            columns[axis] = [value for value in values if axis == "pes" or value in own]
        for choice in product(*columns.values()):
            case = Case(self.tester, self.level, dict(zip(columns, choice, strict=True)), preset)
            if self._legal(case):
                yield case

    def _costly(self) -> Iterator[Case]:
        firsts = {name: values[0] for name, values in self.given.items()}
        for name, axis in self.axes.items():
            for value in () if name in self.given else axis.full:
                if self._legal(case := self._case(firsts | {name: value})):
                    yield case

    def _case(self, row: Row) -> Case:
        case = Case(self.tester, self.level, row)
        size = row.get(self.tester.size_axis)
        if isinstance(size, Bytes):
            case.values[self.tester.size_axis] = self.tester.sized(case.values, size.nbytes)
        return case

    def _legal(self, case: Case) -> bool:
        objection = self.tester.objection(case)
        if objection:
            for name in (*self.given, "timing") if case.timed else self.given:
                self.objections[name, case.values[name]] = objection
        return objection is None

    def _admits(self, row: Row) -> bool:
        case = self._case(row)
        if not self._legal(case):
            return False
        size_axis = self.tester.size_axis
        if size_axis in self.given:  # whatever the suite would think of that size
            case.values[size_axis] = self.axes[size_axis].default
        return self.tester.listed(case) or not self.given.keys().isdisjoint(("callers", "threads"))
