/* HIP's device functions, written with AMD's builtins and the runtime's builtins.cpp. */
#pragma once
#include <hip/hip_runtime_api.h>

#define HIPCPU_INLINE static inline __device__ __attribute__((always_inline))

extern "C" {
__device__ __attribute__((const)) unsigned hipcpu_coordinate(int which);
__device__ uint64_t hipcpu_clock();
__device__ int hipcpu_barrier_count(int vote);
__device__ int printf(const char *format, ...);
__device__ __attribute__((noreturn)) void abort();
__device__ __attribute__((noreturn)) void __assert_fail(const char *, const char *, unsigned,
                                                        const char *);
}

/* Where a thread is. As in AMD's header, `threadIdx.x` is a property that calls a function. */

template <int first> struct hipcpu_coordinates {
    __declspec(property(get = get_x)) unsigned x;
    __declspec(property(get = get_y)) unsigned y;
    __declspec(property(get = get_z)) unsigned z;
    HIPCPU_INLINE unsigned get_x() { return hipcpu_coordinate(first); }
    HIPCPU_INLINE unsigned get_y() { return hipcpu_coordinate(first + 1); }
    HIPCPU_INLINE unsigned get_z() { return hipcpu_coordinate(first + 2); }
    __device__ operator dim3() const { return dim3(get_x(), get_y(), get_z()); }
};

static constexpr hipcpu_coordinates<0> threadIdx{};
static constexpr hipcpu_coordinates<3> blockIdx{};
static constexpr hipcpu_coordinates<6> blockDim{};
static constexpr hipcpu_coordinates<9> gridDim{};
static constexpr int warpSize = HIPCPU_WAVE_SIZE;

#define hipThreadIdx_x (threadIdx.x)
#define hipThreadIdx_y (threadIdx.y)
#define hipThreadIdx_z (threadIdx.z)
#define hipBlockIdx_x (blockIdx.x)
#define hipBlockIdx_y (blockIdx.y)
#define hipBlockIdx_z (blockIdx.z)
#define hipBlockDim_x (blockDim.x)
#define hipBlockDim_y (blockDim.y)
#define hipBlockDim_z (blockDim.z)
#define hipGridDim_x (gridDim.x)
#define hipGridDim_y (gridDim.y)
#define hipGridDim_z (gridDim.z)

HIPCPU_INLINE unsigned __lane_id()
{
    return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
}
HIPCPU_INLINE uint64_t __lanemask_eq() { return uint64_t(1) << __lane_id(); }
HIPCPU_INLINE uint64_t __lanemask_lt() { return __lanemask_eq() - 1; }

/* Fences and barriers */

HIPCPU_INLINE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
HIPCPU_INLINE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
HIPCPU_INLINE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }
HIPCPU_INLINE void __syncthreads() { __builtin_amdgcn_s_barrier(); }
HIPCPU_INLINE int __syncthreads_count(int vote) { return hipcpu_barrier_count(vote); }
HIPCPU_INLINE int __syncthreads_or(int vote) { return hipcpu_barrier_count(vote) > 0; }
HIPCPU_INLINE int __syncthreads_and(int vote) { return hipcpu_barrier_count(!vote) == 0; }

/* Across the active lanes of a wave */

HIPCPU_INLINE unsigned long long __ballot(int vote)
{
#if HIPCPU_WAVE_SIZE == 32
    return __builtin_amdgcn_ballot_w32(vote);
#else
    return __builtin_amdgcn_ballot_w64(vote);
#endif
}
HIPCPU_INLINE unsigned long long __activemask() { return __ballot(1); }
HIPCPU_INLINE int __any(int vote) { return __ballot(vote) != 0; }
HIPCPU_INLINE int __all(int vote) { return __ballot(!vote) == 0; }

