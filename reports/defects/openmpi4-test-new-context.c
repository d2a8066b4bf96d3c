/* Open MPI 4.1.4: a hang in shmem_ctx_iput16.
 * Written by shmemtest from case
 * fuzz/host/pes=2,gen=1,most=9,most_rounds=2,only=0+2,plain=offset,program=478248015 */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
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

    uint16_t *source2 = shmem_malloc(17 * sizeof *source2);
    uint16_t *dest1 = shmem_malloc(25 * sizeof *dest1);
    shmem_ctx_t ctx = {0};
    int *flag = shmem_malloc(4 * sizeof *flag);
    for (long i = 0; i < 4; i++) flag[i] = 0;
    shmem_barrier_all();

    if (me == 0) {
        if (shmem_ctx_create(0, &ctx) != 0) skip("the library refused a context, as it may");
        shmem_ctx_iput16(ctx, dest1, source2, 3, 2, 9, 1);
        shmem_ctx_fence(ctx);
        shmem_ctx_int_atomic_set(ctx, flag, 1, 1);
        shmem_ctx_destroy(ctx);
    } else {
        while (shmem_int_test(flag, SHMEM_CMP_GT, 0) == 0) continue;
    }

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
