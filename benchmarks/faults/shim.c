/* Preloaded over Open MPI, through its profiling interface: injects the fault that $FAULT names. */
#include <pshmem.h>
#include <pthread.h>
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FAULT(name, pes, what) name,
static enum {
#include "faults.h"
    none
} fault = none;
#undef FAULT

#define WORLD SHMEM_CTX_DEFAULT
#define ME pshmem_my_pe()
#define IS(name) (!strcmp(type, name))

/* What the calling thread last did. A barrier forgets it. */
static __thread struct {
    struct { char *end; const void *source; size_t bytes; int pe; } put;
    struct { const char *source; size_t bytes; int pe, stale; } get;
    struct { size_t count, size; ptrdiff_t dst; int pe; } iput;
    long unquieted;
    int fenced, has_put;
} last;
static __thread char staged[1024], got[4096];
static __thread volatile long *locks[256];
static __thread unsigned char locks_held;
static __thread int calls_with_lock, lock_given_away;
static __thread shmem_ctx_t recycled_ctx;

/* Collectives that a peer has entered. `overtaken` says that this PE was then in another call. */
static struct { long broadcasts, barriers, others, waiters; } *announced, entered, overtaken;

static void busy(void)
{
    if (announced && announced->broadcasts > entered.broadcasts)
        overtaken.broadcasts = 1;
    if (announced && announced->barriers > entered.barriers)
        overtaken.barriers = 1;
    if (announced && announced->others > entered.others)
        overtaken.others = 1;
    if (announced && announced->waiters && locks_held == 1 && !lock_given_away &&
        ++calls_with_lock == 8)
        lock_given_away = 1, pshmem_clear_lock(locks[0]);
}

static void started(void)
{
#define FAULT(name, pes, what) if (!strcmp(chosen, #name)) fault = name;
    const char *chosen = getenv("FAULT") ? getenv("FAULT") : "";
#include "faults.h"
    if (fault == none && strcmp(chosen, "none")) {
        fprintf(stderr, "FAULT=%s names no fault\n", chosen);
        exit(2);
    }
    if (fault == early_broadcast_cut || fault == early_barrier_no_quiet ||
        fault == early_sum_adds_twice || fault == early_block_misfiled ||
        fault == early_malloc_shifts || fault == busy_holder_grants_lock) {
        announced = pshmem_calloc(1, sizeof *announced);
        pshmem_barrier_all();
    }
}

void shmem_init(void) { pshmem_init(), started(); }

int shmem_init_thread(int requested, int *provided)
{
    int status = pshmem_init_thread(requested, provided);
    started();
    return status;
}

/* Transfers that are held back, as on a network, until something orders or completes them. */
static struct held {
    struct held *next;
    shmem_ctx_t ctx;
    void *dest;
    const void *source;
    size_t bytes;
    int pe, how;
    char copy[];
} *held, **held_end = &held;
static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;
enum { EVERY_PE = -1 };
enum { PUT_SOURCE, PUT_COPY, GET };

static void hold(shmem_ctx_t ctx, void *dest, const void *source, size_t bytes, int pe, int how)
{
    int copy = how == PUT_COPY;
    struct held *put = malloc(sizeof *put + copy * bytes);
    *put = (struct held){NULL, ctx, dest, source, bytes, pe, how};
    if (copy)
        put->source = memcpy(put->copy, source, bytes);
    pthread_mutex_lock(&held_lock);
    *held_end = put, held_end = &put->next;
    pthread_mutex_unlock(&held_lock);
}

static void release(shmem_ctx_t ctx, int pe, int send)
{
    pthread_mutex_lock(&held_lock);
    for (held_end = &held; *held_end;) {
        struct held *put = *held_end;
        if (put->ctx != ctx || (pe != EVERY_PE && put->pe != pe)) {
            held_end = &put->next;
            continue;
        }
        if (send)
            (put->how == GET ? pshmem_ctx_getmem : pshmem_ctx_putmem)(ctx, put->dest, put->source,
                                                                      put->bytes, put->pe);
        *held_end = put->next;
        free(put);
    }
    pthread_mutex_unlock(&held_lock);
}

static void drop_oldest(void)
{
    pthread_mutex_lock(&held_lock);
    struct held *oldest = held;
    if (oldest && oldest->next)
        held = oldest->next, free(oldest);
    pthread_mutex_unlock(&held_lock);
}

