/* The stand-in's tile routines. As rocSHMEM's manual says, the start offsets both tensors. */
#pragma once

namespace stand_in {

/* Calls `act` with the place of each of this thread's elements, in the destination and source. */
template <typename D, typename S, typename C, typename Act>
__device__ void each_element(Level at, D dst, S src, C start, C boundary, Act act)
{
    size_t count = 1;
    for (int d = 0; d < S::ndim; d++)
        count *= boundary.get(d) - start.get(d);
    gather(at);
    for (size_t i = lane(at); i < count; i += width(at)) {
        auto *to = dst.data_handle(), *from = src.data_handle();
        size_t rest = i;
        for (int d = S::ndim - 1; d >= 0; d--) {
            size_t extent = boundary.get(d) - start.get(d), place = start.get(d) + rest % extent;
            to += place * dst.stride(d), from += place * src.stride(d), rest /= extent;
        }
        act(to, from);
    }
    gather(at);
}

template <typename T> __device__ T fetched(int pe, const T *address) { return *(volatile T *)on(pe, address); }

template <typename D, typename S, typename C>
__device__ int move_tile(Level at, D dst, int to_pe, S src, int from_pe, C start, C boundary, size_t beyond = 0)
{
    each_element(at, dst, src, start, boundary,
                 [=](auto *to, auto *from) { *on(to_pe, to + beyond) = fetched(from_pe, from); });
    return 0;
}

/* These two pull at once, with no sync on entry, and the root's destination stays as it was. */
template <typename D, typename S, typename C>
__device__ int broadcast_tile(Level at, Team team, D dst, S src, C start, C boundary, int root)
{
    if (team.member(root) != job().pe)
        move_tile(at, dst, job().pe, src, team.member(root), start, boundary);
    return meet(at, team), 0;
}

template <typename D, typename S, typename C>
__device__ int gather_tiles(Level at, Team team, D dst, S src, C start, C boundary)
{
    size_t tile = (boundary.get(0) - start.get(0)) * dst.stride(0);
    for (int rank = 0; rank < team.size; rank++)
        move_tile(at, dst, job().pe, src, team.member(rank), start, boundary, rank * tile);
    return meet(at, team), 0;
}

template <typename D, typename S, typename C, typename Combine>
__device__ int reduce_tiles(Level at, Team team, D dst, S src, C start, C boundary, int root, Combine combine)
{
    for (int d = 0; d < S::ndim; d++)
        if (boundary.get(d) <= start.get(d))
            return 1; /* as rocSHMEM does */
    meet(at, team);
    if (team.member(root) == job().pe)
        each_element(at, dst, src, start, boundary, [=](auto *to, auto *from) {
            auto total = fetched(team.member(0), from);
            for (int rank = 1; rank < team.size; rank++)
                total = combine(total, fetched(team.member(rank), from));
            *to = total;
        });
    return meet(at, team), 0;
}

} // namespace stand_in

#define ROUTINE(name, ...)                                                                         \
    template <typename D, typename S, typename C> __device__ int rocshmem_##name(__VA_ARGS__, uint64_t)
#define TENSORS D dst, const S src, C start, C boundary
#define COLLECTIVE(at) stand_in::at, stand_in::unpacked(team), dst, src, start, boundary
#define REDUCTION(name, at, result)                                                                \
    ROUTINE(name, rocshmem_team_t team, TENSORS, int root)                                         \
    { return stand_in::reduce_tiles(COLLECTIVE(at), root, [](auto a, auto b) { return result; }); }
#define AT_LEVEL(end, at)                                                                          \
    ROUTINE(ctx_tile_put##end, rocshmem_ctx_t ctx, TENSORS, int pe)                                \
    { return stand_in::move_tile(stand_in::at, dst, in_world(ctx, pe), src, stand_in::job().pe, start, boundary); } \
    ROUTINE(ctx_tile_get##end, rocshmem_ctx_t ctx, TENSORS, int pe)                                \
    { return stand_in::move_tile(stand_in::at, dst, stand_in::job().pe, src, in_world(ctx, pe), start, boundary); } \
    ROUTINE(tile_put##end, TENSORS, int pe)                                                        \
    { return stand_in::move_tile(stand_in::at, dst, pe, src, stand_in::job().pe, start, boundary); } \
    ROUTINE(tile_get##end, TENSORS, int pe)                                                        \
    { return stand_in::move_tile(stand_in::at, dst, stand_in::job().pe, src, pe, start, boundary); } \
    ROUTINE(tile_broadcast##end, rocshmem_team_t team, TENSORS, int root)                          \
    { return stand_in::broadcast_tile(COLLECTIVE(at), root); }                                     \
    ROUTINE(tile_allgather##end, rocshmem_team_t team, TENSORS)                                    \
    { return stand_in::gather_tiles(COLLECTIVE(at)); }                                             \
    REDUCTION(tile_sum_reduce##end, at, a + b)                                                     \
    REDUCTION(tile_min_reduce##end, at, a < b ? a : b)                                             \
    REDUCTION(tile_max_reduce##end, at, a > b ? a : b)

namespace rocshmem {
AT_LEVEL(, THREAD)
AT_LEVEL(_wave, WAVE)
AT_LEVEL(_wg, WORKGROUP)
}

#undef ROUTINE
#undef TENSORS
#undef COLLECTIVE
#undef REDUCTION
#undef AT_LEVEL
