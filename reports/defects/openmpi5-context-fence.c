/* Open MPI 5.0.11: a hang in shmem_ctx_fence.
 * Written by shmemtest from case fuzz/host/pes=1,gen=2,only=19-20,program=555845992 */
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
    assert(shmem_n_pes() == 1);

    static unsigned int dest13;
    shmem_ctx_t ctx = {0};
    dest13 = 0xe45bcca;

    if (shmem_ctx_create(SHMEM_CTX_SERIALIZED, &ctx) != 0)
        skip("the library refused a context, as it may");
    shmem_ctx_uint_atomic_and(ctx, &dest13, 0, 0);
    shmem_ctx_fence(ctx);
    shmem_ctx_uint_atomic_or(ctx, &dest13, 0x4fd675b4, 0);
    shmem_ctx_destroy(ctx);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
