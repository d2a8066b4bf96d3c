/* Open MPI 5.0.11: a wrong result from shmem_test_lock.
 * The check of what shmem_test_lock returns fails.
 * Rule LOCK-2: test_lock never waits: it returns 0 if it took the lock and 1 if the lock is
 * held.
 * Written by shmemtest from case test_lock/host/pes=3,remote=static,taken_by=test_lock */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

static int me, wrong;

#define RETURNS(call, want) returns(#call, call, want)
static void returns(const char *call, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %lld, expected %lld\n", me, call, got, want);
}

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 3);

    static long lock;
    int result = -1;
    lock = 0;
    shmem_barrier_all();

    if (me == 0)
        result = shmem_test_lock(&lock);
    shmem_barrier_all();
    if (me != 0)
        shmem_test_lock(&lock);
    shmem_barrier_all();
    if (me == 0) {
        if (result == 0)
            shmem_clear_lock(&lock);
    }
    shmem_barrier_all();
    if (me == 2)
        shmem_test_lock(&lock);
    shmem_barrier_all();
    if (me != 2)
        RETURNS(shmem_test_lock(&lock), 1);
    shmem_barrier_all();

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
