/* Part of programs.c: the programs of the second set of faults. */

static void own_fetch_and_too_new(void)
{
    EXPECT(1, shmem_uint32_atomic_fetch_and(AS(uint32_t, a), 1, me) == 0x01010101);
}

static void xor_never_retries(void)
{
    /* Each round flips every bit of this PE's half once, so one lost update shows. */
    for (int round = 0; round < 100; round++) {
        for (int bit = 0; bit < 32; bit++)
            shmem_ulong_atomic_xor(AS(unsigned long, b) + round, 1ul << (32 * me + bit), 0);
        shmem_barrier_all();
    }
    int whole = 0;
    for (int round = 0; round < 100; round++)
        whole += AS(unsigned long, b)[round] == ~0ul;
    EXPECT(me == 0, whole == 100);
}

static void swap_returns_low_half(void)
{
    AS(int, b)[1] = 7;
    shmem_barrier_all();
    EXPECT(me == 0, shmem_int_atomic_swap(AS(int, b) + 1, 8, 1) == 7);
}

static void lone_set_unfenced(void)
{
    if (me == 0) {
        shmem_long_atomic_set(flag, 1, 1);
        shmem_fence();
        shmem_long_atomic_add(flag, 2, 1);
    }
    shmem_barrier_all();
    EXPECT(me == 1, *flag == 3);
}

static void batch_forgets_stride(void)
{
    AS(int64_t, a)[256] = 7;
    shmem_barrier_all();
    shmem_iget64(b, a, 1, 2, 129, 1);
    EXPECT(1, AS(int64_t, b)[128] == 7);
}

static void inline_forgets_header(void)
{
    if (me == 0)
        shmem_putmem_nbi(b, a, 120, 1);
    shmem_barrier_all();
    EXPECT(me == 1, b[119] == 1);
}

static void full_fragment_dropped(void)
{
    shmem_getmem(b, a, 16384, 1);
    EXPECT(1, b[16383] == 2);
}

static void ring_overwrites_input(void)
{
    shmem_int_sum_to_all(AS(int, a), AS(int, a), 1000, EVERYONE, AS(int, b), sync_array);
    EXPECT(1, AS(int, a)[999] == 0x03030303);
}

static void vector_xor_stops_early(void)
{
    shmem_int_xor_to_all(AS(int, b), AS(int, a), 8, EVERYONE, (void *)work, sync_array);
    EXPECT(1, AS(int, b)[7] == 0x03030303);
}

static void vector_alltoalls_dense(void)
{
    for (int i = 0; i < 16; i++)
        AS(int, a)[i] = i;
    shmem_barrier_all();
    shmem_alltoalls32(b, a, 1, 2, 4, EVERYONE, sync_array);
    EXPECT(me == 0, AS(int, b)[1] == 2);
}

static void odd_leaf_left_out(void)
{
    AS(int, a)[0] = 10 - me;
    shmem_barrier_all();
    shmem_int_min_to_all(AS(int, b), AS(int, a), 1, EVERYONE, (void *)work, sync_array);
    EXPECT(1, AS(int, b)[0] == 6);
}

static void relayed_in_whole_words(void)
{
    shmem_collect32(b, a, 3, EVERYONE, sync_array);
    EXPECT(1, b[14 * 4] == 5);
}

static void pairwise_skips_partners(void)
{
    shmem_alltoall32(b, a, 1, EVERYONE, sync_array);
    EXPECT(1, b[4 * 4] == 5);
}

static void root_taken_for_pe(void)
{
    if (me)
        shmem_broadcast32(b, a, 1, 1, 1, 0, 2, sync_array);
    EXPECT(me == 1, b[0] == 3);
}

static void late_set_quiets_ranks(void)
{
    for (int round = 0; me && round < 10; round++) {
        if (me == 1)
            shmem_putmem_nbi(b + round, a, 1, 2);
        shmem_barrier(1, 0, 2, sync_array);
        EXPECT(me == 2, b[round] == 2);
    }
}

static void iput_reuses_layout(void)
{
    if (me == 0) {
        shmem_int_iput(AS(int, b), AS(int, a), 2, 1, 2, 1);
        shmem_int_iput(AS(int, b) + 8, AS(int, a), 3, 1, 2, 1);
    }
    shmem_barrier_all();
    EXPECT(me == 1, b[11 * 4] == 1);
}

static void realloc_keeps_first_size(void)
{
    char *block = memset(shmem_realloc(shmem_malloc(64), 256), 9, 256);
    block = shmem_realloc(block, 1024);
    EXPECT(1, block[100] == 9);
}

static void new_context_inherits(void)
{
    shmem_ctx_t ctx;
    if (shmem_ctx_create(0, &ctx))
        shmem_global_exit(2);
    shmem_ctx_destroy(ctx);
    if (shmem_ctx_create(0, &ctx))
        shmem_global_exit(2);
    if (me == 0)
        shmem_ctx_putmem_nbi(ctx, b, a, 8, 1);
    shmem_ctx_quiet(ctx);
    shmem_barrier_all();
    EXPECT(me == 1, b[0] == 1);
    shmem_barrier_all();
    shmem_ctx_destroy(ctx);
}

static void fence_disarms_quiet(void)
{
    shmem_getmem_nbi(b, a, 8, 1);
    shmem_fence();
    shmem_quiet();
    EXPECT(1, b[0] == 2);
}

static void inner_unlock_no_quiet(void)
{
    long *outer = AS(long, b) + 1, *inner = outer + 1;
    if (me == 0)
        shmem_set_lock(outer), shmem_set_lock(inner);
    shmem_barrier_all();
    if (me == 0) {
        shmem_char_p(b, 9, 1);
        shmem_clear_lock(inner);
        shmem_long_wait_until(flag, SHMEM_CMP_EQ, 1);
        shmem_clear_lock(outer);
    } else {
        shmem_set_lock(inner);
        EXPECT(1, b[0] == 9);
        shmem_long_atomic_set(flag, 1, 0);
        shmem_clear_lock(inner);
    }
}

static void get_ring_overruns(void)
{
    for (int i = 0; i < 20000; i++)
        shmem_getmem_nbi(b + i, a + i, 1, 1);
    shmem_quiet();
    EXPECT(1, b[0] == 2);
}

static void early_sum_adds_twice(void)
{
    if (me == 1)
        be_late_inside_the_library();
    shmem_int_sum_to_all(AS(int, b), AS(int, a), 1, EVERYONE, (void *)work, sync_array);
    EXPECT(1, AS(int, b)[0] == 0x03030303);
}

static void early_block_misfiled(void)
{
    if (me == 1)
        be_late_inside_the_library();
    shmem_fcollect32(b, a, 1, EVERYONE, sync_array);
    EXPECT(1, b[0] == 1);
}

static void early_malloc_shifts(void)
{
    if (me == 1)
        be_late_inside_the_library();
    char *block = memset(shmem_malloc(256), 0, 256);
    shmem_barrier_all();
    if (me == 0)
        shmem_char_p(block + 100, 9, 1);
    shmem_barrier_all();
    EXPECT(me == 1, block[100] == 9);
}

static void busy_holder_grants_lock(void)
{
    long *lock = AS(long, b) + 1;
    if (me == 1)
        shmem_set_lock(lock);
    shmem_barrier_all();
    if (me == 1) {
        be_late_inside_the_library();
        shmem_char_p(b, 9, 0);
    } else {
        shmem_set_lock(lock);
        EXPECT(1, b[0] == 9);
    }
    shmem_clear_lock(lock);
}
