/* What compiled device code calls: see hip_runtime.h, instructions.py and lockstep.py. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "wave.h"

using namespace hipcpu;

constexpr size_t SHARED_ALIGNMENT = 1024; /* enough for what programs ask of alignas */

typedef uint32_t BufferDescriptor __attribute__((vector_size(16)));

static uint64_t exchange_with_wave(Request request, uint64_t offered)
{
    running_lane->offered = offered;
    return running_lane->wave->stop(request);
}

static void *workgroup_variable(const void *identity, size_t bytes)
{
    const int not_initialised = 0xa5; /* a GPU does not clear shared memory either */
    auto &variables = running_lane->wave->workgroup->shared;
    for (auto &variable : variables)
        if (variable.identity == identity)
            return variable.bytes.get();
    void *memory;
    if (posix_memalign(&memory, SHARED_ALIGNMENT, bytes))
        fatal("no memory for a __shared__ variable");
    variables.push_back({identity, {(char *)memory, free}});
    return memset(variables.back().bytes.get(), not_initialised, bytes);
}

extern "C" {

void hipcpu_stop() { running_lane->wave->stop(Request::STEP); }

void hipcpu_poll(const void *address)
{
    Wave &wave = *running_lane->wave;
    wave.stop(Request::STEP);
    /* The aligned word around it lies on the same page, so to read that is just as safe. */
    const uint64_t word = *(const volatile uint64_t *)(uintptr_t(address) & ~uintptr_t(7));
    const uint64_t reader = uint64_t(running_lane->number) << 48;
    wave.note_reading((uintptr_t(address) ^ reader) + word * 0xff51afd7ed558ccd);
}

uint64_t hipcpu_clock()
{
    running_lane->wave->stop(Request::STEP);
    running_lane->wave->note_reading(0);
    return now_ns() / (1000000 / CLOCK_KHZ);
}

/* x, y and z of threadIdx, then those of blockIdx, blockDim and gridDim. */
unsigned hipcpu_coordinate(int which)
{
    const Workgroup &workgroup = *running_lane->wave->workgroup;
    const dim3 *all[] = {&running_lane->thread, &workgroup.index, &workgroup.block, &workgroup.grid};
    const dim3 &chosen = *all[which / 3];
    return which % 3 == 0 ? chosen.x : which % 3 == 1 ? chosen.y : chosen.z;
}

void hipcpu_barrier() { exchange_with_wave(Request::BARRIER, 0); }

int hipcpu_barrier_count(int vote) { return exchange_with_wave(Request::BARRIER, vote != 0); }

/* Only the lowest bit of a one-bit argument is defined. */
uint64_t hipcpu_ballot(unsigned vote) { return exchange_with_wave(Request::BALLOT, vote & 1); }

uint32_t hipcpu_read_lane(uint32_t value, uint32_t source_lane)
{
    running_lane->source_lane = source_lane % wave_size();
    return exchange_with_wave(Request::READ_LANE, value);
}

uint32_t hipcpu_read_first_lane(uint32_t value)
{
    return exchange_with_wave(Request::READ_FIRST_LANE, value);
}

uint32_t hipcpu_permute(uint32_t byte_offset, uint32_t value)
{
    return hipcpu_read_lane(value, byte_offset / 4);
}

/* These two count the bits of a mask's low or high half that lie below the calling lane's. */
uint32_t hipcpu_count_lower_lanes_low(uint32_t mask, uint32_t add)
{
    return add + __builtin_popcountll(mask & ((LaneMask(1) << running_lane->number) - 1));
}

uint32_t hipcpu_count_lower_lanes_high(uint32_t mask, uint32_t add)
{
    return add + __builtin_popcountll(mask & ((LaneMask(1) << running_lane->number) - 1) >> 32);
}

/* A buffer access past the descriptor's size reads zeros, or writes nothing. */
void *hipcpu_buffer_address(BufferDescriptor buffer, uint32_t offset, uint32_t scalar_offset,
                            size_t bytes)
{
    if (offset + bytes > buffer[2])
        return memset(running_lane->nowhere, 0, sizeof running_lane->nowhere);
    return (char *)(buffer[0] | uint64_t(buffer[1] & 0xffff) << 32) + offset + scalar_offset;
}

void *hipcpu_shared(const void *identity, size_t bytes) { return workgroup_variable(identity, bytes); }

void *hipcpu_dynamic_shared()
{
    return workgroup_variable(nullptr, running_lane->wave->workgroup->dynamic_shared_bytes);
}

/* It flushes, since a kernel's last words often come just before an abort. */
int hipcpu_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int printed = vprintf(format, arguments);
    va_end(arguments);
    fflush(stdout);
    return printed;
}
}
