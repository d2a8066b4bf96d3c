/* Part of shim.c: faults that lie in one routine of one type. */

BOTH(uint32_t, uint32_atomic_fetch_and,
     uint32_t old = pshmem_ctx_uint32_atomic_fetch_and(ctx, d, v, pe);
     return fault == own_fetch_and_too_new && pe == ME ? old & v : old,
     uint32_t *d, uint32_t v, int pe)

static void xor(shmem_ctx_t ctx, unsigned long *dest, unsigned long value, int pe)
{
    if (fault != xor_never_retries) {
        pshmem_ctx_ulong_atomic_xor(ctx, dest, value, pe);
        return;
    }
    unsigned long old = pshmem_ctx_ulong_atomic_fetch(ctx, dest, pe);
    usleep(20); /* a network's round trip */
    pshmem_ctx_ulong_atomic_compare_swap(ctx, dest, old, old ^ value, pe);
}
BOTH(void, ulong_atomic_xor, xor(ctx, d, v, pe), unsigned long *d, unsigned long v, int pe)

BOTH(int, int_atomic_swap,
     int old = pshmem_ctx_int_atomic_swap(ctx, d, v, pe);
     int upper = fault == swap_returns_low_half && (uintptr_t)d % 8 == 4;
     return upper ? pshmem_ctx_int_g(ctx, d - 1, pe) : old,
     int *d, int v, int pe)

BOTH(void, long_atomic_set,
     if (fault == lone_set_unfenced) hold(ctx, d, &v, sizeof v, pe, PUT_COPY);
     else pshmem_ctx_long_atomic_set(ctx, d, v, pe),
     long *d, long v, int pe)

static void iget64(shmem_ctx_t ctx, int64_t *dest, const int64_t *source, ptrdiff_t dst,
                   ptrdiff_t sst, size_t count, int pe)
{
    enum { BATCH = 128 };
    for (; fault == batch_forgets_stride && count > BATCH; count -= BATCH) {
        pshmem_ctx_iget64(ctx, dest, source, dst, sst, BATCH, pe);
        dest += BATCH * dst, source += BATCH;
    }
    pshmem_ctx_iget64(ctx, dest, source, dst, sst, count, pe);
}
STRIDED(iget64, void, iget64(ctx, d, s, dst, sst, n, pe))
