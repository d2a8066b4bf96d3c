/* A few of rocSHMEM's routines, with bodies of our own, for running its dialect on an NVIDIA GPU.
 * What passes on it says something of the dialect, and nothing of rocSHMEM. */
#pragma once
#include "stand_in.hpp"

namespace rocshmem {

constexpr char VERSION[] = "3.9.0";
enum { ROCSHMEM_SIGNAL_SET, ROCSHMEM_SIGNAL_ADD };
enum { ROCSHMEM_CMP_EQ, ROCSHMEM_CMP_NE, ROCSHMEM_CMP_GT, ROCSHMEM_CMP_GE, ROCSHMEM_CMP_LT, ROCSHMEM_CMP_LE };
enum { ROCSHMEM_CTX_NOSTORE = 1, ROCSHMEM_CTX_SERIALIZED = 2, ROCSHMEM_CTX_WG_PRIVATE = 4 };
enum { ROCSHMEM_TEAM_NUM_CONTEXTS = 1, ROCSHMEM_INIT_WITH_UNIQUEID = 1 };

using rocshmem_team_t = uint64_t *;
using rocshmem_uniqueid_t = std::array<uint8_t, 128>;
struct rocshmem_team_config_t { int num_contexts; };
struct rocshmem_init_attr_t { int rank, ranks; rocshmem_uniqueid_t *id; };
struct rocshmem_ctx_t { int *taken; rocshmem_team_t team; };

extern __device__ rocshmem_ctx_t ROCSHMEM_CTX_DEFAULT;
constexpr rocshmem_team_t ROCSHMEM_TEAM_INVALID = nullptr;
namespace device { extern __device__ rocshmem_team_t ROCSHMEM_TEAM_WORLD, ROCSHMEM_TEAM_SHARED; }
namespace host { extern rocshmem_team_t ROCSHMEM_TEAM_WORLD, ROCSHMEM_TEAM_SHARED; }
#ifdef __HIP_DEVICE_COMPILE__
using device::ROCSHMEM_TEAM_WORLD, device::ROCSHMEM_TEAM_SHARED;
#else
using host::ROCSHMEM_TEAM_WORLD, host::ROCSHMEM_TEAM_SHARED;
#endif

/* The host's, defined in rocshmem.cu */

void rocshmem_init();
int rocshmem_get_uniqueid(rocshmem_uniqueid_t *);
int rocshmem_set_attr_uniqueid_args(int, int, rocshmem_uniqueid_t *, rocshmem_init_attr_t *);
int rocshmem_init_attr(unsigned, rocshmem_init_attr_t *);
void rocshmem_finalize();
void *rocshmem_malloc(size_t);
void rocshmem_free(void *);
int rocshmem_team_split_strided(rocshmem_team_t, int, int, int, const rocshmem_team_config_t *, long, rocshmem_team_t *);
void rocshmem_team_destroy(rocshmem_team_t);
int rocshmem_team_translate_pe(rocshmem_team_t, int, rocshmem_team_t);
int rocshmem_ctx_create(int64_t, rocshmem_ctx_t *);
void rocshmem_team_sync(rocshmem_team_t);
void host_copy(void *dest, int to, const void *source, int from, size_t bytes);
void host_meet(stand_in::Team);

void rocshmem_putmem_on_stream(void *, const void *, size_t, int, hipStream_t);
void rocshmem_getmem_on_stream(void *, const void *, size_t, int, hipStream_t);
void rocshmem_putmem_signal_on_stream(void *, const void *, size_t, uint64_t *, uint64_t, int, int, hipStream_t);
void rocshmem_signal_set_on_stream(uint64_t *, uint64_t, int, hipStream_t);
void rocshmem_signal_add_on_stream(uint64_t *, uint64_t, int, hipStream_t);
void rocshmem_signal_wait_until_on_stream(uint64_t *, int, uint64_t, hipStream_t);
void rocshmem_quiet_on_stream(hipStream_t);
void rocshmem_barrier_all_on_stream(hipStream_t);
void rocshmem_sync_all_on_stream(hipStream_t);
void rocshmem_barrier_on_stream(rocshmem_team_t, hipStream_t);
void rocshmem_team_sync_on_stream(rocshmem_team_t, hipStream_t);
void rocshmem_broadcastmem_on_stream(rocshmem_team_t, void *, const void *, size_t, int, hipStream_t);
void rocshmem_alltoallmem_on_stream(rocshmem_team_t, void *, const void *, size_t, hipStream_t);

/* Both sides'. nvcc cannot overload by side, so each has one body. */

#define BOTH inline __host__ __device__
#define DEVICE inline __device__
#ifdef __HIP_DEVICE_COMPILE__
#define BY_SIDE(on_device, on_host) on_device
#else
#define BY_SIDE(on_device, on_host) on_host
#endif
#define COPY(...) BY_SIDE(stand_in::copy(stand_in::THREAD, __VA_ARGS__), host_copy(__VA_ARGS__))
#define MEET(team) BY_SIDE(stand_in::meet(stand_in::THREAD, team), host_meet(team))
#define ME stand_in::job().pe

BOTH int rocshmem_my_pe() { return ME; }
BOTH int rocshmem_n_pes() { return stand_in::job().pes; }
BOTH int rocshmem_team_my_pe(rocshmem_team_t team) { return team ? stand_in::unpacked(team).rank_of(ME) : -1; }
BOTH int rocshmem_team_n_pes(rocshmem_team_t team) { return team ? stand_in::unpacked(team).size : -1; }
BOTH void rocshmem_putmem(void *dest, const void *source, size_t n, int pe) { COPY(dest, pe, source, ME, n); }
BOTH void rocshmem_getmem(void *dest, const void *source, size_t n, int pe) { COPY(dest, ME, source, pe, n); }
BOTH void rocshmem_quiet() { BY_SIDE(__threadfence_system(), ); }
BOTH void rocshmem_barrier_all() { MEET(stand_in::everyone()); }
BOTH void rocshmem_sync_all() { MEET(stand_in::everyone()); }

/* The device's */

DEVICE int in_world(rocshmem_ctx_t ctx, int pe)
{
    stand_in::demand(ctx.team && (!ctx.taken || *(volatile int *)ctx.taken), "the context is not alive");
    return stand_in::unpacked(ctx.team).member(pe);
}

/* As in rocSHMEM, only the first thread hears of a refusal. */
DEVICE int rocshmem_wg_team_create_ctx(rocshmem_team_t team, long, rocshmem_ctx_t *ctx)
{
    int refused = !threadIdx.x, *taken = stand_in::counters(ME).context_taken;
    for (int i = 0; refused && i < stand_in::CONTEXTS; i++) {
        refused = atomicExch(&taken[i], 1);
        *ctx = refused ? rocshmem_ctx_t{} : rocshmem_ctx_t{&taken[i], team};
    }
    __syncthreads();
    return refused;
}

DEVICE int rocshmem_wg_ctx_create(int64_t options, rocshmem_ctx_t *ctx)
{
    return rocshmem_wg_team_create_ctx(ROCSHMEM_CTX_DEFAULT.team, options, ctx);
}

DEVICE void rocshmem_wg_ctx_destroy(rocshmem_ctx_t *ctx)
{
    if (!threadIdx.x)
        stand_in::demand(ctx->taken && atomicExch(ctx->taken, 0), "the context is not alive");
}

DEVICE void rocshmem_ctx_quiet(rocshmem_ctx_t ctx) { in_world(ctx, 0), __threadfence_system(); }

#define TRANSFERS(put, get, T, bytes, at)                                                          \
    DEVICE void rocshmem_ctx_##put(rocshmem_ctx_t ctx, T *dest, const T *source, size_t n, int pe) \
    { stand_in::copy(stand_in::at, dest, in_world(ctx, pe), source, ME, n * bytes); }              \
    DEVICE void rocshmem_ctx_##get(rocshmem_ctx_t ctx, T *dest, const T *source, size_t n, int pe) \
    { stand_in::copy(stand_in::at, dest, ME, source, in_world(ctx, pe), n * bytes); }
#define AT_LEVEL(end, at)                                                                          \
    TRANSFERS(putmem##end, getmem##end, void, 1, at)                                               \
    TRANSFERS(putmem_nbi##end, getmem_nbi##end, void, 1, at)                                       \
    TRANSFERS(long_put##end, long_get##end, long, sizeof(long), at)                                \
    DEVICE void rocshmem_ctx_barrier##end(rocshmem_ctx_t ctx, rocshmem_team_t team)                \
    { in_world(ctx, 0), stand_in::meet(stand_in::at, stand_in::unpacked(team)); }
#define OF_GROUP(end, at)                                                                          \
    DEVICE void rocshmem_barrier_all##end() { stand_in::meet(stand_in::at, stand_in::everyone()); } \
    DEVICE void rocshmem_sync_all##end() { stand_in::meet(stand_in::at, stand_in::everyone()); }
AT_LEVEL(, THREAD)
AT_LEVEL(_wave, WAVE)
AT_LEVEL(_wg, WORKGROUP)
OF_GROUP(_wave, WAVE)
OF_GROUP(_wg, WORKGROUP)

DEVICE void rocshmem_ctx_sync_wg(rocshmem_ctx_t ctx, rocshmem_team_t team) { rocshmem_ctx_barrier_wg(ctx, team); }

/* rocSHMEM's own two call the workgroup's form, and so hang. These end the kernel instead. */
DEVICE void rocshmem_ctx_sync(rocshmem_ctx_t, rocshmem_team_t) { stand_in::demand(false, "a thread's sync"); }
DEVICE void rocshmem_ctx_sync_wave(rocshmem_ctx_t, rocshmem_team_t) { stand_in::demand(false, "a wave's sync"); }

#undef BOTH
#undef DEVICE
#undef BY_SIDE
#undef COPY
#undef MEET
#undef ME
#undef TRANSFERS
#undef AT_LEVEL
#undef OF_GROUP

} // namespace rocshmem
