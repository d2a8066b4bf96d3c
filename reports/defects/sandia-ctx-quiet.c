/* Sandia OpenSHMEM 1.5.3: a wrong result from shmem_ctx_quiet.
 * PE 0: got[row 0, column 0] is -3556657349910317823, expected 6302131664441272395 (798 of 800
 * wrong); that is PE 1's dest[0], not PE 0's inputs[0]
 * Rule ORD-3: After a quiet, all that the caller issued on that context is complete and visible
 * to every PE.
 * Written by shmemtest from case
 * quiet/host/pes=2,call=p,chunks=4,ctx=created,reader=writer,remote=static,rounds=200 */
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
    return (long)noise(derive(0xe0344d85c2377510, pe), i);
}

static long dest_on(int pe, long i)
{
    return (long)noise(derive(0x4231a9052a089f25, pe), i);
}

static long got_on(int pe, long i)
{
    return (long)noise(derive(0xe1d82e8934d5379e, pe), i);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 2);

    shmem_ctx_t ctx = {0};
    static long dest[800];
    static long inputs[800];
    long *got = shmem_malloc(800 * sizeof *got);
    for (long i = 0; i < 800; i++)
        dest[i] = dest_on(me, i);
    for (long i = 0; i < 800; i++)
        inputs[i] = inputs_on(me, i);
    for (long i = 0; i < 800; i++)
        got[i] = got_on(me, i);
    shmem_barrier_all();

    if (me == 0) {
        if (shmem_ctx_create(0, &ctx) != 0)
            skip("the library refused a context, as it may");
        for (long i = 0; i < 200; i++) {
            shmem_ctx_long_p(ctx, dest + i * 4, inputs[i * 4], 1);
            shmem_ctx_long_p(ctx, dest + i * 4 + 1, inputs[i * 4 + 1], 1);
            shmem_ctx_long_p(ctx, dest + i * 4 + 2, inputs[i * 4 + 2], 1);
            shmem_ctx_long_p(ctx, dest + i * 4 + 3, inputs[i * 4 + 3], 1);
            shmem_ctx_quiet(ctx);
            shmem_long_get(got + i * 4, dest + i * 4, 4, 1);
        }
        shmem_ctx_destroy(ctx);
    }

    shmem_barrier_all();
    if (me == 0) {
        for (long i = 0; i < 800; i++)
            expect("got", i, got[i], inputs_on(0, i));
    }

    shmem_finalize();
    return wrong != 0;
}
