/* Sandia OpenSHMEM 1.5.3: a hang in shmem_int_fcollect.
 * no progress for 5 s; PE 2 is stuck in shmem_int_fcollect(team={1,2}, dest, source, nelems=3)
 * Right after a split the new team runs a collective, while the rest enter the parent's.
 * Written by shmemtest from case split_then_gather/host/pes=3,child=tail,parent=tail */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

static int me, npes;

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

static const int source_2_at_first[][3] = { /* by PE */
    {322072680, 1256690740, 253617479},
    {1498860557, 1338212082, 1905858169},
    {-746427022, 168289571, -1637819817},
};

static const int dest_2_at_first[][3] = { /* by PE */
    {-2033629058, 199927622, 443508581},
    {1267266040, -568044990, -1751321622},
    {-633512219, -84120698, -74716922},
};

static const int source_at_first[][3] = { /* by PE */
    {-1015330907, -1449479360, -494366085},
    {1173056357, 1728366323, -1815697044},
    {-903727203, 111819348, 1367077961},
};

static int dest_on(int pe, long i)
{
    return (int)(noise(derive(0xc855897b600bc160, pe), i / 2) >> i % 2 * 32);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 3);

    shmem_team_t team = {0};
    shmem_team_t team_2 = {0};
    int *source_2 = shmem_malloc(3 * sizeof *source_2);
    int *dest_2 = shmem_malloc(3 * sizeof *dest_2);
    int *source = shmem_malloc(3 * sizeof *source);
    int *dest = shmem_malloc(6 * sizeof *dest);
    for (long i = 0; i < 3; i++)
        source_2[i] = source_2_at_first[me][i];
    for (long i = 0; i < 3; i++)
        dest_2[i] = dest_2_at_first[me][i];
    for (long i = 0; i < 3; i++)
        source[i] = source_at_first[me][i];
    for (long i = 0; i < 6; i++)
        dest[i] = dest_on(me, i);
    shmem_barrier_all();

    if (shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, 2, NULL, 0, &team) != 0)
        skip("the library refused a team, as it may");
    if (me != 0) {
        if (shmem_team_split_strided(team, 1, 1, 1, NULL, 0, &team_2) != 0)
            skip("the library refused a team, as it may");
    }
    if (me == 2)
        shmem_int_fcollect(team_2, dest_2, source_2, 3);
    if (me != 0)
        shmem_int_fcollect(team, dest, source, 3);
    if (me == 2) {
        shmem_team_my_pe(team_2);
        shmem_team_n_pes(team_2);
        shmem_team_translate_pe(team_2, 0, SHMEM_TEAM_WORLD);
        shmem_team_destroy(team_2);
    }
    if (me != 0)
        shmem_team_destroy(team);

    shmem_finalize();
    return 0;
}
