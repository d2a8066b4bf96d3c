/* Sandia OpenSHMEM 1.5.3: a hang in shmem_int_fcollect, shmem_team_my_pe, shmem_team_n_pes.
 * no progress for 5 s; PE 1 is stuck in shmem_int_fcollect(team={0,1,2}, dest, source, nelems=3)
 * The shared teams part the world, and their collectives mix with the world's.
 * Written by shmemtest from case team_shared/host/pes=3,world_calls=1 */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>

static int me, npes;

/* Test data is a hash of the buffer, PE and index: x_on(pe, i) is what a PE first has in x[i]. */
static uint64_t mix(uint64_t x, int shift)
{
    x *= 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xbf58476d1ce4e5b9;
    return x ^ x >> shift;
}
static uint64_t derive(uint64_t key, int salt) { return mix(key + salt + 1, 29); }
static uint64_t noise(uint64_t key, long i) { return mix((key >> 1) + i, 32); }

static const int source_at_first[][3] = { /* by PE */
    {439296808, -1853814357, -1435969607},
    {1913900441, -1993920883, -64550537},
    {-1946107236, 1062670287, 1226601106},
};

static int dest_on(int pe, long i)
{
    return (int)(noise(derive(0x7002aecf553a557d, pe), i / 2) >> i % 2 * 32);
}

static const int source_3_at_first[][3] = { /* by PE */
    {1415032926, -79194343, 1444736131},
    {741242857, -1963510759, 228149186},
    {1316734243, 625917761, 705407435},
};

static int dest_3_on(int pe, long i)
{
    return (int)(noise(derive(0x6039d0901438792c, pe), i / 2) >> i % 2 * 32);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 3);

    int *source_2 = shmem_malloc(sizeof *source_2);
    int *dest_2 = shmem_malloc(3 * sizeof *dest_2);
    int *source = shmem_malloc(3 * sizeof *source);
    int *dest = shmem_malloc(9 * sizeof *dest);
    int *source_3 = shmem_malloc(3 * sizeof *source_3);
    int *dest_3 = shmem_malloc(9 * sizeof *dest_3);
    *source_2 = me;
    for (long i = 0; i < 3; i++)
        dest_2[i] = -1;
    for (long i = 0; i < 3; i++)
        source[i] = source_at_first[me][i];
    for (long i = 0; i < 9; i++)
        dest[i] = dest_on(me, i);
    for (long i = 0; i < 3; i++)
        source_3[i] = source_3_at_first[me][i];
    for (long i = 0; i < 9; i++)
        dest_3[i] = dest_3_on(me, i);
    shmem_barrier_all();

    shmem_team_translate_pe(SHMEM_TEAM_WORLD, 0, SHMEM_TEAM_SHARED);
    shmem_team_translate_pe(SHMEM_TEAM_WORLD, 1, SHMEM_TEAM_SHARED);
    shmem_team_translate_pe(SHMEM_TEAM_WORLD, 2, SHMEM_TEAM_SHARED);
    shmem_int_fcollect(SHMEM_TEAM_WORLD, dest, source, 3);
    shmem_int_fcollect(SHMEM_TEAM_SHARED, dest_2, source_2, 1);
    shmem_int_fcollect(SHMEM_TEAM_WORLD, dest_3, source_3, 3);
    shmem_team_my_pe(SHMEM_TEAM_SHARED);
    shmem_team_n_pes(SHMEM_TEAM_SHARED);

    shmem_finalize();
    return 0;
}
