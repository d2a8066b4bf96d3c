/* Sandia OpenSHMEM 1.5.3+main: a crash in shmemx_complexd_sum_inscan.
 * the launcher ended the job; PE 0 was in shmemx_complexd_sum_inscan(team={0,1}, dest, source,
 * nelems=1)
 * Written by shmemtest from case scan/host/pes=2,dtype=complexd */
#include <shmem.h>
#include <shmemx.h>
#include <assert.h>
#include <complex.h>
#include <stdio.h>

static int me;

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 2);

    double _Complex *source = shmem_malloc(sizeof *source);
    double _Complex *dest = shmem_malloc(sizeof *dest);
    *source = me == 0 ? 1000.0 + 0.0 * I : 1100.0 + 0.0 * I;
    shmem_barrier_all();

    shmem_team_sync(SHMEM_TEAM_WORLD);
    shmemx_complexd_sum_inscan(SHMEM_TEAM_WORLD, dest, source, 1);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
