/* Open MPI 5.0.11: a wrong result from shmem_calloc. The check of `block` fails.
 * Rule MEM-3: Allocating nothing, or more than there is, gives null. Freeing null does nothing.
 * Written by shmemtest from case malloc_too_much/host/pes=1,ask=product,call=calloc */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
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
    assert(shmem_n_pes() == 1);

    unsigned char *source = shmem_malloc(64 * sizeof *source);
    void *block = NULL;
    unsigned char *block_2 = NULL;

    if (shmem_malloc(64) == NULL) skip("the library refused an allocation, as it may");
    block = shmem_calloc(2305843009213693953, 8);
    block_2 = shmem_malloc(64);
    if (block_2 == NULL) skip("the library refused an allocation, as it may");
    shmem_putmem(block_2, source, 64, 0);
    shmem_barrier_all();

    expect("block", (intptr_t)block, 0);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
