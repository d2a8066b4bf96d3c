"""A plan: the buffers, steps and expectations of one case."""

from collections.abc import Callable, Iterator
from typing import Any

from shmemtest.errors import Unsupported
from shmemtest.plan.callers import Group, Pes, as_pes
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import DTYPES, DType
from shmemtest.plan.expectations import Expectation, Predicate, Startup, Timing
from shmemtest.plan.memory import GUARD, SPACES, Buffer, View, lay_out
from shmemtest.plan.patterns import NOISE, Fill, Given, as_array, derive
from shmemtest.plan.routines import DEVICE_LEVELS, Routine
from shmemtest.plan.rules import RULES
from shmemtest.plan.steps import Phase, Step
from shmemtest.plan.teams import Team, team_members
from shmemtest.plan.values import Literal, Values

Shape = int | tuple[int, ...]
HANDLE_WORDS = 4  # room for any library's team or context handle
HANDLE_KINDS = {"new": 0, "world": 1, "default": 1, "shared": 2, "invalid": 3}
"""What a handle's last word says of it, once a routine has written the handle."""
_CELL = 16
_WINDOW, _WINDOW_BYTES = 64, 64 << 20


class Plan:
    def __init__(
        self,
        contract: Contract,
        pes: int,
        level: str,
        key: int = 0,
        *,
        geometry: tuple[int, int, int] = (1, 64, 1),
        iterations: int = 1,
        samples: int = 1,
        windowed: bool = False,
    ) -> None:
        self.contract, self.pes, self.level = contract, pes, level
        self.world = range(pes)
        self.iterations, self.samples, self._windowed = iterations, samples, windowed
        self.startup = Startup()
        self.rounds = 0
        """Set by a race tester: how often the race is run."""
        self.timing: Timing | None = None
        self.buffers: list[Buffer] = []
        self.sizes = dict.fromkeys(SPACES, 0)
        self.expectations: list[Expectation] = []
        self.predicates: list[Predicate] = []
        self.rules: set[str] = set()
        self.composed: dict[Routine, set[Routine]] = {}
        self.nothing = View(Buffer("nothing", "cells", DTYPES["int64"], 0), 0, (0,), (1,))
        self._key, self._geometry = key, geometry
        self._setup, self._teardown = Phase("host", "host"), Phase("host", "host")
        self._body: list[Phase] = []
        self._constants: dict[tuple[str, bytes], View] = {}
        self._teams = 0
        self._world_taken = False

    # Buffers

    def buffer(
        self,
        name: str,
        dtype: str,
        shape: Shape,
        *,
        space: str = "heap",
        fill: Any = NOISE,
        offset: int = 0,
        layout: str = "dense",
        start: tuple[int, ...] = (),
    ) -> View:
        """Guarded memory on every PE. Whatever no expectation names must stay as `fill` made it.

        `fill` is a pattern, a scalar, a sequence, or a function of the PE. `offset` elements
        lie before the view. A tile lies at coordinate `start` of a tensor in that `layout`.
        """
        if space not in self.contract.spaces:
            raise Unsupported(f"the library takes no {space} memory")
        if not hasattr(fill, "values"):
            fill = Given(fill)
        shape = (shape,) if isinstance(shape, int) else shape
        start = (*(0,) * len(shape), *start)[-len(shape) :] if shape else ()
        strides, first, count = lay_out(shape, layout, start)
        buffer = self._allocate(name, space, dtype, offset + count, fill)
        return View(buffer, offset + first, shape, strides, start)

    def source(self, dtype: str, shape: Shape, **placement: Any) -> View:
        return self.buffer("source", dtype, shape, **placement)

    def dest(self, dtype: str, shape: Shape, **placement: Any) -> View:
        return self.buffer("dest", dtype, shape, **placement)

    def signal(self, shape: Shape = (), fill: Any = 0) -> View:
        return self.buffer("signal", self.contract.signal_type, shape, fill=fill)

    def psync(self) -> View:
        """An active set's pSync. It is left unchecked unless the tester expects something."""
        view = self.buffer("psync", "long", self.contract.sync_size, fill=self.contract.sync_value)
        self.ignore(view)
        return view

    def scratch(self, dtype: str, shape: Shape, *, name: str = "scratch") -> View:
        """Symmetric working memory; only its guards are checked."""
        view = self.buffer(name, dtype, shape)
        self.ignore(view)
        return view

    def record(self, dtype: str, shape: Shape, *, name: str = "seen") -> View:
        """Local memory for snapshots, checked only where an expectation names it."""
        return self._unguarded(name, "private", dtype, shape, None)

    def register(
        self, dtype: str = "int64", shape: Shape = (), *, name: str = "r", fill: Any = None
    ) -> View:
        """A variable, or an array of them, for results and arithmetic. Checked only if named."""
        return self._unguarded(name, "cells", dtype, shape, None if fill is None else Given(fill))

    def inputs(self, dtype: str, shape: Shape) -> View:
        """Registers full of seeded noise: for the arguments that calls take by value."""
        return self._unguarded("inputs", "cells", dtype, shape, NOISE)

    def handle(self, name: str = "team", count: Shape = ()) -> View:
        """Room for a team or context handle, or for `count` of them."""
        shape = (count,) if isinstance(count, int) else count
        return self.register("int64", (*shape, HANDLE_WORDS), name=name)

    def constant(self, dtype: str, value: Any, *, name: str = "constant") -> View:
        content = as_array(value, DTYPES[dtype])
        key = (dtype, content.tobytes())
        if key not in self._constants:
            shape = () if content.size == 1 else content.shape
            self._constants[key] = self.register(dtype, shape, name=name, fill=content)
        return self._constants[key]

    @staticmethod
    def dtype(name: str) -> DType:
        return DTYPES[name]

    def _unguarded(self, name: str, space: str, dtype: str, shape: Shape, fill: Any) -> View:
        shape = (shape,) if isinstance(shape, int) else shape
        strides, _, count = lay_out(shape, "dense", (0,) * len(shape))
        return View(self._allocate(name, space, dtype, count, fill), 0, shape, strides)

    def _allocate(self, name: str, space: str, dtype: str, count: int, fill: Fill | None) -> Buffer:
        guard, unit = (0, _CELL) if space == "cells" else (GUARD, GUARD)
        offset, key = self.sizes[space] + guard, derive(self._key, len(self.buffers))
        buffer = Buffer(name, space, DTYPES[dtype], count, offset, key, fill)
        self.sizes[space] = -(-(offset + buffer.nbytes + guard) // unit) * unit
        self.buffers.append(buffer)
        return buffer

    # Phases

    def groups(self) -> list[Group]:
        """A new phase at the case's level: the host, a stream, or a kernel of the case's shape."""
        if self.level not in DEVICE_LEVELS:
            return self._open(Phase(self.level, self.level))
        return self.kernel(*self._geometry)

    def group(self) -> Group:
        """A new phase at the case's level, with one group."""
        if self.level not in DEVICE_LEVELS:
            return self.groups()[0]
        return self.kernel(1, self._geometry[1])[0]

    def kernel(self, workgroups: int, threads: int, callers: int = 1) -> list[Group]:
        width = {"thread": 1, "wave": self.contract.wave_size, "wg": threads}[self.level]
        if width * callers > threads:
            raise Unsupported(f"{threads} threads do not make {callers} of {self.level} level")
        return self._open(Phase("kernel", self.level, workgroups, threads, callers))

    def host(self) -> Group:
        """A new phase on the host, whatever the case's level."""
        return self._open(Phase("host", "host"))[0]

    def host_threads(self, count: int) -> list[Group]:
        if not self.contract.threads:
            raise Unsupported("the library does not support several host threads")
        self.startup = self.startup._replace(threads=True)
        return self._open(Phase("host", "host", callers=count))

    def timed(self, nbytes: int, *, operations: int = 1, bus_factor: float = 1.0) -> list[Group]:
        """Like `groups`, but each group's steps are one iteration of a timed loop.

        One operation moves `nbytes` in each group; an iteration holds `operations` of them.
        In all, the loop runs `samples * iterations` times.
        """
        groups = self.groups()
        times = groups[0].phase.times = self.register("int64", self.samples, name="nanoseconds")
        self.timing = Timing(times, nbytes * len(groups), operations, len(groups), bus_factor)
        return groups

    def window(self, nbytes: int) -> int:
        """How many operations of this size a timed iteration issues before it completes them."""
        return max(1, min(_WINDOW, _WINDOW_BYTES // max(1, nbytes))) if self._windowed else 1

    def _open(self, phase: Phase) -> list[Group]:
        self._body.append(phase)
        return [Group(self, phase, number) for number in range(phase.groups)]

    @property
    def phases(self) -> list[Phase]:
        return [phase for phase in (self._setup, *self._body, self._teardown) if phase.lanes]

    def steps(self) -> Iterator[Step]:
        for phase in self.phases:
            for lane in phase.lanes.values():
                yield from lane

    # Teams

    def team(self, shape: str = "world", *, active_set: bool = False, contexts: int = 0) -> Team:
        """A team that nobody else in this plan has, made before the first phase.

        On the host, a library from before teams gives an active set in its place.
        """
        members = team_members(shape, self.pes)
        if active_set or (self.level == "host" and self._has_only_active_sets()):
            if not self.contract.offers("set_barrier", level=self.level):
                raise Unsupported("the library has no active sets")
            return Team(members, None)
        if shape == "world" and not self._world_taken:
            self._world_taken = True
            return Team(members, "world")
        self._teams += 1
        if self._teams > self.contract.max_teams:
            raise Unsupported(f"the library holds at most {self.contract.max_teams} teams")
        team = Team(members, self.handle())
        everyone = Group(self, self._setup, 0).everyone
        triplet = (members.start, members.step, len(members))
        config = contexts or -1
        status = everyone.team_split_strided("world", *triplet, config, team.handle, may_fail=True)
        everyone.require(status, "eq", 0, "the library refused a team, as it may")
        Group(self, self._teardown, 0).on(team).team_destroy(team)
        return team

    def _has_only_active_sets(self) -> bool:
        return self.contract.offers("set_barrier") and not self.contract.offers("team_sync")

    # Expectations

    def expect(self, view: View, *, on: Pes, equals: Any, rule: str) -> None:
        """On these PEs the view ends up as `equals`: values, or a function of the PE giving them.

        Values are `view.of(pe)`, a `fold` of those, a scalar, or an array.
        """

        def values(pe: int) -> Values:
            stated = equals(pe) if callable(equals) else equals
            if hasattr(stated, "chunk"):
                return stated  # type: ignore[no-any-return]
            return Literal(as_array(stated, view.dtype))

        self.checks(rule)
        self.expectations.append(Expectation(view, as_pes(on), values, rule))
        if view.origin:
            self.expectations.append(Expectation(view.origin, as_pes(on), values, rule))

    def expect_success(self, status: View, *, on: Pes) -> None:
        """A status is zero. It starts so, since its call may lie in a branch that is not taken."""
        status.buffer.fill = Given(0)
        self.expect(status, on=on, equals=0, rule="API-1")

    def expect_that(
        self, judge: Callable[..., str | None], *views: View, on: Pes, rule: str
    ) -> None:
        """`judge` gets each view's contents by PE, and returns what is wrong with them, or None."""
        self.checks(rule)
        self._predicate(Predicate(views, as_pes(on), judge, rule, True))

    def observe(self, describe: Callable[..., str], *views: View, on: Pes, rule: str) -> None:
        """Report what `describe` says of the views, for a rule that is open. Fails nothing."""
        self.checks(rule)
        self._predicate(Predicate(views, as_pes(on), describe, rule, False))

    def _predicate(self, predicate: Predicate) -> None:
        self.predicates.append(predicate)
        for view in predicate.views:
            self.ignore(view, on=predicate.pes)

    def ignore(self, view: View, *, on: Pes | None = None) -> None:
        """The rules let this view end up holding anything."""
        pes = as_pes(self.world if on is None else on)
        for named in (view, view.origin):
            if named:
                self.expectations.append(Expectation(named, pes, None, ""))

    def checks(self, *rules: str) -> None:
        """Name rules that this plan checks, beyond those of its expectations."""
        for rule in rules:
            if rule not in RULES:
                raise ValueError(f"no rule {rule!r}")
            waived = self.contract.waived_rules
            if reason := waived.get(rule) or waived.get(f"{self.level}:{rule}"):
                raise Unsupported(reason)
            if RULES[rule].since > self.contract.version:
                raise Unsupported(f"rule {rule} binds from OpenSHMEM {RULES[rule].since}")
            self.rules.add(rule)

    def own_launch(self, *, exit_codes: tuple[int, ...] = (), heap_size: str = "") -> None:
        """Run alone, and check that the library starts and ends well, or with an exit code."""
        self.startup = Startup(self.startup.threads, True, exit_codes, heap_size)
