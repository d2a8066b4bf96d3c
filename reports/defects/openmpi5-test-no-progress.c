/* Open MPI 5.0.11: a hang in shmem_long_test.
 * Written by shmemtest from case test/host/pes=2,comparisons=1,remote=static */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>
#include <unistd.h>

static int me;

static const long ivar_eq_at_first[] = {-6673858145022573351, 2549513891832202457,
        -6673858140727606055, -6673858145022573350, -6673858145022573352};

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 2);

    static long ivar_eq[5];
    long *met = shmem_malloc(sizeof *met);
    for (long i = 0; i < 5; i++) ivar_eq[i] = ivar_eq_at_first[i];
    *met = -6673858145022573351;

    shmem_barrier_all();

    if (me == 0) {
        if (shmem_long_test(met, SHMEM_CMP_EQ, -6673858145022573351) != 0) {
            while (shmem_long_test(ivar_eq + 4, SHMEM_CMP_EQ, -6673858145022573351) == 0) continue;
        }
    } else {
        usleep(500);
        shmem_long_atomic_set(ivar_eq + 4, -6673858145022573351, 0);
        shmem_quiet();
    }

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
