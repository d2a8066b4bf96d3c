/* A few of rocSHMEM 3.7's signatures, for compiling its dialect where it is not installed.
 * The routines do nothing: this is no library, and nothing is ever run on it. */
#pragma once
#include <hip/hip_runtime.h>

#include <array>

namespace rocshmem {

constexpr char VERSION[] = "3.7.0";
enum { ROCSHMEM_SIGNAL_SET, ROCSHMEM_SIGNAL_ADD };
enum { ROCSHMEM_CMP_EQ, ROCSHMEM_CMP_NE, ROCSHMEM_CMP_GT, ROCSHMEM_CMP_GE, ROCSHMEM_CMP_LT, ROCSHMEM_CMP_LE };
enum { ROCSHMEM_CTX_NOSTORE = 1, ROCSHMEM_CTX_SERIALIZED = 2, ROCSHMEM_CTX_WG_PRIVATE = 4 };
enum { ROCSHMEM_TEAM_NUM_CONTEXTS = 1, ROCSHMEM_INIT_WITH_UNIQUEID = 1 };

struct rocshmem_ctx_t { void *opaque[2]; };
struct rocshmem_team_config_t { int num_contexts; };
struct rocshmem_init_attr_t { int rank; };
using rocshmem_uniqueid_t = std::array<uint8_t, 128>;
using rocshmem_team_t = uint64_t *;
using Team = rocshmem_team_t;
using Ctx = rocshmem_ctx_t;

static __device__ Ctx ROCSHMEM_CTX_DEFAULT;
constexpr Team ROCSHMEM_TEAM_INVALID = nullptr;
#ifdef __HIP_DEVICE_COMPILE__
static __constant__ Team ROCSHMEM_TEAM_WORLD, ROCSHMEM_TEAM_SHARED;
#else
static Team ROCSHMEM_TEAM_WORLD, ROCSHMEM_TEAM_SHARED;
#endif

#define HOST(result, name, ...) __host__ inline result rocshmem_##name(__VA_ARGS__) { return (result)0; }
#define DEVICE(result, name, ...) __device__ inline result rocshmem_##name(__VA_ARGS__) { return (result)0; }
#define STREAM(name, ...) HOST(void, name##_on_stream, ##__VA_ARGS__, hipStream_t)
#define COPY void *, const void *, size_t
#define SIGNAL uint64_t *, uint64_t, int

HOST(void, init)
HOST(int, init_attr, unsigned, rocshmem_init_attr_t *)
HOST(int, get_uniqueid, rocshmem_uniqueid_t *)
HOST(int, set_attr_uniqueid_args, int, int, rocshmem_uniqueid_t *, rocshmem_init_attr_t *)
HOST(void, finalize)
HOST(int, my_pe)
HOST(int, n_pes)
HOST(void *, malloc, size_t)
HOST(void, free, void *)
HOST(void, putmem, COPY, int)
HOST(void, barrier_all)
HOST(int, ctx_create, int64_t, Ctx *)
HOST(void, ctx_destroy, Ctx)
HOST(int, team_split_strided, Team, int, int, int, const rocshmem_team_config_t *, long, Team *)
HOST(void, team_destroy, Team)

STREAM(putmem, COPY, int)
STREAM(getmem, COPY, int)
STREAM(putmem_signal, COPY, SIGNAL, int)
STREAM(signal_wait_until, uint64_t *, int, uint64_t)
STREAM(quiet)
STREAM(barrier_all)
STREAM(sync_all)
STREAM(broadcastmem, Team, COPY, int)
STREAM(alltoallmem, Team, COPY)

DEVICE(void, quiet)
DEVICE(void, fence)
DEVICE(void, fence, int)
DEVICE(int, int_atomic_fetch, int *, int)
DEVICE(void, int_wait_until, int *, int, int)
DEVICE(int, wg_ctx_create, int64_t, Ctx *)
DEVICE(int, wg_team_create_ctx, Team, long, Ctx *)
DEVICE(void, wg_ctx_destroy, Ctx *)
DEVICE(void, ctx_int_broadcast_wg, Ctx, Team, int *, const int *, int, int)
DEVICE(void, int_alltoallv_wg, Team, int *, const size_t[], const size_t[], int *, const size_t[], const size_t[])
DEVICE(int, ctx_int_sum_reduce_wg, Ctx, Team, int *, const int *, int)

/* It asks of tensors and coordinates all that the real ones do. */
template <typename D, typename S, typename C> __device__ int use(D dst, S src, C start, C boundary)
{
    typename S::element_type *to = dst.data_handle(), *from = src.data_handle();
    return to + dst.stride(S::ndim - 1) * start.get(0) == from + src.stride(0) * boundary.get(0);
}
#define TENSORS D dst, const S src, C start, C boundary
#define TILE_ROUTINE(name, ...)                                                                    \
    template <typename D, typename S, typename C>                                                  \
    __device__ int rocshmem_##name(__VA_ARGS__, uint64_t) { return use(dst, src, start, boundary); }

#define AT_LEVEL(level)                                                                            \
    DEVICE(void, putmem##level, COPY, int)                                                         \
    DEVICE(void, getmem##level, COPY, int)                                                         \
    DEVICE(void, ctx_putmem##level, Ctx, COPY, int)                                                \
    DEVICE(void, putmem_signal##level, COPY, SIGNAL, int)                                          \
    DEVICE(void, ctx_sync##level, Ctx, Team)                                                       \
    DEVICE(void, ctx_barrier##level, Ctx, Team)                                                    \
    TILE_ROUTINE(tile_put##level, TENSORS, int)                                                    \
    TILE_ROUTINE(ctx_tile_put##level, Ctx, TENSORS, int)                                           \
    TILE_ROUTINE(tile_get##level, TENSORS, int)                                                    \
    TILE_ROUTINE(tile_broadcast##level, Team, TENSORS, int)                                        \
    TILE_ROUTINE(tile_allgather##level, Team, TENSORS)                                             \
    TILE_ROUTINE(tile_sum_reduce##level, Team, TENSORS, int)
AT_LEVEL()
AT_LEVEL(_wave)
AT_LEVEL(_wg)

#undef HOST
#undef DEVICE
#undef STREAM
#undef COPY
#undef SIGNAL

} // namespace rocshmem
