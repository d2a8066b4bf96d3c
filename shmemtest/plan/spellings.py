"""Makes a plan call its routines by another spelling: generic, C++, deprecated or a vendor's."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from shmemtest.errors import Unsupported
from shmemtest.plan.data import PlanData
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.routines import Routine
from shmemtest.plan.steps import Block, Call, Step

SIGNED = {"ushort": "short", "uint": "int", "ulong": "long", "ulonglong": "longlong"}
"""The signed twin of each type. Some vendors name their bitwise routines after the signed one."""
_TYPEDEFS = {
    "int8": "schar",
    "int16": "short",
    "int32": "int",
    "int64": "long",
    "ptrdiff": "long",
    "uint8": "uchar",
    "uint16": "ushort",
    "uint32": "uint",
    "uint64": "ulong",
    "size": "ulong",
}


def plain_type(dtype: str) -> str:
    """Return the C type behind a typedef, which is all that a generic name can distinguish."""
    return _TYPEDEFS.get(dtype, dtype)


def waits_for_change(routine: Routine, name: str) -> bool:
    """Whether it is the deprecated `wait`, which is `wait_until` with `ne` and takes no `cmp`."""
    return routine.spelling != "typed" and name.endswith("_wait")


def call_text(routine: Routine, name: str, arguments: Mapping[str, str]) -> str:
    """Return the call's C expression. `arguments` are those that the typed name would take."""
    texts, cast = dict(arguments), ""
    if waits_for_change(routine, name):
        del texts["cmp"]
    if routine.spelling == "vendor" and routine.type in SIGNED:
        signed = DTYPES[SIGNED[routine.type]].c_type
        casts = {"out": f"({signed} *)", "in": f"(const {signed} *)", "value": f"({signed})"}
        for param in (param for param in routine.traits.params if param.kind in casts):
            texts[param.name] = f"{casts[param.kind]}({texts[param.name]})"
        if routine.result == "value":
            cast = f"({DTYPES[routine.type].c_type})"
    return f"{cast}{name}({', '.join(texts.values())})"


def respell(plan: PlanData, tests: Callable[[str], bool]) -> None:
    """Give the plan's spelling to each call whose family the tester `tests`, if it has one."""
    names, found = plan.contract.names, False

    def spelled(step: Step) -> Step:
        nonlocal found
        if isinstance(step, Block):
            return replace(step, body=tuple(map(spelled, step.body)))
        if not isinstance(step, Call) or not tests(step.routine.family):
            return step
        routine = step.routine._replace(spelling=plan.spelling)
        if routine not in names or (waits_for_change(routine, names[routine]) and _compares(step)):
            return step
        found = True
        return replace(step, routine=routine)

    for phase in plan.phases:
        phase.lanes = {key: list(map(spelled, lane)) for key, lane in phase.lanes.items()}
    if not found and not plan.snippet:
        raise Unsupported(unspelled(plan.spelling))


def unspelled(spelling: str) -> str:
    """Return the reason why a case in this spelling is unsupported."""
    return f"the library has no {spelling} spelling of the calls under test"


def _compares(call: Call) -> bool:
    return ("cmp", "cmp", "ne") not in (each for each in call.arguments() if each[1] == "cmp")