static void complete(shmem_ctx_t ctx) { release(ctx, EVERY_PE, 1), last.unquieted = last.has_put = 0; }
static void synchronise(void) { complete(WORLD), memset(&last, 0, sizeof last); }
static int lost(void) { return fault == counter_wraps && ++last.unquieted == 32768; }

static void put(const char *type, int nbi, shmem_ctx_t ctx, char *dest, const void *source,
                size_t bytes, int pe)
{
    if (fault == short_put_loses_tail && IS("short") && !nbi && (uintptr_t)dest % 4 == 2 &&
        bytes && bytes % 4 == 0)
        bytes -= 2;
    if (fault == inline_forgets_header && nbi && bytes > 104 && bytes <= 128)
        bytes = 104;
    if (fault == merged_with_last_put && dest && dest == last.put.end && bytes <= 256)
        pe = last.put.pe;
    const void *from = source;
    if (fault == staged_source_resent && bytes && bytes <= sizeof staged && !nbi) {
        if (source == last.put.source && bytes == last.put.bytes && pe != last.put.pe)
            from = staged;
        else
            memcpy(staged, source, bytes);
    }
    if (nbi && pe == last.get.pe && dest < last.get.source + last.get.bytes &&
        last.get.source < dest + bytes)
        last.get.stale = 1;
    last.put.end = dest + bytes, last.put.source = nbi ? NULL : source;
    last.put.bytes = bytes, last.put.pe = pe, last.has_put = 1, last.fenced = 0;
    int delayed = fault == fence_knows_last_pe || (fault == older_context_drops && ctx != WORLD) ||
                  (fault == early_barrier_no_quiet && ctx == WORLD) ||
                  (fault == late_set_quiets_ranks && ctx == WORLD) ||
                  (fault == new_context_inherits && ctx == recycled_ctx);
    int nested = fault == inner_unlock_no_quiet && ctx == WORLD && locks_held > 1;
    if (lost())
        return;
    if (((nbi && delayed) || nested) && bytes)
        hold(ctx, dest, from, bytes, pe, PUT_COPY);
    else if (fault == medium_put_reads_late && !nbi && bytes >= 12 << 10 && bytes <= 48 << 10)
        hold(ctx, dest, from, bytes, pe, PUT_SOURCE);
    else
        (nbi ? pshmem_ctx_putmem_nbi : pshmem_ctx_putmem)(ctx, dest, from, bytes, pe);
    busy();
}

static void get(const char *type, int nbi, shmem_ctx_t ctx, char *dest, const char *source,
                size_t bytes, int pe)
{
    if (fault == get_length_wraps && IS("uint16") && !nbi)
        bytes = (uint16_t)bytes;
    if (fault == full_fragment_dropped && bytes >= 16 << 10 && bytes <= 128 << 10 &&
        bytes % 8192 == 0)
        bytes -= 8192;
    last.fenced = 0;
    if ((fault == fence_disarms_quiet || fault == get_ring_overruns) && nbi && bytes) {
        hold(ctx, dest, source, bytes, pe, GET);
        if (fault == get_ring_overruns && ++last.unquieted > 16384)
            drop_oldest();
        return;
    }
    if (fault == skewed_get_skips_head && bytes >= 640 && bytes < 960 &&
        ((uintptr_t)dest - (uintptr_t)source) % 8)
        dest++, source++, bytes--;
    if (fault == get_outlives_put_nbi && last.get.stale && pe == last.get.pe &&
        source >= last.get.source && source + bytes <= last.get.source + last.get.bytes) {
        memcpy(dest, got + (source - last.get.source), bytes);
        return;
    }
    (nbi ? pshmem_ctx_getmem_nbi : pshmem_ctx_getmem)(ctx, dest, source, bytes, pe);
    if (fault == get_outlives_put_nbi && !nbi && bytes && bytes <= sizeof got) {
        memcpy(got, dest, bytes);
        last.get.source = source, last.get.bytes = bytes, last.get.pe = pe, last.get.stale = 0;
    }
    busy();
}

