/* The tile routines. Their bodies are in rocshmem_TILE_impl.hpp, which a program includes itself. */
#pragma once

namespace rocshmem {

#define TEMPLATE template <typename D, typename S, typename C> __device__ int
#define ROUTINE(name, ...)                                                                         \
    TEMPLATE rocshmem_tile_##name(__VA_ARGS__, uint64_t flags);                                    \
    TEMPLATE rocshmem_ctx_tile_##name(rocshmem_ctx_t ctx, __VA_ARGS__, uint64_t flags);
#define TENSORS D dst, const S src, C start, C boundary
#define AT_LEVEL(suffix)                                                                           \
    ROUTINE(put##suffix, TENSORS, int pe)                                                          \
    ROUTINE(get##suffix, TENSORS, int pe)                                                          \
    ROUTINE(allgather##suffix, rocshmem_team_t team, TENSORS)                                      \
    ROUTINE(broadcast##suffix, rocshmem_team_t team, TENSORS, int root)                            \
    ROUTINE(sum_reduce##suffix, rocshmem_team_t team, TENSORS, int root)                           \
    ROUTINE(min_reduce##suffix, rocshmem_team_t team, TENSORS, int root)                           \
    ROUTINE(max_reduce##suffix, rocshmem_team_t team, TENSORS, int root)
AT_LEVEL()
AT_LEVEL(_wave)
AT_LEVEL(_wg)
#undef TEMPLATE
#undef ROUTINE
#undef TENSORS
#undef AT_LEVEL

} // namespace rocshmem
