/* The stand-in's transfers, signals and barriers. As in the real library, each but `g` queues a
 * kernel, and only the host's barriers and waits then wait for it.
 *
 * With RoCE, every peer counts as being on another host, so nothing can load or store there. */
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "job.hpp"

namespace {

enum Direction { PUT, GET };
enum Mode { BLOCKING, NON_BLOCKING };

/* Each kernel of the PE that $STAND_IN_SLOW_PE names starts late. That is no fault. */
void launch(aclrtStream stream, std::function<void()> kernel)
{
    static const char *slow_pe = getenv("STAND_IN_SLOW_PE");
    if (slow_pe && atoi(slow_pe) == job.pe)
        device::submit(device::stream_of(stream), [] { usleep(100000); });
    device::submit(device::stream_of(stream), std::move(kernel));
}

/* For most calls a null stream is the library's own. For barriers and handle_wait it is not. */
aclrtStream or_own(aclrtStream stream) { return stream ? stream : job.own_stream; }

void wait_for_own_stream() { device::wait_for(device::stream_of(job.own_stream)); }

bool has_roce() { return job.engine & ACLSHMEM_DATA_OP_ROCE; }

bool over_roce(int pe) { return has_roce() && pe != job.pe; }

void need_direct_access(int pe)
{
    if (over_roce(pe))
        device::misuse("this call loads or stores on its peer, which only RoCE reaches");
}

char *direct(const void *address, size_t bytes, int pe)
{
    need_direct_access(pe);
    return symmetric(address, bytes, pe);
}

char *local(const void *address, size_t bytes)
{
    return has_roce() ? symmetric(address, bytes, job.pe) : device::reach(address, bytes);
}

/* Other PEs see the copies of one PE in the order in which it makes them. */
void copy(char *dest, const char *source, size_t bytes)
{
    std::atomic_thread_fence(std::memory_order_seq_cst);
    memmove(dest, source, bytes);
    std::atomic_thread_fence(std::memory_order_seq_cst);
}

/* The real kernels, too, take 32 bits of the size. */
void move(Direction direction, Mode mode, void *dest, void *source, uint32_t bytes, int pe)
{
    if (direction == PUT && planted("put_drops_its_tail") && bytes > 32)
        bytes -= bytes % 32 ? bytes % 32 : 32;
    if (!bytes)
        return;
    char *to = direction == PUT ? symmetric(dest, bytes, pe) : local(dest, bytes);
    char *from = direction == PUT ? local(source, bytes) : symmetric(source, bytes, pe);
    if (over_roce(pe) || (job.engine & ACLSHMEM_DATA_OP_SDMA)) {
        device::submit(job.engine_queue, [=] { copy(to, from, bytes); });
        if (mode == BLOCKING)
            device::wait_for(job.engine_queue);
    } else {
        copy(to, from, bytes);
    }
}

void transfer(Direction direction, Mode mode, void *dest, void *source, size_t bytes, int pe,
              aclrtStream stream = nullptr)
{
    launch(or_own(stream), [=] { move(direction, mode, dest, source, bytes, pe); });
}

void strided(Direction direction, void *dest, void *source, ptrdiff_t dest_stride,
             ptrdiff_t source_stride, size_t count, size_t size, int pe)
{
    if (dest_stride < 1 || source_stride < 1)
        device::misuse("a stride is not positive");
    launch(job.own_stream, [=] {
        for (size_t i = 0; i < count; i++) {
            char *to = (char *)dest + i * dest_stride * size;
            char *from = (char *)source + i * source_stride * size;
            if (direction == PUT)
                copy(direct(to, size, pe), local(from, size), size);
            else
                copy(local(to, size), direct(from, size, pe), size);
        }
    });
}

void update_signal(void *signal, int32_t value, int op, int pe)
{
    auto word = (std::atomic<int32_t> *)symmetric(signal, sizeof value, pe);
    if (op == ACLSHMEM_SIGNAL_ADD) {
        need_direct_access(pe);
        if (planted("signal_add_sets"))
            *word = value;
        else
            *word += value;
    } else {
        if (over_roce(pe))
            device::wait_for(job.engine_queue); /* it travels behind the earlier puts */
        *word = value;
    }
}

/* The real one always copies by MTE, whichever engine was asked for. */
void put_signal(void *dest, void *source, size_t bytes, void *signal, int32_t value, int op, int pe)
{
    launch(job.own_stream, [=] {
        if (bytes)
            copy(direct(dest, bytes, pe), local(source, bytes), bytes);
        update_signal(signal, value, op, pe);
    });
}

template <typename T> bool compares(T seen, int cmp, T value)
{
    switch (cmp) {
    case ACLSHMEM_CMP_EQ: return seen == value;
    case ACLSHMEM_CMP_NE: return seen != value;
    case ACLSHMEM_CMP_GT: return seen > value;
    case ACLSHMEM_CMP_GE: return seen >= value;
    case ACLSHMEM_CMP_LT: return seen < value;
    case ACLSHMEM_CMP_LE: return seen <= value;
    default: device::misuse("there is no such comparison");
    }
}

template <typename T> void wait_until(T *variable, int cmp, T value, aclrtStream stream)
{
    launch(stream, [=] {
        auto word = (std::atomic<T> *)device::reach(variable, sizeof value);
        poll_until([&] { return compares(word->load(), cmp, value); });
    });
}

void meet_team(Team team)
{
    meet(job.shared->team_arrivals[team.start][team.stride][team.size], team);
}

} // namespace

