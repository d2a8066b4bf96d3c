/* Open MPI 4.1.4: a wrong result from shmem_fence.
 * PE 1: dest[row 0, column 0] is 6019267571992291814, expected 5373022003398846971 (2 of 2
 * wrong); it had not been written yet: that is the initial dest[0]
 * Rule ORD-1: A fence makes earlier puts, atomics and signals to a PE arrive before later ones
 * on that context.
 * Written by shmemtest from case fence/host/pes=2,call=p,remote=static,rounds=2 */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

static int me, npes, wrong;

static void expect(const char *name, long i, long long got, long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

static const long inputs_at_first[][2] = { /* by PE */
    {5373022003398846971, -4382679349023050106},
    {4752081064897461918, 8426995667910611388},
};

static const long dest_at_first[][2] = { /* by PE */
    {6724545864695498818, -1473829006801004278},
    {6019267571992291814, -6635844279296845283},
};

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 2);

    static long dest[2];
    long seen_dest[2] = {0};
    long *flag = shmem_malloc(2 * sizeof *flag);
    long inputs[2];
    for (long i = 0; i < 2; i++)
        dest[i] = dest_at_first[me][i];
    for (long i = 0; i < 2; i++)
        flag[i] = 0;
    for (long i = 0; i < 2; i++)
        inputs[i] = inputs_at_first[me][i];
    shmem_barrier_all();

    for (long i = 0; i < 2; i++) {
        if (me == 0) {
            shmem_long_p(dest + i, inputs[i], 1);
            shmem_fence();
        } else {
            shmem_long_wait_until(flag, SHMEM_CMP_GT, i);
            seen_dest[i] = dest[i];
        }
        shmem_long_atomic_inc(flag + me, (me + 1) % npes);
        shmem_quiet();
        if (me == 0)
            shmem_long_wait_until(flag + 1, SHMEM_CMP_GT, i);
    }

    shmem_barrier_all();
    if (me == 1) {
        for (long i = 0; i < 2; i++)
            expect("seen_dest", i, seen_dest[i], inputs_at_first[0][i]);
        for (long i = 0; i < 2; i++)
            expect("dest", i, dest[i], inputs_at_first[0][i]);
    }

    shmem_finalize();
    return wrong != 0;
}
