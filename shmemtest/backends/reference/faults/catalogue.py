"""The registry of faults. Each is a subclass of the reference library that overrides a method.

A module of faults takes effect once `__init__.py` imports it.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from shmemtest.backends.reference.library import Reference

KINDS = {
    "tails": "Tails and alignment",
    "large": "Large sizes and offsets",
    "ordering": "Signal or flag before data",
    "completion": "Missed completion",
    "numbering": "Roots, teams and PE numbers",
    "shared_state": "Shared state and in-place calls",
    "operands": "Wrong operator, operand or direction",
    "no_ops": "Zero length, masks and no-ops",
    "leaks": "Exhaustion and leaks",
    "group_sync": "A group that does not wait for its threads",
    "launch": "The shape of a launch, streams, graphs, shared memory and lanes",
    "one_type": "One routine in one type, and one more condition",
    "size_bands": "Bands of sizes, and vector paths",
    "many_members": "More than 4 members",
    "history": "History",
    "late_pe": "A late PE that is busy in the library",
    "process": "Others in the process: MPI, a child, signals",
    "counts": "Counters that wrap, and tables that fill",
    "meeting": "Features that meet",
}


class Fault(NamedTuple):
    """A defect that can be injected, with hints on where `selftest` should look for it."""

    name: str
    kind: str  # its title in KINDS
    summary: str
    touches: tuple[str, ...]  # globs over routine families: where a search for it starts
    needs_delays: bool  # it is harmless where every operation completes at once
    library: type[Reference]
    near: Mapping[str, object]  # a level or axis values: cases that have them are tried first


FAULTS: dict[str, Fault] = {}


def fault(
    kind: str, touches: str, *, needs_delays: bool = False, near: Mapping[str, object] | None = None
) -> Callable[[type[Reference]], type[Reference]]:
    """Register a class under its name in snake case. Its docstring says what goes wrong."""

    def register(library: type[Reference]) -> type[Reference]:
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", library.__name__).lower()
        summary = " ".join((inspect.getdoc(library) or "").split())
        globs = tuple(touches.split())
        FAULTS[name] = Fault(name, KINDS[kind], summary, globs, needs_delays, library, near or {})
        return library

    return register
