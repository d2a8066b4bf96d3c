/* Sandia OpenSHMEM 1.5.3: a wrong result from shmem_uint32_or_reduce.
 * PE 0: dest[851269] is 1952924172, expected 1850048416 (197310 of 1048579 wrong); it arrived
 * only later
 * Rule RED-1: A reduction gives every member the element-wise result over all members.
 * Written by shmemtest from case
 * reduce/host/pes=1,count=1048579,dest_offset=1,dtype=uint32,memory=static,op=or,source_offset=3,team=last */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int me, npes, wrong;

static void expect(const char *name, long i, unsigned long long got, unsigned long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s[%ld] is %#llx, expected %#llx\n", me, name, i, got, want);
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

static uint32_t source_on(int pe, long i)
{
    const uint64_t key = 0x2131f17fd2910120, own = derive(key, pe);
    return (uint32_t)(noise(own, i / 2) >> i % 2 * 32);
}

static uint32_t dest_on(int pe, long i)
{
    return (uint32_t)(noise(derive(0x6f935fd388718b9e, pe), i / 2) >> i % 2 * 32);
}

static uint32_t junk_on(int pe, long i)
{
    return (uint32_t)(noise(derive(0x7c68b54f47299ecd, pe), i / 2) >> i % 2 * 32);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 1);

    shmem_team_t team = {0};
    static uint32_t source[1048582];
    static uint32_t dest[1048580];
    uint32_t *junk = shmem_malloc(4096 * sizeof *junk);
    uint32_t *seen_dest = calloc(1, 1048579 * sizeof *seen_dest);

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 47; attempt++) {
        for (long i = 0; i < 1048582; i++)
            source[i] = source_on(0, i);
        for (long i = 0; i < 1048580; i++)
            dest[i] = dest_on(0, i);
        for (long i = 0; i < 4096; i++)
            junk[i] = junk_on(0, i);
        shmem_barrier_all();

        if (shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &team) != 0)
            skip("the library refused a team, as it may");

        shmem_team_sync(team);
        shmem_uint32_or_reduce(team, dest + 1, source + 3, 1048579);
        memcpy(source + 1044486, junk, 4096 * sizeof(uint32_t));
        memcpy(seen_dest, dest + 1, 1048579 * sizeof(uint32_t));

        shmem_team_destroy(team);

        shmem_barrier_all();
        for (long i = 0; i < 1048579; i++)
            expect("seen_dest", i, seen_dest[i], source_on(0, i + 3));
        for (long i = 0; i < 1048579; i++)
            expect("dest", i + 1, dest[i + 1], source_on(0, i + 3));
    }

    shmem_finalize();
    return wrong != 0;
}
