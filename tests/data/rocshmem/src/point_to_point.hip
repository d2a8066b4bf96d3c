/* Puts, gets, atomics, signals and waits. Everything is complete when its call returns. */
#include "stand_in.hpp"

namespace stand_in {

EITHER_SIDE void *mapped(int pe, const void *address)
{
    const size_t offset = (const char *)address - job().heaps[job().pe];
    return 0 <= pe && pe < job().pes && offset < job().heap_bytes ? job().heaps[pe] + offset : nullptr;
}

EITHER_SIDE Team team_of(rocshmem_ctx_t ctx)
{
    demand(ctx.ctx_opaque && load((int *)ctx.ctx_opaque), "the context is not alive");
    return Team::of(ctx.team_opaque);
}

EITHER_SIDE int in_world(rocshmem_ctx_t ctx, int pe)
{
    const Team team = team_of(ctx);
    demand(0 <= pe && pe < team.size, "the context's team has no such PE");
    return team.member(pe);
}

/* Each thread copies one stretch, so a call that some thread does not make leaves a gap. */
EITHER_SIDE void copy(Level at, void *dest, int to, const void *source, int from, size_t bytes)
{
    const size_t begin = bytes * lane(at) / width(at), end = bytes * (lane(at) + 1) / width(at);
    gather(at);
    if (begin < end)
        __builtin_memcpy(on(to, (char *)dest + begin), on(from, (const char *)source + begin), end - begin);
    gather(at);
}

EITHER_SIDE void put(Level at, void *dest, const void *source, size_t bytes, int pe)
{
    if (job().fault == SHORT_WAVE_PUT && at == WAVE && bytes)
        bytes--;
    copy(at, dest, pe, source, job().pe, bytes);
}

EITHER_SIDE void get(Level at, void *dest, const void *source, size_t bytes, int pe)
{
    demand(job().fault != ABORTING_GET || at == HOST, "this routine aborts, as it was told to");
    copy(at, dest, job().pe, source, pe, bytes);
}

EITHER_SIDE void signal(Level at, uint64_t *word, uint64_t value, int op, int pe)
{
    if (!lane(at) && job().fault != LOST_SIGNAL) {
        if (op == ROCSHMEM_SIGNAL_ADD)
            __atomic_fetch_add(on(pe, word), value, __ATOMIC_SEQ_CST);
        else
            __atomic_store_n(on(pe, word), value, __ATOMIC_SEQ_CST);
    }
    gather(at);
}

static EITHER_SIDE void complete(rocshmem_ctx_t ctx)
{
    team_of(ctx);
    gather(THREAD);
}

static __host__ rocshmem_ctx_t default_context() { return world_context(); }
static __device__ rocshmem_ctx_t default_context() { return ROCSHMEM_CTX_DEFAULT; }

static EITHER_SIDE int wanted_of(int wanted, size_t) { return wanted; }
static EITHER_SIDE int wanted_of(const int *wanted, size_t i) { return wanted[i]; }

/* Waits until some of the words that `status` leaves in are as wanted, and lists the first `most`. */
template <typename Wanted>
static EITHER_SIDE size_t await_some(int *ivars, size_t nelems, size_t *indices, size_t most,
                                     const int *status, int cmp, Wanted wanted)
{
    for (;; rest_briefly()) {
        size_t watched = 0, found = 0;
        for (size_t i = 0; i < nelems && found < most; i++) {
            if (status && status[i])
                continue;
            watched++;
            if (compare(load(ivars + i), cmp, wanted_of(wanted, i)))
                indices[found++] = i;
        }
        if (found || !watched)
            return found;
    }
}

} // namespace stand_in

