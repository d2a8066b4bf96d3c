"""LLVM's C interface (llvm-c/Core.h), and a few conveniences for reading and changing a module.

`api.GetOperand(...)` calls `LLVMGetOperand`. ctypes passes a `Ref` as a pointer, bytes as a string
and an int as a C int, so only the type of each function's result needs to be declared.
"""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from ctypes import byref, c_char_p, c_size_t, c_uint64
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from shmemtest.hipcc import clang


class Ref(ctypes.c_void_p):
    """A pointer to a module, value, type or other object of LLVM's. A null pointer is false."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ref) and self.value == other.value

    def __hash__(self) -> int:
        return hash(self.value)


class Opcode(IntEnum):
    ADD = 8  # the first of the binary operators
    XOR = 25  # and the last
    ALLOCA = 26
    LOAD = 27
    STORE = 28
    GET_ELEMENT_PTR = 29
    PHI = 44
    CALL = 45
    FENCE = 55
    CMPXCHG = 56
    ATOMIC_RMW = 57


class Linkage(IntEnum):
    WEAK = 5
    APPENDING = 7
    INTERNAL = 8
    PRIVATE = 9


FUNCTION_ATTRIBUTES = -1  # the index of the attributes of a function itself, not of a parameter

_INTEGER_RESULTS = {
    "CountParams", "GetAlignment", "GetCastOpcode", "GetConstOpcode",
    "GetEnumAttributeKindForName", "GetFunctionCallConv", "GetInstructionOpcode", "GetLinkage",
    "GetNumArgOperands", "GetNumOperands", "GetNumSuccessors", "GetOrdering",
    "GetPointerAddressSpace", "GetVolatile", "IsDeclaration", "IsExternallyInitialized",
    "IsGlobalConstant", "ParseBitcodeInContext2", "VerifyModule", "WriteBitcodeToFile",
}  # fmt: skip
_SIZE_RESULTS = {"ABISizeOfType", "ConstIntGetZExtValue", "SizeOfTypeInBits"}
_TEXT_RESULTS = {"GetErrorMessage", "GetInlineAsmAsmString", "GetValueName2"}


class _Api:
    @cached_property
    def _library(self) -> ctypes.CDLL:
        return ctypes.CDLL(clang.llvm_library())

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = self._library[f"LLVM{name}"]
        if name in _INTEGER_RESULTS:
            function.restype = ctypes.c_int
        elif name in _SIZE_RESULTS:
            function.restype = c_uint64
        elif name in _TEXT_RESULTS:
            function.restype = c_char_p
        else:
            function.restype = Ref
        setattr(self, name, function)
        return function


api = _Api()


def _walk(first: Ref, following: Callable[[Ref], Ref]) -> Iterator[Ref]:
    while first:
        yield first
        first = following(first)


def blocks(function: Ref) -> list[Ref]:
    return list(_walk(api.GetFirstBasicBlock(function), api.GetNextBasicBlock))


def instructions(block: Ref) -> list[Ref]:
    return list(_walk(api.GetFirstInstruction(block), api.GetNextInstruction))


def all_instructions(function: Ref) -> list[Ref]:
    return [instruction for block in blocks(function) for instruction in instructions(block)]


def successors(block: Ref) -> list[Ref]:
    last = api.GetBasicBlockTerminator(block)
    return [api.GetSuccessor(last, index) for index in range(api.GetNumSuccessors(last))]


def operands(value: Ref) -> list[Ref]:
    return [api.GetOperand(value, index) for index in range(api.GetNumOperands(value))]


def arguments(call: Ref) -> list[Ref]:
    return operands(call)[: api.GetNumArgOperands(call)]


def users(value: Ref) -> list[Ref]:
    return [api.GetUser(use) for use in _walk(api.GetFirstUse(value), api.GetNextUse)]


def name_of(value: Ref) -> str:
    return str(api.GetValueName2(value, byref(c_size_t())).decode())


def rename(value: Ref, name: str) -> None:
    api.SetValueName2(value, name.encode(), c_size_t(len(name.encode())))


def function_of(instruction: Ref) -> Ref:
    function: Ref = api.GetBasicBlockParent(api.GetInstructionParent(instruction))
    return function


def is_local(symbol: Ref) -> bool:
    return api.GetLinkage(symbol) in (Linkage.INTERNAL, Linkage.PRIVATE)


def attribute_kind(name: str) -> int:
    return int(api.GetEnumAttributeKindForName(name.encode(), c_size_t(len(name))))


def array(items: Sequence[Ref]) -> tuple["ctypes.Array[Ref]", int]:
    """A list as LLVM's functions take it: a C array, and its length."""
    return (Ref * len(items))(*items), len(items)


