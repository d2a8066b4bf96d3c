"""`Tester`, the base class of all tests, and `Case`, a tester with one value for each axis."""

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
from shmemtest.plan.launch import Launch
from shmemtest.plan.plan import WINDOW_BYTES, Plan
from shmemtest.plan.routines import DEVICE_LEVELS, LEVELS
from shmemtest.plan.sites import testers_code
from shmemtest.plan.spellings import respell
from shmemtest.plan.surroundings import surround
from shmemtest.plan.teams import team_members
from shmemtest.suite import axes as common
from shmemtest.suite.axes import Axes, Axis, format_value
from shmemtest.suite.launches import launch_axes, launch_of, objection_to_launch
from shmemtest.suite.pairs import PAIRS, Pairs, objection_to_pairs, pairs_of, spelled
from shmemtest.suite.sizes import MAX_BYTES

_LISTED_BYTES = 5 << 20
_LISTED_BYTES_OF_ALL_PES = 1 << 19
_PAIR_WINDOW_BYTES = 4 << 20  # pairs are many, and only a short sample escapes being interrupted
_THREAD_WINDOW_BYTES = 256 << 10  # one thread of a GPU takes milliseconds to move this much


class Tester:
    """A parameterised test. For each of its cases it builds a plan: buffers, calls and checks.

    A subclass sets `name`, implements `build`, and states the rule that it checks in the first
    paragraph of its docstring.
    """

    __test__ = False  # not for pytest to collect

    name: str
    subjects: tuple[str, ...] = ()
    """Globs for the families of routines under test, as opposed to those that it only uses."""
    levels: tuple[str, ...] = LEVELS
    axes: Axes = Axes()
    min_pes = 1
    max_pes = common.MAX_PES
    """Lower it if the plan has steps or checks for each pair of PEs."""
    concurrent = False
    """Whether it uses `plan.groups()`. Its kernels then get the axes `workgroups` and `callers`,
    and each of its `streams` is a group."""
    foundation = False
    """Whether other testers rely on its subjects, as on barriers. It then runs first, so that a
    defect in them is reported here and not in every tester that uses them."""
    surrounded = False
    """Whether `standard` repeats a plain case of each of its calls with each value of `amid`."""
    large_amid: tuple[str, ...] = ()
    """The values of `amid` for which `standard` repeats those cases at a large size too."""
    in_quick = True
    """If false, the `quick` suite has it only where a selector matches no other tester."""
    timings: tuple[str, ...] = ()
    """What `measure` can time: `latency`; `bandwidth` if it issues a `plan.window`; and, only on
    request, `overlap` if it computes for `plan.computing` before it completes a call."""
    paired = False
    """Whether `measure` takes callers and targets from `plan.pairs`. It then gets that axis."""
    timed_bytes = MAX_BYTES
    """The largest size that is timed by default. Lower it if larger calls would look like hangs."""
    spreads = False
    """Whether its timed groups never wait, so `bench` may spread a size over many workgroups."""
    size_axis = "count"
    """The axis that `--size` sets, if the tester has it: an element count or a tile's shape."""
    size_per_pe = False
    """Whether a PE may hold or combine that size once for each PE. Many PEs get small sizes."""
    generated = False
    """Whether `fuzz` draws its cases. No suite lists them, and their data depends on the seed
    alone, not on the case id."""
    beyond_programs = False
    """Whether `fuzz` draws its cases more often, since no random program does what they do."""
    compiles = False
    """Whether its plans are only compiled. A glob then selects it only where there are headers."""
    aliases: dict[str, str] = {}
    """Other suites' names for parts of it, each with a level and axes: `wg/call=put_nbi`."""
    file = ""
    """Set by shmemtest: the path of the user's file that defines it, if one does."""

    def build(self, plan: Plan, case: "Case") -> None:
        """Add this case's buffers, steps and expectations to the plan."""
        raise NotImplementedError

    def measure(self, plan: Plan, case: "Case") -> None:
        """Build a plan around `plan.timed`, with expectations on the data that it moves."""
        raise NotImplementedError

    def presets(self, level: str) -> dict[str, dict[str, Any]]:
        """Return the named cases of every suite, as axis values. A list gives a case for each."""
        return {}

    def plain_family(self, case: "Case") -> str:
        """If the case is the basic test of one family of routines, return that family's name.

        Suites then repeat the case with the routine's other names, such as its C11 generic.
        """
        return ""

    def crossings(self, level: str) -> Iterable[Mapping[str, Sequence[Any]]]:
        """Return sets of axis values. The `standard` suite adds each legal combination of a set.

        Cases on more than 4 PEs are left out under a user's launcher, which may lack the slots.
        """
        return ()

    def objection(self, case: "Case") -> str | None:
        """Say why these axis values make no legal case, or return None. Subclasses extend it."""
        if case.pes < self.min_pes:
            return f"{self.name} needs at least {self.min_pes} PEs"
        if case.pes > self.max_pes:
            return f"{self.name} takes at most {self.max_pes} PEs, as it checks each pair of them"
        values = case.values
        if self.paired and (why := objection_to_pairs(case.pairs, case.pes, timed=case.timed)):
            return why
        size = len(team_members(values["team"], case.pes)) if "team" in values else case.pes
        if size == 0:
            return f"team {values['team']} has no members among {case.pes} PEs"
        if values.get("root", 0) >= size:
            return f"root {values['root']} is outside a team of {size}"
        if case.level == "stream" and (
            why := objection_to_launch(case.launch, timed=case.timed, concurrent=self.concurrent)
        ):
            return why
        if values.get("callers", 1) > 1 and case.level == "wg":
            return "a workgroup is one caller"
        if case.groups > common.MAX_GROUPS:
            return f"a kernel has at most {common.MAX_GROUPS} groups"
        if case.groups * case.pes > common.MAX_LANES:
            return f"all PEs together have at most {common.MAX_LANES:,} groups"
        return None

    def listed(self, case: "Case") -> bool:
        """Say whether suites may pick this legal case. By default they pick the modest sizes."""
        callers, threads = case.values.get("callers", 1), case.values.get("threads", 64)
        if case.level == "wave" and callers * 64 > threads:
            return False
        extent = case.values.get(self.size_axis, 0)
        count = prod(extent) if isinstance(extent, tuple) else extent
        nbytes = count * self._element_size(case.values) * case.groups
        if self.size_per_pe and case.pes > common.FEW_PES:
            return bool(nbytes * case.pes <= _LISTED_BYTES_OF_ALL_PES)
        return bool(nbytes <= _LISTED_BYTES)

    def _smaller(self, case: "Case", halving: bool) -> "Iterable[Case]":
        """Yield parts of a generated case, for shrinking: smallest first, or from halves up."""
        return ()

    def sized(self, values: dict[str, Any], nbytes: int) -> Any:
        """Return the value of `size_axis` at which all groups together move at least `nbytes`."""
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
        """Say whether this family of routines is one of its subjects."""
        return _matches(family, self.subjects or (self.name,))

    def axes_at(self, level: str) -> dict[str, Axis]:
        """Return its own axes, and those that every tester has at this level."""
        return _axes_at(self, level)


