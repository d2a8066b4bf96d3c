/* Sandia OpenSHMEM 1.5.3+main: a hang in shmem_free.
 * Written by shmemtest from case malloc_nothing/host/pes=2,call=free,in_turn=yes */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

static int me;

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 2);

    long *turn = shmem_malloc(sizeof *turn);
    *turn = 0;
    shmem_barrier_all();

    if (me == 1)
        shmem_long_wait_until(turn, SHMEM_CMP_EQ, 1);
    shmem_free(NULL);
    if (me == 0)
        shmem_long_atomic_set(turn, 1, 1);
    shmem_quiet();

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
