"""Replaces AMD's builtins and inline assembly, in LLVM IR, with code for the CPU.

A builtin is listed by the name of its LLVM intrinsic, less the prefix. Any other is an error.
"""

import re
from ctypes import byref, c_size_t

from shmemtest.hipcc import llvm
from shmemtest.hipcc.clang import CompileError
from shmemtest.hipcc.llvm import Module, Ref, api

_PREFIX = "llvm.amdgcn."

# These need no code: lanes are in lockstep at every access, and an access is complete at once.
_BUILTINS_WITHOUT_EFFECT = ("wave.barrier", "s.waitcnt", "s.sleep", "sched.barrier", "s.setprio")
_ASSEMBLY_WITHOUT_EFFECT = re.compile(r"(s_waitcnt|s_wait_\w+cnt|s_nop|s_sleep)\b.*")

# The function in runtime/builtins.cpp that does a builtin's work. It takes the same arguments.
_RUNTIME_FUNCTIONS = {
    "s.barrier": "hipcpu_barrier",
    "ballot.i32": "hipcpu_ballot",
    "ballot.i64": "hipcpu_ballot",
    "ds.bpermute": "hipcpu_permute",
    "readlane.i32": "hipcpu_read_lane",
    "readfirstlane.i32": "hipcpu_read_first_lane",
    "mbcnt.lo": "hipcpu_count_lower_lanes_low",
    "mbcnt.hi": "hipcpu_count_lower_lanes_high",
    "s.memtime": "hipcpu_clock",
    "s.memrealtime": "hipcpu_clock",
}
# The argument for hipcpu_coordinate, as in hip_runtime.h.
_COORDINATES = {
    "workitem.id.x": 0, "workitem.id.y": 1, "workitem.id.z": 2,
    "workgroup.id.x": 3, "workgroup.id.y": 4, "workgroup.id.z": 5,
}  # fmt: skip

# A load or store whose address is one operand. Its cache flags make no difference on a CPU.
_CACHE_FLAGS = r"(?: (?:off|glc|slc|dlc|nt|sc0|sc1|scope:\w+|th:\w+))*"
_LOAD = re.compile(rf"(?:global|flat)_load_(\w+) \$0 \$1{_CACHE_FLAGS}")
_STORE = re.compile(rf"(?:global|flat)_store_(\w+) \$0 \$1{_CACHE_FLAGS}")
_SIGNED_BITS = {"sbyte": 8, "sshort": 16, "i8": 8, "i16": 16}
_BITS = {
    "byte": 8, "ubyte": 8, "short": 16, "ushort": 16, "dword": 32, "dwordx2": 64, "dwordx4": 128,
    "u8": 8, "b8": 8, "u16": 16, "b16": 16, "b32": 32, "b64": 64, "b128": 128,
    **_SIGNED_BITS,
}  # fmt: skip


def replace_builtins(module: Module) -> None:
    for function in module.functions():
        name = llvm.name_of(function)
        if name.startswith(_PREFIX):
            for call in llvm.users(function):
                module.insert_before(call)
                _replace(call, _builtin(module, name.removeprefix(_PREFIX), call))
            api.DeleteFunction(function)


def _builtin(module: Module, name: str, call: Ref) -> Ref | None:
    """Adds the code for one call of a builtin, and returns its result if it has one."""
    given, result = llvm.arguments(call), api.TypeOf(call)
    if name in _BUILTINS_WITHOUT_EFFECT:
        return None
    if name in _RUNTIME_FUNCTIONS:
        return module.call_runtime(_RUNTIME_FUNCTIONS[name], result, *given)
    if name in _COORDINATES:
        which = module.integer(_COORDINATES[name], 32)
        return module.call_runtime("hipcpu_coordinate", result, which)
    if re.fullmatch(r"raw\.buffer\.load\.\w+", name):
        load = module.build("Load2", result, _buffer_address(module, result, *given[:3]))
        api.SetVolatile(load, True)
        return load
    if re.fullmatch(r"raw\.buffer\.store\.\w+", name):
        address = _buffer_address(module, api.TypeOf(given[0]), *given[1:4])
        api.SetVolatile(api.BuildStore(module.builder, given[0], address), True)
        return None
    raise _unsupported(f"the builtin __builtin_amdgcn_{name.replace('.', '_')}", call)


def _buffer_address(module: Module, kind: Ref, *descriptor_and_offsets: Ref) -> Ref:
    size = module.integer(module.bytes_of(kind))
    given = (*descriptor_and_offsets, size)
    return module.call_runtime("hipcpu_buffer_address", module.pointer, *given)


def replace_assembly(module: Module, call: Ref) -> None:
    text = api.GetInlineAsmAsmString(api.GetCalledValue(call), byref(c_size_t())).decode()
    given, has_result = llvm.arguments(call), api.TypeOf(call) != module.void
    module.insert_before(call)
    result = None
    for line in text.splitlines():
        line = " ".join(line.partition(";")[0].replace(",", " ").split())  # `;` begins a comment
        load, store = _LOAD.fullmatch(line), _STORE.fullmatch(line)
        if load and load[1] in _BITS and has_result and len(given) == 1:
            result = _load(module, load[1], given[0], api.TypeOf(call))
        elif store and store[1] in _BITS and not has_result and len(given) == 2:
            _store(module, store[1], *given)
        elif line and not _ASSEMBLY_WITHOUT_EFFECT.fullmatch(line):
            raise _unsupported(f"the instruction `{line}`", call)
    if has_result and result is None:
        raise _unsupported(f"the assembly `{text}`, which has a result but no load,", call)
    _replace(call, result)


def _load(module: Module, width: str, address: Ref, kind: Ref) -> Ref:
    pointer = _convert(module, address, module.pointer)
    loaded = module.build("Load2", module.integer_type(_BITS[width]), pointer)
    api.SetVolatile(loaded, True)
    api.SetAlignment(loaded, 1)
    register = module.integer_type(module.bits_of(kind))
    extended = module.build("IntCast2", loaded, register, width in _SIGNED_BITS)
    return _convert(module, extended, kind)


def _store(module: Module, width: str, address: Ref, value: Ref) -> None:
    register = _convert(module, value, module.integer_type(module.bits_of(api.TypeOf(value))))
    stored = module.build("IntCast2", register, module.integer_type(_BITS[width]), False)
    store = api.BuildStore(module.builder, stored, _convert(module, address, module.pointer))
    api.SetVolatile(store, True)
    api.SetAlignment(store, 1)


def _convert(module: Module, value: Ref, kind: Ref) -> Ref:
    """The same bits as another type."""
    return module.build("Cast", api.GetCastOpcode(value, False, kind, False), value, kind)


def _replace(call: Ref, result: Ref | None) -> None:
    if result is not None:
        api.ReplaceAllUsesWith(call, result)
    api.InstructionEraseFromParent(call)


def _unsupported(what: str, call: Ref) -> CompileError:
    function = llvm.name_of(llvm.function_of(call))
    return CompileError(f"{what} in function {function} cannot be run on the CPU")
