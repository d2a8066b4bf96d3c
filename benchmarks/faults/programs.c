/* For each fault, a legal program that shows it: `programs NAME`. A PE that sees wrong data
 * prints WRONG, and every PE that reaches the end prints DONE. */
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { BYTES = 1 << 17 };
static int me, pes;
static char *a, *b; /* symmetric: `a` holds 1 + its PE's number in every byte, and `b` zeros */
static long *flag, *sync_array;
static long double work[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 8];

#define EXPECT(on, holds) if ((on) && !(holds)) printf("WRONG on PE %d: %s\n", me, #holds)
#define AS(T, buffer) ((T *)(buffer))
#define EVERYONE 0, 0, pes

static void third_keeps_operand(void)
{
    AS(long double, a)[0] = me + 1;
    shmem_barrier_all();
    shmem_longdouble_sum_to_all((void *)b, (void *)a, 1, EVERYONE, work, sync_array);
    EXPECT(1, AS(long double, b)[0] == 6);
}

static void short_put_loses_tail(void)
{
    if (me == 0)
        shmem_short_put(AS(short, b) + 1, AS(short, a), 2, 1);
    shmem_barrier_all();
    EXPECT(me == 1, b[5] == 1);
}

static void own_iget_one_stride(void)
{
    AS(double, a)[2] = 7;
    shmem_double_iget(AS(double, b), AS(double, a), 1, 2, 2, me);
    EXPECT(1, AS(double, b)[1] == 7);
}

static void fetch_inc_in_two_steps(void)
{
    for (int i = 0; i < 1000; i++)
        shmem_int64_atomic_fetch_inc(AS(int64_t, b), 0);
    shmem_barrier_all();
    EXPECT(me == 0, AS(int64_t, b)[0] == 2000);
}

static void iput_passes_fence(void)
{
    if (me == 0) {
        shmem_iput32(b, a, 2, 1, 2, 1);
        shmem_fence();
        shmem_char_p(b, 9, 1);
    }
    shmem_barrier_all();
    EXPECT(me == 1, b[0] == 9);
}

static void get_length_wraps(void)
{
    shmem_uint16_get((void *)b, (void *)a, 40000, 1);
    EXPECT(1, b[79999] == 2);
}

static void skewed_get_skips_head(void)
{
    shmem_getmem(b, a + 1, 700, 1);
    EXPECT(1, b[0] == 2);
}

static void medium_put_reads_late(void)
{
    if (me == 0) {
        shmem_putmem(b, a, 20000, 1);
        a[0] = 9;
    }
    shmem_barrier_all();
    EXPECT(me == 1, b[0] == 1);
}

static void vector_max_is_unsigned(void)
{
    AS(int, a)[0] = me ? 5 : -5;
    shmem_barrier_all();
    shmem_int_max_to_all(AS(int, b), AS(int, a), 8, EVERYONE, (void *)work, sync_array);
    EXPECT(1, AS(int, b)[0] == 5);
}

static void vector_iput_fills_gaps(void)
{
    if (me == 0)
        shmem_int_iput(AS(int, b), AS(int, a), 2, 1, 4, 1);
    shmem_barrier_all();
    EXPECT(me == 1, AS(int, b)[1] == 0);
}

static void inner_node_sends_own(void)
{
    shmem_broadcast32(b, a, 1, 1, EVERYONE, sync_array);
    EXPECT(me != 1, b[0] == 2);
}

static void doubling_swaps_extras(void)
{
    shmem_fcollect32(b, a, 1, EVERYONE, sync_array);
    EXPECT(1, b[4 * 4] == 5);
}

static void barrier_one_round_short(void)
{
    if (me == 4) {
        usleep(500000);
        shmem_char_p(b, 9, 0);
    }
    shmem_barrier(EVERYONE, sync_array);
    EXPECT(me == 0, b[0] == 9);
}

static void late_set_rotates(void)
{
    if (me % 2)
        shmem_alltoall32(b, a, 1, 1, 1, 2, sync_array);
    EXPECT(me % 2, b[0] == 2);
}

static void merged_with_last_put(void)
{
    if (me == 0) {
        shmem_putmem(b, a, 8, 1);
        shmem_putmem(b + 8, a, 8, 2);
    }
    shmem_barrier_all();
    EXPECT(me == 2, b[8] == 1);
}

