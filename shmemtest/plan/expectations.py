"""What a plan demands of the memory it leaves behind, and of the launch it runs in."""

from collections.abc import Callable
from typing import NamedTuple

from shmemtest.plan.dtypes import Array
from shmemtest.plan.memory import View
from shmemtest.plan.values import Values

Seen = dict[int, Array]
"""A view's final contents, by PE."""


class Expectation(NamedTuple):
    view: View
    pes: tuple[int, ...]
    values: Callable[[int], Values] | None  # by PE; None leaves the view unchecked
    rule: str


class Predicate(NamedTuple):
    """A judgement on what several PEs saw. It is given one `Seen` per view."""

    views: tuple[View, ...]
    pes: tuple[int, ...]
    judge: Callable[..., str | None]
    rule: str
    binding: bool  # its text is a failure; otherwise an observation


class Startup(NamedTuple):
    """How the library is started for a plan. Plans that agree here can share a launch."""

    threads: bool = False
    alone: bool = False  # a launch to itself, whose start and end are part of the check
    exit_codes: tuple[int, ...] = ()  # the plan ends the job, with one of these statuses
    heap_size: str = ""  # the library's heap-size setting, verbatim


class Timing(NamedTuple):
    """What one iteration of a timed phase does."""

    times: View
    nbytes: int  # payload of one operation, over all groups
    operations: int  # operations in a row: the window, or 2 for a round trip
    messages: int  # concurrent calls that make up one operation
    bus_factor: float  # share of the payload that crosses the busiest link
