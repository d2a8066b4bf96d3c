/* Open MPI 4.1.4: a wrong result from shmem_ctx_create, shmem_ctx_destroy.
 * PE 0: the number of bytes from malloc that leaked is 15689856, expected 0
 * Rule GEN-14: What a call or an object took of memory, descriptors and threads is given back
 * once it is complete or destroyed, so that repeating it takes no more.
 * Written by shmemtest from case leak/host/pes=1,call=ctx_create */
#include <shmem.h>
#include <assert.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>

static int me, wrong;

/* What malloc and new have given out, and not got back. */
static size_t allocated_bytes(void) {
#if __GLIBC__ > 2 || __GLIBC_MINOR__ >= 33
    struct mallinfo2 now = mallinfo2();
    return now.uordblks + now.hblkhd;
#elif defined __GLIBC__
    struct mallinfo now = mallinfo();
    return (size_t)(unsigned)now.uordblks + (unsigned)now.hblkhd;
#else
    return 0;
#endif
}

static void demand(int holds, const char *what, long double value, const char *want) {
    if (!holds && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s is %.20Lg, expected %s\n", me, what, value, want);
}

static void skip(const char *reason) {
    fprintf(stderr, "SKIPPED: PE %d: nothing was tested: %s\n", me, reason);
    shmem_global_exit(77);
}

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 1);

    int64_t rounds = 2;
    shmem_ctx_t ctx = {0};
    int64_t goes_on = -1;
    int64_t last = 0;
    int64_t growth = 0;
    int64_t steady = 1;
    int64_t now = -1;
    int64_t more = -1;
    int64_t r = -1;
    int64_t r_2 = -1;
    int64_t *shown = shmem_malloc(9 * sizeof *shown);
    int64_t *scratch = shmem_malloc(sizeof *scratch);
    int64_t total = -1;
    int64_t part = -1;
    for (long i = 0; i < 9; i++) shown[i] = 107;
    *scratch = 107;

    for (long i = 0; i < 9; i++) {
        for (long j = 0; j < rounds; j++) {
            if (shmem_ctx_create(0, &ctx) != 0) skip("the library refused a context, as it may");
            shmem_ctx_destroy(ctx);
        }
        goes_on = 0;
        now = allocated_bytes();
        if (i > 0) {
            more = (uint64_t)now - last;
            r = (uint64_t)rounds * 24;
            if (more < r)
                steady = 0;
            r_2 = (uint64_t)growth + more;
            growth = (uint64_t)r_2 * steady;
        }
        last = now;
        if (growth < 4194304)
            goes_on = (uint64_t)goes_on + steady;
        if (i < 4)
            goes_on = (uint64_t)goes_on + steady;
        total = 0;
        shown[i] = goes_on;
        shmem_barrier_all();
        shmem_getmem(scratch, shown + i, 8, 0);
        part = *scratch;
        total = (uint64_t)total + part;
        if (total == 0) break;
        rounds = (uint64_t)rounds * 2;
    }

    shmem_barrier_all();
    demand(growth == 0, "the number of bytes from malloc that leaked", growth, "0");

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