template <typename T> HIPCPU_INLINE T hipcpu_from_lane(T value, int lane)
{
    int words[(sizeof(T) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof value);
    for (int &word : words)
        word = __builtin_amdgcn_ds_bpermute(4 * lane, word);
    __builtin_memcpy(&value, words, sizeof value);
    return value;
}

/* The wave is cut into parts of `width` lanes. Past the edge of its part, a lane reads itself. */
template <typename T> HIPCPU_INLINE T __shfl(T value, int source, int width = warpSize)
{
    return hipcpu_from_lane(value, (__lane_id() & ~(width - 1)) + (source & (width - 1)));
}
template <typename T> HIPCPU_INLINE T __shfl_up(T value, unsigned by, int width = warpSize)
{
    const unsigned self = __lane_id();
    return hipcpu_from_lane(value, self % width >= by ? self - by : self);
}
template <typename T> HIPCPU_INLINE T __shfl_down(T value, unsigned by, int width = warpSize)
{
    const unsigned self = __lane_id();
    return hipcpu_from_lane(value, self % width + by < unsigned(width) ? self + by : self);
}
template <typename T> HIPCPU_INLINE T __shfl_xor(T value, int mask, int width = warpSize)
{
    const unsigned self = __lane_id(), other = self ^ mask;
    return hipcpu_from_lane(value, other / width <= self / width ? other : self);
}

/* Atomics. On a CPU, the device's scope is the system's. */

#define HIPCPU_ATOMIC(name, operation)                                                             \
    template <typename T, typename Value> HIPCPU_INLINE T name(T *address, Value value)            \
    {                                                                                              \
        return operation(address, T(value), __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);          \
    }                                                                                              \
    template <typename T, typename Value> HIPCPU_INLINE T name##_system(T *address, Value value)   \
    {                                                                                              \
        return name(address, value);                                                               \
    }
HIPCPU_ATOMIC(atomicAdd, __hip_atomic_fetch_add)
HIPCPU_ATOMIC(atomicSub, __hip_atomic_fetch_sub)
HIPCPU_ATOMIC(atomicAnd, __hip_atomic_fetch_and)
HIPCPU_ATOMIC(atomicOr, __hip_atomic_fetch_or)
HIPCPU_ATOMIC(atomicXor, __hip_atomic_fetch_xor)
HIPCPU_ATOMIC(atomicMin, __hip_atomic_fetch_min)
HIPCPU_ATOMIC(atomicMax, __hip_atomic_fetch_max)
HIPCPU_ATOMIC(atomicExch, __hip_atomic_exchange)
#undef HIPCPU_ATOMIC

template <typename T, typename Expected, typename Value>
HIPCPU_INLINE T atomicCAS(T *address, Expected expected, Value value)
{
    T found = expected;
    __hip_atomic_compare_exchange_strong(address, &found, T(value), __ATOMIC_RELAXED,
                                         __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
    return found;
}
template <typename T, typename Expected, typename Value>
HIPCPU_INLINE T atomicCAS_system(T *address, Expected expected, Value value)
{
    return atomicCAS(address, expected, value);
}

/* Clocks, bits and bytes */

HIPCPU_INLINE long long wall_clock64() { return hipcpu_clock(); }
HIPCPU_INLINE long long clock64() { return hipcpu_clock(); }

HIPCPU_INLINE unsigned __popc(unsigned bits) { return __builtin_popcount(bits); }
HIPCPU_INLINE unsigned __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
HIPCPU_INLINE unsigned __ffs(unsigned bits) { return __builtin_ffs(bits); }
HIPCPU_INLINE unsigned __ffsll(unsigned long long bits) { return __builtin_ffsll(bits); }
HIPCPU_INLINE unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
HIPCPU_INLINE float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }

HIPCPU_INLINE void *memcpy(void *dest, const void *source, size_t bytes)
{
    return __builtin_memcpy(dest, source, bytes);
}
HIPCPU_INLINE void *memset(void *dest, int value, size_t bytes)
{
    return __builtin_memset(dest, value, bytes);
}
