/* Bodies for the tile routines, which ask of tensors and coordinates all that the real ones do. */
#pragma once

namespace rocshmem {

template <typename D, typename S, typename C> __device__ int use(D dst, const S src, C start, C boundary)
{
    typename S::element_type *to = dst.data_handle(), *from = src.data_handle();
    return to + dst.stride(S::ndim - 1) * start.get(0) == from + src.stride(0) * boundary.get(0);
}
TILE_ROUTINES({ return (use(dst, src, start, boundary)); })

} // namespace rocshmem
