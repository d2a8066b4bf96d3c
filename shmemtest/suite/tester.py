"""The base class of testers, and a case: one tester at one value of each axis."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from hashlib import blake2b
from math import isqrt, prod
from typing import Any

from shmemtest.plan.contract import Contract
from shmemtest.plan.data import PlanData
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.finish import finish
from shmemtest.plan.plan import WINDOW_BYTES, Plan
from shmemtest.plan.routines import DEVICE_LEVELS, LEVELS
from shmemtest.plan.sites import testers_code
from shmemtest.plan.spellings import respell
from shmemtest.plan.teams import team_members
from shmemtest.suite import axes as common
from shmemtest.suite.axes import Axes, Axis, format_value
from shmemtest.suite.pairs import PAIRS, Pairs, objection_to_pairs, pairs_of, spelled
from shmemtest.suite.sizes import MAX_BYTES

_LISTED_BYTES = 5 << 20
_PAIR_WINDOW_BYTES = 4 << 20  # pairs are many, and only a short sample escapes being interrupted


class Tester:
    """Subclass it, name it, and state the rule that it checks in the docstring's first line."""

    __test__ = False  # not for pytest to collect

    name: str
    subjects: tuple[str, ...] = ()
    """Globs over routine families: the calls under test, as opposed to those it leans on."""
    levels: tuple[str, ...] = LEVELS
    axes: Axes = Axes()
    min_pes = 1
    concurrent = False
    """It builds on `plan.groups()`, so kernels also vary in `workgroups` and `callers`."""
    foundation = False
    """Other testers lean on its subjects. It runs first, and takes the blame if they are broken."""
    in_quick = True
    """If not, the `quick` suite has it only where a selector matches no other tester."""
    timings: tuple[str, ...] = ()
    """What `measure` can time: `latency`; `bandwidth` if it issues a `plan.window`; and, only on
    request, `overlap` if it computes for `plan.computing` before it completes a call."""
    paired = False
    """Its `measure` lets `plan.pairs` say who calls whom, so it has the axis `pairs`."""
    timed_bytes = MAX_BYTES
    """The largest size that is timed unasked, where one call on more would look like a hang."""
    spreads = False
    """Its timed groups never wait, so `bench` may spread a size over many workgroups."""
    size_axis = "count"
    """The axis that `--size` sets, if the tester has it: an element count or a tile's shape."""
    generated = False
    """Its cases are drawn at random, so no suite lists any. Their data follows from the seed."""
    compiles = False
    """Its plans only compile, so a pattern picks it only for a library with C headers."""
    aliases: dict[str, str] = {}
    """Other suites' names for parts of it, each with a level and axes: `wg/call=put_nbi`."""
    file = ""
    """Set by shmemtest: the path of the user's file that defines it, if one does."""

    def build(self, plan: Plan, case: "Case") -> None:
        raise NotImplementedError

    def measure(self, plan: Plan, case: "Case") -> None:
        """Build a plan around `plan.timed`, with expectations on the data that it moves."""
        raise NotImplementedError

    def presets(self, level: str) -> dict[str, dict[str, Any]]:
        """Named cases for every suite, as axis values. A list of values gives a case for each."""
        return {}

    def plain_family(self, case: "Case") -> str:
        """If the case is the plain test of one family, its name. Suites then respell the case."""
        return ""

    def crossings(self, level: str) -> Iterable[Mapping[str, Sequence[Any]]]:
        """Axis values whose every legal combination the `standard` suite adds to its own.

        Those on more than 4 PEs are left out under a user's launcher, which may lack the slots.
        """
        return ()

    def objection(self, case: "Case") -> str | None:
        """Why these axis values do not make a legal case, if they do not. Extend it."""
        if case.pes < self.min_pes:
            return f"{self.name} needs at least {self.min_pes} PEs"
        values = case.values
        if self.paired and (why := objection_to_pairs(case.pairs, case.pes, timed=case.timed)):
            return why
        size = len(team_members(values["team"], case.pes)) if "team" in values else case.pes
        if size == 0:
            return f"team {values['team']} has no members among {case.pes} PEs"
        if values.get("root", 0) >= size:
            return f"root {values['root']} is outside a team of {size}"
        if values.get("callers", 1) > 1 and case.level == "wg":
            return "a workgroup is one caller"
        if case.groups > common.MAX_GROUPS:
            return f"a kernel has at most {common.MAX_GROUPS} groups"
        if case.groups * case.pes > common.MAX_LANES:
            return f"all PEs together have at most {common.MAX_LANES:,} groups"
        return None

    def listed(self, case: "Case") -> bool:
        """Whether suites may pick this legal case. By default, those of a modest size."""
        if case.level == "wave" and case.values.get("callers", 1) * 64 > case.values.get(
            "threads", 64
        ):
            return False
        extent = case.values.get(self.size_axis, 0)
        count = prod(extent) if isinstance(extent, tuple) else extent
        return bool(count * self._element_size(case.values) * case.groups <= _LISTED_BYTES)

    def _smaller(self, case: "Case", halving: bool) -> "Iterable[Case]":
        """For a generated case: its parts, the smallest first, or from its halves up."""
        return ()

    def sized(self, values: dict[str, Any], nbytes: int) -> Any:
        """The value of `size_axis` at which all groups together move at least `nbytes`."""
        groups = values.get("workgroups", 1) * values.get("callers", 1)
        count = -(-nbytes // (self._element_size(values) * groups))
        if not isinstance(self.axes[self.size_axis].default, tuple):
            return count
        rows = 1 << (isqrt(max(1, count)).bit_length() - 1)
        return (rows, -(-count // rows))

    def _element_size(self, values: dict[str, Any]) -> int:
        return DTYPES[values.get("dtype", "mem")].size

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self) or "").split("\n\n")[0].split())

    @property
    def built_in(self) -> bool:
        return type(self).__module__.partition(".")[0] in ("shmemtest", "shmemtest_testers")

    def tests(self, family: str) -> bool:
        return _matches(family, self.subjects or (self.name,))

    def axes_at(self, level: str) -> dict[str, Axis]:
        """Its own axes, and those that every tester has at this level."""
        return _axes_at(self, level)


