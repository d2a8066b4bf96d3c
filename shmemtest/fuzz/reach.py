"""Measures the coverage of a fuzzing run, as the pairs of features that its programs had."""

from collections.abc import Iterator

from shmemtest.fuzz.program import BYTES, Operation
from shmemtest.suite.tester import Case

_NAMED_BY_KIND = ("burst", "atomic", "contend", "lock", "critical")
_ON_DATA = ("move", "collective", *_NAMED_BY_KIND)
_BY_MEMBERS = ("collective", "contend", "critical", "meet")


def _call(op: Operation) -> str:
    if op.kind in _NAMED_BY_KIND:
        return op.kind
    return "reduce" if op.call.endswith("_reduce") else op.call.replace("signal_nbi", "signal")


def _circumstances(op: Operation, case: Case) -> Iterator[str]:
    variables = [variable for variable, _ in op.places]
    nbytes = op.elements * BYTES.get(op.dtype, 0)
    one_sided, by_members = op.kind in ("move", "burst", "atomic"), op.kind in _BY_MEMBERS
    met = {
        "static": any(each.space == "static" for each in variables),
        "block": any(each.space == "block" for each in variables) and case.level == "host",
        "offset": any(each.offset for each in variables),
        "self": one_sided and (op.pe - op.peer) % case.pes == 0,
        "ctx": op.ctx and (one_sided or op.kind == "contend"),
        "part": by_members and len(op.members.among(case.pes)) < case.pes,
        "0": not op.elements,
        "4K": nbytes >= 1 << 12,
        "256K": nbytes >= 1 << 18,
        "5+PE": case.pes > 4,
        "many": case.programs > 1,
    }
    return filter(met.get, met)


def pairs(ops: list[Operation], case: Case) -> Iterator[str]:
    """Yields each call with each circumstance that it met, and each two calls in a row."""
    latest: dict[int, str] = {}
    for op in ops:
        call, pe = _call(op), op.pe % case.pes
        if op.kind in _ON_DATA:
            yield from (f"{call} with {each}" for each in _circumstances(op, case))
        if pe in latest:
            yield f"{latest[pe]} then {call}"
        latest |= dict.fromkeys(
            op.members.among(case.pes) if op.kind in _BY_MEMBERS else [pe], call
        )
