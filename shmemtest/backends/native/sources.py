"""Lists the runner's translation units, and generates its headers."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from shmemtest.backends import mailbox, wire
from shmemtest.backends.native import process
from shmemtest.backends.native.calls import CallSource
from shmemtest.plan.dtypes import COMPLEX_TYPES, DTYPES, STANDARD_TYPES
from shmemtest.plan.memory import GUARD, HANDLE_KINDS, HANDLE_WORDS, MAX_DIMENSIONS, SPACES
from shmemtest.plan.routines import CONSTANTS, LEVELS, REDUCE_OPS, Routine
from shmemtest.plan.steps import CALC_OPS
from shmemtest.suite.axes import MAX_GROUPS
from shmemtest.templates import render

RUNNER = Path(__file__).with_name("runner")
COMMON = (RUNNER / "interpreter.c", RUNNER / "main.c")
_MESSAGES = ("LOAD", "EXECUTE", "STORE", "QUIT", "DONE", "STARTED", "SHARE_ID", "REFUSED", "BROKEN")


class Unit(NamedTuple):
    """One translation unit of a runner.

    In its source, `#line 1 "routine-<number>"` heads each routine's code, so that a compiler's
    error names the routine.
    """

    filename: str
    render: Callable[[Sequence[Routine]], str]  # returns the source with just these routines
    routines: tuple[Routine, ...] = ()
    flags: tuple[str, ...] = ()  # beyond the toolchain's
    optional: bool = False  # if it does not compile at all, only its own routines fail
    device_calls: bool = False  # whether each of its routines has a device function of its own
    seconds: float = 0  # an estimate of the time to compile it; the slowest units start first


def file_unit(path: Path) -> Unit:
    return Unit(path.name, lambda _: path.read_text())


def host_unit(
    filename: str, header: str, routines: Sequence[Routine], call: Callable[[Routine], CallSource]
) -> Unit:
    """Return a unit of host or stream routines, for the runner's interpreter to call."""

    def source(kept: Sequence[Routine]) -> str:
        functions = process.process_functions({routine.family for routine in kept})
        return render(
            RUNNER / "routines.c.j2",
            header=header,
            process=functions,
            includes=[name for sign, name in process.HEADERS.items() if re.search(sign, functions)],
            calls=list(map(call, kept)),
        )

    return Unit(filename, source, tuple(routines))


def common_units() -> list[Unit]:
    """Return the units that every runner has. They are C that also compiles as C++."""
    dtypes = [DTYPES[name] for name in (*STANDARD_TYPES, *COMPLEX_TYPES)]
    combine = Unit("combine.c", lambda _: render(RUNNER / "combine.c.j2", dtypes=dtypes))
    return [*map(file_unit, COMMON), combine]


def headers(*paths: Path) -> dict[str, str]:
    """Return the text of the common headers and of those at `paths`, by file name."""
    enums = {
        "OP": [op.name for op in wire.Op],
        "PHASE": wire.PHASE_KINDS,
        "REACHED": mailbox.REACHED,
        "SPACE": SPACES,
        "LEVEL": LEVELS,
        "CALC": CALC_OPS,
        "REDUCE": REDUCE_OPS,
        "TYPE": DTYPES,
        **{kind.upper(): names for kind, names in CONSTANTS.items()},
    }
    numbers = {
        "FIRST_ROUTINE": wire.FIRST_ROUTINE,
        "ROUTINE_LIMIT": wire.ROUTINE_LIMIT,
        "FINISHED": f"({mailbox.FINISHED})",
        "STATIC_BYTES": mailbox.STATIC_BYTES,
        "GUARD": GUARD,
        "MAX_GROUPS": MAX_GROUPS,
        "MAX_DIMENSIONS": MAX_DIMENSIONS,
        "HANDLE_WORDS": HANDLE_WORDS,
        **{f"HANDLE_{kind.upper()}": value for kind, value in HANDLE_KINDS.items()},
        **{f"SAY_{name}": f"'{getattr(mailbox, name).decode()}'" for name in _MESSAGES},
    }
    files = {
        path.name: path.read_text() for path in (RUNNER / "wire.h", RUNNER / "runner.h", *paths)
    }
    return files | {
        "wire_constants.h": render(
            RUNNER / "wire_constants.h.j2", enums=enums, numbers=numbers, records=wire.RECORDS
        )
    }
