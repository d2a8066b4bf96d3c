/* The stand-in's symmetric heap. Every PE makes the same calls, and so gets the same offsets. */
#include <algorithm>
#include <cstring>
#include <map>

#include "job.hpp"

namespace {

constexpr size_t LEAST_ALIGNMENT = 16;
std::map<size_t, size_t> blocks; /* from the offset of each to its end */

/* Takes the first gap that fits. */
void *allocate(size_t alignment, size_t bytes)
{
    if (!bytes || bytes > job.heap_bytes || !alignment || (alignment & (alignment - 1)))
        return nullptr;
    alignment = std::max(alignment, LEAST_ALIGNMENT);
    auto aligned = [&](size_t offset) { return offset + -offset % alignment; };
    size_t offset = aligned(0);
    for (auto [start, end] : blocks) {
        if (offset + bytes <= start)
            break;
        offset = aligned(end);
    }
    if (offset + bytes > job.heap_bytes)
        return nullptr;
    blocks[offset] = offset + bytes;
    return job.heap + offset;
}

} // namespace

char *symmetric(const void *address, size_t bytes, int pe)
{
    size_t offset = (uintptr_t)address - (uintptr_t)job.heap;
    if (offset > job.heap_bytes || bytes > job.heap_bytes - offset)
        device::misuse("an operand is not in the symmetric heap");
    if (pe < 0 || pe >= job.pes)
        device::misuse("there is no such PE");
    return (char *)(job.shared + 1) + pe * job.heap_bytes + offset;
}

void *aclshmem_align(size_t alignment, size_t bytes)
{
    void *block = allocate(alignment, bytes);
    meet_hosts();
    return block;
}

void *aclshmem_malloc(size_t bytes) { return aclshmem_align(LEAST_ALIGNMENT, bytes); }

void *aclshmem_calloc(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return nullptr;
    void *block = allocate(LEAST_ALIGNMENT, bytes);
    if (block)
        memset(device::reach(block, bytes), 0, bytes);
    meet_hosts();
    return block;
}

void aclshmem_free(void *block)
{
    if (!block)
        return;
    meet_hosts();
    if (!blocks.erase((char *)block - job.heap))
        device::misuse("no such block was allocated");
}
