/* Sandia OpenSHMEM 1.5.3+main: a wrong result from shmem_alltoall32.
 * The check of `seen_dest` fails.
 * Rule COL-13: Alltoall makes block j of member i into block i of member j.
 * Written by shmemtest from case
 * alltoall/host/pes=4,count=65537,dest_offset=1,late=last,memory=static,source_offset=3,via=set */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#pragma GCC diagnostic ignored "-Wdeprecated-declarations" // active sets

static int me, wrong;

static void expect(const char *name, long i, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

/* What a PE first has in element i of the n-th buffer. */
static long pattern(int n, int pe, long i) { return 1000 * n + 100 * pe + i % 97; }

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 4);

    long *psync = shmem_malloc(SHMEM_SYNC_SIZE * sizeof *psync);
    static int source[262151];
    static int dest[262149];
    long *psync_2 = shmem_malloc(SHMEM_ALLTOALL_SYNC_SIZE * sizeof *psync_2);
    int *junk = shmem_malloc(4096 * sizeof *junk);
    int *seen_dest = calloc(1, 262148 * sizeof *seen_dest);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 800; attempt++) {
        for (long i = 0; i < SHMEM_SYNC_SIZE; i++) psync[i] = SHMEM_SYNC_VALUE;
        for (long i = 0; i < 262151; i++) source[i] = pattern(1, me, i);
        for (long i = 0; i < 262149; i++) dest[i] = pattern(2, me, i);
        for (long i = 0; i < SHMEM_ALLTOALL_SYNC_SIZE; i++) psync_2[i] = SHMEM_SYNC_VALUE;
        for (long i = 0; i < 4096; i++) junk[i] = pattern(3, me, i);
        shmem_barrier_all();

        shmem_sync(0, 0, 4, psync);
        if (me == 3)
            usleep(2000);
        shmem_alltoall32(dest + 1, source + 3, 65537, 0, 0, 4, psync_2);
        memcpy(source + 258055, junk, 4096 * sizeof(int));
        memcpy(seen_dest, dest + 1, 262148 * sizeof(int));

        shmem_barrier_all();
        for (long i = 0; i < 65537; i++)
            expect("seen_dest", i, seen_dest[i], pattern(1, 0, i + me * 65537 + 3));
        for (long i = 0; i < 65537; i++)
            expect("seen_dest", i + 65537, seen_dest[i + 65537], pattern(1, 1, i + me * 65537 + 3));
        for (long i = 0; i < 65537; i++)
            expect("seen_dest", i + 131074, seen_dest[i + 131074],
                    pattern(1, 2, i + me * 65537 + 3));
        for (long i = 0; i < 65537; i++)
            expect("seen_dest", i + 196611, seen_dest[i + 196611],
                    pattern(1, 3, i + me * 65537 + 3));
    }

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