class Module:
    """A module that was read from bitcode, with a builder that adds instructions to it."""

    def __init__(self, path: Path) -> None:
        self.context: Ref = api.ContextCreate()
        self.ref = Ref()
        data = path.read_bytes()
        buffer = api.CreateMemoryBufferWithMemoryRangeCopy(data, c_size_t(len(data)), b"")
        if api.ParseBitcodeInContext2(self.context, buffer, byref(self.ref)):
            raise clang.CompileError(f"LLVM cannot read what clang wrote to {path.name}")
        self.builder: Ref = api.CreateBuilderInContext(self.context)
        self.void: Ref = api.VoidTypeInContext(self.context)
        self.pointer: Ref = api.PointerTypeInContext(self.context, 0)

    def functions(self) -> list[Ref]:
        return list(_walk(api.GetFirstFunction(self.ref), api.GetNextFunction))

    def definitions(self) -> list[Ref]:
        return [function for function in self.functions() if not api.IsDeclaration(function)]

    def variables(self) -> list[Ref]:
        return list(_walk(api.GetFirstGlobal(self.ref), api.GetNextGlobal))

    def aliases(self) -> list[Ref]:
        return list(_walk(api.GetFirstGlobalAlias(self.ref), api.GetNextGlobalAlias))

    def integer_type(self, bits: int) -> Ref:
        kind: Ref = api.IntTypeInContext(self.context, bits)
        return kind

    def integer(self, value: int, bits: int = 64) -> Ref:
        constant: Ref = api.ConstInt(self.integer_type(bits), c_uint64(value), False)
        return constant

    def bytes_of(self, kind: Ref) -> int:
        return int(api.ABISizeOfType(api.GetModuleDataLayout(self.ref), kind))

    def bits_of(self, kind: Ref) -> int:
        return int(api.SizeOfTypeInBits(api.GetModuleDataLayout(self.ref), kind))

    def private_constant(self, value: Ref) -> Ref:
        """The address of a new constant that only this module sees."""
        variable: Ref = api.AddGlobal(self.ref, api.TypeOf(value), b"hipcpu_constant")
        api.SetInitializer(variable, value)
        api.SetGlobalConstant(variable, True)
        api.SetLinkage(variable, Linkage.PRIVATE)
        return variable

    def insert_before(self, instruction: Ref) -> None:
        api.PositionBuilderBefore(self.builder, instruction)

    def insert_at_start(self, function: Ref) -> None:
        self.insert_before(api.GetFirstInstruction(api.GetFirstBasicBlock(function)))

    def build(self, what: str, *given: Any) -> Ref:
        """Adds an instruction that has a result: `build("Load2", ...)` calls LLVMBuildLoad2."""
        built: Ref = getattr(api, f"Build{what}")(self.builder, *given, b"")
        return built

    def call_runtime(self, name: str, result: Ref, *given: Ref) -> Ref:
        """Adds a call of a function in runtime/, and declares the function if need be."""
        kind = api.FunctionType(result, *array([api.TypeOf(each) for each in given]), False)
        function = api.GetNamedFunction(self.ref, name.encode())
        if not function:
            function = api.AddFunction(self.ref, name.encode(), kind)
        return self.build("Call2", kind, function, *array(given))

    def run_passes(self, pipeline: str) -> None:
        options = api.CreatePassBuilderOptions()
        if error := api.RunPasses(self.ref, pipeline.encode(), None, options):
            raise clang.CompileError(f"LLVM refuses a pass: {api.GetErrorMessage(error).decode()}")

    def write(self, path: Path) -> None:
        return_status, message = 2, c_char_p()
        if api.VerifyModule(self.ref, return_status, byref(message)):
            first_line = (message.value or b"").decode().partition("\n")[0]
            raise clang.CompileError(f"the device code cannot be run on the CPU: {first_line}")
        if api.WriteBitcodeToFile(self.ref, bytes(path)):
            raise clang.CompileError(f"cannot write {path}")
