"""Says how a routine of the table, with its pointers and counts, becomes a call with arrays."""

from collections.abc import Mapping
from functools import cache
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from shmemtest.backends.python.methods import Methods
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.routines import FAMILIES, Family, Param, Routine

ARRAY_KINDS = ("in", "out", "signal", "status", "longs")
RETURNED_KINDS = ("team_out", "ctx_out", "indices")
"""The kinds of parameter that C writes through, and that a method returns."""
REFUSABLE = "array_"
"""How the families begin that pass views as they are, and that a library may refuse."""
_ELEMENTS = {"signal": "uint64", "status": "int", "longs": "long"}
_STRIDES = {"dest": "dst", "source": "sst"}
_PER_MEMBER = {
    "fcollect": ("dest",),
    "alltoall": ("dest", "source"),
    "alltoalls": ("dest", "source"),
    "reducescatter": ("source",),
}


class Method(NamedTuple):
    """The method of a backend that makes the calls of a family."""

    name: str
    leading: tuple[str, ...]  # the family's name, if the method serves several
    takes_ctx: bool


@cache
def method_for(backend: type[Methods], family: str) -> Method | None:
    """Return the method that the backend's author wrote for this family, if there is one."""
    if not hasattr(Methods, family):
        return None
    traits = FAMILIES[family]
    group = traits.kind if traits.kind in ("atomic", "wait") else traits.verb
    names: dict[str, tuple[str, ...]] = {family: (), family.removeprefix(REFUSABLE): ()}
    if group in ("atomic", "wait", "reduce", "reducescatter"):
        names[group] = (family,)
    for name, leading in names.items():
        if (written := getattr(backend, name)) is not getattr(Methods, name):
            return Method(name, leading, "ctx" in signature(written).parameters)
    return None


@cache
def passed(family: Family) -> tuple[Param, ...]:
    """Return the parameters that a family's method gets."""
    dropped = (*RETURNED_KINDS, "tile")
    return tuple(p for p in family.params if p.name != "nelems" and p.kind not in dropped)


def needs_members(family: Family) -> bool:
    """Whether the length of an array depends on the size of the team."""
    return family.verb in _PER_MEMBER


def length(family: Family, name: str, given: Mapping[str, Any], members: int) -> int | None:
    """Return how many elements an array argument has, or None if the caller cannot know."""
    if "nelems" not in given or name == "sig_addr":
        return 1
    if family.verb == "collect" and name == "dest":
        return None
    count: int = given["nelems"] * (members if name in _PER_MEMBER.get(family.verb, ()) else 1)
    stride: int = given.get(_STRIDES.get(name, ""), 1)
    return (count - 1) * stride + 1 if count else 0


def element_name(routine: Routine, kind: str) -> str:
    """Return the type of an argument's elements."""
    return _ELEMENTS.get(kind) or routine.type


def element(routine: Routine, kind: str) -> np.dtype[Any]:
    return numpy_type(element_name(routine, kind))


@cache
def numpy_type(name: str) -> np.dtype[Any]:
    """numpy tells `long long` from `long` by its code alone, and a binding may pick by that."""
    return np.dtype(name) if name in ("longlong", "ulonglong") else DTYPES[name].numpy
