/* The hand-written counterpart of `shmemtest bench put` and `bench broadcast`, on two PEs.
 * Arguments: put|broadcast BYTES ITERATIONS. Prints the median sample, in microseconds a call. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SAMPLES 9

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    int put = !strcmp(argv[1], "put");
    size_t bytes = atol(argv[2]);
    long iterations = atol(argv[3]);
    shmem_init();
    int me = shmem_my_pe();
    char *source = shmem_align(128, bytes + 256), *dest = shmem_align(128, bytes + 256);
    long *psync = shmem_align(128, 2 * 128 * sizeof(long));
    double *samples = shmem_calloc(SAMPLES + 1, sizeof(double));
    for (size_t i = 0; i < bytes; i++)
        source[i] = rand(), dest[i] = rand();
    for (int i = 0; i < 2 * 128; i++)
        psync[i] = SHMEM_SYNC_VALUE;

    for (int sample = 0; sample <= SAMPLES; sample++) {
        shmem_barrier_all();
        double start = now_us();
        if (put && me == 0)
            for (long i = 0; i < iterations; i++) {
                shmem_putmem(dest, source, bytes, 1);
                shmem_quiet();
            }
        else if (!put)
            for (long i = 0; i < iterations; i++) {
                shmem_sync(0, 0, 2, psync);
                shmem_broadcast32(dest, source, bytes / 4, 0, 0, 0, 2, psync + 128);
            }
        samples[sample] = (now_us() - start) / iterations;
    }
    shmem_barrier_all();
    if (me == 0) {
        for (int sample = 1; sample <= SAMPLES; sample++) {
            double other = shmem_double_g(&samples[sample], 1);
            samples[sample] = other > samples[sample] ? other : samples[sample];
        }
        qsort(samples + 1, SAMPLES, sizeof(double), ascending);
        printf("%g\n", samples[1 + SAMPLES / 2]);
    }
    shmem_finalize();
    return 0;
}
