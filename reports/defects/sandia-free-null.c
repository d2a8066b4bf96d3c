/* Sandia OpenSHMEM 1.5.3: a hang in shmem_free.
 * no progress for 5 s; PE 0 is stuck in shmem_free(pointer=NULL)
 * Asking for no bytes gives null, and freeing null does nothing; neither waits for others.
 * Written by shmemtest from case malloc_nothing/host/pes=2,call=free,in_turn=yes */
#include <shmem.h>
#include <assert.h>

static int me, npes;

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 2);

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
    return 0;
}
