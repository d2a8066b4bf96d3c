/* The OpenSHMEM dialect: start-up, memory and progress. */
#define _GNU_SOURCE
#include "openshmem.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* Not declared as aligned: that would align the sections, which few programs' are. */
static char zeroed[STATIC_BYTES + GUARD], initialised[1 << 20] = {1};
static long never_set;
static void (*open_mpi_progress)(void);
static int old_start;

/* Weak, so that a library without it fails only the case that needs it. */
#pragma weak start_pes
void start_pes(int);
/* These are called only where the probe has found an MPI. */
#pragma weak MPI_Init
#pragma weak MPI_Finalized
#pragma weak MPI_Finalize
int MPI_Init(int *, char ***), MPI_Finalized(int *), MPI_Finalize(void);

static void init(void)
{
#if HELD_TO_1_4 || SHMEM_MAJOR_VERSION * 10 + SHMEM_MINOR_VERSION >= 14
    if (control->threads) {
        const char *level = getenv("SHMEMTEST_THREAD_LEVEL");
        int provided = 0, asked = SHMEM_THREAD_MULTIPLE;
        if (level)
            asked = strcmp(level, "funneled") ? SHMEM_THREAD_SERIALIZED : SHMEM_THREAD_FUNNELED;
        int status = shmem_init_thread(asked, &provided);
        if (status)
            exit(status);
        control->threads = provided >= asked;
    } else
#endif
        shmem_init();
}

void library_start(void)
{
    if (getenv("SHMEMTEST_MPI_FIRST"))
        MPI_Init(NULL, NULL);
    old_start = getenv("SHMEMTEST_START_PES") != NULL;
    if (old_start)
        start_pes(0);
    else
        init();
    control->pe = shmem_my_pe();
    control->pes = shmem_n_pes();
    *(void **)&open_mpi_progress = dlsym(RTLD_DEFAULT, "opal_progress");
}

void library_stop(void)
{
    if (!old_start) /* after start_pes, the exit finalizes */
        shmem_finalize();
    int has_ended = 1; /* before OpenSHMEM 1.5, a library's finalize may end MPI too */
    if (getenv("SHMEMTEST_MPI_FIRST"))
        MPI_Finalized(&has_ended);
    if (!has_ended)
        MPI_Finalize();
}

/* See `place_statics`. The address is an odd multiple of 16, which is all that any type needs. */
static char *static_space(size_t bytes)
{
    const char *where = getenv("SHMEMTEST_STATICS");
    if (!where)
        return zeroed + -(uintptr_t)zeroed % GUARD;
    char *start = strcmp(where, "last") ? initialised : zeroed + sizeof zeroed - bytes - 32;
    if (start == initialised && bytes + 32 > sizeof initialised)
        return NULL;
    return start + (16 - (uintptr_t)start) % 32;
}

char *library_space(int64_t space, size_t bytes)
{
    if (space == SPACE_STATIC)
        return static_space(bytes);
    /* Aligned here, so that only the test of shmem_align relies on it. */
    char *block = space == SPACE_HEAP ? shmem_malloc(bytes + GUARD) : malloc(bytes + GUARD);
    return block ? block + -(uintptr_t)block % GUARD : NULL;
}

void library_progress(void)
{
    if (open_mpi_progress) /* none of its calls that return at once is sure to make progress */
        open_mpi_progress();
    else
#if HELD_TO_1_4 || SHMEM_MAJOR_VERSION * 10 + SHMEM_MINOR_VERSION >= 14
        shmem_long_test(&never_set, SHMEM_CMP_NE, 0);
#else
        shmem_quiet();
#endif
}

/* A target may have to enter the library before it sees what was sent to it. With a barrier
 * here, every case would lean on the barrier. */
void library_settle(void)
{
    for (int turn = 0; turn < 1000; turn++, control->progress++)
        library_progress();
}

void library_barrier(void) { shmem_barrier_all(); }
