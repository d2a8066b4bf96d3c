/* The shape of the tile routines. As in rocSHMEM, only the device's pass sees their bodies. */
#pragma once

#define TILE_TENSORS D dst, const S src, C start, C boundary
#define TILE_ROUTINE(body, name, ...)                                                              \
    template <typename D, typename S, typename C> __device__ int rocshmem_##name(__VA_ARGS__, uint64_t) body
#define TILE_PAIR(body, name, ...)                                                                 \
    TILE_ROUTINE(body, tile_##name, __VA_ARGS__)                                                   \
    TILE_ROUTINE(body, ctx_tile_##name, rocshmem_ctx_t, __VA_ARGS__)
#define TILES_AT_LEVEL(body, level)                                                                \
    TILE_PAIR(body, put##level, TILE_TENSORS, int)                                                 \
    TILE_PAIR(body, get##level, TILE_TENSORS, int)                                                 \
    TILE_PAIR(body, allgather##level, rocshmem_team_t, TILE_TENSORS)                               \
    TILE_PAIR(body, broadcast##level, rocshmem_team_t, TILE_TENSORS, int)                          \
    TILE_PAIR(body, sum_reduce##level, rocshmem_team_t, TILE_TENSORS, int)                         \
    TILE_PAIR(body, min_reduce##level, rocshmem_team_t, TILE_TENSORS, int)                         \
    TILE_PAIR(body, max_reduce##level, rocshmem_team_t, TILE_TENSORS, int)
#define TILE_ROUTINES(body) TILES_AT_LEVEL(body, ) TILES_AT_LEVEL(body, _wave) TILES_AT_LEVEL(body, _wg)

namespace rocshmem {
TILE_ROUTINES(;)
}