static void staged_source_resent(void)
{
    if (me == 0) {
        shmem_putmem(b, a, 8, 1);
        a[0] = 9;
        shmem_putmem(b, a, 8, 2);
    }
    shmem_barrier_all();
    EXPECT(me == 2, b[0] == 9);
}

static void get_outlives_put_nbi(void)
{
    if (me == 0) {
        EXPECT(1, shmem_char_g(b, 1) == 0);
        shmem_putmem_nbi(b, a, 1, 1);
        shmem_quiet();
        EXPECT(1, shmem_char_g(b, 1) == 1);
    }
}

static void fence_knows_last_pe(void)
{
    if (me == 0) {
        shmem_putmem_nbi(b, a, 8, 1);
        shmem_putmem_nbi(b, a, 8, 2);
        shmem_fence();
        shmem_char_p(b, 9, 1);
    }
    shmem_barrier_all();
    EXPECT(me == 1, b[0] == 9);
}

static void calloc_trusts_freed(void)
{
    shmem_free(memset(shmem_malloc(256), 9, 256));
    char *block = shmem_calloc(256, 1);
    EXPECT(1, block[100] == 0);
}

static void hole_too_small(void)
{
    char *older = shmem_malloc(256), *newer = memset(shmem_malloc(256), 1, 256);
    shmem_free(older);
    memset(shmem_malloc(400), 2, 400);
    EXPECT(1, newer[64] == 1);
}

static void older_context_drops(void)
{
    shmem_ctx_t older, newer;
    if (shmem_ctx_create(0, &older) || shmem_ctx_create(0, &newer))
        shmem_global_exit(2);
    if (me == 0)
        shmem_ctx_putmem_nbi(older, b, a, 8, 1);
    shmem_ctx_destroy(older);
    shmem_ctx_destroy(newer);
    shmem_barrier_all();
    EXPECT(me == 1, b[0] == 1);
}

static void locks_are_a_stack(void)
{
    long *outer = AS(long, b), *inner = outer + 1;
    if (me == 0)
        shmem_set_lock(outer), shmem_set_lock(inner), shmem_clear_lock(outer);
    shmem_barrier_all();
    EXPECT(me == 1, shmem_test_lock(inner) == 1);
    shmem_barrier_all();
    if (me == 0)
        shmem_clear_lock(inner);
}

static void counter_wraps(void)
{
    for (int i = 0; me == 0 && i < 40000; i++)
        shmem_long_atomic_inc(flag, 1);
    shmem_barrier_all();
    EXPECT(me == 1, *flag == 40000);
}

static void be_late_inside_the_library(void)
{
    for (int i = 0; i < 500; i++)
        usleep(1000), shmem_long_test(flag, SHMEM_CMP_NE, 0);
}

static void early_broadcast_cut(void)
{
    if (me == 1)
        be_late_inside_the_library();
    shmem_broadcast64(b, a, 4, 0, EVERYONE, sync_array);
    EXPECT(me == 1, b[31] == 1);
}

static void early_barrier_no_quiet(void)
{
    for (int round = 0; round < 3; round++) {
        if (me == 1) {
            be_late_inside_the_library();
            shmem_putmem_nbi(b + round, a, 1, 0);
        }
        shmem_barrier_all();
        EXPECT(me == 0, b[round] == 2);
    }
}

#include "more_programs.c"

int main(int argc, char **argv)
{
    shmem_init();
    me = shmem_my_pe(), pes = shmem_n_pes();
    a = memset(shmem_align(64, BYTES), me + 1, BYTES);
    b = memset(shmem_align(64, BYTES), 0, BYTES);
    flag = shmem_calloc(1, sizeof *flag);
    sync_array = shmem_malloc(SHMEM_SYNC_SIZE * sizeof *sync_array);
    for (int i = 0; i < SHMEM_SYNC_SIZE; i++)
        sync_array[i] = SHMEM_SYNC_VALUE;
    shmem_barrier_all();
#define FAULT(name, pes, what) if (argc > 1 && !strcmp(argv[1], #name)) name(), puts("DONE");
#include "faults.h"
    fflush(stdout);
    shmem_finalize();
}
