/* Sandia OpenSHMEM 1.5.3+main: a hang in shmem_int_fcollect.
 * Written by shmemtest from case split_then_gather/host/pes=3,child=tail,parent=tail */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

static int me;

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    shmem_global_exit(77);
}

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 3);

    shmem_team_t team = {0};
    shmem_team_t team_2 = {0};
    int *source_2 = shmem_malloc(3 * sizeof *source_2);
    int *dest_2 = shmem_malloc(3 * sizeof *dest_2);
    int *source = shmem_malloc(3 * sizeof *source);
    int *dest = shmem_malloc(6 * sizeof *dest);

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
    if (me == 2)
        shmem_team_destroy(team_2);
    if (me != 0)
        shmem_team_destroy(team);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
