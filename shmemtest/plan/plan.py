"""The objects with which a tester writes a case: `Plan`, its `Group`s and their `Callers`."""

from dataclasses import dataclass

from shmemtest.errors import Unsupported
from shmemtest.plan.buffer_writer import BufferWriter, Pes
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import STATICS, PlanData, Snippet, Timing
from shmemtest.plan.launch import rows_and_planes
from shmemtest.plan.prototypes import caller, declared_forms
from shmemtest.plan.routines import DEVICE_LEVELS, Routine
from shmemtest.plan.steps import Phase
from shmemtest.plan.teams import Team, team_members
from shmemtest.plan.writer import StepWriter

_WINDOW, WINDOW_BYTES = 64, 64 << 20


@dataclass(frozen=True)
class Callers(StepWriter):
    """One group on some PEs. Each method appends a step to the program of each of those PEs.

    Every routine family is a method, and any argument may be a function of the calling PE. A family
    that exists only at a narrower level (quiet in a workgroup) or a wider one (creating a context)
    is called at that level.
    """

    plan: "Plan"


@dataclass(frozen=True)
class Group:
    """One of a phase's concurrent callers on every PE: a host thread, stream, wave or the like."""

    plan: "Plan"
    phase: Phase
    number: int

    def on(self, pes: Pes) -> Callers:
        among = self.plan._among_world(pes)
        return Callers(self.plan, self.phase, self.number, among, self.phase.level)

    @property
    def everyone(self) -> Callers:
        return self.on(self.plan.world)


