/* Signals. The host has them only on a stream. */
#pragma once

namespace rocshmem {

#define PUT_SIGNAL(name, T)                                                                        \
    STAND_IN_ON_DEVICE(void, name, T *dest, const T *source, size_t nelems, uint64_t *sig_addr,    \
                       uint64_t signal, int sig_op, int pe)
#define AT_LEVEL(suffix)                                                                           \
    PUT_SIGNAL(putmem_signal##suffix, void)                                                        \
    PUT_SIGNAL(putmem_signal_nbi##suffix, void)                                                    \
    PUT_SIGNAL(int_put_signal##suffix, int)                                                        \
    PUT_SIGNAL(int_put_signal_nbi##suffix, int)                                                    \
    __device__ uint64_t rocshmem_signal_fetch##suffix(const uint64_t *sig_addr);
AT_LEVEL()
AT_LEVEL(_wave)
AT_LEVEL(_wg)
#undef PUT_SIGNAL
#undef AT_LEVEL

STAND_IN_ON_DEVICE(void, signal_set, uint64_t *sig_addr, uint64_t signal, int pe)
STAND_IN_ON_DEVICE(void, signal_add, uint64_t *sig_addr, uint64_t signal, int pe)
__device__ uint64_t rocshmem_signal_wait_until(uint64_t *sig_addr, int cmp, uint64_t value);

} // namespace rocshmem
