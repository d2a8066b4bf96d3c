/* Sandia OpenSHMEM 1.5.3: a wrong result from shmem_ctx_quiet, shmem_quiet.
 * PE 1: got[row 1, column 0] is -5783553652222792517, expected -5583859660624733343 (14 of 20
 * wrong); that is PE 2's dest[1], not PE 0's inputs[1]
 * Rule ORD-3: After a quiet, all that the caller issued on that context is complete and visible
 * to every PE.
 * Written by shmemtest from case quiet/host/pes=3,call=p,ctx=created,reader=third,rounds=20 */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

static int me, npes, wrong;

static void expect(const char *name, long i, long long got, long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

static void skip(const char *reason)
{
    fprintf(stderr, "PE %d: nothing was tested: %s\n", me, reason);
    shmem_global_exit(0);
}

/* Test data is a hash of the buffer, PE and index: x_on(pe, i) is what a PE first has in x[i]. */
static uint64_t mix(uint64_t x, int shift)
{
    x *= 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xbf58476d1ce4e5b9;
    return x ^ x >> shift;
}
static uint64_t derive(uint64_t key, int salt) { return mix(key + salt + 1, 29); }
static uint64_t noise(uint64_t key, long i) { return mix((key >> 1) + i, 32); }

static long inputs_on(int pe, long i)
{
    return (long)noise(derive(0xdde522d8db640e10, pe), i);
}

static long dest_on(int pe, long i)
{
    return (long)noise(derive(0x82f3feb6df0f2405, pe), i);
}

static long got_on(int pe, long i)
{
    return (long)noise(derive(0xedc62ea403a75c47, pe), i);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 3);

    shmem_ctx_t ctx = {0};
    long *dest = shmem_malloc(20 * sizeof *dest);
    long *flag = shmem_malloc(3 * sizeof *flag);
    long inputs[20];
    long *got = shmem_malloc(20 * sizeof *got);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 72; attempt++) {
        for (long i = 0; i < 20; i++)
            dest[i] = dest_on(me, i);
        for (long i = 0; i < 3; i++)
            flag[i] = 0;
        for (long i = 0; i < 20; i++)
            inputs[i] = inputs_on(me, i);
        for (long i = 0; i < 20; i++)
            got[i] = got_on(me, i);
        shmem_barrier_all();

        if (me == 0) {
            if (shmem_ctx_create(0, &ctx) != 0)
                skip("the library refused a context, as it may");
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
        if (me == 1) {
            for (long i = 0; i < 20; i++)
                expect("got", i, got[i], inputs_on(0, i));
        }
    }

    shmem_finalize();
    return wrong != 0;
}
