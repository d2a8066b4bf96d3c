/* Puts and gets by a wave or a workgroup. */
#pragma once

namespace rocshmem {

#define TRANSFER(name, T)                                                                          \
    STAND_IN_ON_DEVICE(void, name##_wave, T *dest, const T *source, size_t nelems, int pe)         \
    STAND_IN_ON_DEVICE(void, name##_wg, T *dest, const T *source, size_t nelems, int pe)
#define TRANSFERS(put, get, T) TRANSFER(put, T) TRANSFER(put##_nbi, T) TRANSFER(get, T) TRANSFER(get##_nbi, T)
TRANSFERS(putmem, getmem, void)
TRANSFERS(int_put, int_get, int)
TRANSFERS(long_put, long_get, long)
#undef TRANSFER
#undef TRANSFERS

} // namespace rocshmem
