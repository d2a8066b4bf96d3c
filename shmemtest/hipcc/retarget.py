"""Turns the LLVM module that clang made for an AMD GPU into one that runs on an x86-64 CPU.

Pointers keep their address spaces, since LLVM treats them all alike on x86.
"""

from ctypes import c_uint64
from pathlib import Path

from shmemtest.hipcc import instructions, llvm, lockstep, shared_memory, symbols
from shmemtest.hipcc.llvm import Module, Opcode, Ref, api

TRIPLE = "x86_64-pc-linux-gnu"
_DATA_LAYOUT = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
_KERNEL_CONVENTION, _C_CONVENTION = 91, 0
_MOST_BYTES_IN_REGISTERS = 16  # what one instruction of the GPU loads
_GPU_ATTRIBUTES = (b"target-cpu", b"target-features")
# Lanes take turns at each access to memory. So inline the small functions and keep local variables
# in registers, but make no optimisation that takes long.
_PASSES = "cgscc(inline,function(sroa,early-cse,simplifycfg)),globaldce"


def retarget(gpu_bitcode: Path, cpu_bitcode: Path, *, sanitize: bool) -> None:
    module = Module(gpu_bitcode)
    kernels = _change_target(module)
    module.run_passes(_PASSES)
    instructions.replace_builtins(module)
    for function in module.definitions():
        _adapt_instructions(module, function)
    shared_memory.allocate_per_workgroup(module)
    for function in module.definitions():
        lockstep.add_stops(module, function)
        if sanitize:
            kind = llvm.attribute_kind("sanitize_address")
            attribute = api.CreateEnumAttribute(module.context, kind, c_uint64(0))
            api.AddAttributeAtIndex(function, llvm.FUNCTION_ATTRIBUTES, attribute)
    symbols.export(module, kernels)
    module.write(cpu_bitcode)


def _change_target(module: Module) -> set[str]:
    """Returns the names of the kernels, which are ordinary functions from here on."""
    api.SetTarget(module.ref, TRIPLE.encode())
    api.SetDataLayout(module.ref, _DATA_LAYOUT.encode())
    kernels = set()
    for function in module.functions():
        for name in _GPU_ATTRIBUTES:
            api.RemoveStringAttributeAtIndex(function, llvm.FUNCTION_ATTRIBUTES, name, len(name))
        if api.GetFunctionCallConv(function) == _KERNEL_CONVENTION:
            api.SetFunctionCallConv(function, _C_CONVENTION)
            kernels.add(llvm.name_of(function))
    for variable in module.variables():
        if api.IsExternallyInitialized(variable):
            api.SetGlobalConstant(variable, False)  # the host may write a __constant__ variable
    return kernels


def _adapt_instructions(module: Module, function: Ref) -> None:
    for instruction in llvm.all_instructions(function):
        opcode = api.GetInstructionOpcode(instruction)
        if opcode == Opcode.ALLOCA:
            _move_to_ordinary_stack(module, instruction)
        elif opcode == Opcode.CALL:
            _adapt_call(module, instruction)
        elif opcode in (Opcode.LOAD, Opcode.STORE) and not api.GetOrdering(instruction):
            api.SetAlignment(instruction, 1)  # x86 faults on a misaligned vector; a GPU does not
        elif opcode in (Opcode.LOAD, Opcode.STORE, Opcode.FENCE, Opcode.CMPXCHG, Opcode.ATOMIC_RMW):
            api.SetAtomicSingleThread(instruction, False)  # every scope becomes the whole system


def _move_to_ordinary_stack(module: Module, alloca: Ref) -> None:
    """AddressSanitizer checks a local variable only if it lies in the default address space."""
    module.insert_before(alloca)
    moved = module.build("ArrayAlloca", api.GetAllocatedType(alloca), api.GetOperand(alloca, 0))
    api.SetAlignment(moved, api.GetAlignment(alloca))
    api.ReplaceAllUsesWith(alloca, module.build("PointerCast", moved, api.TypeOf(alloca)))
    api.InstructionEraseFromParent(alloca)


def _adapt_call(module: Module, call: Ref) -> None:
    callee = api.GetCalledValue(call)
    if api.IsAInlineAsm(callee):
        instructions.replace_assembly(module, call)
    elif llvm.name_of(callee).startswith("llvm.lifetime."):
        api.InstructionEraseFromParent(call)  # it would name a variable that has been moved
    elif api.IsAMemCpyInst(call) and (size := _small_size(api.GetOperand(call, 2))):
        _copy_through_registers(module, call, size)
    elif api.IsAMemIntrinsic(call):
        for parameter in (1, 2):  # as for loads and stores, assume no alignment
            api.RemoveCallSiteEnumAttribute(call, parameter, llvm.attribute_kind("align"))


def _small_size(size: Ref) -> int:
    """The size of a copy that a GPU makes through registers, or 0 for any other."""
    known = api.ConstIntGetZExtValue(size) if api.IsAConstantInt(size) else 0
    return known if known <= _MOST_BYTES_IN_REGISTERS else 0


def _copy_through_registers(module: Module, copy: Ref, size: int) -> None:
    """When lanes assign a struct, all of them load it before any stores it."""
    dest, source, _, is_volatile = llvm.arguments(copy)
    module.insert_before(copy)
    load = module.build("Load2", module.integer_type(8 * size), source)
    for access in (load, api.BuildStore(module.builder, load, dest)):
        api.SetAlignment(access, 1)
        api.SetVolatile(access, api.ConstIntGetZExtValue(is_volatile))
    api.InstructionEraseFromParent(copy)
