/* Sandia OpenSHMEM 1.5.3+main: a hang in shmem_ctx_long_get_nbi.
 * Written by shmemtest from case flood/host/pes=2,call=get_nbi,ctx=created,rounds=2048 */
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
    assert(shmem_n_pes() == 2);

    shmem_ctx_t ctx = {0};
    long *local = shmem_malloc(4096 * sizeof *local);
    long *remote = shmem_malloc(4096 * sizeof *remote);

    shmem_barrier_all();

    if (shmem_ctx_create(0, &ctx) != 0) skip("the library refused a context, as it may");
    for (long i = 0; i < 2048; i++) {
        shmem_ctx_long_get_nbi(ctx, local + i, remote + i + me * 2048, 1, 0);
        shmem_ctx_long_get_nbi(ctx, local + i + 2048, remote + i + me * 2048, 1, 1);
    }
    shmem_ctx_quiet(ctx);
    shmem_ctx_destroy(ctx);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
