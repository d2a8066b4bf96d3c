/* Open MPI 5.0.11: a hang in shmem_test_lock.
 * Written by shmemtest from case lock_handover/host/pes=2,call=test_lock,remote=static */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>
#include <unistd.h>

static int me;

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 2);

    static long lock;
    lock = 0;
    shmem_barrier_all();

    if (me == 0)
        shmem_set_lock(&lock);
    shmem_barrier_all();
    if (me == 0) {
        usleep(30000);
        shmem_quiet();
    } else {
        while (shmem_test_lock(&lock) != 0) continue;
    }
    shmem_clear_lock(&lock);
    shmem_barrier_all();
    if (me == 1)
        shmem_set_lock(&lock);
    shmem_barrier_all();
    if (me == 0) {
        while (shmem_test_lock(&lock) != 0) continue;
    } else {
        usleep(30000);
        shmem_quiet();
    }
    shmem_clear_lock(&lock);
    shmem_barrier_all();

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
