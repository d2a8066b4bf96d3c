/* Open MPI 4's header, with a fault of each kind that a header can have. */
#pragma once
#include_next <shmem.h>
#ifdef __cplusplus
static inline void shmem_p(long *dest, long value, int pe) { shmem_long_p(dest, (int)value, pe); }
#else
#undef shmem_atomic_inc
#define shmem_atomic_inc(dest, pe) shmem_ulong_atomic_add(dest, 2, pe)
#undef shmem_atomic_set
void shmem_never_defined(void);
#define shmem_atomic_set(...) shmem_never_defined()
#endif
int narrow_g(const long *source, int pe);
void narrow_p(long *dest, int value, int pe);
void unqualified_put(long *dest, long *source, size_t nelems, int pe);
#ifdef PROTOTYPES
#define shmem_long_g narrow_g
#define shmem_long_p narrow_p
#define shmem_long_put unqualified_put
#undef _SHMEM_CMP_LE
#define _SHMEM_CMP_LE SHMEM_CMP_LT
#undef SHMEM_CTX_NOSTORE
#endif
