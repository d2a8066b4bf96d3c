"""Describes an operation in the catalogue's words, which are those of expectation files."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from shmemtest.fuzz.generator import generate
from shmemtest.fuzz.one_sided import GETS, atomic_effect
from shmemtest.fuzz.program import BYTES, Handover, Operation, Place
from shmemtest.fuzz.storage import allocator
from shmemtest.fuzz.writer import CONTEXT_OPTIONS
from shmemtest.plan.contract import Contract
from shmemtest.plan.routines import DEVICE_LEVELS, FAMILIES
from shmemtest.suite.factory import find_tester
from shmemtest.suite.tester import Case

_PUTS = ("put", "put_nbi", "p", "iput", "put_signal", "put_signal_nbi")
_LOCKS = ("lock", "test_lock", "lock_handover", "lock_order")
_MEETINGS = {"barrier": ("team_barrier", "barrier_all"), "sync": ("team_sync", "sync_all")}
_Named = tuple[str, dict[str, Any]]


class Likeness(NamedTuple):
    """The cases of a tester that do the same. An axis that is left out may have any value."""

    tester: str
    level: str
    values: dict[str, Any]

    @classmethod
    def of(cls, case: Case) -> "Likeness":
        return cls(case.tester.name, case.level, case.values)


class Names:
    """The library's names for an operation's call."""

    def __init__(self, contract: Contract) -> None:
        self._names: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for routine, name in contract.names.items():
            self._names[routine.family.removeprefix("set_"), routine.type].append(name)

    def __call__(self, op: Operation, *, flag: bool = False) -> list[str]:
        """With `flag`, also for the calls by which it may wait for another PE."""
        if flag:
            way, _, dtype, _ = op.handover
            calls = ((way, dtype), ("atomic_set", dtype))
            return self(op) + [name for call in calls for name in self._names.get(call, ())]
        family = op.call.removeprefix("set_")
        types = [op.dtype, ""]
        if op.kind == "collective" and op.members.active_set:
            types.append(f"bits{8 * BYTES[op.dtype]}")
        typed = [name for dtype in types for name in self._names.get((family, dtype), ())]
        return typed or self._names.get((family, f"bits{8 * BYTES.get(op.dtype, 0)}"), [])


def likenesses(op: Operation, case: Case) -> list[Likeness]:
    """The closest first."""
    named = (*_blocks(op), *_own(op, case.pes), *_company(op, case))
    shape = {"pes": case.pes, "workgroups": case.programs}
    return [Likeness(name, _level(name, case.level), values | shape) for name, values in named]


def _level(tester: str, level: str) -> str:
    """In any kernel, one thread makes the calls that have no wider form."""
    narrower = level in DEVICE_LEVELS and level not in find_tester(tester).levels
    return "thread" if narrower else level


def _space(place: Place | None) -> str:
    return place.variable.space.replace("block", "heap") if place else "heap"


def _blocks(op: Operation) -> Iterator[_Named]:
    if op.kind == "heap":
        yield op.call, {}
    for variable, _ in op.places:
        if variable.space == "block":
            yield "malloc", {"call": allocator(variable)}
            yield "malloc_then_put", {"call": allocator(variable)}


def _own(op: Operation, pes: int) -> Iterator[_Named]:
    near, far = (op.dest, op.source) if op.call in GETS else (op.source, op.dest)
    values = {"call": op.call, "dtype": op.dtype, "count": op.elements, "remote": _space(far)}
    values["ctx"] = "created" if op.ctx else "default"
    peer = {"peer": "next" if (op.pe - op.peer) % pes else "self"}
    match op.kind:
        case "move" | "burst":
            if op.kind == "burst":
                yield "flood", values | {"rounds": op.rounds}
            yield op.call.removesuffix("_nbi"), values | peer | {"local": _space(near)}
            for tester in ("fence", "quiet") * (op.call in _PUTS):
                yield tester, values
            if "signal" in op.call:
                yield "signal_order", values
        case "atomic" | "contend":
            values["op"] = op.call.removeprefix("atomic_").removesuffix("_nbi")
            values["nbi"] = op.call.endswith("_nbi")
            if op.kind == "atomic":
                yield "atomic", values | peer
                if not (FAMILIES[op.call].result or FAMILIES[op.call].nbi):  # a fence must order it
                    write = "set" if op.call == "atomic_set" else "add"
                    fenced = {"shape": "message_passing", "write": write}
                    yield "litmus", fenced | {"remote": values["remote"]}
                return
            yield from (("atomic_contention", values), ("atomic", values))
            if not FAMILIES[op.call].result:  # they queue up as puts do
                yield "flood", values | {"call": "p", "rounds": op.rounds}
            for other in ("fetch_and", "fetch_or") * (atomic_effect(op.call) in ("and", "or")):
                yield "atomic_contention", values | {"op": other, "nbi": False}
        case "collective":
            spaces = {_space(op.dest), _space(op.source)}
            values["memory"] = "mixed" if len(spaces) > 1 else spaces.pop()
            if reduction := FAMILIES[op.call].op:
                yield "reduce", values | {"op": reduction, "in_place": op.dest == op.source}
            else:
                yield op.call.replace("fcollect", "allgather"), values
            if len(op.members.among(pes)) < pes and not op.members.active_set:
                yield "split_then_gather", {}
        case "lock" | "unlock" | "try_lock" | "critical":
            yield from ((tester, values) for tester in _LOCKS)
        case "meet":
            yield from ((tester, {}) for tester in _MEETINGS[op.call])
        case "late" if op.call == "poll":
            yield from ((tester, {"dtype": "long", "remote": "heap"}) for tester in ("g", "test"))


def _company(op: Operation, case: Case) -> Iterator[_Named]:
    """What it may need around its own call: threads, a context and a flag."""
    if case.level == "host" and case.programs > 1:
        option = CONTEXT_OPTIONS[op.ctx - 1].replace("none", "shared") if op.ctx else "default"
        yield "host_threads", {"ctx": option}
        if op.kind in ("collective", "meet"):
            yield "threaded_collectives", {}
    elif case.programs > 1 and op.kind == "collective":
        yield "crossed_teams", {}
    if case.level in DEVICE_LEVELS and "signal" in op.call + op.handover.way:
        yield "reread", {"call": "signal_wait_until"}
    if op.ctx:
        yield "context", {"options": CONTEXT_OPTIONS[op.ctx - 1]}
    way, _, dtype, space = op.handover
    if (dtype, space) != Handover()[2:] or way == "test":
        flag = {"dtype": dtype, "remote": space}
        yield ("test" if way == "test" else "wait_until"), flag
        yield "wait_until", flag
        yield "atomic", flag | {"op": "set", "nbi": False, "peer": "next"}
    if _has_static(case.program, case.programs):  # which others may use while this PE polls
        if way == "test":
            yield "test", {"dtype": dtype, "remote": "static"}
        if op.call == "test_lock":
            yield "lock_handover", {"call": op.call, "remote": "static"}


@lru_cache(64)
def _has_static(program: int, programs: int) -> bool:
    return any(
        "static" in (op.handover.space, *map(_space, op.places))
        for op in generate(program, programs)
    )
