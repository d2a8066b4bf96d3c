/* A stand-in for rocSHMEM 3.9: each of its routines in a type or two, declared as it declares them.
 * The bodies, in ../../src, are our own. What passes on them says something of the GPU runner and
 * of the dialect, and nothing of rocSHMEM. */
#pragma once
#include <hip/hip_runtime.h>

#include "rocshmem_config.h"
#include "rocshmem_common.hpp"

#include "rocshmem_AMO.hpp"
#include "rocshmem_COLL.hpp"
#include "rocshmem_P2P_SYNC.hpp"
#include "rocshmem_RMA.hpp"
#include "rocshmem_RMA_X.hpp"
#include "rocshmem_SIG_OP.hpp"
#include "rocshmem_TILE.hpp"

#define ROCSHMEM_MAJOR_VERSION 1
#define ROCSHMEM_MINOR_VERSION 4
#define ROCSHMEM_MAX_NAME_LEN 64

namespace rocshmem {

constexpr char VERSION[] = ROCSHMEM_VERSION;

/* Start-up and memory */
__host__ void rocshmem_init(void);
__host__ int rocshmem_init_attr(unsigned flags, rocshmem_init_attr_t *);
__host__ int rocshmem_get_uniqueid(rocshmem_uniqueid_t *);
__host__ int rocshmem_set_attr_uniqueid_args(int rank, int nranks, rocshmem_uniqueid_t *, rocshmem_init_attr_t *);
__host__ void rocshmem_finalize();
__host__ void rocshmem_global_exit(int status);
__host__ void rocshmem_info_get_version(int *major, int *minor);
__host__ void rocshmem_info_get_name(char *name);
__host__ void *rocshmem_malloc(size_t size);
__host__ void *rocshmem_calloc(size_t count, size_t size);
__host__ void *rocshmem_align(size_t alignment, size_t size);
__host__ void rocshmem_free(void *block);

/* Queries and ordering, which each side has as an overload of its own */
#define ON_SIDE(side)                                                                              \
    side void rocshmem_query_thread(int *provided);                                                \
    side void *rocshmem_ptr(const void *dest, int pe);                                             \
    side int rocshmem_my_pe();                                                                     \
    side int rocshmem_n_pes();                                                                     \
    side int rocshmem_team_my_pe(rocshmem_team_t);                                                 \
    side int rocshmem_team_n_pes(rocshmem_team_t);                                                 \
    side int rocshmem_team_translate_pe(rocshmem_team_t from, int pe, rocshmem_team_t to);         \
    side void rocshmem_quiet();                                                                    \
    side void rocshmem_ctx_quiet(rocshmem_ctx_t);                                                  \
    side void rocshmem_fence();                                                                    \
    side void rocshmem_ctx_fence(rocshmem_ctx_t);
ON_SIDE(__host__)
ON_SIDE(__device__)
#undef ON_SIDE
STAND_IN_ON_DEVICE(void, fence, int pe)

/* Teams and contexts */
__host__ int rocshmem_team_split_strided(rocshmem_team_t parent, int start, int stride, int size,
                                         const rocshmem_team_config_t *, long mask, rocshmem_team_t *);
__host__ int rocshmem_team_split_2d(rocshmem_team_t parent, int xrange,
                                    const rocshmem_team_config_t *, long x_mask, rocshmem_team_t *x,
                                    const rocshmem_team_config_t *, long y_mask, rocshmem_team_t *y);
__host__ void rocshmem_team_destroy(rocshmem_team_t);
__host__ int rocshmem_ctx_create(int64_t options, rocshmem_ctx_t *);
__host__ void rocshmem_ctx_destroy(rocshmem_ctx_t);
__device__ int rocshmem_wg_ctx_create(int64_t options, rocshmem_ctx_t *);
__device__ int rocshmem_wg_team_create_ctx(rocshmem_team_t, long options, rocshmem_ctx_t *);
__device__ void rocshmem_wg_ctx_destroy(rocshmem_ctx_t *);

/* The host's barriers and syncs */
__host__ void rocshmem_barrier_all();
__host__ void rocshmem_sync_all();
__host__ void rocshmem_barrier(rocshmem_team_t);
__host__ void rocshmem_team_sync(rocshmem_team_t);

/* On a stream */
__host__ void rocshmem_putmem_on_stream(void *dest, const void *source, size_t bytes, int pe, hipStream_t);
__host__ void rocshmem_getmem_on_stream(void *dest, const void *source, size_t bytes, int pe, hipStream_t);
__host__ void rocshmem_putmem_signal_on_stream(void *dest, const void *source, size_t bytes, uint64_t *sig_addr,
                                               uint64_t signal, int sig_op, int pe, hipStream_t);
__host__ void rocshmem_signal_set_on_stream(uint64_t *sig_addr, uint64_t signal, int pe, hipStream_t);
__host__ void rocshmem_signal_add_on_stream(uint64_t *sig_addr, uint64_t signal, int pe, hipStream_t);
__host__ void rocshmem_signal_wait_until_on_stream(uint64_t *sig_addr, int cmp, uint64_t value, hipStream_t);
__host__ void rocshmem_quiet_on_stream(hipStream_t);
__host__ void rocshmem_barrier_all_on_stream(hipStream_t);
__host__ void rocshmem_sync_all_on_stream(hipStream_t);
__host__ void rocshmem_barrier_on_stream(rocshmem_team_t, hipStream_t);
__host__ void rocshmem_team_sync_on_stream(rocshmem_team_t, hipStream_t);
__host__ void rocshmem_broadcastmem_on_stream(rocshmem_team_t, void *dest, const void *source, size_t bytes,
                                              int root, hipStream_t);
__host__ void rocshmem_alltoallmem_on_stream(rocshmem_team_t, void *dest, const void *source, size_t bytes,
                                             hipStream_t);

} // namespace rocshmem
