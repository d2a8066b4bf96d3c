/* Open MPI 4.1.4: a wrong result from shmem_fence. The check of `seen_dest` fails.
 * Rule ORD-1: A fence makes earlier puts, atomics and signals to a PE arrive before later ones
 * on that context.
 * Written by shmemtest from case fence/host/pes=2,call=p,remote=static,rounds=2 */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>
#include <unistd.h>

static int me, npes, wrong;

static void expect(const char *name, long i, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 2);

    static long dest[2];
    long seen_dest[2] = {0};
    long *flag = shmem_malloc(2 * sizeof *flag);
    long inputs[2];
    for (long i = 0; i < 2; i++) dest[i] = pattern(1, me, i);
    for (long i = 0; i < 2; i++) flag[i] = 0;
    for (long i = 0; i < 2; i++) inputs[i] = pattern(2, me, i);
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
        if (me == 0) {
            if (i < 4)
                usleep(300);
        }
        shmem_quiet();
        if (me == 0)
            shmem_long_wait_until(flag + 1, SHMEM_CMP_GT, i);
    }

    shmem_barrier_all();
    if (me == 1)
        for (long i = 0; i < 2; i++) expect("seen_dest", i, seen_dest[i], pattern(2, 0, i));

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
