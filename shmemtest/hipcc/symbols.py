"""Keeps the device's symbols apart from the host's, and tells the runtime where they are.

Both sides end up in one program, and a `__host__ __device__` function has the same name on both.
So each device symbol gets a suffix, of a form that debuggers and linkers can still demangle.
"""

from shmemtest.hipcc import llvm
from shmemtest.hipcc.llvm import Linkage, Module, Ref, api

_SUFFIX = ".device"
_BINARY_HANDLE = "__hip_gpubin_handle_"
_KEPT_PREFIXES = ("llvm.", "hipcpu_", _BINARY_HANDLE)
_C_LIBRARY = {  # what device code may call of the host's C library
    "printf": "hipcpu_printf",
    "abort": "abort",
    "__assert_fail": "__assert_fail",
}
_DEFAULT_VISIBILITY = 0
_CONSTRUCTOR_PRIORITY = 101  # the earliest that a program may use


def export(module: Module, kernels: set[str]) -> None:
    _register_at_start_up(module, kernels)
    _define_binary_handle(module)
    for symbol in (*module.functions(), *module.variables(), *module.aliases()):
        name = llvm.name_of(symbol)
        if name in _C_LIBRARY:
            llvm.rename(symbol, _C_LIBRARY[name])
            api.SetVisibility(symbol, _DEFAULT_VISIBILITY)  # it may lie in a shared library
        elif name.startswith("hipcpu_") and api.IsDeclaration(symbol):
            # A shared library has a copy of the runtime too. All must use the program's.
            api.SetVisibility(symbol, _DEFAULT_VISIBILITY)
        elif name and not name.startswith(_KEPT_PREFIXES):
            llvm.rename(symbol, name + _SUFFIX)
            if not api.IsAGlobalAlias(symbol) and api.GetComdat(symbol):
                api.SetComdat(symbol, api.GetOrInsertComdat(module.ref, (name + _SUFFIX).encode()))


def _define_binary_handle(module: Module) -> None:
    """Defines a variable that clang 22's host code expects from the device's link."""
    for variable in module.variables():
        if (name := llvm.name_of(variable)).startswith("__hip_cuid_"):
            handle_name = name.replace("__hip_cuid_", _BINARY_HANDLE)
            handle = api.AddGlobal(module.ref, module.pointer, handle_name.encode())
            api.SetInitializer(handle, api.ConstNull(module.pointer))
            api.SetLinkage(handle, Linkage.WEAK)


def _register_at_start_up(module: Module, kernels: set[str]) -> None:
    """Adds a constructor that gives the runtime each kernel and variable, by the host's name."""
    entries: list[tuple[str, tuple[Ref, ...]]] = []  # a function of the runtime, and its arguments
    for function in module.definitions():
        if llvm.name_of(function) in kernels:
            kernel = (_name(module, function), *_launcher(module, function))
            entries.append(("hipcpu_define_kernel", kernel))
    for variable in module.variables():
        is_defined = not api.IsDeclaration(variable) and not llvm.is_local(variable)
        if is_defined and api.IsExternallyInitialized(variable):
            address = api.ConstPointerCast(variable, module.pointer)
            size = module.integer(module.bytes_of(api.GlobalGetValueType(variable)))
            entries.append(("hipcpu_define_variable", (_name(module, variable), address, size)))
    constructor = _begin_function(module, "hipcpu_register", [])
    for runtime_function, entry in entries:
        module.call_runtime(runtime_function, module.void, *entry)
    api.BuildRetVoid(module.builder)

    fields = [module.integer(_CONSTRUCTOR_PRIORITY, 32), constructor, api.ConstNull(module.pointer)]
    record = api.ConstStructInContext(module.context, *llvm.array(fields), False)
    table = api.ConstArray(api.TypeOf(record), *llvm.array([record]))
    constructors = api.AddGlobal(module.ref, api.TypeOf(table), b"llvm.global_ctors")
    api.SetInitializer(constructors, table)
    api.SetLinkage(constructors, Linkage.APPENDING)


def _launcher(module: Module, kernel: Ref) -> tuple[Ref, Ref, Ref]:
    """A function that calls the kernel from an array of pointers to its arguments.

    Returns that function, the sizes of the arguments, and how many there are.
    """
    launcher = _begin_function(module, "hipcpu_launch", [module.pointer])
    values, sizes = [], []
    for index in range(api.CountParams(kernel)):
        kind = api.TypeOf(api.GetParam(kernel, index))
        offset = llvm.array([module.integer(index)])
        slot = module.build("GEP2", module.pointer, api.GetParam(launcher, 0), *offset)
        address = module.build("Load2", module.pointer, slot)
        by_reference = api.GetEnumAttributeAtIndex(kernel, index + 1, llvm.attribute_kind("byref"))
        if by_reference:
            values.append(module.build("PointerCast", address, kind))
            kind = api.GetTypeAttributeValue(by_reference)
        else:
            values.append(module.build("Load2", kind, address))
        sizes.append(module.integer(module.bytes_of(kind)))
    module.build("Call2", api.GlobalGetValueType(kernel), kernel, *llvm.array(values))
    api.BuildRetVoid(module.builder)
    table = module.private_constant(api.ConstArray(module.integer_type(64), *llvm.array(sizes)))
    return launcher, table, module.integer(len(sizes))


def _begin_function(module: Module, name: str, parameters: list[Ref]) -> Ref:
    kind = api.FunctionType(module.void, *llvm.array(parameters), False)
    function: Ref = api.AddFunction(module.ref, name.encode(), kind)
    api.SetLinkage(function, Linkage.INTERNAL)
    block = api.AppendBasicBlockInContext(module.context, function, b"")
    api.PositionBuilderAtEnd(module.builder, block)
    api.SetCurrentDebugLocation2(module.builder, None)
    return function


def _name(module: Module, symbol: Ref) -> Ref:
    name = llvm.name_of(symbol).encode()
    return module.private_constant(api.ConstStringInContext(module.context, name, len(name), False))