static void iput(const char *type, size_t size, shmem_ctx_t ctx, char *dest, const char *source,
                 ptrdiff_t dst, ptrdiff_t sst, size_t count, int pe)
{
    if (fault == iput_reuses_layout && size == last.iput.size && pe == last.iput.pe &&
        count <= last.iput.count && dst > last.iput.dst)
        dst = last.iput.dst;
    last.iput.count = count, last.iput.size = size, last.iput.dst = dst, last.iput.pe = pe;
    last.has_put = 1, last.fenced = 0;
    int vector = fault == vector_iput_fills_gaps && size == 4 && dst == 2 && count % 4 == 0;
    for (size_t i = 0; i < count; i++, dest += dst * size, source += sst * size) {
        if (fault == iput_passes_fence && IS("32"))
            hold(ctx, dest, source, size, pe, PUT_COPY);
        else
            pshmem_ctx_putmem(ctx, dest, source, size, pe);
        if (vector && i + 1 < count)
            pshmem_ctx_putmem(ctx, dest + size, source, size, pe);
    }
}

/* A routine and its form with a context, which share a body. */
#define BOTH(result, name, body, ...)                                                              \
    result shmem_ctx_##name(shmem_ctx_t ctx, __VA_ARGS__) { body; }                                \
    result shmem_##name(__VA_ARGS__) { shmem_ctx_t ctx = WORLD; body; }
