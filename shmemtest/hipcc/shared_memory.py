"""Gives each workgroup its own `__shared__` variables.

A function that uses such a variable begins by asking the runtime for the running workgroup's copy.
"""

from shmemtest.hipcc import llvm
from shmemtest.hipcc.clang import CompileError
from shmemtest.hipcc.llvm import Module, Opcode, Ref, api

_SHARED_ADDRESS_SPACE = 3


def allocate_per_workgroup(module: Module) -> None:
    for variable in module.variables():
        if api.GetPointerAddressSpace(api.TypeOf(variable)) == _SHARED_ADDRESS_SPACE:
            for function, users in _users_by_function(variable).items():
                module.insert_at_start(function)
                copy = _workgroup_copy(module, variable)
                for user in users:
                    for index, operand in enumerate(llvm.operands(user)):
                        api.SetOperand(user, index, _substitute(module, operand, variable, copy))


def _users_by_function(variable: Ref) -> dict[Ref, list[Ref]]:
    """The instructions that use a variable, directly or inside a constant."""
    found: dict[Ref, list[Ref]] = {}
    pending = llvm.users(variable)
    while pending:
        user = pending.pop()
        if api.IsAInstruction(user):
            found.setdefault(llvm.function_of(user), []).append(user)
        elif not api.IsAGlobalVariable(user):
            pending += llvm.users(user)
        elif not llvm.name_of(user).startswith("llvm."):
            raise CompileError(
                f"the address of the __shared__ variable {llvm.name_of(variable)} is in the "
                f"initialiser of {llvm.name_of(user)}; assign it in a statement instead"
            )
    return found


def _workgroup_copy(module: Module, variable: Ref) -> Ref:
    if api.IsDeclaration(variable):  # `extern __shared__`, whose size the launch gives
        address = module.call_runtime("hipcpu_dynamic_shared", module.pointer)
    else:
        identity = module.build("PointerCast", variable, module.pointer)
        size = module.integer(module.bytes_of(api.GlobalGetValueType(variable)))
        address = module.call_runtime("hipcpu_shared", module.pointer, identity, size)
    return module.build("PointerCast", address, api.TypeOf(variable))


def _substitute(module: Module, value: Ref, variable: Ref, copy: Ref) -> Ref:
    """`value` with `copy` for `variable`. A constant expression on it becomes instructions."""
    if value == variable:
        return copy
    is_aggregate = api.IsAConstantStruct(value) or api.IsAConstantArray(value)
    if not (is_aggregate or api.IsAConstantExpr(value)):
        return value
    before = llvm.operands(value)
    after = [_substitute(module, operand, variable, copy) for operand in before]
    if after == before:
        return value
    if is_aggregate:
        built: Ref = api.GetUndef(api.TypeOf(value))
        for index, member in enumerate(after):
            built = module.build("InsertValue", built, member, index)
        return built
    opcode = api.GetConstOpcode(value)
    if opcode == Opcode.GET_ELEMENT_PTR:
        element = api.GetGEPSourceElementType(value)
        return module.build("GEP2", element, after[0], *llvm.array(after[1:]))
    if len(after) == 1:
        return module.build("Cast", opcode, after[0], api.TypeOf(value))
    if Opcode.ADD <= opcode <= Opcode.XOR:
        return module.build("BinOp", opcode, *after)
    raise CompileError(f"cannot follow a use of the __shared__ variable {llvm.name_of(variable)}")