/* Neither this nor a barrier waits for what SDMA or RoCE has yet to move. */
void aclshmemx_quiet_on_stream(aclrtStream stream) { launch(or_own(stream), [] {}); }

void aclshmemx_barrier_on_stream(aclshmem_team_t handle, aclrtStream stream)
{
    if (handle == ACLSHMEM_TEAM_INVALID)
        return;
    Team team = team_of(handle);
    for (int rank = 0; rank < team.size; rank++)
        need_direct_access(team.member(rank));
    if (!planted("barrier_does_not_wait"))
        launch(stream, [=] { meet_team(team); });
}

void aclshmemx_barrier_all_on_stream(aclrtStream stream)
{
    aclshmemx_barrier_on_stream(ACLSHMEM_TEAM_WORLD, stream);
}

void aclshmem_barrier(aclshmem_team_t team)
{
    aclshmemx_barrier_on_stream(team, job.own_stream);
    wait_for_own_stream();
}

void aclshmem_barrier_all(void) { aclshmem_barrier(ACLSHMEM_TEAM_WORLD); }

void aclshmem_sync(aclshmem_team_t team) { aclshmem_barrier(team); }

void aclshmem_sync_all(void) { aclshmem_barrier_all(); }

void aclshmemx_handle_wait(aclshmem_handle_t handle, aclrtStream stream)
{
    if (!has_roce())
        device::misuse("handle_wait uses the queues of RoCE, which was not started");
    Team team = team_of(handle.team_id);
    if (planted("handle_wait_does_not_wait"))
        return;
    launch(stream, [=] {
        device::wait_for(job.engine_queue);
        meet_team(team);
    });
}

void aclshmemx_signal_op_on_stream(int32_t *signal, int32_t value, int op, int pe,
                                   aclrtStream stream)
{
    launch(or_own(stream), [=] { update_signal(signal, value, op, pe); });
}

void aclshmemx_signal_wait_until_on_stream(int32_t *signal, int cmp, int32_t value,
                                           aclrtStream stream)
{
    wait_until(signal, cmp, value, or_own(stream));
}

void aclshmem_signal_wait_until(int32_t *signal, int cmp, int32_t value)
{
    aclshmem_int32_wait_until(signal, cmp, value);
}

void aclshmemx_putmem_on_stream(void *dest, void *source, size_t bytes, int32_t pe,
                                aclrtStream stream)
{
    transfer(PUT, BLOCKING, dest, source, bytes, pe, stream);
}

void aclshmemx_getmem_on_stream(void *dest, void *source, size_t bytes, int32_t pe,
                                aclrtStream stream)
{
    if (planted("get_ignores_its_stream"))
        stream = job.own_stream;
    transfer(GET, BLOCKING, dest, source, bytes, pe, stream);
}

#define TRANSFER(NAME, DIRECTION, MODE, T, COUNT, SIZE)                                            \
    void NAME(T *dest, T *source, COUNT count, int pe)                                             \
    {                                                                                              \
        transfer(DIRECTION, MODE, dest, source, (size_t)count * (SIZE), pe);                       \
    }
