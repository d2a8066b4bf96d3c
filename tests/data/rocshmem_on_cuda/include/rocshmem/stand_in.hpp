/* What the stand-in's routines are made of: loads and stores to heaps that CUDA IPC has mapped. */
#pragma once
#include <hip/hip_runtime.h>

#include <cstdint>
#include <cstdio>

namespace stand_in {

constexpr int MAX_PES = 8, TEAMS = 40, CONTEXTS = 32;
enum { WORLD_SLOT = TEAMS, SHARED_SLOT, JOB_SLOT, SLOTS };
enum Level { THREAD, WAVE, WORKGROUP };

/* A handle holds the whole of it. */
struct Team {
    int8_t start, stride, size, slot;
    __host__ __device__ int member(int rank) const { return start + rank * stride; }
    __host__ __device__ int rank_of(int pe) const
    {
        for (int rank = 0; rank < size; rank++)
            if (member(rank) == pe)
                return rank;
        return -1;
    }
};

inline __host__ __device__ Team unpacked(const void *handle)
{
    uint64_t bits = (uint64_t)handle;
    return {int8_t(bits), int8_t(bits >> 8), int8_t(bits >> 16), int8_t(bits >> 24)};
}

/* At the start of each heap. */
struct Counters {
    unsigned long long arrived[SLOTS][MAX_PES], awaited[SLOTS][MAX_PES];
    int context_taken[CONTEXTS];
};

struct Job {
    int pe, pes;
    size_t heap_bytes;
    char *heaps[MAX_PES];
};
extern Job host_job;
extern __device__ Job device_job;

inline __host__ __device__ const Job &job()
{
#ifdef __CUDA_ARCH__
    return device_job;
#else
    return host_job;
#endif
}

/* It is strict, so that a wrong argument from the dialect shows. */
inline __device__ void demand(bool holds, const char *what)
{
    if (!holds) {
        printf("stand-in: %s\n", what);
        __trap();
    }
}

template <typename T> __device__ T *on(int pe, const T *address)
{
    size_t offset = (const char *)address - job().heaps[job().pe];
    demand(0 <= pe && pe < job().pes, "no such PE");
    demand(offset < job().heap_bytes, "an address is outside the heap");
    return (T *)(job().heaps[pe] + offset);
}

inline __device__ Counters &counters(int pe) { return *(Counters *)job().heaps[pe]; }
inline __device__ int width(Level at) { return at == WORKGROUP ? blockDim.x : at == WAVE ? 32 : 1; }
inline __device__ int lane(Level at) { return threadIdx.x % width(at); }

inline __device__ void gather(Level at)
{
    __threadfence_system();
    if (at == WORKGROUP)
        __syncthreads();
    else if (at == WAVE)
        __syncwarp();
}

inline __device__ void await(const void *word, int cmp, uint64_t wanted)
{
    for (long long start = clock64();; demand(clock64() - start < 20'000'000'000, "a wait hangs")) {
        uint64_t seen = *(const volatile uint64_t *)word;
        bool holds[] = {seen == wanted, seen != wanted, seen > wanted,
                        seen >= wanted, seen < wanted,  seen <= wanted};
        if (holds[cmp])
            return __threadfence_system();
    }
}

inline __device__ void meet(Level at, Team team)
{
    const int me = job().pe, at_least = 3;
    demand(team.rank_of(me) >= 0, "the caller is not in the team");
    gather(at);
    for (int rank = 0; !lane(at) && rank < team.size; rank++)
        atomicAdd_system(&counters(team.member(rank)).arrived[team.slot][me], 1);
    for (int rank = 0; !lane(at) && rank < team.size; rank++) {
        int pe = team.member(rank);
        await(&counters(me).arrived[team.slot][pe], at_least, ++counters(me).awaited[team.slot][pe]);
    }
    gather(at);
}

inline __host__ __device__ Team everyone() { return {0, 1, int8_t(job().pes), JOB_SLOT}; }

inline __device__ void copy(Level at, void *dest, int to, const void *source, int from, size_t bytes)
{
    gather(at);
    for (size_t i = lane(at); i < bytes; i += width(at))
        *on(to, (char *)dest + i) = *(volatile char *)on(from, (const char *)source + i);
    gather(at);
}

inline __device__ void signal(Level at, uint64_t *word, uint64_t value, bool adds, int pe)
{
    auto *there = (unsigned long long *)on(pe, word);
    gather(at);
    if (!lane(at))
        adds ? atomicAdd_system(there, value) : atomicExch_system(there, value);
    gather(at);
}

} // namespace stand_in
