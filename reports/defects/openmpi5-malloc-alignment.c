/* Open MPI 5.0.11: a wrong result from shmem_malloc. The check of `address_mod_16` fails.
 * Rule MEM-2: Allocation ends with a barrier and free begins with one. Blocks are aligned for
 * any type.
 * Written by shmemtest from case malloc_aligned/host/pes=2 */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

static int me, wrong;

static void expect(const char *name, long i, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    shmem_global_exit(77);
}

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 2);

    int64_t address_mod_16[12] = {0};
    void *block = NULL;
    void *block_2 = NULL;
    void *block_3 = NULL;
    void *block_4 = NULL;
    void *block_5 = NULL;
    void *block_6 = NULL;
    void *block_7 = NULL;
    void *block_8 = NULL;
    void *block_9 = NULL;
    void *block_10 = NULL;
    void *block_11 = NULL;
    void *block_12 = NULL;

    block = shmem_malloc(16);
    block_2 = shmem_malloc(23);
    block_3 = shmem_malloc(30);
    block_4 = shmem_malloc(37);
    block_5 = shmem_malloc(44);
    block_6 = shmem_malloc(51);
    block_7 = shmem_malloc(58);
    block_8 = shmem_malloc(65);
    block_9 = shmem_malloc(72);
    block_10 = shmem_malloc(79);
    block_11 = shmem_malloc(86);
    block_12 = shmem_malloc(93);
    if (block == NULL) skip("the library refused an allocation, as it may");
    address_mod_16[0] = (intptr_t)block & 15;
    shmem_free(block);
    if (block_2 == NULL) skip("the library refused an allocation, as it may");
    address_mod_16[1] = (intptr_t)block_2 & 15;
    shmem_free(block_2);
    if (block_3 == NULL) skip("the library refused an allocation, as it may");
    address_mod_16[2] = (intptr_t)block_3 & 15;
    shmem_free(block_3);
    if (block_4 == NULL) skip("the library refused an allocation, as it may");
    address_mod_16[3] = (intptr_t)block_4 & 15;
    shmem_free(block_4);
    if (block_5 == NULL) skip("the library refused an allocation, as it may");
    address_mod_16[4] = (intptr_t)block_5 & 15;
    shmem_free(block_5);
    if (block_6 == NULL) skip("the library refused an allocation, as it may");
    address_mod_16[5] = (intptr_t)block_6 & 15;
    shmem_free(block_6);
    if (block_7 == NULL) skip("the library refused an allocation, as it may");
    address_mod_16[6] = (intptr_t)block_7 & 15;
    shmem_free(block_7);
    if (block_8 == NULL) skip("the library refused an allocation, as it may");
    address_mod_16[7] = (intptr_t)block_8 & 15;
    shmem_free(block_8);
    if (block_9 == NULL) skip("the library refused an allocation, as it may");
    address_mod_16[8] = (intptr_t)block_9 & 15;
    shmem_free(block_9);
    if (block_10 == NULL) skip("the library refused an allocation, as it may");
    address_mod_16[9] = (intptr_t)block_10 & 15;
    shmem_free(block_10);
    if (block_11 == NULL) skip("the library refused an allocation, as it may");
    address_mod_16[10] = (intptr_t)block_11 & 15;
    shmem_free(block_11);
    if (block_12 == NULL) skip("the library refused an allocation, as it may");
    address_mod_16[11] = (intptr_t)block_12 & 15;
    shmem_free(block_12);

    shmem_barrier_all();
    for (long i = 0; i < 12; i++) expect("address_mod_16", i, address_mod_16[i], 0);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
