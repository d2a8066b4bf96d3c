/* Sandia OpenSHMEM 1.5.3: a wrong result from shmem_barrier_all.
 * PE 2: seen[row 0, column 223192] is 0xab, expected 0x59 (822195 of 6291474 wrong); it had not
 * been written yet: that is the initial dest[6514666]
 * Rule ORD-6: A barrier completes the default context, and nobody leaves it before all have
 * entered.
 * Written by shmemtest from case barrier_all/host/pes=3,payload=1048579 */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int me, npes, wrong;

static void expect(const char *name, long i, unsigned long long got, unsigned long long want)
{
    if (got != want && wrong++ < 8)
        fprintf(stderr, "PE %d: %s[%ld] is %#llx, expected %#llx\n", me, name, i, got, want);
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

static unsigned char source_on(int pe, long i)
{
    return (unsigned char)(noise(derive(0xce0855fbbe281db0, pe), i / 8) >> i % 8 * 8);
}

static unsigned char dest_on(int pe, long i)
{
    return (unsigned char)(noise(derive(0xdce5c1a8ba167f1b, pe), i / 8) >> i % 8 * 8);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 3);

    unsigned char *source = shmem_malloc(6291474 * sizeof *source);
    unsigned char *dest = shmem_malloc(18874422 * sizeof *dest);
    unsigned char *seen = calloc(1, 18874422 * sizeof *seen);
    int64_t r = -1;
    int64_t r_2 = -1;
    for (long i = 0; i < 6291474; i++)
        source[i] = source_on(me, i);
    for (long i = 0; i < 18874422; i++)
        dest[i] = dest_on(me, i);
    shmem_barrier_all();

    for (long i = 0; i < 6; i++) {
        r = i + 0;
        r_2 = (uint64_t)r % 3;
        if (r_2 == me)
            usleep(500);
        shmem_putmem(dest + i * 1048579 + me * 6291474, source + i * 1048579, 1048579, 0);
        shmem_putmem(dest + i * 1048579 + me * 6291474, source + i * 1048579, 1048579, 1);
        shmem_putmem(dest + i * 1048579 + me * 6291474, source + i * 1048579, 1048579, 2);
        shmem_barrier_all();
        memcpy(seen + i * 1048579, dest + i * 1048579, 1048579);
        memcpy(seen + i * 1048579 + 6291474, dest + i * 1048579 + 6291474, 1048579);
        memcpy(seen + i * 1048579 + 12582948, dest + i * 1048579 + 12582948, 1048579);
    }

    shmem_barrier_all();
    for (long i = 0; i < 6291474; i++)
        expect("seen", i, seen[i], source_on(0, i));
    for (long i = 0; i < 6291474; i++)
        expect("seen", i + 6291474, seen[i + 6291474], source_on(1, i));
    for (long i = 0; i < 6291474; i++)
        expect("seen", i + 12582948, seen[i + 12582948], source_on(2, i));

    shmem_finalize();
    return wrong != 0;
}
