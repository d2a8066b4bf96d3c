/* Device code: the threads of a level, and the plan's own steps. */
#pragma once
#include "gpu_kernels.h"

#define COPIES_IN_FLIGHT 8
#define HEARTBEAT_NS 5000000000

static __device__ __forceinline__ int thread_number()
{
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

static __device__ __forceinline__ int workgroup_number()
{
    return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
}

/* How far apart the first threads of two groups of this level are. */
static __device__ __forceinline__ int width_at(int64_t level)
{
    return level == LEVEL_WG ? blockDim.x * blockDim.y * blockDim.z : level == LEVEL_WAVE ? warpSize : 1;
}

/* The threads of the caller's own group of this level. A workgroup's last wave may not be whole. */
static __device__ __forceinline__ int threads_at(int64_t level)
{
    const int left = width_at(LEVEL_WG) - thread_number() / warpSize * warpSize;
    return level == LEVEL_WAVE && left < warpSize ? left : width_at(level);
}

/* It begins with what the plan's steps use. */
static __device__ __forceinline__ char *shared_memory()
{
    extern __shared__ __attribute__((aligned(16))) char dynamic_shared[];
    return dynamic_shared;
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

static __device__ __forceinline__ int64_t device_ns()
{
#if !defined(__HIPCC__)
    int64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
#elif HIP_VERSION_MAJOR >= 6
    return 10 * wall_clock64(); /* at 100 MHz; where it ticks more slowly, delays are longer */
#else
    return 10 * __builtin_amdgcn_s_memrealtime();
#endif
}

static __device__ __forceinline__ void delay(int64_t microseconds)
{
    for (int64_t end = device_ns() + 1000 * microseconds; device_ns() < end;)
        continue;
}

/* From the end: that is where a late transfer shows. `Read` is `Word`, perhaps volatile. */
template <typename Word, typename Read>
static __device__ void copy_as(char *dest, const char *source, int64_t bytes, int rank, int threads)
{
    const Read *from = (const Read *)source;
    for (int64_t last = bytes / sizeof(Word) - 1 - rank; last >= 0;
         last -= COPIES_IN_FLIGHT * threads) {
        Word words[COPIES_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < COPIES_IN_FLIGHT; i++)
            if (last >= i * threads)
                words[i] = from[last - i * threads];
#pragma unroll
        for (int i = 0; i < COPIES_IN_FLIGHT; i++)
            if (last >= i * threads)
                ((Word *)dest)[last - i * threads] = words[i];
    }
}

template <typename Word, bool cached>
static __device__ __forceinline__ void copy_words(const int64_t *a, int rank, int threads)
{
    if constexpr (cached)
        copy_as<Word, Word>((char *)a[0], (char *)a[1], a[2], rank, threads);
    else
        copy_as<Word, volatile Word>((char *)a[0], (char *)a[1], a[2], rank, threads);
}

/* Cached loads are an application's: they see old data where a library has left out a fence. */
template <bool cached = false>
static __device__ __forceinline__ void copy_part(const int64_t *a, int rank, int threads)
{
    int64_t alignment = a[0] | a[1] | a[2];
    if (alignment % 8 == 0)
        copy_words<uint64_t, cached>(a, rank, threads);
    else if (alignment % 4 == 0)
        copy_words<uint32_t, cached>(a, rank, threads);
    else
        copy_words<uint8_t, cached>(a, rank, threads);
}

static __device__ __forceinline__ void report_refusal(struct watch *watch, int number, int64_t at)
{
    watch->position[number] = at;
    __threadfence_system();
    watch->refused = 1 + number;
}

/* A polling loop must not outlive the runner, whose context an MPS server would keep. */
struct vigil {
    int64_t heartbeat = -1, heard = 0;

    __device__ bool abandoned(struct watch *watch)
    {
        int64_t now = device_ns();
        if (!heard)
            heard = now;
        if (now - heard < HEARTBEAT_NS)
            return false;
        int64_t before = heartbeat;
        heard = now;
        heartbeat = watch->heartbeat;
        if (heartbeat == before)
            watch->abandoned = 1;
        return heartbeat == before;
    }
};
