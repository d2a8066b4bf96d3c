/* Part of shim.c: barriers and collectives. */

void shmem_barrier_all(void)
{
    int skipped = fault == early_barrier_no_quiet && overtaken.barriers && held;
    entered.barriers++, overtaken.barriers = 0;
    for (int pe = 0; fault == early_barrier_no_quiet && pe < pshmem_n_pes(); pe++)
        pshmem_long_p(&announced->barriers, entered.barriers, pe);
    if (!skipped)
        synchronise();
    pshmem_barrier_all();
    if (skipped)
        usleep(20000), synchronise(), pshmem_quiet();
}

#define SET int start, int log, int size
#define RANK ((ME - start) >> log)
#define MEMBER(rank) (start + ((rank) << log))

/* Whether the set's first member entered this collective while the caller was in another call. */
static int was_overtaken(SET)
{
    int late = overtaken.others && RANK;
    entered.others += RANK != 0, overtaken.others = 0;
    for (int i = 1; RANK == 0 && i < size; i++)
        pshmem_long_atomic_fetch_inc(&announced->others, MEMBER(i));
    return late;
}

void shmem_barrier(SET, long *sync)
{
    if (fault == late_set_quiets_ranks && start) {
        for (int rank = 0; rank < size; rank++)
            release(WORLD, rank, 1);
        pshmem_barrier(start, log, size, sync);
        if (held)
            usleep(20000), synchronise(), pshmem_quiet();
        return;
    }
    synchronise();
    if (fault != barrier_one_round_short || size <= 4)
        pshmem_barrier(start, log, size, sync);
    else
        pshmem_quiet(), pshmem_barrier(RANK < 4 ? start : MEMBER(4), log, RANK < 4 ? 4 : size - 4, sync);
}

static void swap(char *a, char *b, size_t bytes)
{
    for (char kept; bytes--; a++, b++)
        kept = *a, *a = *b, *b = kept;
}

#define COLLECTIVES(bits)                                                                          \
    void shmem_broadcast##bits(void *d, const void *s, size_t n, int root, SET, long *sync)        \
    {                                                                                              \
        size_t bytes = n * bits / 8;                                                               \
        if (fault == root_taken_for_pe && start && !log && root >= start)                          \
            root -= start;                                                                         \
        int cut = fault == early_broadcast_cut && overtaken.broadcasts && bytes > 16;              \
        char *before = cut ? memcpy(malloc(bytes), d, bytes) : NULL;                               \
        entered.broadcasts += RANK != root, overtaken.broadcasts = 0;                              \
        for (int i = 0; fault == early_broadcast_cut && RANK == root && i < size; i++)             \
            if (i != root)                                                                         \
                pshmem_long_atomic_fetch_inc(&announced->broadcasts, MEMBER(i));                   \
        pshmem_broadcast##bits(d, s, n, root, start, log, size, sync);                             \
        if (cut)                                                                                   \
            memcpy((char *)d + 16, before + 16, bytes - 16), free(before);                         \
        if (fault == inner_node_sends_own && root && n && (RANK - root + size) % size > 4)         \
            pshmem_getmem(d, s, bytes, MEMBER((root + 1) % size));                                 \
    }                                                                                              \
    void shmem_fcollect##bits(void *d, const void *s, size_t n, SET, long *sync)                   \
    {                                                                                              \
        size_t bytes = n * bits / 8;                                                               \
        int late = fault == early_block_misfiled && was_overtaken(start, log, size);               \
        pshmem_fcollect##bits(d, s, n, start, log, size, sync);                                    \
        if (late)                                                                                  \
            swap(d, (char *)d + RANK * bytes, bytes);                                              \
        if (fault == doubling_swaps_extras && (size == 6 || size == 7) && RANK >= 4)               \
            swap((char *)d + 4 * bytes, (char *)d + 5 * bytes, bytes);                             \
    }                                                                                              \
    void shmem_collect##bits(void *d, const void *s, size_t n, SET, long *sync)                    \
    {                                                                                              \
        if (fault == relayed_in_whole_words && bits == 32 && RANK >= 4 && n > 1)                   \
            n -= n % 2;                                                                            \
        pshmem_collect##bits(d, s, n, start, log, size, sync);                                     \
    }                                                                                              \
    void shmem_alltoalls##bits(void *d, const void *s, ptrdiff_t dst, ptrdiff_t sst, size_t n,     \
                               SET, long *sync)                                                    \
    {                                                                                              \
        if (fault == vector_alltoalls_dense && dst == 1 && n % 4 == 0)                             \
            sst = 1;                                                                               \
        pshmem_alltoalls##bits(d, s, dst, sst, n, start, log, size, sync);                         \
    }                                                                                              \
    void shmem_alltoall##bits(void *d, const void *s, size_t n, SET, long *sync)                   \
    {                                                                                              \
        size_t bytes = n * bits / 8;                                                               \
        pshmem_alltoall##bits(d, s, n, start, log, size, sync);                                    \
        for (int i = 0; fault == pairwise_skips_partners && size > 4 && i < size; i++)             \
            if ((RANK ^ i) >= size)                                                                \
                memset((char *)d + i * bytes, 0, bytes);                                           \
        for (int i = 1; fault == late_set_rotates && start && log && i < size; i++)                \
            swap(d, (char *)d + i * bytes, bytes);                                                 \
    }
