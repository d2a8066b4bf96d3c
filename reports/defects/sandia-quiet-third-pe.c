/* Sandia OpenSHMEM 1.5.3+main: a wrong result from shmem_ctx_quiet, shmem_quiet.
 * The check of `got` fails.
 * Rule ORD-3: After a quiet, all that the caller issued on that context is complete and visible
 * to every PE.
 * Written by shmemtest from case quiet/host/pes=3,call=p,ctx=created,reader=third,rounds=20 */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

static int me, wrong;

static void expect(const char *name, long i, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    shmem_global_exit(77);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 3);

    shmem_ctx_t ctx = {0};
    long *dest = shmem_malloc(20 * sizeof *dest);
    long *flag = shmem_malloc(3 * sizeof *flag);
    long inputs[20];
    long *got = shmem_malloc(20 * sizeof *got);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 20; attempt++) {
        for (long i = 0; i < 20; i++) dest[i] = pattern(1, me, i);
        for (long i = 0; i < 3; i++) flag[i] = 0;
        for (long i = 0; i < 20; i++) inputs[i] = pattern(2, me, i);
        for (long i = 0; i < 20; i++) got[i] = pattern(3, me, i);
        shmem_barrier_all();

        if (me == 0) {
            if (shmem_ctx_create(0, &ctx) != 0) skip("the library refused a context, as it may");
        }
        if (me != 2) {
            for (long i = 0; i < 20; i++) {
                if (me == 0) {
                    shmem_ctx_long_p(ctx, dest + i, inputs[i], 2);
                    shmem_ctx_quiet(ctx);
                } else {
                    shmem_long_wait_until(flag, SHMEM_CMP_GT, i);
                    shmem_long_get(got + i, dest + i, 1, 2);
                }
                shmem_long_atomic_inc(flag + me, me == 0 ? 1 : 0);
                shmem_quiet();
                if (me == 0)
                    shmem_long_wait_until(flag + 1, SHMEM_CMP_GT, i);
            }
        }
        if (me == 0)
            shmem_ctx_destroy(ctx);

        shmem_barrier_all();
        if (me == 1)
            for (long i = 0; i < 20; i++) expect("got", i, got[i], pattern(2, 0, i));
    }

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
