/* The OpenSHMEM dialect: start-up, memory and progress. */
#define _GNU_SOURCE
#include "openshmem.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static char static_space[STATIC_BYTES] __attribute__((aligned(GUARD)));
static long never_set;
static void (*open_mpi_progress)(void);

void library_start(void)
{
#if OPENSHMEM_VERSION >= 14
    if (control->threads) {
        int provided = 0;
        int status = shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
        if (status)
            exit(status);
        control->threads = provided == SHMEM_THREAD_MULTIPLE;
    } else
#endif
        shmem_init();
    control->pe = shmem_my_pe();
    control->pes = shmem_n_pes();
    *(void **)&open_mpi_progress = dlsym(RTLD_DEFAULT, "opal_progress");
}

void library_stop(void) { shmem_finalize(); }

char *library_space(int64_t space, size_t bytes)
{
    if (space == SPACE_STATIC)
        return static_space;
    /* Aligned here, so that only the test of shmem_align leans on it. */
    char *block = space == SPACE_HEAP ? shmem_malloc(bytes + GUARD) : malloc(bytes + GUARD);
    return block ? block + -(uintptr_t)block % GUARD : NULL;
}

void library_progress(void)
{
    if (open_mpi_progress) /* none of its calls that return at once is sure to make progress */
        open_mpi_progress();
    else
#if OPENSHMEM_VERSION >= 14
        shmem_long_test(&never_set, SHMEM_CMP_NE, 0);
#else
        shmem_quiet();
#endif
}

/* A target may have to enter the library before it sees what was sent to it. With a barrier
 * here, every case would lean on the barrier. */
void library_settle(void)
{
    for (int turn = 0; turn < 1000; turn++)
        library_progress();
}

void library_barrier(void) { shmem_barrier_all(); }

void library_copy(void *dest, const void *source, size_t bytes, int64_t level)
{
    memcpy(dest, source, bytes);
}

void library_combine(void *dest, const void *source, size_t count, int64_t op, int64_t type,
                     int64_t level)
{
    combine(dest, source, count, op, type);
}

void library_delay(int64_t microseconds, int64_t level) { sleep_us(microseconds); }

int64_t library_run_phase(const struct phase *phase)
{
    broken("OpenSHMEM has no streams or kernels");
}