COLLECTIVES(32) COLLECTIVES(64)

void shmem_longdouble_sum_to_all(long double *d, const long double *s, int n, SET,
                                 long double *work, long *sync)
{
    long double own[32];
    int keeps = fault == third_keeps_operand && size == 3 && RANK == 2 && n <= 32;
    memcpy(own, s, keeps * n * sizeof *s);
    pshmem_longdouble_sum_to_all(d, s, n, start, log, size, work, sync);
    memcpy(d, own, keeps * n * sizeof *s);
}

/* With the sign bits flipped, a signed maximum is the unsigned one. */
#define MAXIMUM(T, SIGN)                                                                           \
    void shmem_##T##_max_to_all(T *d, const T *s, int n, SET, T *work, long *sync)                 \
    {                                                                                              \
        int flipped = fault == vector_max_is_unsigned && n % 8 == 0 ? n : 0;                       \
        for (int i = 0; i < flipped; i++)                                                          \
            ((T *)s)[i] ^= SIGN;                                                                   \
        pshmem_##T##_max_to_all(d, s, n, start, log, size, work, sync);                            \
        for (int i = 0; i < flipped; i++)                                                          \
            d[i] ^= SIGN, ((T *)s)[i] ^= d == s ? 0 : SIGN;                                        \
    }
MAXIMUM(short, INT16_MIN) MAXIMUM(int, INT32_MIN)

static void *copy_of(const void *from, size_t bytes) { return memcpy(malloc(bytes), from, bytes); }

#define SUM(type, T)                                                                               \
    void shmem_##type##_sum_to_all(T *d, const T *s, int n, SET, T *work, long *sync)              \
    {                                                                                              \
        size_t bytes = n * sizeof *s;                                                              \
        int ring = fault == ring_overwrites_input && d == s && size > 1 && bytes >= 2 << 10 &&     \
                   bytes < 64 << 10;                                                               \
        int late = fault == early_sum_adds_twice && was_overtaken(start, log, size);               \
        T *own = late ? copy_of(s, bytes) : NULL;                                                  \
        pshmem_##type##_sum_to_all(d, s, n, start, log, size, work, sync);                         \
        for (int i = n - n / size; ring && i < n; i++)                                             \
            d[i] += d[i];                                                                          \
        for (int i = 0; late && i < n; i++)                                                        \
            d[i] += own[i];                                                                        \
        free(own);                                                                                 \
    }
SUM(short, short) SUM(int, int) SUM(long, long) SUM(longlong, long long)
SUM(float, float) SUM(double, double)

#define INTEGER(type, T, LARGEST)                                                                  \
    void shmem_##type##_xor_to_all(T *d, const T *s, int n, SET, T *work, long *sync)              \
    {                                                                                              \
        int vector = fault == vector_xor_stops_early && size > 1 && n >= 8 && n % 4 == 0;          \
        T *own = vector ? copy_of(s + n - 4, 4 * sizeof *s) : NULL;                                \
        pshmem_##type##_xor_to_all(d, s, n, start, log, size, work, sync);                         \
        if (vector)                                                                                \
            memcpy(d + n - 4, own, 4 * sizeof *s), free(own);                                      \
    }                                                                                              \
    void shmem_##type##_min_to_all(T *d, const T *s, int n, SET, T *work, long *sync)              \
    {                                                                                              \
        int left_out = fault == odd_leaf_left_out && size > 4 && size % 2 && RANK == size - 1;     \
        T *own = left_out ? copy_of(s, n * sizeof *s) : NULL;                                      \
        for (int i = 0; left_out && i < n; i++)                                                    \
            ((T *)s)[i] = LARGEST;                                                                 \
        pshmem_##type##_min_to_all(d, s, n, start, log, size, work, sync);                         \
        if (left_out && d != s)                                                                    \
            memcpy((T *)s, own, n * sizeof *s);                                                    \
        free(own);                                                                                 \
    }
INTEGER(short, short, INT16_MAX) INTEGER(int, int, INT32_MAX)
INTEGER(long, long, INT64_MAX) INTEGER(longlong, long long, INT64_MAX)
