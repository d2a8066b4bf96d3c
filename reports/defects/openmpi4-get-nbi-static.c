/* Open MPI 4.1.4: a wrong result from shmem_int_get_nbi.
 * PE 0: dest[0] is 882319548, expected -1423720399 (98304 of 98304 wrong); it arrived only later
 * Rule RMA-5: After a quiet on its context, a non-blocking put or get is complete.
 * Written by shmemtest from case get/host/pes=3,call=get_nbi,count=98304,dtype=int,remote=static */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int me, npes, wrong;

static void expect(const char *name, long i, long long got, long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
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

static int source_on(int pe, long i)
{
    return (int)(noise(derive(0x57da0e692583ad78, pe), i / 2) >> i % 2 * 32);
}

static int dest_on(int pe, long i)
{
    return (int)(noise(derive(0x3a6378e2db4ac29, pe), i / 2) >> i % 2 * 32);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 3);

    static int source[98304];
    int *dest = shmem_malloc(98304 * sizeof *dest);
    int *seen_dest = calloc(1, 98304 * sizeof *seen_dest);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 40; attempt++) {
        for (long i = 0; i < 98304; i++)
            source[i] = source_on(me, i);
        for (long i = 0; i < 98304; i++)
            dest[i] = dest_on(me, i);
        shmem_barrier_all();

        shmem_int_get_nbi(dest, source, 98304, (me + 1) % npes);
        shmem_quiet();
        memcpy(seen_dest, dest, 98304 * sizeof(int));

        shmem_barrier_all();
        for (long i = 0; i < 98304; i++)
            expect("seen_dest", i, seen_dest[i], source_on((me + 1) % npes, i));
        for (long i = 0; i < 98304; i++)
            expect("dest", i, dest[i], source_on((me + 1) % npes, i));
    }

    shmem_finalize();
    return wrong != 0;
}
