/* Bodies for the tile routines, in the device's pass alone. As in rocSHMEM, each reads its tensors
 * and coordinates, and hands them to an untyped routine of the archive whose name ends in _internal. */
#pragma once
#ifdef __HIP_DEVICE_COMPILE__

namespace stand_in {

/* A tile as the archive takes it. Strides and coordinates count elements. */
struct Tile {
    char *dest;
    const char *source;
    int rank, element_size;
    rocshmem::ROCSHMEM_TILE_ELEMENT_TYPE type;
    size_t dest_stride[4], source_stride[4], start[4], boundary[4];
};

template <typename D, typename S, typename C> __device__ Tile untyped(D dst, const S src, C start, C boundary)
{
    using T = typename S::element_type;
    static_assert(S::ndim <= 4 && D::ndim == S::ndim);
    Tile tile = {};
    tile.dest = (char *)dst.data_handle();
    tile.source = (const char *)src.data_handle();
    tile.rank = S::ndim;
    tile.element_size = sizeof(T);
    tile.type = T(1) / T(2) != T(0) ? rocshmem::ROCSHMEM_TILE_ELEMENT_FLOAT
                : T(-1) < T(1)      ? rocshmem::ROCSHMEM_TILE_ELEMENT_INT
                                    : rocshmem::ROCSHMEM_TILE_ELEMENT_UINT;
    for (int d = 0; d < S::ndim; d++) {
        tile.dest_stride[d] = dst.stride(d);
        tile.source_stride[d] = src.stride(d);
        tile.start[d] = start.get(d);
        tile.boundary[d] = boundary.get(d);
    }
    return tile;
}

} // namespace stand_in

namespace rocshmem {

#define TEMPLATE template <typename D, typename S, typename C> __device__ inline int
#define TENSORS D dst, const S src, C start, C boundary
#define TILE_OF_TENSORS stand_in::untyped(dst, src, start, boundary)
#define TRANSFER(name)                                                                             \
    __device__ int rocshmem_ctx_tile_##name##_internal(rocshmem_ctx_t, const stand_in::Tile &, int pe); \
    TEMPLATE rocshmem_ctx_tile_##name(rocshmem_ctx_t ctx, TENSORS, int pe, uint64_t)               \
    { return rocshmem_ctx_tile_##name##_internal(ctx, TILE_OF_TENSORS, pe); }                      \
    TEMPLATE rocshmem_tile_##name(TENSORS, int pe, uint64_t flags)                                 \
    { return rocshmem_ctx_tile_##name(ROCSHMEM_CTX_DEFAULT, dst, src, start, boundary, pe, flags); }
#define UNROOTED(name)                                                                             \
    __device__ int rocshmem_tile_##name##_internal(rocshmem_ctx_t, rocshmem_team_t, const stand_in::Tile &); \
    TEMPLATE rocshmem_ctx_tile_##name(rocshmem_ctx_t ctx, rocshmem_team_t team, TENSORS, uint64_t) \
    { return rocshmem_tile_##name##_internal(ctx, team, TILE_OF_TENSORS); }                        \
    TEMPLATE rocshmem_tile_##name(rocshmem_team_t team, TENSORS, uint64_t flags)                   \
    { return rocshmem_ctx_tile_##name(ROCSHMEM_CTX_DEFAULT, team, dst, src, start, boundary, flags); }
#define ROOTED(name)                                                                               \
    __device__ int rocshmem_tile_##name##_internal(rocshmem_ctx_t, rocshmem_team_t, const stand_in::Tile &, int root); \
    TEMPLATE rocshmem_ctx_tile_##name(rocshmem_ctx_t ctx, rocshmem_team_t team, TENSORS, int root, uint64_t) \
    { return rocshmem_tile_##name##_internal(ctx, team, TILE_OF_TENSORS, root); }                  \
    TEMPLATE rocshmem_tile_##name(rocshmem_team_t team, TENSORS, int root, uint64_t flags)         \
    { return rocshmem_ctx_tile_##name(ROCSHMEM_CTX_DEFAULT, team, dst, src, start, boundary, root, flags); }
#define AT_EACH_LEVEL(FORM, name) FORM(name) FORM(name##_wave) FORM(name##_wg)

AT_EACH_LEVEL(TRANSFER, put)
AT_EACH_LEVEL(TRANSFER, get)
AT_EACH_LEVEL(UNROOTED, allgather)
AT_EACH_LEVEL(ROOTED, broadcast)
AT_EACH_LEVEL(ROOTED, sum_reduce)
AT_EACH_LEVEL(ROOTED, min_reduce)
AT_EACH_LEVEL(ROOTED, max_reduce)

#undef TEMPLATE
#undef TENSORS
#undef TILE_OF_TENSORS
#undef TRANSFER
#undef UNROOTED
#undef ROOTED
#undef AT_EACH_LEVEL

} // namespace rocshmem

#endif