#define COPY(name, how, type, T, size, nbi)                                                        \
    BOTH(void, name, how(#type, nbi, ctx, (char *)d, (const char *)s, n * size, pe), T *d,         \
         const T *s, size_t n, int pe)
#define COPIES(P, G, type, T, size)                                                                \
    COPY(P, put, type, T, size, 0) COPY(P##_nbi, put, type, T, size, 1)                            \
    COPY(G, get, type, T, size, 0) COPY(G##_nbi, get, type, T, size, 1)
#define STRIDED(name, T, body)                                                                     \
    BOTH(void, name, body, T *d, const T *s, ptrdiff_t dst, ptrdiff_t sst, size_t n, int pe)
#define IPUT(name, type, T, size)                                                                  \
    STRIDED(name, T, iput(#type, size, ctx, (char *)d, (const char *)s, dst, sst, n, pe))
#define SIZED(bits) COPIES(put##bits, get##bits, bits, void, bits / 8) IPUT(iput##bits, bits, void, bits / 8)
#define TYPED(type, T)                                                                             \
    COPIES(type##_put, type##_get, type, T, sizeof(T)) IPUT(type##_iput, type, T, sizeof(T))       \
    BOTH(void, type##_p, put("", 0, ctx, (char *)d, &v, sizeof v, pe); last.put.source = NULL,     \
         T *d, T v, int pe)                                                                        \
    BOTH(T, type##_g, T v; get("", 0, ctx, (char *)&v, (const char *)s, sizeof v, pe); return v,   \
         const T *s, int pe)
#define ATOMIC(type, T)                                                                            \
    TYPED(type, T)                                                                                 \
    BOTH(void, type##_atomic_add, if (!lost()) pshmem_ctx_##type##_atomic_add(ctx, d, v, pe),      \
         T *d, T v, int pe)                                                                        \
    BOTH(void, type##_atomic_inc, if (!lost()) pshmem_ctx_##type##_atomic_inc(ctx, d, pe), T *d,   \
         int pe)                                                                                   \
    BOTH(T, type##_atomic_fetch, busy(); return pshmem_ctx_##type##_atomic_fetch(ctx, s, pe),      \
         const T *s, int pe)                                                                       \
    int shmem_##type##_test(volatile T *v, int cmp, T to)                                          \
    { return busy(), pshmem_##type##_test(v, cmp, to); }                                           \
    void shmem_##type##_wait_until(volatile T *v, int cmp, T to)                                   \
    { pshmem_##type##_wait_until(v, cmp, to), busy(); }

COPIES(putmem, getmem, mem, void, 1)
SIZED(8) SIZED(16) SIZED(32) SIZED(64) SIZED(128)
TYPED(float, float) TYPED(double, double) TYPED(longdouble, long double) TYPED(char, char)
TYPED(schar, signed char) TYPED(uchar, unsigned char) TYPED(short, short)
TYPED(ushort, unsigned short) TYPED(int8, int8_t) TYPED(int16, int16_t) TYPED(uint8, uint8_t)
TYPED(uint16, uint16_t)
ATOMIC(int, int) ATOMIC(long, long) ATOMIC(longlong, long long) ATOMIC(uint, unsigned)
ATOMIC(ulong, unsigned long) ATOMIC(ulonglong, unsigned long long) ATOMIC(int32, int32_t)
ATOMIC(int64, int64_t) ATOMIC(uint32, uint32_t) ATOMIC(uint64, uint64_t) ATOMIC(size, size_t)
ATOMIC(ptrdiff, ptrdiff_t)

STRIDED(double_iget, double,
        if (fault == own_iget_one_stride && pe == ME && dst < sst) sst = dst;
        pshmem_ctx_double_iget(ctx, d, s, dst, sst, n, pe))

static int64_t fetch_inc(shmem_ctx_t ctx, int64_t *dest, int pe)
{
    if (fault != fetch_inc_in_two_steps)
        return pshmem_ctx_int64_atomic_fetch_inc(ctx, dest, pe);
    int64_t old = pshmem_ctx_int64_atomic_fetch(ctx, dest, pe);
    usleep(20); /* a network's round trip */
    pshmem_ctx_int64_atomic_swap(ctx, dest, old + 1, pe);
    return old;
}
BOTH(int64_t, int64_atomic_fetch_inc, return fetch_inc(ctx, d, pe), int64_t *d, int pe)

void shmem_ctx_fence(shmem_ctx_t ctx)
{
    int only_gets = fault == fence_disarms_quiet || fault == get_ring_overruns;
    int idle = fault == lone_set_unfenced && !last.has_put;
    if (fault != iput_passes_fence && !only_gets && !idle)
        release(ctx, fault == fence_knows_last_pe ? last.put.pe : EVERY_PE, 1);
    last.fenced = 1;
    pshmem_ctx_fence(ctx), busy();
}

void shmem_ctx_quiet(shmem_ctx_t ctx)
{
    if (fault == new_context_inherits && ctx == recycled_ctx)
        recycled_ctx = NULL;
    else if (fault != fence_disarms_quiet || !last.fenced)
        complete(ctx);
    last.fenced = 0;
    pshmem_ctx_quiet(ctx), busy();
}

void shmem_fence(void) { shmem_ctx_fence(WORLD); }
void shmem_quiet(void) { shmem_ctx_quiet(WORLD); }
void shmem_finalize(void) { synchronise(), pshmem_finalize(); }

static __thread shmem_ctx_t newest_ctx;
static __thread int ctx_was_destroyed;

int shmem_ctx_create(long options, shmem_ctx_t *ctx)
{
    int status = pshmem_ctx_create(options, ctx);
    newest_ctx = status ? newest_ctx : *ctx;
    if (!status && ctx_was_destroyed)
        recycled_ctx = *ctx, ctx_was_destroyed = 0;
    return status;
}

void shmem_ctx_destroy(shmem_ctx_t ctx)
{
    release(ctx, EVERY_PE, !(fault == older_context_drops && newest_ctx && ctx != newest_ctx));
    newest_ctx = ctx == newest_ctx ? NULL : newest_ctx;
    ctx_was_destroyed = 1;
    pshmem_ctx_destroy(ctx);
}

static void announce_waiter(long change)
{
    for (int pe = 0; fault == busy_holder_grants_lock && pe < pshmem_n_pes(); pe++)
        pshmem_long_atomic_fetch_add(&announced->waiters, change, pe);
}

void shmem_set_lock(volatile long *lock)
{
    announce_waiter(1), pshmem_set_lock(lock), announce_waiter(-1);
    locks[locks_held++] = lock, calls_with_lock = 0, busy();
}

int shmem_test_lock(volatile long *lock)
{
    int taken = pshmem_test_lock(lock);
    if (!taken)
        locks[locks_held++] = lock;
    return busy(), taken;
}

void shmem_clear_lock(volatile long *lock)
{
    volatile long *newest = locks[--locks_held];
    if (fault != inner_unlock_no_quiet || !locks_held)
        complete(WORLD);
    if (lock_given_away && lock == locks[0])
        lock_given_away = 0, pshmem_quiet();
    else
        pshmem_clear_lock(fault == locks_are_a_stack ? newest : lock);
}

#include "collectives.c"
#include "single_routines.c"
#include "heap.c"
