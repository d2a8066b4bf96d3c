/* Open MPI 5.0.11: a wrong result from shmem_clear_lock, shmem_set_lock.
 * no order of the 12 updates fits: 5 was found 2 times, the final value included, but written 1
 * times; 1 findings are unexplained
 * Rule LOCK-3: clear_lock completes the default context before it releases the lock.
 * Written by shmemtest from case lock/host/pes=3,remote=static */
#include <shmem.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

static int me, npes, wrong;

static void demand(int holds, const char *what, long double value, const char *want)
{
    if (!holds && wrong++ < 8)
        fprintf(stderr, "PE %d: %s is %.20Lg, expected %s\n", me, what, value, want);
}

static int ascending(const void *a, const void *b)
{
    const long double *x = a, *y = b;
    return (*x > *y) - (*x < *y);
}

/* Each update found one value in a word on PE `home`, and left another. If they took effect one
 * after another, the values found, with the last, are the values left, with the first. */
static void demand_serial(const long double *found, const long double *left, long count, int home,
        long double first, long double last)
{
    const long total = npes * count + 1;
    long double *all_found = malloc(total * sizeof first), *all_left = malloc(total * sizeof first);
    shmem_barrier_all();
    for (int pe = 0; me == home && pe < npes; pe++) {
        shmem_getmem(all_found + pe * count, found, count * sizeof first, pe);
        shmem_getmem(all_left + pe * count, left, count * sizeof first, pe);
    }
    shmem_barrier_all();
    if (me == home) {
        all_found[total - 1] = last;
        all_left[total - 1] = first;
        qsort(all_found, total, sizeof first, ascending);
        qsort(all_left, total, sizeof first, ascending);
        long unexplained = 0;
        for (long i = 0; i < total; i++)
            unexplained += all_found[i] != all_left[i];
        demand(!unexplained, "the number of updates that fit no order", unexplained, "0");
    }
    free(all_found);
    free(all_left);
}

int main(void)
{
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 3);

    static long lock;
    long *counter = shmem_malloc(sizeof *counter);
    long count[4] = {0};
    long r = -1;
    lock = 0;

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 20; attempt++) {
        *counter = 0;

        shmem_barrier_all();

        for (long i = 0; i < 4; i++) {
            shmem_set_lock(&lock);
            count[i] = shmem_long_g(counter, 2);
            r = count[i] + 1;
            shmem_long_p(counter, r, 2);
            shmem_clear_lock(&lock);
        }

        shmem_barrier_all();
        static long double found[4], left[4];
        for (long i = 0; i < 4; i++) {
            found[i] = count[i];
            left[i] = (long)(count[i] + 1);
        }
        demand_serial(found, left, 4, 2, 0, *counter);
    }

    shmem_finalize();
    return wrong != 0;
}
