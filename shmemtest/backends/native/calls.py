"""Generates the C that calls a routine with the operands `a[0]`, `a[1]` and so on.

It uses names that each dialect's header defines: `signal_t`, `team_t`, `ctx_t`, `team_config_t`,
`NUM_CONTEXTS_MASK`, `kind_of_team`, `kind_of_ctx`, and `to_<kind>` for each named constant.
"""

from collections.abc import Callable
from typing import NamedTuple

from shmemtest.backends.wire import routine_number
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.routines import CONSTANTS, Routine

_ARGUMENTS = {
    "out": "({T} *){a}",
    "in": "(const {T} *){a}",
    "value": "*({T} *){a}",
    "size": "(size_t){a}",
    "int": "(int){a}",
    "stride": "(ptrdiff_t){a}",
    "signal": "(signal_t *){a}",
    "signal_value": "(signal_t){a}",
    "status": "(int *){a}",
    "indices": "(size_t *){a}",
    "longs": "(long *){a}",
    "pointer": "(void *){a}",
    "int_out": "(int *){a}",
    "text_out": "(char *){a}",
    "team_out": "(team_t *){a}",
    "ctx_out": "(ctx_t *){a}",
    "config": "{a} < 0 ? NULL : &{name}, {a} < 0 ? 0 : NUM_CONTEXTS_MASK",
    "config_out": "NUM_CONTEXTS_MASK, &{name}",
    "total_ops": "&session, {a} < 0 ? 0 : TOTAL_OPS_MASK",
    "tile": "(const struct tile *){a}",
    **{kind: f"to_{kind}({{a}})" for kind in CONSTANTS},
}
_BEFORE = {
    "config": "team_config_t {name} = {{0}}; {name}.num_contexts = (int){a};",
    "config_out": "team_config_t {name} = {{0}}; {name}.num_contexts = -1;",
    "total_ops": "session_config_t session = {{0}}; session.total_ops = (size_t){a};",
}
_AFTER = {
    "team_out": "set_handle_kind({a}, kind_of_team(*(team_t *){a}));",
    "ctx_out": "set_handle_kind({a}, kind_of_ctx(*(ctx_t *){a}));",
    "config_out": "*(int64_t *){a} = {name}.num_contexts;",
}
_RESULTS = {"value": "*({T} *){a} = ", "signal_value": "*(signal_t *){a} = "}


class CallSource(NamedTuple):
    """The C statements of one routine's call, and the number by which a program refers to it."""

    number: int
    statements: list[str]


def c_call(
    routine: Routine, invoke: Callable[[dict[str, str]], str], element: str | None = None
) -> CallSource:
    """Generate the statements that call a routine and store its result.

    `invoke` makes the call's expression from its arguments, which are in the routine table's order.
    `element` replaces the C name of the routine's type.
    """
    family = routine.traits
    if element is None and routine.type:
        element = "void" if DTYPES[routine.type].untyped else DTYPES[routine.type].c_type
    params = routine.params
    before, after, arguments = [], [], {}
    for place, (name, kind) in enumerate(params):
        fields = {"T": element, "a": f"a[{place}]", "name": name}
        # Whether a generic name takes a const pointer is a check of its own.
        unqualified = kind == "in" and "generic" in routine.spelling
        arguments[name] = _ARGUMENTS["out" if unqualified else kind].format(**fields)
        before.append(_BEFORE.get(kind, "").format(**fields))
        after.append(_AFTER.get(kind, "").format(**fields))
    store = ""
    if routine.result:
        template = _RESULTS.get(family.result or "", "*(int64_t *){a} = (int64_t)")
        store = template.format(T=element, a=f"a[{len(params)}]")
    if routine.family == "finalize":
        after.append("library_stopped = 1;")
    if family.kind == "process":
        call = f"{family.name}({', '.join(arguments.values())})"
    else:
        call = invoke(arguments)
    statements = [*before, f"{store}{call};", *after]
    return CallSource(routine_number(routine), [statement for statement in statements if statement])
