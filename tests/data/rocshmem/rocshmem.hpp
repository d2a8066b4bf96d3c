/* The shape of each of rocSHMEM 3.9's routines, in a type or two, for compiling its dialect where
 * it is not installed. The routines do nothing: this is no library, and nothing is run on it. */
#pragma once
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#define ROCSHMEM_VERSION "3.9.0"

struct __hip_bfloat16 { unsigned short bits; }; /* older HIP has none */

namespace rocshmem {

constexpr char VERSION[] = ROCSHMEM_VERSION;
enum { ROCSHMEM_SIGNAL_SET, ROCSHMEM_SIGNAL_ADD };
enum { ROCSHMEM_CMP_EQ, ROCSHMEM_CMP_NE, ROCSHMEM_CMP_GT, ROCSHMEM_CMP_GE, ROCSHMEM_CMP_LT, ROCSHMEM_CMP_LE };
enum { ROCSHMEM_CTX_NOSTORE = 1, ROCSHMEM_CTX_SERIALIZED = 2, ROCSHMEM_CTX_WG_PRIVATE = 4 };
enum { ROCSHMEM_TEAM_NUM_CONTEXTS = 1, ROCSHMEM_INIT_WITH_UNIQUEID = 1 };

struct rocshmem_ctx_t {
    void *opaque[2];
    __host__ __device__ bool operator==(const rocshmem_ctx_t &other) const { return *opaque == *other.opaque; }
};
struct rocshmem_team_config_t { int num_contexts; };
struct rocshmem_init_attr_t { int rank; };
using rocshmem_uniqueid_t = std::array<uint8_t, 128>; /* its user must include <array> */
using rocshmem_team_t = uint64_t *;

/* Only the device has predefined contexts, and each side has its own predefined teams. */
static __device__ rocshmem_ctx_t ROCSHMEM_CTX_DEFAULT;
static __constant__ rocshmem_ctx_t ROCSHMEM_CTX_INVALID;
const rocshmem_team_t ROCSHMEM_TEAM_INVALID = nullptr;
namespace device { static __constant__ rocshmem_team_t ROCSHMEM_TEAM_WORLD, ROCSHMEM_TEAM_SHARED; }
namespace host { static rocshmem_team_t ROCSHMEM_TEAM_WORLD, ROCSHMEM_TEAM_SHARED; }
#ifdef __HIP_DEVICE_COMPILE__
using device::ROCSHMEM_TEAM_WORLD, device::ROCSHMEM_TEAM_SHARED;
#else
using host::ROCSHMEM_TEAM_WORLD, host::ROCSHMEM_TEAM_SHARED;
#endif

template <typename T> __host__ __device__ T nothing() { return T(); }

#define UNMARKED(result, name, ...) inline result rocshmem_##name(__VA_ARGS__) { return nothing<result>(); }
#define HOST(...) __host__ UNMARKED(__VA_ARGS__)
#define DEVICE(...) __device__ UNMARKED(__VA_ARGS__)
#define BOTH(...) HOST(__VA_ARGS__) DEVICE(__VA_ARGS__)
#define STREAM(name, ...) HOST(void, name##_on_stream, ##__VA_ARGS__, hipStream_t)
#define ALSO_CTX(SIDE, result, name, ...)                                                          \
    SIDE(result, name, __VA_ARGS__) SIDE(result, ctx_##name, CTX, __VA_ARGS__)
#define CTX rocshmem_ctx_t
#define TEAM rocshmem_team_t
#define CONFIG const rocshmem_team_config_t *, long
#define COPY(T) T *, const T *, size_t
#define COLLECTIVE(T) TEAM, T *, const T *, int
#define SIGNAL uint64_t *, uint64_t, int

/* Start-up, memory and queries */
HOST(void, init, void)
HOST(int, init_attr, unsigned, rocshmem_init_attr_t *)
HOST(int, get_uniqueid, rocshmem_uniqueid_t *)
HOST(int, set_attr_uniqueid_args, int, int, rocshmem_uniqueid_t *, rocshmem_init_attr_t *)
HOST(void, finalize)
HOST(void, global_exit, int)
HOST(void *, malloc, size_t)
HOST(void *, calloc, size_t, size_t)
HOST(void *, align, size_t, size_t)
HOST(void, free, void *)
HOST(void, info_get_version, int *, int *)
HOST(void, info_get_name, char *)
BOTH(void, query_thread, int *)
BOTH(void *, ptr, const void *, int)
BOTH(int, my_pe)
BOTH(int, n_pes)

/* Teams and contexts */
HOST(int, team_split_strided, TEAM, int, int, int, CONFIG, TEAM *)
HOST(int, team_split_2d, TEAM, int, CONFIG, TEAM *, CONFIG, TEAM *)
HOST(void, team_destroy, TEAM)
BOTH(int, team_my_pe, TEAM)
BOTH(int, team_n_pes, TEAM)
HOST(int, team_translate_pe, TEAM, int, TEAM)
__device__ int rocshmem_team_translate_pe(TEAM, int, TEAM); /* left undefined, to fail at the link */
HOST(int, ctx_create, int64_t, CTX *)
HOST(void, ctx_destroy, CTX)
DEVICE(int, wg_ctx_create, int64_t, CTX *)
DEVICE(int, wg_team_create_ctx, TEAM, long, CTX *)
DEVICE(void, wg_ctx_destroy, CTX *)

/* Ordering */
BOTH(void, quiet)
BOTH(void, ctx_quiet, CTX)
BOTH(void, fence)
BOTH(void, ctx_fence, CTX)
ALSO_CTX(DEVICE, void, fence, int)
HOST(void, barrier_all)
HOST(void, sync_all)
HOST(void, barrier, TEAM)
HOST(void, team_sync, TEAM)

/* Single values */
#define SCALARS(T, type)                                                                           \
    ALSO_CTX(BOTH, void, type##_p, T *, T, int)                                                    \
    ALSO_CTX(BOTH, T, type##_g, const T *, int)
SCALARS(int, int)
SCALARS(__half, half)
SCALARS(__hip_bfloat16, bfloat16)

#define UPDATE(T, type, op, ...)                                                                   \
    ALSO_CTX(BOTH, void, type##_atomic_##op, T *, ##__VA_ARGS__, int)                              \
    ALSO_CTX(BOTH, T, type##_atomic_fetch_##op, T *, ##__VA_ARGS__, int)
UPDATE(int, int, inc)
UPDATE(int, int, add, int)
UPDATE(uint64_t, uint64, and, uint64_t)
UPDATE(uint64_t, uint64, or, uint64_t)
UPDATE(uint64_t, uint64, xor, uint64_t)
ALSO_CTX(BOTH, int, int_atomic_fetch, int *, int) /* not const */
ALSO_CTX(BOTH, void, int_atomic_set, int *, int, int)
ALSO_CTX(BOTH, int, int_atomic_swap, int *, int, int)
ALSO_CTX(BOTH, int, int_atomic_compare_swap, int *, int, int, int)

ALSO_CTX(DEVICE, void, signal_set, uint64_t *, uint64_t, int)
ALSO_CTX(DEVICE, void, signal_add, uint64_t *, uint64_t, int)
DEVICE(uint64_t, signal_wait_until, uint64_t *, int, uint64_t)

#define WAITS(form, Wanted)                                                                        \
    BOTH(void, int_wait_until_all##form, int *, size_t, const int *, int, Wanted)                  \
    BOTH(size_t, int_wait_until_any##form, int *, size_t, const int *, int, Wanted)                \
    BOTH(size_t, int_wait_until_some##form, int *, size_t, size_t *, const int *, int, Wanted)
WAITS(, int)
WAITS(_vector, int *)
BOTH(void, int_wait_until, int *, int, int)
BOTH(int, int_test, int *, int, int)

/* On a stream */
STREAM(putmem, COPY(void), int)
STREAM(getmem, COPY(void), int)
STREAM(putmem_signal, COPY(void), SIGNAL, int)
STREAM(signal_wait_until, uint64_t *, int, uint64_t)
STREAM(signal_set, uint64_t *, uint64_t, int)
STREAM(signal_add, uint64_t *, uint64_t, int)
STREAM(quiet)
STREAM(barrier_all)
STREAM(sync_all)
STREAM(broadcastmem, TEAM, COPY(void), int)
STREAM(alltoallmem, TEAM, COPY(void))
STREAM(barrier, TEAM)
STREAM(team_sync, TEAM)

/* Transfers and synchronisation. The device's `barrier` takes no team: it is the world's. */
#define TRANSFERS(SIDE, end)                                                                       \
    ALSO_CTX(SIDE, void, putmem##end, COPY(void), int)                                             \
    ALSO_CTX(SIDE, void, getmem##end, COPY(void), int)                                             \
    ALSO_CTX(SIDE, void, long_put##end, COPY(long), int)                                           \
    ALSO_CTX(SIDE, void, long_get##end, COPY(long), int)
#define WITH_SIGNAL(end)                                                                           \
    ALSO_CTX(DEVICE, void, putmem_signal##end, COPY(void), SIGNAL, int)                            \
    ALSO_CTX(DEVICE, void, int_put_signal##end, COPY(int), SIGNAL, int)
#define AT_LEVEL(level)                                                                            \
    TRANSFERS(DEVICE, level) TRANSFERS(DEVICE, _nbi##level)                                        \
    WITH_SIGNAL(level) WITH_SIGNAL(_nbi##level)                                                    \
    DEVICE(uint64_t, signal_fetch##level, const uint64_t *)                                        \
    DEVICE(void, barrier_all##level)                                                               \
    DEVICE(void, sync_all##level)                                                                  \
    DEVICE(void, barrier##level)                                                                   \
    DEVICE(void, ctx_barrier##level, CTX, TEAM)                                                    \
    DEVICE(void, ctx_sync##level, CTX, TEAM)
TRANSFERS(HOST, )
TRANSFERS(HOST, _nbi)
AT_LEVEL()
AT_LEVEL(_wave)
AT_LEVEL(_wg)

/* Collectives. No thread has any, and some exist only with a context. */
#define EXCHANGES(result, level)                                                                   \
    ALSO_CTX(DEVICE, result, int_broadcast##level, COLLECTIVE(int), int)                           \
    ALSO_CTX(DEVICE, result, broadcastmem##level, COLLECTIVE(void), int)                           \
    ALSO_CTX(DEVICE, result, int_alltoall##level, COLLECTIVE(int))                                 \
    ALSO_CTX(DEVICE, result, alltoallmem##level, COLLECTIVE(void))                                 \
    DEVICE(result, ctx_int_fcollect##level, CTX, COLLECTIVE(int))                                  \
    DEVICE(result, ctx_fcollectmem##level, CTX, COLLECTIVE(void))
EXCHANGES(int, _wave)
EXCHANGES(void, _wg)
DEVICE(void, int_alltoallv_wg, TEAM, int *, const size_t[], const size_t[], int *, const size_t[], const size_t[])
HOST(void, ctx_int_broadcast, CTX, COLLECTIVE(int), int)
HOST(void, ctx_int_broadcast, CTX, int *, const int *, int, int, int, int, int, long *)

#define REDUCTION(T, name)                                                                         \
    HOST(int, ctx_##name, CTX, COLLECTIVE(T))                                                      \
    DEVICE(int, ctx_##name##_wave, CTX, COLLECTIVE(T))                                             \
    DEVICE(int, ctx_##name##_wg, CTX, COLLECTIVE(T))
#define REDUCTIONS(T, stem)                                                                        \
    REDUCTION(T, stem##_reduce) REDUCTION(T, stem##_reduce_scatter)                                \
    UNMARKED(int, ctx_##stem##_reduce_on_stream, CTX, COLLECTIVE(T), hipStream_t)
REDUCTIONS(int, int_sum)
REDUCTIONS(int, int_prod)
REDUCTIONS(int, int_min)
REDUCTIONS(__half, half_max)
REDUCTIONS(uint64_t, uint64_and)
REDUCTIONS(uint64_t, uint64_or)
REDUCTIONS(uint64_t, uint64_xor)

#undef UNMARKED
#undef HOST
#undef DEVICE
#undef BOTH
#undef STREAM
#undef CTX
#undef TEAM
#undef CONFIG
#undef COPY
#undef SIGNAL

} // namespace rocshmem
