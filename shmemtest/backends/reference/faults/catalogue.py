"""How a fault is declared: a subclass of the reference library that overrides a method."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from shmemtest.backends.reference.library import Reference

KINDS = {
    "A": "Tails and alignment",
    "B": "Large sizes and offsets",
    "C": "Signal or flag before data",
    "D": "Missed completion",
    "E": "Roots, teams and PE numbers",
    "F": "Shared state and in-place calls",
    "G": "Wrong operator, operand or direction",
    "H": "Zero length, masks and no-ops",
    "I": "Exhaustion and leaks",
    "J": "A group that does not wait for its threads",
    "K": "One routine in one type, and one more condition",
    "L": "Bands of sizes, and vector paths",
    "M": "More than 4 members",
    "N": "History",
    "O": "A late PE that is busy in the library",
}


class Fault(NamedTuple):
    name: str
    kind: str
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
