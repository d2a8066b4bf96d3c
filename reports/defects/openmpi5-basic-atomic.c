/* Open MPI 5.0.11: a crash in shmem_ulong_atomic_fetch_add.
 * PE 0 was killed by SIGSEGV in shmem_ulong_atomic_fetch_add(dest=target,
 * value=11147694583453093701, pe=0)
 * Written by shmemtest from case atomic/host/pes=1,words=1 */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

int main(void) {
    shmem_init();
    assert(shmem_n_pes() == 1);

    unsigned long *target = shmem_malloc(sizeof *target);
    *target = 0xc4d21b9d65f999ab;
    shmem_barrier_all();

    shmem_ulong_atomic_fetch_add(target, 0x9ab491291f448f45, 0);
    shmem_quiet();

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
