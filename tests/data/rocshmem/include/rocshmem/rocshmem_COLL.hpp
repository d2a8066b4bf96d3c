/* Collectives. A thread has only barriers and syncs, and some routines exist only with a context. */
#pragma once

namespace rocshmem {

#define SYNCS(suffix)                                                                              \
    __device__ void rocshmem_barrier_all##suffix();                                                \
    __device__ void rocshmem_sync_all##suffix();                                                   \
    __device__ void rocshmem_barrier##suffix(); /* unlike the host's, it takes no team */          \
    __device__ void rocshmem_ctx_barrier##suffix(rocshmem_ctx_t, rocshmem_team_t);                 \
    __device__ void rocshmem_ctx_sync##suffix(rocshmem_ctx_t, rocshmem_team_t);
SYNCS()
SYNCS(_wave)
SYNCS(_wg)
#undef SYNCS

#define OPERANDS(T) rocshmem_team_t team, T *dest, const T *source, int nelems
#define EXCHANGES(result, suffix)                                                                  \
    STAND_IN_ON_DEVICE(result, int_broadcast##suffix, OPERANDS(int), int root)                     \
    STAND_IN_ON_DEVICE(result, broadcastmem##suffix, OPERANDS(void), int root)                     \
    STAND_IN_ON_DEVICE(result, int_alltoall##suffix, OPERANDS(int))                                \
    STAND_IN_ON_DEVICE(result, alltoallmem##suffix, OPERANDS(void))                                \
    __device__ result rocshmem_ctx_int_fcollect##suffix(rocshmem_ctx_t, OPERANDS(int));            \
    __device__ result rocshmem_ctx_fcollectmem##suffix(rocshmem_ctx_t, OPERANDS(void));
EXCHANGES(int, _wave)
EXCHANGES(void, _wg)
#undef EXCHANGES

__device__ void rocshmem_int_alltoallv_wg(rocshmem_team_t team, int *dest, const size_t dest_nelems[],
                                          const size_t dest_displs[], int *source,
                                          const size_t source_nelems[], const size_t source_displs[]);
__host__ void rocshmem_ctx_int_broadcast(rocshmem_ctx_t, OPERANDS(int), int root);
/* Its namesake for an active set. The backend must never choose it, so it is not defined. */
__host__ void rocshmem_ctx_int_broadcast(rocshmem_ctx_t, int *dest, const int *source, int nelems,
                                         int root, int start, int log_stride, int size, long *sync);

#define REDUCTION(name, T)                                                                         \
    __host__ int rocshmem_ctx_##name(rocshmem_ctx_t, OPERANDS(T));                                 \
    __device__ int rocshmem_ctx_##name##_wave(rocshmem_ctx_t, OPERANDS(T));                        \
    __device__ int rocshmem_ctx_##name##_wg(rocshmem_ctx_t, OPERANDS(T));
/* rocSHMEM marks no side on the stream's form. */
#define REDUCTIONS(stem, T)                                                                        \
    REDUCTION(stem##_reduce, T)                                                                    \
    REDUCTION(stem##_reduce_scatter, T)                                                            \
    int rocshmem_ctx_##stem##_reduce_on_stream(rocshmem_ctx_t, OPERANDS(T), hipStream_t);
REDUCTIONS(int_sum, int)
REDUCTIONS(int_prod, int)
REDUCTIONS(int_min, int)
REDUCTIONS(half_max, __half)
REDUCTIONS(uint64_and, uint64_t)
REDUCTIONS(uint64_or, uint64_t)
REDUCTIONS(uint64_xor, uint64_t)
#undef REDUCTION
#undef REDUCTIONS
#undef OPERANDS

} // namespace rocshmem
