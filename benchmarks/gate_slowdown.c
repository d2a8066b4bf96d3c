/* Preloaded into a library's PEs: at two sizes, a get does its work more than once. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

void shmem_getmem(void *dest, const void *source, size_t nbytes, int pe) {
    static void (*real)(void *, const void *, size_t, int);
    static unsigned calls;
    if (!real) real = dlsym(RTLD_NEXT, "shmem_getmem");
    int times = 1;
    if (nbytes == TRIPLED_BYTES) times = 3;
    if (nbytes == HALF_AGAIN_BYTES) times = 1 + calls++ % 2;
    while (times--) real(dest, source, nbytes, pe);
}
