/* Faults that show only in a program that behaves as applications do. The first five follow public
 * bug reports. Built with -DFAULT=n, this is a preload for Open MPI: see
 * tests/testers/test_applications.py. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

#if FAULT == 1 /* shmem_init aborts if the program has started MPI. */
int MPI_Initialized(int *) __attribute__((weak));
void shmem_init(void)
{
    int running = 0;
    MPI_Initialized(&running);
    if (running)
        abort();
    REAL(shmem_init)();
}

#elif FAULT == 2 /* A reduction of no elements leaks a block. */
void shmem_int_sum_to_all(int *dest, const int *source, int count, int start, int log_stride,
                          int size, int *work, long *sync)
{
    void *volatile block = malloc(16);
    REAL(shmem_int_sum_to_all)(dest, source, count, start, log_stride, size, work, sync);
    if (count)
        free(block);
}

#elif FAULT == 3 /* The 65,536th alltoall hangs. */
void shmem_alltoall64(void *dest, const void *source, size_t count, int start, int log_stride,
                      int size, long *sync)
{
    static unsigned short number;
    while (++number == 0)
        pause();
    REAL(shmem_alltoall64)(dest, source, count, start, log_stride, size, sync);
}

#elif FAULT == 4 /* A signal past the heap's first 512 MiB crashes. Open MPI has no put_signal, so
                  * its programs signal with an atomic. */
static char *heap;
void *shmem_malloc(size_t size)
{
    char *block = REAL(shmem_malloc)(size);
    heap = heap ? heap : block;
    return block;
}
void shmem_long_atomic_inc(long *signal, int pe)
{
    size_t offset = (char *)signal - heap;
    if (offset >= 512 << 20 && offset < (size_t)1 << 36) /* else it is a static variable */
        raise(SIGSEGV);
    REAL(shmem_long_atomic_inc)(signal, pe);
}

#elif FAULT == 5 /* barrier_all hangs while a context that has been used is alive. */
static void *used;
void shmem_ctx_quiet(void *ctx)
{
    used = ctx;
    REAL(shmem_ctx_quiet)(ctx);
}
void shmem_ctx_destroy(void *ctx)
{
    used = NULL;
    REAL(shmem_ctx_destroy)(ctx);
}
void shmem_barrier_all(void)
{
    while (used)
        pause();
    REAL(shmem_barrier_all)();
}

#elif FAULT == 6 /* A wait returns at once if another thread already waits for that variable. */
void shmem_long_wait_until(volatile long *variable, int comparison, long value)
{
    static volatile long *_Atomic awaited;
    if (atomic_exchange(&awaited, variable) == variable)
        return;
    REAL(shmem_long_wait_until)(variable, comparison, value);
    awaited = NULL;
}

#elif FAULT == 7 /* Each thread that makes a put opens a descriptor, which is never closed. */
void shmem_long_put(long *dest, const long *source, size_t count, int pe)
{
    static _Thread_local int descriptor;
    descriptor = descriptor ? descriptor : dup(0);
    REAL(shmem_long_put)(dest, source, count, pe);
}

#elif FAULT == 8 /* At the thread level MULTIPLE, a refused malloc keeps the heap's lock. */
void shmem_query_thread(int *) __attribute__((weak));
void *shmem_malloc(size_t size)
{
    static volatile int locked;
    int level;
    while (locked)
        pause();
    void *block = REAL(shmem_malloc)(size);
    shmem_query_thread(&level);
    locked = !block && level == 3;
    return block;
}

#elif FAULT == 9 /* realloc loses the contents of a block once 4,096 have been allocated. */
static int blocks;
void *shmem_malloc(size_t size)
{
    blocks++;
    return REAL(shmem_malloc)(size);
}
void *shmem_realloc(void *block, size_t size)
{
    block = REAL(shmem_realloc)(block, size);
    return block && blocks > 4096 ? memset(block, 0, size) : block;
}
#endif
