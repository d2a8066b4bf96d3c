/* Open MPI 4.1.4: a wrong result from shmem_uint64_test. The check of `test_gt` fails.
 * Rule WAIT-1: Wait and test apply their comparison to the variable's own type. Wait returns
 * only once it holds; test gives 1 or 0 at once.
 * Written by shmemtest from case test/host/pes=2,comparisons=3,dtype=uint64 */
#include <shmem.h>
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

static int me, wrong;

static void expect(const char *name, long i, long long got, long long want) {
    if (got != want && wrong++ < 8)
        fprintf(stderr, "WRONG: PE %d: %s[%ld] is %lld, expected %lld\n", me, name, i, got, want);
}

static const int64_t expected[] = {1, 1, 1, 0, 0};
static const uint64_t ivar_eq_at_first[] = {0xc5088f3786510471, 0x45088f3786510471,
        0xc5088f3686510471, 0xc5088f3786510472, 0xc5088f3786510470};
static const uint64_t ivar_ne_at_first[] = {0xc18dd15ae889ed1d, 0x418dd15be889ed1d,
        0x418dd15ae889ed1e, 0x418dd15ae889ed1c, 0x418dd15ae889ed1d};
static const uint64_t ivar_gt_at_first[] = {0xfcc1a9bc5b1d6711, 0x7cc1a9bd5b1d6711,
        0x7cc1a9bc5b1d6712, 0x7cc1a9bc5b1d6710, 0x7cc1a9bc5b1d6711};
static const uint64_t tested_at_first[] = {0xfcc1a9bc5b1d6711, 0x7cc1a9bd5b1d6711,
        0x7cc1a9bc5b1d6712, 0x7cc1a9bc5b1d6710, 0x7cc1a9bc5b1d6711};

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    assert(shmem_n_pes() == 2);

    uint64_t *ivar_eq = shmem_malloc(5 * sizeof *ivar_eq);
    uint64_t *met = shmem_malloc(sizeof *met);
    uint64_t *ivar_ne = shmem_malloc(5 * sizeof *ivar_ne);
    uint64_t *met_2 = shmem_malloc(sizeof *met_2);
    uint64_t *ivar_gt = shmem_malloc(5 * sizeof *ivar_gt);
    uint64_t *tested = shmem_malloc(5 * sizeof *tested);
    int test_gt[5] = {0};
    uint64_t *met_3 = shmem_malloc(sizeof *met_3);
    for (long i = 0; i < 5; i++) ivar_eq[i] = ivar_eq_at_first[i];
    *met = 0xc5088f3786510471;
    for (long i = 0; i < 5; i++) ivar_ne[i] = ivar_ne_at_first[i];
    *met_2 = 0xc18dd15ae889ed1d;
    for (long i = 0; i < 5; i++) ivar_gt[i] = ivar_gt_at_first[i];
    for (long i = 0; i < 5; i++) tested[i] = tested_at_first[i];
    *met_3 = 0xfcc1a9bc5b1d6711;

    shmem_barrier_all();

    if (me == 0) {
        if (shmem_uint64_test(met, SHMEM_CMP_EQ, 0xc5088f3786510471) != 0) {
            while (shmem_uint64_test(ivar_eq + 4, SHMEM_CMP_EQ, 0xc5088f3786510471) == 0) continue;
        }
        if (shmem_uint64_test(met_2, SHMEM_CMP_NE, 0x418dd15ae889ed1d) != 0) {
            while (shmem_uint64_test(ivar_ne + 4, SHMEM_CMP_NE, 0x418dd15ae889ed1d) == 0) continue;
        }
        test_gt[0] = shmem_uint64_test(tested, SHMEM_CMP_GT, 0x7cc1a9bc5b1d6711);
        test_gt[1] = shmem_uint64_test(tested + 1, SHMEM_CMP_GT, 0x7cc1a9bc5b1d6711);
        test_gt[2] = shmem_uint64_test(tested + 2, SHMEM_CMP_GT, 0x7cc1a9bc5b1d6711);
        test_gt[3] = shmem_uint64_test(tested + 3, SHMEM_CMP_GT, 0x7cc1a9bc5b1d6711);
        test_gt[4] = shmem_uint64_test(tested + 4, SHMEM_CMP_GT, 0x7cc1a9bc5b1d6711);
        if (shmem_uint64_test(met_3, SHMEM_CMP_GT, 0x7cc1a9bc5b1d6711) != 0) {
            while (shmem_uint64_test(ivar_gt + 4, SHMEM_CMP_GT, 0x7cc1a9bc5b1d6711) == 0) continue;
        }
    } else {
        usleep(500);
        shmem_ulong_atomic_set((unsigned long *)(ivar_eq + 4), 0xc5088f3786510471, 0);
        shmem_quiet();
        usleep(500);
        shmem_ulong_atomic_set((unsigned long *)(ivar_ne + 4), 0xc18dd15ae889ed1d, 0);
        shmem_quiet();
        usleep(500);
        shmem_ulong_atomic_set((unsigned long *)(ivar_gt + 4), 0xfcc1a9bc5b1d6711, 0);
        shmem_quiet();
    }

    shmem_barrier_all();
    if (me == 0)
        for (long i = 0; i < 5; i++) expect("test_gt", i, test_gt[i], expected[i]);

    shmem_finalize();
    fprintf(stderr, "FINISHED: one PE\n");
    return wrong != 0;
}
