/* Sandia OpenSHMEM 1.5.3: a wrong result from shmem_ctx_quiet.
 * PE 0: got[row 0, column 0] is 5351535394075804880, expected -4356307371048378030; that is PE
 * 1's dest[0], not PE 0's inputs[0]
 * Rule ORD-3: After a quiet, all that the caller issued on that context is complete and visible
 * to every PE.
 * Written by shmemtest from case quiet/host/pes=2,call=p,ctx=created,reader=writer,rounds=1 */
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

    shmem_ctx_t ctx = {0};
    long *dest = shmem_malloc(sizeof *dest);
    long inputs = me == 0 ? -4356307371048378030 : 762223813539255648;
    long *got = shmem_malloc(sizeof *got);
    *dest = me == 0 ? 1318625130990155141 : 5351535394075804880;
    *got = me == 0 ? -5737743551505490613 : -3452942564998224443;
    shmem_barrier_all();

    if (me == 0) {
        if (shmem_ctx_create(0, &ctx) != 0)
            skip("the library refused a context, as it may");
        for (long i = 0; i < 1; i++) {
            shmem_ctx_long_p(ctx, dest + i, inputs, 1);
            shmem_ctx_quiet(ctx);
            shmem_long_get(got + i, dest + i, 1, 1);
        }
        shmem_ctx_destroy(ctx);
    }

    shmem_barrier_all();
    if (me == 0)
        expect("got", *got, -4356307371048378030);

    shmem_finalize();
    return wrong != 0;
}
