/* Sandia OpenSHMEM 1.5.3: a wrong result from shmem_alltoall32.
 * PE 1: dest[55798] is -1448050680, expected 1481692075 (9739 of 65537 wrong); it arrived only
 * later
 * Rule COL-13: Alltoall makes block j of member i into block i of member j.
 * Written by shmemtest from case
 * alltoall/host/pes=4,count=65537,dest_offset=1,late=last,memory=static,source_offset=3,via=set */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#pragma GCC diagnostic ignored "-Wdeprecated-declarations" // active sets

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
    return (int)(noise(derive(0xec20209d34bd4a54, pe), i / 2) >> i % 2 * 32);
}

static int dest_on(int pe, long i)
{
    return (int)(noise(derive(0xc40e538d79ea9bcc, pe), i / 2) >> i % 2 * 32);
}

static int junk_on(int pe, long i)
{
    return (int)(noise(derive(0x18def4b84a5c126f, pe), i / 2) >> i % 2 * 32);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 4);

    long *psync = shmem_malloc(SHMEM_SYNC_SIZE * sizeof *psync);
    static int source[262151];
    static int dest[262149];
    long *psync_2 = shmem_malloc(SHMEM_SYNC_SIZE * sizeof *psync_2);
    int *junk = shmem_malloc(4096 * sizeof *junk);
    int *seen_dest = calloc(1, 262148 * sizeof *seen_dest);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 400; attempt++) {
        for (long i = 0; i < SHMEM_SYNC_SIZE; i++)
            psync[i] = SHMEM_SYNC_VALUE;
        for (long i = 0; i < 262151; i++)
            source[i] = source_on(me, i);
        for (long i = 0; i < 262149; i++)
            dest[i] = dest_on(me, i);
        for (long i = 0; i < SHMEM_SYNC_SIZE; i++)
            psync_2[i] = SHMEM_SYNC_VALUE;
        for (long i = 0; i < 4096; i++)
            junk[i] = junk_on(me, i);
        shmem_barrier_all();

        shmem_sync(0, 0, 4, psync);
        if (me == 3)
            usleep(2000);
        shmem_alltoall32(dest + 1, source + 3, 65537, 0, 0, 4, psync_2);
        memcpy(source + 258055, junk, 4096 * sizeof(int));
        memcpy(seen_dest, dest + 1, 262148 * sizeof(int));

        shmem_barrier_all();
        for (long i = 0; i < 65537; i++)
            expect("seen_dest", i, seen_dest[i], source_on(0, i + me * 65537 + 3));
        for (long i = 0; i < 65537; i++)
            expect("dest", i + 1, dest[i + 1], source_on(0, i + me * 65537 + 3));
        for (long i = 0; i < 65537; i++)
            expect("seen_dest", i + 65537, seen_dest[i + 65537], source_on(1, i + me * 65537 + 3));
        for (long i = 0; i < 65537; i++)
            expect("dest", i + 65538, dest[i + 65538], source_on(1, i + me * 65537 + 3));
        for (long i = 0; i < 65537; i++)
            expect("seen_dest", i + 131074, seen_dest[i + 131074],
                    source_on(2, i + me * 65537 + 3));
        for (long i = 0; i < 65537; i++)
            expect("dest", i + 131075, dest[i + 131075], source_on(2, i + me * 65537 + 3));
        for (long i = 0; i < 65537; i++)
            expect("seen_dest", i + 196611, seen_dest[i + 196611],
                    source_on(3, i + me * 65537 + 3));
        for (long i = 0; i < 65537; i++)
            expect("dest", i + 196612, dest[i + 196612], source_on(3, i + me * 65537 + 3));
    }

    shmem_finalize();
    return wrong != 0;
}
