/* Open MPI 5.0.11: a wrong result from shmem_calloc. The check of `seen` fails.
 * Rule MEM-2: Allocation ends with a barrier and free begins with one. Blocks are aligned for
 * any type.
 * Written by shmemtest from case malloc_then_put/host/pes=2,call=calloc,rounds=1 */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>

static int me, npes, wrong;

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
    npes = shmem_n_pes();
    assert(npes == 2);

    long *source = shmem_malloc(sizeof *source);
    long seen = -1;
    long *block = NULL;
    *source = me == 0 ? 1000 : 1100;
    shmem_barrier_all();

    for (long i = 0; i < 1; i++) {
        block = shmem_calloc(131072, 8);
        if (block == NULL) skip("the library refused an allocation, as it may");
        shmem_long_put(block + 131071, source + i, 1, (me + 1) % npes);
        shmem_barrier_all();
        seen = block[131071];
        shmem_free(block);
    }

    shmem_barrier_all();
    expect("seen", seen, me == 0 ? 1100 : 1000);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
