/* Open MPI 5.0.11: a crash in shmem_int_put.
 * PE 0 exited with status 255 in shmem_int_put(dest=NULL, source=NULL, nelems=0, pe=0)
 * Written by shmemtest from case null_transfer/host/pes=1 */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

int main(void) {
    shmem_init();
    assert(shmem_n_pes() == 1);

    shmem_int_put(NULL, NULL, 0, 0);
    shmem_quiet();

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
