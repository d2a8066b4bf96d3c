"""Generates C that compiles only if a routine is declared as the specification says.

It calls the routine and does not take its address, since a library may make it a macro.
"""

from shmemtest.errors import Unsupported
from shmemtest.plan.contract import Contract
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.routines import Routine
from shmemtest.plan.spellings import call_text, unspelled

_PARAMETERS = {
    "out": "{T} *{}",
    "in": "const {T} *{}",
    "value": "{T} {}",
    "size": "size_t {}",
    "stride": "ptrdiff_t {}",
    "signal": "uint64_t *{}",
    "signal_value": "uint64_t {}",
    "status": "const int *{}",
    "indices": "size_t *{}",
    "longs": "long *{}",
    "pointer": "void *{}",
    "int_out": "int *{}",
    "text_out": "char *{}",
    "team": "shmem_team_t {}",
    "ctx": "shmem_ctx_t {}",
    "team_out": "shmem_team_t *{}",
    "ctx_out": "shmem_ctx_t *{}",
    "config": "const shmem_team_config_t *{}, long {}_mask",
    "config_out": "long {}_mask, shmem_team_config_t *{}",
    "total_ops": "const shmem_ctx_session_config_t *{}, long {}_mask",
    **dict.fromkeys(("int", "cmp", "sig_op", "thread"), "int {}"),
    **dict.fromkeys(("options", "hints", "session"), "long {}"),
}
_RESULTS = {"signal_value": "uint64_t", "size": "size_t", "pointer": "void *"}
_ONLY_READ = ("ptr", "team_ptr", "addr_accessible", "signal_fetch")  # their pointer is const


def declared_forms(contract: Contract, routine: Routine) -> list[Routine]:
    """Return the routine without and with a context, as far as the library must declare them."""
    forms = [each for each in (routine, routine._replace(ctx=True)) if each in contract.names]
    if routine._replace(spelling="typed") not in contract.names or _is_early(contract, routine):
        raise Unsupported(f"OpenSHMEM {contract.version} has no {routine}")
    if not forms or routine.spelling == "vendor":
        raise Unsupported(unspelled(routine.spelling))
    return forms


def _is_early(contract: Contract, routine: Routine) -> bool:
    return (routine.traits.since or "") > contract.version


def caller(contract: Contract, routine: Routine) -> str:
    """Generate a function that passes arguments of exactly the standard types to the routine."""
    name, element = contract.names[routine], "void"
    if routine.type and not DTYPES[routine.type].untyped:
        element = DTYPES[routine.type].c_type
    parameters, arguments = [], {}
    for param in routine.params:
        text = _PARAMETERS[param.kind].replace("{T}", element).replace("{}", param.name)
        only_read = routine.family in _ONLY_READ and "*" in text
        only_read |= param.name == "values" and contract.version >= "1.6"
        parameters.append(f"const {text}" if only_read else text)
        arguments[param.name] = ", ".join(p.split()[-1].lstrip("*") for p in text.split(","))
    call, result = call_text(routine, name, arguments), "void"
    body = [f"{call};"]
    if routine.result:
        result = element if routine.result == "value" else _RESULTS.get(routine.result, "int")
        size = f'static_assert(sizeof({call}) == sizeof({result}), "it must return {result}");'
        body = [size, f"return {call};"]
    head = f"{result} {routine.spelling}_{routine}({', '.join(parameters) or 'void'})"
    return "\n".join((head, "{", *(f"    {line}" for line in body), "}"))
