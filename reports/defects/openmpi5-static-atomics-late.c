/* Open MPI 5.0.11: a wrong result from shmem_ulong_atomic_inc. The check of `seen_target` fails.
 * Rule ORD-3: After a quiet, all that the caller issued on that context is complete and visible
 * to every PE.
 * Written by shmemtest from case atomic_contention/host/pes=4,op=inc,remote=static,rounds=500 */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

static int me, wrong;

static void expect(const char *name, unsigned long long got, unsigned long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %#llx, expected %#llx\n", me, name, got, want);
}

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 4);

    static unsigned long target;
    unsigned long seen_target = -1;

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 20; attempt++) {
        target = 0;

        shmem_barrier_all();

        for (long i = 0; i < 500; i++) shmem_ulong_atomic_inc(&target, 0);
        shmem_quiet();

        shmem_barrier_all();
        if (me == 0)
            seen_target = target;

        shmem_barrier_all();
        if (me == 0)
            expect("seen_target", seen_target, 2000);
    }

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
