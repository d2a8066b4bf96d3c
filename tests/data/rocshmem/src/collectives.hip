/* Barriers and collectives. A collective pulls what it needs between two meetings of its team. */
#include "stand_in.hpp"

namespace stand_in {

/* Each pair of PEs counts its meetings, so a slot needs no reset when another team takes it. */
EITHER_SIDE void meet(Level at, Team team)
{
    const int me = job().pe, side = at != HOST;
    auto &mine = counters(me).meetings[side][team.slot];
    demand(team.rank_of(me) >= 0, "the caller is not in the team");
    gather(at);
    if (!lane(at)) {
        for (int rank = 0; rank < team.size; rank++) {
            auto &theirs = counters(team.member(rank)).meetings[side][team.slot];
            __atomic_fetch_add(&theirs.arrived[me], 1, __ATOMIC_SEQ_CST);
        }
        for (int rank = 0; rank < team.size; rank++)
            await(&mine.arrived[team.member(rank)], ROCSHMEM_CMP_GE, ++mine.awaited[team.member(rank)]);
    }
    gather(at);
}

/* The team of a call that also takes a context. */
static EITHER_SIDE Team checked(rocshmem_ctx_t ctx, rocshmem_team_t team)
{
    team_of(ctx);
    return Team::of(team);
}

static EITHER_SIDE int broadcast(Level at, Team team, void *dest, const void *source, size_t bytes, int root)
{
    meet(at, team);
    if (dest != source || team.member(root) != job().pe)
        copy(at, dest, job().pe, source, team.member(root), bytes);
    meet(at, team);
    return ROCSHMEM_SUCCESS;
}

static EITHER_SIDE int fcollect(Level at, Team team, void *dest, const void *source, size_t bytes)
{
    meet(at, team);
    for (int rank = 0; rank < team.size; rank++)
        copy(at, (char *)dest + rank * bytes, job().pe, source, team.member(rank), bytes);
    meet(at, team);
    return ROCSHMEM_SUCCESS;
}

static EITHER_SIDE int alltoall(Level at, Team team, void *dest, const void *source, size_t bytes)
{
    return fcollect(at, team, dest, (const char *)source + team.rank_of(job().pe) * bytes, bytes);
}

/* The operators. Those of signed integers wrap round. */
static EITHER_SIDE int int_sum(int a, int b) { return unsigned(a) + unsigned(b); }
static EITHER_SIDE int int_prod(int a, int b) { return unsigned(a) * unsigned(b); }
static EITHER_SIDE int int_min(int a, int b) { return a < b ? a : b; }
static EITHER_SIDE uint64_t uint64_and(uint64_t a, uint64_t b) { return a & b; }
static EITHER_SIDE uint64_t uint64_or(uint64_t a, uint64_t b) { return a | b; }
static EITHER_SIDE uint64_t uint64_xor(uint64_t a, uint64_t b) { return a ^ b; }

/* By the bits, as the host may have no arithmetic on halves. */
static EITHER_SIDE __half half_max(__half a, __half b)
{
    const auto order = [](const __half &value) {
        uint16_t bits;
        __builtin_memcpy(&bits, &value, sizeof bits);
        return bits & 0x8000 ? 0x8000 - bits : bits;
    };
    return order(a) > order(b) ? a : b;
}

template <auto combine, typename T> static EITHER_SIDE T combined(Team team, const T *element)
{
    T total = *on(team.member(0), element);
    for (int rank = 1; rank < team.size; rank++)
        total = combine(total, *on(team.member(rank), element));
    return total;
}

/* One thread of one PE works out each element for all, so `dest` may be `source`. */
template <auto combine, typename T>
static EITHER_SIDE int reduce(Level at, Team team, T *dest, const T *source, int nelems)
{
    meet(at, team);
    for (int i = team.rank_of(job().pe) * width(at) + lane(at); i < nelems; i += team.size * width(at)) {
        const T total = combined<combine>(team, source + i);
        for (int rank = 0; rank < team.size; rank++)
            *on(team.member(rank), dest + i) = total;
    }
    meet(at, team);
    return ROCSHMEM_SUCCESS;
}

template <auto combine, typename T>
static EITHER_SIDE int reduce_scatter(Level at, Team team, T *dest, const T *source, int nelems)
{
    meet(at, team);
    for (int i = lane(at); i < nelems; i += width(at))
        dest[i] = combined<combine>(team, source + team.rank_of(job().pe) * nelems + i);
    meet(at, team);
    return ROCSHMEM_SUCCESS;
}

static void queue_meeting(Team team, hipStream_t stream)
{
    queue(stream, [=] __device__() { meet(WORKGROUP, team); });
}

} // namespace stand_in

