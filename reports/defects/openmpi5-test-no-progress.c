/* Open MPI 5.0.11: a hang in shmem_long_test.
 * no progress for 5 s; PE 0 is stuck in shmem_long_test(ivar_eq+4, cmp=eq,
 * value=-6673858145022573351)
 * A test says at once, as 1 or 0, whether its comparison holds for the variable's own type.
 * Written by shmemtest from case test/host/pes=2,comparisons=1,remote=static */
#include <shmem.h>
#include <assert.h>
#include <unistd.h>

static int me, npes;

static const long ivar_eq_at_first[] = {-6673858145022573351, 2549513891832202457,
        -6673858140727606055, -6673858145022573350, -6673858145022573352};

static const long tested_at_first[] = {-6673858145022573351, 2549513891832202457,
        -6673858140727606055, -6673858145022573350, -6673858145022573352};

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 2);

    static long ivar_eq[5];
    long *tested = shmem_malloc(5 * sizeof *tested);
    long *met = shmem_malloc(sizeof *met);
    for (long i = 0; i < 5; i++)
        ivar_eq[i] = ivar_eq_at_first[i];
    for (long i = 0; i < 5; i++)
        tested[i] = tested_at_first[i];
    *met = -6673858145022573351;

    shmem_barrier_all();

    if (me == 0) {
        shmem_long_test(tested, SHMEM_CMP_EQ, -6673858145022573351);
        shmem_long_test(tested + 1, SHMEM_CMP_EQ, -6673858145022573351);
        shmem_long_test(tested + 2, SHMEM_CMP_EQ, -6673858145022573351);
        shmem_long_test(tested + 3, SHMEM_CMP_EQ, -6673858145022573351);
        shmem_long_test(tested + 4, SHMEM_CMP_EQ, -6673858145022573351);
        if (shmem_long_test(met, SHMEM_CMP_EQ, -6673858145022573351) != 0) {
            while (shmem_long_test(ivar_eq + 4, SHMEM_CMP_EQ, -6673858145022573351) == 0)
                continue;
        }
    } else {
        usleep(500);
        shmem_long_atomic_set(ivar_eq + 4, -6673858145022573351, 0);
        shmem_quiet();
    }

    shmem_finalize();
    return 0;
}
