/* Open MPI 5.0.11: a wrong result from shmem_test_lock.
 * PE 1: result is 0, expected 1; it is in no PE's initial data
 * Rule LOCK-2: test_lock never waits: it returns 0 if it took the lock and 1 if the lock is
 * held.
 * Written by shmemtest from case test_lock/host/pes=3,remote=static,taken_by=test_lock */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

static int me, npes, wrong;

#define RETURNS(call, want) returns(#call, call, want)
static void returns(const char *call, long long got, long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s is %lld, expected %lld\n", me, call, got, want);
}

static void expect(const char *name, long long got, long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s is %lld, expected %lld\n", me, name, got, want);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 3);

    static long lock;
    int result = -1;
    int result_2 = -1;
    lock = 0;
    shmem_barrier_all();

    if (me == 0)
        result = shmem_test_lock(&lock);
    if (me != 2)
        shmem_barrier_all();
    if (me == 1)
        RETURNS(shmem_test_lock(&lock), 1);
    if (me != 2)
        shmem_barrier_all();
    if (me == 0) {
        if (result == 0)
            shmem_clear_lock(&lock);
    }
    if (me != 2)
        shmem_barrier_all();
    shmem_barrier_all();
    RETURNS(shmem_test_lock(&lock), 1);
    shmem_barrier_all();
    shmem_barrier_all();
    if (me == 2) {
        result_2 = shmem_test_lock(&lock);
        shmem_barrier_all();
        shmem_barrier_all();
        if (result_2 == 0)
            shmem_clear_lock(&lock);
        shmem_barrier_all();
    }

    shmem_barrier_all();
    if (me == 0)
        expect("result", result, 0);
    else if (me == 2)
        expect("result_2", result_2, 0);

    shmem_finalize();
    return wrong != 0;
}