namespace rocshmem {
using namespace stand_in;

#define TEAM checked(ctx, team)
#define OPERANDS(T) rocshmem_team_t team, T *dest, const T *source, int nelems

/* Barriers and syncs are the same, since no transfer is ever outstanding. */

#define SYNCS(at, suffix)                                                                          \
    __device__ void rocshmem_barrier_all##suffix() { meet(at, everyone()); }                       \
    __device__ void rocshmem_sync_all##suffix() { meet(at, everyone()); }                          \
    __device__ void rocshmem_barrier##suffix() { meet(at, everyone(WORLD_SLOT)); }                 \
    __device__ void rocshmem_ctx_barrier##suffix(rocshmem_ctx_t ctx, rocshmem_team_t team) { meet(at, TEAM); } \
    __device__ void rocshmem_ctx_sync##suffix(rocshmem_ctx_t ctx, rocshmem_team_t team)            \
    { meet(job().fault == WIDE_SYNC ? WORKGROUP : at, TEAM); }
SYNCS(THREAD, )
SYNCS(WAVE, _wave)
SYNCS(WORKGROUP, _wg)

__host__ void rocshmem_barrier_all() { meet(HOST, everyone()); }
__host__ void rocshmem_sync_all() { meet(HOST, everyone()); }
__host__ void rocshmem_barrier(rocshmem_team_t team) { meet(HOST, Team::of(team)); }
__host__ void rocshmem_team_sync(rocshmem_team_t team) { meet(HOST, Team::of(team)); }

void rocshmem_barrier_all_on_stream(hipStream_t stream) { queue_meeting(everyone(), stream); }
void rocshmem_sync_all_on_stream(hipStream_t stream) { queue_meeting(everyone(), stream); }
void rocshmem_barrier_on_stream(rocshmem_team_t team, hipStream_t stream) { queue_meeting(Team::of(team), stream); }
void rocshmem_team_sync_on_stream(rocshmem_team_t team, hipStream_t stream) { queue_meeting(Team::of(team), stream); }

/* Exchanges */

#define EXCHANGES_OF(result, at, type, mem, T, size)                                               \
    __device__ result rocshmem_ctx_##type##broadcast##mem(rocshmem_ctx_t ctx, OPERANDS(T), int root) \
    { return (result)broadcast(at, TEAM, dest, source, nelems * size, root); }                     \
    __device__ result rocshmem_##type##broadcast##mem(OPERANDS(T), int root)                       \
    { return (result)broadcast(at, Team::of(team), dest, source, nelems * size, root); }           \
    __device__ result rocshmem_ctx_##type##alltoall##mem(rocshmem_ctx_t ctx, OPERANDS(T))          \
    { return (result)alltoall(at, TEAM, dest, source, nelems * size); }                            \
    __device__ result rocshmem_##type##alltoall##mem(OPERANDS(T))                                  \
    { return (result)alltoall(at, Team::of(team), dest, source, nelems * size); }                  \
    __device__ result rocshmem_ctx_##type##fcollect##mem(rocshmem_ctx_t ctx, OPERANDS(T))          \
    { return (result)fcollect(at, TEAM, dest, source, nelems * size); }
#define EXCHANGES(result, at, suffix)                                                              \
    EXCHANGES_OF(result, at, int_, suffix, int, sizeof(int))                                       \
    EXCHANGES_OF(result, at, , mem##suffix, void, 1)
EXCHANGES(int, WAVE, _wave)
EXCHANGES(void, WORKGROUP, _wg)

__host__ void rocshmem_ctx_int_broadcast(rocshmem_ctx_t ctx, OPERANDS(int), int root)
{
    broadcast(HOST, TEAM, dest, source, nelems * sizeof(int), root);
}

__device__ void rocshmem_int_alltoallv_wg(rocshmem_team_t handle, int *dest, const size_t dest_nelems[],
                                          const size_t dest_displs[], int *source, const size_t[],
                                          const size_t source_displs[])
{
    const Team team = Team::of(handle);
    for (int rank = lane(WORKGROUP); rank < team.size; rank += width(WORKGROUP))
        counters(job().pe).displacements[team.slot][rank] = source_displs[rank];
    meet(WORKGROUP, team);
    for (int rank = 0; rank < team.size; rank++) {
        const int pe = team.member(rank);
        const size_t from = counters(pe).displacements[team.slot][team.rank_of(job().pe)];
        copy(WORKGROUP, dest + dest_displs[rank], job().pe, source + from, pe, dest_nelems[rank] * sizeof(int));
    }
    meet(WORKGROUP, team);
}

static __global__ void idle() {}

void rocshmem_broadcastmem_on_stream(rocshmem_team_t team, void *dest, const void *source, size_t bytes,
                                     int root, hipStream_t stream)
{
    if (job().fault == EMPTY_LAUNCH && !bytes) {
        idle<<<1, 0, 0, stream>>>();
        return;
    }
    queue(stream, [=] __device__() { broadcast(WORKGROUP, Team::of(team), dest, source, bytes, root); });
}

void rocshmem_alltoallmem_on_stream(rocshmem_team_t team, void *dest, const void *source, size_t bytes,
                                    hipStream_t stream)
{
    queue(stream, [=] __device__() { alltoall(WORKGROUP, Team::of(team), dest, source, bytes); });
}

/* Reductions */

#define REDUCTION(side, at, stem, verb, suffix, T)                                                 \
    side int rocshmem_ctx_##stem##_##verb##suffix(rocshmem_ctx_t ctx, OPERANDS(T))                 \
    { return verb<stem>(at, TEAM, dest, source, nelems); }
#define AT_EACH_LEVEL(stem, verb, T)                                                               \
    REDUCTION(__host__, HOST, stem, verb, , T)                                                     \
    REDUCTION(__device__, WAVE, stem, verb, _wave, T)                                              \
    REDUCTION(__device__, WORKGROUP, stem, verb, _wg, T)
#define REDUCTIONS(stem, T)                                                                        \
    AT_EACH_LEVEL(stem, reduce, T)                                                                 \
    AT_EACH_LEVEL(stem, reduce_scatter, T)                                                         \
    int rocshmem_ctx_##stem##_reduce_on_stream(rocshmem_ctx_t ctx, OPERANDS(T), hipStream_t stream) \
    {                                                                                              \
        const Team members = TEAM;                                                                 \
        queue(stream, [=] __device__() { reduce<stem>(WORKGROUP, members, dest, source, nelems); }); \
        return ROCSHMEM_SUCCESS;                                                                   \
    }
REDUCTIONS(int_sum, int)
REDUCTIONS(int_prod, int)
REDUCTIONS(int_min, int)
REDUCTIONS(half_max, __half)
REDUCTIONS(uint64_and, uint64_t)
REDUCTIONS(uint64_or, uint64_t)
REDUCTIONS(uint64_xor, uint64_t)

} // namespace rocshmem
