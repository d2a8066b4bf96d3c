/* Open MPI 4.1.4: a wrong result from shmem_double_put_nbi.
 * PE 2: dest[61441] is -752365413344890.4, expected 273972645062881.12 (4096 of 65537 wrong);
 * that is PE 1's junk[0], not PE 1's source[61441]
 * Rule RMA-5: After a quiet on its context, a non-blocking put or get is complete.
 * Written by shmemtest from case
 * put/host/pes=3,call=put_nbi,count=65537,dtype=double,remote=static */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static int me, npes, wrong;

static void expect(const char *name, long i, long double got, long double want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s[%ld] is %.20Lg, expected %.20Lg\n", me, name, i, got, want);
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
static int64_t odd(uint64_t key, long i, int bits)
{
    return (int64_t)noise(key, i) >> (63 - bits) | 1;
}

static double source_on(int pe, long i)
{
    return (double)odd(derive(0x49f95a638cb1603b, pe), i, 53) / 8;
}

static double dest_on(int pe, long i)
{
    return (double)odd(derive(0xec5e16a33854a4c, pe), i, 53) / 8;
}

static double junk_on(int pe, long i)
{
    return (double)odd(derive(0x87bc64b8b3bae26a, pe), i, 53) / 8;
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 3);

    double *source = shmem_malloc(65537 * sizeof *source);
    static double dest[65537];
    double *junk = shmem_malloc(4096 * sizeof *junk);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 100; attempt++) {
        for (long i = 0; i < 65537; i++)
            source[i] = source_on(me, i);
        for (long i = 0; i < 65537; i++)
            dest[i] = dest_on(me, i);
        for (long i = 0; i < 4096; i++)
            junk[i] = junk_on(me, i);
        shmem_barrier_all();

        shmem_double_put_nbi(dest, source, 65537, (me + 1) % npes);
        shmem_quiet();
        memcpy(source + 61441, junk, 4096 * sizeof(double));
        shmem_quiet();

        shmem_barrier_all();
        for (long i = 0; i < 65537; i++)
            expect("dest", i, dest[i], source_on((me + npes - 1) % npes, i));
    }

    shmem_finalize();
    return wrong != 0;
}
