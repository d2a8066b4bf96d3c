/* Sandia OpenSHMEM 1.5.3+main: a wrong result from shmem_uint32_max_reduce.
 * The check of `seen_dest` fails.
 * Rule RED-1: A reduction gives every member the element-wise result over all members.
 * Written by shmemtest from case reduce/host/pes=2,dtype=uint32,op=max */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

static int me, wrong;

static void expect(const char *name, unsigned long long got, unsigned long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %#llx, expected %#llx\n", me, name, got, want);
}

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 2);

    uint32_t *source = shmem_malloc(sizeof *source);
    uint32_t *dest = shmem_malloc(sizeof *dest);
    uint32_t *junk = shmem_malloc(sizeof *junk);
    uint32_t seen_dest = -1;
    *source = me == 0 ? 0xcb13cffc : 0x4fdc8c80;
    *dest = me == 0 ? 0xc303fa30 : 0xcf1afc9;
    *junk = me == 0 ? 0x70d62d60 : 0x7607d526;
    shmem_barrier_all();

    shmem_team_sync(SHMEM_TEAM_WORLD);
    shmem_uint32_max_reduce(SHMEM_TEAM_WORLD, dest, source, 1);
    *source = *junk;
    seen_dest = *dest;

    shmem_barrier_all();
    expect("seen_dest", seen_dest, 0xcb13cffc);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
