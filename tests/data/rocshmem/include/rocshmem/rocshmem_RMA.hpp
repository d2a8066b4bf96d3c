/* Puts and gets by the host or by one thread. */
#pragma once

namespace rocshmem {

#define TRANSFER(name, T) STAND_IN_ON_BOTH(void, name, T *dest, const T *source, size_t nelems, int pe)
#define TRANSFERS(put, get, T) TRANSFER(put, T) TRANSFER(put##_nbi, T) TRANSFER(get, T) TRANSFER(get##_nbi, T)
TRANSFERS(putmem, getmem, void)
TRANSFERS(int_put, int_get, int)
TRANSFERS(long_put, long_get, long)
#undef TRANSFER
#undef TRANSFERS

#define SCALARS(type, T)                                                                           \
    STAND_IN_ON_BOTH(void, type##_p, T *dest, T value, int pe)                                     \
    STAND_IN_ON_BOTH(T, type##_g, const T *source, int pe)
SCALARS(int, int)
SCALARS(half, __half)
SCALARS(bfloat16, __hip_bfloat16)
#undef SCALARS

} // namespace rocshmem
