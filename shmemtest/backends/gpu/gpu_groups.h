/* Device code: the threads of a level, and the kernel for a timed loop of one routine. */
#pragma once
#include "gpu_kernels.h"

static __device__ __forceinline__ int threads_at(int64_t level)
{
    return level == LEVEL_WG ? blockDim.x : level == LEVEL_WAVE ? warpSize : 1;
}

static __device__ __forceinline__ void sync_at(int level)
{
    if (level == LEVEL_WG) {
        __syncthreads();
    } else if (level == LEVEL_WAVE) {
#ifdef __HIPCC__
        __threadfence_block();
        __builtin_amdgcn_wave_barrier();
#else
        __syncwarp();
#endif
    }
}

/* Both calls are inlined. Through a pointer, each would save registers to memory, which costs
 * even a large put bandwidth. */
template <device_call *call, device_call *quiet, int level>
static __global__ void lean_loop(lean_phase phase)
{
    /* Worked out anew each time, so as to take no registers. */
    auto caller = [] { return level == LEVEL_WG ? 0 : threadIdx.x / threads_at(level); };
    auto number = [&] { return blockIdx.x * phase.callers + caller(); };
    auto first = [&] { return threadIdx.x == caller() * threads_at(level); };
    if (caller() >= phase.callers || !phase.lanes[number()].busy)
        return;
    const lean_lane lane = phase.lanes[number()];
    for (int left = phase.times; left > 0; left--) {
#pragma unroll 1
        for (int i = 0; i < phase.window; i++) {
            call(lane.operands);
            asm volatile("" ::: "memory"); /* or the compiler could merge the calls */
        }
        if (first() && phase.quiets)
            quiet(NULL);
        if (first() && !(left & phase.report_mask))
            phase.watch->moved = clock64();
        sync_at(level);
    }
    if (first())
        phase.watch->position[number()] = FINISHED;
}
