/* Sandia OpenSHMEM 1.5.3+main: a wrong result from shmemx_int_sum_inscan.
 * The check of `seen_dest` fails.
 * Rule RED-5: An inclusive scan gives member i the sum over members 0 to i. An exclusive one
 * stops at i - 1, and gives member 0 zeros.
 * Written by shmemtest from case scan/host/pes=3,team=tail */
#include <shmem.h>
#include <shmemx.h>
#include <assert.h>
#include <stdio.h>

static int me, wrong;

static void expect(const char *name, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %lld, expected %lld\n", me, name, got, want);
}

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    shmem_global_exit(77);
}

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 3);

    shmem_team_t team = {0};
    int *source = shmem_malloc(sizeof *source);
    int *dest = shmem_malloc(sizeof *dest);
    int *junk = shmem_malloc(sizeof *junk);
    int seen_dest = -1;
    *source = me * 100 + 1000;
    *dest = me * 100 + 2000;
    *junk = me * 100 + 3000;
    shmem_barrier_all();

    if (shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, 2, NULL, 0, &team) != 0)
        skip("the library refused a team, as it may");

    if (me != 0) {
        shmem_team_sync(team);
        shmemx_int_sum_inscan(team, dest, source, 1);
        *source = *junk;
        seen_dest = *dest;
    }

    shmem_barrier_all();
    if (me == 2)
        expect("seen_dest", seen_dest, 2300);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
