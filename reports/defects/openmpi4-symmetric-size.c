/* Open MPI 4.1.4: a wrong result from shmem_malloc.
 * PE 0: the number of 16 MiB blocks in a heap of 805306368 is 16, expected at least 36
 * Rule MEM-8: The heap is at least as large as its size setting, which takes fractions and the
 * suffixes k, m, g and t.
 * Written by shmemtest from case heap_size/host/pes=1 */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

static int me, wrong;

static void demand(int holds, const char *what, long double value, const char *want) {
    if (!holds && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %.20Lg, expected %s\n", me, what, value, want);
}

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 1);

    void *blocks[48] = {0};

    for (long i = 0; i < 48; i++) blocks[i] = shmem_malloc(16777216);
    for (long i = 0; i < 48; i++) shmem_free(blocks[i]);

    shmem_barrier_all();
    long count = 0;
    for (long i = 0; i < 48; i++) count += (intptr_t)blocks[i] != 0;
    demand(count >= 36, "the number of 16 MiB blocks in a heap of 805306368", count, "at least 36");

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
