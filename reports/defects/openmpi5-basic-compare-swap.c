/* Open MPI 5.0.11: a wrong result from shmem_ulong_atomic_compare_swap.
 * no order of the 16 updates fits: 1 was found 2 times, the final value included, but written 1
 * time (1 value too many in all)
 * Rule AMO-1: Concurrent atomics of one type on one location exclude each other.
 * Written by shmemtest from case atomic_contention/host/pes=2,op=compare_swap */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static int me, npes, wrong;

static void demand(int holds, const char *what, long double value, const char *want) {
    if (!holds && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %.20Lg, expected %s\n", me, what, value, want);
}

static int ascending(const void *a, const void *b) {
    const long double *x = (const long double *)a, *y = (const long double *)b;
    return (*x > *y) - (*x < *y);
}

/* Each update found one value in a word on PE `home`, and left another. If they took effect one
 * after another, the values found, with the last, are the values left, with the first. */
static void demand_serial(const long double *found, const long double *left, long count, int home,
        long double first, long double last) {
    const long total = npes * count + 1;
    long double *all_found = (long double *)malloc(total * sizeof first);
    long double *all_left = (long double *)malloc(total * sizeof first);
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
        for (long i = 0; i < total; i++) unexplained += all_found[i] != all_left[i];
        demand(!unexplained, "the number of updates that fit no order", unexplained, "0");
    }
    free(all_found);
    free(all_left);
}

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    assert(npes == 2);

    unsigned long *target = shmem_malloc(sizeof *target);
    unsigned long fetched[8] = {0};
    unsigned long r;
    unsigned long r_2;
    unsigned long r_3;

    /* It depends on timing, so try many times. */
    for (int attempt = 0; attempt < 9000; attempt++) {
        *target = 0;
        r = 0;
        r_2 = 0;
        r_3 = 0;

        shmem_barrier_all();

        for (long i = 0; i < 8; i++) {
            for (;;) {
                r_2 = (uint64_t)r + 1;
                r_3 = shmem_ulong_atomic_compare_swap(target, r, r_2, 0);
                if (r_3 == r) break;
                r = (uint64_t)r_3 + 0;
            }
            fetched[i] = (uint64_t)r_3 + 0;
            r = (uint64_t)r_2 + 0;
        }
        shmem_quiet();

        shmem_barrier_all();
        static long double found[8], left[8];
        for (long i = 0; i < 8; i++) {
            found[i] = fetched[i];
            left[i] = (unsigned long)(fetched[i] + 1);
        }
        demand_serial(found, left, 8, 0, 0, *target);
    }

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