@cache
def _matches(family: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(family, glob) for glob in globs)


@cache
def _axes_at(tester: Tester, level: str) -> dict[str, Axis]:
    axes = {"pes": common.PES, "amid": common.AMID}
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
    return axes | launch_axes(level) | tester.axes


@cache
def defaults(tester: Tester, level: str, preset: str = "") -> dict[str, Any]:
    values = {name: axis.default for name, axis in tester.axes_at(level).items()}
    for name, value in tester.presets(level)[preset].items() if preset else ():
        values[name] = value[0] if isinstance(value, list) else value
    return values


class Case:
    """A tester at one level, with a value for each axis. Read those as `case.dtype`, `case.pes`."""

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

    def changed(self, **values: Any) -> "Case":
        """Return the same case with other values on these axes."""
        return Case(self.tester, self.level, self.values | values, self.preset)

    @property
    def groups(self) -> int:
        """How many groups call at once on each PE."""
        if self.level == "stream" and self.tester.concurrent:
            return self.launch.streams
        return int(self.values.get("workgroups", 1) * self.values.get("callers", 1))

    @property
    def launch(self) -> Launch:
        return launch_of(self.level, self.values, self.tester.axes)

    @property
    def timed(self) -> bool:
        return bool(self.values.get("timing", "off") != "off")

    @property
    def named_pairs(self) -> Pairs:
        """The pairs of PEs that its id spells out, as in `pairs=2to5`."""
        return spelled(self.pairs) if self.tester.paired else ()

    @property
    def calls_spelled(self) -> str:
        """The spelling of its calls. If a tester has its own axis `spelling`, that is not it."""
        return "typed" if "spelling" in self.tester.axes else self.values.get("spelling", "typed")

    def plan(
        self,
        contract: Contract,
        seed: int,
        iterations: int = 1,
        samples: int = 1,
        computing: int = 0,
    ) -> PlanData:
        """Build the case's plan for a library, or raise `Unsupported` if it cannot run there."""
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
            window_bytes=self._window_bytes(contract),
        )
        plan._launch = self.launch
        if self.level == "stream" and self.tester.concurrent:
            plan._streams_at_once = self.groups
        plan._validates = bool(self.tester.file)
        with testers_code():
            (self.tester.measure if self.timed else self.tester.build)(plan, self)
        if "amid" not in self.tester.axes and value("amid") in common.AMID.full:
            surround(plan, self.amid)
        data = finish(plan)
        if data.spelling != "typed":
            respell(data, self.tester.tests)
        return data

    def _window_bytes(self, contract: Contract) -> int:
        """The most that one iteration of a bandwidth loop moves."""
        if self.named_pairs:
            return _PAIR_WINDOW_BYTES
        if self.level not in DEVICE_LEVELS:
            return WINDOW_BYTES
        of_workgroup: int = self.values.get("threads", 1)
        threads = {"thread": 1, "wave": contract.wave_size, "wg": of_workgroup}[self.level]
        return min(WINDOW_BYTES, _THREAD_WINDOW_BYTES * self.groups * threads)

    def __repr__(self) -> str:
        return self.id
