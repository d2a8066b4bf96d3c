/* Sandia OpenSHMEM 1.5.3: a wrong result from shmem_ctx_destroy.
 * PE 0: got[row 0, column 0] is -5327398852278436077, expected 7539657509329540019; that is PE
 * 1's dest[0], not PE 0's source[0]
 * Rule CTX-4: Destroying a context completes its operations and releases it.
 * Written by shmemtest from case ctx_completion/host/pes=2,reader=writer,rounds=1 */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

static int me, npes, wrong;

static void expect(const char *name, long long got, long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s is %lld, expected %lld\n", me, name, got, want);
}

static void skip(const char *reason)
{
    fprintf(stderr, "PE %d: nothing was tested: %s\n", me, reason);
    shmem_global_exit(0);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 2);

    long *dest = shmem_malloc(sizeof *dest);
    long *source = shmem_malloc(sizeof *source);
    long *got = shmem_malloc(sizeof *got);
    shmem_ctx_t ctx = {0};

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 40; attempt++) {
        *dest = me == 0 ? 5635090895237759521 : -5327398852278436077;
        *source = me == 0 ? 7539657509329540019 : -4594620357831574052;
        *got = me == 0 ? 2384183939141556750 : 6679705351080359050;
        shmem_barrier_all();

        if (me == 0) {
            for (long i = 0; i < 1; i++) {
                if (shmem_ctx_create(0, &ctx) != 0)
                    skip("the library refused a context, as it may");
                shmem_ctx_long_put_nbi(ctx, dest + i, source + i, 1, 1);
                shmem_ctx_destroy(ctx);
                shmem_long_get(got + i, dest + i, 1, 1);
            }
        }

        shmem_barrier_all();
        if (me == 0)
            expect("got", *got, 7539657509329540019);
    }

    shmem_finalize();
    return wrong != 0;
}
