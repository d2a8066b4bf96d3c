/* What the routines are made of: loads and stores to heaps that HIP's IPC has mapped. The host
 * reads and writes the heaps itself, so most code serves both sides. */
#pragma once
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include <array>

#include <rocshmem/rocshmem.hpp>

#define EITHER_SIDE __host__ __device__

namespace stand_in {
using namespace rocshmem;

constexpr int MAX_PES = 8, TEAMS = 40, CONTEXTS = 32;
enum Slot { WORLD_SLOT = TEAMS, SHARED_SLOT, JOB_SLOT, SLOTS };
enum Level { HOST, THREAD, WAVE, WORKGROUP };

/* A planted defect, chosen at start-up by its name in $STAND_IN_FAULT, so that all share a build. */
enum Fault { NO_FAULT, SHORT_WAVE_PUT, IDLE_CONTEXT, ABORTING_GET, ABORTING_DESTROY, LOST_SIGNAL, WIDE_SYNC,
             EMPTY_LAUNCH, FAULTS };

/* A team's handle holds the whole of it. Its slot is the row of counters in which it meets. */
struct Team {
    int8_t start, stride, size, slot;

    static EITHER_SIDE Team of(const void *handle) { return __builtin_bit_cast(Team, (uint32_t)(uintptr_t)handle); }
    EITHER_SIDE rocshmem_team_t handle() const { return (rocshmem_team_t)(uintptr_t)__builtin_bit_cast(uint32_t, *this); }
    EITHER_SIDE int member(int rank) const { return start + rank * stride; }
    EITHER_SIDE int rank_of(int pe) const
    {
        for (int rank = 0; rank < size; rank++)
            if (member(rank) == pe)
                return rank;
        return -1;
    }
};

/* The library's own part of each heap, at its start. */
struct Counters {
    /* The host and the device meet apart, as a stream may be in a barrier while its host is in one. */
    struct { uint64_t arrived[MAX_PES], awaited[MAX_PES]; } meetings[2][SLOTS];
    size_t displacements[SLOTS][MAX_PES];
    uint64_t taken_slots;
    int taken_contexts[CONTEXTS], always_taken;
    pid_t process;
};

struct Job {
    int pe, pes;
    Fault fault;
    size_t heap_bytes;
    char *heaps[MAX_PES];
};
extern Job host_job;
extern __device__ Job device_job;

/* What differs between the sides */

inline __host__ const Job &job() { return host_job; }
inline __device__ const Job &job() { return device_job; }

inline __host__ void rest_briefly() { sched_yield(); }
inline __device__ void rest_briefly() { __builtin_amdgcn_s_sleep(1); }

inline __device__ int block_size() { return blockDim.x * blockDim.y * blockDim.z; }

inline __device__ int flat_thread()
{
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

/* The last wave of a workgroup may not be whole. */
inline __host__ int width(Level) { return 1; }
inline __device__ int width(Level at)
{
    const int left = block_size() - flat_thread() / warpSize * warpSize;
    if (at == WAVE)
        return left < warpSize ? left : warpSize;
    return at == WORKGROUP ? block_size() : 1;
}

inline __host__ int lane(Level) { return 0; }
inline __device__ int lane(Level at)
{
    const int thread = flat_thread();
    return at == WORKGROUP ? thread : at == WAVE ? thread % warpSize : 0;
}

/* Waits for the threads that make a call together, and completes their stores. */
inline __host__ void gather(Level) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline __device__ void gather(Level at)
{
    __threadfence_system();
    if (at == WORKGROUP)
        __syncthreads();
    else if (at == WAVE)
        __builtin_amdgcn_wave_barrier();
}

__host__ void give_up(const char *why);
__device__ void give_up(const char *why);

/* Checks. The stand-in is strict, so that a wrong argument from the dialect shows. */

inline EITHER_SIDE void demand(bool holds, const char *otherwise)
{
    if (!holds)
        give_up(otherwise);
}

/* Where a symmetric address lies on a PE of the world, or null. */
EITHER_SIDE void *mapped(int pe, const void *address);

template <typename T> EITHER_SIDE T *on(int pe, const T *address)
{
    void *there = mapped(pe, address);
    demand(there, "there is no such PE, or an address is outside the heap");
    return (T *)there;
}

/* A context points at the flag that says that it is taken, and holds its team. */
EITHER_SIDE Team team_of(rocshmem_ctx_t ctx);
EITHER_SIDE int in_world(rocshmem_ctx_t ctx, int pe);

inline EITHER_SIDE Counters &counters(int pe) { return *(Counters *)job().heaps[pe]; }
inline EITHER_SIDE Team everyone(Slot slot = JOB_SLOT) { return {0, 1, int8_t(job().pes), int8_t(slot)}; }
inline EITHER_SIDE rocshmem_ctx_t world_context()
{
    return {&counters(job().pe).always_taken, everyone(WORLD_SLOT).handle()};
}

/* Communication. Every thread of the level makes the call, and PEs are the world's. */

EITHER_SIDE void copy(Level at, void *dest, int to, const void *source, int from, size_t bytes);
EITHER_SIDE void put(Level at, void *dest, const void *source, size_t bytes, int pe);
EITHER_SIDE void get(Level at, void *dest, const void *source, size_t bytes, int pe);
EITHER_SIDE void signal(Level at, uint64_t *word, uint64_t value, int op, int pe);
EITHER_SIDE void meet(Level at, Team team);

template <typename T> EITHER_SIDE T load(const T *word) { return __atomic_load_n(word, __ATOMIC_SEQ_CST); }

template <typename T> EITHER_SIDE bool compare(T seen, int cmp, T wanted)
{
    const bool holds[] = {seen == wanted, seen != wanted, seen > wanted,
                          seen >= wanted, seen < wanted,  seen <= wanted};
    return holds[cmp];
}

template <typename T> EITHER_SIDE T await(const T *word, int cmp, T wanted)
{
    T seen;
    while (!compare(seen = load(word), cmp, wanted))
        rest_briefly();
    return seen;
}

/* A routine on a stream is a kernel of one workgroup. */
template <typename Body> __global__ void run(Body body) { body(); }
template <typename Body> void queue(hipStream_t stream, Body body)
{
    run<<<1, 64, 0, stream>>>(body);
    demand(hipGetLastError() == hipSuccess, "a kernel was not launched");
}

} // namespace stand_in