#define TRANSFERS(PUT_NAME, GET_NAME, T, COUNT, SIZE)                                              \
    TRANSFER(PUT_NAME, PUT, BLOCKING, T, COUNT, SIZE)                                              \
    TRANSFER(GET_NAME, GET, BLOCKING, T, COUNT, SIZE)                                              \
    TRANSFER(PUT_NAME##_nbi, PUT, NON_BLOCKING, T, COUNT, SIZE)                                    \
    TRANSFER(GET_NAME##_nbi, GET, NON_BLOCKING, T, COUNT, SIZE)
#define STRIDED(NAME, DIRECTION, T, SIZE)                                                          \
    void NAME(T *dest, T *source, ptrdiff_t dst, ptrdiff_t sst, size_t count, int pe)              \
    {                                                                                              \
        strided(DIRECTION, dest, source, dst, sst, count, SIZE, pe);                               \
    }
#define PUT_SIGNAL(NAME, T, SIGNAL, SIZE)                                                          \
    void NAME(T *dest, T *source, size_t count, SIGNAL *signal, int32_t value, int op, int pe)     \
    {                                                                                              \
        put_signal(dest, source, count * (SIZE), signal, value, op, pe);                           \
    }

#define SIZED(BITS)                                                                                \
    TRANSFERS(aclshmem_put##BITS, aclshmem_get##BITS, void, uint32_t, BITS / 8)                    \
    STRIDED(aclshmem_iput##BITS, PUT, void, BITS / 8)                                              \
    STRIDED(aclshmem_iget##BITS, GET, void, BITS / 8)                                              \
    PUT_SIGNAL(aclshmem_put##BITS##_signal, void, int32_t, BITS / 8)                               \
    PUT_SIGNAL(aclshmem_put##BITS##_signal_nbi, void, int32_t, BITS / 8)

/* `g` copies at once, and so overtakes whatever is queued. */
#define TYPED(NAME, T)                                                                             \
    TRANSFERS(aclshmem_##NAME##_put, aclshmem_##NAME##_get, T, size_t, sizeof(T))                  \
    STRIDED(aclshmem_##NAME##_iput, PUT, T, sizeof(T))                                             \
    STRIDED(aclshmem_##NAME##_iget, GET, T, sizeof(T))                                             \
    PUT_SIGNAL(aclshmem_##NAME##_put_signal, T, uint8_t, sizeof(T))                                \
    PUT_SIGNAL(aclshmem_##NAME##_put_signal_nbi, T, uint8_t, sizeof(T))                            \
    void aclshmem_##NAME##_p(T *dest, const T value, int pe)                                       \
    {                                                                                              \
        auto word = (std::atomic<T> *)direct(dest, sizeof(T), pe);                                 \
        launch(job.own_stream, [=] { *word = value; });                                            \
    }                                                                                              \
    T aclshmem_##NAME##_g(T *source, int32_t pe)                                                   \
    {                                                                                              \
        return *(std::atomic<T> *)direct(source, sizeof(T), pe);                                   \
    }

#define WAIT_UNTIL(NAME)                                                                           \
    void aclshmem_##NAME##_wait_until(NAME##_t *variable, int cmp, NAME##_t value)                 \
    {                                                                                              \
        wait_until(variable, cmp, value, job.own_stream);                                          \
        wait_for_own_stream();                                                                     \
    }

TRANSFERS(aclshmem_putmem, aclshmem_getmem, void, size_t, 1)
PUT_SIGNAL(aclshmemx_putmem_signal, void, void, 1)
PUT_SIGNAL(aclshmemx_putmem_signal_nbi, void, void, 1)
SIZED(8) SIZED(16) SIZED(32) SIZED(64) SIZED(128)
TYPED(char, char) TYPED(float, float) TYPED(double, double)
TYPED(int8, int8_t) TYPED(int16, int16_t) TYPED(int32, int32_t) TYPED(int64, int64_t)
TYPED(uint8, uint8_t) TYPED(uint16, uint16_t) TYPED(uint32, uint32_t) TYPED(uint64, uint64_t)
WAIT_UNTIL(int32) WAIT_UNTIL(int64) WAIT_UNTIL(uint32) WAIT_UNTIL(uint64)