class Plan(BufferWriter):
    """The buffers, steps and expectations of one case."""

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
        spelling: str = "typed",
        pairs: tuple[tuple[int, int], ...] = (),
        computing: int = 0,
        window_bytes: int = WINDOW_BYTES,
    ) -> None:
        super().__init__(contract, pes, level, key)
        self.iterations, self.samples = iterations, samples
        self._window_bytes = window_bytes if windowed else 0
        self._data.spelling, self._pairs = spelling, pairs
        self.computing = computing
        """For the timing `overlap`: the microseconds between a call and its completion."""
        self.rounds = 0
        """Set by a race tester: how often the race is run."""
        self._setup, self._teardown = Phase("host", "host"), Phase("host", "host")
        self._body: list[Phase] = []
        self._geometry, self._teams, self._world_taken = geometry, 0, False

    def groups(self) -> list[Group]:
        """Open a phase at the case's level: the host, streams, or a kernel of the case's shape."""
        if self.level not in DEVICE_LEVELS:
            return self._open(Phase(self.level, self.level, callers=self._streams_at_once))
        return self.kernel(*self._geometry)

    def group(self) -> Group:
        """Open a phase at the case's level, with one group."""
        if self.level not in DEVICE_LEVELS:
            return self._open(Phase(self.level, self.level))[0]
        return self.kernel(1, self._geometry[1])[0]

    def kernel(self, workgroups: int, threads: int, callers: int = 1) -> list[Group]:
        width = {"thread": 1, "wave": self.contract.wave_size, "wg": threads}[self.level]
        least = width * (callers - 1) + 1 if self.contract.part_waves else width * callers
        if threads < least:
            raise Unsupported(f"{threads} threads do not make {callers} of {self.level} level")
        phase = Phase("kernel", self.level, workgroups, threads, callers)
        phase.block = rows_and_planes(threads, self._launch.block_dims)
        phase.grid = rows_and_planes(workgroups, self._launch.grid_dims)
        if not (self.contract.launch_shapes or phase.block == phase.grid == (1, 1)):
            raise Unsupported("this backend's kernels have one dimension")
        return self._open(phase)

    def free_running(self, workgroups: int = 0, threads: int = 0) -> list[Group]:
        """Open a kernel, by default of the case's shape, whose threads sync only when told to."""
        groups = self.kernel(workgroups or self._geometry[0], threads or self._geometry[1])
        groups[0].phase.free = True
        return groups

    def host(self) -> Group:
        """Open a phase on the host, whatever the case's level."""
        return self._open(Phase("host", "host"))[0]

    def host_threads(self, count: int) -> list[Group]:
        if not self.contract.threads:
            raise Unsupported("the library does not support several host threads")
        self._data.startup = self._data.startup._replace(threads=True)
        return self._open(Phase("host", "host", callers=count))

    def timed(self, nbytes: int, *, operations: int = 1, bus_factor: float = 1.0) -> list[Group]:
        """Like `groups`, but each group's steps are one iteration of a timed loop.

        One operation moves `nbytes` in each group; an iteration holds `operations` of them.
        In all, the loop runs `samples * iterations` times.
        """
        groups = self.groups()
        times = groups[0].phase.times = self.register("int64", self.samples, name="nanoseconds")
        shape = self._geometry if self.level in DEVICE_LEVELS else ()
        count, pairs = len(groups), len(self._pairs) or 1
        timing = Timing(times, nbytes * count, operations, count, bus_factor, shape, pairs)
        self._data.timing = timing
        return groups

    def next_pe(self, pe: int) -> int:
        """Return the PE after `pe`, in a ring of all PEs."""
        return (pe + 1) % self.pes

    def previous_pe(self, pe: int) -> int:
        """Return the PE before `pe`, in a ring of all PEs."""
        return (pe - 1) % self.pes

    def pairs(self, peer: int) -> dict[int, int]:
        """Map each PE that calls in the timed loop to its target. The default is PE 0 to `peer`."""
        return dict(self._pairs) or {0: peer}

    def window(self, nbytes: int) -> int:
        """Return how many operations of this size a timed iteration issues before completing
        them."""
        return max(1, min(_WINDOW, self._window_bytes // max(1, nbytes)))

    def _open(self, phase: Phase) -> list[Group]:
        self._body.append(phase)
        return [Group(self, phase, number) for number in range(phase.groups)]

    def team(
        self, shape: str | range = "world", *, active_set: bool = False, contexts: int = 0
    ) -> Team:
        """Return a team that nothing else in this plan uses. It is made before the first phase.

        On the host, a library from before teams gives an active set in its place.
        """
        members = team_members(shape, self.pes) if isinstance(shape, str) else shape
        if active_set or (self.level == "host" and self._has_only_active_sets()):
            if not self.contract.offers("set_barrier", level=self.level):
                raise Unsupported("the library has no active sets")
            return Team(members, None)
        if shape == "world" and not self._world_taken:
            self._world_taken = True
            return Team(members, "world")
        self._teams += 1
        if self._teams > (most := max(self.contract.max_teams, self.contract.raised_teams)):
            raise Unsupported(f"the library holds at most {most} teams")
        if self._teams > self.contract.max_teams:
            self._data.startup = self._data.startup._replace(teams=most)
        handle = self.handle()
        team = Team(members, handle)
        everyone = Group(self, self._setup, 0).everyone
        triplet = (members.start, members.step, len(members))
        config = contexts or -1
        status = everyone.team_split_strided("world", *triplet, config, handle, may_fail=True)
        everyone.require(status, "eq", 0, "the library refused a team, as it may")
        Group(self, self._teardown, 0).on(team).team_destroy(team)
        return team

    def _has_only_active_sets(self) -> bool:
        return self.contract.offers("set_barrier") and not self.contract.offers("team_sync")

    def own_launch(
        self,
        *,
        exit_codes: tuple[int, ...] = (),
        heap_size: str = "",
        heap_room: int = 0,
        start_pes: bool = False,
        workarounds: bool = True,
    ) -> None:
        """Run alone, and check that the library starts and ends well, or with an exit code.

        `heap_size` is a setting to test. With `heap_room`, the heap is made that much larger.
        Unless `workarounds`, the backend leaves out its settings that avoid the library's defects.
        """
        self._data.startup = self._data.startup._replace(
            alone=True,
            exit_codes=exit_codes,
            heap_size=heap_size,
            heap_room=heap_room,
            start_pes=start_pes,
            workarounds=workarounds,
        )

    def tests(self, *families: str) -> None:
        """Say that, of the tester's subjects, this case has only these families under test."""
        self._data.tested.update(families)

    def mpi_first(self) -> None:
        """Start MPI before the library. Unless the plan finalizes, MPI is ended after it too."""
        if not self.contract.offers("mpi_init"):
            raise Unsupported("the library's compiler links no MPI")
        self._data.startup = self._data.startup._replace(mpi_first=True)

    def place_statics(self, where: str) -> None:
        """Put static buffers among the program's `initialised` or `last` variables, aligned to
        16."""
        if where not in STATICS:
            raise ValueError(f"{where!r} is not one of {', '.join(STATICS)}")
        self._data.startup = self._data.startup._replace(statics=where)

    def compiles(
        self,
        name: str,
        code: str = "",
        *,
        rule: str,
        header: str = "shmem.h",
        language: str = "c",
        strict: bool = False,
    ) -> None:
        """Make this the whole plan: `code`, which checks `name`, must compile as `c` or `cxx`."""
        self._compile(Snippet((name,), code, rule, header, strict=strict), language)

    def declares(self, family: str, dtype: str, *, rule: str) -> None:
        """Make this the whole plan: the routine must have its standard prototype."""
        contract, spelling = self.contract, self._data.spelling
        forms = declared_forms(contract, Routine(family, dtype, spelling=spelling))
        names = tuple(dict.fromkeys(contract.names[form] for form in forms))
        code = "\n\n".join(caller(contract, form) for form in forms)
        self._compile(Snippet(names, code, rule, family=family), spelling)

    def _compile(self, snippet: Snippet, language: str) -> None:
        if not self.contract.c_headers:
            raise Unsupported("the library does not have OpenSHMEM's C headers")
        if language == "cxx" and "cxx" not in self.contract.spellings:
            raise Unsupported("the library's compiler takes no C++")
        self.checks(snippet.rule)
        self._data.snippet = snippet._replace(suffix="cpp" if language == "cxx" else "c")


def written(plan: Plan) -> PlanData:
    """Return all that the tester has written, before `finish` has composed or checked it."""
    phases = (plan._setup, *plan._body, plan._teardown)
    plan._data.phases, plan._data.rounds = [phase for phase in phases if phase.lanes], plan.rounds
    return plan._data
