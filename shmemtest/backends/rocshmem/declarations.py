"""Which routines an installed rocSHMEM has, as read from its headers."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from shmemtest.plan.dtypes import HALF_TYPES
from shmemtest.plan.routines import (
    CONSTANTS,
    DEVICE_LEVELS,
    LEVELS,
    Routine,
    every_routine,
    standard_name,
)

SUFFIXES = {"host": "", "stream": "_on_stream", "thread": "", "wave": "_wave", "wg": "_wg"}
_PROTOTYPE = r"(?<=[;{}])([^;{}]*?\w[\s*]+)(rocshmem_\w+)\s*\(([^()]*)\)\s*(?=[;{])"
_CONTEXT_CALLS = ("ctx_create", "team_create_ctx", "ctx_destroy")
# A tile reduction needs its element's type, which the headers pass on as one of these tags.
# Headers without the tags declare the reductions too, but there are only stubs behind them.
_ELEMENT_TAG = r"\bROCSHMEM_TILE_ELEMENT_\w+"


class Declared(NamedTuple):
    name: str
    returns_nothing: bool
    adds_context: bool = False  # it exists only with a context


def declared_routines(search: Callable[[str], list[Any]]) -> dict[Routine, Declared]:
    """The routines for which the headers have a prototype with the right side and arity.

    `search` gives the matches of a pattern in the preprocessed headers.
    """
    results = dict(_prototypes(search(_PROTOTYPE)))
    reduces_tiles = bool(search(_ELEMENT_TAG))
    found: dict[Routine, Declared] = {}
    for routine in (routine for level in LEVELS for routine in every_routine(level)):
        if not _could_have(routine, reduces_tiles):
            continue
        side = "device" if routine.level in DEVICE_LEVELS else "host"
        for called in (routine, routine._replace(ctx=True)):
            for name in _names(called):
                if result := results.get((side, name, _arity(called))):
                    found.setdefault(routine, Declared(name, result == "void", called != routine))
    for level, side, arity in (("thread", "device", 3), ("stream", "host", 4)):
        # Two routines that together are the table's signal_op.
        named = f"rocshmem_signal_{{}}{SUFFIXES[level]}".format
        if all((side, named(op), arity) in results for op in CONSTANTS["sig_op"]):
            found[Routine("signal_op", level=level)] = Declared(named("set/add"), True)
    return found


def _could_have(routine: Routine, reduces_tiles: bool) -> bool:
    if routine.traits.tiled:
        return routine.type not in HALF_TYPES and (routine.traits.verb != "reduce" or reduces_tiles)
    return not routine.traits.openshmem_only and routine.type != "longdouble"


def _prototypes(matches: Iterable[Sequence[str]]) -> Iterator[tuple[tuple[str, str, int], str]]:
    """The last word of each one's result, by side, name and arity. Unmarked means the host."""
    for head, name, parameters in matches:
        result = re.findall(r"\w+|\*", head)[-1]
        arity = 0 if parameters.strip() in ("", "void") else parameters.count(",") + 1
        if result not in ("return", "else"):  # else it is a call
            for side in re.findall(r"\(\((host|device|global)\)\)", head) or ["host"]:
                yield (side, name, arity), result


def _names(routine: Routine) -> list[str]:
    """Its possible names: some have changed between versions."""
    if routine.family in _CONTEXT_CALLS and routine.level == "wg":
        return [f"rocshmem_wg_{routine.family}"]
    untyped_tile = routine._replace(type="") if routine.traits.tiled else routine
    name = standard_name(untyped_tile)
    spellings = (name, name.replace("team_", ""), name.replace("reducescatter", "reduce_scatter"))
    kept = spellings if routine.traits.waits else spellings[:1]
    return [f"rocshmem_{spelling}{SUFFIXES[routine.level]}" for spelling in dict.fromkeys(kept)]


def _arity(routine: Routine) -> int:
    wide = {"config": 2, "config_out": 2, "tile": 3}  # a tile has two corners, and brings flags
    arity = sum(wide.get(param.kind, 1) for param in routine.traits.params)
    if routine.ctx:
        arity += 1
    if routine.level == "stream":
        arity += 1
    return arity
