/* Sandia OpenSHMEM 1.5.3+main: a hang in shmem_quiet.
 * Written by shmemtest from case put/host/pes=1,count=3,dtype=long */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>
#include <string.h>

static const long source_at_first[] = {162244929612851038, 4015027960873535134,
        4926810889747760096};
static const long dest_at_first[] = {64557876954870035, 4836514396660261353, -4840505400264454856};
static const long junk_at_first[] = {4888997196111248066, -3229409051908474883,
        -2118922309554292068};

int main(void) {
    shmem_init();
    assert(shmem_n_pes() == 1);

    long *source = shmem_malloc(3 * sizeof *source);
    long *dest = shmem_malloc(3 * sizeof *dest);
    long *junk = shmem_malloc(3 * sizeof *junk);
    for (long i = 0; i < 3; i++) source[i] = source_at_first[i];
    for (long i = 0; i < 3; i++) dest[i] = dest_at_first[i];
    for (long i = 0; i < 3; i++) junk[i] = junk_at_first[i];
    shmem_barrier_all();

    shmem_long_put(dest, source, 3, 0);
    memcpy(source, junk, 3 * sizeof(long));
    shmem_quiet();

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
