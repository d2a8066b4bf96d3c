/* Open MPI 5.0.11: a wrong result from shmem_calloc, shmem_malloc.
 * PE 0: block is 140209326917024, expected 0; it is in no PE's initial data
 * Rule MEM-3: Allocating nothing, or more than there is, gives null. Freeing null does nothing.
 * Written by shmemtest from case malloc_too_much/host/pes=1,ask=product,call=calloc */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static int me, npes, wrong;

static void expect(const char *name, long long got, long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s is %lld, expected %lld\n", me, name, got, want);
}

static void skip(const char *reason)
{
    fprintf(stderr, "PE %d: nothing was tested: %s\n", me, reason);
    shmem_global_exit(0);
}

/* Test data is a hash of the buffer, PE and index: x_on(pe, i) is what a PE first has in x[i]. */
static uint64_t mix(uint64_t x, int shift)
{
    x *= 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xbf58476d1ce4e5b9;
    return x ^ x >> shift;
}
static uint64_t derive(uint64_t key, int salt) { return mix(key + salt + 1, 29); }
static uint64_t noise(uint64_t key, long i) { return mix((key >> 1) + i, 32); }

static unsigned char contents_on(int pe, long i)
{
    return (unsigned char)(noise(derive(0x87fa99b047d4227a, pe), i / 8) >> i % 8 * 8);
}

static unsigned char source_on(int pe, long i)
{
    return (unsigned char)(noise(derive(0x63fa0a03151f8ceb, pe), i / 8) >> i % 8 * 8);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 1);

    unsigned char *contents = shmem_malloc(64 * sizeof *contents);
    unsigned char *source = shmem_malloc(64 * sizeof *source);
    unsigned char *block = NULL;
    void *block_2 = NULL;
    unsigned char *block_3 = NULL;
    for (long i = 0; i < 64; i++)
        contents[i] = contents_on(0, i);
    for (long i = 0; i < 64; i++)
        source[i] = source_on(0, i);
    shmem_barrier_all();

    block = shmem_malloc(64);
    if (block == NULL)
        skip("the library refused an allocation, as it may");
    memcpy(block, contents, 64);
    block_2 = shmem_calloc(2305843009213693953, 8);
    block_3 = shmem_malloc(64);
    if (block_3 == NULL)
        skip("the library refused an allocation, as it may");
    shmem_putmem(block_3, source, 64, 0);
    shmem_barrier_all();
    shmem_free(block_3);
    if (block_2 == NULL)
        shmem_free(block);

    shmem_barrier_all();
    expect("block_2", (intptr_t)block_2, 0);

    shmem_finalize();
    return wrong != 0;
}
