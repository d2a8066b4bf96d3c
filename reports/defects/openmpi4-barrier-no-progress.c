/* Open MPI 4.1.4: a hang in shmem_barrier_all.
 * Written by shmemtest from case barrier_all/host/pes=4,late=nobody,memory=static,payload=4099 */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

static int me;

/* Test data is a hash of the buffer, PE and index: x_on(pe, i) is what a PE first has in x[i]. */
static uint64_t mix(uint64_t x, int shift) {
    x *= 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xbf58476d1ce4e5b9;
    return x ^ x >> shift;
}
static uint64_t derive(uint64_t key, int salt) { return mix(key + salt + 1, 29); }
static uint64_t noise(uint64_t key, long i) { return mix((key >> 1) + i, 32); }

static unsigned char source_on(int pe, long i) {
    return (unsigned char)(noise(derive(0xe6b48731711abb1f, pe), i / 8) >> i % 8 * 8);
}

static unsigned char dest_on(int pe, long i) {
    return (unsigned char)(noise(derive(0x6939ff1b933e3d3d, pe), i / 8) >> i % 8 * 8);
}

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 4);

    unsigned char *source = shmem_malloc(24594 * sizeof *source);
    static unsigned char dest[98376];
    for (long i = 0; i < 24594; i++) source[i] = source_on(me, i);
    for (long i = 0; i < 98376; i++) dest[i] = dest_on(me, i);
    shmem_barrier_all();

    for (long i = 0; i < 6; i++) {
        shmem_putmem(dest + i * 4099 + me * 24594, source + i * 4099, 4099, 0);
        shmem_putmem(dest + i * 4099 + me * 24594, source + i * 4099, 4099, 1);
        shmem_putmem(dest + i * 4099 + me * 24594, source + i * 4099, 4099, 2);
        shmem_putmem(dest + i * 4099 + me * 24594, source + i * 4099, 4099, 3);
        shmem_barrier_all();
    }

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return 0;
}
