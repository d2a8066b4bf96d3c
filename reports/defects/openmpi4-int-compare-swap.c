/* Open MPI 4.1.4: a crash in shmem_int_atomic_compare_swap.
 * PE 0 was killed by SIGABRT in shmem_int_atomic_compare_swap(dest=target, cond=-415483575,
 * value=1389719348, pe=0)
 * Written by shmemtest from case atomic/host/pes=1,dtype=int,op=compare_swap,words=1 */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

int main(void) {
    shmem_init();
    assert(shmem_n_pes() == 1);

    int *target = shmem_malloc(sizeof *target);
    *target = -415483575;
    shmem_barrier_all();

    shmem_int_atomic_compare_swap(target, -415483575, 1389719348, 0);
    shmem_quiet();

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
