/* Open MPI 5.0.11: a hang in shmem_clear_lock, shmem_set_lock, shmem_test_lock.
 * no progress for 5 s; PE 0 is stuck in shmem_test_lock(lock)
 * A PE that waits or polls for a held lock gets it once the holder lets go, and no sooner.
 * Written by shmemtest from case lock_handover/host/pes=2,call=test_lock,remote=static */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <unistd.h>

static int me, npes;

/* Test data is a hash of the buffer, PE and index: x_on(pe, i) is what a PE first has in x[i]. */
static uint64_t mix(uint64_t x, int shift)
{
    x *= 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xbf58476d1ce4e5b9;
    return x ^ x >> shift;
}
static uint64_t derive(uint64_t key, int salt) { return mix(key + salt + 1, 29); }
static uint64_t noise(uint64_t key, long i) { return mix((key >> 1) + i, 32); }

static long source_on(int pe, long i)
{
    return (long)noise(derive(0x6fd5488ebdda18c, pe), i);
}

static long dest_on(int pe, long i)
{
    return (long)noise(derive(0x2f4fbe8e1e322c05, pe), i);
}

static long source_2_on(int pe, long i)
{
    return (long)noise(derive(0x77ae0ee46d8db982, pe), i);
}

static long dest_2_on(int pe, long i)
{
    return (long)noise(derive(0x749a3256970ea1e9, pe), i);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 2);

    static long lock;
    long *source = shmem_malloc(9 * sizeof *source);
    long *dest = shmem_malloc(9 * sizeof *dest);
    long *source_2 = shmem_malloc(9 * sizeof *source_2);
    long *dest_2 = shmem_malloc(9 * sizeof *dest_2);
    lock = 0;
    for (long i = 0; i < 9; i++)
        source[i] = source_on(me, i);
    for (long i = 0; i < 9; i++)
        dest[i] = dest_on(me, i);
    for (long i = 0; i < 9; i++)
        source_2[i] = source_2_on(me, i);
    for (long i = 0; i < 9; i++)
        dest_2[i] = dest_2_on(me, i);
    shmem_barrier_all();

    if (me == 0) {
        shmem_set_lock(&lock);
        shmem_barrier_all();
        usleep(2000);
        shmem_long_put(dest, source, 9, 1);
        shmem_quiet();
        shmem_clear_lock(&lock);
        shmem_barrier_all();
    }
    shmem_barrier_all();
    while (shmem_test_lock(&lock) != 0)
        continue;
    shmem_clear_lock(&lock);
    shmem_barrier_all();
    if (me == 1) {
        shmem_set_lock(&lock);
        shmem_barrier_all();
        usleep(2000);
        shmem_long_put(dest_2, source_2, 9, 0);
        shmem_quiet();
        shmem_clear_lock(&lock);
        shmem_barrier_all();
    }

    shmem_finalize();
    return 0;
}
