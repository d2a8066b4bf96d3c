/* Device code: what the straight-line kernels of kernel_codegen.py are written in. */
#pragma once
#include "gpu_combine.h"
#include "gpu_groups.h"

#define COMBINES_IN_FLIGHT 4
#define KEEP_CALLS_APART() asm volatile("" ::: "memory") /* or the compiler could merge them */

/* One copy of a routine's code, for all the steps of a unit that call it this way. */
template <device_call *call> static __device__ __noinline__ void not_inlined(const int64_t *a)
{
    call(a);
}

template <typename Word>
static __device__ __forceinline__ void copy_plainly(Word *__restrict__ dest,
                                                    const Word *__restrict__ source, size_t count,
                                                    int rank, int threads)
{
#pragma unroll 4
    for (size_t i = rank; i < count; i += threads)
        dest[i] = source[i];
}

/* One of many rows that a timed kernel copies. `copy_part` would spill its registers. */
static __device__ __forceinline__ void copy_row(const int64_t *a, int rank, int threads)
{
    if ((a[0] | a[1] | a[2]) % 4 == 0)
        copy_plainly((uint32_t *)a[0], (uint32_t *)a[1], a[2] / 4, rank, threads);
    else
        copy_plainly((uint8_t *)a[0], (uint8_t *)a[1], a[2], rank, threads);
}

static __device__ __forceinline__ int caller_at(int unit)
{
    return unit == LEVEL_WG ? 0 : thread_number() / width_at(unit);
}

/* Or -1, if this thread is in no group that has steps. */
static __device__ __forceinline__ int group_number(const kernel_phase &phase, int unit)
{
    int number = workgroup_number() * phase.callers + caller_at(unit);
    return caller_at(unit) < phase.callers && phase.lanes[number].steps ? number : -1;
}

/* Into shared memory, where a library's fence does not evict them. */
static __device__ __forceinline__ void bring_near(step *steps, operand *operands, const step *s,
                                                  const operand *o, int count)
{
    int used = s[count - 1].first_operand + s[count - 1].operands - s->first_operand;
    for (int i = thread_number(); i < count; i += width_at(LEVEL_WG))
        steps[i] = s[i];
    for (int i = thread_number(); i < used; i += width_at(LEVEL_WG))
        operands[i] = o[i];
    __syncthreads();
}

/* A group of the level `unit`, of which the first `level` works. Where a thread stands is worked
 * out anew each time, so as to take no registers. */
template <int unit, int level> struct lane_context {
    struct watch *watch;
    const char *cells;
    int callers;
    struct vigil vigil;

    __device__ int number() const { return workgroup_number() * callers + caller_at(unit); }
    __device__ int rank() const { return thread_number() - caller_at(unit) * width_at(unit); }
    __device__ bool takes_part() const { return level == unit || rank() < width_at(level); }
    __device__ bool leads() const { return level == LEVEL_THREAD || !rank(); }
    __device__ int64_t cell(int64_t offset) const { return load_integer(cells + offset, 8); }
    __device__ void sync() const { sync_at(level); }
    __device__ void name(int64_t at) const { watch->position[number()] = at; }
    __device__ bool abandoned() { return vigil.abandoned(watch); }

    /* Whether it holds for any thread. All get one answer, and none goes on before it is made. */
    __device__ bool agree(bool condition) const
    {
        if (level == LEVEL_WG)
            return __syncthreads_or(condition);
#ifdef __HIPCC__
        return level == LEVEL_WAVE ? __any(condition) : condition;
#else
        return level == LEVEL_WAVE ? __any_sync(~0u, condition) : condition;
#endif
    }

    __device__ void refuse(int64_t at) const
    {
        if (leads())
            report_refusal(watch, number(), at);
    }

    /* Ends a round of an outermost loop. Later rounds are known by the step at `later`. */
    __device__ void report(int64_t round, int64_t rounds, int64_t later) const
    {
        if (round & (rounds < 64 ? 7 : rounds < 4096 ? 63 : 1023))
            return;
        if (!round)
            name(later);
        watch->moved = clock64();
    }
};
