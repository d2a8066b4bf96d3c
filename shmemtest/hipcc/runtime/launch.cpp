/* Finds the device's kernels and variables from the host's handles for them, and launches kernels.
 *
 * At start-up, clang's code registers each handle under a name, and ours defines each name. */
#include <map>
#include <string>

#include "runtime.h"

using namespace hipcpu;

namespace {

struct Variable {
    char *address;
    size_t bytes;
};

struct Symbols {
    std::map<const void *, std::string> names; /* by the host's handle */
    std::map<std::string, KernelCode> kernels;
    std::map<std::string, Variable> variables;
};

Symbols &symbols()
{
    static Symbols &all = *new Symbols;
    return all;
}

template <typename Entry>
const Entry *look_up(const std::map<std::string, Entry> &entries, const void *handle)
{
    const auto name = symbols().names.find(handle);
    const auto found = name == symbols().names.end() ? entries.end() : entries.find(name->second);
    return found == entries.end() ? nullptr : &found->second;
}

hipError_t part_of_variable(const void *handle, size_t offset, size_t bytes, char **address)
{
    const Variable *variable = look_up(symbols().variables, handle);
    if (!variable)
        return failure(hipErrorInvalidSymbol);
    if (offset > variable->bytes || bytes > variable->bytes - offset)
        return failure(hipErrorInvalidValue);
    *address = variable->address + offset;
    return hipSuccess;
}

/* What stood between <<< and >>>. */
struct Configuration {
    dim3 grid, block;
    size_t shared_bytes;
    hipStream_t stream;
};
thread_local std::vector<Configuration> configurations;

} // namespace

extern "C" {

void hipcpu_define_kernel(const char *name, void (*call)(void **), const size_t *argument_bytes,
                          size_t arguments)
{
    symbols().kernels[name] = {call, {argument_bytes, argument_bytes + arguments}};
}

void hipcpu_define_variable(const char *name, char *address, size_t bytes)
{
    symbols().variables[name] = {address, bytes};
}

void **__hipRegisterFatBinary(void *)
{
    static void *binary;
    return &binary;
}

void __hipUnregisterFatBinary(void **) {}

void __hipRegisterFunction(void **, const void *handle, char *, const char *name)
{
    symbols().names[handle] = name;
}

void __hipRegisterVar(void **, void *handle, char *, const char *name)
{
    symbols().names[handle] = name;
}
}

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, hipStream_t stream)
{
    configurations.push_back({grid, block, shared_bytes, stream});
    return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                     hipStream_t *stream)
{
    const Configuration latest = configurations.back();
    configurations.pop_back();
    *grid = latest.grid;
    *block = latest.block;
    *shared_bytes = latest.shared_bytes;
    *stream = latest.stream;
    return hipSuccess;
}

hipError_t hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                           size_t shared_bytes, hipStream_t stream)
{
    const KernelCode *code = look_up(symbols().kernels, kernel);
    if (!code)
        return failure(hipErrorInvalidDeviceFunction);
    const uint64_t threads = uint64_t(block.x) * block.y * block.z;
    if (threads == 0 || threads > MAX_THREADS || !grid.x || !grid.y || !grid.z)
        return failure(hipErrorInvalidConfiguration);
    if (shared_bytes > MAX_SHARED_BYTES)
        return failure(hipErrorInvalidValue);
    enqueue(stream, kernel_job(*code, grid, block, arguments, shared_bytes));
    return hipSuccess;
}

hipError_t hipGetSymbolAddress(void **address, const void *symbol)
{
    return part_of_variable(symbol, 0, 0, (char **)address);
}

hipError_t hipMemcpyToSymbol(const void *symbol, const void *source, size_t bytes, size_t offset,
                             hipMemcpyKind kind)
{
    char *dest;
    const hipError_t status = part_of_variable(symbol, offset, bytes, &dest);
    return status == hipSuccess ? hipMemcpy(dest, source, bytes, kind) : status;
}

hipError_t hipMemcpyFromSymbol(void *dest, const void *symbol, size_t bytes, size_t offset,
                               hipMemcpyKind kind)
{
    char *source;
    const hipError_t status = part_of_variable(symbol, offset, bytes, &source);
    return status == hipSuccess ? hipMemcpy(dest, source, bytes, kind) : status;
}
