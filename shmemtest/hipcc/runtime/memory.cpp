/* Device memory. All of it lies in one memory file, so that other processes can map parts of it. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "runtime.h"

using namespace hipcpu;

/* These exist only in a program with AddressSanitizer. */
extern "C" __attribute__((weak)) void __asan_poison_memory_region(const volatile void *, size_t);
extern "C" __attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *, size_t);

namespace {

constexpr size_t PAGE = 4096;

/* An allocation. A hipIpcMemHandle_t holds one too. */
struct Block {
    pid_t owner;
    int file; /* the owner's descriptor */
    size_t offset, bytes;
    char *address; /* in the process that has it mapped */

    size_t mapped_bytes() const { return (bytes + PAGE - 1) / PAGE * PAGE; }
};

struct IpcHandle {
    Block block;
    size_t offset_in_block;
};
static_assert(sizeof(IpcHandle) <= sizeof(hipIpcMemHandle_t));

std::mutex blocks_mutex;
std::map<const char *, Block> &blocks()
{
    static auto &by_address = *new std::map<const char *, Block>;
    return by_address;
}

std::optional<Block> block_that_holds(const void *pointer)
{
    std::lock_guard<std::mutex> lock(blocks_mutex);
    auto found = blocks().upper_bound((const char *)pointer);
    if (found == blocks().begin())
        return std::nullopt;
    const Block &block = (--found)->second;
    return pointer < block.address + block.bytes ? std::optional(block) : std::nullopt;
}

/* The page before a block and the page after it fault, as unmapped device memory does. */
char *map_block(Block block, int file)
{
    const size_t bytes = block.mapped_bytes();
    char *guarded = (char *)mmap(nullptr, bytes + 2 * PAGE, PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (guarded == MAP_FAILED)
        return nullptr;
    block.address = guarded + PAGE;
    if (mmap(block.address, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
             block.offset) == MAP_FAILED) {
        munmap(guarded, bytes + 2 * PAGE);
        return nullptr;
    }
    if (__asan_poison_memory_region)
        __asan_poison_memory_region(block.address + block.bytes, bytes - block.bytes);
    std::lock_guard<std::mutex> lock(blocks_mutex);
    blocks()[block.address] = block;
    return block.address;
}

void unmap_block(const Block &block)
{
    (void)hipDeviceSynchronize();
    std::lock_guard<std::mutex> lock(blocks_mutex);
    blocks().erase(block.address);
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(block.address + block.bytes, block.mapped_bytes() - block.bytes);
    munmap(block.address - PAGE, block.mapped_bytes() + 2 * PAGE);
}

/* Gives the block the next part of the file. No part is used twice: freed ones become holes. */
bool reserve(Block &block)
{
    static const int file = memfd_create("hip-device-memory", MFD_CLOEXEC);
    static size_t end;
    std::lock_guard<std::mutex> lock(blocks_mutex);
    block.file = file;
    block.offset = end;
    end += block.mapped_bytes();
    return ftruncate(file, end) == 0;
}

struct MemoryJob : Job {
    explicit MemoryJob(std::function<void()> work) : work(std::move(work)) {}
    bool take_turn(Activity &) override
    {
        work();
        return true;
    }
    std::shared_ptr<Job> copy() override { return std::make_shared<MemoryJob>(work); }
    std::function<void()> work;
};

} // namespace

hipError_t hipMalloc(void **pointer, size_t bytes)
{
    *pointer = nullptr;
    if (bytes == 0)
        return hipSuccess;
    Block block = {getpid(), -1, 0, bytes, nullptr};
    if (bytes <= memory_bytes() && reserve(block))
        *pointer = map_block(block, block.file);
    return *pointer ? hipSuccess : failure(hipErrorOutOfMemory);
}

/* On a CPU, all kinds of memory are alike. */
hipError_t hipExtMallocWithFlags(void **pointer, size_t bytes, unsigned) { return hipMalloc(pointer, bytes); }
hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned) { return hipMalloc(pointer, bytes); }
hipError_t hipMallocManaged(void **pointer, size_t bytes, unsigned) { return hipMalloc(pointer, bytes); }
hipError_t hipHostFree(void *pointer) { return hipFree(pointer); }

hipError_t hipFree(void *pointer)
{
    if (!pointer)
        return hipSuccess;
    const auto block = block_that_holds(pointer);
    if (!block || block->address != pointer || block->owner != getpid())
        return failure(hipErrorInvalidValue);
    unmap_block(*block);
    fallocate(block->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, block->offset,
              block->mapped_bytes());
    return hipSuccess;
}

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t *handle, void *pointer)
{
    const auto block = block_that_holds(pointer);
    if (!block)
        return failure(hipErrorInvalidValue);
    const IpcHandle contents = {*block, size_t((char *)pointer - block->address)};
    memset(handle, 0, sizeof *handle);
    memcpy(handle, &contents, sizeof contents);
    return hipSuccess;
}

hipError_t hipIpcOpenMemHandle(void **pointer, hipIpcMemHandle_t handle, unsigned)
{
    IpcHandle contents;
    memcpy(&contents, &handle, sizeof contents);
    const Block &block = contents.block;
    const auto path = "/proc/" + std::to_string(block.owner) + "/fd/" + std::to_string(block.file);
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    if (file < 0)
        return failure(hipErrorInvalidHandle);
    char *address = map_block(block, file);
    close(file);
    *pointer = address ? address + contents.offset_in_block : nullptr;
    return address ? hipSuccess : failure(hipErrorOutOfMemory);
}

hipError_t hipIpcCloseMemHandle(void *pointer)
{
    const auto block = block_that_holds(pointer);
    if (!block)
        return failure(hipErrorInvalidValue);
    unmap_block(*block);
    return hipSuccess;
}

hipError_t hipMemcpyAsync(void *dest, const void *source, size_t bytes, hipMemcpyKind,
                          hipStream_t stream)
{
    if (bytes == 0)
        return hipSuccess;
    if (!dest || !source)
        return failure(hipErrorInvalidValue);
    const auto job = std::make_shared<MemoryJob>([=] { memmove(dest, source, bytes); });
    if (capture_job(stream, job))
        return hipSuccess;
    enqueue(stream, job);
    /* HIP copies to or from ordinary host memory before it returns, and programs rely on that. */
    const bool is_asynchronous = block_that_holds(dest) && block_that_holds(source);
    return is_asynchronous ? hipSuccess : hipStreamSynchronize(stream);
}

hipError_t hipMemcpy(void *dest, const void *source, size_t bytes, hipMemcpyKind kind)
{
    const hipError_t status = hipMemcpyAsync(dest, source, bytes, kind, nullptr);
    return status == hipSuccess ? hipStreamSynchronize(nullptr) : status;
}

hipError_t hipMemsetAsync(void *dest, int value, size_t bytes, hipStream_t stream)
{
    if (!dest && bytes)
        return failure(hipErrorInvalidValue);
    enqueue(stream, std::make_shared<MemoryJob>([=] { memset(dest, value, bytes); }));
    return hipSuccess;
}

hipError_t hipMemset(void *dest, int value, size_t bytes)
{
    const hipError_t status = hipMemsetAsync(dest, value, bytes, nullptr);
    return status == hipSuccess ? hipStreamSynchronize(nullptr) : status;
}
