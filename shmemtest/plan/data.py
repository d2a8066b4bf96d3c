"""A finished plan, as backends and checkers read it. A tester writes it through `Plan`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import Array
from shmemtest.plan.memory import SPACES, Buffer, View
from shmemtest.plan.routines import Routine
from shmemtest.plan.steps import Block, Call, Phase, Repeat, Step, walk
from shmemtest.plan.values import Values

Seen = dict[int, Array]
"""A view's final contents, by PE."""


STATICS = ("initialised", "last")
"""Where else static buffers can lie: among variables with a value, or the last zeroed ones."""


class Expectation(NamedTuple):
    """The values that a view must hold on some PEs when the plan ends."""

    view: View
    pes: Sequence[int]
    values: Callable[[int], Values] | None  # by PE; None leaves the view unchecked
    rule: str


class Predicate(NamedTuple):
    """A function that judges or describes what several PEs hold. It gets a `Seen` for each view."""

    views: tuple[View, ...]
    pes: Sequence[int]
    judge: Callable[..., Any]
    rule: str
    binding: bool  # if true, the text that it returns is a failure; if false, an observation
    title: str = ""  # if given, the judge returns a histogram in place of a text


class Startup(NamedTuple):
    """How the library is started for a plan. Plans that agree here can share a launch."""

    threads: bool = False
    alone: bool = False  # a launch to itself, whose start and end are part of the check
    exit_codes: tuple[int, ...] = ()  # the plan ends the job, with one of these statuses
    heap_size: str = ""  # the library's heap-size setting, verbatim
    start_pes: bool = False  # by that deprecated call, after which a program need not finalize
    teams: int = 0  # if not 0, the library's limit on teams is raised to hold this many
    statics: str = ""  # one of STATICS, or else aligned and among the first zeroed variables
    workarounds: bool = True  # with the backend's settings that avoid defects of the library
    thread_level: str = ""  # with `threads`: funneled or serialized, or else multiple
    heap_skip: int = 0  # bytes of the symmetric heap that lie unused before the plan's buffers
    mpi_first: bool = False  # MPI is started before the library, and ended after it
    heap_room: int = 0  # bytes that the plan allocates itself, if they are more than usual


class Snippet(NamedTuple):
    """C or C++ that must compile after one of the library's headers. It is never run."""

    names: tuple[str, ...]  # the library's names that it uses
    code: str
    rule: str
    header: str = "shmem.h"
    suffix: str = "c"  # or cpp
    strict: bool = False  # as ISO C11 or C++11, without extensions
    family: str = ""  # of the routines that it calls


class Timing(NamedTuple):
    """What one iteration of a timed phase does."""

    times: View
    nbytes: int  # payload of one operation, over all groups
    operations: int  # operations in a row: the window, or 2 for a round trip
    messages: int  # concurrent calls that make up one operation
    bus_factor: float  # share of the payload that crosses the busiest link
    shape: tuple[int, ...] = ()  # a kernel's workgroups, threads and callers
    pairs: int = 1  # of PEs, each of which does all that at the same time


@dataclass(eq=False)
class PlanData:
    """The buffers, phases and expectations of one case."""

    contract: Contract
    pes: int
    buffers: list[Buffer] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=lambda: dict.fromkeys(SPACES, 0))
    phases: list[Phase] = field(default_factory=list)
    expectations: list[Expectation] = field(default_factory=list)
    predicates: list[Predicate] = field(default_factory=list)
    labels: dict[tuple[Buffer, int], str] = field(default_factory=dict)  # by buffer and PE
    cited: set[str] = field(default_factory=set)  # every rule that the tester names
    composed: dict[Routine, set[Routine]] = field(default_factory=dict)  # and the replacements
    startup: Startup = field(default_factory=Startup)
    timing: Timing | None = None
    rounds: int = 0
    spelling: str = "typed"  # of the calls under test
    tested: set[str] = field(default_factory=set)  # if any, only these families are under test
    amid: str = ""  # one of SURROUNDINGS, if it has any
    snippet: Snippet | None = None  # in place of any phases

    @property
    def world(self) -> range:
        return range(self.pes)

    def steps(self) -> Iterator[Step]:
        return chain.from_iterable(map(Phase.steps, self.phases))

    def calls(self) -> Iterator[Call]:
        return (step for step in self.steps() if isinstance(step, Call))

    def call_count(self) -> int:
        """Count the calls on all PEs. A loop whose rounds are not known counts as one round."""
        return sum(_calls_in(lane) for phase in self.phases for lane in phase.lanes.values())

    def length(self) -> int:
        """Count the steps as in one program for all PEs: a step that several take counts once."""
        merged = Counter[object]()
        for number, phase in enumerate(self.phases):
            for (_, group), lane in phase.lanes.items():
                kinds = (
                    each.routine if isinstance(each, Call) else type(each) for each in walk(lane)
                )
                merged |= Counter((number, group, kind) for kind in kinds)
        return merged.total()

    def checked_rules(self) -> set[str]:
        """Return the cited rules that a check could fail. A returned status tests only API-1."""
        if self.snippet:
            return {self.snippet.rule}
        own = {
            each.rule for each in self.expectations if each.values and each.pes and each.view.size
        }
        own |= {each.rule for each in self.predicates if each.binding}
        idle = ({e.rule for e in self.expectations} | {p.rule for p in self.predicates}) - own
        return self.cited - idle if own - {"API-1"} or self.startup.exit_codes else own


def _calls_in(steps: Iterable[Step]) -> int:
    total = 0
    for step in steps:
        if isinstance(step, Call):
            total += 1
        elif isinstance(step, Block):
            rounds = step.times if isinstance(step, Repeat) and isinstance(step.times, int) else 1
            total += rounds * _calls_in(step.body)
    return total
