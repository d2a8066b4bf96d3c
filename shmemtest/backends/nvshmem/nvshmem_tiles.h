/* NVSHMEM's tile routines, on a `struct tile`. Its tensors point at the tile's first element. */
#pragma once

typedef cuda::std::tuple<int, int> pair_t;
template <typename T> using tensor_t = nvshmemx::Tensor<T, nvshmemx::Layout<pair_t, pair_t>>;
struct no_mask_t {};

template <typename T>
__device__ tensor_t<T> tensor_at(const T *first, const tile *t, const int64_t *stride, int stack = 1)
{
    pair_t shape(stack * t->extent[0], t->extent[1]), strides(stride[0], stride[1]);
    return tensor_t<T>((T *)first, nvshmemx::make_layout(shape, strides));
}

/* A tile away from the origin goes with a mask that admits all of it, others with none. */
#define TILE_COPY_BY(algorithm, routine, T, dest, source, t, pe)                                   \
    ((t)->start[0] || (t)->start[1]                                                                \
         ? routine<tensor_t<T>, tensor_t<T>, pair_t, nvshmemx::algorithm>(                         \
               tensor_at(source, t, (t)->source_stride), tensor_at(dest, t, (t)->dest_stride),     \
               pair_t((t)->start[0], (t)->start[1]),                                               \
               pair_t((t)->start[0] + (t)->extent[0], (t)->start[1] + (t)->extent[1]), pe, 0)      \
         : routine<tensor_t<T>, tensor_t<T>, no_mask_t, nvshmemx::algorithm>(                      \
               tensor_at(source, t, (t)->source_stride), tensor_at(dest, t, (t)->dest_stride), {}, \
               {}, pe, 0))

/* The PEER algorithms need a PE that loads and stores reach. */
#define TILE_PUT(routine, T, dest, source, t, pe)                                                  \
    (nvshmem_ptr(dest, pe) ? TILE_COPY_BY(PEER_PUSH_NBI, routine, T, dest, source, t, pe)          \
                           : TILE_COPY_BY(REMOTE_PUSH_NBI, routine, T, dest, source, t, pe))
#define TILE_GET(routine, T, dest, source, t, pe)                                                  \
    (nvshmem_ptr(source, pe) ? TILE_COPY_BY(PEER_PULL_NBI, routine, T, dest, source, t, pe)        \
                             : TILE_COPY_BY(REMOTE_PULL_NBI, routine, T, dest, source, t, pe))

/* Collectives only start; `wait` completes them. They assert on an empty tile. */
#define TILE_COLLECTIVE(algorithm, calls, routine, wait, T, team, dest, source, t, stack, ...)     \
    ((calls) && (t)->extent[0] && (t)->extent[1]                                                   \
         ? routine<tensor_t<T>, tensor_t<T>, no_mask_t, nvshmemx::algorithm>(                      \
               team, tensor_at(source, t, (t)->source_stride),                                     \
               tensor_at(dest, t, (t)->dest_stride, stack), {}, {}, __VA_ARGS__)                   \
         : 0)                                                                                      \
        ?: wait<nvshmemx::algorithm>(team, 0)

/* It has no root: whoever calls it sends. */
#define TILE_BROADCAST(routine, wait, T, team, dest, source, t, root)                              \
    (TILE_COLLECTIVE(NVLS_ONE_SHOT_PUSH_NBI, nvshmem_team_my_pe(team) == (root), routine, wait, T, \
                     team, dest, source, t, 1, 0))
#define TILE_ALLGATHER(routine, wait, T, team, dest, source, t)                                    \
    (TILE_COLLECTIVE(NVLS_ONE_SHOT_PUSH_NBI, true, routine, wait, T, team, dest, source, t,        \
                     nvshmem_team_n_pes(team), 0))
/* This wait is local, so a sync tells the others that the root has read their tiles. */
#define TILE_REDUCE(routine, wait, sync, T, team, dest, source, t, root)                           \
    ((TILE_COLLECTIVE(NVLS_ONE_SHOT_PULL_NBI, true, routine, wait, T, team, dest, source, t, 1,    \
                      root, 0))                                                                    \
         ?: sync(team))