namespace rocshmem {
using namespace stand_in;

/* Defines a routine and its context form. The body may use `ctx`, and `PE`, which is `pe` in the world. */
#define LIST(...) __VA_ARGS__
#define PE in_world(ctx, pe)
#define WITH_CTX(side, result, name, parameters, ...)                                              \
    side result rocshmem_ctx_##name(rocshmem_ctx_t ctx, LIST parameters) { __VA_ARGS__; }          \
    side result rocshmem_##name parameters { const rocshmem_ctx_t ctx = default_context(); __VA_ARGS__; }
#define ON_BOTH(...) WITH_CTX(__host__, __VA_ARGS__) WITH_CTX(__device__, __VA_ARGS__)

/* Transfers */

#define TRANSFER(side, at, name, verb, T, size)                                                    \
    WITH_CTX(side, void, name, (T *dest, const T *source, size_t nelems, int pe),                  \
             verb(at, dest, source, nelems * size, PE))
#define TRANSFERS(side, at, verb, suffix)                                                          \
    TRANSFER(side, at, verb##mem##suffix, verb, void, 1)                                           \
    TRANSFER(side, at, int_##verb##suffix, verb, int, sizeof(int))                                 \
    TRANSFER(side, at, long_##verb##suffix, verb, long, sizeof(long))
#define PUTS_AND_GETS(side, at, suffix)                                                            \
    TRANSFERS(side, at, put, suffix) TRANSFERS(side, at, put, _nbi##suffix)                        \
    TRANSFERS(side, at, get, suffix) TRANSFERS(side, at, get, _nbi##suffix)
PUTS_AND_GETS(__host__, HOST, )
PUTS_AND_GETS(__device__, THREAD, )
PUTS_AND_GETS(__device__, WAVE, _wave)
PUTS_AND_GETS(__device__, WORKGROUP, _wg)

#define SCALARS(type, T)                                                                           \
    ON_BOTH(void, type##_p, (T *dest, T value, int pe), *on(PE, dest) = value; gather(THREAD))     \
    ON_BOTH(T, type##_g, (const T *source, int pe), gather(THREAD); return *on(PE, source))
SCALARS(int, int)
SCALARS(half, __half)
SCALARS(bfloat16, __hip_bfloat16)

/* Atomics */

#define ATOMIC(op, ...) __atomic_##op(on(PE, dest), __VA_ARGS__, __ATOMIC_SEQ_CST)
#define UPDATE(type, T, op)                                                                        \
    ON_BOTH(void, type##_atomic_##op, (T *dest, T value, int pe), ATOMIC(fetch_##op, value))       \
    ON_BOTH(T, type##_atomic_fetch_##op, (T *dest, T value, int pe), return ATOMIC(fetch_##op, value))
UPDATE(int, int, add)
UPDATE(uint64, uint64_t, and)
UPDATE(uint64, uint64_t, or)
UPDATE(uint64, uint64_t, xor)
ON_BOTH(void, int_atomic_inc, (int *dest, int pe), ATOMIC(fetch_add, 1))
ON_BOTH(int, int_atomic_fetch_inc, (int *dest, int pe), return ATOMIC(fetch_add, 1))
ON_BOTH(int, int_atomic_fetch, (int *source, int pe), return load(on(PE, source)))
ON_BOTH(void, int_atomic_set, (int *dest, int value, int pe), ATOMIC(store_n, value))
ON_BOTH(int, int_atomic_swap, (int *dest, int value, int pe), return ATOMIC(exchange_n, value))
ON_BOTH(int, int_atomic_compare_swap, (int *dest, int cond, int value, int pe),
        ATOMIC(compare_exchange_n, &cond, value, false, __ATOMIC_SEQ_CST); return cond)

/* Signals */

#define PUT_SIGNAL(at, name, T, size)                                                              \
    WITH_CTX(__device__, void, name,                                                               \
             (T *dest, const T *source, size_t nelems, uint64_t *word, uint64_t value, int op, int pe), \
             put(at, dest, source, nelems * size, PE); signal(at, word, value, op, PE))
#define SIGNALS(at, suffix)                                                                        \
    PUT_SIGNAL(at, putmem_signal##suffix, void, 1)                                                 \
    PUT_SIGNAL(at, putmem_signal_nbi##suffix, void, 1)                                             \
    PUT_SIGNAL(at, int_put_signal##suffix, int, sizeof(int))                                       \
    PUT_SIGNAL(at, int_put_signal_nbi##suffix, int, sizeof(int))                                   \
    __device__ uint64_t rocshmem_signal_fetch##suffix(const uint64_t *word) { return load(word); }
SIGNALS(THREAD, )
SIGNALS(WAVE, _wave)
SIGNALS(WORKGROUP, _wg)
WITH_CTX(__device__, void, signal_set, (uint64_t *word, uint64_t value, int pe),
         signal(THREAD, word, value, ROCSHMEM_SIGNAL_SET, PE))
WITH_CTX(__device__, void, signal_add, (uint64_t *word, uint64_t value, int pe),
         signal(THREAD, word, value, ROCSHMEM_SIGNAL_ADD, PE))
__device__ uint64_t rocshmem_signal_wait_until(uint64_t *word, int cmp, uint64_t value) { return await(word, cmp, value); }

/* Ordering and waits */

#define ON_MANY(side, form, Wanted)                                                                \
    side void rocshmem_int_wait_until_all##form(int *ivars, size_t nelems, const int *status,      \
                                                int cmp, Wanted wanted)                            \
    {                                                                                              \
        for (size_t i = 0; i < nelems; i++)                                                        \
            if (!status || !status[i])                                                             \
                await(ivars + i, cmp, wanted_of(wanted, i));                                       \
    }                                                                                              \
    side size_t rocshmem_int_wait_until_any##form(int *ivars, size_t nelems, const int *status,    \
                                                  int cmp, Wanted wanted)                          \
    {                                                                                              \
        size_t index = SIZE_MAX;                                                                   \
        await_some(ivars, nelems, &index, 1, status, cmp, wanted);                                 \
        return index;                                                                              \
    }                                                                                              \
    side size_t rocshmem_int_wait_until_some##form(int *ivars, size_t nelems, size_t *indices,     \
                                                   const int *status, int cmp, Wanted wanted)      \
    { return await_some(ivars, nelems, indices, nelems, status, cmp, wanted); }
#define ORDERING_AND_WAITS(side)                                                                   \
    side void rocshmem_quiet() { complete(default_context()); }                                    \
    side void rocshmem_fence() { complete(default_context()); }                                    \
    side void rocshmem_ctx_quiet(rocshmem_ctx_t ctx) { complete(ctx); }                            \
    side void rocshmem_ctx_fence(rocshmem_ctx_t ctx) { complete(ctx); }                            \
    side void rocshmem_int_wait_until(int *ivar, int cmp, int wanted) { await(ivar, cmp, wanted); } \
    side int rocshmem_int_test(int *ivar, int cmp, int wanted) { return compare(load(ivar), cmp, wanted); } \
    ON_MANY(side, , int)                                                                           \
    ON_MANY(side, _vector, int *)
ORDERING_AND_WAITS(__host__)
ORDERING_AND_WAITS(__device__)
WITH_CTX(__device__, void, fence, (int pe), PE; complete(ctx))

/* On a stream */

void rocshmem_putmem_on_stream(void *dest, const void *source, size_t bytes, int pe, hipStream_t stream)
{
    queue(stream, [=] __device__() { put(WORKGROUP, dest, source, bytes, pe); });
}

void rocshmem_getmem_on_stream(void *dest, const void *source, size_t bytes, int pe, hipStream_t stream)
{
    queue(stream, [=] __device__() { get(WORKGROUP, dest, source, bytes, pe); });
}

static void queue_signal(uint64_t *word, uint64_t value, int op, int pe, hipStream_t stream)
{
    queue(stream, [=] __device__() { signal(WORKGROUP, word, value, op, pe); });
}

void rocshmem_putmem_signal_on_stream(void *dest, const void *source, size_t bytes, uint64_t *word,
                                      uint64_t value, int op, int pe, hipStream_t stream)
{
    rocshmem_putmem_on_stream(dest, source, bytes, pe, stream);
    queue_signal(word, value, op, pe, stream);
}

void rocshmem_signal_set_on_stream(uint64_t *word, uint64_t value, int pe, hipStream_t stream)
{
    queue_signal(word, value, ROCSHMEM_SIGNAL_SET, pe, stream);
}

void rocshmem_signal_add_on_stream(uint64_t *word, uint64_t value, int pe, hipStream_t stream)
{
    queue_signal(word, value, ROCSHMEM_SIGNAL_ADD, pe, stream);
}

void rocshmem_signal_wait_until_on_stream(uint64_t *word, int cmp, uint64_t value, hipStream_t stream)
{
    queue(stream, [=] __device__() { await(word, cmp, value); });
}

void rocshmem_quiet_on_stream(hipStream_t stream)
{
    queue(stream, [] __device__() { gather(WORKGROUP); });
}

} // namespace rocshmem
