/* Open MPI 4.1.4: a wrong result from shmem_broadcast32.
 * PE 1: dest[0] is -1071951149, expected -1665721060 (4097 of 4097 wrong); it arrived only later
 * Rule COL-11: An active-set broadcast gives the root's data to every member but the root. The
 * root is an index into the set.
 * Written by shmemtest from case broadcast/host/pes=2,count=4097,memory=static */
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
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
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
    return (int)(noise(derive(0x13bef5ecd6b6b96, pe), i / 2) >> i % 2 * 32);
}

static int dest_on(int pe, long i)
{
    return (int)(noise(derive(0x44a45f697f225dbd, pe), i / 2) >> i % 2 * 32);
}

static int junk_on(int pe, long i)
{
    return (int)(noise(derive(0x56762865baa08eda, pe), i / 2) >> i % 2 * 32);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 2);

    long *psync = shmem_malloc(SHMEM_BARRIER_SYNC_SIZE * sizeof *psync);
    static int source[4097];
    static int dest[4097];
    long *psync_2 = shmem_malloc(SHMEM_BCAST_SYNC_SIZE * sizeof *psync_2);
    int *junk = shmem_malloc(4096 * sizeof *junk);
    int *seen_dest = calloc(1, 4097 * sizeof *seen_dest);
    *psync = SHMEM_SYNC_VALUE;
    for (long i = 0; i < 4097; i++)
        source[i] = source_on(me, i);
    for (long i = 0; i < 4097; i++)
        dest[i] = dest_on(me, i);
    for (long i = 0; i < SHMEM_BCAST_SYNC_SIZE; i++)
        psync_2[i] = SHMEM_SYNC_VALUE;
    for (long i = 0; i < 4096; i++)
        junk[i] = junk_on(me, i);
    shmem_barrier_all();

    shmem_sync(0, 0, 2, psync);
    shmem_broadcast32(dest, source, 4097, 0, 0, 0, 2, psync_2);
    memcpy(source + 1, junk, 4096 * sizeof(int));
    memcpy(seen_dest, dest, 4097 * sizeof(int));

    shmem_barrier_all();
    if (me == 1) {
        for (long i = 0; i < 4097; i++)
            expect("seen_dest", i, seen_dest[i], source_on(0, i));
        for (long i = 0; i < 4097; i++)
            expect("dest", i, dest[i], source_on(0, i));
    }

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
