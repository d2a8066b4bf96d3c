/* Sandia OpenSHMEM 1.5.3+main: a crash in shmemx_complexd_sum_inscan.
 * the launcher ended the job
 * On return each member holds the sum over those before it; for inscan, over itself too.
 * Written by shmemtest from case scan/host/pes=2,dtype=complexd */
#include <shmem.h>
#include <shmemx.h>
#include <assert.h>
#include <complex.h>
#include <stdio.h>

static int me, npes;

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 2);

    double _Complex *source = shmem_malloc(sizeof *source);
    double _Complex *dest = shmem_malloc(sizeof *dest);
    double _Complex *junk = shmem_malloc(sizeof *junk);
    *source = me == 0 ? -79527767163822.12 + 89570642789320.62 * I :
            121982341260182.38 + -164757862370118.88 * I;
    *dest = me == 0 ? -52794897861544.875 + -102682947532107.62 * I :
            -907154618541602.9 + 656109569000613.9 * I;
    *junk = me == 0 ? -223598744947361.12 + 902404461139123.4 * I :
            1119764115301564.6 + -1040449929944459.9 * I;
    shmem_barrier_all();

    shmem_team_sync(SHMEM_TEAM_WORLD);
    shmemx_complexd_sum_inscan(SHMEM_TEAM_WORLD, dest, source, 1);
    *source = *junk;

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
