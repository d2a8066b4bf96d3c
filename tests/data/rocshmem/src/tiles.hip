/* The tile routines. As rocSHMEM's manual says, a tile's start offsets both of its tensors. */
#include "stand_in.hpp"

#include <rocshmem/rocshmem_device.hpp>

#ifdef __HIP_DEVICE_COMPILE__
namespace stand_in {

enum Operator { SUM, MIN, MAX };

static __device__ size_t extent(const Tile &tile, int dimension)
{
    return tile.boundary[dimension] - tile.start[dimension];
}

static __device__ size_t elements(const Tile &tile)
{
    size_t count = 1;
    for (int d = 0; d < tile.rank; d++)
        count *= extent(tile, d);
    return count;
}

/* Calls `act` with the place of each of this thread's elements, in the destination and the source. */
template <typename Act> static __device__ void each_element(Level at, const Tile &tile, Act act)
{
    gather(at);
    for (size_t i = lane(at), count = elements(tile), step = width(at); i < count; i += step) {
        size_t rest = i, to = 0, from = 0;
        for (int d = tile.rank - 1; d >= 0; d--) {
            const size_t coordinate = tile.start[d] + rest % extent(tile, d);
            to += coordinate * tile.dest_stride[d];
            from += coordinate * tile.source_stride[d];
            rest /= extent(tile, d);
        }
        act(tile.dest + to * tile.element_size, tile.source + from * tile.element_size);
    }
    gather(at);
}

static __device__ int move_tile(Level at, const Tile &tile, int to_pe, int from_pe)
{
    each_element(at, tile, [&](char *to, const char *from) {
        __builtin_memcpy(on(to_pe, to), on(from_pe, from), tile.element_size);
    });
    return ROCSHMEM_SUCCESS;
}

/* These two pull at once, with no sync on entry, and a broadcast leaves the root's tile as it was. */
static __device__ int broadcast_tile(Level at, rocshmem_ctx_t ctx, Team team, const Tile &tile, int root)
{
    team_of(ctx);
    const bool idles = job().fault == IDLE_CONTEXT && ctx != ROCSHMEM_CTX_DEFAULT;
    if (team.member(root) != job().pe && !idles)
        move_tile(at, tile, job().pe, team.member(root));
    meet(at, team);
    return ROCSHMEM_SUCCESS;
}

static __device__ int gather_tiles(Level at, rocshmem_ctx_t ctx, Team team, Tile tile)
{
    team_of(ctx);
    for (int rank = 0; rank < team.size; rank++) {
        move_tile(at, tile, job().pe, team.member(rank));
        tile.dest += extent(tile, 0) * tile.dest_stride[0] * tile.element_size;
    }
    meet(at, team);
    return ROCSHMEM_SUCCESS;
}

template <typename T> static __device__ void reduce_as(Team team, Operator op, char *to, const char *from)
{
    T total = *on(team.member(0), (const T *)from);
    for (int rank = 1; rank < team.size; rank++) {
        const T part = *on(team.member(rank), (const T *)from);
        if (op == SUM)
            total += part;
        else if (op == MIN ? part < total : part > total)
            total = part;
    }
    *(T *)to = total;
}

/* A sum is made without sign, so that it wraps round. */
static __device__ void reduce_element(const Tile &tile, Team team, Operator op, char *to, const char *from)
{
    const bool has_sign = tile.type == ROCSHMEM_TILE_ELEMENT_INT && op != SUM;
    if (tile.type == ROCSHMEM_TILE_ELEMENT_FLOAT)
        return tile.element_size == 4 ? reduce_as<float>(team, op, to, from) : reduce_as<double>(team, op, to, from);
    switch (tile.element_size) {
    case 1: return has_sign ? reduce_as<int8_t>(team, op, to, from) : reduce_as<uint8_t>(team, op, to, from);
    case 2: return has_sign ? reduce_as<int16_t>(team, op, to, from) : reduce_as<uint16_t>(team, op, to, from);
    case 4: return has_sign ? reduce_as<int32_t>(team, op, to, from) : reduce_as<uint32_t>(team, op, to, from);
    default: return has_sign ? reduce_as<int64_t>(team, op, to, from) : reduce_as<uint64_t>(team, op, to, from);
    }
}

/* As in rocSHMEM, an empty tile is refused, and only the root gets the result. */
static __device__ int reduce_tiles(Level at, rocshmem_ctx_t ctx, Team team, const Tile &tile, int root, Operator op)
{
    team_of(ctx);
    if (!elements(tile))
        return ROCSHMEM_ERROR;
    meet(at, team);
    if (team.member(root) == job().pe)
        each_element(at, tile, [&](char *to, const char *from) { reduce_element(tile, team, op, to, from); });
    meet(at, team);
    return ROCSHMEM_SUCCESS;
}

} // namespace stand_in

namespace rocshmem {
using namespace stand_in;

#define COLLECTIVE rocshmem_ctx_t ctx, rocshmem_team_t team, const Tile &tile
#define REDUCTION(at, name, op)                                                                    \
    __device__ int rocshmem_tile_##name##_internal(COLLECTIVE, int root)                           \
    { return reduce_tiles(at, ctx, Team::of(team), tile, root, op); }
#define AT_LEVEL(at, suffix)                                                                       \
    __device__ int rocshmem_ctx_tile_put##suffix##_internal(rocshmem_ctx_t ctx, const Tile &tile, int pe) \
    { return move_tile(at, tile, in_world(ctx, pe), job().pe); }                                   \
    __device__ int rocshmem_ctx_tile_get##suffix##_internal(rocshmem_ctx_t ctx, const Tile &tile, int pe) \
    { return move_tile(at, tile, job().pe, in_world(ctx, pe)); }                                   \
    __device__ int rocshmem_tile_broadcast##suffix##_internal(COLLECTIVE, int root)                \
    { return broadcast_tile(at, ctx, Team::of(team), tile, root); }                                \
    __device__ int rocshmem_tile_allgather##suffix##_internal(COLLECTIVE)                          \
    { return gather_tiles(at, ctx, Team::of(team), tile); }                                        \
    REDUCTION(at, sum_reduce##suffix, SUM)                                                         \
    REDUCTION(at, min_reduce##suffix, MIN)                                                         \
    REDUCTION(at, max_reduce##suffix, MAX)
AT_LEVEL(THREAD, )
AT_LEVEL(WAVE, _wave)
AT_LEVEL(WORKGROUP, _wg)

} // namespace rocshmem
#endif