@cache
def _matches(family: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(family, glob) for glob in globs)


@cache
def _axes_at(tester: Tester, level: str) -> dict[str, Axis]:
    axes = {"pes": common.PES}
    if level == "host":
        axes["spelling"] = common.SPELLING
    if level in DEVICE_LEVELS:
        axes["threads"] = common.THREADS
        if tester.concurrent:
            axes |= {"workgroups": common.WORKGROUPS, "callers": common.CALLERS}
    if tester.timings:
        axes["timing"] = Axis(("off", *tester.timings), meaning="what is timed, if anything")
    if tester.paired:
        axes["pairs"] = PAIRS
    return axes | tester.axes


@cache
def defaults(tester: Tester, level: str, preset: str = "") -> dict[str, Any]:
    values = {name: axis.default for name, axis in tester.axes_at(level).items()}
    for name, value in tester.presets(level)[preset].items() if preset else ():
        values[name] = value[0] if isinstance(value, list) else value
    return values


class Case:
    """Its axes are attributes: `case.dtype`, `case.pes`."""

    __slots__ = ("__dict__", "_id", "level", "preset", "tester", "values")

    def __init__(
        self, tester: Tester, level: str, values: dict[str, Any], preset: str = ""
    ) -> None:
        self.tester, self.level, self.preset = tester, level, preset
        self.values = self.__dict__ = defaults(tester, level, preset) | values
        self._id = ""

    def __getattr__(self, axis: str) -> Any:
        raise AttributeError(f"{self.tester.name} has no axis {axis!r}")

    @property
    def id(self) -> str:
        if not self._id:
            usual = defaults(self.tester, self.level, self.preset)
            shown = {name for name, axis in self.tester.axes.items() if axis.shown}
            changed = sorted(
                shown | {n for n, v in self.values.items() if v != usual[n] and n != "pes"}
            )
            axes = ",".join([f"{n}={format_value(self.values[n])}" for n in ("pes", *changed)])
            preset = f"@{self.preset}" if self.preset else ""
            self._id = f"{self.tester.name}{preset}/{self.level}/{axes}"
        return self._id

    @property
    def groups(self) -> int:
        """How many groups call at once on each PE."""
        return int(self.values.get("workgroups", 1) * self.values.get("callers", 1))

    @property
    def timed(self) -> bool:
        return bool(self.values.get("timing", "off") != "off")

    @property
    def named_pairs(self) -> Pairs:
        """The pairs of PEs that its id spells out, as in `pairs=2to5`."""
        return spelled(self.pairs) if self.tester.paired else ()

    @property
    def calls_spelled(self) -> str:
        """A tester's own axis of that name means something else."""
        return "typed" if "spelling" in self.tester.axes else self.values.get("spelling", "typed")

    def plan(
        self,
        contract: Contract,
        seed: int,
        iterations: int = 1,
        samples: int = 1,
        computing: int = 0,
    ) -> PlanData:
        """Build it for a library. Raises `Unsupported` where that library cannot run it."""
        name = self.tester.name if self.tester.generated else self.id
        key = int.from_bytes(blake2b(f"{seed} {name}".encode(), digest_size=8).digest())
        value = self.values.get
        plan = Plan(
            contract,
            self.pes,
            self.level,
            key,
            geometry=(value("workgroups", 1), value("threads", 1), value("callers", 1)),
            iterations=iterations,
            samples=samples,
            windowed=value("timing") == "bandwidth",
            spelling=self.calls_spelled,
            pairs=pairs_of(self.pairs, self.pes) if self.tester.paired else (),
            computing=computing,
            window_bytes=_PAIR_WINDOW_BYTES if self.named_pairs else WINDOW_BYTES,
        )
        plan._validates = bool(self.tester.file)
        with testers_code():
            (self.tester.measure if self.timed else self.tester.build)(plan, self)
        data = finish(plan)
        if data.spelling != "typed":
            respell(data, self.tester.tests)
        return data

    def __repr__(self) -> str:
        return self.id
